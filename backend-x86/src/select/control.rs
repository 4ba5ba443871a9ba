//! The terminators of blocks.

use brine_backend_common::machine::{Block, JumpTable};
use brine_backend_common::select::Dispatch;
use brine_backend_common::select::patterns::involves_vectors;
use brine_middle::{self as middle, FloatCond, Helper, NodeId, Op, Type};

use super::Selector;
use super::condition::machine_cond;
use crate::inst::{Address, AluOp, Base, Cond, Inst, Size};
use crate::registers::Reg;
use crate::{Result, Symbol, inline_asm};

impl Selector<'_> {
    pub(super) fn leave_block(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        match graph.op(node) {
            Op::Invoke(_, handler) => self.invoke(node, handler)?,
            Op::AsmGoto(_) => inline_asm::select(self, node)?,
            Op::Return => self.return_node(node),
            Op::Resume => {
                let exception = self.reg(graph.input(node, 1));
                self.call_helper(Helper::UnwindResume, &[exception], None);
                self.emit(Inst::Unreachable);
            }
            Op::Trap => self.emit(Inst::Trap),
            Op::Unreachable => self.emit(Inst::Unreachable),
            op => unreachable!("{op:?} ends no block"),
        }
        Ok(())
    }

    pub(super) fn branch_on_boolean(&mut self, condition: NodeId, [yes, no]: [Block; 2]) {
        let is_scalar = !involves_vectors(self.graph, condition);
        let inst = match self.graph.op(condition) {
            Op::FCmp(cond @ (FloatCond::OEq | FloatCond::UNe)) if is_scalar => {
                self.compare_floats(condition);
                let (taken, otherwise) = if cond == FloatCond::OEq { (no, yes) } else { (yes, no) };
                Inst::Branch { cond: Cond::NotEqual, or: Some(Cond::Parity), taken, otherwise }
            }
            _ => Inst::Branch { cond: self.flags(condition), or: None, taken: yes, otherwise: no },
        };
        self.emit(inst);
    }

    fn branch_if(&mut self, cond: Cond, [taken, otherwise]: [Block; 2]) {
        self.emit(Inst::Branch { cond, or: None, taken, otherwise });
    }
}

impl<'a> Dispatch<'a> for Selector<'a> {
    fn branch_on_constant(
        &mut self,
        x: Reg,
        bits: u32,
        cond: middle::Cond,
        constant: u64,
        to: [Block; 2],
    ) {
        let size = Size::holding(bits);
        let rhs = self.constant_operand(size, constant).into();
        self.emit(Inst::Compare { size, lhs: x.into(), rhs });
        self.branch_if(machine_cond(cond, Type::I64), to);
    }

    fn branch_on_member(&mut self, mask: u64, position: Reg, to: [Block; 2]) {
        let src = self.constant(mask);
        self.emit(Inst::TestBit { size: Size::B64, src, bit: position.into() });
        self.branch_if(Cond::Below, to);
    }

    fn subtract_constant(&mut self, x: Reg, bits: u32, constant: u64) -> Reg {
        self.alu_constant(AluOp::Add, Size::holding(bits), x, constant.wrapping_neg())
    }

    fn jump_through(&mut self, table: u32, index: Reg) {
        let JumpTable { offset, .. } = self.code.data.jump_tables[table as usize];
        let start = Address::new(Base::Symbol(Symbol::ReadOnly)).plus(offset as i32);
        let (base, target) = (self.lea(Size::B64, start), self.general());
        self.emit(Inst::JumpTable { table, index, base, target });
    }

    fn unreachable(&mut self) {
        self.emit(Inst::Unreachable);
    }
}
