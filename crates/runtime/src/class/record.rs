//! The class record.

use std::fmt;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use dewar_classfile::{AccessFlags, ClassFile, Constant, Kind, mutf8};
use dewar_heap::{ObjectRef, Shape};
use dewar_host::abi::class as abi;
use parking_lot::Mutex;

use super::interface_table::InterfaceTable;
use super::keys::ClassKeys;
use super::layout::Layout;
use crate::memory::low::{AtomicLow, Low, LowSlice, identity_equality};
use crate::{Field, Loader, Method, Module, Owner, Package, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ClassState {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

/// A class, interface, array class or primitive type. Its vtable follows it in memory.
#[repr(C)]
pub struct Class {
    pub(super) shape: Shape,
    pub(crate) interface_table: AtomicLow<InterfaceTable>,
    /// One bit for each of the `secondary` supertypes: a quick no for most subtype checks.
    pub(crate) secondary_filter: u32,
    pub(super) mirror: AtomicU32,
    pub(super) component: Option<Low<Class>>,
    pub(super) check_offset: u32,
    pub(super) never_a_class: u32,
    pub(super) display: [u32; abi::DISPLAY_DEPTH],
    pub(super) state: AtomicU8,
    pub(super) element_shift: u8,
    pub(super) element_kind: Kind,
    pub(super) has_finalizer: bool,
    pub(super) superclass: Option<Low<Class>>,
    /// The supertypes that are in no display, itself included if it is one. Interfaces come first.
    pub(crate) secondary: LowSlice<Low<Class>>,
    /// This class's bit in the filters of its subtypes.
    pub(crate) filter_bit: u32,
    pub(super) depth: u32,

    pub(super) flags: AccessFlags,
    pub(super) is_hidden: bool,
    /// Exempt from verification.
    pub(super) is_trusted: bool,
    /// `Reference` unless this is a primitive type.
    pub(super) kind: Kind,
    /// It was defined where no transformer could run.
    pub(super) is_unseen: bool,
    /// Set in a version that a redefinition made.
    pub(super) original: Option<Low<Class>>,
    pub(super) history: AtomicLow<History>,
    pub(super) array_class: AtomicLow<Class>,
    pub(super) nest_host: AtomicLow<Class>,
    pub(super) package: Low<Package>,
    pub(super) owner: Owner,
    pub(super) name: &'static [u8],
    pub(super) file: Option<Low<ClassFile<'static>>>,
    pub(super) layout: Layout,
    pub(super) interfaces: LowSlice<Low<Class>>,
    pub(super) fields: LowSlice<Field>,
    pub(super) methods: LowSlice<Method>,
    /// What each constant resolved to: the address of a record or of a value's cell.
    pub(super) pool: LowSlice<AtomicU32>,
    pub(super) keys: ClassKeys,
}

const _: () = {
    assert!(offset_of!(Class, interface_table) == abi::INTERFACE_TABLE as usize);
    assert!(offset_of!(Class, mirror) == abi::MIRROR as usize);
    assert!(offset_of!(Class, mirror) == dewar_heap::layout::CLASS_MIRROR_OFFSET);
    assert!(offset_of!(Class, component) == abi::COMPONENT as usize);
    assert!(offset_of!(Class, check_offset) == abi::CHECK_OFFSET as usize);
    assert!(offset_of!(Class, never_a_class) == abi::SECONDARY as usize);
    assert!(offset_of!(Class, display) == abi::DISPLAY as usize);
    assert!(offset_of!(Class, state) == abi::STATE as usize);
    assert!(offset_of!(Class, element_shift) == abi::ELEMENT_SHIFT as usize);
    assert!(offset_of!(Class, element_kind) == abi::ELEMENT_KIND as usize);
    assert!(offset_of!(Class, has_finalizer) == abi::HAS_FINALIZER as usize);
    assert!(offset_of!(Class, superclass) == abi::SUPER as usize);
    assert!(offset_of!(Class, secondary) == abi::SECONDARY_LIST as usize);
    assert!(offset_of!(Class, filter_bit) == abi::FILTER_BIT as usize);
    assert!(offset_of!(Class, secondary_filter) == abi::SECONDARY_FILTER as usize);
    assert!(ClassState::Initialized as u8 == abi::INITIALIZED);
};

identity_equality!(Class);

impl Record for Class {}

/// What a class has once an agent has changed it.
pub(super) struct History {
    pub latest: Low<Class>,
    pub base: Option<LowSlice<u8>>,
    /// What later versions' annotations name. Reflection numbers them after the class's own constants, since it may
    /// parse the annotations of any version at any time.
    pub added_constants: &'static Mutex<Vec<Constant<'static>>>,
}

impl Class {
    #[inline]
    pub(crate) fn keys(&self) -> &ClassKeys {
        &self.keys
    }

    pub(super) fn vtable(&self) -> &'static [Low<Method>] {
        let start = self.address() as usize + size_of::<Self>();
        // SAFETY: `place` wrote it.
        unsafe { std::slice::from_raw_parts(start as *const _, self.layout.vtable_length as usize) }
    }

    /// # Safety
    /// The object is live.
    #[inline]
    pub unsafe fn of(object: ObjectRef) -> &'static Self {
        // SAFETY: a live object's class word is the address of its class's record.
        unsafe { Self::from_address(object.class_word()) }
    }

    /// What its records, code and static fields belong to. An array class has its element type's.
    #[inline]
    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// For the hooks of [`on_unloading`](crate::on_unloading): whether the class is about to be freed.
    #[inline]
    pub fn is_unloaded(&self) -> bool {
        self.owner.is_dead()
    }

    /// The class that this record is a version of, or else itself.
    #[inline]
    pub fn original(&'static self) -> &'static Self {
        self.original.map_or(self, Low::get)
    }

    /// The version that the last redefinition made, or else itself.
    pub fn latest(&'static self) -> &'static Self {
        self.history.get().map_or(self, |history| history.latest.get())
    }

    #[inline]
    pub(crate) fn as_static(&self) -> &'static Self {
        // SAFETY: it is this record's address.
        unsafe { Self::from_address(self.address()) }
    }

    /// As in a class file: `java/lang/String`, `[I`; `int` for a primitive. `Display` gives `Class.getName`'s form.
    #[inline]
    pub fn name(&self) -> &'static [u8] {
        self.name
    }

    /// `Class.getName`, in modified UTF-8.
    pub fn binary_name(&self) -> Vec<u8> {
        let mut name: Vec<u8> = self.name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        if self.innermost().is_hidden
            && let Some(separator) = name.iter_mut().rfind(|byte| **byte == b'+')
        {
            *separator = b'/';
        }
        name
    }

    /// The field descriptor for this type.
    pub fn descriptor(&self) -> Vec<u8> {
        match self.kind {
            Kind::Reference if self.is_array() => self.name.to_vec(),
            Kind::Reference => [b"L", self.name, b";"].concat(),
            primitive => vec![primitive.descriptor()],
        }
    }

    /// `None` for arrays and primitives.
    #[inline]
    pub fn file(&self) -> Option<&'static ClassFile<'static>> {
        self.file.map(Low::get)
    }

    /// The class file's flags, not `InnerClasses`'.
    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// `Reference` unless this is a primitive type.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn is_primitive(&self) -> bool {
        self.kind != Kind::Reference
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.component.is_some()
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.flags.is_interface()
    }

    /// Whether it can have instances of its own.
    pub fn is_concrete(&self) -> bool {
        self.is_array() || !(self.flags.is_abstract() || self.is_interface())
    }

    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    pub fn is_record(&self) -> bool {
        self.superclass().is_some_and(|parent| parent.name == b"java/lang/Record")
            && self.flags.is_final()
            && self.file().is_some_and(|file| file.record_components().is_some())
    }

    #[inline]
    pub fn has_finalizer(&self) -> bool {
        self.has_finalizer
    }

    #[inline]
    pub fn component(&self) -> Option<&'static Self> {
        self.component.map(Low::get)
    }

    /// The class itself, or an array's element type with every dimension removed.
    pub fn innermost(&self) -> &'static Self {
        self.component().map_or(self.as_static(), Self::innermost)
    }

    /// `Void` unless this is an array class.
    #[inline]
    pub fn element_kind(&self) -> Kind {
        self.element_kind
    }

    /// `Object` for interfaces and arrays.
    #[inline]
    pub fn superclass(&self) -> Option<&'static Self> {
        self.superclass.map(Low::get)
    }

    /// Itself, then its superclasses.
    pub fn ancestry(&self) -> impl Iterator<Item = &'static Self> + use<> {
        std::iter::successors(Some(self.as_static()), |class| class.superclass())
    }

    /// The direct ones, in order.
    pub fn interfaces(&self) -> impl ExactSizeIterator<Item = &'static Self> + Clone + use<> {
        self.interfaces.get().iter().map(|interface| interface.get())
    }

    /// Every interface that it is a subtype of, itself included.
    pub fn all_interfaces(&self) -> impl Iterator<Item = &'static Self> + Clone + use<> {
        self.secondary.get().iter().map(|supertype| supertype.get()).take_while(|supertype| supertype.is_interface())
    }

    pub(crate) fn check_offset(&self) -> i32 {
        self.check_offset as i32
    }

    #[inline]
    pub fn is_subtype_of(&self, other: &Self) -> bool {
        if other.check_offset == abi::SECONDARY as u32 {
            self.secondary_filter & other.filter_bit != 0 && self.secondary.iter().any(|known| known.get() == other)
        } else {
            self.display[other.depth as usize] == other.address()
        }
    }

    #[inline]
    pub fn package(&self) -> &'static Package {
        self.package.get()
    }

    #[inline]
    pub fn loader(&self) -> &'static Loader {
        self.package().loader()
    }

    pub fn module(&self) -> &'static Module {
        self.package().module()
    }

    #[inline]
    pub fn state(&self) -> ClassState {
        use ClassState::*;
        [Loaded, Linked, Initializing, Failed, Initialized][self.state.load(Ordering::Acquire) as usize]
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.load(Ordering::Acquire) == ClassState::Initialized as u8
    }

    /// In the class file's order.
    #[inline]
    pub fn methods(&self) -> &'static [Method] {
        self.methods.get()
    }

    /// In the class file's order, without the injected ones.
    pub fn fields(&self) -> &'static [Field] {
        &self.fields.get()[..self.file().map_or(0, |file| file.fields().len())]
    }

    /// With the injected ones.
    pub(crate) fn all_fields(&self) -> &'static [Field] {
        self.fields.get()
    }

    pub fn declared_method(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        Some(&self.methods()[self.file()?.find_method(name, descriptor)?])
    }

    pub fn declared_field(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Field> {
        Some(&self.fields.get()[self.file()?.find_field(name, descriptor)?])
    }

    /// A field that it declares or that was injected into it.
    pub fn field_named(&self, name: &[u8]) -> Option<&'static Field> {
        self.fields.get().iter().find(|field| field.name() == name)
    }

    /// The instance field at `offset`, inherited or not.
    pub fn field_at_offset(&self, offset: usize) -> Option<&'static Field> {
        self.ancestry()
            .flat_map(|class| class.fields.get())
            .find(|field| !field.is_static() && field.offset() == offset)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&mutf8::to_string_lossy(&self.binary_name()))
    }
}
