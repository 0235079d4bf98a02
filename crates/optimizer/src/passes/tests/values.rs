//! Clean-up, value numbering, known tests and the reuse of loads.

use expect_test::expect;

use super::check;

#[test]
fn a_value_that_a_loop_only_passes_around_folds() {
    check(
        &[],
        "
        class T
        method static f (I)I
            iconst_3; istore_1
          head: iload_1; istore_1; iinc 0 -1; iload_0; ifgt head
            iload_1; iconst_3; if_icmpeq same; iconst_0; ireturn
          same: iload_1; iload_1; imul; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              jump -> b1
            b1: from b0, b3
              v1 = phi.int v0, v2
              v2 = add.int v1, -1
              branch le v2, 0 -> b2, b3
            b2:
              return 9
            b3:
              poll
              jump -> b1
        "#]],
    );
}

#[test]
fn an_unused_array_stays_only_if_its_length_may_be_negative() {
    check(
        &[],
        "
        class T
        method static f (I)V
            new T; pop; iconst_5; newarray int; pop; iload_0; newarray int; pop; return",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = new_array.ref int int[], v0
              return
        "#]],
    );
}

#[test]
fn a_counter_below_the_length_needs_no_range_check() {
    check(
        &[],
        "
        class T
        method static f ([I)V
            iconst_0; istore_1
          head: iload_1; aload_0; arraylength; if_icmpge done
            aload_0; iload_1; iconst_0; iastore; iinc 1 1; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              jump -> b1
            b1: from b0, b2
              v1 = phi.int 0, v4
              guard ne v0, null else null_check
              v2 = load.int v0.length
              branch lt v1, v2 -> b2, b3
            b2:
              v3 = decode.address v0
              store int v3[v1], 0
              v4 = add.int v1, 1
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn a_counter_that_runs_down_from_the_length_needs_none_either() {
    check(
        &[],
        "
        class T
        method static f ([I)V
            aload_0; arraylength; iconst_1; isub; istore_1
          head: iload_1; iflt done
            aload_0; iload_1; iconst_0; iastore; iinc 1 -1; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              guard ne v0, null else null_check
              v1 = load.int v0.length
              v2 = add.int v1, -1
              jump -> b1
            b1: from b0, b2
              v3 = phi.int v2, v5
              branch ge v3, 0 -> b2, b3
            b2:
              v4 = decode.address v0
              store int v4[v3], 0
              v5 = add.int v3, -1
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn a_counter_that_may_wrap_keeps_its_range_check() {
    check(
        &[],
        "
        class T
        method static f ([I)V
            iconst_0; istore_1
          head: iload_1; aload_0; arraylength; if_icmpge done
            aload_0; iload_1; iconst_0; iastore; iinc 1 100; goto head
          done: return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              jump -> b1
            b1: from b0, b2
              v1 = phi.int 0, v4
              guard ne v0, null else null_check
              v2 = load.int v0.length
              branch lt v1, v2 -> b2, b3
            b2:
              guard below v1, v2 else range_check
              v3 = decode.address v0
              store int v3[v1], 0
              v4 = add.int v1, 100
              poll
              jump -> b1
            b3:
              return
        "#]],
    );
}

#[test]
fn a_sum_is_compared_only_where_it_cannot_wrap() {
    check(
        &[],
        "
        class T
        method static f (II)I
            iload_0; iload_1; if_icmpge other
            iload_0; iconst_1; iadd; iload_1; if_icmpgt never
            iload_0; iconst_1; isub; iload_1; if_icmpge wrapped
            iconst_0; ireturn
          other: iconst_1; ireturn
          never: iconst_2; ireturn
          wrapped: iconst_3; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              branch lt v0, v1 -> b1, b4
            b1:
              v2 = add.int v0, -1
              branch lt v2, v1 -> b2, b3
            b2:
              return 0
            b3:
              return 3
            b4:
              return 1
        "#]],
    );
}

#[test]
fn a_cell_that_every_path_knows_becomes_a_phi() {
    check(
        &[],
        "
        class T
        field x B
        method f (I)I
            iload_1; ifeq other
            aload_0; iload_1; putfield T.x; goto join
          other: aload_0; iconst_2; putfield T.x
          join: aload_0; getfield T.x; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              branch ne v1, 0 -> b1, b2
            b1:
              store v0.x, v1
              jump -> b3
            b2:
              store v0.x, 2
              jump -> b3
            b3: from b1, b2
              v2 = phi.int v1, 2
              v3 = narrow.int byte v2
              return v3
        "#]],
    );
}

#[test]
fn a_load_is_reused_across_a_loop_that_does_not_write_it() {
    check(
        &[],
        "
        class T
        field x I
        field y I
        method f (LT;I)I
            aload_0; getfield T.x; aload_0; getfield T.y; iadd; istore_3
          head: aload_1; iload_3; putfield T.y; iinc 2 -1; iload_2; ifgt head
            aload_0; getfield T.x; aload_0; getfield T.y; iadd; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = parameter.int 2
              v3 = load.int v0.x
              v4 = load.int v0.y
              v5 = add.int v3, v4
              jump -> b1
            b1: from b0, b3
              v6 = phi.int v2, v7
              guard ne v1, null else null_check
              store v1.y, v5
              v7 = add.int v6, -1
              branch le v7, 0 -> b2, b3
            b2:
              v8 = load.int v0.y
              v9 = add.int v3, v8
              return v9
            b3:
              poll
              jump -> b1
        "#]],
    );
}

#[test]
fn a_card_is_dirtied_once_between_safepoints_and_zeros_are_not_written_twice() {
    check(
        &["fresh"],
        "
        class T
        field a LT;
        field b LT;
        method f (LT;)LT;
            aload_0; aload_1; putfield T.a; aload_0; aload_1; putfield T.b
            new T; astore_2; aload_2; aconst_null; putfield T.a
            aload_2; aload_1; putfield T.b; aload_2; aconst_null; putfield T.b
            aload_0; aload_2; putfield T.a; aload_2; areturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              store v0.a (card), v1
              store v0.b, v1
              v2 = new.ref T
              store v2.b, v1
              store v2.b, null
              store v0.a (card), v2
              return v2
        "#]],
    );
}

#[test]
fn a_mask_below_the_length_needs_no_range_check() {
    check(
        &[],
        "
        class T
        method static f ([II)I
            aload_0; arraylength; ifle empty
            aload_0; aload_0; arraylength; iconst_1; isub; iload_1; iand; iaload; ireturn
          empty: iconst_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              guard ne v0, null else null_check
              v2 = load.int v0.length
              branch gt v2, 0 -> b1, b2
            b1:
              v3 = add.int v2, -1
              v4 = and.int v3, v1
              anchor
              v5 = decode.address v0
              v6 = load.int int v5[v4]
              return v6
            b2:
              return 0
        "#]],
    );
}

#[test]
fn an_index_between_two_checked_ones_needs_none() {
    check(
        &[],
        "
        class T
        method static f ([BI)V
            aload_0; iload_1; iconst_0; bastore; aload_0; iload_1; iconst_2; iadd; iconst_0; bastore
            aload_0; iload_1; iconst_1; iadd; iconst_0; bastore; aload_0; iload_1; iconst_3; iadd; iconst_0; bastore; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.int 1
              guard ne v0, null else null_check
              v2 = load.int v0.length
              guard below v1, v2 else range_check
              store byte v0[v1], 0
              v3 = add.int v1, 2
              guard below v3, v2 else range_check
              store byte v0[v3], 0
              v4 = add.int v1, 1
              store byte v0[v4], 0
              v5 = add.int v1, 3
              guard below v5, v2 else range_check
              store byte v0[v5], 0
              return
        "#]],
    );
}

#[test]
fn a_remainder_is_worked_out_from_its_quotient() {
    let source = "class T\nmethod static f (II)I\n iload_0; iload_1; idiv; iload_0; iload_1; irem; ixor; ireturn";
    check(
        &[],
        source,
        expect![[r#"
        b0:
          v0 = parameter.int 0
          v1 = parameter.int 1
          guard ne v1, 0 else division_by_zero
          v2 = div.int v0, v1
          v3 = mul.int v2, v1
          v4 = sub.int v0, v3
          v5 = xor.int v2, v4
          return v5
    "#]],
    );
}
