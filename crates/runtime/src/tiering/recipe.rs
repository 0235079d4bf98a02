//! Portable optimized code: what the optimizer made, with the questions that it asked on the way.
//!
//! The code names classes, methods, fields and objects only by number. Asking the same questions in a later run finds
//! what each number means there, by the same route, and shows whether the code still holds: each answer must have the
//! fingerprint that it had, and be the same thing wherever it was the same thing. No question loads a class through
//! Java code or initializes one, so code whose classes are not there yet just has to wait.

use dewar_classfile::{InvokeKind, Kind};
use dewar_host::{Assumption, ClassId, CompiledCode, FieldId, Host, KnownClass, MethodId, ObjectId, Symbol, Value};
use serde::{Deserialize, Serialize};

use super::host::{Compilation, class, field, method, resolved_invoke};
use crate::{Class, Method, Record};

/// A question for the host. Its subjects are in a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Question {
    // These find something, and tell nothing that its fingerprint does not.
    MethodHolder,
    MethodVersion,
    FieldHolder,
    Superclass,
    Component,
    Known(KnownClass),
    PrimitiveArray(u8),
    ArrayOf,
    /// A start and a length in the class's bytes.
    Descriptor(u32, u32),
    FieldAtOffset(i64),
    DeclaredField(u32),
    ClassOf,
    Profiled(u64),

    // The code relies on these even if it does not name their answers.
    IsSubtype,
    IsInitialized,
    Select,
    /// This and the next five: what a class's constant resolved to.
    PoolClass(u16),
    PoolField(u16),
    PoolValue(u16),
    PoolStatic(u16),
    PoolSpecial(u16),
    PoolVirtual(u16),
    /// What the JDK linked the invoke at a method's bci to.
    LinkedCall(u16),
    UniqueTarget,
    /// Another `Class` object may have been found to differ from it, and all of them have one fingerprint.
    Mirror,
    MirroredClass,
    ArrayLength,
    StaticField,
    InstanceField,
    ArrayElement(i32),
    MethodHandleTarget,
    MemberTarget,
    CallSiteTarget,
}

impl Question {
    fn constant(self) -> Option<u16> {
        use Question::*;
        let (PoolClass(index) | PoolField(index) | PoolValue(index) | PoolStatic(index) | PoolSpecial(index)
        | PoolVirtual(index)) = self
        else {
            return None;
        };
        Some(index)
    }

    pub fn only_finds(self) -> bool {
        use Question::*;
        matches!(
            self,
            MethodHolder
                | MethodVersion
                | FieldHolder
                | Superclass
                | Component
                | Known(_)
                | PrimitiveArray(_)
                | ArrayOf
                | Descriptor(..)
                | FieldAtOffset(_)
                | DeclaredField(_)
                | ClassOf
                | Profiled(_)
        )
    }
}

/// One of this run's things.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Thing {
    Class(ClassId),
    Method(MethodId),
    Field(FieldId),
    Object(ObjectId),
}

impl Thing {
    pub fn id(self) -> u32 {
        let (Self::Class(ClassId(id))
        | Self::Method(MethodId(id))
        | Self::Field(FieldId(id))
        | Self::Object(ObjectId(id))) = self;
        id
    }

    /// The class, or version of one, that it is, belongs to or is an instance of.
    pub fn class(self, host: &Compilation<'_>) -> &'static Class {
        match self {
            Self::Class(id) => class(id),
            Self::Method(id) => method(id).version(),
            Self::Field(id) => field(id).holder(),
            Self::Object(id) => class(host.class_of(id)),
        }
    }

    pub fn fingerprint(self, host: &Compilation<'_>) -> u64 {
        let member = match self {
            Self::Class(_) | Self::Object(_) => 0,
            Self::Method(id) => method(id).index(),
            Self::Field(id) => field(id).index(),
        };
        self.class(host).keys().key.wrapping_add(member as u64)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Answer<T> {
    pub things: [Option<T>; 2],
    /// Never an object.
    pub value: Option<Value>,
}

impl Answer<Thing> {
    fn thing(thing: Thing) -> Self {
        Self { things: [Some(thing), None], value: None }
    }

    fn value(value: Value) -> Self {
        match value {
            Value::Object(object) => Self::thing(Thing::Object(object)),
            plain => Self { things: [None; 2], value: Some(plain) },
        }
    }

    fn truth(truth: bool) -> Self {
        Self::value(Value::Int(truth.into()))
    }
}

/// `subjects` are this run's ids; those that a question does not take are ignored.
pub(super) fn ask(host: &Compilation<'_>, question: Question, [first, second]: [u32; 2]) -> Option<Answer<Thing>> {
    let (of_class, of_method, of_object) = (ClassId(first), MethodId(first), ObjectId(first));
    let found_class = |id| Answer::thing(Thing::Class(id));
    let found_method = |id| Answer::thing(Thing::Method(id));
    let found_field = |id| Answer::thing(Thing::Field(id));
    let found_record = |record: &Class| found_class(ClassId(record.address()));
    let invoked = |index, kind| Some(found_method(host.method_id(resolved_invoke(class(of_class), index, kind)?)));
    Some(match question {
        Question::MethodHolder => found_record(method(of_method).holder()),
        Question::MethodVersion => found_record(method(of_method).version()),
        Question::FieldHolder => found_record(field(FieldId(first)).holder()),
        Question::Superclass => found_record(class(of_class).superclass()?),
        Question::Component => found_record(class(of_class).component()?),
        Question::Known(known) => found_class(host.known_class(known)),
        Question::PrimitiveArray(kind) => found_class(host.primitive_array(*Kind::ALL.get(usize::from(kind))?)),
        Question::ArrayOf => found_class(host.array_of(of_class)),
        Question::Descriptor(start, length) => {
            found_class(host.class_of_descriptor(of_class, class(of_class).file_bytes(start, length))?)
        }
        Question::FieldAtOffset(offset) => found_field(host.field_at_offset(of_class, offset)?),
        Question::DeclaredField(index) => {
            found_field(FieldId(class(of_class).all_fields().get(index as usize)?.address()))
        }
        Question::ClassOf => found_class(host.class_of(of_object)),
        Question::Mirror => Answer::thing(Thing::Object(host.mirror(of_class))),
        Question::Profiled(identity) => found_class(host.class_with_identity(identity)?),
        Question::IsSubtype => Answer::truth(host.is_subtype(of_class, ClassId(second))),
        Question::IsInitialized => class(of_class).is_initialized().then(|| Answer::truth(true))?,
        Question::Select => found_method(host.select(of_class, MethodId(second))?),
        Question::PoolClass(index) => found_record(class(of_class).resolved_class(index)?),
        Question::PoolField(index) => found_field(FieldId(class(of_class).resolved_field(index)?.address())),
        Question::PoolValue(index) => Answer::value(host.constant(class(of_class), index)?),
        Question::PoolStatic(index) => invoked(index, InvokeKind::Static)?,
        Question::PoolSpecial(index) => invoked(index, InvokeKind::Special)?,
        Question::PoolVirtual(index) => invoked(index, InvokeKind::Virtual)?,
        Question::LinkedCall(bci) => {
            let callee = host.resolved_callee(of_method, bci)?;
            Answer { things: [Some(Thing::Method(callee.method)), callee.appendix.map(Thing::Object)], value: None }
        }
        Question::UniqueTarget => found_method(host.unique_target(of_class, MethodId(second))?),
        Question::MirroredClass => found_class(host.mirrored_class(of_object)?),
        Question::ArrayLength => Answer::value(Value::Int(host.array_length(of_object)?)),
        Question::StaticField => Answer::value(host.constant_field(None, FieldId(first))?),
        Question::InstanceField => Answer::value(host.constant_field(Some(ObjectId(second)), FieldId(first))?),
        Question::ArrayElement(index) => Answer::value(host.array_element(of_object, index)?),
        Question::MethodHandleTarget => found_method(host.method_handle_target(of_object)?),
        Question::MemberTarget => found_method(host.member_target(of_object)?),
        Question::CallSiteTarget => Answer::thing(Thing::Object(host.call_site_target(of_object)?)),
    })
}

/// A question about numbered things, and its answer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Step {
    pub question: Question,
    pub subjects: [u32; 2],
    pub answer: Answer<u32>,
}

/// Thing 0 is the compiled method.
#[derive(Serialize, Deserialize)]
pub(super) struct Recipe {
    pub fingerprints: Vec<[u8; 8]>,
    pub steps: Vec<Step>,
}

/// Why a recipe could not be followed.
pub(super) struct Mismatch {
    pub question: Question,
    pub subject: Thing,
    /// There was no answer, as opposed to another one.
    pub is_early: bool,
}

impl Recipe {
    /// This run's id for each number. The thread is running.
    pub fn follow(&self, host: &Compilation<'_>, root: &Method) -> Result<Box<[u32]>, Mismatch> {
        let root = Thing::Method(MethodId(root.address()));
        if self.fingerprints[0] != root.fingerprint(host).to_ne_bytes() {
            return Err(Mismatch { question: Question::MethodHolder, subject: root, is_early: false });
        }
        let mut things = vec![root; self.fingerprints.len()];
        let mut ids = vec![0; things.len()].into_boxed_slice();
        ids[0] = root.id();
        for step in &self.steps {
            let subjects = step.subjects.map(|number| ids[number as usize]);
            let subject = things[step.subjects[0] as usize];
            let mismatch = |is_early| Mismatch { question: step.question, subject, is_early };
            let resolving = || {
                let is_resolved = step
                    .question
                    .constant()
                    .is_some_and(|index| host.resolve_quietly(class(ClassId(subjects[0])), index));
                is_resolved.then(|| ask(host, step.question, subjects))?
            };
            let answer = ask(host, step.question, subjects).or_else(resolving).ok_or(mismatch(true))?;
            let mut bind =
                |(found, number): (Option<Thing>, Option<u32>)| match found.zip(number.map(|number| number as usize)) {
                    None => found.is_none() && number.is_none(),
                    Some((found, number)) if ids[number] != 0 => ids[number] == found.id(),
                    Some((found, number)) => {
                        let is_new = !ids.contains(&found.id());
                        (ids[number], things[number]) = (found.id(), found);
                        is_new && self.fingerprints[number] == found.fingerprint(host).to_ne_bytes()
                    }
                };
            if answer.value != step.answer.value || !answer.things.into_iter().zip(step.answer.things).all(&mut bind) {
                return Err(mismatch(false));
            }
        }
        Ok(ids)
    }
}

/// Visits the ids in code's relocations, positions and assumptions. Those in its packed states are not among them.
pub(super) fn for_each_id(code: &mut CompiledCode, mut visit: impl FnMut(&mut u32)) {
    for relocation in &mut code.relocations {
        let (Symbol::Class(ClassId(id))
        | Symbol::Method(MethodId(id))
        | Symbol::Static(FieldId(id))
        | Symbol::ObjectCell(ObjectId(id))) = &mut relocation.symbol;
        visit(id);
    }
    code.positions.iter_mut().for_each(|position| visit(&mut position.method.0));
    for assumption in &mut code.assumptions {
        match assumption {
            Assumption::UniqueTarget { receiver, declared, target } => {
                [&mut receiver.0, &mut declared.0, &mut target.0].into_iter().for_each(&mut visit);
            }
            Assumption::CallSiteTarget { call_site, target } => {
                [&mut call_site.0, &mut target.0].into_iter().for_each(&mut visit)
            }
        }
    }
}
