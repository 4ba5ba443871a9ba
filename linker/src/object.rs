//! An object file held in memory, as the compiler hands it over.

use brine_platform::relocation::RelocationKind;
use brine_platform::relocation::arm::PREL31;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Object<'a> {
    /// How errors name it, such as "crate `regex`".
    pub name: String,
    /// In ascending order.
    pub parts: Vec<Part>,
    pub sections: Vec<Section<'a>>,
    /// In any order, with no null entry.
    pub symbols: Vec<Symbol<'a>>,
    /// The sections that assembly text has put into COMDAT groups, of which no two have the same
    /// signature. Their symbols are weak.
    pub group_members: Vec<GroupMember>,
    /// In the order of their sections. Only for a link that [takes them](crate::Link::takes_joined_sections).
    pub rebases: Vec<Rebase<'a>>,
    /// Present if the link is to report its use of the stack.
    pub stack_frames: Option<crate::StackFrames>,
}

/// Many relocations of a section that is not loaded, in a sixth of the room: each adds one symbol's
/// address to the number that its field holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rebase<'a> {
    pub section: u32,
    pub symbol: u32,
    /// Whether the fields have 64 bits, and not 32.
    pub is_wide: bool,
    /// Where they are in the section, as little-endian numbers of 32 bits.
    #[serde(borrow, with = "serde_bytes")]
    pub offsets: Cow<'a, [u8]>,
}

#[derive(Clone, Debug)]
pub struct GroupMember {
    /// An index into [`Object::sections`].
    pub section: u32,
    pub signature: String,
    /// Whether its name may make it part of a table, such as `.init_array`, in which a second copy
    /// would show although no symbol leads there.
    pub is_in_table: bool,
}

/// Where a run of an object's sections comes from.
#[derive(Clone, Debug)]
pub struct Part {
    pub first_section: u32,
    /// How errors name it.
    pub name: String,
    /// An index into [`crate::Link::bitcode_files`], for scripts that place sections by file.
    pub bitcode_file: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Section<'a> {
    /// `.text.NAME` joins the code, `.rodata.NAME` the constants and so on, whatever the format
    /// calls those. Names need not be unique, and a plain `.text` does as well, unless a script
    /// asks for more. `.eh_frame`, `.init_array*` and `.debug_*` have their usual meaning, as do
    /// `.ARM.exidx`, of which each code section has its own, and `.ARM.attributes`.
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub kind: SectionKind,
    /// In bytes, a power of two.
    pub align: u64,
    #[serde(borrow)]
    pub contents: Contents<'a>,
    /// Keeps the section even if nothing refers to it (`#[used]`).
    pub retain: bool,
    /// In any order.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SectionKind {
    Code,
    /// What assembly text asks for with `"awx"`, or with `"ax"` under a name such as `.data.NAME`.
    WritableCode,
    /// Never written, not even by the loader: also `.eh_frame` and `.gcc_except_table`.
    ReadOnly,
    /// Read-only constants of this many bytes each, without relocations. Equal ones are merged.
    Constants(u8),
    /// Writable, if only by the loader: `.data`, `.bss`, `.data.rel.ro`, `.init_array`.
    Data,
    /// `.tdata` and `.tbss`.
    ThreadLocal,
    /// Not loaded: `.debug_info` and the like.
    Debug,
    /// Not loaded, and made of NUL-terminated strings, of which equal ones are merged.
    DebugStrings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Contents<'a> {
    Bytes(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>),
    /// This many zero bytes.
    Zeros(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into [`Object::symbols`].
    pub symbol: u32,
    pub addend: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symbol<'a> {
    /// A local symbol with an empty name serves relocations and stays out of the symbol table.
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub value: SymbolValue,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

/// Ordered from the least restrictive to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Default,
    Protected,
    Hidden,
}

/// Where references disagree about a symbol that nothing defines, the last of these holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SymbolKind {
    #[default]
    Unknown,
    Data,
    Function,
    /// Stands for its whole section: in merged sections, the addend chooses the string.
    Section,
    /// Names the source file of the local symbols that follow.
    File,
    ThreadLocal,
    /// An indirect function, which returns the address to use.
    Resolver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SymbolValue {
    Undefined,
    /// `section` is an index into [`Object::sections`].
    Section {
        section: u32,
        offset: u64,
    },
    Absolute(u64),
}

/// Sections of which a link keeps the first copy that has this signature.
pub struct Group {
    pub signature: String,
    pub sections: Vec<u32>,
}

impl Object<'_> {
    /// In the order of their signatures.
    pub(crate) fn groups(&self) -> BTreeMap<&str, Vec<&GroupMember>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for member in &self.group_members {
            groups.entry(&*member.signature).or_default().push(member);
        }
        groups
    }

    /// Copies whatever the object borrows.
    pub(crate) fn into_owned(self) -> Object<'static> {
        let sections = self.sections.into_iter().map(|section| Section {
            name: section.name.into_owned().into(),
            contents: match section.contents {
                Contents::Bytes(bytes) => Contents::Bytes(bytes.into_owned().into()),
                Contents::Zeros(size) => Contents::Zeros(size),
            },
            ..section
        });
        let symbols = self.symbols.into_iter();
        let symbols = symbols.map(|it| Symbol { name: it.name.into_owned().into(), ..it });
        let rebases = self.rebases.into_iter();
        let rebases = rebases.map(|it| Rebase { offsets: it.offsets.into_owned().into(), ..it });
        let (sections, symbols) = (sections.collect(), symbols.collect());
        Object { sections, symbols, rebases: rebases.collect(), ..self }
    }

    /// If `section` is an `.ARM.exidx`: the code that its first entry describes.
    pub(crate) fn code_indexed_by(&self, section: &Section<'_>) -> Option<u32> {
        if !section.name.starts_with(".ARM.exidx") {
            return None;
        }
        let first = section.relocations.iter().find(|it| it.kind == PREL31 && it.offset == 0)?;
        match self.symbols.get(first.symbol as usize)?.value {
            SymbolValue::Section { section, .. } => Some(section),
            _ => None,
        }
    }
}

impl Symbol<'_> {
    /// A local symbol that serves relocations and stays out of the symbol table.
    pub(crate) fn nameless(value: SymbolValue) -> Self {
        let (binding, visibility, kind) =
            (Binding::Local, Visibility::Default, SymbolKind::Unknown);
        Self { name: "".into(), binding, visibility, kind, value, size: 0 }
    }
}
