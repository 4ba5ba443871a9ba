//! Replaces eight steps of a cyclic redundancy check that is computed bit by bit with one look-up
//! (Sarwate, "Computation of Cyclic Redundancy Checks via Table Look-Up", 1988).
//!
//! A step shifts its value by one bit, and flips the bits of a constant if a one fell out. That is
//! linear over GF(2), so the byte that falls out and the bits that stay can be followed apart:
//!
//! ```text
//! 8 times: x = x & 1 != 0 ? x >> 1 ^ K : x >> 1      =>      x >> 8 ^ table[x & 0xff]
//! ```
//!
//! The value is frozen, so the index is defined and the load is within the table. Only steps that
//! choose are taken. Those that mask may be meant to take constant time.

use super::lookup_tables::load_entry;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct CrcTables;

#[derive(Clone, Copy, PartialEq)]
struct Step {
    /// `Shl` or `LShr`.
    shift: Op,
    flipped: u64,
}

/// Eight like steps lead from `input` to `output`.
struct Round {
    input: NodeId,
    output: NodeId,
    step: Step,
}

impl RWPhase for CrcTables {
    const NAME: &'static str = "crc-tables";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.blocks()
            .find(|&block| g.is_loop_header(block) && !g.function.hardening.no_jump_tables)?;
        // By the block of the input, from the last to the first.
        let mut rounds = FxHashMap::<BlockId, Vec<Round>>::default();
        let mut inner = FxHashSet::default();
        for output in g.nodes().rev().filter(|&n| matches!(g.op(n), Op::Select | Op::Xor)) {
            let Some((_, step)) = as_step(g, output).filter(|_| !inner.contains(&output)) else {
                continue;
            };
            let before = |&n: &NodeId| as_step(g, n).filter(|it| it.1 == step).map(|it| it.0);
            let chain: Values = std::iter::successors(Some(output), before).take(9).collect();
            if let Some(&input) = chain.get(8).filter(|_| g.loops().depth(g.block(output)) > 0) {
                inner.extend(chain[..8].iter().copied());
                rounds.entry(g.block(input)).or_default().push(Round { input, output, step });
            }
        }
        let prepare = |copier: &mut Copier| {
            rounds.values().flatten().for_each(|round| copier.withhold(round.output));
            Rewriter(std::mem::take(&mut rounds))
        };
        (!inner.is_empty()).then(|| rebuild(g, context, prepare).0)
    }
}

/// Matches a step, and returns what it starts from.
fn as_step(g: &Graph, n: NodeId) -> Option<(NodeId, Step)> {
    let flips = |changed: NodeId, plain: NodeId| match g.as_op_const(changed, Op::Xor) {
        Some((x, bits)) if x == plain => Some(bits),
        _ => g.as_const(changed).filter(|_| g.as_const(plain) == Some(0)),
    };
    let (choice, shifted) = match (g.op(n), g.inputs(n)) {
        (Op::Select, _) => (n, None),
        (Op::Xor, &[a, b]) if g.op(a) == Op::Select => (a, Some(b)),
        (Op::Xor, &[a, b]) if g.op(b) == Op::Select => (b, Some(a)),
        _ => return None,
    };
    let &[condition, a, b] = g.inputs(choice) else { return None };
    let (plain, flipped, flips_if) = match flips(a, b) {
        Some(bits) => (b, bits, true),
        None => (a, flips(b, a)?, false),
    };
    let shifted = shifted.map_or(Some(plain), |it| g.as_const(plain).map(|_| it))?;
    let shift = Some(g.op(shifted)).filter(|op| matches!(op, Op::Shl | Op::LShr))?;
    let (x, 1) = g.as_op_const(shifted, shift)? else { return None };
    let falling = if shift == Op::Shl { g.ty(n).sign_bit() } else { 1 };
    (as_bit_test(g, condition)? == (x, falling, flips_if)).then_some((x, Step { shift, flipped }))
}

/// The integer, its one bit, and what the condition is when that is set.
fn as_bit_test(g: &Graph, condition: NodeId) -> Option<(NodeId, u64, bool)> {
    let x = *g.inputs(condition).first()?;
    let masked = g.as_op_const(x, Op::And);
    match (g.op(condition), g.inputs(condition).get(1).and_then(|&it| g.as_signed_const(it))) {
        (Op::Trunc, _) => Some((x, 1, true)),
        (Op::Cmp(Cond::Ne), Some(0)) => masked.map(|(x, bit)| (x, bit, true)),
        (Op::Cmp(Cond::Eq), Some(0)) => masked.map(|(x, bit)| (x, bit, false)),
        (Op::Cmp(Cond::SLt), Some(0)) => Some((x, g.ty(x).sign_bit(), true)),
        (Op::Cmp(Cond::SGt), Some(-1)) => Some((x, g.ty(x).sign_bit(), false)),
        _ => None,
    }
}

impl Step {
    fn applied(self, ty: Type, x: u64) -> u64 {
        let (shifted, fell) = match self.shift {
            Op::Shl => (x << 1 & ty.mask(), x & ty.sign_bit()),
            _ => (x >> 1, x & 1),
        };
        if fell != 0 { shifted ^ self.flipped } else { shifted }
    }
}

struct Rewriter(FxHashMap<BlockId, Vec<Round>>);

impl Rewriter {
    /// Builds the rounds of a block whose outputs precede `end`.
    fn build(&mut self, copier: &mut Copier, block: BlockId, end: NodeId) {
        while let Some(Round { input, output, step }) =
            self.0.get_mut(&block).and_then(|rounds| rounds.pop_if(|it| it.output < end))
        {
            let (x, ty) = (copier.value(input), copier.old.ty(input));
            let b = &mut *copier.b;
            let x = b.freeze(x);
            let place = if step.shift == Op::Shl { u64::from(ty.bits()) - 8 } else { 0 };
            let entry = |byte: u64| (0..8).fold(byte << place, |x, _| step.applied(ty, x));
            let entries: Values = (0..256).map(|byte| b.constant(ty, entry(byte))).collect();
            let lowered = b.binary_const(Op::LShr, x, place);
            let byte = b.resize(lowered, Type::I8);
            let index = b.resize(byte, b.word());
            let mut result = load_entry(b, &entries, index);
            if ty != Type::I8 {
                let staying = b.binary_const(step.shift, x, 8);
                result = b.binary(Op::Xor, staying, result);
            }
            copier.supply(output, result);
        }
    }
}

impl Rewrite for Rewriter {
    const KEEPS_WRITES: bool = true;

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        self.build(copier, copier.old.block(n), n);
        copier.copy_node(n);
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        self.build(copier, block, NodeId::NONE);
        copier.copy_terminator(block, self);
    }
}
