//! Internal to brine: the linker. Objects go in and an image comes out; it knows no IR and
//! touches no file.
//!
//! ```text
//! LinkLine::parse   arguments -> options and an ordered list of inputs          link_line/
//! Link::resolve     loads inputs, extracts archive members, resolves symbols    input/, script/, resolve/
//!                   (the caller now compiles the bitcode that was loaded)
//! Link::finish      takes the compiled objects, collects garbage, lays out      prune/, elf/
//! Image::to_bytes   copies and relocates, in parallel                           elf/write.rs, arch/
//! ```
//!
//! For macOS, `Link::finish_for_macos` takes the place of the last two steps (macho/).

mod arch;
pub mod archive;
mod assembled;
mod diagnosis;
mod elf;
mod error;
mod files;
mod flat;
mod hashed;
mod input;
mod link;
mod link_line;
mod macho;
mod object;
mod program;
mod prune;
mod put;
mod resolve;
mod rust_names;
mod script;
pub mod static_library;

pub use self::object::{
    Binding, Contents, Object, Part, Place, Relocation, Section, SectionKind, Symbol, SymbolKind,
    Visibility,
};
pub use arch::Architecture;
pub use assembled::read_assembled;
pub use diagnosis::{WITHOUT_LTO, is_from_clang};
pub use elf::{Image, Report};
pub use error::{Error, Result};
pub use files::{Files, InputFile, Toolchain};
pub use flat::convert;
pub use link::{BitcodeSymbol, Compiled, Definition, EmbeddedBitcode, Link, NativeId};
pub use link_line::{Dialect, LinkLine, Options, OutputFormat, OutputKind, Strip};
pub use macho::MachO;
pub use macho::names::COMPACT_UNWIND;
pub use macho::universal::join as join_universal;
pub use rust_names::{is_mangled, is_runtime_hook};
