//! Stack maps and deoptimization states, and their packed form.

use dewar_classfile::Kind;

use crate::ids::{ClassId, ObjectId};

/// A live reference. Registers count only at helper calls and traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    pub place: Place,
    /// The place holds the 64-bit address of the object's start, not its reference.
    pub is_address: bool,
}

/// What baseline frames would hold at a safepoint. Whatever is not listed is dead, or zero in a virtual object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeoptState {
    pub values: Vec<StateValue>,
    /// Objects whose allocation was removed. [`Place::Virtual`] and [`StateValue::owner`] index this list.
    pub objects: Vec<VirtualObject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VirtualObject {
    pub class: ClassId,
    /// 0 unless it is an array.
    pub length: u32,
}

impl VirtualObject {
    /// Two offsets in the header, at which a state may list fields. If the `int` at the second is not zero, the
    /// reference at the first takes the object's place: some paths have a real object, or null, where others had this.
    pub const STAND_IN: u32 = 0;
    pub const HAS_STAND_IN: u32 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateValue {
    /// The frame, 0 being the innermost; for [`Home::Field`], the virtual object.
    pub owner: u32,
    pub home: Home,
    /// In a frame only the size and being a reference matter.
    pub kind: Kind,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// A local's number, or `max_locals` plus a position on the operand stack. A `long` or `double` takes two.
    Slot(u32),
    /// A held monitor, 0 being the frame's outermost.
    Monitor(u32),
    /// A monitor whose locking was removed, and which deoptimization must take.
    ElidedMonitor(u32),
    /// A byte offset in a virtual object.
    Field(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register's hardware number.
    Gpr(u8),
    Xmm(u8),
    /// An offset from `rbp`.
    Stack(i32),
    /// The bits of a primitive, or 0 for null.
    Constant(i64),
    Object(ObjectId),
    Virtual(u32),
}

const KINDS: [Kind; 9] = {
    use Kind::*;
    [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference]
};

/// Numbers are LEB128, with small tags in their low bits.
fn put(out: &mut Vec<u8>, mut number: u128) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn pack_place(place: Place) -> u128 {
    let zigzag = |number: i64| ((number << 1) ^ (number >> 63)) as u64;
    let (tag, payload) = match place {
        Place::Gpr(number) => (0, number.into()),
        Place::Xmm(number) => (1, number.into()),
        Place::Stack(offset) => (2, zigzag(i64::from(offset / 4))),
        Place::Constant(bits) => (3, zigzag(bits)),
        Place::Object(object) => (4, object.0.into()),
        Place::Virtual(index) => (5, index.into()),
    };
    u128::from(payload) << 3 | tag
}

#[inline(always)]
fn unpack_place(packed: u128) -> Place {
    let payload = (packed >> 3) as u64;
    let signed = (payload >> 1) as i64 ^ -((payload & 1) as i64);
    match packed & 7 {
        0 => Place::Gpr(payload as u8),
        1 => Place::Xmm(payload as u8),
        2 => Place::Stack(signed as i32 * 4),
        3 => Place::Constant(signed),
        4 => Place::Object(ObjectId(payload as u32)),
        _ => Place::Virtual(payload as u32),
    }
}

pub(crate) fn encode(out: &mut Vec<u8>, roots: &[Root], state: &DeoptState) {
    put(out, roots.len() as u128);
    for root in roots {
        put(out, pack_place(root.place) << 1 | u128::from(root.is_address));
    }
    put(out, state.objects.len() as u128);
    for object in &state.objects {
        put(out, object.class.0.into());
        put(out, object.length.into());
    }
    put(out, state.values.len() as u128);
    for value in &state.values {
        let (tag, index) = match value.home {
            Home::Slot(index) => (0, index),
            Home::Monitor(index) => (1, index),
            Home::ElidedMonitor(index) => (2, index),
            Home::Field(offset) => (3, offset),
        };
        put(out, u128::from(value.owner) << 4 | value.kind as u128);
        put(out, u128::from(index) << 2 | tag);
        put(out, pack_place(value.place));
    }
}

pub(crate) struct Decoder<'a>(std::slice::Iter<'a, u8>);

impl<'a> Decoder<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.iter())
    }

    fn number(&mut self) -> u128 {
        let mut number = 0;
        for (index, byte) in self.0.by_ref().enumerate() {
            number |= u128::from(byte & 0x7f) << (7 * index);
            if *byte < 0x80 {
                break;
            }
        }
        number
    }

    /// Each yield of a virtual thread reads stack maps, whose numbers are seldom longer than this.
    #[inline(always)]
    fn short_number(&mut self) -> u128 {
        let (number, rest) = match *self.0.as_slice() {
            [low @ ..0x80, ref rest @ ..] => (u32::from(low), rest),
            [low, high @ ..0x80, ref rest @ ..] => (u32::from(low & 0x7f) | u32::from(high) << 7, rest),
            _ => return self.number(),
        };
        self.0 = rest.iter();
        number.into()
    }

    #[inline(always)]
    pub fn roots(&mut self, mut visit: impl FnMut(Root)) {
        for _ in 0..self.short_number() as u32 {
            let packed = self.short_number();
            visit(Root { place: unpack_place(packed >> 1), is_address: packed & 1 == 1 });
        }
    }

    pub fn state(mut self) -> DeoptState {
        self.roots(|_| ());
        let objects = (0..self.number())
            .map(|_| VirtualObject { class: ClassId(self.number() as u32), length: self.number() as u32 })
            .collect();
        let values = (0..self.number()).map(|_| self.value()).collect();
        DeoptState { values, objects }
    }

    fn value(&mut self) -> StateValue {
        let (owner, home, place) = (self.number(), self.number(), self.number());
        let homes = [Home::Slot, Home::Monitor, Home::ElidedMonitor, Home::Field];
        StateValue {
            owner: (owner >> 4) as u32,
            home: homes[home as usize & 3]((home >> 2) as u32),
            kind: KINDS[owner as usize & 15],
            place: unpack_place(place),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_states_come_back_whole() {
        let places = [
            Place::Gpr(14),
            Place::Xmm(9),
            Place::Stack(-4004),
            Place::Stack(16),
            Place::Constant(i64::MIN),
            Place::Constant(-1),
            Place::Object(ObjectId(u32::MAX)),
            Place::Virtual(0),
        ];
        let homes = [Home::Slot(70_000), Home::Monitor(0), Home::ElidedMonitor(2), Home::Field(12)];
        let values = (0..72)
            .map(|i| StateValue { owner: i as u32, home: homes[i % 4], kind: KINDS[i % 9], place: places[i % 8] })
            .collect();
        let state = DeoptState { values, objects: vec![VirtualObject { class: ClassId(77), length: 3 }] };
        let roots = [Root { place: places[0], is_address: true }, Root { place: places[2], is_address: false }];
        let mut bytes = Vec::new();
        encode(&mut bytes, &roots, &state);

        let mut found = Vec::new();
        Decoder::new(&bytes).roots(|root| found.push(root));
        assert_eq!(found, roots);
        assert_eq!(Decoder::new(&bytes).state(), state);
    }
}
