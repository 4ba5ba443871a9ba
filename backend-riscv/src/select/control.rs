//! The tests of branches and switches.

use brine_backend_common::machine::{Block, Control};
use brine_backend_common::select::patterns::{PairComparison, as_pair_comparison};
use brine_backend_common::select::{Branches, Select};
use brine_middle::{Cond, NodeId};

use super::Selector;
use crate::inst::{Opcode, Role, Test};
use crate::registers::{Reg, ZERO};

impl<'a> Branches<'a> for Selector<'a> {
    const HAS_TABLES_IN_CODE: bool = true;

    fn branch(&mut self, condition: NodeId, to: [Block; 2]) {
        let is_own = self.graph.use_count(condition) == 1 && self.is_in_this_block(condition);
        if let Some(pair) = as_pair_comparison(self.graph, condition).filter(|_| is_own) {
            return self.branch_on_pair(pair, to);
        }
        let test = self.test(condition);
        self.emit_control(Control::branch(test, to));
    }

    fn test_constant(&mut self, x: Reg, _: u32, cond: Cond, constant: u64) -> Test {
        self.test_against(cond, x, self.graph.function.word.signed(constant), false)
    }

    fn test_member(&mut self, mask: u64, position: Reg) -> Test {
        let mask = self.constant(mask);
        let shifted = self.binary(Opcode::Srl, mask, position);
        Test::new(Cond::Ne, self.immediate(Opcode::Andi, shifted, 1), ZERO)
    }

    fn subtract_constant(&mut self, x: Reg, _: u32, constant: u64) -> Reg {
        self.immediate(Opcode::Addi, x, self.graph.function.word.signed(constant.wrapping_neg()))
    }

    fn add_table_operands(&mut self, _: u32, index: Reg) {
        self.add_operand(index, Role::Read);
    }
}

impl Selector<'_> {
    /// The high words decide, unless they are equal.
    fn branch_on_pair(
        &mut self,
        PairComparison { lhs, rhs, cond }: PairComparison,
        to: [Block; 2],
    ) {
        let is_less = matches!(cond, Cond::ULt | Cond::SLt);
        let (less, [below, rest]) =
            if is_less { (cond, to) } else { (cond.negated(), [to[1], to[0]]) };
        let [p, q] = [lhs[1], rhs[1]].map(|high| self.reg_or_zero(high));
        for (cond, target) in [(less, below), (Cond::Ne, rest)] {
            // No unsigned number is below zero.
            if (cond, q) != (Cond::ULt, ZERO) {
                let to = [self.edge(target), self.continuation(0.75)];
                self.emit_control(Control::branch(Test::new(cond, p, q), to));
                self.begin(to[1]);
            }
        }
        let test = self.compare(Cond::ULt, (lhs[0], rhs[0]));
        let to = [below, rest].map(|target| self.edge(target));
        self.emit_control(Control::branch(test, to));
    }
}
