//! What becomes of shared libraries and their symbols, once the live references are known.

use super::scan::{Need, Needs};
use crate::elf::ElfGraph;
use crate::error::demangle;
use crate::graph::Export;
use crate::input::shared::{SharedRef, SharedSymbol};
use crate::input::{InputSection, State, SymbolPlace, SymbolRef, check_extent};
use crate::section_flags::SectionFlags;
use crate::{Binding, Error, Result, SymbolKind};
use rustc_hash::FxHashMap;

/// Clears `as_needed` in the libraries that supply a live symbol which is not weak. What the others
/// would have supplied becomes undefined. Says whether the scan must be repeated for that.
pub fn drop_unneeded_libraries(graph: &mut ElfGraph<'_>, needs: &Needs) -> bool {
    for &(symbol, _) in needs.symbols.iter().filter(|(_, need)| *need == Need::Listing) {
        if graph.symbol(symbol).binding != Binding::Weak
            && let Some(import) = graph.imports.get(&symbol)
        {
            graph.libraries[import.library as usize].as_needed = false;
        }
    }
    let is_unneeded =
        |_: &SymbolRef, it: &mut SharedRef| graph.libraries[it.library as usize].as_needed;
    let dropped: Vec<_> = graph.imports.extract_if(is_unneeded).collect();
    for &(symbol, _) in &dropped {
        graph.symbol_mut(symbol).place = SymbolPlace::Undefined;
    }
    // In a library, the loader looks for an undefined symbol just as for an imported one.
    let is_same =
        graph.options.is_shared() && graph.options.symbols.dynamic_undefined_weak.is_none();
    let is_used = |symbol| needs.symbols.binary_search(&(symbol, Need::Listing)).is_ok();
    !is_same && dropped.iter().any(|&(symbol, _)| is_used(symbol))
}

/// Code that reaches a library's symbol directly needs its address within the executable: a stub's
/// for a function, and a copy's for a variable. The copy is exported under all of the variable's
/// names, so that the library uses it too. Returns the copied symbols.
pub fn take_over_addresses(graph: &mut ElfGraph<'_>, needs: &Needs) -> Result<Vec<SymbolRef>> {
    let mut copies = Vec::new();
    let mut symbols: FxHashMap<SharedRef, Vec<SymbolRef>> = FxHashMap::default();
    for (&symbol, &import) in &graph.imports {
        symbols.entry(import).or_default().push(symbol);
    }
    for &(symbol, need) in &needs.symbols {
        if !matches!(need, Need::Copy | Need::StubAsAddress)
            || graph.symbol(symbol).place != SymbolPlace::Imported
        {
            continue;
        }
        let import = graph.imports[&symbol];
        check_movable(graph, graph.import(import), need)?;
        if need == Need::Copy {
            copy(graph, import, &mut symbols)?;
            copies.push(symbol);
        }
    }
    Ok(copies)
}

fn check_movable(graph: &ElfGraph<'_>, source: &SharedSymbol<'_>, need: Need) -> Result<()> {
    let why = match need {
        _ if source.is_protected => "is protected, so it cannot be given an address outside",
        Need::Copy if graph.options.loader.no_copy_relocations => {
            "must not be copied, under `-z nocopyreloc`, from"
        }
        Need::Copy if source.size == 0 || source.kind == SymbolKind::ThreadLocal => {
            "cannot be copied from"
        }
        _ => return Ok(()),
    };
    Err(Error::new(format!("`{}` {why} its shared library", demangle(source.name)))
        .help("compile the code that uses it with `-fPIC` or `-Crelocation-model=pic`"))
}

/// `symbols` are those that each import has, until it is copied.
fn copy(
    graph: &mut ElfGraph<'_>,
    import: SharedRef,
    symbols: &mut FxHashMap<SharedRef, Vec<SymbolRef>>,
) -> Result<()> {
    const MOST_PROTECTED: u64 = 1 << 24;
    let source = *graph.import(import);
    check_extent(source.name, source.size, source.align)?;
    // Only what is in the file can be protected after relocation.
    let space = if source.is_read_only && source.size <= MOST_PROTECTED {
        let (flags, zeros) =
            (SectionFlags::LOADED | SectionFlags::WRITABLE, vec![0; source.size as usize]);
        InputSection::with_bytes(b".data.rel.ro", flags, source.align, zeros)
    } else {
        InputSection::bss(source.size, source.align, State::Live)
    };
    let section = graph.add_section(space);
    let definitions = graph.libraries[import.library as usize].definitions.iter().zip(0..);
    let aliases: Vec<SharedRef> = definitions
        .filter(|(other, _)| other.address == source.address && other.kind == source.kind)
        .map(|(_, index)| SharedRef { index, ..import })
        .collect();
    for alias in aliases {
        let SharedSymbol { name, size, is_default, .. } = *graph.import(alias);
        let is_taken = |export: &Export| graph.symbol(export.symbol).name == name;
        let mut named = match symbols.remove(&alias) {
            Some(named) => named,
            None if is_default && graph.exports.iter().any(is_taken) => continue,
            None => vec![graph.add_import(alias)],
        };
        named.sort_unstable();
        for at in named {
            let symbol = graph.symbol_mut(at);
            (symbol.place, symbol.size) = (SymbolPlace::Section(section.index), size);
            graph.exports.push(Export { symbol: at, version: None, is_default: true });
        }
    }
    Ok(())
}
