//! Turns a tree from `bytecode.txt` into the assembler's text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::grammar::{Grammar, Part, Tree};
use crate::members::{self, Member};

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::parse(include_str!("bytecode.txt")));

pub fn write(program: &Tree) -> String {
    let mut text = String::new();
    write_words(program, &mut text);
    let directives = [".class ", ".interface ", ".method "].iter().flat_map(|word| text.match_indices(word));
    let mut starts: Vec<usize> = directives.map(|(start, _)| start).chain([text.len()]).collect();
    starts.sort_unstable();
    let members = starts.windows(2).map(|ends| member(&text[ends[0]..ends[1]])).collect();
    let text: String = members::used(members).map(|member| with_inputs(&member)).collect();
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn write_words(tree: &Tree, out: &mut String) {
    for part in tree.parts() {
        match part {
            Part::Text(text) => out.push_str(&text),
            Part::Tree(tree) => write_words(tree, out),
        }
    }
}

/// The text from one directive to the next. Only static methods may be unused.
fn member(text: &str) -> Member {
    let mention = match text.split_whitespace().take(3).collect::<Vec<_>>()[..] {
        [".method", flags, name] if flags.starts_with("static") && name != "<clinit>" => Some(format!("~.{name}(")),
        _ => None,
    };
    Member { mention, text: format!("\n{text}") }
}

/// The descriptor of the field of `Inputs` with this name, if there is one.
fn input_type(name: &str) -> Option<String> {
    let element = |kind: u8| match kind {
        b'l' => "J".into(),
        b'p' => "LCell;".into(),
        b'o' => "Ljava/lang/Object;".into(),
        b't' => "Ljava/lang/String;".into(),
        _ => char::from(kind).to_ascii_uppercase().to_string(),
    };
    match name.as_bytes() {
        b"i" | b"j" | b"k" | b"n" | b"base" | b"rare" | b"kind" => Some("I".into()),
        &[kind, b'0'..=b'9'] => Some(element(kind)),
        &[kind, b'a', b'0'..=b'9'] => Some(format!("[{}", element(kind))),
        _ => None,
    }
}

/// Expands `.enter`, which loads the inputs that a method uses, and `.leave`, which adds its numbers to `$sum`.
fn with_inputs(method: &str) -> String {
    let Some((head, body)) = method.split_once(".enter") else { return method.into() };
    let names: BTreeSet<&str> = body.split_whitespace().filter_map(|word| word.strip_prefix('$')).collect();
    let (mut enter, mut leave) = (String::new(), String::new());
    if names.contains("sum") {
        enter += "long 0 lstore +$sum";
    }
    for (name, descriptor) in names.iter().filter_map(|name| Some((name, input_type(name)?))) {
        let (prefix, to_long) = match &*descriptor {
            "I" => ('i', Some("i2l")),
            "J" => ('l', Some("")),
            "F" => ('f', Some("invokestatic java/lang/Float.floatToIntBits(F)I i2l")),
            "D" => ('d', Some("invokestatic java/lang/Double.doubleToLongBits(D)J")),
            _ => ('a', None),
        };
        if !head.split_whitespace().any(|word| word.strip_prefix('$') == Some(name)) {
            enter += &format!("\n  aload $in getfield Inputs.{name}:{descriptor} {prefix}store +${name}");
        }
        if let Some(to_long) = to_long.filter(|_| name.ends_with(|last: char| last.is_ascii_digit())) {
            leave += &format!("\n  lload $sum long 31 lmul {prefix}load ${name} {to_long} ladd lstore $sum");
        }
    }
    format!("{head}{enter}\n{}", body.replace(".leave", &leave))
}
