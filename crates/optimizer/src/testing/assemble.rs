//! Turns the text described in the parent module into class files and profiles.

use std::collections::HashMap;

use dewar_classfile::builder::{ClassBuilder, CodeBuilder};
use dewar_classfile::opcodes::*;
use dewar_classfile::{AccessFlags, Constant, Kind, opcode_name};

pub const PRELUDE: &str = "
    class java/lang/Object
    method <init> ()V
        return
    method final native getClass ()Ljava/lang/Class;
    method native hashCode ()I
    method native clone ()Ljava/lang/Object;
    class final java/lang/String
    class final java/lang/Class
    class java/lang/Thread
    class java/lang/Throwable
    class java/lang/NullPointerException extends java/lang/Throwable
    class java/lang/ArithmeticException extends java/lang/Throwable
    class java/lang/ArrayIndexOutOfBoundsException extends java/lang/Throwable
    class java/lang/ClassCastException extends java/lang/Throwable
    class java/lang/ArrayStoreException extends java/lang/Throwable
";
const MAX_STACK: u16 = 12;
const MAX_LOCALS: u16 = 12;

/// What the text says beyond the class files.
#[derive(Default)]
pub struct Notes {
    /// The words after a declaration's keyword, or after an instruction's operands, by `Class`, `Class.member` or
    /// `Class.method@bci`.
    words: HashMap<String, Vec<String>>,
}

impl Notes {
    pub fn at(&self, key: &str) -> &[String] {
        self.words.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, key: &str, word: &str) -> bool {
        self.at(key).iter().any(|found| found == word)
    }

    fn add(&mut self, key: String, words: &[&str]) {
        self.words.insert(key, words.iter().map(|&word| word.into()).collect());
    }
}

type Statement<'a> = Vec<&'a str>;

/// Splits a declaration into its flags and the words after them.
fn modifiers<'a>(words: &'a [&'a str]) -> (AccessFlags, &'a [&'a str]) {
    let flag = |word: &str| AccessFlags::from_name(&word.to_uppercase());
    let is_modifier = |word: &str| flag(word).is_some() || word == "uninitialized" || word.ends_with("_inline");
    let count = words[1..].iter().take_while(|word| is_modifier(word)).count();
    (words[..=count].iter().filter_map(|word| flag(word)).collect(), &words[count + 1..])
}

pub fn assemble(source: &str) -> (Vec<Vec<u8>>, Notes) {
    let lines = PRELUDE.lines().chain(source.lines()).flat_map(|line| line.split('#').next());
    let statements: Vec<Statement> = lines
        .flat_map(|line| line.split(if line.trim_start().starts_with("field") { "\n" } else { "; " }))
        .map(|statement| statement.split_whitespace().collect::<Statement>())
        .filter(|words| !words.is_empty())
        .collect();
    let classes: Vec<_> = statements.chunk_by(|_, next| !matches!(next[0], "class" | "interface")).collect();
    let mut assembler = Assembler { notes: Notes::default(), descriptors: HashMap::new() };
    for class in &classes {
        for member in class.iter().filter(|words| matches!(words[0], "field" | "method")) {
            let (name, rest) = (modifiers(&class[0]).1[0], modifiers(member).1);
            assembler.descriptors.insert(format!("{name}.{}", rest[0]), rest[1].into());
            assembler.notes.add(format!("{name}.{}", rest[0]), member);
        }
    }
    (classes.iter().map(|class| assembler.class(class)).collect(), assembler.notes)
}

struct Assembler {
    notes: Notes,
    descriptors: HashMap<String, String>,
}

impl Assembler {
    fn class(&mut self, statements: &[Statement]) -> Vec<u8> {
        let (mut flags, header) = modifiers(&statements[0]);
        let mut class = ClassBuilder::new(header[0]);
        self.notes.add(header[0].into(), &statements[0]);
        flags.set(AccessFlags::ABSTRACT, flags.is_abstract() || flags.is_interface());
        class.flags(flags | AccessFlags::PUBLIC);
        if header[0] == "java/lang/Object" {
            class.extends(None);
        }
        for clause in header[1..].chunks(2) {
            if clause[0] == "extends" {
                class.extends(Some(clause[1]))
            } else {
                class.implements(clause[1])
            };
        }
        for member in statements[1..].chunk_by(|_, next| !matches!(next[0], "field" | "method")) {
            let (flags, words) = modifiers(&member[0]);
            let code = self.code(&mut class, &format!("{}.{}", header[0], words[0]), &member[1..]);
            let add = if member[0][0] == "field" { ClassBuilder::field } else { ClassBuilder::method };
            let added = add(&mut class, flags | AccessFlags::PUBLIC, words[0], words[1]);
            if member.len() > 1 {
                added.code(code);
            }
        }
        class.build()
    }

    /// Assembles twice: the first time finds the labels.
    fn code(&mut self, class: &mut ClassBuilder, method: &str, statements: &[Statement]) -> CodeBuilder {
        let (mut labels, mut bytes, mut handlers) = (HashMap::new(), Vec::new(), Vec::new());
        for _ in 0..2 {
            (bytes, handlers) = (Vec::new(), Vec::new());
            for mut words in statements.iter().map(Vec::as_slice) {
                while let Some(label) = words.first().and_then(|word| word.strip_suffix(':')) {
                    labels.insert(label, bytes.len() as u16);
                    words = &words[1..];
                }
                let end = words.iter().position(|word| word.starts_with(['@', '!'])).unwrap_or(words.len());
                match words {
                    [] => {}
                    ["catch", rest @ ..] => handlers.push(rest),
                    _ => {
                        self.notes.add(format!("{method}@{}", bytes.len()), &words[end..]);
                        self.instruction(class, &labels, &words[..end], &mut bytes);
                    }
                }
            }
        }
        handlers.iter().fold(CodeBuilder::new(MAX_STACK, MAX_LOCALS, &bytes), |code, words| {
            let catch_type = if words[3] == "any" { 0 } else { class.class(words[3]) };
            code.handler(labels[words[0]], labels[words[1]], labels[words[2]], catch_type)
        })
    }

    fn instruction(&self, class: &mut ClassBuilder, labels: &HashMap<&str, u16>, words: &[&str], out: &mut Vec<u8>) {
        let opcode = (0..=JSR_W).find(|&opcode| opcode_name(opcode) == words[0]);
        let opcode = opcode.unwrap_or_else(|| panic!("no instruction is called {}", words[0]));
        let bci = out.len() as i32;
        let offset = |label: &str| labels.get(label).map_or(0, |&target| i32::from(target) - bci);
        let number = |word: &str| word.parse::<i32>().unwrap_or_else(|_| panic!("{word} is not a number"));
        out.push(opcode);
        match opcode {
            SIPUSH => out.extend((number(words[1]) as i16).to_be_bytes()),
            LDC..=LDC2_W => {
                out[bci as usize] = opcode.max(LDC_W);
                out.extend(constant(class, words[1]).to_be_bytes());
            }
            IFEQ..=JSR | IFNULL | IFNONNULL => out.extend((offset(words[1]) as i16).to_be_bytes()),
            LOOKUPSWITCH => {
                out.resize(out.len().next_multiple_of(4), 0);
                let cases = words[2..].iter().filter_map(|case| case.split_once('='));
                let cases = cases.flat_map(|(key, label)| [number(key), offset(label)]);
                let header = [offset(words[1]), words.len() as i32 - 2];
                out.extend(header.into_iter().chain(cases).flat_map(i32::to_be_bytes));
            }
            GETSTATIC..=INVOKEINTERFACE => {
                let (member, descriptor) = words[1].split_once(':').unwrap_or_else(|| {
                    (words[1], self.descriptors.get(words[1]).unwrap_or_else(|| panic!("{} is not declared", words[1])))
                });
                let (holder, name) = member.split_once('.').expect("a member is written Class.name");
                let add = match opcode {
                    ..=PUTFIELD => ClassBuilder::field_ref,
                    INVOKEINTERFACE => ClassBuilder::interface_method_ref,
                    _ => ClassBuilder::method_ref,
                };
                out.extend(add(class, holder, name, descriptor).to_be_bytes());
                out.extend(if opcode == INVOKEINTERFACE { &[1, 0][..] } else { &[] });
            }
            NEWARRAY => out.extend((4..12).find(|&code| Kind::from_array_type(code).map(Kind::name) == Some(words[1]))),
            NEW | ANEWARRAY | CHECKCAST | INSTANCEOF | MULTIANEWARRAY => {
                out.extend(class.class(words[1]).to_be_bytes());
                out.extend(words.get(2).map(|dimensions| number(dimensions) as u8));
            }
            _ => out.extend(words[1..].iter().map(|word| number(word) as u8)),
        }
    }
}

fn constant(class: &mut ClassBuilder, word: &str) -> u16 {
    let number = (word.parse().ok().map(Constant::Integer))
        .or_else(|| word.strip_suffix('L')?.parse().ok().map(Constant::Long))
        .or_else(|| word.parse().ok().map(Constant::Double))
        .or_else(|| word.strip_suffix('f')?.parse().ok().map(Constant::Float));
    match number {
        Some(number) => class.constant(number),
        None if word.starts_with('"') => class.string(word.trim_matches('"')),
        None => class.class(word),
    }
}
