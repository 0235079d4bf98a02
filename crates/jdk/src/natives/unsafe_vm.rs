//! What `Unsafe` asks about layouts, classes and threads.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use dewar_heap::layout::array_elements_offset;
use dewar_runtime::{Class, Field, Handle, Result, Thread, exceptions};

use super::{NativeClass, natives, nothing};
use crate::jvm::reflect;
use crate::objects::allocate_instance;

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives" => builtin(nothing),
        "objectFieldOffset0" => builtin(reflected_offset::<false>),
        "objectFieldOffset1" => builtin(named_offset),
        "staticFieldOffset0" => builtin(reflected_offset::<true>),
        "staticFieldBase0" => builtin(static_base),
        "arrayBaseOffset0" => builtin(array_base_offset),
        "arrayIndexScale0" => builtin(array_index_scale),
        "shouldBeInitialized0" => builtin(|_: &Thread, _: Handle, class: &'static Class| Ok(!class.is_initialized())),
        "ensureClassInitialized0" => builtin(initialize),
        "allocateInstance" => builtin(|thread: &Thread, _: Handle, class: &'static Class| allocate_instance(thread, class)),
        "throwException" => builtin(throw),
        "park" => builtin(park),
        "unpark" => builtin(unpark),
        "getLoadAverage0" => builtin(load_average),
    }
};

fn initialize(thread: &Thread, _: Handle, class: &'static Class) -> Result<()> {
    class.initialize(thread)
}

fn throw(thread: &Thread, _: Handle, exception: Handle) -> Result<()> {
    thread.throw_object(exception)
}

fn reflected_field(thread: &Thread, reflected: Handle, is_static: bool) -> Result<&'static Field> {
    let field = reflect::field_of(thread, reflected)?;
    if field.is_static() == is_static { Ok(field) } else { thread.throw_without_message(&exceptions::ILLEGAL_ARGUMENT) }
}

fn reflected_offset<const STATIC: bool>(thread: &Thread, _: Handle, reflected: Handle) -> Result<i64> {
    reflected_field(thread, reflected, STATIC).map(Field::unsafe_offset)
}

fn named_offset(thread: &Thread, _: Handle, class: &'static Class, name: Handle) -> Result<i64> {
    match class.field_named(&name.to_mutf8()) {
        Some(field) => Ok(field.unsafe_offset()),
        None => thread.throw(&exceptions::INTERNAL, name.to_string_lossy()),
    }
}

fn static_base(thread: &Thread, _: Handle, reflected: Handle) -> Result<&'static Class> {
    Ok(reflected_field(thread, reflected, true)?.holder())
}

fn array_index_scale(thread: &Thread, _: Handle, class: &'static Class) -> Result<i32> {
    match class.is_array() {
        true => Ok(class.element_kind().size() as i32),
        false => thread.throw(&exceptions::ILLEGAL_ARGUMENT, format_args!("{class} is not an array class")),
    }
}

fn array_base_offset(thread: &Thread, this: Handle, class: &'static Class) -> Result<i32> {
    Ok(array_elements_offset(array_index_scale(thread, this, class)? as usize) as i32)
}

/// `time` is a deadline in milliseconds since the epoch, or else nanoseconds to wait, with 0 for no limit.
fn park(thread: &Thread, _: Handle, is_absolute: bool, time: i64) -> Result<()> {
    let amount = time.max(0) as u64;
    thread.park(match is_absolute {
        true => {
            Some(Duration::from_millis(amount).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
        }
        false => (time != 0).then(|| Duration::from_nanos(amount)),
    });
    Ok(())
}

fn unpark(thread: &Thread, _: Handle, target: Option<Handle>) -> Result<()> {
    if let Some(target) = target.and_then(Thread::of) {
        thread.unpark(target);
    }
    Ok(())
}

fn load_average(_: &Thread, _: Handle, averages: Handle, wanted: i32) -> Result<i32> {
    let mut samples = [0.0; 3];
    // SAFETY: there is room for the most samples that can be asked for.
    let count = unsafe { libc::getloadavg(samples.as_mut_ptr(), wanted.clamp(0, 3)) };
    averages.with_elements(|cells: &[Cell<f64>]| {
        cells.iter().zip(&samples[..count.max(0) as usize]).for_each(|(cell, sample)| cell.set(*sample));
    });
    Ok(count)
}
