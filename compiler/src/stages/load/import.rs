//! Reads the standard library's small functions from its embedded bitcode, for inlining.
//!
//! The library's machine code is linked in any case, and calls that remain go there. It was optimised
//! apart from the bitcode, so an inlined body may share only public symbols with it. Private functions and
//! constants are copied, and a body that names anything else, such as a private static, stays a
//! call. So does one that cannot be read. But a form of bitcode that brine does not know is an error,
//! since it would otherwise cost all this inlining in silence.

use super::read::Reader;
use crate::cache::Digest;
use crate::error::Cause;
use crate::program::{
    Bitcode, Bodies, Body, GlobalId, OpenError, Program, ProgramBuilder, Unit, reachable,
};
use crate::stages::context::Context;
use crate::stages::resolve::check_producer;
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
    context: &Context<'_, 'a>,
    program: &mut ProgramBuilder<'a>,
    reader: &mut Reader<'_, 'a>,
) -> Result<()> {
    let Context { link, cache, .. } = *context;
    let mut unparsed: FxHashMap<NativeId, &[u8]> =
        link.embedded_bitcode().into_iter().map(|found| (found.object, found.bitcode)).collect();
    let mut definitions = FxHashMap::default();
    let mut considered = FxHashSet::default();
    let mut callers: Vec<_> = (0..reader.bodies.len()).map(SymbolId::new).collect();
    let mut imported = Vec::new();

    // Each round takes the callees of the previous one's bodies.
    while !callers.is_empty() {
        let mut wanted = external_callees(program, &reader.bodies, &callers);
        wanted.retain(|&callee| considered.insert(callee));
        let needed = wanted.iter().filter_map(|&callee| {
            let Definition::Native(object) = link.definition(program.symbol(callee).name) else {
                return None;
            };
            unparsed.remove_entry(&object)
        });
        let needed: Vec<_> = needed.collect();
        let modules: Vec<_> =
            needed.par_iter().map(|&(_, bitcode)| open(context, bitcode)).collect();
        for ((object, _), module) in needed.into_iter().zip(modules) {
            if let Some(module) =
                module?.filter(|it| it.platform.is_compatible_with(program.platform))
            {
                let unit = program.add_precompiled(module);
                definitions
                    .extend(public_functions(program, unit).map(|(id, at)| (id, (object, at))));
            }
        }

        wanted.retain(|callee| {
            let Some(&(object, at)) = definitions.get(callee) else { return false };
            let module = &program.units[at.unit as usize].module;
            let key = cache.key(("is small", module.digest, at.global));
            let is_taken = link.definition(program.symbol(*callee).name)
                == Definition::Native(object)
                && cache.get_or_put(key, || is_small(module.parsed(), at.global));
            program.set_imported_body(*callee, is_taken.then_some(at));
            is_taken
        });
        callers = reader.read_reachable(program, &wanted)?;
        imported.extend(callers.iter().filter(|&&symbol| program.is_precompiled(symbol)));
    }
    drop_unbindable(program, link, reader, &imported);
    Ok(())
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

fn open<'a>(context: &Context<'_, 'a>, bitcode: &'a [u8]) -> Result<Option<Bitcode<'a>>> {
    let cache = context.cache;
    // A C library may embed the bitcode of any LLVM. Its machine code serves as well.
    if !brine_frontend::producer(bitcode)
        .is_ok_and(|it| check_producer(&it, context.options).is_ok())
    {
        return Ok(None);
    }
    let open = || {
        let module = Bitcode::open(bitcode, Digest::of_bytes(bitcode), cache)?;
        let key = cache.key(("summary is readable", module.digest));
        if cache.get::<bool>(key).is_none() {
            module.parsed().summary()?;
            cache.put(key, &true);
        }
        Ok::<_, OpenError>(module)
    };
    match context.services.host.guarded(open) {
        Ok(Ok(module)) => Ok(Some(module)),
        Ok(Err(OpenError::Unreadable(error))) if error.kind() == ErrorKind::Version => {
            let what = "cannot read the bitcode in a precompiled library";
            Err(Error::new(format!("{what}: {error}")).caused_by(Cause::UnknownBitcode))
        }
        _ => Ok(None),
    }
}

fn public_functions(program: &Program, unit: usize) -> impl Iterator<Item = (SymbolId, GlobalId)> {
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
        (is_function && is_public).then(|| (symbols[index], GlobalId::new(unit, body)))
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
fn drop_unbindable<'a>(
    program: &Program<'a>,
    link: &Link,
    reader: &mut Reader<'_, 'a>,
    imported: &[SymbolId],
) {
    let needed = reader.needed(program);
    let mut users: FxHashMap<SymbolId, Vec<SymbolId>> = FxHashMap::default();
    let mut unbindable = Vec::new();
    for &user in imported {
        for named in needed.references(user) {
            let symbol = program.symbol(named);
            let is_available = if symbol.is_external {
                symbol.is_weak_reference || link.definition(symbol.name) != Definition::Undefined
            } else {
                users.entry(named).or_default().push(user);
                needed.contains(named)
            };
            if !is_available {
                unbindable.push(user);
            }
        }
    }
    let users_of = |symbol| users.get(&symbol).into_iter().flatten().copied();
    let is_dropped = reachable(reader.bodies.len(), &unbindable, users_of);
    for symbol in imported.iter().filter(|symbol| is_dropped[symbol.index()]) {
        reader.bodies[symbol.index()] = None;
    }
}
