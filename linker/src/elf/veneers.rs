//! Code that the linker adds for AArch64: thunks for branches that fall short of their targets,
//! and the instructions that are moved to avoid the Cortex-A53's erratum 843419.
//!
//! Both go in an island after the run of input sections that needs them. Islands only ever grow,
//! and each growth moves what follows, so the layout is repeated until none does.

use super::Image;
use super::scan::{Reference, for_each_reference};
use super::sections::{OutputSection, Step};
use crate::arch::Field;
use crate::arch::aarch64::{Immediate, THUNK_SIZE, erratum, write_branch, write_thunk};
use crate::error::demangle;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::{Architecture, Error, Result};
use object::elf::{SHF_ALLOC, SHF_EXECINSTR};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// A function, and an addend.
type Callee = (SymbolRef, i64);

/// The addresses of the thunks that lead to each.
pub type Thunks = FxHashMap<Callee, Vec<u64>>;

/// A branch over the rest, for code that runs on into the next section; the thunks; the patches.
#[derive(Default)]
pub struct Island {
    pub address: u64,
    thunks: BTreeSet<Callee>,
    /// Instructions that run here, followed by a branch back.
    patches: BTreeSet<(SectionRef, u64)>,
}

/// The branch, and the padding that aligns the thunks' literals.
const HEADER_SIZE: u64 = 8;
const PATCH_SIZE: u64 = 8;

impl Island {
    pub fn size(&self) -> u64 {
        match THUNK_SIZE * self.thunks.len() as u64 + PATCH_SIZE * self.patches.len() as u64 {
            0 => 0,
            contents => HEADER_SIZE + contents,
        }
    }

    fn thunk_address(&self, index: usize) -> u64 {
        (self.address + 4).next_multiple_of(8) + THUNK_SIZE * index as u64
    }

    fn patch_address(&self, index: usize) -> u64 {
        self.thunk_address(self.thunks.len()) + PATCH_SIZE * index as u64
    }

    fn absorb(mut self, other: Self) -> Self {
        self.thunks.extend(other.thunks);
        self.patches.extend(other.patches);
        self
    }
}

impl OutputSection<'_> {
    pub fn islands(&self) -> impl Iterator<Item = &Island> {
        self.steps.iter().filter_map(|step| match step {
            Step::Inputs(_, island) if island.size() != 0 => Some(island),
            _ => None,
        })
    }
}

fn reaches(distance: u64) -> bool {
    Immediate::Branch26.encode(0, distance & !3).1
}

impl Image<'_> {
    /// Assigns addresses, with room for the veneers that those addresses call for.
    pub(super) fn assign_addresses(&mut self) -> Result<()> {
        const MOST_ROUNDS: usize = 100;
        for _ in 0..MOST_ROUNDS {
            self.layout.assign_addresses(&self.program)?;
            if self.program.options.architecture != Architecture::AArch64 || !self.grow_islands()? {
                self.thunks = self.list_thunks();
                return Ok(());
            }
        }
        Err(Error::new("the places of the linker's thunks never settle")
            .help("give the code fewer patterns in the script"))
    }

    /// Says whether any has grown.
    fn grow_islands(&mut self) -> Result<bool> {
        let loaded = || self.layout.sections.iter().filter(|section| section.has(SHF_ALLOC));
        let lowest = loaded().map(|section| section.address).min().unwrap_or(0);
        let span = loaded().map(|section| section.address + section.size - lowest).max();
        let may_be_far = self.indirection.needs.calls_by_number || span >= Some(1 << 27);

        let mut wanted = Vec::new();
        for (index, section) in self.layout.sections.iter().enumerate() {
            if !(section.has(SHF_EXECINSTR) && section.has(SHF_ALLOC) && section.is_in_file()) {
                continue;
            }
            for (position, step) in section.steps.iter().enumerate() {
                let Step::Inputs(members, _) = step else { continue };
                let members = section.members[members.clone()].par_iter().with_min_len(512);
                let needs = members.map(|&at| self.veneers_for(at, may_be_far));
                wanted.push((
                    index,
                    position,
                    needs.try_reduce(Island::default, |a, b| Ok(a.absorb(b)))?,
                ));
            }
        }
        let mut has_grown = false;
        for (section, step, needs) in wanted {
            if let Step::Inputs(_, island) = &mut self.layout.sections[section].steps[step] {
                let size = island.size();
                *island = std::mem::take(island).absorb(needs);
                has_grown |= island.size() != size;
            }
        }
        Ok(has_grown)
    }

    fn veneers_for(&self, at: SectionRef, may_be_far: bool) -> Result<Island> {
        let mut needs = Island::default();
        let (section, start) = (self.program.section(at), self.layout.address(at));
        if !(section.has(SHF_EXECINSTR) && section.has(SHF_ALLOC)) {
            return Ok(needs);
        }
        if self.program.options.fix_cortex_a53_843419 && start.is_multiple_of(4) {
            let victims = erratum::victims(&section.data, start).map(|offset| (at, offset as u64));
            needs.patches.extend(victims.filter(|&(at, offset)| !self.is_data(at, offset)));
        }
        if may_be_far {
            for_each_reference(&self.program, at, self.may_relax, |reference| {
                let plan = &reference.plan;
                let place = start.wrapping_add(plan.offset);
                if plan.field == Field::A64(Immediate::Branch26)
                    && !reaches(self.value(reference).wrapping_sub(place))
                {
                    needs.thunks.insert((reference.target, plan.addend));
                }
                Ok(())
            })?;
        }
        Ok(needs)
    }

    /// Whether the object marks the word at `offset` of some code as data.
    fn is_data(&self, at: SectionRef, offset: u64) -> bool {
        let symbols = self.program.objects[at.object as usize].symbols.iter();
        let marks = symbols.filter(|symbol| {
            symbol.place == SymbolPlace::Section(at.index)
                && symbol.value <= offset
                && symbol.is_mapping()
        });
        marks.max_by_key(|mark| mark.value).is_some_and(|mark| mark.name.starts_with(b"$d"))
    }

    fn list_thunks(&self) -> Thunks {
        let mut thunks = Thunks::default();
        for island in self.layout.sections.iter().flat_map(OutputSection::islands) {
            for (index, &callee) in island.thunks.iter().enumerate() {
                thunks.entry(callee).or_default().push(island.thunk_address(index));
            }
        }
        thunks
    }

    /// The distance from a branch at `place` to a thunk that leads to its target.
    #[cold]
    pub(super) fn distance_to_thunk(&self, reference: &Reference, place: u64) -> Option<u64> {
        let is_branch = reference.plan.field == Field::A64(Immediate::Branch26);
        let thunks =
            self.thunks.get(&(reference.target, reference.plan.addend)).filter(|_| is_branch)?;
        thunks.iter().map(|thunk| thunk.wrapping_sub(place)).find(|&distance| reaches(distance))
    }

    /// Comes after relocation, since a moved instruction takes its relocated form along.
    pub(super) fn write_islands(&self, file: &mut [u8]) -> Result<()> {
        let moves = self.program.options.is_position_independent();
        for section in &self.layout.sections {
            let offset =
                |address: u64| (section.file_offset + (address - section.address)) as usize;
            let branch =
                |file: &mut [u8], from, to| write_branch(&mut file[offset(from)..], from, to);
            for island in section.islands() {
                branch(file, island.address, island.address + island.size());
                for (index, &(symbol, addend)) in island.thunks.iter().enumerate() {
                    let address = island.thunk_address(index);
                    let target = self.callee(symbol, addend);
                    if !write_thunk(&mut file[offset(address)..], address, target, moves) {
                        let name = demangle(self.program.symbol(symbol).name);
                        return Err(Error::new(format!("`{name}` is more than 4 GiB from a call"))
                            .help("link at a fixed address, with `-Crelocation-model=static`"));
                    }
                }
                for (index, &(at, within)) in island.patches.iter().enumerate() {
                    let (victim, patch) =
                        (self.layout.address(at) + within, island.patch_address(index));
                    file.copy_within(offset(victim)..offset(victim) + 4, offset(patch));
                    if !(branch(file, victim, patch) && branch(file, patch + 4, victim + 4)) {
                        let place =
                            self.program.objects[at.object as usize].describe(at.index, within);
                        return Err(Error::new(format!(
                            "{place} is too long to patch for erratum 843419"
                        ))
                        .help("split its section, or pass `--no-fix-cortex-a53-843419`"));
                    }
                }
            }
        }
        Ok(())
    }
}
