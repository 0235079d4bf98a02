//! Machine code that both compiled methods and stubs use.

use dewar_host::Abi;
use dewar_x64::Gpr::{self, Rax};
use dewar_x64::Size::Qword;
use dewar_x64::{Assembler, Mem, Scale};

/// Changes `rax`.
pub fn call_address(asm: &mut Assembler, address: i64) {
    asm.mov_imm(Qword, Rax, address);
    asm.call_indirect(Rax);
}

/// A field of the `Klass` whose number is in `class`. It may take `temp`, which is another register.
pub fn class_field(asm: &mut Assembler, abi: &Abi, class: Gpr, offset: i32, temp: Gpr) -> Mem {
    let (start, scale) = (abi.records.base as i64 + i64::from(offset), Scale::from_log2(abi.records.shift.into()));
    match i32::try_from(start) {
        Ok(start) if scale == Scale::X1 => Mem::base(class, start),
        Ok(start) => Mem::scaled(class, scale, start),
        Err(_) => {
            asm.mov_imm(Qword, temp, start);
            Mem::indexed(temp, class, scale, 0)
        }
    }
}

pub fn class_address(asm: &mut Assembler, abi: &Abi, dst: Gpr, class: Gpr) {
    let start = class_field(asm, abi, class, 0, dst);
    asm.lea(Qword, dst, start);
}
