//! Method and field records.

use std::fmt;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use dewar_classfile::{AccessFlags, ClassFile, Code, FieldType, Kind, Member, MethodDescriptor, mutf8};
use dewar_host::abi::method as abi;

use super::layout::injected_fields;
use crate::code::linkage::Linkage;
use crate::code::stubs::stubs;
use crate::memory::low::{self, AtomicLow, Low, identity_equality};
use crate::{Class, Handle, MethodHints, Owner, Record, Thread, Value};

#[repr(C)]
pub struct Method {
    pub(crate) entry: AtomicUsize,
    pub(crate) dispatch: usize,
    pub(crate) linkage: AtomicLow<Linkage>,
    /// Its class, or a version of that.
    pub(super) holder: Low<Class>,
    /// What the `dispatch` code selects by: an offset in the receiver's class record, or an interface table's hash.
    /// For `linkTo*`, where its last argument is.
    pub(crate) selector: u32,
    /// The address of what the `entry` code needs: a native method's binding, or a `linkTo*`'s descriptor.
    pub(crate) extra: AtomicU32,
    pub(super) index: u16,
    pub(super) flags: AccessFlags,
    pub(super) hints: MethodHints,
    pub(super) has_vtable_slot: bool,
    pub(super) role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Declared,
    /// Made for a call of `invokeBasic` or `linkTo*`.
    Adapter,
    /// Made for calls through one interface. It is only ever dispatched on.
    Narrowed,
}

const _: () = {
    assert!(offset_of!(Method, entry) == abi::ENTRY as usize);
    assert!(offset_of!(Method, dispatch) == abi::DISPATCH as usize);
    assert!(offset_of!(Method, linkage) == abi::LINKAGE as usize);
    assert!(offset_of!(Method, selector) == abi::SELECTOR as usize);
};

identity_equality!(Method, Field);

impl Record for Method {}
impl Record for Field {}

/// What the JDK's annotations say of a method. They count only in a privileged class.
pub(super) fn hints_of(file: &ClassFile<'_>, member: &Member) -> MethodHints {
    let hint = |annotation: &[u8]| match annotation {
        b"Ljdk/internal/vm/annotation/ForceInline;" => MethodHints::FORCE_INLINE,
        b"Ljdk/internal/vm/annotation/DontInline;" => MethodHints::DONT_INLINE,
        b"Ljdk/internal/vm/annotation/Hidden;" => MethodHints::HIDDEN,
        b"Ljdk/internal/reflect/CallerSensitive;" => MethodHints::CALLER_SENSITIVE,
        b"Ljava/lang/invoke/LambdaForm$Compiled;" => MethodHints::LAMBDA_FORM,
        b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => MethodHints::INTRINSIC_CANDIDATE,
        b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => MethodHints::SCOPED,
        b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => MethodHints::RESERVED_STACK,
        b"Ldewar/Uninterruptible;" => MethodHints::UNINTERRUPTIBLE,
        _ => MethodHints::empty(),
    };
    file.annotation_types(member).map(hint).collect()
}

/// Where in an interface table the search for a method starts.
fn interface_selector(distinct: u32) -> u32 {
    distinct.wrapping_mul(0x9e37_79b9) >> 16 << 3
}

impl Method {
    pub(super) fn new(
        holder: Low<Class>,
        file: &ClassFile<'_>,
        index: usize,
        vtable_slot: Option<u32>,
        hints: MethodHints,
    ) -> Self {
        let member = &file.methods()[index];
        let (dispatch, selector) = match vtable_slot {
            Some(slot) => (stubs().dispatch_virtual, (size_of::<Class>() as u32) + 4 * slot),
            None if !file.flags().is_interface() || member.flags.is_private() => (stubs().dispatch_directly, 0),
            None => (stubs().dispatch_interface, interface_selector(holder.address() + index as u32)),
        };
        Self {
            entry: AtomicUsize::new(stubs().first_call),
            dispatch,
            linkage: AtomicLow::none(),
            holder,
            selector,
            extra: AtomicU32::new(0),
            index: index as u16,
            flags: member.flags,
            hints,
            has_vtable_slot: vtable_slot.is_some(),
            role: Role::Declared,
        }
    }

    /// The record for this method in a version of its class, where it has the place `index`.
    pub(super) fn revised(&self, version: Low<Class>, index: usize) -> Self {
        let (entry, extra) = (AtomicUsize::new(stubs().first_call), AtomicU32::new(0));
        Self { entry, linkage: AtomicLow::none(), holder: version, extra, index: index as u16, ..*self }.altered()
    }

    /// Its bytecode, if it has any, is an agent's.
    pub(super) fn altered(mut self) -> Self {
        if !self.flags.is_native() {
            self.hints = (self.hints | MethodHints::ALTERED) - MethodHints::INTRINSIC_CANDIDATE;
        }
        self
    }

    /// A copy of a signature-polymorphic method for one descriptor, whose code is `entry`.
    pub(super) fn adapter(&self, descriptor: &'static [u8], entry: usize, selector: u32) -> &'static Self {
        Owner::PERMANENT.allocate(Self {
            entry: AtomicUsize::new(entry),
            linkage: AtomicLow::none(),
            selector,
            extra: AtomicU32::new(low::address_of(Owner::PERMANENT.allocate(descriptor))),
            role: Role::Adapter,
            ..*self
        })
    }

    pub(super) fn narrowed_copy(&self, interface: &Class) -> Self {
        Self {
            entry: AtomicUsize::new(stubs().first_call),
            dispatch: stubs().dispatch_interface,
            linkage: AtomicLow::none(),
            selector: interface_selector(interface.address().wrapping_add(self.address())),
            extra: AtomicU32::new(0),
            role: Role::Narrowed,
            ..*self
        }
    }

    /// A copy through which to call code that its own entry cell does not lead to.
    pub(crate) fn entering_at(&self, entry: usize, linkage: &'static Linkage) -> &'static Self {
        let copy =
            Self { entry: AtomicUsize::new(entry), linkage: AtomicLow::none(), extra: AtomicU32::new(0), ..*self };
        copy.linkage.set(Some(linkage));
        self.holder().owner().allocate(copy)
    }

    #[inline]
    pub fn holder(&self) -> &'static Class {
        self.holder.get().original()
    }

    /// The record with the constants that its bytecode names: its holder, unless a redefinition made the method.
    #[inline]
    pub fn version(&self) -> &'static Class {
        self.holder.get()
    }

    /// Its place among its version's [`Class::methods`].
    pub fn index(&self) -> usize {
        self.index.into()
    }

    #[inline]
    pub fn file(&self) -> &'static ClassFile<'static> {
        self.version().file().expect("a class with members has a file")
    }

    #[inline]
    pub fn member(&self) -> &'static Member {
        &self.file().methods()[self.index()]
    }

    #[inline]
    pub fn name(&self) -> &'static [u8] {
        self.file().utf8(self.member().name)
    }

    #[inline]
    pub fn descriptor(&self) -> MethodDescriptor<'static> {
        if self.role == Role::Adapter {
            // SAFETY: `adapter` put it there.
            return MethodDescriptor(unsafe { low::at::<&[u8]>(self.extra.load(Ordering::Relaxed)) });
        }
        MethodDescriptor(self.file().utf8(self.member().descriptor))
    }

    /// The receiver's, if any, then the parameters'.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        argument_kinds(self.descriptor(), !self.is_static())
    }

    /// The parameters' types, then the result's.
    pub(super) fn types(&self) -> impl Iterator<Item = FieldType<'static>> + use<> {
        self.descriptor().parameters().chain([self.descriptor().result()])
    }

    pub fn code(&self) -> Option<Code<'static>> {
        self.file().code(self.member())
    }

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    #[inline]
    pub fn hints(&self) -> MethodHints {
        self.hints
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.is_static()
    }

    #[inline]
    pub(crate) fn is_uninterruptible(&self) -> bool {
        self.hints.contains(MethodHints::UNINTERRUPTIBLE)
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == b"<init>"
    }

    /// Whether it is `Object`'s constructor, which does that besides what its bytecode says.
    pub(crate) fn registers_finalizers(&self) -> bool {
        self.holder().superclass().is_none() && self.is_constructor()
    }

    /// Whether a virtual or interface call of it must look at the receiver's class.
    #[inline]
    pub fn can_be_overridden(&self) -> bool {
        if self.role == Role::Narrowed {
            true
        } else if self.holder().is_interface() {
            !self.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)
        } else {
            self.has_vtable_slot && !self.flags.is_final() && !self.holder().flags().is_final()
        }
    }

    pub(crate) fn vtable_offset(&self) -> Option<u32> {
        self.has_vtable_slot.then_some(self.selector)
    }

    /// The cell that an `invokevirtual` or `invokeinterface` goes through. Other calls' is the record's own address.
    pub(crate) fn virtual_cell(&self) -> u32 {
        self.address() + if self.can_be_overridden() { abi::DISPATCH } else { abi::ENTRY } as u32
    }

    pub(super) fn has_signature(&self, name_hash: u32, name: &[u8], descriptor: &[u8]) -> bool {
        self.member().name_hash == name_hash && self.name() == name && self.descriptor().0 == descriptor
    }
}

pub(crate) fn argument_kinds(descriptor: MethodDescriptor<'_>, has_receiver: bool) -> impl Iterator<Item = Kind> {
    has_receiver.then_some(Kind::Reference).into_iter().chain(descriptor.parameters().map(FieldType::kind))
}

/// A type as Java source spells it: `int[]`, `java.lang.String`.
pub(super) fn source_type(field_type: FieldType<'_>) -> String {
    match (field_type.component(), field_type.class_name()) {
        (Some(component), _) => source_type(component) + "[]",
        (None, Some(name)) => mutf8::to_string_lossy(name).replace('/', "."),
        (None, None) => field_type.kind().name().into(),
    }
}

/// As error messages name a method: `int java.lang.String.indexOf(int, int)`.
pub(super) fn source_signature(class: Option<&Class>, name: &[u8], descriptor: MethodDescriptor<'_>) -> String {
    let parameters: Vec<_> = descriptor.parameters().map(source_type).collect();
    let class = class.map(|class| format!("{class}.")).unwrap_or_default();
    format!("{} {class}{}({})", source_type(descriptor.result()), mutf8::to_string_lossy(name), parameters.join(", "))
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&source_signature(Some(self.holder()), self.name(), self.descriptor()))
    }
}

pub struct Field {
    pub(super) holder: Low<Class>,
    /// An instance field's offset, or a static field's address.
    pub(super) location: u32,
    pub(super) index: u16,
    pub(super) flags: AccessFlags,
    pub(super) kind: Kind,
}

impl Field {
    pub fn holder(&self) -> &'static Class {
        self.holder.get()
    }

    /// Its place in [`Class::fields`].
    pub fn index(&self) -> usize {
        self.index.into()
    }

    pub fn file(&self) -> &'static ClassFile<'static> {
        self.holder().file().expect("a class with members has a file")
    }

    /// `None` for an injected field.
    pub fn member(&self) -> Option<&'static Member> {
        self.file().fields().get(self.index())
    }

    fn name_and_descriptor(&self) -> (&'static [u8], &'static [u8]) {
        let file = self.file();
        match self.member() {
            Some(member) => (file.utf8(member.name), file.utf8(member.descriptor)),
            None => injected_fields(file.name())[self.index() - file.fields().len()],
        }
    }

    pub fn name(&self) -> &'static [u8] {
        self.name_and_descriptor().0
    }

    pub fn descriptor(&self) -> FieldType<'static> {
        FieldType(self.name_and_descriptor().1)
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline]
    pub fn flags(&self) -> AccessFlags {
        self.flags
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.flags.is_static()
    }

    /// Whether not even reflection may change it.
    pub fn is_trusted_final(&self) -> bool {
        self.flags.is_final() && (self.is_static() || self.holder().is_hidden() || self.holder().is_record())
    }

    pub(crate) fn is_stable(&self) -> bool {
        let is_stable = |annotation| annotation == b"Ljdk/internal/vm/annotation/Stable;";
        self.holder().loader().is_privileged()
            && self.member().is_some_and(|member| self.file().annotation_types(member).any(is_stable))
    }

    /// An instance field's offset, or a static field's address, which never changes.
    #[inline]
    pub fn offset(&self) -> usize {
        self.location as usize
    }

    /// For `Unsafe`: the offset from an instance, or for a static field from its class's mirror. It may be negative.
    pub fn unsafe_offset(&self) -> i64 {
        self.offset() as i64 - if self.is_static() { self.holder().mirror().raw().address() as i64 } else { 0 }
    }

    /// Valid until the next collection.
    ///
    /// # Panics
    /// Unless the field is static, or `object` has it.
    #[inline]
    pub fn address_in(&self, object: Option<Handle>) -> usize {
        if self.is_static() {
            return self.offset();
        }
        let object = object.filter(|object| object.is_instance_of(self.holder()));
        object.expect("the object has the field").raw().address() + self.offset()
    }

    #[inline]
    pub fn get(&self, thread: &Thread, object: Option<Handle>) -> Value {
        // SAFETY: the field is there.
        unsafe { Value::load(thread, self.kind, self.address_in(object)) }
    }

    /// `value` is of the field's type.
    #[inline]
    pub fn set(&self, object: Option<Handle>, value: Value) {
        // SAFETY: the field is there.
        unsafe { value.store(self.kind, self.address_in(object)) };
        if self.flags.is_volatile() {
            std::sync::atomic::fence(Ordering::SeqCst);
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.holder(), mutf8::to_string_lossy(self.name()))
    }
}
