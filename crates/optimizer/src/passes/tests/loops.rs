//! Invariant motion, range-check elimination, unrolling and polls.

use expect_test::expect;

use super::{check, check_unchanged};

#[test]
fn invariant_loads_follow_their_checks_out_of_the_loop() {
    check(
        &["hoist"],
        "
        class T
        field data [I
        field total J
        method f (II)V
          head: iload_1; ifle done @ 10 9000
            aload_0; aload_0; getfield T.total; aload_0; getfield T.data; iload_2; iaload; i2l; ladd; putfield T.total
            iinc 1 -1; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              v3 = load.long v0.total
              v4 = load.ref v0.data
              guard ne v4, null else loop_predicate
              v5 = load.int v4.length
              guard below v2, v5 else loop_predicate
              v6 = decode.address v4
              v7 = load.int int v6[v2]
              v8 = convert.long v7
              jump -> b1
            b1: from b0, b2
              v9 = phi.int v1, v12
              v10 = phi.long v3, v11
              branch gt v9, 0 -> b2, b3
            b2:
              v11 = add.long v10, v8
              store v0.total, v11
              v12 = add.int v9, -1
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn a_load_stays_behind_the_branch_that_makes_it_safe() {
    check_unchanged(
        &["hoist"],
        "
        class T
        field x I
        method static f (LT;I)I
          head: aload_0; ifnull next @ 100 9000; iload_1; aload_0; getfield T.x; isub; istore_1
          next: iinc 1 -1; iload_1; ifgt head @ 9000 10
            iload_1; ireturn",
    );
}

#[test]
fn a_loop_whose_predicate_has_failed_gets_none() {
    check(
        &["hoist", "ranges"],
        "
        class T
        method static f ([III)V
          head: iload_1 !LoopPredicate; iload_2; if_icmpge done @ 10 9000
            aload_0; iload_1; iconst_0; iastore; iinc 1 1; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              v3 = decode.address v0
              jump -> b1
            b1: from b0, b2
              v4 = phi.int v1, v6
              branch lt v4, v2 -> b2, b3
            b2:
              guard ne v0, null else null_check
              v5 = load.int v0.length
              guard below v4, v5 else range_check
              store int v3[v4], 0
              v6 = add.int v4, 1
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn an_index_from_zero_takes_one_predicate() {
    check(
        &["hoist", "ranges"],
        "
        class T
        method static f ([II)V
            iconst_0; istore_2
          head: iload_2; iload_1; if_icmpge done @ 10 9000
            aload_0; iload_2; iconst_0; iastore; iinc 2 1; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              guard ne v0, null else loop_predicate
              v2 = load.int v0.length
              v3 = decode.address v0
              v4 = convert.long v1
              v5 = add.long v4, -1L
              v6 = convert.long v2
              guard lt v5, v6 else loop_predicate
              jump -> b1
            b1: from b0, b2
              v7 = phi.int 0, v8
              branch lt v7, v1 -> b2, b3
            b2:
              store int v3[v7], 0
              v8 = add.int v7, 1
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn predicates_pass_when_the_loop_makes_no_trip() {
    check(
        &["hoist", "ranges"],
        "
        class T
        method static f ([III)I
            iconst_0; istore_3
          head: iload_1; iload_2; if_icmpge done @ 10 9000 
            iload_3; aload_0; iload_1; iaload; iadd; istore_3; iinc 1 1; goto head
          done: iload_3; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              guard ne v0, null else loop_predicate
              v3 = load.int v0.length
              v4 = decode.address v0
              v5 = convert.long v1
              v6 = convert.long v2
              v7 = sub.long v6, v5
              v8 = add.long v7, -1L
              v9 = zero_extend.long v1
              v10 = convert.long v3
              v11 = select.long ge v8, 0L, v8, -17179869184L
              v12 = add.long v9, v11
              guard lt v12, v10 else loop_predicate
              jump -> b1
            b1: from b0, b2
              v13 = phi.int v1, v17
              v14 = phi.int 0, v16
              branch lt v13, v2 -> b2, b3
            b2:
              anchor
              v15 = load.int int v4[v13]
              v16 = add.int v14, v15
              v17 = add.int v13, 1
              poll
              jump -> b1
            b3:
              return v14
        "#]],
    );
}

#[test]
fn a_long_stride_must_not_carry_the_counter_past_the_largest_int() {
    check(
        &["hoist", "ranges"],
        "
        class T
        method static f ([II)V
            iconst_0; istore_2
          head: iload_2; iload_1; if_icmpgt done @ 10 9000
            aload_0; iload_2; iconst_1; iadd; iconst_0; iastore; iinc 2 4; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              guard ne v0, null else loop_predicate
              v2 = load.int v0.length
              v3 = decode.address v0
              guard le v1, 2147483643 else loop_predicate
              v4 = convert.long v1
              v5 = add.long v4, 4L
              v6 = shr.long v5, 2
              v7 = add.long v6, -1L
              v8 = convert.long v2
              v9 = shl.long v7, 2
              v10 = add.long v9, 1L
              guard lt v10, v8 else loop_predicate
              jump -> b1
            b1: from b0, b2
              v11 = phi.int 0, v13
              branch le v11, v1 -> b2, b3
            b2:
              v12 = add.int v11, 1
              store int v3[v12], 0
              v13 = add.int v11, 4
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn a_main_loop_makes_several_trips_for_one_poll() {
    check(
        &["unroll"],
        "
        class T
        method static f (II)I
          head: iload_0; iload_1; if_icmpge done @ 10 9000
            iload_0; putstatic T.last; iinc 0 1; goto head
          done: iload_0; ireturn
        field static last I",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              v2 = max.int v1, -2147483645
              v3 = add.int v2, -3
              jump -> b1
            b1: from b0, b2
              v4 = phi.int v0, v8
              branch lt v4, v3 -> b2, b3
            b2:
              store T.last, v4
              v5 = add.int v4, 1
              store T.last, v5
              v6 = add.int v4, 2
              store T.last, v6
              v7 = add.int v4, 3
              store T.last, v7
              v8 = add.int v4, 4
              poll
              jump -> b1
            b3:
              jump -> b4
            b4: from b3, b5
              v9 = phi.int v4, v10
              branch lt v9, v1 -> b5, b6
            b5:
              store T.last, v9
              v10 = add.int v9, 1
              jump -> b4
            b6:
              return v9
        "#]],
    );
}

#[test]
fn a_loop_of_a_few_known_trips_disappears() {
    check(
        &["flatten"],
        "
        class T
        method static f (I)I
            iconst_0; istore_1
          head: iload_1; iconst_3; if_icmpge done @ 100 300
            iload_0; iload_0; imul; iload_1; iadd; istore_0; iinc 1 1; goto head
          done: iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = mul.int v0, v0
              v2 = mul.int v1, v1
              v3 = add.int v2, 1
              v4 = mul.int v3, v3
              v5 = add.int v4, 2
              return v5
        "#]],
    );
}

#[test]
fn a_short_loop_does_not_poll() {
    check(
        &["polls"],
        "
        class T
        method static f (I)I
            iload_0; bipush 127; iand; istore_1
          head: iload_1; ifle done
            iload_0; iload_0; imul; istore_0; iinc 1 -1; goto head
          done: iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = and.int v0, 127
              jump -> b1
            b1: from b0, b2
              v2 = phi.int v0, v4
              v3 = phi.int v1, v5
              branch gt v3, 0 -> b2, b3
            b2:
              v4 = mul.int v2, v2
              v5 = add.int v3, -1
              jump -> b1
            b3:
              return v2
        "#]],
    );
}

#[test]
fn a_copy_that_leaves_early_hands_its_trip_to_the_original() {
    check(
        &["unroll"],
        "
        class T
        method static f (II)I
          head: iload_0; iload_1; if_icmpge done @ 500 15000
            iload_0; iload_0; imul; iload_1; if_icmpeq done @ 500 14500; iinc 0 1; goto head
          done: iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              v2 = max.int v1, -2147483647
              v3 = add.int v2, -1
              jump -> b1
            b1: from b0, b4
              v4 = phi.int v0, v8
              branch lt v4, v3 -> b2, b7
            b2:
              v5 = mul.int v4, v4
              branch ne v5, v1 -> b3, b6
            b3:
              v6 = add.int v4, 1
              v7 = mul.int v6, v6
              branch ne v7, v1 -> b4, b5
            b4:
              v8 = add.int v4, 2
              poll
              jump -> b1
            b5:
              jump -> b8
            b6:
              jump -> b8
            b7:
              jump -> b8
            b8: from b7, b6, b5
              v9 = phi.int v4, v4, v6
              jump -> b9
            b9: from b8, b11
              v10 = phi.int v9, v12
              branch lt v10, v1 -> b10, b13
            b10:
              v11 = mul.int v10, v10
              branch ne v11, v1 -> b11, b12
            b11:
              v12 = add.int v10, 1
              poll
              jump -> b9
            b12:
              jump -> b14
            b13:
              jump -> b14
            b14: from b13, b12
              return v10
        "#]],
    );
}

#[test]
fn an_invariant_branch_chooses_between_two_main_loops() {
    check(
        &["unswitch"],
        "
        class T
        method static f (III)I
          head: iload_0; ifle done @ 10 9000
            iload_1; ifeq other @ 4000 5000; iload_2; iload_2; imul; istore_2; goto next
          other: iload_2; iload_0; ixor; istore_2
          next: iinc 0 -1; goto head
          done: iload_2; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              branch ne v1, 0 -> b1, b5
            b1:
              jump -> b2
            b2: from b1, b3
              v3 = phi.int v0, v6
              v4 = phi.int v2, v5
              branch gt v3, 0 -> b3, b4
            b3:
              v5 = mul.int v4, v4
              v6 = add.int v3, -1
              poll
              jump -> b2
            b4:
              jump -> b9
            b5:
              jump -> b6
            b6: from b5, b7
              v7 = phi.int v0, v10
              v8 = phi.int v2, v9
              branch gt v7, 0 -> b7, b8
            b7:
              v9 = xor.int v8, v7
              v10 = add.int v7, -1
              poll
              jump -> b6
            b8:
              jump -> b9
            b9: from b4, b8
              v11 = phi.int v3, v7
              v12 = phi.int v4, v8
              jump -> b10
            b10: from b9, b14
              v13 = phi.int v11, v18
              v14 = phi.int v12, v17
              branch gt v13, 0 -> b11, b15
            b11:
              branch ne v1, 0 -> b12, b13
            b12:
              v15 = mul.int v14, v14
              jump -> b14
            b13:
              v16 = xor.int v14, v13
              jump -> b14
            b14: from b12, b13
              v17 = phi.int v15, v16
              v18 = add.int v13, -1
              jump -> b10
            b15:
              return v14
        "#]],
    );
}

#[test]
fn a_load_whose_check_follows_from_others_in_the_loop_leaves_with_them() {
    check(
        &["hoist"],
        "
        class T
        method static f ([III)I
            iload_1; iconst_1; iadd; istore_3; iload_1; iconst_2; iadd; istore 4
          head: aload_0; iload_1; iaload; aload_0; iload 4; iaload; iadd; aload_0; iload_3; iaload; iadd
            iload_2; imul; dup; istore_2; ifgt head @ 9000 10
            iload_2; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              v3 = add.int v1, 1
              v4 = add.int v1, 2
              guard ne v0, null else loop_predicate
              v5 = load.int v0.length
              guard below v1, v5 else loop_predicate
              v6 = decode.address v0
              v7 = load.int int v6[v1]
              guard below v4, v5 else loop_predicate
              v8 = load.int int v6[v4]
              v9 = add.int v7, v8
              anchor
              v10 = load.int int v6[v3]
              v11 = add.int v9, v10
              jump -> b1
            b1: from b0, b3
              v12 = phi.int v2, v13
              v13 = mul.int v11, v12
              branch le v13, 0 -> b2, b3
            b2:
              return v13
            b3:
              poll
              jump -> b1
        "#]],
    );
}

#[test]
fn a_long_counter_is_kept_near_zero_so_that_its_checks_can_move() {
    let source = "class T
        method static f ([IJ)V
          lconst_0; lstore_3
          head: lload_3; lload_1; lcmp; ifge done @ 10 9000
            aload_0; lload_3; l2i; iconst_1; iastore
            lload_3; lconst_1; ladd; lstore_3; goto head
          done: return";
    check(
        &["hoist", "ranges"],
        source,
        expect![[r#"
        b0:
          v0 = parameter.ref 0
          v1 = parameter.long 1
          guard ne v0, null else loop_predicate
          v2 = load.int v0.length
          v3 = decode.address v0
          guard ge v1, -1099511627776L else loop_predicate
          guard le v1, 1099511627776L else loop_predicate
          v4 = select.long ge v1, 0L, v1, -1L
          v5 = add.long v4, -1L
          v6 = convert.long v2
          guard lt v5, v6 else loop_predicate
          jump -> b1
        b1: from b0, b2
          v7 = phi.long 0L, v9
          branch lt v7, v1 -> b2, b3
        b2:
          v8 = convert.int v7
          store int v3[v8], 1
          v9 = add.long v7, 1L
          poll
          jump -> b1
        b3:
          return
    "#]],
    );
}

#[test]
fn a_wide_element_is_read_only_below_the_cast_of_an_array_of_references() {
    check(
        &["hoist"],
        "
        class T
        method static f ([Ljava/lang/Object;IIJ)J
          head: aload_0; arraylength; pop; iload_1; iconst_1; iand; ifeq next @ 4500 4500
            aload_0; checkcast [J; iload_2; laload; lload_3; ladd; lstore_3
          next: iinc 1 -1; iload_1; ifgt head @ 9000 10
            lload_3; lreturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              v2 = parameter.int 2
              v3 = parameter.long 3
              guard ne v0, null else loop_predicate
              v4 = load.int v0.length
              v5 = load.record v0.class
              guard below v2, v4 else range_check
              v6 = decode.address v0
              jump -> b1
            b1: from b0, b6
              v7 = phi.int v1, v13
              v8 = phi.long v3, v12
              v9 = and.int v7, 1
              branch ne v9, 0 -> b2, b3
            b2:
              guard eq v5, long[] else class_cast
              v10 = load.long long v6[v2]
              v11 = add.long v10, v8
              jump -> b4
            b3:
              jump -> b4
            b4: from b3, b2
              v12 = phi.long v8, v11
              v13 = add.int v7, -1
              branch le v13, 0 -> b5, b6
            b5:
              return v12
            b6:
              poll
              jump -> b1
        "#]],
    );
}
