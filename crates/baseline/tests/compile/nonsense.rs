//! Unverified code may be anything. It gets an error or harmless bytes, never a panic.

use dewar_baseline::Compiler;
use dewar_classfile::AccessFlags;
use dewar_classfile::builder::CodeBuilder;
use dewar_classfile::opcodes::*;
use dewar_host::baseline::Variant;

use crate::{Subject, VARIANTS, low};

#[test]
fn errors_name_the_fault() {
    let cases: [(&[u8], &str); 9] = [
        (&[NOP], "Instruction runs past the end of the code"),
        (&[NOP, IRETURN], "the operand stack underflows at bytecode 1"),
        (&[LCONST_0, DUP2, RETURN], "the operand stack overflows at bytecode 1"),
        (&[FCONST_0, IRETURN], "an operand of the wrong kind at bytecode 1"),
        (&[LLOAD_0, LRETURN], "no such local at bytecode 0"),
        (&[LCONST_0, POP, RETURN], "a stack operation on missing or split values at bytecode 1"),
        (&[ICONST_0, GOTO, 255, 255], "operand stacks of different depths meet at bytecode 1"),
        (&[RET, 0], "ret without a return address at bytecode 0"),
        (&[LDC, 0, RETURN], "a constant that cannot be loaded at bytecode 0"),
    ];
    for (bytecode, message) in cases {
        let result = Subject::of_static("()V", 2, 1, bytecode).compile_with(&mut Compiler::new(), Variant::Cold);
        assert_eq!(result.unwrap_err().to_string(), message);
    }
}

#[test]
fn random_bytecode_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut compiler = Compiler::new();
    let mut compiled = 0;
    for _ in 0..20_000 {
        let subject = Subject::new(AccessFlags::STATIC, "()V", |class| {
            class.field_ref("Subject", "field", "J");
            let last_constant = low(class.method_ref("Subject", "method", "(IDLSubject;)F"));
            let mut bytecode: Vec<_> = (0..random.usize(..12)).map(|_| random.u8(ACONST_NULL..=DCONST_1)).collect();
            for _ in 0..random.usize(..6) {
                bytecode.extend([random.u8(..=JSR_W), 0, random.u8(..=last_constant)].iter().take(random.usize(1..4)));
            }
            bytecode.extend([RETURN; 12]);
            let handler = random.u16(..bytecode.len() as u16);
            CodeBuilder::new(32, 4, &bytecode).handler(0, 1, handler, 0)
        });
        compiled +=
            VARIANTS.into_iter().filter(|&variant| subject.compile_with(&mut compiler, variant).is_ok()).count();
    }
    assert!(compiled > 1000, "only {compiled} got through");
}
