//! A program whose counts are known. Its argument says how it ends.

use shapes::{Shape, on_request, step, total_area};
use std::hint::black_box;

struct Square(u64);
struct Strip(u64);

impl Shape for Square {
    fn area(&self) -> u64 {
        self.0 * self.0
    }
}

impl Shape for Strip {
    fn area(&self) -> u64 {
        self.0
    }
}

unsafe extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
    fn _exit(code: i32) -> !;
}

fn work() -> u64 {
    (0..10_000).map(|n| step(black_box(n))).sum()
}

fn main() {
    let mode = std::env::args().nth(1).unwrap_or_default();
    // Four threads and a child call `step` 50,000 times.
    let sum: u64 = [(); 4].map(|()| std::thread::spawn(work)).map(|it| it.join().unwrap()).iter().sum();
    unsafe {
        if fork() == 0 {
            black_box(work());
            _exit(0);
        }
        wait(&mut 0);
    }
    let squares = if mode == "strips" { 10 } else { 9_000 };
    let shape = |n| if n < squares { &Square(3) as &dyn Shape } else { &Strip(2) };
    let area = total_area(black_box(&(0..10_000).map(shape).collect::<Vec<_>>()));
    match &*mode {
        "abort" => std::process::abort(),
        "strips" => println!("{sum} {area} {}", on_request(black_box(6))),
        _ => println!("{sum} {area}"),
    }
}
