//! From a seed to a tree, and from a tree to the assembler's text.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::grammar::Tree;

/// Keeps the time for one program short, and its methods small enough to inline.
const MAX_TEXT: usize = 24_000;
/// How many trips of loops make a method hot at the fuzzer's thresholds, with some to spare. A call counts as 8.
const TRIPS_TO_OPTIMIZE: u32 = 3600;
const MIN_ROUNDS: u32 = 12;
const MAX_ROUNDS: u32 = 240;
/// As `Inputs` numbers them.
const ARRAY_KINDS: &str = "ilfdbsczo";

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub(crate) tree: Tree,
}

impl Program {
    pub fn new(seed: u64) -> Program {
        let mut random = Rng::with_seed(seed);
        let mut programs = std::iter::repeat_with(|| Program { seed, tree: Tree::random(&mut random) });
        programs.find(|program| program.methods().iter().map(String::len).sum::<usize>() <= MAX_TEXT).expect("one is")
    }

    /// What the assembler takes, with `~` for the name of the main class.
    pub fn text(&self) -> String {
        let text: String = self.methods().iter().map(|method| with_inputs(method)).collect();
        let uses = |kind: char| text.contains(&format!("Inputs.{kind}a"));
        let arrays: u32 = (0..).zip(ARRAY_KINDS.chars()).map(|(bit, kind)| u32::from(uses(kind)) << bit).sum();
        let rounds = (TRIPS_TO_OPTIMIZE / (self.tree.trips() + 8)).clamp(MIN_ROUNDS, MAX_ROUNDS);
        text.replacen("%seed", &self.seed.to_string(), 1).replacen("%rounds", &rounds.to_string(), 1).replacen(
            "%arrays",
            &arrays.to_string(),
            1,
        )
    }

    /// The text in pieces that each start with a directive, less the static methods that nothing calls.
    fn methods(&self) -> Vec<String> {
        let mut text = String::new();
        self.tree.write(&mut text);
        let mut starts: Vec<usize> = [".class ", ".interface ", ".method "]
            .iter()
            .flat_map(|word| text.match_indices(word))
            .map(|m| m.0)
            .collect();
        starts.push(text.len());
        starts.sort_unstable();
        let mut pieces: Vec<String> = starts.windows(2).map(|ends| format!("\n{}", &text[ends[0]..ends[1]])).collect();
        let is_unused = |piece: &String, all: &[String]| match piece.split_whitespace().take(3).collect::<Vec<_>>()[..]
        {
            [".method", flags, name] if flags.starts_with("static") && name != "<clinit>" => {
                let call = format!("~.{name}(");
                !all.iter().any(|other| other != piece && other.contains(&call))
            }
            _ => false,
        };
        while let Some(index) = pieces.iter().position(|piece| is_unused(piece, &pieces)) {
            pieces.remove(index);
        }
        pieces
    }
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
