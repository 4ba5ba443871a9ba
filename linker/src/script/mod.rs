//! The languages that share `ld`'s script syntax: linker scripts, version scripts and dynamic lists.
//!
//! All the linker scripts of a link, and its `--defsym` options, add up to one [`Script`]. Where
//! GNU ld and lld give a script different meanings, lld's holds, since that is what rustc runs.

pub mod expression;
pub mod glob;
mod parse;
mod pattern;
mod tokens;
pub mod versions;

pub use parse::Includes;
pub use pattern::{Pattern, PatternId, SortKey};
pub use tokens::Location;

use crate::{Error, OutputFormat, Result};
use expression::Expression;
use pattern::Class;
use tokens::Tokens;

#[derive(Default)]
pub struct Script<'a> {
    pub entry: Option<&'a str>,
    pub format: Option<OutputFormat>,
    pub memories: Vec<Memory<'a>>,
    /// The region at whose bottom `--flip-stack` puts the stack.
    pub flipped_memory: Option<usize>,
    /// `REGION_ALIAS`: a name, and the name that it stands for.
    aliases: Vec<(&'a str, &'a str)>,
    pub segments: Vec<SegmentRule<'a>>,
    /// Whether `SECTIONS` replaces the standard layout.
    pub has_sections: bool,
    /// In the order in which they take effect.
    pub commands: Vec<Command<'a>>,
    /// The sections of `OVERWRITE_SECTIONS`, until they join `commands`.
    replacements: Vec<SectionRule<'a>>,
    classes: Vec<Class<'a>>,
    /// The patterns, in the order in which they choose.
    pub priority: Vec<PatternId>,
    pub bans: Vec<CrossReferenceBan<'a>>,
    /// Those between `DATA_SEGMENT_ALIGN` and `DATA_SEGMENT_RELRO_END`, if the script has that.
    pub protected_sections: Option<Vec<&'a str>>,
    /// The contents of each `VERSION { ... }`, with a name for messages.
    pub version_scripts: Vec<(std::path::PathBuf, &'a [u8])>,
    pub warnings: Vec<Error>,
    /// In the order of writing, as are `patterns`.
    pub assignments: Vec<Assignment<'a>>,
    pub patterns: Vec<Pattern<'a>>,
    /// The symbols of `EXTERN`, and those that expressions outside `assignments` read.
    pub roots: Vec<&'a str>,
    /// The symbols that `DEFINED` asks about.
    pub tested_symbols: Vec<&'a str>,
    /// The output sections that expressions ask about, which stay even if empty.
    pub measured_sections: Vec<&'a str>,
}

/// A region of `MEMORY`.
pub struct Memory<'a> {
    pub name: &'a str,
    /// Letters such as `rx` or `!w`.
    pub attributes: &'a str,
    pub origin: Expression<'a>,
    pub length: Expression<'a>,
    pub location: Location,
}

/// An entry of `PHDRS`.
pub struct SegmentRule<'a> {
    pub name: &'a str,
    /// `PT_*`.
    pub kind: u32,
    /// `FILEHDR` or `PHDRS`.
    pub has_headers: bool,
    pub flags: Option<Expression<'a>>,
    pub load_address: Option<Expression<'a>>,
    pub location: Location,
}

pub enum Command<'a> {
    Statement(Statement<'a>),
    Section(Box<SectionRule<'a>>),
}

/// `NOCROSSREFS`: sections that must not refer to each other.
pub struct CrossReferenceBan<'a> {
    pub sections: Vec<&'a str>,
    /// `NOCROSSREFS_TO`
    pub only_to_first: bool,
    pub location: Location,
}

pub struct Statement<'a> {
    pub action: Action<'a>,
    pub location: Location,
}

pub enum Action<'a> {
    /// An index into [`Script::assignments`].
    Assign(usize),
    SetDot(Expression<'a>),
    Assert(Expression<'a>),
    /// Within a section: the input sections that a pattern takes.
    Inputs(PatternId),
    /// Within a section: a number of this many bytes.
    Data(u8, Expression<'a>),
}

pub struct Assignment<'a> {
    pub name: &'a str,
    pub value: Expression<'a>,
    pub reads: Vec<&'a str>,
    pub when: When,
    pub is_hidden: bool,
    pub location: Location,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Always,
    /// `x = DEFINED(x) ? x : value`
    Undefined,
    /// `PROVIDE`
    UndefinedAndUsed,
}

/// The description of an output section.
pub struct SectionRule<'a> {
    pub name: &'a str,
    pub kind: SectionType,
    pub position: Position<'a>,
    /// `ONLY_IF_RW` or `ONLY_IF_RO`: whether some input must be writable, or none may be.
    pub only_if_writable: Option<bool>,
    /// Whether it shares its addresses with the other sections of an `OVERLAY`.
    pub is_in_overlay: bool,
    pub address: Option<Expression<'a>>,
    pub load_address: Option<Expression<'a>>,
    pub align: Option<Expression<'a>>,
    /// `SUBALIGN`, which replaces the inputs' own alignments.
    pub input_align: Option<Expression<'a>>,
    pub statements: Vec<Statement<'a>>,
    pub memory: Option<&'a str>,
    pub load_memory: Option<&'a str>,
    pub segments: Vec<&'a str>,
    pub fill: Option<Expression<'a>>,
    pub location: Location,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SectionType {
    Plain,
    /// `NOLOAD`: it has addresses, and no bytes in the file.
    NoLoad,
    /// `INFO`: it has bytes in the file, and takes no memory.
    Info,
    ReadOnly,
    /// `TYPE=`, with an `SHT_*`.
    Given(u32),
    /// `/DISCARD/`, or a description that does not apply.
    Discard,
}

/// Where an output section goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position<'a> {
    /// Where its command stands.
    InOrder,
    /// Where it would go if the script did not mention it.
    AsOrphan,
    /// `INSERT BEFORE` or `AFTER` the section of this name.
    Before(&'a str),
    After(&'a str),
}

impl<'a> Script<'a> {
    /// Carries out `OVERWRITE_SECTIONS` and `INSERT`, once every script is read.
    pub fn finish(&mut self, usual_order: Option<SortKey>) {
        self.rank_patterns(usual_order);
        for mut rule in std::mem::take(&mut self.replacements) {
            match self.commands.iter_mut().find_map(|command| command.describing(rule.name)) {
                Some(old) => {
                    rule.position = old.position;
                    self.priority.retain(|&id| old.patterns().all(|own| own != id));
                    *old = rule;
                }
                None => self.commands.push(Command::Section(Box::new(rule))),
            }
        }

        // Sections whose anchor the scripts do not place wait at the end, for the layout.
        let is_inserted = |command: &mut Command<'_>| matches!(command, Command::Section(rule) if rule.position.anchor().is_some());
        let inserted: Vec<_> = self.commands.extract_if(.., is_inserted).collect();
        for command in inserted {
            let Command::Section(mut rule) = command else { unreachable!("only sections move") };
            let is_anchor = |command: &Command<'_>| {
                matches!(command, Command::Section(other)
                    if Some(other.name) == rule.position.anchor() && other.position == Position::InOrder)
            };
            let mut index = self.commands.len();
            if let Some(anchor) = self.commands.iter().position(is_anchor) {
                index = anchor + usize::from(matches!(rule.position, Position::After(_)));
                rule.position = Position::InOrder;
            }
            self.commands.insert(index, Command::Section(rule));
        }
    }

    /// Defines `name` as a plain number, as `--just-symbols` does.
    pub fn add_number(&mut self, name: &'a str, value: u64, file: &std::path::Path) {
        let location = Tokens::of_file("", file.display()).location();
        let action = Action::Assign(self.assignments.len());
        self.commands.push(Command::Statement(Statement { action, location: location.clone() }));
        let (value, reads, when) = (Expression::Number(value), Vec::new(), When::Undefined);
        self.assignments.push(Assignment { name, value, reads, when, is_hidden: false, location });
    }

    /// Gives `name` this value, whatever the scripts assign to it.
    fn overrule(&mut self, name: &'a str, value: &Expression<'a>, location: &Location) {
        let action = Action::Assign(self.assignments.len());
        self.commands.push(Command::Statement(Statement { action, location: location.clone() }));
        let (reads, when, location) = (Vec::new(), When::Always, location.clone());
        let (value, is_hidden) = (value.clone(), false);
        for other in self.assignments.iter_mut().filter(|other| other.name == name) {
            other.value = value.clone();
        }
        self.assignments.push(Assignment { name, value, reads, when, is_hidden, location });
    }

    /// `--flip-stack`: the stack runs from wherever the layout moves the region `RAM` down to where
    /// that starts now.
    pub fn flip_stack(&mut self) -> Result<()> {
        let location = Tokens::of_file("", "flip-link").location();
        let ram = self.memory("RAM", &location)?;
        self.overrule("_stack_start", &Expression::Origin("RAM"), &location);
        self.overrule("_stack_end", &self.memories[ram].origin.clone(), &location);
        self.flipped_memory = Some(ram);
        Ok(())
    }

    pub fn rule(&self, command: usize) -> Option<&SectionRule<'a>> {
        match &self.commands[command] {
            Command::Section(rule) => Some(rule),
            Command::Statement(_) => None,
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = &SectionRule<'a>> {
        (0..self.commands.len()).filter_map(|command| self.rule(command))
    }

    pub fn pattern(&self, id: PatternId) -> &Pattern<'a> {
        &self.patterns[id.0 as usize]
    }

    pub fn discards(&self, pattern: Option<PatternId>) -> bool {
        pattern.is_some_and(|id| self.pattern(id).discards)
    }

    /// The index of the region that a name or an alias means.
    pub fn memory(&self, mut name: &'a str, location: &Location) -> Result<usize> {
        for _ in 0..=self.aliases.len() {
            if let Some(index) = self.memories.iter().position(|memory| memory.name == name) {
                return Ok(index);
            }
            name = self.aliases.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        }
        let known = self.memories.iter().map(|memory| memory.name);
        Err(undeclared(location, "memory region", name, "MEMORY", known))
    }

    pub fn segment(&self, name: &str, location: &Location) -> Result<usize> {
        let known = self.segments.iter().map(|segment| segment.name);
        let position = known.clone().position(|known| known == name);
        position.ok_or_else(|| undeclared(location, "segment", name, "PHDRS", known))
    }
}

fn undeclared<'n>(
    location: &Location,
    what: &str,
    name: &str,
    command: &str,
    known: impl Iterator<Item = &'n str>,
) -> Error {
    let known: Vec<_> = known.collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    location
        .error(format!("there is no {what} `{name}`"))
        .help(format!("declare it in `{command}`; the scripts declare {known}"))
}

impl SectionRule<'_> {
    pub fn patterns(&self) -> impl Iterator<Item = PatternId> {
        self.statements.iter().filter_map(|statement| match statement.action {
            Action::Inputs(pattern) => Some(pattern),
            _ => None,
        })
    }
}

impl<'a> Command<'a> {
    fn describing(&mut self, name: &str) -> Option<&mut SectionRule<'a>> {
        match self {
            Self::Section(rule) if rule.name == name => Some(rule),
            _ => None,
        }
    }
}

impl<'a> Position<'a> {
    pub fn anchor(self) -> Option<&'a str> {
        match self {
            Self::Before(anchor) | Self::After(anchor) => Some(anchor),
            Self::InOrder | Self::AsOrphan => None,
        }
    }
}

impl Memory<'_> {
    /// Whether the attributes invite a section that names no region.
    pub fn accepts(&self, is_writable: bool, is_code: bool, is_in_file: bool) -> bool {
        let has = |letter: char| match letter.to_ascii_lowercase() {
            'r' => !is_writable,
            'w' => is_writable,
            'x' => is_code,
            'i' | 'l' => is_in_file,
            other => other == 'a',
        };
        let (wanted, refused) = self.attributes.split_once('!').unwrap_or((self.attributes, ""));
        !refused.chars().any(has) && (wanted.chars().any(has) || self.attributes.starts_with('!'))
    }
}
