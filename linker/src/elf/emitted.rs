//! `--emit-relocs`: the inputs' relocations, for tools that rewrite or move the finished image.
//!
//! As with lld, each keeps its type even where the instruction was relaxed.

use super::Image;
use super::layout::Placement;
use super::sections::OutputSection;
use crate::Relocation;
use crate::put::Put;
use object::elf;

impl Image<'_> {
    pub(super) fn write_input_relocations(&self, section: &OutputSection<'_>, mut out: &mut [u8]) {
        for &at in &section.members {
            let start = self.layout.address(at);
            for relocation in self.program.section(at).relocations.iter() {
                // What refers to something that is gone becomes type 0, which does nothing.
                let (kind, symbol, addend) = match self.output_target(at.object, relocation) {
                    Some((symbol, addend)) => (relocation.kind, symbol, addend),
                    None => (0, 0, 0),
                };
                out.u64(start.wrapping_add(relocation.offset));
                out.u32(kind);
                out.u32(symbol);
                out.u64(addend);
            }
        }
    }

    /// An index into `.symtab`, and an addend.
    fn output_target(&self, object: u32, relocation: Relocation) -> Option<(u32, u64)> {
        let target = self.program.target(object, relocation.symbol)?;
        if let Some(position) = self.symtab.positions.get(&target) {
            let first = 1 + self.layout.section_symbols as u32;
            return Some((first + position, relocation.addend as u64));
        }
        let Placement { address, section } = self.placement(target, relocation.addend);
        match section {
            elf::SHN_UNDEF => None,
            elf::SHN_ABS => Some((0, address)),
            _ => {
                let start = self.layout.sections[usize::from(section) - 1].address;
                Some((section.into(), address.wrapping_sub(start)))
            }
        }
    }
}
