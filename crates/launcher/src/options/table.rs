//! Every option but the `-XX` flags: its names, its form and its effect.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use dewar_jdk::config::Stream::{Stderr, Stdout};
use dewar_jdk::config::{Action, Verification};

use crate::error::Refusal::{Expected, NotBuilt};
use crate::error::text;
use crate::settings::{Outcome, Request, Settings, paths, set, size};
use crate::{cache, vm_flags, wildcards};

use Form::{Alone, Colon, Joined, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Alone,
    /// The value follows the name directly: `-Xmx2g`.
    Joined,
    /// Alone, or with a value after a colon: `-ea:com.example...`.
    Colon,
    /// The value, described here, is the next argument; after a long name it may follow `=` instead.
    Value(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Listed among the VM's input arguments.
    Vm,
    Launcher,
    /// Says what to do, which an environment variable may not.
    Command,
}

pub struct Spec {
    pub names: &'static [&'static str],
    pub form: Form,
    pub role: Role,
    pub apply: Apply,
}

type Apply = fn(&mut Settings, &[u8]) -> Outcome;

const fn vm(names: &'static [&'static str], form: Form, apply: Apply) -> Spec {
    Spec { names, form, role: Role::Vm, apply }
}

const fn launcher(names: &'static [&'static str], form: Form, apply: Apply) -> Spec {
    Spec { names, form, role: Role::Launcher, apply }
}

const fn command(names: &'static [&'static str], form: Form, apply: Apply) -> Spec {
    Spec { names, form, role: Role::Command, apply }
}

pub const CLASS_PATH: &[&str] = &["--class-path", "-classpath", "-cp"];

const LOG_FILES: &str = "logging to a file";

const MODULES: Form = Value("modules to be specified");
const MODULE_NAME: Form = Value("a module name");
const MODULE_PATH: Form = Value("a module path");
const POLICY: Form = Value("a policy, such as allow, warn or deny");

#[rustfmt::skip]
pub const OPTIONS: &[Spec] = &[
    // What to run.
    command(&["-jar"], Alone, |s, _| set(&mut s.jar, true)),
    command(&["--module", "-m"], MODULE_NAME, Settings::run_module),
    launcher(&["--source"], Value("a source version"), source),
    launcher(CLASS_PATH, Value("a class path"), class_path),
    command(&["--dry-run"], Alone, |s, _| set(&mut s.config.dry_run, true)),
    launcher(&["--disable-@files"], Alone, |s, _| set(&mut s.disable_argument_files, true)),

    // What to print.
    command(&["--help", "--help-extra"], Alone, |s, _| s.finish(Request::Help(Stdout))),
    command(&["-help", "-h", "-?", "-X"], Alone, |s, _| s.finish(Request::Help(Stderr))),
    command(&["--version"], Alone, |s, _| s.version(Stdout)),
    command(&["-version"], Alone, |s, _| s.version(Stderr)),
    command(&["--full-version", "-Xinternalversion"], Alone, |s, _| s.finish(Request::FullVersion(Stdout))),
    command(&["-fullversion"], Alone, |s, _| s.finish(Request::FullVersion(Stderr))),
    command(&["--jdk-home"], Alone, |s, _| s.finish(Request::JdkHome)),
    command(&["--make-home"], Value("a folder"), make_home),
    command(&["--cache"], Value("status or clear"), cache_command),
    launcher(&["--show-version"], Alone, |s, _| set(&mut s.config.show_version, Some(Stdout))),
    launcher(&["-showversion"], Alone, |s, _| set(&mut s.config.show_version, Some(Stderr))),
    launcher(&["-XshowSettings"], Colon, show_settings),
    launcher(&["-Xdiag"], Alone, |s, _| s.property("sun.java.launcher.diag", "true")),
    vm(&["-verbose"], Colon, verbose),
    vm(&["-verbosegc"], Alone, |s, _| verbose(s, b"gc")),
    vm(&["-Xlog"], Colon, log),

    // Modules.
    vm(&["--module-path", "-p"], MODULE_PATH, |s, v| s.property("jdk.module.path", v)),
    vm(&["--upgrade-module-path"], MODULE_PATH, |s, v| s.property("jdk.module.upgrade.path", v)),
    vm(&["--limit-modules"], MODULES, |s, v| s.property("jdk.module.limitmods", v)),
    vm(&["--add-modules"], MODULES, |s, v| s.numbered_property("jdk.module.addmods", v)),
    vm(&["--add-reads"], MODULES, |s, v| s.numbered_property("jdk.module.addreads", v)),
    vm(&["--add-exports"], MODULES, |s, v| s.numbered_property("jdk.module.addexports", v)),
    vm(&["--add-opens"], MODULES, |s, v| s.numbered_property("jdk.module.addopens", v)),
    vm(&["--enable-native-access"], MODULES, |s, v| s.numbered_property("jdk.module.enable.native.access", v)),
    vm(&["--illegal-native-access"], POLICY, |s, v| s.property("jdk.module.illegal.native.access", v)),
    vm(&["--sun-misc-unsafe-memory-access"], POLICY, |s, v| s.property("sun.misc.unsafe.memory.access", v)),
    vm(&["--patch-module"], MODULES, Settings::patch_module),
    launcher(&["--list-modules"], Alone, |s, _| s.act(Action::ListModules)),
    launcher(&["--describe-module", "-d"], MODULE_NAME, describe_module),
    launcher(&["--validate-modules"], Alone, |s, _| validate_modules(s)),
    launcher(&["--show-module-resolution"], Alone, |s, _| s.property("jdk.module.showModuleResolution", "true")),
    launcher(&["--show-resolved-modules"], Alone, |s, _| set(&mut s.config.show_resolved_modules, true)),

    // The VM.
    vm(&["-D"], Joined, Settings::define),
    vm(&["-XX:"], Joined, vm_flags::apply),
    vm(&["-Xmx", "-mx"], Joined, Settings::max_heap),
    vm(&["-Xms", "-ms"], Joined, Settings::initial_heap),
    vm(&["-Xss", "-ss"], Joined, |s, v| s.stack_size(size(v)?)),
    vm(&["-ea", "-enableassertions"], Colon, |s, scope| s.assertions(scope, true)),
    vm(&["-da", "-disableassertions"], Colon, |s, scope| s.assertions(scope, false)),
    vm(&["-esa", "-enablesystemassertions"], Alone, |s, _| set(&mut s.config.assertions.system_default, true)),
    vm(&["-dsa", "-disablesystemassertions"], Alone, |s, _| set(&mut s.config.assertions.system_default, false)),
    vm(&["--enable-preview"], Alone, |s, _| set(&mut s.config.enable_preview, true)),
    vm(&["--finalization=enabled"], Alone, |s, _| set(&mut s.config.flags.finalization, true)),
    vm(&["--finalization=disabled"], Alone, |s, _| set(&mut s.config.flags.finalization, false)),
    vm(&["-Xbootclasspath/a:"], Joined, append_boot_class_path),
    vm(&["-Xverify", "-verify"], Colon, verify),
    vm(&["-noverify"], Alone, |s, _| verify(s, b"none")),
    vm(&["-verifyremote"], Alone, |s, _| verify(s, b"remote")),
    vm(&["-Xint"], Alone, |s, _| optimize(s, When::Never)),
    vm(&["-Xmixed"], Alone, |s, _| optimize(s, When::Hot)),
    vm(&["-Xcomp"], Alone, |s, _| optimize(s, When::FirstCalled)),
    vm(&["-Xbatch"], Alone, |s, _| set(&mut s.config.flags.background_compilation, false)),

    // These tune HotSpot, and cannot change what a program computes.
    launcher(&["-server", "-client"], Alone, |_, _| Ok(())),
    vm(&["-Xshare"], Colon, |s, mode| if mode == b"dump" { s.act(Action::Exit) } else { Ok(()) }),
    vm(&["-Xnoclassgc", "-noclassgc", "-Xdebug", "-Xnoagent"], Alone, |_, _| Ok(())),
    vm(&["-Xmn", "-Xmaxjitcodesize"], Joined, |_, v| size(v).map(drop)),
    vm(&["--illegal-access=", "-Xminf", "-Xmaxf"], Joined, |_, _| Ok(())),

    command(&["--hotspot"], Alone, |_, _| Err(Expected("it to be the first option on the command line"))),
    vm(&["-javaagent:"], Joined, Settings::java_agent),
    vm(&["-agentlib:", "-agentpath:", "-Xrun"], Joined, |_, _| Err(NotBuilt("debuggers and other native agents"))),
    vm(&["-Xloggc:"], Joined, |s, _| s.go_without(LOG_FILES)),
    vm(&["-Xcheck:jni"], Alone, |s, _| s.go_without("checking JNI calls")),
    vm(&["-Xrs"], Alone, |s, _| set(&mut s.config.flags.reduce_signal_usage, true)),
    launcher(&["-splash:"], Joined, |s, _| s.go_without("splash screens")),
];

pub fn class_path(settings: &mut Settings, path: &[u8]) -> Outcome {
    settings.property("java.class.path", wildcards::expand(path))
}

fn source(settings: &mut Settings, version: &[u8]) -> Outcome {
    settings.source = true;
    settings.property("jdk.internal.javac.source", version)
}

fn make_home(settings: &mut Settings, folder: &[u8]) -> Outcome {
    match folder {
        [] => Err(Expected("a folder")),
        _ => settings.finish(Request::MakeHome(OsStr::from_bytes(folder).into())),
    }
}

fn cache_command(settings: &mut Settings, command: &[u8]) -> Outcome {
    match command {
        b"status" => settings.finish(Request::Cache(cache::Command::Status)),
        b"clear" => settings.finish(Request::Cache(cache::Command::Clear)),
        _ => Err(Expected("status or clear")),
    }
}

fn describe_module(settings: &mut Settings, name: &[u8]) -> Outcome {
    settings.act(Action::DescribeModule(OsStr::from_bytes(name).into()))
}

fn validate_modules(settings: &mut Settings) -> Outcome {
    settings.property("jdk.module.validation", "true")?;
    settings.act(Action::Exit)
}

fn show_settings(settings: &mut Settings, category: &[u8]) -> Outcome {
    let option =
        if category.is_empty() { "-XshowSettings".into() } else { format!("-XshowSettings:{}", text(category)) };
    set(&mut settings.config.show_settings, Some(option.into()))
}

fn verbose(settings: &mut Settings, topic: &[u8]) -> Outcome {
    match topic {
        b"" | b"class" => set(&mut settings.config.verbose_class, true),
        b"gc" => set(&mut settings.config.verbose_gc, true),
        b"jni" | b"module" => settings.go_without("logging JNI or modules"),
        _ => Err(Expected("class or gc")),
    }
}

/// Takes `<tags>[=<level>],...[:<output>[:...]]`. HotSpot's other tags select nothing here.
fn log(settings: &mut Settings, specification: &[u8]) -> Outcome {
    let specification = text(specification);
    let mut parts = specification.split(':');
    let (selections, output) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    if !matches!(output, "" | "stdout" | "stderr") {
        return settings.go_without(LOG_FILES);
    }
    let config = &mut settings.config;
    for selection in selections.split(',') {
        let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
        let is_on = matches!(level, "info" | "debug" | "trace");
        match tags.trim_end_matches('*') {
            "cache" => config.cache.log = is_on,
            "disable" => [config.verbose_class, config.verbose_gc, config.cache.log] = [false; 3],
            // These two go to standard output, which a program that asks for standard error may need for itself.
            "class+load" if output != "stderr" => config.verbose_class = is_on,
            "gc" if output != "stderr" => config.verbose_gc = is_on,
            _ => {}
        }
    }
    Ok(())
}

fn append_boot_class_path(settings: &mut Settings, list: &[u8]) -> Outcome {
    settings.config.boot_class_path_append.extend(paths(list));
    Ok(())
}

fn verify(settings: &mut Settings, scope: &[u8]) -> Outcome {
    settings.config.verification = match scope {
        b"none" => Verification::None,
        b"remote" => Verification::Remote,
        b"" | b"all" => Verification::All,
        _ => return Err(Expected("none, remote or all")),
    };
    Ok(())
}

#[derive(PartialEq)]
enum When {
    Never,
    Hot,
    FirstCalled,
}

fn optimize(settings: &mut Settings, when: When) -> Outcome {
    settings.config.flags.use_optimizer = when != When::Never;
    set(&mut settings.config.flags.optimize_at_first_call, when == When::FirstCalled)
}
