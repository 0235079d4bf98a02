//! Every vector instruction must decode in iced-x86 to its name and operands.

use dewar_x64::{Assembler, Gpr, Mem, Packed, VectorUnit, Xmm};
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

fn decode(emit: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut asm = Assembler::new();
    emit(&mut asm);
    Decoder::new(64, asm.finish(), DecoderOptions::NONE).into_iter().collect()
}

fn registers(instruction: &Instruction) -> Vec<Register> {
    let operands = (0..instruction.op_count()).filter(|&index| instruction.op_kind(index) == OpKind::Register);
    operands.map(|index| instruction.op_register(index)).collect()
}

fn numbers(instruction: &Instruction) -> Vec<usize> {
    let number = |register| {
        register as usize - if register >= Register::YMM0 { Register::YMM0 } else { Register::XMM0 } as usize
    };
    registers(instruction).into_iter().map(number).collect()
}

fn name(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_lowercase()
}

#[test]
fn operations() {
    for &op in Packed::ALL {
        for chosen @ [dst, a, b] in [[0, 1, 2], [9, 3, 15], [4, 12, 7]] {
            let (operands, expected) = (chosen.map(|number| Xmm::ALL[number]), format!("{op:?}").to_lowercase());
            let [only] = decode(|asm| asm.packed(VectorUnit::Avx2, op, operands, 1))[..] else { panic!("{op:?}") };
            assert_eq!(name(&only), format!("v{expected}"));
            assert_eq!(numbers(&only), chosen[..2 + usize::from(op.is_binary())], "{op:?}");
            let is_wide = registers(&only).iter().any(|&register| register >= Register::YMM0);
            assert_eq!(is_wide, !matches!(op, Packed::Addss | Packed::Addsd), "{op:?}");
            assert_eq!(only.immediate8(), u8::from(op.takes_immediate()), "{op:?}");
            if op.is_in(VectorUnit::Sse2) {
                let code = decode(|asm| asm.packed(VectorUnit::Sse2, op, operands, 1));
                assert_eq!((name(&code[code.len() - 1]), numbers(&code[0])), (expected, vec![dst, a]));
                if op.is_binary() {
                    assert_eq!(numbers(&code[1]), [dst, b], "{op:?}");
                }
            }
        }
    }
}

#[test]
fn loads_and_stores_reach_just_their_bytes() {
    for unit in [VectorUnit::Sse2, VectorUnit::Avx2] {
        for bytes in [4, 8, 16, 32].into_iter().filter(|&bytes| bytes <= unit.bytes()) {
            let code = decode(|asm| {
                asm.load_vector(unit, bytes, Xmm::Xmm9, Mem::base(Gpr::R12, 4));
                asm.store_vector(unit, bytes, Mem::base(Gpr::R12, 4), Xmm::Xmm9);
            });
            for (instruction, memory_operand) in code.iter().zip([1, 0]) {
                assert_eq!(instruction.op_kind(memory_operand), OpKind::Memory);
                let form = format!("{:?}", instruction.code());
                assert!(form.contains(&format!("m{}", 8 * u32::from(bytes))), "{form}");
                assert_eq!((numbers(instruction), instruction.memory_base()), (vec![9], Register::R12));
            }
        }
    }
    assert_eq!(name(&decode(Assembler::vzeroupper)[0]), "vzeroupper");
}
