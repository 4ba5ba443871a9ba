//! Which rustc cargo uses, and whether brine can read what it writes.

use super::build_folder::BuildFolder;
use crate::memo::Stamp;
use crate::programs::{answer, locate};
use crate::{Error, Result};
use brine_compiler::{LLVM_VERSIONS, TRY_LLVM_VAR};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::process::Command;

/// The minor version of the oldest Rust that brine works with.
pub const OLDEST_RUST: u32 = 90;

#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub host: String,
    release: String,
    /// A rustc with another back end names none.
    llvm: Option<String>,
}

impl Toolchain {
    pub fn of(rustc: &Path, folder: &BuildFolder) -> Result<Self> {
        // rustup's proxy stays the same when the toolchain changes, but cargo's own file does not.
        let cargo = std::env::var_os("CARGO");
        let files = [locate(rustc), cargo.map(Into::into)];
        let question = (&files, std::env::var_os("RUSTUP_TOOLCHAIN"));
        let state = files.each_ref().map(|file| Stamp::of(file.as_ref()?));
        folder.memo().remember(question, state, || {
            let version = answer(Command::new(rustc).arg("-vV")).unwrap_or_default();
            Self::parse(&version).ok_or_else(|| Error::io("run", rustc, "it gives no version"))
        })
    }

    fn parse(version: &str) -> Option<Self> {
        let field =
            |name| Some(version.lines().find_map(|line| line.strip_prefix(name))?.trim().into());
        Some(Self {
            host: field("host:")?,
            release: field("release:")?,
            llvm: field("LLVM version:"),
        })
    }

    pub fn is_supported(&self) -> bool {
        let tried = std::env::var(TRY_LLVM_VAR).unwrap_or_default();
        let is_tried = |major| tried.split(',').any(|item| item.trim().parse() == Ok(major));
        number(&self.release, 1).is_some_and(|minor| minor >= OLDEST_RUST)
            && (self.has_known_llvm() || self.llvm_major().is_some_and(is_tried))
    }

    /// The variables on which [`Self::is_supported`] depends.
    pub fn variables(&self) -> &'static [&'static str] {
        if self.has_known_llvm() { &[] } else { &[TRY_LLVM_VAR] }
    }

    fn has_known_llvm(&self) -> bool {
        self.llvm_major().is_some_and(|major| LLVM_VERSIONS.contains(&major))
    }

    fn llvm_major(&self) -> Option<u32> {
        number(self.llvm.as_ref()?, 0)
    }
}

impl std::fmt::Display for Toolchain {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Rust {}", self.release)?;
        self.llvm.iter().try_for_each(|llvm| write!(f, " and LLVM {llvm}"))
    }
}

fn number(version: &str, place: usize) -> Option<u32> {
    version.split('.').nth(place)?.parse().ok()
}
