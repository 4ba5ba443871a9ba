//! Makes the output sections and puts them in order, each with its memory regions and segments.
//!
//! A section that the script does not mention, an orphan, follows the described one that is most
//! like it, and shares that one's region and segment.

use super::{Entry, Layout, section_error};
use crate::elf::sections::{Groups, OutputSection, Region, Step};
use crate::input::SectionRef;
use crate::program::Program;
use crate::script::{Action, Command, PatternId, Script, SectionRule, SectionType};
use crate::{Error, Result};
use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use std::collections::BTreeMap;

/// For each of the script's commands, the section that it makes, if any.
type Described<'a> = Vec<Option<OutputSection<'a>>>;

impl<'a> Layout<'a> {
    pub(super) fn arrange(&mut self, program: &Program<'a>, groups: Groups<'a>) -> Result<()> {
        let script = &program.script;
        let describe = |command| describe(program, command, &groups.matched);
        let mut described: Described = (0..script.commands.len()).map(describe).collect();
        let mut orphans = Vec::new();
        for (name, members) in &groups.orphans {
            refuse_orphan(program, members[0])?;
            match described.iter_mut().flatten().find(|section| section.name == *name) {
                Some(namesake) => namesake.add(program, members),
                None => {
                    let mut orphan = OutputSection::named(name);
                    orphan.add(program, members);
                    orphan.close(program, &self.tables);
                    orphans.push(orphan);
                }
            }
        }
        self.apply_rules(program, &mut described)?;

        let mut anchors = BTreeMap::new();
        let mut placed = Vec::with_capacity(orphans.len());
        for mut orphan in orphans {
            let region = orphan.region(program.options);
            let (anchor, position) = *anchors.entry(region).or_insert_with(|| {
                let anchor = anchor(program, &described, region);
                (anchor, position_after(script, anchor))
            });
            adopt(program, &mut orphan, anchor.and_then(|command| described[command].as_ref()))?;
            placed.push(((position, region), orphan));
        }
        placed.sort_by_key(|(place, _)| *place);

        let mut placed = placed.into_iter().peekable();
        for (command, section) in described.into_iter().enumerate() {
            while let Some((_, orphan)) = placed.next_if(|((position, _), _)| *position == command)
            {
                self.push(orphan);
            }
            match section {
                Some(section) => self.push(section),
                None if script.rule(command).is_none() => {
                    self.order.push(Entry::Statement(command))
                }
                None => {}
            }
        }
        placed.for_each(|(_, orphan)| self.push(orphan));
        self.align_thread_block(program)
    }

    /// Settles each described section's type, regions and segments, and drops the pointless ones.
    fn apply_rules(&self, program: &Program<'a>, described: &mut Described<'a>) -> Result<()> {
        let script = &program.script;
        let (mut segments, mut inherited_flags) = (first_load(script), 0);
        for (command, slot) in described.iter_mut().enumerate() {
            let (Some(rule), Some(section)) = (script.rule(command), slot.as_mut()) else {
                continue;
            };
            if !rule.segments.is_empty() {
                let names = rule.segments.iter().filter(|&&name| name != "NONE");
                segments =
                    names.map(|n| script.segment(n, &rule.location)).collect::<Result<_>>()?;
            }
            let memory =
                |name: Option<_>| name.map(|n| script.memory(n, &rule.location)).transpose();
            let (memory, load_memory) = (memory(rule.memory)?, memory(rule.load_memory)?);
            if section.members.is_empty() && !has_effect(program, rule) {
                *slot = None;
                continue;
            }
            section.close(program, &self.tables);
            if section.members.is_empty() {
                section.flags = SHF_ALLOC | inherited_flags;
            } else if section.has(SHF_ALLOC) {
                inherited_flags = section.flags & SHF_WRITE;
            }
            if rule.statements.iter().any(|statement| matches!(statement.action, Action::Data(..)))
            {
                section.kind = if section.is_in_file() { section.kind } else { elf::SHT_PROGBITS };
            }
            match rule.kind {
                SectionType::NoLoad => section.kind = elf::SHT_NOBITS,
                SectionType::Info => section.flags &= !SHF_ALLOC,
                SectionType::ReadOnly => section.flags &= !SHF_WRITE,
                SectionType::Plain | SectionType::Discard => {}
            }
            if section.has(SHF_ALLOC) {
                (section.memory, section.load_memory) = (memory, load_memory);
                section.segments.clone_from(&segments);
                if memory.is_none() && rule.address.is_none() {
                    section.memory = inviting_memory(program, section)?;
                }
            }
        }
        Ok(())
    }

    /// The first thread-local section aligns all of the block.
    fn align_thread_block(&mut self, program: &Program<'a>) -> Result<()> {
        let loaded = self.sections.iter_mut().filter(|section| section.has(SHF_ALLOC));
        let mut rest = loaded.skip_while(|section| !section.has(SHF_TLS));
        let Some(first) = rest.next() else { return Ok(()) };
        let mut has_ended = false;
        for section in rest {
            if !section.has(SHF_TLS) {
                has_ended = true;
            } else if has_ended || section.is_in_file() && !first.is_in_file() {
                return Err(section_error(
                    program,
                    section,
                    "is apart from the other thread-locals",
                )
                .help("place `.tbss` right after `.tdata`"));
            } else {
                first.input_align = first.input_align.max(section.input_align);
            }
        }
        Ok(())
    }
}

fn describe<'a>(
    program: &Program<'a>,
    command: usize,
    matched: &[Vec<SectionRef>],
) -> Option<OutputSection<'a>> {
    let rule = program.script.rule(command).filter(|rule| rule.kind != SectionType::Discard)?;
    let mut section = OutputSection::named(rule.name.as_bytes());
    section.command = Some(command);
    for (index, statement) in rule.statements.iter().enumerate() {
        match statement.action {
            Action::Inputs(PatternId(pattern)) => section.add(program, &matched[pattern as usize]),
            _ => section.steps.push(Step::Statement(index)),
        }
    }
    Some(section)
}

/// Whether a description matters even if no input matches it.
fn has_effect(program: &Program<'_>, rule: &SectionRule<'_>) -> bool {
    program.script.measured_sections.contains(&rule.name)
        || rule.statements.iter().any(|statement| match statement.action {
            Action::Inputs(_) => false,
            Action::Assign(index) => program.script_symbols.assigned[index].is_some(),
            _ => true,
        })
}

fn refuse_orphan(program: &Program<'_>, at: SectionRef) -> Result<()> {
    let section = program.section(at);
    if !(program.options.refuse_orphans && program.script.has_sections && section.size != 0) {
        return Ok(());
    }
    let name = String::from_utf8_lossy(section.name);
    let origin = program.objects[at.object as usize].origin(at.index);
    Err(Error::new(format!("the script does not place `{name}` of {origin}"))
        .help("place or discard it, or remove `--orphan-handling=error`"))
}

/// The command of the section that orphans of `region` follow. Without one they come last.
fn anchor(program: &Program<'_>, described: &Described<'_>, region: Region) -> Option<usize> {
    let is_writable = |region| region >= Region::WritableCode && region != Region::LargeReadOnly;
    let candidates = described.iter().enumerate().filter_map(|(command, section)| {
        let other = section.as_ref().filter(|s| !s.members.is_empty())?.region(program.options);
        let is_alike =
            region.max(other) != Region::Unloaded && is_writable(other) == is_writable(region);
        let nearness = std::cmp::Reverse((other as u8).abs_diff(region as u8));
        // Nothing may come between the two halves of the thread-local block.
        let splits_block = other == Region::ThreadData && region > Region::ThreadZeros;
        is_alike.then_some((!splits_block, other <= region, nearness, command))
    });
    candidates.max().map(|(.., command)| command)
}

/// Symbols that are assigned right after a section mark its end, so an orphan comes after them.
fn position_after(script: &Script<'_>, anchor: Option<usize>) -> usize {
    let start = anchor.map_or(script.commands.len(), |command| command + 1);
    let marks_end = |command: &&Command<'_>| matches!(command, Command::Statement(s) if !matches!(s.action, Action::SetDot(_)));
    start + script.commands[start..].iter().take_while(marks_end).count()
}

fn adopt(
    program: &Program<'_>,
    orphan: &mut OutputSection<'_>,
    anchor: Option<&OutputSection<'_>>,
) -> Result<()> {
    if !orphan.has(SHF_ALLOC) {
        return Ok(());
    }
    let script = &program.script;
    let is_load = |&segment: &usize| script.segments[segment].kind == elf::PT_LOAD;
    (orphan.memory, orphan.segments) = match anchor {
        Some(anchor) => (anchor.memory, anchor.segments.iter().copied().filter(is_load).collect()),
        None => {
            let last_load = (0..script.segments.len()).rfind(is_load);
            (inviting_memory(program, orphan)?, last_load.into_iter().collect())
        }
    };
    Ok(())
}

fn first_load(script: &Script<'_>) -> Vec<usize> {
    script.segments.iter().position(|segment| segment.kind == elf::PT_LOAD).into_iter().collect()
}

/// The region for a section that names none. There need be none only if the script has none.
fn inviting_memory(program: &Program<'_>, section: &OutputSection<'_>) -> Result<Option<usize>> {
    let memories = &program.script.memories;
    let (is_writable, is_code) = (section.has(SHF_WRITE), section.has(SHF_EXECINSTR));
    match memories.iter().position(|m| m.accepts(is_writable, is_code, section.is_in_file())) {
        None if !memories.is_empty() => {
            Err(section_error(program, section, "has no memory region")
                .help("describe it in `SECTIONS` with `> REGION` at the end, or discard it"))
        }
        found => Ok(found),
    }
}
