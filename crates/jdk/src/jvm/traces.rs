//! `Throwable` and `StackTraceElement`.

use dewar_heap::layout::HEADER_SIZE;
use dewar_runtime::{Handle, JavaFrame, Record, Result, Thread, classes, java_classes, java_fields};

use super::recent::Recent;
use super::{class, interned, modules, null_message};
use crate::table::{NativeClass, natives};

pub const NATIVES: &[NativeClass] = natives! {
    "java/lang/Throwable" { "fillInStackTrace" => builtin(fill_in_stack_trace) }
    "java/lang/NullPointerException" { "getExtendedNPEMessage" => builtin(explain_null) }
    "java/lang/StackTraceElement" { "initStackTraceElements" => builtin(fill_elements) }
};

java_classes! {
    pub ELEMENT = "java/lang/StackTraceElement";
}

java_fields! {
    CLASS: Handle = ELEMENT, "declaringClassObject";
    LOADER_NAME: Handle = ELEMENT, "classLoaderName";
    MODULE_NAME: Handle = ELEMENT, "moduleName";
    MODULE_VERSION: Handle = ELEMENT, "moduleVersion";
    CLASS_NAME: Handle = ELEMENT, "declaringClass";
    METHOD_NAME: Handle = ELEMENT, "methodName";
    FILE_NAME: Handle = ELEMENT, "fileName";
    LINE_NUMBER: i32 = ELEMENT, "lineNumber";
    NAME_OF_LOADER: Handle = classes::CLASS_LOADER, "name";
    BACKTRACE: Handle = classes::THROWABLE, "backtrace";
}

fn fill_in_stack_trace(thread: &Thread, throwable: Handle) -> Result<Handle> {
    thread.fill_in_stack_trace(throwable).map(|()| throwable)
}

fn explain_null(thread: &Thread, exception: Handle) -> Result<Option<Handle>> {
    let explain =
        |frame: JavaFrame| null_message::explain(frame.method.file(), frame.method.member(), frame.bci.into());
    let origin = JavaFrame::origin_of(thread, exception).filter(|_| crate::config().flags.explain_null_pointers);
    origin.and_then(explain).map(|message| thread.new_string(&message)).transpose()
}

/// The stack that a throwable recorded.
pub fn frames_of(thread: &Thread, throwable: Handle) -> Vec<JavaFrame> {
    BACKTRACE.get(thread, throwable).map(|backtrace| JavaFrame::from_backtrace(thread, backtrace)).unwrap_or_default()
}

/// A `StackTraceElement[]`.
pub fn elements(thread: &Thread, frames: &[JavaFrame]) -> Result<Handle> {
    thread.new_reference_array(ELEMENT.get(), frames, |&frame| {
        let element = thread.new_instance(ELEMENT.get())?;
        fill_element(thread, element, frame).map(|()| element)
    })
}

fn fill_elements(thread: &Thread, elements: Handle, backtrace: Option<Handle>) -> Result<()> {
    let frames = backtrace.map(|backtrace| JavaFrame::from_backtrace(thread, backtrace)).unwrap_or_default();
    frames.into_iter().take(elements.length()).enumerate().try_for_each(|(index, frame)| {
        thread.scope(|| fill_element(thread, thread.non_null(elements.element(thread, index))?, frame))
    })
}

pub(super) fn fill_element(thread: &Thread, element: Handle, frame: JavaFrame) -> Result<()> {
    static ELEMENTS: Recent = Recent::new();
    let known = ELEMENTS.get(thread, u64::from(frame.method.address()) << 16 | u64::from(frame.bci), || {
        let made = thread.new_instance(ELEMENT.get())?;
        describe(thread, made, frame).map(|()| made)
    })?;
    copy_fields(known, element);
    Ok(())
}

#[inline]
pub(super) fn copy_fields(from: Handle, to: Handle) {
    assert!(from.class() == to.class() && !from.class().is_array());
    // SAFETY: both are live instances of one class.
    unsafe {
        let (from, to, fields) = (from.raw(), to.raw(), HEADER_SIZE..from.raw().size());
        dewar_leaves::copy(to.field(fields.start), from.field(fields.start), fields.len());
        to.mark_cards(0..fields.end);
    }
}

fn describe(thread: &Thread, element: Handle, frame: JavaFrame) -> Result<()> {
    let holder = frame.method.holder();
    CLASS.set(element, holder.mirror());
    LOADER_NAME.set(element, holder.loader().object().and_then(|loader| NAME_OF_LOADER.get(thread, loader)));
    MODULE_NAME.set(element, interned(thread, holder.module().name())?);
    MODULE_VERSION.set(element, interned(thread, modules::version(holder.module()))?);
    CLASS_NAME.set(element, class::name(thread, holder)?);
    METHOD_NAME.set(element, thread.intern_mutf8(frame.method.name())?);
    FILE_NAME.set(element, interned(thread, frame.method.file().source_file())?);
    LINE_NUMBER.set(element, frame.line_number());
    Ok(())
}
