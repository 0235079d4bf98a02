//! Why a class file is refused.

use crate::ClassFile;
use crate::mutf8::to_string_lossy;
use crate::reader::Truncated;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// A `ClassFormatError`.
    #[error("{0}")]
    Format(String),
    /// An `UnsupportedClassVersionError`.
    #[error("{0}")]
    UnsupportedVersion(String),
    /// A `NoClassDefFoundError`: the file describes a module.
    #[error("{0}")]
    NotAClass(String),
}

impl From<Truncated> for ParseError {
    #[cold]
    fn from(_: Truncated) -> Self {
        ParseError::Format("Truncated class file".into())
    }
}

impl ClassFile<'_> {
    /// The class's name for a message, even if the file is too broken to have one.
    pub(crate) fn display_name(&self) -> String {
        match self.name() {
            [] => "<Unknown>".into(),
            name => to_string_lossy(name),
        }
    }

    #[cold]
    pub(crate) fn not_a_class(&self) -> ParseError {
        ParseError::NotAClass(format!("{} is not a class because access_flag ACC_MODULE is set", self.display_name()))
    }

    #[cold]
    pub(crate) fn format_error(&self, problem: impl std::fmt::Display) -> ParseError {
        ParseError::Format(format!("{problem} in class file {}", self.display_name()))
    }
}
