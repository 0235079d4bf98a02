//! The generators whose only effect is an array of bytes: those of bound method handles' species, string
//! concatenations, pattern switches and dynamic proxies.

use dewar_classfile::{FieldType, Kind};
use dewar_runtime::cache::{self, Key};
use dewar_runtime::{Class, Handle, Method, Result, Thread, Value, classes, java_classes, java_methods};

use super::recipe::Recipe;
use super::types_of;
use crate::objects::elements;

java_classes! {
    CLASS_DESCRIPTION = "java/lang/constant/ClassDesc";
    COLLECTION = "java/util/Collection";
    RUNTIME_EXCEPTION = "java/lang/RuntimeException";
}

java_methods! {
    DESCRIPTOR = CLASS_DESCRIPTION, "descriptorString", "()Ljava/lang/String;";
    TO_ARRAY = COLLECTION, "toArray", "()[Ljava/lang/Object;";
}

/// The result of the wrapped method, which follows from the recipe if there is one.
fn generate(thread: &Thread, arguments: &[Value], recipe: impl FnOnce() -> Result<Option<Recipe>>) -> Result<Value> {
    let recipe = if super::is_enabled() && cache::store().is_some() { recipe()? } else { None };
    if let Some(bytes) = recipe.as_ref().and_then(Recipe::find) {
        return thread.new_primitive_array(&bytes).map(Value::from);
    }
    let result = thread.run_wrapped(arguments)?;
    if let Some((recipe, bytes)) = recipe.zip(result.object()) {
        recipe.save(bytes.to_vec::<u8>());
    }
    Ok(result)
}

/// `ClassFile.build`. The JDK's generators are known by their handlers, which hold all that they work from.
pub fn build_class(thread: &Thread, this: Handle, class: Option<Handle>, handler: Option<Handle>) -> Result<Value> {
    generate(thread, &[this.into(), class.into(), handler.into()], || {
        let Some((class, handler)) = class.zip(handler).filter(|(_, handler)| handler.class().loader().is_boot())
        else {
            return Ok(None);
        };
        let is_from = |prefix: &str| handler.class().name().starts_with(prefix.as_bytes());
        let recipe = if is_from("java/lang/invoke/ClassSpecializer$Factory$") {
            species
        } else if is_from("java/lang/invoke/StringConcatFactory$InlineHiddenClassStrategy$") {
            concatenation
        } else if is_from("java/lang/runtime/SwitchBootstraps$$Lambda") {
            pattern_switch
        } else {
            return Ok(None);
        };
        let descriptor = thread.non_null(DESCRIPTOR.call(thread, &[class.into()])?.object())?.to_mutf8();
        Ok(FieldType(&descriptor).class_name().and_then(|name| recipe(thread, name, handler)))
    })
}

fn captured(thread: &Thread, handler: Handle, name: &str, kind: Kind) -> Option<Value> {
    let field = handler.class().field_named(name.as_bytes()).filter(|field| field.kind() == kind)?;
    Some(field.get(thread, Some(handler)))
}

/// A species' name spells out its fields.
fn species(_: &Thread, name: &[u8], _: Handle) -> Option<Recipe> {
    let mut recipe = Recipe::new("species");
    recipe.text(name.strip_prefix(b"java/lang/invoke/BoundMethodHandle$Species_")?);
    Some(recipe)
}

/// The text around the operands is given to an instance, except in the static kind for very many operands.
fn concatenation(thread: &Thread, name: &[u8], handler: Handle) -> Option<Recipe> {
    captured(thread, handler, "val$staticConcat", Kind::Boolean).filter(|is_static| !is_static.boolean())?;
    let mut recipe = Recipe::new("concatenation");
    recipe.text(name);
    recipe.number(captured(thread, handler, "val$forceInline", Kind::Boolean)?.boolean());
    let operands = captured(thread, handler, "val$concatArgs", Kind::Reference)?.object()?;
    types_of(thread, operands).for_each(|class| recipe.class(class));
    Some(recipe)
}

fn pattern_switch(thread: &Thread, name: &[u8], handler: Handle) -> Option<Recipe> {
    // With enum constants or hidden classes among the labels, the generator also fills in lists.
    captured(thread, handler, "arg$1", Kind::Boolean).filter(|fills_lists| !fills_lists.boolean())?;
    let object = |name| captured(thread, handler, name, Kind::Reference)?.object();
    let selector = object("arg$2").filter(|selector| selector.class() == classes::CLASS.get())?;
    let labels = object("arg$3").filter(|labels| labels.class() == classes::OBJECT.get().array_class())?;

    let mut recipe = Recipe::new("pattern switch");
    recipe.word(name.to_vec());
    if memchr::memmem::find(name, b"_0x").is_some() {
        // The switch is in a hidden class, and named after its address.
        recipe.expect_no_recurrence();
    }
    recipe.class(selector.mirrored_class());
    for label in elements(thread, labels) {
        match label? {
            label if label.class() == classes::CLASS.get() => recipe.class(label.mirrored_class()),
            label if label.class() == classes::STRING.get() => {
                recipe.number(-1);
                recipe.word(label.to_mutf8());
            }
            _ => return None,
        }
    }
    Some(recipe)
}

/// `ProxyGenerator.generateProxyClass`
pub fn generate_proxy(
    thread: &Thread,
    loader: Option<Handle>,
    name: Handle,
    list: Handle,
    flags: i32,
) -> Result<Value> {
    generate(thread, &[loader.into(), name.into(), list.into(), flags.into()], || {
        let interfaces = thread.non_null(TO_ARRAY.call(thread, &[list.into()])?.object())?;
        let mut recipe = Recipe::new("proxy");
        recipe.word(name.to_internal_name());
        recipe.number(flags);
        for class in [&classes::THROWABLE, &classes::ERROR, &RUNTIME_EXCEPTION] {
            recipe.class(class.get());
        }
        let mut interfaces = elements(thread, interfaces).flatten().map(Handle::mirrored_class);
        let is_complete = interfaces.all(|interface| {
            recipe.count(interface.all_interfaces().count());
            [interface]
                .into_iter()
                .chain(interface.all_interfaces())
                .all(|each| add_interface(&mut recipe, each).is_some())
        });
        Ok(is_complete.then_some(recipe))
    })
}

/// `None` if reflection has not loaded one of the types that its methods name.
fn add_interface(recipe: &mut Recipe, interface: &'static Class) -> Option<()> {
    let (version, loader) = (interface.latest(), interface.loader());
    let file = version.file()?;
    recipe.class(interface);
    recipe.text(&Key::of(file.bytes()).to_bytes());
    for method in version.methods().iter().filter(|method: &&Method| method.flags().is_public() && !method.is_static())
    {
        recipe.word(method.name());
        let types = method.descriptor().parameters().chain([method.descriptor().result()]);
        let thrown = file.declared_exceptions(method.member()).map(|index| file.class_name(index));
        for name in types.filter_map(FieldType::class_name).chain(thrown) {
            recipe.class(loader.loaded_class(name)?);
        }
    }
    Some(())
}
