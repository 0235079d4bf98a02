//! A VM's layouts and conventions as data: its [`Abi`], and how to call its [`Routine`]s.
//!
//! All hosts agree that `r15` is the thread, that a reference is 32 bits with its object at `reference << 3`, that a
//! class is named by a 32-bit *record* number, and that no register survives a Java call.

use dewar_classfile::Kind;
use dewar_x64::Gpr;

use crate::abi::Leaf;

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
    /// A byte, with its value once the class is initialized.
    pub state: RecordByte,
    /// The [check offset](crate::ClassInfo::check_offset) of a class that is in no display.
    pub secondary: i32,
    /// Whether displays hold record numbers, and [`Sequence::SharedSubtype`](crate::Sequence::SharedSubtype) exists.
    pub has_direct_display: bool,
    /// A byte, with the bits that say that `Object`'s constructor must register an instance's finalizer.
    pub finalizer_flag: RecordByte,
}

/// A byte in a class record, and what to look for in it.
#[derive(Clone, Copy, Debug)]
pub struct RecordByte {
    pub offset: i32,
    pub bits: u8,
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
    /// If not, a helper finds its words among the outgoing arguments, and leaves its result in `rax`.
    pub helpers_keep_registers: bool,
    /// Whether a method polls at its start. If not, [`Sequence::Return`](crate::Sequence::Return) does.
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
