//! What only RISC-V's images need: relocations that lead to other relocations, and [`Relaxation`].

mod global_pointer;
mod relaxation;
mod sequences;

pub use relaxation::Relaxation;

use super::ElfImage;
use crate::arch::riscv::{instruction_at, opcode};
use crate::diagnosis::bad_relocation;
use crate::elf::ElfGraph;
use crate::input::{SectionRef, SymbolPlace};
use crate::relocate::{Planner, Reference};
use crate::{Relocation, Result};
use brine_platform::Architecture;
use brine_platform::relocation::riscv::Immediate;
use brine_platform::relocation::{Base, Field, Value};

fn is_32(graph: &ElfGraph<'_>) -> bool {
    graph.options.machine.architecture == Architecture::RiscV32
}

/// `value` as a register holds it: on RV32, addresses and distances wrap around.
fn as_word(graph: &ElfGraph<'_>, value: u64) -> u64 {
    if is_32(graph) { value as i32 as u64 } else { value }
}

/// The relocation of the `auipc` that a low part names. The section's relocations are in order.
fn high_part(graph: &ElfGraph<'_>, at: SectionRef, low: Relocation) -> Option<Relocation> {
    let label = graph.target(at.object, low.symbol)?;
    graph.section_of(label).filter(|&section| section == at)?;
    let offset = graph.symbol(label).value.wrapping_add_signed(low.addend);
    let is_auipc = |it: &Relocation| {
        (it.kind.base, it.kind.field) == (Base::Place, Field::Rv(Immediate::High20))
    };
    graph.section(at).relocations.at(offset).find(is_auipc)
}

impl ElfImage<'_> {
    /// Carries out a plan for a RISC-V instruction, in `out`, the copy of its section.
    pub(super) fn relocate_riscv(
        &self,
        at: SectionRef,
        own: &Reference,
        immediate: Immediate,
        out: &mut [u8],
    ) -> Result<()> {
        use Immediate::{DescriptorAdd, DescriptorLoad, PairedLow12, PairedStoreLow12};
        let graph = &self.graph;
        let high;
        let source =
            if let PairedLow12 | PairedStoreLow12 | DescriptorLoad | DescriptorAdd = immediate {
                let relocation = high_part(graph, at, own.relocation).ok_or_else(|| {
                    bad_relocation(graph, at, own.relocation)
                        .help("`%pcrel_lo` must name the label of an `auipc` in the same section")
                })?;
                high = Planner::new(graph, at, self.may_relax).plan(relocation)?;
                &high
            } else {
                own
            };
        let (plan, absolute) = (&source.plan, as_word(graph, self.value(source)));
        let place = self.layout.address(at).wrapping_add(plan.offset);
        let mut value = match plan.base {
            Base::Place => as_word(graph, absolute.wrapping_sub(place)),
            _ => absolute,
        };

        let offset = own.plan.offset;
        let mut instruction = own.plan.rewrite.and_then(|it| instruction_at(it.bytes(), 0));
        // No distance leads to the null address of an absent weak symbol from high memory, or from
        // an image that moves, so its `auipc` becomes `lui`.
        let is_absent = graph.symbol(source.target).place == SymbolPlace::Undefined;
        if is_absent && (plan.value, plan.base) == (Value::Address, Base::Place) {
            if plan.field == Field::Rv(Immediate::High20) {
                value = absolute;
            }
            if immediate == Immediate::High20 {
                instruction =
                    instruction_at(out, offset).map(|it| it & !opcode::MASK | opcode::LUI);
            }
        }
        let field = &mut out[offset as usize..];
        if let Some(instruction) = instruction {
            field[..4].copy_from_slice(&instruction.to_le_bytes());
        }
        let wraps = is_32(graph) && matches!(immediate, Immediate::High20 | Immediate::CallPair);
        // Code tests an absent function before it calls it.
        if immediate.store(field, value) || wraps || is_absent {
            return Ok(());
        }
        Err(self.misfit(at, offset, source.target, own.plan.field, value))
    }
}
