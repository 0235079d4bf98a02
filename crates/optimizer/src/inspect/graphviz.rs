//! A listing's blocks and edges as a Graphviz graph.

use std::fmt::{Result, Write};

use super::listing::{Listing, Section, Style};
use super::text::{Escaped, join};

const STYLE: &str = r##"  graph [labelloc=t, fontname="Helvetica", fontsize=11, nodesep=0.3, ranksep=0.25]
  node [shape=plain, fontname="monospace", fontsize=10]
  edge [fontname="Helvetica", fontsize=9, arrowsize=0.6, color="#57606a", fontcolor="#57606a"]"##;

/// Graphviz wraps nothing, and a switch can be as long as its method.
const MAX_LINE_LETTERS: usize = 100;

pub(super) fn render(title: &str, listing: &Listing) -> String {
    let mut out = String::new();
    graph(&mut out, title, listing).expect("writing to a string cannot fail");
    out
}

/// Even in an HTML label, Graphviz reads `\N` and its like as commands.
fn label(text: &str) -> String {
    let cut = text.char_indices().nth(MAX_LINE_LETTERS).map(|(end, _)| format!("{}…", &text[..end]));
    Escaped(cut.as_deref().unwrap_or(text)).to_string().replace('\\', r"\\")
}

fn graph(out: &mut String, title: &str, listing: &Listing) -> Result {
    let stage = match listing.language {
        "ssa" => "SSA after ",
        "lir" => "LIR with ",
        _ => "",
    };
    writeln!(out, "digraph {{\n  label=<{}: {stage}{}>\n{STYLE}", label(title), label(&listing.title))?;
    for section in listing.sections.iter().filter(|section| !section.label.is_empty()) {
        node(out, section)?;
        for edge in &section.edges {
            let text = (!edge.text.is_empty()).then(|| format!("label=< {}>", label(&edge.text)));
            let style = edge.is_exceptional.then(|| r##"style=dashed, color="#cf222e""##.into());
            writeln!(out, "  {} -> {} [{}]", section.label, edge.to, join([text, style].into_iter().flatten(), ", "))?;
        }
    }
    writeln!(out, "}}")
}

fn node(out: &mut String, section: &Section) -> Result {
    let fill = match section.frequency {
        Some(..0.0095) => "#eeeeee",
        Some(50.0..) => "#ffc9a3",
        Some(2.0..) => "#ffe8c2",
        None if section.heading.starts_with("loop") => "#ffe8c2",
        _ => "#ddebf9",
    };
    // The arrows already show where a block leads.
    let without_targets = |text: &str| text.rsplit_once("-> ").map_or(text, |(rest, _)| rest).trim_end().to_string();
    let caption = without_targets(&section.caption());
    write!(out, r##"  {} [label=<<table border="0" cellborder="1" cellspacing="0" color="#8c959f">"##, section.label)?;
    write!(
        out,
        r#"<tr><td align="left" bgcolor="{fill}"><b>{}</b>&nbsp;{}</td></tr>"#,
        section.label,
        label(&caption)
    )?;
    write!(out, r#"<tr><td align="left" balign="left">"#)?;
    for line in &section.lines {
        let colour = match line.style {
            Style::Faint => "#8c959f",
            Style::Move => "#8250df",
            _ => "black",
        };
        let text = label(&join([&line.gutter, &line.text], " "));
        write!(out, "\n<font color=\"{colour}\">{text}</font><br/>")?;
    }
    writeln!(out, "</td></tr></table>>]")
}
