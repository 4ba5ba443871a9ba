//! What a shared library offers and what it asks for.

use crate::SymbolKind;
use crate::options::Loading;

pub struct SharedLibrary<'a> {
    /// What the loader is to look for.
    pub soname: Vec<u8>,
    /// The libraries that it needs in turn.
    pub dependencies: Vec<&'a [u8]>,
    pub as_needed: bool,
    pub definitions: Vec<SharedSymbol<'a>>,
    pub references: Vec<SharedReference<'a>>,
    pub loading: Loading,
    pub versions: LibraryVersions,
}

/// What an image records of the library that it was linked with, for the loader to check. They are
/// zero in a format that has only versions of symbols.
#[derive(Clone, Copy, Debug, Default)]
pub struct LibraryVersions {
    pub current: u32,
    pub compatibility: u32,
}

#[derive(Clone, Copy, Default)]
pub struct SharedSymbol<'a> {
    pub name: &'a [u8],
    pub version: Option<&'a [u8]>,
    /// Whether a reference without a version means this one.
    pub is_default: bool,
    pub kind: SymbolKind,
    pub address: u64,
    pub size: u64,
    pub align: u64,
    /// Whether the library keeps to its own definition, whatever the program does.
    pub is_protected: bool,
    pub is_read_only: bool,
}

pub struct SharedReference<'a> {
    pub name: &'a [u8],
    pub version: Option<&'a [u8]>,
    pub is_weak: bool,
}

impl SharedReference<'_> {
    /// Neither weak nor tied to another library's version, so the link may have to supply it.
    pub fn is_open(&self) -> bool {
        !self.is_weak && self.version.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedRef {
    pub library: u32,
    pub index: u32,
}
