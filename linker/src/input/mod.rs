//! The forms that inputs take, whatever their format, and the readers that all formats share.

pub mod archive;
pub mod family;
mod found;
pub mod memory;
pub mod raw;
mod relocations;
pub mod shared;

pub use family::Family;
pub use found::{FileKind, Found, not_an_object};
pub use relocations::{KindTable, Relocations};

use crate::error::demangle;
use crate::hashed::Hashed;
use crate::script::PatternId;
use crate::section_flags::SectionFlags;
use crate::{Binding, Error, InputFile, Part, Rebase, Relocation, Result, SymbolKind, Visibility};
use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SectionRef {
    pub object: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolRef {
    pub object: u32,
    pub index: u32,
}

/// A place in link order: the position on the link line, then that in the archive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rank {
    pub input: u32,
    pub member: u64,
}

pub struct InputObject<'a> {
    pub file: InputFile<'a>,
    /// As [`crate::Object::parts`].
    pub parts: &'a [Part],
    /// As [`crate::Object::rebases`].
    pub rebases: &'a [Rebase<'a>],
    pub rank: Rank,
    pub sections: Vec<InputSection<'a>>,
    pub symbols: Vec<InputSymbol<'a>>,
    pub comdats: Vec<Comdat<'a>>,
    /// Pairs of a section and another that lives only if it does.
    pub dependents: Vec<(u32, u32)>,
    pub embedded_bitcode: Option<&'a [u8]>,
}

/// Sections of which the link keeps one copy, whichever objects hold them.
pub struct Comdat<'a> {
    pub signature: &'a [u8],
    pub sections: Vec<u32>,
}

#[derive(Clone, Default)]
pub struct InputSection<'a> {
    pub name: &'a [u8],
    pub flags: SectionFlags,
    /// The file's flags that have no meaning in `flags`. Only its format reads them.
    pub other_flags: u32,
    /// The size of each piece, if it is mergeable.
    pub entry_size: u32,
    pub family: Family,
    pub state: State,
    /// The pattern of the linker script that places it.
    pub pattern: Option<PatternId>,
    pub align: u64,
    pub size: u64,
    /// Empty if the section is all zeros.
    pub data: Cow<'a, [u8]>,
    pub relocations: Relocations<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Never part of the output: metadata, stripped, or a repeated COMDAT.
    #[default]
    Discarded,
    /// Nothing is known to need it.
    Unreached,
    Live,
    /// Live, with its pieces moved to another section.
    Merged,
}

#[derive(Clone, Copy)]
pub struct InputSymbol<'a> {
    pub name: &'a [u8],
    pub place: SymbolPlace,
    /// The name's [`Hashed::hash`], unless the symbol is local.
    pub hash: u32,
    pub value: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    /// Whether it is not local and its name holds an `@`.
    pub has_version: bool,
    /// Whether it is weak within a link, and one for the whole process when it runs.
    pub is_unique: bool,
    /// Whether it is defined here, and yet the loader may bind references to another definition.
    pub is_preemptible: bool,
    /// Whether a version script or `--exclude-libs` has made it local to the image.
    pub is_localised: bool,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolPlace {
    Undefined,
    Section(u32),
    /// In a section that is [`State::Discarded`].
    Discarded,
    Absolute,
    /// A tentative definition, whose value is its alignment.
    Common,
    /// Defined by a shared library.
    Imported,
    /// An address that only the layout knows, such as `__start_NAME`.
    Boundary,
    /// A value that a script computes: an address that moves with the image, or a number. With
    /// `None`, the layout decides which.
    Assigned {
        moves: Option<bool>,
    },
}

/// What a reference to a symbol means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Itself,
    /// During resolution: whichever definition wins this entry of the table of globals.
    Global(u32),
    Other(SymbolRef),
}

/// A symbol that a bitcode file defines or uses. Internal ones are left out.
#[derive(Clone, Copy, Debug)]
pub struct BitcodeSymbol<'a> {
    pub name: &'a str,
    pub defined: bool,
    pub weak: bool,
    pub visibility: Visibility,
}

impl BitcodeSymbol<'_> {
    pub(crate) fn has_version(&self) -> bool {
        memchr::memchr(b'@', self.name.as_bytes()).is_some()
    }
}

/// Limits that keep sums of sizes far from overflow.
const MOST_ALIGNMENT: u64 = 1 << 30;
const MOST_SIZE: u64 = 1 << 40;

pub fn name_hash(name: &[u8], binding: Binding) -> u32 {
    if binding == Binding::Local { 0 } else { Hashed::new(name).hash }
}

pub fn has_version(name: &[u8], binding: Binding) -> bool {
    binding != Binding::Local && memchr::memchr(b'@', name).is_some()
}

/// `name@@VERSION` defines plain `name`.
pub fn without_default_version(name: &[u8]) -> &[u8] {
    if memchr::memchr(b'@', name).is_none() {
        return name;
    }
    name.windows(2).position(|pair| pair == b"@@").map_or(name, |at| &name[..at])
}

pub fn check_extent(name: &[u8], size: u64, align: u64) -> Result<()> {
    if align.is_power_of_two() && align <= MOST_ALIGNMENT && size <= MOST_SIZE {
        return Ok(());
    }
    let name = String::from_utf8_lossy(name);
    Err(Error::damaged(format!("`{name}` has size {size} and alignment {align}")))
}

impl<'a> InputObject<'a> {
    pub fn new(file: InputFile<'a>, rank: Rank) -> Self {
        Self {
            file,
            parts: &[],
            rebases: &[],
            rank,
            sections: Vec::new(),
            symbols: Vec::new(),
            comdats: Vec::new(),
            dependents: Vec::new(),
            embedded_bitcode: None,
        }
    }

    /// Keeps symbols from pointing into discarded sections.
    pub fn forget_discarded(&mut self) {
        for symbol in &mut self.symbols {
            if let SymbolPlace::Section(index) = symbol.place
                && self.sections[index as usize].state == State::Discarded
            {
                symbol.place = SymbolPlace::Discarded;
            }
        }
    }

    /// For messages: the function or datum at `offset`, else the section, and then the object.
    pub fn describe(&self, section: u32, offset: u64) -> String {
        let before = self.symbols.iter().filter(|symbol| {
            // A Thumb function's value is one more than its offset.
            symbol.place == SymbolPlace::Section(section)
                && symbol.value <= offset | u64::from(symbol.kind == SymbolKind::Function)
                && symbol.is_named()
        });
        let name = match before.max_by_key(|symbol| symbol.value) {
            Some(symbol) => symbol.name,
            None => self.sections[section as usize].name,
        };
        format!("`{}` in {}", demangle(name), self.origin(section))
    }

    pub fn part(&self, section: u32) -> Option<&'a Part> {
        self.parts[..self.parts.partition_point(|part| part.first_section <= section)].last()
    }

    /// For messages: the crate or the file that a section comes from.
    pub fn origin(&self, section: u32) -> String {
        self.part(section).map_or_else(|| self.to_string(), |part| part.name.clone())
    }
}

impl fmt::Display for InputObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(f)
    }
}

impl<'a> InputSection<'a> {
    /// A live section of the linker's own making.
    pub fn with_bytes(name: &'a [u8], flags: SectionFlags, align: u64, data: Vec<u8>) -> Self {
        let (size, state) = (data.len() as u64, State::Live);
        let family = Family::of(name, flags);
        Self { name, flags, family, align, size, state, data: data.into(), ..Self::default() }
    }

    /// Space for a common or a copied symbol.
    pub fn bss(size: u64, align: u64, state: State) -> Self {
        let flags = SectionFlags::LOADED_DATA | SectionFlags::ZEROS;
        let family = Family::Zeros;
        Self { name: b".bss", flags, family, align, size, state, ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Live | State::Merged)
    }

    pub fn is_frames(&self) -> bool {
        self.family == Family::Frames && self.state != State::Discarded
    }

    pub fn output_name(&self) -> &'a [u8] {
        self.family.output_name().unwrap_or(self.name)
    }

    /// Whether `__start_` and `__stop_` symbols can name it.
    pub fn can_have_boundaries(&self) -> bool {
        self.family == Family::Other && !self.name.starts_with(b".")
    }

    /// What a debug section holds for the address of discarded code: zero, or one where a pair of
    /// zeros would end a list.
    pub fn tombstone(&self) -> u64 {
        matches!(self.name, b".debug_loc" | b".debug_ranges").into()
    }

    /// `.ctors` and `.dtors` join `.init_array` and `.fini_array`, which run in the opposite order.
    pub fn reverse_old_constructors(&mut self) {
        let is_list = matches!(self.family, Family::Constructors | Family::Destructors);
        if !(is_list && matches!(self.name.get(..6), Some(b".ctors" | b".dtors"))) {
            return;
        }
        if self.relocations.is_empty() {
            // Only the end markers of an old start file, which must not be called.
            self.size = 0;
            self.data = Default::default();
        }
        let mirrored = self.relocations.iter().map(|relocation| Relocation {
            offset: self
                .size
                .wrapping_sub(relocation.kind.field.size())
                .wrapping_sub(relocation.offset),
            ..relocation
        });
        self.relocations = Relocations::Decoded(mirrored.collect());
    }

    pub fn is_debug(&self) -> bool {
        !self.flags.is_loaded() && self.name.starts_with(b".debug")
    }
}

impl InputSymbol<'_> {
    pub const ZERO: Self = Self {
        name: b"",
        place: SymbolPlace::Absolute,
        hash: 0,
        value: 0,
        size: 0,
        kind: SymbolKind::Unknown,
        binding: Binding::Local,
        visibility: Visibility::Default,
        has_version: false,
        is_unique: false,
        is_preemptible: false,
        is_localised: false,
        target: Target::Itself,
    };

    pub fn is_weak(&self) -> bool {
        self.binding == Binding::Weak && !self.is_unique
    }

    /// Whether its name means something to a person.
    pub fn is_named(&self) -> bool {
        !(self.name.is_empty()
            || self.name.starts_with(b".L")
            || self.kind == SymbolKind::Section
            || self.is_mapping())
    }

    /// Whether it is one of `$x`, `$a`, `$t` and `$d`, which mark where code and data begin. RISC-V's
    /// `$x` may go on with a list of extensions.
    pub fn is_mapping(&self) -> bool {
        matches!(self.name, [b'$', b'x' | b'a' | b't' | b'd', rest @ ..] if matches!(rest, [] | [b'.', ..] | [b'r', b'v', ..]))
    }
}
