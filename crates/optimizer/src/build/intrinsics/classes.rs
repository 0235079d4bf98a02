//! The methods of `java.lang.Class`, and those that give one.

use dewar_classfile::Kind;
use dewar_host::{ClassId, ClassInfo, KnownClass, MethodHints, TypeProfile, Word};

use super::{Built, known};
use crate::build::memory::Cell;
use crate::build::{Builder, Step, Stop};
use crate::fold::{self, Test};
use crate::ir::{Alias, Cond, Facts, Type, Value};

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

pub fn get_class(builder: &mut Builder, args: &[Value]) -> Built {
    let record = builder.class_of(args[0]);
    if let class @ Some(_) = builder.graph.as_class(record) {
        return mirror(builder, class);
    }
    let mirror = builder.record_field(Type::Ref, record, builder.abi.records.mirror);
    builder.graph[mirror].facts = Facts::exactly(builder.host.known_class(KnownClass::Class));
    Ok(Some(mirror))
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
