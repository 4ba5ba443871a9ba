//! Internal to brine: the linker. Objects go in and an image comes out; it knows no IR and
//! touches no file.
//!
//! ```text
//! LinkLine::parse   arguments -> a format's options and its inputs         elf/link_line/, macho/link_line.rs
//! Link::resolve     loads inputs, extracts members, resolves symbols       elf/input/, macho/input/, resolve/
//!                   (the caller now compiles the bitcode that was loaded)
//! Link::finish      takes the compiled object and collects garbage         prune/
//!                   lays out, then copies and relocates in parallel        elf/image/, macho/image/
//! ```
//!
//! The modules are listed in layers, and none uses a layer above its own. The shared stages never
//! ask which format they serve: they go through [`format::Format`], and see sections, symbols and
//! relocations in neutral forms that only a format's readers and writers translate.

// What the caller sees.
mod assembled;
mod link;
mod link_line;
pub mod static_library;

// The formats.
mod elf;
mod macho;
mod stack_usage;

// The stages that they share.
mod diagnosis;
mod format;
mod graph;
mod prune;
mod relocate;
mod resolve;
mod thunks;

// The forms that those work on.
mod arch;
mod input;
mod object;
mod options;
mod script;
mod section_flags;

// Plumbing.
pub mod archive;
mod arena;
mod arguments;
mod error;
mod files;
mod hashed;
mod put;
mod rust_names;

pub use self::object::{
    Binding, Contents, GroupMember, Object, Part, Rebase, Relocation, Section, SectionKind, Symbol,
    SymbolKind, SymbolValue, Visibility,
};
pub use assembled::read_assembled;
pub use diagnosis::{WITHOUT_LTO, is_from_clang};
pub use elf::attributes::build_attributes;
pub use elf::flat::convert;
pub use elf::image::{ElfImage, Report};
pub use elf::uf2::Uf2Family;
pub use error::{Error, Result};
pub use files::{Files, InputFile, Toolchain};
pub use input::BitcodeSymbol;
pub use link::{Definition, EmbeddedBitcode, Image, Link, NativeId};
pub use link_line::LinkLine;
pub use macho::image::MachOFiles;
pub use macho::names::COMPACT_UNWIND;
pub use macho::universal::join as join_universal;
pub use options::{Dialect, Options, OutputFormat, OutputKind, Strip};
pub use resolve::{BitcodeRules, NameId, Names};
pub use rust_names::{is_mangled, is_runtime_hook};
pub use stack_usage::{StackFrame, StackFrames};
