//! Writes the arms of `src/lexer.rs`, as a lexer generator would.

use std::fmt::Write;

const STATES: u64 = 500;

fn main() {
    let mut seed = 1u64;
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % limit
    };
    let mut states = String::new();
    for state in 0..STATES {
        let (first, next) = (97 + below(13), (state + 1) % STATES);
        let (last, single) = (first + 5, first + 7);
        let (on_letter, on_digit) = (below(STATES), below(STATES));
        writeln!(
            states,
            "{state}: {first}..={last} => {on_letter}, {single} => {next}, {on_digit};"
        )
        .unwrap();
    }
    let folder = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{folder}/states.rs"), format!("lexer! {{\n{states}}}\n")).unwrap();
    println!("cargo::rerun-if-changed=build.rs");
}
