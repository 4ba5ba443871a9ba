//! How short blocks of memory are filled and compared without a call.

use brine_backend_common::select::division::Arithmetic;
use brine_backend_common::select::{BlockLimits, BlockMoves, Memory, Piece, Select, every_byte};
use brine_middle::{Align, NodeId, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::{Address, AluOp, Shape, Size, opcodes};
use crate::registers::{Reg, ZERO};

impl<'a> BlockMoves<'a> for Selector<'a> {
    fn block_limits(&self) -> BlockLimits {
        let is_strict = self.has(Feature::StrictAlign);
        // Two neighbouring pieces usually become one instruction.
        let (pieces, compare_bytes) =
            if self.graph.function.opt_level.is_for_size() { (6, 8) } else { (16, 32) };
        BlockLimits {
            widest_piece: if self.has(Feature::Neon) { 16 } else { 8 },
            copy_pieces: pieces,
            fill_pieces: pieces,
            // Up to here, pairs of general registers do as well as vectors, which must be made first.
            scalar_fill_bytes: 48,
            compare_bytes: if is_strict { 1 } else { compare_bytes },
            allows_misaligned: !is_strict,
        }
    }

    fn widest_access(&self, node: NodeId, promised: Align) -> u32 {
        match self.has(Feature::StrictAlign) {
            true => self.alignment(node, promised).bytes().min(16) as u32,
            false => 16,
        }
    }

    fn fill_pieces(&mut self, to: NodeId, byte: NodeId, pieces: &[Piece]) {
        let word = match self.graph.as_const(byte) {
            Some(0) => ZERO,
            Some(byte) => self.constant(byte * every_byte(Type::I64)),
            None => {
                let byte = self.zero_extended(byte);
                self.product(64, byte, every_byte(Type::I64))
            }
        };
        let (to, mut vector) = (self.block_address(to), None);
        for &(offset, size) in pieces {
            // As a constant, it could be moved to before a call, which would lose its upper half.
            let mut repeat = || self.operate(&opcodes::DUP_GENERAL, Shape::vector(8, 16), &[word]);
            let src = if size == 16 { *vector.get_or_insert_with(&mut repeat) } else { word };
            self.store_register(size, to.plus(offset.into()), src);
        }
    }

    fn differing_bits(&mut self, bytes: u32, a: Address, b: Address) -> Reg {
        let ty = Type::int(8 * bytes).expect("a word at most");
        let [a, b] = [a, b].map(|address| self.load(ty, address));
        self.alu(AluOp::Eor, Size::X, a, b)
    }

    fn either_bits(&mut self, a: Reg, b: Reg) -> Reg {
        self.alu(AluOp::Orr, Size::X, a, b)
    }
}
