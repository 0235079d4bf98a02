//! Turns text into class files. They are of version 49, which needs no stack maps and allows subroutines.
//!
//! The text is words: instructions with their operands, and these.
//!
//! | Words | Meaning |
//! |---|---|
//! | `.class name super`, `.interface name`, `.implements name`, `.field flags name type` | As in a class file |
//! | `.method flags name descriptor $a $b`, `.abstract name descriptor` | A method, with names for its parameters |
//! | `(`, `)` | A scope. Labels and variables are those of the nearest scope that has them |
//! | `@name:`, `@name` | A label, and a use of it |
//! | `istore +$name`, `.skip 3` | A store that declares a variable, and slots with no name |
//! | `.catch class @from @to @handler` | A handler. The class may be `any` |
//! | `int 1`, `long 1`, `float 1`, `double 1`, `string word`, `class name` | Push a constant |
//! | `tableswitch 0 @a @b default @c`, `lookupswitch 3 @a 9 @b default @c` | Switches |
//! | `getfield Class.name:I`, `invokestatic Class.name(I)V` | Members |

use std::collections::HashMap;
use std::iter::Peekable;
use std::str::FromStr;
use std::sync::LazyLock;

use dewar_classfile::builder::{ClassBuilder, CodeBuilder, items};
use dewar_classfile::opcodes::*;
use dewar_classfile::{AccessFlags, Constant, MethodDescriptor};

const VERSION: u16 = 49;
const MAX_STACK: u16 = 64;
const ARRAY_TYPES: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

static OPCODES: LazyLock<HashMap<&str, u8>> =
    LazyLock::new(|| (0..=JSR_W).map(|opcode| (opcode_name(opcode), opcode)).collect());

/// Each word has the number of its line.
struct Words<'a>(Peekable<Box<dyn Iterator<Item = (u16, &'a str)> + 'a>>);

impl<'a> Words<'a> {
    fn next(&mut self) -> &'a str {
        self.0.next().expect("an operand follows").1
    }

    fn next_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        self.0.next_if(|(_, word)| is_wanted(word)).map(|(_, word)| word)
    }

    fn number<T: FromStr>(&mut self) -> T {
        let word = self.next();
        word.parse().unwrap_or_else(|_| panic!("{word} is not a number that fits"))
    }

    fn flags(&mut self) -> AccessFlags {
        let flag = |name: &str| AccessFlags::from_name(&name.to_uppercase()).expect("a flag's name");
        self.next().split(',').map(flag).collect()
    }
}

/// Each class's name and bytes. Panics if the text is malformed.
pub fn assemble(text: &str) -> Vec<(String, Vec<u8>)> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.starts_with('#'));
    let words =
        lines.flat_map(|(number, line): (u32, _)| line.split_whitespace().map(move |word| (number as u16, word)));
    let words = &mut Words((Box::new(words) as Box<dyn Iterator<Item = _>>).peekable());
    let mut classes: Vec<(&str, ClassBuilder)> = Vec::new();
    while let Some(directive) = words.next_if(|_| true) {
        if matches!(directive, ".class" | ".interface") {
            let name = words.next();
            classes.push((name, ClassBuilder::new(name)));
        }
        let (_, class) = classes.last_mut().expect("a class comes first");
        match directive {
            ".class" => _ = class.version(VERSION, 0).extends(Some(words.next())),
            ".interface" => {
                class.version(VERSION, 0).flags(AccessFlags::PUBLIC | AccessFlags::INTERFACE | AccessFlags::ABSTRACT);
            }
            ".implements" => _ = class.implements(words.next()),
            ".field" => _ = class.field(words.flags(), words.next(), words.next()),
            ".abstract" => _ = class.method(AccessFlags::PUBLIC | AccessFlags::ABSTRACT, words.next(), words.next()),
            ".method" => {
                let (flags, name, descriptor) = (words.flags(), words.next(), words.next());
                let code = Method::new(class, words, flags, descriptor).assemble();
                class.method(flags, name, descriptor).code(code);
            }
            _ => panic!("{directive} is not a directive"),
        }
    }
    classes.into_iter().map(|(name, class)| (name.into(), class.build())).collect()
}

fn parameter_slots(descriptor: &str) -> impl Iterator<Item = u16> {
    MethodDescriptor(descriptor.as_bytes()).parameters().map(|parameter| parameter.kind().slots() as u16)
}

#[derive(Default)]
struct Scope<'a> {
    parent: Option<usize>,
    next_slot: u16,
    variables: HashMap<&'a str, u16>,
    labels: HashMap<&'a str, u16>,
}

/// A label's name, and the scope in which it is used.
type Label<'a> = (&'a str, usize);

struct Jump<'a> {
    target: Label<'a>,
    instruction: usize,
    operand: std::ops::Range<usize>,
}

struct Method<'a, 'b> {
    class: &'b mut ClassBuilder,
    words: &'b mut Words<'a>,
    code: Vec<u8>,
    scopes: Vec<Scope<'a>>,
    scope: usize,
    max_locals: u16,
    jumps: Vec<Jump<'a>>,
    handlers: Vec<(u16, [Label<'a>; 3])>,
}

impl<'a, 'b> Method<'a, 'b> {
    fn new(class: &'b mut ClassBuilder, words: &'b mut Words<'a>, flags: AccessFlags, descriptor: &str) -> Self {
        let scopes = vec![Scope::default()];
        let mut method =
            Method { class, words, code: vec![], scopes, scope: 0, max_locals: 0, jumps: vec![], handlers: vec![] };
        for slots in (!flags.is_static()).then_some(1).into_iter().chain(parameter_slots(descriptor)) {
            let name = method.words.next();
            method.declare(name, slots);
        }
        method
    }

    fn assemble(mut self) -> CodeBuilder {
        let mut lines: Vec<[u16; 2]> = Vec::new();
        let is_code = |word: &str| !matches!(word, ".class" | ".interface" | ".method");
        while let Some((line, word)) = self.words.0.next_if(|(_, word)| is_code(word)) {
            let start = self.code.len();
            self.word(word);
            if self.code.len() > start && lines.last().is_none_or(|last| last[1] != line) {
                lines.push([start as u16, line]);
            }
        }
        for Jump { target, instruction, operand } in std::mem::take(&mut self.jumps) {
            let distance = i32::from(self.position(target)) - instruction as i32;
            assert!(operand.len() == 4 || i16::try_from(distance).is_ok(), "{} is too far", target.0);
            self.code[operand.clone()].copy_from_slice(&distance.to_be_bytes()[4 - operand.len()..]);
        }
        let lines = [items(&[lines.len() as u16]), items(lines.as_flattened())].concat();
        let code = CodeBuilder::new(MAX_STACK, self.max_locals, &self.code).attribute("LineNumberTable", &lines);
        self.handlers.iter().fold(code, |code, (class, labels)| {
            let [from, to, handler] = labels.map(|label| self.position(label));
            code.handler(from, to, handler, *class)
        })
    }

    fn find(&self, scope: usize, name: &str, within: impl Fn(&Scope) -> Option<u16>) -> u16 {
        let mut outward = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        outward.find_map(|scope| within(&self.scopes[scope])).unwrap_or_else(|| panic!("{name} is not declared"))
    }

    fn position(&self, (name, scope): Label) -> u16 {
        self.find(scope, name, |scope| scope.labels.get(name).copied())
    }

    fn declare(&mut self, name: &'a str, slots: u16) {
        let scope = &mut self.scopes[self.scope];
        scope.variables.insert(name, scope.next_slot);
        scope.next_slot += slots;
        self.max_locals = self.max_locals.max(scope.next_slot);
    }

    fn variable(&mut self, slots: u16) -> u16 {
        let word = self.words.next();
        let name = word.strip_prefix('+').inspect(|name| self.declare(name, slots)).unwrap_or(word);
        self.find(self.scope, name, |scope| scope.variables.get(name).copied())
    }

    fn emit(&mut self, opcode: u8, operands: &[u16]) {
        self.code.push(opcode);
        self.code.extend(items(operands));
    }

    fn word(&mut self, word: &'a str) {
        match word {
            "(" => {
                let next_slot = self.scopes[self.scope].next_slot;
                self.scopes.push(Scope { parent: Some(self.scope), next_slot, ..Scope::default() });
                self.scope = self.scopes.len() - 1;
            }
            ")" => self.scope = self.scopes[self.scope].parent.expect("a scope is open"),
            ".skip" => {
                let slots = self.words.number();
                self.declare("", slots);
            }
            ".catch" => {
                let class = Some(self.words.next()).filter(|&name| name != "any").map(|name| self.class.class(name));
                self.handlers.push((class.unwrap_or(0), [(); 3].map(|()| (self.words.next(), self.scope))));
            }
            "int" | "long" | "float" | "double" | "string" | "class" => self.constant(word),
            _ => match word.strip_suffix(':') {
                Some(label) => _ = self.scopes[self.scope].labels.insert(label, self.code.len() as u16),
                None => self.instruction(*OPCODES.get(word).unwrap_or_else(|| panic!("{word} is not an instruction"))),
            },
        }
    }

    fn constant(&mut self, kind: &str) {
        let constant = match kind {
            "int" => Constant::Integer(self.words.number()),
            "long" => Constant::Long(self.words.number()),
            "float" => Constant::Float(self.words.number()),
            "double" => Constant::Double(self.words.number()),
            "string" => Constant::String(self.class.utf8(self.words.next())),
            _ => Constant::Class(self.class.utf8(self.words.next())),
        };
        match constant {
            Constant::Integer(value @ -1..=5) => self.code.push(ICONST_0.wrapping_add(value as u8)),
            Constant::Integer(value @ -128..=127) => self.code.extend([BIPUSH, value as u8]),
            Constant::Integer(value @ -32768..=32767) => self.emit(SIPUSH, &[value as u16]),
            Constant::Long(value @ 0..=1) => self.code.push(LCONST_0 + value as u8),
            _ => match self.class.constant(constant) {
                index if matches!(kind, "long" | "double") => self.emit(LDC2_W, &[index]),
                index @ ..256 => self.code.extend([LDC, index as u8]),
                index => self.emit(LDC_W, &[index]),
            },
        }
    }

    fn instruction(&mut self, opcode: u8) {
        let start = self.code.len();
        match opcode {
            ILOAD..=ALOAD | ISTORE..=ASTORE | RET => {
                match (opcode, self.variable(1 + u16::from(matches!(opcode, LSTORE | DSTORE)))) {
                    (ILOAD..=ALOAD, slot @ ..4) => self.code.push(ILOAD_0 + 4 * (opcode - ILOAD) + slot as u8),
                    (ISTORE..=ASTORE, slot @ ..4) => self.code.push(ISTORE_0 + 4 * (opcode - ISTORE) + slot as u8),
                    (_, slot @ ..256) => self.code.extend([opcode, slot as u8]),
                    (_, slot) => self.code.extend([&[WIDE, opcode], &items(&[slot])[..]].concat()),
                }
            }
            IINC => match (self.variable(1), self.words.number::<i16>()) {
                (slot @ ..256, delta @ -128..=127) => self.code.extend([IINC, slot as u8, delta as u8]),
                (slot, delta) => self.code.extend([&[WIDE, IINC], &items(&[slot, delta as u16])[..]].concat()),
            },
            IFEQ..=JSR | IFNULL..=JSR_W => {
                self.code.push(opcode);
                let target = self.words.next();
                self.jump(start, target, if opcode >= GOTO_W { 4 } else { 2 });
            }
            TABLESWITCH | LOOKUPSWITCH => self.switch(opcode),
            GETSTATIC..=INVOKEINTERFACE => self.member(opcode),
            NEW | ANEWARRAY | CHECKCAST | INSTANCEOF | MULTIANEWARRAY => {
                let class = self.class.class(self.words.next());
                self.emit(opcode, &[class]);
                self.code.extend((opcode == MULTIANEWARRAY).then(|| self.words.number::<u8>()));
            }
            NEWARRAY => {
                let name = self.words.next();
                let index = ARRAY_TYPES.iter().position(|&known| known == name).expect("a primitive type");
                self.code.extend([opcode, 4 + index as u8]);
            }
            _ => self.code.push(opcode),
        }
    }

    fn jump(&mut self, instruction: usize, target: &'a str, width: usize) {
        let operand = self.code.len()..self.code.len() + width;
        self.code.resize(operand.end, 0);
        self.jumps.push(Jump { target: (target, self.scope), instruction, operand });
    }

    fn switch(&mut self, opcode: u8) {
        let operands: Vec<&str> = std::iter::from_fn(|| Some(self.words.next()).filter(|&w| w != "default")).collect();
        let (start, default) = (self.code.len(), self.words.next());
        self.code.push(opcode);
        self.code.resize(self.code.len().next_multiple_of(4), 0);
        self.jump(start, default, 4);
        let key = |word: &str| word.parse::<i32>().expect("a key");
        if opcode == LOOKUPSWITCH {
            self.code.extend((operands.len() as i32 / 2).to_be_bytes());
        }
        for &operand in &operands {
            if operand.starts_with('@') {
                self.jump(start, operand, 4);
            } else {
                self.code.extend(key(operand).to_be_bytes());
                if opcode == TABLESWITCH {
                    self.code.extend((key(operand) + (operands.len() as i32 - 2)).to_be_bytes());
                }
            }
        }
    }

    fn member(&mut self, opcode: u8) {
        let (class, member) = self.words.next().split_once('.').expect("a member has a class");
        let (name, descriptor) = member.split_at(member.find([':', '(']).expect("a member has a type"));
        let index = match opcode {
            GETSTATIC..=PUTFIELD => self.class.field_ref(class, name, &descriptor[1..]),
            INVOKEINTERFACE => self.class.interface_method_ref(class, name, descriptor),
            _ => self.class.method_ref(class, name, descriptor),
        };
        self.emit(opcode, &[index]);
        if opcode == INVOKEINTERFACE {
            self.code.extend([1 + parameter_slots(descriptor).sum::<u16>() as u8, 0]);
        }
    }
}
