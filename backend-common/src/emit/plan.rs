//! Decisions about whole blocks: which run inside the frame, which are skipped, which are aligned.
//!
//! The prologue is put off (shrink-wrapped) when some path returns without needing it. A block is
//! then *framed* if it needs the frame or follows one that is, and each edge from an unframed to a
//! framed block gets a copy of the prologue. No path leaves the framed blocks but by returning, so
//! at most one copy runs.

use brine_middle::OptLevel;

use super::Program;
use crate::machine::{Block, Exit, Instruction};
use crate::regalloc::{Loc, Step};
use crate::registers::PReg;
use crate::source_map::FrameMap;

/// The most instructions that all copies of a prologue may have together.
const PROLOGUE_BUDGET: usize = 48;
/// The most instructions in a returning block that is copied for a path without a frame.
const EXIT_COPY_LIMIT: usize = 8;

/// An allocated function, as far as the plan depends on it.
pub trait Planned {
    type Inst: Instruction;

    fn program(&self) -> &Program<Self::Inst>;

    /// Whether the prologue may be put off until a block needs it. It must then be short, and keep
    /// every allocated register.
    fn may_defer_prologue(&self) -> bool;

    /// Roughly, in instructions.
    fn prologue_length(&self) -> usize;

    /// Whether the prologue saves `reg`.
    fn saves(&self, reg: PReg) -> bool;

    /// Whether `inst` needs the frame, though it is no call and no assembly.
    fn needs_frame(&self, inst: &Self::Inst) -> bool;

    /// Whether a return without a frame is one instruction.
    fn has_short_return(&self) -> bool;

    fn frame_map(&self) -> FrameMap;
}

pub struct Plan {
    pub blocks: Vec<BlockPlan>,
}

#[derive(Clone, Copy)]
pub struct BlockPlan {
    /// Where a jump to this block should go: past blocks that hold only a jump.
    pub destination: Block,
    /// Whether the frame exists when the block is entered.
    pub enters_framed: bool,
    /// Whether it exists while the block runs.
    pub is_framed: bool,
    /// It only returns, so an unframed predecessor gets a copy in place of a jump.
    pub is_short_exit: bool,
    /// Its code is a lone return, which is better than a jump to it.
    pub is_bare_return: bool,
    pub is_aligned: bool,
}

impl Plan {
    pub fn new(source: &impl Planned) -> Plan {
        let blocks = source.program().function.blocks().map(|block| BlockPlan {
            destination: block,
            enters_framed: block != Block(0),
            is_framed: true,
            is_short_exit: false,
            is_bare_return: false,
            is_aligned: false,
        });
        let mut plan = Plan { blocks: blocks.collect() };
        let optimises = source.program().opt_level != OptLevel::O0;
        if optimises && source.may_defer_prologue() {
            plan.defer_prologue(source);
        }
        plan.forward_jumps(source);
        if optimises && source.has_short_return() {
            plan.find_bare_returns(source);
        }
        if optimises && source.program().is_for_speed {
            plan.align_loops(source);
        }
        plan
    }

    pub fn destination(&self, block: Block) -> Block {
        self.blocks[block.index()].destination
    }

    pub fn is_emitted(&self, block: Block) -> bool {
        self.destination(block) == block
    }

    fn defer_prologue(&mut self, source: &impl Planned) {
        let function = &source.program().function;
        if needs_frame(source, Block(0)) {
            return;
        }
        let mut blocks = self.blocks.clone();
        let mut worklist = Vec::new();
        for (block, plan) in function.blocks().zip(&mut blocks) {
            (plan.enters_framed, plan.is_framed) = (false, needs_frame(source, block));
            plan.is_short_exit = !plan.is_framed
                && returns(source, block)
                && source.program().steps(block).count() <= EXIT_COPY_LIMIT;
            worklist.extend(plan.is_framed.then_some(block));
        }
        while let Some(block) = worklist.pop() {
            for &successor in function.successors(block) {
                let plan = &mut blocks[successor.index()];
                plan.enters_framed = true;
                if !std::mem::replace(&mut plan.is_framed, true) {
                    worklist.push(successor);
                }
            }
        }
        let (mut copies, mut gains) = (0, false);
        for block in function.blocks().filter(|block| !blocks[block.index()].is_framed) {
            gains |= returns(source, block) && !function.is_cold(block);
            for successor in function.successors(block).iter().map(|next| blocks[next.index()]) {
                gains |= successor.is_short_exit && !function.is_cold(block);
                copies += usize::from(successor.is_framed && !successor.is_short_exit);
            }
        }
        if gains && copies * source.prologue_length() <= PROLOGUE_BUDGET {
            self.blocks = blocks;
        }
    }

    fn find_bare_returns(&mut self, source: &impl Planned) {
        for (block, plan) in source.program().function.blocks().zip(&mut self.blocks) {
            let first = source.program().steps(block).next();
            plan.is_bare_return = (!plan.is_framed || source.prologue_length() == 0)
                && matches!(first, Some(Step::Inst { inst, .. }) if inst.as_exit() == Some(Exit::Return));
        }
    }

    fn forward_jumps(&mut self, source: &impl Planned) {
        for block in source.program().function.blocks().skip(1) {
            let Some(target) =
                source.program().allocation.as_forwarder(&source.program().function, block)
            else {
                continue;
            };
            let keeps_state = self.blocks[block.index()].enters_framed
                == self.blocks[target.index()].enters_framed;
            // In a cycle of empty blocks, the last one stays.
            if keeps_state && self.compress(target) != block {
                self.blocks[block.index()].destination = target;
            }
        }
        for block in source.program().function.blocks() {
            self.compress(block);
        }
    }

    /// Follows forwarders from `block`, pointing each straight at the end.
    fn compress(&mut self, mut block: Block) -> Block {
        let mut end = block;
        while !self.is_emitted(end) {
            end = self.destination(end);
        }
        while block != end {
            block = std::mem::replace(&mut self.blocks[block.index()].destination, end);
        }
        end
    }

    /// Aligns the targets of frequent backward jumps, unless the padding would run as often.
    fn align_loops(&mut self, source: &impl Planned) {
        let function = &source.program().function;
        let mut before = Block(0);
        let mut fall_through = vec![0.0; self.blocks.len()];
        for block in function.blocks().filter(|&block| self.is_emitted(block)) {
            let edges = function.successors(before).iter();
            let edge = edges.copied().find(|&edge| self.destination(edge) == block);
            fall_through[block.index()] =
                edge.map_or(0.0, |edge| function.frequency(edge).min(function.frequency(before)));
            before = block;
        }
        for block in function.blocks().filter(|&block| !function.is_cold(block)) {
            for &edge in function.successors(block) {
                let target = self.destination(edge);
                let frequency = function.frequency(edge).min(function.frequency(block));
                if self.is_emitted(block) && target <= block {
                    self.blocks[target.index()].is_aligned |=
                        frequency > 1.0 && frequency > 2.0 * fall_through[target.index()];
                }
            }
        }
    }
}

fn returns(source: &impl Planned, block: Block) -> bool {
    let last = source.program().steps(block).next_back();
    matches!(last, Some(Step::Inst { inst, .. }) if inst.as_exit().is_some())
}

/// Whether the block calls, touches the stack or uses a register that the prologue saves.
fn needs_frame(source: &impl Planned, block: Block) -> bool {
    let is_in_frame = |loc: &Loc| loc.as_reg().is_none_or(|reg| source.saves(reg));
    source.program().steps(block).any(|step| match step {
        Step::Inst { inst, locs, .. } => {
            inst.is_call()
                || inst.as_assembly().is_some()
                || source.needs_frame(inst)
                || inst.clobbers().iter().any(|reg| source.saves(reg))
                || locs.iter().any(is_in_frame)
        }
        Step::Move(copy) => is_in_frame(&copy.from) || is_in_frame(&copy.to),
        Step::Jump(_) => false,
    })
}
