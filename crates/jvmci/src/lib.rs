//! Dewar's optimizer as HotSpot's JVMCI compiler. The shim in `java/` calls this library and answers its questions.
//! Each module uses only those above it.
//!
//! ```text
//! java, console      calls into the shim, and printing
//! routines, config   where HotSpot's functions are, and what its structures look like
//! traps              which speculations have failed
//! sequences, stubs   the machine code between compiled methods and HotSpot's runtime
//! vm                 all of that, made once
//! body, notes        a class file for each method, and what emitting code records
//! host               one `Compilation`: the optimizer's view of HotSpot
//! target             that same `Compilation` as a `Target`: frames, calls, barriers, allocation and locks
//! install, report    checks compiled code and describes it to the shim; the dumps
//! ```

mod body;
mod config;
mod console;
mod host;
mod install;
mod java;
mod notes;
mod report;
mod routines;
mod sequences;
mod stubs;
mod target;
mod traps;
mod vm;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use dewar_host::MethodId;
use dewar_optimizer::{Bailout, Request};
use jni_sys::{JNI_OK, JNIEnv, jclass, jint, jobject, jstring};

use crate::host::Compilation;
use crate::java::Java;
use crate::report::Reports;
use crate::vm::Vm;

/// HotSpot loads the library as an agent, though it uses no tool interface. `System.load` would need native access for
/// the whole class path, which is the user's to grant.
#[unsafe(no_mangle)]
pub extern "C" fn Agent_OnLoad() -> jint {
    JNI_OK
}

/// Also lets the shim see at the start that the library is there.
///
/// # Safety
/// Only HotSpot calls it, for the native method of that name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_dewar_jvmci_Settings_optionalPasses(env: *mut JNIEnv, _: jclass) -> jstring {
    // SAFETY: the environment is this thread's.
    unsafe { java::new_string(env, dewar_optimizer::optional_passes().join(",").as_bytes()) }
}

/// Gives null once the code is installed, and else the reason why there is none. An exception in the shim stays pending.
///
/// # Safety
/// Only HotSpot calls it, for the native method of that name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_dewar_jvmci_Compiler_compile(
    env: *mut JNIEnv,
    _: jclass,
    queries: jobject,
    method: jint,
    entry_bci: jint,
    id: jint,
) -> jstring {
    // SAFETY: both are good for this call.
    let java = unsafe { Java::new(env, queries) };
    let request = Request { method: MethodId(method as u32), osr_bci: entry_bci.try_into().ok() };
    let refusal = match panic::catch_unwind(AssertUnwindSafe(|| compile(&java, request, id as u32))) {
        Ok(outcome) => outcome.err().map(|bailout| bailout.reason),
        Err(payload) => message_of(&*payload).map(|message| format!("internal error: {message}")),
    };
    refusal.map_or(std::ptr::null_mut(), |reason| java.new_string(&dewar_classfile::mutf8::from_str(&reason)))
}

/// A panic's message. An exception in the shim unwinds with none.
fn message_of(payload: &(dyn Any + Send)) -> Option<&str> {
    payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied())
}

fn compile(java: &Java, request: Request, id: u32) -> Result<(), Bailout> {
    static SHARED: OnceLock<(Vm, Reports)> = OnceLock::new();
    let (vm, reports) = SHARED.get_or_init(|| {
        // A panic becomes a bail-out's reason, and stays out of the program's output.
        panic::set_hook(Box::new(|_| ()));
        (Vm::new(java), Reports::new(java))
    });
    if let Some(serials) = java.words("unloadedMethods", &[]) {
        traps::forget(serials.into_iter().map(|serial| serial as u32));
    }
    let host = Compilation::new(java, vm, request, reports.is_tracing());
    if host.registers_finalizers(request.method) {
        return Err(Bailout::new("Object's constructor registers finalizers"));
    }
    let mut options = reports.options();
    let compiled = dewar_optimizer::compile(&host, &request, &options);
    if let Some(trace) = options.trace.take() {
        reports.show(trace, &host, id, &compiled);
    }
    let code = compiled?;
    if reports.traps {
        traps::name_method(host.serial(request.method), report::name_of(&host, request.method));
    }
    install::install(&host, code)
}
