//! Uses each thing that macOS does in its own way, and prints what it finds.

mod assembly;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

fn main() {
    println!("constructed {}", CONSTRUCTED.load(SeqCst));
    allocate();
    thread_locals();
    variadic();
    unwind();
    println!("registered {:?}", registered());
    println!("stack {}", large_frame(black_box(70_000)));
    println!("assembly {}", assembly::total());
}

static CONSTRUCTED: AtomicU32 = AtomicU32::new(0);

#[used]
#[unsafe(link_section = "__DATA,__mod_init_func")]
static CONSTRUCTOR: extern "C" fn(c_int) = {
    extern "C" fn construct(argc: c_int) {
        CONSTRUCTED.store(41 + argc as u32, SeqCst);
    }
    construct
};

fn allocate() {
    let squares: HashMap<String, u64> = (0..1000).map(|n| (format!("key {n}"), n * n)).collect();
    println!("allocated {} {}", squares["key 31"], squares.values().sum::<u64>());
}

struct Loud(&'static str);

impl Drop for Loud {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

thread_local! {
    static ZERO: Cell<u64> = const { Cell::new(0) };
    static SEVEN: Cell<u128> = const { Cell::new(7) };
    static OWNED: RefCell<Vec<Loud>> = const { RefCell::new(Vec::new()) };
}

fn thread_locals() {
    let count = |step: u64| {
        for _ in 0..black_box(10) {
            ZERO.set(ZERO.get() + step);
            SEVEN.set(SEVEN.get() + u128::from(step));
        }
        (ZERO.get(), SEVEN.get())
    };
    let own = count(1);
    let other = std::thread::spawn(move || {
        OWNED.with_borrow_mut(|owned| owned.push(Loud("with its thread")));
        count(100)
    });
    println!("thread-locals {own:?} {:?} {:?}", other.join().unwrap(), count(0));
}

unsafe extern "C" {
    fn snprintf(out: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
    #[link_name = "\x01_strlen"]
    fn length(text: *const c_char) -> usize;
    #[link_name = "\x01section$start$__DATA$__numbers"]
    static NUMBERS_START: u32;
    #[link_name = "\x01section$end$__DATA$__numbers"]
    static NUMBERS_END: u32;
}

fn variadic() {
    let mut out = [0; 64];
    let format = c"%d %.2f %s %ld %d".as_ptr();
    unsafe {
        snprintf(out.as_mut_ptr(), 64, format, -3, 2.5, c"text".as_ptr(), 1_i64 << 40, 9);
        println!("variadic {:?} {}", CStr::from_ptr(out.as_ptr()), length(out.as_ptr()));
    }
}

/// The panic passes through the standard library's own frames, on its way out of `call_once`.
fn unwind() {
    std::panic::set_hook(Box::new(|_| {}));
    let (kept, real) = (black_box(12_u64), black_box(0.5_f64));
    let caught = std::panic::catch_unwind(|| {
        let _guard = Loud("while unwinding");
        std::sync::Once::new().call_once(|| panic!("number {}", black_box(5)));
    });
    println!("caught {:?} {kept} {real}", caught.unwrap_err().downcast_ref::<String>());
}

#[used]
#[unsafe(link_section = "__DATA,__numbers,regular,no_dead_strip")]
static FIRST: u32 = 10;

#[used]
#[unsafe(link_section = "__DATA,__numbers")]
static SECOND: [u32; 2] = [20, 30];

fn registered() -> Vec<u32> {
    let (start, end) = (black_box(&raw const NUMBERS_START), &raw const NUMBERS_END);
    let count = (end.addr() - start.addr()) / size_of::<u32>();
    let mut numbers = unsafe { std::slice::from_raw_parts(start, count) }.to_vec();
    numbers.sort();
    numbers
}

#[inline(never)]
fn large_frame(index: usize) -> u8 {
    let mut bytes = [3_u8; 100_000];
    black_box(&mut bytes)[index] += 1;
    bytes[index]
}
