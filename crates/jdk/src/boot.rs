//! Creating the VM, and taking the class library through its three phases of start-up.

use std::fmt::Write as _;
use std::sync::LazyLock;

use dewar_runtime::fields::{THROWABLE_CAUSE, THROWABLE_MESSAGE};
use dewar_runtime::{Handle, JavaClass, Result, Thread, Vm, classes, java_classes, java_fields, java_methods};

use crate::adoption::{self, Identity};
use crate::jvm::reflect::METHOD;
use crate::jvm::traces;
use crate::objects::{CONTINUATION, SYSTEM};
use crate::options::vm_options;
use crate::{agents, archive, attach, binding, config, limits, look_ahead, management, process, shutdown, signals};

java_classes! {
    UNSAFE_CONSTANTS = "jdk/internal/misc/UnsafeConstants";
}

java_fields! {
    ADDRESS_SIZE: i32 = UNSAFE_CONSTANTS, "ADDRESS_SIZE0";
    PAGE_SIZE: i32 = UNSAFE_CONSTANTS, "PAGE_SIZE";
    UNALIGNED_ACCESS: bool = UNSAFE_CONSTANTS, "UNALIGNED_ACCESS";
}

java_methods! {
    PHASE_1 = SYSTEM, "initPhase1", "()V";
    PHASE_2 = SYSTEM, "initPhase2", "(ZZ)I";
    PHASE_3 = SYSTEM, "initPhase3", "()V";
}

/// Makes the calling thread the `main` thread of a VM that is ready for a program.
pub fn boot() -> Result<&'static Thread, String> {
    let options = vm_options(config());
    limits::fit_address_space(options.heap.max_bytes)?;
    dewar_runtime::report_panics();
    signals::survive_failed_writes();
    LazyLock::force(&process::START);
    let thread = Vm::create(options, binding::embedder())?;
    look_ahead::start();
    match thread.scope(|| start_class_library(thread)) {
        Ok(()) => Ok(thread),
        Err(_) => Err(describe_exception(thread)),
    }
}

fn start_class_library(thread: &Thread) -> Result<()> {
    let initialize = |classes: &[&JavaClass]| classes.iter().try_for_each(|class| class.initialized(thread).map(drop));
    initialize(&[&classes::STRING, &SYSTEM, &classes::CLASS])?;
    adoption::make_groups(thread)?;
    adoption::bind_new_thread(thread, Identity::in_program(c"main"))?;

    initialize(&[&classes::MODULE, &UNSAFE_CONSTANTS])?;
    ADDRESS_SIZE.set(None, size_of::<usize>() as i32);
    PAGE_SIZE.set(None, limits::page_size() as i32);
    UNALIGNED_ACCESS.set(None, true);
    initialize(&[&METHOD, &classes::FINALIZER])?;
    signals::start();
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
        _ => shutdown::halt(1),
    })?;
    look_ahead::note_modules_defined();
    // A program sees the same identity hashes with the boot image as without it.
    thread.restart_hashes();
    PHASE_3.call(thread, &[])?;
    agents::start_before_main(thread, &config().agents);
    if config().flags.reduce_signal_usage {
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
