//! Scalar replacement and lock elision.

use expect_test::expect;

use super::{check, check_details, check_unchanged};

#[test]
fn fields_become_phis_around_a_loop() {
    check(
        &["escape"],
        "
        class T
        field x I
        field small B
        method static f (I)I
            new T; astore_1
          head: aload_1; aload_1; getfield T.x; iload_0; iadd; putfield T.x
            iinc 0 -1; iload_0; ifgt head
            aload_1; aload_1; getfield T.x; putfield T.small; invokestatic T.g; aload_1; getfield T.small; ireturn
        method static native g ()V",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              poll
              jump -> b1
            b1: from b0, b3
              v1 = phi.int v0, v4
              v2 = phi.int 0, v3
              v3 = add.int v2, v1
              v4 = add.int v1, -1
              branch le v4, 0 -> b2, b3
            b2:
              call T.g
              v5 = narrow.int byte v3
              return v5
            b3:
              poll
              jump -> b1
        "#]],
    );
}

#[test]
fn frame_states_describe_nested_objects_and_their_locks() {
    check_details(
        &["escape"],
        "
        class T
        field x I
        field inner LT;
        method static f (I)I
            new T; astore_1; new T; astore_2
            aload_2; iload_0; putfield T.x; aload_1; aload_2; putfield T.inner
            aload_1; monitorenter; invokestatic T.g; aload_1; monitorexit
            aload_1; getfield T.inner; getfield T.x; ireturn
        method static native g ()V",
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.int 0
              poll
                  at T.f@-1 {0: v0}
              call T.g (exception deoptimizes)
                  at T.f@20 {1: virtual T#17, elided_monitor virtual T#17}
                  with virtual T#17+12 = virtual T#18
                  with virtual T#18+8 = v0
              return v0
        "#]],
    );
}

#[test]
fn what_an_escaping_object_holds_escapes_too() {
    check_unchanged(
        &["escape"],
        "
        class T
        field inner LT;
        method static f ()LT;
            new T; astore_0; aload_0; new T; putfield T.inner; aload_0; areturn",
    );
}

#[test]
fn an_object_escapes_if_it_is_loaded_back_and_passed_on() {
    check(
        &["escape"],
        "
        class T
        field inner LT;
        method static f ()LT;
            new T; astore_0; aload_0; new T; putfield T.inner
            invokestatic T.g; aload_0; getfield T.inner; areturn
        method static native g ()V",
        expect![[r#"
            b0:
              poll
              v0 = new.ref T
              call T.g
              return v0
        "#]],
    );
}

#[test]
fn a_small_array_with_constant_indices_is_removed() {
    check(
        &["escape"],
        "
        class T
        method static f (I)I
            iconst_2; newarray int; astore_1; aload_1; iconst_1; iload_0; iastore
            invokestatic T.g; aload_1; iconst_0; iaload; aload_1; iconst_1; iaload; iadd; ireturn
        method static native g ()V",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              poll
              call T.g
              return v0
        "#]],
    );
}

#[test]
fn an_array_with_a_variable_index_stays() {
    check_unchanged(
        &["escape"],
        "
        class T
        method static f (I)I
            iconst_2; newarray int; astore_1; aload_1; iconst_1; iload_0; iastore
            aload_1; iload_0; iaload; ireturn",
    );
}

#[test]
fn an_object_that_each_trip_replaces_becomes_its_fields() {
    check(
        &["escape"],
        "
        class T
        field x I
        method static f (I)I
            new T; astore_1
          head: new T; dup; aload_1; getfield T.x; iload_0; iadd; putfield T.x; astore_1
            iinc 0 -1; iload_0; ifgt head
            aload_1; getfield T.x; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              jump -> b1
            b1: from b0, b3
              v1 = phi.int v0, v4
              v2 = phi.int 0, v3
              v3 = add.int v2, v1
              v4 = add.int v1, -1
              branch le v4, 0 -> b2, b3
            b2:
              return v3
            b3:
              poll
              jump -> b1
        "#]],
    );
}

#[test]
fn an_object_that_is_used_beside_its_phi_stays() {
    check_unchanged(
        &["escape"],
        "
        class T
        field x I
        method static f (I)I
            new T; dup; astore_1; astore_2; iload_0; ifeq join; new T; astore_2
          join: aload_2; iconst_5; putfield T.x; invokestatic T.g; aload_1; getfield T.x; ireturn
        method static native g ()V",
    );
}

#[test]
fn a_real_object_stands_in_on_its_paths() {
    check_details(
        &["split", "escape"],
        "
        class T
        field x I
        method f (I)I
            iload_1; ifeq join; new T; dup; iload_1; putfield T.x; astore_0
          join: aload_0; getfield T.x; aload_0; invokestatic T.g; pop; ireturn
        method static native g ()V",
        expect![[r#"
            b0: frequency 1.000
              v0 = parameter.ref 0
              v1 = parameter.int 1
              poll
                  at T.f@-1 {0: v0, 1: v1}
              branch ne v1, 0 -> b1, b2
            b1: frequency 0.500
              jump -> b3
            b2: frequency 0.500
              v2 = anchor
              v3 = load.int v0.x after v2
              jump -> b3
            b3: from b2, b1 frequency 1.000
              v4 = phi.int v3, v1
              v5 = phi.int 1, 0
              v6 = phi.ref v0, null
              v7 = phi.int 0, v1
              call T.g
                  at T.f@18 {12: v4, 13: virtual T#24}
                  with virtual T#24+4 = v5
                  with virtual T#24+0 = v6
                  with virtual T#24+8 = v7
              return v4
        "#]],
    );
}

#[test]
fn a_flattened_loop_frees_its_array() {
    check(
        &["flatten", "escape"],
        "
        class T
        method static f (I)I
            iconst_2; newarray int; astore_1; aload_1; iconst_1; iload_0; iastore; iconst_0; istore_2
          head: iload_2; aload_1; arraylength; if_icmpge done @ 100 200
            iload_0; aload_1; iload_2; iaload; iadd; istore_0; iinc 2 1; goto head
          done: iload_0; ireturn",
        expect![[r#"
            b0:
              v0 = parameter.int 0
              v1 = add.int v0, v0
              return v1
        "#]],
    );
}

#[test]
fn a_monitor_that_is_taken_again_at_once_is_held_on_to() {
    check(
        &["locks"],
        "
        class T
        field x I
        method f ()V
            aload_0; monitorenter; aload_0; iconst_1; putfield T.x; aload_0; monitorexit
            aload_0; monitorenter; aload_0; iconst_2; putfield T.x; aload_0; monitorexit
            invokestatic T.g; aload_0; monitorenter; aload_0; monitorexit; return
        method static native g ()V",
        expect![[r#"
            b0:
              v0 = parameter.ref 0
              poll
              lock v0 (exception deoptimizes)
              store v0.x, 1
              store v0.x, 2
              unlock v0
              call T.g
              lock v0 (exception deoptimizes)
              unlock v0
              return
        "#]],
    );
}
