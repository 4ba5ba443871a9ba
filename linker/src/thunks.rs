//! Range-extension thunks, also called veneers, for branches that fall short of their targets.
//!
//! An output section's code is cut into *runs* that are shorter than a branch's reach, and an
//! *island* follows each run. Once addresses are assigned, each branch that falls short adds a thunk
//! for its target to the island of its run. That moves what follows, and may put more targets out
//! of reach, so addresses are assigned again until no island grows. Islands never shrink, which
//! brings the rounds to an end. A branch that reaches its target after all ignores its thunk.
//!
//! ```text
//! run      bl far          becomes   bl thunk
//! island   b  past         for code that runs on into the next section
//! thunk    jump to far, through a register that any call may change
//! patch    an instruction that an erratum makes unsafe where it stood, and a branch back
//! past
//! ```
//!
//! On Arm a thunk also serves a jump from one instruction set to the other.
//!
//! The architecture's [`ThunkRules`] give the reach and the instructions, and the format's layout
//! keeps the islands.

use crate::arch::ThunkRules;
use crate::error::demangle;
use crate::format::Format;
use crate::graph::LinkGraph;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::relocate::{Reference, for_each_reference};
use crate::{Error, Result};
use brine_platform::relocation::Value;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::Range;

/// A jump to a symbol plus an addend.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thunk {
    pub symbol: SymbolRef,
    addend: i64,
    pub is_thumb: bool,
    leads_to_thumb: bool,
}

impl Thunk {
    fn serving(&Reference { target, plan, .. }: &Reference) -> Self {
        let (is_thumb, leads_to_thumb) =
            (plan.lands_in_thumb, plan.lands_in_thumb != plan.needs_thunk);
        Self { symbol: target, addend: plan.addend, is_thumb, leads_to_thumb }
    }
}

/// An image whose sections have addresses, if only for now.
pub trait PlacedCode<'a>: Sync {
    type Format: Format + 'a;

    fn graph(&self) -> &LinkGraph<'a, Self::Format>;
    fn section_address(&self, at: SectionRef) -> u64;
    /// Where a call goes.
    fn callee(&self, symbol: SymbolRef, addend: i64) -> u64;
}

#[derive(Clone, Default)]
pub struct Island {
    pub address: u64,
    /// Zero if it holds nothing.
    size: u64,
    thunks: BTreeSet<Thunk>,
    /// Sections and offsets of the instructions that run here.
    patches: BTreeSet<(SectionRef, u64)>,
}

/// What a round looks for.
#[derive(Clone, Copy)]
pub struct Search {
    pub rules: &'static ThunkRules,
    /// False only if it is certain that every branch reaches.
    pub far_branches: bool,
    pub errata: bool,
}

/// The addresses of each thunk's copies.
#[derive(Default)]
pub struct Thunks(FxHashMap<Thunk, Vec<u64>>);

/// Cuts `members` into runs. A quarter of the reach is left for the island.
pub fn runs(graph: &LinkGraph<'_, impl Format>, members: &[SectionRef]) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut length) = (Vec::new(), 0, 0);
    if let Some(rules) = graph.thunk_rules {
        for (end, section) in members.iter().map(|&at| graph.section(at)).enumerate() {
            length += section.size + section.align;
            if length > rules.shortest_reach / 4 * 3 && start < end {
                runs.push(start..end);
                (start, length) = (end, section.size);
            }
        }
    }
    runs.extend((start < members.len()).then_some(start..members.len()));
    runs
}

/// Repeats `round`, which assigns addresses and says whether an island has grown, until none has.
pub fn settle(mut round: impl FnMut() -> Result<bool>) -> Result<()> {
    const MOST_ROUNDS: usize = 100;
    for _ in 0..MOST_ROUNDS {
        if !round()? {
            return Ok(());
        }
    }
    Err(Error::new("the places of the linker's thunks never settle")
        .help("give the code fewer patterns in the script"))
}

fn is_within(reach: u64, distance: u64) -> bool {
    distance.wrapping_add(reach) < 2 * reach
}

impl Search {
    /// What the island after `run` must hold, with the addresses as they stand.
    pub fn needs<'a>(self, image: &impl PlacedCode<'a>, run: &[SectionRef]) -> Result<Island> {
        let needs = run.par_iter().with_min_len(512).map(|&at| self.needs_of_section(image, at));
        needs.try_reduce(Island::default, |mut all, more| {
            all.grow(more, self.rules);
            Ok(all)
        })
    }

    fn needs_of_section<'a>(self, image: &impl PlacedCode<'a>, at: SectionRef) -> Result<Island> {
        let (mut needs, graph) = (Island::default(), image.graph());
        let (section, start) = (graph.section(at), image.section_address(at));
        if !(section.flags.is_code() && section.flags.is_loaded()) {
            return Ok(needs);
        }
        if self.errata && start.is_multiple_of(self.rules.branch_size) {
            let offsets = (self.rules.unsafe_instructions)(&section.data, start).into_iter();
            let patches = offsets.map(|offset| (at, offset as u64));
            needs.patches.extend(patches.filter(|&(at, offset)| !is_data(graph, at, offset)));
        }
        if self.far_branches {
            // Whether loads bypass the global offset table makes no difference to branches.
            for_each_reference(graph, at, false, |reference| {
                let (plan, target) = (&reference.plan, reference.target);
                let place = start.wrapping_add(plan.offset);
                let distance = || image.callee(target, plan.addend).wrapping_sub(place);
                if plan.value == Value::Callee
                    && let Some(reach) = (self.rules.reach)(plan.field)
                    && (plan.needs_thunk || !is_within(reach, distance()))
                {
                    needs.thunks.insert(Thunk::serving(reference));
                }
                Ok(())
            })?;
        }
        Ok(needs)
    }
}

/// Whether the object marks what lies at `offset` of some code as data.
fn is_data(graph: &LinkGraph<'_, impl Format>, at: SectionRef, offset: u64) -> bool {
    let marks = graph.objects[at.object as usize].symbols.iter().filter(|symbol| {
        symbol.place == SymbolPlace::Section(at.index)
            && symbol.value <= offset
            && symbol.is_mapping()
    });
    marks.max_by_key(|mark| mark.value).is_some_and(|mark| mark.name.starts_with(b"$d"))
}

impl Island {
    pub const ALIGN: u64 = 4;

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Adds what `needs` holds, and says whether any of it is new.
    pub fn grow(&mut self, needs: Self, rules: &ThunkRules) -> bool {
        self.thunks.extend(needs.thunks);
        self.patches.extend(needs.patches);
        let contents = rules.thunk_size * self.thunks.len() as u64
            + 2 * rules.branch_size * self.patches.len() as u64;
        // The branch past it, and the most padding that the thunks can need.
        let header = rules.branch_size + rules.thunk_align.saturating_sub(Self::ALIGN);
        let size = if contents == 0 { 0 } else { header + contents };
        std::mem::replace(&mut self.size, size) != size
    }

    fn thunk_address(&self, rules: &ThunkRules, index: usize) -> u64 {
        let first = (self.address + rules.branch_size).next_multiple_of(rules.thunk_align);
        first + rules.thunk_size * index as u64
    }

    /// Each with its address.
    pub fn thunks(&self, rules: &ThunkRules) -> impl Iterator<Item = (Thunk, u64)> {
        self.thunks.iter().enumerate().map(|(index, &it)| (it, self.thunk_address(rules, index)))
    }

    /// `out` holds the output section, which starts at the address `start`. This comes after
    /// relocation, since a moved instruction takes its relocated form along.
    pub fn write<'a>(&self, image: &impl PlacedCode<'a>, out: &mut [u8], start: u64) -> Result<()> {
        let graph = image.graph();
        let Some(rules) = graph.thunk_rules.filter(|_| self.size != 0) else { return Ok(()) };
        let offset = |address: u64| (address - start) as usize;
        let branch =
            |out: &mut [u8], from, to| (rules.write_branch)(&mut out[offset(from)..], from, to);
        branch(out, self.address, self.address + self.size);
        let moves = graph.options.is_position_independent();
        for (Thunk { symbol, addend, is_thumb, leads_to_thumb }, address) in self.thunks(rules) {
            let entry = address | u64::from(is_thumb);
            let target = image.callee(symbol, addend) & !1 | u64::from(leads_to_thumb);
            if !(rules.write_thunk)(&mut out[offset(address)..], entry, target, moves) {
                let name = demangle(graph.symbol(symbol).name);
                return Err(Error::new(format!("`{name}` is more than 4 GiB from a call"))
                    .help("on Linux, link at a fixed address, with `-Crelocation-model=static`"));
            }
        }
        let (mut patch, size) = (self.thunk_address(rules, self.thunks.len()), rules.branch_size);
        for &(at, within) in &self.patches {
            let original = image.section_address(at) + within;
            out.copy_within(offset(original)..offset(original + size), offset(patch));
            if !(branch(out, original, patch) && branch(out, patch + size, original + size)) {
                let place = graph.objects[at.object as usize].describe(at.index, within);
                return Err(Error::new(format!("{place} is too long to patch for erratum 843419"))
                    .help("split its section, or pass `--no-fix-cortex-a53-843419`"));
            }
            patch += 2 * size;
        }
        Ok(())
    }
}

impl Thunks {
    pub fn list<'i>(islands: impl Iterator<Item = &'i Island>, rules: &ThunkRules) -> Self {
        let mut thunks = Self::default();
        for (thunk, address) in islands.flat_map(|island| island.thunks(rules)) {
            thunks.0.entry(thunk).or_default().push(address);
        }
        thunks
    }

    /// The distance from a branch at `place` to a thunk that leads to its target.
    #[cold]
    pub fn distance(
        &self,
        graph: &LinkGraph<'_, impl Format>,
        reference: &Reference,
        place: u64,
    ) -> Option<u64> {
        let reach = (graph.thunk_rules?.reach)(reference.plan.field)?;
        let thunks = self.0.get(&Thunk::serving(reference))?;
        thunks.iter().map(|thunk| thunk.wrapping_sub(place)).find(|&it| is_within(reach, it))
    }
}
