//! Folds offsets into loads and stores, and finds the addresses of symbols and thread locals.

use brine_backend_common::backend::{ImageKind, TlsModel};
use brine_backend_common::machine::Control;
use brine_backend_common::select::{Calls, Select};
use brine_middle::{Align, Helper, NodeId, Op, SymbolId};

use super::{Made, Selector};
use crate::Symbol;
use crate::emit::is_absolute;
use crate::inst::{Address, Base, Inst, LookUp, Opcode, Role, is_immediate, low_part};
use crate::registers::{ARGUMENTS, Reg, THREAD};

/// A larger addend might put an address out of the code model's reach.
const ADDEND_LIMIT: i64 = 1 << 20;

/// From this many uses on, a symbol's address is worth a register.
const MANY_USES: u32 = 3;

impl Selector<'_> {
    /// The operand for one access at `node`.
    pub(super) fn address(&mut self, node: NodeId) -> Address {
        let base = self.graph.split_address(node).0;
        let is_popular = |node| self.graph.use_count(node) >= MANY_USES;
        match self.fixed_address(node) {
            Some(Address { base: Base::Symbol(_), .. })
                if self.hoists_constants() || is_popular(node) || is_popular(base) =>
            {
                self.based_address(node, 0)
            }
            Some(fixed) => fixed,
            None => self.based_address(node, 0),
        }
    }

    /// The same with a register as its base, and with room for `reach` bytes more in its offset.
    pub(super) fn based_address(&mut self, node: NodeId, reach: i64) -> Address {
        let fits = |offset: i64| is_immediate(offset) && is_immediate(offset + reach);
        let graph = self.graph;
        // The registers of one device share the upper part of their addresses.
        if let Some(value) = graph.as_signed_const(node).filter(|&value| fits(low_part(value))) {
            let high = graph.function.word.signed(value.wrapping_sub(low_part(value)) as u64);
            return Address::at(self.integer_or_zero(high), low_part(value));
        }
        // Reading a variable's old value once the new one exists would cost a copy.
        let is_sum = matches!(graph.op(node), Op::Add | Op::Offset) && !self.uses(node).feeds_phi;
        let offset = is_sum.then(|| graph.as_signed_const(graph.input(node, 1))).flatten();
        match offset.filter(|&offset| fits(offset)) {
            Some(offset) => Address::at(self.reg(graph.input(node, 0)), offset),
            None => Address::at(self.reg(node), 0),
        }
    }

    /// The address that `node` is, if that needs no register.
    pub(super) fn fixed_address(&self, node: NodeId) -> Option<Address> {
        let (base, offset) = self.graph.split_address(node);
        // Such an image has no global offset table, unless it needs one for an absent symbol.
        let is_static =
            self.variant.is_bare_metal && self.options.image == ImageKind::FixedExecutable;
        let symbol = match self.graph.op(base) {
            Op::Slot(slot) if i32::try_from(offset).is_ok() => {
                let offset = self.slots.offset(slot) as i64 + offset;
                return (offset < 1 << 30).then_some(Address::new(Base::Slots, offset));
            }
            Op::Address(symbol) if is_static || self.symbols.is_near(symbol) => {
                Symbol::Symbol(symbol)
            }
            Op::WeakAddress(symbol) if is_static && is_absolute(self.options) => {
                Symbol::Symbol(symbol)
            }
            Op::Helper(helper) if is_static => Symbol::Helper(helper),
            _ => return None,
        };
        (0..ADDEND_LIMIT).contains(&offset).then_some(Address::new(Base::Symbol(symbol), offset))
    }

    pub(super) fn materialise(&mut self, address: Address) -> Reg {
        let make = |s: &mut Self| s.compute(|dst| Inst::Address { dst, address });
        match address.base {
            Base::Reg(reg) if reg.is_virtual() && address.offset == 0 => reg,
            Base::Symbol(_) => self.remembered(Made::Address(address), make),
            Base::Reg(_) | Base::Slots | Base::Incoming => make(self),
        }
    }

    /// The alignment of an access at `node`. Of slots and symbols more may be known than was promised.
    pub(super) fn alignment(&self, node: NodeId, promised: Align) -> Align {
        let (known, offset) = match self.fixed_address(node) {
            Some(Address { base: Base::Slots, offset }) => (self.word / 8, offset),
            Some(Address { base: Base::Symbol(Symbol::Symbol(symbol)), offset }) => {
                (self.symbols.alignment(symbol).max(1), offset)
            }
            _ => return promised,
        };
        promised.max(Align::new(known.into()).at_offset(offset as u64))
    }

    /// The address of the running thread's instance of `id`.
    pub(super) fn thread_local(&mut self, id: SymbolId) -> Reg {
        let (symbol, model) = (Symbol::Symbol(id), self.tls_model(id));
        let mut look_up = |what| self.compute(|dst| Inst::LookUp { dst, symbol, what });
        match model {
            TlsModel::LocalExec => look_up(LookUp::ThreadLocal),
            TlsModel::InitialExec => {
                let offset = look_up(LookUp::ThreadOffset);
                self.binary(Opcode::Add, offset, THREAD)
            }
            TlsModel::GeneralDynamic => {
                let (index, address) = (look_up(LookUp::ThreadIndex), self.general());
                self.add_operand(index, Role::ReadFixed(ARGUMENTS[0]));
                self.add_operand(address, Role::WriteFixed(ARGUMENTS[0]));
                let (callee, clobbers) =
                    (Self::helper_callee(Helper::TlsGetAddr), self.call_clobbers());
                self.emit_control(Control::Call { callee, clobbers, unwind: None });
                address
            }
            TlsModel::MachODescriptor => unreachable!("RISC-V has only ELF"),
        }
    }
}
