//! The encoder: one real instruction in, its shortest encoding out, as the Armv7-M Architecture
//! Reference Manual has them in chapters A5 and A7. Jumps and literals are `assemble`'s business.

mod alu;
pub mod immediates;
mod memory;
#[cfg(test)]
mod tests;
mod text;

pub use memory::has_offset;

use crate::inst::{Alu, Cond, Direction, Flags, Operation, Place, Trait, Transfer};
use crate::registers::{PC, Reg, is_low};

/// One instruction of the processor, on physical registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Real {
    /// Its flags are either kept or set.
    Alu(Alu),
    /// `movw`.
    MoveWide(Reg, u16),
    Transfer(Transfer),
    /// A transfer that adds its offset to its base, before the access or after it.
    Stepping {
        transfer: Transfer,
        is_after: bool,
    },
    /// `ldrd` or `strd`: the transfer of a word, and the register of the next one.
    Pair(Transfer, Reg),
    /// `ldm` or `stm`.
    Multiple {
        direction: Direction,
        base: Reg,
        list: List,
        advances: bool,
    },
    Push(List),
    Pop(List),
    /// This many doubles, from `d8` on.
    PushFloats(u8),
    PopFloats(u8),
    Table(Operation),
    /// `bx`, or `blx` if it links.
    Exchange {
        links: bool,
        target: Reg,
    },
    /// `it` for `count` instructions. Bit `n` of `negated` is set if number `n` has the opposite
    /// condition.
    IfThen {
        cond: Cond,
        count: u8,
        negated: u8,
    },
    Trap,
}

/// A set of general registers, as the instructions hold it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List(pub u16);

impl List {
    pub fn with(self, reg: Reg) -> List {
        List(self.0 | 1 << reg.number())
    }

    pub fn without(self, reg: Reg) -> List {
        List(self.0 & !(1 << reg.number()))
    }

    pub fn contains(self, reg: Reg) -> bool {
        reg.is_general() && self.0 >> reg.number() & 1 == 1
    }

    /// In ascending order, which is that of their addresses.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Reg> {
        (0..16).map(Reg::general).filter(move |&reg| self.contains(reg))
    }
}

impl FromIterator<Reg> for List {
    fn from_iter<T: IntoIterator<Item = Reg>>(regs: T) -> List {
        regs.into_iter().filter(|reg| reg.is_general()).fold(List(0), List::with)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Short(u16),
    /// With its first halfword in the upper bits.
    Long(u32),
}

impl Encoding {
    pub fn size(self) -> u32 {
        if matches!(self, Encoding::Short(_)) { 2 } else { 4 }
    }

    pub fn append_to(self, bytes: &mut Vec<u8>) {
        match self {
            Encoding::Short(half) => bytes.extend(half.to_le_bytes()),
            Encoding::Long(word) => bytes.extend(word.rotate_left(16).to_le_bytes()),
        }
    }
}

fn number(reg: Reg) -> u32 {
    reg.number().into()
}

fn short(bits: u32) -> Encoding {
    Encoding::Short(bits as u16)
}

impl Real {
    /// In an IT block, the 16-bit forms leave the flags alone.
    pub fn encode(self, is_conditional: bool) -> Encoding {
        use Encoding::Long;
        match self {
            Real::Alu(it) => {
                alu::short(it, is_conditional).map_or_else(|| Long(alu::long(it)), short)
            }
            Real::MoveWide(dst, value) => {
                let value = u32::from(value);
                Long(
                    0xf240_0000
                        | value >> 12 << 16
                        | number(dst) << 8
                        | immediates::twelve_bits(value),
                )
            }
            Real::Transfer(transfer) => memory::single(transfer),
            Real::Stepping { transfer, is_after } => memory::stepping(transfer, is_after),
            Real::Pair(transfer, second) => memory::pair(transfer, second),
            Real::Multiple { direction, base, list, advances } => {
                memory::multiple(direction, base, list, advances)
            }
            Real::Push(list) => memory::stack(Direction::Store, list),
            Real::Pop(list) => memory::stack(Direction::Load, list),
            Real::PushFloats(count) => Long(0xed2d_8b00 | u32::from(2 * count)),
            Real::PopFloats(count) => Long(0xecbd_8b00 | u32::from(2 * count)),
            Real::Table(operation) => from_table(operation),
            Real::Exchange { links, target } => {
                short(0x4700 | u32::from(links) << 7 | number(target) << 3)
            }
            Real::IfThen { cond, count, negated } => {
                let bit = |at: u8| u32::from((cond as u8 ^ negated >> at) & 1) << (4 - at);
                short(
                    0xbf00
                        | (cond as u32) << 4
                        | (1..count).map(bit).sum::<u32>()
                        | 1 << (4 - count),
                )
            }
            Real::Trap => short(0xdefe),
        }
    }

    /// Whether the next instruction runs only if something jumps to it.
    pub fn never_goes_on(self) -> bool {
        match self {
            Real::Pop(list) => list.contains(PC),
            _ => matches!(self, Real::Exchange { links: false, .. } | Real::Trap),
        }
    }

    /// Whether what the flags held before is of no use after it.
    pub fn ends_flags(self) -> bool {
        match self {
            Real::Alu(alu) => alu.flags == Flags::Set,
            Real::Table(operation) => operation.opcode.has(Trait::ComparesFloats),
            _ => matches!(self, Real::Exchange { .. }) || self.never_goes_on(),
        }
    }
}

impl Alu {
    /// Whether it has a 16-bit form outside an IT block.
    pub fn is_short(self) -> bool {
        alu::short(self, false).is_some()
    }
}

fn from_table(Operation { opcode, regs, number: operand, is_double, .. }: Operation) -> Encoding {
    let operand = u32::from(operand);
    match (opcode.short.map(u32::from), opcode.results) {
        (Some(bits), 0) if operand < 16 => return short(bits | operand << 4),
        (Some(bits), 1) if is_low(regs[0]) && is_low(regs[1]) => {
            return short(bits | number(regs[1]) << 3 | number(regs[0]));
        }
        _ => {}
    }
    let (start, width, mut regs) = (operand % 32, operand / 32, regs.into_iter());
    let field = |&place: &Place| {
        let reg = if place.is_register() { regs.next().map_or(0, number) } else { 0 };
        match place {
            Place::Core(at) => reg << at,
            Place::Twice => reg << 16 | reg,
            Place::Pointer => reg << 16,
            Place::Double(upper, _) => reg >> 1 << upper,
            Place::Float(upper, _) if is_double => reg >> 1 << upper | 1 << 8,
            Place::Single(upper, lowest) | Place::Float(upper, lowest) => {
                reg >> 1 << upper | (reg & 1) << lowest
            }
            Place::Number => operand,
            Place::Count => operand - 1,
            Place::Field => immediates::five_bits(start) | (width - 1),
            Place::FieldToEnd => immediates::five_bits(start) | (start + width - 1),
            Place::Fraction => operand >> 4 << 16 | operand & 15,
            Place::Text(_) => 0,
        }
    };
    Encoding::Long(opcode.operands.iter().map(field).fold(opcode.word, |word, bits| word | bits))
}
