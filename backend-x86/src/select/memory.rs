//! Loads and stores.

use brine_backend_common::select::wide_load::{self, WideLoad};
use brine_backend_common::select::{Area, Memory, Select};
use brine_middle::{NodeId, Op, Type};

use super::Selector;
use crate::inst::{
    Address, AluOp, Base, Inst, Length, Opcode, ShiftOp, Size, TableInst, scalar_opcodes as opcodes,
};
use crate::registers::{Reg, X86Reg};

/// The load and the store that move all that matters of a vector register.
pub fn vector_moves(bytes: u32) -> (&'static Opcode, &'static Opcode) {
    match bytes {
        ..=4 => (&opcodes::LOAD_FLOAT[0], &opcodes::STORE_FLOAT[0]),
        5..=8 => (&opcodes::LOAD_FLOAT[1], &opcodes::STORE_FLOAT[1]),
        _ => (&opcodes::MOVUPS, &opcodes::MOVUPS_STORE),
    }
}

impl<'a> Memory<'a> for Selector<'a> {
    type Address = Address;

    fn address_in(area: Area, offset: i32) -> Address {
        match area {
            Area::Incoming => Address::new(Base::Incoming).plus(offset),
            Area::At(base) => Address::at(base, offset),
        }
    }

    fn displaced(address: Address, bytes: i32) -> Address {
        address.plus(bytes)
    }

    fn block_address(&mut self, node: NodeId) -> Address {
        self.address(node)
    }

    fn address_in_register(&mut self, address: Address) -> Reg {
        self.lea(Size::B64, address)
    }

    fn load(&mut self, ty: Type, address: Address) -> Reg {
        if ty.is_int() {
            return self.load_integer(Size::within(ty.bytes().into()), address);
        }
        if ty.is_float() && ty.bits() == 16 {
            let bits = self.load_integer(Size::B16, address);
            return self.move_to_vector(ty.bytes(), bits);
        }
        let dst = self.register_for(ty);
        self.load_vector(dst, address)
    }

    fn store_register(&mut self, bytes: u32, address: Address, src: Reg) {
        if src.is_general() || bytes < 4 {
            let src = if src.is_general() { src } else { self.move_to_general(4, src) };
            return self.emit(Inst::Store {
                size: Size::within(bytes.into()),
                address,
                src: src.into(),
            });
        }
        let inst: TableInst = self.table(vector_moves(bytes).1, Length::holding(bytes), address);
        self.emit(Inst::Table(inst.first(src)));
    }
}

impl Selector<'_> {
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
            if ty.is_int() { bits } else { self.move_to_vector(ty.bytes(), bits) }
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
}
