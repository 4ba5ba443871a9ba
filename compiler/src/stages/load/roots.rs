//! What must exist whether or not the bitcode refers to it.

use super::read::Reader;
use crate::Result;
use crate::assembly::syntax::unprefixed;
use crate::assembly::text::possible_symbols;
use crate::program::linkage::is_definition;
use crate::program::{Export, ModuleAssembly, Program, ProgramBuilder};
use crate::stages::context::Context;
use crate::stages::describe::possible_sections;
use crate::stages::profile::LIBRARY_CALLS;
use brine_frontend::{Global, GlobalKind};
use brine_linker::{Binding, Link, OutputKind, is_mangled, is_runtime_hook};
use brine_middle::{Helper, SymbolId};
use rustc_hash::FxHashSet;

/// Lists the roots, and enters those that are needed by name in the program's exports.
pub fn find<'a>(program: &mut ProgramBuilder<'a>, context: &Context<'_, 'a>) -> Vec<SymbolId> {
    let link = context.link;
    let mut names = link.needed_from_bitcode();
    // Any function may turn out to call a helper, and a program may bring its own.
    names.extend(Helper::ALL.iter().map(|helper| helper.symbol(program.platform)));
    names.extend(LIBRARY_CALLS.into_iter().filter(|_| context.is_counting()));
    // So it may for the helpers that only other helpers call.
    names.extend(link.overriding_archives());
    // The unwind tables of `compiler_builtins` name it, and that is loaded only for those calls.
    names.extend(program.is_whole().then_some("rust_eh_personality"));
    let exports = names.into_iter().filter_map(|name| program.as_export(name)).collect();
    let mut roots = program.export(exports);
    mark_replaceable(program, link);
    let in_assembly = program.assemblies.iter().flat_map(|assembly| assembly.references());
    roots.extend(in_assembly.filter(|&id| !program.symbol(id).is_external));

    // Constructors are among these. The linker decides the fate of named sections.
    let may_keep = link.has_keep_patterns();
    for (index, unit) in program.units.iter().enumerate() {
        let script_keeps = |global: &Global| {
            may_keep
                && !global.linkage.is_local()
                && possible_sections(global).any(|(_, name)| link.keeps(index, &name))
        };
        let keeps_all = program.crates[unit.owner].keeps_dead_code;
        let is_root = |global: &Global| {
            global.is_used
                || global.section.is_some()
                || script_keeps(global)
                || (keeps_all && is_definition(global))
        };
        let globals = unit.module.globals().iter().zip(&unit.symbols);
        let kept = globals.filter(|(g, _)| is_root(g) && !g.is_intrinsic());
        roots.extend(kept.map(|(_, &id)| id).filter(|&id| !program.symbol(id).is_external));
    }
    roots
}

/// Finds the exports whose names may come to mean something else, and so must not be inlined.
fn mark_replaceable(program: &mut ProgramBuilder, link: &Link) {
    for position in 0..program.exports.len() {
        let Export { name, symbol, binding, .. } = program.exports[position];
        let is_function = program.definition(symbol).kind == GlobalKind::Function;
        let is_replaceable = match name {
            _ if link.is_wrapped(name) => true,
            // A static library's allocator gives way to the program's.
            _ if is_runtime_hook(name) => program.output == OutputKind::Shared,
            // A mangled name holds a hash of the crate, so another definition would be the same.
            _ => {
                link.is_preemptible(name, is_function, binding == Binding::Weak)
                    && !is_mangled(name)
            }
        };
        if is_replaceable {
            program.mark_replaceable(symbol);
        }
    }
}

/// Reads and exports what `asm!` may name without a `sym` operand, as in `call some_no_mangle_fn`,
/// itself or through a macro of a `global_asm!`.
pub fn add_named_in_templates<'a>(
    program: &mut ProgramBuilder<'a>,
    roots: &mut Vec<SymbolId>,
    reader: &mut Reader<'_, 'a>,
) -> Result<()> {
    let mut unseen: Vec<SymbolId> = (0..reader.bodies.len()).map(SymbolId::new).collect();
    let mut in_macros: Vec<_> =
        program.assemblies.iter().flat_map(|it| named_in_macros(program, it)).collect();
    loop {
        let functions =
            unseen.iter().filter_map(|id| reader.bodies[id.index()].as_ref()?.as_function());
        let words = functions
            .flat_map(|function| &function.templates)
            .flat_map(|text| possible_symbols(text));
        let names = words.filter_map(|word| unprefixed(word, program.platform));
        let exports = names.filter_map(|name| program.as_export(name));
        let exports = exports.chain(in_macros.drain(..)).collect();
        let added = program.export(exports);
        if added.is_empty() {
            return Ok(());
        }
        unseen = reader.read_reachable(program, &added)?;
        roots.extend(added);
    }
}

/// What the macros of a module's text may come to name when an `asm!` uses them, besides what the
/// text has named already.
fn named_in_macros<'a>(program: &Program<'a>, assembly: &ModuleAssembly) -> Vec<Export<'a>> {
    let text = program.units[assembly.unit].module.assembly();
    if !text.to_ascii_lowercase().contains(".macro") {
        return Vec::new();
    }
    let known: FxHashSet<_> = assembly.references().collect();
    let exports = possible_symbols(text)
        .filter_map(|word| program.as_export(unprefixed(word, program.platform)?));
    exports.filter(|export| !known.contains(&export.symbol)).collect()
}
