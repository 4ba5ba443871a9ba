//! Loads, stores and block moves. Legalisation has split the plain accesses that may be misaligned.

use brine_backend_common::machine::Role;
use brine_backend_common::select::{
    Area, BlockLimits, BlockMoves, Memory, Piece, Select, every_byte,
};
use brine_middle::{Align, NodeId, Op, OptLevel, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::{Address, AluOp, Base, Direction, Inst, Transfer};
use crate::registers::Reg;

/// A shorter copy is as good word by word.
const FEWEST_WORDS_AT_ONCE: u64 = 3;

impl Selector<'_> {
    fn transfer(&mut self, transfer: Transfer) {
        let address = self.within_reach(transfer.address, transfer.reg, transfer.bytes);
        self.emit(Inst::Transfer(Transfer { address, ..transfer }));
    }

    /// A 16-bit float goes through a general register.
    fn load_as(
        &mut self,
        ty: Type,
        direction: Direction,
        is_volatile: bool,
        address: Address,
    ) -> Reg {
        let bytes = ty.bytes();
        let dst = if bytes < 4 { self.general() } else { self.register_for(ty) };
        self.transfer(Transfer { is_volatile, ..Transfer::new(direction, bytes, dst, address) });
        if direction == Direction::LoadSigned {
            self.signed_bits.insert(dst, ty.bits());
        }
        self.in_class(ty.is_int(), bytes, dst)
    }

    pub(super) fn load_from(
        &mut self,
        ty: Type,
        pointer: NodeId,
        align: Align,
        wants_sign: bool,
    ) -> Reg {
        let address = self.address(pointer, self.alignment(pointer, align), ty.is_int());
        // Thumb-1 has signed loads only with an index.
        let is_signed = wants_sign && (self.is_thumb2 || address.index.is_some());
        self.load_as(
            ty,
            if is_signed { Direction::LoadSigned } else { Direction::Load },
            false,
            address,
        )
    }

    pub(super) fn load_node(&mut self, node: NodeId, align: Align) -> Reg {
        self.load_from(
            self.graph.ty(node),
            self.graph.input(node, 1),
            align,
            self.is_loaded_signed(node),
        )
    }

    pub(super) fn volatile_load(&mut self, node: NodeId, ty: Type) {
        let address =
            self.address(self.graph.input(node, 1), Align::new(ty.bytes().into()), ty.is_int());
        let value = self.load_as(ty, Direction::Load, true, address);
        self.define_result(node, 0, value);
    }

    /// Selects any effect whose inputs are those of a Store.
    pub(super) fn store_node(&mut self, node: NodeId, align: Align, is_volatile: bool) {
        let graph = self.graph;
        let (pointer, value) = (graph.input(node, 1), graph.input(node, 2));
        let (bytes, align) = (graph.ty(value).bytes(), self.alignment(pointer, align));
        let src = match graph.op(value) {
            Op::Undef if !is_volatile => return,
            Op::Const(bits) if bytes <= 4 => self.integer(bits as u32),
            Op::Bitcast if align.bytes() >= 4 => self.reg(graph.input(value, 0)),
            _ => self.reg(value),
        };
        let src = self.in_class(src.is_general() || bytes < 4, bytes, src);
        let address = self.address(pointer, align, src.is_general());
        self.transfer(Transfer {
            is_volatile,
            ..Transfer::new(Direction::Store, bytes, src, address)
        });
    }
}

impl<'a> Memory<'a> for Selector<'a> {
    type Address = Address;

    fn address_in(area: Area, offset: i32) -> Address {
        match area {
            Area::Incoming => Address::in_frame(Base::Incoming, offset),
            Area::At(base) if base.is_virtual() => Address::at(base, offset),
            Area::At(base) => Address::in_frame(Base::Reg(base), offset),
        }
    }

    fn displaced(address: Address, bytes: i32) -> Address {
        address.plus(bytes)
    }

    fn block_address(&mut self, node: NodeId) -> Address {
        let promised = match self.graph.op(self.current) {
            Op::Copy(align) | Op::Move(align) | Op::Fill(align) => align,
            _ => Align::BYTE,
        };
        self.based_address(node, self.alignment(node, promised))
    }

    fn address_in_register(&mut self, address: Address) -> Reg {
        self.materialise(address)
    }

    fn load(&mut self, ty: Type, address: Address) -> Reg {
        // An argument has a whole word, for which there is a 16-bit load.
        let is_widened = address.base == Base::Incoming && ty.is_int() && !self.is_thumb2;
        self.load_as(if is_widened { Type::I32 } else { ty }, Direction::Load, false, address)
    }

    fn store_register(&mut self, bytes: u32, address: Address, src: Reg) {
        let src = self.in_class(src.is_general() || bytes < 4, bytes, src);
        self.transfer(Transfer::new(Direction::Store, bytes, src, address));
    }
}

impl<'a> BlockMoves<'a> for Selector<'a> {
    fn block_limits(&self) -> BlockLimits {
        let allows_misaligned = !self.has(Feature::StrictAlign);
        // A call and its arguments take about as much space as five accesses.
        let (copy_pieces, fill_pieces) = match self.graph.function.opt_level {
            OptLevel::MinSize => (3, 4),
            OptLevel::Size => (4, 6),
            _ => (12, 16),
        };
        BlockLimits {
            widest_piece: 4,
            copy_pieces,
            fill_pieces,
            scalar_fill_bytes: 0,
            compare_bytes: if allows_misaligned { 8 } else { 1 },
            allows_misaligned,
        }
    }

    fn widest_access(&self, node: NodeId, promised: Align) -> u32 {
        if self.has(Feature::StrictAlign) {
            self.alignment(node, promised).bytes().min(4) as u32
        } else {
            4
        }
    }

    /// By `ldm` and `stm`.
    fn copy_at_once(&mut self, node: NodeId, promised: Align) -> bool {
        let [to, from, length] = [1, 2, 3].map(|position| self.graph.input(node, position));
        let at_once: u64 = if self.is_thumb2 { 4 } else { 3 };
        let most_words = if self.is_for_size() { 2 * at_once } else { 32 };
        let is_aligned = [to, from].iter().all(|&side| self.alignment(side, promised).bytes() >= 4);
        let fits = |length: &u64| {
            length.is_multiple_of(4) && (FEWEST_WORDS_AT_ONCE..=most_words).contains(&(length / 4))
        };
        let Some(length) = self.graph.as_const(length).filter(|it| fits(it) && is_aligned) else {
            return false;
        };
        let (words, sides) = (length / 4, [self.reg(to), self.reg(from)]);
        if sides[0] != sides[1] {
            sides.into_iter().for_each(|side| self.add_operand(side, Role::Read));
            let passed = (0..words.div_ceil(words.div_ceil(at_once))).map(|_| Role::WriteEarly);
            for role in [Role::Overwrite(0), Role::Overwrite(1)].into_iter().chain(passed) {
                let reg = self.general();
                self.add_operand(reg, role);
            }
            self.emit(Inst::CopyWords(words as u8));
        }
        true
    }

    fn fill_pieces(&mut self, to: NodeId, byte: NodeId, pieces: &[Piece]) {
        let Some(widest) = pieces.iter().map(|piece| 8 * piece.1).max() else { return };
        let ones = every_byte(Type::int(widest).expect("a word at most")) as u32;
        let src = match self.graph.as_const(byte) {
            Some(byte) => self.integer(byte as u32 * ones),
            None if widest == 8 => self.reg(byte),
            None => {
                let byte = self.extended(byte, false);
                self.alu_constant(AluOp::Mul, byte, ones)
            }
        };
        let to = self.block_address(to);
        pieces.iter().for_each(|&(offset, size)| self.store_register(size, to.plus(offset), src));
    }

    fn differing_bits(&mut self, bytes: u32, a: Address, b: Address) -> Reg {
        let ty = Type::int(8 * bytes).expect("a word at most");
        let [a, b] = [a, b].map(|address| self.load(ty, address));
        self.alu(AluOp::Eor, a, b)
    }

    fn either_bits(&mut self, a: Reg, b: Reg) -> Reg {
        self.alu(AluOp::Orr, a, b)
    }
}
