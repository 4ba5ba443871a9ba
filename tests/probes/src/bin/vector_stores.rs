//! Loops whose stores need a mask, and rows of variables that are only partly worth a vector.

use std::hint::black_box;

macro_rules! loops {
    ($name:ident $(, $attribute:meta)?) => {
        mod $name {
            #[inline(never)]
            $(#[$attribute])?
            pub unsafe fn to_local(from: &[i32; 32]) -> i32 {
                let mut to = [7; 32];
                for i in 0..32 {
                    if from[i] > 4 {
                        to[i] = from[i] * 3;
                    }
                }
                to[3] + to[20]
            }

            #[inline(never)]
            $(#[$attribute])?
            pub unsafe fn to_parameter(from: &[i32; 32], to: &mut [i32; 32]) -> i32 {
                to[9] = 1;
                for i in 0..32 {
                    if from[i] > 4 {
                        to[i] = from[i];
                    }
                }
                to[9]
            }
        }
    };
}

loops!(plain);
#[cfg(target_arch = "x86_64")]
loops!(wide, target_feature(enable = "avx2"));

#[inline(never)]
fn mark_from_limit(values: &[u32], marks: &mut [u32], limit: u32) -> u32 {
    let mut sum = 0u32;
    for (value, mark) in values.iter().zip(marks) {
        sum = sum.wrapping_add(*value);
        if sum > limit {
            *mark = 1;
        }
    }
    sum
}

const FACTORS: [u32; 8] = [2148743360, 32767, 1886652938, 100, 32767, 2, 127, 4116096771];

fn step(x: u32, factor: u32) -> u32 {
    x.wrapping_add(x.wrapping_mul(factor) & (x / 1000))
}

#[inline(never)]
fn step_row(rounds: &[i64], out: &mut [u32; 8]) {
    let mut row = [u32::MAX; 8];
    for &round in rounds {
        for i in 0..8 {
            row[i] = step(row[i], FACTORS[i]);
        }
        if round == 77 {
            break;
        }
    }
    *out = row;
}

#[inline(never)]
fn capitalise(text: &mut [u8]) {
    for byte in text {
        if byte.is_ascii_lowercase() {
            *byte -= 32;
        }
    }
}

/// A loop that changes no byte writes none, which a read-only page shows.
fn leave_protected_page_alone() {
    const SIZE: usize = 1 << 16;
    #[repr(align(65536))]
    struct Pages([u8; SIZE]);
    unsafe extern "C" {
        fn mprotect(start: *mut u8, size: usize, protection: i32) -> i32;
    }
    let text = &mut Box::leak(Box::new(Pages([b'A'; SIZE]))).0;
    assert_eq!(unsafe { mprotect(text.as_mut_ptr(), SIZE, 1) }, 0);
    capitalise(black_box(text));
    assert_eq!(black_box(text)[77], b'A');
}

fn main() {
    leave_protected_page_alone();
    let from: [i32; 32] = black_box(std::array::from_fn(|i| i as i32));
    assert_eq!(unsafe { (plain::to_local(&from), plain::to_parameter(&from, &mut [0; 32])) }, (67, 9));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        assert_eq!(unsafe { (wide::to_local(&from), wide::to_parameter(&from, &mut [0; 32])) }, (67, 9));
    }

    let (values, mut marks): (Vec<u32>, _) = ((0..black_box(100)).collect(), [0; 100]);
    assert_eq!(mark_from_limit(&values, black_box(&mut marks), black_box(1000)), 4950);
    assert_eq!(marks.iter().sum::<u32>(), 55);

    let mut row = [0; 8];
    step_row(black_box(&[1, 2, 3]), &mut row);
    let expected = |factor| (0..3).fold(u32::MAX, |x, _| black_box(step(x, factor)));
    assert_eq!(row, FACTORS.map(expected));
    println!("ok vector_stores");
}
