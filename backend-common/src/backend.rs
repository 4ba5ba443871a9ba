//! What the driver asks of a back end, whichever its target.

use brine_middle::{Graph, Schedule, SymbolId, Target};
use brine_platform::ImageFormat;

use crate::assembly::{Placement, Snippet, SnippetCode};
use crate::compiled::{Blob, CompiledFunction, Relocation};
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

    fn can_outline(&self) -> bool;

    /// [Outlines](crate::outline) from those of its functions that have been
    /// [surveyed](Allocated::survey). Returns the new functions, which `symbol` names by their positions.
    fn outline(
        &self,
        functions: Vec<&mut dyn Allocated>,
        symbol: &dyn Fn(usize) -> SymbolId,
    ) -> Vec<Box<dyn Allocated>>;

    /// The code for a [`RelocTarget::Routine`](crate::compiled::RelocTarget::Routine).
    fn routine(&self, number: u8) -> Routine;

    /// Present if the target has [wider features](brine_middle::VectorTarget::wider_features).
    fn cpu_dispatch(&self) -> Option<CpuDispatch>;

    fn dwarf(&self) -> &'static DwarfTarget;
}

/// Code of the back end's own, of which the functions that have been [surveyed](Allocated::survey)
/// share one copy. It takes no more stack than the frame of its caller says.
pub struct Routine {
    pub name: String,
    pub code: Blob,
}

/// What it takes to choose code for wider vectors at run time.
#[derive(Clone, Copy)]
pub struct CpuDispatch {
    /// A function that sets a byte, which its relocation refers to, if the CPU has them.
    pub check: fn() -> Blob<()>,
    /// The byte that fills the gap before appended code.
    pub padding: u8,
    /// Points a direct call at an offset in the same code, which leaves nothing for the linker to do.
    pub bind_call: fn(code: &mut [u8], call: Relocation, to: u32),
}

/// A function that only needs encoding. The text of its `asm!` is known from here on.
pub trait Allocated: Send + std::any::Any {
    /// The text to be assembled, in the order of the code. Numbers that count up from
    /// `first_unique` keep each snippet's names apart from those of all others.
    fn snippets(&self, first_unique: usize) -> Vec<Snippet>;

    /// Whether there are any [`snippets`](Self::snippets).
    fn needs_assembler(&self) -> bool;

    /// Measures the function's instructions, which offers them for outlining.
    fn survey(&mut self);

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
    pub format: ImageFormat,
    pub image: ImageKind,
    pub code_model: CodeModel,
    /// Whether the linker may shorten code, as it can RISC-V's.
    pub relaxes: bool,
    /// Whether to check the register allocation.
    pub verify: bool,
    /// Whether to make an assembly listing.
    pub listing: bool,
    /// Whether to say how the function uses the stack.
    pub notes_stack: bool,
}

impl Options {
    /// How code finds a thread local, which [`Symbols::is_near`] says is near or not.
    pub fn tls_model(&self, is_near: impl FnOnce() -> bool) -> TlsModel {
        match self.format {
            ImageFormat::MachO => TlsModel::MachODescriptor,
            ImageFormat::Elf if self.image == ImageKind::SharedLibrary => TlsModel::GeneralDynamic,
            ImageFormat::Elf if is_near() => TlsModel::LocalExec,
            ImageFormat::Elf => TlsModel::InitialExec,
        }
    }
}

/// The ways to find a thread local. The first three are those of "ELF Handling For Thread-Local
/// Storage".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsModel {
    /// The linker knows its distance from the thread pointer.
    LocalExec,
    /// The loader puts that distance into the global offset table.
    InitialExec,
    /// A call into the loader finds it.
    GeneralDynamic,
    /// Its symbol is a descriptor, whose first word is a function that finds it.
    MachODescriptor,
}

/// How the image that the code goes into is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    /// At the address that it was linked for.
    FixedExecutable,
    PositionIndependentExecutable,
    SharedLibrary,
}

/// How far from the code a symbol of the same image may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeModel {
    /// Within 1 MiB, on AArch64.
    Tiny,
    /// Within 4 GiB on AArch64. Within 2 GiB on x86-64, where this is the kernel model too. On
    /// RISC-V, within 2 GiB of address zero (`medlow`).
    Small,
    /// Within 2 GiB, on RISC-V (`medany`).
    Medium,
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
