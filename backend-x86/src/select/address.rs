//! Folds sums into addressing modes, and finds the addresses of symbols and thread locals.

use brine_backend_common::backend::{CodeModel, TlsModel};
use brine_backend_common::select::Select;
use brine_middle::{NodeId, Op, SymbolId};

use super::Selector;
use crate::Symbol;
use crate::emit::NEAR_SLOTS;
use crate::inst::{Address, AluOp, Base, Inst, Size};
use crate::registers::Reg;

/// Offsets stay below this, which leaves room for those of a frame, a symbol or a copy.
const OFFSET_LIMIT: i64 = 1 << 24;

/// `base + (index * factor << shift) + offset`, over nodes.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    base: NodeId,
    pub index: Option<NodeId>,
    /// 1, or else 3, 5 or 9, which take a `lea` of their own.
    factor: u8,
    pub shift: u8,
    pub offset: i32,
}

impl Selector<'_> {
    /// The memory operand at the address `node`.
    pub fn address(&mut self, node: NodeId) -> Address {
        let mut offset = 0;
        let rest = self.peel_offset(node, 0, &mut offset);
        let is_cheaper_folded = self.is_addition(rest)
            && !self.uses(rest).feeds_phi
            && (self.is_in_this_block(rest)
                || self.graph.use_count(rest) <= 2 && !self.is_hoisted(rest));
        let sum = match is_cheaper_folded {
            true => self.split_addition(rest, offset),
            false => Sum { base: rest, index: None, factor: 1, shift: 0, offset },
        };
        match self.graph.op(sum.base) {
            Op::ThreadLocal(symbol)
                if sum.index.is_none() && self.tls_model(symbol) == TlsModel::LocalExec =>
            {
                Address::new(Base::ThreadLocal(Symbol::Symbol(symbol))).plus(sum.offset)
            }
            _ => self.sum_address(sum),
        }
    }

    /// The parts of the addition `node`, for a `lea` that absorbs the inputs that have no other use.
    pub(super) fn as_sum(&self, node: NodeId) -> Sum {
        let (a, b) = self.graph.operands(node);
        match self.graph.as_signed_const(b).and_then(|value| add_offset(0, value, 0)) {
            Some(offset) if self.is_sole(a, Op::Add) || self.is_sole(a, Op::Offset) => {
                self.split_addition(a, offset)
            }
            Some(offset) => Sum { base: a, index: None, factor: 1, shift: 0, offset },
            None => self.split_addition(node, 0),
        }
    }

    pub(super) fn sum_address(&mut self, sum: Sum) -> Address {
        let index = sum.index.map(|index| match (self.reg(index), sum.factor) {
            (index, 1) => index,
            // The fields of one element share it.
            (x, factor) => self.shared_multiple(index, factor.into()).unwrap_or_else(|| {
                let shift = (factor - 1).ilog2() as u8;
                let product =
                    self.lea(Size::B64, Address { index: Some(x), shift, ..Address::at(x, 0) });
                self.offer_multiple(index, factor.into(), product);
                product
            }),
        });
        let start = match self.fixed_base(sum.base) {
            Some(start) if index.is_none() || start.base.allows_index() => start,
            _ => Address::at(self.reg(sum.base), 0),
        };
        Address { index, shift: sum.shift, ..start.plus(sum.offset) }
    }

    /// The address that `node` is, if a `lea` without registers makes it.
    pub(super) fn fixed_address(&self, node: NodeId) -> Option<Address> {
        let (base, offset) = self.graph.split_address(node);
        Some(self.fixed_base(base)?.plus(add_offset(0, offset, 0)?))
    }

    pub(super) fn fixed_base(&self, node: NodeId) -> Option<Address> {
        match self.graph.op(node) {
            Op::Slot(slot) if self.slots.offset(slot) < NEAR_SLOTS => {
                Some(Address::new(Base::Slots).plus(self.slots.offset(slot) as i32))
            }
            Op::Address(symbol)
                if self.symbols.is_near(symbol) && self.options.code_model != CodeModel::Large =>
            {
                Some(Address::new(Base::Symbol(Symbol::Symbol(symbol))))
            }
            _ => None,
        }
    }

    fn is_addition(&self, node: NodeId) -> bool {
        matches!(self.graph.op(node), Op::Add | Op::Offset)
    }

    fn split_addition(&self, node: NodeId, mut offset: i32) -> Sum {
        let (mut base, mut index) = self.graph.operands(node);
        let is_product = self.as_scaled(base).is_some() || self.as_twice_scaled(base).is_some();
        if is_product || self.fixed_base(index).is_some() {
            (base, index) = (index, base);
        }
        // A sum that is needed anyway costs nothing, whereas its input might not live on.
        let mut peel = |node, shift| match self.graph.use_count(node) {
            2.. if self.fixed_address(node).is_none() => node,
            _ => self.peel_offset(node, shift, &mut offset),
        };
        let base = peel(base, 0);
        let index = peel(index, 0);
        if let Some((index, factor, shift)) = self.as_twice_scaled(index) {
            return Sum { base, index: Some(index), factor, shift, offset };
        }
        let (index, shift) = self.as_scaled(index).unwrap_or((index, 0));
        let index = peel(index, shift);
        Sum { base, index: Some(index), factor: 1, shift, offset }
    }

    /// Moves the constant part of `node << shift` into `offset`, and returns the rest of `node`.
    fn peel_offset(&self, node: NodeId, shift: u8, offset: &mut i32) -> NodeId {
        // Reading a variable's old value once the new one exists would cost a copy.
        if !self.is_addition(node) || self.uses(node).feeds_phi {
            return node;
        }
        let (rest, constant) = self.graph.operands(node);
        match self.graph.as_signed_const(constant).and_then(|c| add_offset(*offset, c, shift)) {
            Some(sum) => {
                *offset = sum;
                rest
            }
            None => node,
        }
    }

    /// Matches a multiplication by 2, 4 or 8.
    fn as_scaled(&self, node: NodeId) -> Option<(NodeId, u8)> {
        match (self.graph.as_op_const(node, Op::Shl), self.graph.as_op_const(node, Op::Mul)) {
            (Some((x, shift @ 1..=3)), _) => Some((x, shift as u8)),
            (_, Some((x, factor @ (2 | 4 | 8)))) => Some((x, factor.ilog2() as u8)),
            _ => None,
        }
    }

    /// Matches a multiplication that nothing else needs, by 3, 5 or 9 and by 2, 4 or 8.
    fn as_twice_scaled(&self, node: NodeId) -> Option<(NodeId, u8, u8)> {
        let (x, by) = self.graph.as_op_const(node, Op::Mul)?;
        let shift = Some(by.trailing_zeros()).filter(|shift| (1..=3).contains(shift))?;
        let is_cheap = matches!(by >> shift, 3 | 5 | 9) && self.is_sole(node, Op::Mul);
        is_cheap.then_some((x, (by >> shift) as u8, shift as u8))
    }

    /// The address of the running thread's instance of `id`.
    pub(super) fn thread_local(&mut self, id: SymbolId) -> Reg {
        let (symbol, model) = (Symbol::Symbol(id), self.tls_model(id));
        if matches!(model, TlsModel::GeneralDynamic | TlsModel::MachODescriptor) {
            let has_descriptor = model == TlsModel::MachODescriptor;
            return self.compute(|dst| Inst::ThreadLocalCall { dst, symbol, has_descriptor });
        }
        let thread = self.load_integer(Size::B64, Address::new(Base::Thread));
        if model == TlsModel::LocalExec {
            self.lea(Size::B64, Address::new(Base::ThreadLocalFrom(thread, symbol)))
        } else {
            self.alu(AluOp::Add, Size::B64, thread, Address::new(Base::GotThreadOffset(symbol)))
        }
    }
}

fn add_offset(offset: i32, constant: i64, shift: u8) -> Option<i32> {
    let sum = constant.checked_mul(1 << shift)?.checked_add(offset.into())?;
    (-OFFSET_LIMIT..OFFSET_LIMIT).contains(&sum).then_some(sum as i32)
}
