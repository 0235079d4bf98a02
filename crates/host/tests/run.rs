//! Runs the shared sequences on this processor.

use dewar_host::{floats, sequences};
use dewar_x64::Size::{Dword, Qword};
use dewar_x64::{Assembler, Cond, FloatOp, FloatUnit, Gpr, Mem, Precision, Xmm};
use memmap2::{Mmap, MmapMut};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Registers {
    integers: [u64; 16],
    floats: [u64; 16],
}

fn integer_registers() -> impl Iterator<Item = Gpr> + Clone {
    Gpr::ALL.into_iter().filter(|&register| register != Gpr::Rsp)
}

/// Pieces of code, each of which runs with every register loaded and with Java's control word.
struct Machine {
    code: Mmap,
    starts: Vec<u32>,
}

impl Machine {
    fn new<T>(cases: &[T], emit: impl Fn(&mut Assembler, &T)) -> Machine {
        let mut asm = Assembler::new();
        Machine::emit_harness(&mut asm);
        let mut piece = |case| {
            let start = asm.offset();
            emit(&mut asm, case);
            asm.ret();
            start
        };
        let starts = cases.iter().map(&mut piece).collect();
        let bytes = asm.finish();
        let mut code = MmapMut::map_anon(bytes.len()).unwrap();
        code.copy_from_slice(bytes);
        Machine { code: code.make_exec().unwrap(), starts }
    }

    /// `extern "C" fn(&mut Registers, piece)`
    fn emit_harness(asm: &mut Assembler) {
        let integer = |register: Gpr| Mem::base(Gpr::Rdi, 8 * register as i32);
        let float = |register: Xmm| Mem::base(Gpr::Rdi, 128 + 8 * register as i32);
        let others = || integer_registers().filter(|&register| register != Gpr::Rdi);
        let saved = [Gpr::Rbx, Gpr::Rbp, Gpr::R12, Gpr::R13, Gpr::R14, Gpr::R15, Gpr::Rdi, Gpr::Rsi];
        saved.into_iter().for_each(|register| asm.push(register));
        floats::set_control_word(asm, floats::JAVA_CONTROL_WORD);
        Xmm::ALL.into_iter().for_each(|register| asm.float_mov(Precision::Double, register, float(register)));
        others().chain([Gpr::Rdi]).for_each(|register| asm.mov(Qword, register, integer(register)));
        asm.call_indirect(Mem::base(Gpr::Rsp, 0));
        asm.push(Gpr::Rdi);
        asm.mov(Qword, Gpr::Rdi, Mem::base(Gpr::Rsp, 16));
        asm.pop(integer(Gpr::Rdi));
        others().for_each(|register| asm.store(Qword, integer(register), register));
        Xmm::ALL.into_iter().for_each(|register| asm.float_store(Precision::Double, float(register), register));
        floats::set_control_word(asm, 0x037f);
        saved.into_iter().rev().for_each(|register| asm.pop(register));
        asm.ret();
    }

    fn run(&self, case: usize, mut registers: Registers) -> Registers {
        // SAFETY: the harness comes first and has this signature, and no piece touches memory but the red zone.
        let harness: extern "C" fn(&mut Registers, *const u8) = unsafe { std::mem::transmute(self.code.as_ptr()) };
        harness(&mut registers, self.code[self.starts[case] as usize..].as_ptr());
        registers
    }
}

fn triples<T: Copy>(items: impl Iterator<Item = T> + Clone) -> Vec<[T; 3]> {
    let items: Vec<T> = items.collect();
    items
        .iter()
        .flat_map(|&a| items.iter().map(move |&b| (a, b)))
        .flat_map(|(a, b)| items.iter().map(move |&c| [a, b, c]))
        .collect()
}

fn random_registers(rng: &mut fastrand::Rng) -> Registers {
    Registers { integers: [(); 16].map(|()| rng.u64(..)), floats: [(); 16].map(|()| rng.u64(..)) }
}

#[test]
fn integer_extremes_are_right_in_all_registers_and_change_only_their_destination() {
    let (cases, mut rng) = (triples(integer_registers()), fastrand::Rng::with_seed(1));
    let inputs = [(); 3].map(|()| random_registers(&mut rng));
    // Complementing every register reverses every comparison.
    let inputs = inputs.map(|input| [input, Registers { integers: input.integers.map(|bits| !bits), ..input }]);
    for (size, has_cmov) in [(Dword, true), (Qword, true), (Dword, false), (Qword, false)] {
        for (wins, pick) in [(Cond::Less, i64::min as fn(_, _) -> _), (Cond::Greater, i64::max)] {
            let machine = Machine::new(&cases, |asm, &[dst, a, b]| {
                sequences::extreme(asm, has_cmov, wins, size, dst, [a.into(), b.into()]);
            });
            for (case, &[dst, a, b]) in cases.iter().enumerate() {
                for &input in inputs.as_flattened() {
                    let [left, right] = [a, b].map(|register| input.integers[register as usize] as i64);
                    let mut expected = input;
                    expected.integers[dst as usize] = match size {
                        Dword => (pick((left as i32).into(), (right as i32).into()) as u32).into(),
                        _ => pick(left, right) as u64,
                    };
                    assert_eq!(machine.run(case, input), expected, "{wins:?} {size:?} {dst:?} {a:?} {b:?}");
                }
            }
        }
    }
}

#[test]
fn float_extremes_are_javas_in_all_registers() {
    let nans = [f64::from_bits(0x7ff0_0000_0000_0001), f64::from_bits(!0)];
    let values = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 5e-324, nans[0], nans[1]];
    let mut cases = triples(Xmm::ALL.into_iter());
    cases.retain(|[dst, a, b]| dst != a && dst != b && a != b);
    let temp = |used: &[Xmm; 3]| Xmm::ALL.into_iter().find(|register| !used.contains(register)).unwrap();
    for op in [FloatOp::Min, FloatOp::Max] {
        let machine = Machine::new(&cases, |asm, used @ &[dst, a, b]| {
            floats::extreme(asm, op, Precision::Double, dst, temp(used), [a, b]);
        });
        for (case, &[dst, a, b]) in cases.iter().enumerate() {
            let (left, right) = (values[case % values.len()], values[case / values.len() % values.len()]);
            let left_wins = left.is_nan() || !right.is_nan() && left.total_cmp(&right).is_lt() == (op == FloatOp::Min);
            let mut input = Registers::default();
            (input.floats[a as usize], input.floats[b as usize]) = (left.to_bits(), right.to_bits());
            let output = machine.run(case, input).floats;
            let expected = [if left_wins { left } else { right }, left, right].map(f64::to_bits);
            assert_eq!([dst, a, b].map(|register| output[register as usize]), expected, "{op:?} {left} {right}");
        }
    }
}

/// A number with few or many significant bits, often at the edge of its range.
fn awkward(rng: &mut fastrand::Rng, precision: Precision) -> u64 {
    let (fraction_bits, bias) = if precision == Precision::Single { (23, 127) } else { (52, 1023) };
    let exponents = [0, 1, 2, bias / 2, bias - 1, bias, bias + 1, bias + 31, bias + 63, 2 * bias, 2 * bias + 1];
    let fraction = [0, 1, rng.u64(..), rng.u64(..), !0][rng.usize(..5)] & ((1 << fraction_bits) - 1);
    let sign = u64::from(rng.bool()) << (8 * precision.size().bytes() - 1);
    sign | exponents[rng.usize(..exponents.len())] << fraction_bits | fraction
}

#[test]
fn the_x87_unit_gives_the_bits_that_sse2_gives() {
    use FloatOp::*;
    type Piece = Box<dyn Fn(&mut Assembler, FloatUnit, Precision)>;
    let (left, right) = (Xmm::Xmm3, Xmm::Xmm12);
    let mut pieces: Vec<Piece> = Vec::new();
    for op in [Add, Sub, Mul, Div, Sqrt, Convert] {
        pieces.push(Box::new(move |asm, unit, precision| {
            asm.zero_xmm(Xmm::Xmm0);
            floats::operate(asm, unit, op, precision, if op == Convert { Xmm::Xmm0 } else { left }, right.into());
        }));
    }
    for size in [Dword, Qword] {
        pieces
            .push(Box::new(move |asm, unit, precision| floats::to_integer(asm, unit, size, precision, Gpr::R9, left)));
        pieces.push(Box::new(move |asm, unit, precision| {
            floats::from_integer(asm, unit, precision, size, left, Gpr::R9.into());
        }));
    }
    for nan in [dewar_classfile::NanResult::Less, dewar_classfile::NanResult::Greater] {
        pieces.push(Box::new(move |asm, unit, precision| {
            floats::ordering(asm, unit, precision, nan, Gpr::R9, [left, right])
        }));
    }
    let mut rng = fastrand::Rng::with_seed(2);
    for precision in [Precision::Single, Precision::Double] {
        let [sse2, x87] = [FloatUnit::Sse2, FloatUnit::X87]
            .map(|unit| Machine::new(&pieces, |asm, piece| piece(asm, unit, precision)));
        let is_nan = |bits| match precision {
            Precision::Single => f32::from_bits(bits as u32).is_nan(),
            Precision::Double => f64::from_bits(bits).is_nan(),
        };
        for _ in 0..20_000 {
            let (mut input, operands) = (Registers::default(), [(); 2].map(|()| awkward(&mut rng, precision)));
            (input.floats[left as usize], input.floats[right as usize]) = operands.into();
            input.integers[Gpr::R9 as usize] = (rng.i64(..) >> rng.u32(..64)) as u64;
            // The units differ in which of two NaNs they pass on, as Java allows.
            for case in (0..pieces.len()).filter(|_| !operands.into_iter().all(is_nan)) {
                assert_eq!(x87.run(case, input), sse2.run(case, input), "piece {case} on {operands:x?}");
            }
        }
    }
}
