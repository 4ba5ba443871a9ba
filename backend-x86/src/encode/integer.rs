//! Encodings of the integer and control instructions, each in its shortest form.

use super::listing::{Sized, Unsized};
use super::{Assembler, Legacy, SYMBOL_PLACEHOLDER};
use crate::Symbol;
use crate::inst::Map::{M0F, Primary};
use crate::inst::{
    Address, AluOp, BitOp, Cond, RegImm, RegMem, ShiftOp, Signedness, Size, Source, UnaryOp,
};
use crate::registers::{Reg, X86Reg};
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::x86_64::TLS_GENERAL_DYNAMIC;

impl Assembler {
    /// `mov dst, src`. At most one of the two is memory.
    pub fn mov(&mut self, size: Size, dst: impl Into<RegMem>, src: impl Into<Source>) {
        let (dst, src) = (dst.into(), src.into());
        self.list_two("mov", size, dst, src);
        match (dst, src) {
            (_, Source::Reg(src)) => {
                self.legacy(Legacy::sized(Primary, 0x88, size), src.number(), dst);
            }
            (_, Source::Imm(value)) => {
                self.with_full_immediate(Legacy::sized(Primary, 0xC6, size), 0, dst, value);
            }
            (RegMem::Reg(dst), Source::Mem(src)) => {
                self.legacy(Legacy::sized(Primary, 0x8A, size), dst.number(), src.into());
            }
            (RegMem::Mem(_), Source::Mem(_)) => unreachable!("two memory operands"),
        }
    }

    /// Sets all of `dst` and leaves the flags alone.
    pub fn mov_constant(&mut self, dst: Reg, value: u64) {
        if let Ok(value) = u32::try_from(value) {
            self.list(|| format!("mov {}, {value}", Sized(Size::B32, dst.into())));
            self.short_form(false, &[0xB8], dst);
            self.immediate(value.into(), 4);
        } else if let Some(value) = Size::B64.immediate(value) {
            self.mov(Size::B64, dst, value);
        } else {
            self.list(|| format!("movabs {}, {value:#x}", Sized(Size::B64, dst.into())));
            self.short_form(true, &[0xB8], dst);
            self.immediate(value as i64, 8);
        }
    }

    /// Widens `src` from `from` to `to`, which is 32 or 64 bits.
    pub fn extend(&mut self, signedness: Signedness, from: Size, to: Size, dst: Reg, src: RegMem) {
        let (mnemonic, form) = match (signedness, from) {
            (Signedness::Unsigned, Size::B32) => return self.mov(Size::B32, dst, src),
            (Signedness::Unsigned, Size::B8) => ("movzx", Legacy::new(M0F, 0xB6, Size::B32)),
            (Signedness::Unsigned, Size::B16) => ("movzx", Legacy::new(M0F, 0xB7, Size::B32)),
            (Signedness::Signed, Size::B8) => ("movsx", Legacy::new(M0F, 0xBE, to)),
            (Signedness::Signed, Size::B16) => ("movsx", Legacy::new(M0F, 0xBF, to)),
            (Signedness::Signed, Size::B32) => ("movsxd", Legacy::new(Primary, 0x63, Size::B64)),
            (_, Size::B64) => unreachable!("nothing is wider than 64 bits"),
        };
        self.list(|| {
            format!("{mnemonic} {}, {}", Sized(form.size, dst.into()), Sized(from, src.into()))
        });
        self.legacy(Legacy { byte_rm: from == Size::B8, ..form }, dst.number(), src);
    }

    pub fn lea(&mut self, size: Size, dst: Reg, address: Address) {
        self.list(|| format!("lea {}, {}", Sized(size, dst.into()), Unsized(address)));
        self.legacy(Legacy::new(Primary, 0x8D, size), dst.number(), address.into());
    }

    /// `op dst, src`. At most one of the two is memory.
    pub fn alu(&mut self, op: AluOp, size: Size, dst: impl Into<RegMem>, src: impl Into<Source>) {
        let (dst, src) = (dst.into(), src.into());
        let code = op as u8;
        let mnemonic = ["add", "or", "adc", "sbb", "and", "sub", "xor", "cmp"][code as usize];
        self.list_two(mnemonic, size, dst, src);
        match (dst, src) {
            (_, Source::Reg(src)) => {
                self.legacy(Legacy::sized(Primary, code << 3, size), src.number(), dst);
            }
            (_, Source::Imm(value)) if size != Size::B8 && i8::try_from(value).is_ok() => {
                self.with_byte(Legacy::new(Primary, 0x83, size), code, dst, value as u8);
            }
            (RegMem::Reg(Reg::RAX), Source::Imm(value)) => {
                self.accumulator_form(code << 3 | 4, size, value);
            }
            (_, Source::Imm(value)) => {
                self.with_full_immediate(Legacy::sized(Primary, 0x80, size), code, dst, value);
            }
            (RegMem::Reg(dst), Source::Mem(src)) => {
                self.legacy(Legacy::sized(Primary, code << 3 | 2, size), dst.number(), src.into());
            }
            (RegMem::Mem(_), Source::Mem(_)) => unreachable!("two memory operands"),
        }
    }

    /// `inc` or `dec`, which leave the carry alone.
    pub fn step(&mut self, up: bool, size: Size, dst: RegMem) {
        self.list(|| format!("{} {}", if up { "inc" } else { "dec" }, Sized(size, dst.into())));
        self.legacy(Legacy::sized(Primary, 0xFE, size).group(), u8::from(!up), dst);
    }

    pub fn test(&mut self, size: Size, lhs: RegMem, rhs: RegImm) {
        self.list_two("test", size, lhs, rhs.into());
        match (lhs, rhs) {
            (_, RegImm::Reg(rhs)) => {
                self.legacy(Legacy::sized(Primary, 0x84, size), rhs.number(), lhs);
            }
            (RegMem::Reg(Reg::RAX), RegImm::Imm(value)) => self.accumulator_form(0xA8, size, value),
            (_, RegImm::Imm(value)) => {
                self.with_full_immediate(Legacy::sized(Primary, 0xF6, size), 0, lhs, value);
            }
        }
    }

    pub fn bit(&mut self, op: BitOp, size: Size, target: RegMem, bit: RegImm) {
        let position = op as u8 - BitOp::Test as u8;
        self.list_two(["bt", "bts", "btr", "btc"][position as usize], size, target, bit.into());
        match bit {
            RegImm::Reg(bit) => {
                self.legacy(Legacy::new(M0F, 0xA3 + 8 * position, size), bit.number(), target);
            }
            RegImm::Imm(bit) => {
                self.with_byte(Legacy::new(M0F, 0xBA, size), op as u8, target, bit as u8);
            }
        }
    }

    pub fn unary(&mut self, op: UnaryOp, size: Size, operand: RegMem) {
        let mnemonic = ["not", "neg", "mul", "imul", "div", "idiv"][op as usize - 2];
        self.list(|| format!("{mnemonic} {}", Sized(size, operand.into())));
        self.legacy(Legacy::sized(Primary, 0xF6, size).group(), op as u8, operand);
    }

    /// `dst *= src`, for 16 bits and more.
    pub fn multiply(&mut self, size: Size, dst: Reg, src: RegMem) {
        self.list_two("imul", size, dst.into(), src.into());
        self.legacy(Legacy::new(M0F, 0xAF, size), dst.number(), src);
    }

    /// `dst = src * factor`, for 16 bits and more.
    pub fn multiply_by(&mut self, size: Size, dst: Reg, src: RegMem, factor: i32) {
        self.list(|| {
            format!("imul {}, {}, {factor}", Sized(size, dst.into()), Sized(size, src.into()))
        });
        if i8::try_from(factor).is_ok() {
            self.with_byte(Legacy::new(Primary, 0x6B, size), dst.number(), src, factor as u8);
        } else {
            self.with_full_immediate(Legacy::new(Primary, 0x69, size), dst.number(), src, factor);
        }
    }

    /// Fills `rdx` with the sign of `rax`, for 32 or 64 bits.
    pub fn spread_sign(&mut self, size: Size) {
        match size {
            Size::B64 => self.raw("cqo", &[0x48, 0x99]),
            _ => self.raw("cdq", &[0x99]),
        }
    }

    /// Shifts by `count`, or by `cl` if there is none.
    pub fn shift(&mut self, op: ShiftOp, size: Size, dst: RegMem, count: Option<u8>) {
        let mnemonic = ["rol", "ror", "rcl", "rcr", "shl", "shr", "sal", "sar"][op as usize];
        self.list(|| format!("{mnemonic} {}, {}", Sized(size, dst.into()), count_text(count)));
        let form = |opcode| Legacy::sized(Primary, opcode, size).group();
        match count {
            None => self.legacy(form(0xD2), op as u8, dst),
            Some(1) => self.legacy(form(0xD0), op as u8, dst),
            Some(count) => self.with_byte(form(0xC0), op as u8, dst, count),
        }
    }

    /// `shld` or `shrd`, by `count` or else by `cl`.
    pub fn double_shift(&mut self, left: bool, size: Size, dst: Reg, fill: Reg, count: Option<u8>) {
        let (mnemonic, opcode) = if left { ("shld", 0xA4) } else { ("shrd", 0xAC) };
        self.list(|| {
            let (dst, fill) = (Sized(size, dst.into()), Sized(size, fill.into()));
            format!("{mnemonic} {dst}, {fill}, {}", count_text(count))
        });
        match count {
            None => self.legacy(Legacy::new(M0F, opcode + 1, size), fill.number(), dst.into()),
            Some(count) => {
                self.with_byte(Legacy::new(M0F, opcode, size), fill.number(), dst.into(), count);
            }
        }
    }

    /// For 32 or 64 bits.
    pub fn byte_swap(&mut self, size: Size, reg: Reg) {
        self.list(|| format!("bswap {}", Sized(size, reg.into())));
        self.short_form(size == Size::B64, &[0x0F, 0xC8], reg);
    }

    pub fn set(&mut self, cond: Cond, dst: RegMem) {
        self.list(|| format!("set{} {}", cond.suffix(), Sized(Size::B8, dst.into())));
        let form = Legacy::new(M0F, 0x90 + cond as u8, Size::B8);
        self.legacy(Legacy { byte_rm: true, ..form }, 0, dst);
    }

    pub fn cmov(&mut self, cond: Cond, size: Size, dst: Reg, src: RegMem) {
        self.list(|| {
            format!(
                "cmov{} {}, {}",
                cond.suffix(),
                Sized(size, dst.into()),
                Sized(size, src.into())
            )
        });
        self.legacy(Legacy::new(M0F, 0x40 + cond as u8, size), dst.number(), src);
    }

    /// Makes the next instruction atomic.
    pub fn lock(&mut self) {
        self.raw("lock", &[0xF0]);
    }

    pub fn exchange(&mut self, size: Size, target: RegMem, reg: Reg) {
        self.list_two("xchg", size, target, reg.into());
        self.legacy(Legacy::sized(Primary, 0x86, size), reg.number(), target);
    }

    pub fn exchange_add(&mut self, size: Size, address: Address, reg: Reg) {
        self.list_two("xadd", size, address.into(), reg.into());
        self.legacy(Legacy::sized(M0F, 0xC0, size), reg.number(), address.into());
    }

    pub fn compare_exchange(&mut self, size: Size, address: Address, new: Reg) {
        self.list_two("cmpxchg", size, address.into(), new.into());
        self.legacy(Legacy::sized(M0F, 0xB0, size), new.number(), address.into());
    }

    pub fn compare_exchange_pair(&mut self, address: Address) {
        self.list(|| format!("cmpxchg16b {}", Unsized(address)));
        self.legacy(Legacy::new(M0F, 0xC7, Size::B64), 1, address.into());
    }

    pub fn push(&mut self, reg: Reg) {
        self.list(|| format!("push {}", Sized(Size::B64, reg.into())));
        self.short_form(false, &[0x50], reg);
    }

    pub fn pop(&mut self, reg: Reg) {
        self.list(|| format!("pop {}", Sized(Size::B64, reg.into())));
        self.short_form(false, &[0x58], reg);
    }

    pub fn call(&mut self, symbol: Symbol) {
        self.list(|| format!("call {}", SYMBOL_PLACEHOLDER));
        self.bytes.push(0xE8);
        self.fixup(RelocationKind::CALLEE_32, symbol, -4);
    }

    pub fn jump_to_symbol(&mut self, symbol: Symbol) {
        self.list(|| format!("jmp {}", SYMBOL_PLACEHOLDER));
        self.bytes.push(0xE9);
        self.fixup(RelocationKind::CALLEE_32, symbol, -4);
    }

    pub fn call_indirect(&mut self, target: RegMem) {
        self.list(|| format!("call {}", Sized(Size::B64, target.into())));
        self.legacy(Legacy::new(Primary, 0xFF, Size::B32), 2, target);
    }

    pub fn jump_indirect(&mut self, target: RegMem) {
        self.list(|| format!("jmp {}", Sized(Size::B64, target.into())));
        self.legacy(Legacy::new(Primary, 0xFF, Size::B32), 4, target);
    }

    /// Leaves the address of a thread local in `rax`. Linkers recognise these exact bytes, padding
    /// prefixes included ("ELF Handling For Thread-Local Storage", section 4.1.6).
    pub fn call_for_thread_local(&mut self, symbol: Symbol, tls_get_addr: Symbol) {
        self.list(|| format!("data16 lea rdi, [rip + {}@tlsgd]", SYMBOL_PLACEHOLDER));
        self.bytes.extend([0x66, 0x48, 0x8D, 0x3D]);
        self.fixup(TLS_GENERAL_DYNAMIC, symbol, -4);
        self.bytes.extend([0x66, 0x66, 0x48]);
        self.call(tls_get_addr);
    }

    pub fn zero_upper_halves(&mut self) {
        self.raw("vzeroupper", &[0xC5, 0xF8, 0x77]);
    }

    fn list_two(&mut self, mnemonic: &str, size: Size, first: RegMem, second: Source) {
        self.list(|| format!("{mnemonic} {}, {}", Sized(size, first.into()), Sized(size, second)));
    }

    fn with_byte(&mut self, form: Legacy, reg: u8, rm: RegMem, byte: u8) {
        self.legacy(form.group().followed_by(1), reg, rm);
        self.bytes.push(byte);
    }

    fn with_full_immediate(&mut self, form: Legacy, reg: u8, rm: RegMem, value: i32) {
        let bytes = form.size.bytes().min(4);
        self.legacy(form.group().followed_by(bytes), reg, rm);
        self.immediate(value.into(), bytes);
    }

    /// The form without a ModRM byte that `rax` has for an immediate operand.
    fn accumulator_form(&mut self, byte_opcode: u8, size: Size, value: i32) {
        match size {
            Size::B8 => self.bytes.push(byte_opcode),
            Size::B16 => self.bytes.extend([0x66, byte_opcode + 1]),
            Size::B32 => self.bytes.push(byte_opcode + 1),
            Size::B64 => self.bytes.extend([0x48, byte_opcode + 1]),
        }
        self.immediate(value.into(), size.bytes().min(4));
    }
}

fn count_text(count: Option<u8>) -> String {
    count.map_or_else(|| "cl".to_owned(), |count| count.to_string())
}
