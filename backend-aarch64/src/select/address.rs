//! Folds sums into addressing modes, and finds the addresses of symbols and thread locals.

use brine_backend_common::backend::TlsModel;
use brine_backend_common::select::{Area, Memory, Select};
use brine_middle::{Align, NodeId, Op, SymbolId, Type};

use super::Selector;
use crate::Symbol;
use crate::encode::immediates::is_offset;
use crate::inst::{AccessMode, Address, AluOp, Base, Extend, Index, Inst, LookUp, Size, opcodes};
use crate::registers::Reg;

/// A larger addend might put an address out of the code model's reach.
const ADDEND_LIMIT: i64 = 1 << 20;

impl<'a> Memory<'a> for Selector<'a> {
    type Address = Address;

    fn address_in(area: Area, offset: i32) -> Address {
        match area {
            Area::Incoming => Address::new(Base::Incoming, offset.into()),
            Area::At(base) => Address::at(base, offset.into()),
        }
    }

    fn displaced(address: Address, bytes: i32) -> Address {
        address.plus(bytes.into())
    }

    fn block_address(&mut self, node: NodeId) -> Address {
        if let Some(fixed) = self.fixed_address(node).filter(|fixed| fixed.base == Base::Slots) {
            return fixed;
        }
        let is_near = |&(_, offset): &(_, i64)| {
            (-128..128).contains(&offset) || offset % 16 == 0 && (0..1024).contains(&offset)
        };
        let (base, offset) = self.as_displaced(node).filter(is_near).unwrap_or((node, 0));
        Address::at(self.reg(base), offset)
    }

    fn address_in_register(&mut self, address: Address) -> Reg {
        match address {
            Address { base: Base::Reg(reg), offset: 0, .. } if reg.is_virtual() => reg,
            _ => self.compute(|dst| Inst::Address { dst, address }),
        }
    }

    fn load(&mut self, ty: Type, address: Address) -> Reg {
        self.load_as(AccessMode::Plain, ty, address)
    }

    fn store_register(&mut self, bytes: u32, address: Address, src: Reg) {
        self.store_as(AccessMode::Plain, bytes, src, address);
    }
}

impl Selector<'_> {
    /// The operand for one access of `bytes` at `node`.
    pub fn address(&mut self, node: NodeId, bytes: u32) -> Address {
        // The linker can only fill in a multiple of the size. What the access promises does not
        // prove that, since a misaligned one is allowed as long as it never runs.
        let is_encodable = |fixed: &Address| match fixed.base {
            Base::Symbol(Symbol::Symbol(symbol)) if bytes > 1 => {
                fixed.offset % i64::from(bytes) == 0 && self.symbols.alignment(symbol) >= bytes
            }
            _ => true,
        };
        if let Some(fixed) = self.fixed_address(node).filter(is_encodable) {
            return fixed;
        }
        if let Some((base, offset)) =
            self.as_displaced(node).filter(|&(_, offset)| is_offset(bytes, offset))
        {
            return Address::at(self.reg(base), offset);
        }
        self.indexed_address(node, bytes).unwrap_or_else(|| Address::at(self.reg(node), 0))
    }

    /// The address that `node` is, if that needs no register.
    pub(super) fn fixed_address(&self, node: NodeId) -> Option<Address> {
        let (base, offset) = self.graph.split_address(node);
        match self.graph.op(base) {
            Op::Slot(slot) if i32::try_from(offset).is_ok() => {
                Some(Address::new(Base::Slots, self.slots.offset(slot) as i64 + offset))
            }
            Op::Address(symbol)
                if self.symbols.is_near(symbol) && (0..ADDEND_LIMIT).contains(&offset) =>
            {
                Some(Address::new(Base::Symbol(Symbol::Symbol(symbol)), offset))
            }
            _ => None,
        }
    }

    /// The alignment of an access at `node`. In the frame, more may be known than was promised.
    pub(super) fn alignment(&self, node: NodeId, promised: Align) -> Align {
        match self.fixed_address(node) {
            Some(Address { base: Base::Slots, offset, .. }) => {
                promised.max(Align::new(16).at_offset(offset as u64))
            }
            _ => promised,
        }
    }

    /// The terms of a sum. Reading a variable's old value once the new one exists would cost a copy.
    fn as_sum(&self, node: NodeId) -> Option<(NodeId, NodeId)> {
        let is_sum = matches!(self.graph.op(node), Op::Add | Op::Offset);
        (is_sum && !self.uses(node).feeds_phi).then(|| self.graph.operands(node))
    }

    fn as_displaced(&self, node: NodeId) -> Option<(NodeId, i64)> {
        let (base, offset) = self.as_sum(node)?;
        Some((base, self.graph.as_signed_const(offset)?))
    }

    fn indexed_address(&mut self, node: NodeId, bytes: u32) -> Option<Address> {
        let graph = self.graph;
        let (a, b) = self.as_sum(node).filter(|_| self.is_absorbable(node))?;
        let as_scaled = |node| {
            graph.as_op_const(node, Op::Shl).filter(|&(_, count)| count == bytes.ilog2().into())
        };
        let (base, index) = if as_scaled(a).is_some() { (b, a) } else { (a, b) };
        // A shift that the mode cannot do is free in the addition.
        if as_scaled(index).is_none() && graph.as_op_const(index, Op::Shl).is_some() {
            return None;
        }
        let (index, is_scaled) =
            as_scaled(index).map_or((index, false), |(index, _)| (index, true));
        let word = self
            .as_extension(index)
            .filter(|(_, extend)| matches!(extend, Extend::Uxtw | Extend::Sxtw));
        let (index, extend) = word.unwrap_or((index, Extend::Uxtx));
        let index = Some(Index { reg: self.reg(index), extend, is_scaled });
        Some(Address { index, ..Address::at(self.reg(base), 0) })
    }

    /// The address of the running thread's instance of `id`.
    pub(super) fn thread_local(&mut self, id: SymbolId) -> Reg {
        let symbol = Symbol::Symbol(id);
        let thread = |s: &mut Self| s.operate(&opcodes::MRS_THREAD, Size::X, &[]);
        let what = match self.tls_model(id) {
            TlsModel::MachODescriptor => {
                return self.compute(|dst| Inst::LookUp { dst, symbol, what: LookUp::Variable });
            }
            TlsModel::GeneralDynamic => LookUp::Descriptor,
            TlsModel::InitialExec => LookUp::ThreadOffset,
            TlsModel::LocalExec => {
                let thread = thread(self);
                return self.compute(|dst| Inst::ThreadLocal { dst, thread, symbol });
            }
        };
        let (offset, thread) =
            (self.compute(|dst| Inst::LookUp { dst, symbol, what }), thread(self));
        self.alu(AluOp::Add, Size::X, thread, offset)
    }
}
