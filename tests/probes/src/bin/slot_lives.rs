//! Storing the value that was last loaded is needed if the slot has ended and begun again.
use std::hint::black_box;
use std::mem::MaybeUninit;

#[inline(never)]
fn bump(p: *mut u64) {
    unsafe { *black_box(p) += 1 }
}

#[inline(never)]
fn exposed(mut carry: u64) -> u64 {
    let mut sum = 0;
    for _ in 0..3 {
        let mut cell = MaybeUninit::<u64>::uninit();
        let p = cell.as_mut_ptr() as usize as *mut u64;
        unsafe {
            p.write(carry);
            sum += cell.assume_init_read();
            bump(p);
            carry = p.read();
        }
    }
    sum
}

#[inline(never)]
fn add_one(p: &mut u64) {
    *black_box(p) += 1
}

/// The pointer is a choice between two locals.
#[inline(never)]
fn chosen(c: bool, mut carry: u64, k: usize) -> (u64, u64) {
    let mut sum = 0;
    for _ in 0..3 {
        {
            let (mut a, mut b) = (MaybeUninit::<u64>::uninit(), MaybeUninit::<u64>::uninit());
            let p = std::hint::select_unpredictable(c, &raw mut a, &raw mut b);
            let p = unsafe { (*p).write(carry) };
            add_one(p);
            carry = *p;
        }
        let mut other = [1000u64; 2];
        other[k & 1] = 2000;
        sum += other[k >> 1 & 1];
    }
    (carry, sum)
}

fn main() {
    let got = (
        exposed(black_box(10)),
        chosen(black_box(true), black_box(10), black_box(1)),
        chosen(black_box(false), black_box(10), black_box(1)),
    );
    assert_eq!(got, (33, (13, 3000), (13, 3000)));
    println!("ok slot_lives");
}
