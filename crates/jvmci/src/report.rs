//! The dumps and switches of `-Ddewar.Debug.*`.

use std::path::PathBuf;
use std::sync::OnceLock;

use dewar_classfile::mutf8::to_string_lossy;
use dewar_host::{CompiledCode, Host, MethodId};
use dewar_image::Archive;
use dewar_optimizer::inspect::{Subject, Trace, find_source, printable};
use dewar_optimizer::{Bailout, Options};

use crate::console::print;
use crate::host::Compilation;
use crate::java::Argument::Int;
use crate::java::Java;

pub struct Reports {
    cfg: bool,
    ir: bool,
    files: bool,
    inlining: bool,
    assembly: bool,
    pub traps: bool,
    verifies: bool,
    disabled: Vec<String>,
    source_path: Vec<PathBuf>,
    jdk_home: PathBuf,
    jdk_sources: OnceLock<Option<Archive>>,
}

/// As a pattern names it: `java.lang.String::indexOf`.
pub fn name_of(host: &Compilation, method: MethodId) -> String {
    let info = host.method(method);
    format!("{}::{}", printable(host.class(info.holder).name).replace('/', "."), printable(info.name))
}

impl Reports {
    pub fn new(java: &Java) -> Reports {
        let option = |name| java.property(&format!("dewar.Debug.{name}")).unwrap_or_default();
        let is_on = |name| option(name).eq_ignore_ascii_case("true");
        let mut disabled: Vec<String> = option("DisablePasses").split(',').map(|name| name.trim().into()).collect();
        disabled.extend((java.setting("+DoEscapeAnalysis") == 0).then(|| "escape".into()));
        Reports {
            cfg: is_on("PrintCFG"),
            ir: is_on("PrintIR"),
            files: is_on("PrintIRToFile"),
            inlining: is_on("PrintInlining"),
            assembly: is_on("PrintAssembly"),
            traps: is_on("TraceDeoptimization"),
            verifies: is_on("VerifyIR"),
            disabled,
            source_path: std::env::split_paths(&option("SourcePath")).collect(),
            jdk_home: java.property("java.home").unwrap_or_default().into(),
            jdk_sources: OnceLock::new(),
        }
    }

    fn prints(&self) -> bool {
        self.cfg || self.ir || self.inlining || self.assembly
    }

    pub fn is_tracing(&self) -> bool {
        self.prints() || self.files
    }

    pub fn options(&self) -> Options {
        let trace = self.is_tracing().then(|| Trace::new(self.ir || self.files));
        Options { disabled: self.disabled.clone(), verify: self.verifies, checks_maps: true, trace }
    }

    pub fn show(&self, trace: Trace, host: &Compilation, id: u32, compiled: &Result<CompiledCode, Bailout>) {
        let dump = trace.finish(host, &|method| self.files.then(|| self.source_of(host, method))?);
        let (method, osr_bci) = (host.request.method, host.request.osr_bci);
        let (info, name) = (host.method(method), name_of(host, method));
        let remark = match compiled {
            Ok(code) => format!("{} with inlining, {} of code", code.bytecode_bytes, code.bytes.len()),
            Err(reason) => format!("COMPILE SKIPPED: {reason}"),
        };
        let size = info.code.map_or(0, |code| code.bytecode.len());
        if self.files {
            let (class, descriptor) = (host.class(info.holder).name, info.descriptor.0);
            dump.write_files(
                &Subject { id, name: &name, class, method: info.name, descriptor, size, osr_bci },
                &remark,
            );
        }
        if self.prints() {
            let at = osr_bci.map(|bci| format!(" @ {bci}")).unwrap_or_default();
            let mut text = format!("dewar {id:>5} {name}{at} ({size} bytes)   {remark}\n");
            text += &dump.stages(self.inlining, self.cfg, self.ir);
            text.extend(
                (self.assembly && compiled.is_ok()).then(|| format!("--- optimized code of {name}\n{}", dump.code)),
            );
            print(&text);
        }
    }

    fn source_of(&self, host: &Compilation, method: MethodId) -> Option<String> {
        let info = host.method(method);
        find_source(&self.source_path, host.class(info.holder).name, info.class_file.source_file()?, |path| {
            let module = Some(host.java.number("moduleName", &[Int(info.holder.0 as i32)])).filter(|&id| id >= 0)?;
            let sources = self.jdk_sources.get_or_init(|| Archive::open(&self.jdk_home.join("lib/src.zip"), b".java"));
            sources.as_ref()?.read(format!("{}/{path}", to_string_lossy(&host.java.text(module))).as_bytes())
        })
    }
}
