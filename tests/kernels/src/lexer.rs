//! A generated lexer: one `loop` around a `match` on 500 states, which `build.rs` lists.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};

macro_rules! lexer {
    ($($state:literal: $letters:pat => $on_letter:literal, $single:pat => $next:literal, $on_digit:literal;)*) => {
        #[inline(never)]
        fn lex(text: &[u8]) -> u64 {
            let (mut state, mut i, mut token, mut hash) = (0u32, 0, 0, 0u64);
            loop {
                let Some(&c) = text.get(i) else { return hash };
                match state {
                    $($state => match c {
                        $letters => { i += 1; state = $on_letter }
                        $single => { i += 1; state = $next }
                        b'0'..=b'9' => { token = i; i += 1; state = $on_digit }
                        _ => {
                            hash = hash.wrapping_mul(31).wrapping_add($state + (i - token) as u64);
                            i += 1;
                            state = 0;
                        }
                    },)*
                    _ => unreachable!(),
                }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/states.rs"));

pub fn run(bench: &Bench, _: &Inputs) {
    let letter = |i: u32| (97 + (i.wrapping_mul(2_654_435_761) >> 20) % 22) as u8;
    let text: Vec<u8> = opaque((0..100_000).map(letter).collect());
    bench.read("lex", || lex(&text));
}
