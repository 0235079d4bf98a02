//! A method's first call.

use super::{links, native, uninterruptible};
use crate::tiering::counters;
use crate::{Method, Record, Result, Thread, exceptions, room};

/// Where a method's entry cell leads until its first call. Returns the cell, or 0 with an exception.
pub(super) extern "C" fn prepare_entry(thread: &Thread, method: u32) -> u32 {
    // SAFETY: a method is entered with its record in `rax`.
    let method = unsafe { Method::from_address(method) };
    thread.scope(|| prepare(thread, method)).map_or(0, |()| method.address())
}

fn prepare(thread: &Thread, method: &'static Method) -> Result<()> {
    // A call through a method handle may have been all that reached the class.
    thread.keep(method.holder());
    if method.flags().is_abstract() {
        let receiver = links::receiver_class(thread);
        receiver.select_or_throw(thread, method)?;
        return thread.throw(&exceptions::ABSTRACT_METHOD, format_args!("Missing implementation of '{method}'"));
    }
    if !room::has_room_for_method() && !method.holder().loader().is_privileged() {
        links::keeping_arguments(thread, method.argument_kinds(), || room::make_room_for_method(thread))?;
    }
    if method.is_uninterruptible() {
        return links::keeping_arguments(thread, method.argument_kinds(), || uninterruptible::prepare(thread, method));
    }
    native::open_entry(method);
    if counters::optimizes_at_first_call(method) {
        links::keeping_arguments(thread, method.argument_kinds(), || counters::optimize_now(thread, method));
    }
    Ok(())
}
