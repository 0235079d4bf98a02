//! The decoder and the opcode table.

use dewar_classfile::opcodes::*;
use dewar_classfile::*;

#[test]
fn variants_fold_into_one_instruction() {
    use Instruction::*;
    let load = Load { kind: Kind::Double, local: 2 };
    let cases: [(&[u8], Instruction<'_>); 11] = [
        (&[DLOAD_2], load),
        (&[DLOAD, 2], load),
        (&[WIDE, DLOAD, 0, 2], load),
        (&[ICONST_M1], IntConst(-1)),
        (&[BIPUSH, 0xff], IntConst(-1)),
        (&[SIPUSH, 0x80, 0], IntConst(-32768)),
        (&[IINC, 200, 0xfe], Increment { local: 200, delta: -2 }),
        (&[WIDE, IINC, 1, 0, 0xfe, 0], Increment { local: 256, delta: -512 }),
        (&[FCMPG], Compare { kind: Kind::Float, nan: NanResult::Greater }),
        (&[I2C], Convert { from: Kind::Int, to: Kind::Char }),
        (&[INVOKEINTERFACE, 1, 2, 1, 0], Invoke { kind: InvokeKind::Interface, index: 258 }),
    ];
    for (bytecode, instruction) in cases {
        assert_eq!(decode(bytecode, 0), Ok((instruction, bytecode.len())));
    }
}

#[test]
fn targets_are_absolute() {
    let decoded: Result<Vec<_>, _> = instructions(&[NOP, IFNONNULL, 0, 3, GOTO_W, 0xff, 0xff, 0xff, 0xfd]).collect();
    let branch = Instruction::If { condition: Condition::Ne, operands: Operands::ReferenceAndNull, target: 4 };
    assert_eq!(decoded.unwrap(), [(0, Instruction::Nop), (1, branch), (4, Instruction::Goto(1))]);
}

fn switch(padding: usize, opcode: u8, words: &[i32]) -> Vec<u8> {
    let mut bytecode = [vec![NOP; 3 - padding], vec![opcode], vec![0; padding]].concat();
    bytecode.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    bytecode
}

#[test]
fn switches_decode_at_every_alignment() {
    for bci in 0..4 {
        let table = switch(3 - bci, TABLESWITCH, &[0, i32::MAX - 1, i32::MAX, 1, 2]);
        let lookup = switch(3 - bci, LOOKUPSWITCH, &[0, 2, i32::MAX - 1, 1, i32::MAX, 2]);
        for bytecode in [table, lookup] {
            let Ok((Instruction::Switch(switch), next)) = decode(&bytecode, bci) else { panic!() };
            assert_eq!(switch.cases().collect::<Vec<_>>(), [(i32::MAX - 1, bci + 1), (i32::MAX, bci + 2)]);
            assert_eq!((switch.default(), next), (bci, bytecode.len()));
        }
    }
}

#[test]
fn lengths_agree_with_the_decoder() {
    for opcode in 0..=u8::MAX {
        let mut bytecode = [0; 32];
        bytecode[0] = opcode;
        bytecode[1] = if opcode == WIDE { RET } else { 4 * u8::from(opcode == NEWARRAY) };
        let length = decode(&bytecode, 0).map(|(_, next)| next);
        assert_eq!(instruction_length(&bytecode, 0), length);
        assert_eq!([length.is_ok(), opcode_name(opcode) != "illegal"], [opcode <= JSR_W; 2]);
    }
}

#[test]
fn broken_instructions_are_errors() {
    use DecodeError::*;
    let cases = [
        (vec![SIPUSH, 0], Truncated),
        (vec![202], IllegalOpcode(202)),
        (vec![WIDE, ILOAD_0, 0, 0], IllegalWide),
        (vec![GOTO, 0xff, 0xff], TargetOutOfRange),
        (vec![GOTO, 0, 3], TargetOutOfRange),
        (vec![NEWARRAY, 3], IllegalArrayType),
        (switch(3, TABLESWITCH, &[0, 1, 0]), IllegalSwitch),
        (switch(3, TABLESWITCH, &[0, i32::MIN, i32::MAX]), Truncated),
        (switch(3, LOOKUPSWITCH, &[0, -1]), IllegalSwitch),
        (switch(3, LOOKUPSWITCH, &[0, 1, 5, -1]), TargetOutOfRange),
    ];
    for (bytecode, error) in cases {
        assert_eq!(instructions(&bytecode).collect::<Vec<_>>(), [Err(error)]);
    }
}
