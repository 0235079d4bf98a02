//! Objects, classes, threads, references and method handles.

use dewar_classfile::Kind;
use dewar_host::abi::Leaf;
use dewar_host::{ClassId, ClassInfo, KnownClass, MethodHints, RecordByte, TrapReason, TypeProfile, Word};

use super::arrays::address_of;
use super::{Built, known};
use crate::build::memory::Cell;
use crate::build::{Builder, Step, Stop};
use crate::fold::{self, Emit, Test};
use crate::ir::{Alias, Cond, Facts, Op, Order, Pins, Type, Value};

/// An object is hashed for the first time only once.
const UNHASHED_PROBABILITY: f32 = 0.02;

const REFERENCE: &[u8] = b"Ljava/lang/ref/Reference;";

/// The class for which a constant `java.lang.Class` stands.
pub fn constant_class(builder: &Builder, mirror: Value) -> Step<ClassId> {
    known(builder.as_object(mirror).and_then(|mirror| builder.host.mirrored_class(mirror)))
}

fn mirror(builder: &mut Builder, class: Option<ClassId>) -> Built {
    Ok(Some(match class {
        Some(class) => builder.object(builder.host.mirror(class)),
        None => builder.graph.null(),
    }))
}

/// The class record behind a `java.lang.Class` that is not null.
pub fn record_of_mirror(builder: &mut Builder, mirror: Value) -> Step<Value> {
    let (records, offset) = (builder.abi.records, builder.host.mirror_record_offset());
    if let Some(record) = fold::mirrored_record(&mut builder.graph, builder.host, mirror) {
        let is_primitive =
            || builder.graph.as_class(record).is_some_and(|class| builder.host.class(class).is_primitive);
        return known((records.covers_primitives || !is_primitive()).then_some(record));
    }
    if !records.covers_primitives {
        let address = builder.load_here(Type::Long, Cell::at(mirror, Kind::Long, Alias::Immutable, offset));
        builder.require_that(address, Cond::Ne)?;
    }
    let word = Word { offset, stored: records.in_mirror };
    Ok(builder.load_here(Type::Record, Cell::word(mirror, Kind::Int, Alias::Immutable, word)))
}

/// `Object`'s constructor, where that is what registers finalizers.
pub fn construct(builder: &mut Builder, args: &[Value]) -> Built {
    let RecordByte { offset, bits } = known(builder.abi.records.finalizer_flag)?;
    let record = builder.class_of(args[0]);
    if builder.graph.as_class(record).is_none_or(|class| builder.host.class(class).instance_size.is_none()) {
        let flags = builder.load_here(Type::Int, Cell::at(record, Kind::Boolean, Alias::Immutable, offset));
        let has_finalizer = builder.with_int(Op::And, flags, bits.into());
        builder.require_that(has_finalizer, Cond::Eq)?;
    }
    Ok(None)
}

pub fn get_class(builder: &mut Builder, args: &[Value]) -> Built {
    let record = builder.class_of(args[0]);
    if let class @ Some(_) = builder.graph.as_class(record) {
        return mirror(builder, class);
    }
    let mirror = builder.record_field(Type::Ref, record, builder.abi.records.mirror);
    let class = Some(builder.host.known_class(KnownClass::Class));
    builder.graph[mirror].facts = Facts { class, exact: true, non_null: true };
    Ok(Some(mirror))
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

pub fn is_instance(builder: &mut Builder, args: &[Value]) -> Built {
    let record = record_of_mirror(builder, args[0])?;
    let paths = builder.instance_of(args[1], record, &TypeProfile::default())?;
    builder.join(paths)
}

pub fn cast(builder: &mut Builder, args: &[Value]) -> Built {
    let (record, object) = (record_of_mirror(builder, args[0])?, args[1]);
    let class = builder.graph.as_class(record);
    if class.is_none_or(|class| builder.is_instance(object, class) != Some(true)) {
        builder.unless_null(object, |builder| {
            let test = Test::new(Cond::Subtype, builder.class_of(object), record);
            builder.require(test)
        })?;
    }
    if let Some(class) = class {
        builder.learn_class(object, class, false);
    }
    Ok(Some(object))
}

pub fn is_assignable_from(builder: &mut Builder, args: &[Value]) -> Built {
    builder.require_that(args[1], Cond::Ne)?;
    let [to, from] = [record_of_mirror(builder, args[0])?, record_of_mirror(builder, args[1])?];
    let [no, yes] = [0, 1].map(|answer| Some(builder.graph.int(answer)));
    builder.choose(Test::new(Cond::Subtype, from, to), 0.5, |_| Ok(yes), |_| Ok(no))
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
        .map(|object| address_of(builder, Cell::at(object, Kind::Byte, Alias::Any, builder.abi.objects.fields)));
    let bytes = builder.graph.long(i64::from(size) - i64::from(builder.abi.objects.fields));
    builder.append(Op::CallLeaf(Leaf::CopyBytes), Type::Void, &[to, from, bytes]);
    Ok(Some(copy))
}

fn boot_class(builder: &Builder, descriptor: &[u8]) -> Option<ClassId> {
    builder.host.class_of_descriptor(builder.host.known_class(KnownClass::Object), descriptor)
}

pub fn class_flag(builder: &mut Builder, args: &[Value], flag: fn(ClassInfo) -> bool) -> Built {
    let class = builder.host.class(constant_class(builder, args[0])?);
    Ok(Some(builder.graph.int(flag(class).into())))
}

pub fn component_type(builder: &mut Builder, args: &[Value]) -> Built {
    let element = builder.host.class(constant_class(builder, args[0])?).element;
    mirror(builder, element.map(|(_, component)| component))
}

pub fn superclass(builder: &mut Builder, args: &[Value]) -> Built {
    let class = builder.host.class(constant_class(builder, args[0])?);
    let object = class.element.map(|_| builder.host.known_class(KnownClass::Object));
    mirror(builder, object.or(class.superclass).filter(|_| !class.flags.is_interface() && !class.is_primitive))
}

pub fn allocate_instance(builder: &mut Builder, args: &[Value]) -> Built {
    let class = constant_class(builder, args[1])?;
    known(builder.host.class(class).instance_size.filter(|_| class != builder.host.known_class(KnownClass::Class)))?;
    builder.new_instance(class).map(Some)
}

fn thread_field(builder: &mut Builder, word: Word, facts: Facts) -> Built {
    let cell = Cell::word(builder.graph.floating(Op::Thread, Type::Long), Kind::Reference, Alias::Thread, word);
    Ok(Some(builder.load_with(Type::Ref, cell, |_| Pins::default(), |builder, load| builder.graph[load].facts = facts)))
}

fn thread_facts(builder: &Builder) -> Facts {
    Facts { class: Some(builder.host.known_class(KnownClass::Thread)), exact: false, non_null: true }
}

pub fn current_thread(builder: &mut Builder, _: &[Value]) -> Built {
    thread_field(builder, builder.abi.current_thread, thread_facts(builder))
}

pub fn carrier_thread(builder: &mut Builder, _: &[Value]) -> Built {
    thread_field(builder, builder.abi.carrier_thread, thread_facts(builder))
}

pub fn scoped_value_cache(builder: &mut Builder, _: &[Value]) -> Built {
    thread_field(builder, builder.abi.scoped_value_cache, Facts::default())
}

pub fn refers_to(builder: &mut Builder, args: &[Value]) -> Built {
    let field = boot_class(builder, REFERENCE).and_then(|class| builder.host.field_named(class, b"referent"));
    // Not named as the weak field, whose readers keep the referent alive.
    let cell = Cell::at(args[0], Kind::Reference, Alias::Any, builder.host.field(known(field)?).offset);
    let referent = builder.load_here(Type::Ref, cell.ordered(Order::Opaque));
    Ok(Some(builder.truth(Test::new(Cond::Eq, referent, args[1]))))
}

/// Where the caller is inlined, and is not one of the frames that the search skips.
pub fn caller_class(builder: &mut Builder, _: &[Value]) -> Built {
    let caller = known(builder.callers.last())?.info;
    let holder = builder.host.class(caller.holder);
    if !builder.scope.info.hints.contains(MethodHints::CALLER_SENSITIVE)
        || caller.hints.intersects(MethodHints::HIDDEN | MethodHints::LAMBDA_FORM)
        || holder.name.starts_with(b"jdk/internal/reflect/")
        || holder.name.starts_with(b"java/lang/reflect/")
    {
        return Err(Stop::Decline);
    }
    mirror(builder, Some(caller.holder))
}

/// `guardWithTest` counts its outcomes for each handle, because all handles share its bytecode and profile.
pub fn profile_boolean(builder: &mut Builder, args: &[Value]) -> Built {
    let counters = known(builder.as_object(args[1]))?;
    let seen = [0, 1].map(|outcome| builder.host.array_element(counters, outcome) != Some(dewar_host::Value::Int(0)));
    if seen[0] == seen[1] || !builder.may_trap(TrapReason::Intrinsic) {
        return Ok(Some(args[0]));
    }
    builder.require_that(args[0], if seen[1] { Cond::Ne } else { Cond::Eq })?;
    Ok(Some(builder.graph.int(seen[1].into())))
}

pub fn is_compile_constant(builder: &mut Builder, args: &[Value]) -> Built {
    let is_constant = builder.as_object(args[0]).is_some();
    Ok(Some(builder.graph.int(is_constant.into())))
}
