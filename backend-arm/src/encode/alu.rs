//! The data-processing instructions.

use super::immediates::{five_bits, modified, twelve_bits};
use super::number;
use crate::inst::AluOp::*;
use crate::inst::Operand::{Imm, Reg, Shifted, ShiftedBy};
use crate::inst::{Alu, Flags, Role, Shift};
use crate::registers::{NONE, STACK, is_low};

impl Alu {
    /// The same with its result as its first input, if that is so in either order.
    pub fn in_place(self) -> Alu {
        match self.rhs {
            Reg(rhs) if rhs == self.dst && self.lhs != NONE && self.op.is_commutative() => {
                Alu { lhs: rhs, rhs: Reg(self.lhs), ..self }
            }
            _ => self,
        }
    }
}

pub fn short(alu: Alu, is_conditional: bool) -> Option<u32> {
    let sets_flags = alu.flags == Flags::Set;
    if alu.dst == NONE {
        return comparison(alu);
    }
    let usual =
        if sets_flags != is_conditional { on_low_registers(alu, is_conditional) } else { None };
    usual.or_else(|| keeping_flags(alu).filter(|_| !sets_flags))
}

/// The fields of the forms that reach all registers.
fn any_two(first: u32, second: u32) -> u32 {
    (first & 8) << 4 | second << 3 | first & 7
}

fn comparison(Alu { op, lhs, rhs, .. }: Alu) -> Option<u32> {
    match (op, rhs) {
        (Sub, Imm(value @ ..=255)) if is_low(lhs) => Some(0x2800 | number(lhs) << 8 | value),
        (Sub | Add | And, Reg(rhs)) if is_low(lhs) && is_low(rhs) => {
            let opcode = if op == And {
                0x4200
            } else if op == Sub {
                0x4280
            } else {
                0x42c0
            };
            Some(opcode | number(rhs) << 3 | number(lhs))
        }
        (Sub, Reg(rhs)) => Some(0x4500 | any_two(number(lhs), number(rhs))),
        _ => None,
    }
}

fn keeping_flags(Alu { op, dst, lhs, rhs, .. }: Alu) -> Option<u32> {
    match (op, lhs, rhs) {
        (Orr, NONE, Reg(src)) => Some(0x4600 | any_two(number(dst), number(src))),
        (Add, _, Reg(rhs)) if lhs == dst => Some(0x4400 | any_two(number(dst), number(rhs))),
        (Add | Sub, STACK, Imm(value @ ..=508)) if dst == STACK && value % 4 == 0 => {
            Some(0xb000 | u32::from(op == Sub) << 7 | value >> 2)
        }
        (Add, STACK, Imm(value @ ..=1020)) if is_low(dst) && value % 4 == 0 => {
            Some(0xa800 | number(dst) << 8 | value >> 2)
        }
        _ => None,
    }
}

/// The forms that set the flags, except in an IT block.
fn on_low_registers(alu: Alu, is_conditional: bool) -> Option<u32> {
    let mut are_low = true;
    { alu }.visit(Role::Write, |reg, _| are_low &= *reg == NONE || is_low(*reg));
    let Alu { op, dst, lhs, rhs, .. } = alu;
    let (d, n, subtracts) = (number(dst), number(lhs), u32::from(op == Sub));
    Some(match (op, lhs, rhs) {
        _ if !are_low => return None,
        (Orr, NONE, Imm(value @ ..=255)) => 0x2000 | d << 8 | value,
        (Orr, NONE, Reg(src)) if !is_conditional => number(src) << 3 | d,
        (Orr, NONE, Shifted(src, shift, count)) if shift != Shift::Ror => {
            (shift as u32) << 11 | u32::from(count) << 6 | number(src) << 3 | d
        }
        (Orr, NONE, ShiftedBy(src, shift, amount)) if src == dst => {
            [0x4080, 0x40c0, 0x4100, 0x41c0][shift as usize] | number(amount) << 3 | d
        }
        (Orn, NONE, Reg(src)) => 0x43c0 | number(src) << 3 | d,
        (Add | Sub, _, Imm(value @ ..=7)) => 0x1c00 | subtracts << 9 | value << 6 | n << 3 | d,
        (Add | Sub, _, Imm(value @ ..=255)) if lhs == dst => {
            0x3000 | subtracts << 11 | d << 8 | value
        }
        (Add | Sub, _, Reg(rhs)) => 0x1800 | subtracts << 9 | number(rhs) << 6 | n << 3 | d,
        (Rsb, _, Imm(0)) => 0x4240 | n << 3 | d,
        (_, _, Reg(rhs)) if lhs == dst => {
            let opcode = match op {
                And => 0x4000,
                Eor => 0x4040,
                Adc => 0x4140,
                Sbc => 0x4180,
                Orr => 0x4300,
                Mul => 0x4340,
                Bic => 0x4380,
                Add | Sub | Orn | Rsb => return None,
            };
            opcode | number(rhs) << 3 | d
        }
        _ => return None,
    })
}

pub fn long(alu @ Alu { op, flags, dst, lhs, rhs }: Alu) -> u32 {
    let sets_flags = u32::from(flags == Flags::Set) << 20;
    let (d, n) = (number(dst) << 8, number(lhs) << 16);
    let common = (op as u32) << 21 | sets_flags | n | d;
    match (op, rhs) {
        (Mul, Reg(rhs)) if sets_flags == 0 => 0xfb00_f000 | n | d | number(rhs),
        (Mul, _) => unreachable!("{alu:?} has no encoding"),
        (_, Reg(rhs)) => 0xea00_0000 | common | number(rhs),
        (_, Shifted(rhs, shift, count)) => {
            0xea00_0000 | common | five_bits(count.into()) | (shift as u32) << 4 | number(rhs)
        }
        (_, ShiftedBy(src, shift, amount)) => {
            0xfa00_f000 | (shift as u32) << 21 | sets_flags | number(src) << 16 | d | number(amount)
        }
        (_, Imm(value)) => match (modified(value), op, value) {
            (Some(bits), ..) => 0xf000_0000 | common | twelve_bits(bits),
            (None, Add, ..=4095) if sets_flags == 0 => 0xf200_0000 | n | d | twelve_bits(value),
            (None, Sub, ..=4095) if sets_flags == 0 => 0xf2a0_0000 | n | d | twelve_bits(value),
            _ => unreachable!("{alu:?} has no encoding"),
        },
    }
}
