//! Why the VM was not started. Each error ends the process with status 1, as in `java`.

use std::io;
use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Unrecognized option: {0}\nRun dewar --help to see the options.")]
    UnknownOption(String),
    #[error("Unrecognized VM option '{0}'\n-XX:+IgnoreUnrecognizedVMOptions passes over such options.")]
    UnknownFlag(String),
    #[error("{option} requires {value}")]
    MissingValue { option: String, value: &'static str },
    #[error("Invalid option {option}: expected {expected}")]
    Invalid { option: String, expected: String },
    #[error("{option}: Dewar does not support {feature} yet")]
    NotBuilt { option: String, feature: &'static str },
    #[error("{argument} is not allowed in environment variable {variable}")]
    NotInVariable { argument: String, variable: &'static str },
    #[error("Unmatched quote in environment variable {0}")]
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
    #[error(transparent)]
    Jar(#[from] dewar_image::JarError),
    #[error("DEWAR_JDK is {}, which {problem}", home.display())]
    WrongJdk { home: PathBuf, problem: String },
    #[error(
        "no JDK 25 was found. Dewar runs on its class library: install one, and set DEWAR_JDK or JAVA_HOME to its \
         folder if it is in an unusual place."
    )]
    NoJdk,
}

/// What is wrong with one option. The parser adds the option as it was typed.
#[derive(Debug, PartialEq)]
pub enum Refusal {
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

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
