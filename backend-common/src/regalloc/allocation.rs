//! The allocator's result, and the walk over it that an emitter makes.

use super::function::{Function, InstKind, Operand, OperandKind, indices};
use crate::machine::Block;
use crate::registers::{PReg, RegClass, RegSet, VReg};

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Loc {
    Reg(PReg),
    /// A byte offset into the spill area.
    Spill(u32),
}

impl Loc {
    pub fn as_reg(self) -> Option<PReg> {
        match self {
            Loc::Reg(reg) => Some(reg),
            Loc::Spill(_) => None,
        }
    }

    /// The register of an operand whose constraint allows nothing else.
    #[track_caller]
    pub fn reg(self) -> PReg {
        self.as_reg().expect("an operand that needs a register is in a spill slot")
    }
}

/// A copy of `size` bytes. At least one side is a register, and both are of `class`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub from: Loc,
    pub to: Loc,
    pub class: RegClass,
    pub size: u8,
}

/// One thing for the emitter to encode.
#[derive(Debug)]
pub enum Step<'a, I, L> {
    /// A target instruction, with a location for each operand. Rematerialisations come as these.
    Inst {
        inst: &'a I,
        locs: &'a [Loc],
        location: &'a L,
    },
    Move(Move),
    /// The end of a block that was closed by [`Function::jump`].
    Jump(Block),
}

/// An entry of the allocated program.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item {
    /// An index into the body's instructions.
    Inst(u32),
    Move(Move),
    /// Runs this target instruction again.
    Remat {
        target_inst: u32,
        to: Loc,
    },
}

/// A function's registers, spill slots and inserted moves.
#[derive(Debug, Default)]
pub struct Allocation {
    /// The size in bytes of the spill area: a multiple of `spill_align`.
    pub spill_size: u32,
    /// The alignment that the spill area needs: the size of the largest spilled value, or 1.
    pub spill_align: u32,
    /// Every register that the function may write, clobbers included.
    pub written: RegSet,
    /// Parallel to the body's operands. Meaningless for labels and jumps.
    pub(crate) locs: Vec<Loc>,
    pub(crate) items: Vec<Item>,
    /// Where each block's items start, and lastly where they all end.
    pub(crate) block_starts: Vec<u32>,
}

impl Allocation {
    /// The code of `block`, in order.
    pub fn steps<'a, I, L>(
        &'a self,
        function: &'a Function<I, L>,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Step<'a, I, L>> {
        let target = |index: u32, locs| {
            let (inst, location) = &function.target_insts[index as usize];
            Step::Inst { inst, locs, location }
        };
        self.items(block).iter().map(move |item| match item {
            Item::Move(copy) => Step::Move(*copy),
            Item::Remat { target_inst, to } => target(*target_inst, std::slice::from_ref(to)),
            Item::Inst(index) => {
                let inst = &function.body.insts[*index as usize];
                match inst.kind {
                    InstKind::Target(index) => target(index, &self.locs[indices(&inst.operands)]),
                    InstKind::Jump => Step::Jump(function.successors(block)[0]),
                    InstKind::Label => unreachable!("labels are not part of the allocated program"),
                }
            }
        })
    }

    /// Where `block` leads, if it holds nothing but a jump.
    pub fn as_forwarder<I, L>(&self, function: &Function<I, L>, block: Block) -> Option<Block> {
        match self.steps(function, block).next() {
            Some(Step::Jump(target)) => Some(target),
            _ => None,
        }
    }

    /// A function of one block, which ends in the last of `steps`, with its allocation.
    pub(crate) fn of_steps<I: Copy, L: Copy>(
        steps: Vec<Step<I, L>>,
        written: RegSet,
    ) -> (Function<I, L>, Allocation) {
        let (mut function, mut locs, mut items) = (Function::new(), Vec::new(), Vec::new());
        function.begin_block(1.0, false, &[]);
        for step in steps {
            items.push(match step {
                Step::Inst { inst, locs: own, location } => {
                    // Only their number matters from here on.
                    function.push(*inst, &vec![Operand::use_any(VReg(0)); own.len()], *location);
                    locs.extend_from_slice(own);
                    Item::Inst(function.body.insts.len() as u32 - 1)
                }
                Step::Move(copy) => Item::Move(copy),
                Step::Jump(_) => unreachable!("there is no other block"),
            });
        }
        let block_starts = vec![0, items.len() as u32];
        (function, Allocation { written, locs, items, block_starts, ..Allocation::default() })
    }

    /// The registers that are live before an item, given those after it.
    pub(crate) fn live_before<I, L>(
        &self,
        function: &Function<I, L>,
        item: Item,
        after: RegSet,
    ) -> RegSet {
        let set = |loc: Loc| loc.as_reg().into_iter().collect::<RegSet>();
        match item {
            Item::Move(copy) => (after - set(copy.to)) | set(copy.from),
            Item::Remat { to, .. } => after - set(to),
            Item::Inst(index) => {
                let inst = &function.body.insts[index as usize];
                let those = |kind| -> RegSet {
                    let all = indices(&inst.operands).filter(|_| inst.kind != InstKind::Jump);
                    let those = all.filter(|&at| function.body.operands[at].kind == kind);
                    those.filter_map(|at| self.locs[at].as_reg()).collect()
                };
                (after - inst.clobbers - those(OperandKind::Def)) | those(OperandKind::Use)
            }
        }
    }

    pub(crate) fn items(&self, block: Block) -> &[Item] {
        &self.items
            [indices(&(self.block_starts[block.index()]..self.block_starts[block.index() + 1]))]
    }
}
