//! What the baseline compiler hands back, and the shape of its frames.
//!
//! Baseline code depends only on its class's bytes and holds no address. All that varies between runs is in the
//! method's *linkage record*, which the prologue loads from the method record into [`LINKAGE`] and keeps in the frame.
//!
//! # Frame
//! ```text
//! rbp + 8   return address
//! rbp       caller's rbp
//! rbp - 8   linkage record (the metadata pointer)
//!           rooted homes, 4 bytes each: monitors, locals, operand stack
//!           unrooted homes, 4 bytes each: locals, operand stack
//! rsp       (stack arguments and helper words go below, for the length of a call)
//! ```
//! The collector scans every rooted home, so each holds null or a reference from the first safepoint on, and is
//! zeroed when its value is dropped. A `jsr` return address is a bci in an unrooted home.
//!
//! # Prologue
//! Builds the frame, moves the arguments to their homes, and calls `Helper::Enter` if `rsp` is below the poll word or
//! the counter, less [`CALL_WEIGHT`], is negative. That call's site has the bci [`PROLOGUE_BCI`]. Then a synchronized
//! method stores its object in monitor 0 and locks it (site bci 0, outside every handler's range). Each backward
//! branch takes 1 from the counter and calls `Helper::BackEdge` when it is negative, which is also its safepoint poll.
//! An uninterruptible method counts nothing, and calls `Helper::Enter` only if `rsp` is below the stack limit.
//!
//! # Monitors
//! `monitorenter` records the object in the first null monitor home, if any; `monitorexit` clears the last home that
//! holds it. A return unlocks monitor 0 of a synchronized method, and throws if a home is still in use. When an
//! exception leaves the frame, the runtime's default handler unlocks what the monitor homes still hold.
//!
//! # Shared routines
//! The compiler may keep common sequences in routines, which the runtime installs once at `thread::ROUTINES`. A routine
//! builds no frame and must not fault. It may call a helper with only that helper's words pushed above its own return
//! address, which is then the site.

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};
use dewar_x64::Gpr;

/// Holds the linkage record at every entry point. Calls to Java methods destroy it.
pub const LINKAGE: Gpr = Gpr::Rbx;
/// The frame offset of the metadata pointer.
pub const METADATA: i32 = -8;
pub const CALL_WEIGHT: i32 = 8;
pub const PROLOGUE_BCI: u16 = u16::MAX;

/// Offsets in a linkage record. Every field is 32 bits.
pub mod linkage {
    /// Counts down.
    pub const COUNTER: i32 = 0;
    /// The address of the profile's words, set before code that profiles first runs.
    pub const PROFILE: i32 = 4;
    /// The reference of the declaring class's mirror.
    pub const MIRROR: i32 = 8;
    /// The links' words.
    pub const LINKS: i32 = 32;
}

/// The ways to compile a method. All agree on the frame layout, the links and the profile sites, so a running frame
/// can move from one to another at an entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// Compact, and only counts.
    Cold,
    /// Also fills the profile.
    Profiling,
    /// Profiles, and has an entry point at every reachable bytecode, for deoptimization.
    Resumable,
}

/// A method compiled by the baseline tier. Its entry is offset 0.
#[derive(Clone, Debug, Default)]
pub struct BaselineCode {
    pub bytes: Vec<u8>,
    pub frame: FrameLayout,
    pub links: Vec<Link>,
    /// Sorted by `pc`. A return address or fault address belongs to the last site with `pc` below it.
    pub sites: Vec<Site>,
    /// In the class file's order. One bytecode range may give several native ranges.
    pub handlers: Vec<NativeHandler>,
    /// Where control may come in with `rsp = rbp - frame.size()`, [`LINKAGE`] loaded and every value in its home.
    /// Sorted by bci. Has each target of a backward branch; `Resumable` has each bytecode, and [`PROLOGUE_BCI`] for
    /// the point before a synchronized method locks.
    pub entries: Vec<EntryPoint>,
    /// `Resumable` only: the return address of each invoke's call, sorted by bci. Control may come in with
    /// `rsp = rbp - frame.size()`, the arguments popped, the other values in their homes and the result in `rax` or
    /// `xmm0`. So after a call with stack arguments, code recomputes `rsp` from `rbp`.
    pub returns: Vec<EntryPoint>,
    /// Sorted by bci. Empty for `Cold`.
    pub profile_sites: Vec<ProfileSite>,
    pub profile_words: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct FrameLayout {
    /// One for a synchronized method, and one for each `monitorenter`.
    pub monitors: u16,
    pub locals: u16,
    pub stack: u16,
}

/// Offsets are from `rbp`. A `slot` is a local's number, or `locals` plus a position on the operand stack.
impl FrameLayout {
    #[inline]
    pub fn slots(self) -> u32 {
        u32::from(self.locals) + u32::from(self.stack)
    }

    /// Rooted homes fill the bytes below [`METADATA`].
    #[inline]
    pub fn rooted_count(self) -> u32 {
        u32::from(self.monitors) + self.slots()
    }

    #[inline]
    pub fn monitor(self, index: u32) -> i32 {
        METADATA - 4 * (index as i32 + 1)
    }

    pub fn rooted(self, slot: u32) -> i32 {
        self.monitor(u32::from(self.monitors) + slot)
    }

    /// The home of an `int` or `float`.
    pub fn narrow(self, slot: u32) -> i32 {
        self.monitor(self.rooted_count() + slot)
    }

    /// The 8-byte home of a `long` or `double` in `slot` and the one after it.
    pub fn wide(self, slot: u32) -> i32 {
        self.narrow(slot + 1)
    }

    /// `rbp - rsp`.
    pub fn size(self) -> u32 {
        (8 + 4 * (self.rooted_count() + self.slots())).next_multiple_of(16)
    }
}

/// Something that a method needs resolved: one or two 32-bit words in its linkage record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, CheckedBitPattern, NoUninit)]
#[repr(C)]
pub struct Link {
    pub kind: LinkKind,
    /// The constant-pool index, or the `newarray` type code.
    pub index: u16,
    /// The first word's number, counted from [`linkage::LINKS`].
    pub word: u32,
}

/// Unless noted, a link's first word is 0 until `Helper::Resolve` fills it, and a second word is valid as soon as the
/// first has been obtained. Sites with the same kind and index share a link, except for `InvokeDynamic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, CheckedBitPattern, NoUninit)]
#[repr(u16)]
pub enum LinkKind {
    /// The field's offset.
    GetField,
    /// The field's offset; then 1 if it is volatile.
    PutField,
    /// The field's address.
    GetStatic,
    /// The field's address; then 1 if it is volatile.
    PutStatic,
    /// The address of the cell with the value of an `ldc` that is not a plain number.
    Constant,
    /// The class record, for `checkcast`, `instanceof` and `multianewarray`.
    Class,
    /// The class record; then the instance size, or a size that no allocation buffer can hold.
    New,
    /// The array's class record, for `anewarray`.
    ReferenceArray,
    /// The array's class record, for `newarray`.
    PrimitiveArray,
    /// This and the next three: an entry cell for `call [rax]`. It needs no check: until the link is resolved it leads
    /// to a resolver, which finds the link through the site.
    InvokeStatic,
    InvokeSpecial,
    InvokeVirtual,
    InvokeInterface,
    /// This and the next: an entry cell; then the address of a cell with a reference to pass as an extra last argument.
    InvokeDynamic,
    /// An `invokevirtual` of a signature-polymorphic method.
    InvokePolymorphic,
}

impl LinkKind {
    pub fn words(self) -> u32 {
        match self {
            Self::PutField | Self::PutStatic | Self::New | Self::InvokeDynamic | Self::InvokePolymorphic => 2,
            _ => 1,
        }
    }

    pub fn has_resolver(self) -> bool {
        matches!(self, Self::InvokeStatic | Self::InvokeSpecial | Self::InvokeVirtual | Self::InvokeInterface)
    }
}

/// The start of machine code, in line or out of line, that may call or fault on behalf of one bytecode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    pub pc: u32,
    pub bci: u16,
    /// The number of the bytecode's link, if it is an invoke.
    pub link: u16,
}

/// Covers return addresses with `start < address <= end`. Control arrives at `handler` as at an entry point, with the
/// operand stack's rooted homes zeroed and the exception in `eax`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed(2))]
pub struct NativeHandler {
    pub start: u32,
    pub end: u32,
    pub handler: u32,
    /// A constant-pool index, or 0 to catch everything.
    pub catch_type: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed(2))]
pub struct EntryPoint {
    pub bci: u16,
    pub pc: u32,
}

/// One bytecode's 32-bit words in the profile. Updates are racy, and counts may wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProfileSite {
    pub bci: u16,
    pub kind: ProfileKind,
    pub word: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProfileKind {
    /// A conditional branch: times taken, times not taken.
    Branch,
    /// Times for the default, then for each case in the class file's order.
    Switch,
    /// The receiver of a virtual or interface call, or the operand of `checkcast` or `instanceof`: [`TYPE_ROWS`] pairs
    /// of a class record (0 while free) and its count, then the count of other classes, then of nulls.
    Types,
}

pub const TYPE_ROWS: usize = 3;
