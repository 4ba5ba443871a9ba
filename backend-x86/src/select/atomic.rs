//! Atomic operations. x86 orders everything but a store before a later load, so only sequentially
//! consistent stores and fences need more than a plain access.

use brine_backend_common::select::Select;
use brine_middle::{NodeId, Op, Ordering, Update, Width};

use super::Selector;
use crate::features::Feature;
use crate::inst::{Address, AluOp, AtomicUpdate, Cond, Inst, Role, Size};
use crate::registers::{Reg, X86Reg};
use crate::{Error, Result};

impl Selector<'_> {
    pub(super) fn atomic(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        let (target, values) = (graph.input(node, 1), &graph.inputs(node)[2..]);
        if let Some(&value) = values.iter().find(|&&value| !graph.ty(value).is_int()) {
            return Err(Error::unsupported(format!("an atomic operation on {}", graph.ty(value))));
        }
        match (graph.op(node), values) {
            (Op::AtomicLoad(_, Width::Bytes(bytes)), []) => {
                let (size, address) = (Size::within(bytes.into()), self.address(target));
                let value = self.compute(|dst| Inst::OrderedLoad { size, dst, address });
                self.define_result(node, 0, value);
            }
            (Op::AtomicStore(Ordering::SeqCst), &[value]) => self.update(node, Update::Swap, value),
            (Op::AtomicStore(_), &[value]) => {
                let address = self.address(target);
                self.store(address, value);
            }
            (Op::AtomicUpdate(update, _), &[value]) => self.update(node, update, value),
            (Op::CompareExchange { .. }, &[expected, new]) => {
                let (size, address) = (self.size(new), self.address(target));
                let (expected, new) = (self.reg(expected), self.reg(new));
                let old =
                    self.compute(|old| Inst::CompareExchange { size, old, address, expected, new });
                self.define_result(node, 0, old);
                self.define_success(node, 1);
            }
            _ => self.atomic_pair(node, target, values)?,
        }
        Ok(())
    }

    fn define_success(&mut self, node: NodeId, position: u32) {
        let success = self.compute(|dst| Inst::Set { cond: Cond::Equal, dst, rest: None });
        self.define_result(node, position, success);
    }

    fn update(&mut self, node: NodeId, update: Update, value: NodeId) {
        let (size, address) = (self.size(value), self.address(self.graph.input(node, 1)));
        let op = match update {
            Update::Swap => None,
            Update::Add => Some(AtomicUpdate::Alu(AluOp::Add)),
            Update::Sub => Some(AtomicUpdate::Alu(AluOp::Sub)),
            Update::And => Some(AtomicUpdate::Alu(AluOp::And)),
            Update::Or => Some(AtomicUpdate::Alu(AluOp::Or)),
            Update::Xor => Some(AtomicUpdate::Alu(AluOp::Xor)),
            Update::Nand => Some(AtomicUpdate::Nand),
            Update::UMin => Some(AtomicUpdate::KeepIf(Cond::Below)),
            Update::UMax => Some(AtomicUpdate::KeepIf(Cond::AboveOrEqual)),
            Update::SMin => Some(AtomicUpdate::KeepIf(Cond::Less)),
            Update::SMax => Some(AtomicUpdate::KeepIf(Cond::GreaterOrEqual)),
        };
        if let (Some(AtomicUpdate::Alu(op)), false) = (op, self.uses(node).has_result) {
            let src = self.reg_imm(value);
            return self.emit(Inst::AluToMemory { op, size, locked: true, address, src });
        }
        let src = match (update, self.graph.as_const(value)) {
            (Update::Sub, Some(value)) => self.constant(value.wrapping_neg() & size.mask()),
            (Update::Sub, None) => {
                let src = self.reg(value);
                self.negate(size.widened(), src)
            }
            _ => self.reg(value),
        };
        let (old, temp) = (self.general(), self.general());
        self.emit(match op {
            None | Some(AtomicUpdate::Alu(AluOp::Add | AluOp::Sub)) => {
                Inst::Exchange { add: op.is_some(), size, old, address, src }
            }
            Some(op) => Inst::AtomicUpdate { op, size, old, temp, address, src },
        });
        self.define_result(node, 0, old);
    }

    /// Everything on two words is a `cmpxchg16b`. A load exchanges zero for zero, and a store
    /// starts with a guess and tries again with what it finds.
    fn atomic_pair(&mut self, node: NodeId, target: NodeId, values: &[NodeId]) -> Result<()> {
        if !self.has(Feature::Cmpxchg16b) {
            return Err(Error::unsupported("a 128-bit atomic without the feature `cmpxchg16b`"));
        }
        let mut words = [None; 4];
        let op = self.graph.op(node);
        match (op, values.len()) {
            (Op::AtomicLoad(..), 0) | (Op::AtomicStore(_), 2) | (Op::CompareExchange { .. }, 4) => {
                words[4 - values.len()..].iter_mut().zip(values).for_each(|(w, &v)| *w = Some(v));
            }
            _ => return Err(Error::unsupported(format!("{op:?} on 128 bits"))),
        }
        let address = self.reg(target);
        let words = words.map(|word| match word {
            Some(word) => self.reg(word),
            None => self.constant(0),
        });
        let old = [self.general(), self.general()];
        for (word, reg) in words.into_iter().zip([Reg::RAX, Reg::RDX, Reg::RBX, Reg::RCX]) {
            self.add_operand(word, Role::ReadFixed(reg));
        }
        self.add_operand(old[0], Role::WriteFixed(Reg::RAX));
        self.add_operand(old[1], Role::WriteFixed(Reg::RDX));
        self.emit(Inst::CompareExchangePair { address, retry: matches!(op, Op::AtomicStore(_)) });
        self.define_result(node, 0, old[0]);
        self.define_result(node, 1, old[1]);
        self.define_success(node, 2);
        Ok(())
    }

    /// A locked instruction orders as `mfence` does, and is faster.
    pub(super) fn fence(&mut self, ordering: Ordering, compiler_only: bool) {
        if ordering == Ordering::SeqCst && !compiler_only {
            let (address, src) = (Address::at(Reg::RSP, 0), 0.into());
            self.emit(Inst::AluToMemory {
                op: AluOp::Or,
                size: Size::B32,
                locked: true,
                address,
                src,
            });
        }
    }
}
