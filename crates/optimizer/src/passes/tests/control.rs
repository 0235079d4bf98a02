//! Jump threading, if-conversion and sinking.

use expect_test::expect;

use super::{check, check_unchanged};

#[test]
fn paths_that_settle_a_branch_skip_it() {
    check(
        &["threading"],
        "
        class T
        method static f (II)I
            iconst_0; istore_2; iload_0; ifle test; iload_1; ifle test; iconst_1; istore_2
          test: iload_2; ifeq no; iload_0; ireturn
          no: iload_1; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              branch gt v0, 0 -> b1, b4
            b1:
              branch gt v1, 0 -> b2, b3
            b2:
              return v0
            b3:
              jump -> b5
            b4:
              jump -> b5
            b5: from b4, b3
              return v1
        "#]],
    );
}

#[test]
fn a_phi_moves_to_the_side_that_uses_it() {
    check(
        &["threading"],
        "
        class T
        field x I
        method static f (LT;I)I
            iload_1; ifne test; aconst_null; astore_0
          test: aload_0; ifnull none; aload_0; getfield T.x; ireturn
          none: iconst_m1; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              branch eq v1, 0 -> b1, b2
            b1:
              jump -> b5
            b2:
              branch ne v0, null -> b3, b4
            b3:
              anchor
              v2 = load.int v0.x
              return v2
            b4:
              jump -> b5
            b5: from b4, b1
              return -1
        "#]],
    );
}

#[test]
fn a_phi_that_both_sides_use_stays() {
    check_unchanged(
        &["threading"],
        "
        class T
        method static f (II)I
            iload_1; ifne test; iconst_5; istore_0
          test: iload_0; iflt negative; iload_0; ireturn
          negative: iload_0; ineg; ireturn",
    );
}

#[test]
fn an_unpredictable_branch_becomes_a_select() {
    check(
        &["selects"],
        "
        class T
        method static f (II)I
            iload_0; ifeq join @ 500 400; iinc 1 7
          join: iload_1; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              v2 = add.int v1, 7
              v3 = select.int ne v0, 0, v2, v1
              return v3
        "#]],
    );
}

#[test]
fn a_predictable_branch_stays() {
    check_unchanged(
        &["selects"],
        "
        class T
        method static f (II)I
            iload_0; ifeq join @ 10 900; iinc 1 7
          join: iload_1; ireturn",
    );
}

#[test]
fn a_branch_that_picks_the_larger_becomes_a_maximum() {
    check(
        &["selects"],
        "
        class T
        method static f (II)I
            iload_0; iload_1; if_icmple join @ 9000 1; iload_0; istore_1
          join: iload_1; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              v2 = max.int v0, v1
              return v2
        "#]],
    );
}

#[test]
fn a_division_is_never_speculated() {
    check_unchanged(
        &["selects"],
        "
        class T
        method static f (II)I
            iload_0; ifeq join @ 500 500; iload_1; iload_0; idiv; istore_1
          join: iload_1; ireturn",
    );
}

#[test]
fn a_value_sinks_to_its_cold_use() {
    check(
        &["sink"],
        "
        class T
        method static f (II)I
            iload_0; iload_1; imul; iconst_3; iadd; istore_2
            iload_0; ifeq cold @ 10 900; iload_1; ireturn
          cold: iload_2; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              branch ne v0, 0 -> b1, b2
            b1:
              return v1
            b2:
              v2 = mul.int v0, v1
              v3 = add.int v2, 3
              return v3
        "#]],
    );
}

#[test]
fn a_guard_on_a_merged_truth_becomes_a_guard_on_its_cause() {
    check(
        &["split"],
        "
        class T
        method static f (I)I
            iconst_0; istore_1; iload_0; ifle test; iconst_1; istore_1
          test: iload_1; ifeq never @ 0 900; iload_0; ireturn
          never: iconst_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              guard gt v0, 0 else unreached
              return v0
        "#]],
    );
}
