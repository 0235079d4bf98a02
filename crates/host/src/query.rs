//! What the optimizer may ask of a VM.
//!
//! No query loads or initializes a class or runs Java code: "not resolved yet" is an answer.

use dewar_classfile::{AccessFlags, ClassFile, Code, Kind, MethodDescriptor};
use dewar_x64::CpuFeatures;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::ids::{ClassId, FieldId, MethodId, ObjectId};
use crate::target::Target;
use crate::traps::TrapReason;

/// One compilation's view of a VM.
pub trait Host {
    fn cpu(&self) -> CpuFeatures;
    fn target(&self) -> &dyn Target;

    fn method(&self, method: MethodId) -> MethodInfo<'_>;
    fn class(&self, class: ClassId) -> ClassInfo<'_>;
    fn field(&self, field: FieldId) -> FieldInfo<'_>;
    fn known_class(&self, class: KnownClass) -> ClassId;
    fn primitive_array(&self, element: Kind) -> ClassId;
    fn array_of(&self, component: ClassId) -> ClassId;
    fn is_initialized(&self, class: ClassId) -> bool;
    fn is_subtype(&self, sub: ClassId, of: ClassId) -> bool;
    /// The class that a field descriptor such as `Ljava/util/List;` or `[I` means to `context`, if that is loaded.
    fn class_of_descriptor(&self, context: ClassId, descriptor: &[u8]) -> Option<ClassId>;
    /// The instance field at `offset`, inherited or not.
    fn field_at_offset(&self, class: ClassId, offset: i64) -> Option<FieldId>;
    /// A field that `class` itself declares.
    fn field_named(&self, class: ClassId, name: &[u8]) -> Option<FieldId>;
    /// Where a `java.lang.Class` object keeps its class record.
    fn mirror_record_offset(&self) -> i32;

    /// A class constant of `method`'s pool, resolved and accessible.
    fn resolved_class(&self, method: MethodId, index: u16) -> Option<ClassId>;
    /// The field that the instruction at `bci` may access without a linkage error.
    fn resolved_field(&self, method: MethodId, bci: u16) -> Option<FieldId>;
    /// What the invoke at `bci` calls without a linkage error.
    fn resolved_callee(&self, method: MethodId, bci: u16) -> Option<Callee>;
    /// The value of an `ldc` that is not a plain number.
    fn resolved_constant(&self, method: MethodId, index: u16) -> Option<Value>;

    /// What a virtual or interface call of `declared` runs for exactly `receiver`; `None` if it would throw.
    fn select(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId>;
    /// The only method that a call of `declared` can run among the loaded subtypes of `receiver`. Holds under
    /// [`Assumption::UniqueTarget`](crate::Assumption). If `receiver` is an interface, the caller must still check
    /// that the object is an instance of the target's class.
    fn unique_target(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId>;

    fn class_of(&self, object: ObjectId) -> ClassId;
    fn mirror(&self, class: ClassId) -> ObjectId;
    /// The class for which a `java.lang.Class` object stands.
    fn mirrored_class(&self, mirror: ObjectId) -> Option<ClassId>;
    fn array_length(&self, array: ObjectId) -> Option<i32>;
    /// A field's value if it can never change: a trusted final, or a `@Stable` field that has been set. `object` is
    /// `None` for a static field.
    fn constant_field(&self, object: Option<ObjectId>, field: FieldId) -> Option<Value>;
    /// An element's current value, for arrays reached through `@Stable` fields. `None` if out of bounds.
    fn array_element(&self, array: ObjectId, index: i32) -> Option<Value>;
    /// What `invokeBasic` on this method handle runs, with the same arguments.
    fn method_handle_target(&self, handle: ObjectId) -> Option<MethodId>;
    /// What a `linkTo*` call with this `MemberName` runs, or dispatches on, with the last argument dropped.
    fn member_target(&self, member_name: ObjectId) -> Option<MethodId>;
    /// Holds under [`Assumption::CallSiteTarget`](crate::Assumption).
    fn call_site_target(&self, call_site: ObjectId) -> Option<ObjectId>;

    /// Times taken and not taken. This and the next two give `None` until the method has a profile.
    fn branch_profile(&self, method: MethodId, bci: u16) -> Option<(u32, u32)>;
    /// Times for the default, then for each case in the class file's order.
    fn switch_profile(&self, method: MethodId, bci: u16) -> Option<Vec<u32>>;
    fn type_profile(&self, method: MethodId, bci: u16) -> Option<TypeProfile>;
    /// Whether this speculation has failed here before, or is otherwise unwise. It must then not be made again.
    fn has_trapped(&self, method: MethodId, bci: u16, reason: TrapReason) -> bool;
}

#[derive(Clone, Copy)]
pub struct MethodInfo<'a> {
    pub holder: ClassId,
    pub name: &'a [u8],
    /// For `invokeBasic` and `linkTo*`, the call site's descriptor.
    pub descriptor: MethodDescriptor<'a>,
    pub flags: AccessFlags,
    pub hints: MethodHints,
    pub class_file: &'a ClassFile<'a>,
    /// Verified bytecode; `None` for native and abstract methods, and in classes that are not linked yet.
    pub code: Option<Code<'a>>,
    /// Where a class record holds the 32-bit address of its implementation of this method.
    pub vtable_offset: Option<i32>,
    /// Whether the method has run at all, and whether it has run enough to be profiled.
    pub has_run: bool,
    pub has_profile: bool,
    /// The size of its own optimized code, if it has some.
    pub optimized_bytes: Option<u32>,
}

bitflags::bitflags! {
    /// The JDK's internal annotations, and what the user asked for.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MethodHints: u16 {
        const FORCE_INLINE = 1;
        const DONT_INLINE = 1 << 1;
        const HIDDEN = 1 << 2;
        const CALLER_SENSITIVE = 1 << 3;
        const LAMBDA_FORM = 1 << 4;
        const INTRINSIC_CANDIDATE = 1 << 5;
        const SCOPED = 1 << 7;
        const RESERVED_STACK = 1 << 8;
        /// An agent wrote its bytecode, so nothing may be concluded from its name.
        const ALTERED = 1 << 14;
        /// `@dewar.Uninterruptible`: its code checks the stack, but never polls.
        const UNINTERRUPTIBLE = 1 << 15;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ClassInfo<'a> {
    /// As in a class file: `java/lang/String`, `[I`.
    pub name: &'a [u8],
    pub flags: AccessFlags,
    /// Defined by the boot loader, so that its name identifies it.
    pub is_boot: bool,
    pub is_primitive: bool,
    /// No class but this one can ever be a subtype of it.
    pub is_leaf: bool,
    pub superclass: Option<ClassId>,
    /// An array's element kind and component type.
    pub element: Option<(Kind, ClassId)>,
    /// See [`abi::class::CHECK_OFFSET`](crate::abi::class::CHECK_OFFSET).
    pub check_offset: i32,
    /// `None` if instances must come from `Helper::NewInstance` and be taken to escape: they have a finalizer or are
    /// huge. Also `None` for classes that cannot be instantiated.
    pub instance_size: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo<'a> {
    pub holder: ClassId,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub kind: Kind,
    pub flags: AccessFlags,
    /// From the object's start. For a static field, from its mirror's start or from its [`Symbol::Static`](crate::Symbol).
    pub offset: i32,
    /// Final, and not even reflection changes it once its constructor or initializer has.
    pub is_truly_final: bool,
    /// `@Stable`: an array's elements are constant too, once they are not zero.
    pub is_stable: bool,
    /// The collector may clear it at any safepoint (`Reference.referent`), so loads must not be reused.
    pub is_weak: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KnownClass {
    Object,
    Class,
    Thread,
    Throwable,
    NullPointerException,
    ArithmeticException,
    ArrayIndexOutOfBoundsException,
    ClassCastException,
    ArrayStoreException,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callee {
    /// A static method's class may still need initializing.
    pub method: MethodId,
    /// Whether the target depends on the receiver. If so, call through the vtable offset if there is one, and else
    /// through [`abi::method::DISPATCH`](crate::abi::method::DISPATCH).
    pub is_virtual: bool,
    /// The extra last argument of a linked `invokedynamic` or signature-polymorphic call. `method` is then static,
    /// and also takes the receiver, if any.
    pub appendix: Option<ObjectId>,
}

/// Floating-point values are given as bits, and values narrower than `int` as `Int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    Int(i32),
    Long(i64),
    Float(u32),
    Double(u64),
    Null,
    Object(ObjectId),
}

impl Value {
    /// Whether it is what a field holds until it is set.
    pub fn is_zero(self) -> bool {
        matches!(self, Value::Null | Value::Int(0) | Value::Long(0) | Value::Float(0) | Value::Double(0))
    }
}

/// Whether this class of the JDK is one whose final instance fields nobody is meant to write by reflection.
pub fn keeps_finals(class: &[u8]) -> bool {
    let packages: [&[u8]; _] = [
        b"java/lang",
        b"java/lang/invoke",
        b"sun/invoke",
        b"jdk/internal/reflect",
        b"jdk/internal/foreign",
        b"jdk/internal/foreign/layout",
    ];
    let package = class.rsplitn(2, |&byte| byte == b'/').nth(1);
    package.is_some_and(|package| packages.contains(&package)) || class.ends_with(b"FieldUpdaterImpl")
}

/// The standard streams and call sites' targets are set behind the language's back.
pub fn changes_finals(class: &[u8]) -> bool {
    matches!(class, b"java/lang/System" | b"java/lang/invoke/CallSite")
}

#[derive(Clone, Debug, Default)]
pub struct TypeProfile {
    /// Most frequent first.
    pub classes: SmallVec<[(ClassId, u32); 4]>,
    pub others: u32,
    pub nulls: u32,
}
