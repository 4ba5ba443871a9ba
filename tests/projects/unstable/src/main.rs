//! What only unstable Rust asks of a back end. Every compiler must print the same.

#![feature(c_variadic, core_intrinsics, f16, f128, funnel_shifts, linkage, portable_simd)]
#![feature(
    float_minimum_maximum,
    rust_cold_cc,
    thread_local,
    uint_carryless_mul,
    unsized_fn_params
)]
#![allow(internal_features)]

mod numbers;
mod variadic;
mod vectors;

use std::hint::black_box;
use std::intrinsics;

#[thread_local]
static mut COUNT: u64 = 5;

unsafe extern "C" {
    #[linkage = "extern_weak"]
    static absent_everywhere: *const u8;
    #[linkage = "extern_weak"]
    static getpid: *const u8;
}

#[inline(never)]
extern "rust-cold" fn rarely(a: u64, b: f64) -> u64 {
    a + b as u64
}

fn consume(action: dyn FnOnce() -> String) -> String {
    action()
}

fn memory() {
    let (mut to, from) = ([1u16; 9], black_box([2, 3, 4, 5]));
    // SAFETY: each access is within the arrays.
    unsafe {
        let start = to.as_mut_ptr();
        intrinsics::volatile_copy_nonoverlapping_memory(start, from.as_ptr(), 4);
        intrinsics::volatile_copy_memory(start.add(1), start, black_box(4));
        intrinsics::volatile_set_memory(start.add(6), 7, 2);
        intrinsics::nontemporal_store(start.add(8), 9);
        intrinsics::unaligned_volatile_store(start.cast::<u8>().add(1).cast(), [8u8; 3]);
        println!("{to:?} {}", intrinsics::raw_eq(&to, &black_box(to)));
    }
}

fn main() {
    // SAFETY: there is one thread, and the weak symbols are only compared.
    unsafe {
        COUNT += rarely(black_box(1), 2.0);
        println!("{} {} {}", { COUNT }, absent_everywhere.is_null(), getpid.is_null());
    }
    let text = String::from("unsized");
    println!("{}", consume(*(Box::new(move || text) as Box<dyn FnOnce() -> String>)));
    memory();
    numbers::run();
    variadic::run();
    vectors::run();
    if black_box(false) {
        intrinsics::breakpoint();
    }
    println!("done");
}
