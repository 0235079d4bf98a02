//! All the stages side by side on one page. The markup holds the text and its links; `page.js` does the rest.

use std::fmt::{Display, Result, Write};

use super::listing::{Line, Listing, Section, Style};
use super::text::{Escaped, dotted, join};

const SCRIPT: &str = include_str!("page.js");
const STYLE: &str = include_str!("page.css");

pub(super) fn render<'a>(title: &str, summary: &str, listings: impl Iterator<Item = &'a Listing>) -> String {
    let mut out = String::new();
    page(&mut out, Escaped(title), Escaped(summary), listings).expect("writing to a string cannot fail");
    out
}

fn page<'a>(out: &mut String, title: Escaped, summary: Escaped, listings: impl Iterator<Item = &'a Listing>) -> Result {
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
<header>
<h1>{title}</h1><span>{summary}</span>
<label><input type="checkbox" id="passes"> all passes</label>
<label><input type="checkbox" id="details"> frame states</label>
</header>
<main>
"#
    )?;
    listings.filter(|listing| !listing.title.is_empty()).try_for_each(|listing| column(out, listing))?;
    write!(out, "</main>\n<footer></footer>\n<script type=\"module\">{SCRIPT}</script>\n</html>\n")
}

fn column(out: &mut String, listing: &Listing) -> Result {
    let (language, width) = (listing.language, listing.gutter_width());
    // The script opens the others as they are wanted, which keeps the page of a large method quick.
    let is_open = matches!(language, "source" | "bytecode" | "code");
    let state = if listing.is_empty() {
        " empty"
    } else if is_open {
        " open"
    } else {
        ""
    };
    writeln!(out, r#"<article class="{language}{state}" style="--gutter: {width}ch">"#)?;
    writeln!(out, "<h2>{} <small>{}</small></h2><div>", Escaped(&listing.title), Escaped(&listing.summary))?;
    listing.sections.iter().try_for_each(|it| section(out, it))?;
    writeln!(out, "</div></article>")
}

fn attribute(out: &mut String, name: &str, items: impl IntoIterator<Item = impl Display>) -> Result {
    let text = join(items.into_iter().map(|item| item.to_string()), " ");
    if text.is_empty() { Ok(()) } else { write!(out, r#" {name}="{}""#, Escaped(&text)) }
}

fn element(out: &mut String, tag: &str, text: &str) -> Result {
    if text.is_empty() { Ok(()) } else { write!(out, "<{tag}>{}</{tag}>", Escaped(text)) }
}

fn section(out: &mut String, section: &Section) -> Result {
    out.push_str("<section");
    attribute(out, "data-block", [&section.label])?;
    attribute(out, "data-to", section.edges.iter().map(|edge| &edge.to))?;
    attribute(out, "data-runs", section.frequency)?;
    attribute(out, "data-inlined", section.inlined.map(|(scope, call)| format!("{scope} {call}")))?;
    out.push('>');
    element(out, "h3", &join([&section.label, &section.caption()], "  "))?;
    section.lines.iter().try_for_each(|it| line(out, it))?;
    writeln!(out, "</section>")
}

fn line(out: &mut String, line: &Line) -> Result {
    out.push_str("\n<p");
    attribute(out, "class", (line.style != Style::Plain).then(|| dotted(line.style)))?;
    attribute(out, "data-at", &line.origins)?;
    attribute(out, "data-values", &line.values)?;
    attribute(out, "data-uses", &line.uses)?;
    out.push('>');
    element(out, "i", &line.gutter)?;
    element(out, "code", &line.text)?;
    element(out, "em", &line.note)?;
    element(out, "del", line.fate.as_deref().unwrap_or_default())?;
    line.details.iter().try_for_each(|detail| element(out, "small", detail))?;
    write!(out, "</p>")
}
