//! Reads the options from the environment and the command line, and applies each through the table.

mod files;
mod table;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use dewar_jdk::config::{Action, LaunchMode};

use crate::arguments::{Arguments, split_variable};
use crate::error::{Error, Result, Suggestion, text};
use crate::settings::{Outcome, Settings};
use crate::{Environment, vm_flags};
use files::OptionFile;
use table::{Form, OPTIONS, Role, Spec};

const SOURCE_LAUNCHER: &[u8] = b"jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher";

/// Later options override earlier ones. `report` gets the lines that `java` would print on standard error.
pub fn parse(typed: Vec<Vec<u8>>, environment: Environment, report: &mut dyn FnMut(&str)) -> Result<Settings> {
    let mut settings = Settings::default();
    read_defaults(&mut settings, environment, report)?;
    read_variable(&mut settings, "JDK_JAVA_OPTIONS", environment, &mut |line| report(&format!("NOTE: {line}")))?;
    let mut arguments = Arguments::new(typed);
    read_options(&mut settings, &mut arguments, None)?;
    settings.config.program_arguments.extend(arguments.rest().map(OsString::from_vec));
    finish(settings, environment, report)
}

/// Reads the options of `JNI_CreateJavaVM`: only the VM's own, each with its value in the same string.
pub fn parse_embedded(
    options: &[&[u8]],
    ignore_unrecognized: bool,
    environment: Environment,
    report: &mut dyn FnMut(&str),
) -> Result<Settings> {
    let mut settings = Settings { is_embedded: true, ignore_unknown_flags: ignore_unrecognized, ..Settings::default() };
    read_defaults(&mut settings, environment, report)?;
    for &option in options {
        match find(option) {
            Ok((spec, Some(value))) if spec.role == Role::Vm => apply(&mut settings, spec, option, value)?,
            _ if ignore_unrecognized => {}
            Ok(_) => return Err(Error::LauncherOption(text(option))),
            Err(error) => return Err(error),
        }
    }
    finish(settings, environment, report)
}

fn read_defaults(settings: &mut Settings, environment: Environment, report: &mut dyn FnMut(&str)) -> Result<()> {
    if let Some(path) = environment("CLASSPATH") {
        table::class_path(settings, path.as_bytes()).map_err(|refusal| refusal.of(b"CLASSPATH"))?;
    }
    read_variable(settings, "JAVA_TOOL_OPTIONS", environment, report)
}

fn read_variable(
    settings: &mut Settings,
    name: &'static str,
    environment: Environment,
    report: &mut dyn FnMut(&str),
) -> Result<()> {
    let Some(value) = environment(name) else { return Ok(()) };
    report(&format!("Picked up {name}: {}", value.display()));
    read_options(settings, &mut Arguments::new(split_variable(name, value.as_bytes())?), Some(name))
}

fn finish(mut settings: Settings, environment: Environment, report: &mut dyn FnMut(&str)) -> Result<Settings> {
    read_variable(&mut settings, "_JAVA_OPTIONS", environment, report)?;
    let verdict = check(&settings).map(|()| settings.fit_heap());
    settings.warnings.iter().for_each(|warning| report(warning));
    verdict.map(|()| settings)
}

fn read_options(settings: &mut Settings, arguments: &mut Arguments, variable: Option<&'static str>) -> Result<()> {
    while variable.is_some() || !settings.finished {
        arguments.read_files = !settings.disable_argument_files;
        let Some(argument) = arguments.take()? else { break };
        let option = argument.starts_with(b"-").then(|| find(&argument)).transpose()?;
        if let Some(variable) = variable
            && option.is_none_or(|(spec, _)| spec.role == Role::Command)
        {
            return Err(Error::NotInVariable { argument: text(&argument), variable });
        }
        match option {
            Some((spec, Some(value))) => apply(settings, spec, &argument, value)?,
            Some((spec, None)) => apply_with_next(settings, spec, &argument, arguments)?,
            None => choose_program(settings, &argument).map_err(|refusal| refusal.of(&argument))?,
        }
    }
    Ok(())
}

/// The option that `argument` names, and its value if that is part of the same argument.
fn find(argument: &[u8]) -> Result<(&'static Spec, Option<&[u8]>)> {
    let matches = |spec: &'static Spec, name: &str| match (spec.form, argument.strip_prefix(name.as_bytes())?) {
        (Form::Value(_), []) => Some((spec, None)),
        (Form::Value(_), [b'=', value @ ..]) if name.starts_with("--") => Some((spec, Some(value))),
        (Form::Colon, [b':', value @ ..]) | (Form::Joined, value) | (_, value @ []) => Some((spec, Some(value))),
        _ => None,
    };
    let found = OPTIONS.iter().find_map(|spec| spec.names.iter().find_map(|name| matches(spec, name)));
    found.ok_or_else(|| {
        let names = OPTIONS.iter().flat_map(|spec| spec.names).copied();
        Error::UnknownOption(text(argument), Suggestion::among(names, &text(argument)))
    })
}

/// Whether the argument after `option` is a class path.
pub(crate) fn is_class_path(option: &[u8]) -> bool {
    table::CLASS_PATH.iter().any(|name| name.as_bytes() == option)
}

/// Applies an option whose value is the next argument.
fn apply_with_next(settings: &mut Settings, spec: &Spec, argument: &[u8], arguments: &mut Arguments) -> Result<()> {
    let Form::Value(description) = spec.form else { unreachable!("`find` gives every other form its value") };
    let value = arguments.take()?.filter(|value| !value.starts_with(b"-"));
    let value = value.ok_or_else(|| Error::MissingValue { option: text(argument), value: description })?;
    apply(settings, spec, &[spec.names[0].as_bytes(), b"=", &value].concat(), &value)
}

/// `whole` is the option with its value, as the VM lists it.
fn apply(settings: &mut Settings, spec: &Spec, whole: &[u8], value: &[u8]) -> Result<()> {
    let file = OptionFile::named_by(whole);
    match file {
        Some((kind, path)) => apply_file(settings, kind, path)
            .map_err(|error| Error::InFile { option: text(whole), problem: error.to_string() })?,
        None => (spec.apply)(settings, value).map_err(|refusal| refusal.of(whole))?,
    }
    if spec.role == Role::Vm && !matches!(file, Some((OptionFile::Options, _))) {
        settings.config.vm_arguments.push(OsStr::from_bytes(whole).into());
    }
    Ok(())
}

fn apply_file(settings: &mut Settings, kind: OptionFile, path: &[u8]) -> Result<()> {
    for option in kind.read(path, &settings.config.vm_arguments)? {
        let may_nest = OptionFile::named_by(&option).is_none_or(|(inner, _)| inner > kind);
        match find(&option)? {
            (spec, Some(value)) if spec.role == Role::Vm && may_nest => apply(settings, spec, &option, value)?,
            _ => return Err(Error::NotInFile(text(&option))),
        }
    }
    Ok(())
}

/// Takes the first argument that is not an option.
fn choose_program(settings: &mut Settings, argument: &[u8]) -> Outcome {
    let path = Path::new(OsStr::from_bytes(argument));
    if settings.jar {
        settings.property("java.class.path", argument)?;
        settings.run(LaunchMode::Jar, argument)
    } else if settings.source || argument.ends_with(b".java") && path.exists() {
        settings.config.program_arguments.push(path.into());
        settings.config.vm_arguments.push("--add-modules=ALL-DEFAULT".into());
        settings.numbered_property("jdk.module.addmods", b"ALL-DEFAULT")?;
        settings.property("sun.java.launcher.mode", "source")?;
        settings.run(LaunchMode::Source, SOURCE_LAUNCHER)
    } else {
        settings.run(LaunchMode::Class, argument)
    }
}

/// The checks that concern more than one option.
fn check(settings: &Settings) -> Result<()> {
    let config = &settings.config;
    if let Some(flag) = settings.first_unknown_flag.as_ref().filter(|_| !settings.ignore_unknown_flags) {
        return Err(Error::UnknownFlag(
            flag.clone(),
            Suggestion::among(vm_flags::names().chain(OptionFile::FLAG_NAMES), flag),
        ));
    }
    if settings.jar && !settings.finished {
        return Err(Error::MissingValue { option: "-jar".into(), value: "a jar file" });
    }
    if settings.source && matches!(config.action, Action::Run { mode: LaunchMode::Jar | LaunchMode::Module, .. }) {
        return Err(Error::SourceWithoutFile);
    }
    if config.initial_heap.zip(config.max_heap).is_some_and(|(initial, maximum)| initial > maximum) {
        return Err(Error::InitialHeapAboveMaximum);
    }
    let mut patched = rustc_hash::FxHashSet::default();
    if let Some((module, _)) = config.patch_modules.iter().find(|(module, _)| !patched.insert(module)) {
        return Err(Error::PatchedTwice(text(module)));
    }
    Ok(())
}
