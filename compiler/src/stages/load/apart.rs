//! Chooses the modules that are compiled apart from all others.
//!
//! Code at opt-level 0 gains nothing from seeing other modules: rustc copies `#[inline(always)]`
//! functions into each that calls them. If such a module also learns nothing from the others, nor they
//! from it, its code depends only on its own bitcode and on which of its definitions are needed. The
//! cache can then keep it as one [finished](crate::stages::finished) object.
//!
//! Every symbol that is named across the border of such a module becomes *opaque*: it is neither
//! inlined, nor folded, nor merged.

use super::read::{MAX_CACHED_DATA, Reader};
use crate::program::{Body, Contents, Needed, Program, ProgramBuilder};
use brine_frontend::Global;
use brine_linker::Link;
use brine_middle::{OptLevel, SymbolId};
use brine_platform::{Architecture, System};
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// rustc puts it into every program that has debug information. Its place matters to nobody.
const DEBUGGER_SCRIPTS: &str = ".debug_gdb_scripts";

pub fn choose<'a>(
    program: &mut ProgramBuilder<'a>,
    link: &Link,
    roots: &[SymbolId],
    reader: &Reader<'_, 'a>,
) {
    let (units, needed) = (0..program.units.len(), reader.needed(program));
    let mut is_apart: Vec<_> = units.clone().map(|unit| may_qualify(program, link, unit)).collect();
    if !is_apart.contains(&true) {
        return;
    }
    let bodies = (0..needed.bodies.len()).into_par_iter().map(SymbolId::new);
    let odd = bodies.filter(|&id| {
        needed.body(id).is_some_and(|it| !is_plain(needed.program.definition(id), it))
    });
    for id in odd.collect::<Vec<_>>() {
        is_apart[program.defined_at(id).unit as usize] = false;
    }
    let is_opaque = find_crossing(needed, &is_apart, roots);
    program.set_apart(&is_apart, is_opaque.into_iter().map(AtomicBool::into_inner));
}

/// For each symbol, whether it is named across the border of a unit that is apart.
fn find_crossing(needed: Needed, is_apart: &[bool], roots: &[SymbolId]) -> Vec<AtomicBool> {
    let symbols = needed.program.symbols().par_iter();
    let homes = symbols.map(|it| it.defined_at.filter(|_| !it.is_external).map(|at| at.unit));
    let homes: Vec<_> = homes.collect();
    let is_in_one = |id: SymbolId| homes[id.index()].is_some_and(|unit| is_apart[unit as usize]);
    let is_crossing: Vec<_> = homes.iter().map(|_| AtomicBool::new(false)).collect();
    let mark = |id: SymbolId| is_crossing[id.index()].store(true, Relaxed);
    is_apart.par_iter().enumerate().for_each(|(unit, &is_apart)| {
        for (_, user) in needed.in_unit(unit) {
            for id in needed.references(user) {
                if homes[id.index()] != Some(unit as u32) && (is_apart || is_in_one(id)) {
                    mark(id);
                }
            }
        }
    });
    roots.iter().copied().filter(|&id| is_in_one(id)).for_each(mark);
    is_crossing
}

/// Whether the unit is apart if all that is needed of it [`is_plain`]. Assembly text is assembled for the
/// whole program at once.
pub fn may_qualify(program: &Program, link: &Link, unit: usize) -> bool {
    let has_plain_relocations = match program.platform.architecture {
        Architecture::X86_64 | Architecture::AArch64 => true,
        Architecture::Arm | Architecture::RiscV32 | Architecture::RiscV64 => false,
    };
    let is_linux = match program.platform.system {
        System::Linux(_) => true,
        System::MacOs | System::BareMetal => false,
    };
    program.crates[program.units[unit].owner].opt_level == OptLevel::O0
        && program.assembly_of(unit).is_none()
        && has_plain_relocations
        && is_linux
        && !program.is_whole()
        && link.takes_joined_sections()
}

/// The order of what has a `#[link_section]` shows, so that stays with the rest.
pub fn is_plain(global: &Global, body: &Body) -> bool {
    global.section.as_deref().is_none_or(|name| name == DEBUGGER_SCRIPTS)
        && match &body.contents {
            Contents::Function(it) => it.opt_level == OptLevel::O0 && it.templates.is_empty(),
            Contents::Data(data) => data.bytes.len() <= MAX_CACHED_DATA,
        }
}
