//! The tests of branches and switches.

use brine_backend_common::machine::{Block, Control};
use brine_backend_common::select::{Branches, Memory, Select};
use brine_middle::{Cond, NodeId};

use super::Selector;
use crate::Symbol;
use crate::inst::{Address, AluOp, Base, Role, Size, Test, opcodes};
use crate::registers::Reg;

impl<'a> Branches<'a> for Selector<'a> {
    fn branch(&mut self, condition: NodeId, to: [Block; 2]) {
        let test = self.test(condition);
        self.emit_control(Control::branch(test, to));
    }

    fn test_constant(&mut self, reg: Reg, bits: u32, cond: Cond, constant: u64) -> Test {
        let size = Size::holding(bits);
        if (cond, constant) == (Cond::Eq, 0) {
            return Test::Zero { size, reg, is_zero: true };
        }
        self.compare_constant(size, reg, constant);
        Test::Flags(cond.into())
    }

    fn test_member(&mut self, mask: u64, position: Reg) -> Test {
        let mask = self.constant(mask);
        let reg = self.operate(&opcodes::LSRV, Size::X, &[mask, position]);
        Test::Bit { reg, bit: 0, is_zero: false }
    }

    fn subtract_constant(&mut self, x: Reg, bits: u32, constant: u64) -> Reg {
        self.alu_constant(AluOp::Sub, Size::holding(bits), x, constant)
    }

    /// The index and the table's address.
    fn add_table_operands(&mut self, offset: u32, index: Reg) {
        let table = Address::new(Base::Symbol(Symbol::ReadOnly), offset.into());
        let base = self.address_in_register(table);
        self.add_operand(index, Role::Read);
        self.add_operand(base, Role::Read);
    }
}
