//! What all compilations in one HotSpot share.

use dewar_host::Abi;
use dewar_x64::CpuFeatures;

use crate::config::{Config, abi};
use crate::java::Java;
use crate::routines::Routines;
use crate::stubs::Stubs;

pub struct Vm {
    pub config: Config,
    pub abi: Abi,
    pub cpu: CpuFeatures,
    pub stubs: Stubs,
    pub routines: Routines,
}

impl Vm {
    pub fn new(java: &Java) -> Vm {
        let config = Config::read(java);
        let abi = abi(java, &config);
        let (found, avx) = (CpuFeatures::detect(), java.setting("UseAVX"));
        let cpu = if avx == 0 { CpuFeatures::SSE2 } else { CpuFeatures { avx2: found.avx2 && avx > 1, ..found } };
        Vm { stubs: Stubs::install(java, &config, &abi), routines: Routines::new(java), config, abi, cpu }
    }
}
