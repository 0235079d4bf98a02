//! The `-XX` flags.

use std::env::split_paths;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use dewar_jdk::config::{Action, CommandError, Flags, FloatUnit, Report, ShellCommands, optional_passes};

use crate::error::{Refusal, text};
use crate::settings::{Outcome, Settings, number, set, size};

use Flag::{NotBuilt, Switch, Value, Warned};

enum Flag {
    /// `-XX:+Name` or `-XX:-Name`.
    Switch(fn(&mut Settings) -> &mut bool),
    /// `-XX:Name=value`.
    Value(fn(&mut Settings, &[u8]) -> Outcome),
    /// May only be switched off.
    NotBuilt(&'static str),
    /// Not built either, but the program starts after a warning.
    Warned(&'static str),
}

#[rustfmt::skip]
const FLAGS: &[(&str, Flag)] = &[
    ("UseCache", Switch(|s| &mut s.config.flags.use_cache)),
    ("WaitForCache", Switch(|s| &mut s.config.cache.wait)),
    ("SharedCache", Switch(|s| &mut s.config.cache.shared)),
    ("CacheSize", Value(|s, v| set(&mut s.config.cache.max_bytes, cache_size(v)?))),
    ("UseLoadingShortcuts", Switch(|s| &mut s.config.flags.use_loading_shortcuts)),
    ("UseOptimizer", Switch(|s| &mut s.config.flags.use_optimizer)),
    ("BackgroundCompilation", Switch(|s| &mut s.config.flags.background_compilation)),
    ("CompileLimit", Value(|s, v| set(&mut s.config.flags.compile_limit, Some(number(v)?)))),
    ("CompileThresholdScaling", Value(|s, v| threshold_scaling(&mut s.config.flags, number(v)?))),
    ("ReservedCodeCacheSize", Value(|s, v| set(&mut s.config.flags.max_optimized_bytes, size(v)?))),
    ("CompileCommand", Value(|s, v| compile_command(&mut s.config.flags, &text(v)))),
    ("DisablePasses", Value(|s, v| disable_passes(&mut s.config.flags, &text(v)))),
    ("UseAVX", Value(|s, v| set(&mut s.config.flags.use_avx, Some(number(v)?)))),
    ("FloatUnit", Value(|s, v| set(&mut s.config.flags.float_unit, float_unit(v)?))),
    ("UseConditionalMoves", Switch(|s| &mut s.config.flags.use_conditional_moves)),
    ("StressGC", Switch(|s| &mut s.config.flags.stress_gc)),
    ("StressDeopt", Switch(|s| &mut s.config.flags.stress_deopt)),
    ("StressOSR", Switch(|s| &mut s.config.flags.stress_osr)),
    ("VerifyIR", Switch(|s| &mut s.config.flags.verify_ir)),
    ("VerifyHeap", Switch(|s| &mut s.config.flags.verify_heap)),
    ("PrintCompilation", Switch(|s| &mut s.config.flags.reports[Report::Compilation])),
    ("PrintInlining", Switch(|s| &mut s.config.flags.reports[Report::Inlining])),
    ("TraceDeoptimization", Switch(|s| &mut s.config.flags.reports[Report::Deoptimization])),
    ("PrintCFG", Switch(|s| &mut s.config.flags.reports[Report::Cfg])),
    ("PrintIR", Switch(|s| &mut s.config.flags.reports[Report::Ir])),
    ("PrintIRToFile", Switch(|s| &mut s.config.flags.reports[Report::Files])),
    ("PrintAssembly", Switch(|s| &mut s.config.flags.reports[Report::Assembly])),
    ("SourcePath", Value(|s, v| set(&mut s.config.flags.source_path, split_paths(OsStr::from_bytes(v)).collect()))),
    ("PrintGC", Switch(|s| &mut s.config.verbose_gc)),
    ("CITime", Switch(|s| &mut s.config.flags.ci_time)),
    ("PerfMap", Switch(|s| &mut s.config.flags.perf_map)),
    ("DumpPerfMapAtExit", Switch(|s| &mut s.config.flags.perf_map)),
    ("ActiveProcessorCount", Value(|s, v| processor_count(&mut s.config.flags, number(v)?))),
    ("MaxHeapSize", Value(Settings::max_heap)),
    ("InitialHeapSize", Value(Settings::initial_heap)),
    ("MaxRAMPercentage", Value(|s, v| set(&mut s.config.max_ram_percentage, Some(percentage(v)?)))),
    ("MinRAMPercentage", Value(|s, v| set(&mut s.config.min_ram_percentage, Some(percentage(v)?)))),
    ("MaxRAM", Value(|s, v| set(&mut s.config.max_ram, Some(size(v)?)))),
    ("ThreadStackSize", Value(|s, v| s.stack_size(size(v)?.saturating_mul(1024)))),
    ("MaxDirectMemorySize", Value(|s, v| s.property("sun.nio.MaxDirectMemorySize", size(v)?.to_string()))),
    ("AutoBoxCacheMax", Value(|s, v| s.property("java.lang.Integer.IntegerCache.high", number::<i32>(v)?.to_string()))),
    ("DisableExplicitGC", Switch(|s| &mut s.config.flags.disable_explicit_gc)),
    ("ExitOnOutOfMemoryError", Switch(|s| &mut s.config.alarms.exit_on_out_of_memory)),
    ("CrashOnOutOfMemoryError", Switch(|s| &mut s.config.alarms.crash_on_out_of_memory)),
    ("OnOutOfMemoryError", Value(|s, v| add_commands(&mut s.config.alarms.on_out_of_memory, v))),
    ("OnError", Value(|s, v| add_commands(&mut s.config.alarms.on_error, v))),
    ("UseContainerSupport", Switch(|s| &mut s.config.flags.use_container_support)),
    ("ShowCodeDetailsInExceptionMessages", Switch(|s| &mut s.config.flags.explain_null_pointers)),
    ("MaxJavaStackTraceDepth", Value(|s, v| set(&mut s.config.flags.max_stack_trace_depth, limit(number(v)?)))),
    ("EnableDynamicAgentLoading", Switch(|s| s.config.flags.enable_dynamic_agent_loading.get_or_insert(true))),
    ("DisableAttachMechanism", Switch(|s| &mut s.config.flags.disable_attach_mechanism)),
    ("UsePerfData", Switch(|s| &mut s.config.flags.use_perf_data)),
    ("PerfDisableSharedMem", Switch(|s| &mut s.config.flags.perf_disable_shared_mem)),
    ("IgnoreUnrecognizedVMOptions", Switch(|s| &mut s.ignore_unknown_flags)),
    ("AOTMode", Value(|s, v| if v == b"create" { s.act(Action::Exit) } else { Ok(()) })),
    ("HeapDumpOnOutOfMemoryError", Warned("heap dumps")),
    ("HeapDumpBeforeFullGC", Warned("heap dumps")),
    ("HeapDumpAfterFullGC", Warned("heap dumps")),
    ("PrintFlagsFinal", Warned("listing the flags")),
    ("PrintFlagsInitial", Warned("listing the flags")),
    ("ReduceSignalUsage", Switch(|s| &mut s.config.flags.reduce_signal_usage)),
    ("StartFlightRecording", NotBuilt("Flight Recorder")),
];

/// HotSpot's other flags, which tune or report on parts that Dewar does not have. They are accepted with any value.
const NO_EFFECT: &str = include_str!("hotspot_flags.txt");

pub fn names() -> impl Iterator<Item = &'static str> {
    FLAGS.iter().map(|(name, _)| *name).chain(NO_EFFECT.split_ascii_whitespace())
}

/// Applies what follows `-XX:`.
pub fn apply(settings: &mut Settings, flag: &[u8]) -> Outcome {
    let (switch, rest) = match flag {
        [sign @ (b'+' | b'-'), rest @ ..] => (Some(*sign == b'+'), rest),
        _ => (None, flag),
    };
    let (name, value) = match rest.iter().position(|byte| b"=:".contains(byte)) {
        Some(end) => (&rest[..end], Some(&rest[end + 1..])),
        None => (rest, None),
    };
    let Some((_, flag)) = FLAGS.iter().find(|(known, _)| known.as_bytes() == name) else {
        if !NO_EFFECT.split_ascii_whitespace().any(|known| known.as_bytes() == name) {
            settings.first_unknown_flag.get_or_insert_with(|| text(rest));
        }
        return Ok(());
    };
    match (flag, switch, value) {
        (Switch(place), Some(on), None) => set(place(settings), on),
        (Switch(_), ..) => Err(Refusal::Expected("+ or - before the name, and no value")),
        (Value(apply), None, Some(value)) => apply(settings, value),
        (Value(_), ..) => Err(Refusal::Expected("=<value> after the name, and no + or -")),
        (NotBuilt(_) | Warned(_), Some(false), _) => Ok(()),
        (Warned(feature), ..) => settings.go_without(feature),
        (NotBuilt(feature), ..) => Err(Refusal::NotBuilt(feature)),
    }
}

fn add_commands(commands: &mut ShellCommands, list: &[u8]) -> Outcome {
    commands.add(list);
    Ok(())
}

/// HotSpot's directives that steer or report on parts that Dewar does not have.
const IDLE_DIRECTIVES: [&str; 17] = [
    "BackgroundCompilation",
    "blackhole",
    "break",
    "CompileThresholdScaling",
    "ControlIntrinsic",
    "DisableIntrinsic",
    "help",
    "log",
    "MaxNodeLimit",
    "MemLimit",
    "MemStat",
    "option",
    "PrintIntrinsics",
    "PrintNMethods",
    "PrintOptoAssembly",
    "quiet",
    "Vectorize",
];

fn compile_command(flags: &mut Flags, command: &str) -> Outcome {
    let directive = command.split([',', ' ']).next().unwrap_or_default();
    if IDLE_DIRECTIVES.iter().any(|idle| idle.eq_ignore_ascii_case(directive)) {
        return Ok(());
    }
    flags.compile_commands.push(command.parse().map_err(|error| match error {
        CommandError::Directive(known) => Refusal::OneOf(known),
        CommandError::Pattern => Refusal::Expected(
            "a pattern such as java.lang.String::index* or *.sum(I), with * only at the ends of a name",
        ),
    })?);
    Ok(())
}

fn disable_passes(flags: &mut Flags, list: &str) -> Outcome {
    let (names, known) = (list.split(',').map(str::trim).filter(|name| !name.is_empty()), optional_passes());
    if names.clone().any(|name| !known.contains(&name)) {
        return Err(Refusal::OneOf(known));
    }
    flags.disable_passes.extend(names.map(String::from));
    Ok(())
}

/// Zero means never, as it does to HotSpot.
fn threshold_scaling(flags: &mut Flags, factor: f32) -> Outcome {
    flags.use_optimizer &= factor != 0.0;
    set(&mut flags.threshold_scaling, Some(factor).filter(|&f| f >= 0.0).ok_or(Refusal::Expected("0 or more"))?)
}

fn cache_size(value: &[u8]) -> Outcome<u64> {
    Some(size(value)? as u64).filter(|&bytes| bytes >= 1 << 20).ok_or(Refusal::Expected("a cache size of at least 1m"))
}

fn float_unit(unit: &[u8]) -> Outcome<FloatUnit> {
    match unit {
        b"sse2" => Ok(FloatUnit::Sse2),
        b"x87" => Ok(FloatUnit::X87),
        _ => Err(Refusal::Expected("sse2 or x87")),
    }
}

/// Zero or less asks for none.
fn limit(count: isize) -> usize {
    if count > 0 { count as usize } else { usize::MAX }
}

/// Zero or less asks for the real count.
fn processor_count(flags: &mut Flags, count: i32) -> Outcome {
    set(&mut flags.active_processor_count, (count > 0).then_some(count as usize))
}

fn percentage(value: &[u8]) -> Outcome<f64> {
    Some(number(value)?)
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or(Refusal::Expected("a number from 0 to 100"))
}
