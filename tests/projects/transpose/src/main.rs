//! Transposes a square matrix whose side is the first argument, for counting instructions.

#[inline(never)]
fn measured(from: &[u32], to: &mut [u32], rows: usize, columns: usize) {
    for row in 0..rows {
        for column in 0..columns {
            to[column * rows + row] = from[row * columns + column];
        }
    }
}

fn main() {
    let side: usize = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a side");
    let from: Vec<u32> = (0..).take(side * side).collect();
    let mut to = vec![0; from.len()];
    measured(&from, &mut to, side, std::hint::black_box(side));
    assert_eq!(to[1] as usize, side);
}
