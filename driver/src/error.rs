//! The error that users see: what went wrong, where, and what to try.

use std::fmt;
use std::path::Path;

/// The result of anything that brine can refuse or fail to do.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build stopped. Its text is meant for the user.
#[derive(Clone)]
pub struct Error {
    message: String,
    help: Option<String>,
    /// Whether brine itself is at fault.
    pub(crate) is_internal: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, is_internal: false }
    }

    /// Adds what to try.
    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Marks the error as one of brine's own.
    pub(crate) fn internal(self) -> Self {
        Self { is_internal: true, ..self }
    }

    /// "cannot `verb` `path`: `cause`".
    pub(crate) fn io(verb: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot {verb} `{}`: {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.help {
            Some(help) => write!(f, "\nhelp: {help}"),
            None => Ok(()),
        }
    }
}

/// The same text, since that is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<brine_compiler::Error> for Error {
    fn from(brine_compiler::Error { message, help, is_internal }: brine_compiler::Error) -> Self {
        Self { message, help, is_internal }
    }
}

impl From<brine_linker::Error> for Error {
    fn from(error: brine_linker::Error) -> Self {
        Self::new(error.to_string())
    }
}
