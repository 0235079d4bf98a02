//! The host for portable code: it numbers what it shows the optimizer, and writes down how it was found.
//!
//! It withholds two things. What appeared after the method last ran in baseline code, its *horizon*, would keep the
//! code waiting in a later run. And numbers from the heap may be the program's data, which never reaches the cache.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;

use dewar_classfile::{Instruction, InvokeKind, Kind};
use dewar_host::{
    Callee, ClassId, ClassInfo, CompiledCode, FieldId, FieldInfo, Host, KnownClass, MethodId, MethodInfo, ObjectId,
    Place, TrapReason, TypeProfile, Value,
};
use dewar_x64::CpuFeatures;
use rustc_hash::{FxHashMap, FxHashSet};

use super::host::{Compilation, class, field, field_use, instruction, is_linked_by_site, method};
use super::recipe::{Answer, Question, Recipe, Step, Thing, ask, for_each_id};
use crate::{Field, Method, Record};

/// The JDK's own constants below this are offsets, scales and flags.
const SMALL: u64 = 4096;

#[derive(Default)]
struct Notes {
    things: Vec<Thing>,
    numbers: FxHashMap<Thing, u32>,
    steps: Vec<Step>,
    asked: FxHashSet<Step>,
}

impl Notes {
    fn number(&mut self, thing: Thing) -> u32 {
        *self.numbers.entry(thing).or_insert_with(|| {
            self.things.push(thing);
            self.things.len() as u32 - 1
        })
    }
}

pub(super) struct Recorder<'a> {
    host: Compilation<'a>,
    horizon: u32,
    notes: RefCell<Notes>,
    /// It met a class that may not be saved yet, so a later run could do better.
    is_provisional: Cell<bool>,
}

fn is_harmless(field: &Field, value: Value) -> bool {
    let is_small = |number: i64| field.holder().loader().is_boot() && number.unsigned_abs() < SMALL;
    match value {
        // Its salt is drawn afresh in each run.
        _ if field.holder().name() == b"java/util/ImmutableCollections" => value == Value::Null,
        Value::Int(number) => field.kind() == Kind::Boolean || is_small(number.into()),
        Value::Long(number) => is_small(number),
        Value::Float(_) | Value::Double(_) => false,
        Value::Null | Value::Object(_) => true,
    }
}

impl<'a> Recorder<'a> {
    pub const ROOT: MethodId = MethodId(0);

    pub fn new(host: Compilation<'a>, root: &Method, horizon: u32) -> Self {
        let mut notes = Notes::default();
        notes.number(Thing::Method(MethodId(root.address())));
        Self { host, horizon, notes: RefCell::new(notes), is_provisional: Cell::new(false) }
    }

    pub fn is_provisional(&self) -> bool {
        self.is_provisional.get()
    }

    /// Leaves out the steps that only found something which nothing went on to use.
    pub fn into_recipe(self, code: &mut CompiledCode) -> Recipe {
        let notes = self.notes.into_inner();
        let mut is_used = vec![false; notes.things.len()];
        for_each_id(code, |number| is_used[*number as usize] = true);
        for state in code.safepoints.iter().map(|safepoint| code.state(safepoint)) {
            state.objects.iter().for_each(|object| is_used[object.class.0 as usize] = true);
            for value in &state.values {
                if let Place::Object(object) = value.place {
                    is_used[object.0 as usize] = true;
                }
            }
        }
        let mentioned = |step: &Step| step.answer.things.into_iter().flatten().chain(step.subjects);
        // Code can rely on a class that only a profile suggested in no other way than by testing for it.
        let mut is_found = vec![false; notes.things.len()];
        for step in notes.steps.iter().filter(|step| !matches!(step.question, Question::Profiled(_))) {
            step.answer.things.into_iter().flatten().for_each(|number| is_found[number as usize] = true);
        }
        let is_guessed = |number: usize| !is_found[number];
        // A declared type that is final is also the exact one, so code drops checks without naming it.
        let may_lose_finality = |number: u32| {
            let info = self.host.class(ClassId(notes.things[number as usize].id()));
            info.is_leaf && !info.is_boot
        };
        let mut is_kept = vec![false; notes.steps.len()];
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (step, is_kept) in notes.steps.iter().zip(&mut is_kept).rev().filter(|(_, is_kept)| !**is_kept) {
                let [subject, _] = step.subjects.map(|number| number as usize);
                let is_needed = step.answer.things[0].is_some_and(|found| is_used[found as usize])
                    || match step.question {
                        Question::IsSubtype | Question::Select if is_guessed(subject) => is_used[subject],
                        Question::Descriptor(..) => step.answer.things[0].is_some_and(may_lose_finality),
                        question => !question.only_finds(),
                    };
                if is_needed {
                    mentioned(step).for_each(|number| is_used[number as usize] = true);
                    (*is_kept, has_grown) = (true, true);
                }
            }
        }
        Recipe {
            fingerprints: notes.things.iter().map(|thing| thing.fingerprint(&self.host).to_ne_bytes()).collect(),
            steps: notes.steps.into_iter().zip(is_kept).filter_map(|(step, is_kept)| is_kept.then_some(step)).collect(),
        }
    }

    fn real(&self, number: u32) -> u32 {
        self.notes.borrow().things[number as usize].id()
    }

    /// Asks, and notes the answer if `accept` does.
    fn ask_if(
        &self,
        question: Question,
        subjects: [u32; 2],
        accept: impl FnOnce(&Answer<Thing>) -> bool,
    ) -> Option<Answer<u32>> {
        let answer = ask(&self.host, question, subjects.map(|number| self.real(number))).filter(accept)?;
        let mut notes = self.notes.borrow_mut();
        let answer = Answer { things: answer.things.map(|thing| Some(notes.number(thing?))), value: answer.value };
        let step = Step { question, subjects, answer };
        if notes.asked.insert(step) {
            notes.steps.push(step);
        }
        Some(answer)
    }

    fn is_in_sight(&self, answer: &Answer<Thing>) -> bool {
        answer.things.iter().flatten().all(|thing| thing.class(&self.host).keys().defined_at <= self.horizon)
    }

    fn ask(&self, question: Question, subjects: [u32; 2]) -> Option<Answer<u32>> {
        self.ask_if(question, subjects, |answer| self.is_in_sight(answer))
    }

    fn find(&self, question: Question, subject: u32) -> Option<u32> {
        self.ask(question, [subject, 0])?.things[0]
    }

    /// For what is there whenever its subject is.
    fn part(&self, question: Question, subject: u32) -> Option<u32> {
        self.ask_if(question, [subject, 0], |_| true)?.things[0]
    }

    fn certain(&self, question: Question, subject: u32) -> u32 {
        self.part(question, subject).expect("the question always has an answer")
    }

    fn constant(&self, question: Question, subjects: [u32; 2], allow: impl FnOnce(Value) -> bool) -> Option<Value> {
        let answer =
            self.ask_if(question, subjects, |answer| self.is_in_sight(answer) && answer.value.is_none_or(allow))?;
        answer.value.or(answer.things[0].map(|object| Value::Object(ObjectId(object))))
    }

    fn holder(&self, id: MethodId) -> u32 {
        self.certain(Question::MethodHolder, id.0)
    }

    /// What has the method's constants.
    fn version(&self, id: MethodId) -> u32 {
        let real = method(MethodId(self.real(id.0)));
        if real.version() == real.holder() { self.holder(id) } else { self.certain(Question::MethodVersion, id.0) }
    }
}

impl Host for Recorder<'_> {
    fn target(&self) -> &dyn dewar_host::Target {
        &dewar_host::OwnTarget
    }

    fn cpu(&self) -> CpuFeatures {
        self.host.cpu()
    }

    fn method(&self, id: MethodId) -> MethodInfo<'_> {
        let real = MethodId(self.real(id.0));
        let (info, may_save) = (self.host.method(real), method(real).version().keys().entry.may_save());
        self.is_provisional.set(self.is_provisional.get() || !may_save);
        MethodInfo { holder: ClassId(self.holder(id)), code: info.code.filter(|_| may_save), ..info }
    }

    fn class(&self, id: ClassId) -> ClassInfo<'_> {
        let info = self.host.class(ClassId(self.real(id.0)));
        ClassInfo {
            superclass: self.part(Question::Superclass, id.0).map(ClassId),
            element: info.element.map(|(kind, _)| (kind, ClassId(self.certain(Question::Component, id.0)))),
            ..info
        }
    }

    fn field(&self, id: FieldId) -> FieldInfo<'_> {
        FieldInfo {
            holder: ClassId(self.certain(Question::FieldHolder, id.0)),
            ..self.host.field(FieldId(self.real(id.0)))
        }
    }

    fn known_class(&self, known: KnownClass) -> ClassId {
        ClassId(self.certain(Question::Known(known), 0))
    }

    fn primitive_array(&self, element: Kind) -> ClassId {
        ClassId(self.certain(Question::PrimitiveArray(element as u8), 0))
    }

    fn array_of(&self, component: ClassId) -> ClassId {
        ClassId(self.certain(Question::ArrayOf, component.0))
    }

    fn is_initialized(&self, id: ClassId) -> bool {
        let record = class(ClassId(self.real(id.0)));
        record.keys().initialized_at.load(Relaxed) <= self.horizon
            && self.ask(Question::IsInitialized, [id.0, 0]).is_some()
    }

    fn is_subtype(&self, sub: ClassId, of: ClassId) -> bool {
        let [real_sub, real_of] = [sub, of].map(|id| class(ClassId(self.real(id.0))));
        // Among boot classes, the fingerprints of whatever led here settle it.
        if sub != of && !(real_sub.loader().is_boot() && real_of.loader().is_boot()) {
            self.ask_if(Question::IsSubtype, [sub.0, of.0], |_| true);
        }
        real_sub.is_subtype_of(real_of)
    }

    fn class_of_descriptor(&self, context: ClassId, descriptor: &[u8]) -> Option<ClassId> {
        let start = class(ClassId(self.real(context.0))).position_in_file(descriptor)?;
        self.find(Question::Descriptor(start, descriptor.len() as u32), context.0).map(ClassId)
    }

    fn field_at_offset(&self, id: ClassId, offset: i64) -> Option<FieldId> {
        self.part(Question::FieldAtOffset(offset), id.0).map(FieldId)
    }

    fn field_named(&self, id: ClassId, name: &[u8]) -> Option<FieldId> {
        let index = class(ClassId(self.real(id.0))).field_named(name)?.index();
        self.part(Question::DeclaredField(index as u32), id.0).map(FieldId)
    }

    fn mirror_record_offset(&self) -> i32 {
        self.host.mirror_record_offset()
    }

    fn resolved_class(&self, id: MethodId, index: u16) -> Option<ClassId> {
        self.host.catch_up(method(MethodId(self.real(id.0))), index);
        self.find(Question::PoolClass(index), self.version(id)).map(ClassId)
    }

    fn resolved_field(&self, id: MethodId, bci: u16) -> Option<FieldId> {
        let real = MethodId(self.real(id.0));
        let (_, (index, ..)) = self.host.resolved_field(real, bci).zip(field_use(method(real), bci))?;
        self.find(Question::PoolField(index), self.version(id)).map(FieldId)
    }

    fn resolved_callee(&self, id: MethodId, bci: u16) -> Option<Callee> {
        let real = MethodId(self.real(id.0));
        let Instruction::Invoke { kind, index } = instruction(method(real), bci)? else { return None };
        let (question, subject) = match kind {
            _ if is_linked_by_site(method(real), kind, index) => (Question::LinkedCall(bci), id.0),
            InvokeKind::Static => (Question::PoolStatic(index), self.version(id)),
            InvokeKind::Special => (Question::PoolSpecial(index), self.version(id)),
            _ => (Question::PoolVirtual(index), self.version(id)),
        };
        let is_virtual = self.host.resolved_callee(real, bci)?.is_virtual;
        let [callee, appendix] = self.ask(question, [subject, 0])?.things;
        Some(Callee { method: MethodId(callee?), is_virtual, appendix: appendix.map(ObjectId) })
    }

    fn resolved_constant(&self, id: MethodId, index: u16) -> Option<Value> {
        self.host.catch_up(method(MethodId(self.real(id.0))), index);
        self.constant(Question::PoolValue(index), [self.version(id), 0], |value| value == Value::Null)
    }

    fn select(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        self.ask(Question::Select, [receiver.0, declared.0])?.things[0].map(MethodId)
    }

    fn unique_target(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        self.ask(Question::UniqueTarget, [receiver.0, declared.0])?.things[0].map(MethodId)
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        ClassId(self.certain(Question::ClassOf, object.0))
    }

    fn mirror(&self, id: ClassId) -> ObjectId {
        ObjectId(self.certain(Question::Mirror, id.0))
    }

    fn mirrored_class(&self, mirror: ObjectId) -> Option<ClassId> {
        self.find(Question::MirroredClass, mirror.0).map(ClassId)
    }

    fn array_length(&self, array: ObjectId) -> Option<i32> {
        let element = class(self.host.class_of(ObjectId(self.real(array.0)))).element_kind();
        match self.constant(Question::ArrayLength, [array.0, 0], |_| !matches!(element, Kind::Byte | Kind::Char))? {
            Value::Int(length) => Some(length),
            _ => None,
        }
    }

    fn constant_field(&self, object: Option<ObjectId>, id: FieldId) -> Option<Value> {
        let record = field(FieldId(self.real(id.0)));
        let allow = |value| is_harmless(record, value);
        match object {
            Some(object) => self.constant(Question::InstanceField, [id.0, object.0], allow),
            None if record.holder().keys().initialized_at.load(Relaxed) > self.horizon => None,
            None => self.constant(Question::StaticField, [id.0, 0], allow),
        }
    }

    fn array_element(&self, array: ObjectId, index: i32) -> Option<Value> {
        // An element that is still null is no constant, so nothing is lost with it.
        self.constant(Question::ArrayElement(index), [array.0, 0], |_| false)
    }

    fn method_handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        self.find(Question::MethodHandleTarget, handle.0).map(MethodId)
    }

    fn member_target(&self, member_name: ObjectId) -> Option<MethodId> {
        self.find(Question::MemberTarget, member_name.0).map(MethodId)
    }

    fn call_site_target(&self, call_site: ObjectId) -> Option<ObjectId> {
        self.find(Question::CallSiteTarget, call_site.0).map(ObjectId)
    }

    fn branch_profile(&self, id: MethodId, bci: u16) -> Option<(u32, u32)> {
        self.host.branch_profile(MethodId(self.real(id.0)), bci)
    }

    fn switch_profile(&self, id: MethodId, bci: u16) -> Option<Vec<u32>> {
        self.host.switch_profile(MethodId(self.real(id.0)), bci)
    }

    fn type_profile(&self, id: MethodId, bci: u16) -> Option<TypeProfile> {
        let mut profile = self.host.type_profile(MethodId(self.real(id.0)), bci)?;
        for (seen, count) in std::mem::take(&mut profile.classes) {
            let question = Question::Profiled(class(seen).keys().identity);
            let is_it =
                |answer: &Answer<Thing>| answer.things[0] == Some(Thing::Class(seen)) && self.is_in_sight(answer);
            match self.ask_if(question, [0, 0], is_it).and_then(|answer| answer.things[0]) {
                Some(number) => profile.classes.push((ClassId(number), count)),
                None => profile.others = profile.others.saturating_add(count),
            }
        }
        Some(profile)
    }

    fn has_trapped(&self, id: MethodId, bci: u16, reason: TrapReason) -> bool {
        self.host.has_trapped(MethodId(self.real(id.0)), bci, reason)
    }
}
