//! Grammars of random programs, and the trees that derive from them.
//!
//! In a grammar, `[name]` starts or continues a rule. Each further line is a choice: a weight and a template, which
//! indented lines continue. A rule's first choice is its simplest, and is what shrinking tries.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `<rule>`, `<1..9>` | A hole for a rule or a number. Holes alike with a tag, such as `<rule#1>`, get the same text |
//! | `5*` | The choice nests. It gets rarer with each such choice above it, of rules named alike up to the dot |
//! | `5x40` | Its holes run about 40 times. A choice is left out where the product would be too big |
//! | `[name] i l` | The lines stand once for each word, as `{t}`. [`KINDS`] gives the other substitutes |

use std::collections::HashMap;
use std::ops::RangeInclusive;

use fastrand::Rng;

const SUBSTITUTES: [&str; 8] = ["{t}", "{T}", "{s}", "{a}", "{2}", "{type}", "{Type}", "{Box}"];
/// The letter, the descriptor, the prefixes of instructions on the stack and on arrays, `dup`'s suffix, and 3 names.
const KINDS: [[&str; 8]; 8] = [
    ["i", "I", "i", "i", "", "int", "Int", "Integer"],
    ["l", "J", "l", "l", "2", "long", "Long", "Long"],
    ["f", "F", "f", "f", "", "float", "Float", "Float"],
    ["d", "D", "d", "d", "2", "double", "Double", "Double"],
    ["b", "B", "i", "b", "", "byte", "Byte", "Byte"],
    ["s", "S", "i", "s", "", "short", "Short", "Short"],
    ["c", "C", "i", "c", "", "char", "Char", "Character"],
    ["z", "Z", "i", "b", "", "boolean", "Boolean", "Boolean"],
];

/// What is left of a nesting choice's weight at each depth.
const NESTING: [f32; 4] = [1.0, 0.55, 0.25, 0.1];
/// How often anything may run for one call of the program.
const MAX_RUNS: u32 = 256;
/// Each program scales each weight by one of these, so that some are full of what is rare in the others.
const LEANINGS: [f32; 8] = [0.05, 0.05, 0.5, 1.0, 1.0, 1.0, 2.0, 6.0];

enum Hole {
    Rule(usize),
    Number(RangeInclusive<i64>),
}

enum Piece {
    Text(String),
    /// An index into the choice's holes.
    Hole(usize),
}

struct Choice {
    weight: f32,
    nests: bool,
    runs: u32,
    pieces: Vec<Piece>,
    holes: Vec<Hole>,
}

#[derive(Default)]
struct Rule {
    name: String,
    family: usize,
    /// Indices into the grammar's choices.
    choices: Vec<usize>,
}

#[derive(Default)]
pub struct Grammar {
    rules: Vec<Rule>,
    choices: Vec<Choice>,
    numbers: HashMap<String, usize>,
}

impl Grammar {
    /// The first rule derives a program. Panics if the text is malformed.
    pub fn parse(text: &str) -> Grammar {
        let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        let mut grammar = Grammar::default();
        for section in lines.chunk_by(|_, next| !next.starts_with('[')) {
            let (name, words) = section[0][1..].split_once(']').expect("a section starts with its rule");
            for word in if words.is_empty() { vec![""] } else { words.split_whitespace().collect() } {
                let kind = KINDS.into_iter().find(|kind| kind[0] == word).unwrap_or([word; _]);
                let expand = |text: &str| {
                    SUBSTITUTES.iter().zip(kind).fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
                };
                let rule = grammar.rule(&expand(name));
                for choice in section[1..].chunk_by(|_, next| next.starts_with(' ')) {
                    grammar.add_choice(rule, &expand(&choice.join("\n")));
                }
            }
        }
        grammar.rules.iter().for_each(|rule| assert!(!rule.choices.is_empty(), "no rule is named {}", rule.name));
        grammar
    }

    fn rule(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.into()).or_insert_with(|| {
            let kin = self.rules.iter().position(|rule| rule.name.split('.').next() == name.split('.').next());
            self.rules.push(Rule { name: name.into(), family: kin.unwrap_or(self.rules.len()), choices: Vec::new() });
            self.rules.len() - 1
        })
    }

    fn add_choice(&mut self, rule: usize, line: &str) {
        let (head, template) = line.split_once(' ').unwrap_or((line, ""));
        let (weight, runs) = head.split_once('x').unwrap_or((head, "1"));
        let (mut pieces, mut holes, mut tags) = (Vec::new(), Vec::new(), Vec::new());
        let mut parts = template.split('<');
        pieces.extend(parts.next().map(|text| Piece::Text(text.into())));
        for part in parts {
            let Some((tag, text)) = part.split_once('>').filter(|(tag, _)| is_hole(tag)) else {
                pieces.push(Piece::Text(format!("<{part}")));
                continue;
            };
            let index = tags.iter().position(|&known| known == tag && tag.contains('#')).unwrap_or_else(|| {
                let name = tag.split('#').next().unwrap_or(tag);
                holes.push(match name.split_once("..") {
                    Some((low, high)) => Hole::Number(number(low)..=number(high)),
                    None => Hole::Rule(self.rule(name)),
                });
                tags.push(tag);
                tags.len() - 1
            });
            pieces.extend([Piece::Hole(index), Piece::Text(text.into())]);
        }
        let (nests, weight) = (weight.ends_with('*'), number(weight.trim_end_matches('*')) as f32);
        self.rules[rule].choices.push(self.choices.len());
        self.choices.push(Choice { weight, nests, runs: number(runs) as u32, pieces, holes });
    }

    /// The rules that have a choice with a weight which none of the trees makes.
    #[cfg(test)]
    pub fn rules_with_choices_not_in(&self, trees: impl Iterator<Item = Tree>) -> Vec<&str> {
        let mut is_missed: Vec<bool> = self.choices.iter().map(|choice| choice.weight > 0.0).collect();
        for tree in trees {
            for node in tree.nodes() {
                if let Tree::Rule { choice, .. } = node {
                    is_missed[*choice] = false;
                }
            }
        }
        let rules = self.rules.iter().filter(|rule| rule.choices.iter().any(|&choice| is_missed[choice]));
        rules.map(|rule| &*rule.name).collect()
    }
}

/// Tells a hole from the languages' own angle brackets: `<init>`, `List<Integer>` and `a < b`.
fn is_hole(tag: &str) -> bool {
    tag.starts_with(|first| matches!(first, 'a'..='z' | '0'..='9' | '-')) && !matches!(tag, "init" | "clinit")
}

fn number(text: &str) -> i64 {
    text.parse().unwrap_or_else(|_| panic!("the grammar has {text} for a number"))
}

/// How a rule, or a number, was filled in.
#[derive(Clone)]
pub enum Tree {
    Number(i64),
    Rule { grammar: &'static Grammar, rule: usize, choice: usize, children: Vec<Tree> },
}

/// What a tree is written as.
pub enum Part<'a> {
    Text(String),
    Tree(&'a Tree),
}

struct Grower<'a> {
    grammar: &'static Grammar,
    random: &'a mut Rng,
    weights: Vec<f32>,
    /// By family.
    depths: Vec<usize>,
}

impl Grower<'_> {
    fn grow(&mut self, hole: &Hole, runs: u32) -> Tree {
        let rule = match hole {
            Hole::Number(range) => return Tree::Number(self.random.i64(range.clone())),
            Hole::Rule(rule) => *rule,
        };
        let grammar = self.grammar;
        let Rule { family, ref choices, .. } = grammar.rules[rule];
        let nesting = NESTING.get(self.depths[family]).copied().unwrap_or(0.0);
        let weight = |index: usize| match &grammar.choices[index] {
            choice if runs * choice.runs > MAX_RUNS => 0.0,
            choice => self.weights[index] * if choice.nests { nesting } else { 1.0 },
        };
        let mut left = self.random.f32() * choices.iter().map(|&index| weight(index)).sum::<f32>();
        let is_hit = |&index: &usize| {
            left -= weight(index);
            left < 0.0
        };
        let choice = choices.iter().copied().find(is_hit).unwrap_or(choices[0]);
        let chosen = &grammar.choices[choice];
        self.depths[family] += usize::from(chosen.nests);
        let children = chosen.holes.iter().map(|hole| self.grow(hole, runs * chosen.runs)).collect();
        self.depths[family] -= usize::from(chosen.nests);
        Tree::Rule { grammar, rule, choice, children }
    }
}

impl Tree {
    pub fn random(grammar: &'static Grammar, random: &mut Rng) -> Tree {
        let lean = |choice: &Choice| choice.weight * LEANINGS[random.usize(..LEANINGS.len())];
        let weights = grammar.choices.iter().map(lean).collect();
        Grower { grammar, random, weights, depths: vec![0; grammar.rules.len()] }.grow(&Hole::Rule(0), 1)
    }

    fn simplest(grammar: &'static Grammar, hole: &Hole) -> Tree {
        match hole {
            Hole::Number(range) => Tree::Number(*range.start()),
            &Hole::Rule(rule) => {
                let choice = grammar.rules[rule].choices[0];
                let children = grammar.choices[choice].holes.iter().map(|hole| Tree::simplest(grammar, hole)).collect();
                Tree::Rule { grammar, rule, choice, children }
            }
        }
    }

    /// Its choice's template, with the numbers filled in. Statements start on new lines, which stack traces tell apart.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let Tree::Rule { grammar, choice, children, .. } = self else { return Vec::new() };
        let starts_line = matches!(self.rule_name(), "statement" | "simple" | "lanes");
        let (mut parts, mut text) = (Vec::new(), String::from(if starts_line { "\n" } else { "" }));
        for piece in &grammar.choices[*choice].pieces {
            match piece {
                Piece::Text(more) => text += more,
                Piece::Hole(index) => match &children[*index] {
                    Tree::Number(number) => text += &number.to_string(),
                    tree => parts.extend([Part::Text(std::mem::take(&mut text)), Part::Tree(tree)]),
                },
            }
        }
        parts.push(Part::Text(text));
        parts
    }

    /// About how many trips all the loops under the rule `main` make.
    pub fn trips(&self) -> u32 {
        self.nodes().into_iter().find(|node| node.rule_name() == "main").map_or(0, Tree::trips_within)
    }

    fn trips_within(&self) -> u32 {
        let Tree::Rule { grammar, choice, children, .. } = self else { return 0 };
        let inner = children.iter().map(Tree::trips_within).sum::<u32>();
        if matches!(self.rule_name(), "main" | "loop") { grammar.choices[*choice].runs * (inner + 1) } else { inner }
    }

    pub fn rule_name(&self) -> &'static str {
        if let Tree::Rule { grammar, rule, .. } = self { &grammar.rules[*rule].name } else { "" }
    }

    fn children(&self) -> &[Tree] {
        if let Tree::Rule { children, .. } = self { children } else { &[] }
    }

    /// In preorder.
    pub fn nodes(&self) -> Vec<&Tree> {
        let (mut nodes, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            nodes.push(node);
            pending.extend(node.children().iter().rev());
        }
        nodes
    }

    /// The smaller trees that may stand in its place: the simplest, and the outermost of its own rule inside it.
    pub fn substitutes(&self) -> Vec<Tree> {
        let &Tree::Rule { grammar, rule, .. } = self else { return Vec::new() };
        let mut found = vec![Tree::simplest(grammar, &Hole::Rule(rule))];
        let mut pending: Vec<&Tree> = self.children().iter().collect();
        while let Some(node) = pending.pop() {
            match node {
                Tree::Rule { rule: other, .. } if *other == rule => found.push(node.clone()),
                _ => pending.extend(node.children()),
            }
        }
        let size = self.nodes().len();
        found.retain(|tree| tree.nodes().len() < size);
        found
    }

    /// A copy with `substitute` in place of `node`, which is one of its [nodes](Self::nodes).
    pub fn with(&self, node: &Tree, substitute: &Tree) -> Tree {
        match self {
            _ if std::ptr::eq(self, node) => substitute.clone(),
            Tree::Number(_) => self.clone(),
            &Tree::Rule { grammar, rule, choice, ref children } => Tree::Rule {
                grammar,
                rule,
                choice,
                children: children.iter().map(|child| child.with(node, substitute)).collect(),
            },
        }
    }
}
