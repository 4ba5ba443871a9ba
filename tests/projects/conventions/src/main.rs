//! Ways of calling that stable Rust lacks. It needs `RUSTC_BOOTSTRAP=1`.
#![feature(explicit_tail_calls, c_variadic, abi_x86_interrupt, f16, f128, portable_simd)]
#![allow(incomplete_features, improper_ctypes_definitions, stable_features, unused_features)]

#[cfg(target_arch = "x86_64")]
mod interrupts;
#[cfg(target_os = "linux")]
mod second_returns;
#[cfg(target_arch = "x86_64")]
mod short_vectors;
mod tail_calls;
mod variadics;

fn main() {
    tail_calls::check();
    variadics::check();
    #[cfg(target_os = "linux")]
    second_returns::check();
    #[cfg(target_arch = "x86_64")]
    interrupts::check();
    #[cfg(target_arch = "x86_64")]
    short_vectors::check();
    println!("ok");
}
