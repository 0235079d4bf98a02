//! The optimizer's view of HotSpot. An id is the shim's number for the thing, and is good for one compilation.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use dewar_classfile::opcodes::{INVOKEDYNAMIC, INVOKEINTERFACE, INVOKEVIRTUAL};
use dewar_classfile::{AccessFlags, FieldType, Kind, MethodDescriptor};
use dewar_host::baseline::TYPE_ROWS;
use dewar_host::{
    Assumption, Callee, ClassId, ClassInfo, FieldId, FieldInfo, Host, KnownClass, MethodHints, MethodId, MethodInfo,
    ObjectId, Target, TrapReason, TypeProfile, Value,
};
use dewar_optimizer::Request;
use dewar_x64::CpuFeatures;
use elsa::FrozenMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::body::Body;
use crate::java::Argument::{Int, Text};
use crate::java::{Java, NONE, some_id, value_of};
use crate::notes::Note;
use crate::traps::{self, Key};
use crate::vm::Vm;

/// Larger instances are allocated by HotSpot.
const MAX_INLINE_INSTANCE: i64 = 16 << 10;

struct Class {
    name: Vec<u8>,
    is_hidden: bool,
    /// All but the name.
    info: ClassInfo<'static>,
    address: OnceCell<u64>,
}

struct Field {
    name: Vec<u8>,
    descriptor: Vec<u8>,
    /// All but those two.
    info: FieldInfo<'static>,
}

struct Method {
    holder: ClassId,
    name: Vec<u8>,
    descriptor: Vec<u8>,
    flags: AccessFlags,
    hints: MethodHints,
    serial: u32,
    body: Arc<Body>,
    has_profile: bool,
    optimized_bytes: Option<u32>,
}

type Table<T> = FrozenMap<u32, Box<T>, FxBuildHasher>;

pub struct Compilation<'a> {
    pub java: &'a Java,
    pub vm: &'a Vm,
    pub request: Request,
    /// What the code that is being emitted needs HotSpot to know.
    pub notes: RefCell<Vec<(u32, Note)>>,
    with_lines: bool,
    classes: Table<Class>,
    fields: Table<Field>,
    methods: Table<Method>,
    /// Those with code that the optimizer has seen, and so may have inlined.
    seen: RefCell<Vec<MethodId>>,
    /// Each question is asked once, so that its answer stays the same.
    answers: RefCell<FxHashMap<(&'static str, [u32; 3]), i64>>,
    /// The shim's number for what each assumption takes.
    assumptions: RefCell<FxHashMap<Assumption, i64>>,
}

impl<'a> Compilation<'a> {
    pub fn new(java: &'a Java, vm: &'a Vm, request: Request, with_lines: bool) -> Self {
        let (notes, classes, fields, methods, seen, answers, assumptions) = Default::default();
        Compilation { java, vm, request, notes, with_lines, classes, fields, methods, seen, answers, assumptions }
    }

    fn ask<const N: usize>(&self, question: &'static str, subjects: [u32; N]) -> i64 {
        let key = (question, std::array::from_fn(|index| subjects.get(index).copied().unwrap_or_default()));
        let ask = || self.java.number(question, &subjects.map(|subject| Int(subject as i32)));
        *self.answers.borrow_mut().entry(key).or_insert_with(ask)
    }

    fn find<const N: usize>(&self, question: &'static str, subjects: [u32; N]) -> Option<u32> {
        some_id(self.ask(question, subjects))
    }

    fn words<const N: usize>(&self, question: &'static str, subjects: [u32; N]) -> Option<Vec<i64>> {
        self.java.words(question, &subjects.map(|subject| Int(subject as i32)))
    }

    fn describe<const N: usize>(&self, question: &'static str, id: u32) -> [i64; N] {
        self.words(question, [id]).and_then(|words| words.try_into().ok()).expect("the shim is of this build")
    }

    fn class_named(&self, context: i32, descriptor: &[u8]) -> Option<ClassId> {
        some_id(self.java.number("classNamed", &[Int(context), Text(descriptor)])).map(ClassId)
    }

    fn boot_class(&self, descriptor: &'static str) -> ClassId {
        let find = || self.class_named(NONE, descriptor.as_bytes()).expect("the JDK has it").0.into();
        ClassId(*self.answers.borrow_mut().entry((descriptor, [0; 3])).or_insert_with(find) as u32)
    }

    fn class_record(&self, id: ClassId) -> &Class {
        self.classes.get(&id.0).unwrap_or_else(|| {
            let [name, flags, is_boot, is_leaf, is_hidden, superclass, component, layout, check_offset] =
                self.describe("describeClass", id.0);
            let descriptor = self.java.text(name);
            let is_plain = (1..=MAX_INLINE_INSTANCE).contains(&layout) && layout & self.vm.config.slow_allocation == 0;
            let info = ClassInfo {
                name: b"",
                flags: AccessFlags::from_bits_retain(flags as u16),
                is_boot: is_boot != 0,
                is_primitive: descriptor.len() == 1,
                is_leaf: is_leaf != 0,
                superclass: some_id(superclass).map(ClassId),
                element: some_id(component).map(|id| (FieldType(&descriptor[1..]).kind(), ClassId(id))),
                check_offset: check_offset as i32,
                instance_size: is_plain.then_some(layout as u32),
            };
            let declared = FieldType(&descriptor);
            let name = declared.class_name().unwrap_or(declared.kind().name().as_bytes()).to_vec();
            self.classes
                .insert(id.0, Box::new(Class { name, is_hidden: is_hidden != 0, info, address: OnceCell::new() }))
        })
    }

    fn method_record(&self, id: MethodId) -> &Method {
        self.methods.get(&id.0).unwrap_or_else(|| {
            let [holder, name, descriptor, flags, serial, has_code, has_profile, optimized_bytes, marks @ ..] =
                self.describe::<14>("describeMethod", id.0);
            let (holder, name, serial) = (ClassId(holder as u32), self.java.text(name), serial as u32);
            let meanings = [
                MethodHints::FORCE_INLINE,
                MethodHints::DONT_INLINE,
                MethodHints::CALLER_SENSITIVE,
                MethodHints::HIDDEN,
                MethodHints::INTRINSIC_CANDIDATE,
                MethodHints::RESERVED_STACK,
            ];
            let mut hints: MethodHints =
                marks.into_iter().zip(meanings).filter(|it| it.0 != 0).map(|it| it.1).collect();
            let class = self.class(holder).name;
            if hints.contains(MethodHints::HIDDEN) && class.starts_with(b"java/lang/invoke/") {
                hints |= MethodHints::LAMBDA_FORM;
            }
            // HotSpot gives these a meaning that their bytecode does not have.
            let descriptor = self.java.text(descriptor);
            if is_object_constructor(class, &name) || self.vm.routines.find(class, &name, &descriptor).is_some() {
                hints |= MethodHints::DONT_INLINE;
            }
            let body = if has_code != 0 { Body::of(self.java, id, serial, self.with_lines) } else { Body::empty() };
            self.seen.borrow_mut().extend((has_code != 0).then_some(id));
            let (flags, has_profile) = (AccessFlags::from_bits_retain(flags as u16), has_profile != 0);
            let optimized_bytes = some_id(optimized_bytes);
            let method = Method { holder, name, descriptor, flags, hints, serial, body, has_profile, optimized_bytes };
            self.methods.insert(id.0, Box::new(method))
        })
    }

    pub fn registers_finalizers(&self, method: MethodId) -> bool {
        let info = self.method(method);
        is_object_constructor(self.class(info.holder).name, info.name)
    }

    pub fn serial(&self, method: MethodId) -> u32 {
        self.method_record(method).serial
    }

    pub fn trap_key(&self, method: MethodId, bci: u16, reason: TrapReason) -> Key {
        Key::new(self.serial(self.request.method), self.serial(method), bci, reason)
    }

    pub fn seen_methods(&self) -> Vec<MethodId> {
        self.seen.borrow().clone()
    }

    /// Of a class that is not primitive.
    pub fn class_address(&self, class: ClassId) -> u64 {
        *self.class_record(class).address.get_or_init(|| self.java.class_address(class.0))
    }

    /// What an object's header holds. No object has a primitive type's, which is 0.
    pub fn class_number(&self, class: ClassId) -> u32 {
        let records = self.vm.abi.records;
        if self.class(class).is_primitive {
            0
        } else {
            ((self.class_address(class) - records.base) >> records.shift) as u32
        }
    }

    pub fn assume(&self, assumption: &Assumption) {
        let number = self.assumptions.borrow()[assumption];
        self.ask("assume", [number as u32]);
    }

    /// Whether nothing changes this final field once its object or class is initialized.
    fn is_truly_final(&self, holder: ClassId, flags: AccessFlags) -> bool {
        let holder = self.class_record(holder);
        let is_record = || holder.info.superclass.is_some_and(|above| self.class(above).name == b"java/lang/Record");
        let is_closed = || holder.info.is_boot && dewar_host::keeps_finals(&holder.name);
        flags.is_final()
            && !dewar_host::changes_finals(&holder.name)
            && (flags.is_static() || holder.is_hidden || is_record() || is_closed())
    }
}

fn is_object_constructor(class: &[u8], method: &[u8]) -> bool {
    class == b"java/lang/Object" && method == b"<init>"
}

impl Host for Compilation<'_> {
    fn cpu(&self) -> CpuFeatures {
        self.vm.cpu
    }

    fn target(&self) -> &dyn Target {
        self
    }

    fn method(&self, id: MethodId) -> MethodInfo<'_> {
        let method = self.method_record(id);
        MethodInfo {
            holder: method.holder,
            name: &method.name,
            descriptor: MethodDescriptor(&method.descriptor),
            flags: method.flags,
            hints: method.hints,
            class_file: method.body.file(),
            code: method.body.code(),
            // HotSpot can deoptimize a parked frame only at a direct call or an inline cache.
            vtable_offset: None,
            // C1 inlines small methods without leaving a trace on them.
            has_run: true,
            has_profile: method.has_profile,
            optimized_bytes: method.optimized_bytes,
        }
    }

    fn class(&self, id: ClassId) -> ClassInfo<'_> {
        let class = self.class_record(id);
        ClassInfo { name: &class.name, ..class.info }
    }

    fn field(&self, id: FieldId) -> FieldInfo<'_> {
        let field = self.fields.get(&id.0).unwrap_or_else(|| {
            let [holder, name, descriptor, flags, offset, is_stable] = self.describe("describeField", id.0);
            let (holder, name, descriptor) = (ClassId(holder as u32), self.java.text(name), self.java.text(descriptor));
            let flags = AccessFlags::from_bits_retain(flags as u16);
            let info = FieldInfo {
                holder,
                name: b"",
                descriptor: b"",
                kind: FieldType(&descriptor).kind(),
                flags,
                offset: offset as i32,
                is_stable: is_stable != 0,
                is_truly_final: self.is_truly_final(holder, flags),
                is_weak: name == b"referent" && self.class(holder).name == b"java/lang/ref/Reference",
            };
            self.fields.insert(id.0, Box::new(Field { name, descriptor, info }))
        });
        FieldInfo { name: &field.name, descriptor: &field.descriptor, ..field.info }
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        self.boot_class(match class {
            KnownClass::Object => "Ljava/lang/Object;",
            KnownClass::Class => "Ljava/lang/Class;",
            KnownClass::Thread => "Ljava/lang/Thread;",
            KnownClass::Throwable => "Ljava/lang/Throwable;",
            KnownClass::NullPointerException => "Ljava/lang/NullPointerException;",
            KnownClass::ArithmeticException => "Ljava/lang/ArithmeticException;",
            KnownClass::ArrayIndexOutOfBoundsException => "Ljava/lang/ArrayIndexOutOfBoundsException;",
            KnownClass::ClassCastException => "Ljava/lang/ClassCastException;",
            KnownClass::ArrayStoreException => "Ljava/lang/ArrayStoreException;",
        })
    }

    fn primitive_array(&self, element: Kind) -> ClassId {
        self.boot_class(["[Z", "[B", "[C", "[S", "[I", "[J", "[F", "[D"][element as usize])
    }

    fn array_of(&self, component: ClassId) -> ClassId {
        ClassId(self.ask("arrayOf", [component.0]) as u32)
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        self.ask("isInitialized", [class.0]) != 0
    }

    fn is_subtype(&self, sub: ClassId, of: ClassId) -> bool {
        sub == of || self.ask("isSubtype", [sub.0, of.0]) != 0
    }

    fn class_of_descriptor(&self, context: ClassId, descriptor: &[u8]) -> Option<ClassId> {
        self.class_named(context.0 as i32, descriptor)
    }

    fn field_at_offset(&self, class: ClassId, offset: i64) -> Option<FieldId> {
        self.find("fieldAt", [class.0, offset.try_into().ok()?]).map(FieldId)
    }

    fn field_named(&self, class: ClassId, name: &[u8]) -> Option<FieldId> {
        some_id(self.java.number("fieldNamed", &[Int(class.0 as i32), Text(name)])).map(FieldId)
    }

    fn mirror_record_offset(&self) -> i32 {
        self.vm.config.class_in_mirror
    }

    fn resolved_class(&self, method: MethodId, index: u16) -> Option<ClassId> {
        let operand = self.method_record(method).body.operand_of(index)?;
        self.find("resolvedClass", [method.0, operand.opcode.into(), operand.index]).map(ClassId)
    }

    fn resolved_field(&self, method: MethodId, bci: u16) -> Option<FieldId> {
        let operand = self.method_record(method).body.operand_at(bci)?;
        self.find("resolvedField", [method.0, operand.opcode.into(), operand.index]).map(FieldId)
    }

    fn resolved_callee(&self, method: MethodId, bci: u16) -> Option<Callee> {
        let operand = self.method_record(method).body.operand_at(bci)?;
        let words = self.java.words("resolvedCallee", &operand.arguments(method))?;
        let callee = self.method(MethodId(words[0] as u32));
        let is_fixed = callee.flags.intersects(AccessFlags::FINAL | AccessFlags::PRIVATE | AccessFlags::STATIC)
            || self.class(callee.holder).flags.is_final();
        let is_virtual = matches!(operand.opcode, INVOKEVIRTUAL | INVOKEINTERFACE) && !is_fixed;
        Some(Callee { method: MethodId(words[0] as u32), is_virtual, appendix: some_id(words[1]).map(ObjectId) })
    }

    fn resolved_constant(&self, method: MethodId, index: u16) -> Option<Value> {
        let operand = self.method_record(method).body.operand_of(index)?;
        self.words("resolvedConstant", [method.0, operand.index]).as_deref().map(value_of)
    }

    fn select(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        self.find("select", [receiver.0, declared.0]).map(MethodId)
    }

    fn unique_target(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        let words = self.words("uniqueTarget", [receiver.0, declared.0])?;
        let target = MethodId(words[0] as u32);
        self.assumptions.borrow_mut().insert(Assumption::UniqueTarget { receiver, declared, target }, words[1]);
        Some(target)
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        ClassId(self.ask("classOf", [object.0]) as u32)
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        ObjectId(self.ask("mirror", [class.0]) as u32)
    }

    fn mirrored_class(&self, mirror: ObjectId) -> Option<ClassId> {
        self.find("mirroredClass", [mirror.0]).map(ClassId)
    }

    fn array_length(&self, array: ObjectId) -> Option<i32> {
        self.find("arrayLength", [array.0]).map(|length| length as i32)
    }

    fn constant_field(&self, object: Option<ObjectId>, id: FieldId) -> Option<Value> {
        let field = self.field(id);
        if !field.is_truly_final && !field.is_stable {
            return None;
        }
        let value = value_of(&self.words("fieldValue", [object.map_or(NONE as u32, |object| object.0), id.0])?);
        (field.is_truly_final || !value.is_zero()).then_some(value)
    }

    fn array_element(&self, array: ObjectId, index: i32) -> Option<Value> {
        self.words("element", [array.0, index as u32]).as_deref().map(value_of)
    }

    fn method_handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        self.find("handleTarget", [handle.0]).map(MethodId)
    }

    fn member_target(&self, member_name: ObjectId) -> Option<MethodId> {
        self.find("memberTarget", [member_name.0]).map(MethodId)
    }

    fn call_site_target(&self, call_site: ObjectId) -> Option<ObjectId> {
        let words = self.words("callSiteTarget", [call_site.0])?;
        let target = ObjectId(words[0] as u32);
        self.assumptions.borrow_mut().insert(Assumption::CallSiteTarget { call_site, target }, words[1]);
        Some(target)
    }

    fn branch_profile(&self, method: MethodId, bci: u16) -> Option<(u32, u32)> {
        self.words("branchProfile", [method.0, bci.into()]).map(|counts| (counts[0] as u32, counts[1] as u32))
    }

    fn switch_profile(&self, method: MethodId, bci: u16) -> Option<Vec<u32>> {
        let mut counts = self.words("switchProfile", [method.0, bci.into()])?;
        counts.rotate_right(1);
        Some(counts.into_iter().map(|count| count as u32).collect())
    }

    fn type_profile(&self, method: MethodId, bci: u16) -> Option<TypeProfile> {
        let words = self.words("typeProfile", [method.0, bci.into()])?;
        let mut rows = words[2..].as_chunks().0.iter().map(|&[class, count]| (ClassId(class as u32), count as u32));
        let classes = rows.by_ref().take(TYPE_ROWS).collect();
        let mut profile =
            TypeProfile { classes, others: rows.fold(words[1] as u32, |sum, row| sum.saturating_add(row.1)), nulls: 0 };
        // HotSpot notes only whether there were any.
        profile.nulls = words[0] as u32 * profile.classes.first().map_or(1, |row| row.1 / 8 + 1);
        Some(profile)
    }

    fn has_trapped(&self, method: MethodId, bci: u16, reason: TrapReason) -> bool {
        if reason != TrapReason::Exception {
            return traps::has_failed(self.trap_key(method, bci, reason));
        }
        // HotSpot itself deoptimizes at a call with no handler, and notes that. A failed allocation always deoptimizes.
        let opcode = self.method_record(method).body.operand_at(bci).map(|operand| operand.opcode);
        matches!(opcode, Some(INVOKEVIRTUAL..=INVOKEDYNAMIC)) && self.ask("hasThrown", [method.0, bci.into()]) != 0
    }
}
