//! Handlers and monitors.

use expect_test::expect;

use super::{bailout, check, check_details};

#[test]
fn a_call_under_a_handler_deoptimizes_until_it_has_thrown() {
    check(
        "
        class Failure extends java/lang/Throwable
        class T
        method static native g ()V
        method static f ()I
          start: invokestatic T.g
          end: iconst_0; ireturn
          handler: pop; iconst_1; ireturn
            catch start end handler Failure",
        expect![[r#"
            b0:
              poll
              call T.g (exception deoptimizes)
              return 0
        "#]],
    );
}

#[test]
fn a_call_that_has_thrown_lands() {
    check(
        "
        class Failure extends java/lang/Throwable
        class T
        method static native g ()V
        method static f ()I
          start: invokestatic T.g !Exception
          end: iconst_0; ireturn
          handler: pop; iconst_1; ireturn
            catch start end handler Failure",
        expect![[r#"
            b0:
              poll
              call T.g
              catch -> b1, b2
            b1:
              return 0
            b2:
              v0 = exception.ref
              v1 = load.record v0.class
              branch subtype v1, Failure -> b3, b4
            b3:
              return 1
            b4:
              unwind v0
        "#]],
    );
}

#[test]
fn an_unresolved_catch_type_is_left_to_the_baseline_tier() {
    check(
        "
        class Failure extends java/lang/Throwable
        class T
        method static native g ()V
        method static f ()I
          start: invokestatic T.g !Exception
          end: iconst_0; ireturn
          handler: pop; iconst_1; ireturn
            catch start end handler Missing",
        expect![[r#"
            b0:
              poll
              call T.g
              catch -> b1, b2
            b1:
              return 0
            b2:
              v0 = exception.ref
              call_helper throw v0 (exception deoptimizes)
              unreachable
        "#]],
    );
}

#[test]
fn a_check_that_has_failed_is_a_branch_to_its_throw() {
    check(
        "
        class T
        method static f (II)I
            iload_0; iload_1; idiv !DivisionByZero; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              branch eq v1, 0 -> b1, b2
            b1:
              call_helper throw_division_by_zero
              unreachable
            b2:
              v2 = div.int v0, v1
              return v2
        "#]],
    );
}

#[test]
fn a_throw_from_a_callee_unlocks_and_jumps_to_the_handler() {
    check(
        "
        class Failure extends java/lang/Throwable
        class T
        method synchronized fail ()V
            new Failure; athrow
        method f ()I
          start: aload_0; invokespecial T.fail
          end: iconst_0; ireturn
          handler: pop; iconst_1; ireturn
            catch start end handler Failure",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              lock v0 (exception deoptimizes)
              v1 = new.ref Failure (exception deoptimizes)
              unlock v0
              return 1
        "#]],
    );
}

#[test]
fn a_local_that_only_a_handler_reads_stays_in_the_state() {
    check_details(
        "
        class T
        method static native g ()V
        method static f (II)I
          start: invokestatic T.g
          end: iconst_0; ireturn
          handler: iload_1; ireturn
            catch start end handler any",
        None,
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.int 0
              v1 = parameter.int 1
              poll
                  at T.f@-1 {0: v0, 1: v1}
              call T.g (exception deoptimizes)
                  at T.f@0 {1: v1}
              return 0
        "#]],
    );
}

#[test]
fn unbalanced_locking_bails_out() {
    for code in ["monitorenter", "monitorexit"] {
        assert_eq!(bailout(&format!("class T; method f ()V; aload_0; {code}; return"), None), "unbalanced locking");
    }
}

#[test]
fn an_implicit_exception_is_made_only_for_a_handler_that_reads_it() {
    check(
        "
        class java/lang/ArithmeticException extends java/lang/Throwable
        class T
        method static f (II)Ljava/lang/Object;
          first: iload_0; iload_0; idiv !DivisionByZero; pop
          second: iload_1; iload_1; idiv !DivisionByZero; pop
          end: aconst_null; areturn
          drops: astore_2; aconst_null; areturn
          reads: astore_2; aload_2; areturn
            catch first second drops java/lang/Throwable
            catch second end reads java/lang/Throwable",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = parameter.int 1
              branch eq v0, 0 -> b1, b2
            b1:
              v2 = new.ref ArithmeticException (exception deoptimizes)
              return null
            b2:
              v3 = div.int v0, v0
              branch eq v1, 0 -> b3, b6
            b3:
              call_helper throw_division_by_zero
              catch -> b4, b5
            b4:
              unreachable
            b5:
              v4 = exception.ref
              v5 = load.record v4.class
              return v4
            b6:
              v6 = div.int v1, v1
              return null
        "#]],
    );
}
