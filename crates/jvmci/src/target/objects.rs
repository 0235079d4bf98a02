//! Allocation, type checks, barriers and locks on HotSpot's objects.

use dewar_host::abi::{REFERENCE_SHIFT, THREAD};
use dewar_host::sequences::{Allocation, memory_size, object_field, thread_field};
use dewar_host::{Arg, ClassId, Host, Output, SCRATCH, Sequence, Symbol};
use dewar_x64::Gpr::{self, *};
use dewar_x64::Size::{Byte, Dword, Qword};
use dewar_x64::{AluOp, Assembler, BitCountOp, Cond, Label, Mem, Scale, ShiftOp, UnaryOp};

use super::scratch_word;
use crate::host::Compilation;
use crate::notes::Note;
use crate::sequences::{class_address, class_field};

/// The heap's base.
const ZERO: Gpr = R12;
const HEADER_BYTES: i32 = 16;
const MAX_UNROLLED_BYTES: i32 = 160;
const PREFETCH_DISTANCE: i32 = 384;

fn lock_entry(top: Gpr, index: i32) -> Mem {
    Mem::indexed(THREAD, top, Scale::X1, 8 * index)
}

impl Compilation<'_> {
    pub(super) fn object_sequence(&self, out: &mut Output, sequence: Sequence) {
        let (config, slow_work) = (&self.vm.config, sequence.clone());
        match sequence {
            Sequence::Allocate { allocation, class, dst, temp } => {
                out.with_slow_path(slow_work, |out, slow| self.allocate(out, allocation, class, [dst, temp], slow))
            }
            Sequence::Subtype { class, wanted: Arg::Sym(Symbol::Class(wanted)), temps } => {
                self.note(out, Note::Class(wanted));
                match self.class(wanted).check_offset {
                    offset if offset == self.vm.abi.records.secondary => out
                        .with_slow_path(slow_work, |out, slow| self.probe_secondaries(out, class, wanted, temps, slow)),
                    offset => {
                        let entry = class_field(&mut out.asm, &self.vm.abi, class, offset, temps[0]);
                        self.compare_with_class(&mut out.asm, entry, wanted, temps[1]);
                    }
                }
            }
            Sequence::Subtype { class, wanted, temps } => {
                out.with_slow_path(slow_work, |out, slow| self.is_subtype(out, class, wanted.gpr(), temps, slow))
            }
            Sequence::MarkObject { object, scratch, temp: Some(temp) } => {
                out.copy(Dword, Arg::Gpr(scratch), Arg::Gpr(object));
                out.asm.shift_imm(ShiftOp::Shr, Dword, scratch, config.card_shift - REFERENCE_SHIFT);
                self.dirty_card(&mut out.asm, scratch, temp);
            }
            Sequence::MarkCell { cell, scratch, temp: Some(temp), value: None } => {
                out.asm.lea(Qword, scratch, cell);
                out.asm.shift_imm(ShiftOp::Shr, Qword, scratch, config.card_shift);
                self.dirty_card(&mut out.asm, scratch, temp);
            }
            Sequence::MarkCell { cell, scratch, temp: Some(temp), value: Some(value) } => {
                out.with_slow_path(slow_work, |out, slow| {
                    out.asm.lea(Qword, scratch, cell);
                    out.asm.lea(Qword, temp, object_field(value, 0));
                    out.asm.alu(AluOp::Xor, Qword, temp, scratch);
                    out.asm.shift_imm(ShiftOp::Shr, Qword, temp, config.region_shift);
                    out.jump(Some(Cond::NotEqual), slow);
                })
            }
            Sequence::Log(_) => out.with_slow_path(slow_work, |out, slow| {
                out.asm.alu_imm(AluOp::Cmp, Byte, thread_field(config.is_marking), 0);
                out.jump(Some(Cond::NotEqual), slow);
            }),
            Sequence::Lock { object, temps } => {
                out.with_slow_path(slow_work, |out, slow| self.lock(out, object, temps, slow))
            }
            Sequence::Unlock { object, temps } => {
                out.with_slow_path(slow_work, |out, slow| self.unlock(out, object, temps, slow))
            }
            _ => unreachable!("HotSpot does not ask for {sequence:?}"),
        }
    }

    pub(super) fn object_slow_path(&self, out: &mut Output, sequence: Sequence) {
        let (config, stubs) = (&self.vm.config, &self.vm.stubs);
        match sequence {
            Sequence::Allocate { allocation, class, dst, .. } => {
                let mut array = |length| self.allocate_in_stub(out, stubs.new_array, &[class, length], dst);
                match allocation {
                    Allocation::FixedArray { length, .. } => array(Arg::Imm(length as i32)),
                    Allocation::Array { length, .. } => array(Arg::Gpr(length)),
                    _ => self.allocate_in_stub(out, stubs.new_instance, &[class], dst),
                }
            }
            Sequence::Subtype { class, wanted, .. } => {
                self.call_quietly(out, stubs.is_subtype, &[Arg::Gpr(class), wanted])
            }
            // The store crosses regions. That matters unless it is of null, or into a young object.
            Sequence::MarkCell { scratch, temp: Some(temp), value: Some(value), .. } => {
                out.asm.test(Dword, value, value);
                let is_null = out.asm.skip_if(Cond::Equal);
                out.asm.shift_imm(ShiftOp::Shr, Qword, scratch, config.card_shift);
                out.asm.mov_imm(Qword, temp, config.card_table);
                out.asm.alu(AluOp::Add, Qword, scratch, temp);
                out.asm.alu_imm(AluOp::Cmp, Byte, Mem::base(scratch, 0), config.young_card);
                let is_young = out.asm.skip_if(Cond::Equal);
                out.asm.store(Qword, scratch_word(0), scratch);
                self.call_quietly(out, stubs.enqueue_card, &[]);
                out.asm.land(is_null);
                out.asm.land(is_young);
            }
            Sequence::Log(reference) => self.call_quietly(out, stubs.log_reference, &[reference]),
            Sequence::Lock { object, .. } => self.call_stub(out, stubs.lock, &[Arg::Gpr(object)]),
            Sequence::Unlock { object, .. } => self.call_quietly(out, stubs.unlock, &[Arg::Gpr(object)]),
            _ => unreachable!("{sequence:?} has no slow path"),
        }
    }

    fn allocate(&self, out: &mut Output, allocation: Allocation, class: Arg, [dst, temp]: [Gpr; 2], slow: Label) {
        let (config, layout) = (&self.vm.config, self.vm.abi.objects);
        out.asm.mov(Qword, dst, thread_field(config.tlab_top));
        let (bytes, length) = match allocation {
            Allocation::Instance { bytes } => (Some(bytes as i32), Arg::Gpr(ZERO)),
            Allocation::FixedArray { element, length } => {
                (Some(HEADER_BYTES + (length * element.size()).next_multiple_of(8) as i32), Arg::Imm(length as i32))
            }
            Allocation::Array { element, length } => {
                // Read as unsigned, a negative length asks for more than a buffer holds.
                out.asm.mov(Dword, temp, length);
                out.asm.lea(Qword, temp, Mem::indexed(dst, temp, memory_size(element).scale(), HEADER_BYTES + 7));
                out.asm.alu_imm(AluOp::And, Qword, temp, -8);
                (None, Arg::Gpr(length))
            }
            Allocation::SizedInstance { .. } => unreachable!("the optimizer knows every instance's size"),
        };
        bytes.inspect(|&bytes| out.asm.lea(Qword, temp, Mem::base(dst, bytes)));
        out.asm.alu(AluOp::Cmp, Qword, temp, thread_field(config.tlab_end));
        out.jump(Some(Cond::Above), slow);
        out.asm.store(Qword, thread_field(config.tlab_top), temp);
        out.asm.prefetchw(Mem::base(temp, PREFETCH_DISTANCE));
        match bytes.filter(|&bytes| bytes <= MAX_UNROLLED_BYTES) {
            Some(bytes) => clear_unrolled(&mut out.asm, dst, bytes),
            None => clear_backward(&mut out.asm, dst, temp),
        }
        out.asm.store_imm(Qword, Mem::base(dst, 0), config.unlocked);
        out.copy(Dword, Arg::Mem(Mem::base(dst, layout.class)), class);
        out.copy(Dword, Arg::Mem(Mem::base(dst, layout.array_length)), length);
        out.asm.shift_imm(ShiftOp::Shr, Qword, dst, REFERENCE_SHIFT);
    }

    fn compare_with_class(&self, asm: &mut Assembler, entry: Mem, class: ClassId, temp: Gpr) {
        match i32::try_from(self.class_address(class)) {
            Ok(address) => asm.alu_imm(AluOp::Cmp, Qword, entry, address),
            Err(_) => {
                asm.mov_imm(Qword, temp, self.class_address(class) as i64);
                asm.alu(AluOp::Cmp, Qword, temp, entry);
            }
        }
    }

    /// A class's secondary supertypes are a hash table with no gaps, and a bitmap says which slots are taken.
    fn probe_secondaries(&self, out: &mut Output, class: Gpr, wanted: ClassId, [list, index]: [Gpr; 2], slow: Label) {
        let config = &self.vm.config;
        // SAFETY: the shim holds the class, so its `Klass` is there, and this byte of it never changes.
        let slot = unsafe { *((self.class_address(wanted) as usize + config.hash_slot) as *const u8) };
        out.asm.alu_imm(AluOp::Cmp, Dword, class, self.class_number(wanted) as i32);
        let same = out.asm.skip_if(Cond::Equal);
        let bitmap = class_field(&mut out.asm, &self.vm.abi, class, config.secondary_bitmap, list);
        out.asm.mov(Qword, index, bitmap);
        out.asm.shift_imm(ShiftOp::Shl, Qword, index, 63 - slot);
        // The sign says whether the slot is taken. Comparing with -1 leaves "not equal" if it is not.
        out.asm.alu_imm(AluOp::Cmp, Qword, index, -1);
        let is_free = out.asm.skip_if(Cond::Greater);
        if self.vm.cpu.popcnt {
            out.asm.bit_count(BitCountOp::Popcnt, Qword, index, index);
            out.asm.mov(Qword, list, bitmap.offset(config.secondaries - config.secondary_bitmap));
            out.asm.lea(Qword, list, Mem::indexed(list, index, Scale::X8, config.list_data - 8));
            self.compare_with_class(&mut out.asm, Mem::base(list, 0), wanted, index);
        }
        out.jump(self.vm.cpu.popcnt.then_some(Cond::NotEqual), slow);
        out.asm.land(same);
        out.asm.land(is_free);
    }

    fn is_subtype(&self, out: &mut Output, class: Gpr, wanted: Gpr, [address, distance]: [Gpr; 2], slow: Label) {
        let (asm, abi) = (&mut out.asm, &self.vm.abi);
        let (check_offset, scale) =
            (Mem::base(address, self.vm.config.check_offset), Scale::from_log2(abi.records.shift.into()));
        asm.alu(AluOp::Cmp, Dword, class, wanted);
        let same = asm.skip_if(Cond::Equal);
        class_address(asm, abi, address, wanted);
        // From the wanted class to its place in the other's display.
        asm.mov(Dword, distance, check_offset);
        for number in [class, wanted] {
            asm.lea(Qword, distance, Mem::indexed(distance, number, scale, 0));
            asm.unary(UnaryOp::Neg, Qword, distance);
        }
        asm.alu(AluOp::Cmp, Qword, address, Mem::indexed(address, distance, Scale::X1, 0));
        let in_display = asm.skip_if(Cond::Equal);
        asm.alu_imm(AluOp::Cmp, Dword, check_offset, abi.records.secondary);
        out.jump(Some(Cond::Equal), slow);
        out.asm.land(same);
        out.asm.land(in_display);
    }

    fn dirty_card(&self, asm: &mut Assembler, index: Gpr, table: Gpr) {
        let (config, card) = (&self.vm.config, Mem::indexed(table, index, Scale::X1, 0));
        asm.mov_imm(Qword, table, config.card_table);
        let is_dirty = (config.checks_cards != 0).then(|| {
            asm.alu_imm(AluOp::Cmp, Byte, card, config.dirty_card);
            asm.skip_if(Cond::Equal)
        });
        asm.store_imm(Byte, card, config.dirty_card);
        is_dirty.into_iter().for_each(|jump| asm.land(jump));
    }

    /// A lock is held by clearing the header's "unlocked" bit and pushing the object on the thread's lock stack.
    fn lock(&self, out: &mut Output, object: Gpr, [top, temp]: [Gpr; 2], slow: Label) {
        let (asm, config) = (&mut out.asm, &self.vm.config);
        asm.mov(Qword, Rax, object_field(object, 0));
        asm.test_imm(Byte, Rax, config.inflated);
        asm.jcc(Cond::NotEqual, slow);
        asm.mov(Dword, top, thread_field(config.lock_top));
        asm.alu_imm(AluOp::Cmp, Dword, top, config.lock_stack_end);
        asm.jcc(Cond::GreaterEqual, slow);
        asm.lea(Qword, temp, object_field(object, 0));
        asm.alu(AluOp::Cmp, Qword, temp, lock_entry(top, -1));
        let recursive = asm.skip_if(Cond::Equal);
        asm.alu_imm(AluOp::Or, Qword, Rax, config.unlocked);
        asm.lea(Qword, temp, Mem::base(Rax, -config.unlocked));
        asm.lock_cmpxchg(Qword, object_field(object, 0), temp);
        asm.jcc(Cond::NotEqual, slow);
        asm.lea(Qword, temp, object_field(object, 0));
        asm.land(recursive);
        asm.store(Qword, lock_entry(top, 0), temp);
        asm.alu_imm(AluOp::Add, Dword, top, 8);
        asm.store(Dword, thread_field(config.lock_top), top);
    }

    fn unlock(&self, out: &mut Output, object: Gpr, [top, temp]: [Gpr; 2], slow: Label) {
        let (asm, config) = (&mut out.asm, &self.vm.config);
        asm.mov(Dword, top, thread_field(config.lock_top));
        asm.lea(Qword, temp, object_field(object, 0));
        asm.alu(AluOp::Cmp, Qword, temp, lock_entry(top, -1));
        asm.jcc(Cond::NotEqual, slow);
        asm.alu(AluOp::Cmp, Qword, temp, lock_entry(top, -2));
        let recursive = asm.skip_if(Cond::Equal);
        asm.mov(Qword, Rax, Mem::base(temp, 0));
        asm.test_imm(Byte, Rax, config.inflated);
        asm.jcc(Cond::NotEqual, slow);
        asm.lea(Qword, temp, Mem::base(Rax, config.unlocked));
        asm.lock_cmpxchg(Qword, object_field(object, 0), temp);
        asm.jcc(Cond::NotEqual, slow);
        asm.land(recursive);
        asm.alu_imm(AluOp::Sub, Dword, top, 8);
        asm.store(Dword, thread_field(config.lock_top), top);
    }
}

fn clear_unrolled(asm: &mut Assembler, object: Gpr, bytes: i32) {
    let mut offset = HEADER_BYTES;
    if bytes - offset >= 16 {
        asm.zero_xmm(SCRATCH);
    }
    while bytes - offset >= 16 {
        asm.store128(Mem::base(object, offset), SCRATCH);
        offset += 16;
    }
    if offset < bytes {
        asm.store(Qword, Mem::base(object, offset), ZERO);
    }
}

/// May also clear the header. Changes `end`.
fn clear_backward(asm: &mut Assembler, object: Gpr, end: Gpr) {
    asm.alu(AluOp::Sub, Qword, end, object);
    asm.zero_xmm(SCRATCH);
    let next = asm.here();
    asm.store128(Mem::indexed(object, end, Scale::X1, -16), SCRATCH);
    asm.alu_imm(AluOp::Sub, Qword, end, 16);
    asm.alu_imm(AluOp::Cmp, Qword, end, HEADER_BYTES);
    asm.jcc(Cond::Above, next);
}
