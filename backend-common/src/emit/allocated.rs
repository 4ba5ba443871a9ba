//! A function whose registers are chosen.

use brine_middle::{Convention, Features, Hardening, NodeId, OptLevel, SymbolId};

use super::Detour;
use super::second_return::SecondReturns;
use crate::assembly::{Assembly, Snippet};
use crate::backend::{Error, Options, Result};
use crate::isa::{Input, IsaInfo};
use crate::machine::{Block, Control, FunctionData, Instruction, MachineCode};
use crate::regalloc::function::Function;
use crate::regalloc::{self, Allocation, Loc, Step};
use crate::registers::{RegSet, RegisterFile};
use crate::source_map::Source;

/// All that emission needs to know, but for the frame.
pub struct AllocatedCode<I> {
    pub function: Function<I, NodeId>,
    pub allocation: Allocation,
    pub data: FunctionData,
    /// The registers that the function must restore if it writes them.
    pub callee_saved: RegSet,
    pub convention: Convention,
    pub features: Features,
    pub(crate) probes_stack: bool,
    pub opt_level: OptLevel,
    /// Whether padding is worth its space.
    pub is_for_speed: bool,
    /// The least alignment that the source asks for.
    pub align: u32,
    pub personality: Option<SymbolId>,
    pub hardening: Hardening,
    pub(crate) no_unwind_table: bool,
    pub(super) second_returns: Option<SecondReturns>,
    pub source: Option<Source>,
    pub options: Options,
    pub isa: &'static IsaInfo,
    /// The runs of steps that have been [outlined](crate::outline), in order.
    pub(crate) detours: Vec<Detour<I>>,
    /// It is the outlined end of other functions, and is entered with their frame.
    pub(crate) starts_framed: bool,
    /// Whether it may call the back end's [routines](crate::backend::Routine).
    pub may_use_routines: bool,
}

impl<I: Instruction> AllocatedCode<I> {
    pub(crate) fn new(
        input: Input,
        code: MachineCode<I>,
        registers: &RegisterFile,
    ) -> Result<Self> {
        let Input { graph, schedule, slots, options, isa, .. } = input;
        let attributes = &graph.function;
        let (mut function, data) = code.into_allocator_input(attributes.word.bytes());
        if attributes.opt_level.is_for_size() {
            function.seek_short_forms(I::SHORT_REGISTERS, I::has_short_form);
        }
        let mut allocation = regalloc::allocate(&mut function, registers, options.verify)
            .map_err(|error| Error(error.to_string()))?;
        let second_returns = SecondReturns::new(graph, &mut allocation, registers.order);
        // rustc's bitcode may have folded the two lowest bits of the function's address to zero. LLVM does
        // not keep that promise at `s` and `z` either, where padding would cost firmware its flash.
        let assumed_align =
            if attributes.opt_level.is_for_size() && isa.dwarf.code_alignment > 1 { 1 } else { 4 };
        Ok(AllocatedCode {
            function,
            allocation,
            data,
            callee_saved: registers.callee_saved,
            convention: attributes.signature.convention,
            features: attributes.features,
            probes_stack: attributes.probe_stack,
            opt_level: attributes.opt_level,
            is_for_speed: !attributes.opt_level.is_for_size() && !attributes.cold,
            align: (attributes.align.bytes() as u32).max(assumed_align),
            personality: attributes.personality,
            hardening: attributes.hardening,
            no_unwind_table: attributes.no_unwind_table,
            second_returns,
            source: Source::new(graph, schedule, slots),
            options: *options,
            isa,
            detours: Vec::new(),
            starts_framed: false,
            may_use_routines: false,
        })
    }

    /// Whether the function is to be small, and nothing in it depends on where its steps lie.
    pub(crate) fn shares_code(&self) -> bool {
        self.opt_level.is_for_size()
            && self.second_returns.is_none()
            && !self.hardening.marks_branch_targets
            && !self.data.uses_wide_vectors
    }

    /// A function that consists of these steps, and is compiled as this one is.
    pub(crate) fn with_steps(&self, steps: Vec<Step<I, NodeId>>, starts_framed: bool) -> Self {
        let (function, allocation) = Allocation::of_steps(steps, self.allocation.written);
        AllocatedCode {
            function,
            allocation,
            data: FunctionData::default(),
            align: 1,
            personality: None,
            second_returns: None,
            source: None,
            detours: Vec::new(),
            starts_framed,
            ..*self
        }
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
            let Assembly { is_intel, uses_stack, scope, .. } = *assembly;
            Snippet {
                uses_stack,
                text: assembly.text(locs, unique),
                is_intel,
                unique,
                location,
                features: assembly.features.clone(),
                scope,
            }
        });
        snippets.collect()
    }

    fn assemblies(&self) -> impl Iterator<Item = (&Assembly, &[Loc], NodeId)> {
        self.function.blocks().flat_map(|block| self.steps(block)).filter_map(|step| {
            let Step::Inst { inst, locs, location } = step else { return None };
            let Control::Assembly { index, .. } = *inst.as_control()? else { return None };
            Some((&self.data.assemblies[index as usize], locs, *location))
        })
    }
}
