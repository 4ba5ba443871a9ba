//! Assigns addresses, by walking the sections and the script's statements with a location counter.
//!
//! A pass keeps `.` and the next free address of each memory region. A section starts at the address
//! that it is given, else where its region goes on, else at `.`; its inputs and statements then
//! advance `.` in turn. Its load address keeps the previous section's distance from its address,
//! unless `AT` or a change of region says otherwise.
//!
//! An expression may read what comes later, and then sees the previous pass's value. Passes repeat
//! until two agree on every section, symbol and region. Only a fault of the last one counts.

use super::memory::Extent;
use super::{Entry, Layout, Placement, SectionPlacement, section_error};
use crate::arch::Reach;
use crate::elf::ElfGraph;
use crate::elf::image::sections::Step;
use crate::elf::options::ElfOptions;
use crate::script::expression::{Expression, align_up};
use crate::script::{Action, Command, Location, SectionRule, Statement};
use crate::thunks::Island;
use crate::{Error, Result};
use object::elf;

const MOST_PASSES: usize = 32;
const LARGEST_SECTION: u64 = 1 << 47;

/// Where an executable that cannot move starts.
const FIXED_IMAGE_BASE: u64 = 0x40_0000;

pub(super) struct Pass<'p, 'a> {
    pub graph: &'p ElfGraph<'a>,
    pub layout: &'p mut Layout<'a>,
    pub dot: u64,
    /// The section being filled, or else the last one that is loaded.
    section: Option<usize>,
    is_in_section: bool,
    /// The next free address of each memory region.
    cursors: Vec<u64>,
    /// The load address minus the address, which a section may inherit from the one before.
    load_offset: u64,
    numbers: Vec<Number<'p, 'a>>,
}

/// What `LONG` or the like stores. As in lld, it sees the last value that each symbol is given.
struct Number<'p, 'a> {
    section: usize,
    address: u64,
    size: usize,
    value: &'p Expression<'a>,
    location: &'p Location,
}

impl<'a> Layout<'a> {
    pub fn assign_addresses(&mut self, graph: &ElfGraph<'a>) -> Result<()> {
        let script = &graph.script;
        let looks_ahead = !(script.commands.is_empty() && script.memories.is_empty());
        let mut unsettled = None;
        for _ in 0..MOST_PASSES {
            let (sections, symbols) = (self.section_values(), self.computed.clone());
            let memories = self.memories.clone();
            self.fault = None;
            Pass::run(graph, self)?;
            self.place_merged_and_boundaries(graph);
            let needed = self.segment_count(graph);
            let is_settled = !looks_ahead
                || (&sections, &symbols, &memories)
                    == (&self.section_values(), &self.computed, &self.memories);
            if is_settled && needed <= self.segment_room {
                return Ok(());
            }
            self.segment_room = self.segment_room.max(needed);
            unsettled = Some((sections, symbols));
        }

        let (sections, symbols) = unsettled.expect("a pass has run");
        let mut assigned = script.assignments.iter().zip(&graph.script_symbols.assigned);
        let has_changed = |index: u32| symbols.get(&index) != self.computed.get(&index);
        let moved = sections.iter().zip(self.section_values()).position(|(old, new)| *old != new);
        let error =
            match (assigned.find(|(_, at)| at.is_some_and(|at| has_changed(at.index))), moved) {
                (Some((assignment, _)), _) => assignment
                    .location
                    .error(format!("the value of `{}` never settles", assignment.name)),
                (_, Some(index)) => section_error(graph, &self.sections[index], "never settles"),
                _ => Error::new("the script's memory regions never settle"),
            };
        Err(error.help("look for a value that depends on itself"))
    }

    fn section_values(&self) -> Vec<[u64; 4]> {
        self.sections.iter().map(|s| [s.address, s.load_address, s.size, s.align]).collect()
    }
}

impl<'p, 'a> Pass<'p, 'a> {
    fn new(graph: &'p ElfGraph<'a>, layout: &'p mut Layout<'a>) -> Self {
        let (section, is_in_section, cursors) = (None, false, Vec::new());
        Self {
            graph,
            layout,
            dot: 0,
            section,
            is_in_section,
            cursors,
            load_offset: 0,
            numbers: Vec::new(),
        }
    }

    /// `FLAGS` and `AT` in `PHDRS` overrule what the sections imply.
    pub fn apply_segment_rules(graph: &'p ElfGraph<'a>, layout: &'p mut Layout<'a>) -> Result<()> {
        let mut pass = Self::new(graph, layout);
        for (index, rule) in graph.script.segments.iter().enumerate() {
            if let Some(flags) = &rule.flags {
                pass.layout.segments[index].flags = pass.evaluate(flags, &rule.location)? as u32;
            }
            if let Some(address) = &rule.load_address {
                pass.layout.segments[index].load_address =
                    pass.evaluate(address, &rule.location)?;
            }
        }
        pass.layout.fault.take().map_or(Ok(()), Err)
    }

    fn run(graph: &'p ElfGraph<'a>, layout: &'p mut Layout<'a>) -> Result<()> {
        let mut pass = Self::new(graph, layout);
        pass.dot = pass.first_address();
        pass.open_memories()?;
        for position in 0..pass.layout.order.len() {
            match pass.layout.order[position] {
                Entry::Section(index) => pass.place_section(index)?,
                Entry::Statement(command) => {
                    if let Command::Statement(statement) = &graph.script.commands[command] {
                        pass.execute(statement)?;
                    }
                }
            }
        }
        for Number { section, address, size, value, location } in std::mem::take(&mut pass.numbers)
        {
            pass.dot = address;
            let bytes = pass.evaluate(value, location)?.to_le_bytes()[..size].to_vec();
            let section = &mut pass.layout.sections[section];
            section.numbers.push((address.wrapping_sub(section.address), bytes));
        }
        Ok(())
    }

    fn first_address(&self) -> u64 {
        let options = self.graph.options;
        if self.graph.script.has_sections {
            return options.layout.image_base.unwrap_or(0);
        }
        let usual = if options.is_position_independent() { 0 } else { FIXED_IMAGE_BASE };
        let base = align_up(options.layout.image_base.unwrap_or(usual), options.page_size());
        base.wrapping_add(self.layout.headers_size())
    }

    fn open_memories(&mut self) -> Result<()> {
        let memories = &self.graph.script.memories;
        self.layout.memories.resize(memories.len(), Extent::default());
        for (index, memory) in memories.iter().enumerate() {
            let origin = self.evaluate(&memory.origin, &memory.location)?;
            let length = self.evaluate(&memory.length, &memory.location)?;
            self.layout.memories[index] = Extent { origin, length };
            self.cursors.push(origin);
        }
        Ok(())
    }

    pub fn fail(&mut self, error: Error) {
        self.layout.fault.get_or_insert(error);
    }

    fn fail_section(&mut self, index: usize, what: &str, help: &str) {
        self.fail(section_error(self.graph, &self.layout.sections[index], what).help(help));
    }

    fn execute(&mut self, statement: &'p Statement<'a>) -> Result<()> {
        let location = &statement.location;
        match &statement.action {
            Action::Assign(index) => {
                let Some(at) = self.graph.script_symbols.assigned[*index] else { return Ok(()) };
                let graph = self.graph;
                let value = &graph.script.assignments[*index].value;
                let address = self.evaluate(value, location)?;
                let is_address = if graph.is_undecided(at) {
                    self.gives_address(value, location)
                } else {
                    graph.reach_of_definition(at) == Reach::Image
                };
                let section =
                    if is_address { self.section.unwrap_or(0) as u16 + 1 } else { elf::SHN_ABS };
                self.layout.computed.insert(at.index, Placement { address, section });
            }
            Action::SetDot(value) => match self.evaluate(value, location)? {
                address if self.is_in_section && address < self.dot => {
                    let message =
                        format!("`.` would move back, from {:#x} to {address:#x}", self.dot);
                    self.fail(location.error(message).help(
                        "make room for what precedes it; `.` is an address, not an offset in the section",
                    ));
                }
                address => self.dot = address,
            },
            Action::Assert(assertion) => _ = self.evaluate(assertion, location)?,
            Action::Data(size, value) => {
                let (address, size) = (self.reserve((*size).into(), 1), usize::from(*size));
                let section = self.section.expect("data is in a section");
                self.numbers.push(Number { section, address, size, value, location });
            }
            Action::Inputs(_) => unreachable!("inputs are steps of their own"),
        }
        Ok(())
    }

    /// Takes room in the section being filled, and returns its address.
    #[inline]
    fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let start = self.dot.checked_add(align - 1).map(|sum| sum & !(align - 1));
        match start.and_then(|start| Some((start, start.checked_add(size)?))) {
            Some((start, end)) => {
                self.dot = end;
                start
            }
            None => {
                let index = self.section.expect("a section is being filled");
                self.fail_section(index, "runs past the last address", "start it lower");
                self.dot
            }
        }
    }

    fn alignment(&mut self, given: Option<&Expression<'a>>, at: &Location) -> Result<Option<u64>> {
        let Some(given) = given else { return Ok(None) };
        let align = self.evaluate(given, at)?.max(1);
        if align.is_power_of_two() {
            return Ok(Some(align));
        }
        self.fail(at.error(format!("{align} is no alignment")).help("give a power of two"));
        Ok(None)
    }

    fn place_section(&mut self, index: usize) -> Result<()> {
        let script = &self.graph.script;
        let section = &self.layout.sections[index];
        let rule = section.command.and_then(|command| script.rule(command));
        let (mut align, mut input_align) = (section.input_align, None);
        if let Some(rule) = rule {
            input_align = self.alignment(rule.input_align.as_ref(), &rule.location)?;
            let least = self.alignment(rule.align.as_ref(), &rule.location)?;
            align = input_align.unwrap_or(align).max(least.unwrap_or(1));
        }
        self.layout.sections[index].align = align;

        let outside = (self.dot, self.section);
        let is_loaded = self.layout.sections[index].flags.is_loaded();
        if is_loaded {
            self.start_section(index, rule)?;
        } else {
            (self.dot, self.section) = (0, Some(index));
        }
        let start = self.dot;
        self.fill_section(index, rule, input_align)?;
        if self.dot - start > LARGEST_SECTION {
            self.fail_section(
                index,
                "would take more than 128 TiB",
                "allocate large arrays at run time",
            );
            self.dot = start;
        }

        let section = &mut self.layout.sections[index];
        section.size = self.dot - start;
        if !is_loaded {
            (self.dot, self.section) = outside;
            return Ok(());
        }
        self.dot = start + section.memory_size();
        if let Some(memory) = section.memory {
            self.cursors[memory] = self.cursors[memory].max(self.dot);
        }
        if let Some(memory) = section.load_memory.filter(|_| section.is_in_file()) {
            let end = section.load_address.saturating_add(section.size);
            self.cursors[memory] = self.cursors[memory].max(end);
        }
        Ok(())
    }

    /// Moves to the start of a loaded section, and records its two addresses.
    fn start_section(&mut self, index: usize, rule: Option<&SectionRule<'a>>) -> Result<()> {
        let options = self.graph.options;
        let section = &self.layout.sections[index];
        let (memory, load_memory, align) = (section.memory, section.load_memory, section.align);
        let previous = self.section.replace(index).map(|previous| &self.layout.sections[previous]);
        if !previous
            .is_some_and(|previous| previous.memory == memory && previous.load_memory.is_none())
        {
            self.load_offset = 0;
        }
        match (memory, previous) {
            (_, Some(previous))
                if previous.flags.is_thread_local() && section.flags.is_thread_local() =>
            {
                self.dot = previous.address + previous.size;
            }
            (Some(memory), _) => self.dot = self.cursors[memory],
            (_, Some(previous))
                if !self.graph.script.has_sections
                    && previous.region(options).segment(options)
                        != section.region(options).segment(options) =>
            {
                self.dot = fresh_page(self.dot, options);
            }
            _ => {}
        }

        let given = match (options.section_start(section.name), rule) {
            (None, Some(SectionRule { address: Some(address), location, .. })) => {
                Some(self.evaluate(address, location)?)
            }
            (start, _) => start,
        };
        let address = given.unwrap_or_else(|| self.reserve(0, align));
        self.dot = address;
        self.layout.sections[index].address = address;
        if let Some(SectionRule { load_address: Some(load_address), location, .. }) = rule {
            self.load_offset = self.evaluate(load_address, location)?.wrapping_sub(address);
        } else if let Some(load_memory) = load_memory {
            let start = if memory == Some(load_memory) {
                address
            } else {
                align_up(self.cursors[load_memory], align)
            };
            self.load_offset = start.wrapping_sub(address);
        }
        let section = &mut self.layout.sections[index];
        section.load_address = address.wrapping_add(self.load_offset);
        // A section's header may not claim more alignment than its address has.
        section.align = 1 << (address | align).trailing_zeros();
        Ok(())
    }

    fn fill_section(
        &mut self,
        index: usize,
        rule: Option<&'p SectionRule<'a>>,
        input_align: Option<u64>,
    ) -> Result<()> {
        let section = &mut self.layout.sections[index];
        section.numbers.clear();
        let mut steps = std::mem::take(&mut section.steps);
        self.is_in_section = true;
        for step in &mut steps {
            match step {
                Step::Statement(statement) => {
                    // Within a section, its `SIZEOF` is the size so far.
                    let section = &mut self.layout.sections[index];
                    section.size = self.dot.wrapping_sub(section.address);
                    self.execute(
                        &rule.expect("statements come from a rule").statements[*statement],
                    )?;
                }
                Step::Inputs(members, island) => {
                    for member in members.clone() {
                        let at = self.layout.sections[index].members[member];
                        let input = self.graph.section(at);
                        let address = self.reserve(input.size, input_align.unwrap_or(input.align));
                        self.layout.placements[at.object as usize][at.index as usize] =
                            SectionPlacement {
                                address,
                                section: index as u16 + 1,
                                ..Default::default()
                            };
                    }
                    if island.size() != 0 {
                        island.address = self.reserve(island.size(), Island::ALIGN);
                    }
                }
            }
        }
        self.is_in_section = false;
        self.layout.sections[index].steps = steps;
        if let Some(SectionRule { fill: Some(fill), location, .. }) = rule {
            let pattern = u32::try_from(self.evaluate(fill, location)?).unwrap_or_else(|_| {
                self.fail(location.error("the fill has more than four bytes").help("shorten it"));
                0
            });
            self.layout.sections[index].fill = Some(pattern.to_be_bytes());
        }
        Ok(())
    }
}

/// The next address that shares no page with `end`, and whose offset in its page wastes at most
/// a common page of the file.
fn fresh_page(end: u64, options: &ElfOptions) -> u64 {
    let page = options.page_size();
    let end = align_up(
        end,
        if options.layout.separate_pages { page } else { options.common_page_size() },
    );
    if end.is_multiple_of(page) { end } else { end.wrapping_add(page) }
}
