//! Copies sections into the image and applies their relocations, in parallel.

use super::Image;
use super::fixups::{Fixup, Pointee};
use super::layout::OutputSection;
use super::names::Boundary;
use super::scan::{self, Reference};
use crate::arch::{Base, Value};
use crate::diagnosis::{bad_reference, bad_relocation};
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::program::Reach;
use crate::{Error, Result};
use object::{elf, macho};
use rayon::prelude::*;

impl Image<'_> {
    /// The address that a symbol plus an addend means. For an imported function that is its stub's.
    #[inline]
    pub(super) fn address(&self, at: SymbolRef, addend: i64) -> u64 {
        let symbol = self.program.symbol(at);
        let start = match symbol.place {
            SymbolPlace::Section(index) => {
                let section = SectionRef { object: at.object, index };
                if self.program.section(section).has(elf::SHF_MERGE)
                    && let Some(merged) = self.merged.get(&section)
                {
                    return self.entry_address((merged.into, merged.offset_of(symbol, addend)));
                }
                self.layout.placement(section).address
            }
            SymbolPlace::Boundary => Boundary::named(symbol.name)
                .map_or(0, |boundary| self.layout.boundary(self.program.options, boundary)),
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
        let trap = self.program.options.architecture.facts().trap[0];
        let (mut end, mut parts) = (section.address, Vec::with_capacity(section.members.len()));
        for &at in &section.members {
            let (start, size) = (self.layout.placement(at).address, self.program.section(at).size);
            let (padding, rest) = out.split_at_mut((start - end) as usize);
            padding.fill(if section.is_code { trap } else { 0 });
            let (part, rest) = rest.split_at_mut(size as usize);
            parts.push((at, part));
            (end, out) = (start + size, rest);
        }
        let write = |(at, part): (SectionRef, &mut [u8])| {
            let data = &self.program.section(at).data;
            part[..data.len()].copy_from_slice(data);
            relocate(at, part)
        };
        // Collected in order first, so that the same error is reported every time.
        parts.into_par_iter().map(write).collect::<Vec<_>>().into_iter().collect()
    }

    fn relocate(&self, at: SectionRef, out: &mut [u8], is_writable: bool) -> Result<Vec<Fixup>> {
        let (program, mut fixups) = (&self.program, Vec::new());
        for relocation in program.section(at).relocations.iter() {
            let reference = scan::plan(program, at, relocation, self.indirection.may_relax)?;
            let Reference { target, plan, .. } = reference;
            if let Some(rewrite) = &plan.rewrite {
                let code = rewrite.bytes();
                out[rewrite.start as usize..][..code.len()].copy_from_slice(code);
            }
            let (field, place) =
                (&mut out[plan.offset as usize..], self.entry_address((at, plan.offset)));
            let mut value = match plan.value {
                Value::Got(_) => self.got_entry(target).wrapping_add_signed(plan.addend),
                _ => self.address(target, plan.addend),
            };
            if let Some(half) = reference.difference {
                let size = plan.field.size() as usize;
                if half.is_subtrahend {
                    let mut minuend = [0; 8];
                    minuend[..size].copy_from_slice(&field[..size]);
                    value = u64::from_le_bytes(minuend).wrapping_sub(value);
                }
                field[..size].copy_from_slice(&value.to_le_bytes()[..size]);
                continue;
            }
            if reference.is_pointer() {
                let pointee;
                (value, pointee) = self.pointer(&reference, value);
                if pointee.is_some() && !is_writable {
                    let why = "by a pointer in a read-only segment";
                    return Err(bad_reference(program, at, plan.offset, target, why)
                        .help("put the pointer in a section of `__DATA`"));
                }
                fixups.extend(pointee.map(|pointee| Fixup { address: place, pointee }));
            }
            let base = match plan.base {
                Base::Place => place,
                Base::Page => place & !0xfff,
                _ => 0,
            };
            let mut store = |value: u64| plan.field.store(field, value.wrapping_sub(base));
            let thunk = || self.thunks.find(at, (target, plan.addend));
            let thunk = || thunk().filter(|_| plan.value == Value::Callee);
            if !store(value) && !thunk().is_some_and(|thunk| store(self.entry_address(thunk))) {
                return Err(self.out_of_reach(at, plan.offset, target));
            }
        }
        Ok(fixups)
    }

    /// What a pointer holds in the file, and what the loader makes of it.
    fn pointer(&self, reference: &Reference, address: u64) -> (u64, Option<Pointee>) {
        let home = self.program.section_of(reference.target).map(|at| self.program.section(at));
        match reference.reach {
            // Only descriptors point at a thread-local's first value, and they mean its offset.
            _ if home.is_some_and(|section| section.has(elf::SHF_TLS)) => {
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
        let (program, section) = (&self.program, self.program.section(at));
        for relocation in section.relocations.iter() {
            let bad = || bad_relocation(program, at, relocation);
            let target = program.target(at.object, relocation.symbol).ok_or_else(bad)?;
            let meaning = program.options.architecture.meaning(relocation.kind);
            let Some((Value::Address | Value::BlockOffset, Base::Zero, field)) = meaning else {
                return Err(bad());
            };
            let bytes = out.get_mut(relocation.offset as usize..);
            let bytes = bytes.filter(|bytes| bytes.len() as u64 >= field.size()).ok_or_else(bad)?;
            let value = match program.is_defined_here(target) && !program.is_dropped(target) {
                true => self.address(target, relocation.addend),
                false => section.tombstone(),
            };
            if !field.store(bytes, value) {
                return Err(self.out_of_reach(at, relocation.offset, target));
            }
        }
        Ok(())
    }

    #[cold]
    fn out_of_reach(&self, at: SectionRef, offset: u64, target: SymbolRef) -> Error {
        bad_reference(&self.program, at, offset, target, "but it is too far away or misaligned")
            .help("allocate large arrays at run time")
    }
}
