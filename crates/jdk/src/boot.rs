//! Creating the VM, and taking the class library through its three phases of start-up and its shutdown.

use std::ffi::CStr;
use std::fmt::{Display, Write as _};
use std::sync::OnceLock;

use dewar_heap::HeapOptions;
use dewar_runtime::fields::{THROWABLE_CAUSE, THROWABLE_MESSAGE};
use dewar_runtime::{
    ClassState, CompilerOptions, Global, Handle, Result, Thread, Vm, VmOptions, classes, java_classes, java_fields,
    java_methods, vm, wait_for_non_daemon_threads,
};
use dewar_x64::{CpuFeatures, FloatUnit};

use crate::config::Config;
use crate::jvm::reflect::METHOD;
use crate::jvm::system::{SYSTEM, halt};
use crate::jvm::traces;
use crate::{agents, archive, attach, libraries, limits, look_ahead, management, natives};

/// Twice HotSpot's, so that recursion which fits its compiled frames also fits baseline ones.
const DEFAULT_STACK_SIZE: usize = 2 << 20;

java_classes! {
    SHUTDOWN = "java/lang/Shutdown";
    THREAD_GROUP = "java/lang/ThreadGroup";
    CONTINUATION = "jdk/internal/vm/Continuation";
    UNSAFE_CONSTANTS = "jdk/internal/misc/UnsafeConstants";
}

java_fields! {
    ADDRESS_SIZE: i32 = UNSAFE_CONSTANTS, "ADDRESS_SIZE0";
    PAGE_SIZE: i32 = UNSAFE_CONSTANTS, "PAGE_SIZE";
    UNALIGNED_ACCESS: bool = UNSAFE_CONSTANTS, "UNALIGNED_ACCESS";
}

java_methods! {
    NEW_SYSTEM_GROUP = THREAD_GROUP, "<init>", "()V";
    NEW_GROUP = THREAD_GROUP, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    PHASE_1 = SYSTEM, "initPhase1", "()V";
    PHASE_2 = SYSTEM, "initPhase2", "(ZZ)I";
    PHASE_3 = SYSTEM, "initPhase3", "()V";
    RUN_HOOKS = SHUTDOWN, "shutdown", "()V";
}

static SYSTEM_GROUP: OnceLock<Global> = OnceLock::new();
static MAIN_GROUP: OnceLock<Global> = OnceLock::new();

/// Makes the calling thread the `main` thread of a VM that is ready for a program.
pub fn boot() -> Result<&'static Thread, String> {
    let options = vm_options(crate::config());
    limits::fit_address_space(options.heap.max_bytes)?;
    dewar_runtime::report_panics();
    let thread = Vm::create(options, natives::embedder())?;
    look_ahead::start();
    match thread.scope(|| start_class_library(thread)) {
        Ok(()) => Ok(thread),
        Err(_) => Err(describe_exception(thread)),
    }
}

pub fn report_failure(problem: impl Display) {
    crate::embedding::hooks().report(&format!("Error occurred during initialization of VM\n{problem}"));
}

pub fn fail(problem: impl Display) -> ! {
    report_failure(problem);
    std::process::exit(1)
}

/// Ends the thread's part in the program, waits for the others to end theirs, and runs the shutdown hooks.
pub fn shut_down(thread: &Thread) {
    thread.unbind();
    wait_for_non_daemon_threads(thread);
    // Every hook is registered through this class, so most programs can leave without making a thread for them.
    if vm().boot_loader.loaded_class(b"java/lang/Shutdown").is_some_and(|class| class.state() > ClassState::Linked) {
        let _ = crate::jni::bind_new_thread(thread, Some(c"DestroyJavaVM"), main_group(), false)
            .and_then(|_| RUN_HOOKS.call(thread, &[]));
    }
}

pub fn main_group() -> Handle {
    MAIN_GROUP.get().expect("the VM has booted").handle()
}

/// Starts a daemon of the VM's own that has a `java.lang.Thread`.
pub fn start_system_thread(name: &'static CStr, body: impl FnOnce(&Thread) + Send + 'static) -> std::io::Result<()> {
    let run = move || {
        let group = SYSTEM_GROUP.get().map_or(0, |group| group.handle().cell().address());
        if let Some(thread) = crate::jni::attach(Some(name), group, true) {
            body(thread);
            thread.detach();
        }
    };
    std::thread::Builder::new().stack_size(Thread::system_stack_size(DEFAULT_STACK_SIZE)).spawn(run).map(drop)
}

fn start_class_library(thread: &Thread) -> Result<()> {
    let initialize = |classes: &[&dewar_runtime::JavaClass]| {
        classes.iter().try_for_each(|class| class.initialized(thread).map(drop))
    };
    initialize(&[&classes::STRING, &SYSTEM, &classes::CLASS])?;
    let system_group = NEW_SYSTEM_GROUP.construct(thread, &[])?;
    let name = thread.new_string("main")?;
    let group = NEW_GROUP.construct(thread, &[system_group.into(), name.into()])?;
    SYSTEM_GROUP.get_or_init(|| Global::new(system_group));
    MAIN_GROUP.get_or_init(|| Global::new(group));
    crate::jni::bind_new_thread(thread, Some(c"main"), group, false)?;

    initialize(&[&classes::MODULE, &UNSAFE_CONSTANTS])?;
    ADDRESS_SIZE.set(None, size_of::<usize>() as i32);
    PAGE_SIZE.set(None, limits::page_size() as i32);
    UNALIGNED_ACCESS.set(None, true);
    initialize(&[&METHOD, &classes::FINALIZER])?;
    libraries::start();
    PHASE_1.call(thread, &[])?;

    thread.prepare_resource_errors()?;
    // Reference queues need it, and may first be used when the heap is too full to initialize it.
    initialize(&[&CONTINUATION])?;
    initialize(&[
        &classes::METHOD_HANDLE,
        &classes::RESOLVED_METHOD_NAME,
        &classes::MEMBER_NAME,
        &classes::METHOD_HANDLE_NATIVES,
    ])?;
    archive::around_phase_2(thread, || match PHASE_2.call(thread, &[false.into(), false.into()])?.int() {
        0 => Ok(()),
        // The module system has said what is wrong.
        _ => halt(1),
    })?;
    look_ahead::note_modules_defined();
    // A program sees the same identity hashes with the boot image as without it.
    thread.restart_hashes();
    PHASE_3.call(thread, &[])?;
    agents::start_before_main(thread, &crate::config().agents);
    if crate::config().flags.reduce_signal_usage {
        // No tool could ask for it later.
        attach::start_listening();
    }
    management::remote::start_if_asked(thread)
}

/// The pending exception with its causes. No Java code runs, as `System.err` may not exist yet.
fn describe_exception(thread: &Thread) -> String {
    const MAX_CAUSES: usize = 16;
    let cause = |&exception: &Handle| THROWABLE_CAUSE.get(thread, exception).filter(|cause| !cause.is_same(exception));
    let describe = |exception: Handle| {
        let mut text = exception.class().to_string();
        if let Some(message) = THROWABLE_MESSAGE.get(thread, exception) {
            let _ = write!(text, ": {}", message.to_string_lossy());
        }
        for frame in traces::frames_of(thread, exception) {
            let name = String::from_utf8_lossy(frame.method.name());
            let _ = write!(text, "\n\tat {}.{name}(line {})", frame.method.holder(), frame.line_number());
        }
        text
    };
    let chain = std::iter::successors(thread.take_exception(), cause).take(MAX_CAUSES);
    chain.map(describe).collect::<Vec<_>>().join("\nCaused by: ")
}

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
            dewar_runtime::CacheOptions { identity, ..config.cache.clone() }
        }),
        compiler: CompilerOptions {
            cpu,
            use_optimizer: flags.use_optimizer,
            optimize_at_first_call: flags.optimize_at_first_call,
            background: flags.background_compilation,
            stress_deopt: flags.stress_deopt,
            stress_osr: flags.stress_osr,
            threshold_scaling: flags.threshold_scaling,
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
