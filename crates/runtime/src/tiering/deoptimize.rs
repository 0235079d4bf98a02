//! Moving a running method between tiers: an optimized frame becomes baseline frames, or a baseline frame's loop goes
//! on in optimized code.

use std::sync::atomic::{AtomicU32, Ordering};

use dewar_classfile::{Instruction, InvokeKind, Kind, MethodDescriptor, decode};
use dewar_heap::{ObjectRef, Slot};
use dewar_host::baseline::{FrameLayout, METADATA};
use dewar_host::{
    DeoptState, Home, OnException, Place, Safepoint, SafepointKind, StateValue, TrapReason, VirtualObject,
    osr_primitive, osr_reference,
};
use dewar_x64::Gpr;

use crate::code::anchor::Transfer;
use crate::code::frames::{FrameKind, RawFrame};
use crate::code::linkage::Linkage;
use crate::code::optimized::Optimized;
use crate::code::stubs::stubs;
use crate::code::{publish, report};
use crate::memory::low;
use crate::{Class, Handle, Method, MethodHints, Record, Result, Thread, Value, World, vm};

/// Under `-XX:+StressDeopt`, now and then sends this thread's optimized frames back to the baseline tier.
#[inline]
pub(crate) fn stress(thread: &Thread) {
    static CHANCES: AtomicU32 = AtomicU32::new(0);
    if vm().options.compiler.stress_deopt && CHANCES.fetch_add(1, Ordering::Relaxed).is_multiple_of(4) {
        thread.for_each_compiled_frame(|frame, kind| {
            if matches!(kind, FrameKind::Optimized(..)) {
                frame.mark_for_deoptimization();
            }
        });
    }
}

impl Thread {
    /// Optimized code may check once, before a loop, that a memory session is open. It checks again after any call, so
    /// only the newest frame can be relying on an old check.
    pub fn forget_scope_checks(&self, _stopped: &World) {
        if self.anchor.get().is_null() {
            return;
        }
        let frame = self.top_frame();
        if let FrameKind::Optimized(code, _) = frame.kind()
            && code.holdings.methods.iter().any(|method| method.get().hints().contains(MethodHints::SCOPED))
        {
            frame.mark_for_deoptimization();
        }
    }
}

/// The values of a deoptimization state, safe from the collector.
struct Values {
    state: DeoptState,
    /// One for each of the state's values.
    values: Vec<Value>,
}

impl Values {
    fn read(thread: &Thread, frame: RawFrame, state: DeoptState) -> Result<Self> {
        let read = |value: &StateValue| {
            // SAFETY: the state says that a value of this kind is there, and nothing has collected since the frame
            // was last scanned.
            unsafe {
                let bits = match (value.place, frame.cell(value.place)) {
                    (_, Some(cell)) if value.kind.size() == 8 => cell.read_unaligned(),
                    (_, Some(cell)) => cell.cast::<u32>().read().into(),
                    (Place::Constant(bits), _) => bits as u64,
                    (Place::Object(cell), _) => Slot(cell.0 as usize).load().0.into(),
                    _ => 0,
                };
                if value.kind == Kind::Reference {
                    thread.handle(ObjectRef(bits as u32)).into()
                } else {
                    (bits as i64).into()
                }
            }
        };
        let mut values = Self { values: state.values.iter().map(read).collect(), state };
        values.materialize(thread).inspect_err(|_| values.release_monitors(thread))?;
        Ok(values)
    }

    fn release_monitors(&self, thread: &Thread) {
        let held =
            self.state.values.iter().zip(&self.values).filter(|(value, _)| matches!(value.home, Home::Monitor(_)));
        held.filter_map(|(_, monitor)| monitor.object()).for_each(|monitor| drop(thread.unlock(monitor)));
    }

    fn field(&self, object: u32, offset: u32) -> Option<Value> {
        let is_wanted = |described: &StateValue| described.owner == object && described.home == Home::Field(offset);
        self.state.values.iter().position(is_wanted).map(|index| self.values[index])
    }

    /// Allocates the objects that the optimizer removed, and takes the locks that it removed.
    fn materialize(&mut self, thread: &Thread) -> Result<()> {
        let allocate = |object: &VirtualObject| {
            // SAFETY: a class's id is its address.
            let class = unsafe { Class::from_address(object.class.0) };
            thread.allocate_removed(class, object.length as usize)
        };
        let objects: Vec<Handle> = self.state.objects.iter().map(allocate).collect::<Result<_>>()?;
        let mut references: Vec<Value> = objects.iter().map(|&object| object.into()).collect();
        for (index, reference) in (0..).zip(&mut references) {
            if self.field(index, VirtualObject::HAS_STAND_IN).is_some_and(|flag| flag.int() != 0) {
                *reference = self.field(index, VirtualObject::STAND_IN).unwrap_or_else(|| None::<Handle>.into());
            }
        }
        let mut elided = Vec::new();
        for (described, value) in self.state.values.iter().zip(&mut self.values) {
            if let Place::Virtual(index) = described.place {
                *value = references[index as usize];
            }
            match described.home {
                Home::Field(VirtualObject::STAND_IN | VirtualObject::HAS_STAND_IN) => {}
                // SAFETY: the state says that the object has a field of this kind there.
                Home::Field(offset) => unsafe {
                    value.store(described.kind, objects[described.owner as usize].raw().address() + offset as usize);
                },
                Home::ElidedMonitor(index) => elided.push((std::cmp::Reverse(described.owner), index, *value)),
                Home::Slot(_) | Home::Monitor(_) => {}
            }
        }
        elided.sort_by_key(|(frame, index, _)| (*frame, *index));
        elided.into_iter().filter_map(|(.., monitor)| monitor.object()).for_each(|monitor| thread.lock(monitor));
        Ok(())
    }
}

/// Stack memory under construction. It ends at the optimized frame's `rbp`, which the outermost new frame takes over.
struct Image {
    words: Vec<u64>,
    end: usize,
}

impl Image {
    fn start(&self) -> usize {
        self.end - 8 * self.words.len()
    }

    fn write<T>(&mut self, base: usize, offset: i32, value: T) {
        let at = base.wrapping_add_signed(offset as isize) - self.start();
        assert!(at + size_of::<T>() <= 8 * self.words.len());
        // SAFETY: the place was just checked.
        unsafe { self.words.as_mut_ptr().byte_add(at).cast::<T>().write_unaligned(value) };
    }

    fn write_value(&mut self, base: usize, layout: FrameLayout, described: &StateValue, value: Value) {
        match described.home {
            Home::Monitor(index) | Home::ElidedMonitor(index) => {
                self.write(base, layout.monitor(index), value.raw_object())
            }
            Home::Slot(slot) if described.kind == Kind::Reference => {
                self.write(base, layout.rooted(slot), value.raw_object())
            }
            Home::Slot(slot) if described.kind.size() == 8 => self.write(base, layout.wide(slot), value.bits()),
            Home::Slot(slot) => self.write(base, layout.narrow(slot), value.int()),
            Home::Field(_) => {}
        }
    }
}

/// Builds the baseline frames that `frame` stands for. With an `exception`, they go on by throwing it.
///
/// If even the heap's overdraft has no room for the objects that the optimizer removed, the frames cannot go on. Then
/// their monitors are released, and the result is the `OutOfMemoryError` to throw at the caller.
pub(crate) fn to_baseline(
    thread: &Thread,
    frame: RawFrame,
    code: &'static Optimized,
    safepoint: &Safepoint,
    exception: Option<Handle>,
) -> std::result::Result<Transfer, Handle> {
    let positions: Vec<_> = code.positions(safepoint).collect();
    let (innermost, bci) = positions[0];
    let completes_call = safepoint.kind == SafepointKind::Call && exception.is_none();
    let result = completes_call.then(|| call_result(thread, innermost, bci));
    let reason = match safepoint.kind {
        _ if exception.is_some() => {
            (safepoint.on_exception == OnException::Deoptimize).then_some(TrapReason::Exception)
        }
        SafepointKind::Trap(reason) => Some(reason),
        SafepointKind::Helper | SafepointKind::Call => None,
    };
    let values = Values::read(thread, frame, code.state(safepoint))
        .map_err(|_| thread.take_exception().expect("a failed allocation throws"))?;
    report::deoptimized(code, reason, &positions);
    if let Some(reason) = reason {
        publish::on_trap(code, innermost, bci, reason);
    }

    let frames: Vec<_> =
        positions.iter().map(|&(method, bci)| (Linkage::of(method), Linkage::of(method).resumable(), bci)).collect();
    let bytes: usize = frames.iter().map(|(_, code, _)| code.frame.size() as usize + 16).sum();
    // The innermost frame has no callee's link words; a throw needs only a return address.
    let mut image = Image { words: vec![0; (bytes - if exception.is_some() { 8 } else { 16 }) / 8], end: frame.base };
    let mut bases = vec![frame.base; frames.len()];
    for (depth, (linkage, code, bci)) in frames.iter().enumerate().rev() {
        let base = bases[depth];
        image.write(base, METADATA, u64::from(low::address_of(*linkage)));
        if let Some(callee) = depth.checked_sub(1) {
            bases[callee] = base - code.frame.size() as usize - 16;
            image.write(bases[callee], 0, base);
            image.write(bases[callee], 8, code.return_address_at(*bci).expect("a caller is at an invoke"));
        }
    }
    for (described, value) in
        values.state.values.iter().zip(&values.values).filter(|(value, _)| !matches!(value.home, Home::Field(_)))
    {
        let depth = described.owner as usize;
        image.write_value(bases[depth], frames[depth].1.frame, described, *value);
    }

    let top = frames[0].1;
    let (pc, value) = match (exception, result) {
        (Some(exception), _) => {
            image.write(image.start(), 0, top.throwing_address_at(bci));
            (stubs().throw_at_caller, exception.raw().0.into())
        }
        (None, Some((kind, value))) => {
            let bits = if kind == Kind::Reference { value.raw_object().0.into() } else { value.bits() };
            (top.return_address_at(bci).expect("a call is at an invoke"), bits)
        }
        (None, None) => (top.entry_at(bci), 0),
    };
    Ok(Transfer {
        pc,
        frame: bases[0],
        stack: image.start(),
        integer: value,
        float: value,
        buffer: image.words,
        ..Transfer::default()
    })
}

/// What the invoke at `bci` has just returned.
fn call_result(thread: &Thread, method: &Method, bci: u16) -> (Kind, Value) {
    let descriptor = match method.code().and_then(|code| decode(code.bytecode, bci.into()).ok()) {
        Some((Instruction::Invoke { kind: InvokeKind::Dynamic, index }, _)) => {
            method.file().dynamic_ref(index).descriptor
        }
        Some((Instruction::Invoke { index, .. }, _)) => method.file().member_ref(index).descriptor,
        _ => unreachable!("a call is at an invoke"),
    };
    let (kind, anchor) = (MethodDescriptor(descriptor).result().kind(), thread.top_anchor());
    // SAFETY: the anchor has saved the result's register, and nothing has collected since the return.
    unsafe {
        let bits = *if kind.is_float() { anchor.float(0) } else { anchor.integer(Gpr::Rax as u8) };
        (
            kind,
            if kind == Kind::Reference { thread.handle(ObjectRef(bits as u32)).into() } else { (bits as i64).into() },
        )
    }
}

/// Hands the top frame's locals and monitors to `code`, and returns where the baseline frame must jump.
pub(super) fn enter_at_loop(thread: &Thread, layout: FrameLayout, code: &Optimized) -> usize {
    let frame = thread.top_frame();
    let locals = u32::from(layout.locals);
    let mut buffer = vec![0; 2 * (locals + u32::from(layout.monitors)) as usize];
    let mut put = |offset: i32, bits: u64| buffer[offset as usize / 8] |= bits << (offset % 8 * 8);
    // SAFETY: the frame is live and has these homes; the code reads the buffer before anything can collect.
    unsafe {
        for local in 0..locals {
            put(osr_reference(local), (*frame.at::<u32>(layout.rooted(local))).into());
            put(osr_primitive(local, Kind::Int), (*frame.at::<u32>(layout.narrow(local))).into());
            put(osr_primitive(local, Kind::Long), frame.at::<u64>(layout.wide(local)).read_unaligned());
        }
        let held =
            (0..layout.monitors.into()).map(|index| *frame.at::<u32>(layout.monitor(index))).filter(|held| *held != 0);
        held.zip(locals..).for_each(|(monitor, index)| put(osr_reference(index), monitor.into()));
    }
    thread.set_transfer(Transfer { pc: code.start, buffer, ..Transfer::default() });
    stubs().replace_frame
}
