//! Finds the definitions that a linker script places apart, by a pattern for their names or files.
//!
//! Firmware puts code in RAM that way, to run it while the flash is busy, and statics in memory that
//! outlives a reset or that another core reads. From here on they count as having a section of their own.

use crate::program::{Bodies, GlobalId, Program, ProgramBuilder};
use crate::stages::describe::possible_sections;
use brine_linker::Link;
use brine_middle::SymbolId;
use rayon::prelude::*;

pub fn mark(program: &mut ProgramBuilder, link: &Link, bodies: &mut Bodies) {
    if !link.has_patterns() {
        return;
    }
    let shared: &Program = program;
    let placed = bodies.par_iter_mut().enumerate().filter_map(|(index, body)| {
        let (symbol, body) = (SymbolId::new(index), body.as_mut()?);
        let at @ GlobalId { unit, .. } = shared.defined_at(symbol);
        let global = Some(shared.global(at)).filter(|global| global.section.is_none())?;
        possible_sections(global)
            .find(|(family, name)| link.places_apart(unit as usize, name, family))?;
        body.set_placed();
        Some(symbol)
    });
    placed.collect::<Vec<_>>().into_iter().for_each(|symbol| program.mark_placed(symbol));
}
