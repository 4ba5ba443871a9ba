//! Instructions as an assembler takes them. It picks the shortest form too, so no width is given.

use super::immediates::float_of;
use super::{List, Real};
use crate::inst::AluOp::*;
use crate::inst::{Alu, Cond, Direction, Flags, Operand, Operation, Place, Transfer};
use crate::registers::{NONE, Reg, name};

fn lower(it: impl std::fmt::Debug) -> String {
    format!("{it:?}").to_lowercase()
}

fn r(reg: Reg) -> String {
    name(reg, 4)
}

impl Real {
    /// `cond` is what it has in an IT block.
    pub fn text(self, cond: Option<Cond>) -> String {
        let floats = |count: u8| (8..8 + count).map(|it| format!("d{it}")).collect::<Vec<_>>();
        let (mnemonic, operands) = match self {
            Real::Alu(it) => alu(it),
            Real::MoveWide(dst, value) => ("movw".into(), format!("{}, #{value}", r(dst))),
            Real::Transfer(it) => transfer(it, address(it)),
            Real::Stepping { transfer: it, is_after: false } => transfer(it, address(it) + "!"),
            Real::Stepping { transfer: it, is_after: true } => {
                transfer(it, format!("[{}], #{}", r(it.address.base_reg()), it.address.offset))
            }
            Real::Pair(it, second) => {
                let (mnemonic, operands) = transfer(it, format!("{}, {}", r(second), address(it)));
                (mnemonic + "d", operands)
            }
            Real::Multiple { direction, base, list, advances } => (
                if direction == Direction::Store { "stm" } else { "ldm" }.into(),
                format!("{}{}, {}", r(base), if advances { "!" } else { "" }, braces(list)),
            ),
            Real::Push(list) => ("push".into(), braces(list)),
            Real::Pop(list) => ("pop".into(), braces(list)),
            Real::PushFloats(count) => {
                ("vpush".into(), format!("{{{}}}", floats(count).join(", ")))
            }
            Real::PopFloats(count) => ("vpop".into(), format!("{{{}}}", floats(count).join(", "))),
            Real::Table(operation) => from_table(operation),
            Real::Exchange { links, target } => {
                (if links { "blx" } else { "bx" }.into(), r(target))
            }
            Real::IfThen { cond, count, negated } => {
                let letters = (0..count).map(|at| if negated >> at & 1 == 1 { 'e' } else { 't' });
                (format!("i{}", String::from_iter(letters)), lower(cond))
            }
            Real::Trap => ("udf".into(), "#254".into()),
        };
        let (stem, types) = mnemonic.split_at(mnemonic.find('.').unwrap_or(mnemonic.len()));
        format!("{stem}{}{types} {operands}", Cond::suffix(cond))
    }
}

fn braces(list: List) -> String {
    format!("{{{}}}", list.iter().map(r).collect::<Vec<_>>().join(", "))
}

fn immediate(value: u32) -> String {
    if value < 4096 { format!("#{value}") } else { format!("#{value:#x}") }
}

fn alu(Alu { op, flags, dst, lhs, rhs }: Alu) -> (String, String) {
    let second = match rhs {
        Operand::Imm(value) => immediate(value),
        Operand::Reg(reg) => r(reg),
        Operand::Shifted(reg, shift, count) => format!("{}, {} #{count}", r(reg), lower(shift)),
        Operand::ShiftedBy(reg, _, amount) => format!("{}, {}", r(reg), r(amount)),
    };
    let (mnemonic, operands) = match (op, lhs, rhs) {
        (Sub | Add | And, ..) if dst == NONE => {
            let mnemonic = if op == And {
                "tst"
            } else if op == Sub {
                "cmp"
            } else {
                "cmn"
            };
            return (mnemonic.into(), format!("{}, {second}", r(lhs)));
        }
        (Orr, NONE, Operand::Shifted(reg, shift, count)) => {
            (lower(shift), format!("{}, #{count}", r(reg)))
        }
        (Orr, NONE, Operand::ShiftedBy(_, shift, _)) => (lower(shift), second),
        // An assembler might take `movw` instead.
        (Orr, NONE, Operand::Imm(256..)) if flags == Flags::Keep => ("mov.w".into(), second),
        (Orr, NONE, _) => ("mov".into(), second),
        (Orn, NONE, _) => ("mvn".into(), second),
        _ => (lower(op), format!("{}, {second}", r(lhs))),
    };
    (mnemonic + if flags == Flags::Set { "s" } else { "" }, format!("{}, {operands}", r(dst)))
}

fn address(Transfer { address, .. }: Transfer) -> String {
    let base = r(address.base_reg());
    match (address.index, address.offset) {
        (Some((index, 0)), _) => format!("[{base}, {}]", r(index)),
        (Some((index, shift)), _) => format!("[{base}, {}, lsl #{shift}]", r(index)),
        (None, 0) => format!("[{base}]"),
        (None, offset) => format!("[{base}, #{offset}]"),
    }
}

fn transfer(Transfer { direction, bytes, reg, .. }: Transfer, rest: String) -> (String, String) {
    let stem = ["ldr", "ldrs", "str"][direction as usize];
    let mnemonic = match bytes {
        _ if !reg.is_general() => format!("v{stem}"),
        1 => format!("{stem}b"),
        2 => format!("{stem}h"),
        _ => stem.into(),
    };
    (mnemonic, format!("{}, {rest}", name(reg, bytes.into())))
}

fn from_table(Operation { opcode, regs, number, is_double, .. }: Operation) -> (String, String) {
    let mut regs = regs.into_iter();
    let operand = |&place: &Place| {
        let reg = if place.is_register() { regs.next().unwrap_or(NONE) } else { NONE };
        match place {
            Place::Double(..) => name(reg, 8),
            Place::Float(..) if is_double => name(reg, 8),
            Place::Core(_) | Place::Twice | Place::Single(..) | Place::Float(..) => r(reg),
            Place::Pointer => format!("[{}]", r(reg)),
            Place::Number | Place::Count => format!("#{number}"),
            Place::Field | Place::FieldToEnd => format!("#{}, #{}", number % 32, number / 32),
            Place::Fraction => format!("#{:?}", float_of(number.into())),
            Place::Text(text) => text.into(),
        }
    };
    let operands: Vec<_> = opcode.operands.iter().map(operand).collect();
    (opcode.mnemonic.replace('?', if is_double { "64" } else { "32" }), operands.join(", "))
}
