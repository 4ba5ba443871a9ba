//! The module's tables, and the contents of variables.

use brine_frontend::{GlobalKind, Linkage};
use brine_middle::ir::{DataPointer, SymbolId};

use crate::support::{GLOBALS, Program, bitcode};

#[test]
fn declarations() {
    let bytes = bitcode(GLOBALS, &["-O"]);
    let program = Program::new(&bytes).unwrap();
    let module = &program.module;
    let global = |name| &module.globals()[program.index(name)];

    let platform = module.platforms().next().expect("the host is supported");
    assert_eq!(platform.architecture.name(), std::env::consts::ARCH);
    assert!(module.assembly().contains("/* module text */"));
    assert!(module.hash().is_some());
    assert_eq!((module.flag("PIC Level"), module.flag("absent")), (Ok(Some(2)), Ok(None)));

    let record = global("RECORD");
    assert_eq!((record.kind, record.linkage), (GlobalKind::Variable, Linkage::External));
    assert_eq!(
        (record.size, record.align, record.is_constant, record.is_used),
        (64, 32, true, false)
    );
    assert!(!global("ZEROS").is_constant);
    assert_eq!((global("KEPT").section.as_deref(), global("KEPT").is_used), (Some("kept"), true));
    assert!(!global("elsewhere").is_defined);
    assert!(global("private_to_one").is_defined && global("private_to_one").linkage.is_local());
}

#[test]
fn contents() {
    let bytes = bitcode(GLOBALS, &["-O"]);
    let program = Program::new(&bytes).unwrap();
    assert_eq!(program.data("NUMBERS").bytes, [1, 0, 2, 0, 4, 3]);

    let record = program.data("RECORD");
    assert_eq!(record.bytes[0], 7);
    assert_eq!(record.bytes[16..32], (1u128 << 100).to_le_bytes());
    assert_eq!(record.bytes[32..40], 1.5f64.to_le_bytes());
    assert_eq!(record.bytes[40..51], *b"\0\0\0\0\0\0\0\0abc");
    let symbol = SymbolId::new(program.index("NUMBERS"));
    assert_eq!(
        record.pointers,
        [DataPointer { offset: 40, symbol, addend: 4, is_relative: false, weak: false }]
    );

    let zeros = program.data("ZEROS");
    assert_eq!((zeros.size, zeros.bytes.len()), (1 << 16, 0));
}

#[test]
fn only_a_private_callee_has_a_sole_caller() {
    let bytes = bitcode(GLOBALS, &["-O"]);
    let program = Program::new(&bytes).unwrap();
    let graph = program.function("first").unwrap();
    let calls = graph.nodes().filter_map(|n| Some((graph.op(n).as_call()?, graph.callee(n)?)));
    let calls: Vec<_> =
        calls.map(|(call, callee)| (callee.index(), graph.call(call).sole_caller)).collect();
    let expected = [("private_to_one", true), ("shared_by_two", false), ("address_taken", false)];
    assert_eq!(calls, expected.map(|(name, is_sole)| (program.index(name), is_sole)));

    let summary = program.module.summary().unwrap().unwrap();
    assert_eq!(summary.callees(program.index("second")), [program.index("shared_by_two") as u32]);
    assert_eq!(
        summary.references(program.index("POINTER")),
        [program.index("address_taken") as u32]
    );
}
