//! The crates whose machine code rustc generates: which they are, and how builds say so.
//!
//! A note lies beside the rlib of each, and every crate that links the rlib repeats it as a
//! warning of its own. So it is shown even when all is fresh, and for a crate from a registry.

use super::diagnostics;
use super::rustc_args::{RustcArgs, expand};
use crate::session::Session;
use crate::{Error, Result, dep_info};
use brine_platform::{Architecture, Platform};
use object::read::archive::ArchiveFile;
use object::read::{ReadCache, ReadRef};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Under a profile's `lto`, the rlib would hold bitcode that brine must compile. These undo it, and
/// have LLVM see at least the whole crate.
const WITHOUT_LTO: &[&str] =
    &["-Clinker-plugin-lto=no", "-Cembed-bitcode=no", "-Clto=off", "-Ccodegen-units=1"];

#[derive(Clone, Copy)]
pub enum Reason {
    Listed,
    /// rustc writes no bitcode for it, but unoptimised machine code.
    NoBuiltins,
    /// When it writes bitcode, rustc checks module assembly without the CPU's features.
    ModuleAssembly,
}

impl Reason {
    /// What can be told before rustc has run.
    pub fn beforehand(unit: &RustcArgs, session: &Session) -> Option<Self> {
        if is_listed(unit, &session.rustc_codegen) {
            return Some(Self::Listed);
        }
        let root = root_text(unit);
        root.lines().any(|line| line.starts_with("#![no_builtins]")).then_some(Self::NoBuiltins)
    }

    /// What only the end of a run for bitcode can confirm, given the crate's dep-info file.
    pub fn suspected(unit: &RustcArgs, platform: Platform) -> Option<Self> {
        let mut injected = unit.all_keyed("-Z", "crate-attr");
        if root_text(unit).contains("no_builtins") || injected.any(|a| a.contains("no_builtins")) {
            return Some(Self::NoBuiltins);
        }
        match platform.architecture {
            // LLVM's assembler accepts every extension of it anyway.
            Architecture::X86_64 => return None,
            Architecture::AArch64
            | Architecture::Arm
            | Architecture::RiscV32
            | Architecture::RiscV64 => {}
        }
        let has_assembly = |path: &PathBuf| {
            let text = std::fs::read_to_string(path).unwrap_or_default();
            text.contains("global_asm!") || text.contains("naked_asm!")
        };
        let sources = dep_info::sources(&unit.output("", "d")?);
        sources.iter().any(has_assembly).then_some(Self::ModuleAssembly)
    }

    pub fn is_confirmed(self, unit: &RustcArgs, succeeded: bool, stderr: &[Vec<u8>]) -> bool {
        match self {
            Self::Listed => true,
            Self::NoBuiltins => succeeded && unit.rlib().is_some_and(|rlib| is_native(&rlib)),
            Self::ModuleAssembly => {
                !succeeded
                    && stderr
                        .iter()
                        .any(|line| String::from_utf8_lossy(line).contains("<inline asm>"))
            }
        }
    }

    fn describe(self, name: &str) -> String {
        let why = match self {
            Self::Listed => "`workspace.metadata.brine.rustc-codegen` lists it",
            Self::NoBuiltins => "it is `#![no_builtins]`",
            Self::ModuleAssembly => "its module assembly needs a CPU feature",
        };
        format!("rustc, not brine, generates the code of `{name}`, because {why}")
    }
}

/// Whether `rustc-codegen` names the crate or its package.
pub fn is_listed(unit: &RustcArgs, list: &[String]) -> bool {
    list.iter().any(|name| Some(&**name) == unit.crate_name() || *name == package_name())
}

/// With `_` for each `-`, as the list has it.
pub fn package_name() -> String {
    std::env::var("CARGO_PKG_NAME").unwrap_or_default().replace('-', "_")
}

/// The compiler and its arguments, as near as can be to what plain cargo would give the crate.
pub fn arguments(args: &[OsString], unit: &RustcArgs, session: &Session) -> Result<Vec<OsString>> {
    let package = std::env::var("CARGO_PKG_NAME").unwrap_or_default();
    let mut args = match &session.added_incremental {
        Some(added) if added.covers(&package) => without_incremental(args, unit, session)?,
        _ => args.to_vec(),
    };
    if unit.is_on("-C", "lto") || unit.is_on("-C", "linker-plugin-lto") {
        args.extend(WITHOUT_LTO.iter().map(OsString::from));
    }
    args.push("-Csplit-debuginfo=off".into());
    Ok(args)
}

/// LLVM optimises an incremental crate's small units worse, and rustc reuses their machine code even
/// if a file that their assembly includes has changed. No later option can undo this one.
fn without_incremental(
    args: &[OsString],
    unit: &RustcArgs,
    session: &Session,
) -> Result<Vec<OsString>> {
    let is_cargos = |pair: &[String]| {
        let folder = pair[1].strip_prefix("incremental=").map(Path::new);
        pair[0] == "-C" && folder.is_some_and(|folder| folder.starts_with(&session.build_dir))
    };
    let mut words = expand(args)?;
    let Some(at) = words.windows(2).position(is_cargos) else { return Ok(args.to_vec()) };
    words.drain(at..at + 2);
    // Cargo uses a file where the arguments are too long for a command line.
    let Some(start) = args.iter().position(|arg| arg.as_encoded_bytes().starts_with(b"@")) else {
        return Ok(words.into_iter().map(OsString::from).collect());
    };
    let file = unit.output("", "arguments").expect("cargo names the crate and its folder");
    std::fs::write(&file, words[start..].join("\n")).map_err(|e| Error::io("write", &file, e))?;
    Ok([&args[..start], &[format!("@{}", file.display()).into()]].concat())
}

/// Says who generated a crate's code, now and to the crates that will link it.
pub fn announce(unit: &RustcArgs, reason: Option<Reason>) -> Result<()> {
    let text = reason.map(|reason| reason.describe(unit.crate_name().unwrap_or_default()));
    text.as_deref().inspect(|text| diagnostics::warning(text));
    let Some(note) = unit.rlib().map(|rlib| note_beside(&rlib)) else { return Ok(()) };
    _ = std::fs::remove_file(&note);
    text.map_or(Ok(()), |text| std::fs::write(&note, text))
        .map_err(|cause| Error::io("write", &note, cause))
}

pub fn announce_linked(rlib: &Path) {
    if let Ok(text) = std::fs::read_to_string(note_beside(rlib)) {
        diagnostics::warning(&text);
    }
}

fn was_left(rlib: &Path) -> bool {
    note_beside(rlib).exists()
}

/// Whether the file is an rlib that holds machine code, though brine did not leave it to rustc.
pub fn has_bypassed_brine(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "rlib") && is_native(file) && !was_left(file)
}

fn note_beside(rlib: &Path) -> PathBuf {
    rlib.with_extension("rustc-codegen")
}

fn root_text(unit: &RustcArgs) -> String {
    unit.source.as_ref().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
}

/// Only the start of the crate's first object is read.
fn is_native(rlib: &Path) -> bool {
    let Ok(file) = std::fs::File::open(rlib).map(ReadCache::new) else { return false };
    let members = ArchiveFile::parse(&file).into_iter().flat_map(|file| file.members()).flatten();
    let first = { members }.find(|member| member.name().ends_with(b".rcgu.o"));
    let magic = first.and_then(|object| (&file).read_bytes_at(object.file_range().0, 4).ok());
    magic.is_some_and(|magic| !brine_linker::archive::is_bitcode(magic))
}
