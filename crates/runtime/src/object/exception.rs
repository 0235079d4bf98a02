//! Throwing and catching from Rust, and the backtraces that throwables hold.

use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use dewar_classfile::Kind;
use smallvec::SmallVec;

use crate::fields::{THROWABLE_BACKTRACE, THROWABLE_CAUSE, THROWABLE_DEPTH, THROWABLE_MESSAGE};
use crate::{
    Class, Global, Handle, JavaClass, JavaFrame, Method, MethodHints, Thread, classes, exceptions, fatal, java_fields,
};

/// An exception is pending in the thread.
#[derive(Debug)]
pub struct Thrown;

pub type Result<T, E = Thrown> = std::result::Result<T, E>;

const MAX_BACKTRACE_DEPTH: usize = 1024;

type Backtrace = SmallVec<[i64; 128]>;

java_fields! {
    STACK_TRACE: Handle = classes::THROWABLE, "stackTrace";
}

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
    pub fn throw_with_cause<T>(&self, class: &JavaClass, message: impl Display, cause: Handle) -> Result<T> {
        let exception = self.new_exception(class.get(), Some(&message.to_string()))?;
        THROWABLE_CAUSE.set(exception, cause);
        self.throw_object(exception)
    }

    /// Throws an exception like `earlier`, with its message and cause but the present stack trace.
    #[cold]
    pub(crate) fn throw_again<T>(&self, earlier: Handle) -> Result<T> {
        let exception = self.allocate_copy(earlier)?;
        if THROWABLE_CAUSE.get(self, earlier).is_some_and(|cause| cause.is_same(earlier)) {
            THROWABLE_CAUSE.set(exception, exception);
        }
        self.fill_in_stack_trace(exception)?;
        self.throw_object(exception)
    }

    /// Uses the constructor that takes a `String`, or the one that takes nothing.
    pub fn new_exception(&self, class: &'static Class, message: Option<&str>) -> Result<Handle> {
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

    /// Prepares for errors that must be thrown with no stack or heap to spare. Call it once `Throwable` can be initialized.
    pub fn prepare_resource_errors(&self) -> Result<()> {
        exceptions::STACK_OVERFLOW.initialized(self)?;
        let error = self.allocate_instance(exceptions::OUT_OF_MEMORY.initialized(self)?)?;
        THROWABLE_MESSAGE.set(error, self.new_string("Java heap space")?);
        LAST_OUT_OF_MEMORY.get_or_init(|| Global::new(error));
        Ok(())
    }

    /// Runs no constructor, as there is no stack for one.
    pub(crate) fn throw_stack_overflow<T>(&self) -> Result<T> {
        let error = self.allocate_instance(exceptions::STACK_OVERFLOW.get())?;
        THROWABLE_CAUSE.set(error, error);
        self.fill_in_stack_trace(error)?;
        self.throw_object(error)
    }

    /// The error has a stack trace if what is left of the heap holds one.
    #[cold]
    pub(crate) fn throw_out_of_memory<T>(&self) -> Result<T> {
        if crate::vm().options.exit_on_out_of_memory {
            let _ = writeln!(std::io::stdout(), "Terminating due to java.lang.OutOfMemoryError: Java heap space");
            std::process::exit(3);
        }
        let last = LAST_OUT_OF_MEMORY.get().unwrap_or_else(|| fatal("the heap is too small to start the VM")).handle();
        let mut frames = Backtrace::new();
        self.capture_backtrace(None, &mut frames);
        let fresh = || {
            // SAFETY: each object is fresh or in a handle, and nothing here collects.
            let (error, backtrace) = unsafe {
                let backtrace = self.try_allocate(Class::primitive(Kind::Long).array_class(), frames.len())?;
                backtrace.elements::<i64>().copy_from_nonoverlapping(frames.as_ptr(), frames.len());
                (self.handle(self.try_clone(last.raw())?)?, self.handle(backtrace)?)
            };
            THROWABLE_CAUSE.set(error, error);
            set_backtrace(error, backtrace);
            Some(error)
        };
        self.throw_object(fresh().unwrap_or(last))
    }

    /// `Throwable.fillInStackTrace`
    pub fn fill_in_stack_trace(&self, throwable: Handle) -> Result<()> {
        let mut frames = Backtrace::new();
        self.capture_backtrace(Some(throwable.class()), &mut frames);
        set_backtrace(throwable, self.new_primitive_array(&frames)?);
        Ok(())
    }

    /// Leaves out hidden frames, and those that are making an exception of class `making`.
    fn capture_backtrace(&self, mut making: Option<&Class>, frames: &mut Backtrace) {
        let mut top_is_hidden = false;
        self.walk_java_frames(|frame| {
            let method = frame.method;
            let is_maker = |class: &Class| {
                class.is_subtype_of(method.holder()) && matches!(method.name(), b"fillInStackTrace" | b"<init>")
            };
            making = making.filter(|class| is_maker(class));
            if making.is_none() && method.hints().contains(MethodHints::HIDDEN) {
                top_is_hidden |= frames.is_empty();
            } else if making.is_none() {
                frames.push(i64::from(method.address()) << 32 | i64::from(top_is_hidden) << 16 | i64::from(frame.bci));
            }
            if frames.len() < MAX_BACKTRACE_DEPTH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
    }
}

fn set_backtrace(throwable: Handle, backtrace: Handle) {
    THROWABLE_BACKTRACE.set(throwable, backtrace);
    THROWABLE_DEPTH.set(throwable, backtrace.length() as i32);
    STACK_TRACE.set(throwable, None);
}

impl JavaFrame {
    /// Decodes the value of `Throwable.backtrace`.
    pub fn from_backtrace(backtrace: Handle) -> Vec<Self> {
        let decode = |word: i64| {
            // SAFETY: `capture_backtrace` put a method's address there.
            Self { method: unsafe { Method::from_address((word >> 32) as u32) }, bci: word as u16 }
        };
        backtrace.to_vec::<i64>().into_iter().map(decode).collect()
    }

    /// Where a throwable was made, unless that was in a hidden method.
    pub fn origin_of(thread: &Thread, throwable: Handle) -> Option<Self> {
        let backtrace = THROWABLE_BACKTRACE.get(thread, throwable)?;
        let top_is_hidden = backtrace.to_vec::<i64>().first()? >> 16 & 1 == 1;
        Self::from_backtrace(backtrace).first().copied().filter(|_| !top_is_hidden)
    }
}
