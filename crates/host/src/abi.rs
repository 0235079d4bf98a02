//! Registers, record layouts and runtime entry points of Dewar's own runtime. The optimizer learns them from
//! [`OwnTarget`](crate::OwnTarget), and shares only the names of helpers and leaves with other hosts.
//!
//! # Values
//! A reference is 32 bits in memory and in registers: its object is at `reference << 3`, and null is 0. A register
//! that addresses memory must hold it zero-extended. Class, method and linkage records lie below 2 GB, so their
//! addresses are 32 bits too. Values narrower than `int` are extended to 32 bits. Bits 32 to 63 of an `int` or a
//! reference that is passed or returned are undefined for an `int` and zero for a reference in a register.
//!
//! # Java calls
//! `call [rax]`, with `rax` the address of an entry cell of the callee's method record, arguments where
//! [`ArgumentAssigner`] puts them, and `rsp` 16-aligned. The result comes back in `rax` or `xmm0`. Only `rsp`, `rbp`
//! and [`THREAD`] survive. The caller has checked the receiver for null, and owns the stack arguments; the callee
//! takes over their references before its first safepoint, and ignores surplus trailing arguments. Every frame starts
//! with `push rbp; mov rbp, rsp`.
//!
//! # Null checks
//! An access through null faults, if it lands below [`NULL_GUARD_BYTES`]. The runtime then acts as if a call had been
//! made with the return address `faulting instruction + 1`.

use dewar_classfile::Kind;
use dewar_x64::{Gpr, Xmm};

/// Points at the current thread's record.
pub const THREAD: Gpr = Gpr::R15;
pub const INTEGER_ARGUMENTS: [Gpr; 6] = [Gpr::Rdi, Gpr::Rsi, Gpr::Rdx, Gpr::Rcx, Gpr::R8, Gpr::R9];
pub const FLOAT_ARGUMENTS: [Xmm; 8] =
    [Xmm::Xmm0, Xmm::Xmm1, Xmm::Xmm2, Xmm::Xmm3, Xmm::Xmm4, Xmm::Xmm5, Xmm::Xmm6, Xmm::Xmm7];

pub const NULL_GUARD_BYTES: u32 = 1 << 20;
pub const REFERENCE_SHIFT: u8 = 3;

/// The card of an address is the byte at `CARD_TABLE + (address >> CARD_SHIFT)`. After a reference store, write
/// [`DIRTY_CARD`] to the card of the object's start for an instance field, and of the cell itself otherwise.
pub const CARD_TABLE: i32 = 0x7800_0000;
pub const CARD_SHIFT: u8 = 9;
pub const DIRTY_CARD: u8 = 1;

/// A frame up to this size may be built before the stack check. For a larger one, first compare what `rsp` would
/// become with [`thread::STACK_LIMIT`] and, if it is below, jump to [`Stub::ThrowStackOverflow`].
pub const UNCHECKED_FRAME_BYTES: u32 = 8 << 10;

/// Where one argument travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentLocation {
    /// Index into [`INTEGER_ARGUMENTS`].
    Integer(usize),
    /// Index into [`FLOAT_ARGUMENTS`].
    Float(usize),
    /// The 8-byte word at `rsp + 8 * index` in the caller, and at `rbp + 16 + 8 * index` in the callee.
    Stack(usize),
}

/// Places arguments from left to right, receiver first. It agrees with the System V C convention.
#[derive(Clone, Copy, Debug, Default)]
pub struct ArgumentAssigner {
    pub integers: usize,
    pub floats: usize,
    pub stack_words: usize,
}

impl ArgumentAssigner {
    #[inline]
    pub fn assign(&mut self, kind: Kind) -> ArgumentLocation {
        let (used, location): (_, fn(usize) -> ArgumentLocation) = match kind.is_float() {
            true if self.floats < FLOAT_ARGUMENTS.len() => (&mut self.floats, ArgumentLocation::Float),
            false if self.integers < INTEGER_ARGUMENTS.len() => (&mut self.integers, ArgumentLocation::Integer),
            _ => (&mut self.stack_words, ArgumentLocation::Stack),
        };
        *used += 1;
        location(*used - 1)
    }
}

/// Offsets in an object.
pub mod object {
    use dewar_classfile::Kind;

    /// The 32-bit address of the class record.
    pub const CLASS: i32 = 0;
    /// `hash (28 bits, 0 until assigned) | age (2) | CONTENDED | LOCKED`
    pub const STATUS: i32 = 4;
    pub const LOCKED: u32 = 1;
    /// Some thread is parked on this lock, so unlocking must take the slow path.
    pub const CONTENDED: u32 = 2;
    pub const HASH_SHIFT: u8 = 4;
    pub const FIELDS: i32 = 8;
    pub const ARRAY_LENGTH: i32 = 8;
    pub const ALIGNMENT: u32 = 8;

    pub const fn array_base(element: Kind) -> i32 {
        if element.size() == 8 { 16 } else { 12 }
    }
}

/// Offsets in a thread record.
pub mod thread {
    /// `rsp` below this word means: call the runtime. It is the stack limit, or all ones when a safepoint is wanted.
    pub const POLL: i32 = 0;
    /// The allocation buffer, as addresses. Its memory is already zeroed. The end may be up to 7 too high.
    pub const TLAB_TOP: i32 = 8;
    pub const TLAB_END: i32 = 16;
    pub const STACK_LIMIT: i32 = 24;
    /// 32 bits: the offset, in this record, of the lock stack's first free entry.
    pub const LOCK_TOP: i32 = 32;
    /// The reference that `Thread.currentThread` returns.
    pub const CURRENT_THREAD: i32 = 36;
    /// Code addresses, 8 bytes each. The first entries are reached with a short displacement.
    pub const HELPERS: i32 = 40;
    pub const ROUTINES: i32 = HELPERS + 8 * super::Helper::ALL.len() as i32;
    /// Room for the baseline compiler's shared routines.
    pub const ROUTINE_COUNT: usize = 16;
    pub const STUBS: i32 = ROUTINES + 8 * ROUTINE_COUNT as i32;
    pub const LEAVES: i32 = STUBS + 8 * super::Stub::ALL.len() as i32;
    /// The reference that `Thread.currentCarrierThread` returns.
    pub const CARRIER_THREAD: i32 = LEAVES + 8 * super::Leaf::ALL.len() as i32;
    pub const SCOPED_VALUE_CACHE: i32 = CARRIER_THREAD + 4;
    /// References of held locks, one entry for each hold, preceded by two null entries. An object's entries are
    /// adjacent. To lock: push, having set `LOCKED` with both lock bits clear, unless the object is already on top.
    /// To unlock the top entry: pop, having cleared `LOCKED` with `CONTENDED` clear, unless the next entry is the
    /// same object. Everything else is the slow path's.
    pub const LOCK_STACK: i32 = SCOPED_VALUE_CACHE + 12;
    pub const LOCK_STACK_ENTRIES: usize = 32;
    pub const LOCK_STACK_END: i32 = LOCK_STACK + 4 * LOCK_STACK_ENTRIES as i32;
}

/// Offsets in a class record. Every field is 32 bits unless noted.
pub mod class {
    /// The address of a hash table of the interface methods that have been called. It starts with a mask for byte offsets
    /// into its entries, which begin at byte 8: the address of a dispatch cell, then that of the method selected.
    pub const INTERFACE_TABLE: i32 = 24;
    /// The reference of the `java.lang.Class` object, which never moves.
    pub const MIRROR: i32 = 32;
    /// The record of an array's component type, primitive or not; 0 for other classes.
    pub const COMPONENT: i32 = 36;
    /// Where the subclasses of this class keep its address: an offset into their display. For interfaces, their
    /// arrays and very deep classes it is [`SECONDARY`], and [`Stub::IsSubtype`](super::Stub) has the answer.
    pub const CHECK_OFFSET: i32 = 40;
    /// Always holds 0, so that a display check against it fails.
    pub const SECONDARY: i32 = 44;
    pub const DISPLAY: i32 = 48;
    pub const DISPLAY_DEPTH: usize = 8;
    /// A byte, [`INITIALIZED`] once the static initializer has finished.
    pub const STATE: i32 = 80;
    pub const INITIALIZED: u8 = 4;
    /// A byte: log2 of an array's element size.
    pub const ELEMENT_SHIFT: i32 = 81;
    /// A byte: the `Kind` of an array's elements, and `Kind::Void` for other classes.
    pub const ELEMENT_KIND: i32 = 82;
    /// A byte: 1 if `Object`'s constructor must register an instance's finalizer, else 0.
    pub const HAS_FINALIZER: i32 = 83;
    /// The superclass's record, or 0.
    pub const SUPER: i32 = 84;
    /// The address of a list of the supertypes whose check offset is [`SECONDARY`], and its length.
    pub const SECONDARY_LIST: i32 = 88;
    pub const SECONDARY_COUNT: i32 = 92;
    /// A word with one bit set, and the union of those words over the list.
    pub const FILTER_BIT: i32 = 96;
    pub const SECONDARY_FILTER: i32 = 28;
}

/// Offsets in a method record.
pub mod method {
    /// The entry cell for a direct call. A vtable entry is the 32-bit address of a method record.
    pub const ENTRY: i32 = 0;
    /// The entry cell for a virtual or interface call: it selects on the receiver, or throws.
    pub const DISPATCH: i32 = 8;
    /// The 32-bit address of the linkage record (see [`baseline`](crate::baseline)).
    pub const LINKAGE: i32 = 16;
    /// 32 bits: an interface method's hash in [`class::INTERFACE_TABLE`](super::class::INTERFACE_TABLE).
    pub const SELECTOR: i32 = 24;
}

macro_rules! entry_points {
    ($(#[$doc:meta])* $name:ident at $table:path { $($(#[$about:meta])* $entry:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$about])* $entry,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$entry,)*];

            /// Where the thread record holds this entry point's address.
            pub const fn offset(self) -> i32 {
                $table + 8 * self as i32
            }
        }
    };
}

entry_points! {
    /// Runtime calls that may collect, block, run Java code or throw.
    ///
    /// Push [`Helper::words`] words, last argument first, then `call [THREAD + offset]`, then pop them. The result
    /// replaces the first argument, the one on top. Only the low 32 bits of an argument are read. Any stack alignment
    /// will do, and every register but the flags survives (the low 64 bits of an `xmm`), though a reference in one is
    /// updated only if a stack map lists it. A helper that throws does not return.
    Helper at thread::HELPERS {
        /// `(link number) -> the link's first word`. Baseline only. Use the result: the word is not always stored.
        Resolve,
        /// `()`: a baseline prologue's poll or counter fired.
        Enter,
        /// `(bci of the loop header) -> code address`: a baseline back edge's counter fired. With the frame as at an
        /// entry point, pop the result and jump to it.
        BackEdge,
        /// `(exception)`; null gives a `NullPointerException`.
        Throw,
        /// `(index, length)`
        ThrowIndexOutOfBounds,
        /// `()`: leaves optimized code through the state at this return address. Takes no word and does not return.
        Deoptimize,
        /// `()`: an optimized poll fired, at entry or in a loop.
        Poll,
        /// `(class) -> object`, for a class that needs no initialization barrier.
        NewInstance,
        /// `(array class, length) -> array`; throws for a negative length.
        NewArray,
        /// `(object)`, not null. An optimized frame's state is the one after the `monitorenter`.
        Lock,
        /// `(object)`, not null. Never collects or blocks unless it throws because the lock is not held.
        Unlock,
        /// `()`
        ThrowNullPointer,
        /// `()`
        ThrowDivisionByZero,
        /// `(object, class)`
        ThrowClassCast,
        /// `(value)`
        ThrowArrayStore,
        /// `(array class, n, length 1, .., length n) -> array`; takes `2 + n` words.
        NewMultiArray,
        /// `(class)`: returns once the class is initialized, or is being initialized by this thread.
        Initialize,
        /// `()`
        ThrowIllegalMonitorState,
    }
}

impl Helper {
    /// How many words the caller pushes: one even with no argument, for the result.
    pub const fn words(self) -> usize {
        match self {
            Self::Deoptimize => 0,
            Self::ThrowIndexOutOfBounds | Self::NewArray | Self::ThrowClassCast | Self::NewMultiArray => 2,
            _ => 1,
        }
    }
}

entry_points! {
    /// Shared machine code with conventions of its own.
    Stub at thread::STUBS {
        /// Called. Sets the zero flag if class `r10d` is a subtype of class `r11d`, whose check offset is
        /// [`class::SECONDARY`]. Changes only `r10` and the flags.
        IsSubtype,
        /// Jumped to with no frame built, or with the frame popped: throws the exception in `eax` at the caller.
        ThrowAtCaller,
        /// Jumped to with no frame built: throws `StackOverflowError` at the caller.
        ThrowStackOverflow,
    }
}

entry_points! {
    /// Uninterruptible C functions: System V convention, 16-aligned stack, no safepoint, no exception.
    Leaf at thread::LEAVES {
        /// `(f32, f32) -> f32`
        FloatRemainder,
        /// `(f64, f64) -> f64`
        DoubleRemainder,
        /// `(destination address, source address, bytes)`; the ranges may overlap.
        CopyBytes,
        /// `(destination address, source address, bytes)`, and marks the destination's cards.
        CopyReferences,
        /// `(address, address, bytes) -> i64`: the index of the first differing byte, or -1.
        Mismatch,
        /// `(address, byte value, bytes) -> i64`: the index of the first such byte, or -1.
        FindByte,
        /// `(reference) -> i32`: the identity hash, assigned if need be; 0 for null.
        IdentityHash,
    }
}
