//! The assembler: real instructions over physical registers in, bytes out.
//!
//! This file holds the parts that all instructions share (prefixes, ModRM, SIB and displacement;
//! Intel SDM volume 2, chapter 2). Each method that encodes an instruction also prints it, when a
//! listing is wanted, in a syntax that the GNU assembler accepts; the tests rely on that.

mod integer;
mod jumps;
mod listing;
mod table;
#[cfg(test)]
mod tests;

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{CodeBuffer, SYMBOL_PLACEHOLDER};
use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::x86_64::{GOT_LOAD, TLS_INITIAL_EXEC, TLS_LOCAL_EXEC};

use crate::Symbol;
use crate::inst::{Address, Base, Map, Prefix, RegMem, Size};
use crate::registers::{Reg, X86Reg};

/// Encodes one function. Its buffer has placeholders where jumps and padding will go.
pub struct Assembler {
    buffer: CodeBuffer,
    elastics: Vec<jumps::Elastic>,
}

deref_to_field!(Assembler, buffer: CodeBuffer);

/// An instruction with a ModRM byte, in the encoding that has neither VEX nor EVEX.
#[derive(Clone, Copy)]
struct Legacy {
    prefix: Prefix,
    map: Map,
    opcode: u8,
    /// Decides on the operand-size prefix and on `REX.W`.
    size: Size,
    /// Whether each field names a byte register, which needs REX to mean `spl` to `dil`.
    byte_reg: bool,
    byte_rm: bool,
    /// How many bytes of immediate follow; `rip` points past them.
    immediate_bytes: u32,
}

impl Legacy {
    fn new(map: Map, opcode: u8, size: Size) -> Legacy {
        let prefix = Prefix::None;
        Legacy { prefix, map, opcode, size, byte_reg: false, byte_rm: false, immediate_bytes: 0 }
    }

    /// One of a pair of opcodes, of which `byte_opcode` works on bytes and the next on the rest.
    fn sized(map: Map, byte_opcode: u8, size: Size) -> Legacy {
        let is_byte = size == Size::B8;
        let plain = Legacy::new(map, byte_opcode + u8::from(!is_byte), size);
        Legacy { byte_reg: is_byte, byte_rm: is_byte, ..plain }
    }

    /// The `reg` field holds a part of the opcode.
    fn group(self) -> Legacy {
        Legacy { byte_reg: false, ..self }
    }

    fn followed_by(self, immediate_bytes: u32) -> Legacy {
        Legacy { immediate_bytes, ..self }
    }
}

impl Assembler {
    pub fn new(buffer: CodeBuffer) -> Assembler {
        Assembler { buffer, elastics: Vec::new() }
    }

    /// Appends four bytes for the linker to fill, with an ELF relocation of this type.
    fn fixup(&mut self, kind: RelocationKind, symbol: Symbol, addend: i64) {
        self.relocate(kind, symbol, addend);
        self.immediate(0, 4);
    }

    fn immediate(&mut self, value: i64, bytes: u32) {
        self.bytes.extend_from_slice(&value.to_le_bytes()[..bytes as usize]);
    }

    fn legacy(&mut self, form: Legacy, reg: u8, rm: RegMem) {
        self.segment(rm);
        if form.size == Size::B16 {
            self.bytes.push(0x66);
        }
        match form.prefix {
            Prefix::None => {}
            Prefix::P66 => self.bytes.push(0x66),
            Prefix::PF3 => self.bytes.push(0xF3),
            Prefix::PF2 => self.bytes.push(0xF2),
        }
        let rex = u8::from(form.size == Size::B64) << 3 | (reg >> 3 & 1) << 2 | extension_bits(rm);
        let has_rex = rex != 0
            || (form.byte_reg && reg >= 4)
            || (form.byte_rm && matches!(rm, RegMem::Reg(rm) if rm.number() >= 4));
        if has_rex {
            self.bytes.push(0x40 | rex);
        }
        match form.map {
            Map::Primary => {}
            Map::M0F => self.bytes.push(0x0F),
            Map::M0F38 => self.bytes.extend([0x0F, 0x38]),
            Map::M0F3A => self.bytes.extend([0x0F, 0x3A]),
            Map::M5 | Map::M6 => unreachable!("these maps exist only under EVEX"),
        }
        self.bytes.push(form.opcode);
        self.modrm(reg, rm, Tail { immediate_bytes: form.immediate_bytes, scale: 1, has_rex });
    }

    /// An instruction that has its register in the opcode's low bits.
    fn short_form(&mut self, wide: bool, opcode: &[u8], reg: Reg) {
        let rex = u8::from(wide) << 3 | reg.number() >> 3;
        if rex != 0 {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.extend_from_slice(opcode);
        *self.bytes.last_mut().expect("an opcode has a byte") += reg.number() & 7;
    }

    fn segment(&mut self, rm: RegMem) {
        if let RegMem::Mem(Address { base: Base::Thread | Base::ThreadLocal(_), .. }) = rm {
            self.bytes.push(0x64);
        }
    }

    fn modrm(&mut self, reg: u8, rm: RegMem, tail: Tail) {
        let reg = (reg & 7) << 3;
        let address = match rm {
            RegMem::Reg(rm) => return self.bytes.push(0xC0 | reg | rm.number() & 7),
            RegMem::Mem(address) => address,
        };
        let offset = i64::from(address.offset);
        let (kind, symbol) = match address.base {
            Base::Reg(base) => return self.based(reg, base, address, tail.scale),
            Base::Zero | Base::Thread => {
                self.bytes.extend([reg | USES_SIB, sib(address, NO_BASE)]);
                return self.immediate(offset, 4);
            }
            Base::ThreadLocal(symbol) => {
                self.bytes.extend([reg | USES_SIB, sib(address, NO_BASE)]);
                return self.fixup(TLS_LOCAL_EXEC, symbol, offset);
            }
            Base::ThreadLocalFrom(base, symbol) => {
                self.base_and_index(0x80 | reg, base, address);
                return self.fixup(TLS_LOCAL_EXEC, symbol, offset);
            }
            Base::Symbol(symbol) => (RelocationKind::RELATIVE_32, symbol),
            // The linker may rewrite the instruction, and must know whether it has a REX prefix.
            Base::Got(symbol) if tail.has_rex => (GOT_LOAD, symbol),
            Base::Got(symbol) => (RelocationKind::GOT_32, symbol),
            Base::GotThreadOffset(symbol) => (TLS_INITIAL_EXEC, symbol),
            Base::Slots | Base::Spills | Base::Incoming => {
                unreachable!("emission resolves frame addresses")
            }
        };
        assert!(address.index.is_none(), "an address relative to rip has no index");
        self.bytes.push(reg | NO_BASE);
        self.fixup(kind, symbol, offset - 4 - i64::from(tail.immediate_bytes));
    }

    fn based(&mut self, reg: u8, base: Reg, address: Address, scale: i32) {
        let offset = address.offset;
        // Without a displacement, the numbers of rbp and r13 would mean "no base".
        if offset == 0 && base.number() & 7 != NO_BASE {
            self.base_and_index(reg, base, address);
        } else if offset & (scale - 1) == 0 && i8::try_from(offset / scale).is_ok() {
            self.base_and_index(0x40 | reg, base, address);
            self.immediate((offset / scale).into(), 1);
        } else {
            self.base_and_index(0x80 | reg, base, address);
            self.immediate(offset.into(), 4);
        }
    }

    fn base_and_index(&mut self, mode_and_reg: u8, base: Reg, address: Address) {
        let base = base.number() & 7;
        if address.index.is_some() || base == USES_SIB {
            self.bytes.extend([mode_and_reg | USES_SIB, sib(address, base)]);
        } else {
            self.bytes.push(mode_and_reg | base);
        }
    }
}

/// The `rm` value that announces a SIB byte, and the index value that means "no index".
const USES_SIB: u8 = 4;
/// The `rm` or base value that means "a 32-bit displacement and no base register".
const NO_BASE: u8 = 5;

/// What the encoding of a memory operand must know about the rest of its instruction.
#[derive(Clone, Copy)]
struct Tail {
    immediate_bytes: u32,
    /// What a one-byte displacement is multiplied by. More than one only under EVEX.
    scale: i32,
    has_rex: bool,
}

fn sib(address: Address, base: u8) -> u8 {
    match address.index {
        Some(index) => {
            assert_ne!(index, Reg::RSP, "rsp cannot be an index");
            address.shift << 6 | (index.number() & 7) << 3 | base
        }
        None => USES_SIB << 3 | base,
    }
}

/// The `X` and `B` bits, in REX's positions.
fn extension_bits(rm: RegMem) -> u8 {
    let high = |reg: Reg| reg.number() >> 3 & 1;
    match rm {
        RegMem::Reg(reg) => high(reg),
        RegMem::Mem(address) => {
            let base = match address.base {
                Base::Reg(base) | Base::ThreadLocalFrom(base, _) => high(base),
                _ => 0,
            };
            address.index.map_or(0, high) << 1 | base
        }
    }
}
