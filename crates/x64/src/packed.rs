//! Instructions on whole vectors: SSE2's on 128 bits, and AVX2's on 256.

use crate::encode::{Bytes, Opcode, Vex};
use crate::{Assembler, Mem, Xmm, XmmOrMem};

/// Which instruction set vector code is written in. After `Avx2` code, [`Assembler::vzeroupper`] must come before any
/// SSE instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Sse2,
    Avx2,
}

impl VectorUnit {
    pub const fn bytes(self) -> u8 {
        match self {
            VectorUnit::Sse2 => 16,
            VectorUnit::Avx2 => 32,
        }
    }
}

/// The immediates of `cmpps` and `cmppd`. NaN makes those up to `LessOrEqual` false, and the rest true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Equal,
    Less,
    LessOrEqual,
    Unordered,
    NotEqual,
    NotLess,
    NotLessOrEqual,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Binary,
    /// Binary, on the lowest lane.
    Scalar,
    /// Binary, with an immediate.
    Compare,
    Unary,
    /// Unary, with an immediate.
    Shuffle,
    /// A shuffle whose destination is in ModRM's r/m field.
    Extract,
    /// By an immediate; holds the opcode extension.
    Shift(u8),
}

macro_rules! packed {
    ($($unit:ident $form:ident $(($extension:literal))?: $($name:ident $prefix:literal $code:literal),*;)*) => {
        /// Named as in the manual, without AVX's `v`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Packed { $($($name,)*)* }

        impl Packed {
            pub const ALL: &[Packed] = &[$($(Packed::$name,)*)*];

            fn opcode(self) -> (u8, u32) {
                match self { $($(Packed::$name => ($prefix, $code),)*)* }
            }

            fn class(self) -> (VectorUnit, Form) {
                match self { $($(Packed::$name)|* => (VectorUnit::$unit, Form::$form $(($extension))?),)* }
            }
        }
    };
}

packed! {
    Sse2 Binary: Paddb 0x66 0x0ffc, Paddw 0x66 0x0ffd, Paddd 0x66 0x0ffe, Paddq 0x66 0x0fd4;
    Sse2 Binary: Psubb 0x66 0x0ff8, Psubw 0x66 0x0ff9, Psubd 0x66 0x0ffa, Psubq 0x66 0x0ffb;
    Sse2 Binary: Pmullw 0x66 0x0fd5, Pmuludq 0x66 0x0ff4, Pand 0x66 0x0fdb, Por 0x66 0x0feb, Pxor 0x66 0x0fef;
    Sse2 Binary: Pcmpgtb 0x66 0x0f64, Pcmpgtw 0x66 0x0f65, Pcmpgtd 0x66 0x0f66, Pcmpeqd 0x66 0x0f76;
    Sse2 Binary: Punpcklbw 0x66 0x0f60, Punpcklwd 0x66 0x0f61, Punpckldq 0x66 0x0f62, Punpcklqdq 0x66 0x0f6c;
    Sse2 Binary: Packuswb 0x66 0x0f67, Packssdw 0x66 0x0f6b;
    Sse2 Binary: Addps 0 0x0f58, Subps 0 0x0f5c, Mulps 0 0x0f59, Divps 0 0x0f5e, Minps 0 0x0f5d, Maxps 0 0x0f5f;
    Sse2 Binary: Addpd 0x66 0x0f58, Subpd 0x66 0x0f5c, Mulpd 0x66 0x0f59, Divpd 0x66 0x0f5e;
    Sse2 Binary: Minpd 0x66 0x0f5d, Maxpd 0x66 0x0f5f;
    Sse2 Scalar: Addss 0xf3 0x0f58, Addsd 0xf2 0x0f58;
    Sse2 Compare: Cmpps 0 0x0fc2, Cmppd 0x66 0x0fc2;
    Sse2 Unary: Movaps 0 0x0f28, Sqrtps 0 0x0f51, Sqrtpd 0x66 0x0f51;
    Sse2 Unary: Cvtdq2ps 0 0x0f5b, Cvtdq2pd 0xf3 0x0fe6, Cvtps2pd 0 0x0f5a, Cvtpd2ps 0x66 0x0f5a;
    Sse2 Unary: Cvttps2dq 0xf3 0x0f5b, Cvttpd2dq 0x66 0x0fe6;
    Sse2 Shuffle: Pshufd 0x66 0x0f70;
    Sse2 Shift(2): Psrlw 0x66 0x0f71, Psrld 0x66 0x0f72, Psrlq 0x66 0x0f73;
    Sse2 Shift(4): Psraw 0x66 0x0f71, Psrad 0x66 0x0f72;
    Sse2 Shift(6): Psllw 0x66 0x0f71, Pslld 0x66 0x0f72, Psllq 0x66 0x0f73;
    Avx2 Binary: Pmulld 0x66 0x0f3840, Pminsd 0x66 0x0f3839, Pmaxsd 0x66 0x0f383d;
    Avx2 Binary: Pcmpeqq 0x66 0x0f3829, Pcmpgtq 0x66 0x0f3837;
    Avx2 Binary: Psllvd 0x66 0x0f3847, Psrlvd 0x66 0x0f3845, Psravd 0x66 0x0f3846;
    Avx2 Binary: Psllvq 0x66 0x0f3847, Psrlvq 0x66 0x0f3845;
    Avx2 Binary: Fmadd231ps 0x66 0x0f38b8, Fmadd231pd 0x66 0x0f38b8;
    Avx2 Unary: Pmovsxbw 0x66 0x0f3820, Pmovsxbd 0x66 0x0f3821, Pmovsxwd 0x66 0x0f3823, Pmovsxdq 0x66 0x0f3825;
    Avx2 Unary: Pmovzxbw 0x66 0x0f3830, Pmovzxbd 0x66 0x0f3831, Pmovzxwd 0x66 0x0f3833, Pmovzxdq 0x66 0x0f3835;
    Avx2 Unary: Pbroadcastq 0x66 0x0f3859;
    Avx2 Shuffle: Permq 0x66 0x0f3a00, Roundps 0x66 0x0f3a08, Roundpd 0x66 0x0f3a09;
    Avx2 Extract: Extracti128 0x66 0x0f3a39;
}

impl Packed {
    pub fn is_in(self, unit: VectorUnit) -> bool {
        unit == VectorUnit::Avx2 || self.class().0 == VectorUnit::Sse2
    }

    pub fn is_binary(self) -> bool {
        matches!(self.class().1, Form::Binary | Form::Scalar | Form::Compare)
    }

    /// These add to their destination, and need FMA as well as AVX2.
    pub fn reads_destination(self) -> bool {
        matches!(self, Packed::Fmadd231ps | Packed::Fmadd231pd)
    }

    pub fn takes_immediate(self) -> bool {
        !matches!(self.class().1, Form::Binary | Form::Scalar | Form::Unary)
    }
}

impl Assembler {
    /// `dst = a op b`, or `dst = op a`, ignoring what the operation does not take. SSE2 has two operands, so it may
    /// first copy `a` to `dst`, which must then not be `b`.
    pub fn packed(&mut self, unit: VectorUnit, op: Packed, [dst, a, b]: [Xmm; 3], immediate: u8) {
        debug_assert!(op.is_in(unit));
        let ((prefix, code), (_, form)) = (op.opcode(), op.class());
        let immediate = if op.takes_immediate() { Bytes::one(immediate) } else { Bytes::NONE };
        let (reg, second, rm) = match form {
            Form::Binary | Form::Scalar | Form::Compare => (dst as u8, a as u8, b),
            Form::Unary | Form::Shuffle => (dst as u8, 0, a),
            Form::Extract => (a as u8, 0, dst),
            Form::Shift(extension) => (extension, dst as u8, if unit == VectorUnit::Sse2 { dst } else { a }),
        };
        if unit == VectorUnit::Avx2 {
            let vex = Vex {
                prefix,
                code,
                wide: matches!(op, Packed::Permq | Packed::Psllvq | Packed::Psrlvq | Packed::Fmadd231pd),
            };
            return self.emit_vex_sized(vex, form != Form::Scalar, reg, second, XmmOrMem::Xmm(rm), immediate);
        }
        if dst != a && !matches!(form, Form::Unary | Form::Shuffle) {
            debug_assert!(dst != b || !op.is_binary());
            self.packed(unit, Packed::Movaps, [dst, a, a], 0);
        }
        self.emit(Opcode::new(code).prefix(prefix), reg, XmmOrMem::Xmm(rm), immediate);
    }

    /// Loads 4, 8, 16 or 32 bytes at any alignment, and zeroes the rest of the vector.
    pub fn load_vector(&mut self, unit: VectorUnit, bytes: u8, dst: Xmm, src: Mem) {
        self.move_vector(unit, bytes, 0x0f10, dst, src);
    }

    /// Stores the low 4, 8, 16 or 32 bytes at any alignment.
    pub fn store_vector(&mut self, unit: VectorUnit, bytes: u8, dst: Mem, src: Xmm) {
        self.move_vector(unit, bytes, 0x0f11, src, dst);
    }

    fn move_vector(&mut self, unit: VectorUnit, bytes: u8, code: u32, register: Xmm, mem: Mem) {
        let prefix = match bytes {
            4 => 0xf3,
            8 => 0xf2,
            _ => 0,
        };
        let (reg, rm) = (register as u8, XmmOrMem::Mem(mem));
        match unit {
            VectorUnit::Sse2 => self.emit(Opcode::new(code).prefix(prefix), reg, rm, Bytes::NONE),
            VectorUnit::Avx2 => {
                self.emit_vex_sized(Vex { prefix, code, wide: false }, bytes == 32, reg, 0, rm, Bytes::NONE);
            }
        }
    }

    pub fn vzeroupper(&mut self) {
        self.data(&[0xc5, 0xf8, 0x77]);
    }
}
