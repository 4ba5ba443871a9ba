use std::sync::atomic::{AtomicU64, Ordering};

#[repr(C)]
pub struct Large([u64; 4]);

unsafe extern "C" {
    fn printf(format: *const u8, ...) -> i32;
}

unsafe extern "Rust" {
    safe fn may_panic();
}

#[unsafe(no_mangle)]
pub extern "C" fn convention(_: i8, _: bool, _: u128, large: Large) -> Large {
    large
}

#[unsafe(no_mangle)]
pub fn references(to: &mut u64, from: &u32, _: *mut u8) {
    *to = u64::from(*from);
}

#[unsafe(no_mangle)]
pub fn variadic(format: *const u8, x: f64) -> i32 {
    unsafe { printf(format, x, 1i32) }
}

#[unsafe(no_mangle)]
pub fn three_bytes(from: &[u8; 3]) -> [u8; 3] {
    *from
}

#[unsafe(no_mangle)]
pub fn cleans_up(_text: String) {
    may_panic();
}

#[inline(always)]
fn tripled(x: u32) -> u32 {
    x * 3
}

#[unsafe(no_mangle)]
pub fn located(x: u32) -> u32 {
    tripled(x) ^ 5
}

#[unsafe(no_mangle)]
pub fn assorted(counter: &AtomicU64, wide: i128, floats: &[f32]) -> i128 {
    let sum: f32 = floats.iter().map(|x| x.sin().max(0.0)).sum();
    let old = counter.compare_exchange(1, 2, Ordering::AcqRel, Ordering::Acquire);
    match std::hint::black_box(wide) {
        -1 => sum as i128,
        7 => wide.rotate_left(old.unwrap_or(3) as u32),
        i128::MAX => wide / i128::from(counter.fetch_add(1, Ordering::SeqCst)),
        _ => wide.saturating_mul(wide),
    }
}

static ENDS: [u8; 2] = [1, 2];

#[unsafe(no_mangle)]
pub fn constant_expression() -> u32 {
    ((&raw const ENDS[1] as usize - &raw const ENDS as usize)
        ^ constant_expression as *const () as usize) as u32
}

#[unsafe(no_mangle)]
pub unsafe fn volatile_buffer(buffer: *mut (u8, [u32; 100_000])) {
    unsafe { buffer.add(1).write_volatile(buffer.read_volatile()) }
}
