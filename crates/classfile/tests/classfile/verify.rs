//! The rules that both verifiers apply, and those for stack map frames.

use dewar_classfile::builder::FrameType::{self, *};
use dewar_classfile::builder::{ClassBuilder, CodeBuilder, items};
use dewar_classfile::opcodes::*;
use dewar_classfile::{Constant, VerifyError};

use crate::support::*;

const BAD_OPERAND: &str = "Bad type on operand stack";

/// Checks code without branches by type checking and by inference.
#[track_caller]
fn check_both(class: &ClassBuilder, signature: &str, bytecode: &[u8], problem: &str) {
    for version in [49, 69] {
        check(class.clone().version(version, 0), signature, code(bytecode), problem);
    }
}

#[test]
fn values_and_variables() {
    let cases: &[(&str, &[u8], &str)] = &[
        ("m(JI)D", &[LLOAD_0, ILOAD_2, LSHL, L2D, DRETURN], ""),
        ("m(BC)Z", &[ILOAD_0, ILOAD_1, IADD, IRETURN], ""),
        ("m(IF)I", &[ILOAD_0, FLOAD_1, IADD, IRETURN], "expected int, found float (in Test.m(IF)I @2: iadd)"),
        ("m()V", &[POP, RETURN], "underflow"),
        ("m()V", &[LCONST_0, DUP2, DUP2, ICONST_0, RETURN], "overflow"),
        ("m()V", &[NOP], "falls through code end"),
        ("m()V", &[SIPUSH, 0], "past the end"),
        ("m()V", &[RETURN, 0xfe], "Bad instruction"),
        ("m()V", &[LCONST_0, LSTORE, 5, RETURN], "Illegal local variable number"),
        ("m(I)V", &[ALOAD_0, RETURN], "Bad local variable type"),
        ("m(F)V", &[IINC, 0, 1, RETURN], "Bad local variable type"),
        ("m(J)V", &[ICONST_0, ISTORE_1, LLOAD_0, RETURN], "Bad local variable type"),
        ("m(II)V", &[LCONST_0, LSTORE_0, ILOAD_1, RETURN], "Bad local variable type"),
        ("m()V", &[ICONST_0, ASTORE_0, RETURN], BAD_OPERAND),
        ("m()V", &[ICONST_0, MONITORENTER, RETURN], BAD_OPERAND),
        ("m(LChild;)V", &[ALOAD_0, ATHROW], BAD_OPERAND),
        ("m()I", &[RETURN], "expects a return value"),
        ("m()V", &[ICONST_0, IRETURN], "does not expect a return value"),
        ("m()F", &[ICONST_0, IRETURN], "Bad return type"),
        ("m()J", &[ICONST_0, LCONST_0, DUP2_X1, POP2, POP, LRETURN], ""),
        ("m()I", &[LCONST_0, ICONST_0, DUP_X2, POP, POP2, IRETURN], ""),
        ("m()V", &[LCONST_0, POP, RETURN], BAD_OPERAND),
        ("m()V", &[LCONST_0, SWAP, RETURN], BAD_OPERAND),
        ("m()V", &[LCONST_0, ICONST_0, DUP2, RETURN], BAD_OPERAND),
        ("m()V", &[ICONST_0, LCONST_0, DUP_X2, RETURN], BAD_OPERAND),
        ("m()V", &[ICONST_0, LCONST_0, ICONST_0, DUP2_X2, RETURN], BAD_OPERAND),
        ("m([Z)I", &[ALOAD_0, ICONST_0, BALOAD, IRETURN], ""),
        ("m([[I)[I", &[ALOAD_0, ICONST_0, AALOAD, ARETURN], ""),
        ("m()LTest;", &[ACONST_NULL, ICONST_0, AALOAD, ARETURN], ""),
        ("m([I)V", &[ALOAD_0, ICONST_0, AALOAD, RETURN], BAD_OPERAND),
        ("m([C)V", &[ALOAD_0, ICONST_0, SALOAD, RETURN], BAD_OPERAND),
        ("m([I)V", &[ALOAD_0, ICONST_0, ICONST_0, BASTORE, RETURN], BAD_OPERAND),
        ("m(LTest;)V", &[ALOAD_0, ARRAYLENGTH, RETURN], BAD_OPERAND),
    ];
    for (signature, bytecode, problem) in cases {
        check_both(&test_class(69), signature, bytecode, problem);
    }
}

#[test]
fn assignability() {
    for (from, to, allowed) in [
        ("LChild;", "LParent;", true),
        ("LParent;", "LChild;", false),
        ("LAbsent;", "LFace;", true),
        ("LAbsent;", "Ljava/lang/Object;", true),
        ("[[LChild;", "[[LParent;", true),
        ("[[I", "[Ljava/lang/Cloneable;", true),
        ("[I", "Ljava/io/Serializable;", true),
        ("[I", "LFace;", false),
        ("[I", "[Ljava/lang/Object;", false),
        ("[B", "[I", false),
        ("Ljava/lang/Object;", "[I", false),
    ] {
        let problem = if allowed { "" } else { "Bad return type" };
        check_both(&test_class(69), &format!("m({from}){to}"), &[ALOAD_0, ARETURN], problem);
    }
}

#[test]
fn the_hierarchy_is_asked_once_and_its_errors_pass_through() {
    let mut class = test_class(50);
    let field = class.field_ref("Absent", "a", "LParent;") as u8;
    let store = |load| [load, PUTSTATIC, 0, field];
    let body = code(&[&store(ALOAD_0)[..], &store(ALOAD_0), &store(ALOAD_1), &[RETURN]].concat());
    let mut world = World::default();
    assert_eq!(verdict(&class, "m(LChild;LTest;)V", body.clone(), &mut world), Ok(()));
    assert_eq!(world.questions, ["Child to Parent"]);
    let missing = verdict(&class, "m(LAbsent;LTest;)V", body, &mut world);
    assert_eq!((missing, world.questions.len()), (Err(VerifyError::Hierarchy("no class Absent".into())), 2));
}

#[test]
fn operands_in_the_code() {
    let mut class = test_class(69);
    let [long, array, deepest, method, face, initializer] = [
        class.constant(Constant::Long(1)),
        class.class("[[I"),
        class.class(&("[".repeat(255) + "I")),
        class.method_ref("Test", "<init>", "()V"),
        class.interface_method_ref("Face", "a", "(J)V"),
        class.interface_method_ref("Face", "<clinit>", "()V"),
    ]
    .map(|index| index as u8);
    let cases: &[(&[u8], &str)] = &[
        (&[LDC2_W, 0, long], ""),
        (&[LDC, long], "Invalid constant size"),
        (&[LDC, 1], "Illegal type at constant pool entry 1"),
        (&[GETSTATIC, 0, method], "Illegal type at constant pool entry"),
        (&[INVOKEVIRTUAL, 0, face], "Illegal type at constant pool entry"),
        (&[CHECKCAST, 0xff, 0xff], "Illegal type at constant pool entry"),
        (&[INVOKESTATIC, 0, method], "Illegal call to internal method"),
        (&[INVOKEINTERFACE, 0, initializer, 1, 0], "Illegal call to internal method"),
        (&[ACONST_NULL, LCONST_0, INVOKEINTERFACE, 0, face, 3, 0], ""),
        (&[INVOKEINTERFACE, 0, face, 2, 0], "Inconsistent args count"),
        (&[INVOKEINTERFACE, 0, face, 3, 1], "must be zero"),
        (&[NEW, 0, array], "Illegal use of new"),
        (&[ANEWARRAY, 0, deepest], "too many dimensions"),
        (&[ICONST_0, ICONST_0, MULTIANEWARRAY, 0, array, 2], ""),
        (&[MULTIANEWARRAY, 0, array, 3], "Illegal dimension"),
        (&[MULTIANEWARRAY, 0, array, 0], "Illegal dimension"),
        (&[&[LOOKUPSWITCH, 0, 0, 0][..], &items(&[0, 0, 0, 2, 0, 5, 0, 0, 0, 5, 0, 0])].concat(), "Bad lookupswitch"),
    ];
    for (bytecode, problem) in cases {
        check_both(&class, "m()V", &[bytecode, &[RETURN][..]].concat(), problem);
    }
}

#[test]
fn objects_are_constructed_before_use() {
    let mut class = test_class(69);
    class.field(NONE, "own", "I");
    let [parent, grandparent] = ["Parent", "Grandparent"].map(|owner| class.method_ref(owner, "<init>", "()V") as u8);
    let [own, inherited] = ["own", "inherited"].map(|name| class.field_ref("Test", name, "I") as u8);
    let new = class.class("Parent") as u8;
    let cases: &[(&str, &[u8], &str)] = &[
        ("<init>()V", &[ALOAD_0, ICONST_0, PUTFIELD, 0, own, ALOAD_0, INVOKESPECIAL, 0, parent, RETURN], ""),
        ("<init>()V", &[RETURN], "must call super() or this()"),
        ("<init>()V", &[ALOAD_0, INVOKESPECIAL, 0, grandparent, RETURN], "Bad <init> method call"),
        ("<init>()V", &[ALOAD_0, ICONST_0, PUTFIELD, 0, inherited, RETURN], BAD_OPERAND),
        ("<init>()V", &[ALOAD_0, GETFIELD, 0, own, RETURN], BAD_OPERAND),
        ("m()LParent;", &[NEW, 0, new, DUP, ASTORE_0, INVOKESPECIAL, 0, parent, ALOAD_0, ARETURN], ""),
        ("m()LParent;", &[NEW, 0, new, ARETURN], BAD_OPERAND),
        ("m()V", &[NEW, 0, new, INVOKESPECIAL, 0, grandparent, RETURN], "wrong <init> method"),
        ("a()V", &[ALOAD_0, INVOKESPECIAL, 0, parent, RETURN], "Bad operand type when invoking <init>"),
    ];
    for (signature, bytecode, problem) in cases {
        check_both(&class, signature, bytecode, problem);
    }

    // A handler around the call to `super()` cannot recover and return the object.
    let guarded = |last| code(&[ALOAD_0, INVOKESPECIAL, 0, parent, RETURN, last]).handler(0, 4, 5, 0);
    let caught = [Object(class.class("java/lang/Throwable"))];
    check(&class, "<init>()V", guarded(RETURN).frame(5, &[], &caught), "this is still uninitialized");
    check(&class, "<init>()V", guarded(ATHROW).frame(5, &[UninitializedThis], &caught), "locals[0], found Test");
    check(class.version(49, 0), "<init>()V", guarded(RETURN), "must call super() or this()");
}

#[test]
fn protected_members_need_an_instance_of_the_current_class() {
    const DENIED: &str = "Bad access to protected data";
    let mut class = test_class(69);
    let [guarded, open] = ["guarded", "open"].map(|name| class.field_ref("Parent", name, "I") as u8);
    let clone = class.method_ref("java/lang/Object", "clone", "()Ljava/lang/Object;") as u8;
    let (parent, constructor) = (class.class("Parent") as u8, class.method_ref("Parent", "<init>", "(I)V") as u8);
    let cases: &[(&str, &[u8], &str)] = &[
        ("m(LChild;)V", &[ALOAD_0, GETFIELD, 0, guarded, RETURN], ""),
        ("m(LSibling;)V", &[ALOAD_0, GETFIELD, 0, open, RETURN], ""),
        ("m(LSibling;)V", &[ALOAD_0, GETFIELD, 0, guarded, RETURN], DENIED),
        ("m(LParent;)V", &[ALOAD_0, ICONST_0, PUTFIELD, 0, guarded, RETURN], DENIED),
        ("m([I)V", &[ALOAD_0, INVOKEVIRTUAL, 0, clone, RETURN], ""),
        ("m(Ljava/lang/Object;)V", &[ALOAD_0, INVOKEVIRTUAL, 0, clone, RETURN], DENIED),
        ("m()V", &[NEW, 0, parent, ICONST_0, INVOKESPECIAL, 0, constructor, RETURN], DENIED),
    ];
    for (signature, bytecode, problem) in cases {
        check_both(&class, signature, bytecode, problem);
    }
}

#[test]
fn invokespecial_stays_within_the_class_ancestry() {
    let mut class = test_class(69);
    let [inherited, foreign] = ["Grandparent", "Sibling"].map(|owner| class.method_ref(owner, "a", "()V") as u8);
    let default = class.interface_method_ref("Face", "a", "()V") as u8;
    let call = |index| [ALOAD_0, INVOKESPECIAL, 0, index, RETURN];
    check_both(&class, "a()V", &call(inherited), "");
    check_both(&class, "m(LParent;)V", &call(inherited), BAD_OPERAND);
    check_both(&class, "a()V", &call(foreign), "isn't assignable to reference class");
    check(&class, "a()V", code(&call(default)), "not in a direct superinterface");
    check(class.implements("Face"), "a()V", code(&call(default)), "");
    check(class.version(51, 0), "a()V", code(&call(default)), "Illegal type at constant pool entry");
}

#[test]
fn control_flow_must_match_the_frames() {
    let class = test_class(69);
    let branch = |locals: &[FrameType], stack: &[FrameType]| {
        code(&[ILOAD_0, IFEQ, 0, 4, FCONST_0, RETURN]).frame(5, locals, stack)
    };
    check(&class, "m(I)V", branch(&[Float], &[]), "expected float in locals[0], found int");
    check(&class, "m(I)V", branch(&[], &[Float]), "stack sizes differ (in Test.m(I)V @1");
    check(&class, "m(I)V", branch(&[], &[]), "stack sizes differ (in Test.m(I)V @5");
    check(&class, "m()V", code(&[GOTO, 0, 3, RETURN]), "frame at branch target 3");
    check(&class, "m()V", code(&[RETURN, RETURN]), "Expecting a stackmap frame");
    check(&class, "m(I)V", code(&[NOP, ILOAD_0, RETURN]).frame(1, &[Top], &[]), "Bad local variable type");
    check(&class, "m()V", code(&[ICONST_0, POP, RETURN]).frame(1, &[], &[Top]), BAD_OPERAND);
    check(&class, "m()V", code(&[BIPUSH, 0, RETURN]).frame(1, &[], &[]), "bad offset");
    check(&class, "m()V", code(&[JSR, 0, 3, RETURN]).frame(3, &[], &[Top]), "Bad instruction");
}

#[test]
fn handlers_see_the_variables_before_each_covered_instruction() {
    let mut class = test_class(69);
    let [error, string] = ["java/lang/Error", "java/lang/String"].map(|name| class.class(name));
    let guarded = |end, caught| {
        code(&[FCONST_0, FSTORE_0, RETURN, ATHROW]).handler(1, end, 3, caught).frame(3, &[Int], &[Object(error)])
    };
    check(&class, "m(I)V", guarded(2, error), "");
    check(&class, "m(F)V", guarded(2, error), "expected int in locals[0]");
    check(&class, "m(I)V", guarded(3, error), "expected int in locals[0]");
    check(&class, "m(I)V", guarded(2, 0), "expected java/lang/Error in stack[0]");
    check(&class, "m(I)V", guarded(2, string), "not a subclass of Throwable");
}

#[test]
fn a_store_is_held_to_each_handler_in_force_and_to_no_other() {
    let mut class = test_class(69);
    let caught = [Object(class.class("java/lang/Throwable"))];
    // The store is at 1, so its effect is seen from 2 on. The handlers are at 4 and 5.
    let store = |local: u8, handlers: &[(u16, u16, u16)]| {
        let body = code(&[FCONST_0, FSTORE_0 + local, NOP, RETURN, ATHROW, ATHROW]);
        let body = handlers.iter().fold(body, |body, &(start, end, target)| body.handler(start, end, target, 0));
        body.frame(4, &[Long], &caught).frame(5, &[Top, Top, Int], &caught)
    };
    check(&class, "m(JI)V", store(3, &[(0, 4, 4), (0, 4, 5)]), "");
    check(&class, "m(JI)V", store(1, &[(0, 2, 4), (0, 4, 5)]), "");
    check(&class, "m(JI)V", store(1, &[(0, 4, 5), (0, 4, 4)]), "target 4: expected long in locals[0]");
    check(&class, "m(JI)V", store(1, &[(0, 2, 4), (1, 3, 4)]), "target 4: expected long in locals[0]");
    check(&class, "m(JI)V", store(1, &[(0, 2, 4), (3, 4, 4)]), "target 4: expected long in locals[0]");
    check(&class, "m(JI)V", store(2, &[(0, 4, 4), (0, 4, 5)]), "target 5: expected int in locals[2]");
}

/// Comparing each handler's frame at each store would take 10^11 steps here.
#[test]
fn thousands_of_handlers_stores_and_variables_do_not_multiply() {
    const STORES: u16 = 20_000;
    let mut class = test_class(69);
    let caught = [Object(class.class("java/lang/Throwable"))];
    let bytecode = [[ICONST_0, ISTORE_0].repeat(STORES.into()), vec![RETURN, ATHROW]].concat();
    let body = CodeBuilder::new(1, 255, &bytecode).frame(2 * STORES + 1, &[Int; 255], &caught);
    let body = (0..STORES).fold(body, |body, index| body.handler(index, 2 * STORES, 2 * STORES + 1, 0));
    check(&class, &format!("m({})V", "I".repeat(255)), body, "");
}

#[test]
fn compressed_frames_build_on_the_one_before() {
    let bytecode = [DCONST_0, DSTORE_2, ICONST_0, ISTORE, 4, DLOAD_2, POP2, LLOAD_0, LRETURN];
    // Append a double and an int; the same with a double on the stack; chop two.
    let table = [0, 3, 253, 0, 5, 3, 1, 64, 3, 249, 0, 0];
    check(&test_class(69), "m(J)J", code(&bytecode).attribute("StackMapTable", &table), "");
    let chopped_too_far = [&table[..9], &[248, 0, 0]].concat();
    check(&test_class(69), "m(J)J", code(&bytecode).attribute("StackMapTable", &chopped_too_far), "Bad local variable");
}

#[test]
fn malformed_tables_are_format_errors() {
    let mut class = test_class(69);
    let int = class.utf8("I");
    let body = || code(&[BIPUSH, 0, RETURN]);
    let table = |bytes: &[u8]| body().attribute("StackMapTable", bytes);
    for (body, problem) in [
        (table(&[0, 1]), "beyond the end"),
        (table(&[0, 1, 0, 0]), "wrong attribute size"),
        (table(&[0, 1, 128]), "reserved frame type"),
        (table(&[0, 1, 250, 0, 0]), "bad chop"),
        (table(&[0, 1, 64, 9]), "bad verification type"),
        (body().frame(0, &[Object(1)], &[]), "bad class index"),
        (body().frame(0, &[Uninitialized(0)], &[]), "bad offset for Uninitialized"),
        (body().frame(0, &[Long; 4], &[]), "bad type array size"),
        (body().handler(1, 2, 2, 0), "Illegal exception table entry"),
        (body().attribute("LocalVariableTable", &items(&[1, 0, 1, int, int, 0])), "Illegal local variable table"),
    ] {
        let verdict = verdict(&class, "m()V", body, &mut World::default());
        assert!(matches!(&verdict, Err(VerifyError::Format(message)) if message.contains(problem)), "{verdict:?}");
    }
}

#[test]
fn only_version_50_falls_back_on_inference() {
    let frameless = || CodeBuilder::new(0, 0, &[GOTO, 0, 3, RETURN]);
    check(&test_class(50), "m()V", frameless(), "");
    check(&test_class(51), "m()V", frameless(), "Expecting a stackmap frame");
    check(&test_class(50), "m()I", frameless(), "expects a return value");
}
