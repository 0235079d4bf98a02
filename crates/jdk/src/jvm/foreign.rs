//! The natives of the foreign function API's linker.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use dewar_classfile::Kind;
use dewar_runtime::classes::METHOD_HANDLE;
use dewar_runtime::{CPlace, CSignature, Handle, Result, Thread, exceptions, fatal, java_classes, java_fields};

use crate::adoption::{self, Identity};
use crate::objects::{PARAMETER_TYPES, elements};
use crate::table::{NativeClass, natives, nothing, yes};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/vm/ForeignLinkerSupport" { "isSupported0" => builtin(yes) }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives" => builtin(nothing),
        "makeDowncallStub" => builtin(make_downcall_stub),
        // The stub stays, for the next entry point with its signature.
        "freeDowncallStub0" => builtin(yes),
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        "registerNatives" => builtin(nothing),
        "makeUpcallStub" => builtin(make_upcall_stub),
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        "registerNatives" => builtin(nothing),
        "freeUpcallStub0" => builtin(|_: &Thread, stub: i64| Ok(dewar_runtime::free_upcall_stub(stub as usize))),
    }
};

java_classes! {
    STORAGE = "jdk/internal/foreign/abi/VMStorage";
    CALL_REGISTERS = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";
}

java_fields! {
    STORAGE_TYPE: i8 = STORAGE, "type";
    STORAGE_INDEX: i32 = STORAGE, "indexOrOffset";
    ARGUMENT_STORAGES: Handle = CALL_REGISTERS, "argRegs";
    RESULT_STORAGES: Handle = CALL_REGISTERS, "retRegs";
    HANDLE_TYPE: Handle = METHOD_HANDLE, "type";
}

/// The numbers are those of `X86_64Architecture.StorageType` and `StubLocations`.
fn place(thread: &Thread, storage: Handle) -> Result<CPlace> {
    Ok(match (STORAGE_TYPE.get(storage), STORAGE_INDEX.get(storage)) {
        (0, number @ 0..16) => CPlace::Integer(number as u8),
        (1, number @ 0..16) => CPlace::Float(number as u8),
        (3, offset) => CPlace::Stack(offset),
        (4, 0) => CPlace::Target,
        (4, 1) => CPlace::ReturnBuffer,
        (4, 2) => CPlace::CapturedState,
        other => return thread.throw(&exceptions::INTERNAL, format_args!("unknown storage {other:?} in a C call")),
    })
}

/// The offset that follows a reference has no storage of its own.
fn signature(thread: &Thread, method_type: Handle, arguments: Handle, results: Handle) -> Result<CSignature> {
    let types = thread.non_null(PARAMETER_TYPES.get(thread, method_type))?;
    let kinds = elements(thread, types).flatten().map(|mirror| mirror.mirrored_class().kind());
    let argument = |(kind, storage): (Kind, Option<Handle>)| Some(place(thread, storage?).map(|place| (kind, place)));
    Ok(CSignature {
        arguments: kinds.zip(elements(thread, arguments)).filter_map(argument).collect::<Result<_>>()?,
        results: elements(thread, results).flatten().map(|storage| place(thread, storage)).collect::<Result<_>>()?,
    })
}

/// 0 makes the JDK throw `OutOfMemoryError`, here and for an upcall.
#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn make_downcall_stub(
    thread: &Thread,
    method_type: Handle,
    _abi: Handle,
    arguments: Handle,
    results: Handle,
    _needs_return_buffer: bool,
    _captured_state: i32,
    needs_transition: bool,
) -> Result<i64> {
    let signature = signature(thread, method_type, arguments, results)?;
    Ok(dewar_runtime::downcall_stub(signature, !needs_transition).unwrap_or(0) as i64)
}

fn make_upcall_stub(thread: &Thread, target: Handle, _abi: Handle, storages: Handle) -> Result<i64> {
    let method_type = thread.non_null(HANDLE_TYPE.get(thread, target))?;
    let arguments = thread.non_null(ARGUMENT_STORAGES.get(thread, storages))?;
    let results = thread.non_null(RESULT_STORAGES.get(thread, storages))?;
    let signature = signature(thread, method_type, arguments, results)?;
    Ok(dewar_runtime::upcall_stub(signature, target, attach_until_exit).unwrap_or(0) as i64)
}

/// Makes a daemon of a thread that C started. A thread-local's destructor would not do, since `exit` runs those too,
/// possibly in the middle of an upcall.
fn attach_until_exit() -> &'static Thread {
    static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: there is room for the key.
        if unsafe { libc::pthread_key_create(&mut key, Some(detach)) } != 0 {
            fatal("no thread-specific key is left for upcalls");
        }
        key
    });
    let identity = Identity { name: None, group: adoption::main_group(), is_daemon: true };
    let thread = adoption::attach(identity).unwrap_or_else(|| fatal("cannot attach a thread for an upcall"));
    thread.enter_native();
    // SAFETY: the key is valid, and its value only has to be other than null.
    unsafe { libc::pthread_setspecific(*KEY, ptr::dangling()) };
    thread
}

extern "C" fn detach(_: *mut c_void) {
    adoption::detach();
}
