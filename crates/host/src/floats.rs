//! Java's floating point in machine code, on either [`FloatUnit`].
//!
//! Values are in `xmm` registers or in memory whatever the unit. An x87 sequence moves them through the bytes just
//! below `rsp`, which signal handlers leave alone, and rounds its result to its type on the way back. It needs
//! [`JAVA_CONTROL_WORD`], and starts and ends with the unit's stack empty. A memory operand is read by a sequence's
//! first instruction, so a fault there can be a null check.

use dewar_classfile::NanResult;
use dewar_x64::{
    AluOp, Assembler, BitTestOp, BitwiseOp, Cond, FloatOp, FloatTest, FloatUnit, Gpr, GprOrMem, Mem, Precision,
    ShiftOp, Size, UnaryOp, X87Format, X87Op, Xmm, XmmOrMem,
};

/// Exceptions masked, 53-bit significands, and rounding to nearest.
pub const JAVA_CONTROL_WORD: u16 = 0x027f;
const TOWARD_ZERO: u16 = 0x0c00;

/// The bias of an 80-bit number's exponent, and how much further down than a `double`'s that exponent reaches.
const EXTENDED_BIAS: i32 = 16383;
const EXTRA_RANGE: i32 = EXTENDED_BIAS - 1023;

fn number_scratch() -> Mem {
    Mem::base(Gpr::Rsp, -16)
}

/// Makes `word` the x87 unit's control word.
pub fn set_control_word(asm: &mut Assembler, word: u16) {
    let scratch = Mem::base(Gpr::Rsp, -4);
    asm.store_imm(Size::Word, scratch, word.into());
    asm.load_control_word(scratch);
}

fn push(asm: &mut Assembler, precision: Precision, src: XmmOrMem) {
    let src = match src {
        XmmOrMem::Mem(mem) => mem,
        XmmOrMem::Xmm(register) => {
            asm.float_store(precision, number_scratch(), register);
            number_scratch()
        }
    };
    asm.x87_load(X87Format::float(precision), src);
}

fn pop(asm: &mut Assembler, precision: Precision, dst: Xmm) {
    asm.x87_store(X87Format::float(precision), number_scratch());
    asm.float_mov(precision, dst, number_scratch());
}

/// Multiplies the top of the stack by `2^exponent`.
fn scale(asm: &mut Assembler, exponent: i32) {
    let factor = number_scratch();
    asm.store_imm(Size::Dword, factor, 0);
    asm.store_imm(Size::Dword, factor.offset(4), i32::MIN);
    asm.store_imm(Size::Word, factor.offset(8), EXTENDED_BIAS + exponent);
    asm.x87_load(X87Format::Extended, factor);
    asm.x87(X87Op::Mul);
}

/// `dst = dst op src`, or `dst = op src` for `Sqrt` and `Convert`. `op` is not `Min` or `Max`. Keeps the flags.
#[inline]
pub fn operate(asm: &mut Assembler, unit: FloatUnit, op: FloatOp, precision: Precision, dst: Xmm, src: XmmOrMem) {
    match unit {
        FloatUnit::Sse2 => asm.float_op(op, precision, dst, src),
        FloatUnit::X87 => operate_on_x87(asm, op, precision, dst, src),
    }
}

#[cold]
fn operate_on_x87(asm: &mut Assembler, op: FloatOp, precision: Precision, dst: Xmm, src: XmmOrMem) {
    push(asm, precision, src);
    let op = match op {
        FloatOp::Convert if precision == Precision::Single => return pop(asm, Precision::Double, dst),
        FloatOp::Convert => return pop(asm, Precision::Single, dst),
        FloatOp::Sqrt => X87Op::Sqrt,
        FloatOp::Add => X87Op::Add,
        FloatOp::Sub => X87Op::Sub,
        FloatOp::Mul => X87Op::Mul,
        FloatOp::Div => X87Op::Div,
        FloatOp::Min | FloatOp::Max => unreachable!("the x87 unit has no {op:?}"),
    };
    if op != X87Op::Sqrt {
        push(asm, precision, dst.into());
    }
    // A tiny product or quotient would be rounded to 53 bits, and again when stored as a subnormal. Scaled down, it is
    // subnormal in the unit too, and loses the same bits in one rounding. A `float` comes to no harm from a second
    // rounding, as 53 bits are more than twice its 24.
    let is_scaled = precision == Precision::Double && matches!(op, X87Op::Mul | X87Op::Div);
    if is_scaled {
        scale(asm, -EXTRA_RANGE);
    }
    asm.x87(op);
    if is_scaled {
        scale(asm, EXTRA_RANGE);
    }
    pop(asm, precision, dst);
}

/// `dst %= divisor`, on the x87 unit. Changes `rax` and the flags.
pub fn x87_remainder(asm: &mut Assembler, precision: Precision, dst: Xmm, divisor: Xmm) {
    push(asm, precision, divisor.into());
    push(asm, precision, dst.into());
    let again = asm.here();
    asm.x87(X87Op::PartialRemainder);
    asm.x87(X87Op::ReadStatus);
    asm.test_imm(Size::Dword, Gpr::Rax, X87Op::INCOMPLETE);
    asm.jcc(Cond::NotEqual, again);
    pop(asm, precision, dst);
    asm.x87(X87Op::Pop);
}

/// Sets the flags as an unsigned comparison does. A NaN sets zero, parity and carry.
#[inline]
pub fn compare(asm: &mut Assembler, unit: FloatUnit, precision: Precision, first: Xmm, second: XmmOrMem) {
    if unit == FloatUnit::Sse2 {
        return asm.float_compare(precision, first, second);
    }
    push(asm, precision, second);
    push(asm, precision, first.into());
    asm.x87(X87Op::CompareAndPop);
    asm.x87(X87Op::Pop);
}

/// `fcmpl`, `fcmpg`, `dcmpl` or `dcmpg`: sets `dst` to -1, 0 or 1. The operands may be one register.
pub fn ordering(
    asm: &mut Assembler,
    unit: FloatUnit,
    precision: Precision,
    nan: NanResult,
    dst: Gpr,
    [left, right]: [Xmm; 2],
) {
    // A NaN sets the carry flag as "below" does, so it joins whichever answer is computed as below.
    let (first, second) = if nan == NanResult::Less { (left, right) } else { (right, left) };
    asm.zero(dst);
    compare(asm, unit, precision, first, second.into());
    asm.setcc(Cond::Above, dst);
    asm.alu_imm(AluOp::Sbb, Size::Dword, dst, 0);
    if nan == NanResult::Greater {
        asm.unary(UnaryOp::Neg, Size::Dword, dst);
    }
}

/// `i2f`, `i2d`, `l2f` or `l2d`. Keeps the flags.
pub fn from_integer(asm: &mut Assembler, unit: FloatUnit, precision: Precision, size: Size, dst: Xmm, src: GprOrMem) {
    if unit == FloatUnit::Sse2 {
        // Ends the conversion's false dependence on the register's old value.
        asm.zero_xmm(dst);
        return asm.int_to_float(precision, size, dst, src);
    }
    let src = match src {
        GprOrMem::Mem(mem) => mem,
        GprOrMem::Gpr(register) => {
            asm.store(size, number_scratch(), register);
            number_scratch()
        }
    };
    asm.x87_load(X87Format::integer(size), src);
    pop(asm, precision, dst);
}

/// `f2i`, `f2l`, `d2i` or `d2l`: NaN gives 0, and values out of range saturate. Changes the flags.
pub fn to_integer(asm: &mut Assembler, unit: FloatUnit, size: Size, precision: Precision, dst: Gpr, src: Xmm) {
    match unit {
        FloatUnit::Sse2 => asm.truncate_to_int(size, precision, dst, src),
        FloatUnit::X87 => {
            push(asm, precision, src.into());
            set_control_word(asm, JAVA_CONTROL_WORD | TOWARD_ZERO);
            asm.x87_store(X87Format::integer(size), number_scratch());
            set_control_word(asm, JAVA_CONTROL_WORD);
            asm.mov(size, dst, number_scratch());
        }
    }
    // Only the least integer, which is also either unit's answer when it has none, overflows here.
    asm.alu_imm(AluOp::Cmp, size, dst, 1);
    let exact = asm.skip_if(Cond::NoOverflow);
    asm.zero(dst);
    compare(asm, unit, precision, src, src.into());
    let nan = asm.skip_if(Cond::Parity);
    // Spreads the sign to 0 or -1, which become the greatest and the least integer.
    asm.mov_from_xmm(precision.size(), dst, src);
    asm.movsx(Size::Qword, precision.size(), dst, dst);
    asm.shift_imm(ShiftOp::Sar, Size::Qword, dst, 63);
    asm.unary(UnaryOp::Not, size, dst);
    asm.bit_test_imm(BitTestOp::Btc, size, dst, 8 * size.bytes() as u8 - 1);
    asm.land(exact);
    asm.land(nan);
}

/// `Math.min` or `Math.max` with no branch, on SSE2. `dst` and `temp` differ from each other and from the operands.
pub fn extreme(asm: &mut Assembler, op: FloatOp, precision: Precision, dst: Xmm, temp: Xmm, [a, b]: [Xmm; 2]) {
    // The instruction gives `b` unless `a` wins, which is wrong in two cases.
    asm.float_mov(precision, dst, a);
    asm.float_op(op, precision, dst, b);

    // Equal operands may be zeros of either sign: a minimum is negative if one is, and a maximum if both are.
    let (test, mask_a, merge) = match op {
        FloatOp::Min => (FloatTest::Equal, BitwiseOp::And, BitwiseOp::Or),
        _ => (FloatTest::NotEqual, BitwiseOp::Or, BitwiseOp::And),
    };
    asm.float_mov(precision, temp, a);
    asm.float_mask(test, precision, temp, b);
    asm.bitwise(mask_a, temp, a);
    asm.bitwise(merge, dst, temp);

    // If `a` is NaN, it is the result.
    asm.float_mov(precision, temp, a);
    asm.float_mask(FloatTest::Ordered, precision, temp, temp);
    asm.bitwise(BitwiseOp::And, dst, temp);
    asm.bitwise(BitwiseOp::AndNot, temp, a);
    asm.bitwise(BitwiseOp::Or, dst, temp);
}
