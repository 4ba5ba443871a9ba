//! Reads the standard library's small functions from its embedded bitcode, for inlining.
//!
//! The library's machine code is linked in any case, and calls that remain go there. It is no twin
//! of the bitcode, so an inlined body may share only public symbols with it. Private functions and
//! constants are copied, and a body that names anything else, such as a private static, stays a
//! call. So does one that cannot be read.

use super::failure::catch_panic;
use super::modules::is_supported_target;
use super::observe::Watch;
use super::program::{Home, Program, Symbol, Unit, reach};
use super::read::{self, Bodies, Body, Contents};
use crate::Result;
use brine_frontend::{GlobalKind, Linkage, Module};
use brine_linker::{Definition, Link, NativeId};
use brine_middle::{Inline, Op, OptLevel, SymbolId};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// The most LLVM instructions that a function may have and still stand a chance of being inlined.
const MAX_INSTRUCTIONS: u32 = 120;
/// The most that it may have together with the private functions that would have to be copied.
const MAX_WITH_COPIES: u32 = 300;
/// The most bytes of private constants that are copied for one function.
const MAX_COPIED_BYTES: u64 = 2048;

pub fn small_functions<'a>(
    program: &mut Program<'a>,
    link: &Link<'a>,
    bodies: &mut Bodies,
    watch: &Watch,
) -> Result<()> {
    let mut unparsed: FxHashMap<NativeId, &[u8]> =
        link.embedded_bitcode().into_iter().map(|found| (found.object, found.bitcode)).collect();
    let mut homes = FxHashMap::default();
    let mut considered = FxHashSet::default();
    let mut callers: Vec<_> = (0..bodies.len()).map(SymbolId::new).collect();
    let mut imported = Vec::new();

    // Each round takes the callees of the previous one's bodies.
    while !callers.is_empty() {
        let mut wanted = external_callees(program, bodies, &callers);
        wanted.retain(|&callee| considered.insert(callee));
        let needed = wanted.iter().filter_map(|&callee| {
            let Definition::Native(object) = link.definition(program.symbol(callee).name) else {
                return None;
            };
            unparsed.remove_entry(&object)
        });
        let needed: Vec<_> = needed.collect();
        let modules: Vec<_> = needed.par_iter().map(|&(_, bitcode)| parse(bitcode)).collect();
        for ((object, _), module) in needed.into_iter().zip(modules) {
            if let Some(module) = module {
                let unit = program.add_precompiled(module);
                homes
                    .extend(public_functions(program, unit).map(|(id, home)| (id, (object, home))));
            }
        }

        wanted.retain(|callee| {
            let Some(&(object, home)) = homes.get(callee) else { return false };
            let is_taken = link.definition(program.symbol(*callee).name)
                == Definition::Native(object)
                && is_small(&program.units[home.unit as usize], home.global);
            program.symbols[callee.index()].home = is_taken.then_some(home);
            is_taken
        });
        callers = read::extend(program, bodies, &wanted, watch)?;
        imported.extend(callers.iter().filter(|&&symbol| program.is_precompiled(symbol)));
    }
    drop_unbindable(program, link, bodies, &imported);
    Ok(())
}

/// Whether a body that has just been read from a precompiled library is of any use.
pub fn is_worth_keeping(symbol: &Symbol, body: &Body) -> bool {
    let Contents::Function(graph) = &body.contents else { return true };
    let function = &graph.function;
    let may_be_inlined =
        function.inline != Inline::Never && !function.cold && function.effects.may_return;
    // Inline assembly would cost the link a run of the assembler.
    let needs_assembler = graph.nodes().any(|n| match graph.op(n) {
        Op::Asm(asm) | Op::AsmGoto(asm) => !graph.asm(asm).template.is_empty(),
        _ => false,
    });
    (may_be_inlined || !symbol.is_external) && !needs_assembler
}

fn external_callees(program: &Program, bodies: &Bodies, callers: &[SymbolId]) -> Vec<SymbolId> {
    let of_caller = |caller: &SymbolId| {
        let graph = match bodies[caller.index()].as_ref().map(|body| &body.contents) {
            Some(Contents::Function(graph)) if graph.function.opt_level != OptLevel::O0 => {
                Some(graph)
            }
            _ => None,
        };
        graph.into_iter().flat_map(|graph| {
            let calls = graph.nodes().filter(|&n| graph.op(n).as_call().is_some());
            calls.filter_map(|call| graph.callee(call))
        })
    };
    let callees = callers.par_iter().flat_map_iter(of_caller);
    let mut callees: Vec<_> =
        callees.filter(|&callee| program.symbol(callee).is_external).collect();
    callees.sort_unstable();
    callees.dedup();
    callees
}

fn parse(bitcode: &[u8]) -> Option<Module<'_>> {
    let module = catch_panic(|| Module::parse(bitcode)).ok()?.ok()?;
    (is_supported_target(&module) && matches!(module.summary(), Ok(Some(_)))).then_some(module)
}

fn public_functions(program: &Program, unit: usize) -> impl Iterator<Item = (SymbolId, Home)> {
    let Unit { module, symbols, .. } = &program.units[unit];
    module.globals().iter().enumerate().filter_map(move |(index, global)| {
        // A function that the library's compiler found to equal another is an alias of it.
        let body = match global.kind {
            GlobalKind::Alias { target, offset: 0 } => target,
            _ => index,
        };
        let target = &module.globals()[body];
        let is_function = target.kind == GlobalKind::Function && target.is_defined;
        let is_public = global.linkage == Linkage::External && !target.linkage.is_replaceable();
        (is_function && is_public).then(|| (symbols[index], Home::new(unit, body)))
    })
}

/// Judges from the module's summary, without reading a body.
fn is_small(unit: &Unit, function: u32) -> bool {
    let Ok(Some(summary)) = unit.module.summary() else { return false };
    let globals = unit.module.globals();
    if summary.instruction_count(function as usize) > MAX_INSTRUCTIONS {
        return false;
    }
    let (mut instructions, mut bytes) = (0, 0);
    let (mut pending, mut seen) = (vec![function], FxHashSet::default());
    while let Some(index) = pending.pop().map(|index| index as usize) {
        instructions += summary.instruction_count(index);
        bytes += globals[index].size;
        if instructions > MAX_WITH_COPIES || bytes > MAX_COPIED_BYTES {
            return false;
        }
        let named = summary.references(index).iter().chain(summary.callees(index));
        pending.extend(
            named.filter(|&&next| globals[next as usize].linkage.is_local() && seen.insert(next)),
        );
    }
    true
}

/// Forgets the imported bodies that name, or would need a copy of, something that cannot be had.
fn drop_unbindable(program: &Program, link: &Link, bodies: &mut Bodies, imported: &[SymbolId]) {
    let mut users: FxHashMap<SymbolId, Vec<SymbolId>> = FxHashMap::default();
    let mut unbindable = Vec::new();
    for &user in imported {
        for &named in bodies[user.index()].iter().flat_map(|body| &body.named) {
            let symbol = program.symbol(named);
            let is_available = if symbol.is_external {
                symbol.is_weak_reference || link.definition(symbol.name) != Definition::Undefined
            } else {
                users.entry(named).or_default().push(user);
                bodies[named.index()].is_some()
            };
            if !is_available {
                unbindable.push(user);
            }
        }
    }
    let users_of = |symbol| users.get(&symbol).into_iter().flatten().copied();
    let is_dropped = reach(bodies.len(), &unbindable, users_of);
    for symbol in imported.iter().filter(|symbol| is_dropped[symbol.index()]) {
        bodies[symbol.index()] = None;
    }
}
