#![no_std]

#[repr(C, align(32))]
pub struct Record(u8, u128, f64, &'static u16, [u8; 3]);

#[unsafe(no_mangle)]
pub static NUMBERS: [u16; 3] = [1, 2, 0x0304];

#[unsafe(no_mangle)]
pub static RECORD: Record = Record(7, 1 << 100, 1.5, &NUMBERS[2], *b"abc");

#[unsafe(no_mangle)]
pub static mut ZEROS: [u8; 1 << 16] = [0; 1 << 16];

#[used]
#[unsafe(link_section = "kept")]
static KEPT: u32 = 5;

core::arch::global_asm!("/* module text */");

unsafe extern "C" {
    fn elsewhere(x: u32) -> u32;
}

#[inline(never)]
fn private_to_one(x: u32) -> u32 {
    unsafe { elsewhere(x) }
}

#[inline(never)]
fn shared_by_two(x: u32) -> u32 {
    unsafe { elsewhere(x + 1) }
}

#[inline(never)]
fn address_taken(x: u32) -> u32 {
    unsafe { elsewhere(x + 2) }
}

#[unsafe(no_mangle)]
pub static POINTER: fn(u32) -> u32 = address_taken;

#[unsafe(no_mangle)]
#[inline(never)]
pub fn first(x: u32) -> u32 {
    address_taken(shared_by_two(private_to_one(x)))
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn second(x: u32) -> u32 {
    shared_by_two(x)
}
