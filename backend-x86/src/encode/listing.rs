//! Operands and instructions as text, in Intel syntax.

use brine_backend_common::emit::SYMBOL_PLACEHOLDER;

use std::fmt::{self, Display};

use crate::inst::{Address, Availability, Base, Encoding, Form, RegMem, Size, Source, TableInst};
use crate::registers::{Reg, X86Reg};

/// An integer operand of a given size.
pub struct Sized(pub Size, pub Source);

/// An address without the size of what is there.
pub struct Unsized(pub Address);

impl Display for Sized {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.1 {
            Source::Reg(reg) => f.write_str(&reg.name(self.0.bytes())),
            Source::Mem(address) => f.write_str(&memory_text(address, self.0.bytes())),
            Source::Imm(value) => write!(f, "{value}"),
        }
    }
}

impl Display for Unsized {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Address { base, index, shift, offset } = self.0;
        match base {
            Base::Zero => f.write_str("ds:[0"),
            Base::Reg(reg) => write!(f, "[{}", reg.name(8)),
            Base::Slots => f.write_str("[slots"),
            Base::Spills => f.write_str("[spills"),
            Base::Incoming => f.write_str("[incoming"),
            Base::Symbol(_) => write!(f, "[rip + {}", SYMBOL_PLACEHOLDER),
            Base::Got(_) => write!(f, "[rip + {}@gotpcrel", SYMBOL_PLACEHOLDER),
            Base::GotThreadOffset(_) => write!(f, "[rip + {}@gottpoff", SYMBOL_PLACEHOLDER),
            Base::Thread => f.write_str("fs:[0"),
            Base::ThreadLocal(_) => write!(f, "fs:[{}@tpoff", SYMBOL_PLACEHOLDER),
            Base::ThreadLocalFrom(reg, _) => {
                write!(f, "[{} + {}@tpoff", reg.name(8), SYMBOL_PLACEHOLDER)
            }
        }?;
        if let Some(index) = index {
            write!(f, " + {}*{}", index.name(8), 1 << shift)?;
        }
        match offset {
            0 => f.write_str("]"),
            1.. => write!(f, " + {offset}]"),
            _ => write!(f, " - {}]", offset.unsigned_abs()),
        }
    }
}

fn memory_text(address: Address, bytes: u32) -> String {
    let unit = ["byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword"];
    format!("{} ptr {}", unit[bytes.ilog2() as usize], Unsized(address))
}

pub fn table_text(inst: &TableInst) -> String {
    let opcode = inst.opcode;
    let is_legacy = inst.encoding == Encoding::Legacy;
    let name = |reg: Reg, vector_bytes: u32| match (reg.is_general(), opcode.w) {
        (true, true) => reg.name(8),
        (true, false) => reg.name(4),
        (false, _) => reg.name(vector_bytes),
    };
    let text = |operand: Option<Reg>| operand.map(|reg| name(reg, inst.length.bytes()));
    let rm = Some(match inst.rm {
        RegMem::Reg(reg) => name(reg, inst.rm_bytes()),
        RegMem::Mem(address) => memory_text(address, inst.rm_bytes()),
    });
    let (dst, first, second) = (text(inst.dst), text(inst.first), text(inst.second));
    let unless_tied = |operand: Option<String>| operand.filter(|_| !is_legacy);
    let operands = match opcode.form {
        Form::Unary => vec![dst, rm],
        Form::ScalarUnary => vec![dst.clone(), unless_tied(first.or(dst)), rm],
        Form::Binary | Form::Blend => vec![dst, unless_tied(first), rm, second],
        Form::BinaryReversed => vec![dst, rm, first],
        Form::Ternary => vec![dst, second, rm],
        Form::ToRm | Form::MaskedStore | Form::Memory(_) => vec![rm, first, second],
        Form::Group(_) => vec![unless_tied(dst), rm],
        Form::Test => vec![first, rm],
    };
    let mut operands: Vec<String> = operands.into_iter().flatten().collect();
    if let Some(mask) = inst.mask {
        let zeroing = if inst.zeroing { "{z}" } else { "" };
        operands[0] += &format!("{{{}}}{zeroing}", mask.name(8));
    }
    operands.extend(inst.immediate.map(|immediate| immediate.to_string()));
    let v = if !is_legacy && opcode.availability == Availability::Any { "v" } else { "" };
    format!("{v}{} {}", opcode.mnemonic, operands.join(", "))
}
