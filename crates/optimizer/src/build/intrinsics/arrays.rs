//! Making and copying arrays.

use dewar_classfile::{FieldType, Kind};
use dewar_host::abi::Leaf;

use super::classes::{constant_class, record_of_mirror};
use super::objects::clone_instance;
use super::{Built, known};
use crate::build::{Builder, Step, Stop};
use crate::fold::{Emit, Test};
use crate::ir::{Cond, Facts, Op, Type, Value};

const MAX_DIMENSIONS: usize = 255;
const MAX_UNROLLED_COPY: i64 = 6;

fn element_kind(builder: &Builder, array: Value) -> Option<Kind> {
    builder.elements(builder.facts(array)).map(|(kind, _)| kind)
}

/// The size of `count` elements, which is not negative.
pub fn byte_count(builder: &mut Builder, kind: Kind, count: Value) -> Value {
    let count = builder.emit(Op::ZeroExtend, Type::Long, &[count]);
    builder.with_int(Op::Shl, count, kind.size().ilog2() as i32)
}

/// Each end is an array and an index. Everything has been checked.
fn copy_elements(builder: &mut Builder, kind: Kind, from: [Value; 2], to: [Value; 2], count: Value) {
    // An x87 move would change some NaNs.
    if let Some(count @ 0..=MAX_UNROLLED_COPY) = builder.graph.as_const(count).filter(|_| !kind.is_float()) {
        let cell = |builder: &mut Builder, [array, start]: [Value; 2], offset: i64| {
            let index = builder.with_int(Op::Add, start, offset as i32);
            builder.element(array, kind, index)
        };
        let load = |offset| {
            let cell = cell(builder, from, offset);
            builder.load_here(Type::of(kind), cell)
        };
        // The ranges may overlap.
        let elements: Vec<Value> = (0..count).map(load).collect();
        for (offset, element) in (0..).zip(elements) {
            let cell = cell(builder, to, offset);
            builder.store(cell, element);
        }
    } else {
        let bytes = byte_count(builder, kind, count);
        let [to, from] = [to, from].map(|[array, index]| builder.address_of(builder.element(array, kind, index)));
        let leaf = if kind.is_reference() { Leaf::CopyReferences } else { Leaf::CopyBytes };
        builder.append(Op::CallLeaf(leaf), Type::Void, &[to, from, bytes]);
    }
}

fn object_array(builder: &mut Builder) -> Value {
    builder.record(builder.object_array())
}

/// `System.arraycopy`, where no element needs a store check.
pub fn copy(builder: &mut Builder, args: &[Value]) -> Built {
    let &[from, from_index, to, to_index, count] = args else { return Err(Stop::Decline) };
    let kind = known(element_kind(builder, from).or(element_kind(builder, to)))?;
    builder.require_that(from, Cond::Ne)?;
    builder.require_that(to, Cond::Ne)?;
    let [from_class, to_class] = [from, to].map(|array| builder.class_of(array));
    if kind.is_reference() {
        let objects = object_array(builder);
        builder.require(Test::new(Cond::Subtype, to_class, objects))?;
        builder.require(Test::new(Cond::Subtype, from_class, to_class))?;
    } else {
        let expected = builder.record(builder.host.primitive_array(kind));
        builder.require(Test::new(Cond::Eq, from_class, expected))?;
        builder.require(Test::new(Cond::Eq, to_class, expected))?;
    }
    let signs = [from_index, to_index].into_iter().fold(count, |signs, index| builder.binary(Op::Or, signs, index));
    builder.require_that(signs, Cond::Ge)?;
    for (array, index) in [(from, from_index), (to, to_index)] {
        let (end, length) = (builder.binary(Op::Add, index, count), builder.length_of(array));
        builder.require(Test::new(Cond::BelowEq, end, length))?;
    }
    copy_elements(builder, kind, [from, from_index], [to, to_index], count);
    Ok(None)
}

pub fn clone(builder: &mut Builder, args: &[Value]) -> Built {
    let original = args[0];
    let Some(kind) = element_kind(builder, original) else { return clone_instance(builder, original) };
    let (record, length, zero) = (builder.class_of(original), builder.length_of(original), builder.graph.int(0));
    let copy = builder.new_array(record, kind, length)?;
    builder.graph[copy].facts = builder.facts(original);
    copy_elements(builder, kind, [original, zero], [copy, zero], length);
    Ok(Some(copy))
}

pub fn copy_of(builder: &mut Builder, args: &[Value]) -> Built {
    let zero = builder.graph.int(0);
    copy_of_range(builder, &[args[0], zero, args[1], args[2]])
}

/// Of references, where no element needs a store check.
pub fn copy_of_range(builder: &mut Builder, args: &[Value]) -> Built {
    let &[original, from, to, mirror] = args else { return Err(Stop::Decline) };
    builder.require_that(original, Cond::Ne)?;
    builder.require_that(mirror, Cond::Ne)?;
    let (record, objects) = (record_of_mirror(builder, mirror)?, object_array(builder));
    let original_class = builder.class_of(original);
    if record != original_class {
        builder.require(Test::new(Cond::Subtype, record, objects))?;
    }
    if record != objects {
        builder.require(Test::new(Cond::Subtype, original_class, record))?;
    }
    let original_length = builder.length_of(original);
    builder.require(Test::new(Cond::BelowEq, from, original_length))?;
    builder.require(Test::new(Cond::Ge, to, from))?;
    let (length, available) = (builder.binary(Op::Sub, to, from), builder.binary(Op::Sub, original_length, from));
    let copy = builder.new_array(record, Kind::Reference, length)?;
    if builder.graph.as_class(record).is_none() {
        let class = builder.facts(original).class.filter(|_| record == original_class);
        builder.graph[copy].facts =
            Facts { class: class.or(builder.graph.as_class(objects)), exact: false, non_null: true };
    }
    let (count, zero) = (builder.binary(Op::Min, length, available), builder.graph.int(0));
    copy_elements(builder, Kind::Reference, [original, from], [copy, zero], count);
    Ok(Some(copy))
}

/// From a constant component type and a length.
pub fn new_array(builder: &mut Builder, args: &[Value]) -> Built {
    let component = constant_class(builder, args[0])?;
    let info = builder.host.class(component);
    if info.is_primitive && matches!(info.name, b"void" | b"V") || FieldType(info.name).dimensions() >= MAX_DIMENSIONS {
        return Err(Stop::Decline);
    }
    builder.require_that(args[1], Cond::Ge)?;
    builder.new_array_of(builder.host.array_of(component), args[1]).map(Some)
}

pub fn get_length(builder: &mut Builder, args: &[Value]) -> Built {
    known(element_kind(builder, args[0]))?;
    non_null_length(builder, args[0]).map(Some)
}

pub fn non_null_length(builder: &mut Builder, array: Value) -> Step<Value> {
    builder.require_that(array, Cond::Ne)?;
    Ok(builder.length_of(array))
}
