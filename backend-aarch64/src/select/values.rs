//! Nodes as operands: in a register, extended, or folded into the instruction that uses them.

use brine_backend_common::machine::Entry;
use brine_backend_common::select::{Memory, Select};
use brine_middle::{NodeId, Op};

use super::Selector;
use crate::Symbol;
use crate::encode::immediates::Modified;
use crate::inst::{
    AccessMode, Address, AluOp, Base, Extend, Fill, Inst, LookUp, Operand, Shift, Size, opcodes,
};
use crate::registers::{Reg, ZERO};

impl<'a> Select<'a> for Selector<'a> {
    type Inst = Inst;

    fn emit(&mut self, inst: Inst) {
        if let Some((dst, bits)) = self.result_bits(&inst).filter(|(dst, _)| dst.is_virtual()) {
            self.limit_bits(dst, bits);
        }
        self.push(Entry::Inst(inst));
    }

    fn reg(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let ty = graph.ty(node);
        if let Some(address) = self.fixed_address(node) {
            return self.address_in_register(address);
        }
        if let Some(reg) = self.defined(node) {
            return reg;
        }
        let mut look_up =
            |symbol| self.compute(|dst| Inst::LookUp { dst, symbol, what: LookUp::Address });
        match graph.op(node) {
            Op::Address(symbol) | Op::WeakAddress(symbol) => look_up(Symbol::Symbol(symbol)),
            Op::Helper(helper) => look_up(Symbol::Helper(helper)),
            Op::Table => {
                let offset = self.lookup_table(node).into();
                self.address_in_register(Address::new(Base::Symbol(Symbol::LookupTables), offset))
            }
            Op::Const(value) if ty.is_int() => self.constant(value),
            Op::Const(bits) => {
                self.vector_constant(&u128::from(bits).to_le_bytes()[..ty.bytes().max(4) as usize])
            }
            Op::Undef => {
                let dst = self.register_for(ty);
                self.emit(Inst::Undefined { dst });
                dst
            }
            Op::Offset if graph.is_constant(node) => self.add(node),
            op => {
                let lanes = graph.as_const_lanes(node);
                let lanes =
                    lanes.unwrap_or_else(|| panic!("{op:?} is used before it is scheduled"));
                let filler = lanes.iter().find_map(|&lane| lane).unwrap_or(0);
                let bytes = |lane: &Option<u64>| {
                    lane.unwrap_or(filler)
                        .to_le_bytes()
                        .into_iter()
                        .take(ty.lane().bytes() as usize)
                };
                let mut bytes: Vec<u8> = lanes.iter().flat_map(bytes).collect();
                bytes.resize(bytes.len().next_power_of_two().max(4), 0);
                self.vector_constant(&bytes)
            }
        }
    }

    fn constant(&mut self, value: u64) -> Reg {
        self.compute(|dst| Inst::Constant { dst, value })
    }

    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg {
        if self.bits_of(reg) <= bits { reg } else { self.extract(false, reg, 0, bits) }
    }

    fn move_to_vector(&mut self, bytes: u32, src: Reg) -> Reg {
        self.operate(
            if bytes > 4 { &opcodes::FMOV_FROM_X } else { &opcodes::FMOV_FROM_W },
            Size::X,
            &[src],
        )
    }

    fn move_to_general(&mut self, bytes: u32, src: Reg) -> Reg {
        self.operate(
            if bytes > 4 { &opcodes::FMOV_TO_X } else { &opcodes::FMOV_TO_W },
            Size::X,
            &[src],
        )
    }
}

impl Selector<'_> {
    /// A vector register that starts with these 4, 8 or 16 bytes.
    pub fn vector_constant(&mut self, bytes: &[u8]) -> Reg {
        let dst = self.vector(bytes.len() as u32);
        let half = |start: usize| {
            u64::from_le_bytes(std::array::from_fn(|at| bytes[(start + at) % bytes.len()]))
        };
        if half(0) == half(8) && Modified::of(half(0)).is_some() {
            self.emit(Inst::Pattern { dst, bits: half(0) });
        } else {
            let address = Address::new(Base::Symbol(Symbol::ReadOnly), self.pooled(bytes).into());
            self.emit(Inst::Load {
                access: AccessMode::Plain,
                bytes: bytes.len() as u8,
                dst,
                address,
            });
        }
        dst
    }

    /// For a field in which register 31 reads as zero.
    pub fn reg_or_zero(&mut self, node: NodeId) -> Reg {
        if self.graph.as_const(node) == Some(0) && self.graph.ty(node).is_int() {
            ZERO
        } else {
            self.reg(node)
        }
    }

    /// The integer `node`, extended with its sign to `to`.
    pub fn sign_extended(&mut self, node: NodeId, to: Size) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        if let Some(value) = graph.as_signed_const(node) {
            return self.constant(value as u64 & to.mask());
        }
        if matches!(graph.op(node), Op::Cmp(_) | Op::FCmp(_)) && self.is_in_this_block(node) {
            let cond = self.flags(node);
            return self.choose(&opcodes::CSINV, to, cond.negated(), [ZERO; 2]);
        }
        let reg = self.reg(node);
        if bits >= to.bits() || self.loads_sign(node) || self.bits_of(reg) < bits {
            return reg;
        }
        self.bitfield(Fill::Sign, to, reg, [0, 0, bits], ZERO)
    }

    /// The integer `node`, made valid up to `to`.
    pub(super) fn extended(&mut self, node: NodeId, is_signed: bool, to: Size) -> Reg {
        match is_signed {
            _ if self.bits(node) >= to.bits() => self.reg(node),
            true => self.sign_extended(node, to),
            false => self.zero_extended(node),
        }
    }

    /// The second operand for `op` on values like `node`, and the operation to use it with.
    pub(super) fn operand(&mut self, op: AluOp, node: NodeId) -> (AluOp, Operand) {
        let size = self.size(node);
        if let Some(value) = self.graph.as_signed_const(node) {
            return self.constant_operand(op, size, value as u64);
        }
        let operand = match (self.as_extended(op, node), self.as_shifted(op, node)) {
            (Some((x, extend, count)), _) => Operand::Extended(self.reg(x), extend, count),
            (_, Some((x, shift, count))) => Operand::Shifted(self.reg(x), shift, count),
            _ => self.reg(node).into(),
        };
        (op, operand)
    }

    /// Orders the operands of a commutative operation so that the second can be folded.
    pub(super) fn foldable_last(&self, op: AluOp, (a, b): (NodeId, NodeId)) -> (NodeId, NodeId) {
        if self.folds(op, a) && !self.folds(op, b) { (b, a) } else { (a, b) }
    }

    pub(super) fn folds(&self, op: AluOp, node: NodeId) -> bool {
        self.graph.as_const(node).is_some()
            || self.as_shifted(op, node).is_some()
            || self.as_extended(op, node).is_some()
    }

    /// Whether looking through `node` is likely to remove it, without lengthening a hotter path.
    pub(super) fn is_absorbable(&self, node: NodeId) -> bool {
        match self.graph.use_count(node) {
            1 => !self.is_hoisted(node),
            count => count == 2 && self.is_in_this_block(node) && !self.uses(node).feeds_phi,
        }
    }

    fn as_shifted(&self, op: AluOp, node: NodeId) -> Option<(NodeId, Shift, u8)> {
        let (graph, bits) = (self.graph, self.bits(node));
        let shift = match graph.op(node) {
            Op::Shl => Shift::Lsl,
            // Above a narrow value there are bits that must not move down.
            _ if bits < 32 => return None,
            Op::LShr => Shift::Lsr,
            Op::AShr => Shift::Asr,
            Op::RotateLeft if !op.is_arithmetic() => Shift::Ror,
            _ => return None,
        };
        let (x, count) = graph.operands(node);
        let count =
            graph.as_const(count).filter(|&count| (1..bits.into()).contains(&count))? as u32;
        let count = if shift == Shift::Ror { bits - count } else { count };
        self.is_absorbable(node).then_some((x, shift, count as u8))
    }

    fn as_extended(&self, op: AluOp, node: NodeId) -> Option<(NodeId, Extend, u8)> {
        let (inner, count) = match self.graph.as_op_const(node, Op::Shl) {
            Some((inner, count @ ..=4)) if self.is_absorbable(node) => (inner, count as u8),
            _ => (node, 0),
        };
        let (x, extend) = self.as_extension(inner).filter(|_| op.is_arithmetic())?;
        Some((x, extend, count))
    }

    /// Matches an extension that would cost an instruction.
    pub(super) fn as_extension(&self, node: NodeId) -> Option<(NodeId, Extend)> {
        let op = self.graph.op(node);
        let x = matches!(op, Op::ZExt | Op::SExt).then(|| self.graph.input(node, 0))?;
        let is_free = self.defined(node) == self.defined(x);
        let extend = Extend::of(self.bits(x), op == Op::SExt)?;
        (!is_free && self.is_absorbable(node)).then_some((x, extend))
    }
}
