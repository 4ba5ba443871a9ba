//! Large values are built where they end up, and deep recursion has small frames or none. So in the
//! release profile all of this fits a small stack.
#![allow(dead_code)]
use std::hint::black_box as bb;

const N: usize = 512;
const STACK: usize = if cfg!(debug_assertions) { 256 << 20 } else { 200 << 10 };

struct Big {
    count: u64,
    cells: [[f32; N]; N],
    bytes: [u8; N * N],
}

impl Big {
    #[inline(never)]
    fn new() -> Big {
        Big { count: 1, cells: [[0.0; N]; N], bytes: [7; N * N] }
    }

    fn with(mut self, count: u64) -> Big {
        self.count += count;
        self
    }
}

enum Either {
    Bytes([u8; N * N]),
    Number(u32),
}

#[inline(never)]
fn built() -> Big {
    Big::new().with(bb(2)).with(bb(3))
}

fn boxes() {
    assert!(bb(Box::new([[0f32; N]; N])).as_flattened().iter().all(|&x| x == 0.0));
    assert!(bb(Box::new([[[3u16; 64]; 64]; 64])).as_flattened().iter().all(|row| *row == [3; 64]));
    assert!(bb(Box::new([(1u8, 2u32); N * N])).iter().all(|&pair| pair == (1, 2)));
    assert!(bb(Box::new([None::<u32>; N * N])).iter().all(Option::is_none));
    let big = bb(Box::new(Big { count: 4, cells: [[0.5; N]; N], bytes: [9; N * N] }));
    assert_eq!((big.count, big.cells[N - 1][N - 1], big.bytes[N * N - 1]), (4, 0.5, 9));
    for either in bb([Box::new(Either::Bytes([5; N * N])), Box::new(Either::Number(5))]) {
        match &*either {
            Either::Bytes(bytes) => assert!(bytes.iter().all(|&byte| byte == 5)),
            Either::Number(number) => assert_eq!(*number, 5),
        }
    }
}

fn vectors() {
    let mut rows = vec![[0u32; N * N]; bb(3)];
    rows.push([u32::MAX; N * N]);
    let ends: Vec<u32> = bb(&rows).iter().map(|row| row[N * N - 1]).collect();
    assert_eq!(ends, [0, 0, 0, u32::MAX]);
}

fn total(bytes: &[u8], sum: u64) -> Result<u64, String> {
    match bytes {
        [] => Ok(sum),
        [0, ..] => Err(format!("a zero after {sum}")),
        [first, rest @ ..] => total(rest, sum + u64::from(*first)),
    }
}

#[inline(never)]
fn is_even(n: u32) -> bool {
    if n == u32::MAX {
        println!("{n} is too large");
        return false;
    }
    n == 0 || is_odd(n - 1)
}

#[inline(never)]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

/// Both calls are jumps, so nothing reaches the place where their arms meet.
#[inline(never)]
fn has_parity(n: u32, wants_even: Option<bool>) -> bool {
    let Some(wants_even) = wants_even else { return false };
    if wants_even { is_even(n) } else { is_odd(n) }
}

fn is_all_ones(bytes: &[u8]) -> bool {
    bytes.is_empty() || bytes[0] == 1 && is_all_ones(&bytes[1..])
}

/// Each level reads its caller's local, so this one must keep its frames.
#[inline(never)]
fn linked(depth: u32, outer: &u32, seen: &mut Vec<u32>) {
    let own = depth * 10;
    seen.push(*bb(outer) + *bb(&own));
    if depth > 0 {
        linked(depth - 1, bb(&own), seen)
    }
}

#[derive(Clone)]
enum Tree {
    Leaf([u64; 8]),
    Pair(Box<Tree>, Box<Tree>),
    Named(String, Box<Tree>, Box<Tree>),
    List(Vec<Tree>),
}

fn recursion() {
    assert_eq!(total(bb(&vec![1; 50_000]), 0), Ok(50_000));
    assert_eq!(total(bb(&[2, 3, 0]), 0), Err("a zero after 5".into()));
    assert!(has_parity(bb(50_000), bb(Some(true))) && !has_parity(bb(8), bb(Some(false))));
    assert!(is_all_ones(bb(&vec![1; 50_000])) && !is_all_ones(bb(&[1, 2])));
    let mut seen = Vec::new();
    linked(bb(2), &1, &mut seen);
    assert_eq!(seen, [21, 30, 10]);

    let leaf = || Box::new(Tree::Leaf([1; 8]));
    let mut tree = Tree::Named("a".into(), leaf(), Box::new(Tree::List(Vec::new())));
    for _ in 0..700 {
        tree = Tree::Pair(Box::new(tree), leaf());
    }
    let (copy, mut depth) = (bb(&tree).clone(), 0);
    let mut at = &copy;
    while let Tree::Pair(left, _) = at {
        (at, depth) = (left, depth + 1);
    }
    assert_eq!(depth, 700);
}

/// The stack has room for one such value, and not for two.
fn builder() {
    let big = built();
    assert_eq!((bb(&big).count, big.cells[1][1], big.bytes[1]), (6, 0.0, 7));
}

fn main() {
    let parts: [(fn(), usize); 4] =
        [(boxes, 0), (vectors, 0), (recursion, 0), (builder, size_of::<Big>())];
    for (part, room) in parts {
        std::thread::Builder::new().stack_size(STACK + room).spawn(part).unwrap().join().unwrap();
    }
    println!("ok small_frames");
}
