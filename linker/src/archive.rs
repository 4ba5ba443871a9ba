//! Reads an archive, and writes one in the format of GNU `ar` or of Apple's.

use crate::{Error, Result};
use brine_platform::ImageFormat;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_BYTES: usize = 60;

pub struct Member<'a> {
    pub name: String,
    pub bytes: &'a [u8],
}

impl Member<'_> {
    /// rustc starts an object's name with that of its crate's files: `NAME-HASH`.
    pub fn crate_stem(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// The names by which a linker finds the member. Bitcode has none.
    fn definitions(&self) -> Vec<&[u8]> {
        let Ok(file) = object::File::parse(self.bytes) else { return Vec::new() };
        let defined = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        defined.filter_map(|symbol| symbol.name_bytes().ok()).collect()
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

/// In the form that the linkers for `format` read.
pub(crate) fn write_for(members: &[Member], format: ImageFormat) -> Result<Vec<u8>> {
    match format {
        ImageFormat::Elf => write_gnu(members),
        ImageFormat::MachO => write_bsd(members),
    }
}

/// The index of symbols comes first, then the table of the members' names, then the members.
fn write_gnu(members: &[Member]) -> Result<Vec<u8>> {
    let definitions: Vec<_> = members.iter().map(Member::definitions).collect();
    let symbols: Vec<&[u8]> = definitions.concat();
    let symbol_names: Vec<u8> =
        symbols.iter().flat_map(|name| [*name, b"\0"]).flatten().copied().collect();
    let member_names: String = members.iter().map(|member| format!("{}/\n", member.name)).collect();

    let extent = |size: usize| HEADER_BYTES + size.next_multiple_of(2);
    let word = |number| narrow(number).map(u32::to_be_bytes);
    let index_size = 4 * (1 + symbols.len()) + symbol_names.len();
    let mut offset = MAGIC.len() + extent(index_size) + extent(member_names.len());
    let mut index = word(symbols.len())?.to_vec();
    for (member, defined) in members.iter().zip(&definitions) {
        index.extend(word(offset)?.repeat(defined.len()));
        offset += extent(member.bytes.len());
    }
    index.extend(symbol_names);

    let mut archive = Vec::with_capacity(offset);
    archive.extend(MAGIC);
    append(&mut archive, "/", &index);
    append(&mut archive, "//", member_names.as_bytes());
    let mut name_offset = 0;
    for member in members {
        append(&mut archive, &format!("/{name_offset}"), member.bytes);
        name_offset += member.name.len() + "/\n".len();
    }
    Ok(archive)
}

/// The BSD format. Each member's name stands before its bytes, padded so that those are aligned.
/// The first member is the index: pairs of a name's offset and a member's, and then the names.
fn write_bsd(members: &[Member]) -> Result<Vec<u8>> {
    const INDEX: &str = "__.SYMDEF";
    let name_room = |name: &str| (HEADER_BYTES + name.len()).next_multiple_of(8) - HEADER_BYTES;
    let extent =
        |name: &str, size: usize| HEADER_BYTES + name_room(name) + size.next_multiple_of(8);
    let word = |number| narrow(number).map(u32::to_le_bytes);

    let definitions: Vec<_> = members.iter().map(Member::definitions).collect();
    let symbols: Vec<&[u8]> = definitions.concat();
    let names_size = symbols.iter().map(|name| name.len() + 1).sum::<usize>().next_multiple_of(8);
    let mut offset = MAGIC.len() + extent(INDEX, 8 + 8 * symbols.len() + names_size);
    let (mut index, mut names) = (word(8 * symbols.len())?.to_vec(), Vec::new());
    for (member, defined) in members.iter().zip(&definitions) {
        for name in defined {
            index.extend([word(names.len())?, word(offset)?].concat());
            names.extend([name, &b"\0"[..]].concat());
        }
        offset += extent(&member.name, member.bytes.len());
    }
    names.resize(names_size, 0);
    index.extend(word(names_size)?);
    index.extend(names);

    let mut archive = Vec::with_capacity(offset);
    archive.extend(MAGIC);
    let named = members.iter().map(|member| (&*member.name, member.bytes));
    for (name, bytes) in [(INDEX, &index[..])].into_iter().chain(named) {
        let mut contents = name.as_bytes().to_vec();
        contents.resize(name_room(name), 0);
        contents.extend(bytes);
        contents.resize(name_room(name) + bytes.len().next_multiple_of(8), 0);
        append(&mut archive, &format!("#1/{}", name_room(name)), &contents);
    }
    Ok(archive)
}

fn narrow(number: usize) -> Result<u32> {
    u32::try_from(number).map_err(|_| {
        Error::new("a static library may have 4 GiB at most").help("turn `debug` down")
    })
}

/// The time, the owner and the group are zero, so that equal input gives equal bytes.
fn append(archive: &mut Vec<u8>, name: &str, bytes: &[u8]) {
    archive.extend(
        format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes(),
    );
    archive.extend(bytes);
    archive.resize(archive.len().next_multiple_of(2), b'\n');
}

/// Either plain, or in the wrapper that Apple's targets use.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}
