//! Expands each allocated instruction into real ones, choosing among equivalent forms now that its
//! registers are known.

use brine_backend_common::emit::{Assemble, Emit};
use brine_backend_common::regalloc::Loc;
use brine_middle::Helper;

use super::Emitter;
use crate::Symbol;
use crate::inst::{
    Address, AluOp, AtomicUpdate, Base, BitOp, Cond, Encoding, Form, Inst, Length, Opcode, RegImm,
    RegMem, ShiftOp, Signedness, Size, Source, TableInst, UnaryOp, scalar_opcodes as opcodes,
};
use crate::registers::{Reg, X86Reg};

impl Emitter<'_> {
    pub(super) fn expand(&mut self, inst: Inst, locs: &[Loc], flags_are_live: bool) {
        let a = &mut self.assembler;
        match inst {
            Inst::PassesWideVector => self.passes_wide_vector = true,
            Inst::Constant { dst, value: 0 } if !flags_are_live => {
                a.alu(AluOp::Xor, Size::B32, dst, dst);
            }
            Inst::Constant { dst, value } => a.mov_constant(dst, value),
            Inst::ZeroVector { dst } => self.zero_vector(dst),
            Inst::Undefined { .. } => {}
            Inst::ZeroExtend { from, dst, src } => self.zero_extend(from, dst, src),
            Inst::OrderedLoad { size, dst, address } => self.zero_extend(size, dst, address.into()),
            Inst::SignExtend { from, to, dst, src } => {
                a.extend(Signedness::Signed, from, to, dst, src)
            }
            Inst::Store { size, address, src } => a.mov(size, address, src),
            Inst::Lea { size, dst, address } => self.lea(size, dst, address),

            Inst::Alu { op: AluOp::Add, size, dst, lhs, rhs } => {
                self.add(size, dst, lhs, rhs, flags_are_live);
            }
            Inst::Alu { op, size, dst, rhs, .. } => a.alu(op, size, dst, rhs),
            Inst::AluToMemory { op, size, locked, address, src } => {
                if locked {
                    a.lock();
                }
                self.update(op, size, address.into(), src.into(), flags_are_live);
            }
            Inst::Unary { op, size, dst, .. } => a.unary(op, size, dst.into()),
            Inst::ByteSwap { size, dst, .. } => a.byte_swap(size, dst),
            Inst::Shift { op, size, dst, count, .. } => {
                a.shift(op, size, dst.into(), as_count(count))
            }
            Inst::DoubleShift { left, size, dst, fill, count, .. } => {
                a.double_shift(left, size, dst, fill, as_count(count));
            }
            Inst::ChangeBit { op, size, dst, bit, .. } => a.bit(op, size, dst.into(), bit),
            Inst::BitScan { reverse, size, dst, src, .. } => {
                let pair = if reverse { &opcodes::BSR } else { &opcodes::TZCNT };
                a.table(
                    &TableInst::new(
                        &pair[usize::from(size == Size::B64)],
                        Length::L128,
                        false,
                        src,
                    )
                    .dst(dst),
                );
            }
            Inst::Multiply { size, dst, rhs, .. } => a.multiply(size, dst, rhs),
            Inst::MultiplyBy { size, dst, src, factor } => a.multiply_by(size, dst, src, factor),
            Inst::MultiplyWide { signedness: Signedness::Signed, size, rhs, .. } => {
                a.unary(UnaryOp::SignedMul, size, rhs);
            }
            Inst::MultiplyWide { size, rhs, .. } => a.unary(UnaryOp::Mul, size, rhs),
            Inst::Divide { signedness: Signedness::Signed, size, rhs, .. } => {
                a.spread_sign(size);
                a.unary(UnaryOp::SignedDiv, size, rhs.into());
            }
            Inst::Divide { size, rhs, .. } => {
                a.alu(AluOp::Xor, Size::B32, Reg::RDX, Reg::RDX);
                a.unary(UnaryOp::Div, size, rhs.into());
            }

            Inst::Compare { size, lhs: RegMem::Reg(reg), rhs: Source::Imm(0) } => {
                a.test(size, reg.into(), reg.into())
            }
            Inst::Compare { size, lhs, rhs } => a.alu(AluOp::Cmp, size, lhs, rhs),
            Inst::Test { size, lhs, rhs } => a.test(size, lhs, rhs),
            Inst::TestBit { size, src, bit } => a.bit(BitOp::Test, size, src.into(), bit),
            Inst::Set { cond, dst, .. } => a.set(cond, dst.into()),
            Inst::SpreadCarry { size, dst } => a.alu(AluOp::Sbb, size, dst, dst),
            Inst::Select { cond, size, dst, if_true, if_false } => {
                let (cond, moved, kept) = oriented(cond, dst, if_true, if_false);
                if kept != dst {
                    a.mov(size, dst, kept);
                }
                a.cmov(cond, size, dst, moved.into());
            }
            Inst::SelectVector { cond, length, dst, if_true, if_false } => {
                let (cond, moved, kept) = oriented(cond, dst, if_true, if_false);
                let done = a.new_label();
                self.move_vector(length, dst, kept);
                self.assembler.jump_if(cond.negated(), done);
                self.move_vector(length, dst, moved);
                self.assembler.bind(done);
            }
            Inst::UnsignedToFloat { is_double, has_avx, dst, src, temporary } => {
                self.unsigned_to_float(is_double, has_avx, dst, src, temporary);
            }

            Inst::Table(table) | Inst::OrderedTable(table) => self.table(table),
            Inst::Bytes { text, bytes, .. } => a.raw(text, bytes),

            Inst::Exchange { add: false, size, old, address, .. } => {
                a.exchange(size, address.into(), old)
            }
            Inst::Exchange { add: true, size, old, address, .. } => {
                a.lock();
                a.exchange_add(size, address, old);
            }
            Inst::CompareExchange { size, address, new, .. } => {
                a.lock();
                a.compare_exchange(size, address, new);
            }
            Inst::CompareExchangePair { address, retry } => {
                let again = a.here();
                a.lock();
                a.compare_exchange_pair(Address::at(address, 0));
                if retry {
                    a.jump_if(Cond::NotEqual, again);
                }
            }
            Inst::AtomicUpdate { op, size, temp, address, src, .. } => {
                self.atomic_update(op, size, temp, address, src);
            }

            Inst::ThreadLocalCall { symbol, has_descriptor: true, .. } => {
                a.mov(Size::B64, Reg::RDI, Address::new(Base::Got(symbol)));
                a.call_indirect(Address::at(Reg::RDI, 0).into());
            }
            Inst::ThreadLocalCall { symbol, .. } => {
                a.call_for_thread_local(symbol, Symbol::Helper(Helper::TlsGetAddr));
            }
            Inst::Control(control) => self.control(control, locs),
        }
    }

    pub(super) fn start(&self, opcode: &'static Opcode, length: Length, rm: RegMem) -> TableInst {
        TableInst::new(opcode, length, self.has_avx, rm)
    }

    pub(super) fn move_vector(&mut self, length: Length, dst: Reg, src: Reg) {
        if dst != src {
            self.assembler.table(&self.start(&opcodes::MOVAPS, length, src.into()).dst(dst));
        }
    }

    fn zero_vector(&mut self, dst: Reg) {
        self.assembler
            .table(&self.start(&opcodes::XORPS, Length::L128, dst.into()).dst(dst).first(dst));
    }

    fn table(&mut self, mut inst: TableInst) {
        if inst.is_copy() && inst.dst.map(RegMem::Reg) == Some(inst.rm) {
            return;
        }
        // The source of a copy may have become a spill slot, which is aligned to 16 bytes at most.
        if inst.is_copy() && inst.length > Length::L128 && matches!(inst.rm, RegMem::Mem(_)) {
            inst.opcode = &opcodes::MOVUPS;
        }
        if let (Form::ScalarUnary, Some(dst), None) = (inst.opcode.form, inst.dst, inst.first) {
            match inst.rm {
                RegMem::Reg(src) if src == dst => {}
                RegMem::Reg(src) if !src.is_general() && inst.encoding != Encoding::Legacy => {
                    inst.first = Some(src);
                }
                _ => self.zero_vector(dst),
            }
        }
        self.assembler.table(&inst);
    }

    /// A large value is halved and doubled. The bit that drops out is kept, to round correctly.
    fn unsigned_to_float(&mut self, is_double: bool, has_avx: bool, dst: Reg, src: Reg, half: Reg) {
        let pair = if is_double { &opcodes::CVTSI2SD } else { &opcodes::CVTSI2SS };
        let convert = |src: Reg| TableInst::new(&pair[1], Length::L128, has_avx, src).dst(dst);
        let (even, done) = (self.assembler.new_label(), self.assembler.new_label());
        self.table(convert(src));
        let a = &mut self.assembler;
        a.test(Size::B64, src.into(), src.into());
        a.jump_if(Cond::NoSign, done);
        a.mov(Size::B64, half, src);
        a.shift(ShiftOp::Shr, Size::B64, half.into(), Some(1));
        a.jump_if(Cond::AboveOrEqual, even);
        a.alu(AluOp::Or, Size::B64, half, 1);
        a.bind(even);
        self.table(convert(half));
        let add = TableInst::new(&opcodes::ADD[usize::from(is_double)], Length::L128, has_avx, dst);
        self.table(add.dst(dst).first(dst));
        self.assembler.bind(done);
    }

    fn zero_extend(&mut self, from: Size, dst: Reg, src: RegMem) {
        match from {
            Size::B64 => self.assembler.mov(from, dst, src),
            _ => self.assembler.extend(Signedness::Unsigned, from, Size::B32, dst, src),
        }
    }

    fn lea(&mut self, size: Size, dst: Reg, address: Address) {
        if address == Address::at(Reg::RSP, 0) {
            self.assembler.mov(size, dst, Reg::RSP);
        } else {
            self.assembler.lea(size, dst, address);
        }
    }

    /// An addition whose result may be in any register.
    fn add(&mut self, size: Size, dst: Reg, lhs: Reg, rhs: Source, flags_are_live: bool) {
        let rhs = match rhs {
            _ if dst == lhs => rhs,
            Source::Reg(rhs) if rhs == dst => lhs.into(),
            Source::Reg(rhs) if !flags_are_live => {
                // As a base, rbp and r13 need a displacement.
                let (base, index) = if lhs.number() & 7 == 5 { (rhs, lhs) } else { (lhs, rhs) };
                return self.assembler.lea(size, dst, Address::indexed(base, index, 0));
            }
            Source::Imm(rhs) if !flags_are_live => {
                return self.assembler.lea(size, dst, Address::at(lhs, rhs));
            }
            // Memory is a spill slot here, so its address does not involve `dst`.
            _ => {
                self.assembler.mov(size, dst, lhs);
                rhs
            }
        };
        self.update(AluOp::Add, size, dst.into(), rhs, flags_are_live);
    }

    /// `op dst, src`, or a shorter equivalent that sets other flags.
    fn update(&mut self, op: AluOp, size: Size, dst: RegMem, src: Source, flags_are_live: bool) {
        match (op, src) {
            (AluOp::Add | AluOp::Sub, Source::Imm(step @ (1 | -1))) if !flags_are_live => {
                self.assembler.step((op == AluOp::Add) == (step == 1), size, dst);
            }
            (AluOp::Add, Source::Imm(128)) if !flags_are_live => {
                self.assembler.alu(AluOp::Sub, size, dst, -128);
            }
            _ => self.assembler.alu(op, size, dst, src),
        }
    }

    /// Leaves the old value in `rax`.
    fn atomic_update(
        &mut self,
        op: AtomicUpdate,
        size: Size,
        temp: Reg,
        address: Address,
        src: Reg,
    ) {
        self.zero_extend(size, Reg::RAX, address.into());
        let (a, wide) = (&mut self.assembler, size.widened());
        let again = a.here();
        a.mov(wide, temp, Reg::RAX);
        match op {
            AtomicUpdate::Alu(op) => a.alu(op, wide, temp, src),
            AtomicUpdate::Nand => {
                a.alu(AluOp::And, wide, temp, src);
                a.unary(UnaryOp::Not, wide, temp.into());
            }
            AtomicUpdate::KeepIf(cond) => {
                a.alu(AluOp::Cmp, size, temp, src);
                a.cmov(cond.negated(), wide, temp, src.into());
            }
        }
        a.lock();
        a.compare_exchange(size, address, temp);
        a.jump_if(Cond::NotEqual, again);
    }
}

/// The count of a shift, or `None` for `cl`.
fn as_count(count: RegImm) -> Option<u8> {
    match count {
        RegImm::Imm(count) => Some(count as u8),
        RegImm::Reg(_) => None,
    }
}

/// A selection as a condition, the value to move in if it holds, and the value to start from,
/// which is the one that `dst` holds already if there is such.
fn oriented(cond: Cond, dst: Reg, if_true: Reg, if_false: Reg) -> (Cond, Reg, Reg) {
    if dst == if_true { (cond.negated(), if_false, if_true) } else { (cond, if_true, if_false) }
}
