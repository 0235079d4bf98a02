//! Machine-code sequences that both compilers emit.
//!
//! Each changes the flags, and no register but those that it names. Register arguments must all differ unless noted.
//! A jump to `slow` leaves the inputs as they were.

use dewar_classfile::Kind;
use dewar_x64::{AluOp, Assembler, Cond, Gpr, GprOrMem, Label, Mem, Scale, ShiftOp, Size, UnaryOp};

use crate::abi::{self, Helper, Leaf, Stub, THREAD, class, object, thread};

/// A field of the current thread's record.
#[inline]
pub fn thread_field(offset: i32) -> Mem {
    Mem::base(THREAD, offset)
}

/// A place in the object whose reference is in `object`.
#[inline]
pub fn object_field(object: Gpr, offset: i32) -> Mem {
    Mem::scaled(object, Scale::from_log2(abi::REFERENCE_SHIFT.into()), offset)
}

/// The size of a field or array element of `kind`.
#[inline]
pub fn memory_size(kind: Kind) -> Size {
    match kind.size() {
        1 => Size::Byte,
        2 => Size::Word,
        8 => Size::Qword,
        _ => Size::Dword,
    }
}

/// Loads a value of `kind`, extending those narrower than `int`. From a register, it narrows one.
#[inline]
pub fn load_extended(asm: &mut Assembler, kind: Kind, dst: Gpr, src: impl Into<GprOrMem>) {
    match kind {
        Kind::Byte | Kind::Short => asm.movsx(Size::Dword, memory_size(kind), dst, src),
        _ => asm.movzx(memory_size(kind), dst, src),
    }
}

/// Calls a helper whose words are already pushed. The caller pops them.
#[inline]
pub fn call_helper(asm: &mut Assembler, helper: Helper) {
    asm.call_indirect(thread_field(helper.offset()));
}

/// Pushes `arguments`, calls a helper, and pops its words, the first into `result`. Returns the call's return address.
pub fn call_helper_with(asm: &mut Assembler, helper: Helper, arguments: &[Gpr], result: Option<Gpr>) -> u32 {
    let mut words = helper.words().max(arguments.len());
    for _ in arguments.len()..words {
        asm.push(Gpr::Rax);
    }
    for &argument in arguments.iter().rev() {
        asm.push(argument);
    }
    call_helper(asm, helper);
    let return_address = asm.offset();
    if let Some(result) = result {
        asm.pop(result);
        words -= 1;
    }
    if words > 0 {
        asm.alu_imm(AluOp::Add, Size::Qword, Gpr::Rsp, 8 * words as i32);
    }
    return_address
}

/// Calls a leaf, whose arguments are in place.
pub fn call_leaf(asm: &mut Assembler, leaf: Leaf) {
    asm.call_indirect(thread_field(leaf.offset()));
}

/// For a frame above [`abi::UNCHECKED_FRAME_BYTES`], before it is built. Changes `r10`.
pub fn check_large_frame(asm: &mut Assembler, frame_size: u32) {
    if frame_size > abi::UNCHECKED_FRAME_BYTES {
        asm.lea(Size::Qword, Gpr::R10, Mem::base(Gpr::Rsp, -8 - frame_size as i32));
        asm.alu(AluOp::Cmp, Size::Qword, Gpr::R10, thread_field(thread::STACK_LIMIT));
        let fits = asm.skip_if(Cond::AboveEqual);
        asm.jmp_indirect(thread_field(Stub::ThrowStackOverflow.offset()));
        asm.land(fits);
    }
}

/// One allocation buffer, so that the next is in the cache by the time that it is zeroed.
const PREFETCH_DISTANCE: i32 = 32 << 10;

/// What to allocate. Registers are only read.
#[derive(Clone, Copy, Debug)]
pub enum Allocation {
    Instance {
        bytes: u32,
    },
    /// `bytes` is zero-extended.
    SizedInstance {
        bytes: Gpr,
    },
    /// The whole array must be under 2 GB.
    FixedArray {
        element: Kind,
        length: u32,
    },
    /// A negative `length` takes the slow path.
    Array {
        element: Kind,
        length: Gpr,
    },
}

/// Where a class record's address comes from.
#[derive(Clone, Copy, Debug)]
pub enum ClassOperand {
    Register(Gpr),
    /// A four-byte immediate of zero, whose offset the sequence returns.
    Relocated,
}

/// Takes an object from the allocation buffer, and leaves its reference in `dst`.
pub fn allocate(
    asm: &mut Assembler,
    allocation: Allocation,
    class: ClassOperand,
    dst: Gpr,
    temp: Gpr,
    slow: Label,
) -> Option<u32> {
    let alignment = object::ALIGNMENT as i32;
    asm.mov(Size::Qword, dst, thread_field(thread::TLAB_TOP));
    match allocation {
        Allocation::Instance { bytes } => asm.lea(Size::Qword, temp, Mem::base(dst, bytes as i32)),
        Allocation::SizedInstance { bytes } => asm.lea(Size::Qword, temp, Mem::indexed(dst, bytes, Scale::X1, 0)),
        Allocation::FixedArray { element, length } => {
            let bytes = object::array_base(element) as u32 + length * element.size();
            asm.lea(Size::Qword, temp, Mem::base(dst, bytes.next_multiple_of(object::ALIGNMENT) as i32));
        }
        Allocation::Array { element, length } => {
            // Read as unsigned, a negative length asks for more than any buffer holds.
            asm.mov(Size::Dword, temp, length);
            let padded_base = object::array_base(element) + alignment - 1;
            asm.lea(Size::Qword, temp, Mem::indexed(dst, temp, memory_size(element).scale(), padded_base));
            asm.alu_imm(AluOp::And, Size::Qword, temp, -alignment);
        }
    }
    asm.alu(AluOp::Cmp, Size::Qword, temp, thread_field(thread::TLAB_END));
    asm.jcc(Cond::Above, slow);
    asm.store(Size::Qword, thread_field(thread::TLAB_TOP), temp);
    asm.prefetchw(Mem::base(temp, PREFETCH_DISTANCE));

    let class_field = Mem::base(dst, object::CLASS);
    let relocation = match class {
        ClassOperand::Register(class) => {
            asm.store(Size::Dword, class_field, class);
            None
        }
        ClassOperand::Relocated => {
            asm.store_imm(Size::Dword, class_field, 0);
            Some(asm.offset() - 4)
        }
    };
    let length_field = Mem::base(dst, object::ARRAY_LENGTH);
    match allocation {
        Allocation::FixedArray { length, .. } => asm.store_imm(Size::Dword, length_field, length as i32),
        Allocation::Array { length, .. } => asm.store(Size::Dword, length_field, length),
        Allocation::Instance { .. } | Allocation::SizedInstance { .. } => {}
    }
    asm.shift_imm(ShiftOp::Shr, Size::Qword, dst, abi::REFERENCE_SHIFT);
    relocation
}

/// The barrier after a reference store to an instance field of `object`. `temp` may be `object`.
pub fn mark_object_card(asm: &mut Assembler, object: Gpr, temp: Gpr) {
    if temp != object {
        asm.mov(Size::Dword, temp, object);
    }
    asm.shift_imm(ShiftOp::Shr, Size::Dword, temp, abi::CARD_SHIFT - abi::REFERENCE_SHIFT);
    dirty_card(asm, temp);
}

/// The barrier after a reference store to an array element or a static field. `cell` may use `temp`.
pub fn mark_cell_card(asm: &mut Assembler, cell: Mem, temp: Gpr) {
    if cell != Mem::base(temp, 0) {
        asm.lea(Size::Qword, temp, cell);
    }
    asm.shift_imm(ShiftOp::Shr, Size::Qword, temp, abi::CARD_SHIFT);
    dirty_card(asm, temp);
}

fn dirty_card(asm: &mut Assembler, card: Gpr) {
    asm.store_imm(Size::Byte, Mem::base(card, abi::CARD_TABLE), abi::DIRTY_CARD.into());
}

/// Locks `object`, which is not null, if that needs no waiting. Changes `rax` and `temps`.
pub fn lock(asm: &mut Assembler, object: Gpr, temps: [Gpr; 2], slow: Label) {
    let [top, status] = temps;
    asm.mov(Size::Dword, top, thread_field(thread::LOCK_TOP));
    asm.alu_imm(AluOp::Cmp, Size::Dword, top, thread::LOCK_STACK_END);
    asm.jcc(Cond::AboveEqual, slow);
    asm.alu(AluOp::Cmp, Size::Dword, object, lock_entry(top, -1));
    let recursive = asm.skip_if(Cond::Equal);
    change_lock_bits(asm, object, object::LOCKED | object::CONTENDED, object::LOCKED as i32, status, slow);
    asm.land(recursive);
    asm.store(Size::Dword, lock_entry(top, 0), object);
    asm.alu_imm(AluOp::Add, Size::Dword, top, 4);
    asm.store(Size::Dword, thread_field(thread::LOCK_TOP), top);
}

/// Unlocks `object`, which is not null, if it was locked last and nobody waits. Changes `rax` and `temps`.
pub fn unlock(asm: &mut Assembler, object: Gpr, temps: [Gpr; 2], slow: Label) {
    let [top, status] = temps;
    asm.mov(Size::Dword, top, thread_field(thread::LOCK_TOP));
    asm.alu(AluOp::Cmp, Size::Dword, object, lock_entry(top, -1));
    asm.jcc(Cond::NotEqual, slow);
    asm.alu(AluOp::Cmp, Size::Dword, object, lock_entry(top, -2));
    let recursive = asm.skip_if(Cond::Equal);
    change_lock_bits(asm, object, object::CONTENDED, -(object::LOCKED as i32), status, slow);
    asm.land(recursive);
    asm.alu_imm(AluOp::Sub, Size::Dword, top, 4);
    asm.store(Size::Dword, thread_field(thread::LOCK_TOP), top);
}

fn lock_entry(top: Gpr, index: i32) -> Mem {
    Mem::indexed(THREAD, top, Scale::X1, 4 * index)
}

/// Atomically adds `delta` to the status word, provided that its `must_be_clear` bits are.
fn change_lock_bits(asm: &mut Assembler, object: Gpr, must_be_clear: u32, delta: i32, temp: Gpr, slow: Label) {
    let status = object_field(object, object::STATUS);
    asm.mov(Size::Dword, Gpr::Rax, status);
    asm.alu_imm(AluOp::And, Size::Dword, Gpr::Rax, !must_be_clear as i32);
    asm.lea(Size::Dword, temp, Mem::base(Gpr::Rax, delta));
    asm.lock_cmpxchg(Size::Dword, status, temp);
    asm.jcc(Cond::NotEqual, slow);
}

/// Before an interface call through the dispatch cell in `rax`: leaves in `r10` the interface table of the receiver in
/// `rdi`, and in `r11d` the method's hash.
pub fn load_interface_table(asm: &mut Assembler) {
    asm.mov(Size::Dword, Gpr::R10, object_field(Gpr::Rdi, object::CLASS));
    asm.mov(Size::Dword, Gpr::R11, Mem::base(Gpr::Rax, abi::method::SELECTOR - abi::method::DISPATCH));
    asm.mov(Size::Dword, Gpr::R10, Mem::base(Gpr::R10, class::INTERFACE_TABLE));
}

/// Replaces the dispatch cell in `rax` with the entry cell that it leads to, if the table's first probe finds that. The
/// call then has a jump less, and a prediction of its own. Changes `r10` and `r11`.
pub fn probe_interface_table(asm: &mut Assembler) {
    let entry = Mem::indexed(Gpr::R10, Gpr::R11, Scale::X1, 8);
    load_interface_table(asm);
    asm.alu(AluOp::And, Size::Dword, Gpr::R11, Mem::base(Gpr::R10, 0));
    asm.alu(AluOp::Cmp, Size::Dword, Gpr::Rax, entry);
    asm.cmov(Cond::Equal, Size::Dword, Gpr::Rax, entry.offset(4));
}

/// Sets the zero flag if class `r10d` is a subtype of class `r11d`, whatever that is. Changes `r10` and `temp`.
pub fn is_subtype(asm: &mut Assembler, temp: Gpr) {
    asm.mov(Size::Dword, temp, Mem::base(Gpr::R11, class::CHECK_OFFSET));
    asm.alu(AluOp::Cmp, Size::Dword, Gpr::R11, Mem::indexed(Gpr::R10, temp, Scale::X1, 0));
    let in_display = asm.skip_if(Cond::Equal);
    asm.alu_imm(AluOp::Cmp, Size::Dword, temp, class::SECONDARY);
    let not_in_display = asm.skip_if(Cond::NotEqual);
    is_secondary_subtype(asm);
    asm.land(in_display);
    asm.land(not_in_display);
}

/// As [`is_subtype`], when the check offset of class `r11d` is known to be [`class::SECONDARY`]. Changes `r10`.
pub fn is_secondary_subtype(asm: &mut Assembler) {
    asm.alu(AluOp::Cmp, Size::Dword, Gpr::R10, Gpr::R11);
    let same = asm.skip_if(Cond::Equal);
    asm.call_indirect(thread_field(Stub::IsSubtype.offset()));
    asm.land(same);
}

/// Sets the zero flag if `class` is a subtype of `wanted`, whose check offset is [`class::SECONDARY`]. `list` may be the
/// register of `class`. A class's own interfaces come last in its list, so the search goes backward.
pub fn search_secondary_supertypes(asm: &mut Assembler, class: Gpr, wanted: Gpr, [index, list]: [Gpr; 2]) {
    asm.mov(Size::Dword, index, Mem::base(class, class::SECONDARY_FILTER));
    asm.unary(UnaryOp::Not, Size::Dword, index);
    asm.test(Size::Dword, Mem::base(wanted, class::FILTER_BIT), index);
    let filtered = asm.skip_if(Cond::NotEqual);
    asm.mov(Size::Dword, index, Mem::base(class, class::SECONDARY_COUNT));
    asm.mov(Size::Dword, list, Mem::base(class, class::SECONDARY_LIST));
    let next = asm.here();
    asm.alu_imm(AluOp::Sub, Size::Dword, index, 1);
    let exhausted = asm.skip_if(Cond::Sign);
    asm.alu(AluOp::Cmp, Size::Dword, wanted, Mem::indexed(list, index, Scale::X4, 0));
    asm.jcc(Cond::NotEqual, next);
    asm.land(filtered);
    asm.land(exhausted);
}

/// Divides `rax` by `divisor`, which is not zero and is neither `rax` nor `rdx`. Leaves the quotient in `rax` and the
/// remainder in `rdx`. The least integer over -1 wraps, where the hardware would trap.
pub fn divide(asm: &mut Assembler, size: Size, divisor: Gpr) {
    asm.alu_imm(AluOp::Cmp, size, divisor, -1);
    let ordinary = asm.skip_if(Cond::NotEqual);
    asm.unary(UnaryOp::Neg, size, Gpr::Rax);
    asm.zero(Gpr::Rdx);
    let done = asm.skip();
    asm.land(ordinary);
    asm.sign_extend_rax(size);
    asm.unary(UnaryOp::Idiv, size, divisor);
    asm.land(done);
}

/// Moves `src` to `dst` if `cond` holds, with a branch unless `has_cmov`. Either way a `Dword` is zero-extended.
pub fn move_if(asm: &mut Assembler, has_cmov: bool, cond: Cond, size: Size, dst: Gpr, src: GprOrMem) {
    if has_cmov {
        return asm.cmov(cond, size, dst, src);
    }
    if size == Size::Dword {
        asm.mov(size, dst, dst);
    }
    let stays = asm.skip_if(cond.negate());
    asm.mov(size, dst, src);
    asm.land(stays);
}

/// Leaves in `dst` the minimum of two integers if `wins` is `Less`, and their maximum if it is `Greater`. Any of the
/// registers may be the same, and memory operands do not use `dst`.
pub fn extreme(asm: &mut Assembler, has_cmov: bool, wins: Cond, size: Size, dst: Gpr, [a, b]: [GprOrMem; 2]) {
    // Ties cannot be told apart, so the destination may start as either source, and needs no scratch.
    let (first, other) = if b == dst.into() { (b, a) } else { (a, b) };
    if first != dst.into() {
        asm.mov(size, dst, first);
    }
    asm.alu(AluOp::Cmp, size, dst, other);
    move_if(asm, has_cmov, wins.swap_operands(), size, dst, other);
}

/// After a signed `cmp`, sets `dst` to -1, 0 or 1. `dst` and `temp` may be the registers compared.
pub fn signed_ordering(asm: &mut Assembler, dst: Gpr, temp: Gpr) {
    asm.setcc(Cond::Greater, dst);
    asm.setcc(Cond::Less, temp);
    asm.alu(AluOp::Sub, Size::Byte, dst, temp);
    asm.movsx(Size::Dword, Size::Byte, dst, dst);
}
