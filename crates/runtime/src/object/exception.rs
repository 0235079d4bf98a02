//! Throwing and catching from Rust.

use std::fmt::Display;
use std::sync::OnceLock;

use super::backtrace::Backtrace;
use crate::fields::{THROWABLE_CAUSE, THROWABLE_MESSAGE};
use crate::{Alarms, Class, Global, Handle, JavaClass, Result, Thread, Thrown, exceptions, fatal, vm};

/// Thrown, with no stack trace, when there is no room for another.
static LAST_OUT_OF_MEMORY: OnceLock<Global> = OnceLock::new();

impl Thread {
    pub fn throw_object<T>(&self, exception: Handle) -> Result<T> {
        self.set_exception(exception.raw());
        Err(Thrown)
    }

    #[cold]
    pub fn throw<T>(&self, class: &JavaClass, message: impl Display) -> Result<T> {
        self.throw_object(self.new_exception(class.get(), Some(&message.to_string()))?)
    }

    #[cold]
    pub fn throw_without_message<T>(&self, class: &JavaClass) -> Result<T> {
        self.throw_object(self.new_exception(class.get(), None)?)
    }

    #[cold]
    pub(crate) fn throw_with_cause<T>(&self, class: &JavaClass, message: impl Display, cause: Handle) -> Result<T> {
        let exception = self.new_exception(class.get(), Some(&message.to_string()))?;
        THROWABLE_CAUSE.set(exception, cause);
        self.throw_object(exception)
    }

    /// Throws an exception like `earlier`, with its message and cause but the present stack trace.
    #[cold]
    pub(crate) fn throw_again<T>(&self, earlier: Handle) -> Result<T> {
        if self.is_quiet.get() {
            return Err(Thrown);
        }
        let exception = self.allocate_copy(earlier)?;
        if THROWABLE_CAUSE.get(self, earlier).is_some_and(|cause| cause.is_same(earlier)) {
            THROWABLE_CAUSE.set(exception, exception);
        }
        self.fill_in_stack_trace(exception)?;
        self.throw_object(exception)
    }

    /// Uses the constructor that takes a `String`, or the one that takes nothing.
    pub(crate) fn new_exception(&self, class: &'static Class, message: Option<&str>) -> Result<Handle> {
        if self.is_quiet.get() {
            return Err(Thrown);
        } else if !self.is_bound() && !self.is_compiler() {
            fatal(format_args!("{class} while starting: {}", message.unwrap_or_default()));
        }
        self.take_exception();
        let message = message.map(|text| self.new_string(text).map(Into::into)).transpose()?;
        let descriptor: &[u8] = if message.is_some() { b"(Ljava/lang/String;)V" } else { b"()V" };
        match class.declared_method(b"<init>", descriptor) {
            Some(constructor) => constructor.construct(self, message.as_slice()),
            None => self.throw(&exceptions::NO_SUCH_METHOD, format_args!("{class}.<init>")),
        }
    }

    /// Throws `NullPointerException` for null.
    #[inline]
    pub fn non_null<T>(&self, reference: Option<T>) -> Result<T> {
        reference.map_or_else(|| self.throw_without_message(&exceptions::NULL_POINTER), Ok)
    }

    /// Clears and returns the pending exception if it is an instance of `class`.
    pub fn catch(&self, class: &JavaClass) -> Option<Handle> {
        self.pending_exception().filter(|exception| exception.is_instance_of(class.get()))?;
        self.take_exception()
    }

    /// Prepares for errors that must be thrown with no stack or heap to spare. Call it once `Throwable` can be
    /// initialized.
    pub fn prepare_resource_errors(&self) -> Result<()> {
        exceptions::STACK_OVERFLOW.initialized(self)?;
        let error = self.allocate_instance(exceptions::OUT_OF_MEMORY.initialized(self)?)?;
        THROWABLE_MESSAGE.set(error, self.new_string("Java heap space")?);
        LAST_OUT_OF_MEMORY.get_or_init(|| Global::new(error));
        Ok(())
    }

    /// Throws `StackOverflowError` if the stack is past its limit, for Rust code that recurses without entering Java.
    pub fn check_stack(&self) -> Result<()> {
        let marker = 0u8;
        if (&raw const marker as usize) < self.stack_limit() { self.throw_stack_overflow() } else { Ok(()) }
    }

    /// Runs no constructor, as there is no stack for one.
    pub(crate) fn throw_stack_overflow<T>(&self) -> Result<T> {
        let error = self.allocate_instance(exceptions::STACK_OVERFLOW.get())?;
        THROWABLE_CAUSE.set(error, error);
        self.fill_in_stack_trace(error)?;
        self.throw_object(error)
    }

    /// Comes before the VM throws an `OutOfMemoryError`. The thread counts as stopped meanwhile, so that a command can
    /// ask for a thread dump.
    #[cold]
    pub(crate) fn raise_out_of_memory_alarm(&self, message: &str) {
        let alarms = &vm().options.alarms;
        if *alarms != Alarms::default() {
            self.blocking(|| alarms.raise_for_memory(message));
        }
    }

    /// The error has a stack trace if what is left of the heap holds one.
    #[cold]
    pub(crate) fn throw_out_of_memory<T>(&self) -> Result<T> {
        self.raise_out_of_memory_alarm("Java heap space");
        let last = LAST_OUT_OF_MEMORY.get().unwrap_or_else(|| fatal("the heap is too small to start the VM")).handle();
        let fresh = || {
            // SAFETY: each object is fresh or in a handle, and nothing here collects.
            let error = unsafe { self.handle(self.try_clone(last.raw())?) }?;
            // SAFETY: as above.
            let allocate = |class, length| unsafe { self.handle(self.try_allocate(class, length)?) };
            THROWABLE_CAUSE.set(error, error);
            Backtrace::capture(self, None).store(error, allocate).map(|()| error)
        };
        self.throw_object(fresh().unwrap_or(last))
    }

    /// `Throwable.fillInStackTrace`
    pub fn fill_in_stack_trace(&self, throwable: Handle) -> Result<()> {
        let allocate = |class, length| self.new_array(class, length as i32).ok();
        Backtrace::capture(self, Some(throwable.class())).store(throwable, allocate).ok_or(Thrown)
    }
}
