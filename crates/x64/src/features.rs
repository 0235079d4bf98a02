//! The instruction-set extensions that generated code may use.

/// Where floating-point operations run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FloatUnit {
    #[default]
    Sse2,
    X87,
}

/// Extensions beyond SSE2, which every x86-64 processor has, and choices among what they all have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CpuFeatures {
    pub sse4_1: bool,
    pub popcnt: bool,
    pub lzcnt: bool,
    pub bmi1: bool,
    pub bmi2: bool,
    pub avx: bool,
    pub avx2: bool,
    pub fma: bool,
    /// Without conditional moves, minima, maxima and selects compare and branch.
    pub cmov: bool,
    pub float_unit: FloatUnit,
}

impl Default for CpuFeatures {
    fn default() -> CpuFeatures {
        CpuFeatures::SSE2
    }
}

impl CpuFeatures {
    /// The floor: no extension at all.
    pub const SSE2: CpuFeatures = CpuFeatures::all(false);
    /// Every extension that the assembler knows.
    pub const ALL: CpuFeatures = CpuFeatures::all(true);
    /// The floor, with floating point on the x87 unit.
    pub const X87: CpuFeatures = CpuFeatures { float_unit: FloatUnit::X87, ..CpuFeatures::SSE2 };

    const fn all(on: bool) -> CpuFeatures {
        CpuFeatures {
            sse4_1: on,
            popcnt: on,
            lzcnt: on,
            bmi1: on,
            bmi2: on,
            avx: on,
            avx2: on,
            fma: on,
            cmov: true,
            float_unit: FloatUnit::Sse2,
        }
    }

    /// What this processor and its operating system support.
    pub fn detect() -> CpuFeatures {
        CpuFeatures {
            sse4_1: is_x86_feature_detected!("sse4.1"),
            popcnt: is_x86_feature_detected!("popcnt"),
            lzcnt: is_x86_feature_detected!("lzcnt"),
            bmi1: is_x86_feature_detected!("bmi1"),
            bmi2: is_x86_feature_detected!("bmi2"),
            avx: is_x86_feature_detected!("avx"),
            avx2: is_x86_feature_detected!("avx2"),
            fma: is_x86_feature_detected!("fma"),
            ..CpuFeatures::SSE2
        }
    }
}
