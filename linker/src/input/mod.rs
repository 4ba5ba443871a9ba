//! Finding and reading inputs. ELF objects and in-memory objects take the one form defined here.

pub mod archive;
pub mod elf_object;
pub mod family;
pub mod memory;
mod raw;
pub mod search;
pub mod shared;

pub use family::Family;

use crate::error::demangle;
use crate::hashed::Hashed;
use crate::script::PatternId;
use crate::{Binding, Error, InputFile, Part, Relocation, Result, Visibility};
use object::{LittleEndian as Le, elf};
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
    pub rank: Rank,
    pub sections: Vec<InputSection<'a>>,
    pub symbols: Vec<InputSymbol<'a>>,
    pub comdats: Vec<Comdat<'a>>,
    /// Pairs of a section and another that lives only if it does (`SHF_LINK_ORDER`).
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
    /// `SHT_*`.
    pub kind: u32,
    /// `SHF_*`.
    pub flags: u32,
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

#[derive(Clone)]
pub enum Relocations<'a> {
    Elf(&'a [elf::Rela64<Le>]),
    Decoded(Cow<'a, [Relocation]>),
}

#[derive(Clone, Copy)]
pub struct InputSymbol<'a> {
    pub name: &'a [u8],
    pub place: SymbolPlace,
    /// The name's [`Hashed::hash`], unless the symbol is local.
    pub hash: u32,
    pub value: u64,
    pub size: u64,
    /// `STT_*`.
    pub kind: u8,
    pub binding: Binding,
    pub visibility: Visibility,
    /// Whether it is not local and its name holds an `@`.
    pub has_version: bool,
    /// `STB_GNU_UNIQUE`: weak within a link, and one for the whole process when it runs.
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

/// Limits that keep sums of sizes far from overflow.
const MOST_ALIGNMENT: u64 = 1 << 30;
const MOST_SIZE: u64 = 1 << 40;

pub fn name_hash(name: &[u8], binding: Binding) -> u32 {
    if binding == Binding::Local { 0 } else { Hashed::new(name).hash }
}

pub fn has_version(name: &[u8], binding: Binding) -> bool {
    binding != Binding::Local && memchr::memchr(b'@', name).is_some()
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
            symbol.place == SymbolPlace::Section(section)
                && symbol.value <= offset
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
    pub fn with_bytes(name: &'a [u8], flags: u32, align: u64, data: Vec<u8>) -> Self {
        let (kind, size, state) = (elf::SHT_PROGBITS, data.len() as u64, State::Live);
        let family = Family::of(name, kind, flags);
        Self { name, kind, flags, family, align, size, state, data: data.into(), ..Self::default() }
    }

    /// Space for a common or a copied symbol.
    pub fn bss(size: u64, align: u64, state: State) -> Self {
        let (kind, flags) = (elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE);
        let family = Family::Zeros;
        Self { name: b".bss", kind, flags, family, align, size, state, ..Self::default() }
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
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

    pub fn is_debug(&self) -> bool {
        !self.has(elf::SHF_ALLOC) && self.name.starts_with(b".debug")
    }
}

impl InputSymbol<'_> {
    pub const ZERO: Self = Self {
        name: b"",
        place: SymbolPlace::Absolute,
        hash: 0,
        value: 0,
        size: 0,
        kind: elf::STT_NOTYPE,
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
            || self.kind == elf::STT_SECTION
            || self.is_mapping())
    }

    /// Whether it is one of Arm's `$x` and `$d`, which mark where code and data begin.
    pub fn is_mapping(&self) -> bool {
        matches!(self.name, [b'$', b'x' | b'd'] | [b'$', b'x' | b'd', b'.', ..])
    }
}

impl Default for Relocations<'_> {
    fn default() -> Self {
        Self::Elf(&[])
    }
}

impl Relocations<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Elf(list) => list.len(),
            Self::Decoded(list) => list.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn get(&self, index: usize) -> Relocation {
        match self {
            Self::Elf(list) => {
                let rela = &list[index];
                Relocation {
                    offset: rela.r_offset.get(Le),
                    kind: rela.r_type(Le, false),
                    symbol: rela.r_sym(Le, false),
                    addend: rela.r_addend.get(Le),
                }
            }
            Self::Decoded(list) => list[index],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Relocation> {
        (0..self.len()).map(|index| self.get(index))
    }
}
