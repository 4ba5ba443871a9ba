//! What a link line asks for, as far as the shared stages need to know.

use crate::{Error, Result};
use std::path::PathBuf;

/// Whose arguments a link line holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A C compiler's, which implies start files and default libraries.
    Cc,
    Ld,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputKind {
    /// An executable at a fixed address.
    #[default]
    Executable,
    /// A position-independent executable.
    Pie,
    Shared,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    #[default]
    Elf,
    /// The bytes of memory, from the lowest load address to the highest.
    Binary,
    IntelHex,
    Uf2(crate::Uf2Family),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strip {
    #[default]
    Nothing,
    Debug,
    All,
}

/// Each format adds options of its own to these.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub output: PathBuf,
    pub kind: OutputKind,
    pub strip: Strip,
    /// The values of `-plugin-opt`, such as `O3` and `mcpu=x86-64`.
    pub plugin_options: Vec<String>,
    pub(crate) library_dirs: Vec<PathBuf>,
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) soname: Option<String>,
    pub(crate) run_paths: Vec<String>,
    pub(crate) stack_size: u64,
    pub(crate) no_interpreter: bool,
    pub(crate) locals: Locals,
    pub(crate) collect_garbage: bool,
    /// `-z start-stop-gc`: `__start_NAME` does not keep the sections called `NAME`.
    pub(crate) collect_bounded: bool,
    pub(crate) symbols: SymbolOptions,
    pub(crate) exports: ExportOptions,
}

/// What must be defined, and what may stay undefined.
#[derive(Clone, Debug, Default)]
pub(crate) struct SymbolOptions {
    pub entry: Option<String>,
    pub init: Option<String>,
    pub fini: Option<String>,
    pub undefined: Vec<String>,
    pub required: Vec<String>,
    pub wrapped: Vec<Wrap>,
    pub allow_duplicates: bool,
    pub allow_undefined: Option<bool>,
    /// Whether the shared libraries on the line may use symbols that nothing defines.
    pub allow_undefined_in_libraries: Option<bool>,
    /// Whether the loader looks for weak symbols that nothing on the line defines.
    pub dynamic_undefined_weak: Option<bool>,
}

/// What other images may see and replace.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExportOptions {
    pub export_all: bool,
    pub export_patterns: Vec<String>,
    /// Files that hold more `export_patterns`.
    pub export_lists: Vec<PathBuf>,
    /// As `export_lists`, but a shared library's other definitions then bind locally.
    pub dynamic_lists: Vec<PathBuf>,
    pub symbolic: Symbolic,
    pub version_scripts: Vec<PathBuf>,
    pub check_version_script: bool,
    pub unexported_archives: Vec<String>,
    /// Patterns for the only names to export, and for names never to export.
    pub only: Option<Vec<String>>,
    pub never: Vec<String>,
}

/// The local symbols that the image lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Locals {
    None,
    /// All but an assembler's temporary labels.
    #[default]
    Named,
    All,
}

/// `-Bsymbolic` and its relatives: the exports that a shared library binds to its own definitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Symbolic {
    #[default]
    Nothing,
    NonWeakFunctions,
    Functions,
    NonWeak,
    All,
}

/// `--wrap`: references to `plain` mean `wrapper`, and those to `real` mean `plain`.
#[derive(Clone, Debug)]
pub(crate) struct Wrap {
    pub plain: String,
    pub wrapper: String,
    pub real: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Input {
    pub name: InputName,
    pub mode: InputMode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum InputName {
    Path(PathBuf),
    /// What follows `-l`.
    Library(String),
    /// What follows `-T`.
    Script(PathBuf),
    /// `--just-symbols`: an image whose symbols' addresses are wanted.
    Addresses(PathBuf),
    /// gcc's start file for `-ffast-math`, which since gcc 13 stays out of shared libraries.
    FastMath,
}

/// The positional options in force at an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct InputMode {
    pub only_static: bool,
    pub as_needed: bool,
    pub whole_archive: bool,
    /// `--format=binary`
    pub is_raw: bool,
    pub loading: Loading,
}

/// How an image asks the loader for a library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Loading {
    #[default]
    Required,
    /// It may be absent, and its symbols are then null.
    Weak,
    Reexported,
}

impl InputMode {
    /// By the name that `--format` and `TARGET` use.
    pub(crate) fn set_format(&mut self, name: &str) -> Result<()> {
        self.is_raw = name == "binary";
        if self.is_raw || name == "default" || name.starts_with("elf") {
            return Ok(());
        }
        Err(Error::new(format!("brine cannot read the format `{name}`"))
            .help("choose `binary` or `elf`"))
    }
}

impl OutputFormat {
    /// By the name that `--oformat` and `OUTPUT_FORMAT` use.
    pub(crate) fn named(name: &str) -> Result<Self> {
        match name {
            "binary" => Ok(Self::Binary),
            "ihex" => Ok(Self::IntelHex),
            "elf" | "elf64-x86-64" | "elf64-littleaarch64" | "elf64-aarch64" => Ok(Self::Elf),
            "elf32-littlearm" | "elf32-littleriscv" | "elf64-littleriscv" => Ok(Self::Elf),
            _ => Err(Error::new(format!("brine cannot write the format `{name}`"))
                .help("choose `binary`, `ihex` or `elf`")),
        }
    }
}

impl Options {
    pub(crate) fn is_shared(&self) -> bool {
        self.kind == OutputKind::Shared
    }

    pub(crate) fn is_position_independent(&self) -> bool {
        self.kind != OutputKind::Executable
    }
}
