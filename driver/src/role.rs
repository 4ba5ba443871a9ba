//! One executable is the command, rustc's wrapper, rustdoc's wrapper and the linker.
//!
//! The name it is called by picks the role, so a program that merely inherits brine's environment
//! is never mistaken for one of its tools. Plain cargo knows only the name `cargo-brine`, and
//! `stand_in` tells its calls by their arguments.

use std::path::Path;

/// The exit status that cargo gives to a failed build.
pub const FAILURE: i32 = 101;

/// Asks the linker to compile the bitcode in the archive that follows. After that come the folders
/// that hold the rlibs from which it was made.
pub const STATIC_LIBRARY: &str = "--static-library";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Rustc,
    Rustdoc,
    Linker,
    /// rustc's wrapper under `check` and `clippy`, which only consults the store.
    Check,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Rustc, Self::Rustdoc, Self::Linker, Self::Check];

    pub fn program_name(self) -> &'static str {
        match self {
            Self::Rustc => "brine-rustc",
            Self::Rustdoc => "brine-rustdoc",
            // rustc knows no such linker, so it speaks the target's default dialect.
            Self::Linker => "brine-linker",
            Self::Check => "brine-check",
        }
    }

    pub fn of_program(program: &Path) -> Option<Self> {
        let name = program.file_name()?;
        Self::ALL.into_iter().find(|role| name == role.program_name())
    }
}
