//! The languages that share `ld`'s script syntax: linker scripts, version scripts and dynamic lists.
//!
//! All the linker scripts of a link, and its `--defsym` options, add up to one [`Script`]. Where
//! GNU ld and lld give a script different meanings, lld's holds, since that is what rustc runs.

pub mod expression;
pub mod glob;
mod parse;
mod tokens;
pub mod versions;

pub use parse::Includes;
pub use tokens::Location;

use crate::{Error, InputFile, OutputFormat, Result};
use expression::Expression;

#[derive(Default)]
pub struct Script<'a> {
    pub entry: Option<&'a str>,
    pub format: Option<OutputFormat>,
    pub memories: Vec<Memory<'a>>,
    /// `REGION_ALIAS`: a name, and the name that it stands for.
    aliases: Vec<(&'a str, &'a str)>,
    pub segments: Vec<SegmentRule<'a>>,
    /// Whether `SECTIONS` replaces the standard layout.
    pub has_sections: bool,
    /// In the order in which they take effect.
    pub commands: Vec<Command<'a>>,
    insertions: Vec<Insertion<'a>>,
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

/// `SECTIONS { ... } INSERT AFTER anchor`.
struct Insertion<'a> {
    commands: Vec<Command<'a>>,
    anchor: &'a str,
    is_after: bool,
    location: Location,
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
    /// `/DISCARD/`
    Discard,
}

/// An index into [`Script::patterns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PatternId(pub u32);

/// Input sections that are placed together: in link order, unless they are sorted.
pub struct Pattern<'a> {
    pub file: &'a str,
    pub sections: Vec<SectionGlob<'a>>,
    /// The most significant first.
    pub order: Vec<SortKey>,
    pub keeps: bool,
    pub discards: bool,
}

pub struct SectionGlob<'a> {
    pub name: &'a str,
    pub excluded_files: Vec<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SortKey {
    File,
    Name,
    Alignment,
    InitPriority,
}

impl<'a> Script<'a> {
    /// Carries out the `INSERT` commands, once every script is read.
    pub fn finish(&mut self) -> Result<()> {
        for Insertion { commands, anchor, is_after, location } in self.insertions.drain(..) {
            let is_anchor = |c: &Command| matches!(c, Command::Section(s) if s.name == anchor);
            let position = self.commands.iter().position(is_anchor).ok_or_else(|| {
                location
                    .error(format!("`INSERT` needs a section `{anchor}` in another `SECTIONS`"))
                    .help("brine cannot insert into its standard layout; describe the whole layout")
            })?;
            let position = position + usize::from(is_after);
            self.commands.splice(position..position, commands);
        }
        Ok(())
    }

    pub fn rule(&self, command: usize) -> Option<&SectionRule<'a>> {
        match &self.commands[command] {
            Command::Section(rule) => Some(rule),
            Command::Statement(_) => None,
        }
    }

    pub fn pattern(&self, id: PatternId) -> &Pattern<'a> {
        &self.patterns[id.0 as usize]
    }

    pub fn discards(&self, pattern: Option<PatternId>) -> bool {
        pattern.is_some_and(|id| self.pattern(id).discards)
    }

    /// The patterns, in the order in which they choose.
    pub fn patterns_by_priority(&self) -> Vec<PatternId> {
        let rules = (0..self.commands.len()).filter_map(|command| self.rule(command));
        rules.flat_map(SectionRule::patterns).collect()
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

impl Pattern<'_> {
    pub fn matches(&self, file: &InputFile<'_>, section: &[u8]) -> bool {
        let takes = |glob: &SectionGlob<'_>| {
            glob::matches(glob.name.as_bytes(), section)
                && !glob.excluded_files.iter().any(|excluded| matches_file(excluded, file))
        };
        self.sections.iter().any(takes) && matches_file(self.file, file)
    }
}

/// A pattern is tried on a path, on a member's name, and on `archive:member`.
fn matches_file(pattern: &str, file: &InputFile<'_>) -> bool {
    let matches = |pattern: &str, name: &[u8]| glob::matches(pattern.as_bytes(), name);
    let path = file.path.as_os_str().as_encoded_bytes();
    match (pattern.split_once(':'), &file.member) {
        (None, None) => matches(pattern, path),
        (None, Some(member)) => matches(pattern, member.as_bytes()) || matches(pattern, path),
        (Some((archive, object)), None) => archive.is_empty() && matches(object, path),
        (Some((archive, object)), Some(member)) => {
            matches(archive, path) && (object.is_empty() || matches(object, member.as_bytes()))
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
