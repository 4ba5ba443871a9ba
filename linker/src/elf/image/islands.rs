//! Where the islands of [`crate::thunks`] lie: after the inputs of each of a script's patterns, and
//! wherever else a run ends.

use super::ElfImage;
use super::sections::{OutputSection, Step};
use crate::Result;
use crate::arch::{Reach, ThunkRules};
use crate::elf::ElfGraph;
use crate::elf::options::ElfOptions;
use crate::input::{SectionRef, SymbolRef};
use crate::thunks::{self, Island, PlacedCode, Search, Thunks};

impl OutputSection<'_> {
    pub fn islands(&self) -> impl Iterator<Item = &Island> {
        self.steps.iter().filter_map(|step| match step {
            Step::Inputs(_, island) if island.size() != 0 => Some(island),
            _ => None,
        })
    }
}

impl<'a> PlacedCode<'a> for ElfImage<'a> {
    type Format = ElfOptions;

    fn graph(&self) -> &ElfGraph<'a> {
        &self.graph
    }

    fn section_address(&self, at: SectionRef) -> u64 {
        self.layout.address(at)
    }

    #[inline]
    fn callee(&self, at: SymbolRef, addend: i64) -> u64 {
        match self.graph.reach(at) {
            Reach::Loader => self.stub(at).unwrap_or_default().wrapping_add_signed(addend),
            _ => self.address(at, addend),
        }
    }
}

impl ElfImage<'_> {
    /// Assigns addresses, with room for the thunks that those addresses call for.
    pub(super) fn assign_addresses(&mut self) -> Result<()> {
        let Some(rules) = self.graph.thunk_rules else {
            return self.layout.assign_addresses(&self.graph);
        };
        thunks::settle(|| {
            self.layout.assign_addresses(&self.graph)?;
            self.grow_islands(rules)
        })?;
        self.thunks =
            Thunks::list(self.layout.sections.iter().flat_map(OutputSection::islands), rules);
        Ok(())
    }

    /// Says whether any has grown.
    fn grow_islands(&mut self, rules: &'static ThunkRules) -> Result<bool> {
        let loaded = || self.layout.sections.iter().filter(|section| section.flags.is_loaded());
        let lowest = loaded().map(|section| section.address).min().unwrap_or(0);
        let span = loaded().map(|section| section.address + section.size - lowest).max();
        let far_branches =
            self.indirection.needs.has_odd_branches || span >= Some(rules.shortest_reach);
        let errata = self.graph.options.contents.fix_cortex_a53_843419;
        let search = Search { rules, far_branches, errata };

        let mut wanted = Vec::new();
        for (index, section) in self.layout.sections.iter().enumerate() {
            if !(section.flags.is_code() && section.flags.is_loaded() && section.is_in_file()) {
                continue;
            }
            for (position, step) in section.steps.iter().enumerate() {
                if let Step::Inputs(run, _) = step {
                    wanted.push((
                        index,
                        position,
                        search.needs(self, &section.members[run.clone()])?,
                    ));
                }
            }
        }
        let mut has_grown = false;
        for (section, step, needs) in wanted {
            if let Step::Inputs(_, island) = &mut self.layout.sections[section].steps[step] {
                has_grown |= island.grow(needs, rules);
            }
        }
        Ok(has_grown)
    }

    pub(super) fn write_islands(&self, file: &mut [u8]) -> Result<()> {
        for section in &self.layout.sections {
            for island in section.islands() {
                island.write(self, &mut file[section.file_offset as usize..], section.address)?;
            }
        }
        Ok(())
    }
}
