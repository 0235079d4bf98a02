//! The `-XX` flags.

use dewar_jdk::config::{CompileCommand, Directive, Flags};

use crate::arguments::split_once;
use crate::error::{Refusal, text};
use crate::settings::{Outcome, Settings, number, set, size};

use Flag::{NotBuilt, Switch, Value};

enum Flag {
    /// `-XX:+Name` or `-XX:-Name`.
    Switch(fn(&mut Settings) -> &mut bool),
    /// `-XX:Name=value`.
    Value(fn(&mut Settings, &[u8]) -> Outcome),
    /// May only be switched off.
    NotBuilt(&'static str),
}

#[rustfmt::skip]
const FLAGS: &[(&str, Flag)] = &[
    ("UseCache", Switch(|s| &mut s.config.flags.use_cache)),
    ("WaitForCache", Switch(|s| &mut s.config.cache.wait)),
    ("SharedCache", Switch(|s| &mut s.config.cache.shared)),
    ("CacheSize", Value(|s, v| set(&mut s.config.cache.max_bytes, cache_size(v)?))),
    ("UseOptimizer", Switch(|s| &mut s.config.flags.use_optimizer)),
    ("BackgroundCompilation", Switch(|s| &mut s.config.flags.background_compilation)),
    ("CompileLimit", Value(|s, v| set(&mut s.config.flags.compile_limit, Some(number(v)?)))),
    ("CompileCommand", Value(|s, v| compile_command(&mut s.config.flags, &text(v)))),
    ("DisablePasses", Value(|s, v| disable_passes(&mut s.config.flags, &text(v)))),
    ("UseAVX", Value(|s, v| set(&mut s.config.flags.use_avx, Some(number(v)?)))),
    ("FloatUnit", Value(|_, v| float_unit(v))),
    ("StressGC", Switch(|s| &mut s.config.flags.stress_gc)),
    ("StressDeopt", Switch(|s| &mut s.config.flags.stress_deopt)),
    ("VerifyIR", Switch(|s| &mut s.config.flags.verify_ir)),
    ("VerifyHeap", Switch(|s| &mut s.config.flags.verify_heap)),
    ("PrintCompilation", Switch(|s| &mut s.config.flags.print_compilation)),
    ("PrintIR", Switch(|s| &mut s.config.flags.print_ir)),
    ("PrintAssembly", Switch(|s| &mut s.config.flags.print_assembly)),
    ("PrintGC", Switch(|s| &mut s.config.verbose_gc)),
    ("CITime", Switch(|s| &mut s.config.flags.ci_time)),
    ("PerfMap", Switch(|s| &mut s.config.flags.perf_map)),
    ("ActiveProcessorCount", Value(|s, v| processor_count(&mut s.config.flags, number(v)?))),
    ("MaxHeapSize", Value(Settings::max_heap)),
    ("InitialHeapSize", Value(Settings::initial_heap)),
    ("MaxRAMPercentage", Value(|s, v| set(&mut s.config.max_ram_percentage, Some(percentage(v)?)))),
    ("ThreadStackSize", Value(|s, v| s.stack_size(size(v)?.saturating_mul(1024)))),
    ("MaxDirectMemorySize", Value(|s, v| s.property("sun.nio.MaxDirectMemorySize", size(v)?.to_string()))),
    ("AutoBoxCacheMax", Value(|s, v| s.property("java.lang.Integer.IntegerCache.high", number::<i32>(v)?.to_string()))),
    ("DisableExplicitGC", Switch(|s| &mut s.config.flags.disable_explicit_gc)),
    ("ExitOnOutOfMemoryError", Switch(|s| &mut s.config.flags.exit_on_out_of_memory_error)),
    ("IgnoreUnrecognizedVMOptions", Switch(|s| &mut s.ignore_unknown_flags)),
    ("PrintCFG", NotBuilt("dumps of the control-flow graph")),
    ("PrintIRToFile", NotBuilt("dumps to files")),
    ("HeapDumpOnOutOfMemoryError", NotBuilt("heap dumps")),
    ("OnOutOfMemoryError", NotBuilt("running a command on an error")),
    ("OnError", NotBuilt("running a command on an error")),
    ("StartFlightRecording", NotBuilt("Flight Recorder")),
];

/// Flags that scripts pass to tune a part that Dewar does not have. They are accepted with any value.
const NO_EFFECT: &str = "\
    UnlockDiagnosticVMOptions UnlockExperimentalVMOptions \
    TieredStopAtLevel TieredCompilation CICompilerCount CompileThreshold ReservedCodeCacheSize InitialCodeCacheSize \
    UseSerialGC UseParallelGC UseG1GC UseZGC UseShenandoahGC ParallelGCThreads ConcGCThreads MaxGCPauseMillis \
    GCTimeRatio G1HeapRegionSize G1ReservePercent InitiatingHeapOccupancyPercent ParallelRefProcEnabled \
    ExplicitGCInvokesConcurrent UseGCOverheadLimit UseStringDeduplication SoftRefLRUPolicyMSPerMB \
    NewSize MaxNewSize NewRatio SurvivorRatio MaxTenuringThreshold MinHeapFreeRatio MaxHeapFreeRatio \
    InitialRAMPercentage MinRAMPercentage AlwaysPreTouch UseTransparentHugePages UseLargePages UseNUMA \
    MetaspaceSize MaxMetaspaceSize CompressedClassSpaceSize UseCompressedOops UseCompactObjectHeaders \
    SharedArchiveFile AutoCreateSharedArchive AOTCache UsePerfData PerfDisableSharedMem DisableAttachMechanism \
    EnableDynamicAgentLoading OmitStackTraceInFastThrow UseContainerSupport HeapDumpPath ErrorFile";

/// Applies what follows `-XX:`.
pub fn apply(settings: &mut Settings, flag: &[u8]) -> Outcome {
    let (switch, rest) = match flag {
        [sign @ (b'+' | b'-'), rest @ ..] => (Some(*sign == b'+'), rest),
        _ => (None, flag),
    };
    let (name, value) = split_once(rest, b'=').map_or((rest, None), |(name, value)| (name, Some(value)));
    let Some((_, flag)) = FLAGS.iter().find(|(known, _)| known.as_bytes() == name) else {
        if !NO_EFFECT.split(' ').any(|known| known.as_bytes() == name) {
            settings.first_unknown_flag.get_or_insert_with(|| text(rest));
        }
        return Ok(());
    };
    match (flag, switch, value) {
        (Switch(place), Some(on), None) => set(place(settings), on),
        (Switch(_), ..) => Err(Refusal::Expected("+ or - before the name, and no value")),
        (Value(apply), None, Some(value)) => apply(settings, value),
        (Value(_), ..) => Err(Refusal::Expected("=<value> after the name, and no + or -")),
        (NotBuilt(_), Some(false), _) => Ok(()),
        (NotBuilt(feature), ..) => Err(Refusal::NotBuilt(feature)),
    }
}

/// Reads `exclude,java/lang/String.indexOf` or `exclude,java.lang.String::indexOf`.
fn compile_command(flags: &mut Flags, command: &str) -> Outcome {
    let (directive, pattern) = command.split_once([',', ' ']).unwrap_or((command, ""));
    let directive = match directive.to_ascii_lowercase().as_str() {
        "compileonly" => Directive::CompileOnly,
        "exclude" => Directive::Exclude,
        "dontinline" => Directive::DontInline,
        "inline" => Directive::Inline,
        "quiet" => return Ok(()),
        _ => return Err(Refusal::Expected("compileonly, exclude, inline or dontinline")),
    };
    if pattern.contains('(') {
        return Err(Refusal::NotBuilt("signatures in method patterns"));
    }
    let names =
        pattern.split_once("::").or_else(|| pattern.split_once([',', ' '])).or_else(|| pattern.rsplit_once('.'));
    match names {
        Some((class, method)) if [class, method].iter().all(|name| is_pattern(name)) => {
            flags.compile_commands.push(CompileCommand {
                directive,
                class: class.replace('.', "/"),
                method: method.into(),
            });
            Ok(())
        }
        _ => Err(Refusal::Expected("a pattern such as java.lang.String::index*, with * only at the ends of a name")),
    }
}

fn is_pattern(name: &str) -> bool {
    !name.is_empty() && !name.trim_matches('*').contains('*')
}

fn disable_passes(flags: &mut Flags, list: &str) -> Outcome {
    flags.disable_passes.extend(list.split(',').filter(|pass| !pass.is_empty()).map(String::from));
    Ok(())
}

fn cache_size(value: &[u8]) -> Outcome<u64> {
    Some(size(value)? as u64).filter(|&bytes| bytes >= 1 << 20).ok_or(Refusal::Expected("a cache size of at least 1m"))
}

fn float_unit(unit: &[u8]) -> Outcome {
    match unit {
        b"sse2" => Ok(()),
        b"x87" => Err(Refusal::NotBuilt("floating point on the x87 unit")),
        _ => Err(Refusal::Expected("sse2 or x87")),
    }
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
