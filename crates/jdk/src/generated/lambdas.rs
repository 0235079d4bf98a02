//! Linking a lambda's call site without method handles.
//!
//! The JDK checks the site and spins its proxy class, or did so in an earlier run. The site then calls a small factory
//! of that class, which both compilers treat like any other static method.

use dewar_classfile::builder::{ClassBuilder, CodeBuilder};
use dewar_classfile::{AccessFlags, ClassFile, Constant, Kind, MethodDescriptor, opcodes, reference_kind};
use dewar_runtime::cache::Key;
use dewar_runtime::fields::CLASS_PROTECTION_DOMAIN;
use dewar_runtime::{
    CallTarget, Class, Definition, Handle, Result, Thread, Value, classes, exceptions, java_classes, java_methods,
};

use super::recipe::Recipe;
use crate::objects::{CLASS_DATA, METHOD_TYPE};

const METAFACTORY: &[u8] = b"(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;\
    Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;Ljava/lang/invoke/MethodType;)\
    Ljava/lang/invoke/CallSite;";
const ALT_METAFACTORY: &[u8] = b"(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/MethodType;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

const FLAG_SERIALIZABLE: i32 = 1;
const FLAG_MARKERS: i32 = 2;
const FLAG_BRIDGES: i32 = 4;

/// Near the limit of 255, method handles refuse sites that a factory would take.
const MAX_CAPTURED_SLOTS: usize = 200;

java_classes! {
    LOOKUP = "java/lang/invoke/MethodHandles$Lookup";
    VALIDATOR = "java/lang/invoke/AbstractValidatingLambdaMetafactory";
    SPINNER = "java/lang/invoke/InnerClassLambdaMetafactory";
    CONVERSION_EXCEPTION = "java/lang/invoke/LambdaConversionException";
    OBJECTS = "java/util/Objects";
}

java_methods! {
    NEW_LOOKUP = LOOKUP, "<init>", "(Ljava/lang/Class;)V";
    NEW_SPINNER = SPINNER, "<init>",
        "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/invoke/MethodType;Ljava/lang/String;\
         Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;Ljava/lang/invoke/MethodType;Z\
         [Ljava/lang/Class;[Ljava/lang/invoke/MethodType;)V";
    VALIDATE = VALIDATOR, "validateMetafactoryArgs", "()V";
    SPIN = SPINNER, "spinInnerClass", "()Ljava/lang/Class;";
    IDENTITY = OBJECTS, "requireNonNull", "(Ljava/lang/Object;)Ljava/lang/Object;";
}

/// A well-formed call of one of `LambdaMetafactory`'s bootstrap methods. Each `u16` is a constant of the caller's.
struct Site {
    /// The class, or the version of it, that has the constants.
    caller: &'static Class,
    file: &'static ClassFile<'static>,
    method_name: &'static [u8],
    descriptor: &'static [u8],
    interface_type: u16,
    implementation: u16,
    dynamic_type: u16,
    is_serializable: bool,
    markers: Vec<u16>,
    bridges: Vec<u16>,
}

/// `None` leaves the site to the JDK, which also says what is wrong with a faulty one.
pub fn link_call_site(thread: &Thread, caller: &'static Class, index: u16) -> Result<Option<CallTarget>> {
    let Some(site) = super::is_enabled().then(|| Site::parse(caller, index)).flatten() else { return Ok(None) };
    let Some(recipe) = site.recipe(thread)? else { return Ok(None) };
    let proxy = match recipe.find() {
        Some(bytes) => site.define(thread, b"$$Lambda", &bytes, caller.loader().is_privileged())?,
        None => {
            let Some(proxy) = site.spin(thread)? else { return Ok(None) };
            let stands_alone = proxy.is_initialized() && CLASS_DATA.get(thread, proxy.mirror()).is_none();
            if let Some(file) = proxy.file().filter(|_| stands_alone) {
                recipe.save(file.bytes());
            }
            proxy
        }
    };
    proxy.initialize(thread)?;
    site.target(thread, proxy).map(Some)
}

impl Site {
    fn parse(caller: &'static Class, index: u16) -> Option<Self> {
        let file = caller.file().filter(|_| !caller.is_hidden())?;
        let named = file.dynamic_ref(index);
        let bootstrap = file.bootstrap_method(named.bootstrap);
        let Constant::MethodHandle { kind: reference_kind::INVOKE_STATIC, reference } = file.constant(bootstrap.handle)
        else {
            return None;
        };
        let factory = file.member_ref(reference);
        if file.class_name(factory.class) != b"java/lang/invoke/LambdaMetafactory" || factory.is_interface {
            return None;
        }

        let mut arguments = bootstrap.arguments();
        let integer = |index| if let Constant::Integer(value) = file.constant(index) { Some(value) } else { None };
        let (interface_type, implementation, dynamic_type) = (arguments.next()?, arguments.next()?, arguments.next()?);
        let flags = match (factory.name, factory.descriptor) {
            (b"metafactory", METAFACTORY) => 0,
            (b"altMetafactory", ALT_METAFACTORY) => integer(arguments.next()?)?,
            _ => return None,
        };
        let mut list = |flag: i32| -> Option<Vec<u16>> {
            let count = if flags & flag == 0 { 0 } else { u16::try_from(integer(arguments.next()?)?).ok()? };
            (0..count).map(|_| arguments.next()).collect()
        };
        let (markers, bridges) = (list(FLAG_MARKERS)?, list(FLAG_BRIDGES)?);
        let is_type = |index: &u16| matches!(file.constant(*index), Constant::MethodType(_));
        let is_well_formed = arguments.next().is_none()
            && [interface_type, dynamic_type].iter().chain(&bridges).all(is_type)
            && markers.iter().all(|index| matches!(file.constant(*index), Constant::Class(_)))
            && MethodDescriptor(named.descriptor).parameter_slots() <= MAX_CAPTURED_SLOTS;
        is_well_formed.then_some(Self {
            caller,
            file,
            method_name: named.name,
            descriptor: named.descriptor,
            interface_type,
            implementation,
            dynamic_type,
            is_serializable: flags & FLAG_SERIALIZABLE != 0,
            markers,
            bridges,
        })
    }

    /// Resolves what the bootstrap method would be given, in the same order. The recipe settles both whether the JDK
    /// accepts the site and what it spins.
    fn recipe(&self, thread: &Thread) -> Result<Option<Recipe>> {
        let Self { caller, file, .. } = *self;
        let Constant::MethodHandle { kind: kind @ reference_kind::INVOKE_VIRTUAL.., reference } =
            file.constant(self.implementation)
        else {
            return Ok(None);
        };
        let add_descriptor = |recipe: &mut Recipe, descriptor| {
            let descriptor = MethodDescriptor(descriptor);
            recipe.count(descriptor.parameters().count());
            let mut types = descriptor.parameters().chain([descriptor.result()]);
            types.try_for_each(|named| caller.resolve_type(thread, named).map(|class| recipe.class(class)))
        };
        let add_type = |recipe: &mut Recipe, index| match file.constant(index) {
            Constant::MethodType(descriptor) => add_descriptor(recipe, file.utf8(descriptor)),
            _ => unreachable!("the site was parsed"),
        };

        let mut recipe = Recipe::new("lambda");
        recipe.class(caller.original());
        recipe.class(classes::SERIALIZABLE.get());
        recipe.word(self.method_name);
        add_descriptor(&mut recipe, self.descriptor)?;
        add_type(&mut recipe, self.interface_type)?;

        let named = file.member_ref(reference);
        recipe.class(caller.resolve_class(thread, named.class)?);
        recipe.word(named.name);
        add_descriptor(&mut recipe, named.descriptor)?;
        let method = match caller.resolve_method(thread, reference) {
            Ok(method) => method,
            Err(thrown) => return thread.catch(&exceptions::LINKAGE).map(|_| None).ok_or(thrown),
        };
        recipe.class(method.holder());
        recipe.number(kind);
        recipe.number(method.flags().bits());
        recipe.number(method.holder().package() == caller.package());

        add_type(&mut recipe, self.dynamic_type)?;
        recipe.number(self.is_serializable);
        recipe.count(self.markers.len());
        for marker in &self.markers {
            recipe.class(caller.resolve_class(thread, *marker)?);
        }
        self.bridges.iter().try_for_each(|bridge| add_type(&mut recipe, *bridge))?;
        Ok(Some(recipe))
    }

    /// Has the JDK check the site and make its class. `None` if it refuses.
    fn spin(&self, thread: &Thread) -> Result<Option<&'static Class>> {
        let caller = self.caller;
        let constant = |index: u16| caller.resolve_boxed_constant(thread, index);
        let markers = self.markers.iter().map(|marker| caller.resolve_class(thread, *marker));
        let mut markers = markers.collect::<Result<Vec<_>>>()?;
        let (interface, serializable) =
            (caller.resolve_type(thread, MethodDescriptor(self.descriptor).result())?, classes::SERIALIZABLE.get());
        if self.is_serializable && !markers.iter().chain([&interface]).any(|class| class.is_subtype_of(serializable)) {
            markers.push(serializable);
        }
        let arguments: [Value; 9] = [
            NEW_LOOKUP.construct(thread, &[caller.into()])?.into(),
            caller.method_type(thread, self.descriptor)?.into(),
            thread.intern_mutf8(self.method_name)?.into(),
            constant(self.interface_type)?.into(),
            constant(self.implementation)?.into(),
            constant(self.dynamic_type)?.into(),
            self.is_serializable.into(),
            thread.new_reference_array(classes::CLASS.get(), markers, |class| Ok(class.mirror()))?.into(),
            thread.new_reference_array(METHOD_TYPE.get(), self.bridges.iter().copied(), constant)?.into(),
        ];
        let spun = NEW_SPINNER.construct(thread, &arguments).and_then(|spinner| {
            VALIDATE.call(thread, &[spinner.into()])?;
            SPIN.call(thread, &[spinner.into()])
        });
        match spun {
            Ok(mirror) => Ok(mirror.object().map(Handle::mirrored_class)),
            Err(thrown) => thread.catch(&CONVERSION_EXCEPTION).map(|_| None).ok_or(thrown),
        }
    }

    /// A hidden nestmate of the caller.
    fn define(&self, thread: &Thread, suffix: &[u8], bytes: &[u8], is_privileged: bool) -> Result<&'static Class> {
        let caller = self.caller.original();
        let source = if crate::config().verbose_class { caller.to_string() } else { String::new() };
        let how = Definition {
            name: Some(&[caller.name(), suffix].concat()),
            protection_domain: CLASS_PROTECTION_DOMAIN.get(thread, caller.mirror()),
            source: &source,
            is_hidden: true,
            nest_host: Some(caller.nest_host(thread)?),
            is_privileged,
            ..Definition::default()
        };
        caller.loader().define_class(thread, bytes, how)
    }

    fn target(&self, thread: &Thread, proxy: &'static Class) -> Result<CallTarget> {
        if self.descriptor.starts_with(b"()") {
            OBJECTS.initialized(thread)?;
            // With nothing to capture, the constructor does nothing.
            return Ok(CallTarget { method: IDENTITY.method(), appendix: Some(thread.new_instance(proxy)?) });
        }
        let (bytes, proxy_constant) = factory_class(proxy);
        let factory = self.define(thread, b"$$New$$Lambda", &bytes, true)?;
        factory.bind_class_constant(proxy_constant, proxy);
        factory.initialize(thread)?;
        Ok(CallTarget { method: &factory.methods()[0], appendix: None })
    }
}

/// A class whose one method passes its arguments to `proxy`'s constructor, and its constant for `proxy`. It cannot be
/// verified: no name leads to a hidden class.
fn factory_class(proxy: &'static Class) -> (Vec<u8>, u16) {
    let constructor = proxy.methods().iter().find(|method| method.is_constructor()).expect("a proxy has one");
    let mut class = ClassBuilder::new("Factory");
    // Saved code is found by its class's bytes, so each proxy's factory has its own.
    class.constant(Constant::Long(Key::of(constructor.file().bytes()).0 as i64));
    let proxy_constant = class.class("Lambda");
    let (name, descriptor) = (class.utf8("<init>"), class.constant(Constant::Utf8(constructor.descriptor().0)));
    let name_and_type = class.constant(Constant::NameAndType { name, descriptor });
    let constructor_constant = class.constant(Constant::Methodref { class: proxy_constant, name_and_type });

    let mut code = [&[opcodes::NEW][..], &proxy_constant.to_be_bytes(), &[opcodes::DUP]].concat();
    let (mut parameters, mut slots) = (String::new(), 0);
    for kind in constructor.descriptor().parameters().map(|parameter| parameter.kind()) {
        let (load, erased) = match kind {
            Kind::Reference => (opcodes::ALOAD, "Ljava/lang/Object;"),
            Kind::Long => (opcodes::LLOAD, "J"),
            Kind::Float => (opcodes::FLOAD, "F"),
            Kind::Double => (opcodes::DLOAD, "D"),
            _ => (opcodes::ILOAD, "I"),
        };
        code.extend([load, slots as u8]);
        parameters += erased;
        slots += kind.slots() as u16;
    }
    code.extend([&[opcodes::INVOKESPECIAL][..], &constructor_constant.to_be_bytes(), &[opcodes::ARETURN]].concat());
    class.method(AccessFlags::STATIC, "capture", &format!("({parameters})Ljava/lang/Object;")).code(CodeBuilder::new(
        slots + 2,
        slots,
        &code,
    ));
    (class.build(), proxy_constant)
}
