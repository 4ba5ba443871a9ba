//! A function's entry in `.gcc_except_table`, as Rust's personality routine reads it.
//!
//! The routine finds the call site that holds the return address, and aborts if there is none, so
//! the gaps between sites are listed too, without a pad. It tells handlers apart by the sign of
//! their action's type index, and never reads a type table.

use brine_middle::Handler;
use brine_platform::relocation::Field;
use brine_platform::relocation::riscv::Immediate;
use gimli::constants::{DW_EH_PE_omit, DW_EH_PE_uleb128};

use super::{Section, Shrinking};
use crate::compiled::{CallSite, CompiledFunction, Relocation};

/// Two actions, each a signed type index and a zero link: catch (1), then filter (-1).
const ACTIONS: [u8; 4] = [1, 0, 0x7f, 0];

/// Zero for no action, or one more than the action's offset in [`ACTIONS`].
fn action(handler: Handler) -> u32 {
    match handler {
        Handler::Cleanup => 0,
        Handler::Catch => 1,
        Handler::Filter => 3,
    }
}

pub(super) fn write_except_table(
    out: &mut Section,
    function: &CompiledFunction,
    shrinking: Shrinking,
) {
    let mut table = Section::new(out.kind, 1);
    let mut row = |start: u32, end: u32, pad: u32, action: u32| {
        if start < end {
            for code in [0..start, start..end, 0..pad] {
                table.measure(shrinking, Field::Rv(Immediate::Uleb128), code.clone());
                table.uleb(code.end - code.start);
            }
            table.uleb(action);
        }
    };
    let continues = |a: &CallSite, b: &CallSite| {
        (a.end, a.landing_pad, a.handler) == (b.start, b.landing_pad, b.handler)
    };
    let mut covered = 0;
    for run in function.call_sites.chunk_by(continues) {
        let (first, last) = (run[0], run[run.len() - 1]);
        assert!(covered <= first.start, "call sites are out of order");
        row(covered, first.start, 0, 0);
        row(first.start, last.end, first.landing_pad, action(first.handler));
        covered = last.end;
    }
    row(covered, function.code.bytes.len() as u32, 0, 0);

    // Pads are relative to the function, and there is no type table.
    out.bytes(&[DW_EH_PE_omit.0, DW_EH_PE_omit.0, DW_EH_PE_uleb128.0]);
    out.uleb(table.len());
    let start = out.len();
    let moved = |relocation: &Relocation<_>| Relocation {
        offset: start + relocation.offset,
        ..*relocation
    };
    out.contents.relocations.extend(table.contents.relocations.iter().map(moved));
    out.bytes(&table.contents.bytes);
    if function.call_sites.iter().any(|site| site.handler != Handler::Cleanup) {
        out.bytes(&ACTIONS);
    }
}
