//! Loads, stores and block moves. Legalisation has split the plain accesses that may be misaligned.

use brine_backend_common::select::{
    Area, BlockLimits, BlockMoves, Memory, Piece, Select, every_byte,
};
use brine_middle::{Align, NodeId, Op, OptLevel, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::{Address, Base, Inst, Opcode};
use crate::registers::Reg;

/// No block that is moved inline is longer.
const LONGEST_BLOCK: i64 = 128;

impl Selector<'_> {
    /// Without a wish of its users, a load gives the form that [`usual_form`](super::values::usual_form)
    /// gives a constant.
    fn load_as(
        &mut self,
        ty: Type,
        is_signed: Option<bool>,
        is_volatile: bool,
        address: Address,
    ) -> Reg {
        let (bytes, is_general) = (ty.bytes(), ty.is_int() || ty.bytes() == 2);
        let opcode = Opcode::load(is_general, bytes, is_signed.unwrap_or(bytes >= 4));
        let dst = if is_general { self.general() } else { self.vector(bytes) };
        self.emit(Inst::Load { opcode, is_volatile, dst, address });
        self.in_class(ty.is_int(), bytes, dst)
    }

    pub(super) fn load_node(&mut self, node: NodeId) -> Reg {
        let (ty, uses) = (self.graph.ty(node), self.uses(node));
        let has_wish = uses.is_sign_extended != uses.is_zero_extended && ty.bits() < self.word;
        let address = self.address(self.graph.input(node, 1));
        self.load_as(ty, has_wish.then_some(uses.is_sign_extended), false, address)
    }

    pub(super) fn volatile_load(&mut self, node: NodeId, ty: Type) {
        let address = self.address(self.graph.input(node, 1));
        let value = self.load_as(ty, None, true, address);
        self.define_result(node, 0, value);
    }

    /// Selects any effect whose inputs are those of a Store.
    pub(super) fn store_node(&mut self, node: NodeId) {
        let graph = self.graph;
        let (target, value) = (graph.input(node, 1), graph.input(node, 2));
        let ty = graph.ty(value);
        let src = match graph.op(value) {
            Op::Undef if matches!(graph.op(node), Op::Store(_)) => return,
            Op::Const(bits) => self.integer_or_zero(ty.signed(bits)),
            Op::Bitcast => self.reg(graph.input(value, 0)),
            _ => self.reg(value),
        };
        let address = self.address(target);
        self.store_register(ty.bytes(), address, src);
    }
}

impl<'a> Memory<'a> for Selector<'a> {
    type Address = Address;

    fn address_in(area: Area, offset: i32) -> Address {
        match area {
            Area::Incoming => Address::new(Base::Incoming, offset.into()),
            Area::At(base) => Address::at(base, offset.into()),
        }
    }

    fn displaced(address: Address, bytes: i32) -> Address {
        address.plus(bytes.into())
    }

    fn block_address(&mut self, node: NodeId) -> Address {
        let in_frame = self.fixed_address(node).filter(|fixed| fixed.base == Base::Slots);
        in_frame.unwrap_or_else(|| self.based_address(node, LONGEST_BLOCK))
    }

    fn address_in_register(&mut self, address: Address) -> Reg {
        self.materialise(address)
    }

    fn load(&mut self, ty: Type, address: Address) -> Reg {
        self.load_as(ty, None, false, address)
    }

    fn store_register(&mut self, bytes: u32, address: Address, src: Reg) {
        let src = self.in_class(src.is_general() || bytes < 4, bytes, src);
        self.emit(Inst::Store { opcode: Opcode::store(src.is_general(), bytes), src, address });
    }
}

impl<'a> BlockMoves<'a> for Selector<'a> {
    fn block_limits(&self) -> BlockLimits {
        let (allows_misaligned, word) = (self.has(Feature::Unaligned), self.word / 8);
        // A call costs about as much space as six accesses.
        let (copy_pieces, fill_pieces) = match self.graph.function.opt_level {
            OptLevel::MinSize => (3, 4),
            OptLevel::Size => (4, 6),
            _ => (16, 16),
        };
        BlockLimits {
            widest_piece: word,
            copy_pieces,
            fill_pieces,
            scalar_fill_bytes: 0,
            compare_bytes: if allows_misaligned { 2 * u64::from(word) } else { 1 },
            allows_misaligned,
        }
    }

    fn widest_access(&self, node: NodeId, promised: Align) -> u32 {
        match self.has(Feature::Unaligned) {
            true => 8,
            false => self.alignment(node, promised).bytes().min(8) as u32,
        }
    }

    fn fill_pieces(&mut self, to: NodeId, byte: NodeId, pieces: &[Piece]) {
        let Some(widest) = pieces.iter().map(|piece| 8 * piece.1).max() else { return };
        let ty = Type::int(widest).expect("a word at most");
        let src = match self.graph.as_const(byte) {
            Some(byte) => self.integer_or_zero(ty.signed(byte * every_byte(ty))),
            None if widest == 8 => self.reg(byte),
            None => {
                let mut repeated = self.extended(byte, false);
                for width in [8, 16, 32].into_iter().filter(|&width| width < widest) {
                    let shifted = self.shift_by(Opcode::Slli, repeated, width);
                    repeated = self.binary(Opcode::Or, shifted, repeated);
                }
                repeated
            }
        };
        let to = self.block_address(to);
        for &(offset, size) in pieces {
            self.store_register(size, to.plus(offset.into()), src);
        }
    }

    fn differing_bits(&mut self, bytes: u32, a: Address, b: Address) -> Reg {
        let ty = Type::int(8 * bytes).expect("a word at most");
        let [a, b] = [a, b].map(|address| self.load(ty, address));
        self.binary(Opcode::Xor, a, b)
    }

    fn either_bits(&mut self, a: Reg, b: Reg) -> Reg {
        self.binary(Opcode::Or, a, b)
    }
}
