//! A method's code as a class file of its own.
//!
//! HotSpot keeps no class files, and has rewritten the indices in its bytecode. The optimizer reads names and numbers
//! from a constant pool, so each method gets one that holds just what it uses.

use std::sync::Arc;

use dewar_classfile::builder::{ClassBuilder, CodeBuilder, items};
use dewar_classfile::opcodes::*;
use dewar_classfile::{AccessFlags, ClassFile, Code, Constant, FieldType, ParseOptions, instruction_length};
use dewar_host::{MethodId, Value};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::java::Argument::{self, Int};
use crate::java::{Java, value_of};

/// Bodies are kept between compilations, and all are dropped when there are this many.
const MAX_KEPT: usize = 10_000;

self_cell::self_cell! {
    struct Parsed {
        owner: Vec<u8>,
        #[covariant]
        dependent: ClassFile,
    }
}

/// How HotSpot names an instruction's constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub opcode: u8,
    pub index: u32,
}

impl Operand {
    fn at(bytecode: &[u8], bci: usize) -> Option<Operand> {
        let (&opcode, rest) = bytecode.get(bci..)?.split_first()?;
        let width = match opcode {
            LDC => 1,
            INVOKEDYNAMIC => 4,
            LDC_W
            | LDC2_W
            | GETSTATIC..=INVOKEINTERFACE
            | NEW
            | ANEWARRAY
            | CHECKCAST
            | INSTANCEOF
            | MULTIANEWARRAY => 2,
            _ => return None,
        };
        Some(Operand { opcode, index: rest.get(..width)?.iter().fold(0, |index, &byte| index << 8 | u32::from(byte)) })
    }

    pub fn arguments(self, method: MethodId) -> [Argument<'static>; 3] {
        [Int(method.0 as i32), Int(self.opcode.into()), Int(self.index as i32)]
    }
}

pub struct Body {
    parsed: Parsed,
    /// As HotSpot has it.
    original: Vec<u8>,
    /// For the class constants and the loadable ones.
    operands: FxHashMap<u16, Operand>,
}

impl Body {
    pub fn of(java: &Java, method: MethodId, serial: u32, with_lines: bool) -> Arc<Body> {
        static KEPT: Mutex<FxHashMap<u32, Arc<Body>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
        if let Some(body) = KEPT.lock().get(&serial) {
            return body.clone();
        }
        let mut writer = Writer { java, method, class: ClassBuilder::new("Body"), operands: FxHashMap::default() };
        let original = java.bytes("bytecode", &[Int(method.0 as i32)]).unwrap_or_default();
        let Some(()) = writer.add_method(&original, with_lines) else { return Body::empty() };
        let body = Arc::new(Body::new(&writer.class, original, writer.operands));
        let mut kept = KEPT.lock();
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        kept.entry(serial).or_insert(body).clone()
    }

    /// For a method with no code.
    pub fn empty() -> Arc<Body> {
        static EMPTY: std::sync::OnceLock<Arc<Body>> = std::sync::OnceLock::new();
        EMPTY.get_or_init(|| Arc::new(Body::new(&ClassBuilder::new("Body"), Vec::new(), FxHashMap::default()))).clone()
    }

    fn new(class: &ClassBuilder, original: Vec<u8>, operands: FxHashMap<u16, Operand>) -> Body {
        let options = ParseOptions { trusted: true, enable_preview: false };
        let parsed =
            Parsed::new(class.build(), |bytes| ClassFile::parse(bytes, options).expect("the file was just built"));
        Body { parsed, original, operands }
    }

    pub fn file(&self) -> &ClassFile<'_> {
        self.parsed.borrow_dependent()
    }

    pub fn code(&self) -> Option<Code<'_>> {
        self.file().code(self.file().methods().first()?)
    }

    pub fn operand_at(&self, bci: u16) -> Option<Operand> {
        Operand::at(&self.original, bci.into())
    }

    pub fn operand_of(&self, constant: u16) -> Option<Operand> {
        self.operands.get(&constant).copied()
    }
}

struct Writer<'a> {
    java: &'a Java,
    method: MethodId,
    class: ClassBuilder,
    operands: FxHashMap<u16, Operand>,
}

impl Writer<'_> {
    /// Fails if the constants do not fit their instructions.
    fn add_method(&mut self, original: &[u8], with_lines: bool) -> Option<()> {
        let after =
            |&bci: &usize| Some(bci + instruction_length(original, bci).ok()?).filter(|&next| next < original.len());
        let starts = std::iter::successors((!original.is_empty()).then_some(0), after);
        let mut uses: Vec<_> = starts.filter_map(|bci| Some((bci, Operand::at(original, bci)?))).collect();
        // Those with a one-byte index go first.
        uses.sort_by_key(|(_, operand)| operand.opcode != LDC);
        let (mut bytecode, mut indices) = (original.to_vec(), FxHashMap::default());
        for (bci, operand) in uses {
            let index = *indices.entry(operand).or_insert_with(|| self.constant(operand));
            let [high, low] = index.to_be_bytes();
            match operand.opcode {
                LDC => bytecode[bci + 1] = u8::try_from(index).ok()?,
                INVOKEDYNAMIC => bytecode[bci + 1..][..4].copy_from_slice(&[high, low, 0, 0]),
                _ => bytecode[bci + 1..][..2].copy_from_slice(&[high, low]),
            }
        }
        let method = [Int(self.method.0 as i32)];
        let words = self.java.words("describeCode", &method).filter(|_| !original.is_empty())?;
        let mut code = CodeBuilder::new(words[0] as u16, words[1] as u16, &bytecode);
        for &[start, end, handler, index, name] in words[2..].as_chunks().0 {
            let operand = Operand { opcode: CHECKCAST, index: index as u32 };
            let catch_type = if name < 0 { 0 } else { self.class_constant(operand, name) };
            code = code.handler(start as u16, end as u16, handler as u16, catch_type);
        }
        if let Some(words) = with_lines.then(|| self.java.words("describeSource", &method)).flatten() {
            let rows = words[1..].iter().map(|&number| number as u16);
            let table: Vec<u16> = [words.len() as u16 / 2].into_iter().chain(rows).collect();
            code = code.attribute("LineNumberTable", &items(&table));
            if words[0] >= 0 {
                let file = self.text(words[0]);
                self.class.attribute("SourceFile", &items(&[file]));
            }
        }
        self.class.method(AccessFlags::STATIC, "body", "()V").code(code);
        Some(())
    }

    fn text(&mut self, id: i64) -> u16 {
        self.class.constant(Constant::Utf8(&self.java.text(id)))
    }

    fn class_constant(&mut self, operand: Operand, name: i64) -> u16 {
        let descriptor = self.java.text(name);
        let name = self.class.constant(Constant::Utf8(FieldType(&descriptor).class_name().unwrap_or_default()));
        let index = self.class.constant(Constant::Class(name));
        self.operands.insert(index, operand);
        index
    }

    fn named_class(&mut self, operand: Operand) -> u16 {
        self.class_constant(operand, self.java.number("className", &operand.arguments(self.method)))
    }

    fn name_and_type(&mut self, operand: Operand) -> u16 {
        let texts = self.java.words("memberName", &operand.arguments(self.method)).expect("a member has a name");
        let (name, descriptor) = (self.text(texts[0]), self.text(texts[1]));
        self.class.constant(Constant::NameAndType { name, descriptor })
    }

    fn constant(&mut self, operand: Operand) -> u16 {
        let constant = match operand.opcode {
            LDC | LDC_W | LDC2_W => return self.loadable(operand),
            GETSTATIC..=PUTFIELD => {
                Constant::Fieldref { class: self.named_class(operand), name_and_type: self.name_and_type(operand) }
            }
            INVOKEVIRTUAL..=INVOKEINTERFACE => {
                Constant::Methodref { class: self.named_class(operand), name_and_type: self.name_and_type(operand) }
            }
            INVOKEDYNAMIC => Constant::InvokeDynamic { bootstrap: 0, name_and_type: self.name_and_type(operand) },
            _ => return self.named_class(operand),
        };
        self.class.constant(constant)
    }

    /// A number, or else a nameless constant that takes one entry and that the optimizer must ask about.
    fn loadable(&mut self, operand: Operand) -> u16 {
        let [method, _, index] = operand.arguments(self.method);
        let constant = match self.java.words("resolvedConstant", &[method, index]).as_deref().map(value_of) {
            Some(Value::Int(value)) => Constant::Integer(value),
            Some(Value::Long(value)) => Constant::Long(value),
            Some(Value::Float(bits)) => Constant::Float(f32::from_bits(bits)),
            Some(Value::Double(bits)) => Constant::Double(f64::from_bits(bits)),
            _ => {
                let descriptor = if operand.opcode == LDC2_W { "J" } else { "Ljava/lang/Object;" };
                let name_and_type = self.class.name_and_type("constant", descriptor);
                Constant::Dynamic { bootstrap: operand.index as u16, name_and_type }
            }
        };
        let index = self.class.constant(constant);
        self.operands.insert(index, operand);
        index
    }
}
