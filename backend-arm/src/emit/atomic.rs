//! Loops of an exclusive load and an exclusive store. No spill may come between the two, since any
//! store may make the exclusive one fail for ever.

use brine_backend_common::emit::{Assemble, Label};
use brine_middle::Update;

use super::Emitter;
use crate::features::Feature;
use crate::inst::opcodes::*;
use crate::inst::{Alu, AluOp, Atomic, Cond, Exclusive, Flags, Operand};
use crate::registers::{NONE, Reg};

impl Emitter<'_> {
    pub(super) fn exclusive(&mut self, action: Exclusive, atomic: Atomic, regs: &[Reg]) {
        let (address, again) = (regs[0], self.a.here());
        match (action, &regs[1..]) {
            (Exclusive::Update(update), &[src, old, new, status]) => {
                self.load_exclusive(atomic, &[old], address);
                let new = self.updated(update, atomic.bytes, [new, old, src]);
                self.store_exclusive(atomic, &[status, new], address, again);
            }
            (Exclusive::CompareExchange, [values @ .., status]) => {
                let (words, done) = (values.len() / 3, self.a.new_label());
                let [expected, new, old] = [0, 1, 2].map(|at| &values[at * words..][..words]);
                self.load_exclusive(atomic, old, address);
                for (&old, &expected) in old.iter().zip(expected) {
                    self.a.alu(Alu::compare(old, expected));
                    self.a.jump_if(Cond::Ne, done);
                }
                self.store_exclusive(atomic, &[&[*status], new].concat(), address, again);
                self.a.bind(done);
            }
            (Exclusive::LoadPair, value) => self.load_exclusive(atomic, value, address),
            (Exclusive::StorePair, &[low, high, status, ignored]) => {
                self.load_exclusive(atomic, &[status, ignored], address);
                self.store_exclusive(atomic, &[status, low, high], address, again);
            }
            _ => unreachable!("{action:?} has other operands"),
        }
    }

    fn load_exclusive(&mut self, atomic: Atomic, value: &[Reg], address: Reg) {
        let opcodes = if atomic.acquires {
            [&LDAEXB, &LDAEXH, &LDAEX, &LDAEXD]
        } else {
            [&LDREXB, &LDREXH, &LDREX, &LDREXD]
        };
        self.operate(opcodes[atomic.bytes.ilog2() as usize].on(&[value, &[address]].concat()));
    }

    /// `regs` are the one for the status, and then the value.
    fn store_exclusive(&mut self, atomic: Atomic, regs: &[Reg], address: Reg, again: Label) {
        let opcodes = if atomic.releases {
            [&STLEXB, &STLEXH, &STLEX, &STLEXD]
        } else {
            [&STREXB, &STREXH, &STREX, &STREXD]
        };
        self.operate(opcodes[atomic.bytes.ilog2() as usize].on(&[regs, &[address]].concat()));
        self.a.alu(Alu::compare(regs[0], Operand::Imm(0)));
        self.a.jump_if(Cond::Ne, again);
    }

    /// Returns the register with the value to store. For an order, `src` is extended as that needs.
    fn updated(&mut self, update: Update, bytes: u8, [new, old, src]: [Reg; 3]) -> Reg {
        let alu = |op, lhs, rhs: Reg| Alu { op, flags: Flags::Any, dst: new, lhs, rhs: rhs.into() };
        match update {
            Update::Swap => return src,
            Update::Add => self.a.alu(alu(AluOp::Add, old, src)),
            Update::Sub => self.a.alu(alu(AluOp::Sub, old, src)),
            Update::And | Update::Nand | Update::Or | Update::Xor => {
                let op = match update {
                    Update::Or => AluOp::Orr,
                    Update::Xor => AluOp::Eor,
                    _ => AluOp::And,
                };
                let lhs = if self.has(Feature::Thumb2) { old } else { new };
                self.mov(lhs, old, 4);
                self.a.alu(alu(op, lhs, src));
                if update == Update::Nand {
                    self.a.alu(alu(AluOp::Orn, NONE, new));
                }
            }
            Update::UMin | Update::UMax | Update::SMin | Update::SMax => {
                match (matches!(update, Update::SMin | Update::SMax), bytes) {
                    (true, 1) => self.operate(SXTB.on(&[new, old])),
                    (true, 2) => self.operate(SXTH.on(&[new, old])),
                    _ => self.mov(new, old, 4),
                }
                self.a.alu(Alu::compare(src, new));
                let wins = match update {
                    Update::UMin => Cond::Lo,
                    Update::UMax => Cond::Hi,
                    Update::SMin => Cond::Lt,
                    _ => Cond::Gt,
                };
                self.under(wins, |e| e.mov(new, src, 4));
            }
        }
        new
    }
}
