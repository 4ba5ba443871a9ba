//! The result of compiling one function: plain data, the same for every target.
//!
//! Offsets count bytes from the start of the function's code, or of its read-only data.

use brine_middle::{Handler, Helper, SymbolId};
use brine_platform::relocation::{RelocationKind, riscv};
use serde::{Deserialize, Serialize};

use crate::source_map::EncodedMap;

/// A function's machine code, and all that the object file needs to say about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompiledFunction {
    pub code: Blob,
    /// The parts of `code` that are no instructions, such as literal pools, in order.
    pub data_in_code: Vec<std::ops::Range<u32>>,
    /// Jump tables, and floating-point and vector constants.
    pub read_only: Blob,
    /// What switches have become. Linker scripts know these by a section name of their own.
    pub lookup_tables: Blob,
    /// How the frame changes, in order of offset.
    pub frame: Vec<FrameChange>,
    /// Whether `frame` serves only debuggers.
    pub no_unwind_table: bool,
    /// Which of AArch64's keys [`FrameRule::ToggleSigned`] is about.
    pub signs_with_b_key: bool,
    /// The calls that have a landing pad, in order of offset. Other calls unwind to the caller.
    pub call_sites: Vec<CallSite>,
    /// Needed only if there are call sites.
    pub personality: Option<SymbolId>,
    /// Absent without debug information.
    pub source: Option<EncodedMap>,
    /// Present if [`Options::notes_stack`](crate::backend::Options::notes_stack) asks for it.
    pub stack: Option<Box<StackUse>>,
}

/// How a function uses the stack.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StackUse {
    /// The most that it has there, its return address included.
    pub bytes: u64,
    pub is_handler: bool,
    pub calls: Vec<std::ops::Range<u32>>,
    pub tail_calls: Vec<std::ops::Range<u32>>,
    /// Whether it has a return of its own.
    pub has_return: bool,
    /// Each `asm!`.
    pub assembly: Vec<std::ops::Range<u32>>,
}

impl CompiledFunction {
    /// Whether the linker may shorten its instructions. What describes it must then leave each place
    /// and each distance in the code to a relocation.
    pub fn may_shrink(&self) -> bool {
        self.code.relocations.iter().any(|relocation| riscv::may_shrink(relocation.kind))
    }

    /// Renames every symbol that it refers to.
    pub fn map_symbols(&mut self, mut map: impl FnMut(SymbolId) -> SymbolId) {
        let blobs = [&mut self.code, &mut self.read_only, &mut self.lookup_tables];
        for relocation in blobs.into_iter().flat_map(|blob| &mut blob.relocations) {
            if let RelocTarget::Symbol(symbol) = &mut relocation.target {
                *symbol = map(*symbol);
            }
        }
        self.personality = self.personality.map(map);
    }
}

/// Bytes that refer to addresses which only the linker knows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob<T = RelocTarget> {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// In bytes: a power of two.
    pub align: u32,
    pub relocations: Vec<Relocation<T>>,
}

impl<T> Default for Blob<T> {
    fn default() -> Self {
        Blob { bytes: Vec::new(), align: 1, relocations: Vec::new() }
    }
}

impl<T> Blob<T> {
    /// Appends zeros, and returns where they start.
    pub fn reserve(&mut self, size: usize, align: usize) -> u32 {
        let start = self.bytes.len().next_multiple_of(align);
        self.bytes.resize(start + size, 0);
        self.align = self.align.max(align as u32);
        start as u32
    }
}

/// A field for the linker to fill. A relative field is relative to its own start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation<T = RelocTarget> {
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: T,
    pub addend: i64,
}

impl Relocation {
    /// Whether its addend is a place in the function's code. That of RISC-V's padding is a length.
    pub fn is_to_own_code(&self) -> bool {
        self.target == RelocTarget::Code && self.kind != riscv::ALIGN
    }
}

/// What a function's code or data refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocTarget {
    Symbol(SymbolId),
    Helper(Helper),
    /// The back end's [routine](crate::backend::Routine) with this number.
    Routine(u8),
    /// The start of this function's code.
    Code,
    /// The start of this function's read-only data.
    ReadOnly,
    /// The start of this function's lookup tables.
    LookupTables,
}

/// A call-frame instruction, which holds from the instruction at `offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameChange {
    pub offset: u32,
    pub rule: FrameRule,
}

/// A register, as the target's DWARF supplement numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DwarfRegister(pub u16);

/// The call-frame instructions of DWARF 5, section 6.4.2. Offsets are in bytes, unfactored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameRule {
    /// The canonical frame address (CFA) is this register plus this offset.
    Cfa(DwarfRegister, u32),
    CfaRegister(DwarfRegister),
    CfaOffset(u32),
    /// The caller's value of the register is at the CFA plus this offset.
    Saved(DwarfRegister, i32),
    /// The register has the rule that it had on entry.
    Restored(DwarfRegister),
    /// AArch64's return address has been signed, or is no longer.
    ToggleSigned,
    /// Inline assembly has left the stack pointer this far below where the function keeps it.
    /// That changes nothing while the CFA is found from a frame pointer.
    StackMoved(i32),
    /// As `Saved`, from where the function keeps the stack pointer. Unknown under a frame pointer.
    SavedOnStack(DwarfRegister, i32),
    /// One byte of an instruction of inline assembly that needs no translation.
    Encoded(u8),
}

/// A range of code whose calls unwind to `landing_pad`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    pub start: u32,
    pub end: u32,
    pub landing_pad: u32,
    pub handler: Handler,
}
