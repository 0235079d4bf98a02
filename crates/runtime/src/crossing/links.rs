//! Filling in the links of baseline code.

use std::sync::atomic::Ordering;

use dewar_classfile::mutf8::to_string_lossy;
use dewar_classfile::{InvokeKind, Kind, MethodDescriptor};
use dewar_heap::ObjectRef;
use dewar_host::abi;
use dewar_host::baseline::{Link, LinkKind};
use dewar_x64::Gpr;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::class::access::{FieldUse, Misuse};
use crate::class::dynamic::LinkedCall;
use crate::class::member::argument_kinds;
use crate::code::frames::FrameKind;
use crate::code::linkage::Linkage;
use crate::{Class, Field, Method, Record, Result, Thread, exceptions};

/// Runs `body`, which may collect, while a call with arguments of these kinds is intercepted.
pub(super) fn keeping_arguments<R>(thread: &Thread, kinds: impl Iterator<Item = Kind>, body: impl FnOnce() -> R) -> R {
    let cells = thread.top_anchor().arguments(kinds).filter(|(kind, _)| *kind == Kind::Reference).map(|(_, cell)| cell);
    thread.scope(|| {
        // SAFETY: the cells hold the call's references, and nothing has collected since it was made.
        let kept: SmallVec<[_; 8]> =
            cells.map(|cell| (cell, unsafe { thread.handle(ObjectRef(*cell as u32)) })).collect();
        let result = body();
        for (cell, object) in kept {
            // SAFETY: the anchor is still live.
            unsafe { *cell = object.map_or(0, |object| object.raw().0.into()) };
        }
        result
    })
}

/// Of an intercepted call.
pub(super) fn receiver_class(thread: &Thread) -> &'static Class {
    // SAFETY: the caller checked the receiver for null, and nothing has collected since.
    unsafe { Class::of(ObjectRef(*thread.top_anchor().integer(Gpr::Rdi as u8) as u32)) }
}

/// An interface call's miss. Returns the entry cell, or 0 with an exception.
pub(super) extern "C" fn select_interface_method(thread: &Thread, dispatch_cell: u32) -> u32 {
    // SAFETY: the dispatch stub was entered with its method's cell.
    let declared = unsafe { Method::from_address(dispatch_cell - abi::method::DISPATCH as u32) };
    let receiver = receiver_class(thread);
    let selected = thread.scope(|| receiver.select_or_throw(thread, declared));
    selected.inspect(|selected| receiver.remember_selection(declared, selected)).map_or(0, Method::address)
}

/// Where a call leads until its link is filled. Returns the entry cell, or 0 with an exception.
pub(super) extern "C" fn resolve_call(thread: &Thread, _: u32) -> u32 {
    let frame = thread.top_frame();
    let FrameKind::Baseline(linkage, code) = frame.kind() else { unreachable!("only baseline code has links") };
    let link = code.links[usize::from(code.site_at(frame.pc()).link)];
    if let Some(cell) = linkage.resolve_call_quickly(link) {
        return cell;
    }
    let descriptor = MethodDescriptor(linkage.method().file().member_ref(link.index).descriptor);
    let kinds = argument_kinds(descriptor, link.kind != LinkKind::InvokeStatic);
    keeping_arguments(thread, kinds, || linkage.resolve(thread, link)).unwrap_or(0)
}

fn resolve_field(thread: &Thread, method: &Method, link: Link) -> Result<&'static Field> {
    let is_static = matches!(link.kind, LinkKind::GetStatic | LinkKind::PutStatic);
    let is_put = matches!(link.kind, LinkKind::PutField | LinkKind::PutStatic);
    let field = method.version().resolve_field(thread, link.index)?;
    let Err(misuse) = (FieldUse { is_static, is_put }).check(method, field) else { return Ok(field) };
    let (kind, initializer) = if is_static { ("static", "<clinit>") } else { ("non-static", "<init>") };
    let origin = match misuse {
        Misuse::WrongKind => {
            return thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, format_args!("Expected {kind} field {field}"));
        }
        Misuse::FinalOfOtherClass => format!("class ({}) than the field's declaring class", method.holder()),
        Misuse::FinalOutsideInitializer => {
            format!("method ({}) than the initializer method {initializer} ", to_string_lossy(method.name()))
        }
    };
    thread.throw(
        &exceptions::ILLEGAL_ACCESS,
        format_args!("Update to {kind} final field {field} attempted from a different {origin}"),
    )
}

impl Linkage {
    /// Returns the link's first word. While a class that it needs is being initialized, that word is not stored, so
    /// that other threads come here too, and wait.
    pub(super) fn resolve(&self, thread: &Thread, link: Link) -> Result<u32> {
        let (method, words) = (self.method(), self.words(link));
        let class = method.version();
        let invoke = |kind| class.resolve_invoke(thread, link.index, kind);
        let (first, second, needed) = match link.kind {
            LinkKind::GetField | LinkKind::PutField | LinkKind::GetStatic | LinkKind::PutStatic => {
                let field = resolve_field(thread, method, link)?;
                (field.offset() as u32, field.flags().is_volatile().into(), field.is_static().then(|| field.holder()))
            }
            LinkKind::Constant => (class.resolve_cell(thread, link.index)?, 0, None),
            LinkKind::Class => (class.resolve_class(thread, link.index)?.address(), 0, None),
            LinkKind::New => {
                let new = class.resolve_class(thread, link.index)?;
                check_instantiable(thread, new)?;
                (new.address(), new.shape().instance_size, Some(new))
            }
            LinkKind::ReferenceArray => (class.resolve_class(thread, link.index)?.array_class().address(), 0, None),
            LinkKind::PrimitiveArray => {
                let element = Kind::from_array_type(link.index as u8).expect("the compiler decoded it");
                (Class::primitive(element).array_class().address(), 0, None)
            }
            LinkKind::InvokeStatic => {
                invoke(InvokeKind::Static).map(|callee| (callee.address(), 0, Some(callee.holder())))?
            }
            LinkKind::InvokeSpecial => (invoke(InvokeKind::Special)?.address(), 0, None),
            LinkKind::InvokeVirtual => (invoke(InvokeKind::Virtual)?.virtual_cell(), 0, None),
            LinkKind::InvokeInterface => (invoke(InvokeKind::Interface)?.virtual_cell(), 0, None),
            LinkKind::InvokeDynamic => {
                let call = class.link_call_site(thread, link.index, words.as_ptr() as usize)?;
                return Ok(self.publish_call(link, call));
            }
            LinkKind::InvokePolymorphic => {
                return Ok(self.publish_call(link, class.link_polymorphic(thread, link.index)?));
            }
        };
        needed.map_or(Ok(()), |needed| needed.initialize(thread))?;
        words.get(1).inspect(|word| word.store(second, Ordering::Relaxed));
        // Whoever runs a static method has already got past its own class's initialization.
        if needed.is_none_or(|needed| needed.is_initialized() || (needed == method.holder() && method.is_static())) {
            words[0].store(first, Ordering::Release);
        }
        Ok(first)
    }

    /// For a call whose constant is resolved, and which needs no class initialized. Does not collect.
    fn resolve_call_quickly(&self, link: Link) -> Option<u32> {
        let kind = match link.kind {
            LinkKind::InvokeStatic => InvokeKind::Static,
            LinkKind::InvokeSpecial => InvokeKind::Special,
            _ => InvokeKind::Virtual,
        };
        let callee = self.method().version().resolved_invoke(link.index, kind)?;
        let cell = if kind == InvokeKind::Virtual { callee.virtual_cell() } else { callee.address() };
        (kind != InvokeKind::Static || callee.holder().is_initialized())
            .then(|| self.words(link)[0].store(cell, Ordering::Release))?;
        Some(cell)
    }

    /// Of racing threads, the first wins.
    fn publish_call(&self, link: Link, call: LinkedCall) -> u32 {
        static PUBLISHING: Mutex<()> = Mutex::new(());
        let (_publishing, words) = (PUBLISHING.lock(), self.words(link));
        if words[0].load(Ordering::Relaxed) == 0 {
            words[1].store(call.appendix, Ordering::Relaxed);
            words[0].store(call.method.address(), Ordering::Release);
        }
        words[0].load(Ordering::Relaxed)
    }
}

pub(super) fn check_instantiable(thread: &Thread, class: &Class) -> Result<()> {
    if class.is_concrete() { Ok(()) } else { thread.throw(&exceptions::INSTANTIATION_ERROR, class) }
}
