//! A destructor that ends the process must run when its thread panics.
#![forbid(unsafe_code)]
use std::{hint::black_box, panic, process, thread};

struct ExitOnPanic;

impl Drop for ExitOnPanic {
    fn drop(&mut self) {
        println!("ok unwind_exits");
        process::exit(0);
    }
}

#[inline(never)]
fn work(jobs: &[u32]) {
    let guard = ExitOnPanic;
    black_box(jobs[black_box(7)]);
    std::mem::forget(guard);
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    _ = thread::spawn(|| work(&[1, 2, 3])).join();
    process::exit(1);
}
