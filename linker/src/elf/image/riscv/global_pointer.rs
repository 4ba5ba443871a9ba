//! Whether data may be reached from `gp`.
//!
//! Rust's own targets never do that, so programs exist whose script defines `__global_pointer$` and
//! whose `gp` holds something else: nothing loads it, or a scheduler starts each task with zeros in
//! all registers, or a kernel runs with its user's. So the code must show that `gp` is loaded with
//! that symbol and with nothing else, unless `--relax-gp` promises it.

use super::high_part;
use crate::arch::riscv::global_pointer_writes;
use crate::elf::ElfGraph;
use crate::elf::boundary::GLOBAL_POINTER;
use crate::input::{SectionRef, SymbolPlace, SymbolRef, Target};

/// The symbol that `gp` holds whenever relaxed code runs, if that is known.
pub fn find(graph: &ElfGraph<'_>) -> Option<SymbolRef> {
    let asked = graph.options.contents.relax_global_pointer;
    if asked == Some(false) || graph.options.is_position_independent() {
        return None;
    }
    let symbol = graph.objects.iter().zip(0..).find_map(|(contents, object)| {
        let mut symbols = contents.symbols.iter();
        let index = symbols.position(|it| {
            it.name == GLOBAL_POINTER
                && it.place != SymbolPlace::Undefined
                && it.target == Target::Itself
        })?;
        Some(SymbolRef { object, index: index as u32 })
    })?;
    if asked == Some(true) {
        return Some(symbol);
    } else if graph.symbol(symbol).place == SymbolPlace::Boundary || graph.is_dynamic() {
        return None;
    }

    let mut is_loaded = false;
    for &at in graph.live.iter().filter(|&&at| graph.section(at).flags.is_code()) {
        // Start-up code may clear all registers first, so a section's last write is what counts.
        if let Some(offset) = global_pointer_writes(&graph.section(at).data).last() {
            if !names(graph, at, offset, symbol) {
                return None;
            }
            is_loaded = true;
        }
    }
    is_loaded.then_some(symbol)
}

/// Whether the instruction at `offset` is relocated with `symbol`, directly or through an `auipc`.
fn names(graph: &ElfGraph<'_>, at: SectionRef, offset: u64, symbol: SymbolRef) -> bool {
    graph.section(at).relocations.at(offset).any(|relocation| {
        let source = high_part(graph, at, relocation).unwrap_or(relocation);
        graph.target(at.object, source.symbol) == Some(symbol) && source.addend == 0
    })
}
