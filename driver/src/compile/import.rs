//! Reads the standard library's small functions from its embedded bitcode, for inlining.
//!
//! The library's machine code is linked in any case, and calls that remain go there. It is no twin
//! of the bitcode, so an inlined body may share only public symbols with it. Private functions and
//! constants are copied, and a body that names anything else, such as a private static, stays a
//! call. So does one that cannot be read. But a form of bitcode that brine does not know is an error,
//! since it would otherwise cost all this inlining in silence.

use super::bitcode::{Bitcode, check_producer};
use super::body::{Bodies, Body};
use super::failure::catch_panic;
use super::modules::{OTHER_VERSION, is_supported_target};
use super::observe::Watch;
use super::program::{Home, Program, Symbol, Unit, reach};
use super::read;
use crate::cache::Cache;
use crate::{Error, Result};
use brine_frontend::{ErrorKind, GlobalKind, Linkage, Module};
use brine_linker::{Definition, Link, NativeId};
use brine_middle::{OptLevel, SymbolId};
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
        let modules: Vec<_> =
            needed.par_iter().map(|&(_, bitcode)| open(bitcode, watch.cache)).collect();
        for ((object, _), module) in needed.into_iter().zip(modules) {
            if let Some(module) = module? {
                let unit = program.add_precompiled(module);
                homes
                    .extend(public_functions(program, unit).map(|(id, home)| (id, (object, home))));
            }
        }

        wanted.retain(|callee| {
            let Some(&(object, home)) = homes.get(callee) else { return false };
            let module = &program.units[home.unit as usize].module;
            let key = watch.cache.key(("is small", module.digest, home.global));
            let is_taken = link.definition(program.symbol(*callee).name)
                == Definition::Native(object)
                && watch.cache.remember(key, || is_small(module.parsed(), home.global));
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
    // Inline assembly would cost the link a run of the assembler.
    body.as_function().is_none_or(|sketch| {
        (sketch.may_be_inlined || !symbol.is_external) && sketch.templates.is_empty()
    })
}

fn external_callees(program: &Program, bodies: &Bodies, callers: &[SymbolId]) -> Vec<SymbolId> {
    let imports = |body: &&Body| body.as_function().is_some_and(|f| f.opt_level != OptLevel::O0);
    let of_caller = |caller: &SymbolId| {
        bodies[caller.index()].as_deref().filter(imports).into_iter().flat_map(Body::callees)
    };
    let callees = callers.par_iter().flat_map_iter(of_caller);
    let mut callees: Vec<_> =
        callees.filter(|&callee| program.symbol(callee).is_external).collect();
    callees.sort_unstable();
    callees.dedup();
    callees
}

fn open<'a>(bitcode: &'a [u8], cache: &Cache) -> Result<Option<Bitcode<'a>>> {
    // A C library may embed the bitcode of any LLVM. Its machine code serves as well.
    if !brine_frontend::producer(bitcode).is_ok_and(|it| check_producer(&it).is_ok()) {
        return Ok(None);
    }
    let open = || {
        let module = Bitcode::open(bitcode, cache)?;
        let key = cache.key(("summary is readable", module.digest));
        if cache.get::<bool>(key).is_none() {
            module.parsed().summary()?;
            cache.put(key, &true);
        }
        Ok::<_, brine_frontend::Error>(module)
    };
    match catch_panic(open) {
        Ok(Ok(module)) => Ok(Some(module).filter(is_supported_target)),
        Ok(Err(error)) if error.kind() == ErrorKind::Version => {
            let what = "cannot read the bitcode in a precompiled library";
            Err(Error::new(format!("{what}: {error}")).help(OTHER_VERSION))
        }
        _ => Ok(None),
    }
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
fn is_small(module: &Module, function: u32) -> bool {
    let Ok(Some(summary)) = module.summary() else { return false };
    let globals = module.globals();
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
