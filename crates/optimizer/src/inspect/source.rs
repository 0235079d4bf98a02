//! The source lines of the compiled method and of those inlined into it.

use std::collections::BTreeMap;

use dewar_classfile::mutf8;
use dewar_host::baseline::PROLOGUE_BCI;
use dewar_host::{Host, MethodId};
use rustc_hash::FxHashSet;

use super::listing::{Line, Listing, Origin, Section, Style};
use super::record::Record;
use super::text::{printable, short_name};

/// A longer run of lines with no code of this method, such as a nested class, is left out.
const MAX_GAP: usize = 12;

pub(super) fn list(record: &Record, host: &dyn Host, source_of: &dyn Fn(MethodId) -> Option<String>) -> Listing {
    let mut seen = FxHashSet::default();
    let methods = record.scopes.iter().map(|scope| scope.method).filter(|&method| seen.insert(method));
    Listing::new("source", "source", methods.filter_map(|method| section(record, host, method, source_of)).collect())
}

/// With no source file, it still has the line numbers.
fn section(
    record: &Record,
    host: &dyn Host,
    method: MethodId,
    source_of: &dyn Fn(MethodId) -> Option<String>,
) -> Option<Section> {
    let info = host.method(method);
    let code = info.code?;
    let copies: Vec<u32> = (0..).zip(&record.scopes).filter(|(_, it)| it.method == method).map(|(at, _)| at).collect();
    let origins_at = |bci: u16| copies.iter().map(move |&scope| Origin { scope, bci });
    let mut origins = BTreeMap::<usize, Vec<Origin>>::new();
    for (bci, _) in code.instructions().map_while(Result::ok) {
        if let Some(number) = code.line_number(info.class_file, bci) {
            origins.entry(number.into()).or_default().extend(origins_at(bci as u16));
        }
    }
    let (first, last) = (*origins.first_key_value()?.0, *origins.last_key_value()?.0);

    let source = source_of(method);
    let rows: Vec<&str> = source.iter().flat_map(|text| text.lines()).collect();
    let row = |number: usize| rows.get(number.checked_sub(1)?).map(|row| row.replace('\t', "    "));
    // The class file does not say where a method is declared.
    let declaration = format!("{}(", mutf8::to_string_lossy(info.name));
    let declares = |number: &usize| row(*number).is_some_and(|row| row.contains(&declaration));
    let start = (first.saturating_sub(MAX_GAP)..=first).rev().find(declares).unwrap_or(first);
    origins.entry(start).or_default().extend(origins_at(PROLOGUE_BCI));

    let has_short_gap = |number: usize| {
        let around = origins.range(..number).next_back().zip(origins.range(number..).next());
        around.is_some_and(|((before, _), (after, _))| after - before <= MAX_GAP)
    };
    let is_shown = |number: &usize| origins.contains_key(number) || source.is_some() && has_short_gap(*number);
    let shown: Vec<(usize, String)> =
        (start..=last).filter(is_shown).map(|at| (at, row(at).unwrap_or_else(|| format!("line {at}")))).collect();
    let filled = shown.iter().filter(|(_, text)| !text.trim().is_empty());
    let margin = filled.map(|(_, text)| text.len() - text.trim_start_matches(' ').len()).min().unwrap_or(0);
    let line = |(number, text): &(usize, String)| {
        let origins = origins.get(number).cloned().unwrap_or_default();
        let is_compiled = |origin: &Origin| origin.bci == PROLOGUE_BCI || record.reached.contains_key(origin);
        let style = if origins.is_empty() || origins.iter().any(is_compiled) { Style::Plain } else { Style::Faint };
        Line { gutter: number.to_string(), origins, style, ..Line::new(text.get(margin..).unwrap_or_default()) }
    };
    let file = printable(info.class_file.source_file().unwrap_or(b"source"));
    let remark = if source.is_some() { "" } else { " not found" };
    Some(Section::headed(format!("{} ({file}{remark})", short_name(host, method)), shown.iter().map(line).collect()))
}
