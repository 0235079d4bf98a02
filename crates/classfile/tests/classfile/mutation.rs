//! No damage to a class file causes a panic. Unlike the executable's suite, this one checks for overflow.

use dewar_classfile::opcodes::*;
use dewar_classfile::{ClassFile, Constant, verify};
use dewar_damage::classes::with_subroutines;
use dewar_damage::{CLASS, VERIFIER};

use crate::support::*;

#[test]
fn damaged_files_are_refused_or_read_safely() {
    const COUNT: usize = 15_000;
    let seeds = [rich_class().build(), with_subroutines(46)];
    let (parsed, verified) = (CLASS.run_mutations(&seeds, COUNT), VERIFIER.run_mutations(&seeds, COUNT));
    assert!(0 < verified && verified < parsed && parsed < COUNT, "{parsed} {verified}");
}

#[test]
fn an_array_of_a_nameless_class_can_be_named_in_a_message() {
    let mut class = test_class(69);
    let nameless = class.constant(Constant::Class(999)) as u8;
    class.method(STATIC, "m", "()I").code(code(&[ICONST_0, ANEWARRAY, 0, nameless, IRETURN]));
    let verdict = verify(&ClassFile::parse(&class.build(), TRUSTED).unwrap(), &mut World::default());
    assert!(verdict.unwrap_err().to_string().contains("found top[]"));
}
