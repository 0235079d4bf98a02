//! `UPDATE_EXPECT=1 cargo test` refreshes the listings.

use dewar_classfile::AccessFlags;
use dewar_classfile::builder::CodeBuilder;
use dewar_classfile::opcodes::*;
use dewar_host::abi::{Helper, thread};
use dewar_host::baseline::Variant;
use expect_test::{Expect, expect};

use crate::{Subject, low};

/// A listing with names for the thread's entry points, so that it does not follow the thread record's layout.
fn listing(bytes: &[u8]) -> String {
    let helpers = Helper::ALL.iter().map(|helper| (helper.offset(), format!("{helper:?}")));
    let routines = (0..thread::ROUTINE_COUNT as i32).map(|n| (thread::ROUTINES + 8 * n, format!("routine {n}")));
    helpers.chain(routines).fold(dewar_x64::disassemble(bytes), |text, (offset, name)| {
        text.replace(&format!("qword ptr [r15+{offset:#x}]"), &name)
    })
}

/// Checks the code after the prologue.
fn check_body(subject: &Subject, variant: Variant, expected: Expect) {
    expected.assert_eq(listing(&subject.compile(variant).bytes).split_once("pop rax\n").unwrap().1);
}

#[test]
fn the_prologue_zeroes_rooted_homes_and_stores_arguments() {
    let getter = Subject::new(AccessFlags::PUBLIC, "(JF)I", |class| {
        CodeBuilder::new(1, 4, &[ALOAD_0, GETFIELD, 0, low(class.field_ref("Subject", "size", "I")), IRETURN])
    });
    expect![[r#"
        0000  push rbp
        0001  mov rbp, rsp
        0004  mov ebx, [rax+0x10]
        0007  push rbx
        0008  xor eax, eax
        000a  push rax
        000b  push rax
        000c  push rax
        000d  push rax
        000e  push rax
        000f  mov [rbp-0xc], edi
        0012  mov [rbp-0x28], rsi
        0016  movss [rbp-0x2c], xmm0
        001b  cmp rsp, [r15]
        001e  jb 0x25
        0020  sub dword ptr [rbx], 8
        0023  jns 0x2b
        0025  push rax
        0026  call Enter
        002a  pop rax
        002b  mov eax, [rbx+0x20]
        002e  test eax, eax
        0030  jne 0x39
        0032  push 0
        0034  call Resolve
        0038  pop rax
        0039  mov edi, [rbp-0xc]
        003c  mov edi, [rax+rdi*8]
        003f  mov eax, edi
        0041  leave
        0042  ret
    "#]]
    .assert_eq(&listing(&getter.compile(Variant::Cold).bytes));
}

#[rustfmt::skip]
fn array_sum() -> Subject {
    Subject::of_static("([I)I", 3, 3, &[
        ICONST_0, ISTORE_1, ICONST_0, ISTORE_2,
        ILOAD_2, ALOAD_0, ARRAYLENGTH, IF_ICMPGE, 0, 15,
        ILOAD_1, ALOAD_0, ILOAD_2, IALOAD, IADD, ISTORE_1, IINC, 2, 1, GOTO, 255, 241,
        ILOAD_1, IRETURN,
    ])
}

#[test]
fn a_loop_counts_its_back_edge_and_keeps_slow_paths_out_of_line() {
    check_body(
        &array_sum(),
        Variant::Cold,
        expect![[r#"
        0024  mov dword ptr [rbp-0x28], 0
        002b  mov dword ptr [rbp-0x2c], 0
        0032  mov esi, [rbp-0xc]
        0035  mov esi, [rsi*8+8]
        003c  mov edi, [rbp-0x2c]
        003f  cmp edi, esi
        0041  jge 0x75
        0047  mov esi, [rbp-0xc]
        004a  shl rsi, 3
        004e  mov eax, [rbp-0x2c]
        0051  cmp [rsi+8], eax
        0054  jbe 0x7a
        005a  mov esi, [rsi+rax*4+0xc]
        005e  add esi, [rbp-0x28]
        0061  mov [rbp-0x28], esi
        0064  add dword ptr [rbp-0x2c], 1
        0068  dec dword ptr [rbx]
        006a  jns 0x32
        006c  push 4
        006e  call BackEdge
        0072  pop rax
        0073  jmp rax
        0075  mov eax, [rbp-0x28]
        0078  leave
        0079  ret
        007a  push qword ptr [rsi+8]
        007d  push rax
        007e  call ThrowIndexOutOfBounds
    "#]],
    );
}

#[test]
fn a_nan_that_counts_as_greater_swaps_the_comparison_and_both_ways_are_profiled() {
    let less =
        Subject::of_static("(DD)Z", 4, 4, &[DLOAD_0, DLOAD_2, DCMPG, IFGE, 0, 5, ICONST_1, IRETURN, ICONST_0, IRETURN]);
    check_body(
        &less,
        Variant::Profiling,
        expect![[r#"
        002c  movsd xmm0, [rbp-0x38]
        0031  ucomisd xmm0, [rbp-0x30]
        0036  ja 0x42
        0038  mov eax, [rbx+4]
        003b  inc dword ptr [rax]
        003d  jmp 0x4f
        0042  mov eax, [rbx+4]
        0045  inc dword ptr [rax+4]
        0048  mov eax, 1
        004d  leave
        004e  ret
        004f  xor eax, eax
        0051  leave
        0052  ret
    "#]],
    );
}

#[test]
fn a_value_read_before_its_local_changes_is_saved_and_the_result_narrowed() {
    check_body(
        &Subject::of_static("(I)B", 1, 1, &[ILOAD_0, IINC, 0, 1, IRETURN]),
        Variant::Cold,
        expect![[r#"
        0020  mov eax, [rbp-0x14]
        0023  mov [rbp-0x18], eax
        0026  add dword ptr [rbp-0x14], 1
        002a  mov eax, [rbp-0x18]
        002d  movsx eax, al
        0030  leave
        0031  ret
    "#]],
    );
}

#[test]
fn a_reference_in_a_register_is_rooted_while_a_link_resolves() {
    let subject = Subject::new(AccessFlags::STATIC, "(I)V", |class| {
        let (instance, flag) = (class.field_ref("Other", "instance", "LOther;"), class.field_ref("Other", "flag", "Z"));
        CodeBuilder::new(2, 1, &[GETSTATIC, 0, low(instance), ILOAD_0, PUTFIELD, 0, low(flag), RETURN])
    });
    check_body(
        &subject,
        Variant::Cold,
        expect![[r#"
        0020  mov edi, [rbx+0x20]
        0023  test edi, edi
        0025  jne 0x2e
        0027  push 0
        0029  call Resolve
        002d  pop rdi
        002e  mov edi, [rdi]
        0030  mov eax, [rbx+0x24]
        0033  test eax, eax
        0035  jne 0x44
        0037  xchg [rbp-0x10], edi
        003a  push 1
        003c  call Resolve
        0040  pop rax
        0041  xchg [rbp-0x10], edi
        0044  mov ecx, [rbp-0x18]
        0047  and ecx, 1
        004a  mov [rax+rdi*8], cl
        004d  cmp dword ptr [rbx+0x28], 0
        0051  je 0x59
        0053  lock add dword ptr [rsp-0x40], 0
        0059  leave
        005a  ret
    "#]],
    );
}

#[test]
fn a_new_object_waits_in_its_home_which_is_zeroed_when_it_is_passed_on() {
    let subject = Subject::new(AccessFlags::STATIC, "(LOther;)V", |class| {
        let (other, constructor) = (low(class.class("Other")), low(class.method_ref("Other", "<init>", "()V")));
        let add = low(class.method_ref("Other", "add", "(LOther;)V"));
        CodeBuilder::new(
            3,
            1,
            &[ALOAD_0, NEW, 0, other, DUP, INVOKESPECIAL, 0, constructor, INVOKEVIRTUAL, 0, add, RETURN],
        )
    });
    check_body(
        &subject,
        Variant::Cold,
        expect![[r#"
        0023  mov eax, [rbx+0x20]
        0026  test eax, eax
        0028  jne 0x31
        002a  push 0
        002c  call Resolve
        0030  pop rax
        0031  mov r14d, [rbx+0x24]
        0035  call routine 3
        003c  mov [rbp-0x14], eax
        003f  mov edi, [rbp-0x14]
        0042  mov eax, [rbx+0x28]
        0045  call qword ptr [rax]
        0047  mov edi, [rbp-0xc]
        004a  mov esi, [rbp-0x14]
        004d  and dword ptr [rbp-0x14], 0
        0051  test [rdi*8], edi
        0058  mov ebx, [rbp-8]
        005b  mov eax, [rbx+0x2c]
        005e  call qword ptr [rax]
        0060  leave
        0061  ret
    "#]],
    );
}

#[test]
fn an_initializer_is_checked_only_past_the_known_length() {
    let bytecode = [ICONST_1, NEWARRAY, 8, DUP, ICONST_0, ICONST_5, BASTORE, ICONST_1, BALOAD, IRETURN];
    check_body(
        &Subject::of_static("()I", 4, 0, &bytecode),
        Variant::Cold,
        expect![[r#"
        0020  mov eax, [rbx+0x20]
        0023  test eax, eax
        0025  jne 0x2e
        0027  push 0
        0029  call Resolve
        002d  pop rax
        002e  mov r14d, 1
        0034  call routine 4
        003b  mov [rbp-0xc], eax
        003e  mov esi, [rbp-0xc]
        0041  mov byte ptr [rsi*8+0xc], 5
        0049  mov edi, [rbp-0xc]
        004c  shl rdi, 3
        0050  cmp dword ptr [rdi+8], 1
        0054  ja 0x5f
        0056  push qword ptr [rdi+8]
        0059  push 1
        005b  call ThrowIndexOutOfBounds
        005f  movsx edi, byte ptr [rdi+0xd]
        0063  mov eax, edi
        0065  leave
        0066  ret
    "#]],
    );
}

#[test]
fn a_subroutine_returns_by_bci() {
    let bytecode = [JSR, 0, 7, JSR, 0, 4, RETURN, ASTORE_0, RET, 0];
    check_body(
        &Subject::of_static("()V", 1, 1, &bytecode),
        Variant::Cold,
        expect![[r#"
        001d  mov dword ptr [rbp-0x18], 3
        0024  jmp 0x29
        0029  mov eax, [rbp-0x18]
        002c  mov [rbp-0x14], eax
        002f  and dword ptr [rbp-0xc], 0
        0033  mov eax, [rbp-0x14]
        0036  jmp 0x46
        003b  mov dword ptr [rbp-0x18], 6
        0042  jmp 0x29
        0044  leave
        0045  ret
        0046  cmp eax, 3
        0049  je 0x3b
        004b  cmp eax, 6
        004e  je 0x44
        0050  ud2
    "#]],
    );
}

#[test]
fn routines_decode_whole_and_fit_the_thread_record() {
    let routines = dewar_baseline::routines();
    let instructions: Vec<_> = dewar_x64::instructions(&routines.bytes).collect();
    assert!(instructions.iter().all(|(_, text)| !text.contains("bad")));
    assert!(routines.offsets.len() <= thread::ROUTINE_COUNT);
    assert!(routines.offsets.iter().all(|offset| instructions.iter().any(|(start, _)| start == offset)));
}
