//! What the `java` command does with a VM: boot it, run the program, and wait for the end.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use dewar_runtime::{
    Class, Handle, Result, Thread, Value, exceptions, java_classes, java_fields, java_methods, resolve,
};

use crate::config::{Action, Config, LaunchMode, Stream};
use crate::objects::{VERSION, platform_string, platform_strings};
use crate::{CONFIG, boot, config, look_ahead, options, process, shutdown};

java_classes! {
    HELPER = "sun/launcher/LauncherHelper";
}

java_fields! {
    MAIN_IS_STATIC: bool = HELPER, "isStaticMain";
    MAIN_TAKES_NOTHING: bool = HELPER, "noArgMain";
}

java_methods! {
    LOAD_MAIN = HELPER, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;";
    SHOW_SETTINGS = HELPER, "showSettings", "(ZLjava/lang/String;JJJ)V";
    SHOW_RESOLVED_MODULES = HELPER, "showResolvedModules", "()V";
    LIST_MODULES = HELPER, "listModules", "()V";
    DESCRIBE_MODULE = HELPER, "describeModule", "(Ljava/lang/String;)V";
    PRINT_VERSION = VERSION, "print", "(Z)V";
}

/// Creates the process's VM, does what `config` asks, and ends the process.
pub fn launch(config: Config) -> ! {
    grow_c_heap_in_large_steps();
    Thread::ask_for_remote_fences();
    let stack_size = Thread::system_stack_size(options::stack_size(CONFIG.get_or_init(|| config)));
    // The first thread's stack has whatever size the shell gave it, so `main` runs on another.
    let main = || {
        // That ends the process, so it comes back only from a panic, which has been reported.
        let _ = std::panic::catch_unwind(run_main_thread);
        std::process::abort()
    };
    match std::thread::Builder::new().stack_size(stack_size).spawn(main) {
        Ok(main_thread) => {
            look_ahead::assist_main_thread();
            drop(main_thread.join());
        }
        Err(error) => process::fail_to_start(format_args!(
            "cannot make the main thread, with {stack_size} bytes of stack: {error}"
        )),
    }
    std::process::abort()
}

/// By default, a thread's part of the C heap takes a system call for each page that it grows by.
fn grow_c_heap_in_large_steps() {
    // Setting the step stops the thresholds from adapting, and then each native buffer would be mapped afresh.
    for (parameter, bytes) in
        [(libc::M_TOP_PAD, 2 << 20), (libc::M_MMAP_THRESHOLD, 8 << 20), (libc::M_TRIM_THRESHOLD, 16 << 20)]
    {
        // SAFETY: this only tunes the allocator.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}

fn run_main_thread() {
    let thread = boot::boot().unwrap_or_else(|problem| process::fail_to_start(problem));
    let status = i32::from(thread.scope(|| act(thread)).is_err());
    shutdown::shut_down(thread);
    shutdown::halt(status)
}

fn act(thread: &Thread) -> Result<()> {
    let config = config();
    let text = |text: &OsStr| platform_string(thread, text.as_bytes()).map(Value::from);
    if let Some(option) = &config.show_settings {
        let [initial, max, stack] = [config.initial_heap, config.max_heap, Some(options::stack_size(config))]
            .map(|size| size.unwrap_or(0) as i64);
        SHOW_SETTINGS.call(thread, &[true.into(), text(option)?, initial.into(), max.into(), stack.into()])?;
    }
    if config.show_resolved_modules {
        SHOW_RESOLVED_MODULES.call(thread, &[])?;
    }
    if let Some(stream) = config.show_version {
        PRINT_VERSION.call(thread, &[(stream == Stream::Stderr).into()])?;
    }
    match &config.action {
        Action::Run { mode, what } => run_program(thread, *mode, text(what)?),
        Action::ListModules => LIST_MODULES.call(thread, &[]).map(drop),
        Action::DescribeModule(name) => DESCRIBE_MODULE.call(thread, &[text(name)?]).map(drop),
        Action::Exit => Ok(()),
    }
}

fn run_program(thread: &Thread, mode: LaunchMode, what: Value) -> Result<()> {
    let mirror = LOAD_MAIN.call(thread, &[true.into(), (mode as i32).into(), what])?;
    let class = thread.non_null(mirror.object())?.mirrored_class();
    if config().dry_run {
        return Ok(());
    }
    let arguments = config().program_arguments.iter().map(|argument| argument.as_bytes());
    let arguments = (!MAIN_TAKES_NOTHING.get(None)).then(|| platform_strings(thread, arguments)).transpose()?;
    call_main(thread, class, MAIN_IS_STATIC.get(None), arguments)
}

fn call_main(thread: &Thread, class: &'static Class, is_static: bool, arguments: Option<Handle>) -> Result<()> {
    let require = |method: Option<_>, name: &str| match method {
        Some(method) => Ok(method),
        None => thread.throw(&exceptions::NO_SUCH_METHOD, format_args!("{class}.{name}")),
    };
    class.initialize(thread)?;
    let descriptor: &[u8] = if arguments.is_some() { b"([Ljava/lang/String;)V" } else { b"()V" };
    let main = require(resolve::find_method(class, b"main", descriptor), "main")?;
    let receiver = match is_static {
        true => None,
        false => Some(require(class.declared_method(b"<init>", b"()V"), "<init>")?.construct(thread, &[])?),
    };
    main.invoke(thread, &receiver.into_iter().chain(arguments).map(Value::from).collect::<Vec<_>>()).map(drop)
}
