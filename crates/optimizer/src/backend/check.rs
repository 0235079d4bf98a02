//! Checks stack maps and deoptimization states as the runtime will read them, once they are packed.
//!
//! The register allocator's own check has shown that its places hold the right values. Here, at each safepoint:
//! - the stack map lists just the allocator's roots, and the state reads no reference that the map leaves out;
//! - the state has the frames, homes, constants and removed objects of the graph, and the allocator's places;
//! - each frame has every local that its bytecode may read next, by a liveness analysis apart from the builder's.

use dewar_classfile::{Code, Instruction, Kind};
use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{CompiledCode, DeoptState, Home, Host, MethodId, Place, Root, Safepoint};
use rustc_hash::{FxHashMap, FxHashSet};

use super::details::{SiteRecord, place_of};
use super::lir::{Site, Type};
use super::regalloc::Allocation;
use super::select::Selection;
use crate::ir::{Graph, Op, Value};

pub struct Checker<'a> {
    pub graph: &'a Graph,
    pub host: &'a dyn Host,
    pub selection: &'a Selection,
    pub allocation: &'a Allocation,
    pub code: &'a CompiledCode,
}

/// For each bci, the locals that may be read before they are written.
type Needs = Vec<Vec<(u16, Kind)>>;

impl Checker<'_> {
    pub fn check<'s>(&self, sites: impl Iterator<Item = (Site, &'s SiteRecord)>) -> Result<(), String> {
        let by_record: FxHashMap<_, _> =
            self.code.safepoints.iter().map(|at| ((at.position, at.details), at)).collect();
        let mut needs = FxHashMap::default();
        for (site, record) in sites {
            // The peephole pass may have dropped it.
            if let Some(safepoint) = by_record.get(&(record.position, record.details)) {
                let state = self.code.state(safepoint);
                self.check_roots(site, safepoint, &state)
                    .and_then(|()| self.check_values(site, &state))
                    .and_then(|()| self.check_frames(site, safepoint, &state, &mut needs))
                    .map_err(|fault| format!("at {:#x}: {fault}", safepoint.pc))?;
            }
        }
        Ok(())
    }

    fn check_roots(&self, site: Site, safepoint: &Safepoint, state: &DeoptState) -> Result<(), String> {
        let (mut listed, mut wanted) = (Vec::new(), Vec::new());
        self.code.for_each_root(safepoint, |root| listed.push(root));
        self.allocation.for_each_root(&self.selection.lir, site, |location, ty| {
            let root = Root { place: place_of(location), is_address: ty == Type::Address };
            wanted.extend(Some(root).filter(|root| !wanted.contains(root)));
        });
        if listed.len() != wanted.len() || wanted.iter().any(|root| !listed.contains(root)) {
            return Err(format!("the stack map is {listed:?}, not {wanted:?}"));
        }
        let in_frame = state.values.iter().filter(|value| matches!(value.place, Place::Gpr(_) | Place::Stack(_)));
        let is_root = |place| listed.contains(&Root { place, is_address: false });
        in_frame
            .filter(|value| value.kind.is_reference())
            .find(|value| !is_root(value.place))
            .map_or(Ok(()), |value| Err(format!("the stack map leaves out {value:?}")))
    }

    fn check_values(&self, site: Site, state: &DeoptState) -> Result<(), String> {
        let (graph, lir) = (self.graph, &self.selection.lir);
        let innermost = lir.sites[site].state;
        let mut objects: Vec<Option<Value>> = vec![None; state.objects.len()];
        let mut holds = |place: Place, value: Value| match (graph[value].op, place) {
            (Op::Virtual { class, length }, Place::Virtual(index)) => {
                let (index, twin) = (index as usize, objects.iter().position(|&other| other == Some(value)));
                state.objects.get(index).is_some_and(|object| (object.class, object.length) == (class, length))
                    && twin.map_or_else(|| objects[index].replace(value).is_none(), |twin| twin == index)
            }
            (Op::Const(bits), _) => place == Place::Constant(bits),
            (Op::Object(object), _) => place == Place::Object(object),
            _ => {
                self.selection.vregs[value].map(|vreg| place_of(self.allocation.frame_value(lir, site, vreg)))
                    == Some(place)
            }
        };
        let mut found = state.values.iter();
        for (owner, frame) in (0..).zip(graph.frames(innermost)) {
            for entry in graph.entries(frame) {
                let wanted = (owner, entry.home, graph[entry.value].ty.kind());
                found
                    .next()
                    .filter(|value| (value.owner, value.home, value.kind) == wanted && holds(value.place, entry.value))
                    .ok_or_else(|| format!("the state is wrong about {wanted:?}"))?;
            }
        }
        for field in graph.virtual_fields(innermost) {
            found
                .next()
                .filter(|value| (value.home, value.kind) == (Home::Field(field.offset), field.kind))
                .filter(|value| holds(Place::Virtual(value.owner), field.object) && holds(value.place, field.value))
                .ok_or_else(|| format!("the state is wrong about a field at {}", field.offset))?;
        }
        found.next().map_or(Ok(()), |value| Err(format!("the state has {value:?} too")))
    }

    fn check_frames(
        &self,
        site: Site,
        safepoint: &Safepoint,
        state: &DeoptState,
        needs: &mut FxHashMap<MethodId, Needs>,
    ) -> Result<(), String> {
        let positions = || self.code.inlined_positions(safepoint).map(|position| (position.method, position.bci));
        let frames = self.graph.frames(self.selection.lir.sites[site].state).map(|frame| &self.graph[frame]);
        if !positions().eq(frames.map(|frame| (frame.method, frame.bci))) {
            return Err("the positions are not those of the frames".into());
        }
        let shape = |kind: Kind| (kind.slots(), kind.is_reference());
        let slots = state.values.iter().filter_map(|value| match value.home {
            Home::Slot(slot) => Some((value.owner, slot, shape(value.kind))),
            _ => None,
        });
        let slots: FxHashSet<_> = slots.collect();
        for (owner, (method, bci)) in (0..).zip(positions()) {
            let needs = needs.entry(method).or_insert_with(|| self.host.method(method).code.map_or(vec![], needs_of));
            let needed = needs.get(if bci == PROLOGUE_BCI { 0 } else { bci.into() }).into_iter().flatten();
            if let Some((local, kind)) =
                needed.copied().find(|&(at, kind)| !slots.contains(&(owner, at.into(), shape(kind))))
            {
                return Err(format!("frame {owner}, at bytecode {bci}, lacks the {kind:?} in local {local}"));
            }
        }
        Ok(())
    }
}

/// Follows each read backward to its writes. It does not go back into a subroutine, and so may find too few.
fn needs_of(code: Code) -> Needs {
    let length = code.bytecode.len();
    // A predecessor, with the local that it writes on the way.
    let mut predecessors: Vec<Vec<(usize, Option<u16>)>> = vec![Vec::new(); length + 1];
    let (mut reads, mut falling) = (Vec::new(), None);
    for (bci, instruction) in code.instructions().map_while(Result::ok) {
        predecessors[bci].extend(falling.take());
        let mut targets = Vec::new();
        let mut written = None;
        match instruction {
            Instruction::Load { kind, local } => reads.push((bci, local, kind)),
            Instruction::Increment { local, .. } => reads.push((bci, local, Kind::Int)),
            Instruction::Store { local, .. } => written = Some(local),
            Instruction::If { target, .. } | Instruction::Goto(target) => targets.push(target),
            Instruction::Switch(switch) => targets.extend(switch.targets()),
            _ => {}
        }
        for handler in code.handlers().filter(|handler| (handler.start..handler.end).contains(&(bci as u16))) {
            targets.push(handler.handler.into());
            if handler.catch_type == 0 {
                break;
            }
        }
        targets.into_iter().for_each(|target| predecessors[target].push((bci, None)));
        falling =
            (instruction.falls_through() && !matches!(instruction, Instruction::Jsr(_))).then_some((bci, written));
    }
    // Then a bci that has the local already has it last.
    reads.sort_by_key(|&(_, local, kind)| (local, kind as u8));
    let mut needs: Needs = vec![Vec::new(); length];
    for (read, local, kind) in reads {
        let mut pending = vec![read];
        while let Some(bci) = pending.pop() {
            if needs[bci].last() != Some(&(local, kind)) {
                needs[bci].push((local, kind));
                pending.extend(predecessors[bci].iter().filter(|way| way.1 != Some(local)).map(|way| way.0));
            }
        }
    }
    needs
}
