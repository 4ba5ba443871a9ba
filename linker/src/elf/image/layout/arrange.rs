//! Makes the output sections and puts them in order, each with its memory regions and segments.
//!
//! Those that the script describes come first. The orphans are placed among them, and last those
//! that `INSERT` puts beside an orphan.

use super::{Entry, Layout, orphans, section_error};
use crate::Result;
use crate::elf::ElfGraph;
use crate::elf::image::sections::{Groups, OutputSection, Step};
use crate::input::{Family, SectionRef};
use crate::script::{Action, PatternId, Position, Script, SectionRule, SectionType};
use crate::section_flags::SectionFlags;
use object::elf;

/// For each of the script's commands, the section that it makes, if any.
type Described<'a> = Vec<Option<OutputSection<'a>>>;

#[allow(clippy::large_enum_variant)]
pub enum Item<'a> {
    Section(OutputSection<'a>),
    /// A statement, or a description that makes no section.
    Command(usize),
}

impl<'a> Item<'a> {
    pub fn as_section(&self) -> Option<&OutputSection<'a>> {
        if let Self::Section(section) = self { Some(section) } else { None }
    }
}

impl<'a> Layout<'a> {
    pub(super) fn arrange(&mut self, graph: &ElfGraph<'a>, groups: &Groups<'a>) -> Result<()> {
        let script = &graph.script;
        let describe = |command| describe(graph, command, &groups.matched);
        let mut described: Described = (0..script.commands.len()).map(describe).collect();
        let mut orphans = Vec::new();
        for (name, members) in &groups.orphans {
            match described.iter_mut().flatten().find(|section| section.name == *name) {
                Some(namesake) => namesake.add(graph, members),
                None => {
                    let mut orphan = OutputSection::named(name);
                    orphan.add(graph, members);
                    orphan.close(graph, &self.tables);
                    orphans.push(orphan);
                }
            }
        }
        self.apply_rules(graph, &mut described)?;
        let mut inserted = Vec::new();
        for (command, slot) in described.iter_mut().enumerate() {
            match script.rule(command).map_or(Position::InOrder, |rule| rule.position) {
                Position::InOrder => {}
                Position::AsOrphan => orphans.extend(slot.take()),
                _ => inserted.push((command, slot.take())),
            }
        }
        // Code that brine makes may lack a standard section that LLVM's would have.
        for (command, slot) in &mut inserted {
            let anchor = script.rule(*command).and_then(|rule| rule.position.anchor());
            if let Some(anchor) = anchor.map(str::as_bytes)
                && Family::is_output_name(anchor)
                && !orphans.iter().any(|orphan| orphan.name == anchor)
                && !script.rules().any(|rule| rule.name.as_bytes() == anchor)
            {
                orphans.extend(slot.take());
            }
        }

        let item = |(command, section): (_, Option<_>)| {
            section.map_or(Item::Command(command), Item::Section)
        };
        let mut items: Vec<_> = described.into_iter().enumerate().map(item).collect();
        items.retain(
            |item| !matches!(item, Item::Command(it) if inserted.iter().any(|(own, _)| own == it)),
        );
        orphans::place(graph, &mut items, orphans);
        for (command, section) in inserted {
            insert(graph, &mut items, command, section)?;
        }
        for item in items {
            match item {
                Item::Section(section) => self.push(section),
                Item::Command(command) if script.rule(command).is_some() => {}
                Item::Command(command) => self.order.push(Entry::Statement(command)),
            }
        }
        self.adopt_orphans(graph)?;
        self.align_thread_block(graph)
    }

    /// A section whose place the script leaves open stays in the region and the segment of the one
    /// before it.
    fn adopt_orphans(&mut self, graph: &ElfGraph<'a>) -> Result<()> {
        let script = &graph.script;
        let is_load = |&segment: &usize| script.segments[segment].kind == elf::PT_LOAD;
        let (mut named_memory, mut loads) = (None, first_load(script));
        for section in self.sections.iter_mut().filter(|section| section.flags.is_loaded()) {
            let rule = section.command.and_then(|command| script.rule(command));
            let is_open = rule.is_none_or(|rule| rule.position != Position::InOrder);
            if is_open && rule.is_none_or(|rule| rule.memory.is_none() && rule.address.is_none()) {
                section.memory = named_memory
                    .map_or_else(|| inviting_memory(graph, section), |it| Ok(Some(it)))?;
            } else {
                named_memory =
                    section.memory.filter(|_| rule.is_some_and(|it| it.memory.is_some()));
            }
            if is_open && rule.is_none_or(|rule| rule.segments.is_empty()) {
                section.segments.clone_from(&loads);
            } else {
                loads = section.segments.iter().copied().filter(is_load).collect();
            }
        }
        Ok(())
    }

    /// Settles each described section's type, regions and segments, and drops the pointless ones.
    fn apply_rules(&self, graph: &ElfGraph<'a>, described: &mut Described<'a>) -> Result<()> {
        let script = &graph.script;
        let (mut segments, mut inherited_flags) = (first_load(script), SectionFlags::empty());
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
            if section.members.is_empty() && !has_effect(graph, rule) {
                *slot = None;
                continue;
            }
            section.close(graph, &self.tables);
            if section.members.is_empty() {
                // lld always has a `.bss`. Tools such as `size` take a read-only stack for code.
                if script.would_take(rule, ".bss") {
                    inherited_flags = SectionFlags::WRITABLE;
                }
                section.flags = SectionFlags::LOADED | inherited_flags;
            } else if section.flags.is_loaded() {
                inherited_flags = section.flags & SectionFlags::WRITABLE;
            }
            if rule.statements.iter().any(|statement| matches!(statement.action, Action::Data(..)))
            {
                section.kind = if section.is_in_file() { section.kind } else { elf::SHT_PROGBITS };
            }
            match rule.kind {
                SectionType::NoLoad => section.kind = elf::SHT_NOBITS,
                SectionType::Info => section.flags &= !SectionFlags::LOADED,
                SectionType::ReadOnly => section.flags &= !SectionFlags::WRITABLE,
                SectionType::Given(kind) => section.kind = kind,
                SectionType::Plain | SectionType::Discard => {}
            }
            if section.flags.is_loaded() {
                (section.memory, section.load_memory) = (memory, load_memory);
                section.segments.clone_from(&segments);
                if memory.is_none() && rule.address.is_none() && rule.position == Position::InOrder
                {
                    section.memory = inviting_memory(graph, section)?;
                }
            }
        }
        Ok(())
    }

    /// The first thread-local section aligns all of the block.
    fn align_thread_block(&mut self, graph: &ElfGraph<'a>) -> Result<()> {
        let loaded = self.sections.iter_mut().filter(|section| section.flags.is_loaded());
        let mut rest = loaded.skip_while(|section| !section.flags.is_thread_local());
        let Some(first) = rest.next() else { return Ok(()) };
        let mut has_ended = false;
        for section in rest {
            if !section.flags.is_thread_local() {
                has_ended = true;
            } else if has_ended || section.is_in_file() && !first.is_in_file() {
                return Err(section_error(graph, section, "is apart from the other thread-locals")
                    .help("place `.tbss` right after `.tdata`"));
            } else {
                first.input_align = first.input_align.max(section.input_align);
            }
        }
        Ok(())
    }
}

fn describe<'a>(
    graph: &ElfGraph<'a>,
    command: usize,
    matched: &[Vec<SectionRef>],
) -> Option<OutputSection<'a>> {
    let rule = graph.script.rule(command).filter(|rule| rule.kind != SectionType::Discard)?;
    let mut section = OutputSection::named(rule.name.as_bytes());
    section.command = Some(command);
    for (index, statement) in rule.statements.iter().enumerate() {
        match statement.action {
            Action::Inputs(PatternId(pattern)) => section.add(graph, &matched[pattern as usize]),
            _ => section.steps.push(Step::Statement(index)),
        }
    }
    Some(section)
}

/// Whether a description matters even if no input matches it.
fn has_effect(graph: &ElfGraph<'_>, rule: &SectionRule<'_>) -> bool {
    graph.script.measured_sections.contains(&rule.name)
        || rule.statements.iter().any(|statement| match statement.action {
            Action::Inputs(_) => false,
            Action::Assign(index) => graph.script_symbols.assigned[index].is_some(),
            _ => true,
        })
}

/// Puts a section of `INSERT` beside its anchor. One that came out empty leaves a mark there, since
/// it may be the next one's anchor.
fn insert<'a>(
    graph: &ElfGraph<'a>,
    items: &mut Vec<Item<'a>>,
    command: usize,
    section: Option<OutputSection<'a>>,
) -> Result<()> {
    let script = &graph.script;
    let rule = script.rule(command).expect("only sections are inserted");
    let anchor = rule.position.anchor().expect("the section is inserted");
    let find = |is_mark_enough: bool| {
        items.iter().position(|item| match item {
            Item::Section(section) => section.name == anchor.as_bytes(),
            Item::Command(other) => {
                is_mark_enough && script.rule(*other).is_some_and(|rule| rule.name == anchor)
            }
        })
    };
    let Some(index) = find(false).or_else(|| find(true)) else {
        return section.map_or(Ok(()), |_| {
            let message = format!("there is no section `{anchor}` to insert `{}` at", rule.name);
            Err(rule.location.error(message).help("name an output section, such as `.rodata`"))
        });
    };
    let index = index + usize::from(matches!(rule.position, Position::After(_)));
    let Some(mut section) = section else {
        items.insert(index, Item::Command(command));
        return Ok(());
    };
    let previous =
        items[..index].iter().filter_map(Item::as_section).rfind(|it| it.flags.is_loaded());
    if section.members.is_empty() && rule.kind != SectionType::ReadOnly {
        section.flags &= !SectionFlags::WRITABLE;
        section.flags |= previous
            .map_or(SectionFlags::empty(), |previous| previous.flags & SectionFlags::WRITABLE);
    }
    items.insert(index, Item::Section(section));
    Ok(())
}

fn first_load(script: &Script<'_>) -> Vec<usize> {
    script.segments.iter().position(|segment| segment.kind == elf::PT_LOAD).into_iter().collect()
}

/// The region for a section that names none. There need be none only if the script has none.
fn inviting_memory(graph: &ElfGraph<'_>, section: &OutputSection<'_>) -> Result<Option<usize>> {
    let memories = &graph.script.memories;
    let (is_writable, is_code) = (section.flags.is_writable(), section.flags.is_code());
    match memories.iter().position(|m| m.accepts(is_writable, is_code, section.is_in_file())) {
        None if !memories.is_empty() => Err(section_error(graph, section, "has no memory region")
            .help("describe it in `SECTIONS` with `> REGION` at the end, or discard it")),
        found => Ok(found),
    }
}
