//! Writers of the sections that describe a list of compiled functions: unwind tables and DWARF.
//!
//! Each call's result is complete in itself, so it can go into an object of its own. All targets
//! are little-endian.

mod debug;
mod ehabi;
mod except_table;
mod unwind;

pub use debug::{DebugUnit, Described, write_debug};
pub use unwind::{UnwindFunction, write_unwind};

use brine_platform::relocation::{Field, RelocationKind, riscv};
use serde::{Deserialize, Serialize};
use std::ops::Range;

use crate::compiled::{Blob, CompiledFunction, DwarfRegister, FrameRule, Relocation};

/// What the writers need to know about a target.
#[derive(Clone, Copy, Debug)]
pub struct DwarfTarget {
    /// The size of an address in bytes: 4 or 8.
    pub address_size: u8,
    /// Divides every instruction's offset.
    pub code_alignment: u8,
    /// Divides every saved register's offset; negative where the stack grows down.
    pub data_alignment: i8,
    pub return_address: DwarfRegister,
    /// The rules that hold at every function's first instruction.
    pub entry_rules: &'static [FrameRule],
    /// Gives a thread local's offset in its image's block, in a field as wide as an address.
    pub thread_offset: Option<RelocationKind>,
}

impl DwarfTarget {
    pub fn address_relocation(&self) -> RelocationKind {
        if self.address_size == 8 {
            RelocationKind::ABSOLUTE_64
        } else {
            RelocationKind::ABSOLUTE_32
        }
    }
}

/// The sections that the writers make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SectionKind {
    EhFrame,
    ExceptTable,
    /// The addresses of personality routines: read-only once relocated.
    PersonalitySlots,
    /// What does not fit into the entries of the index.
    ArmExceptTable,
    /// One function's entry in Arm's index. A result has one of these for each.
    ArmIndex,
    DebugAbbrev,
    DebugAranges,
    DebugFrame,
    DebugInfo,
    DebugLine,
    DebugLoc,
    DebugLocLists,
    DebugRanges,
    DebugRngLists,
    DebugStr,
}

impl SectionKind {
    pub fn elf_name(self) -> &'static str {
        match self {
            SectionKind::EhFrame => ".eh_frame",
            SectionKind::ExceptTable => ".gcc_except_table",
            SectionKind::PersonalitySlots => ".data.rel.ro",
            SectionKind::ArmExceptTable => ".ARM.extab",
            SectionKind::ArmIndex => ".ARM.exidx",
            SectionKind::DebugFrame => ".debug_frame",
            SectionKind::DebugAbbrev => ".debug_abbrev",
            SectionKind::DebugAranges => ".debug_aranges",
            SectionKind::DebugInfo => ".debug_info",
            SectionKind::DebugLine => ".debug_line",
            SectionKind::DebugLoc => ".debug_loc",
            SectionKind::DebugLocLists => ".debug_loclists",
            SectionKind::DebugRanges => ".debug_ranges",
            SectionKind::DebugRngLists => ".debug_rnglists",
            SectionKind::DebugStr => ".debug_str",
        }
    }
}

/// What a written section refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SectionTarget {
    /// The function or static at this position in the list that the writer was given.
    Definition(usize),
    /// The personality routine with this [`UnwindFunction::personality`] number.
    Personality(u32),
    /// The start of another section of the same result.
    Section(SectionKind),
}

/// A function's position in the writer's list, if it [may shrink](CompiledFunction::may_shrink).
#[derive(Clone, Copy)]
struct Shrinking(Option<usize>);

impl Shrinking {
    fn of(function: &CompiledFunction, position: usize) -> Shrinking {
        Shrinking(function.may_shrink().then_some(position))
    }
}

/// A written section. Empty ones are left out of a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub kind: SectionKind,
    pub contents: Blob<SectionTarget>,
}

impl Section {
    fn new(kind: SectionKind, align: u32) -> Section {
        Section { kind, contents: Blob { align, ..Blob::default() } }
    }

    fn len(&self) -> u32 {
        self.contents.bytes.len() as u32
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.contents.bytes.extend_from_slice(bytes);
    }

    fn u32(&mut self, value: u32) {
        self.bytes(&value.to_le_bytes());
    }

    fn uleb(&mut self, value: impl Into<u64>) {
        gimli::leb128::write::unsigned(&mut self.contents.bytes, value.into())
            .expect("a vector accepts every write");
    }

    fn sleb(&mut self, value: impl Into<i64>) {
        gimli::leb128::write::signed(&mut self.contents.bytes, value.into())
            .expect("a vector accepts every write");
    }

    /// Appends a field for the linker to fill.
    fn reference(&mut self, kind: RelocationKind, target: SectionTarget, addend: u32) {
        let relocation = Relocation { offset: self.len(), kind, target, addend: addend.into() };
        self.contents.relocations.push(relocation);
        self.bytes(if kind == RelocationKind::ABSOLUTE_64 { &[0; 8] } else { &[0; 4] });
    }

    /// Has the linker correct the `field` that is appended next, which holds the length of `code`,
    /// if that is in a function that may shrink.
    fn measure(&mut self, shrinking: Shrinking, field: Field, code: Range<u32>) {
        let Shrinking(Some(function)) = shrinking else { return };
        let (offset, target) = (self.len(), SectionTarget::Definition(function));
        let halves = riscv::difference(field).into_iter().zip([code.end, code.start]);
        let halves =
            halves.map(|(kind, at)| Relocation { offset, kind, target, addend: at.into() });
        self.contents.relocations.extend(halves);
    }

    /// Appends what `body` writes, preceded by its length in four bytes.
    fn with_length(&mut self, body: impl FnOnce(&mut Section)) {
        let start = self.len() as usize;
        self.u32(0);
        body(self);
        let length = self.len() - start as u32 - 4;
        self.contents.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
}

fn without_empty(sections: impl IntoIterator<Item = Section>) -> Vec<Section> {
    sections.into_iter().filter(|section| section.len() > 0).collect()
}
