//! Deriving a class from its bytes (JVMS 5.3.5).

use std::borrow::Cow;

use dewar_classfile::mutf8::to_string_lossy;
use dewar_classfile::{AccessFlags, ClassFile, Kind, ParseError, ParseOptions, name_hash, opcodes};
use dewar_heap::layout::REFERENCE_SIZE;
use dewar_heap::{ReferenceFields, Shape, Strength};
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use smallvec::SmallVec;

use super::keys::{ClassEntry, ClassKeys, Origin};
use super::layout::injected_fields;
use super::member::hints_of;
use super::module::package_name;
use super::placement::Placement;
use super::transform;
use crate::console::print_line;
use crate::memory::low::{Low, LowSlice};
use crate::{
    Class, Field, Handle, Loader, Method, MethodHints, Owner, Package, Result, Subject, Thread, Transformed,
    Verification, access, classes, exceptions, java_methods, room, vm,
};

java_methods! {
    ADD_CLASS = classes::CLASS_LOADER, "addClass", "(Ljava/lang/Class;)V";
}

type Interfaces = SmallVec<[Low<Class>; 8]>;

/// The circumstances of a class's definition.
#[derive(Clone, Copy, Default)]
pub struct Definition<'a> {
    /// The name that the bytes must have. A hidden class takes it, whatever they have.
    pub name: Option<&'a [u8]>,
    pub protection_domain: Option<Handle>,
    /// For `-verbose:class`.
    pub source: &'a str,
    pub is_hidden: bool,
    /// A hidden class that may be unloaded before its loader.
    pub is_weak: bool,
    /// A hidden class's nest host, if it is a nestmate.
    pub nest_host: Option<&'static Class>,
    /// The JDK's annotations count in it, and it is not verified, as if it were a boot class.
    pub is_privileged: bool,
    /// Its bytes are known to be a file's, and not the work of this run.
    pub is_from_file: bool,
}

/// All that a class's record is made from.
struct Ingredients<'a> {
    owner: Owner,
    file: &'static ClassFile<'static>,
    entry: ClassEntry,
    transformed: Option<&'a Transformed>,
    /// Without a hidden class's suffix.
    name: &'a [u8],
    package: &'static Package,
    superclass: Option<&'static Class>,
    interfaces: &'a [Low<Class>],
    placement: &'a Placement,
}

impl Loader {
    /// Copies the bytes, unless they are those of one of the JDK's own classes.
    pub fn define_class(&'static self, thread: &Thread, bytes: &[u8], how: Definition<'_>) -> Result<&'static Class> {
        let in_image = |name| vm().image.find(vm().image.module_of_package(package_name(name))?, name);
        let own =
            how.name.filter(|_| self.is_built_in() && !how.is_hidden).and_then(in_image).filter(|own| *own == bytes);
        let owner = self.owner_for(thread, &how, bytes.len())?;
        self.define_in(thread, owner, own.unwrap_or_else(|| owner.copy_of(bytes).get()), how)
    }

    /// The class is kept alive until the caller's scope ends.
    pub fn define(
        &'static self,
        thread: &Thread,
        bytes: Cow<'static, [u8]>,
        how: Definition<'_>,
    ) -> Result<&'static Class> {
        let owner = self.owner_for(thread, &how, bytes.len())?;
        let bytes = match bytes {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => owner.copy_of(&bytes).get(),
        };
        self.define_in(thread, owner, bytes, how)
    }

    /// Collects if it is time to unload classes, but never for a class of the JDK's that Rust asks for.
    fn owner_for(&self, thread: &Thread, how: &Definition<'_>, length: usize) -> Result<Owner> {
        self.owner().keep_in_scope(thread);
        if how.is_hidden || !self.is_boot() {
            room::make_room_for_class(thread, how.is_weak || !self.is_built_in(), length)?;
        }
        Ok(if how.is_weak { Owner::new(thread) } else { self.owner() })
    }

    fn define_in(
        &'static self,
        thread: &Thread,
        owner: Owner,
        bytes: &'static [u8],
        how: Definition<'_>,
    ) -> Result<&'static Class> {
        let subject =
            Subject { loader: self, name: how.name, protection_domain: how.protection_domain, redefined: None };
        let transformed = if how.is_hidden { None } else { transform::transform(thread, subject, bytes)? };
        let transformed = transformed.as_ref();
        let bytes = transformed.map_or(bytes, |new| owner.copy_of(&new.bytes).get());
        let entry = ClassEntry::find(bytes, transformed.map_or_else(|| self.origin(bytes, &how), |_| Origin::Unknown));
        let file = owner.allocate(self.parse(thread, bytes, &how, self.trusts(bytes, &how) || entry.was_verified())?);
        let name = how.name.filter(|_| how.is_hidden).unwrap_or(file.name());
        if name.starts_with(b"java/") && !self.is_privileged() {
            let package = to_string_lossy(package_name(name)).replace('/', ".");
            return thread.throw(&exceptions::SECURITY, format_args!("Prohibited package name: {package}"));
        }

        if !how.is_hidden && thread.defining.borrow().contains(&(self, file.name())) {
            return thread.throw(&exceptions::CLASS_CIRCULARITY, to_string_lossy(name));
        }
        thread.defining.borrow_mut().push((self, file.name()));
        let supertypes = self.load_supertypes(thread, file);
        thread.defining.borrow_mut().pop();
        let (superclass, interfaces) = supertypes?;

        let package = self.package_of(name);
        let injected = if self.is_boot() { injected_fields(file.name()) } else { &[] };
        let placement = &Placement::compute(owner, file, package, superclass, injected)
            .or_else(|overridden| throw_final_overridden(thread, name, overridden))?;

        let is_jdk_boot_class = self.is_boot()
            && !how.is_hidden
            && vm().patched_modules.is_empty()
            && vm().image.offset_of(bytes).is_some();
        let turn = is_jdk_boot_class.then(|| take_turn_to_define(name));
        if let Some(winner) = is_jdk_boot_class.then(|| self.loaded_class(name)).flatten() {
            return Ok(winner);
        }
        let interfaces = &interfaces;
        let ingredients =
            Ingredients { owner, file, entry, transformed, name, package, superclass, interfaces, placement };
        let class = self.build(thread, ingredients, &how);
        if !is_jdk_boot_class {
            check_supertypes(thread, class)?;
        }
        class.create_mirror(how.protection_domain);
        if !how.is_hidden {
            let recorded = self.try_record(class);
            drop(turn);
            let winner = recorded.or_else(|conflict| conflict.throw(thread))?;
            if winner != class {
                return if self.is_boot() { Ok(winner) } else { throw_duplicate(thread, class, winner) };
            } else if let Some(loader) = self.object() {
                ADD_CLASS.call(thread, &[loader.into(), class.into()])?;
            }
        }
        self.count_definition();
        owner.add_class(class);
        if vm().options.verbose_class {
            print_line(format_args!("[class,load] {class} source: {}", how.source));
        }
        Ok(class)
    }

    /// Whether the bytes need neither format checks nor verification.
    fn trusts(&self, bytes: &[u8], how: &Definition<'_>) -> bool {
        match vm().options.verification {
            Verification::None => true,
            Verification::Remote => self.is_privileged() || how.is_privileged || vm().image.offset_of(bytes).is_some(),
            Verification::All => false,
        }
    }

    fn origin(&self, bytes: &[u8], how: &Definition<'_>) -> Origin {
        let is_lambda = || how.name.is_some_and(|name| name.ends_with(b"$$Lambda"));
        let has_lasting_host = how.nest_host.is_some_and(|host| host.keys.entry.may_save()) && is_lambda();
        let is_in_file = how.is_from_file || vm().image.offset_of(bytes).is_some();
        if self.is_boot() || is_in_file || has_lasting_host { Origin::Lasting } else { Origin::Unknown }
    }

    pub(super) fn parse(
        &self,
        thread: &Thread,
        bytes: &'static [u8],
        how: &Definition<'_>,
        trusted: bool,
    ) -> Result<ClassFile<'static>> {
        let expected = || to_string_lossy(how.name.unwrap_or(b"<Unknown>"));
        match ClassFile::parse(bytes, ParseOptions { trusted, enable_preview: vm().options.enable_preview }) {
            Ok(file) if how.is_hidden || how.name.is_none_or(|name| name == file.name()) => Ok(file),
            Ok(file) => {
                let message = format_args!("{} (wrong name: {})", expected(), to_string_lossy(file.name()));
                thread.throw(&exceptions::NO_CLASS_DEF, message)
            }
            Err(ParseError::Format(problem)) => thread.throw(&exceptions::CLASS_FORMAT, problem),
            Err(ParseError::UnsupportedVersion(problem)) => {
                thread.throw(&exceptions::UNSUPPORTED_CLASS_VERSION, problem)
            }
            Err(ParseError::NotAClass(problem)) => thread.throw(&exceptions::NO_CLASS_DEF, problem),
        }
    }

    fn load_supertypes(
        &'static self,
        thread: &Thread,
        file: &ClassFile<'_>,
    ) -> Result<(Option<&'static Class>, Interfaces)> {
        let interfaces = file.interfaces().map(|index| self.load_class(thread, file.class_name(index)).map(Low::new));
        let interfaces = interfaces.collect::<Result<_>>()?;
        let superclass = file.super_name().map(|name| self.load_class(thread, name)).transpose()?;
        Ok((superclass, interfaces))
    }

    /// Does not collect.
    fn build(&'static self, thread: &Thread, ingredients: Ingredients<'_>, how: &Definition<'_>) -> &'static Class {
        let Ingredients { owner, file, entry, transformed, name, package, superclass, interfaces, placement } =
            ingredients;
        let layout = placement.layout;

        let place = Class::reserve(owner, layout.vtable_length as usize);
        let address = place.address;
        // SAFETY: the record is placed below, before anything follows this reference.
        let holder = unsafe { Low::from_address(address) };
        let is_privileged = how.is_privileged || self.is_privileged();
        let methods = owner.slice_from_fn(file.methods().len(), |index| {
            let member = &file.methods()[index];
            let mut hints = if how.is_hidden { MethodHints::HIDDEN } else { MethodHints::empty() };
            if is_privileged && member.has_annotations() {
                hints |= hints_of(file, member);
            }
            let method = Method::new(holder, file, index, placement.method_slots[index], hints);
            if transformed.is_some() { method.altered() } else { method }
        });
        let mut vtable = SmallVec::<[Low<Method>; 64]>::from_slice(superclass.map_or(&[], Class::vtable));
        for &(slot, index) in &placement.filled_slots {
            let method = Low::new(&methods.get()[usize::from(index)]);
            match vtable.get_mut(slot as usize) {
                Some(inherited) => *inherited = method,
                None => vtable.push(method),
            }
        }
        let fields = fields_of(owner, holder, file, placement);

        let name = match how.is_hidden {
            true => owner.copy_of(&[name, format!("+{address:#018x}").as_bytes()].concat()).get(),
            false => file.name(),
        };
        let supertypes: SmallVec<[_; 8]> =
            superclass.into_iter().chain(interfaces.iter().map(|interface| interface.get())).collect();
        let shares_package = superclass.is_some_and(|parent| parent.package() == package);
        let standing = [self.is_boot(), is_privileged, how.is_hidden, shares_package];
        let standing = standing.into_iter().fold(0, |bits, bit| bits << 1 | u64::from(bit));
        let class = Class {
            shape: self.shape_of(file, superclass, placement),
            is_hidden: how.is_hidden,
            is_unseen: !how.is_hidden && transform::is_unobserved(thread),
            is_trusted: self.trusts(file.bytes(), how),
            keys: ClassKeys::new(entry, standing, supertypes.iter().map(|supertype| supertype.keys())),
            has_finalizer: vm().options.finalization
                && declares_finalizer(file).unwrap_or(superclass.is_some_and(Class::has_finalizer)),
            file: Some(Low::new(file)),
            layout,
            interfaces: owner.copy_of(interfaces),
            fields,
            methods,
            pool: owner.zeroed_words(file.constant_count()),
            ..Class::bare(place, name, package, file.flags(), superclass, &supertypes, file.flags().is_interface())
        };
        let class = class.place(address, &vtable);
        how.nest_host.inspect(|host| owner.depend_on(host.owner()));
        class.nest_host.set(how.nest_host.or(how.is_hidden.then_some(class)));
        class.remember(file.this_class(), address);
        transformed.inspect(|transformed| class.note_history(class, transformed.base.as_deref()));
        class
    }

    fn shape_of(&self, file: &ClassFile<'_>, superclass: Option<&'static Class>, placement: &Placement) -> Shape {
        let shape = Shape::instance(placement.layout.end, &placement.layout.reference_offsets);
        let strength = match file.name() {
            b"java/lang/ref/SoftReference" => Some(Strength::Soft),
            b"java/lang/ref/WeakReference" => Some(Strength::Weak),
            b"java/lang/ref/FinalReference" => Some(Strength::Final),
            b"java/lang/ref/PhantomReference" => Some(Strength::Phantom),
            _ => None,
        };
        let own = strength.filter(|_| self.is_boot()).zip(superclass).and_then(|(strength, reference)| {
            let offset = |name: &[u8]| reference.field_named(name).map(|field| field.location);
            let timestamp = file.find_field(b"timestamp", b"J").map_or(0, |index| placement.fields[index].1);
            let (referent, next, discovered) = (offset(b"referent")?, offset(b"next")?, offset(b"discovered")?);
            Some((strength, ReferenceFields { referent, next, discovered, timestamp }))
        });
        match own.or_else(|| superclass?.shape.reference()) {
            Some((strength, fields)) => shape.with_reference(strength, fields),
            None => shape,
        }
    }
}

/// Threads often race for a boot class, and a second record would take the identity by which saved code knows the
/// first. Nothing may throw or collect during a turn, so that waiting for one needs no safepoint.
fn take_turn_to_define(name: &[u8]) -> ReentrantMutexGuard<'static, ()> {
    static TURNS: [ReentrantMutex<()>; 32] = [const { ReentrantMutex::new(()) }; 32];
    TURNS[name_hash(name) as usize % TURNS.len()].lock()
}

/// Also gives the static fields their cells.
fn fields_of(owner: Owner, holder: Low<Class>, file: &ClassFile<'_>, placement: &Placement) -> LowSlice<Field> {
    let flags = |index: usize| file.fields().get(index).map_or(AccessFlags::PRIVATE, |field| field.flags);
    let statics = || placement.fields.iter().enumerate().filter(|(index, _)| flags(*index).is_static());
    let references = statics().filter(|(_, field)| field.0 == Kind::Reference).count();
    let mut next_reference = if references == 0 { 0 } else { owner.cells(references).address() };
    let mut next_primitive = owner.allocate_bytes(8 * (statics().count() - references));
    owner.slice_from_fn(placement.fields.len(), |index| {
        let (kind, offset) = placement.fields[index];
        let take = |next: &mut usize, size| std::mem::replace(next, *next + size) as u32;
        let location = match kind {
            _ if !flags(index).is_static() => offset,
            Kind::Reference => take(&mut next_reference, REFERENCE_SIZE),
            _ => take(&mut next_primitive, 8),
        };
        Field { holder, location, index: index as u16, flags: flags(index), kind }
    })
}

/// `None` if the class inherits `finalize`; else whether its own does anything.
fn declares_finalizer(file: &ClassFile<'_>) -> Option<bool> {
    let method =
        file.methods().get(file.find_method(b"finalize", b"()V")?).filter(|method| !method.flags.is_static())?;
    Some(file.code(method).is_none_or(|code| code.bytecode != [opcodes::RETURN]))
}

fn throw_final_overridden<T>(thread: &Thread, name: &[u8], overridden: &Method) -> Result<T> {
    let (name, descriptor) = (to_string_lossy(name).replace('/', "."), to_string_lossy(overridden.descriptor().0));
    let method = format_args!("{}.{}{descriptor}", overridden.holder(), to_string_lossy(overridden.name()));
    thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, format_args!("class {name} overrides final method {method}"))
}

fn throw_duplicate<T>(thread: &Thread, class: &Class, first: &Class) -> Result<T> {
    let (loader, kind) = (class.loader(), if class.is_interface() { "interface" } else { "class" });
    let message =
        format_args!("loader {loader} attempted duplicate {kind} definition for {class}. ({})", first.whereabouts());
    thread.throw(&exceptions::LINKAGE, message)
}

fn check_supertypes(thread: &Thread, class: &'static Class) -> Result<()> {
    let incompatible = |problem: std::fmt::Arguments<'_>| thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, problem);
    if let Some(parent) = class.superclass() {
        if parent.is_interface() {
            return incompatible(format_args!("class {class} has interface {parent} as super class"));
        } else if parent.flags.is_final() {
            return incompatible(format_args!("class {class} cannot inherit from final class {parent}"));
        }
    }
    if let Some(other) = class.interfaces().find(|interface| !interface.is_interface()) {
        let place = other.whereabouts();
        return incompatible(format_args!(
            "class {class} can not implement {other}, because it is not an interface ({place})"
        ));
    }
    for supertype in class.superclass().into_iter().chain(class.interfaces()) {
        let (role, verb, kind) = match supertype.is_interface() {
            true => ("superinterface", if class.is_interface() { "extend" } else { "implement" }, "interface"),
            false => ("superclass", "inherit from", "class"),
        };
        if !permits(supertype, class) {
            return incompatible(format_args!("class {class} cannot {verb} sealed {kind} {supertype}"));
        }
        if let Err(denial) = access::class(class, supertype) {
            let reason = denial.unwrap_or_else(|| format!("class {class} cannot access its {role} {supertype}"));
            return thread.throw(&exceptions::ILLEGAL_ACCESS, reason);
        }
    }
    Ok(())
}

fn permits(supertype: &Class, class: &Class) -> bool {
    let sealed = supertype.file().and_then(|file| Some((file, file.permitted_subclasses()?)));
    sealed.is_none_or(|(file, mut permitted)| {
        supertype.module() == class.module()
            && (class.flags.is_public() || supertype.package() == class.package())
            && permitted.any(|index| file.class_name(index) == class.name)
    })
}
