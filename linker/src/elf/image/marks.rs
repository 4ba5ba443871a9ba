//! Symbols for the code that the linker itself writes on Arm. Without its *mapping symbols*, a
//! debugger or a disassembler cannot tell Thumb code (`$t`) from Arm code (`$a`) and data (`$d`).

use super::ElfImage;
use super::layout::Placement;
use super::tables::Table;
use crate::format::Format as _;
use crate::{Result, SymbolKind};
use brine_platform::Architecture;

/// A local symbol that no input has.
pub struct Mark {
    pub name: Vec<u8>,
    pub kind: SymbolKind,
    pub placement: Placement,
    pub size: u64,
}

impl ElfImage<'_> {
    /// This comes once the thunks are settled. It moves nothing that is loaded.
    pub(super) fn add_marks(&mut self) -> Result<()> {
        let tables = &self.layout.tables;
        let (Architecture::Arm, Some(symbols), Some(strings)) = (
            self.graph.options.architecture(),
            tables.get(Table::Symbols),
            tables.get(Table::Strings),
        ) else {
            return Ok(());
        };
        let marks = self.marks();
        let symbol_size = self.graph.options.machine.class().symbol_size();
        self.graph.section_mut(symbols).size += symbol_size * marks.len() as u64;
        self.graph.section_mut(strings).size +=
            marks.iter().map(|mark| mark.name.len() as u64 + 1).sum::<u64>();
        self.symtab.marks = marks;
        self.layout.assign_addresses(&self.graph)
    }

    fn marks(&self) -> Vec<Mark> {
        let mapping = |name: &str, placement| Mark {
            name: name.into(),
            kind: SymbolKind::Unknown,
            placement,
            size: 0,
        };
        let plt = self.layout.tables.get(Table::Plt);
        let mut marks = Vec::from_iter(plt.map(|at| mapping("$a", self.layout.placement(at))));
        let Some(rules) = self.graph.thunk_rules else { return marks };
        let size = rules.thunk_size;
        for (output, section) in self.layout.sections.iter().zip(1..) {
            let at = |address| Placement { address, section };
            for (thunk, address) in output.islands().flat_map(|island| island.thunks(rules)) {
                let name = [b"__", self.graph.symbol(thunk.symbol).name, b"_veneer"].concat();
                let placement = at(address | u64::from(thunk.is_thumb));
                marks.push(Mark { name, kind: SymbolKind::Function, placement, size });
                marks.push(mapping(if thunk.is_thumb { "$t" } else { "$a" }, at(address)));
                marks.push(mapping("$d", at(address + size - 4)));
            }
        }
        marks
    }
}
