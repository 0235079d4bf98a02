//! The stubs between Java and C. For the foreign function API, the JDK decides where C wants each value.

mod downcalls;
mod jni;
mod transitions;
mod upcalls;

use dewar_classfile::Kind;
use dewar_x64::Size::Qword;
use dewar_x64::{Assembler, Gpr, Mem, Precision, Xmm};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::memory::code_space;

pub use downcalls::downcall_stub;
pub(super) use jni::jni_stub;
pub use upcalls::{free_upcall_stub, upcall_stub};

/// Where a value is on C's side of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CPlace {
    /// By register number.
    Integer(u8),
    Float(u8),
    /// An offset among the stack arguments.
    Stack(i32),
    /// The function's address. This and the next two are the stub's own arguments.
    Target,
    /// The address of a buffer for a result that takes two registers.
    ReturnBuffer,
    /// Where to store `errno`.
    CapturedState,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CSignature {
    /// A reference takes two Java arguments: an array or null, and an offset from it.
    pub arguments: Vec<(Kind, CPlace)>,
    pub results: Vec<CPlace>,
}

impl CSignature {
    fn has(&self, place: CPlace) -> bool {
        self.arguments.iter().any(|argument| argument.1 == place)
    }

    /// Each result's register, and its place in the return buffer, if there is one.
    fn buffered_results(&self, buffer: Mem) -> impl Iterator<Item = (CPlace, Mem)> {
        self.results.iter().filter(|_| self.has(CPlace::ReturnBuffer)).scan(0, move |offset, &register| {
            let cell = buffer.offset(*offset);
            *offset += if matches!(register, CPlace::Float(_)) { 16 } else { 8 };
            Some((register, cell))
        })
    }
}

impl CPlace {
    fn load(self, asm: &mut Assembler, cell: Mem) {
        match self {
            Self::Integer(number) => asm.mov(Qword, Gpr::ALL[usize::from(number)], cell),
            Self::Float(number) => asm.float_mov(Precision::Double, Xmm::ALL[usize::from(number)], cell),
            _ => unreachable!("not a register"),
        }
    }

    fn store(self, asm: &mut Assembler, cell: Mem) {
        match self {
            Self::Integer(number) => asm.store(Qword, cell, Gpr::ALL[usize::from(number)]),
            Self::Float(number) => asm.float_store(Precision::Double, cell, Xmm::ALL[usize::from(number)]),
            _ => unreachable!("not a register"),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Stub {
    Down { signature: CSignature, is_critical: bool },
    Up(CSignature),
    Jni(jni::Signature),
}

/// Stubs are never freed, so each is assembled once. `None` if there is no room for it.
fn shared_stub(stub: Stub) -> Option<usize> {
    static STUBS: Mutex<FxHashMap<Stub, usize>> = Mutex::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));
    let mut stubs = STUBS.lock();
    if let Some(&code) = stubs.get(&stub) {
        return Some(code);
    }
    let asm = &mut Assembler::new();
    match &stub {
        Stub::Down { signature, is_critical } => downcalls::assemble(asm, signature, *is_critical),
        Stub::Up(signature) => upcalls::assemble(asm, signature),
        Stub::Jni(signature) => jni::assemble(asm, signature),
    }
    code_space::BASELINE.try_install(asm.finish()).inspect(|&code| _ = stubs.insert(stub, code))
}
