//! What the compilers tell the user: the logs, listings and files that each [`Report`] asks for.

mod baseline;
mod files;
mod perf;
mod times;

use std::fmt::{Arguments, Write as _};
use std::io::Write as _;
use std::sync::atomic::Ordering;

use dewar_host::TrapReason;
use dewar_optimizer::inspect::{Dump, Trace, describe_bytecode, printable};

pub(crate) use baseline::installed_baseline;
pub(crate) use perf::{announce, announce_method};
pub(crate) use times::{BASELINE_TIMES, OPTIMIZER_TIMES};
pub use times::{before_exit, compilation_time};

use super::directive_for;
use super::host::Compilation;
use crate::code::optimized::Optimized;
use crate::{Directive, Method, Report, vm};

fn wants(method: &Method, report: Report) -> bool {
    directive_for(method, Directive::Print(report)).unwrap_or(vm().options.compiler.reports[report])
}

/// In one piece, so that threads do not mix their reports. A reader that has gone away is no reason to stop.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

/// As a pattern names it: `java.lang.String::indexOf`.
fn name_of(method: &Method) -> String {
    format!("{}::{}", printable(&method.holder().binary_name()), printable(method.name()))
}

/// A line in the style of HotSpot's compilation log.
fn log_line(id: u32, method: &Method, osr_bci: Option<u16>, remark: Arguments<'_>) -> String {
    let (mark, at) = osr_bci.map_or((' ', String::new()), |bci| ('%', format!(" @ {bci}")));
    let (time, size) = (times::START.elapsed().as_millis(), method.code().map_or(0, |code| code.bytecode.len()));
    format!("{time:>7} {id:>5} {mark} {}{at} ({size} bytes)   {remark}\n", name_of(method))
}

/// What the optimizer must record for the reports on `method`, if anything.
pub(super) fn trace_for(method: &Method) -> Option<Trace> {
    let any = |reports: &[Report]| reports.iter().any(|&report| wants(method, report));
    any(&Report::DUMPS).then(|| Trace::new(any(&[Report::Ir, Report::Files])))
}

pub(super) fn finish_trace(trace: Trace, compilation: &Compilation, method: &Method) -> Dump {
    let has_page = wants(method, Report::Files);
    trace.finish(compilation, &|id| has_page.then(|| files::source_of(super::host::method(id).holder()))?)
}

/// The optimizer is done with a method: its code is installed, or it has given up for a reason.
pub(super) fn compiled(
    id: u32,
    method: &Method,
    osr_bci: Option<u16>,
    outcome: Result<&Optimized, &str>,
    dump: Option<Dump>,
) {
    let prints = [Report::Compilation, Report::Inlining, Report::Cfg, Report::Ir, Report::Assembly];
    let prints = prints.into_iter().any(|report| wants(method, report));
    if !prints && dump.is_none() {
        return;
    }
    let remark = match outcome {
        Ok(code) => format!("{} with inlining, {} of code", code.tables().bytecode_bytes, code.length),
        Err(reason) => format!("COMPILE SKIPPED: {reason}"),
    };
    let mut text = log_line(id, method, osr_bci, format_args!("{remark}"));
    if let Some(dump) = &dump {
        text += &dump.stages(wants(method, Report::Inlining), wants(method, Report::Cfg), wants(method, Report::Ir));
        if let Some(code) = outcome.ok().filter(|_| wants(method, Report::Assembly)) {
            let _ = write!(text, "--- optimized code of {} at {:#x}\n{}", name_of(method), code.start, dump.code);
        }
        if wants(method, Report::Files) {
            files::write(id, method, osr_bci, &remark, dump);
        }
    }
    if prints {
        print(&text);
    }
}

pub(super) fn restored(code: &Optimized) {
    if wants(code.method, Report::Compilation) {
        print(&log_line(code.id, code.method, code.osr_bci, format_args!("from the cache")));
    }
}

pub(super) fn retired(code: &Optimized, why: Arguments<'_>) {
    if wants(code.method, Report::Compilation) || wants(code.method, Report::Deoptimization) {
        let why = printable(why.to_string().as_bytes());
        print(&log_line(code.id, code.method, code.osr_bci, format_args!("made not entrant: {why}")));
    }
}

/// A frame of `code` goes back to the baseline tier. `frames` are its inlined methods, innermost first.
pub(in crate::code) fn deoptimized(code: &Optimized, reason: Option<TrapReason>, frames: &[(&Method, u16)]) {
    if !wants(code.method, Report::Deoptimization) {
        return;
    }
    let why = match reason {
        Some(reason) => format!("{} ({reason:?})", reason.explanation()),
        None if code.is_invalid.load(Ordering::Acquire) => "an assumption broke while it ran".into(),
        None => "chosen by -XX:+StressDeopt".into(),
    };
    let mut text = log_line(code.id, code.method, code.osr_bci, format_args!("deoptimized: {why}"));
    for &(method, bci) in frames {
        let bytecode = method.code().map(|code| describe_bytecode(method.file(), &code, bci));
        let _ = writeln!(text, "{:18}at {} {}", "", name_of(method), bytecode.unwrap_or_default());
    }
    print(&text);
}
