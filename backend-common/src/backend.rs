//! What the driver asks of a back end, whichever its target.

use brine_middle::{Graph, Schedule, SymbolId, Target};

use crate::assembly::{Placement, Snippet, SnippetCode};
use crate::compiled::{CompiledFunction, RelocKind};
use crate::sections::DwarfTarget;

/// A target that machine code can be made for.
pub trait Backend: Target {
    /// Selects one function's instructions, and chooses its registers and its frame.
    fn allocate(
        &self,
        graph: &Graph,
        schedule: &Schedule,
        options: &Options,
        symbols: &dyn Symbols,
    ) -> Result<Box<dyn Allocated>>;

    fn dwarf(&self) -> &'static DwarfTarget;

    /// The ELF type of a relocation that this back end, or a writer of sections, has made.
    fn elf_relocation(&self, kind: RelocKind) -> u32;
}

/// A function that only needs encoding. The text of its `asm!` is known from here on.
pub trait Allocated: Send {
    /// The text to be assembled, in the order of the code. Numbers that count up from
    /// `first_unique` keep each snippet's names apart from those of all others.
    fn snippets(&self, first_unique: usize) -> Vec<Snippet>;

    /// Whether there are any [`snippets`](Self::snippets).
    fn needs_assembler(&self) -> bool;

    /// Encodes the function with the code of each of its snippets, and says where that went.
    fn emit(
        self: Box<Self>,
        assembled: &[SnippetCode],
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>);
}

/// What applies to every function of one link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub output: Output,
    pub code_model: CodeModel,
    /// Whether the image is loaded at the address that it was linked for.
    pub is_fixed: bool,
    /// Whether to check the register allocation.
    pub verify: bool,
    /// Whether to make an assembly listing.
    pub listing: bool,
}

/// The kind of image that the code goes into, which decides how thread locals are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    Executable,
    SharedLibrary,
    /// Either kind for macOS, which also has calling conventions of its own. The symbol of a thread
    /// local is a descriptor there, whose first word is a function that finds the variable.
    MachO,
}

/// How far from the code a symbol of the same image may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeModel {
    /// Within 1 MiB, on AArch64.
    Tiny,
    /// Within 4 GiB on AArch64. Within 2 GiB on x86-64, where this is the kernel model too.
    Small,
    /// Anywhere.
    Large,
}

/// What a back end asks about the symbols that a function names.
pub trait Symbols {
    /// Whether the symbol is defined in the same image, and no other image can take its place.
    fn is_near(&self, symbol: SymbolId) -> bool;

    /// What the symbol's address is known to be a multiple of.
    fn alignment(&self, symbol: SymbolId) -> u32;

    /// The name to print in a listing.
    fn name(&self, symbol: SymbolId) -> String;
}

/// One compiled function.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub function: CompiledFunction,
    /// Assembly text, if [`Options::listing`] asked for it.
    pub listing: Option<String>,
}

/// Why a function cannot be compiled. The caller says which function it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

impl Error {
    pub fn unsupported(construct: impl std::fmt::Display) -> Error {
        Error(format!("the back end does not support {construct}"))
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

pub type Result<T> = std::result::Result<T, Error>;
