//! Nodes as operands: in a register, as an immediate, or straight from memory; and their
//! extension, which is free where the upper bits are known to be clear.

use brine_backend_common::machine::Entry;
use brine_backend_common::select::{Select, bit_length};
use brine_middle::{Flags, NodeId, Op, Type};

use super::Selector;
use crate::inst::{
    Address, AluOp, Base, Inst, Length, RegImm, RegMem, ShiftOp, Signedness, Size, Source,
    scalar_opcodes as opcodes,
};
use crate::registers::Reg;
use crate::{Symbol, vector};

impl<'a> Select<'a> for Selector<'a> {
    type Inst = Inst;

    fn emit(&mut self, inst: Inst) {
        self.note_significant_bits(&inst);
        self.push(Entry::Inst(inst));
    }

    fn reg(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let ty = graph.ty(node);
        if let Some(address) = self.fixed_address(node) {
            return self.lea(Size::B64, address);
        }
        if let Some(reg) = self.defined(node) {
            return reg;
        }
        match graph.op(node) {
            Op::Const(value) if ty.is_int() => self.constant(value),
            Op::Const(bits) if ty.is_float() => self.float_constant(ty, bits),
            // Even an undefined boolean must be 0 or 1, or its extension would have stray bits.
            Op::Undef if ty == Type::I1 => self.constant(0),
            Op::Undef => {
                let dst = self.register_for(ty);
                self.emit(Inst::Undefined { dst });
                dst
            }
            Op::Address(symbol) | Op::WeakAddress(symbol) => {
                self.far_address(Symbol::Symbol(symbol))
            }
            Op::Helper(helper) => self.far_address(Symbol::Helper(helper)),
            Op::Table => {
                let start = Address::new(Base::Symbol(Symbol::LookupTables));
                let offset = self.lookup_table(node);
                self.lea(Size::B64, start.plus(offset as i32))
            }
            Op::Slot(slot) => {
                let index = Some(self.constant(self.slots.offset(slot)));
                self.lea(Size::B64, Address { index, ..Address::new(Base::Slots) })
            }
            Op::Offset if graph.is_constant(node) => {
                let sum = self.as_sum(node);
                let address = self.sum_address(sum);
                self.lea(Size::B64, address)
            }
            _ if ty.is_vector() => self.unplaced_vector(node),
            op => panic!("{op:?} is used before it is scheduled"),
        }
    }

    fn constant(&mut self, value: u64) -> Reg {
        self.compute(|dst| Inst::Constant { dst, value })
    }

    /// Only whole bytes are kept, which suits an `I1` too.
    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg {
        let from = Size::within(bits.div_ceil(8).into());
        if self.significant_bits(reg) <= from.bits() {
            return reg;
        }
        self.compute(|dst| Inst::ZeroExtend { from, dst, src: reg.into() })
    }

    fn move_to_vector(&mut self, bytes: u32, src: Reg) -> Reg {
        let dst = self.vector(if bytes > 4 { 8 } else { 4 });
        self.unary(&opcodes::MOVE_TO_VECTOR[usize::from(bytes > 4)], dst, src)
    }

    fn move_to_general(&mut self, bytes: u32, src: Reg) -> Reg {
        let dst = self.general();
        let inst =
            self.table(&opcodes::MOVE_FROM_VECTOR[usize::from(bytes > 4)], Length::L128, dst);
        self.emit(Inst::Table(inst.first(src)));
        self.limit_bits(dst, 8 * bytes.max(4));
        dst
    }
}

impl Selector<'_> {
    fn far_address(&mut self, symbol: Symbol) -> Reg {
        self.load_integer(Size::B64, Address::new(Base::Got(symbol)))
    }

    /// Makes a vector constant for one use.
    fn unplaced_vector(&mut self, node: NodeId) -> Reg {
        let reg = vector::select(self, node).unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            None
        });
        reg.unwrap_or_else(|| self.selection.register_for(self.selection.graph.ty(node)))
    }

    /// The address to read in place of `node`, if that is a load which can be repeated here.
    pub fn foldable_load(&mut self, node: NodeId) -> Option<Address> {
        self.is_foldable_load(node).then(|| self.address(self.graph.input(node, 1)))
    }

    /// An operand for an instruction that reads no more bytes than `node` has.
    pub fn reg_mem(&mut self, node: NodeId) -> RegMem {
        match self.foldable_load(node) {
            Some(address) => address.into(),
            None => self.reg(node).into(),
        }
    }

    /// As [`Self::reg_mem`], for an instruction of `size`, which may be wider than `node`.
    pub(super) fn reg_mem_at(&mut self, size: Size, node: NodeId) -> RegMem {
        if size <= self.size(node) { self.reg_mem(node) } else { self.reg(node).into() }
    }

    pub(super) fn immediate(&self, node: NodeId) -> Option<i32> {
        self.size(node).immediate(self.graph.as_const(node)?)
    }

    pub(super) fn reg_imm(&mut self, node: NodeId) -> RegImm {
        match self.immediate(node) {
            Some(immediate) => immediate.into(),
            None => self.reg(node).into(),
        }
    }

    /// The second operand of an instruction of `size`.
    pub(super) fn source(&mut self, size: Size, node: NodeId) -> Source {
        match self.immediate(node) {
            Some(immediate) => immediate.into(),
            None => self.reg_mem_at(size, node).into(),
        }
    }

    /// Orders the operands of a commutative operation so that the second can be folded.
    pub(super) fn foldable_last(&self, (a, b): (NodeId, NodeId)) -> (NodeId, NodeId) {
        let folds = |node| self.graph.as_const(node).is_some() || self.is_foldable_load(node);
        if folds(a) && !folds(b) { (b, a) } else { (a, b) }
    }

    /// The integer `node`, extended with its sign to `to`, which is 32 or 64 bits.
    pub fn sign_extended(&mut self, node: NodeId, to: Size) -> Reg {
        let from = self.size(node);
        if let Some(value) = self.graph.as_signed_const(node) {
            return self.constant(value as u64 & to.mask());
        }
        if self.graph.ty(node) == Type::I1 {
            return self.spread_boolean(node, to);
        }
        if from >= to || self.is_loaded_signed(node) {
            return self.reg(node);
        }
        match self.reg_mem(node) {
            RegMem::Reg(reg) if self.significant_bits(reg) < from.bits() => reg,
            src => self.compute(|dst| Inst::SignExtend { from, to, dst, src }),
        }
    }

    /// The integer `node`, made valid up to `to`.
    pub(super) fn extended(&mut self, node: NodeId, signedness: Signedness, to: Size) -> Reg {
        match signedness {
            _ if self.size(node) >= to => self.reg(node),
            Signedness::Unsigned => self.zero_extended(node),
            Signedness::Signed => self.sign_extended(node, to),
        }
    }

    pub(super) fn zero_extend_node(&mut self, node: NodeId) -> Reg {
        let input = self.graph.input(node, 0);
        let is_comparison = matches!(self.graph.op(input), Op::Cmp(_) | Op::Overflows(_));
        if is_comparison && self.is_in_this_block(input) {
            // Clearing first takes the extension off the critical path.
            let rest = Some(self.constant(0));
            let cond = self.flags(input);
            return self.compute(|dst| Inst::Set { cond, dst, rest });
        }
        if self.size(node) == Size::B8 { self.reg(input) } else { self.zero_extended(input) }
    }

    pub(super) fn truncate(&mut self, node: NodeId) -> Reg {
        let reg = self.reg(self.graph.input(node, 0));
        let is_exact = self.graph.flags(node).has(Flags::NO_UNSIGNED_WRAP);
        if self.graph.ty(node) == Type::I1 && !is_exact { self.lowest_bit(reg) } else { reg }
    }

    pub(super) fn lowest_bit(&mut self, reg: Reg) -> Reg {
        if self.significant_bits(reg) <= 1 { reg } else { self.alu(AluOp::And, Size::B32, reg, 1) }
    }

    /// Derives what an instruction's result is known to be from the instruction alone.
    pub(super) fn note_significant_bits(&mut self, inst: &Inst) {
        let bits = |reg: Reg| self.significant_bits(reg);
        let source_bits = |size: Size, source: Source| match source {
            Source::Reg(reg) => bits(reg),
            Source::Imm(value) => bit_length(value as u64 & size.mask()),
            Source::Mem(_) => 64,
        };
        let (dst, size, limit) = match *inst {
            Inst::Constant { dst, value } => (dst, Size::B64, bit_length(value)),
            Inst::ZeroExtend { from: size, dst, .. } | Inst::OrderedLoad { size, dst, .. } => {
                (dst, Size::B64, size.bits())
            }
            Inst::Alu { op, size, dst, lhs, rhs } => {
                let (lhs, rhs) = (bits(lhs), source_bits(size, rhs));
                let limit = match op {
                    AluOp::And => lhs.min(rhs),
                    AluOp::Or | AluOp::Xor => lhs.max(rhs),
                    AluOp::Add => lhs.max(rhs) + 1,
                    _ => 64,
                };
                (dst, size, limit)
            }
            Inst::Shift { op, size, dst, src, count } => {
                let before = bits(src).min(size.bits());
                let limit = match (op, count) {
                    (ShiftOp::Shr, RegImm::Imm(count)) => before.saturating_sub(count as u32),
                    (ShiftOp::Shr, RegImm::Reg(_)) => before,
                    (ShiftOp::Shl, RegImm::Imm(count)) => before + count as u32,
                    _ => 64,
                };
                (dst, size, limit)
            }
            Inst::Select { size, dst, if_true, if_false, .. } => {
                (dst, size, bits(if_true).max(bits(if_false)))
            }
            Inst::Set { dst, rest: Some(rest), .. } => (dst, Size::B64, bits(rest).max(1)),
            Inst::BitScan { dst, if_zero, .. } => (dst, Size::B64, bits(if_zero).max(6)),
            Inst::Divide { size, quotient, remainder, .. } => {
                self.limit_bits(quotient, size.bits());
                (remainder, size, 64)
            }
            Inst::SignExtend { to: size, dst, .. }
            | Inst::Lea { size, dst, .. }
            | Inst::Unary { size, dst, .. }
            | Inst::ByteSwap { size, dst, .. }
            | Inst::DoubleShift { size, dst, .. }
            | Inst::ChangeBit { size, dst, .. }
            | Inst::Multiply { size, dst, .. }
            | Inst::MultiplyBy { size, dst, .. }
            | Inst::SpreadCarry { size, dst } => (dst, size, 64),
            Inst::Table(table) => match table.dst {
                Some(dst) if dst.is_virtual() && dst.is_general() && !table.opcode.w => {
                    (dst, Size::B32, 64)
                }
                _ => return,
            },
            _ => return,
        };
        // Narrower instructions keep the upper bits of whichever register they overwrite.
        if size >= Size::B32 {
            self.limit_bits(dst, limit.min(size.bits()));
        }
    }
}
