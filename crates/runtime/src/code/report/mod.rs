//! What the compilers tell the user: the logs and listings that each [`Report`] asks for.

mod baseline;
mod times;

use std::fmt::{Arguments, Write as _};
use std::sync::atomic::Ordering;

use dewar_host::TrapReason;
use dewar_optimizer::inspect::{describe_bytecode, printable};

use super::directives::directive_for;
use super::optimized::Optimized;
use crate::console::print;
use crate::{Directive, Method, Report, vm};

pub(crate) use baseline::installed_baseline;
pub use times::compilation_time;
pub(crate) use times::{BASELINE_TIMES, OPTIMIZER_TIMES, print_times};

pub(crate) fn wants(method: &Method, report: Report) -> bool {
    directive_for(method, Directive::Print(report)).unwrap_or(vm().options.compiler.reports[report])
}

/// As a pattern names it: `java.lang.String::indexOf`.
pub(crate) fn name_of(method: &Method) -> String {
    format!("{}::{}", printable(&method.holder().binary_name()), printable(method.name()))
}

/// A line in the style of HotSpot's compilation log.
pub(crate) fn log_line(id: u32, method: &Method, osr_bci: Option<u16>, remark: Arguments<'_>) -> String {
    let (mark, at) = osr_bci.map_or((' ', String::new()), |bci| ('%', format!(" @ {bci}")));
    let (time, size) = (times::START.elapsed().as_millis(), method.code().map_or(0, |code| code.bytecode.len()));
    format!("{time:>7} {id:>5} {mark} {}{at} ({size} bytes)   {remark}\n", name_of(method))
}

pub(crate) fn restored(code: &Optimized) {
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
pub(crate) fn deoptimized(code: &Optimized, reason: Option<TrapReason>, frames: &[(&Method, u16)]) {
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
