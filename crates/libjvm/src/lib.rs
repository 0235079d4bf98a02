//! `libjvm.so`: the part of the Invocation API that comes before there is a VM. `dewar_jdk` exports all the rest.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::{MaybeUninit, transmute};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use dewar_jdk::config::Config;
use dewar_jdk::embedding::{self, Env, Hooks, Machine};
use dewar_launcher::error::Error;
use dewar_launcher::{Environment, configure, discovery, options};
use jni_sys::*;

/// `JavaVMInitArgs`, whose flag C may set to any byte, which a `bool` could not hold.
#[repr(C)]
struct InitArgs {
    version: i32,
    option_count: i32,
    options: *const JavaVMOption,
    ignore_unrecognized: u8,
}

/// The start of the arguments as JNI 1.1 had them.
#[repr(C)]
struct OldInitArgs {
    version: i32,
    properties: *const *const c_char,
    check_source: i32,
    native_stack_size: i32,
    java_stack_size: i32,
}

fn is_supported(version: i32) -> bool {
    version != JNI_VERSION_1_1 && embedding::is_supported_version(version)
}

/// Says whether the version in `arguments` is supported.
#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetDefaultJavaVMInitArgs(arguments: *mut OldInitArgs) -> i32 {
    // SAFETY: C passes the structure of the version that it names, and each begins with that.
    unsafe {
        let version = (*arguments).version;
        if version == JNI_VERSION_1_1 {
            // The JDK's launcher asks in this way how large to make the main thread's stack.
            (*arguments).version = JNI_VERSION_1_2;
            (*arguments).java_stack_size = embedding::default_stack_size() as i32;
        }
        if is_supported(version) { JNI_OK } else { JNI_ERR }
    }
}

/// After a failure in the options, it may be called again.
#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(machine: *mut Machine, env: *mut Env, arguments: &InitArgs) -> i32 {
    if embedding::vm_exists() {
        return JNI_EEXIST;
    }
    if !is_supported(arguments.version) {
        return JNI_EVERSION;
    }
    // SAFETY: C passes valid arguments.
    let (strings, hooks) = unsafe { split_options(arguments) };
    let config = match configuration(&strings, arguments.ignore_unrecognized != 0, hooks) {
        Ok(config) => config,
        Err(error) => {
            hooks.report(&format!("Error: {error}"));
            return if matches!(error, Error::Invalid { .. }) { JNI_EINVAL } else { JNI_ERR };
        }
    };
    let Some(created) = embedding::create(config, hooks) else { return JNI_ERR };
    // SAFETY: C passes room for both.
    unsafe { (*machine, *env) = created };
    JNI_OK
}

/// # Safety
/// `arguments` lists that many options, each with a string. A hook's extra word is null or a function of its type.
unsafe fn split_options(arguments: &InitArgs) -> (Vec<&[u8]>, Hooks) {
    let (mut strings, mut hooks) = (Vec::new(), Hooks::default());
    for index in 0..arguments.option_count.max(0) as usize {
        // SAFETY: the caller's promise.
        #[allow(clippy::missing_transmute_annotations)]
        unsafe {
            let option = &*arguments.options.add(index);
            match CStr::from_ptr(option.optionString).to_bytes() {
                b"vfprintf" => hooks.vfprintf = transmute(option.extraInfo),
                b"exit" => hooks.exit = transmute(option.extraInfo),
                b"abort" => hooks.abort = transmute(option.extraInfo),
                string => strings.push(string),
            }
        }
    }
    (strings, hooks)
}

fn configuration(strings: &[&[u8]], ignore_unrecognized: bool, hooks: Hooks) -> Result<Config, Error> {
    let environment: Environment = &|name| std::env::var_os(name);
    let settings = options::parse_embedded(strings, ignore_unrecognized, environment, &mut |line| hooks.report(line))?;
    configure::configure(settings, discovery::jdk_of_library(&own_path(), environment)?, environment)
}

fn own_path() -> PathBuf {
    let mut library = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: this function lies in a loaded object, so the call fills in that object's name.
    let name = unsafe {
        libc::dladdr(own_path as *const c_void, library.as_mut_ptr());
        CStr::from_ptr(library.assume_init().dli_fname)
    };
    OsStr::from_bytes(name.to_bytes()).into()
}
