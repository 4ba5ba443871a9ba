//! Fixed addresses and exposed pointers reach memory, and a copy has an address of its own.
use std::hint::black_box;
use std::ptr;

const RAM: usize = 0x2000_0000;

extern "C" {
    fn mmap(at: usize, size: usize, protection: i32, flags: i32, fd: i32, offset: isize) -> usize;
}

#[inline(never)]
fn bump(counter: &mut u32) {
    *counter += 1;
}

#[inline(never)]
fn get(counter: &u32) -> u32 {
    *counter
}

#[inline(never)]
fn tick() {
    bump(unsafe { &mut *(RAM as *mut u32) });
}

fn fixed_addresses() {
    // Private, anonymous and MAP_FIXED_NOREPLACE.
    assert_eq!(unsafe { mmap(RAM, 4096, 3, 0x10_0022, -1, 0) }, RAM);
    let counter = RAM as *mut u32;
    let seen = unsafe {
        *counter = 10;
        bump(&mut *counter);
        let after_write = *counter;
        black_box(());
        *counter = 20;
        let before_overwrite = get(&*counter);
        *counter = 30;
        tick();
        tick();
        (after_write, before_overwrite, counter.read_volatile())
    };
    assert_eq!(seen, (11, 20, 32));
}

/// With `HIDES`, the exposed address goes through memory. Otherwise it is only compared.
#[inline(never)]
fn write_twice<const HIDES: bool>(x: &mut u32, address: usize) -> u32 {
    let pointer = &raw mut *x;
    let exposed = pointer.expose_provenance();
    let exposed = if HIDES { black_box(exposed) } else { exposed };
    unsafe {
        *pointer = 1;
        if exposed == address {
            *ptr::with_exposed_provenance_mut::<u32>(address) = 2;
        }
        *pointer
    }
}

static DEFAULT: [u64; 16] = [7; 16];

#[inline(never)]
fn is_default(table: &[u64; 16]) -> bool {
    ptr::eq(table, &DEFAULT)
}

#[inline(never)]
fn copy_is_original(original: &[u64; 16]) -> bool {
    let copy = *original;
    ptr::eq(&copy, original)
}

#[inline(never)]
fn lies_at(pointer: *const u64, address: usize) -> bool {
    pointer.wrapping_byte_sub(address).is_null()
}

#[inline(never)]
fn lies_below(pointer: *const u64, address: usize) -> bool {
    pointer.wrapping_byte_sub(address) > pointer
}

/// Looks for a copy at its source's address, with no cast of the copy's own.
#[inline(never)]
fn copies_lie_at(address: usize) -> (bool, bool) {
    let (a, b) = (DEFAULT, DEFAULT);
    let is_between = !lies_below(b.as_ptr(), address) && lies_below(b.as_ptr(), address + 1);
    (lies_at(a.as_ptr(), address), is_between)
}

/// Whether any two levels of the recursion have their local at one address.
#[inline(never)]
fn levels_collide(depth: u32, above: usize) -> bool {
    let local = [depth; 4];
    let here = (&raw const local).addr();
    here == above || depth > 0 && levels_collide(depth - 1, here)
}

fn main() {
    fixed_addresses();

    let mut x = 0;
    let address = black_box((&raw const x).addr());
    assert_eq!(write_twice::<true>(&mut x, address), 2);
    assert_eq!(write_twice::<false>(&mut x, address), 2);

    let (a, b) = (DEFAULT, DEFAULT);
    let seen = (is_default(&a), ptr::eq(&a, &b), copy_is_original(black_box(&[1; 16])));
    assert_eq!(seen, (false, false, false));
    assert_eq!(copies_lie_at(black_box(DEFAULT.as_ptr().addr())), (false, false));
    assert!(!levels_collide(black_box(3), 0));
    println!("ok provenance");
}
