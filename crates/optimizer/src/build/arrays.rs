//! Array allocation, lengths and elements.

use dewar_classfile::Kind;
use dewar_host::abi::Helper;
use dewar_host::{ClassId, TrapReason};
use smallvec::SmallVec;

use super::memory::Cell;
use super::{Builder, Step};
use crate::fold::Test;
use crate::ir::{Alias, Cond, Facts, Op, Pins, Type, Value};

const MAX_UNROLLED_ROWS: i64 = 6;

impl Builder<'_> {
    /// The element kind and component type that `facts` imply.
    pub(super) fn elements(&self, facts: Facts) -> Option<(Kind, ClassId)> {
        self.host.class(facts.class?).element
    }

    pub(super) fn new_array(&mut self, record: Value, element: Kind, length: Value) -> Step<Value> {
        let array = match self.must_land() {
            true => self.call_helper(Helper::NewArray, Type::Ref, &[record, length])?,
            false => self.allocate(Op::NewArray(element), &[record, length]),
        };
        let class = self.graph.as_class(record);
        self.graph[array].facts = Facts { class, exact: class.is_some(), non_null: true };
        Ok(array)
    }

    pub(super) fn new_array_of(&mut self, class: ClassId, length: Value) -> Step<Value> {
        let element = self.host.class(class).element.map_or(Kind::Reference, |(kind, _)| kind);
        let record = self.record(class);
        self.new_array(record, element, length)
    }

    pub(super) fn new_multi_array(&mut self, class: ClassId, dimensions: u8) -> Step<Value> {
        let mut args = (0..dimensions).map(|_| self.flow.pop(Kind::Int)).collect::<Step<SmallVec<[Value; 6]>>>()?;
        if let [columns, rows] = args[..]
            && let Some(count @ 1..=MAX_UNROLLED_ROWS) = self.graph.as_const(rows)
            && let Some((_, row_class)) = self.host.class(class).element
        {
            let array = self.new_array_of(class, rows)?;
            for index in 0..count {
                let (row, index) = (self.new_array_of(row_class, columns)?, self.graph.int(index as i32));
                self.store(self.element(array, Kind::Reference, index), row);
            }
            return Ok(array);
        }
        args.extend([self.graph.int(dimensions.into()), self.record(class)]);
        args.reverse();
        let array = self.call_helper(Helper::NewMultiArray, Type::Ref, &args)?;
        self.graph[array].facts = Facts::exactly(class);
        Ok(array)
    }

    /// Of an array that is not null.
    pub(super) fn length_of(&mut self, array: Value) -> Value {
        if matches!(self.graph[array].op, Op::NewArray(_)) {
            return self.graph.args(array)[1];
        }
        if let Some(length) = self.as_object(array).and_then(|array| self.host.array_length(array)) {
            return self.graph.int(length);
        }
        let cell = Cell::at(array, Kind::Int, Alias::Length, self.abi.objects.array_length);
        self.load_with(Type::Int, cell, |this| this.array_pins(array, |_| true), |_, _| ())
    }

    /// On a path that is never taken, one array may be known to have elements of two kinds. Only those that `fit` count.
    fn array_pins(&mut self, array: Value, fit: impl Fn(Kind) -> bool) -> Pins {
        self.object_pins(array, |this, facts| this.elements(facts).is_some_and(|(kind, _)| fit(kind)))
    }

    pub(super) fn array_load(&mut self, kind: Kind) -> Step<()> {
        let (index, array) = (self.flow.pop(Kind::Int)?, self.flow.pop(Kind::Reference)?);
        let in_bounds = self.bounds_check(array, index)?;
        if let Some(value) = self.stable_element(array, index) {
            return self.flow.push(kind, value);
        }
        let fit = |held| Alias::of_elements(held) == Alias::of_elements(kind);
        let pins = |this: &mut Self| Pins { bounds: this.pin(in_bounds), ..this.array_pins(array, fit) };
        let value = self.load_with(Type::of(kind), self.element(array, kind, index), pins, |this, load| {
            match this.elements(this.facts(array)) {
                // Stores into arrays are checked, so an interface counts here.
                Some((Kind::Reference, class)) => {
                    let exact = this.host.class(class).is_leaf;
                    this.graph[load].facts = Facts { class: Some(class), exact, non_null: false };
                }
                Some((Kind::Boolean, _)) => drop(this.known.narrow.insert(load, Kind::Boolean)),
                _ => {}
            }
        });
        self.flow.push(kind, value)
    }

    fn stable_element(&mut self, array: Value, index: Value) -> Option<Value> {
        let (object, index) = (self.as_object(array)?, self.graph.as_const(index)?);
        let dimensions = *self.stable_arrays.get(&array)?;
        let value = self.constant(self.host.array_element(object, index as i32)?);
        if dimensions > 1 {
            self.stable_arrays.insert(value, dimensions - 1);
        }
        (self.graph.as_const(value) != Some(0)).then_some(value)
    }

    pub(super) fn array_store(&mut self, kind: Kind) -> Step<()> {
        let (mut value, index) = (self.flow.pop(kind)?, self.flow.pop(Kind::Int)?);
        let array = self.flow.pop(Kind::Reference)?;
        self.bounds_check(array, index)?;
        match kind {
            Kind::Reference => self.store_check(array, value)?,
            Kind::Byte if !self.fits(Kind::Boolean, value) => value = self.mask_for_boolean_array(array, value),
            _ => {}
        }
        self.store(self.element(array, kind, index), value);
        Ok(())
    }

    /// `bastore` keeps only the lowest bit if the array holds booleans.
    fn mask_for_boolean_array(&mut self, array: Value, value: Value) -> Value {
        let booleans = self.record(self.host.primitive_array(Kind::Boolean));
        let test = Test::new(Cond::Eq, self.class_of(array), booleans);
        let (low_bit, all_bits) = (self.graph.int(1), self.graph.int(-1));
        let mask = self.select(test, low_bit, all_bits);
        self.binary(Op::And, value, mask)
    }

    fn store_check(&mut self, array: Value, value: Value) -> Step<()> {
        let is_own_element =
            self.graph[value].op.access().is_some_and(|access| matches!(access.alias, Alias::Element(_)))
                && self.graph.object_of(self.graph.args(value)[0]) == array;
        if is_own_element || self.graph.as_const(value).is_some() {
            return Ok(());
        }
        let mut record = self.class_of(array);
        // Most arrays are of just the class that they are declared with.
        if self.graph.as_class(record).is_none() && self.may_trap(TrapReason::TypeGuess) {
            let declared = self.facts(array).class.filter(|&class| self.host.class(class).element.is_some());
            if let Some(class) = self.known.declared_arrays.get(&array).copied().or(declared) {
                let guess = self.record(class);
                self.guard(Test::new(Cond::Eq, record, guess), TrapReason::TypeGuess)?;
                record = guess;
            }
        }
        let component = match self.graph.as_class(record).and_then(|class| self.host.class(class).element) {
            Some((_, component)) if self.is_instance(value, component) == Some(true) => return Ok(()),
            Some((_, component)) => self.record(component),
            None => self.record_field(Type::Record, record, self.abi.records.component),
        };
        self.unless_null(value, |this| {
            let test = Test::new(Cond::Subtype, this.class_of(value), component);
            this.check(test, TrapReason::ClassCast, Helper::ThrowArrayStore, &[value]).map(drop)
        })
    }
}
