//! Expands each allocated instruction into real ones.

use brine_backend_common::emit::Emit;
use brine_backend_common::regalloc::{Loc, Move};

use super::Emitter;
use crate::encode::{Direction, Indexing, Label, Transfer};
use crate::inst::{AccessMode, Address, AluOp, Base, Extend, Index, Inst, Shape, Size, opcodes};
use crate::registers::{Reg, SCRATCH, STACK};

impl Emitter<'_> {
    /// `added` are the places of the operands that were added to the instruction.
    pub(super) fn expand(&mut self, inst: Inst, added: &[Loc]) {
        let a = &mut self.a;
        match inst {
            Inst::Constant { dst, value } => a.constant(dst, value),
            Inst::Pattern { dst, bits } => a.pattern(dst, bits),
            Inst::Undefined { .. } | Inst::Opaque => {}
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
            Inst::Assembly { index, next } => self.assembly(index, next, added),

            Inst::Call(call) => self.go_to(true, call.callee),
            Inst::Invoke { call, normal, pad, handler } => {
                let start = a.position();
                self.go_to(true, call.callee);
                self.call_site(start, pad, handler);
                self.jump(normal);
            }
            Inst::TailCall(_) | Inst::Return => {
                if self.is_framed {
                    self.remove_frame();
                }
                match inst {
                    Inst::TailCall(callee) => self.go_to(false, callee),
                    _ => self.a.ret(),
                }
            }
            Inst::Branch { test, taken, otherwise } => {
                let (test, taken, otherwise) = match self.prefers_reversal(taken, otherwise) {
                    true => (test.negated(), otherwise, taken),
                    false => (test, taken, otherwise),
                };
                self.a.jump_if(test, Label(self.emission.destination(taken).0));
                self.jump(otherwise);
            }
            Inst::JumpTable { index, base, .. } => {
                let index = Index { reg: index, extend: Extend::Uxtw, is_scaled: true };
                a.access_indexed(transfer(Direction::LoadSigned, 4, SCRATCH), base, index);
                a.alu(AluOp::Add, Size::X, SCRATCH, SCRATCH, base);
                a.go_to_register(false, SCRATCH);
            }
            // A return address or a label at the very end would belong to the next function.
            Inst::Unreachable if self.emission.next.is_some() => {}
            Inst::Unreachable | Inst::Trap => a.operation(opcodes::BRK.on(Size::W, &[]).with(1)),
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

    pub(super) fn move_value(&mut self, copy: Move) {
        let (direction, reg, offset) = match (copy.to, copy.from) {
            (Loc::Reg(to), Loc::Reg(from)) => {
                return self.move_register(to.into(), from.into(), copy.size);
            }
            (Loc::Reg(reg), Loc::Spill(offset)) => (Direction::Load, reg, offset),
            (Loc::Spill(offset), from) => (Direction::Store, from.reg(), offset),
        };
        let offset = self.source.frame.spills_start + i64::from(offset);
        self.a.access(transfer(direction, copy.size, reg.into()), STACK, offset);
    }

    fn move_register(&mut self, to: Reg, from: Reg, bytes: u8) {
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
