//! Copies sections into the image and applies their relocations, in parallel.

use super::MachOImage;
use super::fixups::{Fixup, Pointee};
use super::layout::OutputSection;
use super::scan::is_pointer;
use crate::arch::Reach;
use crate::diagnosis::bad_reference;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::macho::names::Boundary;
use crate::relocate::{Reference, apply, apply_unloaded, for_each_reference};
use crate::section_flags::SectionFlags;
use crate::{Error, Relocation, Result};
use brine_platform::relocation::{Base, Value};
use object::macho;
use rayon::prelude::*;

impl MachOImage<'_> {
    /// The address that a symbol plus an addend means. For an imported function that is its stub's.
    #[inline]
    pub(super) fn address(&self, at: SymbolRef, addend: i64) -> u64 {
        let symbol = self.graph.symbol(at);
        let start = match symbol.place {
            SymbolPlace::Section(index) => {
                let section = SectionRef { object: at.object, index };
                if self.graph.section(section).flags.intersects(SectionFlags::MERGEABLE)
                    && let Some(merged) = self.merged.get(&section)
                {
                    return self.entry_address((merged.into, merged.offset_of(symbol, addend)));
                }
                self.layout.placement(section).address
            }
            SymbolPlace::Boundary => Boundary::named(symbol.name)
                .map_or(0, |boundary| self.layout.boundary(self.graph.options, boundary)),
            _ => self.indirection.stubs.entry(at).map_or(0, |stub| self.entry_address(stub)),
        };
        start.wrapping_add(symbol.value).wrapping_add_signed(addend)
    }

    pub(super) fn entry_address(&self, (section, offset): (SectionRef, u64)) -> u64 {
        self.layout.placement(section).address.wrapping_add(offset)
    }

    pub(super) fn got_entry(&self, target: SymbolRef) -> u64 {
        self.entry_address(self.indirection.got.entry(target).expect("the scan made an entry"))
    }

    /// The file up to `__LINKEDIT`, with room for the header, and the fixups in ascending order.
    pub(super) fn write_segments(&self) -> Result<(Vec<u8>, Vec<Fixup>)> {
        let mut bytes = vec![0; self.layout.end().1 as usize];
        let mut fixups = Vec::new();
        for segment in &self.layout.segments {
            let is_writable = segment.protection & macho::VM_PROT_WRITE != 0;
            for section in
                self.layout.sections[segment.sections.clone()].iter().filter(|s| !s.is_zeros())
            {
                let out = &mut bytes[section.offset as usize..][..section.size as usize];
                let relocate = |at, out: &mut [u8]| self.relocate(at, out, is_writable);
                fixups.extend(self.write_section(section, out, relocate)?.into_iter().flatten());
                for (_, island) in &section.runs {
                    island.write(self, out, section.address)?;
                }
            }
        }
        fixups.sort_by_key(|fixup| fixup.address);
        Ok((bytes, fixups))
    }

    /// Copies each member to its place in `out`, and has `relocate` finish it there.
    pub(super) fn write_section<T: Send>(
        &self,
        section: &OutputSection<'_>,
        mut out: &mut [u8],
        relocate: impl Fn(SectionRef, &mut [u8]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let trap = self.graph.options.cpu.facts().trap[0];
        let (mut end, mut parts) = (section.address, Vec::with_capacity(section.members.len()));
        for &at in &section.members {
            let (start, size) = (self.layout.placement(at).address, self.graph.section(at).size);
            let (padding, rest) = out.split_at_mut((start - end) as usize);
            padding.fill(if section.is_code { trap } else { 0 });
            let (part, rest) = rest.split_at_mut(size as usize);
            parts.push((at, part));
            (end, out) = (start + size, rest);
        }
        let write = |(at, part): (SectionRef, &mut [u8])| {
            let data = &self.graph.section(at).data;
            part[..data.len()].copy_from_slice(data);
            relocate(at, part)
        };
        // Collected in order first, so that the same error is reported every time.
        parts.into_par_iter().map(write).collect::<Vec<_>>().into_iter().collect()
    }

    fn relocate(&self, at: SectionRef, out: &mut [u8], is_writable: bool) -> Result<Vec<Fixup>> {
        let (graph, mut fixups) = (&self.graph, Vec::new());
        let start = self.layout.placement(at).address;
        for_each_reference(graph, at, self.indirection.may_relax, |reference| {
            let Reference { target, ref plan, .. } = *reference;
            let mut value = match plan.value {
                Value::Got(_) => self.got_entry(target).wrapping_add_signed(plan.addend),
                _ => self.address(target, plan.addend),
            };
            if is_pointer(plan) {
                let pointee;
                (value, pointee) = self.pointer(reference, value);
                if pointee.is_some() && !is_writable {
                    let why = "by a pointer in a read-only segment";
                    return Err(bad_reference(graph, at, plan.offset, target, why)
                        .help("put the pointer in a section of `__DATA`"));
                }
                fixups
                    .extend(pointee.map(|pointee| Fixup { address: start + plan.offset, pointee }));
            }
            let thunk = |place| self.thunks.distance(graph, reference, place);
            let got_base = || unreachable!("Mach-O measures nothing from the GOT");
            apply(plan, out, start, value, got_base, thunk)
                .map_err(|_| self.out_of_reach(at, plan.offset, target))
        })?;
        Ok(fixups)
    }

    /// What a pointer holds in the file, and what the loader makes of it.
    fn pointer(&self, reference: &Reference, address: u64) -> (u64, Option<Pointee>) {
        let home = self.graph.section_of(reference.target).map(|at| self.graph.section(at));
        match reference.reach {
            // Only descriptors point at a thread-local's first value, and they mean its offset.
            _ if home.is_some_and(|section| section.flags.is_thread_local()) => {
                (address.wrapping_sub(self.layout.thread_locals), None)
            }
            Reach::Absolute => (address, None),
            Reach::Image => (address, Some(Pointee::Own(address))),
            Reach::Loader => {
                let import = self.indirection.import_numbers[&reference.target];
                (0, Some(Pointee::Import(import, reference.plan.addend)))
            }
        }
    }

    /// DWARF names a thread-local by its descriptor's address, where ELF's gives an offset.
    pub(super) fn relocate_debug(&self, at: SectionRef, out: &mut [u8]) -> Result<()> {
        let (graph, section) = (&self.graph, self.graph.section(at));
        let value = |Relocation { kind, addend, .. }, target| match (kind.value, kind.base) {
            (Value::Address | Value::BlockOffset, Base::Zero) => {
                let is_present = graph.is_defined_here(target) && !graph.is_dropped(target);
                Some(if is_present { self.address(target, addend) } else { section.tombstone() })
            }
            _ => None,
        };
        apply_unloaded(graph, at, out, value, |it, target, _| {
            self.out_of_reach(at, it.offset, target)
        })
    }

    #[cold]
    fn out_of_reach(&self, at: SectionRef, offset: u64, target: SymbolRef) -> Error {
        bad_reference(&self.graph, at, offset, target, "but it is too far away or misaligned")
            .help("allocate large arrays at run time")
    }
}
