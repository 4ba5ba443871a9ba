//! A function's code as text, for people.

use std::fmt::Write;

use crate::backend::Symbols;
use crate::compiled::{CallSite, CompiledFunction, RelocTarget};

/// Stands in a line for the target of the instruction's relocation.
pub const SYMBOL_PLACEHOLDER: &str = "<symbol>";

/// Each of `lines` has its final offset.
pub fn text(lines: &[(u32, String)], function: &CompiledFunction, symbols: &dyn Symbols) -> String {
    let (mut text, relocations) = (String::new(), &function.code.relocations);
    for (offset, line) in lines {
        let mut line = line.clone();
        if line.contains(SYMBOL_PLACEHOLDER) {
            let position = relocations.partition_point(|relocation| relocation.offset < *offset);
            let name = match relocations[position].target {
                RelocTarget::Symbol(symbol) => symbols.name(symbol),
                RelocTarget::Helper(helper) => helper.name().to_owned(),
                RelocTarget::Routine(number) => format!(".Lroutine.{number}"),
                RelocTarget::Code => ".Lcode".to_owned(),
                RelocTarget::ReadOnly => ".Ldata".to_owned(),
                RelocTarget::LookupTables => ".Lswitch.table".to_owned(),
            };
            line = line.replace(SYMBOL_PLACEHOLDER, &name);
        }
        let _ = match line.ends_with(':') {
            true => writeln!(text, "{line}"),
            false => writeln!(text, "  {offset:5x}  {line}"),
        };
    }
    for CallSite { start, landing_pad, handler, .. } in &function.call_sites {
        let _ = writeln!(text, "# the call at {start:x} unwinds to {landing_pad:x} ({handler:?})");
    }
    text
}
