//! Reads an archive, and writes one in the format of GNU `ar` or of Apple's.

use crate::{Error, Result};
use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream,
};
use brine_platform::ImageFormat;
use object::read::archive::ArchiveFile;
use std::io::Cursor;

pub struct Member<'a> {
    pub name: String,
    pub bytes: &'a [u8],
}

impl Member<'_> {
    /// rustc starts an object's name with that of its crate's files: `NAME-HASH`.
    pub fn crate_stem(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

pub fn read(bytes: &[u8]) -> Result<Vec<Member<'_>>> {
    let members = ArchiveFile::parse(bytes)?.members().map(|member| {
        let member = member?;
        Ok(Member {
            name: String::from_utf8_lossy(member.name()).into(),
            bytes: member.data(bytes)?,
        })
    });
    members.collect()
}

/// In GNU's form, which keeps each member's bytes as they are and which brine reads for any target.
pub fn write(members: &[Member]) -> Result<Vec<u8>> {
    write_for(members, ImageFormat::Elf)
}

/// In the form that the linkers for `format` read, with an index. Times and owners are zero, so
/// that equal input gives equal bytes.
pub(crate) fn write_for(members: &[Member], format: ImageFormat) -> Result<Vec<u8>> {
    let kind = match format {
        ImageFormat::Elf => ArchiveKind::Gnu,
        ImageFormat::MachO => ArchiveKind::Darwin,
    };
    let members: Vec<_> = (members.iter())
        .map(|it| NewArchiveMember::new(it.bytes, &DEFAULT_OBJECT_READER, it.name.clone()))
        .collect();
    let (mut out, is_thin) = (Cursor::new(Vec::new()), false);
    write_archive_to_stream(&mut out, &members, kind, is_thin, None)
        .map_err(|cause| Error::new(format!("cannot write an archive: {cause}")))?;
    Ok(out.into_inner())
}

/// Either plain, or in the wrapper that Apple's targets use.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}
