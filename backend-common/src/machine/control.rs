//! The instructions that every target has: those that transfer control, and inline assembly.
//!
//! The shared stages make them, follow them and emit them. A target only says what a callee and a
//! branch's test look like.

use brine_middle::Handler;

use super::{Block, Instruction};
use crate::registers::RegSet;

/// The [`Control`] of a target's instruction type.
pub type ControlOf<I> = Control<<I as Instruction>::Callee, <I as Instruction>::Test>;

/// Any operands besides the callee and the test are [added](super::Entry::Operand).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Control<Callee, Test> {
    /// Has operands and an effect, but no code.
    Opaque,
    /// The function's piece of inline assembly with this number. If that has labels, it ends its
    /// block, and goes on at `next` unless it jumps to one of them.
    Assembly {
        index: u32,
        next: Option<Block>,
    },
    /// With `unwind`, it ends its block.
    Call {
        callee: Callee,
        clobbers: RegSet,
        unwind: Option<Unwind>,
    },
    /// Leaves the frame and jumps.
    TailCall(Callee),
    Return,
    /// Goes to `taken` if `test` holds, or if `or` does.
    Branch {
        test: Test,
        or: Option<Test>,
        taken: Block,
        otherwise: Block,
    },
    /// Goes through the function's jump table with this number.
    JumpTable(u32),
    Trap,
    Unreachable,
}

/// Where a call goes on if it returns, and if it unwinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unwind {
    pub normal: Block,
    pub pad: Block,
    pub handler: Handler,
}

impl<Callee, Test> Control<Callee, Test> {
    pub fn branch(test: Test, [taken, otherwise]: [Block; 2]) -> Self {
        Control::Branch { test, or: None, taken, otherwise }
    }

    pub fn is_terminator(&self) -> bool {
        match self {
            Control::Opaque => false,
            Control::Assembly { next, .. } => next.is_some(),
            Control::Call { unwind, .. } => unwind.is_some(),
            _ => true,
        }
    }

    /// Whether it leaves the function for its caller.
    pub fn is_exit(&self) -> bool {
        matches!(self, Control::Return | Control::TailCall(_))
    }

    /// Shows `visit` each block that the instruction itself names.
    pub(crate) fn visit_targets(&mut self, visit: impl FnMut(&mut Block)) {
        match self {
            Control::Assembly { next, .. } => next.iter_mut().for_each(visit),
            Control::Call { unwind: Some(Unwind { normal: first, pad: second, .. }), .. }
            | Control::Branch { taken: first, otherwise: second, .. } => {
                [first, second].into_iter().for_each(visit)
            }
            _ => {}
        }
    }
}
