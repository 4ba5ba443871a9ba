//! Atomic operations and fences, as the psABI's "RISC-V Atomics ABI Specification" maps them.
//!
//! Only words and double words can be updated. A byte or a half is a field of the aligned word around
//! it: its operands are shifted to that place, and its old value is shifted back.

use brine_backend_common::machine::Control;
use brine_backend_common::select::Select;
use brine_middle::{Cond, NodeId, Op, Ordering, Type, Update, Width};

use super::Selector;
use crate::features::Feature;
use crate::inst::Opcode::*;
use crate::inst::{Atomic, Inst};
use crate::registers::{Reg, ZERO};
use crate::{Error, Result};

/// Where the value of an update is.
#[derive(Clone, Copy)]
struct Field {
    atomic: Atomic,
    /// Its position in the word, if it is narrower.
    shift: Option<Reg>,
}

impl Selector<'_> {
    pub(super) fn atomic(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        let (op, values) = (graph.op(node), &graph.inputs(node)[2..]);
        if values.iter().any(|&value| !graph.ty(value).is_int()) {
            return Err(Error::unsupported(format!("{op:?} on anything but integers")));
        }
        match (op, values) {
            (Op::AtomicLoad(ordering, Width::Bytes(bytes)), []) => {
                self.bare_if(ordering == Ordering::SeqCst, FenceAll);
                self.volatile_load(node, Type::int(8 * u32::from(bytes)).expect("a word at most"));
                self.bare_if(ordering != Ordering::Relaxed, FenceAcquire);
            }
            (Op::AtomicStore(ordering), [_]) => {
                self.bare_if(ordering != Ordering::Relaxed, FenceRelease);
                self.store_node(node);
                self.bare_if(ordering == Ordering::SeqCst, FenceAll);
            }
            (Op::AtomicUpdate(..) | Op::CompareExchange { .. }, _) if !self.has(Feature::A) => {
                return Err(Error::unsupported("an atomic update without the target feature `a`"));
            }
            (Op::AtomicUpdate(update, ordering), &[value]) => {
                let field = self.locate(node, ordering);
                let old = self.update(update, field, value);
                self.define_old(node, field, old);
            }
            (Op::CompareExchange { success, failure, .. }, &[expected, new]) => {
                let ordering = match (success, failure) {
                    (_, Ordering::SeqCst) => Ordering::SeqCst,
                    (Ordering::Relaxed, Ordering::Acquire) => Ordering::Acquire,
                    (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
                    _ => success,
                };
                self.compare_exchange(node, ordering, [expected, new]);
            }
            _ => return Err(Error::unsupported(format!("{op:?} on two words"))),
        }
        Ok(())
    }

    fn bare_if(&mut self, is_needed: bool, opcode: crate::inst::Opcode) {
        if is_needed {
            self.bare(opcode);
        }
    }

    fn locate(&mut self, node: NodeId, ordering: Ordering) -> Field {
        let ty = self.graph.ty(self.graph.input(node, 2));
        let address = self.reg(self.graph.input(node, 1));
        let atomic = Atomic { is_double: ty == Type::I64, ordering, address, mask: ZERO };
        if ty.bits() >= 32 {
            return Field { atomic, shift: None };
        }
        let (shift, ones) = (self.shift_by(Slli, address, 3), self.constant(ty.mask()));
        let (address, mask) =
            (self.immediate(Andi, address, -4), self.binary(self.sized(Sll, 32), ones, shift));
        Field { atomic: Atomic { address, mask, ..atomic }, shift: Some(shift) }
    }

    /// `value` at the place of the field, with zeros around it. A word is extended as `lr.w` does it.
    fn placed(&mut self, field: Field, value: NodeId) -> Reg {
        let value = self.extended_or_zero(value, field.shift.is_none());
        self.shift_into(field, value)
    }

    fn shift_into(&mut self, field: Field, value: Reg) -> Reg {
        let shift = field.shift.filter(|_| value != ZERO);
        shift.map_or(value, |shift| self.binary(self.sized(Sll, 32), value, shift))
    }

    fn define_old(&mut self, node: NodeId, field: Field, old: Reg) {
        let old = field.shift.map_or(old, |shift| self.binary(self.sized(Srl, 32), old, shift));
        self.define_result(node, 0, old);
    }

    /// Returns the whole word as it was.
    fn update(&mut self, update: Update, field: Field, value: NodeId) -> Reg {
        let (atomic, is_whole) = (field.atomic, field.shift.is_none());
        let mut src = if is_whole { self.reg_or_zero(value) } else { self.placed(field, value) };
        let opcodes = match update {
            Update::Or => [AmoorW, AmoorD],
            Update::Xor => [AmoxorW, AmoxorD],
            Update::And => {
                if !is_whole {
                    let others = self.immediate(Xori, atomic.mask, -1);
                    src = self.binary(Or, src, others);
                }
                [AmoandW, AmoandD]
            }
            Update::Swap if is_whole => [AmoswapW, AmoswapD],
            Update::Add if is_whole => [AmoaddW, AmoaddD],
            Update::Sub if is_whole => {
                src = match self.graph.as_const(value) {
                    Some(bits) => self.integer(self.graph.ty(value).signed(bits.wrapping_neg())),
                    None => self.binary(Sub, ZERO, src),
                };
                [AmoaddW, AmoaddD]
            }
            Update::UMin if is_whole => [AmominuW, AmominuD],
            Update::UMax if is_whole => [AmomaxuW, AmomaxuD],
            Update::SMin if is_whole => [AmominW, AmominD],
            Update::SMax if is_whole => [AmomaxW, AmomaxD],
            _ => {
                let is_signed = matches!(update, Update::SMin | Update::SMax);
                let sign =
                    if is_signed { self.constant(self.graph.ty(value).sign_bit()) } else { ZERO };
                let bias = self.shift_into(field, sign);
                return self.compute(|old| Inst::AtomicLoop { update, atomic, old, src, bias });
            }
        };
        let order = match atomic.ordering {
            Ordering::Relaxed => 0,
            Ordering::Release => 1,
            Ordering::Acquire => 2,
            Ordering::AcqRel | Ordering::SeqCst => 3,
        };
        self.operate(opcodes[usize::from(atomic.is_double)], &[atomic.address, src], order)
    }

    fn compare_exchange(&mut self, node: NodeId, ordering: Ordering, values: [NodeId; 2]) {
        let field = self.locate(node, ordering);
        let (atomic, [expected, new]) =
            (field.atomic, values.map(|value| self.placed(field, value)));
        let old = self.compute(|old| Inst::CompareExchange { atomic, old, expected, new });
        let found = if atomic.mask == ZERO { old } else { self.binary(And, old, atomic.mask) };
        let success = self.equality(Cond::Eq, found, expected);
        self.define_result(node, 1, success);
        self.define_old(node, field, old);
    }

    pub(super) fn fence(&mut self, ordering: Ordering, compiler_only: bool) {
        match ordering {
            _ if compiler_only => self.emit_control(Control::Opaque),
            Ordering::Acquire => self.bare(FenceAcquire),
            Ordering::Release => self.bare(FenceRelease),
            Ordering::AcqRel => self.bare(FenceTso),
            Ordering::Relaxed | Ordering::SeqCst => self.bare(FenceAll),
        }
    }
}
