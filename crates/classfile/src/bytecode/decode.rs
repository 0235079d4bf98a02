//! Turns bytecode into [`Instruction`]s.

use super::opcodes::{FORMS, Form, LENGTHS, TABLESWITCH};
use super::{Instruction, Switch};
use crate::Kind;
use crate::reader::{Reader, Truncated};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("Instruction runs past the end of the code")]
    Truncated,
    #[error("Bad instruction: {0:x}")]
    IllegalOpcode(u8),
    #[error("Bad wide instruction")]
    IllegalWide,
    #[error("Illegal target of jump or branch")]
    TargetOutOfRange,
    #[error("Bad range of cases in a switch")]
    IllegalSwitch,
    #[error("Illegal primitive array type")]
    IllegalArrayType,
}

impl From<Truncated> for DecodeError {
    #[inline]
    fn from(_: Truncated) -> Self {
        DecodeError::Truncated
    }
}

/// Reads operands and keeps the position of the next one.
struct Cursor<'a> {
    bytecode: &'a [u8],
    next: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Truncated> {
        let bytes = self.bytecode.get(self.next..self.next + N).and_then(<[u8]>::first_chunk).ok_or(Truncated)?;
        self.next += N;
        Ok(*bytes)
    }

    #[inline(always)]
    fn u8(&mut self) -> Result<u8, Truncated> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline(always)]
    fn u16(&mut self) -> Result<u16, Truncated> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline(always)]
    fn near_target(&mut self, bci: usize) -> Result<usize, DecodeError> {
        target(self.bytecode, bci, i16::from_be_bytes(self.array()?).into())
    }

    #[inline(always)]
    fn far_target(&mut self, bci: usize) -> Result<usize, DecodeError> {
        target(self.bytecode, bci, i32::from_be_bytes(self.array()?))
    }
}

#[inline(always)]
fn target(bytecode: &[u8], bci: usize, offset: i32) -> Result<usize, DecodeError> {
    let target = bci.wrapping_add_signed(offset as isize);
    if target < bytecode.len() { Ok(target) } else { Err(DecodeError::TargetOutOfRange) }
}

/// Decodes the instruction at `bci`, and gives the position of the next one.
///
/// Once this is inlined, a `match` on its result merges with the one here into a single jump.
#[inline(always)]
pub fn decode(bytecode: &[u8], bci: usize) -> Result<(Instruction<'_>, usize), DecodeError> {
    use Instruction::*;
    let opcode = *bytecode.get(bci).ok_or(Truncated)?;
    let mut operands = Cursor { bytecode, next: bci + 1 };
    let instruction = match FORMS[usize::from(opcode)] {
        Form::Illegal => return Err(DecodeError::IllegalOpcode(opcode)),
        Form::Nop => Nop,
        Form::NullConst => NullConst,
        Form::IntConst(value) => IntConst(value.into()),
        Form::LongConst(value) => LongConst(value.into()),
        Form::FloatConst(value) => FloatConst(value.into()),
        Form::DoubleConst(value) => DoubleConst(value.into()),
        Form::PushByte => IntConst((operands.u8()? as i8).into()),
        Form::PushShort => IntConst((operands.u16()? as i16).into()),
        Form::LoadNearConstant => LoadConstant(operands.u8()?.into()),
        Form::LoadConstant => LoadConstant(operands.u16()?),
        Form::Load(kind) => Load { kind, local: operands.u8()?.into() },
        Form::LoadFixed(kind, local) => Load { kind, local: local.into() },
        Form::Store(kind) => Store { kind, local: operands.u8()?.into() },
        Form::StoreFixed(kind, local) => Store { kind, local: local.into() },
        Form::Increment => Increment { local: operands.u8()?.into(), delta: (operands.u8()? as i8).into() },
        Form::ArrayLoad(kind) => ArrayLoad(kind),
        Form::ArrayStore(kind) => ArrayStore(kind),
        Form::Stack(op) => Stack(op),
        Form::Arithmetic(op, kind) => Arithmetic { op, kind },
        Form::Negate(kind) => Negate(kind),
        Form::Convert(from, to) => Convert { from, to },
        Form::Compare(kind, nan) => Compare { kind, nan },
        Form::If(condition, compared) => If { condition, operands: compared, target: operands.near_target(bci)? },
        Form::Goto => Goto(operands.near_target(bci)?),
        Form::FarGoto => Goto(operands.far_target(bci)?),
        Form::Jsr => Jsr(operands.near_target(bci)?),
        Form::FarJsr => Jsr(operands.far_target(bci)?),
        Form::Ret => Ret(operands.u8()?.into()),
        Form::Switch => {
            let (switch, next) = decode_switch(bytecode, bci)?;
            operands.next = next;
            Switch(switch)
        }
        Form::Return(kind) => Return(kind),
        Form::GetStatic => GetStatic(operands.u16()?),
        Form::PutStatic => PutStatic(operands.u16()?),
        Form::GetField => GetField(operands.u16()?),
        Form::PutField => PutField(operands.u16()?),
        Form::Invoke(kind) => Invoke { kind, index: operands.u16()? },
        Form::PaddedInvoke(kind) => {
            let [high, low, _, _] = operands.array()?;
            Invoke { kind, index: u16::from_be_bytes([high, low]) }
        }
        Form::New => New(operands.u16()?),
        Form::NewArray => NewArray(Kind::from_array_type(operands.u8()?).ok_or(DecodeError::IllegalArrayType)?),
        Form::NewReferenceArray => NewReferenceArray(operands.u16()?),
        Form::NewMultiArray => NewMultiArray { index: operands.u16()?, dimensions: operands.u8()? },
        Form::ArrayLength => ArrayLength,
        Form::Throw => Throw,
        Form::CheckCast => CheckCast(operands.u16()?),
        Form::InstanceOf => InstanceOf(operands.u16()?),
        Form::MonitorEnter => MonitorEnter,
        Form::MonitorExit => MonitorExit,
        Form::Wide => match FORMS[usize::from(operands.u8()?)] {
            Form::Load(kind) => Load { kind, local: operands.u16()? },
            Form::Store(kind) => Store { kind, local: operands.u16()? },
            Form::Increment => Increment { local: operands.u16()?, delta: operands.u16()? as i16 },
            Form::Ret => Ret(operands.u16()?),
            _ => return Err(DecodeError::IllegalWide),
        },
    };
    Ok((instruction, operands.next))
}

fn decode_switch(bytecode: &[u8], bci: usize) -> Result<(Switch<'_>, usize), DecodeError> {
    let mut reader = Reader::new(bytecode);
    reader.bytes((bci + 1).next_multiple_of(4))?;
    let default = target(bytecode, bci, reader.u32()? as i32)?;
    let first = reader.u32()? as i32;
    let (low, word_count) = if bytecode[bci] == TABLESWITCH {
        let last_case = i64::from(reader.u32()? as i32) - i64::from(first);
        (Some(first), usize::try_from(last_case).map(|last_case| last_case + 1))
    } else {
        (None, usize::try_from(first).map(|pairs| pairs * 2))
    };
    let words = reader.bytes(word_count.map_err(|_| DecodeError::IllegalSwitch)? * 4)?.as_chunks().0;
    let switch = Switch { words, bci: bci as u32, default: default as u32, low };
    if switch.cases().any(|(_, target)| target >= bytecode.len()) {
        return Err(DecodeError::TargetOutOfRange);
    }
    Ok((switch, bytecode.len() - reader.rest.len()))
}

/// The length of the instruction at `bci`. Operands are checked only where the length depends on them.
#[inline]
pub fn instruction_length(bytecode: &[u8], bci: usize) -> Result<usize, DecodeError> {
    #[cold]
    fn variable_length(bytecode: &[u8], bci: usize) -> Result<usize, DecodeError> {
        Ok(decode(bytecode, bci)?.1 - bci)
    }
    match LENGTHS[usize::from(*bytecode.get(bci).ok_or(Truncated)?)] {
        0 => variable_length(bytecode, bci),
        length => Ok(length.into()),
    }
}

/// Each instruction of `bytecode` with its position. The iterator ends after an error.
#[inline]
pub fn instructions(bytecode: &[u8]) -> Instructions<'_> {
    Instructions { bytecode, bci: 0 }
}

#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    bytecode: &'a [u8],
    bci: usize,
}

impl Instructions<'_> {
    /// The position of the instruction that comes next.
    #[inline]
    pub fn bci(&self) -> usize {
        self.bci
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Result<(usize, Instruction<'a>), DecodeError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let bci = self.bci;
        if bci >= self.bytecode.len() {
            return None;
        }
        let decoded = decode(self.bytecode, bci);
        self.bci = decoded.map_or(self.bytecode.len(), |(_, next)| next);
        Some(decoded.map(|(instruction, _)| (bci, instruction)))
    }
}
