//! Checks compiled code, and describes it to the shim's `Installer` as a list of numbers.
//!
//! ```text
//! method   frame size, rescue slot, [method], [class], site..
//! stub     frame size, site..
//! site     M pc mark | O pc object | H pc handler | J pc address | S pc address state
//!          | C pc method is-direct state | P pc state | F pc trap state
//! state    [R register size | S offset size], [register word], [class], for each class object, [frame]
//! object   length, [offset or index, value]
//! frame    method, bci, is-in-call, locals, stack, locks, [slot, value], for each lock (value, is-elided)
//! value    kind, and R register | S offset | O object | V index | K bits
//! ```
//! `[..]` is a count and that many items. Offsets are from `rsp`, and frames come outermost first.

use dewar_classfile::Kind;
use dewar_host::{
    ClassId, CompiledCode, DeoptState, Home, Host, OnException, Place, RESERVED_SLOT, Root, Safepoint, SafepointKind,
    StateValue, Symbol,
};
use dewar_optimizer::Bailout;

use crate::host::Compilation;
use crate::java::Argument::{Bytes, Int, Words};
use crate::notes::Note;
use crate::stubs::LINK_BYTES;
use crate::traps::TRAP_KEY;

const CALL_BYTES: u32 = 5;

macro_rules! put {
    ($words:expr, $($word:expr),+) => { $words.extend([$($word as i64),+]) };
}

pub fn install(host: &Compilation, mut code: CompiledCode) -> Result<(), Bailout> {
    let notes = host.notes.take();
    let mut classes = relocate(host, &mut code);
    classes
        .extend(notes.iter().filter_map(|(_, note)| if let Note::Class(class) = note { Some(*class) } else { None }));
    classes.retain(|&class| !host.class(class).is_primitive);
    classes.sort_unstable();
    classes.dedup();
    code.assumptions.iter().for_each(|assumption| host.assume(assumption));

    let (methods, mut bytes) = (host.seen_methods(), std::mem::take(&mut code.bytes));
    let mut writer = Writer { host, code: &code, words: Vec::new() };
    put!(writer.words, code.frame_size + LINK_BYTES, code.frame_size as i32 + RESERVED_SLOT, methods.len());
    writer.words.extend(methods.iter().map(|method| i64::from(method.0)));
    put!(writer.words, classes.len());
    writer.words.extend(classes.iter().map(|class| i64::from(class.0)));
    writer.sites(&notes, &mut bytes).map_err(|fault| Bailout::new(format!("broken code: {fault}")))?;
    host.java.number("install", &[Bytes(&bytes), Words(&writer.words), Int(code.bytecode_bytes as i32)]);
    Ok(())
}

/// Fills in the classes, and gives them. HotSpot fills in the objects.
fn relocate(host: &Compilation, code: &mut CompiledCode) -> Vec<ClassId> {
    let mut classes = Vec::new();
    for relocation in &code.relocations {
        match relocation.symbol {
            Symbol::Class(class) => {
                code.bytes[relocation.offset as usize..][..4].copy_from_slice(&host.class_number(class).to_le_bytes());
                classes.push(class);
            }
            Symbol::ObjectCell(_) => {}
            symbol => unreachable!("HotSpot has no number for {symbol:?}"),
        }
    }
    classes
}

/// HotSpot accepts any stack map and crashes later. The optimizer has checked the map against its register allocation;
/// this checks the packed tables against HotSpot's rules.
fn check(frame_size: u32, keeps_registers: bool, roots: &[Root], state: &DeoptState) -> Result<(), String> {
    for place in roots.iter().map(|root| root.place).chain(state.values.iter().map(|value| value.place)) {
        match place {
            Place::Gpr(_) | Place::Xmm(_) if !keeps_registers => {
                return Err(format!("{place:?} does not survive the call"));
            }
            Place::Stack(offset) if !(-(frame_size as i32)..RESERVED_SLOT).contains(&offset) => {
                return Err(format!("{place:?} is not a spill slot"));
            }
            _ => {}
        }
    }
    for &StateValue { kind, place, .. } in &state.values {
        let root = roots.iter().find(|root| root.place == place);
        let needs_root = kind.is_reference() && matches!(place, Place::Gpr(_) | Place::Stack(_));
        if root.map(|root| root.is_address) != needs_root.then_some(false) {
            return Err(format!("the stack map and the state disagree about {place:?}"));
        }
    }
    Ok(())
}

struct Writer<'a> {
    host: &'a Compilation<'a>,
    code: &'a CompiledCode,
    words: Vec<i64>,
}

impl Writer<'_> {
    /// Also fills in the traps' keys.
    fn sites(&mut self, notes: &[(u32, Note)], bytes: &mut [u8]) -> Result<(), String> {
        let (host, code) = (self.host, self.code);
        let unwind = notes.iter().find(|(_, note)| matches!(note, Note::Unwind)).ok_or("it has no end")?.0;
        let mut safepoints = code.safepoints.iter();
        let mut safepoint_at =
            |pc| safepoints.next().filter(|it| it.pc == pc).ok_or(format!("no safepoint at {pc:#x}"));
        for &(pc, note) in notes {
            let (safepoint, keeps_registers) = match note {
                Note::StubCall(stub) => {
                    put!(self.words, b'S', pc, stub);
                    (safepoint_at(pc + CALL_BYTES)?, host.vm.stubs.keeps_registers(stub))
                }
                Note::Trap => {
                    put!(self.words, b'S', pc, host.vm.stubs.trap);
                    (safepoint_at(pc + CALL_BYTES)?, true)
                }
                Note::JavaCall { method, is_direct } => {
                    put!(self.words, b'C', pc, method.0, is_direct);
                    (safepoint_at(pc + CALL_BYTES)?, false)
                }
                Note::Poll => {
                    put!(self.words, b'P', pc);
                    (safepoint_at(pc)?, true)
                }
                _ => {
                    self.plain_site(pc, note);
                    continue;
                }
            };
            self.state(safepoint, keeps_registers)?;
            if let SafepointKind::Trap(reason) = safepoint.kind {
                let position = code.positions[safepoint.position as usize];
                let key = host.trap_key(position.method, position.bci, reason);
                bytes[safepoint.pc as usize + TRAP_KEY as usize..][..8].copy_from_slice(&key.0.to_le_bytes());
            }
            // With no handler, HotSpot deoptimizes.
            match safepoint.on_exception {
                OnException::Unwind if !keeps_registers => put!(self.words, b'H', safepoint.pc, unwind),
                OnException::Land(handler) if !keeps_registers => put!(self.words, b'H', safepoint.pc, handler),
                _ => {}
            }
        }
        safepoints.next().map_or(Ok(()), |left| Err(format!("nothing stops at the safepoint at {:#x}", left.pc)))
    }

    fn plain_site(&mut self, pc: u32, note: Note) {
        match note {
            Note::Mark(mark) => put!(self.words, b'M', pc, mark),
            Note::Object(object) => put!(self.words, b'O', pc, object.0),
            Note::Transfer(address) => put!(self.words, b'J', pc, address),
            Note::Fault { trap } => {
                // The trap has a state of its own, so this one is never read: it is one empty frame.
                put!(self.words, b'F', pc, trap, 0, 0, 0, 1);
                put!(self.words, self.host.request.method.0, 0, 0, 0, 0, 0, 0);
            }
            _ => {}
        }
    }

    fn state(&mut self, safepoint: &Safepoint, keeps_registers: bool) -> Result<(), String> {
        let (state, mut roots) = (self.code.state(safepoint), Vec::new());
        self.code.for_each_root(safepoint, |root| roots.push(root));
        check(self.code.frame_size, keeps_registers, &roots, &state)?;
        put!(self.words, roots.len());
        for root in roots {
            self.place(root.place);
            put!(self.words, if root.is_address { 8 } else { 4 });
        }
        put!(self.words, 0, state.objects.len());
        state.objects.iter().for_each(|object| put!(self.words, object.class.0));
        (0..state.objects.len()).for_each(|index| self.object(&state, index));

        let positions: Vec<_> = self.code.inlined_positions(safepoint).collect();
        put!(self.words, positions.len());
        for (owner, position) in positions.into_iter().enumerate().rev() {
            put!(self.words, position.method.0, position.bci, owner > 0 || safepoint.kind == SafepointKind::Call);
            let locals = self.host.method(position.method).code.ok_or("a frame has no code")?.max_locals;
            self.frame(locals.into(), state.values.iter().filter(|value| value.owner as usize == owner));
        }
        Ok(())
    }

    fn object(&mut self, state: &DeoptState, index: usize) {
        let object = state.objects[index];
        let fields = state
            .values
            .iter()
            .filter(|value| value.owner as usize == index)
            .filter_map(|value| if let Home::Field(offset) = value.home { Some((offset, value)) } else { None });
        put!(self.words, object.length, fields.clone().count());
        let element = self.host.class(object.class).element;
        for (offset, value) in fields {
            let index = |kind: Kind| (offset - self.host.vm.abi.objects.array_base(kind) as u32) / kind.size();
            put!(self.words, element.map_or(offset, |(kind, _)| index(kind)));
            self.value(value);
        }
    }

    fn frame<'a>(&mut self, locals: u32, values: impl Iterator<Item = &'a StateValue> + Clone) {
        let slots =
            values.clone().filter_map(|it| if let Home::Slot(slot) = it.home { Some((slot, it)) } else { None });
        let mut locks: Vec<_> = values
            .filter_map(|value| match value.home {
                Home::Monitor(depth) => Some((depth, false, value)),
                Home::ElidedMonitor(depth) => Some((depth, true, value)),
                _ => None,
            })
            .collect();
        locks.sort_by_key(|lock| lock.0);
        let top = slots.clone().map(|(slot, value)| slot + value.kind.slots() as u32).fold(locals, u32::max);
        put!(self.words, locals, top - locals, locks.len(), slots.clone().count());
        for (slot, value) in slots {
            put!(self.words, slot);
            self.value(value);
        }
        for (_, is_elided, object) in locks {
            self.value(object);
            put!(self.words, is_elided);
        }
    }

    fn value(&mut self, value: &StateValue) {
        put!(self.words, value.kind.on_stack().descriptor());
        self.place(value.place);
    }

    fn place(&mut self, place: Place) {
        match place {
            Place::Gpr(number) => put!(self.words, b'R', number),
            Place::Xmm(number) => put!(self.words, b'R', 16 + number),
            Place::Stack(offset) => put!(self.words, b'S', self.code.frame_size as i32 + offset),
            Place::Constant(bits) => put!(self.words, b'K', bits),
            Place::Object(object) => put!(self.words, b'O', object.0),
            Place::Virtual(index) => put!(self.words, b'V', index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(keeps_registers: bool, roots: &[(Place, bool)], kind: Kind, place: Place) -> Result<(), String> {
        let roots: Vec<_> = roots.iter().map(|&(place, is_address)| Root { place, is_address }).collect();
        let values = vec![StateValue { owner: 0, home: Home::Slot(0), kind, place }];
        check(48, keeps_registers, &roots, &DeoptState { values, objects: Vec::new() })
    }

    #[test]
    fn a_reference_in_a_state_must_be_a_narrow_root() {
        let slot = Place::Stack(-16);
        assert!(verdict(false, &[(slot, false)], Kind::Reference, slot).is_ok());
        assert!(verdict(false, &[], Kind::Reference, Place::Constant(0)).is_ok());
        assert!(verdict(false, &[], Kind::Reference, slot).is_err());
        assert!(verdict(false, &[(slot, true)], Kind::Reference, slot).is_err());
        assert!(verdict(false, &[(slot, false)], Kind::Int, slot).is_err());
    }

    #[test]
    fn values_must_be_where_they_survive() {
        assert!(verdict(true, &[], Kind::Int, Place::Gpr(3)).is_ok());
        assert!(verdict(false, &[], Kind::Int, Place::Gpr(3)).is_err());
        assert!(verdict(true, &[], Kind::Int, Place::Stack(RESERVED_SLOT)).is_err());
        assert!(verdict(true, &[], Kind::Int, Place::Stack(-56)).is_err());
    }
}
