//! Vector loops: an unrolled one while there is room, and then one vector at a time.

use dewar_host::Arg;
use dewar_x64::{AluOp, Cond, Gpr, Label, Mem, Scale, Size, VectorUnit};

use super::Emitter;
use crate::ir::{Input, Kernel, Step, Stream, Vector};

/// The most steps in the unrolled loop, and the most copies of the body.
const MAX_UNROLLED_STEPS: usize = 48;
const MAX_COPIES: usize = 8;
const LOOP_ALIGNMENT: u32 = 64;

struct Operands<'a> {
    kernel: &'a Kernel,
    /// Counts the trips made.
    index: Gpr,
    vectors: &'a [Arg],
    arguments: &'a [Arg],
}

impl Emitter<'_> {
    pub fn kernel(&mut self, kernel: &Kernel, args: &[Arg]) {
        let (results, rest) = args[2..].split_at(kernel.outputs.len());
        let (vectors, arguments) = rest.split_at(kernel.registers.into());
        let (index, unrolled_trips, trips) = (args[0].gpr(), args[1].gpr(), arguments[0].gpr());
        let operands = Operands { kernel, index, vectors, arguments };
        for &(Vector(vector), input) in &kernel.inputs {
            let from = match input {
                Input::Argument(number) => arguments[usize::from(number)],
                Input::Bits(bits) => Arg::Mem(self.literal(bits)),
            };
            self.out.copy(Size::Qword, vectors[usize::from(vector)], from);
        }
        self.steps(&operands, &kernel.setup, 0);
        self.out.asm.zero(index);
        let copies = 1 << (MAX_UNROLLED_STEPS / kernel.body.len()).clamp(1, MAX_COPIES).ilog2();
        let done = self.out.asm.new_label();
        if copies > 1 {
            let rest = self.out.asm.new_label();
            self.out.asm.mov(Size::Dword, unrolled_trips, trips);
            self.out.asm.alu_imm(AluOp::And, Size::Dword, unrolled_trips, -copies * i32::from(kernel.lanes));
            self.out.jump(Some(Cond::Equal), rest);
            self.out.align(LOOP_ALIGNMENT, 0);
            self.vector_loop(&operands, copies, unrolled_trips);
            self.compare_and_jump(index, trips, Cond::Equal, done);
            self.out.asm.bind(rest);
        }
        self.vector_loop(&operands, 1, trips);
        self.out.asm.bind(done);
        self.steps(&operands, &kernel.finish, 0);
        if kernel.unit == VectorUnit::Avx2 {
            self.out.asm.vzeroupper();
        }
        for (&result, &(Vector(vector), size)) in results.iter().zip(&kernel.outputs) {
            self.out.copy(size, result, vectors[usize::from(vector)]);
        }
    }

    fn vector_loop(&mut self, operands: &Operands, copies: i32, end: Gpr) {
        let (start, lanes) = (self.out.asm.here(), i32::from(operands.kernel.lanes));
        (0..copies).for_each(|copy| self.steps(operands, &operands.kernel.body, copy * lanes));
        self.out.asm.alu_imm(AluOp::Add, Size::Dword, operands.index, copies * lanes);
        self.compare_and_jump(operands.index, end, Cond::Below, start);
    }

    fn compare_and_jump(&mut self, a: Gpr, b: Gpr, cond: Cond, target: Label) {
        self.out.asm.alu(AluOp::Cmp, Size::Dword, a, b);
        self.out.jump(Some(cond), target);
    }

    fn steps(&mut self, operands: &Operands, steps: &[Step], trips_ahead: i32) {
        let Kernel { unit, lanes, .. } = *operands.kernel;
        let register = |vector: Vector| operands.vectors[usize::from(vector.0)].xmm();
        let address = |Stream { argument, element_bytes }| {
            let (base, scale) =
                (operands.arguments[usize::from(argument)].gpr(), Scale::from_log2(element_bytes.ilog2()));
            Mem::new(Some(base), Some(operands.index), scale, trips_ahead * i32::from(element_bytes))
        };
        for &step in steps {
            match step {
                Step::Load(dst, from) => {
                    self.out.asm.load_vector(unit, lanes * from.element_bytes, register(dst), address(from))
                }
                Step::Store(to, src) => {
                    self.out.asm.store_vector(unit, lanes * to.element_bytes, address(to), register(src))
                }
                Step::Compute(op, vectors, immediate) => {
                    self.out.asm.packed(unit, op, vectors.map(register), immediate)
                }
            }
        }
    }
}
