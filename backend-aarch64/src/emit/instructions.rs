//! Expands each allocated instruction into real ones.

use brine_backend_common::emit::Emit;
use brine_backend_common::regalloc::Loc;

use super::Emitter;
use crate::encode::{Direction, Indexing, Transfer};
use crate::inst::{AccessMode, Address, Base, Inst, Shape, Size, opcodes};
use crate::registers::Reg;

impl Emitter<'_> {
    /// `added` are the places of the operands that were added to the instruction.
    pub(super) fn expand(&mut self, inst: Inst, added: &[Loc]) {
        let a = &mut self.a;
        match inst {
            Inst::Constant { dst, value } => a.constant(dst, value),
            Inst::Pattern { dst, bits } => a.pattern(dst, bits),
            Inst::Undefined { .. } => {}
            Inst::Address { dst, address: Address { base: Base::Symbol(symbol), offset, .. } } => {
                self.symbol_address(dst, symbol, offset);
            }
            Inst::Address { dst, address } => a.add_constant(dst, base_of(address), address.offset),
            Inst::LookUp { dst, symbol, what } => self.look_up(dst, symbol, what),
            Inst::ThreadLocal { dst, thread, symbol } => self.thread_local(dst, thread, symbol),

            Inst::Load { access, bytes, dst, address } => {
                let direction = if access == AccessMode::Signed {
                    Direction::LoadSigned
                } else {
                    Direction::Load
                };
                self.access(access, transfer(direction, bytes, dst), address);
            }
            Inst::Store { access, bytes, src, address } => {
                self.access(access, transfer(Direction::Store, bytes, src), address);
            }
            Inst::LoadPair { bytes, dst: regs, address }
            | Inst::StorePair { bytes, src: regs, address } => {
                let direction = if matches!(inst, Inst::LoadPair { .. }) {
                    Direction::Load
                } else {
                    Direction::Store
                };
                let first = transfer(direction, bytes, regs[0]);
                a.pair(first, regs[1], base_of(address), address.offset, Indexing::Never);
            }
            Inst::Prefetch { operation, address } => a.prefetch(operation, address),

            Inst::Alu { op, size, sets_flags, dst, lhs, rhs } => {
                a.alu_with_flags(op, size, sets_flags, dst, lhs, rhs);
            }
            Inst::Bitfield { fill, size, field, dst, src, .. } => {
                a.bitfield(fill, size, dst, src, field)
            }
            Inst::Table(operation) => a.operation(operation),

            Inst::AtomicUpdate { update, atomic, old, temp, src } => {
                self.atomic_update(update, atomic, [old, temp, src]);
            }
            Inst::CompareExchange { atomic, old, expected, new } => {
                self.compare_exchange(atomic, [old, expected, new]);
            }
            Inst::AtomicPair(atomic) => self.atomic_pair(atomic, added),
            Inst::Control(control) => self.control(control, added),
        }
    }

    fn access(&mut self, access: AccessMode, transfer: Transfer, address: Address) {
        match (access, address.base, address.index) {
            (AccessMode::Ordered, ..) => self.a.ordered(transfer, base_of(address)),
            (AccessMode::Bytewise { .. }, ..) => self.a.bytewise(transfer, base_of(address)),
            (_, Base::Symbol(symbol), _) => self.access_symbol(transfer, symbol, address.offset),
            (_, _, Some(index)) => self.a.access_indexed(transfer, base_of(address), index),
            (_, _, None) => self.a.access(transfer, base_of(address), address.offset),
        }
    }

    pub(super) fn move_register(&mut self, to: Reg, from: Reg, bytes: u8) {
        match (to.is_general(), bytes) {
            (true, _) => self.a.mov(to, from),
            (false, 16) => {
                self.a.operation(opcodes::ORR.on(Shape::vector(1, 16), &[to, from, from]))
            }
            (false, _) => self.a.operation(opcodes::FMOV.on(Size::X, &[to, from])),
        }
    }
}

pub(super) fn transfer(direction: Direction, bytes: u8, reg: Reg) -> Transfer {
    Transfer { direction, bytes: bytes.into(), reg }
}

fn base_of(address: Address) -> Reg {
    match address.base {
        Base::Reg(reg) => reg,
        base => unreachable!("{base:?} cannot be a base here"),
    }
}
