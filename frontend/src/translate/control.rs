//! Terminators, and the phis and landing pads that they lead to.

use brine_middle::ir::{self, Cond, Handler, Likelihood, NodeId, Type, Values};
use brine_middle::legalize::soft_abi;
use brine_middle::legalize::types::Value;
use brine_middle::{Builder, Flow};
use brine_platform::FloatAbi;
use rustc_hash::FxHashMap;

use super::Translator;
use super::layout::Layout;
use crate::body::{BlockId, Body, Instruction, List, Op};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::{Constant, ValueId};

/// A phi with more inputs than this is indexed rather than searched.
const SHORT_PHI: usize = 16;

/// A branch is likely if its weight is this many times the other's.
const LIKELY_RATIO: u64 = 8;

/// For long phis: which input comes from which block.
pub type PhiInputs = FxHashMap<ValueId, FxHashMap<u32, ValueId>>;

/// The phis and the landing pad that a block starts with. Jumps pass their values as arguments.
fn entry_instructions<'b>(body: &'b Body, block: BlockId) -> &'b [Instruction] {
    let all = body.instructions(block);
    let phis =
        all.iter().take_while(|instruction| matches!(instruction.op, Op::Phi { .. })).count();
    &all[..phis + usize::from(matches!(all[phis].op, Op::LandingPad { .. }))]
}

pub fn plan(builder: &mut Builder, body: &Body, layout: Layout) -> Result<Flow> {
    let mut failure = Ok(());
    let successors = |block| body.successors(BlockId(block)).iter().map(|successor| successor.0);
    let reenters = (0..body.blocks.len() as u32).flat_map(successors).any(|block| block == 0);
    ensure!(
        !reenters && entry_instructions(body, BlockId(0)).is_empty(),
        "the entry block has predecessors"
    );
    let argument_types = |block| {
        let types = entry_instructions(body, BlockId(block))
            .iter()
            .map(|entry| layout.part_types(entry.ty));
        types
            .filter_map(|types| types.map_err(|error| failure = Err(error)).ok())
            .flatten()
            .collect()
    };
    let flow = Flow::new(builder, body.blocks.len(), successors, argument_types);
    failure.map(|()| flow)
}

impl Translator<'_, '_> {
    /// Returns the number of instructions that this has dealt with.
    #[inline]
    pub(super) fn define_block_arguments(&mut self, mut arguments: &[NodeId]) -> Result<usize> {
        let entries = entry_instructions(self.body, self.block);
        for entry in entries {
            ensure!(entry.ty != self.module.types.void, "a phi has no type");
            let (parts, rest) = arguments.split_at(self.layout.part_count(entry.ty)?);
            self.definitions.define(entry.result, parts);
            arguments = rest;
        }
        Ok(entries.len())
    }

    pub(super) fn jump_to_successor(&mut self, number: usize) -> Result<()> {
        self.jump(self.body.successors(self.block)[number], None)
    }

    /// Ends the builder's block with a jump, which carries an exception if it is to a landing pad.
    pub(super) fn jump(&mut self, target: BlockId, exception: Option<NodeId>) -> Result<()> {
        let mut arguments = Values::new();
        for entry in entry_instructions(self.body, target) {
            if let Op::Phi { values, blocks } = entry.op {
                let input = self.phi_input(entry.result, values, blocks)?;
                self.push_parts(input, &mut arguments)?;
                continue;
            }
            let is_usual = self.layout.part_types(entry.ty)?[..] == [self.layout.word(), Type::I32];
            let exception = exception
                .filter(|_| is_usual)
                .ok_or_else(|| damaged!("a landing pad is misused"))?;
            // No pad tells types apart, so none looks at the selector.
            arguments.extend([exception, self.emit.builder.undef(Type::I32)]);
        }
        self.flow.jump(&mut self.emit.builder, target.0, &arguments);
        Ok(())
    }

    fn phi_input(&mut self, phi: ValueId, values: List, blocks: List) -> Result<ValueId> {
        let (values, blocks) = (self.body.values(values), self.body.block_list(blocks));
        let mut inputs = blocks.iter().map(|block| block.0).zip(values.iter().copied());
        let found = if values.len() <= SHORT_PHI {
            inputs.find(|input| input.0 == self.block.0).map(|input| input.1)
        } else {
            self.phi_inputs
                .entry(phi)
                .or_insert_with(|| inputs.collect())
                .get(&self.block.0)
                .copied()
        };
        found.ok_or_else(|| damaged!("a phi lacks an input"))
    }

    /// What the landing pad at the start of a block does.
    pub(super) fn handler(&self, pad: BlockId) -> Result<Handler> {
        let entry = entry_instructions(self.body, pad).last().map(|entry| entry.op);
        let Some(Op::LandingPad { catches, has_filter }) = entry else {
            return Err(damaged!("a call unwinds to a block without a landing pad"));
        };
        match self.body.values(catches).first().map(|&clause| self.constants.get(clause)) {
            Some(Some((_, Constant::Zero))) => Ok(Handler::Catch),
            Some(_) => Err(unsupported!("a landing pad that catches by type")),
            None if has_filter => Ok(Handler::Filter),
            None => Ok(Handler::Cleanup),
        }
    }

    pub(super) fn return_(&mut self, value: Option<ValueId>) -> Result<()> {
        let mut parts = value.map(|value| self.parts(value)).transpose()?.unwrap_or_default();
        if self.float_abi != FloatAbi::Hard {
            parts = soft_abi::pack(&mut self.emit.builder, self.float_abi, &parts);
        }
        self.emit.builder.exit(ir::Op::Return, &parts);
        Ok(())
    }

    pub(super) fn resume(&mut self, exception: ValueId) -> Result<()> {
        let parts = self.parts(exception)?;
        let pointer =
            parts.first().filter(|&&pointer| self.emit.builder.ty(pointer) == self.layout.word());
        self.emit.builder.exit(
            ir::Op::Resume,
            &[*pointer.ok_or_else(|| damaged!("an exception is no pointer"))?],
        );
        Ok(())
    }

    pub(super) fn unreachable(&mut self) -> Result<()> {
        self.emit.builder.exit(ir::Op::Unreachable, &[]);
        Ok(())
    }

    pub(super) fn branch(&mut self, condition: ValueId, instruction: &Instruction) -> Result<()> {
        let likelihood =
            match (self.expectation, self.body.numbers(self.body.annotations(instruction).weights))
            {
                (Some((value, true)), _) if value == condition => Likelihood::Likely,
                (Some((value, false)), _) if value == condition => Likelihood::Unlikely,
                (_, &[taken, other]) => likelihood(taken, other),
                _ => Likelihood::Unknown,
            };
        let condition = self.node(condition)?;
        let arms = self.emit.builder.branch(condition, likelihood);
        for (number, arm) in arms.into_iter().enumerate() {
            if let Some(arm) = arm {
                self.emit.builder.resume_in(arm);
                self.jump_to_successor(number)?;
            }
        }
        Ok(())
    }

    pub(super) fn switch(&mut self, value: ValueId, cases: List) -> Result<()> {
        let value = self.value(value)?;
        ensure!(!value.shape.is_vector() && !value.shape.is_float(), "a switch is on no integer");
        let successors = self.body.successors(self.block);
        let is_impossible = matches!(self.body.instructions(successors[0])[0].op, Op::Unreachable);
        let default = (!is_impossible).then_some(successors[0]);

        // Sorted by their higher words, and then by the lowest.
        let mut table: Vec<(Values, u64, u32)> = Vec::new();
        for (&case, target) in self.body.values(cases).iter().zip(&successors[1..]) {
            let parts = self.parts(case)?;
            let low = self
                .emit
                .builder
                .as_const(parts[0])
                .ok_or_else(|| damaged!("a case is no constant"))?;
            table.push((Values::from_slice(&parts[1..]), low, target.0));
        }
        table.sort_unstable();
        let is_repeated =
            table.windows(2).any(|pair| (&pair[0].0, pair[0].1) == (&pair[1].0, pair[1].1));
        ensure!(!is_repeated, "a switch has a case twice");

        let mut groups = table.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(group) = groups.next() {
            let is_certain =
                value.parts.len() == 1 || (default.is_none() && groups.peek().is_none());
            let [inside, outside] = match is_certain {
                true => [Some(self.emit.builder.suspend()), None],
                false => self.branch_on_higher_words(&value, &group[0].0)?,
            };
            if let Some(inside) = inside {
                self.emit.builder.resume_in(inside);
                let cases: Vec<(u64, u32)> = group.iter().map(|case| (case.1, case.2)).collect();
                for (target, arm) in
                    self.emit.builder.multiway(value.node(), &cases, default.map(|block| block.0))
                {
                    self.emit.builder.resume_in(arm);
                    self.jump(BlockId(target), None)?;
                }
            }
            let Some(outside) = outside else { return Ok(()) };
            self.emit.builder.resume_in(outside);
        }
        self.jump_to_successor(0)
    }

    fn branch_on_higher_words(
        &mut self,
        value: &Value,
        higher: &[NodeId],
    ) -> Result<[Option<ir::BlockId>; 2]> {
        let mut wanted = value.clone();
        wanted.parts[1..].copy_from_slice(higher);
        let matches = self.emit.compare(Cond::Eq, value, &wanted)?;
        Ok(self.emit.builder.branch(matches.node(), Likelihood::Unknown))
    }
}

fn likelihood(taken: u32, other: u32) -> Likelihood {
    let outweighs = |a: u32, b: u32| u64::from(a) > LIKELY_RATIO * u64::from(b);
    match (outweighs(taken, other), outweighs(other, taken)) {
        (true, _) => Likelihood::Likely,
        (_, true) => Likelihood::Unlikely,
        _ => Likelihood::Unknown,
    }
}
