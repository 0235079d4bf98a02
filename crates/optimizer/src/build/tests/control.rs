//! Branches, loops, subroutines and on-stack entry.

use expect_test::expect;

use super::{check, check_details};

#[test]
fn a_loop_has_phis_only_for_what_it_stores() {
    check(
        "
        class T
        method static f (II)I
            iconst_0; istore_2
          head: iload_2; iload_1; if_icmpge end
            iload_0; iload_2; iconst_1; imul; iconst_1; idiv; iadd; istore_0
            iinc 2 1; goto head
          end: iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              loop_entry
              jump -> b1
            b1: from b0, b2
              v2 = phi.int v0, v4
              v3 = phi.int 0, v5
              branch lt v3, v1 -> b2, b3
            b2:
              v4 = add.int v2, v3
              v5 = add.int v3, 1
              poll
              jump -> b1
            b3:
              return v2
        "#]],
    );
}

#[test]
fn a_branch_never_taken_is_a_guard_without_dead_locals() {
    check_details(
        "
        class T
        method static f (JII)I
            lload_0; lconst_0; lcmp; iflt rare @ 0 900
            iload_2; ireturn
          rare: iload_3; ireturn",
        None,
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.long 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              v3 = compare.int signed v0, 0L
              v4 = guard ge v0, 0L else unreached
                  at T.f@8 {3: v2}
              return v1
        "#]],
    );
}

#[test]
fn a_branch_whose_guard_has_failed_is_compiled() {
    check(
        "
        class T
        method static f (I)I
            iload_0; iflt rare @ 0 900
            iconst_1; ireturn
          rare: iconst_2 !Unreached; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              branch ge v0, 0 -> b1, b2
            b1:
              return 1
            b2:
              return 2
        "#]],
    );
}

#[test]
fn unreached_cases_share_a_trap() {
    check(
        "
        class T
        method static f (I)I
            iload_0; lookupswitch other 1=one 2=two 3=three 4=one @ 0 50 0 70 0
          one: iconst_1; ireturn
          two: iconst_2; ireturn
          three: iconst_3; ireturn
          other: iconst_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              switch {1: 1, 3: 2, 4: 1} v0 -> b1, b2, b3
            b1:
              deoptimize unreached
            b2:
              return 1
            b3:
              return 3
        "#]],
    );
}

#[test]
fn a_cycle_with_two_entries_gets_phis_at_each() {
    check(
        "
        class T
        method static f (II)I
            iload_1; ifeq second
          first: iinc 0 3
          second: iinc 0 -1; iload_0; iflt first
            iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              branch ne v1, 0 -> b1, b2
            b1:
              jump -> b6
            b2:
              jump -> b3
            b3: from b2, b6
              v2 = phi.int v0, v5
              v3 = add.int v2, -1
              branch ge v3, 0 -> b4, b5
            b4:
              return v3
            b5:
              jump -> b6
            b6: from b1, b5
              v4 = phi.int v0, v3
              v5 = add.int v4, 3
              poll
              jump -> b3
        "#]],
    );
}

#[test]
fn a_cycle_is_entered_where_only_its_other_entry_leads() {
    check(
        "
        class T
        method static f (I)I
            iconst_0; ifeq second
          first: iinc 0 3
          second: iinc 0 -1; iload_0; iflt first
            iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              jump -> b1
            b1: from b0, b3
              v1 = phi.int v0, v3
              v2 = add.int v1, -1
              branch ge v2, 0 -> b2, b3
            b2:
              return v2
            b3:
              v3 = add.int v1, 2
              poll
              jump -> b1
        "#]],
    );
}

#[test]
fn a_subroutine_is_copied_for_each_call() {
    check(
        "
        class T
        method static f (I)I
            jsr triple; iinc 0 1; jsr triple; iload_0; ireturn
          triple: astore_1; iload_0; iconst_3; imul; istore_0; ret 1",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = mul.int v0, 3
              v2 = add.int v1, 1
              v3 = mul.int v2, 3
              return v3
        "#]],
    );
}

#[test]
fn on_stack_entry_reads_live_locals_and_monitors() {
    check_details(
        "
        class T
        method static f (Ljava/lang/Object;D)D
            aload_0; dup; astore_3; monitorenter
          head: dload_1; dconst_1; dadd; dup2; dstore_1; dconst_0; dcmpg; iflt head
            aload_3; monitorexit; dload_1; dreturn",
        Some(4),
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.long 0
              v1 = load.double opaque double [v0 + 16]
              v2 = load.ref opaque reference [v0 + 56]
              v3 = load.ref opaque reference [v0 + 200]
              poll (exception deoptimizes)
                  at T.f@4 {1: v1, 3: v2, monitor v3}
              loop_entry
                  at T.f@4 {1: v1, 3: v2, monitor v3}
              jump -> b1
            b1: from b0, b3 frequency 2.000
              v4 = phi.double v1, v5
              v5 = add.double v4, 1.0
              v6 = compare.int nan_greater v5, 0.0
              branch not_float_lt v5, 0.0 -> b2, b3
            b2: frequency 1.000
              v7 = guard eq v2, v3 else intrinsic
                  at T.f@15 {1: v5, 12: v2, monitor v3}
              unlock v3
              return v5
            b3: frequency 1.000
              poll (exception deoptimizes)
                  at T.f@4 {1: v5, 3: v2, monitor v3}
              jump -> b1
        "#]],
    );
}

#[test]
fn on_stack_entry_at_an_inner_loop_leaves_the_nest_whole() {
    check_details(
        "
        class T
        method static f (II)I
          outer: iload_0; istore_1
          inner: iinc 1 -1; iload_1; ifgt inner
            iinc 0 -1; iload_0; ifgt outer
            iconst_0; ireturn",
        Some(2),
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.long 0
              v1 = load.int opaque int [v0 + 12]
              v2 = load.int opaque int [v0 + 28]
              poll
                  at T.f@2 {0: v1, 1: v2}
              loop_entry
                  at T.f@2 {0: v1, 1: v2}
              jump -> b1
            b1: from b0, b11 frequency 2.000
              v3 = phi.int v2, v4
              v4 = add.int v3, -1
              branch le v4, 0 -> b2, b11
            b2: frequency 1.000
              v5 = add.int v1, -1
              branch le v5, 0 -> b3, b4
            b3: frequency 0.500
              return 0
            b4: frequency 0.500
              loop_entry
                  at T.f@0 {0: v5}
              jump -> b5
            b5: from b4, b9 frequency 1.000
              v6 = phi.int v5, v9
              loop_entry
                  at T.f@2 {0: v6, 1: v6}
              jump -> b6
            b6: from b5, b10 frequency 2.000
              v7 = phi.int v6, v8
              v8 = add.int v7, -1
              branch le v8, 0 -> b7, b10
            b7: frequency 1.000
              v9 = add.int v6, -1
              branch le v9, 0 -> b8, b9
            b8: frequency 0.500
              return 0
            b9: frequency 0.500
              poll
                  at T.f@0 {0: v9}
              jump -> b5
            b10: frequency 1.000
              poll
                  at T.f@2 {0: v6, 1: v8}
              jump -> b6
            b11: frequency 1.000
              poll
                  at T.f@2 {0: v1, 1: v4}
              jump -> b1
        "#]],
    );
}

#[test]
fn on_stack_entry_needs_an_empty_stack() {
    let source = "
        class T
        method static f (I)J
            lconst_1
          head: iinc 0 -1; iload_0; ifgt head @ 900 0
            lreturn";
    assert_eq!(super::bailout(source, Some(1)), "on-stack entry with operands on the stack");
}
