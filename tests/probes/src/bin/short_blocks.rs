//! Copying, moving, filling and comparing a constant number of bytes touches exactly those bytes,
//! for lengths around each size of piece and around the limits of what is done without a call.
use std::hint::black_box as bb;
use std::ptr;

const ROOM: usize = 300;

fn pattern() -> [u8; ROOM] {
    bb(std::array::from_fn(|i| (i * 7 + i / 37) as u8))
}

/// Each byte by itself, so that the judge shares no code with what it judges.
fn expect(length: usize, start: usize, actual: &[u8; ROOM], inside: impl Fn(usize) -> u8) {
    for (i, (&actual, before)) in actual.iter().zip(pattern()).enumerate() {
        let expected =
            if (start..start + length).contains(&i) { inside(i - start) } else { before };
        assert_eq!(actual, expected, "byte {i} of a block of {length}");
    }
}

#[inline(never)]
fn check<const N: usize>() {
    let source = pattern();
    let changed = |change: &dyn Fn(*mut u8)| {
        let mut bytes = pattern();
        bb(change)(bytes.as_mut_ptr());
        bytes
    };
    // SAFETY: every block lies within `ROOM`.
    unsafe {
        let copied = changed(&|p| ptr::copy_nonoverlapping(source.as_ptr().add(9), p.add(1), N));
        expect(N, 1, &copied, |i| source[i + 9]);
        expect(N, 3, &changed(&|p| ptr::copy(p.add(1), p.add(3), N)), |i| source[i + 1]);
        expect(N, 1, &changed(&|p| ptr::copy(p.add(2), p.add(1), N)), |i| source[i + 2]);
        expect(N, 1, &changed(&|p| p.add(1).write_bytes(0, N)), |_| 0);
        expect(N, 1, &changed(&|p| p.add(1).write_bytes(0xa5, N)), |_| 0xa5);
        expect(N, 1, &changed(&|p| p.add(1).write_bytes(bb(0x1c3u32) as u8, N)), |_| 0xc3);
    }
    for different in 0..N + 2 {
        let mut other = pattern();
        other[different] ^= 0x80;
        let is_outside = different == 0 || different > N;
        assert_eq!(bb(&source)[1..][..N] == bb(&other)[1..][..N], is_outside, "{different} of {N}");
    }
}

macro_rules! check {
    ($($length:literal)*) => {$(check::<$length>();)*};
}

fn main() {
    check!(0 1 2 3 4 5 7 8 9 11 13 15 16 17 19 24 25 31 32 33 63 65 127 128 129 255 256 257);
    println!("ok short_blocks");
}
