//! Seeded operands, and the checksum of what becomes of them.

use std::arch::x86_64::*;

/// A type that has no padding and for which any bits are a value.
pub trait Plain: Copy {
    fn bytes(&self) -> &[u8] {
        // SAFETY: there is no padding.
        unsafe { std::slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>()) }
    }
}

macro_rules! plain {
    ($($ty:ty)*) => { $(impl Plain for $ty {})* };
}

plain!(() u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);
plain!(__m128 __m128d __m128i __m256 __m256d __m256i __m512 __m512d __m512i __m512bh);

/// Either kind of raw pointer.
pub trait Pointer {
    fn to(address: *mut u64) -> Self;
}

impl<T> Pointer for *const T {
    fn to(address: *mut u64) -> Self {
        address.cast()
    }
}

impl<T> Pointer for *mut T {
    fn to(address: *mut u64) -> Self {
        address.cast()
    }
}

#[repr(C, align(64))]
pub struct Inputs {
    memory: [u64; 32],
    seed: u64,
    round: u64,
    checksum: u64,
}

impl Inputs {
    pub fn check(name: &str, call: &dyn Fn(&mut Inputs)) {
        let mut inputs = Inputs { memory: [0; 32], seed: 1, round: 0, checksum: 0 };
        for round in 0..24 {
            inputs.round = round;
            inputs.memory = std::array::from_fn(|_| inputs.next() >> 2);
            call(&mut inputs);
            inputs.memory.into_iter().for_each(|word| inputs.record(word.bytes()));
        }
        println!("{name} {:016x}", inputs.checksum);
    }

    #[inline(never)]
    pub fn record(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.checksum = (self.checksum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn next(&mut self) -> u64 {
        self.seed ^= self.seed << 13;
        self.seed ^= self.seed >> 7;
        self.seed ^= self.seed << 17;
        self.seed
    }

    #[inline(never)]
    fn words(&mut self, word: &dyn Fn(u64) -> u64) -> [u64; 8] {
        std::array::from_fn(|_| word(self.next()))
    }

    fn value<T: Plain>(&mut self, word: &dyn Fn(u64) -> u64) -> T {
        // SAFETY: any bits are a `T`, and none is larger than the words.
        unsafe { std::mem::transmute_copy(&self.words(word)) }
    }

    /// By turns arbitrary, small, and often equal or extreme.
    pub fn bits<T: Plain>(&mut self) -> T {
        let kept = [u64::MAX, 0x1f, 0x0f_0000_001f, 0x8101_8101_8101_8101][self.round as usize % 4];
        self.value(&|random| random & kept)
    }

    pub fn floats<T: Plain>(&mut self) -> T {
        let float = |random| u64::from((number(random) as f32).to_bits());
        self.value(&|random| float(random) | float(random >> 20) << 32)
    }

    pub fn doubles<T: Plain>(&mut self) -> T {
        self.value(&|random| number(random).to_bits())
    }

    pub fn offsets<T: Plain>(&mut self) -> T {
        self.value(&|random| random & 0x1f_0000_001f)
    }

    pub fn long_offsets<T: Plain>(&mut self) -> T {
        self.value(&|random| random & 0x1f)
    }

    pub fn memory<P: Pointer>(&mut self) -> P {
        P::to(self.memory[8..].as_mut_ptr())
    }

    pub fn place<T: Plain>(&mut self) -> &mut T {
        // SAFETY: the memory is large and aligned enough for any `T`.
        unsafe { &mut *self.memory.as_mut_ptr().cast() }
    }
}

fn number(random: u64) -> f64 {
    (random % 401) as f64 / 8.0 - 25.0
}
