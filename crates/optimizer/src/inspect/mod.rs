//! Seeing inside a compilation.
//!
//! A [`Trace`] in the options collects what each stage did, even if a later one fails. Without one, a stage pays one
//! untaken branch at each hook. The finished [`Dump`] holds a [`Listing`] for each stage, and renders as text, as
//! Graphviz graphs or as one page.
//!
//! Values and blocks keep the names of their arena slots from the first graph to the machine code, and each line
//! knows the bytecode that it came from. That is all that links the stages.

mod assembly;
mod bytecode;
mod files;
mod graphviz;
mod listing;
mod page;
mod source;
mod ssa;
#[cfg(test)]
mod tests;
mod trace;

use dewar_classfile::{FieldType, mutf8};
use dewar_host::{Host, MethodId};

pub use assembly::Disassembly;
pub use bytecode::describe_bytecode;
pub use files::{Subject, create_file, find_source};
pub use listing::Listing;
pub(crate) use listing::{Edge, Line, Section, Style};
pub use trace::Trace;
pub(crate) use trace::{BytecodeBlock, CodeMark};

/// Everything that a compilation showed. The stages after a failure are empty.
#[derive(Debug)]
pub struct Dump {
    /// The blocks of the compiled method's own bytecode.
    pub cfg: Listing,
    /// What became of each call, and why.
    pub inlining: Listing,
    /// The graph as built, and after each pass.
    pub passes: Vec<Listing>,
    /// The LIR on virtual registers, and then with their places.
    pub selected: Listing,
    pub allocated: Listing,
    pub code: Listing,
    /// [`cfg`](Self::cfg), and then each inlined method.
    bytecode: Listing,
    source: Listing,
}

impl Dump {
    /// As text: the calls, the bytecode's blocks, and the graph after each pass with the LIR, as far as they are wanted.
    pub fn stages(&self, inlining: bool, cfg: bool, ir: bool) -> String {
        let mut text = String::new();
        if inlining {
            text.extend(self.inlining.to_string().lines().map(|line| format!("{:14}{line}\n", "")));
        }
        if cfg {
            text += &self.cfg.titled();
        }
        if ir {
            text.extend(self.passes.iter().chain([&self.selected, &self.allocated]).map(Listing::titled));
        }
        text
    }

    /// Graphviz sources, each with a word for its file's name.
    pub fn graphs(&self, title: &str) -> Vec<(&'static str, String)> {
        let last = self.passes.iter().rfind(|pass| !pass.is_empty());
        let graphs =
            [("cfg", Some(&self.cfg)), ("built", self.passes.first()), ("ssa", last), ("lir", Some(&self.allocated))];
        let render = |(kind, listing): (_, Option<&Listing>)| {
            listing.filter(|listing| !listing.is_empty()).map(|listing| (kind, graphviz::render(title, listing)))
        };
        graphs.into_iter().filter_map(render).collect()
    }

    /// One HTML file, which loads nothing else.
    pub fn page(&self, title: &str, summary: &str) -> String {
        let front = [&self.source, &self.bytecode, &self.inlining];
        let back = [&self.selected, &self.allocated, &self.code];
        page::render(title, summary, front.into_iter().chain(&self.passes).chain(back))
    }
}

/// A name from a class file, on one line and with nothing in it that steers a terminal.
pub fn printable(name: &[u8]) -> String {
    let mut text = String::new();
    for letter in mutf8::to_string_lossy(name).chars() {
        match letter {
            _ if letter.is_control() => text.extend(letter.escape_default()),
            // XML, and so Graphviz, has no way to write these.
            '\u{fffe}' | '\u{ffff}' => text.extend(letter.escape_unicode()),
            _ => text.push(letter),
        }
    }
    text
}

/// `java/util/List` becomes `List`, and `[[I` becomes `int[][]`.
pub(crate) fn class_name(class: &[u8]) -> String {
    let dimensions = class.iter().take_while(|&&byte| byte == b'[').count();
    let element = FieldType(&class[dimensions..]);
    let name = if dimensions == 0 { class } else { element.class_name().unwrap_or(element.kind().name().as_bytes()) };
    printable(name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()) + &"[]".repeat(dimensions)
}

/// `List.size`
pub(crate) fn short_name(host: &dyn Host, method: MethodId) -> String {
    let info = host.method(method);
    format!("{}.{}", class_name(host.class(info.holder).name), printable(info.name))
}

/// `CompareAndSet(Dword)` becomes `compare_and_set.dword`.
pub(crate) fn dotted(item: impl std::fmt::Debug) -> String {
    let text = format!("{item:?}");
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| crate::ir::snake_case(format_args!("{word}"))).collect::<Vec<_>>().join(".")
}

/// Text as HTML, for an element's content or a quoted attribute. Graphviz reads the same in its labels.
struct Escaped<'a>(&'a str);

impl std::fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '&' => out.write_str("&amp;"),
            '"' => out.write_str("&quot;"),
            _ => std::fmt::Write::write_char(out, letter),
        })
    }
}
