use expect_test::expect;

use super::text::class_name;
use super::{Dump, Trace};
use crate::testing::MockHost;
use crate::{Options, Request, compile};

const PROGRAM: &str = "
class T
field x I
method static get (LT;)I
    aload_0; getfield T.x; ireturn
method static f (LT;I)I
    iload_1; iconst_1; imul; ifle none @ 100 900
    aload_0; invokestatic T.get; ireturn
  none: iload_1; iconst_3; imul; pop; iconst_0; ireturn
method static sign (I)I
    iload_0; ifle none @ 100 900
    iload_0; iconst_3; imul; iconst_5; ixor; ireturn
  none: iload_0; iconst_3; ishr; iconst_5; iand; ireturn
method static native outside ()V
";

fn dump(method: &str) -> (Dump, Result<Vec<u8>, String>) {
    let (host, options) = (MockHost::new(PROGRAM), Options { trace: Some(Trace::new(true)), ..Options::default() });
    let code = compile(&host, &Request { method: host.method_id(method), osr_bci: None }, &options);
    (options.trace.unwrap().finish(&host, &|_| None), code.map(|code| code.bytes).map_err(|bailout| bailout.reason))
}

#[test]
fn bytecode_shows_what_each_instruction_became() {
    expect![[r#"
              T.f(LT;I)I
        B1: -> B2, B3
           0  iload_1                                        ; = v1
           1  iconst_1
           2  imul                                           ; = v1
           3  ifle 11                                        ; taken 100 of 1000
        B2:
           6  aload_0                                        ; = v0
           7  invokestatic T.get                             ; = v8
          10  ireturn
        B3:
          11  iload_1                                        ; = v1
          12  iconst_3
          13  imul                                           ; = v11
          14  pop
          15  iconst_0
          16  ireturn
        inlined at @7 invokestatic T.get
              T.get(LT;)I
        B4:
           0  aload_0                                        ; = v0
           1  getfield T.x                                   ; = v8
           4  ireturn
    "#]]
    .assert_eq(&dump("T.f").0.bytecode.to_string());
}

#[test]
fn a_value_keeps_its_name_and_its_bytecode_to_the_machine_code() {
    let (dump, _) = dump("T.f");
    let load = dump.passes[0].lines().find(|line| line.text.contains("load.int")).unwrap();
    assert_eq!(load.position, "T.get @1 getfield T.x in @7");
    for stage in [&dump.selected, &dump.allocated, &dump.code] {
        let line = stage.lines().find(|line| line.values.last() == load.values.last()).unwrap();
        assert_eq!((&line.position, line.text.contains('[')), (&load.position, true), "{}", line.text);
    }
}

#[test]
fn a_removed_value_names_the_pass_that_took_it() {
    let (dump, _) = dump("T.f");
    let product = dump.passes.iter().flat_map(|pass| pass.lines()).filter(|line| line.position == "@13 imul").last();
    assert_eq!(product.unwrap().fate.as_deref(), Some("removed by dead"));
}

#[test]
fn tracing_does_not_change_the_code() {
    let host = MockHost::new(PROGRAM);
    let plain = compile(&host, &Request { method: host.method_id("T.f"), osr_bci: None }, &Options::default());
    assert_eq!(dump("T.f").1, Ok(plain.unwrap().bytes));
}

#[test]
fn a_failed_compilation_still_has_a_page() {
    let (dump, code) = dump("T.outside");
    assert_eq!(code, Err("no bytecode".into()));
    assert!(dump.graphs("T").is_empty() && dump.page("<T>", "").contains("<h1>&lt;T&gt;</h1>"));
}

#[test]
fn class_names_read_as_in_java() {
    let names = [&b"java/util/List"[..], b"[[I", b"[Lp/A;", b"a\nb"].map(class_name);
    assert_eq!(names, ["List", "int[][]", "A[]", "a\\nb"]);
}

#[test]
fn code_with_no_frame_lists_each_block_once() {
    let (dump, _) = dump("T.sign");
    let labels: Vec<_> = dump.code.sections.iter().map(|section| &section.label).filter(|it| !it.is_empty()).collect();
    assert_eq!(labels, ["b0", "b1", "b2"], "{}", dump.code);
}
