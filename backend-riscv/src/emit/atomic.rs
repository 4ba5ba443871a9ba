//! Loops of a reserving load and a conditional store. Each is short, and touches nothing but
//! registers in between, which is when the hardware promises that the store succeeds at last.

use brine_backend_common::emit::{Assemble, Label};
use brine_middle::{Cond, Ordering, Update};

use super::Emitter;
use crate::inst::Opcode::*;
use crate::inst::{Atomic, Test};
use crate::registers::{Reg, SCRATCH, SECOND_SCRATCH, ZERO};

impl Emitter<'_> {
    pub(super) fn atomic_loop(
        &mut self,
        update: Update,
        atomic: Atomic,
        [old, src, bias]: [Reg; 3],
    ) {
        let (again, a) = (self.reserve(atomic, old), &mut self.a);
        match update {
            Update::Swap => return self.store_if_reserved(atomic, old, src, again),
            Update::Add => a.binary(Add, SCRATCH, old, src),
            Update::Sub => a.binary(Sub, SCRATCH, old, src),
            Update::Nand => {
                a.binary(And, SCRATCH, old, src);
                a.immediate(Xori, SCRATCH, SCRATCH, -1);
            }
            Update::UMin | Update::UMax | Update::SMin | Update::SMax => {
                let is_least = matches!(update, Update::UMin | Update::SMin);
                let (keeps, chosen) = (if is_least { Cond::ULt } else { Cond::UGe }, a.new_label());
                a.binary(And, SECOND_SCRATCH, old, atomic.mask);
                a.binary(Xor, SECOND_SCRATCH, SECOND_SCRATCH, bias);
                a.binary(Xor, SCRATCH, src, bias);
                a.jump_if(Test::new(keeps, SCRATCH, SECOND_SCRATCH), chosen);
                a.mov(SCRATCH, SECOND_SCRATCH, 0);
                a.bind(chosen);
                a.binary(Xor, SCRATCH, SCRATCH, bias);
            }
            Update::And | Update::Or | Update::Xor => unreachable!("{update:?} needs no loop"),
        }
        self.store_if_reserved(atomic, old, SCRATCH, again);
    }

    pub(super) fn compare_exchange(&mut self, atomic: Atomic, [old, expected, new]: [Reg; 3]) {
        let (again, done) = (self.reserve(atomic, old), self.a.new_label());
        let found = if atomic.mask == ZERO { old } else { SCRATCH };
        if found != old {
            self.a.binary(And, found, old, atomic.mask);
        }
        self.a.jump_if(Test::new(Cond::Ne, found, expected), done);
        self.store_if_reserved(atomic, old, new, again);
        self.a.bind(done);
    }

    /// Starts a loop, and returns its label.
    fn reserve(&mut self, atomic: Atomic, old: Reg) -> Label {
        let order = match atomic.ordering {
            Ordering::Relaxed | Ordering::Release => 0,
            Ordering::Acquire | Ordering::AcqRel => 2,
            Ordering::SeqCst => 3,
        };
        let again = self.a.here();
        self.a.immediate(if atomic.is_double { LrD } else { LrW }, old, atomic.address, order);
        again
    }

    /// Stores the field of `new` among the other bits of `old`.
    fn store_if_reserved(&mut self, atomic: Atomic, old: Reg, mut new: Reg, again: Label) {
        if atomic.mask != ZERO {
            self.a.binary(Xor, SCRATCH, new, old);
            self.a.binary(And, SCRATCH, SCRATCH, atomic.mask);
            self.a.binary(Xor, SCRATCH, SCRATCH, old);
            new = SCRATCH;
        }
        let releases = !matches!(atomic.ordering, Ordering::Relaxed | Ordering::Acquire);
        let opcode = if atomic.is_double { ScD } else { ScW };
        self.a.emit(opcode.on(SCRATCH, &[atomic.address, new]).with(releases.into()));
        self.a.jump_if(Test::new(Cond::Ne, SCRATCH, ZERO), again);
    }
}
