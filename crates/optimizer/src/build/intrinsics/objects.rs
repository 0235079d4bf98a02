//! Making, hashing and cloning objects, and testing a reference's referent.

use dewar_classfile::Kind;
use dewar_host::abi::Leaf;
use dewar_host::{ClassId, KnownClass, RecordByte};

use super::classes::constant_class;
use super::{Built, known};
use crate::build::memory::Cell;
use crate::build::{Builder, Stop};
use crate::fold::{Emit, Test};
use crate::ir::{Alias, Cond, Op, Order, Type, Value};

/// An object is hashed for the first time only once.
const UNHASHED_PROBABILITY: f32 = 0.02;

const REFERENCE: &[u8] = b"Ljava/lang/ref/Reference;";

/// `Object`'s constructor, which registers finalizers.
pub fn construct(builder: &mut Builder, args: &[Value]) -> Built {
    let RecordByte { offset, bits } = builder.abi.records.finalizer_flag;
    let record = builder.class_of(args[0]);
    if builder.graph.as_class(record).is_none_or(|class| builder.host.class(class).instance_size.is_none()) {
        let flags = builder.load_here(Type::Int, Cell::at(record, Kind::Boolean, Alias::Immutable, offset));
        let has_finalizer = builder.with_int(Op::And, flags, bits.into());
        builder.require_that(has_finalizer, Cond::Eq)?;
    }
    Ok(None)
}

pub fn identity_hash(builder: &mut Builder, args: &[Value]) -> Built {
    let (object, zero) = (args[0], builder.graph.int(0));
    let is_null = builder.zero_test(Cond::Eq, object);
    builder.choose(
        is_null,
        UNHASHED_PROBABILITY,
        |_| Ok(Some(zero)),
        |builder| {
            let (field, ty) = (builder.abi.objects.hash, Type::of(builder.abi.objects.hash.kind));
            let word =
                builder.load_here(ty, Cell::at(object, field.kind, Alias::Any, field.offset).ordered(Order::Opaque));
            let low_half =
                |b: &mut Builder, value| if ty == Type::Int { value } else { b.emit(Op::Convert, Type::Int, &[value]) };
            let shifted = builder.with_int(Op::Ushr, word, field.shift.into());
            let (shifted, state) = (low_half(builder, shifted), low_half(builder, word));
            let (hash, displaced) =
                (builder.with_int(Op::And, shifted, field.mask), builder.with_int(Op::And, state, field.displaced));
            builder.leave_to_method(Test::new(Cond::Ne, displaced, zero))?;
            if !builder.abi.has_leaf(Leaf::IdentityHash) {
                return builder.leave_to_method(Test::new(Cond::Eq, hash, zero)).map(|()| Some(hash));
            }
            let assign = |b: &mut Builder| Ok(Some(b.append(Op::CallLeaf(Leaf::IdentityHash), Type::Int, &[object])));
            builder.choose(Test::new(Cond::Eq, hash, zero), UNHASHED_PROBABILITY, assign, |_| Ok(Some(hash)))
        },
    )
}

/// Of an exactly known class. The copy is new, so it needs no cards.
pub fn clone_instance(builder: &mut Builder, original: Value) -> Built {
    let facts = builder.facts(original);
    let class = known(facts.class.filter(|_| facts.exact))?;
    let size = known(builder.host.class(class).instance_size)?;
    let is_a = |descriptor| boot_class(builder, descriptor).map(|of| builder.host.is_subtype(class, of));
    if is_a(b"Ljava/lang/Cloneable;") != Some(true) || is_a(REFERENCE) == Some(true) || builder.must_land() {
        return Err(Stop::Decline);
    }
    let copy = builder.new_instance(class)?;
    let [to, from] = [copy, original]
        .map(|object| builder.address_of(Cell::at(object, Kind::Byte, Alias::Any, builder.abi.objects.fields)));
    let bytes = builder.graph.long(i64::from(size) - i64::from(builder.abi.objects.fields));
    builder.append(Op::CallLeaf(Leaf::CopyBytes), Type::Void, &[to, from, bytes]);
    Ok(Some(copy))
}

fn boot_class(builder: &Builder, descriptor: &[u8]) -> Option<ClassId> {
    builder.host.class_of_descriptor(builder.host.known_class(KnownClass::Object), descriptor)
}

pub fn allocate_instance(builder: &mut Builder, args: &[Value]) -> Built {
    let class = constant_class(builder, args[1])?;
    known(builder.host.class(class).instance_size.filter(|_| class != builder.host.known_class(KnownClass::Class)))?;
    builder.new_instance(class).map(Some)
}

pub fn refers_to(builder: &mut Builder, args: &[Value]) -> Built {
    let field = boot_class(builder, REFERENCE).and_then(|class| builder.host.field_named(class, b"referent"));
    // Not named as the weak field, whose readers keep the referent alive.
    let cell = Cell::at(args[0], Kind::Reference, Alias::Any, builder.host.field(known(field)?).offset);
    let referent = builder.load_here(Type::Ref, cell.ordered(Order::Opaque));
    Ok(Some(builder.truth(Test::new(Cond::Eq, referent, args[1]))))
}
