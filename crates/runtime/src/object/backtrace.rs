//! The stacks that throwables record.
//!
//! `Throwable.backtrace` is a `long[]` with a word for each frame. If any of the frames' classes can be unloaded, it is
//! an `Object[]` of that array and of the keepers of those classes.

use std::cell::Cell;
use std::ops::ControlFlow;

use dewar_classfile::Kind;
use smallvec::SmallVec;

use crate::fields::{THROWABLE_BACKTRACE, THROWABLE_DEPTH};
use crate::{Class, Handle, JavaFrame, Method, MethodHints, Owner, Record, Thread, classes, java_fields, vm};

java_fields! {
    STACK_TRACE: Handle = classes::THROWABLE, "stackTrace";
}

/// Of the calling thread, whose frames keep the classes loaded meanwhile.
#[derive(Default)]
pub(super) struct Backtrace {
    /// A method's address, whether the top frame was left out as hidden, and a bci.
    words: SmallVec<[i64; 128]>,
    owners: SmallVec<[Owner; 8]>,
}

impl Backtrace {
    /// Leaves out hidden frames, and those that are making an exception of class `making`.
    #[inline]
    pub fn capture(thread: &Thread, mut making: Option<&Class>) -> Self {
        let (mut backtrace, mut top_is_hidden) = (Self::default(), false);
        thread.walk_java_frames(|frame| {
            let method = frame.method;
            let is_maker = |class: &Class| {
                class.is_subtype_of(method.holder()) && matches!(method.name(), b"fillInStackTrace" | b"<init>")
            };
            making = making.filter(|class| is_maker(class));
            if making.is_none() && method.hints().contains(MethodHints::HIDDEN) {
                top_is_hidden |= backtrace.words.is_empty();
            } else if making.is_none() {
                backtrace
                    .words
                    .push(i64::from(method.address()) << 32 | i64::from(top_is_hidden) << 16 | i64::from(frame.bci));
                let owner = method.holder().owner();
                if owner != Owner::PERMANENT && !backtrace.owners.contains(&owner) {
                    backtrace.owners.push(owner);
                }
            }
            if backtrace.words.len() < vm().options.max_stack_trace_depth {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        backtrace
    }

    /// `None` if `allocate`, which is given an array class and a length, fails.
    pub fn store(&self, throwable: Handle, allocate: impl Fn(&'static Class, usize) -> Option<Handle>) -> Option<()> {
        let (words, mut stored) =
            (&self.words, allocate(Class::primitive(Kind::Long).array_class(), self.words.len())?);
        stored.with_elements(|cells: &[Cell<i64>]| cells.iter().zip(words).for_each(|(cell, word)| cell.set(*word)));
        if !self.owners.is_empty() {
            let parts = allocate(classes::OBJECT.get().array_class(), 1 + self.owners.len())?;
            parts.set_element(0, stored);
            self.owners.iter().zip(1..).for_each(|(owner, index)| parts.set_element(index, owner.keeper()));
            stored = parts;
        }
        THROWABLE_BACKTRACE.set(throwable, stored);
        THROWABLE_DEPTH.set(throwable, words.len() as i32);
        STACK_TRACE.set(throwable, None);
        Some(())
    }
}

fn words_of(thread: &Thread, backtrace: Handle) -> Vec<i64> {
    let is_wrapped = backtrace.class().element_kind() == Kind::Reference;
    is_wrapped.then(|| backtrace.element(thread, 0)).flatten().unwrap_or(backtrace).to_vec()
}

impl JavaFrame {
    fn from_word(word: i64) -> Self {
        // SAFETY: `capture` put a method's address there, and the backtrace keeps its class loaded.
        Self { method: unsafe { Method::from_address((word >> 32) as u32) }, bci: word as u16 }
    }

    /// Decodes the value of `Throwable.backtrace`.
    pub fn from_backtrace(thread: &Thread, backtrace: Handle) -> Vec<Self> {
        words_of(thread, backtrace).into_iter().map(Self::from_word).collect()
    }

    /// Where a throwable was made, unless that was in a hidden method.
    pub fn origin_of(thread: &Thread, throwable: Handle) -> Option<Self> {
        let top = *words_of(thread, THROWABLE_BACKTRACE.get(thread, throwable)?).first()?;
        (top >> 16 & 1 == 0).then(|| Self::from_word(top))
    }
}
