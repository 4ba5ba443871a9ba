//! How short blocks of memory are filled and compared without a call.

use brine_backend_common::select::{BlockLimits, BlockMoves, Memory, Piece, Select, every_byte};
use brine_middle::{NodeId, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::{Address, AluOp, Inst, RegImm, Size, scalar_opcodes as opcodes};
use crate::registers::Reg;

const VECTOR_BYTES: u32 = 16;

impl<'a> BlockMoves<'a> for Selector<'a> {
    /// Half as much is done inline where size matters.
    fn block_limits(&self) -> BlockLimits {
        let halvings = u32::from(self.graph.function.opt_level.is_for_size());
        BlockLimits {
            widest_piece: if self.has(Feature::SoftFloat) { 8 } else { VECTOR_BYTES },
            copy_pieces: 8 >> halvings,
            fill_pieces: 16 >> halvings,
            scalar_fill_bytes: 0,
            compare_bytes: 32 >> halvings,
            allows_misaligned: true,
        }
    }

    fn fill_pieces(&mut self, to: NodeId, byte: NodeId, pieces: &[Piece]) {
        let (to, ones) = (self.address(to), every_byte(Type::I64));
        let constant = self.graph.as_const(byte);
        let word = constant.is_none().then(|| {
            let byte = self.zero_extended(byte);
            self.imul_constant(Size::B64, byte, ones)
        });
        let mut vector = None;
        for &(offset, bytes) in pieces {
            let address = to.plus(offset);
            if bytes == VECTOR_BYTES {
                let src = *vector.get_or_insert_with(|| self.repeated_byte(constant, word));
                self.store_register(bytes, address, src);
            } else {
                let size = Size::within(bytes.into());
                let src = match word {
                    Some(word) => RegImm::Reg(word),
                    None => self.constant_operand(size, constant.unwrap_or(0) * ones),
                };
                self.emit(Inst::Store { size, address, src });
            }
        }
    }

    fn differing_bits(&mut self, bytes: u32, a: Address, b: Address) -> Reg {
        let size = Size::within(bytes.into());
        let lhs = self.load_integer(size, a);
        if size >= Size::B32 {
            return self.alu(AluOp::Xor, size, lhs, b);
        }
        let rhs = self.load_integer(size, b);
        self.alu(AluOp::Xor, Size::B32, lhs, rhs)
    }

    fn either_bits(&mut self, a: Reg, b: Reg) -> Reg {
        self.alu(AluOp::Or, Size::B64, a, b)
    }
}

impl Selector<'_> {
    /// A vector full of the byte `constant`, or else of the byte that fills `word`.
    fn repeated_byte(&mut self, constant: Option<u64>, word: Option<Reg>) -> Reg {
        let dst = self.vector(VECTOR_BYTES);
        match (constant, word) {
            (_, Some(word)) => {
                let half = self.unary(&opcodes::MOVE_TO_VECTOR[1], dst, word);
                self.binary(&opcodes::PUNPCKLQDQ, half, half)
            }
            (Some(byte @ 1..), _) => {
                let address = self.pooled(&[byte as u8; VECTOR_BYTES as usize]);
                self.load_vector(dst, address)
            }
            _ => {
                self.emit(Inst::ZeroVector { dst });
                dst
            }
        }
    }
}
