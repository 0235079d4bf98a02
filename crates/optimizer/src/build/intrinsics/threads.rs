//! The references that the thread record holds.

use dewar_classfile::Kind;
use dewar_host::{KnownClass, Word};

use super::Built;
use crate::build::Builder;
use crate::build::memory::Cell;
use crate::ir::{Alias, Facts, Op, Pins, Type, Value};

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
