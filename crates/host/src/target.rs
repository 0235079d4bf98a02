//! How a VM wants code to look: an [`Abi`] of layouts and conventions, and the [`Sequence`]s that only it can emit.
//!
//! All hosts agree that `r15` is the thread, that a reference is 32 bits with its object at `reference << 3`, that a
//! class is named by a 32-bit *record* number, and that no register survives a Java call.

use dewar_classfile::Kind;
use dewar_x64::{Gpr, Label, Mem};
use smallvec::SmallVec;

use crate::abi::{Helper, Leaf};
use crate::sequences::Allocation;
use crate::{Arg, CompiledCode, ObjectId, Output};

pub trait Target {
    fn abi(&self) -> &Abi;

    /// Starts the code afresh, and builds a frame of `code.frame_size` bytes below the saved `rbp` unless that is 0.
    /// The code's positions and details are complete.
    fn prologue(&self, out: &mut Output, code: &CompiledCode);
    fn emit(&self, out: &mut Output, sequence: Sequence);
    /// What [`Output::with_slow_path`] put off. Falling out of its end resumes the fast path.
    fn slow_path(&self, out: &mut Output, sequence: Sequence);
    /// Whatever follows the last trap.
    fn finish(&self, out: &mut Output);

    /// Where an on-stack entry's buffer holds a value.
    fn osr_word(&self, slot: OsrSlot, locals: u32) -> Word;
    /// Machine code of the VM's own that does the work of a JDK method.
    fn routine(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Routine>;
    /// For listings.
    fn thread_field_names(&self) -> Vec<(i32, String)>;
}

#[derive(Clone, Debug)]
pub struct Abi {
    pub objects: ObjectLayout,
    pub records: RecordLayout,
    pub calls: Convention,
    pub barriers: Barriers,
    pub current_thread: Word,
    pub carrier_thread: Word,
    pub scoped_value_cache: Word,
    /// The leaves that the VM provides.
    pub leaves: &'static [Leaf],
    /// An access through null faults if it lands below this.
    pub null_guard_bytes: u32,
    /// Whether such a fault goes on at an ordinary trap. If not, the access is a safepoint itself.
    pub faults_reach_traps: bool,
    /// Whether a constant object is an immediate. If not, it is read from its [cell](crate::Symbol::ObjectCell).
    pub embeds_objects: bool,
    /// Whether deoptimization knows [stand-ins](crate::VirtualObject::STAND_IN).
    pub has_stand_ins: bool,
    /// Whether the VM acts on the JDK's notices, such as `notifyJvmtiMount` and `ensureMaterializedForStackWalk`.
    pub heeds_notices: bool,
}

impl Abi {
    pub fn has_leaf(&self, leaf: Leaf) -> bool {
        self.leaves.contains(&leaf)
    }
}

/// A place for a reference or a record outside Java's own fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub offset: i32,
    pub stored: Stored,
}

impl Word {
    pub const fn direct(offset: i32) -> Word {
        Word { offset, stored: Stored::Direct }
    }
}

/// The form in which memory holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    /// As in a register.
    Direct,
    /// The 64-bit address of the object or record.
    Address,
    /// The address of a word that holds the object's address.
    Handle,
}

#[derive(Clone, Copy, Debug)]
pub struct ObjectLayout {
    /// The class's record number.
    pub class: i32,
    pub fields: i32,
    pub array_length: i32,
    /// Where elements of under 8 bytes start, which is right after the length, and where longer ones do.
    pub array_bases: [i32; 2],
    pub hash: HashField,
    /// Whether static fields lie in the class's mirror, and not at a [`Symbol::Static`](crate::Symbol).
    pub has_statics_in_mirror: bool,
}

impl ObjectLayout {
    pub fn array_base(&self, element: Kind) -> i32 {
        self.array_bases[usize::from(element.size() == 8)]
    }
}

/// The identity hash is `word >> shift & mask`, or 0 until it is assigned.
#[derive(Clone, Copy, Debug)]
pub struct HashField {
    pub offset: i32,
    pub kind: Kind,
    pub shift: u8,
    pub mask: i32,
    /// With any of these bits set, the word holds something else.
    pub displaced: i32,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordLayout {
    /// A record is at `base + (number << shift)`.
    pub base: u64,
    pub shift: u8,
    pub mirror: Word,
    pub component: Word,
    /// How a mirror holds its record.
    pub in_mirror: Stored,
    /// If not, a primitive type's mirror holds 0.
    pub covers_primitives: bool,
    /// The offset of a byte, and its value once the class is initialized.
    pub state: (i32, u8),
    /// The [check offset](crate::ClassInfo::check_offset) of a class that is in no display.
    pub secondary: i32,
    /// Whether displays hold record numbers, and [`Sequence::SharedSubtype`] exists.
    pub has_direct_display: bool,
    /// If `Object`'s constructor registers finalizers, the offset of a byte and the bits that say that it must.
    /// Otherwise [`Helper::RegisterFinalizer`] follows the allocation.
    pub finalizer_flag: Option<(i32, u8)>,
}

impl RecordLayout {
    pub fn is_numbered_by_address(&self) -> bool {
        self.base == 0 && self.shift == 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Convention {
    /// For a Java call. Floats and stack arguments go as in C.
    pub integer_arguments: [Gpr; 6],
    /// Whether arguments, results and exceptions travel as 64-bit addresses.
    pub passes_addresses: bool,
    /// Whether the VM finds a call's target from its bytecode. Otherwise the callee's record goes in `rax`.
    pub links_by_bytecode: bool,
    /// Registers, besides `rsp` and `r15`, that hold no values. Unless `rbp` is among them, it may.
    pub reserved: &'static [Gpr],
    /// Whether `rbp` points at the frame. If not, the frame is reached from `rsp`.
    pub has_frame_pointer: bool,
    /// Words at the bottom of every frame that any sequence may overwrite. With none, a frame may be left out.
    pub scratch_words: u32,
    /// If not, a [`Sequence::Helper`] finds its words among the outgoing arguments, and leaves its result in `rax`.
    pub helpers_keep_registers: bool,
    /// Whether a method polls at its start. If not, [`Sequence::Return`] does.
    pub polls_at_entry: bool,
    pub poll_needs_temp: bool,
    /// Takes the buffer of an on-stack entry, once that has been read.
    pub after_osr: Option<RoutineId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Barriers {
    /// Whether marking a card takes a second register.
    pub needs_temp: bool,
    /// Whether the collector marks concurrently and by regions. It must then see each reference that is overwritten or
    /// read from a weak field, and the cell and the value of each store.
    pub logs_references: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum OsrSlot {
    Local(u32, Kind),
    /// 0 is the outermost.
    Monitor {
        index: u32,
        held: u32,
    },
}

/// An uninterruptible C function that one host offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RoutineId {
    pub number: u16,
    /// It touches no memory that Java code can see, and may be dropped.
    pub is_pure: bool,
}

/// How to call a routine in place of a method, whose callers have checked its ranges. Numbers are the method's
/// arguments, from its receiver on.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    pub id: RoutineId,
    pub arguments: &'static [RoutineArgument],
    /// The argument that the method returns, if its result is not the routine's.
    pub returns: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum RoutineArgument {
    Value(u8),
    /// The first less the second.
    Difference(u8, u8),
    /// The length of the array less the number.
    LengthLess(u8, u8),
    /// The address of an array's first element, or of the one at an index.
    Elements(u8, Option<u8>),
    /// The address of the first element of the array in this field of the receiver.
    FieldElements(&'static str),
}

/// Each may change the flags, its results and its temps.
#[derive(Clone, Debug)]
pub enum Sequence {
    /// Keeps the flags. Only if [`Abi::embeds_objects`].
    LoadObject {
        dst: Arg,
        object: ObjectId,
    },
    /// Sets the zero flag for a subtype. With a direct display, `wanted` is a register and is in no display.
    Subtype {
        class: Gpr,
        wanted: Arg,
        temps: [Gpr; 2],
    },
    /// The same for `r10` and `r11`, in less code. It changes `r10`. With no temp, `r11` is in no display.
    SharedSubtype {
        temp: Option<Gpr>,
    },
    /// After a store to a field of `object`, which may be `scratch`.
    MarkObject {
        object: Gpr,
        scratch: Gpr,
        temp: Option<Gpr>,
    },
    /// After a store to `cell`, which may use `scratch`. `value` is given if the collector logs references.
    MarkCell {
        cell: Mem,
        scratch: Gpr,
        temp: Option<Gpr>,
        value: Option<Gpr>,
    },
    /// Shows a concurrent marker the reference in a register, or in a cell that is about to be overwritten.
    Log(Arg),
    /// A safepoint if it takes the slow path, like the next two.
    Allocate {
        allocation: Allocation,
        class: Arg,
        dst: Gpr,
        temp: Gpr,
    },
    /// This and the next also change `rax`.
    Lock {
        object: Gpr,
        temps: [Gpr; 2],
    },
    Poll {
        temp: Option<Gpr>,
    },
    Unlock {
        object: Gpr,
        temps: [Gpr; 2],
    },
    /// The part of a poll that uninterruptible code keeps.
    CheckStack,
    /// A Java call, with its arguments in place.
    Call {
        method: Arg,
        dispatch: bool,
    },
    Helper {
        helper: Helper,
        words: SmallVec<[Arg; 2]>,
        result: Option<Gpr>,
    },
    /// This and the next: a C call, with its arguments in place.
    Leaf(Leaf),
    Routine(RoutineId),
    /// No code: a fault in the next instruction goes on at `trap`. Only if [`Abi::faults_reach_traps`].
    MayFault {
        trap: Label,
    },
    Deoptimize,
    /// This and the next pop the frame.
    Return,
    /// Throws the exception in `rax` at the caller.
    Unwind,
}
