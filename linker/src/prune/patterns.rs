//! Gives each input section the first of the script's patterns that takes it.

use crate::input::elf_object::SHF_GNU_RETAIN;
use crate::input::{InputSection, SectionRef, State, SymbolPlace};
use crate::program::Program;
use crate::script::{Action, Command, SectionRule, SectionType};
use crate::{Error, Result};
use object::elf::SHF_WRITE;
use rayon::prelude::*;

/// Also drops the discarded sections, and retains those that any `KEEP` matches.
pub fn choose(program: &mut Program<'_>) {
    let script = &program.script;
    if script.patterns.is_empty() {
        return;
    }
    let keeping: Vec<_> = script.patterns.iter().filter(|pattern| pattern.keeps).collect();
    let choose = |at: SectionRef| {
        let (&InputSection { name, flags, state, .. }, file) =
            (program.section(at), program.source(at));
        if state == State::Discarded {
            return (None, false);
        }
        (script.choose(file, name, flags), keeping.iter().any(|it| it.takes(file, name, flags)))
    };
    let of_object = |object: u32| {
        let count = program.objects[object as usize].sections.len() as u32;
        (0..count).map(|index| choose(SectionRef { object, index })).collect::<Vec<_>>()
    };
    let chosen: Vec<_> = (0..program.objects.len() as u32).into_par_iter().map(of_object).collect();
    for (object, chosen) in program.objects.iter_mut().zip(chosen) {
        for (section, (pattern, is_kept)) in object.sections.iter_mut().zip(chosen) {
            section.pattern = pattern;
            if program.script.discards(pattern) {
                section.state = State::Discarded;
            } else if is_kept {
                section.flags |= SHF_GNU_RETAIN;
            }
        }
        object.forget_discarded();
    }
}

/// Once garbage is collected: removes each description whose `ONLY_IF_RO` or `ONLY_IF_RW` is not
/// met, which leaves its inputs to later patterns.
pub fn settle(program: &mut Program<'_>) -> Result<()> {
    for command in 0..program.script.commands.len() {
        if program.script.rule(command).is_some_and(|rule| is_unmet(program, rule)) {
            remove_rule(program, command);
            choose(program);
        }
    }
    if program.script.has_classes() {
        for section in kept(program) {
            if let Some(class) = section.pattern.and_then(|id| program.script.class_of(id)) {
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

fn kept<'p, 'a>(program: &'p Program<'a>) -> impl Iterator<Item = &'p InputSection<'a>> {
    let sections = program.objects.iter().flat_map(|object| &object.sections);
    sections.filter(|section| section.is_live() || section.is_frames())
}

fn is_unmet(program: &Program<'_>, rule: &SectionRule<'_>) -> bool {
    let is_own = |section: &InputSection<'_>| rule.patterns().any(|id| section.pattern == Some(id));
    let has_writable = || kept(program).any(|section| section.has(SHF_WRITE) && is_own(section));
    rule.only_if_writable.is_some_and(|wanted| wanted != has_writable())
}

fn remove_rule(program: &mut Program<'_>, command: usize) {
    let Command::Section(rule) = &mut program.script.commands[command] else { return };
    rule.kind = SectionType::Discard;
    let assigned = &mut program.script_symbols.assigned;
    for statement in std::mem::take(&mut rule.statements) {
        match statement.action {
            Action::Inputs(pattern) => program.script.priority.retain(|&id| id != pattern),
            Action::Assign(index) => {
                if let Some(at) = assigned[index].take().filter(|&at| !assigned.contains(&Some(at)))
                {
                    program.objects[at.object as usize].symbols[at.index as usize].place =
                        SymbolPlace::Undefined;
                }
            }
            _ => {}
        }
    }
}
