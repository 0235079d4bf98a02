//! Turning the launcher's [`Config`] into the runtime's options.

use dewar_heap::HeapOptions;
use dewar_runtime::{CacheOptions, CompilerOptions, VmOptions};
use dewar_x64::{CpuFeatures, FloatUnit};

use crate::config::Config;
use crate::limits;

/// Twice HotSpot's, so that recursion which fits its compiled frames also fits baseline ones.
pub const DEFAULT_STACK_SIZE: usize = 2 << 20;

pub fn stack_size(config: &Config) -> usize {
    config.stack_size.filter(|&size| size > 0).unwrap_or(DEFAULT_STACK_SIZE)
}

/// Properties, agents' options and commands may hold secrets, so only the flags that tune the VM are kept.
fn reported_flags(config: &Config) -> String {
    let arguments = config.vm_arguments.iter().filter_map(|argument| argument.to_str());
    let is_reported = |argument: &&str| {
        argument.starts_with("-X") && !["-Xrun", "-XX:On"].iter().any(|start| argument.starts_with(start))
    };
    arguments.filter(is_reported).collect::<Vec<_>>().join(" ")
}

pub fn vm_options(config: &Config) -> VmOptions {
    let flags = &config.flags;
    let mut cpu = match (flags.float_unit, flags.use_avx) {
        (FloatUnit::X87, _) => CpuFeatures::X87,
        (_, Some(0)) => CpuFeatures::SSE2,
        _ => CpuFeatures::detect(),
    };
    cpu.cmov = flags.use_conditional_moves;
    cpu.avx2 &= flags.use_avx != Some(1);
    VmOptions {
        jdk_home: config.jdk_home.clone(),
        boot_class_path: config.boot_class_path_append.clone(),
        patched_modules: config.patch_modules.clone(),
        heap: HeapOptions {
            max_bytes: limits::max_heap(config),
            initial_bytes: config.initial_heap.unwrap_or(0),
            nursery_bytes: None,
            verify: flags.verify_heap,
        },
        stack_size: stack_size(config),
        enable_preview: config.enable_preview,
        verification: config.verification,
        verbose_class: config.verbose_class,
        verbose_gc: config.verbose_gc,
        stress_gc: flags.stress_gc,
        alarms: config.alarms.clone(),
        finalization: flags.finalization,
        max_stack_trace_depth: flags.max_stack_trace_depth,
        reported_flags: reported_flags(config),
        cache: flags.use_cache.then(|| {
            let identity = config.cache.identity.with(&[flags.float_unit as u8, flags.finalization.into()]);
            CacheOptions { identity, ..config.cache.clone() }
        }),
        compiler: CompilerOptions {
            cpu,
            use_optimizer: flags.use_optimizer,
            optimize_at_first_call: flags.optimize_at_first_call,
            background: flags.background_compilation,
            stress_deopt: flags.stress_deopt,
            stress_osr: flags.stress_osr,
            threshold_scaling: flags.threshold_scaling,
            max_optimized_bytes: flags.max_optimized_bytes,
            reports: flags.reports,
            source_path: flags.source_path.clone(),
            print_times: flags.ci_time,
            verify_ir: flags.verify_ir,
            perf_map: flags.perf_map,
            disabled_passes: flags.disable_passes.clone(),
            commands: flags.compile_commands.clone(),
            limit: flags.compile_limit.map(|limit| limit.try_into().unwrap_or(u32::MAX)),
        },
    }
}
