//! A program with no standard library, which C's start-up code calls.
#![no_std]
#![no_main]

#[link(name = "c")]
unsafe extern "C" {
    fn write(descriptor: i32, bytes: *const u8, length: usize) -> isize;
    safe fn abort() -> !;
}

#[unsafe(no_mangle)]
extern "C" fn main(argument_count: i32, _: *const *const u8) -> i32 {
    let text = b"no std\n";
    // SAFETY: the pointer and length are those of `text`.
    unsafe { write(1, text.as_ptr(), text.len()) };
    (1..=argument_count + 3).sum()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

/// The prebuilt `core` names this in its unwind tables.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
