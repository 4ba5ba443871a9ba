//! Gives each input section the first of the script's patterns that takes it.

use crate::format::Format;
use crate::graph::LinkGraph;
use crate::input::{InputSection, SectionRef, State, SymbolPlace};
use crate::script::{Action, Command, SectionRule, SectionType};
use crate::section_flags::SectionFlags;
use crate::{Error, Result};
use rayon::prelude::*;

/// Also drops the discarded sections, and retains those that any `KEEP` matches.
pub fn choose(graph: &mut LinkGraph<'_, impl Format>) {
    let script = &graph.script;
    if script.patterns.is_empty() {
        return;
    }
    let keeping: Vec<_> = script.patterns.iter().filter(|pattern| pattern.keeps).collect();
    let choose = |at: SectionRef| {
        let (section, file) = (graph.section(at), graph.source(at));
        if section.state == State::Discarded {
            return (None, false);
        }
        let (name, flags) = (section.name, graph.options.flags_in_scripts(section));
        (script.choose(file, name, flags), keeping.iter().any(|it| it.takes(file, name, flags)))
    };
    let of_object = |object: u32| {
        let count = graph.objects[object as usize].sections.len() as u32;
        (0..count).map(|index| choose(SectionRef { object, index })).collect::<Vec<_>>()
    };
    let chosen: Vec<_> = (0..graph.objects.len() as u32).into_par_iter().map(of_object).collect();
    for (object, chosen) in graph.objects.iter_mut().zip(chosen) {
        for (section, (pattern, is_kept)) in object.sections.iter_mut().zip(chosen) {
            section.pattern = pattern;
            if graph.script.discards(pattern) {
                section.state = State::Discarded;
            } else if is_kept {
                section.flags |= SectionFlags::RETAINED;
            }
        }
        object.forget_discarded();
    }
}

/// Once garbage is collected: removes each description whose `ONLY_IF_RO` or `ONLY_IF_RW` is not
/// met, which leaves its inputs to later patterns.
pub fn settle(graph: &mut LinkGraph<'_, impl Format>) -> Result<()> {
    for command in 0..graph.script.commands.len() {
        if graph.script.rule(command).is_some_and(|rule| is_unmet(graph, rule)) {
            remove_rule(graph, command);
            choose(graph);
        }
    }
    if graph.script.has_classes() {
        for section in kept(graph) {
            if let Some(class) = section.pattern.and_then(|id| graph.script.class_of(id)) {
                let name = String::from_utf8_lossy(section.name);
                return Err(Error::new(format!(
                    "no section takes `{name}` of the class `{class}`"
                ))
                .help(format!("write `CLASS({class})` in an output section")));
            }
        }
    }
    Ok(())
}

fn kept<'p, 'a>(
    graph: &'p LinkGraph<'a, impl Format>,
) -> impl Iterator<Item = &'p InputSection<'a>> {
    let sections = graph.objects.iter().flat_map(|object| &object.sections);
    sections.filter(|section| section.is_live() || section.is_frames())
}

fn is_unmet(graph: &LinkGraph<'_, impl Format>, rule: &SectionRule<'_>) -> bool {
    let is_own = |section: &InputSection<'_>| rule.patterns().any(|id| section.pattern == Some(id));
    let has_writable = || kept(graph).any(|section| section.flags.is_writable() && is_own(section));
    rule.only_if_writable.is_some_and(|wanted| wanted != has_writable())
}

fn remove_rule(graph: &mut LinkGraph<'_, impl Format>, command: usize) {
    let Command::Section(rule) = &mut graph.script.commands[command] else { return };
    rule.kind = SectionType::Discard;
    let assigned = &mut graph.script_symbols.assigned;
    for statement in std::mem::take(&mut rule.statements) {
        match statement.action {
            Action::Inputs(pattern) => graph.script.priority.retain(|&id| id != pattern),
            Action::Assign(index) => {
                if let Some(at) = assigned[index].take().filter(|&at| !assigned.contains(&Some(at)))
                {
                    graph.objects[at.object as usize].symbols[at.index as usize].place =
                        SymbolPlace::Undefined;
                }
            }
            _ => {}
        }
    }
}
