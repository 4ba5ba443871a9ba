//! Chooses the modules that are compiled apart from all others.
//!
//! Code at opt-level 0 gains nothing from seeing other modules: rustc copies `#[inline(always)]`
//! functions into each that calls them. If such a module also learns nothing from the others, nor they
//! from it, its code depends only on its own bitcode and on which of its definitions are needed. The
//! cache can then keep it as one [finished](crate::stages::finished) object.
//!
//! Every symbol that is named across the border of such a module becomes *opaque*: it is neither
//! inlined, nor folded, nor merged.

use super::read::MAX_CACHED_DATA;
use crate::program::{Bodies, Body, Contents, Program, ProgramBuilder};
use brine_linker::Link;
use brine_middle::{OptLevel, SymbolId};
use brine_platform::{Architecture, System};
use rayon::prelude::*;

/// rustc puts it into every program that has debug information. Its place matters to nobody.
const DEBUGGER_SCRIPTS: &str = ".debug_gdb_scripts";

pub fn choose(program: &mut ProgramBuilder, link: &Link, roots: &[SymbolId], bodies: &Bodies) {
    let has_plain_relocations = match program.platform.architecture {
        Architecture::X86_64 | Architecture::AArch64 => true,
        Architecture::Arm | Architecture::RiscV32 | Architecture::RiscV64 => false,
    };
    let is_linux = match program.platform.system {
        System::Linux(_) => true,
        System::MacOs | System::BareMetal => false,
    };
    if !(has_plain_relocations && is_linux && link.takes_joined_sections()) || program.is_whole() {
        return;
    }
    let units = 0..program.units.len();
    let shared: &Program = program;
    let is_apart: Vec<_> =
        units.clone().into_par_iter().map(|it| qualifies(shared, it, bodies)).collect();
    if !is_apart.contains(&true) {
        return;
    }
    let home = |id: SymbolId| {
        let symbol = shared.symbol(id);
        symbol.defined_at.filter(|_| !symbol.is_external).map(|at| at.unit as usize)
    };
    let is_in_one = |id| home(id).is_some_and(|unit| is_apart[unit]);
    let crossing = units.into_par_iter().flat_map_iter(|unit| {
        let named = shared.bodies_in(unit, bodies).flat_map(|(_, body)| &body.references).copied();
        let is_apart = is_apart[unit];
        named.filter(move |&id| home(id) != Some(unit) && (is_apart || is_in_one(id)))
    });
    let mut opaque: Vec<_> = crossing.collect();
    opaque.extend(roots.iter().filter(|&&id| is_in_one(id)));
    program.set_apart(&is_apart, &opaque);
}

/// Assembly text is assembled for the whole program at once. The order of what has a `#[link_section]`
/// shows, so that stays with the rest.
fn qualifies(program: &Program, unit: usize, bodies: &Bodies) -> bool {
    let is_plain = |(id, body): (SymbolId, &Body)| {
        let section = program.definition(id).section.as_deref();
        section.is_none_or(|name| name == DEBUGGER_SCRIPTS)
            && match &body.contents {
                Contents::Function(it) => it.opt_level == OptLevel::O0 && it.templates.is_empty(),
                Contents::Data(data) => data.bytes.len() <= MAX_CACHED_DATA,
            }
    };
    program.crates[program.units[unit].owner].opt_level == OptLevel::O0
        && program.assembly_of(unit).is_none()
        && program.bodies_in(unit, bodies).all(is_plain)
}
