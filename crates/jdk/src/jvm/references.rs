//! `java.lang.ref`.

use dewar_heap::ObjectRef;
use dewar_runtime::fields::REFERENCE_REFERENT;
use dewar_runtime::{Handle, Result, Thread, vm, wait_for_pending_references};

use crate::table::{NativeClass, natives, nothing};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/ref/Reference" {
        "getAndClearReferencePendingList" => builtin(take_pending),
        "hasReferencePendingList" => builtin(has_pending),
        "waitForReferencePendingList" => builtin(wait_for_pending),
        "refersTo0" => leaf(refers_to),
        "clear0" => leaf(clear),
    }
    "java/lang/ref/PhantomReference" {
        "refersTo0" => leaf(refers_to),
        "clear0" => leaf(clear),
    }
    "java/lang/ref/Finalizer" {
        "isFinalizationEnabled" => builtin(|_: &Thread| Ok(crate::config().flags.finalization)),
        "reportComplete" => builtin(nothing),
    }
};

fn take_pending(thread: &Thread) -> Result<Option<Handle>> {
    // SAFETY: the heap kept the list alive until now.
    Ok(unsafe { thread.handle(vm().heap.take_pending_references()) })
}

fn has_pending(_: &Thread) -> Result<bool> {
    Ok(vm().heap.has_pending_references())
}

fn wait_for_pending(thread: &Thread) -> Result<()> {
    wait_for_pending_references(thread);
    Ok(())
}

unsafe extern "C" fn refers_to(reference: ObjectRef, object: ObjectRef) -> i32 {
    // SAFETY: the receiver is a live `Reference`.
    (unsafe { reference.slot(REFERENCE_REFERENT.offset()).load() } == object).into()
}

unsafe extern "C" fn clear(reference: ObjectRef) {
    // SAFETY: the receiver is a live `Reference`.
    unsafe { reference.slot(REFERENCE_REFERENT.offset()).store(ObjectRef::NULL) }
}
