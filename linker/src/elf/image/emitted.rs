//! `--emit-relocs`: the inputs' relocations, for tools that rewrite or move the finished image.
//!
//! As with lld, each keeps its type even where the instruction was relaxed.

use super::ElfImage;
use super::layout::Placement;
use super::sections::OutputSection;
use crate::Relocation;
use object::elf;

impl ElfImage<'_> {
    pub(super) fn write_input_relocations(&self, section: &OutputSection<'_>, mut out: &mut [u8]) {
        for &at in &section.members {
            let start = self.layout.address(at);
            for relocation in self.graph.section(at).relocations.iter() {
                // What refers to something that is gone becomes type 0, which does nothing. So does
                // an unknown type, which can only have come this far by being made void.
                let kind = self.graph.options.machine.relocation_type(relocation.kind);
                let target = self.output_target(at.object, relocation);
                let (kind, (symbol, addend)) = kind.zip(target).unwrap_or_default();
                let address = start.wrapping_add(relocation.offset);
                self.graph.options.machine.put_relocation(&mut out, address, kind, symbol, addend);
            }
        }
    }

    /// An index into `.symtab`, and an addend.
    fn output_target(&self, object: u32, relocation: Relocation) -> Option<(u32, u64)> {
        let target = self.graph.target(object, relocation.symbol)?;
        if let Some(position) = self.symtab.positions.get(&target) {
            let first = self.first_input_symbol() as u32;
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
