//! Damaged bitcode is read or refused, and never panics or hangs.

use brine_frontend::{ErrorKind, Module};
use brine_generator::fuzz::{Form, fuzz};

use crate::support::{FUNCTIONS, GLOBALS, Program, bitcode};

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bytes = bitcode(GLOBALS, &["-O"]);
    for len in 0..bytes.len() - 4 {
        let error = Module::parse(&bytes[..len]).err().expect("the string table comes last");
        assert_eq!(error.kind(), ErrorKind::Damaged);
    }
}

#[test]
fn fuzz_bitcode() {
    let samples = [
        bitcode(GLOBALS, &["-O", "-g"]),
        bitcode(FUNCTIONS, &["-O", "-Cdebuginfo=0"]),
        bitcode(FUNCTIONS, &["-O", "-Cdebuginfo=2"]),
    ];
    fuzz(Form::Bits, &samples, 300, |_, bytes| {
        Program::new(bytes).and_then(|program| program.read_all()).is_ok()
    });
}

#[test]
fn a_wrapped_file_is_read() {
    let bytes = bitcode(GLOBALS, &[]);
    let header = [0x0b17_c0de, 0, 20, bytes.len() as u32, 0].map(u32::to_le_bytes);
    let wrapped = [header.as_flattened(), &bytes, &[0; 12]].concat();
    assert_eq!(Module::parse(&wrapped).unwrap().hash(), Module::parse(&bytes).unwrap().hash());
}
