//! What must exist whether or not the bitcode refers to it.

use super::program::Program;
use brine_linker::{Link, OutputKind, Visibility};
use brine_middle::{Helper, SymbolId};

/// Lists the roots, and enters those that are needed by name in the program's exports.
pub fn find<'a>(program: &mut Program<'a>, link: &Link<'a>) -> Vec<SymbolId> {
    let mut names = link.needed_from_bitcode();
    // Any function may turn out to call a helper, and a program may bring its own.
    names.extend(Helper::ALL.iter().map(|helper| helper.name()));
    let in_assembly = program.units.iter().flat_map(|unit| words(unit.module.assembly()));
    let mut exports: Vec<_> =
        names.into_iter().chain(in_assembly).filter_map(|name| program.as_export(name)).collect();
    exports.sort_unstable_by_key(|export| export.name);
    exports.dedup_by_key(|export| export.name);

    let mut roots = Vec::new();
    for export in &exports {
        roots.push(export.symbol);
        program.symbols[export.symbol.index()].is_preemptible |=
            program.output == OutputKind::Shared && export.visibility == Visibility::Default;
    }
    program.exports = exports;

    // Constructors are among these. The linker decides the fate of named sections.
    for unit in &program.units {
        let globals = unit.module.globals().iter().zip(&unit.symbols);
        let kept = globals.filter(|(g, _)| (g.is_used || g.section.is_some()) && !g.is_intrinsic());
        roots.extend(kept.map(|(_, &id)| id).filter(|&id| !program.symbol(id).is_external));
    }
    roots
}

/// Everything in assembly text that could be a symbol's name.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.' | '$'));
    // In AT&T syntax, `$` also marks an immediate.
    text.split(is_separator).flat_map(|word| [word, word.trim_start_matches('$')])
}
