
// What generated loops share.

/// Lengths around those at which a vector loop, its wide form or its remainder begins.
const LENGTHS: [usize; 16] = [0, 1, 3, 8, 15, 16, 17, 32, 47, 64, 65, 128, 159, 256, 301, 600];

trait Sample: Copy + Digest {
    /// Often an edge value, the more so the smaller `rarity` is.
    fn sample(bits: u64, rarity: u64) -> Self;
}

macro_rules! samples {
    ($($type:ty)*, |$bits:ident| $edges:expr, $other:expr) => {$(
        impl Sample for $type {
            fn sample($bits: u64, rarity: u64) -> Self {
                let edges: [Self; 8] = $edges;
                if ($bits >> 40) % rarity == 0 { edges[($bits >> 20 & 7) as usize] } else { $other as Self }
            }
        }
    )*};
}

samples!(u8 i8 u16 i16 u32 i32 u64 i64,
    |bits| [0, 1, !0, Self::MIN, Self::MAX, Self::MAX / 2 + 1, 97, 127],
    bits.swap_bytes() as i64 >> (bits >> 30 & 1) * 55);
samples!(f32 f64,
    |bits| [0.0, -0.0, Self::NAN, Self::INFINITY, -Self::INFINITY, 3e9, 255.5, -1e-40],
    (bits >> 48) as i16 as f64 / 37.0);

impl<A: Sample, const N: usize> Sample for [A; N] {
    fn sample(bits: u64, rarity: u64) -> Self {
        std::array::from_fn(|at| A::sample(mix(bits, at as u64), rarity))
    }
}

impl<A: Sample, B: Sample, C: Sample> Sample for Record<A, B, C> {
    fn sample(bits: u64, rarity: u64) -> Self {
        let [a, b, c] = [0, 1, 2].map(|at| mix(bits, at));
        Record(A::sample(a, rarity), B::sample(b, rarity), C::sample(c, rarity))
    }
}

#[inline(never)]
fn samples<T: Sample>(seed: u64, length: usize) -> Vec<T> {
    let (mut all, rarity) = (Vec::with_capacity(length), [1, 4, 50, 1 << 24][(seed / 3 % 4) as usize]);
    while all.len() < length {
        all.push(T::sample(mix(mix(seed, all.len() as u64), 0), rarity));
    }
    all
}

/// The output, two inputs, the number of iterations, and a small distance.
type Kernel<O, A, B> = unsafe fn(&mut [O], &[A], &[B], usize, usize);

/// Runs a loop at each length, from unaligned starts, and at times with an input that is too short.
#[inline(never)]
fn sweep<O: Sample, A: Sample, B: Sample>(kernel: Kernel<O, A, B>) {
    for (trial, length) in (0..).zip(LENGTHS) {
        let (start, all) = (trial as usize % 3, length + 50);
        let [of_out, of_a, of_b] = [0, 1, 2].map(|array| 3 * trial + array);
        let (mut out, a, b) = (samples(of_out, all), samples(of_a, all), samples(of_b, all));
        let end = if trial % 5 == 4 { 2 + length * 2 / 3 } else { all };
        let distance = [0, 1, 40, 2, 4, 7, 8, 16, 15, 31, 32][trial as usize % 11];
        attempt(|| unsafe { black_box(kernel)(&mut out[start..], &a, &b[1..end], length, distance) });
        note(out.digest());
    }
}
