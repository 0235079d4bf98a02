//! Every instruction, over its registers and addressing modes, must decode in iced-x86 to what was asked for.

use dewar_x64::Size::{Byte, Dword, Qword, Word};
use dewar_x64::*;
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

const SIZES: [Size; 4] = [Byte, Word, Dword, Qword];
const LONG_SIZES: [Size; 2] = [Dword, Qword];
const PRECISIONS: [(Precision, &str); 2] = [(Precision::Single, "ss"), (Precision::Double, "sd")];
const CONDITIONS: [&str; 16] = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operand {
    Gpr(Gpr, u32),
    Xmm(Xmm),
    /// With the bytes accessed.
    Mem(Mem, u32),
    Imm(i64),
}

fn gpr(size: Size, operand: impl Into<GprOrMem>) -> Operand {
    match operand.into() {
        GprOrMem::Gpr(register) => Operand::Gpr(register, size.bytes()),
        GprOrMem::Mem(mem) => Operand::Mem(mem, size.bytes()),
    }
}

fn xmm(bytes: u32, operand: impl Into<XmmOrMem>) -> Operand {
    match operand.into() {
        XmmOrMem::Xmm(register) => Operand::Xmm(register),
        XmmOrMem::Mem(mem) => Operand::Mem(mem, bytes),
    }
}

fn imm(value: impl Into<i64>) -> Operand {
    Operand::Imm(value.into())
}

fn decoded_gpr(register: Register) -> Option<Gpr> {
    assert!(!(Register::AH..=Register::BH).contains(&register));
    let number = register as usize;
    let first = [Register::RAX, Register::EAX, Register::AX]
        .map(|first| first as usize)
        .into_iter()
        .find(|&first| number >= first);
    match first {
        Some(first) => Some(Gpr::ALL[number - first]),
        None if register >= Register::SPL => Some(Gpr::ALL[number - Register::SPL as usize + 4]),
        None => number.checked_sub(Register::AL as usize).map(|number| Gpr::ALL[number]),
    }
}

fn decoded_operand(instruction: &Instruction, index: u32, memory_bytes: u32) -> Operand {
    let register = instruction.op_register(index);
    match instruction.op_kind(index) {
        OpKind::Register if register >= Register::XMM0 => {
            Operand::Xmm(Xmm::ALL[register as usize - Register::XMM0 as usize])
        }
        OpKind::Register => {
            let bytes =
                1 << [Register::AX, Register::EAX, Register::RAX].iter().filter(|&&first| register >= first).count();
            Operand::Gpr(decoded_gpr(register).unwrap(), bytes)
        }
        OpKind::Memory => {
            let (base, index) = (decoded_gpr(instruction.memory_base()), decoded_gpr(instruction.memory_index()));
            let scale = Scale::from_log2(instruction.memory_index_scale().ilog2());
            Operand::Mem(Mem::new(base, index, scale, instruction.memory_displacement32() as i32), memory_bytes)
        }
        OpKind::Immediate8 => imm(instruction.immediate8() as i8),
        OpKind::Immediate16 => imm(instruction.immediate16() as i16),
        OpKind::Immediate32 => imm(instruction.immediate32() as i32),
        _ => imm(instruction.immediate(index) as i64),
    }
}

/// The bytes accessed, from the name of iced's memory size: `UInt32`, `Packed128_Float32`, `QwordOffset`.
fn memory_bytes(instruction: &Instruction) -> u32 {
    let name = format!("{:?}", instruction.memory_size());
    let digits: String = name.chars().skip_while(|c| !c.is_ascii_digit()).take_while(char::is_ascii_digit).collect();
    if name == "QwordOffset" { 8 } else { digits.parse::<u32>().map_or(0, |bits| bits / 8) }
}

#[track_caller]
fn check<T>(name: &str, operands: &[Operand], emit: impl FnOnce(&mut Assembler) -> T) {
    let mut asm = Assembler::new();
    emit(&mut asm);
    let code = asm.finish();
    let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
    let lock = if instruction.has_lock_prefix() { "lock " } else { "" };
    let found_name = format!("{lock}{:?}", instruction.mnemonic());
    let bytes = memory_bytes(&instruction);
    let found: Vec<_> = (0..instruction.op_count()).map(|index| decoded_operand(&instruction, index, bytes)).collect();
    assert!(
        found_name.eq_ignore_ascii_case(name) && found == operands && instruction.len() == code.len(),
        "{name} {operands:?} gave {code:02x?}, which is {found_name} {found:?}"
    );
}

/// The instruction's name for an operation whose variant is named after it.
fn name(op: impl std::fmt::Debug) -> String {
    format!("{op:?}")
}

fn some_addresses() -> [Mem; 4] {
    [
        Mem::base(Gpr::Rbp, -8),
        Mem::base(Gpr::R12, 0),
        Mem::indexed(Gpr::Rax, Gpr::R9, Scale::X4, 4096),
        Mem::scaled(Gpr::Rdi, Scale::X8, 8),
    ]
}

fn integer_operands() -> impl Iterator<Item = GprOrMem> + Clone {
    Gpr::ALL.map(GprOrMem::Gpr).into_iter().chain(some_addresses().map(GprOrMem::Mem))
}

fn float_operands() -> impl Iterator<Item = XmmOrMem> + Clone {
    Xmm::ALL.map(XmmOrMem::Xmm).into_iter().chain(some_addresses().map(XmmOrMem::Mem))
}

fn pairs<A: Copy, B>(
    first: impl IntoIterator<Item = A>,
    second: impl Iterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> {
    first.into_iter().flat_map(move |a| second.clone().map(move |b| (a, b)))
}

fn immediates(size: Size) -> impl Iterator<Item = i32> {
    let count = [5, 8, 10, 10][size as usize];
    [0, 1, -1, 127, -128, 128, -129, 32767, i32::MAX, i32::MIN].into_iter().take(count)
}

const ALU_OPS: [AluOp; 8] = {
    use AluOp::*;
    [Add, Or, Adc, Sbb, And, Sub, Xor, Cmp]
};

#[test]
fn every_addressing_mode() {
    let registers = || Gpr::ALL.map(Some).into_iter().chain([None]);
    for (base, index) in pairs(registers(), registers().filter(|&index| index != Some(Gpr::Rsp))) {
        for (log2, disp) in pairs(0..if index.is_some() { 4 } else { 1 }, [0, 127, -128, 128, i32::MIN].into_iter()) {
            let mem = Mem::new(base, index, Scale::from_log2(log2), disp);
            check("mov", &[gpr(Qword, Gpr::R9), gpr(Qword, mem)], |asm| asm.mov(Qword, Gpr::R9, mem));
            check("mov", &[gpr(Word, mem), imm(-2)], |asm| asm.store_imm(Word, mem.patchable(), -2));
            let operands = [xmm(4, Xmm::Xmm1), xmm(4, Xmm::Xmm2), xmm(4, mem)];
            check("vaddss", &operands, |asm| asm.vfloat_op(FloatOp::Add, Precision::Single, Xmm::Xmm1, Xmm::Xmm2, mem));
        }
    }
}

#[test]
fn integer_register_and_operand() {
    for (size, (register, other)) in
        SIZES.into_iter().flat_map(|size| pairs(Gpr::ALL, integer_operands()).map(move |pair| (size, pair)))
    {
        let (forward, backward) = ([gpr(size, register), gpr(size, other)], [gpr(size, other), gpr(size, register)]);
        check("mov", &forward, |asm| asm.mov(size, register, other));
        check("test", &backward, |asm| asm.test(size, other, register));
        check("xchg", &backward, |asm| asm.xchg(size, other, register));
        for op in ALU_OPS {
            check(&name(op), &forward, |asm| asm.alu(op, size, register, other));
        }
        if let GprOrMem::Mem(mem) = other {
            check("mov", &backward, |asm| asm.store(size, mem, register));
            check("lock cmpxchg", &backward, |asm| asm.lock_cmpxchg(size, mem, register));
            check("lock xadd", &backward, |asm| asm.lock_xadd(size, mem, register));
            for op in ALU_OPS {
                check(&name(op), &backward, |asm| asm.alu_mem(op, size, mem, register));
            }
        }
        if size <= Word {
            check("movzx", &[gpr(Dword, register), gpr(size, other)], |asm| asm.movzx(size, register, other));
            for to in LONG_SIZES {
                check("movsx", &[gpr(to, register), gpr(size, other)], |asm| asm.movsx(to, size, register, other));
            }
        }
    }
}

#[test]
fn integer_instructions_without_byte_forms() {
    for (register, other) in pairs(Gpr::ALL, integer_operands()) {
        check("movsxd", &[gpr(Qword, register), gpr(Dword, other)], |asm| asm.movsx(Qword, Dword, register, other));
        for size in LONG_SIZES {
            let (dst, src) = (gpr(size, register), gpr(size, other));
            check("imul", &[dst, src], |asm| asm.imul(size, register, other));
            for value in [-3, 1000] {
                check("imul", &[dst, src, imm(value)], |asm| asm.imul_imm(size, register, other, value));
            }
            for op in [BitCountOp::Popcnt, BitCountOp::Lzcnt, BitCountOp::Tzcnt] {
                check(&name(op), &[dst, src], |asm| asm.bit_count(op, size, register, other));
            }
            for op in [BitTestOp::Bt, BitTestOp::Bts, BitTestOp::Btr, BitTestOp::Btc] {
                check(&name(op), &[src, imm(31)], |asm| asm.bit_test_imm(op, size, other, 31));
            }
            let cond = register as usize;
            check(&format!("cmov{}", CONDITIONS[cond]), &[dst, src], |asm| {
                asm.cmov(Cond::ALL[cond], size, register, other)
            });
            if let GprOrMem::Mem(mem) = other {
                check("lea", &[dst, Operand::Mem(mem, 0)], |asm| asm.lea(size, register, mem));
            }
        }
    }
}

#[test]
fn bit_manipulation_extensions() {
    for (register, other) in pairs(Gpr::ALL, integer_operands()) {
        for (size, third) in pairs(LONG_SIZES, [Gpr::Rax, Gpr::Rdi, Gpr::R10].into_iter()) {
            let (dst, src, extra) = (gpr(size, register), gpr(size, other), gpr(size, third));
            for op in [ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar] {
                check(&format!("{op:?}x"), &[dst, src, extra], |asm| asm.shiftx(op, size, register, other, third));
            }
            check("rorx", &[dst, src, imm(7)], |asm| asm.rorx(size, register, other, 7));
            check("andn", &[dst, extra, src], |asm| asm.andn(size, register, third, other));
        }
    }
}

#[test]
fn one_integer_operand() {
    use UnaryOp::*;
    for (size, operand) in pairs(SIZES, integer_operands()) {
        let dst = gpr(size, operand);
        for op in [Inc, Dec, Not, Neg, Mul, Imul, Div, Idiv] {
            check(&name(op), &[dst], |asm| asm.unary(op, size, operand));
        }
        for op in [ShiftOp::Rol, ShiftOp::Ror, ShiftOp::Shl, ShiftOp::Shr, ShiftOp::Sar] {
            check(&name(op), &[dst, gpr(Byte, Gpr::Rcx)], |asm| asm.shift_cl(op, size, operand));
            for count in [1, 7] {
                check(&name(op), &[dst, imm(count)], |asm| asm.shift_imm(op, size, operand, count));
            }
        }
        for value in immediates(size) {
            check("test", &[dst, imm(value)], |asm| asm.test_imm(size, operand, value));
            for op in ALU_OPS {
                check(&name(op), &[dst, imm(value)], |asm| asm.alu_imm(op, size, operand, value));
            }
            if let GprOrMem::Mem(mem) = operand {
                check("mov", &[dst, imm(value)], |asm| asm.store_imm(size, mem, value));
            }
        }
    }
    for operand in integer_operands() {
        check("push", &[gpr(Qword, operand)], |asm| asm.push(operand));
        check("pop", &[gpr(Qword, operand)], |asm| asm.pop(operand));
        check("call", &[gpr(Qword, operand)], |asm| asm.call_indirect(operand));
        check("jmp", &[gpr(Qword, operand)], |asm| asm.jmp_indirect(operand));
        for (cond, suffix) in Cond::ALL.into_iter().zip(CONDITIONS) {
            check(&format!("set{suffix}"), &[gpr(Byte, operand)], |asm| asm.setcc(cond, operand));
        }
    }
    for register in Gpr::ALL {
        for size in LONG_SIZES {
            check("bswap", &[gpr(size, register)], |asm| asm.bswap(size, register));
        }
        check("mov", &[gpr(Dword, register), imm(-1)], |asm| asm.mov_imm(Qword, register, u32::MAX.into()));
        for value in [-1, 1 << 32, i64::MIN] {
            check("mov", &[gpr(Qword, register), imm(value)], |asm| asm.mov_imm(Qword, register, value));
        }
    }
    immediates(Qword).for_each(|value| check("push", &[imm(value)], |asm| asm.push_imm(value)));
}

#[test]
fn floating_point() {
    use FloatOp::*;
    for (register, other) in pairs(Xmm::ALL, float_operands()) {
        let (dst, third) = (Operand::Xmm(register), Xmm::ALL[15 - register as usize]);
        for (precision, suffix) in PRECISIONS {
            let src = xmm(precision.size().bytes(), other);
            for op in [Sqrt, Add, Mul, Convert, Sub, Min, Div, Max] {
                let converted = if suffix == "ss" { "sd" } else { "ss" };
                let name = if op == Convert { format!("cvt{suffix}2{converted}") } else { format!("{op:?}{suffix}") };
                check(&name, &[dst, src], |asm| asm.float_op(op, precision, register, other));
                let operands = [dst, Operand::Xmm(third), src];
                check(&format!("v{name}"), &operands, |asm| asm.vfloat_op(op, precision, register, third, other));
            }
            check(&format!("ucomi{suffix}"), &[dst, src], |asm| asm.float_compare(precision, register, other));
            check(&format!("round{suffix}"), &[dst, src, imm(9)], |asm| {
                asm.round(Rounding::Down, precision, register, other)
            });
            let operands = [dst, Operand::Xmm(third), src];
            check(&format!("vfmadd231{suffix}"), &operands, |asm| asm.fma(precision, register, third, other));
            if let XmmOrMem::Mem(mem) = other {
                check(&format!("mov{suffix}"), &[dst, src], |asm| asm.float_mov(precision, register, mem));
                check(&format!("mov{suffix}"), &[src, dst], |asm| asm.float_store(precision, mem, register));
                check("movups", &[xmm(16, mem), dst], |asm| asm.store128(mem, register));
            } else {
                check("movaps", &[dst, src], |asm| asm.float_mov(precision, register, other));
            }
        }
        for (op, name) in [
            (BitwiseOp::And, "andps"),
            (BitwiseOp::AndNot, "andnps"),
            (BitwiseOp::Or, "orps"),
            (BitwiseOp::Xor, "xorps"),
        ] {
            check(name, &[dst, xmm(16, other)], |asm| asm.bitwise(op, register, other));
            let operands = [dst, Operand::Xmm(third), xmm(16, other)];
            check(&format!("v{name}"), &operands, |asm| asm.vbitwise(op, register, third, other));
        }
    }
}

#[test]
fn between_integer_and_floating_point_registers() {
    for (integer, float) in pairs(Gpr::ALL, Xmm::ALL.into_iter()) {
        for (size, mov) in [(Dword, "movd"), (Qword, "movq")] {
            let (to_float, to_integer) = ([xmm(0, float), gpr(size, integer)], [gpr(size, integer), xmm(0, float)]);
            check(mov, &to_float, |asm| asm.mov_to_xmm(size, float, integer));
            check(mov, &to_integer, |asm| asm.mov_from_xmm(size, integer, float));
            for (precision, suffix) in PRECISIONS {
                check(&format!("cvtsi2{suffix}"), &to_float, |asm| asm.int_to_float(precision, size, float, integer));
                check(&format!("cvtt{suffix}2si"), &to_integer, |asm| {
                    asm.truncate_to_int(size, precision, integer, float)
                });
            }
        }
    }
}

fn listing(emit: impl FnOnce(&mut Assembler)) -> Vec<String> {
    let mut asm = Assembler::new();
    emit(&mut asm);
    disassemble(asm.finish()).lines().map(str::to_owned).collect()
}

#[test]
fn instructions_without_operands() {
    let lines = listing(|asm| {
        asm.sign_extend_rax(Dword);
        asm.sign_extend_rax(Qword);
        asm.store_load_fence();
        asm.prefetchw(Mem::base(Gpr::R8, 64));
        asm.rep_movs(Byte);
        asm.pause();
        asm.leave();
        asm.ret();
        asm.int3();
        asm.ud2();
    });
    let expected = "cdq; cqo; lock add dword ptr [rsp-0x40], 0; prefetchw [r8+0x40]; rep movsb [rdi], [rsi]; pause; leave; ret; int3; ud2";
    assert_eq!(lines.iter().map(|line| &line[6..]).collect::<Vec<_>>().join("; "), expected);
}

#[test]
fn float_masks() {
    for (precision, suffix) in PRECISIONS {
        for (dst, src) in pairs(Xmm::ALL, float_operands()) {
            for (test, code) in [(FloatTest::Equal, 0), (FloatTest::NotEqual, 4), (FloatTest::Ordered, 7)] {
                let operands = [Operand::Xmm(dst), xmm(precision.size().bytes(), src), imm(code)];
                check(&format!("cmp{suffix}"), &operands, |asm| asm.float_mask(test, precision, dst, src));
            }
        }
    }
}

#[test]
fn x87_memory_operands() {
    use X87Format::*;
    let formats = [(Single, "f", 4), (Double, "f", 8), (Extended, "f", 10), (Int32, "fi", 4), (Int64, "fi", 8)];
    for mem in some_addresses().into_iter().chain([Mem::base(Gpr::Rsp, -16)]) {
        for (format, prefix, bytes) in formats {
            check(&format!("{prefix}ld"), &[Operand::Mem(mem, bytes)], |asm| asm.x87_load(format, mem));
            check(&format!("{prefix}stp"), &[Operand::Mem(mem, bytes)], |asm| asm.x87_store(format, mem));
        }
        check("ldmxcsr", &[Operand::Mem(mem, 4)], |asm| asm.load_mxcsr(mem));
        check("stmxcsr", &[Operand::Mem(mem, 4)], |asm| asm.store_mxcsr(mem));
        check("fldcw", &[Operand::Mem(mem, 2)], |asm| asm.load_control_word(mem));
        check("fnstcw", &[Operand::Mem(mem, 2)], |asm| asm.store_control_word(mem));
    }
}

#[test]
fn x87_stack_operations() {
    use X87Op::*;
    let ops = [Add, Mul, Sub, Div, Sqrt, PartialRemainder, ReadStatus, CompareAndPop, Pop];
    let lines = listing(|asm| ops.into_iter().for_each(|op| asm.x87(op)));
    let expected = "faddp; fmulp; fsubrp; fdivrp; fsqrt; fprem; fnstsw ax; fucomip st, st(1); fstp st(0), st";
    assert_eq!(lines.iter().map(|line| &line[6..]).collect::<Vec<_>>().join("; "), expected);
}

#[test]
fn jumps_are_short_when_they_can_be() {
    let mut lines = listing(|asm| {
        let (start, near, far) = (asm.here(), asm.new_label(), asm.new_label());
        asm.jcc(Cond::Less, far);
        asm.jcc_short(Cond::Above, near);
        asm.jmp_short(near);
        let skip = asm.skip_if(Cond::Parity);
        asm.call(far);
        asm.land(skip);
        asm.bind(near);
        asm.alu_imm(AluOp::Cmp, Dword, Mem::label(far), 1000);
        asm.nops(126 - asm.offset());
        asm.jmp(start);
        asm.jmp(start);
        asm.bind(far);
    });
    lines.retain(|line| !line.contains("nop") && !line.contains("xchg"));
    let expected = [
        "0000  jl 0x85",
        "0006  ja 0x11",
        "0008  jmp 0x11",
        "000a  jp 0x11",
        "000c  call 0x85",
        "0011  cmp dword ptr [0x85], 0x3e8",
        "007e  jmp 0",
        "0080  jmp 0",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn padding_takes_one_instruction_up_to_eight_bytes() {
    for bytes in 1..=8 {
        let mut asm = Assembler::new();
        asm.nops(bytes);
        let instruction = Decoder::new(64, asm.finish(), DecoderOptions::NONE).decode();
        assert_eq!((name(instruction.mnemonic()).as_str(), instruction.len()), ("Nop", bytes as usize));
        asm.align(16);
        assert_eq!(asm.offset(), 16);
    }
}

#[test]
fn table_entries_are_relative_to_their_table() {
    let mut asm = Assembler::new();
    let (before, after) = (asm.here(), asm.new_label());
    asm.data(&[0; 4]);
    let table = asm.here();
    asm.table_entry(table, before);
    asm.table_entry(table, after);
    asm.bind(after);
    assert_eq!(asm.finish()[4..], [(-4i32).to_le_bytes(), 8i32.to_le_bytes()].concat());
}

#[test]
fn patchable_fields_are_where_they_are_said_to_be() {
    let lines = listing(|asm| {
        let mut fields =
            vec![asm.mov_imm32_patchable(Gpr::R8, 0), asm.alu_imm32_patchable(AluOp::Cmp, Dword, Gpr::Rax, 0)];
        asm.store_imm(Byte, Mem::base(Gpr::Rax, 0).patchable(), 1);
        fields.extend([asm.patchable_displacement(), asm.call_patchable(), asm.jmp_patchable()]);
        fields.into_iter().for_each(|field| asm.patch(field, &0x1000u32.to_le_bytes()));
    });
    let expected = [
        "0000  mov r8d, 0x1000",
        "0006  cmp eax, 0x1000",
        "000c  mov byte ptr [rax+0x1000], 1",
        "0013  call 0x1018",
        "0018  jmp 0x101d",
    ];
    assert_eq!(lines, expected);
}

#[test]
#[should_panic(expected = "never bound")]
fn an_unbound_label_is_caught() {
    listing(|asm| {
        let label = asm.new_label();
        asm.jmp(label);
    });
}

#[test]
#[should_panic(expected = "within reach")]
fn an_overlong_short_jump_is_caught() {
    listing(|asm| {
        let skip = asm.skip();
        asm.nops(128);
        asm.land(skip);
    });
}
