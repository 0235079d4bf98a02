//! The baseline compiler with no VM: its listings, its tables and its answers to nonsense.

mod listings;
mod nonsense;
mod tables;

use dewar_baseline::{CompileError, Compiler};
use dewar_classfile::builder::{ClassBuilder, CodeBuilder};
use dewar_classfile::{AccessFlags, ClassFile, ParseOptions};
use dewar_host::baseline::{BaselineCode, Variant};

const VARIANTS: [Variant; 3] = [Variant::Cold, Variant::Profiling, Variant::Resumable];

/// A class with one method.
struct Subject(Vec<u8>);

impl Subject {
    fn new(flags: AccessFlags, descriptor: &str, body: impl FnOnce(&mut ClassBuilder) -> CodeBuilder) -> Subject {
        let mut class = ClassBuilder::new("Subject");
        let code = body(&mut class);
        class.method(flags, "method", descriptor).code(code);
        Subject(class.build())
    }

    fn of_static(descriptor: &str, max_stack: u16, max_locals: u16, bytecode: &[u8]) -> Subject {
        Subject::new(AccessFlags::STATIC, descriptor, |_| CodeBuilder::new(max_stack, max_locals, bytecode))
    }

    fn class(&self) -> ClassFile<'_> {
        ClassFile::parse(&self.0, ParseOptions::default()).unwrap()
    }

    fn compile_with(&self, compiler: &mut Compiler, variant: Variant) -> Result<BaselineCode, CompileError> {
        let class = self.class();
        compiler.compile(&class, &class.methods()[0], variant)
    }

    fn compile(&self, variant: Variant) -> BaselineCode {
        self.compile_with(&mut Compiler::new(), variant).unwrap()
    }
}

/// The operand byte of a constant in a small pool.
fn low(index: u16) -> u8 {
    index.try_into().unwrap()
}
