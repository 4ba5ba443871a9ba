//! Reads archives. With an index, no member is touched until it is wanted.

use crate::files::read;
use crate::hashed::Hashed;
use crate::{Error, Files, InputFile, Result};
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};
use std::path::{Path, PathBuf};

pub struct Archive<'a> {
    path: PathBuf,
    bytes: &'a [u8],
    parsed: ArchiveFile<'a>,
    /// All object members, if the index is not used. A member's key is its position here, and
    /// otherwise its offset in the file.
    listed: Option<Vec<ArchiveMember<'a>>>,
}

/// The names that members define, each with the member's key.
pub type Index<'a> = Vec<(Hashed<'a>, u64)>;

impl<'a> Archive<'a> {
    /// Returns the index too, if `indexed` and there is one. `in_link` says what the link calls
    /// each of its names.
    pub fn read(
        file: &InputFile<'a>,
        indexed: bool,
        in_link: impl Fn(&'a [u8]) -> &'a [u8],
    ) -> Result<(Self, Option<Index<'a>>)> {
        let parsed = ArchiveFile::parse(file.bytes)?;
        let mut archive = Self { path: file.path.clone(), bytes: file.bytes, parsed, listed: None };
        if indexed && let Some(symbols) = parsed.symbols()? {
            let entries = symbols.map(|symbol| {
                let symbol = symbol?;
                Ok((Hashed::new(in_link(symbol.name())), symbol.offset().0))
            });
            return Ok((archive, Some(entries.collect::<Result<_>>()?)));
        }
        let mut members = parsed.members().collect::<object::read::Result<Vec<_>>>()?;
        members.retain(|member| !member.name().starts_with(b"lib.rmeta"));
        archive.listed = Some(members);
        Ok((archive, None))
    }

    /// The keys of all members of an archive that was read without its index.
    pub fn keys(&self) -> std::ops::Range<u64> {
        0..self.listed.as_ref().map_or(0, Vec::len) as u64
    }

    /// The keys of all members, even of those that the index does not name.
    pub fn all_keys(&self) -> Result<Vec<u64>> {
        if self.listed.is_some() {
            return Ok(self.keys().collect());
        }
        let mut keys = Vec::new();
        for member in self.parsed.members() {
            let member = member.map_err(|error| Error::from(error).at(self.path.display()))?;
            let address = member.header().map(|header| std::ptr::from_ref(header).addr());
            keys.extend(address.map(|address| (address - self.bytes.as_ptr().addr()) as u64));
        }
        Ok(keys)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn member(&self, key: u64, files: &'a dyn Files) -> Result<InputFile<'a>> {
        let damaged = |error| Error::from(error).at(self.path.display());
        let found;
        let member = match &self.listed {
            Some(members) => &members[key as usize],
            None => {
                found = self.parsed.member(ArchiveOffset(key)).map_err(damaged)?;
                &found
            }
        };
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let bytes = if member.is_thin() {
            read(files, &self.path.with_file_name(&name))?
        } else {
            member.data(self.bytes).map_err(damaged)?
        };
        Ok(InputFile { path: self.path.clone(), member: Some(name), bytes })
    }
}
