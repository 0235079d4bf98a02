//! Loading native libraries. The caller is never running, so a slow `dlopen` does not hold up a collection.

use std::arch::asm;
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use dewar_runtime::{JAVA_MXCSR, exceptions, fatal};

use crate::c_entry::Env;

/// Runs `body` with the floating-point mode that Java needs, and then puts the caller's back.
pub fn with_java_float_mode<R>(body: impl FnOnce() -> R) -> R {
    let mut outer = 0u32;
    // SAFETY: this is also the mode that Rust expects.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut outer, in(reg) &JAVA_MXCSR, options(nostack)) };
    let result = body();
    // SAFETY: the caller was running in this mode.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const outer, options(nostack)) };
    result
}

/// A library that was built with `-ffast-math` turns off subnormal numbers as it is loaded.
fn open(path: &CStr) -> Result<NonNull<c_void>, String> {
    // SAFETY: running a library's initializers is what the program asked for.
    with_java_float_mode(|| unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        NonNull::new(library).ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
    })
}

fn path_in_jdk(name: &str) -> CString {
    let path = crate::config().jdk_home.join("lib").join(name).into_os_string().into_vec();
    CString::new(path).expect("a path has no zero byte")
}

/// Maps one of the JDK's libraries, so that loading it later is quick. Any failure is reported then.
pub fn open_early(name: &str) {
    let _ = open(&path_in_jdk(name));
}

fn open_in_jdk(name: &str) -> NonNull<c_void> {
    open(&path_in_jdk(name)).unwrap_or_else(|error| fatal(format_args!("cannot load the JDK's {name}: {error}")))
}

/// `libjava` serves boot classes before `ClassLoader` can load libraries.
pub fn find_in_libjava(symbol: &CStr) -> Option<usize> {
    static LIBJAVA: LazyLock<usize> = LazyLock::new(|| open_in_jdk("libjava.so").as_ptr() as usize);
    // SAFETY: the library is never unloaded.
    let address = unsafe { libc::dlsym(*LIBJAVA as *mut c_void, symbol.as_ptr()) };
    (!address.is_null()).then_some(address as usize)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throw_on_failure: u8) -> *mut c_void {
    // SAFETY: C passes a string.
    let path = unsafe { CStr::from_ptr(path) };
    match open(path) {
        Ok(library) => library.as_ptr(),
        Err(_) if throw_on_failure == 0 => ptr::null_mut(),
        Err(error) => Env::current().enter::<*mut c_void>(|thread| {
            thread.throw(&exceptions::UNSATISFIED_LINK, format_args!("{}: {error}", path.to_string_lossy()))
        }),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: C passes a library that it loaded.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, symbol: *const c_char) -> *mut c_void {
    // SAFETY: C passes a library and a string.
    unsafe { libc::dlsym(library, symbol) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> NonNull<c_void> {
    open_in_jdk("libzip.so")
}

/// Whether the JDK's libraries are part of the executable.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}
