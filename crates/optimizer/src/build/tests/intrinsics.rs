//! Intrinsics, and their ways back to the method itself.

use expect_test::expect;

use super::check;

#[test]
fn exact_arithmetic_guards_against_overflow() {
    check(
        "
        class java/lang/Math
        method static native addExact (II)I
        class T
        method static f (II)I
            iload_0; iload_1; invokestatic java/lang/Math.addExact; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              guard add_fits v0, v1 else intrinsic
              v2 = add.int v0, v1
              return v2
        "#]],
    );
}

#[test]
fn an_intrinsic_that_has_failed_branches_to_the_method() {
    check(
        "
        class java/lang/Math
        method static native addExact (II)I
        class T
        method static f (II)I
            iload_0; iload_1; invokestatic java/lang/Math.addExact !Intrinsic; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              poll
              branch add_overflows v0, v1 -> b1, b2
            b1:
              v2 = call.int Math.addExact, v0, v1
              jump -> b3
            b2:
              v3 = add.int v0, v1
              jump -> b3
            b3: from b2, b1
              v4 = phi.int v3, v2
              return v4
        "#]],
    );
}

#[test]
fn a_class_comparison_needs_no_mirror() {
    check(
        "
        class T
        method static f (Ljava/lang/Object;)Z
            aload_0; invokevirtual java/lang/Object.getClass; ldc T; if_acmpne no
            iconst_1; ireturn
          no: iconst_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              guard ne v0, null else null_check
              v1 = load.record v0.class
              v2 = load.ref reference [v1 + 32]
              branch eq v1, T -> b1, b2
            b1:
              return 1
            b2:
              return 0
        "#]],
    );
}

#[test]
fn arraycopy_checks_everything_before_it_copies() {
    check(
        "
        class java/lang/System
        method static native arraycopy (Ljava/lang/Object;ILjava/lang/Object;II)V
        class T
        method static f ([ILjava/lang/Object;II)V
            aload_0; iload_2; aload_1; iconst_0; iload_3; invokestatic java/lang/System.arraycopy; return",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = parameter.int 2
              v3 = parameter.int 3
              guard ne v0, null else intrinsic
              guard ne v1, null else intrinsic
              v4 = load.record v1.class
              guard eq v4, int[] else intrinsic
              v5 = or.int v3, v2
              guard ge v5, 0 else intrinsic
              v6 = add.int v2, v3
              v7 = load.int v0.length
              guard below_eq v6, v7 else intrinsic
              v8 = load.int v1.length
              guard below_eq v3, v8 else intrinsic
              v9 = zero_extend.long v3
              v10 = shl.long v9, 2
              v11 = decode.address v1
              v12 = address_of.long int v11[0]
              v13 = decode.address v0
              v14 = address_of.long int v13[v2]
              call_leaf copy_bytes v12, v14, v10
              return
        "#]],
    );
}

#[test]
fn unsafe_reaches_a_known_field_or_any_memory() {
    check(
        "
        class final jdk/internal/misc/Unsafe
        method native compareAndSetReference (Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Z
        method native getIntAcquire (Ljava/lang/Object;J)I
        class T
        field next LT;
        method f (Ljdk/internal/misc/Unsafe;J)I
            aload_1; aload_0; ldc 8L; aconst_null; aload_0
            invokespecial jdk/internal/misc/Unsafe.compareAndSetReference; pop
            aload_1; aconst_null; lload_2; invokespecial jdk/internal/misc/Unsafe.getIntAcquire; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              v1 = parameter.ref 1
              v2 = parameter.long 2
              guard ne v1, null else null_check
              v3 = compare_and_set.int volatile v0.next (card), null, v0
              anchor
              v4 = load.int ordered int [v2 + 0]
              return v4
        "#]],
    );
}
