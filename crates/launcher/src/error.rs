//! Why the VM was not started. Each error ends the process with status 1, as in `java`.

use std::path::PathBuf;
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Unrecognized option: {0}\n{1}Run dewar --help to see the options.")]
    UnknownOption(String, Suggestion),
    #[error("Unrecognized VM option '{0}'\n{1}-XX:+IgnoreUnrecognizedVMOptions passes over such options.")]
    UnknownFlag(String, Suggestion),
    #[error(
        "Unrecognized option: {0}\nJNI_CreateJavaVM takes only the VM's options, each with its value: \
         -Djava.class.path=<path>, --add-modules=<modules>."
    )]
    LauncherOption(String),
    #[error("{option} requires {value}")]
    MissingValue { option: String, value: &'static str },
    #[error("Invalid option {option}: expected {expected}")]
    Invalid { option: String, expected: String },
    #[error("{option}: Dewar does not support {feature} yet")]
    NotBuilt { option: String, feature: &'static str },
    #[error("{argument} is not allowed in environment variable {variable}")]
    NotInVariable { argument: String, variable: &'static str },
    #[error("{0} is not allowed in this file, which holds VM options with their values joined to them")]
    NotInFile(String),
    #[error("{option}: {problem}")]
    InFile { option: String, problem: String },
    #[error("Unmatched quote in {0}")]
    UnmatchedQuote(&'static str),
    #[error("could not open `{0}': {1}")]
    UnreadableArgumentFile(String, io::Error),
    #[error("the argument file `{0}' holds NUL bytes; if it is UTF-16, save it as UTF-8")]
    BinaryArgumentFile(String),
    #[error("Initial heap size set to a larger value than the maximum heap size")]
    InitialHeapAboveMaximum,
    #[error("Cannot specify a module more than once to --patch-module: {0}")]
    PatchedTwice(String),
    #[error("--source cannot be combined with -jar or --module")]
    SourceWithoutFile,
    #[error("cannot use the cache: {0}")]
    Cache(String),
    #[error("--hotspot: {0}")]
    HotSpot(String),
    #[error(transparent)]
    Jar(#[from] dewar_image::JarError),
    #[error("DEWAR_JDK is {}, which {problem}", home.display())]
    WrongJdk { home: PathBuf, problem: String },
    #[error("the JDK under {} {problem}\nRun dewar --make-home on that folder again.", home.display())]
    StaleHome { home: PathBuf, problem: String },
    #[error("cannot make a home in {}: {}", .0.display(), .1)]
    CannotMakeHome(PathBuf, io::Error),
    #[error("{} is in the way, and Dewar did not make it. Move it, or choose another folder.", .0.display())]
    InTheWay(PathBuf),
    #[error(
        "no JDK 25 was found. Dewar runs on its class library: install one built for glibc, not musl, and set \
         DEWAR_JDK or JAVA_HOME to its folder if it is in an unusual place."
    )]
    NoJdk,
}

/// The known name that a misspelt one comes closest to, if any comes close.
#[derive(Debug)]
pub struct Suggestion(Option<&'static str>);

impl Suggestion {
    /// `typed` may end in `=` and a value.
    pub(crate) fn among(known: impl Iterator<Item = &'static str>, typed: &str) -> Suggestion {
        let typed = typed.split('=').next().unwrap_or_default().to_lowercase();
        let limit = (typed.len() / 4).min(3);
        let candidates = known.filter(|name| name.len().abs_diff(typed.len()) <= limit);
        let distances = candidates.map(|name| (strsim::osa_distance(&name.to_lowercase(), &typed), name));
        Suggestion(distances.filter(|&(distance, _)| distance <= limit).min().map(|(_, name)| name))
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |name| writeln!(formatter, "Did you mean '{name}'?"))
    }
}

/// What is wrong with one option. The parser adds the option as it was typed.
#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    Expected(&'static str),
    OneOf(Vec<&'static str>),
    NotBuilt(&'static str),
}

impl Refusal {
    pub fn of(self, option: &[u8]) -> Error {
        match self {
            Refusal::Expected(expected) => Error::Invalid { option: text(option), expected: expected.into() },
            Refusal::OneOf(names) => {
                Error::Invalid { option: text(option), expected: format!("one of {}", names.join(", ")) }
            }
            Refusal::NotBuilt(feature) => Error::NotBuilt { option: text(option), feature },
        }
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
