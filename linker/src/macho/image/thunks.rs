//! Thunks for arm64's branches, which reach 128 MiB.
//!
//! If there is more code than that, it is cut into runs. An island follows each run, with a thunk
//! for every target outside the run that it branches to. That is decided before any address is
//! known, so the layout never has to be repeated. A branch that reaches its target ignores its thunk.

use super::layout::Layout;
use crate::input::{SectionRef, SymbolRef};
use crate::macho::MachOGraph;
use crate::macho::arch::Template;
use crate::section_flags::SectionFlags;
use brine_platform::Architecture;
use brine_platform::relocation::Value;
use brine_platform::relocation::aarch64::{CALL, Immediate, JUMP, absolute, page};
use rustc_hash::{FxHashMap, FxHashSet};

const REACH: u64 = 128 << 20;

/// This leaves room for over two million thunks.
const LONGEST_RUN: u64 = 100 << 20;

/// `adrp x16, target; add x16, x16, target; br x16`. Any call may change x16.
const THUNK: Template = Template {
    bytes: b"\x10\0\0\x90\x10\x02\0\x91\0\x02\x1f\xd6",
    relocations: &[
        (0, page(Value::Address), 0),
        (4, absolute(Value::Address, Immediate::AddLow12), 0),
    ],
};

/// A symbol and an addend.
type Destination = (SymbolRef, i64);

#[derive(Default)]
pub struct Thunks {
    /// Each island's section, and where its thunks lead, in ascending order.
    islands: Vec<(SectionRef, Vec<Destination>)>,
    island_of: FxHashMap<SectionRef, usize>,
}

impl Thunks {
    pub fn insert(graph: &mut MachOGraph<'_>, layout: &mut Layout<'_>) -> Self {
        let mut thunks = Self::default();
        let span = |graph: &MachOGraph<'_>, at| graph.section(at).size + graph.section(at).align;
        let last =
            layout.sections.iter().rposition(|section| section.is_code).map_or(0, |at| at + 1);
        let before = layout.sections[..last].iter().flat_map(|section| &section.members);
        if graph.options.cpu.architecture != Architecture::AArch64
            || before.map(|&at| span(graph, at)).sum::<u64>() < REACH - (1 << 20)
        {
            return thunks;
        }
        for section in layout.sections.iter_mut().filter(|section| section.is_code) {
            let members = std::mem::take(&mut section.members);
            let mut rest = members.as_slice();
            while !rest.is_empty() {
                let mut size = 0;
                let fitting = rest.iter().take_while(|&&at| {
                    size += span(graph, at);
                    size <= LONGEST_RUN
                });
                let (run, after) = rest.split_at(fitting.count().max(1));
                section.members.extend(run);
                section.members.extend(thunks.add_island(graph, run));
                rest = after;
            }
        }
        thunks
    }

    fn add_island(&mut self, graph: &mut MachOGraph<'_>, run: &[SectionRef]) -> Option<SectionRef> {
        let inside: FxHashSet<_> = run.iter().copied().collect();
        let mut destinations = Vec::new();
        for &at in run {
            self.island_of.insert(at, self.islands.len());
            let relocations = graph.section(at).relocations.iter();
            let branches = relocations.filter(|r| matches!(r.kind, CALL | JUMP));
            let targets =
                branches.filter_map(|r| Some((graph.target(at.object, r.symbol)?, r.addend)));
            destinations.extend(targets.filter(|&(target, _)| {
                graph.section_of(target).is_none_or(|section| !inside.contains(&section))
            }));
        }
        destinations.sort_unstable();
        destinations.dedup();
        let targets = destinations.iter().copied();
        let island = THUNK.add_table(graph, b".text", (SectionFlags::CODE, 4), targets);
        let is_needed = !destinations.is_empty();
        self.islands.push((island, destinations));
        is_needed.then_some(island)
    }

    /// The section and the offset of the thunk that a branch in `from` may use.
    pub fn find(&self, from: SectionRef, to: Destination) -> Option<(SectionRef, u64)> {
        let (island, destinations) = &self.islands[*self.island_of.get(&from)?];
        Some((*island, (destinations.binary_search(&to).ok()? * THUNK.bytes.len()) as u64))
    }
}
