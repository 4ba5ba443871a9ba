//! Damaged bitcode is read or refused, and never panics or hangs.

use brine_frontend::{ErrorKind, Module};

use crate::support::{FUNCTIONS, GLOBALS, Program, bitcode};

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bytes = bitcode(GLOBALS, &["-O"]);
    for len in 0..bytes.len() - 4 {
        let error = Module::parse(&bytes[..len]).err().expect("the string table comes last");
        assert_eq!(error.kind(), ErrorKind::Damaged);
    }
}

/// `BRINE_DAMAGE_ROUNDS` makes this a longer search.
#[test]
fn flipped_bits_never_panic() {
    let rounds = std::env::var("BRINE_DAMAGE_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let mut state = 1u64;
    for (source, flags) in [
        (GLOBALS, ["-O", "-g"]),
        (FUNCTIONS, ["-O", "-Cdebuginfo=0"]),
        (FUNCTIONS, ["-O", "-Cdebuginfo=1"]),
    ] {
        let original = bitcode(source, &flags);
        let mut refused = 0;
        for round in 0..rounds {
            let mut bytes = original.clone();
            for _ in 0..=round % 3 {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                bytes[(state >> 33) as usize % original.len()] ^= 1 << (state >> 30 & 7);
            }
            refused +=
                usize::from(Program::new(&bytes).and_then(|program| program.read_all()).is_err());
        }
        assert!(refused > rounds / 10, "only {refused} of {rounds} were refused");
    }
}

#[test]
fn a_wrapped_file_is_read() {
    let bytes = bitcode(GLOBALS, &[]);
    let header = [0x0b17_c0de, 0, 20, bytes.len() as u32, 0].map(u32::to_le_bytes);
    let wrapped = [header.as_flattened(), &bytes, &[0; 12]].concat();
    assert_eq!(Module::parse(&wrapped).unwrap().hash(), Module::parse(&bytes).unwrap().hash());
}
