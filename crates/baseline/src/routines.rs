//! Sequences that are too long to repeat, which all baseline code shares.
//!
//! A routine takes its operands in `rax`, [`OBJECT`] and [`OPERAND`], and gives its result in `rax`. It may change
//! those and `r10` to `r12`, except that `ProfileType` keeps `rax`.

use dewar_classfile::Kind;
use dewar_host::abi::{Helper, REFERENCE_SHIFT, class, object, thread};
use dewar_host::baseline::{FrameLayout, METADATA, TYPE_ROWS, linkage};
use dewar_host::sequences::{self, Allocation, ClassOperand, call_helper_with, object_field, thread_field};
use dewar_x64::Gpr::{R10, R11, R12, Rax, Rbp};
use dewar_x64::Size::{Byte, Dword, Qword};
use dewar_x64::{AluOp, Assembler, Cond, Gpr, Mem, Scale, ShiftOp, UnaryOp};

use crate::Compiler;

pub(crate) const OBJECT: Gpr = Gpr::R13;
pub(crate) const OPERAND: Gpr = Gpr::R14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Routine {
    /// Throws unless `OBJECT`, which is not null, is an instance of class `eax`.
    CheckCast,
    /// Gives 1 if `OBJECT`, which is not null, is an instance of class `eax`, or else 0.
    InstanceOf,
    /// All of `aastore`: `OBJECT[eax] = OPERAND`.
    StoreReference,
    /// Gives an instance of class `eax`, of `OPERAND` bytes.
    NewInstance,
    /// This and the next three give an array of class `eax` and length `OPERAND`, by the size of an element.
    NewArray1,
    NewArray2,
    NewArray4,
    NewArray8,
    /// This and the next work on `OBJECT`, in a frame with `eax` monitor homes.
    MonitorEnter,
    MonitorExit,
    /// Locks `OBJECT` as monitor 0.
    LockMethod,
    UnlockMethod,
    /// Counts the class of `OBJECT` in the profile site at `OPERAND`.
    ProfileType,
    /// Throws unless all `eax` monitor homes are null.
    CheckReleased,
}

impl Routine {
    pub fn new_array(element: Kind) -> Routine {
        match element.size() {
            1 => Routine::NewArray1,
            2 => Routine::NewArray2,
            4 => Routine::NewArray4,
            _ => Routine::NewArray8,
        }
    }
}

type Emit = fn(&mut Assembler);

const ROUTINES: [(Routine, Emit); 14] = [
    (Routine::CheckCast, check_cast),
    (Routine::InstanceOf, instance_of),
    (Routine::StoreReference, store_reference),
    (Routine::NewInstance, |asm| allocate(asm, Allocation::SizedInstance { bytes: OPERAND })),
    (Routine::NewArray1, |asm| new_array(asm, Kind::Byte)),
    (Routine::NewArray2, |asm| new_array(asm, Kind::Short)),
    (Routine::NewArray4, |asm| new_array(asm, Kind::Int)),
    (Routine::NewArray8, |asm| new_array(asm, Kind::Long)),
    (Routine::MonitorEnter, monitor_enter),
    (Routine::MonitorExit, monitor_exit),
    (Routine::LockMethod, lock_method),
    (Routine::UnlockMethod, unlock_method),
    (Routine::ProfileType, profile_type),
    (Routine::CheckReleased, check_released),
];
const _: () = assert!(ROUTINES.len() <= thread::ROUTINE_COUNT);

/// The shared routines' code, which holds no address.
#[derive(Clone, Debug)]
pub struct Routines {
    pub bytes: Vec<u8>,
    /// The entry points, in the order in which the thread record lists them from `thread::ROUTINES` on.
    pub offsets: Vec<u32>,
}

/// Each routine's place in the thread record's list, and its name.
pub fn routine_names() -> impl Iterator<Item = (usize, String)> {
    ROUTINES.iter().map(|&(routine, _)| (routine as usize, format!("{routine:?}")))
}

pub fn routines() -> Routines {
    let mut asm = Assembler::new();
    let mut offsets = vec![0; ROUTINES.len()];
    for (routine, emit) in ROUTINES {
        asm.align(16);
        offsets[routine as usize] = asm.offset();
        emit(&mut asm);
    }
    Routines { bytes: asm.finish().to_vec(), offsets }
}

impl Compiler {
    pub(crate) fn call_routine(&mut self, routine: Routine) {
        self.record_site();
        self.asm.call_indirect(thread_field(thread::ROUTINES + 8 * routine as i32));
    }
}

/// Sets the zero flag if `object` is an instance of class `r11d`.
fn is_instance(asm: &mut Assembler, object: Gpr) {
    asm.mov(Dword, R10, object_field(object, object::CLASS));
    sequences::is_subtype(asm, R12);
}

/// Returns if `cond` holds.
fn return_if(asm: &mut Assembler, cond: Cond) {
    let otherwise = asm.skip_if(cond.negate());
    asm.ret();
    asm.land(otherwise);
}

fn throw_if_null(asm: &mut Assembler) {
    asm.test(Dword, OBJECT, OBJECT);
    let present = asm.skip_if(Cond::NotEqual);
    call_helper_with(asm, Helper::ThrowNullPointer, &[], None);
    asm.land(present);
}

fn check_cast(asm: &mut Assembler) {
    asm.alu(AluOp::Cmp, Dword, Rax, object_field(OBJECT, object::CLASS));
    return_if(asm, Cond::Equal);
    asm.mov(Dword, R11, Rax);
    is_instance(asm, OBJECT);
    return_if(asm, Cond::Equal);
    call_helper_with(asm, Helper::ThrowClassCast, &[OBJECT, Rax], None);
}

fn instance_of(asm: &mut Assembler) {
    asm.mov(Dword, R11, Rax);
    is_instance(asm, OBJECT);
    asm.setcc(Cond::Equal, Rax);
    asm.movzx(Byte, Rax, Rax);
    asm.ret();
}

fn store_reference(asm: &mut Assembler) {
    let (out_of_bounds, wrong_type) = (asm.new_label(), asm.new_label());
    let length = Mem::base(OBJECT, object::ARRAY_LENGTH);
    let element = Mem::indexed(OBJECT, Rax, Scale::X4, object::array_base(Kind::Reference));
    throw_if_null(asm);
    asm.shift_imm(ShiftOp::Shl, Qword, OBJECT, REFERENCE_SHIFT);
    asm.alu(AluOp::Cmp, Dword, Rax, length);
    asm.jcc_short(Cond::AboveEqual, out_of_bounds);
    asm.test(Dword, OPERAND, OPERAND);
    let null = asm.skip_if(Cond::Equal);
    asm.mov(Dword, R11, Mem::base(OBJECT, object::CLASS));
    asm.mov(Dword, R11, Mem::base(R11, class::COMPONENT));
    is_instance(asm, OPERAND);
    asm.jcc_short(Cond::NotEqual, wrong_type);
    asm.land(null);
    asm.store(Dword, element, OPERAND);
    sequences::mark_cell_card(asm, element, Rax);
    asm.ret();

    asm.bind(out_of_bounds);
    asm.mov(Dword, R10, length);
    call_helper_with(asm, Helper::ThrowIndexOutOfBounds, &[Rax, R10], None);
    asm.bind(wrong_type);
    call_helper_with(asm, Helper::ThrowArrayStore, &[OPERAND], None);
}

fn new_array(asm: &mut Assembler, element: Kind) {
    allocate(asm, Allocation::Array { element, length: OPERAND });
}

fn allocate(asm: &mut Assembler, allocation: Allocation) {
    let slow = asm.new_label();
    asm.mov(Dword, R11, Rax);
    sequences::allocate(asm, allocation, ClassOperand::Register(R11), Rax, R10, slow);
    asm.ret();
    asm.bind(slow);
    match allocation {
        Allocation::Array { length, .. } => call_helper_with(asm, Helper::NewArray, &[R11, length], Some(Rax)),
        _ => call_helper_with(asm, Helper::NewInstance, &[R11], Some(Rax)),
    };
    asm.ret();
}

/// The monitor home whose number is minus `negated`, or monitor 0.
fn monitor_home(negated: Option<Gpr>) -> Mem {
    Mem::new(
        Some(Rbp),
        negated,
        if negated.is_some() { Scale::X4 } else { Scale::X1 },
        FrameLayout::default().monitor(0),
    )
}

fn monitor_enter(asm: &mut Assembler) {
    let (home, recorded) = (monitor_home(Some(R10)), asm.new_label());
    throw_if_null(asm);
    asm.zero(R10);
    let next = asm.here();
    asm.alu_imm(AluOp::Cmp, Dword, home, 0);
    let taken = asm.skip_if(Cond::NotEqual);
    asm.store(Dword, home, OBJECT);
    asm.jmp_short(recorded);
    asm.land(taken);
    asm.unary(UnaryOp::Dec, Qword, R10);
    asm.unary(UnaryOp::Dec, Dword, Rax);
    asm.jcc(Cond::NotEqual, next);
    asm.bind(recorded);
    change_lock(asm, Helper::Lock);
}

fn monitor_exit(asm: &mut Assembler) {
    let home = monitor_home(Some(Rax));
    throw_if_null(asm);
    asm.unary(UnaryOp::Neg, Qword, Rax);
    let next = asm.here();
    asm.unary(UnaryOp::Inc, Qword, Rax);
    let unrecorded = asm.skip_if(Cond::Greater);
    asm.alu(AluOp::Cmp, Dword, OBJECT, home);
    asm.jcc(Cond::NotEqual, next);
    asm.store_imm(Dword, home, 0);
    asm.land(unrecorded);
    change_lock(asm, Helper::Unlock);
}

fn check_released(asm: &mut Assembler) {
    asm.unary(UnaryOp::Neg, Qword, Rax);
    let next = asm.here();
    asm.unary(UnaryOp::Inc, Qword, Rax);
    return_if(asm, Cond::Greater);
    asm.alu_imm(AluOp::Cmp, Dword, monitor_home(Some(Rax)), 0);
    asm.jcc(Cond::Equal, next);
    call_helper_with(asm, Helper::ThrowIllegalMonitorState, &[], None);
}

fn lock_method(asm: &mut Assembler) {
    asm.store(Dword, monitor_home(None), OBJECT);
    change_lock(asm, Helper::Lock);
}

fn unlock_method(asm: &mut Assembler) {
    asm.mov(Dword, OBJECT, monitor_home(None));
    asm.store_imm(Dword, monitor_home(None), 0);
    // If a stray `monitorexit` has released the method's monitor, unlocking its class gives the right exception.
    asm.test(Dword, OBJECT, OBJECT);
    let held = asm.skip_if(Cond::NotEqual);
    asm.mov(Dword, OBJECT, Mem::base(Rbp, METADATA));
    asm.mov(Dword, OBJECT, Mem::base(OBJECT, linkage::MIRROR));
    asm.land(held);
    change_lock(asm, Helper::Unlock);
}

/// Locks or unlocks `OBJECT`, and returns.
fn change_lock(asm: &mut Assembler, helper: Helper) {
    let slow = asm.new_label();
    let fast = if helper == Helper::Lock { sequences::lock } else { sequences::unlock };
    fast(asm, OBJECT, [R10, R11], slow);
    asm.ret();
    asm.bind(slow);
    call_helper_with(asm, helper, &[OBJECT], None);
    asm.ret();
}

fn profile_type(asm: &mut Assembler) {
    let word = |index: usize| Mem::base(OPERAND, 4 * index as i32);
    let count = |asm: &mut Assembler, index| {
        asm.unary(UnaryOp::Inc, Dword, word(index));
        asm.ret();
    };
    asm.test(Dword, OBJECT, OBJECT);
    let null = asm.skip_if(Cond::Equal);
    asm.mov(Dword, R10, object_field(OBJECT, object::CLASS));
    for row in 0..TYPE_ROWS {
        asm.alu(AluOp::Cmp, Dword, R10, word(2 * row));
        let other = asm.skip_if(Cond::NotEqual);
        count(asm, 2 * row + 1);
        asm.land(other);
    }
    for row in 0..TYPE_ROWS {
        asm.alu_imm(AluOp::Cmp, Dword, word(2 * row), 0);
        let taken = asm.skip_if(Cond::NotEqual);
        asm.store(Dword, word(2 * row), R10);
        count(asm, 2 * row + 1);
        asm.land(taken);
    }
    count(asm, 2 * TYPE_ROWS);
    asm.land(null);
    count(asm, 2 * TYPE_ROWS + 1);
}
