//! What is computed or tested earlier than the source says may not change what the program does.
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::panic::catch_unwind;

/// `a - b` is computed only where it cannot wrap. If it would, the loop never gets to it.
#[inline(never)]
fn guarded_difference(xs: &[usize], a: usize, b: usize, limit: usize, table: &[u8; 256]) -> usize {
    assert!(a < 256);
    let mut total = 0usize;
    for &x in xs {
        total = total.wrapping_add(table[x.min(limit)] as usize);
        if x < b || x > a {
            break;
        }
        if let Some(difference) = a.checked_sub(b) {
            if difference > limit {
                total /= x | 1;
            }
        }
    }
    total
}

/// A pointer that takes long steps may miss its end. The bounds check then ends the loop.
#[inline(never)]
fn hash<const WRAPS: bool>(mut at: *const u8, end: *const u8, table: &[u32]) -> u32 {
    let (mut index, mut hash) = (0, 1u32);
    while at != end {
        hash = hash.wrapping_mul(31) ^ table[index];
        index += 1;
        at = if WRAPS { at.wrapping_add(4) } else { unsafe { at.add(4) } };
    }
    hash
}

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::uint8x16_t as Vector;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::__m128i as Vector;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Vector = u128;

/// A flag is set only if `key` is aligned.
#[inline(never)]
fn mix(key: &[u8; 16], use_key: &[bool], mut sum: Vector) -> Vector {
    #[cfg(target_arch = "aarch64")]
    use std::arch::aarch64::vaddq_u8 as add;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::_mm_add_epi8 as add;
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    unsafe fn add(a: Vector, b: Vector) -> Vector {
        a.wrapping_add(b)
    }
    for &wanted in use_key {
        if wanted {
            sum = unsafe { add(sum, *key.as_ptr().cast::<Vector>()) };
        }
        sum = unsafe { add(sum, sum) };
    }
    sum
}

/// The flag is read only if it is there, and may otherwise be any byte.
#[inline(never)]
fn absent_or_set(is_absent: bool, flag: MaybeUninit<bool>) -> u32 {
    let holds = if is_absent { true } else { unsafe { flag.assume_init() } };
    u32::from(holds)
}

#[inline(never)]
fn negated_choice(least: bool) -> Option<i64> {
    (if least { i64::MIN } else { 5 }).checked_div(-1)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let tables = [[7u8; 256], [99; 256]];
    let (a, b, limit) = black_box((5, 9, 300));
    let run = || guarded_difference(black_box(&[400]), a, b, limit, &black_box(&tables)[0]);
    let difference = catch_unwind(run).ok();

    let (bytes, table) = ([0u8; 256], vec![5u32; 16]);
    let (start, end) = black_box((bytes.as_ptr(), bytes[42..].as_ptr()));
    let wrapping = catch_unwind(|| hash::<true>(start, end, black_box(&table))).ok();
    let in_bounds = catch_unwind(|| hash::<false>(start, end, black_box(&table))).ok();
    _ = std::panic::take_hook();
    assert_eq!((difference, wrapping, in_bounds), (None, None, None));

    #[repr(align(16))]
    struct Buffer([u8; 32]);
    let buffer = Buffer([1; 32]);
    let key: &[u8; 16] = black_box(buffer.0[1..17].try_into().unwrap());
    let sum = mix(key, black_box(&[false; 20]), unsafe { std::mem::zeroed() });
    assert_eq!(unsafe { std::mem::transmute::<Vector, u128>(sum) }, 0);

    let junk: MaybeUninit<bool> = unsafe { std::mem::transmute(black_box(0x54u8)) };
    assert_eq!(absent_or_set(black_box(true), junk), 1);
    assert_eq!([false, true].map(|least| negated_choice(black_box(least))), [Some(-5), None]);
    println!("ok speculation");
}
