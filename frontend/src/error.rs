//! Why bitcode could not be read.

use std::fmt;

use brine_middle::legalize::types;

/// The result of reading bitcode.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure to read bitcode. The caller adds the file and the function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// Whose fault an [`Error`] is, which decides the advice to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The bytes are not valid bitcode.
    Damaged,
    /// The bitcode is valid, but holds something that brine cannot compile.
    Unsupported,
    /// The bitcode has a form that none of the [known versions](crate::LLVM_VERSIONS) of LLVM writes.
    Version,
}

impl Error {
    #[cold]
    pub(crate) fn damaged(what: impl fmt::Display) -> Error {
        Error(Box::new((ErrorKind::Damaged, format!("damaged bitcode: {what}"))))
    }

    #[cold]
    pub(crate) fn unsupported(what: impl fmt::Display) -> Error {
        Error(Box::new((ErrorKind::Unsupported, format!("brine does not support {what}"))))
    }

    #[cold]
    pub(crate) fn unknown(what: impl fmt::Display) -> Error {
        Error(Box::new((ErrorKind::Version, format!("brine does not know {what}"))))
    }

    /// Blames the version: what looks like damage may be a form that another LLVM writes.
    #[cold]
    pub(crate) fn blame_version(self, note: &str) -> Error {
        let kind = if self.kind() == ErrorKind::Damaged { ErrorKind::Version } else { self.kind() };
        Error(Box::new((kind, format!("{self} ({note})"))))
    }

    /// Whether the input is broken or merely beyond brine.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

impl From<Box<types::Error>> for Error {
    #[cold]
    fn from(error: Box<types::Error>) -> Error {
        match *error {
            types::Error::IllTyped(what) => Error::damaged(what),
            types::Error::Unsupported(what) => Error::unsupported(what),
        }
    }
}

/// Returns a [`ErrorKind::Damaged`] error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::Error::damaged(format_args!($($message)*)));
        }
    };
}

/// Makes a [`ErrorKind::Damaged`] error.
macro_rules! damaged {
    ($($message:tt)*) => { $crate::error::Error::damaged(format_args!($($message)*)) };
}

/// Makes an [`ErrorKind::Unsupported`] error from the words after "brine does not support".
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::error::Error::unsupported(format_args!($($message)*)) };
}

/// Makes an [`ErrorKind::Version`] error from the words after "brine does not know".
macro_rules! unknown {
    ($($message:tt)*) => { $crate::error::Error::unknown(format_args!($($message)*)) };
}

pub(crate) use {damaged, ensure, unknown, unsupported};
