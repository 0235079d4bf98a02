//! Merges and subroutines in code that has no stack map frames.

use dewar_classfile::builder::CodeBuilder;
use dewar_classfile::opcodes::*;

use crate::support::{self, World, code, test_class, verdict};

#[track_caller]
fn check(signature: &str, bytecode: &[u8], problem: &str) {
    support::check(&test_class(46), signature, code(bytecode), problem);
}

/// `(variable 2 != 0 ? first : second)`, followed by `rest`.
fn choice(first: u8, second: u8, rest: &[u8]) -> Vec<u8> {
    [&[ILOAD_2, IFEQ, 0, 7, first, GOTO, 0, 4, second], rest].concat()
}

#[test]
fn merged_references_go_wherever_both_could() {
    let either = |rest: &[u8]| choice(ALOAD_0, ALOAD_1, rest);
    check("m(LChild;LSibling;I)LParent;", &either(&[ARETURN]), "");
    check("m(LChild;LSibling;I)LTest;", &either(&[ARETURN]), "expected Test, found Child or Sibling");
    check("m([LChild;[LSibling;I)LParent;", &either(&[ICONST_0, AALOAD, ARETURN]), "");
    check("m([LChild;[II)V", &either(&[ICONST_0, AALOAD, RETURN]), "Bad type on operand stack");
    check("m([ILChild;I)V", &either(&[ARRAYLENGTH, RETURN]), "Bad type on operand stack");
    check("m(LChild;II)LChild;", &choice(ALOAD_0, ACONST_NULL, &[ARETURN]), "");
}

#[test]
fn merging_loads_no_class() {
    let (mut world, body) = (World::default(), code(&choice(ALOAD_0, ALOAD_1, &[ARETURN])));
    assert_eq!(verdict(&test_class(46), "m(LA;LB;I)Ljava/lang/Object;", body, &mut world), Ok(()));
    assert!(world.questions.is_empty());
}

#[test]
fn paths_must_agree() {
    check("m(III)V", &choice(ICONST_0, FCONST_0, &[RETURN]), "Mismatched stack types");
    check("m(III)V", &choice(ICONST_0, NOP, &[RETURN]), "Inconsistent stack height");
    check("m(I)V", &[ILOAD_0, POP, FCONST_0, FSTORE_0, GOTO, 0xff, 0xfc], "Bad local variable type");
    check("m()V", &[GOTO, 0, 4, BIPUSH, RETURN], "Illegal target");
    let guarded = code(&[FCONST_0, FSTORE_0, RETURN, ILOAD_0, RETURN]).handler(0, 3, 3, 0);
    support::check(&test_class(46), "m(I)V", guarded, "Bad local variable type");
}

#[test]
fn dead_code_has_its_operands_checked_but_not_its_types() {
    check("m()V", &[RETURN, IADD], "");
    check("m()V", &[RETURN, LDC, 99], "Illegal type at constant pool entry 99");
}

#[test]
fn a_subroutine_keeps_the_variables_that_it_does_not_write() {
    // It is called with an int in variable 0, and then with a float there.
    let callers = [JSR, 0, 12, ILOAD_0, I2F, FSTORE_0, JSR, 0, 6, NOP, FLOAD_0, FRETURN, ASTORE_2];
    let with = |subroutine: &[u8]| [&callers, subroutine, &[RET, 2]].concat();
    check("m(I)F", &with(&[]), "");
    check("m(I)F", &with(&[ILOAD_0, POP]), "Bad local variable type");
    check("m(I)F", &with(&[ICONST_0, ISTORE_0]), "expected float, found int");
    check("m(I)F", &with(&[JSR, 0, 5, RET, 2, ASTORE_3, ICONST_0, ISTORE_0, RET, 3]), "expected float, found int");
    check("m(J)J", &[JSR, 0, 5, LLOAD_0, LRETURN, ASTORE_1, RET, 1], "Bad local variable type");
    check("m()J", &[JSR, 0, 5, LLOAD_0, LRETURN, ASTORE_2, LCONST_0, LSTORE_0, RET, 2], "");
}

#[test]
fn return_addresses_are_only_for_returning_once() {
    check("m()V", &[JSR, 0, 3, ASTORE_0, ALOAD_0, RETURN], "found returnAddress");
    check("m(I)V", &[RET, 0], "expected returnAddress");
    check("m()V", &[JSR, 0, 5, RET, 0, ASTORE_0, RET, 0], "Illegal return from subroutine");
    check("m()V", &[JSR, 0, 3, ASTORE_0, JSR, 0xff, 0xff, RETURN], "Recursive call");
    check("m()V", &[GOTO, 0, 6, ASTORE_0, RET, 0, JSR, 0xff, 0xfd], "falls through code end");
    check("m()V", &[JSR, 0, 4, RETURN, POP, GOTO, 0xff, 0xfb], "");
}

#[test]
fn code_that_would_exhaust_memory_is_refused() {
    let bytecode = [&[ICONST_0, WIDE, ISTORE, 0xff, 0][..], &[GOTO, 0, 3].repeat(20_000), &[RETURN]].concat();
    support::check(&test_class(46), "m()V", CodeBuilder::new(1, 0xffff, &bytecode), "too complex");
}
