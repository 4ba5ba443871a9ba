//! Seeded data for the kernels, of which the compiler knows neither the contents nor the lengths.

use std::ops::Range;

/// Hides a value from the compiler.
pub use std::hint::black_box as opaque;

/// Elements in a long input: few enough to stay in the cache, and no multiple of a vector.
pub const N: usize = 4099;

/// `N` random values of each type, unless a field says otherwise.
pub struct Inputs {
    pub bytes: Vec<u8>,
    pub u16s: Vec<u16>,
    pub u32s: Vec<u32>,
    pub u64s: Vec<u64>,
    pub i8s: Vec<i8>,
    pub i16s: Vec<i16>,
    pub i32s: Vec<i32>,
    pub i64s: Vec<i64>,
    /// Between -1 and 1, as are `f64s`.
    pub f32s: Vec<f32>,
    pub f64s: Vec<f64>,
    pub sorted: Vec<u32>,
    /// `4 * N` bytes.
    pub pixels: Vec<u8>,
    /// At least `N` bytes of words, numbers and punctuation.
    pub text: String,
    /// 200 ranges within `0..N`, of up to 20 elements each.
    rows: Vec<Range<usize>>,
}

const WORDS: &[&str] = &[
    "the ",
    "quick ",
    "Brown ",
    "fox, ",
    "jumps ",
    "over\n",
    "a ",
    "lazy_dog ",
    "42 ",
    "3.14, ",
    "\"quoted text\",",
    "(see ",
    "below) ",
    "x[i] ",
    "<b>",
    "and ",
    "of ",
    "2027;\n",
    "café ",
    "// note\n",
    "WARNING: ",
    "in ",
    "temperature ",
    "{ key: 1 } ",
    "R&D ",
    "1000000,",
    "with ",
];

impl Inputs {
    pub fn new() -> Self {
        let row = |n: u64| {
            let start = (n >> 32) as usize % (N - 32);
            start..start + n as usize % 21
        };
        let mut total = 0;
        let sorted = numbers(32, N, |n| n as u32 >> 11).into_iter().map(|step| {
            total = step.saturating_add(total);
            total
        });
        Self {
            sorted: sorted.collect(),
            bytes: numbers(21, N, |n| n as u8),
            u16s: numbers(22, N, |n| n as u16),
            u32s: numbers(23, N, |n| n as u32),
            u64s: numbers(24, N, |n| n),
            i8s: numbers(25, N, |n| n as i8),
            i16s: numbers(26, N, |n| n as i16),
            i32s: numbers(27, N, |n| n as i32),
            i64s: numbers(28, N, |n| n as i64),
            f32s: numbers(29, N, |n| unit(n) as f32),
            f64s: numbers(30, N, unit),
            pixels: numbers(31, 4 * N, |n| n as u8),
            text: numbers(33, N / 5, |n| WORDS[n as usize % WORDS.len()]).concat(),
            rows: numbers(34, 200, row),
        }
    }

    /// Calls a kernel on many short ranges, so that the cost of entering its loop shows.
    pub fn each_row<R>(&self, kernel: impl FnMut(Range<usize>) -> R) -> Vec<R> {
        self.rows.iter().cloned().map(kernel).collect()
    }

    /// `N` random picks.
    pub fn choices<T: Copy>(&self, among: &[T]) -> Vec<T> {
        self.bytes.iter().map(|&byte| among[byte as usize % among.len()]).collect()
    }
}

pub fn numbers<T>(seed: u64, count: usize, make: impl Fn(u64) -> T) -> Vec<T> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let next = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        make(state)
    };
    opaque(std::iter::repeat_with(next).take(count).collect())
}

/// Between -1 and 1.
pub fn unit(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 52) as f64 - 1.0
}
