//! What must exist whether or not the bitcode refers to it.

use super::body::Bodies;
use super::object::possible_section_names;
use super::observe::Watch;
use super::program::{Export, Program};
use super::read;
use crate::Result;
use brine_frontend::Global;
use brine_linker::{Link, OutputKind, Visibility};
use brine_middle::{Helper, SymbolId};

/// Lists the roots, and enters those that are needed by name in the program's exports.
pub fn find<'a>(program: &mut Program<'a>, link: &Link<'a>) -> Vec<SymbolId> {
    let mut names = link.needed_from_bitcode();
    // Any function may turn out to call a helper, and a program may bring its own.
    names.extend(Helper::ALL.iter().map(|helper| helper.name()));
    let exports = names.into_iter().filter_map(|name| program.as_export(name)).collect();
    let mut roots = export(program, exports);
    let in_assembly = program.assemblies.iter().flat_map(|assembly| &assembly.shared);
    roots.extend(in_assembly.map(|&(_, id)| id).filter(|&id| !program.symbol(id).is_external));

    // Constructors are among these. The linker decides the fate of named sections.
    let may_keep = link.has_keep_patterns();
    for (index, unit) in program.units.iter().enumerate() {
        let script_keeps = |global: &Global| {
            may_keep
                && !global.linkage.is_local()
                && possible_section_names(global).any(|name| link.keeps(index, &name))
        };
        let is_root =
            |global: &Global| global.is_used || global.section.is_some() || script_keeps(global);
        let globals = unit.module.globals().iter().zip(&unit.symbols);
        let kept = globals.filter(|(g, _)| is_root(g) && !g.is_intrinsic());
        roots.extend(kept.map(|(_, &id)| id).filter(|&id| !program.symbol(id).is_external));
    }
    roots
}

/// Reads and exports what `asm!` may name without a `sym` operand, as in `call some_no_mangle_fn`.
pub fn add_named_in_templates(
    program: &mut Program,
    roots: &mut Vec<SymbolId>,
    bodies: &mut Bodies,
    watch: &Watch,
) -> Result<()> {
    let mut unseen: Vec<SymbolId> = (0..bodies.len()).map(SymbolId::new).collect();
    loop {
        let functions = unseen.iter().filter_map(|id| bodies[id.index()].as_ref()?.as_function());
        let names = functions.flat_map(|sketch| &sketch.templates).flat_map(|text| words(text));
        let exports = names.filter_map(|name| program.as_export(name)).collect();
        let added = export(program, exports);
        if added.is_empty() {
            return Ok(());
        }
        unseen = read::extend(program, bodies, &added, watch)?;
        roots.extend(added);
    }
}

/// Enters the exports that are new, and returns their symbols.
fn export<'a>(program: &mut Program<'a>, mut exports: Vec<Export<'a>>) -> Vec<SymbolId> {
    exports.sort_unstable_by_key(|export| export.name);
    exports.dedup_by_key(|export| export.name);
    exports.retain(|new| program.exports.binary_search_by_key(&new.name, |old| old.name).is_err());
    for export in &exports {
        program.symbols[export.symbol.index()].is_preemptible |=
            program.output == OutputKind::Shared && export.visibility == Visibility::Default;
    }
    program.exports.extend(&exports);
    program.exports.sort_by_key(|export| export.name);
    exports.iter().map(|export| export.symbol).collect()
}

/// Everything in assembly text that could be a symbol's name.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.' | '$'));
    // In AT&T syntax, `$` also marks an immediate.
    text.split(is_separator).flat_map(|word| [word, word.trim_start_matches('$')])
}
