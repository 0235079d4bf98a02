//! Fields, arrays, and the checks that they imply.

use expect_test::expect;

use super::{check, check_details};

#[test]
fn loads_are_reused_until_a_call_or_a_volatile_access() {
    check(
        "
        class T
        field x I
        field volatile y I
        method static native g ()V
        method f ()I
            aload_0; getfield T.x; aload_0; getfield T.x; iadd
            invokestatic T.g; aload_0; getfield T.x; iadd
            aload_0; getfield T.y; iadd; aload_0; getfield T.x; iadd; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              poll
              v1 = load.int v0.x
              v2 = add.int v1, v1
              call T.g
              v3 = load.int v0.x
              v4 = add.int v2, v3
              v5 = load.int ordered v0.y
              v6 = add.int v4, v5
              v7 = load.int v0.x
              v8 = add.int v6, v7
              return v8
        "#]],
    );
}

#[test]
fn a_store_is_forwarded_and_ends_the_reuse_of_its_aliases() {
    check(
        "
        class T
        field x I
        method f (LT;)I
            aload_0; getfield T.x; aload_1; iconst_5; putfield T.x
            aload_1; getfield T.x; iadd; aload_0; getfield T.x; iadd; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = load.int v0.x
              guard ne v1, null else null_check
              store v1.x, 5
              v3 = add.int v2, 5
              v4 = load.int v0.x
              v5 = add.int v3, v4
              return v5
        "#]],
    );
}

#[test]
fn an_array_access_is_checked_once_and_pinned() {
    check_details(
        "
        class T
        method static f ([II)V
            aload_0; iload_1; dup2; iaload; iconst_1; iadd; iastore; return",
        None,
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.ref 0
              v1 = parameter.int 1
              v2 = guard ne v0, null else null_check
                  at T.f@3 {12: v0, 13: v1, 14: v0, 15: v1}
              v3 = load.int v0.length after v2
              v4 = guard below v1, v3 else range_check
                  at T.f@3 {12: v0, 13: v1, 14: v0, 15: v1}
              v5 = decode.address v0
              v6 = load.int int v5[v1] after v2, v4
              v7 = add.int v6, 1
              store int v5[v1], v7
              return
        "#]],
    );
}

#[test]
fn a_store_into_a_new_object_needs_no_card_before_a_safepoint() {
    check(
        "
        class T
        field next LT;
        method static f (LT;)V
            new T; dup; aload_0; putfield T.next
            dup; new T; putfield T.next; pop; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = new.ref T
              store v1.next, v0
              v2 = new.ref T
              store v1.next (card), v2
              return
        "#]],
    );
}

#[test]
fn a_boolean_array_keeps_one_bit() {
    check(
        "
        class T
        method static f ([Z[BI)V
            aload_0; iconst_0; iload_2; bastore
            aload_1; iconst_0; iload_2; i2b; bastore; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = parameter.int 2
              guard ne v0, null else null_check
              v3 = load.int v0.length
              guard ne v3, 0 else range_check
              v4 = and.int v2, 1
              store byte v0[0], v4
              v5 = narrow.int byte v2
              guard ne v1, null else null_check
              v6 = load.int v1.length
              guard ne v6, 0 else range_check
              store byte v1[0], v2
              return
        "#]],
    );
}

#[test]
fn a_store_check_guesses_the_declared_class_until_that_fails() {
    check(
        "
        class T
        method static f ([LT;[LT;LT;)V
            aload_0; iconst_0; aload_2; aastore
            aload_1; iconst_0; aload_2; aastore !TypeGuess; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = parameter.ref 2
              guard ne v0, null else null_check
              v3 = load.int v0.length
              guard ne v3, 0 else range_check
              v4 = load.record v0.class
              guard eq v4, T[] else type_guess
              v5 = decode.address v0
              store reference v5[0] (card), v2
              guard ne v1, null else null_check
              v6 = load.int v1.length
              guard ne v6, 0 else range_check
              v7 = load.record v1.class
              v8 = load.record int [v7 + 36]
              branch eq v2, null -> b1, b2
            b1:
              jump -> b3
            b2:
              anchor
              v9 = load.record v2.class
              guard subtype v9, v8 else class_cast
              jump -> b3
            b3: from b1, b2
              v10 = decode.address v1
              store reference v10[0] (card), v2
              return
        "#]],
    );
}

#[test]
fn instanceof_spares_the_cast_after_it() {
    check_details(
        "
        class T
        field x I
        method static f (Ljava/lang/Object;)I
            aload_0; instanceof T; ifeq no
            aload_0; checkcast T; getfield T.x; ireturn
          no: iconst_0; ireturn",
        None,
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.ref 0
              branch eq v0, null -> b1, b2
            b1: frequency 0.091
              jump -> b5
            b2: frequency 0.909
              v1 = anchor
              v2 = load.record v0.class after v1
              branch subtype v2, T -> b3, b4
            b3: frequency 0.455
              v3 = anchor
              v4 = load.int v0.x after v1, v3
              return v4
            b4: frequency 0.455
              jump -> b5
            b5: from b1, b4 frequency 0.545
              return 0
        "#]],
    );
}

#[test]
fn an_uninitialized_class_has_one_barrier() {
    check(
        "
        class uninitialized Late
        field static count I
        class T
        field static final STEP I = 10
        method static f ()V
            getstatic Late.count; getstatic T.STEP; iadd; putstatic Late.count; return",
        expect![[r#"
            b0:
              anchor
              v0 = load.int ordered boolean [Late + 80]
              branch ne v0, 4 -> b1, b2
            b1:
              call_helper initialize Late
              jump -> b3
            b2:
              jump -> b3
            b3: from b1, b2
              anchor
              v1 = load.int Late.count
              v2 = add.int v1, 10
              store Late.count, v2
              return
        "#]],
    );
}

#[test]
fn what_is_unresolved_traps_unless_it_is_a_test_of_null() {
    check(
        "
        class T
        method static f (Ljava/lang/Object;)I
            aload_0; checkcast Missing; getfield Missing.x:I; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              guard eq v0, null else unresolved
              deoptimize unresolved
        "#]],
    );
}

#[test]
fn an_array_of_interfaces_is_checked_before_it_is_trusted() {
    check(
        "
        interface Shape
        class T
        method static f ([LShape;LShape;)V
            aload_0; iconst_0; aload_1; aastore; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              guard ne v0, null else null_check
              v2 = load.int v0.length
              guard ne v2, 0 else range_check
              v3 = load.record v0.class
              guard eq v3, Shape[] else type_guess
              branch eq v1, null -> b1, b2
            b1:
              jump -> b3
            b2:
              anchor
              v4 = load.record v1.class
              guard subtype v4, Shape else class_cast
              jump -> b3
            b3: from b1, b2
              v5 = decode.address v0
              store reference v5[0] (card), v1
              return
        "#]],
    );
}

#[test]
fn a_volatile_store_needs_no_fence_until_its_object_is_shared() {
    check(
        "
        class T
        field volatile x I
        field static shared LT;
        method static f (I)V
            new T; dup; iload_0; putfield T.x
            dup; putstatic T.shared
            iload_0; putfield T.x; return",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = new.ref T
              store v1.x, v0
              store T.shared (card), v1
              store volatile v1.x, v0
              return
        "#]],
    );
}
