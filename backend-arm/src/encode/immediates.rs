//! The numbers that instructions can hold.

/// The twelve bits of a *modified immediate*: a byte that is shifted anywhere, or repeated.
pub fn modified(value: u32) -> Option<u32> {
    let (low, second) = (value & 0xff, value >> 8 & 0xff);
    let zeros = value.leading_zeros();
    match value {
        ..=0xff => Some(value),
        _ if value == low * 0x0001_0001 => Some(0x100 | low),
        _ if value == second * 0x0100_0100 => Some(0x200 | second),
        _ if value == low * 0x0101_0101 => Some(0x300 | low),
        _ if value.trailing_zeros() >= 24 - zeros => {
            Some((zeros + 8) << 7 | value >> (24 - zeros) & 0x7f)
        }
        _ => None,
    }
}

/// Where a 32-bit instruction holds the low twelve bits of `value`.
pub fn twelve_bits(value: u32) -> u32 {
    (value >> 11 & 1) << 26 | (value >> 8 & 7) << 12 | value & 0xff
}

/// Where it holds the count of a shift, or the start of a bit field.
pub fn five_bits(value: u32) -> u32 {
    value >> 2 << 12 | (value & 3) << 6
}

/// The float that eight bits stand for: a sign, three bits of exponent and four of fraction.
pub fn float_of(byte: u32) -> f32 {
    let exponent = if byte & 0x40 == 0 { 0x4000_0000 } else { 0x3e00_0000 };
    f32::from_bits((byte & 0x80) << 24 | exponent | (byte & 0x3f) << 19)
}

/// The reverse of [`float_of`].
pub fn float_byte(value: f64) -> Option<u32> {
    let bits = (value as f32).to_bits();
    let byte = bits >> 24 & 0x80 | bits >> 19 & 0x7f;
    (f64::from(float_of(byte)) == value).then_some(byte)
}
