//! The 16-bit forms of instructions: the extensions C and Zcb. Jumps are in `branches`.

use super::Mode;
use crate::features::Feature;
use crate::inst::Opcode::*;
use crate::inst::{Operation, is_small};
use crate::registers::{LINK, Reg, STACK, ZERO};

/// Where runs of a number's bits go: the lowest bit of the run, its width, and its place.
type Layout = &'static [(u32, u32, u32)];

const SIX_BITS: Layout = &[(0, 5, 2), (5, 1, 12)];
const STACK_STEP: Layout = &[(5, 1, 2), (7, 2, 3), (6, 1, 5), (4, 1, 6), (9, 1, 12)];
const STACK_ADDRESS: Layout = &[(3, 1, 5), (2, 1, 6), (6, 4, 7), (4, 2, 11)];
/// The offsets of accesses of four and of eight bytes.
const OFFSET: [Layout; 2] = [&[(6, 1, 5), (2, 1, 6), (3, 3, 10)], &[(6, 2, 5), (3, 3, 10)]];
const STACK_LOAD: [Layout; 2] =
    [&[(6, 2, 2), (2, 3, 4), (5, 1, 12)], &[(6, 3, 2), (3, 2, 5), (5, 1, 12)]];
const STACK_STORE: [Layout; 2] = [&[(6, 2, 7), (2, 4, 9)], &[(6, 3, 7), (3, 3, 10)]];
const BYTE_OFFSET: Layout = &[(1, 1, 5), (0, 1, 6)];
const HALF_OFFSET: Layout = &[(1, 1, 5)];

fn spread(number: i32, layout: Layout) -> u32 {
    let run =
        |&(lowest, width, place): &_| ((number >> lowest) as u32 & ((1u32 << width) - 1)) << place;
    layout.iter().map(run).sum()
}

/// The same, unless the number has a bit that the layout lacks.
fn exactly(number: i32, layout: Layout) -> Option<u32> {
    let held: i32 = layout.iter().map(|&(lowest, width, _)| ((1 << width) - 1) << lowest).sum();
    (number & !held == 0).then(|| spread(number, layout))
}

fn any(reg: Reg) -> u32 {
    reg.number().into()
}

/// The three bits of a register from 8 to 15.
pub fn popular(reg: Reg) -> Option<u32> {
    any(reg).checked_sub(8).filter(|&number| number < 8)
}

pub fn compress(operation: Operation, mode: Mode) -> Option<u16> {
    if !mode.compresses() {
        return None;
    }
    let basic = arithmetic(operation).or_else(|| access(operation, mode));
    let more = || Feature::Zcb.is_in(mode.features).then(|| zcb(operation))?;
    basic.or_else(more).map(|half| half as u16)
}

/// The other input, if one is the result's register.
fn other_input(Operation { dst, inputs: [a, b, _], .. }: Operation) -> Option<Reg> {
    if dst == a { Some(b) } else { (dst == b).then_some(a) }
}

fn arithmetic(operation: Operation) -> Option<u32> {
    let Operation { opcode, dst, inputs: [a, b, _], number } = operation;
    let (rd, six, fits) = (any(dst) << 7, spread(number, SIX_BITS), is_small(number.into()));
    let of_two = |bits: u32, other| Some(bits | popular(dst)? << 7 | popular(other)? << 2);
    Some(match opcode {
        Unimp => 0,
        Ret => 0x8082,
        Jalr if number == 0 && a != ZERO && dst == ZERO => 0x8002 | any(a) << 7,
        Jalr if number == 0 && a != ZERO && dst == LINK => 0x9002 | any(a) << 7,
        _ if dst == ZERO => return None,
        Addi if a == ZERO && fits => 0x4001 | rd | six,
        Addi if number == 0 => 0x8002 | rd | any(a) << 2,
        Addi if dst == a && fits => 0x0001 | rd | six,
        Addi if dst == STACK
            && a == STACK
            && number % 16 == 0
            && is_small((number / 16).into()) =>
        {
            0x6101 | spread(number, STACK_STEP)
        }
        Addi if a == STACK => exactly(number, STACK_ADDRESS)? | popular(dst)? << 2,
        Addiw if a == ZERO && fits => 0x4001 | rd | six,
        Addiw if dst == a && fits => 0x2001 | rd | six,
        Lui if dst != STACK && fits && number != 0 => 0x6001 | rd | six,
        Slli if dst == a && number != 0 => 0x0002 | rd | six,
        Srli if dst == a && number != 0 => 0x8001 | popular(dst)? << 7 | six,
        Srai if dst == a && number != 0 => 0x8401 | popular(dst)? << 7 | six,
        Andi if dst == a && fits => 0x8801 | popular(dst)? << 7 | six,
        Add if a == ZERO && b == ZERO => return None,
        Add if a == ZERO || b == ZERO => 0x8002 | rd | (any(a) | any(b)) << 2,
        Add => 0x9002 | rd | any(other_input(operation)?) << 2,
        Sub if dst == a => of_two(0x8c01, b)?,
        Subw if dst == a => of_two(0x9c01, b)?,
        Xor => of_two(0x8c21, other_input(operation)?)?,
        Or => of_two(0x8c41, other_input(operation)?)?,
        And => of_two(0x8c61, other_input(operation)?)?,
        Addw => of_two(0x9c21, other_input(operation)?)?,
        _ => return None,
    })
}

fn access(
    Operation { opcode, dst, inputs: [base, src, _], number }: Operation,
    mode: Mode,
) -> Option<u32> {
    let has_floats = Feature::C.is_in(mode.features);
    let (funct, size) = match opcode {
        Fld | Fsd if has_floats => (1, 1),
        Lw | Sw => (2, 0),
        Ld | Sd => (3, 1),
        Flw | Fsw if has_floats && !mode.is_64 => (3, 0),
        _ => return None,
    };
    let is_store = matches!(opcode, Sw | Sd | Fsw | Fsd);
    let (reg, bits) = if is_store { (src, (funct + 4) << 13) } else { (dst, funct << 13) };
    Some(match (base, is_store) {
        (STACK, true) => bits | 2 | exactly(number, STACK_STORE[size])? | any(reg) << 2,
        (STACK, false) if reg != ZERO => {
            bits | 2 | exactly(number, STACK_LOAD[size])? | any(reg) << 7
        }
        _ => bits | exactly(number, OFFSET[size])? | popular(base)? << 7 | popular(reg)? << 2,
    })
}

fn zcb(operation: Operation) -> Option<u32> {
    let Operation { opcode, dst, inputs: [a, b, _], number } = operation;
    let access = |bits: u32, layout, reg| {
        Some(bits | exactly(number, layout)? | popular(a)? << 7 | popular(reg)? << 2)
    };
    let in_place = |funct: u32| Some(0x9c61 | popular(dst).filter(|_| dst == a)? << 7 | funct << 2);
    match (opcode, number) {
        (Lbu, _) => access(0x8000, BYTE_OFFSET, dst),
        (Lhu, _) => access(0x8400, HALF_OFFSET, dst),
        (Lh, _) => access(0x8440, HALF_OFFSET, dst),
        (Sb, _) => access(0x8800, BYTE_OFFSET, b),
        (Sh, _) => access(0x8c00, HALF_OFFSET, b),
        (Andi, 0xff) => in_place(0),
        (SextB, _) => in_place(1),
        (ZextHOn32 | ZextHOn64, _) => in_place(2),
        (SextH, _) => in_place(3),
        (AddUw, _) if b == ZERO => in_place(4),
        (Xori, -1) => in_place(5),
        (Mul, _) => Some(0x9c41 | popular(dst)? << 7 | popular(other_input(operation)?)? << 2),
        _ => None,
    }
}
