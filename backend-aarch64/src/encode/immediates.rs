//! Which numbers fit into which instructions.

use crate::inst::{AluOp, Size};

/// The fields `sh:imm12` of an addition or a subtraction.
pub fn arithmetic(value: u64) -> Option<u32> {
    match value {
        ..0x1000 => Some(value as u32),
        _ => (value & !0xFF_F000 == 0).then_some(1 << 12 | (value >> 12) as u32),
    }
}

/// The fields `N:immr:imms` of a logical operation: a rotated run of ones, repeated.
pub fn logical(size: Size, value: u64) -> Option<u32> {
    let value = if size == Size::W { (value & size.mask()) * 0x1_0000_0001 } else { value };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Rotated like this, a run starts at the lowest bit and the highest is clear.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let normal = value.rotate_right(rotation);
    let (ones, period) = (normal.trailing_ones(), normal.trailing_ones() + normal.leading_zeros());
    (value.rotate_right(period) == value).then(|| {
        let immr = rotation.wrapping_neg() & (period - 1);
        (period >> 6) << 12 | immr << 6 | ((2 * period).wrapping_neg() | (ones - 1)) & 63
    })
}

pub fn fits(op: AluOp, size: Size, value: u64) -> bool {
    match op {
        AluOp::Add | AluOp::Sub => arithmetic(value).is_some(),
        AluOp::And | AluOp::Orr | AluOp::Eor => logical(size, value).is_some(),
        AluOp::Bic | AluOp::Orn | AluOp::Eon => false,
    }
}

/// Whether one access of `bytes` can hold this offset.
pub fn is_offset(bytes: u32, offset: i64) -> bool {
    is_scaled_offset(bytes, offset) || (-256..256).contains(&offset)
}

pub fn is_scaled_offset(bytes: u32, offset: i64) -> bool {
    offset % i64::from(bytes) == 0 && (0..4096).contains(&(offset / i64::from(bytes)))
}

pub fn is_pair_offset(bytes: u32, offset: i64) -> bool {
    offset % i64::from(bytes) == 0 && (-64..64).contains(&(offset / i64::from(bytes)))
}

/// A pattern of 64 bits that `movi`, `mvni` or `fmov` can repeat in a vector register.
#[derive(Clone, Copy, Debug)]
pub struct Modified {
    /// The fields `op` and `cmode`, and the byte that they expand.
    pub op: bool,
    pub mode: u32,
    pub byte: u8,
}

impl Modified {
    pub fn of(bits: u64) -> Option<Modified> {
        let found = |op, mode, byte: u64| Some(Modified { op, mode, byte: byte as u8 });
        let bytes = bits.to_le_bytes();
        if bytes.iter().all(|&byte| byte == 0 || byte == 0xFF) {
            return found(
                true,
                14,
                bytes.iter().rev().fold(0, |set, &b| set << 1 | u64::from(b & 1)),
            );
        }
        let repeats = |width| bits.rotate_left(width) == bits;
        if repeats(8) {
            return found(false, 14, bits);
        }
        let shifted = [(32, 0, 0), (32, 8, 2), (32, 16, 4), (32, 24, 6), (16, 0, 8), (16, 8, 10)];
        for (width, shift, mode) in shifted.into_iter().filter(|&(width, ..)| repeats(width)) {
            for (op, lane) in [(false, bits), (true, !bits)] {
                if lane & ((1 << width) - 1) & !(0xFF << shift) == 0 {
                    return found(op, mode, lane >> shift);
                }
            }
        }
        // A sign, a small exponent and four bits of fraction.
        let single = repeats(32) && bits & 0x7_FFFF == 0 && matches!(bits >> 25 & 63, 0x1F | 0x20);
        match bits << 16 == 0 && matches!(bits >> 54 & 0x1FF, 0xFF | 0x100) {
            true => found(true, 15, bits >> 56 & 0x80 | bits >> 48 & 0x7F),
            false => found(false, 15, bits >> 24 & 0x80 | bits >> 19 & 0x7F).filter(|_| single),
        }
    }
}
