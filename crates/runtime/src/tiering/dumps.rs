//! What the optimizer tells the user of a compilation: its line in the log, its dumps and its files.

use std::fmt::Write as _;
use std::sync::LazyLock;

use dewar_classfile::mutf8::to_string_lossy;
use dewar_image::Archive;
use dewar_optimizer::inspect::{Dump, Subject, Trace, find_source};

use super::host::{self, Compilation};
use crate::code::optimized::Optimized;
use crate::code::report::{log_line, name_of, wants};
use crate::console::print;
use crate::{Class, Method, Report, vm};

/// What the optimizer must record for the reports on `method`, if anything.
pub(super) fn trace_for(method: &Method) -> Option<Trace> {
    let any = |reports: &[Report]| reports.iter().any(|&report| wants(method, report));
    any(&Report::DUMPS).then(|| Trace::new(any(&[Report::Ir, Report::Files])))
}

pub(super) fn finish_trace(trace: Trace, compilation: &Compilation, method: &Method) -> Dump {
    let has_page = wants(method, Report::Files);
    trace.finish(compilation, &|id| has_page.then(|| source_of(host::method(id).holder()))?)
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
            write_files(id, method, osr_bci, &remark, dump);
        }
    }
    if prints {
        print(&text);
    }
}

fn write_files(id: u32, method: &Method, osr_bci: Option<u16>, remark: &str, dump: &Dump) {
    let (name, class, descriptor) = (&name_of(method), method.holder().name(), method.descriptor().0);
    let size = method.code().map_or(0, |code| code.bytecode.len());
    dump.write_files(&Subject { id, name, class, method: method.name(), descriptor, size, osr_bci }, remark);
}

fn source_of(class: &Class) -> Option<String> {
    static JDK_SOURCES: LazyLock<Option<Archive>> =
        LazyLock::new(|| Archive::open(&vm().options.jdk_home.join("lib/src.zip"), b".java"));
    find_source(&vm().options.compiler.source_path, class.name(), class.file()?.source_file()?, |path| {
        JDK_SOURCES.as_ref()?.read(format!("{}/{path}", to_string_lossy(class.module().name()?)).as_bytes())
    })
}
