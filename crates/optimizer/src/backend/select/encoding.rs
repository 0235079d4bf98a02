//! Between the 32-bit references and records of the IR, and the addresses that a host may want in their place.

use dewar_classfile::Kind;
use dewar_host::Stored;
use dewar_host::abi::REFERENCE_SHIFT;
use dewar_x64::{AluOp, Scale, ShiftOp, Size};

use super::Selector;
use super::tile::{Address, NEAR, Tile};
use crate::backend::lir::{Constant, Constraint, Op, Role, Type, VReg, VRegData};
use crate::ir::{self, Value};

impl Selector<'_> {
    pub fn travels_as_address(&self, value: Value) -> bool {
        self.abi.calls.passes_addresses && self.graph[value].ty == ir::Type::Ref
    }

    /// A value in the form in which Java methods pass it.
    pub fn outgoing(&mut self, value: Value) -> Tile {
        if !self.travels_as_address(value) {
            return self.tile(value);
        }
        if self.graph.as_const(value).is_some() {
            return Tile::Reg(self.long_constant(0));
        }
        let (address, object) = (self.extra_result(Type::Address), Address::of_object(self.vreg(value)));
        self.emit(Op::Lea(Size::Qword), &[address, Tile::Mem(object).with(Role::TiedUse, Constraint::Register)]);
        address.tile
    }

    /// Defines a reference by its object's address.
    pub fn encode(&mut self, value: Value, address: Tile) -> Tile {
        self.shift_down(value, address, REFERENCE_SHIFT)
    }

    fn shift_down(&mut self, value: Value, source: Tile, count: u8) -> Tile {
        self.compute(value, Op::Shift(ShiftOp::Shr, Size::Qword), &[source.any().tied(), Tile::Imm(count.into()).any()])
    }

    fn long_constant(&mut self, bits: i64) -> VReg {
        self.lir.vregs.push(VRegData { ty: Type::Long, constant: Some(Constant::Bits(bits)) })
    }

    pub fn record_address(&mut self, record: VReg) -> Address {
        let records = self.abi.records;
        let number = match records.shift {
            0 => Address::of(Tile::Reg(record)),
            shift => Address { index: Some((record, Scale::from_log2(shift.into()))), ..Address::ZERO },
        };
        match i32::try_from(records.base as i64 + NEAR) {
            Ok(_) => number.plus(Tile::Imm(records.base as i32)),
            Err(_) => number.plus(Tile::Reg(self.long_constant(records.base as i64))),
        }
    }

    /// Loads a reference or a record that memory does not hold in its 32-bit form.
    pub fn load_encoded(&mut self, value: Value, mut cell: Tile, stored: Stored) -> Tile {
        let load = |this: &mut Self, ty, cell: Tile| {
            let loaded = this.extra_result(ty);
            this.emit(Op::Load(Kind::Long), &[loaded, cell.any()]);
            loaded.tile
        };
        if stored == Stored::Handle {
            cell = Tile::Mem(Address::of(load(self, Type::Long, cell)));
        }
        if self.graph[value].ty == ir::Type::Ref {
            let address = load(self, Type::Address, cell);
            return self.encode(value, address);
        }
        let (address, distance) = (load(self, Type::Long, cell), self.extra_result(Type::Long));
        let base = Tile::Reg(self.long_constant(self.abi.records.base as i64));
        self.emit(Op::Alu(AluOp::Sub, Size::Qword), &[distance, address.any().tied(), base.register().late()]);
        self.shift_down(value, distance.tile, self.abi.records.shift)
    }
}
