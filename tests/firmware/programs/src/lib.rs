//! What the measured firmwares share. Each prints three numbers: a checksum of its results, the cycles
//! of the board's timer that it took, and the bytes of stack that it used. Under QEMU's `-icount` the
//! cycles count instructions.
#![no_std]

pub struct Checksum(u32);

impl Checksum {
    pub fn start() -> Self {
        board::start_clock();
        Self(1)
    }

    pub fn word(&mut self, word: u32) {
        self.0 = (self.0.rotate_left(5) ^ word).wrapping_mul(0x0100_0193);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.word(byte.into()));
    }

    pub fn finish(self) -> ! {
        for word in [self.0, board::elapsed(), stack_depth()] {
            let mut line = [b'\n'; 9];
            for (place, digit) in line[..8].iter_mut().enumerate() {
                *digit = b"0123456789abcdef"[(word << (4 * place) >> 28) as usize];
            }
            board::write(&line);
        }
        board::exit(0)
    }
}

/// QEMU's memory starts as zeros, so the lowest other word shows how deep the stack has been.
#[inline(never)]
fn stack_depth() -> u32 {
    unsafe extern "C" {
        static _stack_start: u32;
    }
    let top = (&raw const _stack_start).addr();
    let mut lowest = top - (256 << 10);
    // SAFETY: it is the board's RAM, and the search ends at this function's caller at the latest.
    while unsafe { (lowest as *const u32).read_volatile() } == 0 {
        lowest += 4;
    }
    (top - lowest) as u32
}

/// Stands in for a device's input, of which a compiler knows nothing.
pub struct Noise(u32);

impl Noise {
    pub fn start() -> Self {
        Self(core::hint::black_box(0x2545_f491))
    }

    pub fn word(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.word() as u8);
    }
}
