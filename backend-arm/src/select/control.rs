//! The tests of branches and switches.

use brine_backend_common::machine::{Block, Control};
use brine_backend_common::select::{Branches, Select};
use brine_middle::{self as middle, NodeId};

use super::Selector;
use crate::inst::{AluOp, Cond, Operand, Role, Shift};
use crate::registers::{NONE, Reg};

impl<'a> Branches<'a> for Selector<'a> {
    const HAS_TABLES_IN_CODE: bool = true;
    /// An entry then reaches past the table, and past a jump for each of its targets.
    const MOST_TABLE_ENTRIES: u64 = 4096;

    fn branch(&mut self, condition: NodeId, to: [Block; 2]) {
        let cond = self.flags(condition);
        self.emit_control(Control::branch(cond, to));
    }

    fn test_constant(&mut self, x: Reg, _: u32, cond: middle::Cond, constant: u64) -> Cond {
        self.compare_constant(cond, x, constant as u32)
    }

    fn test_member(&mut self, mask: u64, position: Reg) -> Cond {
        let mask = self.constant(mask);
        let shifted = self.alu(AluOp::Orr, NONE, Operand::ShiftedBy(mask, Shift::Lsr, position));
        self.test_mask(shifted, 1)
    }

    fn subtract_constant(&mut self, x: Reg, _: u32, constant: u64) -> Reg {
        self.alu_constant(AluOp::Add, x, (constant as u32).wrapping_neg())
    }

    fn add_table_operands(&mut self, _: u32, index: Reg) {
        self.add_operand(index, Role::Read);
        if !self.is_thumb2 {
            let scratch = self.general();
            self.add_operand(scratch, Role::Overwrite(0));
        }
    }
}
