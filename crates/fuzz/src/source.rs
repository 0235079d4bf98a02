//! Turns a tree from `source.txt` into Java.
//!
//! Java lets no local variable or label hide another, and closures capture only what is never assigned. A grammar
//! knows nothing of either, so it marks its names, and they are made to fit here.
//!
//! | Words | Meaning |
//! |---|---|
//! | `+$name` | Declares a variable or label, for the rest of the choice and its holes |
//! | `$name` | The nearest with that name |
//! | `.enter` | Starts a function's body. It declares `$sum`, and what the body uses, from the fields of `Inputs in` |
//! | `.capture` | Comes before a closure in its choice. The closure's `.enter` then takes copies of the variables here |
//! | `.leave` | Adds the numbered variables of `.enter` to `$sum` |

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use crate::grammar::{Grammar, Part, Tree};
use crate::members::{self, Member};

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| Grammar::parse(include_str!("source.txt")));

pub fn write(program: &Tree) -> String {
    let member = |part| match part {
        Part::Text(text) => Member { mention: None, text },
        Part::Tree(tree) => {
            let mut writer = Writer::default();
            writer.tree(tree);
            let mention = tree.rule_name().strip_prefix("member.").map(String::from);
            Member { mention, text: format!("\n{}", writer.stretches.concat()) }
        }
    };
    indent(&members::used(program.parts().into_iter().map(member).collect()).collect::<String>())
}

fn indent(text: &str) -> String {
    let mut depth = 0;
    let indented = |line: &str| {
        let margin = "  ".repeat(depth - usize::from(line.starts_with('}')));
        depth = depth + line.matches('{').count() - line.matches('}').count();
        format!("{margin}{line}\n")
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(indented).collect()
}

/// What one choice has declared.
#[derive(Default)]
struct Scope {
    /// From the grammar's names to Java's.
    names: BTreeMap<String, String>,
    /// The stretches of text for `.capture` and `.enter`, which grow as the body uses more names.
    capture: Option<usize>,
    enter: Option<usize>,
}

#[derive(Default)]
struct Writer {
    stretches: Vec<String>,
    scopes: Vec<Scope>,
    /// How many variables have had each of the grammar's names.
    counts: HashMap<String, usize>,
}

impl Writer {
    fn tree(&mut self, tree: &Tree) {
        self.scopes.push(Scope::default());
        for part in tree.parts() {
            match part {
                Part::Text(text) => text.split_inclusive(char::is_whitespace).for_each(|word| self.word(word)),
                Part::Tree(tree) => self.tree(tree),
            }
        }
        self.scopes.pop();
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a choice is being written")
    }

    fn word(&mut self, word: &str) {
        let stretch = match word.trim_end() {
            ".capture" => {
                self.scope().capture = Some(self.stretches.len());
                String::new()
            }
            ".enter" => {
                self.scope().enter = Some(self.stretches.len());
                String::from("\n")
            }
            ".leave" => self.leave(),
            _ => self.with_java_names(word),
        };
        self.stretches.push(stretch);
    }

    fn with_java_names(&mut self, word: &str) -> String {
        let Some((before, rest)) = word.split_once('$') else { return word.into() };
        let (name, after) = rest.split_at(rest.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(rest.len()));
        let (before, java_name) = match before.strip_suffix('+') {
            Some(before) => (before, self.declare(name, self.scopes.len() - 1)),
            None => (before, self.find(name, self.scopes.len())),
        };
        format!("{before}{java_name}{}", self.with_java_names(after))
    }

    fn fresh(&mut self, name: &str) -> String {
        let count = self.counts.entry(name.into()).or_default();
        *count += 1;
        format!("{name}_{count}")
    }

    fn declare(&mut self, name: &str, scope: usize) -> String {
        let java_name = self.fresh(name);
        self.scopes[scope].names.insert(name.into(), java_name.clone());
        java_name
    }

    /// Looks in the outermost `depth` scopes. A function that lacks the name declares it on entry.
    fn find(&mut self, name: &str, depth: usize) -> String {
        let index = depth.checked_sub(1).unwrap_or_else(|| panic!("${name} is outside any function"));
        let scope = &self.scopes[index];
        if let Some(java_name) = scope.names.get(name) {
            return java_name.clone();
        }
        let Some(enter) = scope.enter else { return self.find(name, index) };
        let value = match scope.capture {
            _ if name == "sum" => "0L".into(),
            None => format!("in.{name}"),
            Some(capture) => {
                let (outer, copy) = (self.find(name, index), self.fresh(name));
                self.stretches[capture] += &format!("var {copy} = {outer}; ");
                copy
            }
        };
        let java_name = self.declare(name, index);
        self.stretches[enter] += &format!("var {java_name} = {value}; ");
        java_name
    }

    fn leave(&mut self) -> String {
        let sum = self.find("sum", self.scopes.len());
        let term = |(name, variable): (&String, &String)| match name.as_bytes() {
            [b'i' | b'l', b'0'..=b'9'] => Some(variable.clone()),
            [b'f' | b'd', b'0'..=b'9'] => Some(format!("Double.doubleToLongBits({variable})")),
            _ => None,
        };
        let terms = self.scope().names.iter().filter_map(term);
        terms.fold(String::from("\n"), |text, term| format!("{text}{sum} = {sum} * 31 + {term}; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closures_take_copies_and_no_name_hides_another() {
        static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
            Grammar::parse(
                "[program]\n1 <run> <member.unused>\n\
                 [run]\n1 long run() { .enter <closure> .leave return $sum; }\n\
                 [closure]\n1 .capture f(+$i1 -> { .enter return $i0 < $i1; });\n\
                 [member.unused]\n1 int unused;",
            )
        });
        let text = write(&Tree::random(&GRAMMAR, &mut fastrand::Rng::with_seed(0)));
        assert_eq!(
            text.split_whitespace().collect::<Vec<_>>().join(" "),
            "long run() { var i0_1 = in.i0; var sum_1 = 0L; var i0_2 = i0_1; \
             f(i1_1 -> { var i0_3 = i0_2; return i0_3 < i1_1; }); sum_1 = sum_1 * 31 + i0_1; return sum_1; }"
        );
    }
}
