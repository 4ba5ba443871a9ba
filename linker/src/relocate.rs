//! Planning and applying relocations, in all formats. A format says what each value is; this file
//! does the rest.

use crate::arch::{self, Plan, Reach, Rewrite, SMALLEST_PAGE, Site};
use crate::diagnosis::bad_relocation;
use crate::format::Format;
use crate::graph::LinkGraph;
use crate::input::{SectionRef, SymbolPlace, SymbolRef};
use crate::{Error, Relocation, Result};
use brine_platform::Architecture;
use brine_platform::relocation::{Base, Field, Value, riscv};

/// A relocation with its plan.
pub struct Reference {
    pub relocation: Relocation,
    pub target: SymbolRef,
    pub reach: Reach,
    pub plan: Plan,
}

/// Calls `visit` for each relocation of a loaded section that no rewrite has made void.
#[inline]
pub fn for_each_reference(
    graph: &LinkGraph<'_, impl Format>,
    at: SectionRef,
    may_relax: bool,
    mut visit: impl FnMut(&Reference) -> Result<()>,
) -> Result<()> {
    let (planner, mut rewrite) = (Planner::new(graph, at, may_relax), None::<Rewrite>);
    for relocation in graph.section(at).relocations.iter() {
        if rewrite.is_some_and(|rewrite| rewrite.covers(relocation.offset)) {
            continue;
        }
        let reference = planner.plan(relocation)?;
        rewrite = reference.plan.rewrite;
        visit(&reference)?;
    }
    Ok(())
}

/// Plans the relocations of one loaded section.
pub struct Planner<'p, F> {
    graph: &'p LinkGraph<'p, F>,
    at: SectionRef,
    bytes: &'p [u8],
    is_code: bool,
    architecture: Architecture,
    in_executable: bool,
    may_relax: bool,
}

impl<'p, F: Format> Planner<'p, F> {
    #[inline]
    pub fn new(graph: &'p LinkGraph<'p, F>, at: SectionRef, may_relax: bool) -> Self {
        let section = graph.section(at);
        let (bytes, is_code) = (&*section.data, section.flags.is_code());
        let (architecture, in_executable) =
            (graph.options.architecture(), !graph.options.is_shared());
        Self { graph, at, bytes, is_code, architecture, in_executable, may_relax }
    }

    #[inline(always)]
    pub fn plan(&self, relocation: Relocation) -> Result<Reference> {
        let Self { graph, at, bytes, is_code, architecture, in_executable, may_relax } = *self;
        let bad = || bad_relocation(graph, at, relocation);
        let target = graph.target(at.object, relocation.symbol).ok_or_else(bad)?;
        let (symbol, reach) = (graph.symbol(target), graph.reach(target));
        let is_undefined = reach != Reach::Image && symbol.place == SymbolPlace::Undefined;
        let may_relax = may_relax && !graph.is_far(target) && !graph.is_undecided(target);
        let site = Site { bytes, is_code, symbol, reach, is_undefined, in_executable, may_relax };
        let plan = arch::plan(architecture, relocation, site)
            .and_then(|plan| graph.options.adjust_plan(plan, site))
            .filter(|plan| plan.offset.saturating_add(plan.field.size()) <= bytes.len() as u64)
            .ok_or_else(bad)?;
        Ok(Reference { relocation, target, reach, plan })
    }
}

/// Carries out `plan` in `out`, the copy of a section that starts at the address `start`. `value`
/// includes the addend. A branch that falls short takes the distance that `thunk` gives for its
/// address. The error is the number that does not fit.
#[inline]
pub fn apply(
    plan: &Plan,
    out: &mut [u8],
    start: u64,
    value: u64,
    got_base: impl Fn() -> u64,
    thunk: impl FnOnce(u64) -> Option<u64>,
) -> std::result::Result<(), u64> {
    if let Some(rewrite) = &plan.rewrite {
        let code = rewrite.bytes();
        out[rewrite.start as usize..][..code.len()].copy_from_slice(code);
    }
    let (field, place) = (&mut out[plan.offset as usize..], start.wrapping_add(plan.offset));
    if plan.is_difference() {
        store_difference(plan.value, plan.field, field, value);
        return Ok(());
    }
    let value = value.wrapping_sub(match plan.base {
        Base::Zero => 0,
        Base::Place => place,
        Base::Word => place & !3,
        Base::Page => place & !(SMALLEST_PAGE - 1),
        Base::Got => got_base(),
        Base::GotPage => got_base() & !(SMALLEST_PAGE - 1),
    });
    let mut store = |value| plan.field.store(field, value);
    let fits = !plan.needs_thunk && store(value) || thunk(place).is_some_and(store);
    if fits { Ok(()) } else { Err(value) }
}

/// Where addresses have 32 bits they wrap around, so a `value` that did not fit in its field may do
/// so as the signed or the unsigned number with the same low bits. Says whether it does.
#[cold]
pub fn store_wrapped(
    graph: &LinkGraph<'_, impl Format>,
    field: Field,
    bytes: &mut [u8],
    value: u64,
) -> bool {
    graph.options.architecture().word_bytes() == 4
        && (field.store(bytes, value as i32 as u64) || field.store(bytes, (value as u32).into()))
}

/// The halves wrap around, since only their difference need fit.
#[cold]
fn store_difference(half: Value, field: Field, bytes: &mut [u8], value: u64) {
    let mut held = [0; 8];
    held[..field.size() as usize].copy_from_slice(&bytes[..field.size() as usize]);
    let held = match field {
        Field::Rv(riscv::Immediate::Uleb128) => riscv::load_uleb128(bytes),
        _ => u64::from_le_bytes(held),
    };
    let value = match half {
        Value::Subtrahend => held.wrapping_sub(value),
        Value::Summand => held.wrapping_add(value),
        _ => value,
    };
    field.store(bytes, value);
}

/// Applies the relocations of a section that is not loaded, such as debug information, to its copy
/// in `out`. These need no plan. `value` gives the number for each, if it can be applied, and
/// `misfit` the error for a number that does not fit.
#[inline]
pub fn apply_unloaded(
    graph: &LinkGraph<'_, impl Format>,
    at: SectionRef,
    out: &mut [u8],
    value: impl Fn(Relocation, SymbolRef) -> Option<u64>,
    misfit: impl Fn(Relocation, SymbolRef, u64) -> Error,
) -> Result<()> {
    for relocation in graph.section(at).relocations.iter() {
        let bad = || bad_relocation(graph, at, relocation);
        let target = graph.target(at.object, relocation.symbol).ok_or_else(bad)?;
        let field = relocation.kind.field;
        let bytes = out.get_mut(relocation.offset as usize..);
        let bytes = bytes.filter(|bytes| bytes.len() as u64 >= field.size()).ok_or_else(bad)?;
        let value = value(relocation, target).ok_or_else(bad)?;
        if relocation.kind.value.is_half_of_difference() {
            store_difference(relocation.kind.value, field, bytes, value);
        } else if !field.store(bytes, value) && !store_wrapped(graph, field, bytes, value) {
            return Err(misfit(relocation, target, value));
        }
    }
    Ok(())
}
