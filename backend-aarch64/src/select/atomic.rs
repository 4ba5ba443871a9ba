//! Atomic operations, as "C/C++ Atomics Application Binary Interface Standard for the Arm 64-bit
//! Architecture" maps them. An acquiring load and a releasing store are sequentially consistent too.

use brine_backend_common::machine::Control;
use brine_backend_common::select::Select;
use brine_middle::{NodeId, Op, Ordering, Type, Update, Width};
use smallvec::SmallVec;

use super::Selector;
use crate::features::Feature;
use crate::inst::{AccessMode, Address, Atomic, Cond, Inst, Role, Size, opcodes};
use crate::registers::{Reg, ZERO};
use crate::{Error, Result};

impl Selector<'_> {
    pub(super) fn atomic(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        let (op, target, values) = (graph.op(node), graph.input(node, 1), &graph.inputs(node)[2..]);
        if values.iter().any(|&value| !graph.ty(value).is_int()) {
            return Err(Error::unsupported(format!("{op:?} on anything but integers")));
        }
        let ordering = match op {
            Op::CompareExchange { success, failure: Ordering::Relaxed, .. } => success,
            Op::CompareExchange {
                success: Ordering::Relaxed | Ordering::Acquire,
                failure: Ordering::Acquire,
                ..
            } => Ordering::Acquire,
            Op::AtomicLoad(ordering, _)
            | Op::AtomicStore(ordering)
            | Op::AtomicUpdate(_, ordering) => ordering,
            _ => Ordering::SeqCst,
        };
        let bytes = values.first().map_or(8, |&value| graph.ty(value).bytes());
        let in_one = self.has(Feature::Lse) && op != Op::AtomicUpdate(Update::Nand, ordering);
        let common =
            |s: &mut Self| Atomic { bytes: bytes as u8, ordering, in_one, address: s.reg(target) };
        let old = match (op, values) {
            (Op::AtomicLoad(_, Width::Bytes(bytes)), []) => {
                let (access, address) = self.atomic_access(ordering, target, bytes.into());
                self.load_as(
                    access,
                    Type::int(8 * u32::from(bytes)).expect("a word at most"),
                    address,
                )
            }
            (Op::AtomicStore(_), &[value]) => {
                let (src, (access, address)) =
                    (self.reg_or_zero(value), self.atomic_access(ordering, target, bytes));
                self.store_as(access, bytes, src, address);
                return Ok(());
            }
            (Op::AtomicUpdate(update, _), &[value]) => {
                let (atomic, src) = (common(self), self.reg(value));
                let temp = if in_one || update == Update::Swap { ZERO } else { self.general() };
                self.compute(|old| Inst::AtomicUpdate { update, atomic, old, temp, src })
            }
            (Op::CompareExchange { .. }, &[expected, new]) => {
                let (atomic, expected, new) =
                    (common(self), self.reg(expected), self.reg_or_zero(new));
                let old = self.compute(|old| Inst::CompareExchange { atomic, old, expected, new });
                self.define_success(node, 1);
                old
            }
            (Op::AtomicUpdate(..), _) => {
                return Err(Error::unsupported(format!("{op:?} on 128 bits")));
            }
            _ => {
                let (atomic, old) = (common(self), [self.general(), self.general()]);
                let words: SmallVec<[Reg; 4]> =
                    values.iter().map(|&value| self.reg(value)).collect();
                old.iter().for_each(|&reg| self.add_operand(reg, Role::WriteEarly));
                words.iter().for_each(|&reg| self.add_operand(reg, Role::Read));
                self.emit(Inst::AtomicPair(atomic));
                self.define_result(node, 1, old[1]);
                self.define_success(node, 2);
                old[0]
            }
        };
        self.define_result(node, 0, old);
        Ok(())
    }

    fn atomic_access(
        &mut self,
        ordering: Ordering,
        target: NodeId,
        bytes: u32,
    ) -> (AccessMode, Address) {
        match ordering {
            Ordering::Relaxed => (AccessMode::Volatile, self.address(target, bytes)),
            _ => (AccessMode::Ordered, Address::at(self.reg(target), 0)),
        }
    }

    fn define_success(&mut self, node: NodeId, position: u32) {
        let success = self.set_if(Cond::Eq);
        self.define_result(node, position, success);
    }

    pub(super) fn fence(&mut self, ordering: Ordering, compiler_only: bool) {
        /// The barriers of the inner shareable domain: after loads, and after all accesses.
        const ISHLD: u8 = 9;
        const ISH: u8 = 11;
        match ordering {
            _ if compiler_only => self.emit_control(Control::Opaque),
            Ordering::Acquire => _ = self.operate_with(&opcodes::DMB, Size::X, &[], ISHLD),
            _ => _ = self.operate_with(&opcodes::DMB, Size::X, &[], ISH),
        }
    }
}
