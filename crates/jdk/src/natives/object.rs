//! `java.lang.Object`.

use std::time::Duration;

use dewar_heap::ObjectRef;
use dewar_runtime::{Attempt, Class, Handle, Result, Thread, exceptions, identity_hash};

use super::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Object" {
        "getClass" => leaf(get_class),
        "hashCode" => leaf(hash_code),
        "clone" => attempt(clone),
        "clone" => builtin(Thread::clone_object),
        "notify" => builtin(|thread: &Thread, object: Handle| thread.notify(object, false)),
        "notifyAll" => builtin(|thread: &Thread, object: Handle| thread.notify(object, true)),
        "wait0" => builtin(wait),
    }
    "java/lang/System" {
        "identityHashCode" => leaf(hash_code),
    }
};

unsafe extern "C" fn get_class(object: ObjectRef) -> u64 {
    // SAFETY: a receiver is live.
    unsafe { Class::of(object) }.mirror().raw().0.into()
}

unsafe extern "C" fn hash_code(object: ObjectRef) -> i32 {
    // SAFETY: an argument that is not null is live, and Java code is running.
    object.non_null().map_or(0, |object| unsafe { identity_hash(object) })
}

unsafe extern "C" fn clone(object: ObjectRef) -> Attempt {
    // SAFETY: a receiver is live, and this is a leaf.
    let copy = unsafe {
        let class = Class::of(object);
        (class.is_cloneable() && !class.has_finalizer()).then(|| Thread::in_leaf().try_clone(object))
    };
    copy.flatten().map_or(Attempt::DECLINED, |copy| Attempt::done(copy.0.into()))
}

fn wait(thread: &Thread, object: Handle, milliseconds: i64) -> Result<()> {
    match u64::try_from(milliseconds) {
        Ok(milliseconds) => thread.wait(object, (milliseconds > 0).then(|| Duration::from_millis(milliseconds))),
        Err(_) => thread.throw(&exceptions::ILLEGAL_ARGUMENT, "timeout value is negative"),
    }
}
