//! Atomic read-modify-write operations: single instructions where the large system extensions
//! exist, and loops of exclusive accesses elsewhere. Nothing but registers is touched within a loop,
//! since another access could make its store fail for ever.

use brine_backend_common::emit::{Assemble, Label};
use brine_backend_common::regalloc::Loc;
use brine_middle::{Ordering, Update};

use super::Emitter;
use super::instructions::transfer;
use crate::encode::{Direction, Large};
use crate::inst::{AluOp, Atomic, Cond, Extend, Field, Fill, Operand, Size, Test, opcodes};
use crate::registers::{Reg, SCRATCH, ZERO};

impl Atomic {
    /// Whether it acquires, and whether it releases.
    fn order(self) -> [bool; 2] {
        use Ordering::*;
        [Release, Acquire].map(|only| self.ordering != Relaxed && self.ordering != only)
    }

    fn size(self) -> Size {
        Size::holding(8 * u32::from(self.bytes))
    }

    /// A register's low bytes, as an operand to compare with.
    fn extended(self, reg: Reg, is_signed: bool) -> Operand {
        let extend = Extend::of(8 * u32::from(self.bytes), is_signed).filter(|_| self.bytes < 4);
        extend.map_or(reg.into(), |extend| Operand::Extended(reg, extend, 0))
    }
}

impl Emitter<'_> {
    pub(super) fn atomic_update(
        &mut self,
        update: Update,
        atomic: Atomic,
        [old, temp, src]: [Reg; 3],
    ) {
        let size = atomic.size();
        if atomic.in_one {
            let (op, prepared) = match update {
                Update::Swap => (Large::Swp, None),
                Update::Add => (Large::Ldadd, None),
                Update::Sub => (Large::Ldadd, Some(AluOp::Sub)),
                Update::And => (Large::Ldclr, Some(AluOp::Orn)),
                Update::Or => (Large::Ldset, None),
                Update::Xor => (Large::Ldeor, None),
                Update::UMin => (Large::Ldumin, None),
                Update::UMax => (Large::Ldumax, None),
                Update::SMin => (Large::Ldsmin, None),
                Update::SMax => (Large::Ldsmax, None),
                Update::Nand => unreachable!("it has no instruction"),
            };
            prepared.into_iter().for_each(|op| self.a.alu(op, size, SCRATCH, ZERO, src));
            let regs = [if prepared.is_some() { SCRATCH } else { src }, old, atomic.address];
            return self.a.large(Some(op), atomic.bytes.into(), atomic.order(), regs);
        }
        let again = self.load_exclusive(atomic, old, None);
        let a = &mut self.a;
        match update {
            Update::Swap => {}
            Update::Add => a.alu(AluOp::Add, size, temp, old, src),
            Update::Sub => a.alu(AluOp::Sub, size, temp, old, src),
            Update::And | Update::Nand => a.alu(AluOp::And, size, temp, old, src),
            Update::Or => a.alu(AluOp::Orr, size, temp, old, src),
            Update::Xor => a.alu(AluOp::Eor, size, temp, old, src),
            Update::UMin | Update::UMax | Update::SMin | Update::SMax => {
                let is_signed = matches!(update, Update::SMin | Update::SMax);
                let whole = Field { from: 0, to: 0, width: 8 * atomic.bytes };
                a.bitfield(
                    if is_signed { Fill::Sign } else { Fill::Zeros },
                    size,
                    temp,
                    old,
                    whole,
                );
                a.compare(size, temp, atomic.extended(src, is_signed));
                let less = if is_signed { Cond::Lt } else { Cond::Lo };
                let keeps = if matches!(update, Update::UMin | Update::SMin) {
                    less
                } else {
                    less.negated()
                };
                a.operation(opcodes::CSEL.on(size, &[temp, old, src]).with(keeps as u8));
            }
        }
        if update == Update::Nand {
            a.alu(AluOp::Orn, size, temp, ZERO, temp);
        }
        self.store_exclusive(atomic, if update == Update::Swap { src } else { temp }, None, again);
    }

    pub(super) fn compare_exchange(&mut self, atomic: Atomic, [old, expected, new]: [Reg; 3]) {
        if atomic.in_one {
            self.a.mov(old, expected);
            self.a.large(None, atomic.bytes.into(), atomic.order(), [old, new, atomic.address]);
            return self.a.compare(atomic.size(), old, atomic.extended(expected, false));
        }
        let (again, done) = (self.load_exclusive(atomic, old, None), self.a.new_label());
        self.a.compare(atomic.size(), old, atomic.extended(expected, false));
        self.a.jump_if(Test::Flags(Cond::Ne), done);
        self.store_exclusive(atomic, new, None, again);
        self.a.bind(done);
    }

    /// Two words are known to have been read as one only once a store of them has succeeded.
    pub(super) fn atomic_pair(&mut self, atomic: Atomic, added: &[Loc]) {
        let word = |position: usize| Reg::from(added[position].reg());
        let again = self.load_exclusive(atomic, word(0), Some(word(1)));
        let store =
            |e: &mut Self, at| e.store_exclusive(atomic, word(at), Some(word(at + 1)), again);
        if added.len() < 6 {
            return store(self, added.len() - 2);
        }
        let (differs, done) = (self.a.new_label(), self.a.new_label());
        self.a.compare(Size::X, word(0), word(2));
        self.a.operation(opcodes::CCMP_IF_EQUAL.on(Size::X, &[word(1), word(3)]));
        self.a.jump_if(Test::Flags(Cond::Ne), differs);
        store(self, 4);
        self.a.jump(done);
        self.a.bind(differs);
        store(self, 0);
        self.a.bind(done);
    }

    /// Starts a loop, and returns its label.
    fn load_exclusive(&mut self, atomic: Atomic, first: Reg, second: Option<Reg>) -> Label {
        let again = self.a.here();
        let first = transfer(Direction::Load, atomic.bytes, first);
        self.a.exclusive(first, second, atomic.order()[0], atomic.address);
        again
    }

    fn store_exclusive(&mut self, atomic: Atomic, first: Reg, second: Option<Reg>, again: Label) {
        let first = transfer(Direction::Store, atomic.bytes, first);
        self.a.exclusive(first, second, atomic.order()[1], atomic.address);
        self.a.jump_if(Test::Zero { size: Size::W, reg: SCRATCH, is_zero: false }, again);
    }
}
