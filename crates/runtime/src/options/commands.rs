//! `-XX:CompileCommand`: directives for the methods that match a pattern.

use std::ops::{Index, IndexMut};
use std::str::FromStr;

use dewar_classfile::mutf8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    CompileOnly,
    Exclude,
    DontInline,
    Inline,
    Print(Report),
}

/// Something to tell the user about a method. Each has a flag that asks for it for all methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Compilation,
    Inlining,
    Deoptimization,
    Cfg,
    Ir,
    Files,
    Assembly,
}

impl Report {
    /// Those that show how a compilation went, and so need one to happen.
    pub(crate) const DUMPS: [Report; 5] = [Report::Inlining, Report::Cfg, Report::Ir, Report::Files, Report::Assembly];
}

/// Which reports are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reports([bool; Report::Assembly as usize + 1]);

impl Index<Report> for Reports {
    type Output = bool;

    fn index(&self, report: Report) -> &bool {
        &self.0[report as usize]
    }
}

impl IndexMut<Report> for Reports {
    fn index_mut(&mut self, report: Report) -> &mut bool {
        &mut self.0[report as usize]
    }
}

const DIRECTIVES: &[(&str, Directive)] = &[
    ("compileonly", Directive::CompileOnly),
    ("exclude", Directive::Exclude),
    ("inline", Directive::Inline),
    ("dontinline", Directive::DontInline),
    ("print", Directive::Print(Report::Assembly)),
    ("PrintCompilation", Directive::Print(Report::Compilation)),
    ("PrintInlining", Directive::Print(Report::Inlining)),
    ("TraceDeoptimization", Directive::Print(Report::Deoptimization)),
    ("PrintCFG", Directive::Print(Report::Cfg)),
    ("PrintIR", Directive::Print(Report::Ir)),
    ("PrintIRToFile", Directive::Print(Report::Files)),
    ("PrintAssembly", Directive::Print(Report::Assembly)),
];

/// The names are in modified UTF-8, with slashes, as in a class file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileCommand {
    pub directive: Directive,
    /// False takes the directive back. Of the commands that match a method, the last one counts.
    pub is_on: bool,
    /// This and `method` may start or end with `*`.
    class: Vec<u8>,
    method: Vec<u8>,
    /// The start of a descriptor.
    signature: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandError {
    /// It is none of these.
    Directive(Vec<&'static str>),
    Pattern,
}

/// Reads `exclude,java/lang/String.indexOf` or `exclude,java.lang.String::indexOf(I)I,false`. As in HotSpot, a comma
/// and a space are the same, and either may also come before the method's name or its signature.
impl FromStr for CompileCommand {
    type Err = CommandError;

    fn from_str(command: &str) -> Result<CompileCommand, CommandError> {
        let command = command.replace('(', " (");
        let mut words: Vec<&str> = command.split([',', ' ', '\t']).filter(|word| !word.is_empty()).collect();
        let name = if words.is_empty() { "" } else { words.remove(0) };
        let known = DIRECTIVES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (_, directive) =
            *known.ok_or_else(|| CommandError::Directive(DIRECTIVES.iter().map(|it| it.0).collect()))?;
        let is_on = words.pop_if(|word| matches!(*word, "true" | "false")) != Some("false");
        let signature = words.pop_if(|word| word.starts_with('(')).unwrap_or_default();
        let names = match words[..] {
            [both] => both.split_once("::").or_else(|| both.rsplit_once('.')),
            [class, method] if !class.contains("::") => Some((class, method)),
            _ => None,
        };
        let is_pattern = |name: &str| !name.is_empty() && !name.trim_matches('*').contains('*');
        let (class, method) = names
            .filter(|&(class, method)| is_pattern(class) && is_pattern(method) && !signature.contains('*'))
            .ok_or(CommandError::Pattern)?;
        // Logs show a hidden class as `Name/0x..`, and its internal name has `+` there.
        let class = class.replace("/0x", "+0x");
        let [class, method, signature] =
            [&class, method, signature].map(|name| mutf8::from_str(&name.replace('.', "/")));
        Ok(CompileCommand { directive, is_on, class, method, signature })
    }
}

impl CompileCommand {
    pub fn matches(&self, class: &[u8], method: &[u8], descriptor: &[u8]) -> bool {
        matches_pattern(&self.class, class)
            && matches_pattern(&self.method, method)
            && descriptor.starts_with(&self.signature)
    }
}

fn matches_pattern(pattern: &[u8], name: &[u8]) -> bool {
    match pattern {
        [b'*', middle @ .., b'*'] => (0..=name.len()).any(|start| name[start..].starts_with(middle)),
        [b'*', suffix @ ..] => name.ends_with(suffix),
        [prefix @ .., b'*'] => name.starts_with(prefix),
        exact => name == exact,
    }
}
