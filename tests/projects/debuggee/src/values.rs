//! A variable of every kind.

#![allow(dead_code, unused_variables)]

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::hint::black_box;
use std::num::NonZeroU8;
use std::rc::Rc;

static mut COUNTER: u32 = 41;
static GREETING: &str = "static";
thread_local!(static LOCAL: Cell<u16> = const { Cell::new(5) });

#[derive(Debug)]
struct Point<T> {
    x: T,
    y: T,
}

enum Shape {
    Empty,
    Circle(f32),
    Box { corner: Point<i16>, name: String },
}

enum Niche {
    First,
    Holds(bool),
    Last,
}

#[repr(i8)]
enum Signed {
    Below(u8) = -3,
    Above(u8) = 4,
}

enum Plain {
    Low = -1,
    High = 300,
}

union Bits {
    whole: u32,
    bytes: [u8; 4],
}

#[repr(align(128))]
struct Aligned(u64);

impl<T: Copy> Point<T> {
    #[inline(never)]
    fn method(&self, moved: [u64; 5], last: T) -> T {
        black_box(moved[1]);
        black_box(self.x) // in a method
    }
}

#[inline(never)]
pub fn all(seed: u8) {
    unsafe { COUNTER += 1 };
    LOCAL.set(LOCAL.get() + 1);
    let (small, negative, wide) = (seed, -i64::from(seed), u128::from(seed) << 100);
    let (single, double) = (f32::from(seed) / 2.0, f64::from(seed) / 8.0);
    let (truth, letter, unit) = (seed > 1, 'é', ());
    let text = black_box("text");
    let owned = format!("owned {seed}");
    let list = vec![1, 2, i32::from(seed)];
    let slice = &list[1..];
    let array = [seed; 3];
    let mut map = HashMap::<_, _, BuildHasherDefault<DefaultHasher>>::default();
    map.extend([(1, "one"), (2, "two")]);
    let (some, none) = (Some(seed), None::<u64>);
    let nonzero = NonZeroU8::new(seed);
    let niches = (Niche::First, Niche::Holds(true), Niche::Last);
    let shapes = (Shape::Empty, Shape::Circle(1.5));
    let boxed = Shape::Box { corner: Point { x: -1, y: 2 }, name: owned.clone() };
    let (signed, plain) = ([Signed::Below(1), Signed::Above(2)], [Plain::Low, Plain::High]);
    let bits = Bits { whole: 0x0102_0304 };
    let aligned = Aligned(9);
    let shared = Rc::new(Cell::new(seed));
    let point = Point { x: 3u32, y: 4 };
    let object: &dyn Debug = &point;
    let pointer: fn(u8) = all;
    let captured = owned.clone();
    let closure = move |extra: u8| {
        let sum = small + extra;
        black_box((sum, captured.len())) // in a closure
    };
    let small = u16::from(small) + 1000;
    black_box((&text, &owned, &list, &map, &niches, &closure, &aligned)); // all are set
    closure(1);
    point.method(black_box([1, 2, 3, 4, 5]), 6);
    Point { x: -3i32, y: -4 }.method(black_box([5, 4, 3, 2, 1]), -6);
    black_box((&text, &owned, &list, &map, &niches, negative, double, some));
}
