//! A pointer that a select chose is loaded from on only one of the paths that keep it.
use std::hint::{black_box, select_unpredictable};

macro_rules! scan {
    ($name:ident, $first:expr, $second:expr) => {
        #[inline(never)]
        fn $name(xs: &[u32], start: &u32) -> (u32, u32) {
            let (mut best, mut total) = (start, 0u32);
            for p in xs {
                let (v, b) = (*p, *best);
                total = total.wrapping_mul(3).wrapping_add(b);
                let chosen = select_unpredictable(v > b, p, best);
                if v & 1 == 0 {
                    if $first {
                        total ^= *chosen;
                    }
                    best = chosen;
                } else if v & 2 == 0 {
                    if $second {
                        total ^= *chosen;
                    }
                    best = chosen;
                } else {
                    best = p;
                }
            }
            (*best, total)
        }
    };
}
scan!(loads_first, true, false);
scan!(loads_second, false, true);

fn main() {
    let xs = black_box(&[5u32, 8, 9, 20, 3, 4, 13, 30, 2, 7, 41, 50, 1, 6][..]);
    assert_eq!(loads_first(xs, black_box(&1)), (50, 3546195));
    assert_eq!(loads_second(xs, black_box(&1)), (50, 9842543));
    println!("ok chosen_pointer_loaded_once");
}
