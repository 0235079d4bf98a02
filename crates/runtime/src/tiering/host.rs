//! The optimizer's view of this VM. The id of a class, method or field is its record's address, and an object's is the
//! address of a cell that holds it.

use std::cell::RefCell;
use std::sync::atomic::Ordering::*;

use dewar_classfile::{
    Constant as PoolEntry, FieldType, Instruction, InvokeKind, Kind, decode, is_signature_polymorphic,
};
use dewar_host::baseline::{ProfileKind, TYPE_ROWS};
use dewar_host::{
    Callee, ClassId, ClassInfo, FieldId, FieldInfo, Host, KnownClass, MethodHints, MethodId, MethodInfo, ObjectId,
    TrapHistory, TrapReason, TypeProfile, Value as Constant,
};
use dewar_x64::CpuFeatures;

use crate::class::access::FieldUse;
use crate::class::by_identity;
use crate::code::assumptions::{self, object_of};
use crate::code::directives::has_directive;
use crate::code::linkage::{Linkage, Warm};
use crate::code::optimized::Holdings;
use crate::code::saved_profile;
use crate::code::stubs::stubs;
use crate::memory::low::Low;
use crate::object::handle::Frail;
use crate::{
    Class, ClassState, Directive, Field, Global, Handle, Method, Record, Thread, Value, classes, exceptions, fields, vm,
};

/// Larger instances are allocated by the runtime.
const MAX_INLINE_INSTANCE: u32 = 16 << 10;
/// A method longer than this is better off with its shortcut than inlined with no profile.
const MAX_INLINED_OVER_SHORTCUT: usize = 16;

pub(super) struct Compilation<'a> {
    thread: &'a Thread,
    holdings: RefCell<Holdings>,
    /// The holdings' objects, which must not die before the code is published.
    held: RefCell<Vec<Global>>,
    trap_history: &'static TrapHistory,
}

pub(super) fn class(id: ClassId) -> &'static Class {
    // SAFETY: the optimizer has no ids but those that this host made.
    unsafe { Class::from_address(id.0) }
}

pub(super) fn method(id: MethodId) -> &'static Method {
    // SAFETY: as for classes.
    unsafe { Method::from_address(id.0) }
}

pub(super) fn field(id: FieldId) -> &'static Field {
    // SAFETY: as for classes.
    unsafe { Field::from_address(id.0) }
}

fn class_id(class: &Class) -> ClassId {
    ClassId(class.address())
}

fn field_id(field: &Field) -> FieldId {
    FieldId(field.address())
}

pub(super) fn instruction(method: &Method, bci: u16) -> Option<Instruction<'static>> {
    decode(method.code()?.bytecode, bci.into()).ok().map(|(instruction, _)| instruction)
}

/// A field instruction's constant, and what it does.
pub(super) fn field_use(method: &Method, bci: u16) -> Option<(u16, FieldUse)> {
    match instruction(method, bci)? {
        Instruction::GetField(index) => Some((index, FieldUse { is_static: false, is_put: false })),
        Instruction::PutField(index) => Some((index, FieldUse { is_static: false, is_put: true })),
        Instruction::GetStatic(index) => Some((index, FieldUse { is_static: true, is_put: false })),
        Instruction::PutStatic(index) => Some((index, FieldUse { is_static: true, is_put: true })),
        _ => None,
    }
}

/// The optimizer checks the receiver itself where it needs no selecting, so as to call the method directly.
pub(super) fn resolved_invoke(class: &'static Class, index: u16, kind: InvokeKind) -> Option<&'static Method> {
    let callee = class.resolved_invoke(index, kind)?;
    Some(if callee.declared().can_be_overridden() { callee } else { callee.declared() })
}

/// Whether the JDK links this invoke, for this site alone.
pub(super) fn is_linked_by_site(caller: &Method, kind: InvokeKind, index: u16) -> bool {
    let is_polymorphic = || {
        let named = caller.file().member_ref(index);
        named.name != b"invokeBasic" && is_signature_polymorphic(caller.file().class_name(named.class), named.name)
    };
    kind == InvokeKind::Dynamic || (kind == InvokeKind::Virtual && is_polymorphic())
}

fn warm(method: &Method) -> Option<&'static Warm> {
    method.linkage.get()?.warm.get()
}

/// The profile's words from those of the site at `bci` on.
fn profile_at(method: &Method, bci: u16, kind: ProfileKind) -> Option<impl Iterator<Item = u32>> {
    let linkage = method.linkage.get()?;
    let sites = linkage.profiled_code()?.profile_sites.get();
    let (site, words) = (sites[sites.binary_search_by_key(&bci, |site| site.bci).ok()?], linkage.profile_words());
    (site.kind == kind).then(|| words[site.word as usize..].iter().map(|word| word.load(Relaxed)))
}

/// Whether nothing changes this final field once its object or class is initialized.
fn is_truly_final(field: &Field) -> bool {
    let holder = field.holder();
    let is_closed = || field.flags().is_final() && holder.loader().is_boot() && dewar_host::keeps_finals(holder.name());
    !dewar_host::changes_finals(holder.name()) && (field.is_trusted_final() || is_closed())
}

impl<'a> Compilation<'a> {
    pub fn new(thread: &'a Thread, method: &'static Method) -> Self {
        // A loop that was running when its method was redefined may still get code.
        let methods = (!method.is_replaced()).then(|| Low::new(method)).into_iter().collect();
        let holdings = RefCell::new(Holdings { objects: Vec::new(), methods });
        let trap_history = &Linkage::of(method).warm().trap_history;
        let compilation = Self { thread, holdings, held: RefCell::default(), trap_history };
        thread.running(|| compilation.kept_class(method.holder()));
        compilation
    }

    /// For the code. Its objects stay alive until the compilation is dropped.
    pub fn take_holdings(&self) -> Holdings {
        let mut holdings = self.holdings.take();
        holdings.methods.sort_unstable_by_key(|method| method.address());
        holdings.methods.dedup_by_key(|method| method.address());
        holdings.methods.shrink_to_fit();
        holdings
    }

    /// Of the method's latest version.
    pub fn method_id(&self, method: &'static Method) -> MethodId {
        let latest = method.latest();
        self.holdings.borrow_mut().methods.push(Low::new(latest));
        MethodId(latest.address())
    }

    /// For a class that nothing known so far leads to: it stays loaded while the compilation lasts, and the code goes
    /// when it does. The thread has been running since it found the class.
    fn kept_class(&self, class: &Class) -> ClassId {
        class.owner().keeper().map(|keeper| self.object_id(keeper));
        class_id(class)
    }

    fn kept_method(&self, method: &'static Method) -> MethodId {
        self.kept_class(method.holder());
        self.method_id(method)
    }

    pub fn class_with_identity(&self, identity: u64) -> Option<ClassId> {
        self.running(|_| by_identity(identity).map(|class| self.kept_class(class)))
    }

    /// Holds off the collector while `body` looks at the heap.
    fn running<R>(&self, body: impl FnOnce(&Thread) -> R) -> R {
        self.thread.running(|| body(self.thread))
    }

    /// Resolves a constant if that takes no Java code.
    pub fn resolve_quietly(&self, holder: &'static Class, index: u16) -> bool {
        let thread = self.thread;
        let is_resolved = thread.quietly(|| match holder.file().map(|file| file.constant(index)) {
            Some(PoolEntry::String(_) | PoolEntry::Class(_)) => holder.resolve_cell(thread, index).is_ok(),
            Some(PoolEntry::Fieldref { .. }) => holder.resolve_field(thread, index).is_ok(),
            Some(PoolEntry::Methodref { .. } | PoolEntry::InterfaceMethodref { .. }) => {
                holder.resolve_method(thread, index).is_ok()
            }
            _ => false,
        });
        // Only running out of stack leaves one.
        thread.take_exception();
        is_resolved
    }

    /// A profile from earlier runs may lead to constants that this run has not come to yet. Trapping there is futile.
    pub fn catch_up(&self, method: &Method, index: u16) {
        let has_earlier_profile = || warm(method).is_some_and(|warm| warm.earlier_ticks.load(Relaxed) > 0);
        if method.version().resolved(index).is_none() && has_earlier_profile() {
            self.running(|_| self.resolve_quietly(method.version(), index));
        }
    }

    pub fn constant(&self, holder: &Class, index: u16) -> Option<Constant> {
        self.running(|_| {
            // SAFETY: a constant's cell holds a value of its kind.
            Some(unsafe { self.constant_at(holder.constant_kind(index), holder.resolved_cell(index)? as usize) })
        })
    }

    fn object_id(&self, object: Handle) -> ObjectId {
        let objects = &mut self.holdings.borrow_mut().objects;
        let known = objects.iter().filter_map(Frail::handle).find(|known| known.is_same(object));
        let handle = known.or_else(|| {
            self.held.borrow_mut().push(Global::new(object));
            objects.push(Frail::new(object));
            objects.last()?.handle()
        });
        ObjectId(handle.expect("the object is held").cell().address() as u32)
    }

    /// # Safety
    /// A value of this kind is at `address`, and the thread is running.
    unsafe fn constant_at(&self, kind: Kind, address: usize) -> Constant {
        // SAFETY: the caller's promise.
        let value = unsafe { Value::load(self.thread, kind, address) };
        match kind {
            Kind::Reference => value.object().map_or(Constant::Null, |object| Constant::Object(self.object_id(object))),
            Kind::Long => Constant::Long(value.long()),
            Kind::Float => Constant::Float(value.int() as u32),
            Kind::Double => Constant::Double(value.bits()),
            _ => Constant::Int(value.int()),
        }
    }

    fn instance(&self, object: ObjectId, of: &crate::JavaClass) -> Option<Handle> {
        Some(object_of(object)).filter(|object| object.is_instance_of(of.get()))
    }
}

impl Drop for Compilation<'_> {
    fn drop(&mut self) {
        // The collector may be updating the cells.
        self.thread.running(|| drop((self.holdings.take(), self.held.take())));
    }
}

impl Host for Compilation<'_> {
    fn target(&self) -> &dyn dewar_host::Target {
        &dewar_host::OwnTarget
    }

    fn cpu(&self) -> CpuFeatures {
        vm().options.compiler.cpu
    }

    fn method(&self, id: MethodId) -> MethodInfo<'_> {
        let method = method(id);
        let code =
            method.code().filter(|_| method.holder().state() != ClassState::Loaded && !method.registers_finalizers());
        let has_profile = || method.linkage.get().is_some_and(|linkage| linkage.profiled_code().is_some());
        if code.is_some() && !has_profile() && saved_profile::has_profile(method) {
            self.running(|_| Linkage::of(method).profiling());
        }
        let mut hints = method.hints();
        if has_directive(method, Directive::Inline) {
            hints |= MethodHints::FORCE_INLINE;
        }
        // A shortcut may round differently from its bytecode, and a result must not depend on the tier.
        let may_round = || method.descriptor().result().kind().is_float();
        let is_long = method.has_attempt() || code.is_some_and(|code| code.bytecode.len() > MAX_INLINED_OVER_SHORTCUT);
        let prefers_shortcut = method.has_shortcut() && (is_long || may_round() || method.is_wrapped());
        if prefers_shortcut || has_directive(method, Directive::DontInline) || has_directive(method, Directive::Exclude)
        {
            hints = (hints | MethodHints::DONT_INLINE) - MethodHints::FORCE_INLINE;
        }
        MethodInfo {
            holder: class_id(method.holder()),
            name: method.name(),
            descriptor: method.descriptor(),
            flags: method.flags(),
            hints,
            class_file: method.file(),
            code,
            vtable_offset: method.vtable_offset().map(|offset| offset as i32),
            has_run: method.entry.load(Relaxed) != stubs().first_call || has_profile(),
            has_profile: has_profile(),
            optimized_bytes: self.running(|_| Some(warm(method)?.optimized.get()?.length as u32)),
        }
    }

    fn class(&self, id: ClassId) -> ClassInfo<'_> {
        let class = class(id);
        let is_plain = class.is_concrete() && !class.is_array() && !class.has_finalizer();
        ClassInfo {
            name: class.name(),
            flags: class.flags(),
            is_boot: class.loader().is_boot(),
            is_primitive: class.is_primitive(),
            is_leaf: class.innermost().flags().is_final(),
            superclass: class.superclass().map(class_id),
            element: class.component().map(|component| (class.element_kind(), class_id(component))),
            check_offset: class.check_offset(),
            instance_size: Some(class.shape().instance_size).filter(|size| is_plain && *size <= MAX_INLINE_INSTANCE),
        }
    }

    fn field(&self, id: FieldId) -> FieldInfo<'_> {
        let field = field(id);
        FieldInfo {
            holder: class_id(field.holder()),
            name: field.name(),
            descriptor: field.descriptor().0,
            kind: field.kind(),
            flags: field.flags(),
            offset: if field.is_static() { 0 } else { field.offset() as i32 },
            is_stable: field.is_stable(),
            is_truly_final: field.flags().is_final() && is_truly_final(field),
            is_weak: field == fields::REFERENCE_REFERENT.field(),
        }
    }

    fn known_class(&self, known: KnownClass) -> ClassId {
        let class = match known {
            KnownClass::Object => &classes::OBJECT,
            KnownClass::Class => &classes::CLASS,
            KnownClass::Thread => &classes::THREAD,
            KnownClass::Throwable => &classes::THROWABLE,
            KnownClass::NullPointerException => &exceptions::NULL_POINTER,
            KnownClass::ArithmeticException => &exceptions::ARITHMETIC,
            KnownClass::ArrayIndexOutOfBoundsException => &exceptions::ARRAY_INDEX,
            KnownClass::ClassCastException => &exceptions::CLASS_CAST,
            KnownClass::ArrayStoreException => &exceptions::ARRAY_STORE,
        };
        self.running(|_| class_id(class.get()))
    }

    fn primitive_array(&self, element: Kind) -> ClassId {
        self.running(|_| class_id(Class::primitive(element).array_class()))
    }

    fn array_of(&self, component: ClassId) -> ClassId {
        self.running(|_| class_id(class(component).array_class()))
    }

    fn is_initialized(&self, id: ClassId) -> bool {
        class(id).is_initialized()
    }

    fn is_subtype(&self, sub: ClassId, of: ClassId) -> bool {
        class(sub).is_subtype_of(class(of))
    }

    fn class_of_descriptor(&self, context: ClassId, descriptor: &[u8]) -> Option<ClassId> {
        self.running(|_| class(context).loader().loaded_type(FieldType(descriptor)).map(class_id))
    }

    fn field_at_offset(&self, id: ClassId, offset: i64) -> Option<FieldId> {
        class(id).field_at_offset(offset.try_into().ok()?).map(field_id)
    }

    fn field_named(&self, id: ClassId, name: &[u8]) -> Option<FieldId> {
        class(id).field_named(name).map(field_id)
    }

    fn mirror_record_offset(&self) -> i32 {
        fields::CLASS_RECORD.offset() as i32
    }

    fn resolved_class(&self, id: MethodId, index: u16) -> Option<ClassId> {
        self.catch_up(method(id), index);
        method(id).version().resolved_class(index).map(class_id)
    }

    fn resolved_field(&self, id: MethodId, bci: u16) -> Option<FieldId> {
        let (index, usage) = field_use(method(id), bci)?;
        self.catch_up(method(id), index);
        let field = method(id).version().resolved_field(index)?;
        usage.check(method(id), field).ok().map(|()| field_id(field))
    }

    fn resolved_callee(&self, id: MethodId, bci: u16) -> Option<Callee> {
        let caller = method(id);
        let Instruction::Invoke { kind, index } = instruction(caller, bci)? else { return None };
        if is_linked_by_site(caller, kind, index) {
            let call = caller.linkage.get()?.linked_call(bci)?;
            // SAFETY: the cell holds a reference.
            let appendix =
                self.running(|_| match unsafe { self.constant_at(Kind::Reference, call.appendix().address()) } {
                    Constant::Object(appendix) => Some(appendix),
                    _ => None,
                });
            return Some(Callee { method: self.method_id(call.method.get()), is_virtual: false, appendix });
        }
        self.catch_up(caller, index);
        let callee = resolved_invoke(caller.version(), index, kind)?;
        let is_virtual = matches!(kind, InvokeKind::Virtual | InvokeKind::Interface) && callee.can_be_overridden();
        Some(Callee { method: self.method_id(callee), is_virtual, appendix: None })
    }

    fn resolved_constant(&self, id: MethodId, index: u16) -> Option<Constant> {
        self.catch_up(method(id), index);
        self.constant(method(id).version(), index)
    }

    fn select(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        class(receiver).select(method(declared)).ok().map(|method| self.method_id(method))
    }

    fn unique_target(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        self.running(|_| Some(self.kept_method(assumptions::unique_target(class(receiver), method(declared))?)))
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.running(|_| class_id(object_of(object).class()))
    }

    fn mirror(&self, id: ClassId) -> ObjectId {
        self.running(|_| self.object_id(class(id).mirror()))
    }

    fn mirrored_class(&self, mirror: ObjectId) -> Option<ClassId> {
        self.running(|_| Some(class_id(self.instance(mirror, &classes::CLASS)?.mirrored_class())))
    }

    fn array_length(&self, array: ObjectId) -> Option<i32> {
        self.running(|_| {
            Some(object_of(array)).filter(|array| array.class().is_array()).map(|array| array.length() as i32)
        })
    }

    fn constant_field(&self, object: Option<ObjectId>, id: FieldId) -> Option<Constant> {
        let field = field(id);
        let is_final = is_truly_final(field);
        if !(is_final || field.is_stable()) || field.is_static() != object.is_none() {
            return None;
        }
        self.running(|_| {
            let object = object.map(object_of);
            if !object.map_or(field.holder().is_initialized(), |object| object.is_instance_of(field.holder())) {
                return None;
            }
            // SAFETY: the field is there.
            let value = unsafe { self.constant_at(field.kind(), field.address_in(object)) };
            (is_final || !value.is_zero()).then_some(value)
        })
    }

    fn array_element(&self, array: ObjectId, index: i32) -> Option<Constant> {
        let index =
            usize::try_from(index).ok().filter(|_| self.array_length(array).is_some_and(|length| index < length))?;
        self.running(|_| {
            let (array, kind) = (object_of(array), object_of(array).class().element_kind());
            let offset = dewar_host::abi::object::array_base(kind) as usize + index * kind.size() as usize;
            // SAFETY: the index is within the array.
            Some(unsafe { self.constant_at(kind, array.raw().address() + offset) })
        })
    }

    fn method_handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        self.running(|thread| {
            let form = fields::METHOD_HANDLE_FORM.get(thread, self.instance(handle, &classes::METHOD_HANDLE)?)?;
            Method::of_member_name(thread, fields::LAMBDA_FORM_ENTRY.get(thread, form)?)
                .map(|target| self.kept_method(target))
        })
    }

    fn member_target(&self, member_name: ObjectId) -> Option<MethodId> {
        self.running(|thread| {
            Method::of_member_name(thread, self.instance(member_name, &classes::MEMBER_NAME)?)
                .map(|target| self.kept_method(target))
        })
    }

    fn call_site_target(&self, call_site: ObjectId) -> Option<ObjectId> {
        self.running(|thread| {
            let target = fields::CALL_SITE_TARGET.get(thread, self.instance(call_site, &classes::CALL_SITE)?)?;
            Some(self.object_id(target))
        })
    }

    fn branch_profile(&self, id: MethodId, bci: u16) -> Option<(u32, u32)> {
        let mut words = profile_at(method(id), bci, ProfileKind::Branch)?;
        words.next().zip(words.next())
    }

    fn switch_profile(&self, id: MethodId, bci: u16) -> Option<Vec<u32>> {
        let Instruction::Switch(switch) = instruction(method(id), bci)? else { return None };
        Some(profile_at(method(id), bci, ProfileKind::Switch)?.take(1 + switch.cases().count()).collect())
    }

    fn type_profile(&self, id: MethodId, bci: u16) -> Option<TypeProfile> {
        let mut words = profile_at(method(id), bci, ProfileKind::Types)?;
        let mut profile = TypeProfile::default();
        for _ in 0..TYPE_ROWS {
            let seen = self
                .running(|_| words.next().filter(|word| *word != 0).map(|word| self.kept_class(class(ClassId(word)))));
            let count = words.next()?;
            // Racing threads may claim two rows for one class.
            match profile.classes.iter_mut().find(|row| Some(row.0) == seen) {
                Some(row) => row.1 = row.1.saturating_add(count),
                None => profile.classes.extend(seen.map(|class| (class, count))),
            }
        }
        profile.classes.sort_by_key(|row| std::cmp::Reverse(row.1));
        (profile.others, profile.nulls) = words.next().zip(words.next())?;
        Some(profile)
    }

    fn has_trapped(&self, id: MethodId, bci: u16, reason: TrapReason) -> bool {
        self.trap_history.forbids(reason)
            || warm(method(id))
                .is_some_and(|warm| self.running(|_| warm.traps.lock().binary_search(&(bci, reason as u8)).is_ok()))
    }
}
