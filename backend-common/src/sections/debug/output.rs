//! Turns a finished unit into sections with relocations.

use brine_platform::relocation::{Field, RelocationKind};
use gimli::constants::{DW_FORM_block, DW_FORM_exprloc, DW_OP_const4u, DW_OP_const8u};
use gimli::write::{self, DwarfUnit, EndianVec, RelocateWriter, RelocationTarget};
use gimli::{LittleEndian, SectionId};

use super::{Code, Described};
use crate::compiled::{Blob, Relocation};
use crate::sections::{DwarfTarget, Section, SectionKind, SectionTarget, Shrinking, without_empty};

const SECTIONS: [(SectionId, SectionKind); 8] = [
    (SectionId::DebugAbbrev, SectionKind::DebugAbbrev),
    (SectionId::DebugInfo, SectionKind::DebugInfo),
    (SectionId::DebugLine, SectionKind::DebugLine),
    (SectionId::DebugLoc, SectionKind::DebugLoc),
    (SectionId::DebugLocLists, SectionKind::DebugLocLists),
    (SectionId::DebugRngLists, SectionKind::DebugRngLists),
    (SectionId::DebugRanges, SectionKind::DebugRanges),
    (SectionId::DebugStr, SectionKind::DebugStr),
];

pub fn sections(
    mut dwarf: DwarfUnit,
    target: &DwarfTarget,
    definitions: &[Described],
) -> Vec<Section> {
    let empty = Recorder { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() };
    let mut sections = write::Sections::new(empty);
    dwarf.write(&mut sections).expect("the unit is well formed");
    without_empty(SECTIONS.map(|(id, kind)| {
        let recorder = sections.get_mut(id).expect("gimli writes this section");
        let relocations = std::mem::take(&mut recorder.relocations);
        let mut contents = Blob { bytes: recorder.bytes.take(), align: 1, relocations };
        if kind == SectionKind::DebugAbbrev && dwarf.unit.version() < 4 {
            use_blocks(&mut contents.bytes);
        }
        // gimli relocates only `DW_OP_addr`, whose operand a loader would move with the image.
        for relocation in &mut contents.relocations {
            if let SectionTarget::Definition(index) = relocation.target
                && let Described::Static { is_thread_local: true, .. } = definitions[index]
            {
                let constant = if target.address_size == 8 { DW_OP_const8u } else { DW_OP_const4u };
                contents.bytes[relocation.offset as usize - 1] = constant.0;
                relocation.kind = target.thread_offset.expect("otherwise it has no location");
            }
        }
        Section { kind, contents }
    }))
}

/// gimli gives every expression the form `exprloc`, which came with DWARF 4. This changes it, in
/// the abbreviations, to `block`, whose values are written alike.
fn use_blocks(abbreviations: &mut [u8]) {
    let mut numbers = abbreviations.split_inclusive_mut(|byte| byte & 0x80 == 0);
    // Each has a code, a tag, a flag for children, and pairs of a name and a form up to two zeros.
    while numbers.nth(2).is_some() {
        while let Some(form) = numbers.nth(1).filter(|form| **form != [0]) {
            if *form == [DW_FORM_exprloc.0 as u8] {
                form[0] = DW_FORM_block.0 as u8;
            }
        }
    }
}

/// The index of the unit's code. libdw finds a unit by
/// nothing else, and nor does lldb in a `.dSYM`.
pub fn address_ranges(target: &DwarfTarget, code: &[Code]) -> Section {
    let size = usize::from(target.address_size);
    let mut section = Section::new(SectionKind::DebugAranges, 1);
    section.with_length(|section| {
        section.bytes(&2u16.to_le_bytes());
        section.reference(
            RelocationKind::ABSOLUTE_32,
            SectionTarget::Section(SectionKind::DebugInfo),
            0,
        );
        // No segments, and padding up to a whole pair.
        section.bytes(&[target.address_size, 0, 0, 0, 0, 0]);
        for &Code { index, length, may_shrink } in code {
            section.reference(target.address_relocation(), SectionTarget::Definition(index), 0);
            section.measure(Shrinking(may_shrink.then_some(index)), Field::Bits32, 0..length);
            section.bytes(&u64::from(length).to_le_bytes()[..size]);
        }
        section.bytes(&[0; 16][..2 * size]);
    });
    section
}

/// Takes gimli's output for one section.
#[derive(Clone)]
struct Recorder {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation<SectionTarget>>,
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        let target = match relocation.target {
            RelocationTarget::Symbol(index) => SectionTarget::Definition(index),
            RelocationTarget::Section(id) => {
                let known = SECTIONS.iter().find(|(known, _)| *known == id);
                SectionTarget::Section(known.expect("the unit needs no other section").1)
            }
        };
        self.relocations.push(Relocation {
            offset: relocation.offset as u32,
            kind: if relocation.size == 8 {
                RelocationKind::ABSOLUTE_64
            } else {
                RelocationKind::ABSOLUTE_32
            },
            target,
            addend: relocation.addend,
        });
    }
}
