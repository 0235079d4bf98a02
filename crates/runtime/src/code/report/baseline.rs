//! Listings of baseline code.

use std::fmt::Write;

use dewar_baseline::{Compiler, Part};
use dewar_host::abi::{THREAD, thread};
use dewar_host::baseline::{BaselineCode, LINKAGE, NativeHandler, PROLOGUE_BCI, Site, Variant, linkage};
use dewar_optimizer::inspect::{Disassembly, describe_bytecode, printable};

use crate::code::baseline::Baseline;
use crate::code::directives::{directive_for, is_selected};
use crate::code::perf_map;
use crate::{Directive, Method, Report, console, vm};

#[inline]
pub(crate) fn installed_baseline(method: &Method, variant: Variant, code: &[u8]) {
    let start = code.as_ptr() as usize;
    perf_map::announce_method(start, code.len(), method, format_args!("{variant:?}"));
    // Every method that runs gets such code, so the flag keeps to those that the optimizer may take.
    let is_wanted = || vm().options.compiler.reports[Report::Assembly] && is_selected(method);
    if directive_for(method, Directive::Print(Report::Assembly)).unwrap_or_else(is_wanted) {
        print(method, variant, start);
    }
}

/// Baseline code depends only on its class's bytes, so compiling it again with a map gives the same code.
#[cold]
fn print(method: &Method, variant: Variant, start: usize) {
    let mapped =
        Compiler::new().set_mode(Baseline::mode(method)).compile_with_map(method.file(), method.member(), variant);
    let (Ok((code, parts)), Some(bytecode)) = (mapped, method.code()) else { return };
    let position = |bci| describe_bytecode(method.file(), &bytecode, bci);
    let mut text = Disassembly::new(&code.bytes, &dewar_host::OwnTarget);
    name_fields(&mut text, &code);
    text.heading(
        0,
        &format!("a frame of {} bytes, with {} rooted slots", code.frame.size(), code.frame.rooted_count()),
    );
    text.position(0, position(PROLOGUE_BCI));
    for (offset, part) in parts {
        match part {
            Part::Bytecode(bci) => text.position(offset, position(bci)),
            Part::SlowPaths => text.heading(offset, "slow paths"),
            Part::Data => text.data_from(offset),
        }
    }
    for &Site { pc, bci, .. } in &code.sites {
        let at = if bci == PROLOGUE_BCI { "entry".into() } else { bci.to_string() };
        text.detail(pc, format!("safepoint @{at}, for calls and faults from here on"));
    }
    let handlers = code.handlers.iter().map(|&NativeHandler { start, end, handler, catch_type }| {
        let class = if catch_type == 0 { b"anything" } else { method.file().class_name(catch_type) };
        format!("{start:04x}..{end:04x} lands at {handler:04x} for {}", printable(class))
    });
    text.table("handlers, by return address", handlers.chain(["elsewhere: unwinds to the caller".into()]));

    let mut out = format!("--- baseline code ({variant:?}) of {} at {start:#x}\n", super::name_of(method));
    let _ = write!(out, "{}", text.finish());
    console::print(&out);
}

fn name_fields(text: &mut Disassembly, code: &BaselineCode) {
    for (index, name) in dewar_baseline::routine_names() {
        text.name_field(THREAD, thread::ROUTINES + 8 * index as i32, format!("routine {name}"));
    }
    for (offset, name) in [(linkage::COUNTER, "counter"), (linkage::PROFILE, "profile"), (linkage::MIRROR, "mirror")] {
        text.name_field(LINKAGE, offset, name.into());
    }
    for link in &code.links {
        for word in link.word..link.word + link.kind.words() {
            text.name_field(LINKAGE, linkage::LINKS + 4 * word as i32, format!("link {:?} #{}", link.kind, link.index));
        }
    }
}
