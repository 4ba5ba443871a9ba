//! A function whose registers are chosen.

use brine_middle::{Graph, Hardening, NodeId, OptLevel, Schedule, SymbolId};

use super::second_return::SecondReturns;
use crate::assembly::{Assembly, Snippet};
use crate::backend::{Error, Options, Result};
use crate::frame_slots::SlotLayout;
use crate::machine::{Block, FunctionData, Instruction, MachineCode};
use crate::regalloc::function::Function;
use crate::regalloc::{self, Allocation, Loc, Step};
use crate::registers::RegisterFile;
use crate::source_map::Source;

/// All that emission needs to know, but for the frame.
pub struct Program<I> {
    pub function: Function<I, NodeId>,
    pub allocation: Allocation,
    pub data: FunctionData,
    pub opt_level: OptLevel,
    /// Whether padding is worth its space.
    pub is_for_speed: bool,
    /// The least alignment that the source asks for.
    pub align: u32,
    pub personality: Option<SymbolId>,
    pub hardening: Hardening,
    pub(super) no_unwind_table: bool,
    pub(super) second_returns: Option<SecondReturns>,
    pub source: Option<Source>,
    pub with_listing: bool,
}

impl<I: Instruction> Program<I> {
    pub fn allocate(
        graph: &Graph,
        schedule: &Schedule,
        slots: &SlotLayout,
        code: MachineCode<I>,
        registers: &RegisterFile,
        options: &Options,
    ) -> Result<Program<I>> {
        let attributes = &graph.function;
        let (mut function, data) = code.into_allocator_input(attributes.word.bytes());
        let mut allocation = regalloc::allocate(&mut function, registers, options.verify)
            .map_err(|error| Error(error.to_string()))?;
        let second_returns = SecondReturns::new(graph, &mut allocation, registers.order);
        Ok(Program {
            function,
            allocation,
            data,
            opt_level: attributes.opt_level,
            is_for_speed: !attributes.opt_level.is_for_size() && !attributes.cold,
            align: attributes.align.bytes() as u32,
            personality: attributes.personality,
            hardening: attributes.hardening,
            no_unwind_table: attributes.no_unwind_table,
            second_returns,
            source: Source::new(graph, schedule, slots),
            with_listing: options.listing,
        })
    }

    /// The code of `block`, in order.
    pub fn steps(&self, block: Block) -> impl DoubleEndedIterator<Item = Step<'_, I, NodeId>> {
        self.allocation.steps(&self.function, block)
    }

    /// See [`Allocated::needs_assembler`](crate::backend::Allocated::needs_assembler).
    pub fn needs_assembler(&self) -> bool {
        !self.data.assemblies.is_empty() && self.assemblies().next().is_some()
    }

    /// See [`Allocated::snippets`](crate::backend::Allocated::snippets).
    pub fn snippets(&self, first_unique: usize) -> Vec<Snippet> {
        let numbered = self.assemblies().zip(first_unique..);
        let snippets = numbered.map(|((assembly, locs, at), unique)| {
            let location = self.source.as_ref().and_then(|source| source.location(at));
            let Assembly { is_intel, scope, .. } = *assembly;
            Snippet { text: assembly.text(locs, unique), is_intel, unique, location, scope }
        });
        snippets.collect()
    }

    fn assemblies(&self) -> impl Iterator<Item = (&Assembly, &[Loc], NodeId)> {
        self.function.blocks().flat_map(|block| self.steps(block)).filter_map(|step| {
            let Step::Inst { inst, locs, location } = step else { return None };
            Some((&self.data.assemblies[inst.as_assembly()? as usize], locs, *location))
        })
    }
}
