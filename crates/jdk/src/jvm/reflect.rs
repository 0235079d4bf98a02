//! The objects that stand for members: `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent`.

use dewar_classfile::{ClassFile, Constant, FieldType, Member, MethodParameter};
use dewar_runtime::{
    Class, Field, Handle, JavaClass, JavaField, Method, Result, Thread, exceptions, java_classes, java_fields,
    java_methods,
};

use super::{byte_array, interned};
use crate::objects::class_array;
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Class" {
        "getDeclaredFields0" => builtin(declared_fields),
        "getDeclaredMethods0" => builtin(declared_methods),
        "getDeclaredConstructors0" => builtin(declared_constructors),
        "getRecordComponents0" => builtin(record_components),
    }
    "java/lang/reflect/Executable" {
        "getParameters0" => builtin(parameters),
        "getTypeAnnotationBytes0" => builtin(method_type_annotations),
    }
    "java/lang/reflect/Field" { "getTypeAnnotationBytes0" => builtin(field_type_annotations) }
};

pub(super) const ANNOTATIONS: &[u8] = b"RuntimeVisibleAnnotations";
pub(super) const TYPE_ANNOTATIONS: &[u8] = b"RuntimeVisibleTypeAnnotations";

java_classes! {
    pub FIELD = "java/lang/reflect/Field";
    pub METHOD = "java/lang/reflect/Method";
    CONSTRUCTOR = "java/lang/reflect/Constructor";
    PARAMETER = "java/lang/reflect/Parameter";
    COMPONENT = "java/lang/reflect/RecordComponent";
}

java_fields! {
    FIELD_NAME: Handle = FIELD, "name";
    FIELD_TYPE: Handle = FIELD, "type";
    FIELD_IS_TRUSTED_FINAL: bool = FIELD, "trustedFinal";
    METHOD_NAME: Handle = METHOD, "name";
    METHOD_RESULT: Handle = METHOD, "returnType";
    METHOD_DEFAULT: Handle = METHOD, "annotationDefault";
    COMPONENT_HOLDER: Handle = COMPONENT, "clazz";
    COMPONENT_NAME: Handle = COMPONENT, "name";
    COMPONENT_TYPE: Handle = COMPONENT, "type";
    COMPONENT_ACCESSOR: Handle = COMPONENT, "accessor";
    COMPONENT_SIGNATURE: Handle = COMPONENT, "signature";
    COMPONENT_ANNOTATIONS: Handle = COMPONENT, "annotations";
    COMPONENT_TYPE_ANNOTATIONS: Handle = COMPONENT, "typeAnnotations";
}

java_methods! {
    NEW_PARAMETER = PARAMETER, "<init>", "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V";
}

/// The fields that `Field`, `Method` and `Constructor` each declare for themselves.
struct MemberFields {
    class: &'static JavaClass,
    holder: JavaField<Handle>,
    /// The member's place in its class file.
    slot: JavaField<i32>,
    modifiers: JavaField<i32>,
    signature: JavaField<Handle>,
    annotations: JavaField<Handle>,
    /// This and the next two are not in `Field`.
    parameter_types: JavaField<Handle>,
    exception_types: JavaField<Handle>,
    parameter_annotations: JavaField<Handle>,
}

static OF_FIELD: MemberFields = MemberFields::of(&FIELD);
static OF_METHOD: MemberFields = MemberFields::of(&METHOD);
static OF_CONSTRUCTOR: MemberFields = MemberFields::of(&CONSTRUCTOR);

impl MemberFields {
    const fn of(class: &'static JavaClass) -> Self {
        Self {
            class,
            holder: JavaField::new(class, "clazz"),
            slot: JavaField::new(class, "slot"),
            modifiers: JavaField::new(class, "modifiers"),
            signature: JavaField::new(class, "signature"),
            annotations: JavaField::new(class, "annotations"),
            parameter_types: JavaField::new(class, "parameterTypes"),
            exception_types: JavaField::new(class, "exceptionTypes"),
            parameter_annotations: JavaField::new(class, "parameterAnnotations"),
        }
    }

    fn of_executable(object: Handle) -> &'static Self {
        if object.class() == METHOD.get() { &OF_METHOD } else { &OF_CONSTRUCTOR }
    }

    fn new_object(&self, thread: &Thread, slot: usize, declaration: Declaration) -> Result<Handle> {
        let Declaration { version, file, member } = declaration;
        let object = thread.new_instance(self.class.get())?;
        self.holder.set(object, version.mirror());
        self.slot.set(object, slot as i32);
        self.modifiers.set(object, member.flags.bits().into());
        self.signature
            .set(object, file.member_signature(member).map(|text| thread.new_mutf8_string(text)).transpose()?);
        self.annotations.set(object, declaration.annotations(thread, ANNOTATIONS)?);
        Ok(object)
    }

    fn member_of<T>(&self, thread: &Thread, object: Handle, members: fn(&Class) -> &'static [T]) -> Result<&'static T> {
        let holder = thread.non_null(self.holder.get(thread, object))?.mirrored_class();
        thread.non_null(members(holder).get(self.slot.get(object) as usize))
    }
}

/// A member as the latest version of its class declares it.
#[derive(Clone, Copy)]
struct Declaration {
    version: &'static Class,
    file: &'static ClassFile<'static>,
    member: &'static Member,
}

impl Declaration {
    /// `None` for an injected field.
    fn of_field(field: &Field) -> Option<Self> {
        let version = field.holder().latest();
        let file = version.file()?;
        Some(Self { version, file, member: file.fields().get(field.index())? })
    }

    fn of_method(method: &'static Method) -> Self {
        let method = method.in_version(method.holder().latest());
        Self { version: method.version(), file: method.file(), member: method.member() }
    }

    fn annotations(self, thread: &Thread, name: &[u8]) -> Result<Option<Handle>> {
        let body = self.file.member_attribute(self.member, name);
        byte_array(thread, body.map(|body| self.version.reflected_annotations(name, body)).as_deref())
    }
}

pub(super) fn class_annotations(thread: &Thread, class: &'static Class, name: &[u8]) -> Result<Option<Handle>> {
    let version = class.latest();
    let body = version.file().and_then(|file| file.attribute(name));
    byte_array(thread, body.map(|body| version.reflected_annotations(name, body)).as_deref())
}

/// What a `Field` stands for.
pub fn field_of(thread: &Thread, object: Handle) -> Result<&'static Field> {
    OF_FIELD.member_of(thread, object, Class::fields)
}

/// What a `Method` or `Constructor` stands for.
pub fn method_of(thread: &Thread, object: Handle) -> Result<&'static Method> {
    MemberFields::of_executable(object).member_of(thread, object, Class::methods)
}

fn load_type(thread: &Thread, user: &Class, field_type: FieldType) -> Result<&'static Class> {
    user.loader().load_type(thread, field_type)
}

/// A new `Field`.
pub fn field_object(thread: &Thread, field: &'static Field) -> Result<Handle> {
    let object = OF_FIELD.new_object(thread, field.index(), thread.non_null(Declaration::of_field(field))?)?;
    FIELD_NAME.set(object, thread.intern_mutf8(field.name())?);
    FIELD_TYPE.set(object, load_type(thread, field.holder(), field.descriptor())?.mirror());
    FIELD_IS_TRUSTED_FINAL.set(object, field.is_trusted_final());
    Ok(object)
}

/// A new `Method` or `Constructor`.
pub fn method_object(thread: &Thread, method: &'static Method) -> Result<Handle> {
    let (holder, declaration) = (method.holder(), Declaration::of_method(method));
    let Declaration { version, file, member } = declaration;
    let attribute = |name: &[u8]| declaration.annotations(thread, name);
    let fields = if method.is_constructor() { &OF_CONSTRUCTOR } else { &OF_METHOD };
    let object = fields.new_object(thread, method.original().index(), declaration)?;
    let parameters = method.descriptor().parameters().map(|parameter| load_type(thread, holder, parameter));
    fields.parameter_types.set(object, class_array(thread, parameters)?);
    let thrown = file.declared_exceptions(member).map(|index| version.resolve_class(thread, index));
    fields.exception_types.set(object, class_array(thread, thrown)?);
    fields.parameter_annotations.set(object, attribute(b"RuntimeVisibleParameterAnnotations")?);
    if !method.is_constructor() {
        METHOD_NAME.set(object, thread.intern_mutf8(method.name())?);
        METHOD_RESULT.set(object, load_type(thread, holder, method.descriptor().result())?.mirror());
        METHOD_DEFAULT.set(object, attribute(b"AnnotationDefault")?);
    }
    Ok(object)
}

fn declared_fields(thread: &Thread, class: &'static Class, only_public: bool) -> Result<Handle> {
    class.link(thread)?;
    let fields: Vec<_> = class.fields().iter().filter(|field| !only_public || field.flags().is_public()).collect();
    thread.new_reference_array(FIELD.get(), fields, |field| field_object(thread, field))
}

fn declared_executables(
    thread: &Thread,
    class: &'static Class,
    only_public: bool,
    sort: &JavaClass,
    is_of_sort: fn(&Method) -> bool,
) -> Result<Handle> {
    class.link(thread)?;
    let visible = class.methods().iter().filter(|method| !only_public || method.flags().is_public());
    let methods: Vec<_> = visible.filter(|method| is_of_sort(method)).collect();
    thread.new_reference_array(sort.get(), methods, |method| method_object(thread, method))
}

fn declared_methods(thread: &Thread, class: &'static Class, only_public: bool) -> Result<Handle> {
    declared_executables(thread, class, only_public, &METHOD, |method| !method.name().starts_with(b"<"))
}

fn declared_constructors(thread: &Thread, class: &'static Class, only_public: bool) -> Result<Handle> {
    declared_executables(thread, class, only_public, &CONSTRUCTOR, Method::is_constructor)
}

fn record_components(thread: &Thread, class: &'static Class) -> Result<Option<Handle>> {
    let Some((file, components)) = class.file().and_then(|file| Some((file, file.record_components()?))) else {
        return Ok(None);
    };
    class.link(thread)?;
    let components = thread.new_reference_array(COMPONENT.get(), components.collect::<Vec<_>>(), |component| {
        let (name, descriptor) = (file.utf8(component.name), file.utf8(component.descriptor));
        let accessor = class.declared_method(name, &[b"()", descriptor].concat());
        let object = thread.new_instance(COMPONENT.get())?;
        COMPONENT_HOLDER.set(object, class.mirror());
        COMPONENT_NAME.set(object, thread.intern_mutf8(name)?);
        COMPONENT_TYPE.set(object, load_type(thread, class, FieldType(descriptor))?.mirror());
        COMPONENT_ACCESSOR.set(object, accessor.map(|method| method_object(thread, method)).transpose()?);
        COMPONENT_SIGNATURE.set(object, interned(thread, component.signature(file))?);
        COMPONENT_ANNOTATIONS.set(object, byte_array(thread, component.attribute(file, ANNOTATIONS))?);
        COMPONENT_TYPE_ANNOTATIONS.set(object, byte_array(thread, component.attribute(file, TYPE_ANNOTATIONS))?);
        Ok(object)
    });
    components.map(Some)
}

fn parameter_name(thread: &Thread, file: &ClassFile, parameter: MethodParameter) -> Result<Option<Handle>> {
    match parameter.name.map(|index| file.constant(index)) {
        None => Ok(None),
        Some(Constant::Utf8(name)) => thread.new_mutf8_string(name).map(Some),
        Some(_) => thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Wrong type at constant pool index"),
    }
}

fn parameters(thread: &Thread, executable: Handle) -> Result<Option<Handle>> {
    let Declaration { file, member, .. } = Declaration::of_method(method_of(thread, executable)?);
    let Some(parameters) = file.method_parameters(member) else { return Ok(None) };
    let parameters = thread.new_reference_array(PARAMETER.get(), parameters.enumerate(), |(position, parameter)| {
        let (name, flags) = (parameter_name(thread, file, parameter)?, i32::from(parameter.flags));
        NEW_PARAMETER.construct(thread, &[name.into(), flags.into(), executable.into(), (position as i32).into()])
    });
    parameters.map(Some)
}

fn method_type_annotations(thread: &Thread, executable: Handle) -> Result<Option<Handle>> {
    Declaration::of_method(method_of(thread, executable)?).annotations(thread, TYPE_ANNOTATIONS)
}

fn field_type_annotations(thread: &Thread, object: Handle) -> Result<Option<Handle>> {
    thread.non_null(Declaration::of_field(field_of(thread, object)?))?.annotations(thread, TYPE_ANNOTATIONS)
}
