//! Small vectors, entities, grids and enums.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};

#[inline(never)]
fn normalise_vectors(out: &mut [[f32; 3]], vectors: &[[f32; 3]]) {
    for (out, v) in out.iter_mut().zip(vectors) {
        let length = (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]).sqrt();
        *out = v.map(|c| c / length);
    }
}

struct Rectangle {
    left: i32,
    top: i32,
    right: i32,
    bottom: i32,
}

#[inline(never)]
fn count_overlaps(all: &[Rectangle], with: &Rectangle) -> usize {
    all.iter()
        .filter(|r| {
            r.left < with.right && with.left < r.right && r.top < with.bottom && with.top < r.bottom
        })
        .count()
}

#[inline(never)]
fn life(next: &mut [[u8; 64]; 32], now: &[[u8; 64]; 32]) {
    for y in 1..31 {
        for x in 1..63 {
            let around: u8 =
                (y - 1..=y + 1).map(|row| now[row][x - 1] + now[row][x] + now[row][x + 1]).sum();
            next[y][x] = matches!((now[y][x], around), (_, 3) | (1, 4)) as u8;
        }
    }
}

#[derive(Clone, Copy)]
enum Terrain {
    Road,
    Grass,
    Forest,
    Hill,
    Swamp,
}

#[inline(never)]
fn travel_time(path: &[Terrain]) -> f32 {
    let cost = |terrain: &Terrain| match terrain {
        Terrain::Road => 0.5,
        Terrain::Grass => 1.0,
        Terrain::Forest => 2.5,
        Terrain::Hill => 3.0,
        Terrain::Swamp => 6.0,
    };
    path.iter().map(cost).sum()
}

#[inline(never)]
fn bounding_box(points: &[[f32; 2]]) -> [f32; 4] {
    let mut b = [f32::MAX, f32::MAX, f32::MIN, f32::MIN];
    for &[x, y] in points {
        if x < b[0] {
            b[0] = x;
        }
        if y < b[1] {
            b[1] = y;
        }
        if x > b[2] {
            b[2] = x;
        }
        if y > b[3] {
            b[3] = y;
        }
    }
    b
}

#[inline(never)]
fn tick_cooldowns(cooldowns: &mut [u16], elapsed: u16) -> usize {
    let mut ready = 0;
    for left in cooldowns {
        *left = left.saturating_sub(elapsed);
        if *left == 0 {
            *left = 500;
            ready += 1;
        }
    }
    ready
}

#[inline(never)]
fn nearest(points: &[[f32; 3]], to: [f32; 3]) -> usize {
    let (mut best, mut least) = (0, f32::INFINITY);
    for (i, p) in points.iter().enumerate() {
        let distance: f32 = (0..3).map(|c| (p[c] - to[c]) * (p[c] - to[c])).sum();
        if distance < least {
            (best, least) = (i, distance);
        }
    }
    best
}

enum Shape {
    Circle(f32),
    Square(f32),
    Rectangle(f32, f32),
}

#[inline(never)]
fn total_area(shapes: &[Shape]) -> f32 {
    shapes
        .iter()
        .map(|shape| match *shape {
            Shape::Circle(r) => std::f32::consts::PI * r * r,
            Shape::Square(side) => side * side,
            Shape::Rectangle(w, h) => w * h,
        })
        .sum()
}

#[derive(Debug)]
struct Random {
    state: u64,
}

#[inline(never)]
fn roll_dice(random: &mut Random, rolls: &mut [u8]) {
    for roll in rolls {
        random.state = random.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        *roll = ((random.state >> 33) % 6) as u8 + 1;
    }
}

#[inline(never)]
fn sum_set_squares(boards: &[u64], worth: &[i16; 64]) -> i32 {
    let mut sum = 0;
    for &(mut board) in boards {
        while board != 0 {
            sum += worth[board.trailing_zeros() as usize] as i32;
            board &= board - 1;
        }
    }
    sum
}

#[derive(Clone, Copy)]
enum Item {
    Sword,
    Shield,
    Potion,
    Key,
    Coin,
    Map,
}

#[inline(never)]
fn label_width(items: &[Item]) -> usize {
    let label = |item: &Item| match item {
        Item::Sword => "sword",
        Item::Shield => "wooden shield",
        Item::Potion => "potion",
        Item::Key => "key",
        Item::Coin => "gold coin",
        Item::Map => "old map",
    };
    items.iter().map(label).map(|text| text.len() + text.starts_with('o') as usize).sum()
}

#[inline(never)]
fn chacha_rounds(s: &mut [u32; 16]) {
    const QUARTERS: [[usize; 4]; 8] = [
        [0, 4, 8, 12],
        [1, 5, 9, 13],
        [2, 6, 10, 14],
        [3, 7, 11, 15],
        [0, 5, 10, 15],
        [1, 6, 11, 12],
        [2, 7, 8, 13],
        [3, 4, 9, 14],
    ];
    for _ in 0..10 {
        for [a, b, c, d] in QUARTERS {
            for (first, second) in [(16, 12), (8, 7)] {
                s[a] = s[a].wrapping_add(s[b]);
                s[d] = (s[d] ^ s[a]).rotate_left(first);
                s[c] = s[c].wrapping_add(s[d]);
                s[b] = (s[b] ^ s[c]).rotate_left(second);
            }
        }
    }
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.write("normalise_vectors", vec![[0.0; 3]; 500], |it| {
        normalise_vectors(it, d.f32s.as_chunks().0)
    });
    let rectangles: Vec<_> = d
        .bytes
        .chunks_exact(2)
        .map(|p| (p[0] as i32, p[1] as i32))
        .map(|(x, y)| Rectangle { left: x, top: y, right: x + 60, bottom: y + 60 })
        .collect();
    bench.read("count_overlaps", || count_overlaps(&rectangles, &rectangles[7]));
    let cells = std::array::from_fn(|y| std::array::from_fn(|x| d.bytes[y * 64 + x] & 1));
    bench.write("life", [[0; 64]; 32], |it| life(it, &cells));
    let path =
        d.choices(&[Terrain::Road, Terrain::Grass, Terrain::Forest, Terrain::Hill, Terrain::Swamp]);
    bench.read("travel_time", || travel_time(&path));
    bench.read("bounding_box", || bounding_box(d.f32s.as_chunks().0));
    bench.write(
        "tick_cooldowns",
        d.u16s[..300].iter().map(|v| v % 500).collect::<Vec<_>>(),
        |it| tick_cooldowns(it, opaque(16)),
    );
    bench.read("nearest", || nearest(d.f32s.as_chunks().0, opaque([0.1, 0.2, 0.3])));
    let shapes: Vec<_> = d
        .f32s
        .iter()
        .zip(&d.bytes[..500])
        .map(|(&x, n)| match n % 3 {
            0 => Shape::Circle(x),
            1 => Shape::Square(x),
            _ => Shape::Rectangle(x, 2.0),
        })
        .collect();
    bench.read("total_area", || total_area(&shapes));
    bench.write("roll_dice", (Random { state: 1 }, vec![0; 1000]), |it| {
        roll_dice(&mut it.0, &mut it.1)
    });
    bench.read("sum_set_squares", || sum_set_squares(&d.u64s[..12], d.i16s.first_chunk().unwrap()));
    let items =
        d.choices(&[Item::Sword, Item::Shield, Item::Potion, Item::Key, Item::Coin, Item::Map]);
    bench.read("label_width", || label_width(&items));
    bench.write("chacha_rounds", *d.u32s.first_chunk().unwrap(), |it| chacha_rounds(it));
}
