//! Mach-O's names for symbols and sections.
//!
//! In a file, C's `open` is `_open`. Within the link it is `open`, as it is in bitcode, and a name
//! that has no underscore in the file starts with the byte 1, as it does in bitcode too.

use crate::arena::Arena;
use crate::input::{Family, InputSection};
use crate::section_flags::SectionFlags;
use crate::{Error, Result};
use object::macho;
use std::borrow::Cow;

const VERBATIM: u8 = 1;

/// What the link calls a symbol that has this name in a file.
pub fn from_file(name: &str) -> Cow<'_, str> {
    match name.strip_prefix('_') {
        Some(rest) if !rest.is_empty() => rest.into(),
        _ => format!("{}{name}", VERBATIM as char).into(),
    }
}

/// As [`from_file`]. `arena` keeps the few names that have no underscore.
pub fn borrowed_from_file<'a>(name: &'a [u8], arena: &'a Arena) -> &'a [u8] {
    match name {
        [b'_', rest @ ..] if !rest.is_empty() => rest,
        _ => arena.keep([&[VERBATIM], name].concat()),
    }
}

/// The two parts of a symbol's name in the file.
pub fn in_file(name: &[u8]) -> [&[u8]; 2] {
    match name {
        [VERBATIM, rest @ ..] => [b"", rest],
        _ => [b"_", name],
    }
}

/// Whether it is a label of the compiler's, which means nothing to a person.
pub fn is_temporary(name: &[u8]) -> bool {
    matches!(name, [VERBATIM, b'l' | b'L', ..]) || name.starts_with(b"\x01GCC_except_table")
}

/// What a descriptor's function is until dyld has set the image's thread-locals up.
pub const TLV_BOOTSTRAP: &str = "_tlv_bootstrap";

pub const COMPACT_UNWIND: &str = "__LD,__compact_unwind";
pub const THREAD_VARIABLES: &str = "__DATA,__thread_vars,thread_local_variables";

/// The section types that survive a link, by their names in the assembler's `.section`.
const TYPES: &[(&str, u32)] = &[
    ("zerofill", macho::S_ZEROFILL),
    ("cstring_literals", macho::S_CSTRING_LITERALS),
    ("4byte_literals", macho::S_4BYTE_LITERALS),
    ("8byte_literals", macho::S_8BYTE_LITERALS),
    ("16byte_literals", macho::S_16BYTE_LITERALS),
    ("literal_pointers", macho::S_LITERAL_POINTERS),
    ("non_lazy_symbol_pointers", macho::S_NON_LAZY_SYMBOL_POINTERS),
    ("symbol_stubs", macho::S_SYMBOL_STUBS),
    ("mod_init_funcs", macho::S_MOD_INIT_FUNC_POINTERS),
    ("mod_term_funcs", macho::S_MOD_TERM_FUNC_POINTERS),
    ("interposing", macho::S_INTERPOSING),
    ("thread_local_regular", macho::S_THREAD_LOCAL_REGULAR),
    ("thread_local_zerofill", macho::S_THREAD_LOCAL_ZEROFILL),
    ("thread_local_variables", macho::S_THREAD_LOCAL_VARIABLES),
];

/// The length of the fields that hold segments' and sections' names.
pub const LONGEST: usize = 16;

/// An output section, as `SEGMENT,SECTION[,TYPE[,ATTRIBUTE+...]]` gives it. That is what
/// `#[link_section]` holds, and what input sections are called within the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Specifier<'a> {
    pub segment: &'a str,
    pub section: &'a str,
    /// `S_*`.
    pub kind: u32,
    /// Whether it lives even if nothing refers to it.
    pub is_kept: bool,
}

impl<'a> Specifier<'a> {
    pub fn text(segment: &str, section: &str, kind: u32) -> String {
        let kind = TYPES.iter().find(|known| known.1 == kind).map_or("regular", |known| known.0);
        format!("{segment},{section},{kind}")
    }

    pub fn parse(text: &'a [u8]) -> Result<Self> {
        let bad = || {
            Error::new(format!("`{}` is no Mach-O section", String::from_utf8_lossy(text))).help(
                "write `SEGMENT,SECTION`, as in `__DATA,__mine`, with at most 16 characters in each",
            )
        };
        let mut parts = std::str::from_utf8(text).map_err(|_| bad())?.split(',').map(str::trim);
        let mut name = || parts.next().filter(|name| (1..=LONGEST).contains(&name.len()));
        let (segment, section) = name().zip(name()).ok_or_else(bad)?;
        let kind = match (parts.next(), section) {
            (None, "__mod_init_func") => macho::S_MOD_INIT_FUNC_POINTERS,
            (None, "__mod_term_func") => macho::S_MOD_TERM_FUNC_POINTERS,
            (None | Some("regular" | "coalesced"), _) => macho::S_REGULAR,
            (Some(kind), _) => TYPES.iter().find(|known| known.0 == kind).ok_or_else(bad)?.1,
        };
        let mut attributes = parts.next().unwrap_or_default().split('+').map(str::trim);
        let is_kept = attributes.any(|name| matches!(name, "no_dead_strip" | "live_support"))
            || matches!(
                kind,
                macho::S_MOD_INIT_FUNC_POINTERS
                    | macho::S_MOD_TERM_FUNC_POINTERS
                    | macho::S_INTERPOSING
            );
        Ok(Self { segment, section, kind, is_kept })
    }

    /// The specifier's text for a loaded section. Compiled code names only a family.
    pub fn of(section: &InputSection<'a>) -> &'a [u8] {
        match section.family {
            Family::Text | Family::ColdText | Family::LargeText => b"__TEXT,__text",
            Family::ReadOnly | Family::LargeReadOnly => b"__TEXT,__const",
            Family::LandingPads => b"__TEXT,__gcc_except_tab",
            Family::Frames => b"__TEXT,__eh_frame",
            Family::Relocated => b"__DATA,__const",
            Family::LargeZeros if section.flags.intersects(SectionFlags::ZEROS) => {
                b"__DATA,__bss,zerofill"
            }
            Family::Data | Family::LargeData | Family::LargeZeros => b"__DATA,__data",
            Family::Zeros => b"__DATA,__bss,zerofill",
            Family::ThreadData => b"__DATA,__thread_data,thread_local_regular",
            Family::ThreadZeros => b"__DATA,__thread_bss,thread_local_zerofill",
            Family::Constructors => b"__DATA,__mod_init_func",
            Family::Destructors => b"__DATA,__mod_term_func",
            Family::SmallReadOnly
            | Family::SmallData
            | Family::SmallZeros
            | Family::UnwindIndex
            | Family::UnwindRecords
            | Family::Other => section.name,
        }
    }
}

/// A symbol that the linker defines, at an edge of a part of the image.
#[derive(Clone, Copy)]
pub enum Boundary<'a> {
    Header,
    Segment { name: &'a str, is_end: bool },
    Section { segment: &'a str, name: &'a str, is_end: bool },
}

pub const EXECUTABLE_HEADER: &[u8] = b"_mh_execute_header";

impl<'a> Boundary<'a> {
    pub fn named(name: &'a [u8]) -> Option<Self> {
        let text = match name {
            EXECUTABLE_HEADER | b"_mh_dylib_header" | b"_mh_bundle_header" | b"__dso_handle" => {
                return Some(Self::Header);
            }
            [VERBATIM, rest @ ..] => std::str::from_utf8(rest).ok()?,
            _ => return None,
        };
        let (what, rest) = text.split_once('$')?;
        let (edge, name) = rest.split_once('$')?;
        let is_end = ["start", "end"].iter().position(|known| *known == edge)? == 1;
        let fits = |name: &str| (1..=LONGEST).contains(&name.len());
        match (what, name.split_once('$')) {
            ("segment", _) if fits(name) => Some(Self::Segment { name, is_end }),
            ("section", Some((segment, name))) if fits(segment) && fits(name) => {
                Some(Self::Section { segment, name, is_end })
            }
            _ => None,
        }
    }
}
