//! Encodes the table-driven instructions under their three schemes: legacy, VEX and EVEX.

use super::listing::table_text;
use super::{Assembler, Legacy, Tail, extension_bits};
use crate::inst::{Encoding, Form, Map, RegMem, Size, TableInst};
use crate::registers::Reg;

/// The operands of an instruction, by where they are encoded.
struct Fields {
    reg: u8,
    vvvv: u8,
    immediate: Option<u8>,
}

impl Assembler {
    /// Encodes `inst` as it stands: operands that its encoding ties must be the same register.
    pub fn table(&mut self, inst: &TableInst) {
        self.list(|| table_text(inst));
        let fields = fields(inst);
        let immediate_bytes = u32::from(fields.immediate.is_some());
        let opcode = inst.opcode;
        let scale = match inst.encoding {
            Encoding::Legacy => {
                let size = if opcode.w { Size::B64 } else { Size::B32 };
                let form = Legacy::new(opcode.map, opcode.byte, size).followed_by(immediate_bytes);
                let byte_rm =
                    inst.rm_bytes() == 1 && matches!(inst.rm, RegMem::Reg(rm) if rm.is_general());
                self.legacy(Legacy { prefix: opcode.prefix, byte_rm, ..form }, fields.reg, inst.rm);
                return self.bytes.extend(fields.immediate);
            }
            Encoding::Vex => {
                self.vex_prefix(inst, &fields);
                1
            }
            Encoding::Evex => {
                self.evex_prefix(inst, &fields);
                inst.rm_bytes() as i32
            }
        };
        self.bytes.push(opcode.byte);
        self.modrm(fields.reg, inst.rm, Tail { immediate_bytes, scale, has_rex: false });
        self.bytes.extend(fields.immediate);
    }

    fn vex_prefix(&mut self, inst: &TableInst, fields: &Fields) {
        let opcode = inst.opcode;
        self.segment(inst.rm);
        let rxb = (fields.reg >> 3 & 1) << 2 | extension_bits(inst.rm);
        let last = (!fields.vvvv & 15) << 3 | (inst.length as u8) << 2 | opcode.prefix as u8;
        if rxb & 3 == 0 && opcode.map == Map::M0F && !opcode.w {
            self.bytes.extend([0xC5, (!rxb & 4) << 5 | last]);
        } else {
            let w = u8::from(opcode.w) << 7;
            self.bytes.extend([0xC4, (!rxb & 7) << 5 | opcode.map as u8, w | last]);
        }
    }

    /// Only the first sixteen vector registers are used, so `R'` and `V'` are constant.
    fn evex_prefix(&mut self, inst: &TableInst, fields: &Fields) {
        let opcode = inst.opcode;
        self.segment(inst.rm);
        let rxb = (fields.reg >> 3 & 1) << 2 | extension_bits(inst.rm);
        let mask = inst.mask.map_or(0, Reg::number);
        let length = inst.rounding.map_or((inst.length as u8) << 5, |mode| mode << 5 | 0x10);
        self.bytes.extend([
            0x62,
            (!rxb & 7) << 5 | 0x10 | opcode.map as u8,
            u8::from(opcode.evex_w) << 7 | (!fields.vvvv & 15) << 3 | 4 | opcode.prefix as u8,
            u8::from(inst.zeroing) << 7 | length | 8 | mask,
        ]);
    }
}

fn fields(inst: &TableInst) -> Fields {
    let number = |operand: Option<Reg>| operand.expect("the form has this operand").number();
    let mut immediate = inst.immediate;
    let (reg, vvvv) = match inst.opcode.form {
        Form::Unary => (number(inst.dst), 0),
        Form::ScalarUnary => (number(inst.dst), number(inst.first.or(inst.dst))),
        Form::Binary | Form::BinaryReversed => (number(inst.dst), number(inst.first)),
        Form::Ternary => (number(inst.dst), number(inst.second)),
        Form::Blend => {
            if inst.encoding != Encoding::Legacy {
                immediate = Some(number(inst.second) << 4);
            }
            (number(inst.dst), number(inst.first))
        }
        Form::ToRm | Form::Test => (number(inst.first), 0),
        Form::MaskedStore => (number(inst.second), number(inst.first)),
        Form::Group(extension) => (extension, number(inst.dst)),
        Form::Memory(extension) => (extension, 0),
    };
    Fields { reg, vvvv, immediate }
}
