//! Choosing a call's target, and inlining it.

use expect_test::expect;

use super::{check, check_details};

#[test]
fn a_state_names_the_inlined_callers() {
    check_details(
        "
        class T
        method static half (II)I
            iload_0; iload_1; idiv; ireturn
        method static f (II)I
            iload_1; iload_0; iload_1; invokestatic T.half; iadd; ireturn",
        None,
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.int 0
              v1 = parameter.int 1
              v2 = guard ne v1, 0 else division_by_zero
                  at T.half@2 {12: v0, 13: v1}
                  at T.f@3 {12: v1}
              v3 = div.int v0, v1
              v4 = add.int v1, v3
              return v4
        "#]],
    );
}

#[test]
fn two_receivers_are_a_branch_and_a_guard() {
    check(
        "
        interface Shape
        method abstract size ()I
        class Square implements Shape
        method size ()I
            iconst_4; ireturn
        class Line implements Shape
        method size ()I
            iconst_1; ireturn
        class T
        method static f (LShape;)I
            aload_0; invokeinterface Shape.size @ Square=70 Line=30; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              guard ne v0, null else null_check
              v1 = load.record v0.class
              branch eq v1, Square -> b1, b2
            b1:
              jump -> b3
            b2:
              guard eq v1, Line else type_guess
              jump -> b3
            b3: from b1, b2
              v2 = phi.int 4, 1
              return v2
        "#]],
    );
}

#[test]
fn a_failed_guess_keeps_a_call_for_other_receivers() {
    check(
        "
        interface Shape
        method abstract size ()I
        class Square implements Shape
        method size ()I
            iconst_4; ireturn
        class Line implements Shape
        method size ()I
            iconst_1; ireturn
        class T
        method static f (LShape;)I
            aload_0; invokeinterface Shape.size @ Square=100 !TypeGuess; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              poll
              guard ne v0, null else null_check
              v1 = load.record v0.class
              branch eq v1, Square -> b1, b2
            b1:
              jump -> b3
            b2:
              v2 = call.int dispatch Shape.size, v0
              jump -> b3
            b3: from b1, b2
              v3 = phi.int 4, v2
              return v3
        "#]],
    );
}

#[test]
fn many_receivers_are_dispatched() {
    check(
        "
        interface Shape
        method abstract size ()I
        class Square implements Shape
        method size ()I
            iconst_4; ireturn
        class Line implements Shape
        method size ()I
            iconst_1; ireturn
        class T
        method static f (LShape;)I
            aload_0; invokeinterface Shape.size @ Square=20 Line=20 other=60; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              poll
              guard ne v0, null else null_check
              v1 = call.int dispatch Shape.size, v0
              return v1
        "#]],
    );
}

#[test]
fn a_branch_on_an_inlined_test_is_taken_by_each_path() {
    check(
        "
        class T
        method static positive (I)Z
            iload_0; ifle no; iconst_1; goto end
          no: iconst_0
          end: ireturn
        method static f (I)I
            iload_0; invokestatic T.positive; ifeq no
            bipush 7; ireturn
          no: bipush 9; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              branch gt v0, 0 -> b1, b2
            b1:
              return 7
            b2:
              return 9
        "#]],
    );
}

#[test]
fn a_short_recursion_is_inlined_twice() {
    check(
        "
        class T
        method static f (I)I
            iload_0; iconst_1; isub; invokestatic T.f; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              poll
              v1 = add.int v0, -1
              v2 = add.int v0, -2
              v3 = add.int v0, -3
              v4 = call.int T.f, v3
              return v4
        "#]],
    );
}

#[test]
fn a_synchronized_callee_locks_in_its_own_frame() {
    check_details(
        "
        class final T
        field x I
        method synchronized get ()I
            aload_0; getfield T.x; ireturn
        method f ()I
            aload_0; invokevirtual T.get; ireturn",
        None,
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.ref 0
              lock v0 (exception deoptimizes)
                  at T.get@0 {0: v0, monitor v0}
                  at T.f@1 {}
              v1 = load.int v0.x
              unlock v0
              return v1
        "#]],
    );
}

#[test]
fn a_callee_that_cannot_be_compiled_is_called() {
    check(
        "
        class T
        method hold ()V
            aload_0; monitorenter; return
        method f ()V
            aload_0; invokespecial T.hold; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              poll
              call T.hold, v0
              return
        "#]],
    );
}

#[test]
fn the_only_implementation_is_inlined_under_an_assumption() {
    let host = crate::testing::MockHost::new(
        "
        class T
        method size ()I
            iconst_4; ireturn
        method f ()I
            aload_0; invokevirtual T.size; ireturn",
    );
    let (graph, size) = (crate::testing::graph(&host, "T.f"), host.method_id("T.size"));
    let receiver = host.class_id("T");
    assert_eq!(graph.assumptions, [dewar_host::Assumption::UniqueTarget { receiver, declared: size, target: size }]);
    assert_eq!(graph.args(graph.terminator(graph.entry)).iter().map(|&arg| graph.as_const(arg)).next(), Some(Some(4)));
}

#[test]
fn unboxing_a_box_gives_its_value() {
    check(
        "
        class final java/lang/Integer
        field final value I
        method static native valueOf (I)Ljava/lang/Integer;
        class T
        method static f (I)I
            iload_0; invokestatic java/lang/Integer.valueOf; getfield java/lang/Integer.value; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              poll
              v1 = call.ref Integer.valueOf, v0
              return v0
        "#]],
    );
}

#[test]
fn three_receivers_that_all_inline_leave_no_call() {
    check(
        "
        interface Shape
        method abstract size ()I
        class Square implements Shape
        method size ()I
            iconst_4; ireturn
        class Triangle implements Shape
        method size ()I
            iconst_3; ireturn
        class Line implements Shape
        method size ()I
            iconst_1; ireturn
        class T
        method static f (LShape;)I
            aload_0; invokeinterface Shape.size @ Square=35 Triangle=33 Line=32; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              guard ne v0, null else null_check
              v1 = load.record v0.class
              branch eq v1, Square -> b1, b2
            b1:
              jump -> b5
            b2:
              branch eq v1, Triangle -> b3, b4
            b3:
              jump -> b5
            b4:
              guard eq v1, Line else type_guess
              jump -> b5
            b5: from b1, b3, b4
              v2 = phi.int 4, 3, 1
              return v2
        "#]],
    );
}
