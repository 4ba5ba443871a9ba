//! The one error type: what went wrong and where, and what to try.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error(Box<Text>);

#[derive(Clone, Debug)]
struct Text {
    message: String,
    help: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Text { message: message.into(), help: None }))
    }

    /// Adds what to try.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Puts the place where it happened in front of the message.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    pub(crate) fn damaged(what: impl fmt::Display) -> Self {
        Self::new(format!("the file is damaged: {what}"))
            .help("rebuild it, for instance after `cargo brine clean`")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        match &self.0.help {
            Some(help) => write!(f, "\n  help: {help}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

impl From<::object::read::Error> for Error {
    fn from(error: ::object::read::Error) -> Self {
        Self::damaged(error)
    }
}

/// A symbol's name as its author wrote it.
pub(crate) fn demangle(name: &[u8]) -> String {
    // This byte marks a Mach-O name that has no underscore.
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    format!("{:#}", rustc_demangle::demangle(&String::from_utf8_lossy(name)))
}
