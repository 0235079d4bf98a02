//! The checks that bytecodes imply: guards at first, and branches to a throw once they have failed.

use dewar_host::abi::Helper;
use dewar_host::{ClassId, TrapReason, TypeProfile};

use super::flow::Path;
use super::knowledge::{Decision, Reason};
use super::{Builder, Step, profile, survives};
use crate::fold::Test;
use crate::ir::{Cond, Facts, Value};

/// For a check that has failed before.
const FAILURE_PROBABILITY: f32 = 0.01;
const NULL_PROBABILITY: f32 = 0.1;
/// A class is compared with ahead of a search if it has this share of the objects that are left.
const USUAL_SHARE: f32 = 0.4;

pub fn total_objects(profile: &TypeProfile) -> u64 {
    profile.classes.iter().map(|&(_, count)| u64::from(count)).sum::<u64>() + u64::from(profile.others)
}

impl Builder<'_> {
    /// Goes on where `test` holds, and gives the reason why it does. Elsewhere `thrower` throws.
    pub(super) fn check(
        &mut self,
        test: Test,
        reason: TrapReason,
        thrower: Helper,
        args: &[Value],
    ) -> Step<Option<Reason>> {
        if let Decision::Known(true, reason) = self.decide(test) {
            return Ok(reason);
        }
        if self.may_trap(reason) {
            return self.guard(test, reason);
        }
        self.leave_if(test.negated(), FAILURE_PROBABILITY, |this| this.throw_by(thrower, args))?;
        Ok(Some(Reason::of_block(self.flow.block)))
    }

    pub(super) fn null_check(&mut self, object: Value) -> Step<()> {
        let test = self.zero_test(Cond::Ne, object);
        self.check(test, TrapReason::NullCheck, Helper::ThrowNullPointer, &[]).map(drop)
    }

    pub(super) fn bounds_check(&mut self, array: Value, index: Value) -> Step<Option<Reason>> {
        self.null_check(array)?;
        let length = self.length_of(array);
        let test = Test::new(Cond::Below, index, length);
        self.check(test, TrapReason::RangeCheck, Helper::ThrowIndexOutOfBounds, &[index, length])
    }

    pub(super) fn unless_null(&mut self, object: Value, act: impl FnOnce(&mut Self) -> Step<()>) -> Step<()> {
        let test = self.zero_test(Cond::Eq, object);
        self.choose(test, NULL_PROBABILITY, |_| Ok(None), |this| act(this).map(|()| None)).map(drop)
    }

    /// The current instruction's profile, less the classes that `object` cannot have here.
    pub(super) fn type_profile(&self, object: Value) -> Option<TypeProfile> {
        let mut profile = self.host.type_profile(self.scope.method, self.scope.bci)?;
        let known = self.facts(object).class;
        profile.classes.retain(|&mut (class, _)| known.is_none_or(|known| self.host.is_subtype(class, known)));
        Some(profile)
    }

    /// Bets that an object that has never been null here is not null.
    fn guess_non_null(&mut self, object: Value, profile: &TypeProfile) -> Step<()> {
        let is_likely = profile.nulls == 0 && total_objects(profile) >= profile::MATURE_COUNT;
        if is_likely && self.graph.as_const(object).is_none() && self.may_trap(TrapReason::NullCheck) {
            let test = self.zero_test(Cond::Ne, object);
            self.guard(test, TrapReason::NullCheck)?;
        }
        Ok(())
    }

    pub(super) fn has_class(&mut self, object: Value, cond: Cond, class: ClassId) -> Test {
        Test::new(cond, self.class_of(object), self.record(class))
    }

    /// A class constant is not resolved for a null operand.
    pub(super) fn only_null(&mut self, object: Value) -> Step<()> {
        let test = self.zero_test(Cond::Eq, object);
        self.guard(test, TrapReason::Unresolved).map(drop)
    }

    pub(super) fn check_cast(&mut self, object: Value, class: ClassId) -> Step<()> {
        if self.graph.as_const(object).is_some() || self.is_instance(object, class) == Some(true) {
            return Ok(());
        }
        let profile = self.type_profile(object).unwrap_or_default();
        self.guess_non_null(object, &profile)?;
        let guess = match profile.classes[..] {
            [(seen, count)] if profile.others == 0 && u64::from(count) >= profile::MATURE_COUNT => Some(seen),
            _ => None,
        };
        let is_worth_guessing = |&seen: &ClassId| self.host.is_subtype(seen, class) && !self.host.class(class).is_leaf;
        let guess = guess.filter(|seen| is_worth_guessing(seen) && self.may_trap(TrapReason::TypeGuess));
        self.unless_null(object, |this| match guess {
            Some(seen) => {
                let test = this.has_class(object, Cond::Eq, seen);
                this.guard(test, TrapReason::TypeGuess).map(drop)
            }
            None => {
                let test = this.has_class(object, Cond::Subtype, class);
                this.check(test, TrapReason::ClassCast, Helper::ThrowClassCast, &[object, test.b]).map(drop)
            }
        })?;
        self.learn_class(object, guess.unwrap_or(class), guess.is_some());
        Ok(())
    }

    /// After a check of the class whose path has joined that for null.
    pub(super) fn learn_class(&mut self, object: Value, class: ClassId, exact: bool) {
        if self.is_instance(object, class).is_none() {
            let facts = Facts { class: Some(class), exact: exact || self.host.class(class).is_leaf, non_null: false };
            self.known.learn(object, facts, Reason::of_block(self.flow.block));
        }
    }

    /// The paths on which `object` is and is not an instance, each with its constant result.
    pub(super) fn instance_of(&mut self, object: Value, class: Value, profile: &TypeProfile) -> Step<Vec<Path>> {
        let mut paths = Vec::new();
        survives(self.sort_instances(object, class, profile, &mut paths))?;
        Ok(paths)
    }

    fn sort_instances(
        &mut self,
        object: Value,
        record: Value,
        profile: &TypeProfile,
        paths: &mut Vec<Path>,
    ) -> Step<()> {
        let answers = [0, 1].map(|answer| Some(self.graph.int(answer)));
        let class = self.graph.as_class(record);
        if class.is_some_and(|class| self.is_instance(object, class) == Some(false)) {
            return self.finish_path(paths, answers[0]);
        }
        self.guess_non_null(object, profile)?;
        let is_null = self.zero_test(Cond::Eq, object);
        let mut rest = total_objects(profile) as f32 + 1.0;
        let nulls = profile.nulls as f32 + NULL_PROBABILITY;
        self.leave_if(is_null, nulls / (nulls + rest), |this| this.finish_path(paths, answers[0]))?;

        let is_instance = |this: &Self, seen| class.is_some_and(|class| this.host.is_subtype(seen, class));
        let mut instances = 0.5 + profile.others as f32 / 2.0;
        // Comparing with the usual classes is quicker than searching for an interface.
        let is_slow = class.is_some_and(|class| {
            self.host.class(class).check_offset == self.abi.records.secondary
                && self.is_instance(object, class).is_none()
        });
        for &(seen, count) in &profile.classes {
            let (count, answer) = (count as f32, is_instance(self, seen));
            if is_slow && count > USUAL_SHARE * rest {
                let test = self.has_class(object, Cond::Eq, seen);
                self.leave_if(test, count / (rest + 1.0), |this| {
                    this.finish_path(paths, answers[usize::from(answer)])
                })?;
                rest = (rest - count).max(1.0);
            } else if answer {
                instances += count;
            }
        }
        let test = Test::new(Cond::Subtype, self.class_of(object), record);
        let probability = (instances / rest).clamp(profile::RARE, 1.0 - profile::RARE);
        self.leave_if(test, probability, |this| this.finish_path(paths, answers[1]))?;
        self.finish_path(paths, answers[0])
    }
}
