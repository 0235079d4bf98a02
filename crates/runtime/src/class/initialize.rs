//! Initialization (JVMS 5.5).

use std::sync::atomic::Ordering;

use dewar_classfile::Constant;
use parking_lot::{Condvar, Mutex};

use super::{keys, lookup};
use crate::fields::{THREAD_NAME, THROWABLE_BACKTRACE, THROWABLE_DEPTH, THROWABLE_MESSAGE};
use crate::{Class, ClassState, Handle, Record, Result, Thread, Value, classes, exceptions, java_methods};

java_methods! {
    WRAP = exceptions::INITIALIZER, "<init>", "(Ljava/lang/Throwable;)V";
}

/// Each class that is being initialized, with the address of the thread that is doing it.
static IN_PROGRESS: Mutex<Vec<(&'static Class, usize)>> = Mutex::new(Vec::new());
static FINISHED: Condvar = Condvar::new();

fn identify(thread: &Thread) -> usize {
    std::ptr::from_ref(thread) as usize
}

impl Class {
    /// Returns once the class is initialized, or is being initialized by this thread.
    #[inline]
    pub fn initialize(&'static self, thread: &Thread) -> Result<()> {
        if self.is_initialized() { Ok(()) } else { thread.scope(|| self.initialize_slowly(thread)) }
    }

    fn initialize_slowly(&'static self, thread: &Thread) -> Result<()> {
        self.link(thread)?;
        thread.check_stack()?;
        loop {
            let mut in_progress = IN_PROGRESS.lock();
            match self.state() {
                ClassState::Initialized => return Ok(()),
                ClassState::Initializing
                    if in_progress.iter().rev().any(|entry| *entry == (self, identify(thread))) =>
                {
                    return Ok(());
                }
                ClassState::Initializing => {
                    drop(in_progress);
                    thread.blocking(|| {
                        FINISHED.wait_while(&mut IN_PROGRESS.lock(), |_| self.state() == ClassState::Initializing)
                    });
                }
                ClassState::Failed => {
                    drop(in_progress);
                    return self.throw_failed(thread);
                }
                ClassState::Loaded | ClassState::Linked => {
                    in_progress.push((self, identify(thread)));
                    self.state.store(ClassState::Initializing as u8, Ordering::Release);
                    break;
                }
            }
        }
        let result = self.run_initializers(thread);
        let mut in_progress = IN_PROGRESS.lock();
        in_progress.iter().rposition(|entry| entry.0 == self).map(|index| in_progress.remove(index));
        self.keys.initialized_at.store(keys::next_epoch(), Ordering::Relaxed);
        self.state
            .store(if result.is_ok() { ClassState::Initialized } else { ClassState::Failed } as u8, Ordering::Release);
        FINISHED.notify_all();
        result
    }

    fn run_initializers(&'static self, thread: &Thread) -> Result<()> {
        let result = self.assign_constant_values(thread).and_then(|()| {
            if !self.is_interface() {
                self.superclass().map_or(Ok(()), |parent| parent.initialize(thread))?;
                self.initialize_interfaces_with_defaults(thread)?;
            }
            let initializer = self.declared_method(b"<clinit>", b"()V").filter(|method| method.is_static());
            initializer.map_or(Ok(()), |method| method.call(thread, &[]).map(drop))
        });
        let Some(exception) = result.err().and_then(|_| thread.take_exception()) else { return Ok(()) };
        // Running out of stack or heap here costs only the later cause.
        let _ = self.remember_failure(thread, exception);
        thread.take_exception();
        if exception.is_instance_of(classes::ERROR.get()) {
            thread.throw_object(exception)
        } else {
            thread.throw_object(WRAP.construct(thread, &[exception.into()])?)
        }
    }

    fn initialize_interfaces_with_defaults(&self, thread: &Thread) -> Result<()> {
        for interface in lookup::superinterfaces(self).filter(|step| step.is_leaving).map(|step| step.interface) {
            if !interface.is_initialized()
                && interface.methods().iter().any(|method| !method.is_static() && !method.flags().is_abstract())
            {
                interface.initialize(thread)?;
            }
        }
        Ok(())
    }

    fn assign_constant_values(&'static self, thread: &Thread) -> Result<()> {
        for field in self.fields().iter().filter(|field| field.is_static()) {
            let file = field.file();
            let Some(index) = field.member().and_then(|member| file.constant_value(member)) else { continue };
            let value: Value = match file.constant(index) {
                Constant::Integer(value) => value.into(),
                Constant::Long(value) => value.into(),
                Constant::Float(value) => value.into(),
                Constant::Double(value) => value.into(),
                Constant::String(text) => thread.intern_mutf8(file.utf8(text))?.into(),
                _ => continue,
            };
            field.set(None, value);
        }
        Ok(())
    }

    /// Keeps what to give as the cause when the class is used again.
    fn remember_failure(&'static self, thread: &Thread, exception: Handle) -> Result<()> {
        let message = THROWABLE_MESSAGE.get(thread, exception).map(|text| format!(": {}", text.to_string_lossy()));
        let name = thread.java_thread().and_then(|object| THREAD_NAME.get(thread, object)).map(Handle::to_string_lossy);
        let summary = format!(
            "Exception {}{} [in thread \"{}\"]",
            exception.class(),
            message.unwrap_or_default(),
            name.unwrap_or_default()
        );
        let cause = thread.new_exception(exceptions::INITIALIZER.get(), Some(&summary))?;
        THROWABLE_BACKTRACE.set(cause, THROWABLE_BACKTRACE.get(thread, exception));
        THROWABLE_DEPTH.set(cause, THROWABLE_DEPTH.get(exception));
        self.owner.remember_failure(self.address() as usize, cause);
        Ok(())
    }

    #[cold]
    fn throw_failed(&self, thread: &Thread) -> Result<()> {
        let message = format_args!("Could not initialize class {self}");
        match self.owner.failure(self.address() as usize) {
            Some(cause) => thread.throw_with_cause(&exceptions::NO_CLASS_DEF, message, cause),
            None => thread.throw(&exceptions::NO_CLASS_DEF, message),
        }
    }
}
