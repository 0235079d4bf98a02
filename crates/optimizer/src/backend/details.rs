//! What the runtime needs to know at each safepoint: its position, its stack map and its deoptimization state.

use std::hash::BuildHasher;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use dewar_classfile::Kind;
use dewar_host::{CompiledCode, DeoptState, Home, Place, Position, Root, StateValue, VirtualObject};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lir::{Class, Site, Type};
use super::regalloc::{Allocation, Location, slot_offset};
use super::select::Selection;
use crate::ir::{Graph, Op, StateId, Value};

/// Indices into [`CompiledCode::positions`] and [`CompiledCode::details`]. Sites that agree have the same ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SiteRecord {
    pub position: u32,
    pub details: u32,
}

pub fn describe_sites(
    graph: &Graph,
    selection: &Selection,
    allocation: &Allocation,
    code: &mut CompiledCode,
) -> PrimaryMap<Site, SiteRecord> {
    let mut describer = Describer {
        graph,
        selection,
        allocation,
        code,
        position_of: SecondaryMap::new(),
        positions: FxHashMap::default(),
        packed: FxHashMap::default(),
        roots: Vec::new(),
        state: DeoptState::default(),
        objects: FxHashMap::default(),
    };
    selection.lir.sites.keys().map(|site| describer.describe(site)).collect()
}

struct Describer<'a> {
    graph: &'a Graph,
    selection: &'a Selection,
    allocation: &'a Allocation,
    code: &'a mut CompiledCode,
    position_of: SecondaryMap<StateId, Option<u32>>,
    positions: FxHashMap<Position, u32>,
    /// Where packed details with a given hash start.
    packed: FxHashMap<u64, u32>,
    // The rest belongs to the current site.
    roots: Vec<Root>,
    state: DeoptState,
    objects: FxHashMap<Value, u32>,
}

pub fn place_of(location: Location) -> Place {
    match location {
        Location::Register(register) if register.class() == Class::Integer => Place::Gpr(register.number()),
        Location::Register(register) => Place::Xmm(register.number()),
        Location::Slot(slot) => Place::Stack(slot_offset(slot)),
        Location::Outgoing(_) | Location::Constant(_) => unreachable!("{location:?} does not outlast an instruction"),
    }
}

impl Describer<'_> {
    fn describe(&mut self, site: Site) -> SiteRecord {
        let (graph, lir) = (self.graph, &self.selection.lir);
        let state = lir.sites[site].state;
        self.roots.clear();
        self.state.values.clear();
        self.state.objects.clear();
        self.objects.clear();

        self.allocation.for_each_root(lir, site, |location, ty| {
            self.roots.push(Root { place: place_of(location), is_address: ty == Type::Address });
        });
        self.roots.sort_unstable_by_key(|root| match root.place {
            Place::Stack(offset) => offset,
            Place::Gpr(number) => number.into(),
            _ => unreachable!("references are not in {:?}", root.place),
        });
        self.roots.dedup();
        for (owner, frame) in (0..).zip(graph.frames(state)) {
            for entry in graph.entries(frame) {
                self.add_value(site, owner, entry.home, graph[entry.value].ty.kind(), entry.value);
            }
        }
        for field in graph.virtual_fields(state) {
            let Place::Virtual(owner) = self.place(site, field.object) else { unreachable!("its object is virtual") };
            self.add_value(site, owner, Home::Field(field.offset), field.kind, field.value);
        }
        SiteRecord { position: self.position(state), details: self.pack() }
    }

    fn add_value(&mut self, site: Site, owner: u32, home: Home, kind: Kind, value: Value) {
        let place = self.place(site, value);
        self.state.values.push(StateValue { owner, home, kind, place });
    }

    fn place(&mut self, site: Site, value: Value) -> Place {
        match self.graph[value].op {
            Op::Const(bits) => Place::Constant(bits),
            Op::Object(object) => Place::Object(object),
            Op::Virtual { class, length } => Place::Virtual(*self.objects.entry(value).or_insert_with(|| {
                self.state.objects.push(VirtualObject { class, length });
                self.state.objects.len() as u32 - 1
            })),
            _ => {
                let vreg = self.selection.vregs[value].expect("a frame's values have registers");
                place_of(self.allocation.frame_value(&self.selection.lir, site, vreg))
            }
        }
    }

    fn pack(&mut self) -> u32 {
        let start = self.code.add_details(&self.roots, &self.state);
        let (earlier, new) = self.code.details.split_at(start as usize);
        let twin = *self.packed.entry(FxBuildHasher.hash_one(new)).or_insert(start);
        if twin == start || !earlier[twin as usize..].starts_with(new) {
            return start;
        }
        self.code.details.truncate(start as usize);
        twin
    }

    fn position(&mut self, state: StateId) -> u32 {
        if let Some(index) = self.position_of[state] {
            return index;
        }
        let frame = &self.graph[state];
        let caller = frame.caller.map(|caller| self.position(caller));
        let position = Position { method: frame.method, bci: frame.bci, caller };
        let index = *self.positions.entry(position).or_insert_with(|| {
            self.code.positions.push(position);
            self.code.positions.len() as u32 - 1
        });
        self.position_of[state] = Some(index);
        index
    }
}
