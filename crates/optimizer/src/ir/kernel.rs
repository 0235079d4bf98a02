//! Kernels: whole vector loops, each of which is one instruction to the rest of the compiler.
//!
//! No vector lives outside its kernel, and a kernel has no safepoint. So frame states, stack maps, spill slots and
//! helper calls never meet one.

use std::fmt;

use dewar_x64::{Packed, Size, VectorUnit};

/// One of a kernel's own registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector(pub u16);

/// Elements that follow one another from the address in one of the kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub argument: u8,
    pub element_bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Load(Vector, Stream),
    Store(Stream, Vector),
    /// The destination, the sources, and an immediate. An operation with one source has it twice.
    Compute(Packed, [Vector; 3], u8),
}

/// What the low 8 bytes of a vector start as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Argument(u8),
    Bits(i64),
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub unit: VectorUnit,
    /// How many trips of the scalar loop one run of the body makes.
    pub lanes: u8,
    pub registers: u8,
    pub inputs: Vec<(Vector, Input)>,
    pub setup: Vec<Step>,
    pub body: Vec<Step>,
    pub finish: Vec<Step>,
    /// The lowest lane of each is a result.
    pub outputs: Vec<(Vector, Size)>,
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Step::Load(dst, stream) => write!(out, "x{} = [#{}]:{}", dst.0, stream.argument, stream.element_bytes),
            Step::Store(stream, src) => write!(out, "[#{}]:{} = x{}", stream.argument, stream.element_bytes, src.0),
            Step::Compute(op, [dst, a, b], immediate) => {
                write!(out, "x{} = {} x{}", dst.0, format!("{op:?}").to_lowercase(), a.0)?;
                if op.is_binary() {
                    write!(out, ", x{}", b.0)?;
                }
                if op.takes_immediate() { write!(out, ", {immediate}") } else { Ok(()) }
            }
        }
    }
}

/// A line for each step, with `#n` for argument `n`.
impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for &(vector, input) in &self.inputs {
            match input {
                Input::Argument(index) => write!(out, "\n      x{} = #{index}", vector.0)?,
                Input::Bits(bits) => write!(out, "\n      x{} = {bits:#x}", vector.0)?,
            }
        }
        self.setup.iter().try_for_each(|step| write!(out, "\n      {step}"))?;
        write!(out, "\n      for each {} trips:", self.lanes)?;
        self.body.iter().try_for_each(|step| write!(out, "\n        {step}"))?;
        self.finish.iter().try_for_each(|step| write!(out, "\n      {step}"))?;
        self.outputs.iter().try_for_each(|(vector, _)| write!(out, "\n      yield x{}", vector.0))
    }
}
