//! Loads and stores, and the copying, filling and comparing of short blocks without a call.

use brine_backend_common::select::patterns::{compared_length, pieces};
use brine_backend_common::select::wide_load::{self, WideLoad};
use brine_middle::{Helper, NodeId, Op, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::features::Feature;
use crate::inst::{
    Address, AluOp, Inst, Length, Opcode, RegImm, ShiftOp, Size, TableInst,
    scalar_opcodes as opcodes,
};
use crate::registers::{Reg, X86Reg};

/// The longest blocks, in bytes, that are handled inline.
const COPY_LIMIT: u64 = 128;
const FILL_LIMIT: u64 = 256;
const COMPARE_LIMIT: u64 = 32;

const VECTOR_BYTES: u32 = 16;

/// The load and the store that move all that matters of a vector register.
pub fn vector_moves(bytes: u32) -> (&'static Opcode, &'static Opcode) {
    match bytes {
        ..=4 => (&opcodes::LOAD_FLOAT[0], &opcodes::STORE_FLOAT[0]),
        5..=8 => (&opcodes::LOAD_FLOAT[1], &opcodes::STORE_FLOAT[1]),
        _ => (&opcodes::MOVUPS, &opcodes::MOVUPS_STORE),
    }
}

impl Selector<'_> {
    /// Loads a scalar, or a vector that fills its register.
    pub fn load(&mut self, ty: Type, address: Address) -> Reg {
        if ty.is_int() {
            return self.load_integer(Size::within(ty.bytes().into()), address);
        }
        if ty.is_float() && ty.bits() == 16 {
            let bits = self.load_integer(Size::B16, address);
            return self.move_to_vector(ty, bits);
        }
        let dst = self.register_for(ty);
        self.load_vector(dst, address)
    }

    pub(super) fn load_vector(&mut self, dst: Reg, address: Address) -> Reg {
        self.unary(vector_moves(dst.bytes()).0, dst, address)
    }

    /// The value of the Or `node`, if one load can stand in for the loads of its pieces.
    pub(super) fn wide_load(&mut self, node: NodeId) -> Option<Reg> {
        let WideLoad { address, bytes, is_big_endian } = wide_load::find(self, node)?;
        let (size, address) = (Size::within(bytes.into()), self.address(address));
        let src = self.load_integer(size, address);
        Some(match size {
            _ if !is_big_endian => src,
            Size::B16 => {
                let swapped = self.shift(ShiftOp::Rol, size, src, 8);
                self.limit_bits(swapped, 16);
                swapped
            }
            _ => self.compute(|dst| Inst::ByteSwap { size, dst, src }),
        })
    }

    /// Stores the first `bytes` of a register.
    pub fn store_register(&mut self, bytes: u32, address: Address, src: Reg) {
        if src.is_general() || bytes < 4 {
            let src = if src.is_general() { src } else { self.move_to_general(Type::I32, src) };
            return self.emit(Inst::Store {
                size: Size::within(bytes.into()),
                address,
                src: src.into(),
            });
        }
        let inst: TableInst = self.table(vector_moves(bytes).1, Length::holding(bytes), address);
        self.emit(Inst::Table(inst.first(src)));
    }

    pub(super) fn store_node(&mut self, node: NodeId) {
        let graph = self.graph;
        let (target, value) = (graph.input(node, 1), graph.input(node, 2));
        let is_plain = matches!(graph.op(node), Op::Store(_));
        if is_plain && graph.op(value) == Op::Undef {
            return;
        }
        let address = self.address(target);
        match self.as_update(target, value).filter(|_| is_plain) {
            Some((op, operand)) => {
                let (size, src) = (self.size(value), self.reg_imm(operand));
                self.emit(Inst::AluToMemory { op, size, locked: false, address, src });
            }
            None => self.store(address, value),
        }
    }

    /// Stores the scalar `value`.
    pub(super) fn store(&mut self, address: Address, mut value: NodeId) {
        let graph = self.graph;
        let bytes = graph.ty(value).bytes();
        if graph.op(value) == Op::Bitcast && !graph.ty(graph.input(value, 0)).is_vector() {
            value = graph.input(value, 0);
        }
        match graph.as_const(value) {
            Some(bits) if bytes <= 8 => {
                let size = Size::within(bytes.into());
                let src = self.constant_operand(size, bits);
                self.emit(Inst::Store { size, address, src });
            }
            _ => {
                let src = self.reg(value);
                self.store_register(bytes, address, src);
            }
        }
    }

    /// Matches `value` as an operation on what `target` holds, and returns its other operand.
    fn as_update(&self, target: NodeId, value: NodeId) -> Option<(AluOp, NodeId)> {
        let graph = self.graph;
        let op = match graph.op(value) {
            Op::Add | Op::Offset => AluOp::Add,
            Op::Sub => AluOp::Sub,
            Op::And => AluOp::And,
            Op::Or => AluOp::Or,
            Op::Xor => AluOp::Xor,
            _ => return None,
        };
        let (a, b) = graph.operands(value);
        let is_old = |node| self.is_foldable_load(node) && graph.input(node, 1) == target;
        let operand =
            if is_old(a) { b } else { (op.is_commutative() && is_old(b)).then_some(a)? };
        (graph.use_count(value) == 1).then_some((op, operand))
    }

    pub(super) fn volatile_load(&mut self, node: NodeId, ty: Type) {
        let address = self.address(self.graph.input(node, 1));
        let result = if ty.bytes() <= 8 {
            let size = Size::within(ty.bytes().into());
            let bits = self.compute(|dst| Inst::OrderedLoad { size, dst, address });
            if ty.is_int() { bits } else { self.move_to_vector(ty, bits) }
        } else {
            let dst = self.register_for(ty);
            let inst = self.table(&opcodes::MOVUPS, Length::L128, address);
            self.emit(Inst::OrderedTable(inst.dst(dst)));
            dst
        };
        self.define_result(node, 0, result);
    }

    pub(super) fn prefetch(&mut self, node: NodeId, locality: u8) {
        use opcodes::{PREFETCHNTA, PREFETCHT0, PREFETCHT1, PREFETCHT2};
        let opcode = [&PREFETCHNTA, &PREFETCHT2, &PREFETCHT1, &PREFETCHT0][usize::from(locality)];
        let address = self.address(self.graph.input(node, 1));
        self.emit(Inst::Table(self.table(opcode, Length::L128, address)));
    }

    /// The length `node`, if it is a constant within `limit`. Less is done inline to save space.
    fn short_length(&self, node: NodeId, limit: u64) -> Option<u64> {
        let for_size = self.graph.function.opt_level.is_for_size();
        let halvings = u32::from(for_size) + u32::from(self.has(Feature::SoftFloat));
        self.graph.as_const(node).filter(|&length| length <= limit >> halvings)
    }

    pub(super) fn copy_node(&mut self, node: NodeId) {
        let graph = self.graph;
        let (to, from, length) = (graph.input(node, 1), graph.input(node, 2), graph.input(node, 3));
        let may_overlap = matches!(graph.op(node), Op::Move(_));
        if let Some(length) = self.short_length(length, COPY_LIMIT) {
            let (to, from) = (self.address(to), self.address(from));
            return self.copy_inline(to, from, length, may_overlap);
        }
        let arguments = [self.reg(to), self.reg(from), self.zero_extended(length)];
        let helper = if may_overlap { Helper::Memmove } else { Helper::Memcpy };
        self.call_helper(helper, &arguments, None);
    }

    /// Copies an argument that is passed by value.
    pub(super) fn copy_argument(&mut self, to: Address, from: NodeId, length: u64) {
        if length <= COPY_LIMIT {
            let from = self.address(from);
            return self.copy_inline(to, from, length, false);
        }
        let arguments = [self.lea(Size::B64, to), self.reg(from), self.constant(length)];
        self.call_helper(Helper::Memcpy, &arguments, None);
    }

    fn widest_piece(&self) -> u32 {
        if self.has(Feature::SoftFloat) { 8 } else { VECTOR_BYTES }
    }

    fn copy_inline(&mut self, to: Address, from: Address, length: u64, may_overlap: bool) {
        let pieces: SmallVec<[_; 8]> = pieces(length, self.widest_piece()).collect();
        for group in pieces.chunks(if may_overlap { pieces.len().max(1) } else { 4 }) {
            let mut loaded = SmallVec::<[Reg; 8]>::new();
            for &(offset, size) in group {
                let ty = Type::int(size * 8).unwrap_or(Type::F128);
                loaded.push(self.load(ty, from.plus(offset)));
            }
            for (&(offset, size), src) in group.iter().zip(loaded) {
                self.store_register(size, to.plus(offset), src);
            }
        }
    }

    pub(super) fn fill_node(&mut self, node: NodeId) {
        const EVERY_BYTE: u64 = 0x0101_0101_0101_0101;
        let graph = self.graph;
        let (to, byte, length) = (graph.input(node, 1), graph.input(node, 2), graph.input(node, 3));
        let Some(length) = self.short_length(length, FILL_LIMIT) else {
            let arguments = [self.reg(to), self.zero_extended(byte), self.zero_extended(length)];
            return self.call_helper(Helper::Memset, &arguments, None);
        };
        let to = self.address(to);
        let constant = graph.as_const(byte);
        let word = constant.is_none().then(|| {
            let byte = self.zero_extended(byte);
            self.imul_constant(Size::B64, byte, EVERY_BYTE)
        });
        let mut vector = None;
        for (offset, bytes) in pieces(length, self.widest_piece()) {
            let address = to.plus(offset);
            if bytes == VECTOR_BYTES {
                let src = *vector.get_or_insert_with(|| self.repeated_byte(constant, word));
                self.store_register(bytes, address, src);
            } else {
                let size = Size::within(bytes.into());
                let src = match word {
                    Some(word) => RegImm::Reg(word),
                    None => self.constant_operand(size, constant.unwrap_or(0) * EVERY_BYTE),
                };
                self.emit(Inst::Store { size, address, src });
            }
        }
    }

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

    /// The length of a call that compares a few bytes only to learn whether they are equal.
    pub(super) fn inline_comparison_length(&self, call: NodeId) -> Option<u64> {
        let limit = COMPARE_LIMIT >> u32::from(self.graph.function.opt_level.is_for_size());
        let length = self.uses(call).is_only_tested.then(|| compared_length(self.graph, call))?;
        length.filter(|&length| length <= limit)
    }

    /// Whether `node` is the result of such a call. Its register is zero or not as a whole.
    pub(super) fn is_inline_difference(&self, node: NodeId) -> bool {
        self.graph.op(node) == Op::Result(0)
            && self.inline_comparison_length(self.graph.input(node, 0)).is_some()
    }

    pub(super) fn compare_inline(&mut self, call: NodeId, length: u64) {
        let arguments = self.graph.arguments(call);
        let (a, b) = (self.address(arguments[0]), self.address(arguments[1]));
        let mut all = None;
        for (offset, bytes) in pieces(length, 8) {
            let size = Size::within(bytes.into());
            let lhs = self.load_integer(size, a.plus(offset));
            let difference = if size >= Size::B32 {
                self.alu(AluOp::Xor, size, lhs, b.plus(offset))
            } else {
                let rhs = self.load_integer(size, b.plus(offset));
                self.alu(AluOp::Xor, Size::B32, lhs, rhs)
            };
            all =
                Some(all.map_or(difference, |all| self.alu(AluOp::Or, Size::B64, all, difference)));
        }
        let all = all.unwrap_or_else(|| self.constant(0));
        self.define_result(call, 0, all);
    }
}
