//! Atomic operations and fences, as "C/C++11 mappings to processors" has them for Armv7 and Armv8.
//!
//! Before Armv8, a barrier precedes what releases and follows what acquires. A sequentially consistent
//! store has both.

use brine_backend_common::machine::{Control, Role};
use brine_backend_common::select::Select;
use brine_middle::{Align, NodeId, Op, Ordering, Type, Update, Width};
use smallvec::SmallVec;

use super::Selector;
use crate::features::Feature;
use crate::inst::opcodes::{DMB, LDA, LDAB, LDAH, STL, STLB, STLH};
use crate::inst::{AluOp, Atomic, Cond, Exclusive, Inst, Operand};
use crate::registers::Reg;
use crate::{Error, Result};

/// The options of `dmb` for the whole system, and for the cores that share memory.
const SYSTEM: u32 = 15;
const INNER_SHAREABLE: u32 = 11;

fn acquires(ordering: Ordering) -> bool {
    !matches!(ordering, Ordering::Relaxed | Ordering::Release)
}

fn releases(ordering: Ordering) -> bool {
    !matches!(ordering, Ordering::Relaxed | Ordering::Acquire)
}

impl Selector<'_> {
    pub(super) fn atomic(&mut self, node: NodeId) -> Result<()> {
        let graph = self.graph;
        let (op, values) = (graph.op(node), &graph.inputs(node)[2..]);
        let size = |words: usize| (words as u32 * graph.ty(values[0]).bytes()) as u8;
        let (bytes, acquires, releases) = match op {
            Op::AtomicLoad(ordering, Width::Bytes(bytes)) => (bytes, acquires(ordering), false),
            Op::AtomicLoad(ordering, Width::Pair) => (8, acquires(ordering), false),
            Op::AtomicStore(ordering) => {
                (size(values.len()), ordering == Ordering::SeqCst, releases(ordering))
            }
            Op::AtomicUpdate(_, ordering) => {
                (size(values.len()), acquires(ordering), releases(ordering))
            }
            Op::CompareExchange { success, failure, .. } => {
                (size(values.len() / 2), acquires(success) || acquires(failure), releases(success))
            }
            _ => unreachable!("{op:?} is not atomic"),
        };
        let is_update = !matches!(op, Op::AtomicLoad(..) | Op::AtomicStore(_));
        if values.iter().any(|&value| !graph.ty(value).is_int()) {
            return Err(Error::unsupported(format!("{op:?} on anything but integers")));
        } else if is_update && !self.has(Feature::Baseline) {
            return Err(Error::unsupported("an atomic update on Armv6-M"));
        } else if bytes == 8 && !self.has(Feature::Application) {
            return Err(Error::unsupported("a 64-bit atomic operation on Cortex-M"));
        }
        let is_ordered = self.has(Feature::AcquireRelease);
        let atomic =
            Atomic { bytes, acquires: acquires && is_ordered, releases: releases && is_ordered };
        self.barrier_if(releases && !is_ordered);
        match op {
            Op::AtomicLoad(..) => self.atomic_load(node, atomic),
            Op::AtomicStore(_) => self.atomic_store(node, atomic),
            Op::AtomicUpdate(update, _) => {
                let src = match update {
                    Update::UMin | Update::UMax => self.extended(values[0], false),
                    Update::SMin | Update::SMax => self.extended(values[0], true),
                    _ => self.reg(values[0]),
                };
                let old = self.exclusive(node, Exclusive::Update(update), atomic, &[src], 3)[0];
                self.limit_bits(old, 8 * u32::from(bytes));
                self.define_result(node, 0, old);
            }
            _ => self.compare_exchange(node, atomic),
        }
        self.barrier_if(acquires && !is_ordered);
        Ok(())
    }

    /// Returns the registers that it writes, which are apart from all that it reads.
    fn exclusive(
        &mut self,
        node: NodeId,
        action: Exclusive,
        atomic: Atomic,
        inputs: &[Reg],
        writes: usize,
    ) -> SmallVec<[Reg; 4]> {
        let address = self.reg(self.graph.input(node, 1));
        [address].iter().chain(inputs).for_each(|&input| self.add_operand(input, Role::Read));
        let written: SmallVec<_> = (0..writes).map(|_| self.general()).collect();
        written.iter().for_each(|&reg| self.add_operand(reg, Role::WriteEarly));
        self.emit(Inst::Exclusive { action, atomic });
        written
    }

    fn atomic_load(&mut self, node: NodeId, atomic: Atomic) {
        if atomic.bytes == 8 {
            let words = self.exclusive(node, Exclusive::LoadPair, atomic, &[], 2);
            (0..).zip(words).for_each(|(position, word)| self.define_result(node, position, word));
        } else if atomic.acquires {
            let address = self.reg(self.graph.input(node, 1));
            let value =
                self.operate([&LDAB, &LDAH, &LDA][atomic.bytes.ilog2() as usize], &[address], 0);
            self.define_result(node, 0, value);
        } else {
            self.volatile_load(
                node,
                Type::int(8 * u32::from(atomic.bytes)).expect("a word at most"),
            );
        }
    }

    fn atomic_store(&mut self, node: NodeId, atomic: Atomic) {
        let inputs = self.graph.inputs(node);
        if atomic.bytes == 8 {
            let words = [self.reg(inputs[2]), self.reg(inputs[3])];
            self.exclusive(node, Exclusive::StorePair, atomic, &words, 2);
        } else if atomic.releases {
            let regs = [self.reg(inputs[2]), self.reg(inputs[1])];
            self.emit(Inst::Table([&STLB, &STLH, &STL][atomic.bytes.ilog2() as usize].on(&regs)));
        } else {
            self.store_node(node, Align::new(atomic.bytes.into()), true);
        }
    }

    fn compare_exchange(&mut self, node: NodeId, atomic: Atomic) {
        let values = &self.graph.inputs(node)[2..];
        let words = values.len() / 2;
        let input =
            |(at, &value)| if at < words { self.extended(value, false) } else { self.reg(value) };
        let inputs: SmallVec<[Reg; 4]> = values.iter().enumerate().map(input).collect();
        let written = self.exclusive(node, Exclusive::CompareExchange, atomic, &inputs, words + 1);
        let mut success = self.integer(1);
        for (position, (&old, &expected)) in (0..).zip(written[..words].iter().zip(&inputs)) {
            self.limit_bits(old, 8 * u32::from(atomic.bytes));
            self.define_result(node, position, old);
            self.alu_with_flags(AluOp::Sub, old, expected);
            success = self.choose(Cond::Ne, Operand::Imm(0), success.into());
        }
        self.define_result(node, words as u32, success);
        self.exchanges.extend((words == 1).then_some((node, (written[0], inputs[0]))));
    }

    fn barrier_if(&mut self, is_needed: bool) {
        if is_needed {
            let option = if self.has(Feature::Application) { INNER_SHAREABLE } else { SYSTEM };
            self.emit(Inst::Table(DMB.on(&[]).with(option)));
        }
    }

    pub(super) fn fence(&mut self, compiler_only: bool) {
        if compiler_only { self.emit_control(Control::Opaque) } else { self.barrier_if(true) }
    }
}
