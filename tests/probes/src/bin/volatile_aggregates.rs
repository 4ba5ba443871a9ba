//! `read_volatile` and `write_volatile` move values of any size and shape, and no byte beside them.
use std::fmt::Debug;
use std::hint::black_box as bb;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Mixed {
    tag: u8,
    wide: u128,
    ratio: f32,
    name: &'static str,
    grid: [[u16; 11]; 13],
}

#[repr(C)]
struct Fenced<T>([u8; 16], T, [u8; 16]);

#[inline(never)]
fn round_trip<T: Copy + Debug + PartialEq>(old: T, new: T) {
    let mut place = Fenced([1; 16], old, [2; 16]);
    let pointer = bb(&raw mut place.1);
    let before = unsafe { pointer.read_volatile() };
    unsafe { pointer.write_volatile(new) };
    let after = unsafe { pointer.read_volatile() };
    assert!(before == old && after == new, "{}", std::any::type_name::<T>());
    assert_eq!((place.0, place.2), ([1; 16], [2; 16]));
}

fn bytes<const N: usize>() {
    let pattern =
        |seed: usize| std::array::from_fn::<u8, N, _>(|at| (at * 7 + seed + at / 256) as u8);
    round_trip(pattern(3), pattern(100));
}

fn mixed(seed: u16) -> Mixed {
    let row = |row: usize| std::array::from_fn(|column| seed + (row * 11 + column) as u16);
    let (wide, ratio) = (u128::from(seed) << 100 | 5, f32::from(seed));
    Mixed { tag: seed as u8, wide, ratio, name: "name", grid: std::array::from_fn(row) }
}

fn main() {
    bytes::<3>();
    bytes::<31>();
    bytes::<33>();
    bytes::<159>();
    bytes::<4097>();
    bytes::<100_003>();
    round_trip(mixed(1), mixed(2000));
    round_trip([mixed(3); 40], std::array::from_fn(|at| mixed(at as u16)));
    round_trip(None, Some([7u32; 5000]));
    round_trip([[0u8; 0]; 10_000], [[]; 10_000]);

    // Each read in a loop keeps its own value.
    let (mut device, mut last) = ([0u32; 100], [0; 100]);
    for round in 1..bb(4) {
        device = [round; 100];
        let now = unsafe { bb(&raw const device).read_volatile() };
        assert_eq!((last, now), ([round - 1; 100], [round; 100]));
        last = now;
    }
    assert_eq!(device, last);
    println!("ok volatile_aggregates");
}
