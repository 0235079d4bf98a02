//! The runtime calls that compiled code makes.

use std::ops::ControlFlow;

use dewar_baseline::NO_LINK;
use dewar_heap::ObjectRef;
use dewar_host::TrapReason;
use dewar_host::abi::Helper;
use dewar_host::baseline::LinkKind;
use dewar_x64::Gpr;

use super::{faults, links, unwind};
use crate::code::frames::FrameKind;
use crate::code::linkage::Linkage;
use crate::tiering::{counters, deoptimize};
use crate::{Class, Crossing, Handle, MethodHints, Record, Result, Thread, Value, exceptions, gc};

/// How far past the stack limit a `@ReservedStackAccess` method and its callees may go, and how deep it is looked for.
const RESERVED_STACK_BYTES: usize = 16 << 10;
const RESERVED_STACK_FRAMES: usize = 16;

/// A helper's arguments. Read the references before anything can collect.
#[derive(Clone, Copy)]
struct Arguments(*mut Value);

impl Arguments {
    fn int(self, index: usize) -> i32 {
        // SAFETY: each helper reads only the words that its callers push.
        unsafe { *self.0.add(index) }.int()
    }

    fn class(self, index: usize) -> &'static Class {
        // SAFETY: the helper's contract puts a class there.
        unsafe { Class::from_address(self.int(index) as u32) }
    }

    fn object(self, thread: &Thread, index: usize) -> Result<Handle> {
        // SAFETY: the helper's contract puts a reference there.
        thread.non_null(unsafe { thread.handle(ObjectRef(self.int(index) as u32)) })
    }
}

/// What a helper leaves in its first word.
trait Outcome {
    fn store(self, _word: *mut Value)
    where
        Self: Sized,
    {
    }
}

impl Outcome for () {}

impl Outcome for usize {
    fn store(self, word: *mut Value) {
        // SAFETY: a helper with a result is given a word for it.
        unsafe { *word = (self as i64).into() }
    }
}

impl Outcome for Handle {
    fn store(self, word: *mut Value) {
        (self.raw().0 as usize).store(word);
    }
}

macro_rules! crossing {
    (|$thread:ident, $arguments:pat_param| $body:expr) => {{
        unsafe extern "C" fn cross($thread: &Thread, _argc: usize, args: *mut Value) -> bool {
            let $arguments = Arguments(args);
            $thread.scope(|| $body.map(|outcome| Outcome::store(outcome, args))).is_ok()
        }
        cross
    }};
}

pub(super) fn crossing(helper: Helper) -> Crossing {
    match helper {
        Helper::Resolve => crossing!(|thread, arguments| {
            let linkage = calling_linkage(thread);
            linkage.resolve(thread, linkage.cold().links[arguments.int(0) as usize]).map(|word| word as usize)
        }),
        Helper::Enter => {
            crossing!(|thread, _| poll(thread).map(|()| counters::on_call(thread, calling_linkage(thread))))
        }
        Helper::BackEdge => crossing!(|thread, arguments| {
            thread.safepoint();
            gc::stress(thread);
            deliver_fault(thread)
                .map(|()| counters::on_back_edge(thread, calling_linkage(thread), arguments.int(0) as u16))
        }),
        Helper::Poll => crossing!(|thread, _| poll(thread)),
        Helper::Deoptimize => crossing!(|thread, _| unwind::leave_top_frame(thread, None)),
        Helper::NewInstance => crossing!(|thread, arguments| new_instance(thread, arguments.class(0))),
        Helper::NewArray => crossing!(|thread, arguments| thread.new_array(arguments.class(0), arguments.int(1))),
        Helper::NewMultiArray => crossing!(|thread, arguments| {
            let lengths: Vec<_> = (0..arguments.int(1) as usize).map(|index| arguments.int(2 + index)).collect();
            deoptimize::stress(thread);
            thread.new_multi_array(arguments.class(0), &lengths)
        }),
        Helper::Initialize => crossing!(|thread, arguments| arguments.class(0).initialize(thread)),
        Helper::Lock => {
            crossing!(|thread, arguments| arguments.object(thread, 0).and_then(|object| thread.enter_monitor(object)))
        }
        Helper::Unlock => {
            crossing!(|thread, arguments| arguments.object(thread, 0).and_then(|object| thread.unlock(object)))
        }
        Helper::Throw => crossing!(|thread, arguments| {
            arguments.object(thread, 0).and_then(|exception| thread.throw_object::<()>(exception))
        }),
        Helper::ThrowIllegalMonitorState => {
            crossing!(|thread, _| thread.throw_without_message::<()>(&exceptions::ILLEGAL_MONITOR_STATE))
        }
        Helper::ThrowNullPointer => crossing!(|thread, _| throw_null_pointer(thread)),
        Helper::ThrowDivisionByZero => crossing!(|thread, _| {
            note(thread, TrapReason::DivisionByZero).throw::<()>(&exceptions::ARITHMETIC, "/ by zero")
        }),
        Helper::ThrowIndexOutOfBounds => crossing!(|thread, arguments| {
            let message = format!("Index {} out of bounds for length {}", arguments.int(0), arguments.int(1));
            note(thread, TrapReason::RangeCheck).throw::<()>(&exceptions::ARRAY_INDEX, message)
        }),
        Helper::ThrowClassCast => crossing!(|thread, arguments| {
            arguments.object(thread, 0).and_then(|object| {
                let (from, to) = (object.class(), arguments.class(1));
                let message = format_args!("class {from} cannot be cast to class {to} ({})", from.whereabouts_with(to));
                note(thread, TrapReason::ClassCast).throw::<()>(&exceptions::CLASS_CAST, message)
            })
        }),
        Helper::ThrowArrayStore => crossing!(|thread, arguments| {
            let throw = |value: Handle| {
                note(thread, TrapReason::ClassCast).throw::<()>(&exceptions::ARRAY_STORE, value.class())
            };
            arguments.object(thread, 0).and_then(throw)
        }),
    }
}

/// Helpers that only stubs and the fault handler reach. They take no words and never return.
#[derive(Clone, Copy)]
pub(super) enum Internal {
    NullFault,
    AccessFault,
    ThrowAtCaller,
    ThrowNullAtCaller,
    ThrowStackOverflow,
}

impl Internal {
    pub fn crossing(self) -> Crossing {
        match self {
            Self::NullFault => crossing!(|thread, _| match thread.top_frame().kind() {
                FrameKind::Optimized(..) => unwind::leave_top_frame(thread, None),
                _ => throw_null_pointer(thread),
            }),
            Self::AccessFault => crossing!(|thread, _| faults::throw_access_fault(thread)),
            Self::ThrowAtCaller => crossing!(|thread, _| {
                let in_rax = Arguments(thread.top_anchor().integer(Gpr::Rax as u8).cast());
                in_rax.object(thread, 0).and_then(|exception| thread.throw_object::<()>(exception))
            }),
            Self::ThrowNullAtCaller => crossing!(|thread, _| thread.non_null(None::<()>)),
            Self::ThrowStackOverflow => crossing!(|thread, _| thread.throw_stack_overflow::<()>()),
        }
    }
}

fn calling_linkage(thread: &Thread) -> &'static Linkage {
    match thread.top_frame().kind() {
        FrameKind::Baseline(linkage, _) => linkage,
        _ => unreachable!("only baseline code calls this helper"),
    }
}

/// Tells the optimizer that a check fails here.
fn note(thread: &Thread, reason: TrapReason) -> &Thread {
    let frame = thread.top_frame();
    if let FrameKind::Baseline(linkage, code) = frame.kind() {
        linkage.note_in_profile(code.site_at(frame.pc()).bci, reason);
    }
    thread
}

/// A call on null reports its linkage errors first.
fn throw_null_pointer(thread: &Thread) -> Result<()> {
    let frame = thread.top_frame();
    if let FrameKind::Baseline(linkage, code) = frame.kind()
        && let site = code.site_at(frame.pc())
        && site.link != NO_LINK
        && code.links[usize::from(site.link)].kind != LinkKind::InvokeDynamic
    {
        linkage.resolve(thread, code.links[usize::from(site.link)])?;
    }
    note(thread, TrapReason::NullCheck).non_null(None)
}

fn new_instance(thread: &Thread, class: &Class) -> Result<Handle> {
    links::check_instantiable(thread, class)?;
    deoptimize::stress(thread);
    thread.allocate_instance(class)
}

fn poll(thread: &Thread) -> Result<()> {
    thread.safepoint();
    gc::stress(thread);
    deoptimize::stress(thread);
    deliver_fault(thread)?;
    let excess = thread.stack_limit().saturating_sub(thread.top_anchor().stack_pointer());
    if excess == 0 || (excess < RESERVED_STACK_BYTES && is_in_reserved_method(thread)) {
        Ok(())
    } else {
        thread.throw_stack_overflow()
    }
}

fn deliver_fault(thread: &Thread) -> Result<()> {
    if thread.take_delayed_fault() { faults::throw_delayed_fault(thread) } else { Ok(()) }
}

fn is_in_reserved_method(thread: &Thread) -> bool {
    let (mut is_reserved, mut seen) = (false, 0);
    thread.walk_java_frames(|frame| {
        (is_reserved, seen) = (frame.method.hints().contains(MethodHints::RESERVED_STACK), seen + 1);
        if is_reserved || seen == RESERVED_STACK_FRAMES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    is_reserved
}
