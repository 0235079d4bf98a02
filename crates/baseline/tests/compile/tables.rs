use dewar_baseline::{Compiler, NO_LINK};
use dewar_classfile::AccessFlags;
use dewar_classfile::builder::CodeBuilder;
use dewar_classfile::opcodes::*;
use dewar_host::baseline::{BaselineCode, EntryPoint, FrameLayout, LinkKind, PROLOGUE_BCI, ProfileKind, Variant};

use crate::{Subject, VARIANTS, low};

/// A loop whose body is reached only backwards, with a handler over part of it, and dead code at the end.
#[rustfmt::skip]
fn tangled() -> Subject {
    Subject::new(AccessFlags::SYNCHRONIZED, "(I)V", |class| {
        let field = low(class.field_ref("Subject", "next", "LSubject;"));
        let method = low(class.method_ref("Subject", "run", "()I"));
        let handle = low(class.method_ref("java/lang/invoke/MethodHandle", "invokeExact", "()V"));
        let subject = low(class.class("Subject"));
        CodeBuilder::new(2, 2, &[
            /*  0 */ GOTO, 0, 17,
            /*  3 */ ALOAD_0, GETFIELD, 0, field,
            /*  7 */ INVOKEVIRTUAL, 0, method, ISTORE_1,
            /* 11 */ ALOAD_0, ALOAD_0, PUTFIELD, 0, field, NOP,
            /* 17 */ ILOAD_1, IFNE, 255, 241,
            /* 21 */ ALOAD_0, GETFIELD, 0, field, MONITORENTER, RETURN,
            /* 27 */ CHECKCAST, 0, subject, INVOKEVIRTUAL, 0, handle, RETURN,
            /* 34 */ NEW, 0, subject, ATHROW,
        ]).handler(0, 11, 27, 0).handler(13, 25, 27, subject.into())
    })
}

fn bcis(entries: &[EntryPoint]) -> Vec<u16> {
    entries.iter().map(|entry| entry.bci).collect()
}

#[test]
fn variants_agree_on_the_frame_and_the_links() {
    use LinkKind::*;
    for code in VARIANTS.map(|variant| tangled().compile(variant)) {
        assert_eq!(code.frame, FrameLayout { monitors: 2, locals: 2, stack: 2 });
        let links: Vec<_> = code.links.iter().map(|link| (link.kind, link.word)).collect();
        assert_eq!(links, [(GetField, 0), (InvokeVirtual, 1), (PutField, 2), (Class, 4), (InvokePolymorphic, 5)]);
    }
}

#[test]
fn variants_that_profile_agree_on_the_profile() {
    let [cold, profiling, resumable] = VARIANTS.map(|variant| tangled().compile(variant));
    assert!(cold.profile_sites.is_empty());
    let sites: Vec<_> = profiling.profile_sites.iter().map(|site| (site.bci, site.kind, site.word)).collect();
    assert_eq!(sites, [(7, ProfileKind::Types, 2), (18, ProfileKind::Branch, 0), (27, ProfileKind::Types, 10)]);
    assert_eq!((resumable.profile_sites, resumable.profile_words), (profiling.profile_sites, 18));
}

#[test]
fn entry_points_are_loop_headers_or_every_reachable_bytecode() {
    let [cold, profiling, resumable] = VARIANTS.map(|variant| tangled().compile(variant));
    assert_eq!((bcis(&cold.entries), bcis(&profiling.entries)), (vec![3], vec![3]));
    let reachable = [0, 3, 4, 7, 10, 11, 12, 13, 16, 17, 18, 21, 22, 25, 26, 27, 30, 33, PROLOGUE_BCI];
    assert_eq!(bcis(&resumable.entries), reachable);
    assert_eq!(bcis(&resumable.returns), [7, 30]);
}

/// Each call's return address, with the bci and link of its site.
fn calls(code: &BaselineCode) -> Vec<(u32, u16, u16)> {
    let instructions: Vec<_> =
        dewar_x64::instructions(&code.bytes).chain([(code.bytes.len() as u32, String::new())]).collect();
    let returns = instructions.windows(2).filter(|pair| pair[0].1.starts_with("call")).map(|pair| pair[1].0);
    returns
        .map(|pc| code.sites.iter().rfind(|site| site.pc < pc).map(|site| (pc, site.bci, site.link)).unwrap())
        .collect()
}

#[test]
fn every_call_has_its_site_and_exactly_its_handlers() {
    for code in VARIANTS.map(|variant| tangled().compile(variant)) {
        assert!(code.sites.is_sorted_by_key(|site| site.pc));
        let calls = calls(&code);
        assert_eq!((calls[0].1, calls[1].1), (PROLOGUE_BCI, 0));
        for (position, &(pc, bci, link)) in calls.iter().enumerate() {
            let covering = code.handlers.iter().filter(|handler| handler.start < pc && pc <= handler.end);
            let catches_all: Vec<_> = covering.map(|handler| handler.catch_type == 0).collect();
            let expected: &[bool] = match bci {
                _ if position < 2 => &[],
                0..11 => &[true],
                13..25 => &[false],
                _ => &[],
            };
            assert_eq!(catches_all, expected, "at bci {bci}");
            assert_eq!(link != NO_LINK, matches!(bci, 7 | 30), "at bci {bci}");
        }
        let mut calling: Vec<_> = calls.iter().map(|call| call.1).collect();
        calling.sort();
        calling.dedup();
        assert_eq!(calling, [0, 4, 7, 13, 18, 22, 25, 26, 27, 30, 33, PROLOGUE_BCI]);
    }
}

#[test]
fn a_used_compiler_gives_the_same_code_as_a_new_one() {
    let mut compiler = Compiler::new();
    for variant in VARIANTS {
        assert!(Subject::of_static("()V", 1, 0, &[ICONST_0]).compile_with(&mut compiler, variant).is_err());
        let code = tangled().compile_with(&mut compiler, variant).unwrap();
        assert_eq!(format!("{code:?}"), format!("{:?}", tangled().compile(variant)));
    }
}

#[test]
fn the_largest_frame_is_checked_before_it_is_built() {
    let bytecode = [ACONST_NULL, WIDE, ASTORE, 255, 254, RETURN];
    let code = Subject::of_static("()V", u16::MAX, u16::MAX, &bytecode).compile(Variant::Cold);
    assert!(code.bytes.len() < 100);
    let (_, first) = dewar_x64::instructions(&code.bytes).next().unwrap();
    assert_eq!(first, format!("lea r10, [rsp-{:#x}]", code.frame.size() + 8));
}
