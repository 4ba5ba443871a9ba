//! A step in a form that can be compared with those of other blocks and functions.

use smallvec::SmallVec;

use crate::machine::{Block, Control, ControlOf, Instruction, Reg};
use crate::regalloc::{Loc, Move, Step};

/// Within one function, equal ones become the same code.
#[derive(Clone, PartialEq, Hash)]
pub enum WrittenOut<I> {
    /// Its virtual registers have all been replaced by one, so only the locations tell them apart.
    Inst(I, SmallVec<[Loc; 4]>),
    Move(Move),
    Jump(Block),
}

impl<I: Instruction> WrittenOut<I> {
    /// `destination` says where a jump to a block really leads.
    pub fn new<L>(step: Step<I, L>, destination: impl Fn(Block) -> Block) -> Self {
        let (mut inst, mut locs) = match step {
            Step::Inst { inst, locs, .. } => (*inst, locs),
            Step::Move(copy) => return Self::Move(copy),
            Step::Jump(target) => return Self::Jump(destination(target)),
        };
        let mut visited = 0;
        inst.visit(|reg, _| {
            *reg = Reg::virtual_general(0);
            visited += 1;
        });
        if let Some(mut control) = inst.as_control().copied() {
            control.visit_targets(|target| *target = destination(*target));
            // Their other operands only tell the allocator what they use.
            if let Control::Call { .. } | Control::TailCall(_) | Control::Return = control {
                locs = &locs[..visited];
            }
            inst = I::from_control(control);
        }
        Self::Inst(inst, locs.into())
    }

    pub fn as_inst(&self) -> Option<&I> {
        if let Self::Inst(inst, _) = self { Some(inst) } else { None }
    }

    pub fn as_control(&self) -> Option<&ControlOf<I>> {
        self.as_inst()?.as_control()
    }

    pub fn is_call(&self) -> bool {
        self.as_inst().is_some_and(I::is_call)
    }
}

/// For each step of a block, and lastly for its end, whether something still reads the flags there.
pub fn flags_live_before<I: Instruction>(steps: &[WrittenOut<I>]) -> Vec<bool> {
    let mut are_live = vec![false; steps.len() + 1];
    for (at, step) in steps.iter().enumerate().rev() {
        are_live[at] = match step.as_inst() {
            Some(inst) => inst.reads_flags() || are_live[at + 1] && !inst.writes_flags(),
            None => are_live[at + 1],
        };
    }
    are_live
}
