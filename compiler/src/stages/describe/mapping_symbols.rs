//! The mapping symbols of Arm and RISC-V, which tell instructions from the data among them.

use super::{ObjectBuilder, undefined};
use brine_linker::{Binding, Symbol, SymbolValue};
use brine_platform::Architecture;
use std::ops::Range;

impl ObjectBuilder<'_, '_> {
    /// Tells disassemblers and debuggers where the instructions are in a function's section.
    pub(super) fn add_mapping_symbols(&mut self, section: u32, size: u32, data: &[Range<u32>]) {
        let code = match self.program.platform.architecture {
            Architecture::Arm => "$t",
            Architecture::RiscV32 | Architecture::RiscV64 => "$x",
            // Their functions hold no data.
            Architecture::X86_64 | Architecture::AArch64 => return,
        };
        let runs = data.chunk_by(|a, b| a.end == b.start);
        let changes = runs.flat_map(|run| [("$d", run[0].start), (code, run[run.len() - 1].end)]);
        for (name, offset) in [(code, 0)].into_iter().chain(changes).filter(|it| it.1 < size) {
            let value = SymbolValue::Section { section, offset: offset.into() };
            self.push(Symbol { value, ..undefined(name, Binding::Local) });
        }
    }
}
