//! Searching and comparing bytes, and the UTF-16 view of a byte array.

use dewar_classfile::Kind;
use dewar_host::abi::Leaf;

use super::arrays::{byte_count, non_null_length};
use super::{Built, known};
use crate::build::memory::Cell;
use crate::build::{Builder, Step, Stop};
use crate::fold::{Emit, Test};
use crate::ir::{Alias, Cond, Op, Type, Value};

/// The lengths that three 8-byte words cover, of which the first begins with the array's length.
const SHORT: std::ops::Range<i32> = 4..21;
const SHORT_PROBABILITY: f32 = 0.7;

pub fn equals(builder: &mut Builder, args: &[Value]) -> Built {
    let (length, other_length) = (non_null_length(builder, args[0])?, non_null_length(builder, args[1])?);
    let (arrays, zero) = ([args[0], args[1]], builder.graph.int(0));
    let compare = |builder: &mut Builder| {
        let (excess, spread) = (builder.with_int(Op::Sub, length, SHORT.start), builder.graph.int(SHORT.len() as i32));
        let is_short = Test::new(Cond::Below, excess, spread);
        builder.choose(
            is_short,
            SHORT_PROBABILITY,
            |b| Ok(Some(equal_words(b, arrays, excess))),
            |b| Ok(Some(equal_bytes(b, arrays, length))),
        )
    };
    builder.choose(Test::new(Cond::Eq, length, other_length), 0.5, compare, |_| Ok(Some(zero)))
}

/// Compares the first word, the last, which starts `last` bytes later, and one between.
fn equal_words(builder: &mut Builder, arrays: [Value; 2], last: Value) -> Value {
    let mut difference = builder.graph.long(0);
    for start in [builder.graph.int(0), builder.with_int(Op::Min, last, 8), last] {
        let length = builder.abi.objects.array_length;
        let word = |array| Cell::at(array, Kind::Long, Alias::Any, length).indexed(start, 1);
        let [one, other] = arrays.map(|array| builder.load_here(Type::Long, word(array)));
        let bits = builder.binary(Op::Xor, one, other);
        difference = builder.binary(Op::Or, difference, bits);
    }
    let are_equal = builder.zero_test(Cond::Eq, difference);
    builder.truth(are_equal)
}

fn equal_bytes(builder: &mut Builder, arrays: [Value; 2], length: Value) -> Value {
    let found = first_difference(builder, arrays, length);
    let are_equal = builder.zero_test(Cond::Lt, found);
    builder.truth(are_equal)
}

/// An index below `length`, or -1.
fn first_difference(builder: &mut Builder, arrays: [Value; 2], length: Value) -> Value {
    let (bytes, zero) = (byte_count(builder, Kind::Byte, length), builder.graph.int(0));
    let [one, other] = arrays.map(|array| builder.address_of(builder.element(array, Kind::Byte, zero)));
    let found = builder.append(Op::CallLeaf(Leaf::Mismatch), Type::Long, &[one, other, bytes]);
    builder.emit(Op::Convert, Type::Int, &[found])
}

/// Most comparisons are settled by the first four bytes, which need no call. An array that is not empty is padded to
/// at least that.
pub fn compare(builder: &mut Builder, args: &[Value]) -> Built {
    if !builder.host.cpu().bmi1 {
        return Err(Stop::Decline);
    }
    let (length, other_length) = (non_null_length(builder, args[0])?, non_null_length(builder, args[1])?);
    let (arrays, shorter) = ([args[0], args[1]], builder.binary(Op::Min, length, other_length));
    builder.require_that(shorter, Cond::Gt)?;
    let first_word = builder.abi.objects.array_base(Kind::Byte);
    let [one, other] =
        arrays.map(|array| builder.load_here(Type::Int, Cell::at(array, Kind::Int, Alias::Any, first_word)));
    let difference = builder.binary(Op::Xor, one, other);
    let equal_bits = builder.emit(Op::TrailingZeros, Type::Int, &[difference]);
    let equal_bytes = builder.with_int(Op::Ushr, equal_bits, 3);
    let differs_early = builder.zero_test(Cond::Ne, difference);
    let search = |b: &mut Builder| Ok(Some(first_difference(b, arrays, shorter)));
    let index = known(builder.choose(differs_early, 0.6, |_| Ok(Some(equal_bytes)), search)?)?;
    let subtract_bytes = |b: &mut Builder| {
        let [one, other] = arrays.map(|array| b.load_here(Type::Int, b.element(array, Kind::Byte, index)));
        let [one, other] = [one, other].map(|byte| b.with_int(Op::And, byte, 0xff));
        Ok(Some(b.binary(Op::Sub, one, other)))
    };
    let subtract_lengths = |b: &mut Builder| Ok(Some(b.binary(Op::Sub, length, other_length)));
    builder.choose(Test::new(Cond::Below, index, shorter), 0.8, subtract_bytes, subtract_lengths)
}

pub fn index_of_byte(builder: &mut Builder, args: &[Value]) -> Built {
    let &[array, wanted, from, end] = args else { return Err(Stop::Decline) };
    let length = non_null_length(builder, array)?;
    builder.require(Test::new(Cond::BelowEq, end, length))?;
    builder.require(Test::new(Cond::BelowEq, from, end))?;
    let (count, wanted) = (builder.binary(Op::Sub, end, from), builder.with_int(Op::And, wanted, 0xff));
    let bytes = byte_count(builder, Kind::Byte, count);
    let start = builder.address_of(builder.element(array, Kind::Byte, from));
    let found = builder.append(Op::CallLeaf(Leaf::FindByte), Type::Long, &[start, wanted, bytes]);
    let found = builder.emit(Op::Convert, Type::Int, &[found]);
    let (is_missing, index) = (builder.zero_test(Cond::Lt, found), builder.binary(Op::Add, from, found));
    Ok(Some(builder.select(is_missing, found, index)))
}

/// `ArraysSupport.vectorizedMismatch`, leaving no tail to its caller: -1 is the complement of 0.
pub fn mismatch(builder: &mut Builder, args: &[Value]) -> Built {
    let &[one, one_offset, other, other_offset, length, scale] = args else { return Err(Stop::Decline) };
    builder.require_that(length, Cond::Ge)?;
    let length = byte_count(builder, Kind::Byte, length);
    let bytes = builder.binary(Op::Shl, length, scale);
    let [one, other] = [(one, one_offset), (other, other_offset)]
        .map(|(base, offset)| builder.address_of(Cell::at(base, Kind::Byte, Alias::Any, 0).indexed(offset, 1)));
    let found = builder.append(Op::CallLeaf(Leaf::Mismatch), Type::Long, &[one, other, bytes]);
    let index = builder.binary(Op::Shr, found, scale);
    Ok(Some(builder.emit(Op::Convert, Type::Int, &[index])))
}

/// The JDK checks the index before it calls `getChar` or `putChar`.
fn char_cell(builder: &mut Builder, args: &[Value]) -> Step<Cell> {
    builder.require_that(args[0], Cond::Ne)?;
    let offset = builder.abi.objects.array_base(Kind::Byte);
    Ok(Cell::at(args[0], Kind::Char, Alias::Element(Kind::Byte), offset).indexed(args[1], Kind::Char.size()))
}

pub fn get_char(builder: &mut Builder, args: &[Value]) -> Built {
    let cell = char_cell(builder, args)?;
    Ok(Some(builder.load_here(Type::Int, cell)))
}

pub fn put_char(builder: &mut Builder, args: &[Value]) -> Built {
    let cell = char_cell(builder, args)?;
    builder.store(cell, args[2]);
    Ok(None)
}
