//! The bytecode of `LambdaForm`s, which is what method handles run.

use dewar_classfile::{AccessFlags, ClassFile, ParseOptions, reference_kind};
use dewar_runtime::classes::{LAMBDA_FORM, MEMBER_NAME};
use dewar_runtime::fields::LAMBDA_FORM_ENTRY;
use dewar_runtime::{
    Class, Definition, Handle, Method, Result, Thread, Value, cache, classes, java_classes, java_fields, java_methods,
    vm,
};
use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use super::types_of;
use crate::objects::{CLASS_DATA, elements};

/// `MethodHandles.Lookup`'s mode for the JDK's own use.
const TRUSTED: i32 = -1;

java_classes! {
    NAME = "java/lang/invoke/LambdaForm$Name";
    FUNCTION = "java/lang/invoke/LambdaForm$NamedFunction";
    STATICS = "java/lang/invoke/MethodHandleStatics";
    MEMBER_FACTORY = "java/lang/invoke/MemberName$Factory";
    ENUM = "java/lang/Enum";
    LIST = "java/util/List";
}

java_fields! {
    ARITY: i32 = LAMBDA_FORM, "arity";
    RESULT: i32 = LAMBDA_FORM, "result";
    FORCES_INLINING: bool = LAMBDA_FORM, "forceInline";
    CUSTOMIZED: Handle = LAMBDA_FORM, "customized";
    NAMES: Handle = LAMBDA_FORM, "names";
    KIND: Handle = LAMBDA_FORM, "kind";
    IS_COMPILED: bool = LAMBDA_FORM, "isCompiled";
    /// Negative if the form is never to be compiled.
    INVOCATIONS: i32 = LAMBDA_FORM, "invocationCounter";
    /// Null unless forms are being traced or dumped.
    DEBUG_NAMES: Handle = LAMBDA_FORM, "DEBUG_NAMES";
    NAME_TYPE: Handle = NAME, "type";
    NAME_INDEX: i16 = NAME, "index";
    NAME_FUNCTION: Handle = NAME, "function";
    NAME_ARGUMENTS: Handle = NAME, "arguments";
    FUNCTION_MEMBER: Handle = FUNCTION, "member";
    FUNCTION_HANDLE: Handle = FUNCTION, "resolvedHandle";
    MEMBER_CLASS: Handle = MEMBER_NAME, "clazz";
    MEMBER_SIMPLE_NAME: Handle = MEMBER_NAME, "name";
    MEMBER_FLAGS: i32 = MEMBER_NAME, "flags";
    PROFILE_LEVEL: i32 = STATICS, "PROFILE_LEVEL";
    PROFILES_GUARDS: bool = STATICS, "PROFILE_GWT";
    CONSTANT_NAME: Handle = ENUM, "name";
    ORDINAL: i32 = ENUM, "ordinal";
}

java_methods! {
    FORM_TYPE = LAMBDA_FORM, "methodType", "()Ljava/lang/invoke/MethodType;";
    FUNCTION_TYPE = FUNCTION, "methodType", "()Ljava/lang/invoke/MethodType;";
    FUNCTION_INTRINSIC = FUNCTION, "intrinsicName", "()Ljava/lang/invoke/MethodHandleImpl$Intrinsic;";
    RESOLVE_FUNCTION = FUNCTION, "resolvedHandle", "()Ljava/lang/invoke/MethodHandle;";
    MEMBER_TYPE = MEMBER_NAME, "getMethodOrFieldType", "()Ljava/lang/invoke/MethodType;";
    NEW_MEMBER = MEMBER_NAME, "<init>", "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/invoke/MethodType;B)V";
    GET_FACTORY = MEMBER_NAME, "getFactory", "()Ljava/lang/invoke/MemberName$Factory;";
    RESOLVE_MEMBER = MEMBER_FACTORY, "resolveOrNull",
        "(BLjava/lang/invoke/MemberName;Ljava/lang/Class;I)Ljava/lang/invoke/MemberName;";
    LIST_OF = LIST, "of", "([Ljava/lang/Object;)Ljava/util/List;";
}

/// What the JDK compiled a form to.
#[derive(Serialize, Deserialize)]
struct Compiled<'a> {
    method: &'a [u8],
    holder: Holder<'a>,
}

#[derive(Serialize, Deserialize)]
enum Holder<'a> {
    /// One of the classes of common forms in the JDK's image.
    Named(&'a [u8]),
    /// `data` is what its static fields hold, as indices of [`Outline::objects`].
    Hidden { bytes: &'a serde_bytes::Bytes, data: Vec<usize> },
}

/// A form as its compiler sees it.
struct Outline<'a> {
    thread: &'a Thread,
    recipe: Recipe,
    /// Each object that the code may need. A function that is not resolved yet stands for its method handle.
    objects: Vec<Handle>,
}

/// `LambdaForm.compileToBytecode`
pub fn compile(thread: &Thread, form: Handle) -> Result<()> {
    let is_usual = INVOCATIONS.get(form) >= 0 && !IS_COMPILED.get(form) && DEBUG_NAMES.get(thread, None).is_none();
    let mut outline = Outline { thread, recipe: Recipe::new("lambda form"), objects: Vec::new() };
    if !(is_usual && super::is_enabled() && cache::store().is_some() && outline.add_form(form)?) {
        return thread.run_wrapped(&[form.into()]).map(drop);
    }
    if let Some(saved) = outline.recipe.find()
        && let Ok(compiled) = postcard::from_bytes(&saved)
        && let Some(entry) = outline.restore(form, compiled)?
    {
        LAMBDA_FORM_ENTRY.set(form, entry);
        IS_COMPILED.set(form, true);
        return Ok(());
    }
    thread.run_wrapped(&[form.into()])?;
    if let Some(compiled) = outline.describe(form) {
        outline.recipe.save(postcard::to_allocvec(&compiled).expect("it is plain data"));
    }
    Ok(())
}

/// Code names only such a class. It reaches any other through a static field.
fn may_be_named(class: &'static Class) -> bool {
    class.innermost().loader().is_boot() && !class.innermost().is_hidden()
}

impl Outline<'_> {
    fn add_object(&mut self, object: Handle) {
        let known = self.objects.iter().position(|other| other.is_same(object));
        self.recipe.count(known.unwrap_or(self.objects.len()));
        self.objects.extend(known.is_none().then_some(object));
    }

    fn add_constant(&mut self, constant: Option<Handle>) {
        self.recipe.number(constant.map_or(-1, |constant| ORDINAL.get(constant)));
    }

    fn add_class(&mut self, class: &'static Class) {
        self.recipe.number(may_be_named(class));
        if may_be_named(class) {
            self.recipe.class(class);
        } else {
            self.recipe.relate(class);
        }
        self.add_object(class.mirror());
    }

    fn add_type(&mut self, method_type: Value) -> Result<Vec<&'static Class>> {
        let types: Vec<_> = types_of(self.thread, self.thread.non_null(method_type.object())?).collect();
        self.recipe.count(types.len());
        types.iter().for_each(|class| self.add_class(class));
        Ok(types)
    }

    /// Tells whether the recipe covers all that the form's code depends on.
    fn add_form(&mut self, form: Handle) -> Result<bool> {
        let thread = self.thread;
        [PROFILE_LEVEL.get(None), ARITY.get(form), RESULT.get(form)].into_iter().for_each(|n| self.recipe.number(n));
        let customized = CUSTOMIZED.get(thread, form);
        for flag in [PROFILES_GUARDS.get(None), FORCES_INLINING.get(form), customized.is_some()] {
            self.recipe.number(flag);
        }
        self.add_constant(KIND.get(thread, form));
        [form].into_iter().chain(customized).for_each(|object| self.add_object(object));
        for name in elements(thread, thread.non_null(NAMES.get(thread, form))?).flatten() {
            self.add_constant(NAME_TYPE.get(thread, name));
            let function = NAME_FUNCTION.get(thread, name);
            self.recipe.number(function.is_some());
            if let Some(function) = function
                && !self.add_call(function, thread.non_null(NAME_ARGUMENTS.get(thread, name))?)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add_call(&mut self, function: Handle, arguments: Handle) -> Result<bool> {
        let thread = self.thread;
        let intrinsic = thread.non_null(FUNCTION_INTRINSIC.call(thread, &[function.into()])?.object())?;
        let intrinsic = thread.non_null(CONSTANT_NAME.get(thread, intrinsic))?.to_mutf8();
        // These two have operands that are not spelled out in the form.
        if matches!(&intrinsic[..], b"LOOP" | b"TABLE_SWITCH") {
            return Ok(false);
        }
        self.recipe.text(&intrinsic);
        self.add_object(FUNCTION_HANDLE.get(thread, function).unwrap_or(function));
        let types = self.add_type(FUNCTION_TYPE.call(thread, &[function.into()])?)?;

        let member = FUNCTION_MEMBER.get(thread, function);
        self.recipe.number(member.map_or(-1, |member| MEMBER_FLAGS.get(member)));
        if let Some(member) = member {
            let holder = thread.non_null(MEMBER_CLASS.get(thread, member))?.mirrored_class();
            self.add_class(holder);
            if may_be_named(holder) {
                self.recipe.word(thread.non_null(MEMBER_SIMPLE_NAME.get(thread, member))?.to_mutf8());
                self.add_type(MEMBER_TYPE.call(thread, &[member.into()])?)?;
            }
        }
        self.recipe.count(arguments.length());
        elements(thread, arguments).zip(types).for_each(|(argument, declared)| self.add_argument(argument, declared));
        Ok(true)
    }

    fn add_argument(&mut self, argument: Option<Handle>, declared: &Class) {
        let Some(argument) = argument else { return self.recipe.text(b"null") };
        if argument.class() == NAME.get() {
            self.recipe.text(b"name");
            self.recipe.number(NAME_INDEX.get(argument));
        } else if argument.class() == classes::STRING.get() {
            self.recipe.text(b"string");
            self.recipe.word(argument.to_mutf8());
        } else if let Some((kind, value)) = self.thread.unbox(argument).filter(|_| declared.is_primitive()) {
            self.recipe.text(kind.name().as_bytes());
            self.recipe.number(value.long());
        } else {
            self.recipe.text(b"object");
            self.add_object(argument);
        }
    }

    /// `None` if the form was not compiled, or its code uses an object that cannot be told from the form.
    fn describe(&self, form: Handle) -> Option<Compiled<'static>> {
        let thread = self.thread;
        let entry = LAMBDA_FORM_ENTRY.get(thread, form).filter(|_| IS_COMPILED.get(form))?;
        let method = Method::of_member_name(thread, entry)?;
        let class = method.holder();
        if !class.is_hidden() {
            return Some(Compiled { method: method.name(), holder: Holder::Named(class.name()) });
        }
        let value_of = |object: Handle| match object.class() == FUNCTION.get() {
            true => FUNCTION_HANDLE.get(thread, object),
            false => Some(object),
        };
        let index_of = |value: Handle| {
            let is_source = |index: &usize| value_of(self.objects[*index]).is_some_and(|other| other.is_same(value));
            let mut sources = (0..self.objects.len()).filter(is_source);
            sources.next().filter(|_| sources.next().is_none())
        };
        let fields = class.fields().iter().filter(|field| field.flags().contains(AccessFlags::STATIC));
        let data = fields.map(|field| index_of(field.get(thread, None).object()?)).collect::<Option<_>>()?;
        let bytes = serde_bytes::Bytes::new(method.file().bytes());
        Some(Compiled { method: method.name(), holder: Holder::Hidden { bytes, data } })
    }

    /// The `MemberName` of the form's code.
    fn restore(&self, form: Handle, compiled: Compiled<'_>) -> Result<Option<Handle>> {
        let thread = self.thread;
        let class = match compiled.holder {
            Holder::Named(name) => vm().boot_loader.load_class(thread, name)?,
            Holder::Hidden { bytes, data } => {
                let Ok(file) = ClassFile::parse(bytes, ParseOptions { trusted: true, ..ParseOptions::default() })
                else {
                    return Ok(None);
                };
                let how = Definition {
                    name: Some(file.name()),
                    source: "java.lang.invoke.LambdaForm",
                    is_hidden: true,
                    is_weak: true,
                    is_privileged: true,
                    ..Definition::default()
                };
                let class = vm().boot_loader.define_class(thread, bytes, how)?;
                CLASS_DATA.set(class.mirror(), self.class_data(&data)?);
                class
            }
        };
        class.initialize(thread)?;
        let kind = Value::from(i32::from(reference_kind::INVOKE_STATIC));
        let (name, method_type) = (thread.intern_mutf8(compiled.method)?, FORM_TYPE.call(thread, &[form.into()])?);
        let member = NEW_MEMBER.construct(thread, &[class.into(), name.into(), method_type, kind])?;
        let arguments = [GET_FACTORY.call(thread, &[])?, kind, member.into(), class.into(), TRUSTED.into()];
        Ok(RESOLVE_MEMBER.call(thread, &arguments)?.object())
    }

    /// As the class's initializer expects it: one object by itself, and more in a list.
    fn class_data(&self, indices: &[usize]) -> Result<Option<Handle>> {
        let thread = self.thread;
        let value = |index: &usize| match self.objects[*index] {
            function if function.class() == FUNCTION.get() => {
                RESOLVE_FUNCTION.call(thread, &[function.into()]).map(Value::object)
            }
            object => Ok(Some(object)),
        };
        if let [only] = indices {
            return value(only);
        }
        let values = thread.new_reference_array(classes::OBJECT.get(), indices, value)?;
        Ok(LIST_OF.call(thread, &[values.into()])?.object())
    }
}
