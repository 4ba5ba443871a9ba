//! Which code may reach data from `gp`.
//!
//! Rust's own targets never do that, so programs exist whose script defines `__global_pointer$` and
//! whose `gp` holds something else: a second hart starts without it, a scheduler starts each task with
//! zeros in all registers, or a kernel runs with its user's. So unless `--relax-gp` promises it, the
//! code must show that `gp` holds the symbol:
//!
//! 1. Each write of `gp` loads that symbol, or is followed at once by such a load.
//! 2. A *stretch* runs from a load to the next jump that is always taken. Nothing may lead into it.
//! 3. A section is trusted if it is called only from stretches and from trusted sections. One whose
//!    address is taken may be entered from anywhere, and is not. Nor is one with a global symbol, which
//!    another image may call, unless that is `main` or a stretch leads straight to it.
//!
//! ```text
//! _start: bnez a0, 1f
//!         la gp, __global_pointer$
//!         j main                       main is trusted, and so is what only it calls
//! 1:      j second_hart                this is not, nor is anything that it calls
//! ```

use super::high_part;
use crate::arch::instructions::{Effect, decoder};
use crate::arch::riscv::writes_global_pointer;
use crate::elf::ElfGraph;
use crate::elf::boundary::GLOBAL_POINTER;
use crate::input::{Family, SectionRef, SymbolPlace, SymbolRef, Target};
use crate::{Binding, Relocation};
use brine_platform::relocation::{Value, riscv};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The bytes of `la t0, f; jr t0`, which at the end of a stretch is a jump to `f`.
const FAR_JUMP: u64 = 12;

/// The stretches of each section that loads `gp`.
type Stretches = FxHashMap<SectionRef, Vec<Range<u64>>>;

pub struct GlobalPointer {
    pub symbol: SymbolRef,
    /// `None` if the user has promised that all are.
    trusted: Option<FxHashSet<SectionRef>>,
}

impl GlobalPointer {
    /// `None` if no code may use it. Symbols must still have the values of their objects.
    pub fn find(graph: &ElfGraph<'_>) -> Option<Self> {
        let asked = graph.options.contents.relax_global_pointer;
        if asked == Some(false) || graph.options.is_position_independent() {
            return None;
        }
        let symbol = graph.objects.iter().zip(0..).find_map(|(contents, object)| {
            let mut symbols = contents.symbols.iter();
            let index = symbols.position(|it| {
                it.name == GLOBAL_POINTER
                    && it.place != SymbolPlace::Undefined
                    && it.target == Target::Itself
            })?;
            Some(SymbolRef { object, index: index as u32 })
        })?;
        if asked == Some(true) {
            return Some(Self { symbol, trusted: None });
        } else if graph.symbol(symbol).place == SymbolPlace::Boundary || graph.is_dynamic() {
            return None;
        }
        let mut stretches = Stretches::default();
        for at in code_sections(graph) {
            stretches.extend(find_stretches(graph, at, symbol)?.map(|found| (at, found)));
        }
        for (from, relocation, target) in references(graph) {
            let Some(to) = graph.section_of(target) else { continue };
            let offset = graph.symbol(target).value.wrapping_add_signed(relocation.addend);
            let origin = (from == to).then_some(relocation.offset);
            stretches.entry(to).and_modify(|all| drop_entered(all, origin, offset));
        }
        Some(Self { symbol, trusted: Some(trusted(graph, &stretches)) })
    }

    pub fn serves(&self, code: SectionRef) -> bool {
        self.trusted.as_ref().is_none_or(|trusted| trusted.contains(&code))
    }
}

fn trusted(graph: &ElfGraph<'_>, stretches: &Stretches) -> FxHashSet<SectionRef> {
    let (mut callees, mut started) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    let mut doubted = Vec::from_iter(graph.entry.and_then(|entry| graph.section_of(entry)));
    for (from, Relocation { offset, kind, .. }, target) in references(graph) {
        let Some(to) = graph.section_of(target) else { continue };
        let is_call = kind.value == Value::Callee && graph.section(from).flags.is_code();
        let is_jump = |it: &Range<u64>| is_call || offset + FAR_JUMP >= it.end;
        match stretches.get(&from) {
            Some(all) if all.iter().any(|it| it.contains(&offset) && is_jump(it)) => {
                started.push(to)
            }
            None if is_call => callees.entry(from).or_default().push(to),
            _ => doubted.push(to),
        }
    }
    let (mut exported, mut of_start_up) = (Vec::new(), FxHashSet::from_iter(started.clone()));
    for (contents, object) in graph.objects.iter().zip(0..) {
        let symbols = contents.symbols.iter().zip(0..);
        for (symbol, index) in symbols.filter(|(it, _)| it.binding != Binding::Local) {
            let section = graph.section_of(SymbolRef { object, index });
            exported.extend(section);
            of_start_up.extend(section.filter(|_| symbol.name == b"main"));
        }
    }
    let reached = reachable(started, &callees);
    doubted.extend(exported.into_iter().filter(|at| !of_start_up.contains(at)));
    doubted.extend(code_sections(graph).filter(|at| !reached.contains(at)));
    doubted.extend(stretches.keys());
    &reached - &reachable(doubted, &callees)
}

fn code_sections<'g>(graph: &'g ElfGraph<'_>) -> impl Iterator<Item = SectionRef> + 'g {
    graph.live.iter().copied().filter(|&at| graph.section(at).flags.is_code())
}

/// The relocations by which the program may come to run what they name.
fn references<'g>(
    graph: &'g ElfGraph<'_>,
) -> impl Iterator<Item = (SectionRef, Relocation, SymbolRef)> + 'g {
    let sections = graph.live.iter().copied().filter(|&at| {
        let section = graph.section(at);
        section.flags.is_loaded() && !matches!(section.family, Family::Frames | Family::LandingPads)
    });
    sections.flat_map(move |at| {
        let relocations = graph.section(at).relocations.iter().filter(|it| {
            it.kind.value != Value::Nothing
                && !matches!(it.kind, riscv::PCREL_LO12_I | riscv::PCREL_LO12_S)
        });
        relocations.filter_map(move |it| Some((at, it, graph.target(at.object, it.symbol)?)))
    })
}

fn reachable(
    mut worklist: Vec<SectionRef>,
    callees: &FxHashMap<SectionRef, Vec<SectionRef>>,
) -> FxHashSet<SectionRef> {
    let mut found = FxHashSet::default();
    while let Some(at) = worklist.pop() {
        if found.insert(at) {
            worklist.extend(callees.get(&at).into_iter().flatten());
        }
    }
    found
}

/// The stretches of a section, if it writes `gp` at all. Fails if it leaves something else there. Data
/// among the instructions may be taken for such a write.
fn find_stretches(
    graph: &ElfGraph<'_>,
    at: SectionRef,
    symbol: SymbolRef,
) -> Option<Option<Vec<Range<u64>>>> {
    let (code, decode) = (&graph.section(at).data, decoder(graph.options.machine.architecture)?);
    let (mut stretches, mut jumps) = (None::<Vec<_>>, Vec::new());
    // Where the open stretch starts, and whether `gp` holds something else.
    let (mut start, mut is_spoilt, mut offset) = (None, false, 0);
    while let Some(instruction) = decode(&code[offset as usize..]) {
        let end = offset + u64::from(instruction.length);
        if writes_global_pointer(&code[offset as usize..]) {
            is_spoilt = !names(graph, at, offset, symbol);
            start = (!is_spoilt).then_some(end);
            stretches.get_or_insert_default();
        }
        if let Effect::Direct { distance, .. } = instruction.effect {
            jumps.push((offset, offset.wrapping_add_signed(distance)));
        }
        let may_leave = matches!(
            instruction.effect,
            Effect::Direct { links: false, .. }
                | Effect::Indirect { links: false, .. }
                | Effect::Ends
                | Effect::Resumes
        );
        if may_leave && is_spoilt {
            return None;
        } else if (may_leave && !instruction.is_conditional || end == code.len() as u64)
            && let Some(start) = start.take()
        {
            stretches.get_or_insert_default().push(start..end);
        }
        offset = end;
    }
    if let Some(all) = &mut stretches {
        jumps.into_iter().for_each(|(from, to)| drop_entered(all, Some(from), to));
    }
    (!is_spoilt).then_some(stretches)
}

/// Drops the stretch that holds `target`, unless it holds `origin` too.
fn drop_entered(stretches: &mut Vec<Range<u64>>, origin: Option<u64>, target: u64) {
    stretches.retain(|it| !it.contains(&target) || origin.is_some_and(|from| it.contains(&from)));
}

/// Whether the instruction at `offset` is relocated with `symbol`, directly or through an `auipc`.
fn names(graph: &ElfGraph<'_>, at: SectionRef, offset: u64, symbol: SymbolRef) -> bool {
    graph.section(at).relocations.at(offset).any(|relocation| {
        let source = high_part(graph, at, relocation).unwrap_or(relocation);
        graph.target(at.object, source.symbol) == Some(symbol) && source.addend == 0
    })
}
