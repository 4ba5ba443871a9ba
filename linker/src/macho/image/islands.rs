//! Where the islands of [`crate::thunks`] lie: after each run of a section of code.

use super::MachOImage;
use crate::Result;
use crate::input::{SectionRef, SymbolRef};
use crate::macho::MachOGraph;
use crate::macho::options::MachOOptions;
use crate::thunks::{self, PlacedCode, Search, Thunks};

impl<'a> PlacedCode<'a> for MachOImage<'a> {
    type Format = MachOOptions;

    fn graph(&self) -> &MachOGraph<'a> {
        &self.graph
    }

    fn section_address(&self, at: SectionRef) -> u64 {
        self.layout.placement(at).address
    }

    fn callee(&self, at: SymbolRef, addend: i64) -> u64 {
        self.address(at, addend)
    }
}

impl MachOImage<'_> {
    /// Assigns addresses, with room for the thunks that those addresses call for.
    pub(super) fn assign_addresses(&mut self, header_size: u64) -> Result<()> {
        let Some(rules) = self.graph.thunk_rules else {
            return self.layout.assign(&self.graph, header_size);
        };
        thunks::settle(|| {
            self.layout.assign(&self.graph, header_size)?;
            let far_branches = self.layout.end().0 - self.layout.base >= rules.shortest_reach;
            self.grow_islands(Search { rules, far_branches, errata: false })
        })?;
        let runs = self.layout.sections.iter().flat_map(|section| &section.runs);
        self.thunks = Thunks::list(runs.map(|(_, island)| island), rules);
        Ok(())
    }

    /// Says whether any has grown.
    fn grow_islands(&mut self, search: Search) -> Result<bool> {
        if !search.far_branches {
            return Ok(false);
        }
        let mut wanted = Vec::new();
        for section in &self.layout.sections {
            for (run, _) in &section.runs {
                wanted.push(search.needs(self, &section.members[run.clone()])?);
            }
        }
        let runs = self.layout.sections.iter_mut().flat_map(|section| &mut section.runs);
        let mut has_grown = false;
        for ((_, island), needs) in runs.zip(wanted) {
            has_grown |= island.grow(needs, search.rules);
        }
        Ok(has_grown)
    }
}
