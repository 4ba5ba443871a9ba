//! The tests of branches and switches.

use brine_backend_common::machine::{Block, Control};
use brine_backend_common::select::patterns::involves_vectors;
use brine_backend_common::select::{Branches, Select};
use brine_middle::{self as middle, FloatCond, NodeId, Op, Type};

use super::Selector;
use super::condition::machine_cond;
use crate::Symbol;
use crate::inst::{Address, AluOp, Base, Cond, Inst, Role, Size};
use crate::registers::Reg;

impl<'a> Branches<'a> for Selector<'a> {
    fn branch(&mut self, condition: NodeId, [yes, no]: [Block; 2]) {
        let is_scalar = !involves_vectors(self.graph, condition);
        let branch = match self.graph.op(condition) {
            Op::FCmp(cond @ (FloatCond::OEq | FloatCond::UNe)) if is_scalar => {
                self.compare_floats(condition);
                let (taken, otherwise) = if cond == FloatCond::OEq { (no, yes) } else { (yes, no) };
                Control::Branch { test: Cond::NotEqual, or: Some(Cond::Parity), taken, otherwise }
            }
            _ => Control::branch(self.flags(condition), [yes, no]),
        };
        self.emit_control(branch);
    }

    fn test_constant(&mut self, x: Reg, bits: u32, cond: middle::Cond, constant: u64) -> Cond {
        let size = Size::holding(bits);
        let rhs = self.constant_operand(size, constant).into();
        self.emit(Inst::Compare { size, lhs: x.into(), rhs });
        machine_cond(cond, Type::I64)
    }

    fn test_member(&mut self, mask: u64, position: Reg) -> Cond {
        let src = self.constant(mask);
        self.emit(Inst::TestBit { size: Size::B64, src, bit: position.into() });
        Cond::Below
    }

    fn subtract_constant(&mut self, x: Reg, bits: u32, constant: u64) -> Reg {
        self.alu_constant(AluOp::Add, Size::holding(bits), x, constant.wrapping_neg())
    }

    /// The index, the table's address, and a register for the target.
    fn add_table_operands(&mut self, offset: u32, index: Reg) {
        let start = Address::new(Base::Symbol(Symbol::ReadOnly)).plus(offset as i32);
        let (base, target) = (self.lea(Size::B64, start), self.general());
        self.add_operand(index, Role::Read);
        self.add_operand(base, Role::Read);
        self.add_operand(target, Role::WriteEarly);
    }
}
