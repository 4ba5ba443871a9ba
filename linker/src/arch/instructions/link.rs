//! What an instruction other than a call does with the return address.

use super::{AARCH64_LINK, ARM_LINK, RISCV_LINK, bits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkUse {
    None,
    /// It copies the link register to memory or to another register.
    Saves,
    /// It writes the link register, or returns to an address from memory.
    Replaces,
}

impl LinkUse {
    fn of(reads: bool, writes: bool) -> LinkUse {
        match (reads, writes) {
            (_, true) => LinkUse::Replaces,
            (true, false) => LinkUse::Saves,
            (false, false) => LinkUse::None,
        }
    }

    fn of_transfer(has_link: bool, loads: bool) -> LinkUse {
        LinkUse::of(has_link, has_link && loads)
    }
}

pub fn narrow_thumb(h: u32) -> LinkUse {
    let (to, from) = (bits(h, 7, 7) << 3 | bits(h, 2, 0), bits(h, 6, 3));
    match h {
        // `add` and `mov`, unless they jump; then `push` with `lr` and `pop` with `pc`.
        0x4400..0x4500 | 0x4600..0x4700 => LinkUse::of(from == ARM_LINK && to < 15, to == ARM_LINK),
        0xB500..0xB600 => LinkUse::Saves,
        0xBD00..0xBE00 => LinkUse::Replaces,
        _ => LinkUse::None,
    }
}

pub fn wide_thumb(w: u32) -> LinkUse {
    let is = |mask: u32, pattern: u32| w & mask == pattern;
    let [first, second, last] = [12, 8, 0].map(|low| bits(w, low + 3, low) == ARM_LINK);
    let loads = bits(w, 20, 20) == 1;
    match () {
        // Transfers of several registers, of two, and of one. A load may be of `pc`.
        _ if is(0xFE40_0000, 0xE800_0000) => LinkUse::of_transfer(bits(w, 15, 14) != 0, loads),
        _ if is(0xFE40_0000, 0xE840_0000) => LinkUse::of_transfer(first || second, loads),
        _ if is(0xFF70_F000, 0xF850_F000) => LinkUse::Replaces,
        _ if is(0xFE00_0000, 0xF800_0000) => LinkUse::of_transfer(first, loads),
        // Arithmetic with a register, and then with a number.
        _ if is(0xFE00_0000, 0xEA00_0000) || is(0xFE00_0000, 0xFA00_0000) => {
            LinkUse::of(last, second)
        }
        _ if is(0xF800_8000, 0xF000_0000) => LinkUse::of(false, second),
        _ => LinkUse::None,
    }
}

pub fn aarch64(w: u32) -> LinkUse {
    let is = |mask: u32, pattern: u32| w & mask == pattern;
    let [first, second, last] = [0, 10, 16].map(|low| bits(w, low + 4, low) == AARCH64_LINK);
    match () {
        // Transfers of general registers: a pair, a literal, and any other.
        _ if is(0x3C00_0000, 0x2800_0000) => {
            LinkUse::of_transfer(first || second, bits(w, 22, 22) == 1)
        }
        _ if is(0x3F00_0000, 0x1800_0000) => LinkUse::of_transfer(first, true),
        _ if is(0x0E00_0000, 0x0800_0000) => LinkUse::of_transfer(first, bits(w, 23, 22) != 0),
        // Arithmetic with a register, and then with a number.
        _ if is(0x0E00_0000, 0x0A00_0000) => LinkUse::of(last, first),
        _ if is(0x1C00_0000, 0x1000_0000) => LinkUse::of(false, first),
        // `msr` and `mrs`.
        _ if is(0xFFD0_0000, 0xD510_0000) => LinkUse::of_transfer(first, bits(w, 21, 21) == 1),
        _ => LinkUse::None,
    }
}

pub fn riscv(w: u32) -> LinkUse {
    let [result, base, source] = [7, 15, 20].map(|low| bits(w, low + 4, low) == RISCV_LINK);
    match bits(w, 6, 0) {
        0x23 => LinkUse::of(source, false),
        0x03 | 0x17 | 0x2F | 0x37 => LinkUse::of(false, result),
        0x13 | 0x1B | 0x73 => LinkUse::of(base, result),
        0x33 | 0x3B => LinkUse::of(base || source, result),
        _ => LinkUse::None,
    }
}

pub fn compressed_riscv(h: u32, is_64: bool) -> LinkUse {
    let [result, source] = [7, 2].map(|low| bits(h, low + 4, low) == RISCV_LINK);
    // By the quadrant, and the number within it.
    match (h & 3, bits(h, 15, 13)) {
        (1, 0 | 2 | 3) | (2, 0 | 2) => LinkUse::of(false, result),
        (1, 1) | (2, 3) if is_64 => LinkUse::of(false, result),
        (2, 4) if bits(h, 6, 2) != 0 => LinkUse::of(source, result),
        (2, 6) => LinkUse::of(source, false),
        (2, 7) if is_64 => LinkUse::of(source, false),
        _ => LinkUse::None,
    }
}
