//! Loads and stores.

use super::Encoding::{self, Long};
use super::{List, number, short};
use crate::inst::{Address, Direction, Transfer};
use crate::registers::{LINK, PC, Reg, STACK, is_low};

/// Whether an access of `bytes` to a register like `reg` can hold `offset`. Without Thumb-2 it must be
/// no signed load, and its base a low register or `sp`.
pub fn has_offset(is_thumb2: bool, reg: Reg, bytes: u8, is_on_stack: bool, offset: i32) -> bool {
    let bytes = i32::from(bytes);
    match () {
        _ if !reg.is_general() => offset % 4 == 0 && (-1020..=1020).contains(&offset),
        _ if is_thumb2 => (-255..=4095).contains(&offset),
        _ if is_on_stack => bytes == 4 && offset % 4 == 0 && (0..=1020).contains(&offset),
        _ => offset % bytes == 0 && (0..32 * bytes).contains(&offset),
    }
}

fn loads(direction: Direction) -> u32 {
    u32::from(direction != Direction::Store)
}

pub fn single(transfer @ Transfer { direction, bytes, reg, address, .. }: Transfer) -> Encoding {
    let (base, offset) = (address.base_reg(), address.offset);
    debug_assert!(has_offset(true, reg, bytes, false, offset), "{transfer:?}");
    if !reg.is_general() {
        let size = if bytes == 8 { 1 << 8 } else { (number(reg) & 1) << 22 };
        return Long(0xed00_0a00 | size | number(reg) >> 1 << 12 | in_words(direction, address));
    }
    let (size, loads) = (bytes.ilog2(), loads(direction));
    let (is_signed, low) = (direction == Direction::LoadSigned, number(base) << 3 | number(reg));
    match address.index {
        Some((index, 0)) if [reg, base, index].into_iter().all(is_low) => {
            let opcode = if is_signed { 3 + 4 * size } else { 4 * loads + 2 - size };
            short(0x5000 | opcode << 9 | number(index) << 6 | low)
        }
        Some((index, shift)) => Long(long(transfer) | u32::from(shift) << 4 | number(index)),
        None if is_signed
            || !is_low(reg)
            || !has_offset(false, reg, bytes, base == STACK, offset) =>
        {
            with_long_offset(transfer)
        }
        None if base == STACK => {
            short(0x9000 | loads << 11 | number(reg) << 8 | offset as u32 >> 2)
        }
        None if is_low(base) => {
            let opcode = [0x7000, 0x8000, 0x6000][size as usize];
            short(opcode | loads << 11 | (offset as u32 >> size) << 6 | low)
        }
        None => with_long_offset(transfer),
    }
}

/// What all 32-bit transfers of one general register have.
fn long(Transfer { direction, bytes, reg, address, .. }: Transfer) -> u32 {
    let kind = u32::from(direction == Direction::LoadSigned) << 24 | loads(direction) << 20;
    0xf800_0000 | kind | bytes.ilog2() << 21 | number(address.base_reg()) << 16 | number(reg) << 12
}

fn with_long_offset(transfer: Transfer) -> Encoding {
    let offset = transfer.address.offset;
    Long(long(transfer) | if offset < 0 { 0xc00 } else { 1 << 23 } | offset.unsigned_abs())
}

/// The fields of the transfers whose offset has a sign, and counts words.
fn in_words(direction: Direction, address: Address) -> u32 {
    let offset = u32::from(address.offset >= 0) << 23 | address.offset.unsigned_abs() >> 2;
    loads(direction) << 20 | number(address.base_reg()) << 16 | offset
}

pub fn stepping(transfer: Transfer, is_after: bool) -> Encoding {
    let offset = transfer.address.offset;
    let mode = u32::from(!is_after) << 10 | u32::from(offset >= 0) << 9;
    Long(long(transfer) | 0x900 | mode | offset.unsigned_abs())
}

pub fn pair(Transfer { direction, reg, address, .. }: Transfer, second: Reg) -> Encoding {
    Long(0xe940_0000 | number(reg) << 12 | number(second) << 8 | in_words(direction, address))
}

pub fn multiple(direction: Direction, base: Reg, list: List, advances: bool) -> Encoding {
    // The 16-bit form advances its base, unless it loads that.
    let is_loaded = direction != Direction::Store && list.contains(base);
    let (loads, bits) = (loads(direction), u32::from(list.0));
    match is_low(base) && bits < 256 && advances != is_loaded {
        true => short(0xc000 | loads << 11 | number(base) << 8 | bits),
        false => {
            Long(0xe880_0000 | u32::from(advances) << 21 | loads << 20 | number(base) << 16 | bits)
        }
    }
}

/// `push` or `pop`.
pub fn stack(direction: Direction, list: List) -> Encoding {
    let is_push = direction == Direction::Store;
    let extra = if is_push { LINK } else { PC };
    let low = u32::from(list.without(extra).0);
    if low < 256 {
        return short(0xb400 | loads(direction) << 11 | u32::from(list.contains(extra)) << 8 | low);
    }
    if list.0.is_power_of_two() {
        let (reg, step) = (Reg::general(list.0.ilog2() as u8), if is_push { -4 } else { 4 });
        return stepping(Transfer::new(direction, 4, reg, Address::at(STACK, step)), !is_push);
    }
    Long(if is_push { 0xe92d_0000 } else { 0xe8bd_0000 } | u32::from(list.0))
}
