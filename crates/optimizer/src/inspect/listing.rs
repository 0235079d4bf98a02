//! One stage of a compilation as lines in blocks, and its rendering as text.

use std::fmt::{Display, Formatter, Result};

use super::text::join;
use crate::ir::Value;

/// Where comments start, unless the line is longer.
const COMMENT_COLUMN: usize = 52;

/// A bytecode of one inlined copy of a method. Scope 0 is the compiled method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub scope: u32,
    pub bci: u16,
}

impl Display for Origin {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        write!(out, "{}:{}", self.scope, self.bci)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(crate) title: String,
    /// Tells the page how to colour the text: `source`, `bytecode`, `calls`, `ssa`, `lir` or `code`.
    pub(crate) language: &'static str,
    /// A few words on what the stage did.
    pub(crate) summary: String,
    pub(crate) sections: Vec<Section>,
}

/// A block, or a run of lines under a heading.
#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    /// What edges call it; empty if it is no block.
    pub label: String,
    pub heading: String,
    /// Expected runs for each run of the method.
    pub frequency: Option<f32>,
    pub edges: Vec<Edge>,
    pub lines: Vec<Line>,
    /// If it starts an inlined method: the method's scope, and the call that it replaces.
    pub inlined: Option<(u32, Origin)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Edge {
    pub to: String,
    pub text: String,
    pub is_exceptional: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    /// A line number, a bci or an offset.
    pub gutter: String,
    pub text: String,
    pub note: String,
    /// Further lines, on what the runtime may see here.
    pub details: Vec<String>,
    /// The bytecodes that it stands for, and the first of them in words.
    pub origins: Vec<Origin>,
    pub position: String,
    /// The values that it computes, the result last, and those that it reads without naming them.
    pub values: Vec<Value>,
    pub uses: Vec<Value>,
    pub style: Style,
    /// Set if the next pass that changes anything takes the line away.
    pub fate: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Style {
    #[default]
    Plain,
    /// Added, or rewritten or moved, by this pass.
    Added,
    Changed,
    /// It leads to no code.
    Faint,
    /// The register allocator's.
    Move,
}

impl Listing {
    pub(crate) fn new(title: impl Into<String>, language: &'static str, sections: Vec<Section>) -> Listing {
        Listing { title: title.into(), language, summary: String::new(), sections }
    }

    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    /// With a line above it that names the stage. Empty for a stage that was not reached.
    pub fn titled(&self) -> String {
        match (self.title.as_str(), self.summary.as_str()) {
            ("", _) => String::new(),
            (title, "") => format!("--- {title}\n{self}"),
            (title, summary) => format!("--- {title}: {summary}\n{self}"),
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.sections.iter().flat_map(|section| &section.lines)
    }

    pub(crate) fn lines_mut(&mut self) -> impl Iterator<Item = &mut Line> {
        self.sections.iter_mut().flat_map(|section| &mut section.lines)
    }

    pub(super) fn gutter_width(&self) -> usize {
        self.lines().map(|line| line.gutter.len()).max().unwrap_or(0)
    }
}

impl Section {
    pub fn headed(heading: impl Into<String>, lines: Vec<Line>) -> Section {
        Section { heading: heading.into(), lines, ..Section::default() }
    }

    /// The heading with the frequency.
    pub fn caption(&self) -> String {
        let frequency = self.frequency.map(|runs| match runs {
            9.5.. => format!("×{runs:.0}"),
            0.0095.. => format!("×{}", format!("{runs:.2}").trim_end_matches('0').trim_end_matches('.')),
            _ => "rare".into(),
        });
        join([self.heading.as_str(), frequency.as_deref().unwrap_or_default()], "  ")
    }
}

impl Line {
    pub fn new(text: impl Into<String>) -> Line {
        Line { text: text.into(), ..Line::default() }
    }
}

impl Display for Listing {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let width = self.gutter_width();
        let indent = if width == 0 { 2 } else { width + 4 };
        for section in &self.sections {
            let label = if section.label.is_empty() { String::new() } else { format!("{}:", section.label) };
            let heading = join([label, section.caption()], " ");
            if !heading.is_empty() {
                writeln!(out, "{heading}")?;
            }
            let mut last_position = "";
            for line in &section.lines {
                let position = if line.position == last_position { "" } else { &line.position };
                last_position = if line.position.is_empty() { last_position } else { &line.position };
                let text = format!("{:>gutter$}  {}", line.gutter, line.text, gutter = indent - 2);
                match join([&line.note, position], "; ") {
                    comment if comment.is_empty() => writeln!(out, "{text}")?,
                    comment => writeln!(out, "{text:COMMENT_COLUMN$} ; {comment}")?,
                }
                line.details.iter().try_for_each(|detail| writeln!(out, "{:indent$}    {detail}", ""))?;
            }
        }
        Ok(())
    }
}
