//! Arithmetic, logic, bitfields, constants and the addresses of symbols.

use super::immediates::{self, Modified};
use super::{Assembler, Reference, field, keyword};
use crate::inst::{AluOp, Extend, Field, Fill, Operand, Size};
use crate::registers::{Reg, SCRATCH, STACK, ZERO, name};

/// The ways to set 16 bits of a register, numbered as encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wide {
    Movn = 0,
    Movz = 2,
    Movk = 3,
}

impl Assembler {
    pub fn alu(&mut self, op: AluOp, size: Size, dst: Reg, lhs: Reg, rhs: impl Into<Operand>) {
        self.alu_with_flags(op, size, false, dst, lhs, rhs.into());
    }

    pub fn compare(&mut self, size: Size, lhs: Reg, rhs: impl Into<Operand>) {
        self.alu_with_flags(AluOp::Sub, size, true, ZERO, lhs, rhs.into());
    }

    pub fn alu_with_flags(
        &mut self,
        op: AluOp,
        size: Size,
        sets_flags: bool,
        dst: Reg,
        lhs: Reg,
        rhs: Operand,
    ) {
        use AluOp::*;
        let opc = match op {
            Add | Sub => u32::from(op == Sub) << 1 | u32::from(sets_flags),
            And | Bic => 3 * u32::from(sets_flags),
            Orr | Orn => 1,
            Eor | Eon => 2,
        };
        let operand = match rhs {
            Operand::Imm(value) if op.is_arithmetic() => {
                0x1100_0000 | immediates::arithmetic(value).expect("the immediate fits") << 10
            }
            Operand::Imm(value) => {
                0x1200_0000 | immediates::logical(size, value).expect("the immediate fits") << 10
            }
            Operand::Shifted(reg, shift, count) => {
                let kind = u32::from(op.is_arithmetic()) << 24
                    | u32::from(matches!(op, Bic | Orn | Eon)) << 21;
                0x0A00_0000 | kind | (shift as u32) << 22 | field(reg, 16) | u32::from(count) << 10
            }
            Operand::Extended(reg, extend, count) => {
                0x0B20_0000 | field(reg, 16) | (extend as u32) << 13 | u32::from(count) << 10
            }
        };
        self.put((size as u32) << 31 | opc << 29 | operand | field(lhs, 5) | field(dst, 0), || {
            let [dst, lhs] = [dst, lhs].map(|reg| name(reg, size.bytes()));
            let rhs = match rhs {
                Operand::Imm(value) => format!("#{:#x}", value & size.mask()),
                Operand::Shifted(reg, _, 0) => name(reg, size.bytes()),
                Operand::Shifted(reg, shift, count) => {
                    format!("{}, {} #{count}", name(reg, size.bytes()), keyword(shift))
                }
                Operand::Extended(reg, extend, count) => {
                    let reg = name(reg, if extend == Extend::Uxtx { 8 } else { 4 });
                    format!("{reg}, {} #{count}", keyword(extend))
                }
            };
            match (op, sets_flags, lhs.ends_with("zr")) {
                (Orr, _, true) if !rhs.contains('#') => format!("mov {dst}, {rhs}"),
                (Sub, true, _) if dst.ends_with("zr") => format!("cmp {lhs}, {rhs}"),
                _ => format!(
                    "{}{} {dst}, {lhs}, {rhs}",
                    keyword(op),
                    if sets_flags { "s" } else { "" }
                ),
            }
        });
    }

    /// Copies 64 bits between general registers, the stack pointer included.
    pub fn mov(&mut self, dst: Reg, src: Reg) {
        match dst == STACK || src == STACK {
            true => self.alu(AluOp::Add, Size::X, dst, src, Operand::Imm(0)),
            false => self.alu(AluOp::Orr, Size::X, dst, ZERO, src),
        }
    }

    /// `dst = src + offset`, where either may be the stack pointer. It may use the scratch register.
    pub fn add_constant(&mut self, dst: Reg, mut src: Reg, offset: i64) {
        let (op, size) = (if offset < 0 { AluOp::Sub } else { AluOp::Add }, offset.unsigned_abs());
        if size >> 24 != 0 {
            self.constant(SCRATCH, size);
            return self.alu(op, Size::X, dst, src, Operand::Extended(SCRATCH, Extend::Uxtx, 0));
        }
        for part in [size & !0xFFF, size & 0xFFF].into_iter().filter(|&part| part != 0) {
            self.alu(op, Size::X, dst, src, Operand::Imm(part));
            src = dst;
        }
        if src != dst {
            self.mov(dst, src);
        }
    }

    pub fn constant(&mut self, dst: Reg, value: u64) {
        let size = if value >> 32 == 0 { Size::W } else { Size::X };
        let parts = || (0..size.bits()).step_by(16).map(|at| (at, (value >> at) as u16));
        let others = |filler| parts().filter(move |&(_, part)| part != filler);
        let (mut kind, filler) = match others(0xFFFF).count() < others(0).count() {
            true => (Wide::Movn, 0xFFFF),
            false => (Wide::Movz, 0),
        };
        if others(filler).count() > 1 && immediates::logical(size, value).is_some() {
            return self.alu(AluOp::Orr, size, dst, ZERO, Operand::Imm(value));
        }
        if others(filler).count() == 4 && value.rotate_left(32) == value {
            self.constant(dst, value >> 32);
            return self.alu(
                AluOp::Orr,
                size,
                dst,
                dst,
                Operand::Shifted(dst, crate::inst::Shift::Lsl, 32),
            );
        }
        let first = others(filler).next().unwrap_or((0, filler));
        for (at, part) in [first].into_iter().chain(others(filler).skip(1)) {
            let part = if kind == Wide::Movn { !part } else { part };
            self.put(wide(kind, size, dst, at) | u32::from(part) << 5, || {
                format!("{} {}, #{part:#x}, lsl #{at}", keyword(kind), name(dst, size.bytes()))
            });
            kind = Wide::Movk;
        }
    }

    /// Sets the 16 bits at position `at` to a part of an address. Those at 0 must come first.
    pub fn address_part(&mut self, dst: Reg, at: u32, part: Reference) {
        let kind = if at == 0 { Wide::Movz } else { Wide::Movk };
        self.refer(part);
        self.put(wide(kind, Size::X, dst, at), || {
            format!("{} {}, #{part}", keyword(kind), name(dst, 8))
        });
    }

    /// `adrp` if `of_page`, and else `adr`.
    pub fn relative_address(&mut self, of_page: bool, dst: Reg, target: Reference) {
        self.refer(target);
        self.put(0x1000_0000 | u32::from(of_page) << 31 | field(dst, 0), || {
            format!("{} {}, {target}", if of_page { "adrp" } else { "adr" }, name(dst, 8))
        });
    }

    /// Adds 12 bits that the linker knows, shifted left by 12 if `is_high`.
    pub fn add_reference(&mut self, is_high: bool, dst: Reg, src: Reg, part: Reference) {
        self.refer(part);
        self.put(0x9100_0000 | u32::from(is_high) << 22 | field(src, 5) | field(dst, 0), || {
            format!("add {}, {}, {part}", name(dst, 8), name(src, 8))
        });
    }

    pub fn bitfield(&mut self, fill: Fill, size: Size, dst: Reg, src: Reg, moved: Field) {
        let [from, to, width] = [moved.from, moved.to, moved.width].map(u32::from);
        let (immr, imms) = (from.wrapping_sub(to) & (size.bits() - 1), from + width - 1);
        let kind = 0x1300_0000 | (size as u32 * 0x8040_0000) | (fill as u32) << 29;
        self.put(kind | immr << 16 | imms << 10 | field(src, 5) | field(dst, 0), || {
            let mnemonics =
                if to == 0 { ["sbfx", "bfxil", "ubfx"] } else { ["sbfiz", "bfi", "ubfiz"] };
            let [dst, src] = [dst, src].map(|reg| name(reg, size.bytes()));
            format!("{} {dst}, {src}, #{}, #{width}", mnemonics[fill as usize], from + to)
        });
    }

    /// Fills a vector register with `bits`, which are a [`Modified`] immediate.
    pub fn pattern(&mut self, dst: Reg, bits: u64) {
        let Modified { op, mode, byte } = Modified::of(bits).expect("the immediate fits");
        let fields = u32::from(op) << 29 | u32::from(byte >> 5) << 16 | u32::from(byte & 31) << 5;
        self.put(0x4F00_0400 | fields | mode << 12 | field(dst, 0), || {
            let (dst, mnemonic) = (dst.number(), if op { "mvni" } else { "movi" });
            match (mode, op) {
                (15, true) => format!("fmov v{dst}.2d, #{:?}", f64::from_bits(bits)),
                (15, false) => format!("fmov v{dst}.4s, #{:?}", f32::from_bits(bits as u32)),
                (14, true) => format!("movi v{dst}.2d, #{bits:#x}"),
                (14, false) => format!("movi v{dst}.16b, #{byte:#x}"),
                (8.., _) => format!("{mnemonic} v{dst}.8h, #{byte:#x}, lsl #{}", 4 * (mode - 8)),
                _ => format!("{mnemonic} v{dst}.4s, #{byte:#x}, lsl #{}", 4 * mode),
            }
        });
    }
}

fn wide(kind: Wide, size: Size, dst: Reg, at: u32) -> u32 {
    0x1280_0000 | (size as u32) << 31 | (kind as u32) << 29 | (at / 16) << 21 | field(dst, 0)
}
