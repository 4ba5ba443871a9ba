use std::hint::black_box;

pub trait Shape {
    fn area(&self) -> u64;
}

#[inline(never)]
pub fn total_area(shapes: &[&dyn Shape]) -> u64 {
    shapes.iter().map(|shape| shape.area()).sum()
}

/// ```
/// assert_eq!(shapes::step(4), 2);
/// ```
#[inline(never)]
pub fn step(n: u64) -> u64 {
    if n % 2 == 0 { black_box(n) / 2 } else { black_box(3) * n + 1 }
}

#[inline(never)]
pub fn on_request(n: u64) -> u64 {
    (0..n).map(step).sum()
}

#[test]
fn steps() {
    assert_eq!((0..6).map(|n| step(black_box(n))).sum::<u64>(), 33);
}
