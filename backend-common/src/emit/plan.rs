//! Decisions about whole blocks: which run inside the frame, which are skipped, which are aligned.
//!
//! The prologue is put off (shrink-wrapped) when some path returns without needing it. A block is
//! then *framed* if it needs the frame or follows one that is, and each edge from an unframed to a
//! framed block gets a copy of the prologue. No path leaves the framed blocks but by returning, so
//! at most one copy runs.

use brine_middle::OptLevel;

use super::tails::{self, Join};
use super::{AllocatedCode, Label};
use crate::frame::Frame;
use crate::machine::{Block, Control, Instruction};
use crate::regalloc::{Loc, Step};

/// The most instructions that all copies of a prologue may have together.
const PROLOGUE_BUDGET: usize = 48;
/// The most instructions in a returning block that is copied for a path without a frame.
const EXIT_COPY_LIMIT: usize = 8;
/// The most instructions at the end of a loop that are copied in place of a jump to them.
const LATCH_COPY_LIMIT: usize = 5;
/// They may run this much more often than the jump, so that the entry of an inner loop gets a copy too.
const MAX_TRIPS_OF_COPY: f32 = 36.0;

pub struct Plan {
    pub blocks: Vec<BlockPlan>,
    /// For each block, where it goes on in another. Empty unless the function shares code.
    pub joins: Vec<Option<Join>>,
    /// The same as each host, its step and the block that joins it there, in order.
    guests: Vec<(Block, u32, Block)>,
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
    /// It jumps to the last instructions of a loop, and had better have a copy of them.
    pub copies_successor: bool,
    pub is_aligned: bool,
    /// Other blocks with the same code have been merged into it.
    pub stands_for_others: bool,
}

impl Plan {
    pub fn new(code: &AllocatedCode<impl Instruction>, frame: &Frame) -> Plan {
        let blocks = code.function.blocks().map(|block| BlockPlan {
            destination: block,
            enters_framed: block != Block(0) || code.starts_framed,
            is_framed: true,
            is_short_exit: false,
            is_bare_return: false,
            copies_successor: false,
            is_aligned: false,
            stands_for_others: false,
        });
        let mut plan = Plan { blocks: blocks.collect(), joins: Vec::new(), guests: Vec::new() };
        let optimises = code.opt_level != OptLevel::O0;
        let shares = code.shares_code();
        if optimises && !shares && frame.is_deferrable && frame.prologue_length > 0 {
            plan.defer_prologue(code, frame);
        }
        plan.forward_jumps(code);
        if shares {
            tails::merge(&mut plan, code, frame);
            let joins = plan.joins.iter().zip(code.function.blocks());
            let guests = joins.filter_map(|(join, guest)| join.map(|it| (it.host, it.step, guest)));
            plan.guests = guests.collect();
            plan.guests.sort_unstable();
        }
        if optimises && frame.has_short_return {
            plan.find_bare_returns(code, frame);
        }
        if optimises && code.is_for_speed {
            plan.align_loops(code);
            plan.copy_latches(code);
        }
        plan
    }

    pub fn destination(&self, block: Block) -> Block {
        self.blocks[block.index()].destination
    }

    pub fn is_emitted(&self, block: Block) -> bool {
        self.destination(block) == block
    }

    /// Whether it is emitted, and does not lie wholly within another block.
    pub fn has_code(&self, block: Block) -> bool {
        self.is_emitted(block)
            && !matches!(self.joins.get(block.index()), Some(Some(Join { own_steps: 0, .. })))
    }

    /// The blocks that join this one, each after the step at which it does.
    pub fn guests(&self, host: Block) -> Vec<(u32, Block)> {
        let from_first = &self.guests[self.guests.partition_point(|it| it.0 < host)..];
        from_first.iter().take_while(|it| it.0 == host).map(|it| (it.1, it.2)).collect()
    }

    /// The first of a block's steps that also runs for another block.
    pub fn first_shared_step(&self, block: Block) -> Option<u32> {
        let is_shared = self.blocks[block.index()].stands_for_others;
        if is_shared { Some(0) } else { self.guests(block).first().map(|guest| guest.0) }
    }

    /// How many labels the blocks and their joins take.
    pub fn label_count(&self) -> usize {
        self.blocks.len() + self.joins.len()
    }

    /// The label of the place where a block joins another. Without steps of its own, it starts there.
    pub fn label_of_join(&self, block: Block) -> Label {
        let skipped = if self.has_code(block) { self.blocks.len() as u32 } else { 0 };
        Label::of(Block(block.0 + skipped))
    }

    fn defer_prologue(&mut self, code: &AllocatedCode<impl Instruction>, frame: &Frame) {
        let function = &code.function;
        if needs_frame(code, frame, Block(0)) {
            return;
        }
        let mut blocks = self.blocks.clone();
        let mut worklist = Vec::new();
        for (block, plan) in function.blocks().zip(&mut blocks) {
            (plan.enters_framed, plan.is_framed) = (false, needs_frame(code, frame, block));
            plan.is_short_exit = !plan.is_framed
                && returns(code, block)
                && code.steps(block).count() <= EXIT_COPY_LIMIT;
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
            gains |= returns(code, block) && !function.is_cold(block);
            for successor in function.successors(block).iter().map(|next| blocks[next.index()]) {
                gains |= successor.is_short_exit && !function.is_cold(block);
                copies += usize::from(successor.is_framed && !successor.is_short_exit);
            }
        }
        if gains && copies * frame.prologue_length <= PROLOGUE_BUDGET {
            self.blocks = blocks;
        }
    }

    fn find_bare_returns(&mut self, code: &AllocatedCode<impl Instruction>, frame: &Frame) {
        for (block, plan) in code.function.blocks().zip(&mut self.blocks) {
            let first = code.steps(block).next();
            plan.is_bare_return = (!plan.is_framed || frame.prologue_length == 0)
                && matches!(first, Some(Step::Inst { inst, .. }) if matches!(inst.as_control(), Some(Control::Return)));
        }
    }

    fn forward_jumps(&mut self, code: &AllocatedCode<impl Instruction>) {
        for block in code.function.blocks().skip(1) {
            let Some(target) = code.allocation.as_forwarder(&code.function, block) else {
                continue;
            };
            let keeps_state = self.blocks[block.index()].enters_framed
                == self.blocks[target.index()].enters_framed;
            // In a cycle of empty blocks, the last one stays.
            if keeps_state && self.compress(target) != block {
                self.blocks[block.index()].destination = target;
            }
        }
        self.compress_all();
    }

    pub(super) fn compress_all(&mut self) {
        (0..self.blocks.len() as u32).for_each(|block| _ = self.compress(Block(block)));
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

    /// Tail duplication: an arm of a loop would otherwise jump forwards only to branch back.
    fn copy_latches(&mut self, code: &AllocatedCode<impl Instruction>) {
        let function = &code.function;
        // The instructions from the start of a block to its branch back, if those are few.
        let mut distances: Vec<Option<usize>> = vec![None; self.blocks.len()];
        for block in function.blocks().rev() {
            let (plan, frequency) = (self.blocks[block.index()], function.frequency(block));
            if !self.is_emitted(block) || function.is_cold(block) || frequency <= 1.0 {
                continue;
            }
            let mut steps = code.steps(block);
            let rest = match steps.next_back() {
                Some(Step::Jump(target)) => {
                    let target = self.destination(target);
                    let rest = distances[target.index()].filter(|_| {
                        self.blocks[target.index()].enters_framed == plan.is_framed
                            && MAX_TRIPS_OF_COPY * frequency >= function.frequency(target)
                    });
                    self.blocks[block.index()].copies_successor = rest.is_some();
                    rest
                }
                Some(Step::Inst { inst, .. }) => match inst.as_control() {
                    Some(Control::Branch { taken, otherwise, .. }) => [*taken, *otherwise]
                        .iter()
                        .any(|&to| self.destination(to) <= block)
                        .then_some(1),
                    _ => None,
                },
                _ => None,
            };
            let rest = rest.filter(|_| plan.enters_framed == plan.is_framed);
            distances[block.index()] = rest.and_then(|rest| {
                steps.try_fold(rest, |count, step| match step {
                    Step::Inst { inst, .. } if inst.is_call() || inst.as_control().is_some() => {
                        None
                    }
                    _ => (count < LATCH_COPY_LIMIT).then_some(count + 1),
                })
            });
        }
    }

    /// Aligns the targets of frequent backward jumps, unless the padding would run as often.
    fn align_loops(&mut self, code: &AllocatedCode<impl Instruction>) {
        let function = &code.function;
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

fn returns(code: &AllocatedCode<impl Instruction>, block: Block) -> bool {
    let last = code.steps(block).next_back();
    matches!(last, Some(Step::Inst { inst, .. }) if inst.as_control().is_some_and(Control::is_exit))
}

/// Whether the block calls, touches the stack or uses a register that the prologue saves.
fn needs_frame(code: &AllocatedCode<impl Instruction>, frame: &Frame, block: Block) -> bool {
    let is_in_frame = |loc: &Loc| loc.as_reg().is_none_or(|reg| frame.saves(reg.into()));
    code.steps(block).any(|step| match step {
        Step::Inst { inst, locs, .. } => {
            inst.is_call()
                || matches!(inst.as_control(), Some(Control::Assembly { .. }))
                || inst.addresses_frame()
                || inst.clobbers().iter().any(|reg| frame.saves(reg.into()))
                || locs.iter().any(is_in_frame)
        }
        Step::Move(copy) => is_in_frame(&copy.from) || is_in_frame(&copy.to),
        Step::Jump(_) => false,
    })
}
