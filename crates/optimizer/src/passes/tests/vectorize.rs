//! Vectorization.

use expect_test::expect;

use super::{check, check_unchanged};

const PASSES: &[&str] = &["hoist", "ranges", "vectorize"];

/// A loop of `body` for local 3 from 1 up to the length of local 0. `signature` must leave local 3 free.
fn counted(signature: &str, body: &str, end: &str) -> String {
    format!(
        "class T
        method static f {signature}
          iconst_1; istore_3
          head: iload_3; aload_0; arraylength; if_icmpge done @ 10 9000
            {body}
            iinc 3 1; goto head
          done: {end}"
    )
}

fn check_stays_scalar(source: &str) {
    assert_eq!(super::optimized(source, PASSES, false), super::optimized(source, &PASSES[..2], false));
}

#[test]
fn a_map_runs_in_strips_unless_its_arrays_overlap_closely() {
    let body = "aload_0; iload_3; aload_1; iload_3; iload_2; iadd; iaload; iload_2; iadd; iastore";
    check(
        PASSES,
        &counted("([I[II)V", body, "return"),
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = parameter.int 2
              guard ne v0, null else loop_predicate
              v3 = load.int v0.length
              guard ne v1, null else loop_predicate
              v4 = load.int v1.length
              v5 = decode.address v1
              v6 = decode.address v0
              v7 = convert.long v3
              v8 = add.long v7, -2L
              v9 = add.int v2, 1
              v10 = zero_extend.long v9
              v11 = convert.long v4
              v12 = select.long ge v8, 0L, v8, -17179869184L
              v13 = add.long v10, v12
              guard lt v13, v11 else loop_predicate
              v14 = add.long v7, -1L
              v15 = max.long v14, 0L
              v16 = and.long v15, -8L
              v17 = sub.int 1, v9
              v18 = add.int v17, -1
              v19 = select.long below v18, 7, 0L, v16
              v20 = select.long eq v1, v0, v19, v16
              jump -> b1
            b1: from b0, b2
              v21 = phi.int 1, v28
              v22 = phi.long v20, v29
              branch gt v22, 0L -> b2, b3
            b2:
              v23 = min.long v22, 16384L
              v24 = add.int v21, v2
              v25 = address_of.long int v5[v24]
              v26 = address_of.long int v6[v21]
              kernel v23, v25, v26, v2
                  x0 = #3
                  x0 = punpckldq x0, x0
                  x0 = pbroadcastq x0
                  for each 8 trips:
                    x1 = [#1]:4
                    x1 = paddd x1, x0
                    [#2]:4 = x1
              v27 = convert.int v23
              v28 = add.int v21, v27
              v29 = sub.long v22, v23
              poll
              jump -> b1
            b3:
              jump -> b4
            b4: from b3, b5
              v30 = phi.int v21, v34
              branch lt v30, v3 -> b5, b6
            b5:
              v31 = add.int v30, v2
              anchor
              v32 = load.int int v5[v31]
              v33 = add.int v32, v2
              store int v6[v30], v33
              v34 = add.int v30, 1
              poll
              jump -> b4
            b6:
              return
        "#]],
    );
}

#[test]
fn each_lane_gathers_its_share_of_a_reduction() {
    let body = "lload_1; aload_0; iload_3; iaload; i2l; ladd; lstore_1";
    check(
        PASSES,
        &counted("([IJ)J", body, "lload_1; lreturn"),
        expect![[r#"
        b0:
          v0 = parameter.ref 0
          v1 = parameter.long 1
          guard ne v0, null else loop_predicate
          v2 = load.int v0.length
          v3 = decode.address v0
          v4 = convert.long v2
          v5 = add.long v4, -1L
          v6 = max.long v5, 0L
          v7 = and.long v6, -4L
          jump -> b1
        b1: from b0, b2
          v8 = phi.long v1, v14
          v9 = phi.int 1, v16
          v10 = phi.long v7, v17
          branch gt v10, 0L -> b2, b3
        b2:
          v11 = min.long v10, 16384L
          v12 = address_of.long int v3[v9]
          kernel v11, v12
              x0 = 0x0
              x0 = pbroadcastq x0
              x0 = movaps x0
              for each 4 trips:
                x1 = [#1]:4
                x1 = pmovsxdq x1
                x0 = paddq x0, x1
              x1 = extracti128 x0, 1
              x0 = paddq x0, x1
              x1 = pshufd x0, 14
              x0 = paddq x0, x1
              yield x0
          v13 = kernel_result.long
          v14 = add.long v8, v13
          v15 = convert.int v11
          v16 = add.int v9, v15
          v17 = sub.long v10, v11
          poll
          jump -> b1
        b3:
          jump -> b4
        b4: from b3, b5
          v18 = phi.long v8, v22
          v19 = phi.int v9, v23
          branch lt v19, v2 -> b5, b6
        b5:
          anchor
          v20 = load.int int v3[v19]
          v21 = convert.long v20
          v22 = add.long v18, v21
          v23 = add.int v19, 1
          poll
          jump -> b4
        b6:
          return v18
    "#]],
    );
}

#[test]
fn a_float_sum_keeps_its_order() {
    let body = "dload_1; aload_0; iload_3; daload; dup2; dup2; dmul; dup2; dadd; ddiv; dneg; dadd; dstore_1";
    check(
        PASSES,
        &counted("([DD)D", body, "dload_1; dreturn"),
        expect![[r#"
        b0:
          v0 = parameter.ref 0
          v1 = parameter.double 1
          guard ne v0, null else loop_predicate
          v2 = load.int v0.length
          v3 = decode.address v0
          v4 = convert.long v2
          v5 = add.long v4, -1L
          v6 = max.long v5, 0L
          v7 = and.long v6, -4L
          jump -> b1
        b1: from b0, b2
          v8 = phi.double v1, v13
          v9 = phi.int 1, v15
          v10 = phi.long v7, v16
          branch gt v10, 0L -> b2, b3
        b2:
          v11 = min.long v10, 16384L
          v12 = address_of.long double v3[v9]
          kernel v11, v8, v12
              x0 = #1
              x1 = 0x8000000000000000
              x0 = movaps x0
              x1 = pbroadcastq x1
              for each 4 trips:
                x2 = [#2]:8
                x3 = mulpd x2, x2
                x3 = addpd x3, x3
                x2 = divpd x2, x3
                x2 = pxor x2, x1
                x0 = addsd x0, x2
                x3 = pshufd x2, 14
                x0 = addsd x0, x3
                x2 = extracti128 x2, 1
                x0 = addsd x0, x2
                x2 = pshufd x2, 14
                x0 = addsd x0, x2
              yield x0
          v13 = kernel_result.double
          v14 = convert.int v11
          v15 = add.int v9, v14
          v16 = sub.long v10, v11
          poll
          jump -> b1
        b3:
          jump -> b4
        b4: from b3, b5
          v17 = phi.double v8, v24
          v18 = phi.int v9, v25
          branch lt v18, v2 -> b5, b6
        b5:
          anchor
          v19 = load.double double v3[v18]
          v20 = mul.double v19, v19
          v21 = add.double v20, v20
          v22 = div.double v19, v21
          v23 = neg.double v22
          v24 = add.double v17, v23
          v25 = add.int v18, 1
          poll
          jump -> b4
        b6:
          return v17
    "#]],
    );
    check_stays_scalar(&counted("([DD)D", "dload_1; aload_0; iload_3; daload; dadd; dstore_1", "dload_1; dreturn"));
}

#[test]
fn a_trip_that_needs_the_one_before_stays_scalar() {
    let running_total = "aload_0; iload_3; iload_1; aload_0; iload_3; iaload; iadd; dup; istore_1; iastore";
    let hash = "iload_1; iconst_5; imul; aload_0; iload_3; iaload; iadd; istore_1";
    let smear = "aload_0; iload_3; aload_0; iload_3; iconst_1; isub; iaload; iastore";
    for body in [running_total, hash, smear] {
        check_stays_scalar(&counted("([II)I", body, "iload_1; ireturn"));
    }
}

#[test]
fn a_loop_that_may_end_early_stays_scalar() {
    let clear = "aload_0; iload_3; iconst_0; iastore";
    check_stays_scalar(&counted("([I)V", &format!("aload_0; iload_3; iaload; iflt done @ 5 9000; {clear}"), "return"));
    let checked = "aload_1; iload_3; iconst_0; iastore";
    check_unchanged(&["vectorize"], &counted("([I[I)V", checked, "return"));
}
