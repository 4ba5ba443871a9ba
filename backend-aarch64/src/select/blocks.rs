//! Copying, filling and comparing blocks of memory. Short ones need no call.

use brine_backend_common::select::Select;
use brine_backend_common::select::division::Arithmetic;
use brine_backend_common::select::patterns::{compared_length, pieces};
use brine_middle::{Align, Helper, NodeId, Op, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::features::Feature;
use crate::inst::{AccessMode, AluOp, Shape, Size, opcodes};
use crate::registers::{Reg, ZERO};

/// The most accesses to a block that stand in for a call, and the most where size matters. Two
/// neighbours usually become one instruction.
const PIECE_LIMIT: usize = 16;
const PIECE_LIMIT_FOR_SIZE: usize = 6;
const COMPARE_LIMIT: u64 = 32;

/// Offsets and sizes.
type Pieces = SmallVec<[(i64, u32); PIECE_LIMIT]>;

fn piece_type(bytes: u32) -> Type {
    Type::int(8 * bytes).unwrap_or(Type::F128)
}

impl Selector<'_> {
    /// The accesses that cover a block, none wider than `widest`, unless they would be too many.
    fn cover(&self, length: NodeId, widest: u32) -> Option<Pieces> {
        let widest = if self.has(Feature::Neon) { widest } else { widest.min(8) };
        let limit = if self.graph.function.opt_level.is_for_size() {
            PIECE_LIMIT_FOR_SIZE
        } else {
            PIECE_LIMIT
        };
        let length = self
            .graph
            .as_const(length)
            .filter(|&length| length <= limit as u64 * u64::from(widest))?;
        if !self.has(Feature::StrictAlign) {
            return Some(
                pieces(length, widest).map(|(offset, size)| (offset.into(), size)).collect(),
            );
        }
        let (mut all, mut done) = (Pieces::new(), 0);
        while done < length {
            let size = widest.min(1 << (length - done).ilog2());
            all.push((done as i64, size));
            done += u64::from(size);
        }
        (all.len() <= limit).then_some(all)
    }

    pub(super) fn copy_node(&mut self, node: NodeId, align: Align) {
        let graph = self.graph;
        let [to, from, length] = [1, 2, 3].map(|position| graph.input(node, position));
        let may_overlap = matches!(graph.op(node), Op::Move(_));
        let widest = self.widest_access(to, align).min(self.widest_access(from, align));
        let Some(pieces) = self.cover(length, widest) else {
            let arguments = [self.reg(to), self.reg(from), self.zero_extended(length)];
            return self.call_helper(
                if may_overlap { Helper::Memmove } else { Helper::Memcpy },
                &arguments,
            );
        };
        let (to, from) = (self.block_address(to), self.block_address(from));
        for group in pieces.chunks(if may_overlap { PIECE_LIMIT + 1 } else { 4 }) {
            let load = |&(offset, size): &_| {
                self.load(AccessMode::Plain, piece_type(size), from.plus(offset))
            };
            let loaded: SmallVec<[Reg; 4]> = group.iter().map(load).collect();
            for (&(offset, size), src) in group.iter().zip(loaded) {
                self.store(AccessMode::Plain, size, src, to.plus(offset));
            }
        }
    }

    pub(super) fn fill_node(&mut self, node: NodeId, align: Align) {
        const EVERY_BYTE: u64 = u64::MAX / 0xFF;
        let graph = self.graph;
        let [to, byte, length] = [1, 2, 3].map(|position| graph.input(node, position));
        // Up to here, pairs of general registers do as well as vectors, which must be made first.
        let is_short = graph.as_const(length).is_some_and(|length| length <= 48);
        let widest = self.widest_access(to, align).min(if is_short { 8 } else { 16 });
        let Some(pieces) = self.cover(length, widest) else {
            let arguments = [self.reg(to), self.reg(byte), self.zero_extended(length)];
            return self.call_helper(Helper::Memset, &arguments);
        };
        let word = match graph.as_const(byte) {
            Some(0) => ZERO,
            Some(byte) => self.constant(byte * EVERY_BYTE),
            None => {
                let byte = self.zero_extended(byte);
                self.product(64, byte, EVERY_BYTE)
            }
        };
        let (to, mut vector) = (self.block_address(to), None);
        for (offset, size) in pieces {
            // As a constant, it could be moved to before a call, which would lose its upper half.
            let mut repeat = || self.operate(&opcodes::DUP_GENERAL, Shape::vector(8, 16), &[word]);
            let src = if size == 16 { *vector.get_or_insert_with(&mut repeat) } else { word };
            self.store(AccessMode::Plain, size, src, to.plus(offset));
        }
    }

    /// The length of a call that compares a few bytes only to learn whether they are equal.
    pub(super) fn inline_comparison_length(&self, call: NodeId) -> Option<u64> {
        let limit = match self.graph.function.opt_level.is_for_size() {
            _ if self.has(Feature::StrictAlign) => 1,
            true => 8,
            false => COMPARE_LIMIT,
        };
        compared_length(self.graph, call)
            .filter(|&length| length <= limit && self.uses(call).is_only_tested)
    }

    /// Whether `node` is the result of such a call.
    pub(super) fn is_inline_difference(&self, node: NodeId) -> bool {
        self.graph.op(node) == Op::Result(0)
            && self.inline_comparison_length(self.graph.input(node, 0)).is_some()
    }

    pub(super) fn compare_inline(&mut self, call: NodeId, length: u64) {
        let blocks =
            [0, 1].map(|position| self.block_address(self.graph.arguments(call)[position]));
        let mut all = None;
        for (offset, size) in pieces(length, 8) {
            let [a, b] = blocks.map(|block| {
                self.load(AccessMode::Plain, piece_type(size), block.plus(offset.into()))
            });
            let difference = self.alu(AluOp::Eor, Size::X, a, b);
            all =
                Some(all.map_or(difference, |all| self.alu(AluOp::Orr, Size::X, all, difference)));
        }
        let all = all.unwrap_or_else(|| self.constant(0));
        self.define_result(call, 0, all);
    }
}
