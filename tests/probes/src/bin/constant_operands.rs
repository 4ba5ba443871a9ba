//! An operation with a constant operand gives what it gives with the same value in a variable, at
//! every width and for constants on both sides of each boundary between encodings and algorithms.
use std::hint::black_box as bb;

const EDGES: [u64; 10] = [0, 7, 100, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63];

/// Values around the edges and around the largest multiples of `c`, with stray upper bits to cut.
fn samples(c: u64, bits: u32) -> Vec<u64> {
    let ones = u64::MAX >> (64 - bits);
    let magnitude = (c & ones).min(c.wrapping_neg() & ones).max(1);
    let multiples = [ones, ones / 2, ones / 2 + 1].map(|limit| limit - limit % magnitude);
    let mut values = Vec::new();
    for centre in EDGES.into_iter().chain(multiples).chain([c, 0x9e37_79b9_7f4a_7c15]) {
        for value in [centre.wrapping_sub(1), centre, centre.wrapping_add(1)] {
            values.extend([value, value.wrapping_neg()].map(|v| v ^ 0x5a5a_5a5a_5a5a_5a5a & !ones));
        }
    }
    values
}

type Outcomes = [u64; 16];

macro_rules! outcomes {
    ($t:ty, $x:expr, $c:expr) => {{
        let (x, c): ($t, $t) = ($x, $c);
        let count = c as u32;
        let tests = [x == c, x < c, x <= c, x > c, x & c == 0];
        let overflows = [x.overflowing_add(c).1, x.overflowing_sub(c).1, x.overflowing_mul(c).1];
        [
            x.wrapping_add(c) as u64,
            x.wrapping_sub(c) as u64,
            c.wrapping_sub(x) as u64,
            x.wrapping_mul(c) as u64,
            if c == 0 { 0 } else { x.wrapping_div(c) as u64 },
            if c == 0 { 0 } else { x.wrapping_rem(c) as u64 },
            (x & c) as u64,
            (x | c) as u64,
            (x ^ c) as u64,
            x.wrapping_shl(count) as u64,
            x.wrapping_shr(count) as u64,
            x.rotate_left(count) as u64,
            (if x < c { x } else { c }) as u64,
            ((x as i128).wrapping_mul(c as i128) >> <$t>::BITS) as $t as u64,
            u64::from_le_bytes(
                [
                    tests[0],
                    tests[1],
                    tests[2],
                    tests[3],
                    tests[4],
                    overflows[0],
                    overflows[1],
                    overflows[2],
                ]
                .map(u8::from),
            ),
            x.checked_add(c).map_or(1, |sum| sum as u64),
        ]
    }};
}

fn check(
    name: &str,
    bits: u32,
    c: u64,
    fixed: fn(u64) -> Outcomes,
    free: fn(u64, u64) -> Outcomes,
) {
    for x in samples(c, bits) {
        assert_eq!(bb(fixed)(x), bb(free)(x, c), "{name}: {x:#x} with {c:#x}");
    }
}

macro_rules! check {
    ($($t:ty),* : $constants:tt) => {$(check!(@ $t, $constants);)*};
    (@ $t:ty, [$($c:expr),*]) => {{
        let free = |x, c| outcomes!($t, x as $t, c as $t);
        $({
            const C: u64 = $c as i128 as u64;
            check(stringify!($t), <$t>::BITS, C, |x| outcomes!($t, x as $t, C as $t), free);
        })*
    }};
}

#[allow(unused_comparisons)]
fn main() {
    check!(u8, i8, u16, i16, u32, i32, u64, i64: [0, 1, -1, 2, 3, 7, -7, 10, 14, 17, 45, 127, 128, -128, 255]);
    check!(u16, i16, u32, i32, u64, i64: [256, 641, 32767, 32768, 65535]);
    check!(u32, i32, u64, i64: [1_000_000_007, 0x7fff_ffff, 0x8000_0000u32, 0xffff_ffffu32]);
    check!(u64, i64: [15, 25, 1000, 1u64 << 32, !(1u64 << 40), i64::MAX, i64::MIN, i64::MIN + 1, -0x8000_0001i64]);
    println!("ok constant_operands");
}
