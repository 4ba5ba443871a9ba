//! The terminators of blocks.

use brine_backend_common::machine::Block;
use brine_backend_common::select::{Dispatch, Select};
use brine_middle::{self as middle, Helper, NodeId, Op};

use super::Selector;
use crate::inst::{Address, AluOp, Base, Inst, Size, Test, opcodes};
use crate::registers::Reg;
use crate::{Result, Symbol};

impl Selector<'_> {
    pub(super) fn leave_block(&mut self, node: NodeId) -> Result<()> {
        match self.graph.op(node) {
            Op::Invoke(_, handler) => return self.invoke(node, handler),
            Op::AsmGoto(_) => return self.inline_assembly(node),
            Op::Return => self.return_node(node),
            Op::Trap => self.emit(Inst::Trap),
            Op::Resume => {
                let exception = self.reg(self.graph.input(node, 1));
                self.call_helper(Helper::UnwindResume, &[exception]);
                self.unreachable();
            }
            _ => self.unreachable(),
        }
        Ok(())
    }
}

impl<'a> Dispatch<'a> for Selector<'a> {
    fn branch_on_constant(
        &mut self,
        reg: Reg,
        bits: u32,
        cond: middle::Cond,
        constant: u64,
        [taken, otherwise]: [Block; 2],
    ) {
        let size = Size::holding(bits);
        let test = if (cond, constant) == (middle::Cond::Eq, 0) {
            Test::Zero { size, reg, is_zero: true }
        } else {
            self.compare_constant(size, reg, constant);
            Test::Flags(cond.into())
        };
        self.emit(Inst::Branch { test, taken, otherwise });
    }

    fn branch_on_member(&mut self, mask: u64, position: Reg, [taken, otherwise]: [Block; 2]) {
        let mask = self.constant(mask);
        let reg = self.operate(&opcodes::LSRV, Size::X, &[mask, position]);
        self.emit(Inst::Branch {
            test: Test::Bit { reg, bit: 0, is_zero: false },
            taken,
            otherwise,
        });
    }

    fn subtract_constant(&mut self, x: Reg, bits: u32, constant: u64) -> Reg {
        self.alu_constant(AluOp::Sub, Size::holding(bits), x, constant)
    }

    fn jump_through(&mut self, table: u32, index: Reg) {
        let offset = self.code.data.jump_tables[table as usize].offset.into();
        let base = self.address_in_register(Address::new(Base::Symbol(Symbol::ReadOnly), offset));
        self.emit(Inst::JumpTable { table, index, base });
    }

    fn unreachable(&mut self) {
        self.emit(Inst::Unreachable);
    }
}
