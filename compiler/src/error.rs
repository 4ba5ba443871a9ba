//! Why a program, or one function of it, cannot be compiled.

use crate::services::AssemblyError;
use brine_frontend::ErrorKind;
use brine_middle::PhaseError;
use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and where, and what to try. Its text is meant for the user.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    pub help: Option<String>,
    /// Whether brine itself is at fault.
    pub is_internal: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, is_internal: false }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds the advice that goes with the cause.
    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { is_internal: cause == Cause::Internal, ..self.help(cause.advice()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}

/// The kinds of failure, each of which has its own remedy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A bug in brine.
    Internal,
    /// Valid code that brine cannot compile.
    Unsupported,
    DamagedBitcode,
    /// The bitcode has a form that brine does not know.
    UnknownBitcode,
    WrongAssembly,
    NoAssembler,
}

impl Cause {
    pub fn advice(self) -> &'static str {
        match self {
            Self::Internal => "this is a bug in brine; please report it",
            Self::Unsupported => {
                "report the construct to brine's maintainers, and meanwhile leave the crate to \
                 rustc: put `rustc-codegen = [\"NAME\"]` under `[workspace.metadata.brine]` in \
                 Cargo.toml"
            }
            Self::DamagedBitcode => "run `cargo brine clean` and build again",
            Self::UnknownBitcode => "use a newer brine, or an older Rust toolchain",
            Self::WrongAssembly => {
                "correct the assembly; if plain `cargo build` accepts it, put \
                 `rustc-codegen = [\"NAME\"]` under `[workspace.metadata.brine]` in Cargo.toml"
            }
            Self::NoAssembler => {
                "check that `rustc` runs, and that the temporary folder is writable"
            }
        }
    }
}

impl From<ErrorKind> for Cause {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Damaged => Self::DamagedBitcode,
            ErrorKind::Unsupported => Self::Unsupported,
            ErrorKind::Version => Self::UnknownBitcode,
        }
    }
}

impl From<&AssemblyError> for Cause {
    fn from(error: &AssemblyError) -> Self {
        match error {
            AssemblyError::Text(_) => Self::WrongAssembly,
            AssemblyError::Tool(_) => Self::NoAssembler,
        }
    }
}

/// Why one definition cannot be compiled. The message does not name the definition.
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

impl Failure {
    pub fn new(cause: impl Into<Cause>, message: impl ToString) -> Self {
        Self { cause: cause.into(), message: message.to_string() }
    }

    pub fn internal(step: &str, message: impl fmt::Display) -> Self {
        Self::new(Cause::Internal, format!("internal error in `{step}`: {message}"))
    }
}

impl From<brine_frontend::Error> for Failure {
    fn from(error: brine_frontend::Error) -> Self {
        Self::new(error.kind(), &error)
    }
}

impl From<PhaseError> for Failure {
    fn from(error: PhaseError) -> Self {
        Self::internal(error.phase, error.message)
    }
}
