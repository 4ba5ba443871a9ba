//! Where symbols lie, those at the edges of the image's parts included.

use super::{Layout, Placement, SectionPlacement, ThreadBlock};
use crate::elf::ElfGraph;
use crate::elf::arch::Machine;
use crate::elf::boundary::Boundary;
use crate::elf::image::sections::Region;
use crate::elf::image::tables::Table;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::prune::merge::Merged;
use object::elf;

impl<'a> Layout<'a> {
    /// Where a symbol plus an addend lies.
    #[inline]
    pub fn symbol(&self, graph: &ElfGraph<'_>, at: SymbolRef, addend: i64) -> Placement {
        let symbol = graph.symbol(at);
        let mut offset = symbol.value.wrapping_add_signed(addend);
        let start = match symbol.place {
            SymbolPlace::Section(index) => {
                let placement = self.section_placement(SectionRef { object: at.object, index });
                if placement.is_merged {
                    offset = self.merged[placement.merge_entry as usize].offset_of(symbol, addend);
                }
                Placement { address: placement.address, section: placement.section }
            }
            SymbolPlace::Boundary | SymbolPlace::Assigned { .. } => {
                self.computed.get(&at.index).copied().unwrap_or_default()
            }
            SymbolPlace::Absolute => Placement { address: 0, section: elf::SHN_ABS },
            _ => Placement { address: 0, section: elf::SHN_UNDEF },
        };
        start.plus(offset)
    }

    /// `_GLOBAL_OFFSET_TABLE_`. Where there is no table, any place in the image serves.
    pub fn got_base(&self, machine: &Machine) -> Placement {
        let tables = match machine.got_base_is_in_plt_got {
            true => [Table::PltGot, Table::Got],
            false => [Table::Got, Table::PltGot],
        };
        let table = tables.into_iter().find_map(|table| self.tables.get(table));
        table.map_or_else(|| self.start(0), |at| self.placement(at))
    }

    /// The start and the size of the output section `name`, or else of the inputs that would have
    /// made it up had the script not put them elsewhere.
    pub fn extent(&self, graph: &ElfGraph<'_>, name: &[u8]) -> Option<(Placement, u64)> {
        if let Some(index) = self.named(name) {
            return Some((self.start(index), self.sections[index].size));
        }
        let described = self.sections.iter().filter(|section| section.command.is_some());
        let members = described.flat_map(|section| &section.members).copied();
        let mut inputs = members.filter(|&at| graph.section(at).output_name() == name);
        let first = inputs.next()?;
        let last = inputs.next_back().unwrap_or(first);
        let distance = self.address(last).wrapping_sub(self.address(first));
        Some((self.placement(first), distance.wrapping_add(graph.section(last).size)))
    }

    fn start(&self, index: usize) -> Placement {
        Placement { address: self.sections[index].address, section: index as u16 + 1 }
    }

    pub(super) fn place_merged_and_boundaries(&mut self, graph: &ElfGraph<'a>) {
        for (&Merged { from, into, .. }, merge_entry) in self.merged.iter().zip(0..) {
            self.placements[from.object as usize][from.index as usize] =
                SectionPlacement { is_merged: true, merge_entry, ..self.section_placement(into) };
        }
        let mut block = self.sections.iter().filter(|section| section.flags.is_thread_local());
        if let Some(first) = block.next() {
            let (start, last) = (first.address, block.next_back().unwrap_or(first));
            let size = (last.address + last.size).saturating_sub(start).min(1 << 62);
            let offset = (graph.options.machine.thread_pointer_offset)(size, first.align);
            self.tls = ThreadBlock { start, thread_pointer: start.wrapping_add(offset) };
        }

        // Both ends of something absent are the start of the image.
        let address = self.headers_address(graph).unwrap_or(self.sections[0].address);
        let image_start = Placement { address, section: 1 };
        let symbols = graph.objects[graph.own_object() as usize].symbols.iter().zip(0..);
        for (symbol, index) in symbols.filter(|(symbol, _)| symbol.place == SymbolPlace::Boundary) {
            let boundary = Boundary::named(symbol.name).and_then(|b| self.boundary(graph, b));
            self.computed.insert(index, boundary.unwrap_or(image_start));
        }
    }

    fn boundary(&self, graph: &ElfGraph<'a>, boundary: Boundary<'_>) -> Option<Placement> {
        let options = graph.options;
        let end_of = |last: Region| {
            let index = self.sections.iter().rposition(|s| s.region(options) <= last)?;
            Some(self.start(index).plus(self.sections[index].size))
        };
        let table = |table| self.tables.get(table).map(|at| self.placement(at));
        match boundary {
            Boundary::Start(name) => self.extent(graph, name).map(|(start, _)| start),
            Boundary::End(name) => self.extent(graph, name).map(|(start, size)| start.plus(size)),
            Boundary::FileHeader => None,
            Boundary::CodeEnd => end_of(Region::Code),
            Boundary::DataEnd => end_of(Region::Data),
            Boundary::ImageEnd => end_of(Region::LargeZeros),
            Boundary::Got => Some(self.got_base(options.machine)),
            Boundary::GlobalPointer => {
                let data = [&b".sdata"[..], b".sbss", b".data", b".bss"].into_iter();
                Some(data.filter_map(|name| self.extent(graph, name)).next()?.0.plus(0x800))
            }
            Boundary::Dynamic => table(Table::Dynamic),
            Boundary::FrameIndex => table(Table::FrameIndex),
            // With a dynamic section, resolvers run along with the other relocations.
            Boundary::ResolversStart | Boundary::ResolversEnd if graph.is_dynamic() => None,
            Boundary::ResolversStart => table(Table::PltRelocations),
            Boundary::ResolversEnd => {
                let at = self.tables.get(Table::PltRelocations)?;
                Some(self.placement(at).plus(graph.section(at).size))
            }
            Boundary::TlsBlock => {
                let first =
                    self.sections.iter().position(|section| section.flags.is_thread_local())?;
                let ThreadBlock { start, thread_pointer } = self.tls;
                let address = if options.is_shared() { start } else { thread_pointer };
                Some(Placement { address, ..self.start(first) })
            }
        }
    }
}

impl Placement {
    #[inline]
    fn plus(self, offset: u64) -> Self {
        Self { address: self.address.wrapping_add(offset), ..self }
    }
}
