//! A `match` takes the arm that testing each pattern in turn finds, whether its cases are few, dense,
//! sparse, in clusters, or at the ends of their type.
use std::hint::black_box as bb;

macro_rules! check {
    ($t:ty: $($($case:literal)|+ => $arm:literal),*) => {{
        #[inline(never)]
        fn switch(wide: u64) -> u32 {
            match wide as $t {
                $($($case)|+ => bb($arm) + $arm,)*
                _ => bb(0),
            }
        }
        let cases: &[(&[$t], u32)] = &[$((&[$($case),+], 2 * $arm)),*];
        let centres = cases.iter().flat_map(|case| case.0).map(|&value| value as u64);
        for centre in centres.chain([0, <$t>::MIN as u64, <$t>::MAX as u64]) {
            for step in [0, 1, 2, 32, 64, 256, 1 << 16, 1 << 32] {
                for wide in [centre.wrapping_add(step), centre.wrapping_sub(step)] {
                    let found = cases.iter().find(|case| case.0.contains(&(wide as $t)));
                    assert_eq!(switch(bb(wide)), found.map_or(0, |case| case.1), "{wide:#x} in {cases:?}");
                }
            }
        }
    }};
}

#[rustfmt::skip]
fn main() {
    check!(i8: -1 => 1, 0 => 2, 1 => 3);
    check!(u8: 0 | 1 | 2 => 1, 100 | 101 => 2, 254 | 255 => 3);
    check!(u8: 9 | 10 | 13 | 32 => 1);
    check!(u16: 1000 | 1002 | 1063 => 1, 1001 | 1031 | 1040 => 2);
    check!(u32: 1 => 1, 2 => 2, 3 | 7 => 3, 5 => 4, 9 => 5);
    check!(i16: -3 => 1, -2 => 2, -1 => 3, 0 => 4, 1 => 5, 2 => 6, 4 => 7);
    check!(u32: 0x7fff_fffe => 1, 0x7fff_ffff => 2, 0x8000_0000 => 3, 0x8000_0002 => 4, 0x8000_0003 => 5);
    check!(u32: 0xffff_fffb => 1, 0xffff_fffc => 2, 0xffff_fffe => 3, 0xffff_ffff => 4);
    check!(i64: -0x8000_0000_0000_0000 => 1, -0x7fff_ffff_ffff_ffff => 2, -0x7fff_ffff_ffff_fffe => 3,
        -0x7fff_ffff_ffff_fffd => 4, -1 => 5, 0 => 6);
    check!(u64: 1 => 1, 20 => 2, 300 => 3, 4000 => 4, 50_000 | 50_002 | 50_004 => 5, 0x8000_0000 => 6,
        0x1_0000_0000 => 7, 0x1_0000_0001 => 8, 0x1_0000_0002 => 9, 0x1_0000_0004 => 10);
    println!("ok switch_shapes");
}
