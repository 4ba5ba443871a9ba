//! Spilling: when a memory region overflows, its last inputs move on to a later pattern that takes
//! them too. That holds among the users of one `CLASS`, and for all patterns under
//! `--enable-non-contiguous-regions`. Sections only ever move on, so the rounds come to an end.

use super::Layout;
use crate::elf::ElfGraph;
use crate::elf::image::sections::{Groups, OutputSection};
use crate::format::Format as _;
use crate::input::SectionRef;
use crate::script::PatternId;

impl<'a> Layout<'a> {
    /// Says whether any section has moved, so that the layout must be made again.
    pub fn spill(&self, graph: &mut ElfGraph<'a>, groups: &mut Groups<'a>) -> bool {
        if !(graph.options.layout.spills || graph.script.has_classes()) {
            return false;
        }
        let mut excess: Vec<u64> = (0..self.memories.len())
            .map(|memory| self.used(memory).saturating_sub(self.memories[memory].length))
            .collect();
        let mut moves = Vec::new();
        for section in self.sections.iter().rev() {
            let memories = || section.memory.into_iter().chain(section.load_memory);
            for &at in section.members.iter().rev() {
                if memories().all(|memory| excess[memory] == 0) {
                    break;
                } else if let Some(pattern) = next_pattern(graph, section, at) {
                    let size = graph.section(at).size;
                    memories().for_each(|it| excess[it] = excess[it].saturating_sub(size));
                    moves.push((at, pattern));
                }
            }
        }
        for &(at, pattern) in &moves {
            graph.objects[at.object as usize].sections[at.index as usize].pattern = Some(pattern);
        }
        if !moves.is_empty() {
            groups.regroup(graph);
        }
        !moves.is_empty()
    }
}

fn next_pattern(
    graph: &ElfGraph<'_>,
    holder: &OutputSection<'_>,
    at: SectionRef,
) -> Option<PatternId> {
    let (script, section) = (&graph.script, graph.section(at));
    let (current, rule) = (section.pattern?, script.rule(holder.command?)?);
    let class = script.pattern(current).class;
    let mut later = script.priority.iter().copied().skip_while(|&id| id != current);
    later.find(|&id| {
        let pattern = script.pattern(id);
        (pattern.class == class && (class.is_some() || graph.options.layout.spills))
            && pattern.takes(
                graph.source(at),
                section.name,
                graph.options.flags_in_scripts(section),
            )
            && !(pattern.discards || script.class_of(id).is_some())
            && rule.patterns().all(|own| own != id)
    })
}
