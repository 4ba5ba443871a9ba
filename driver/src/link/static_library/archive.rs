//! Reads an archive, and writes one in the format of GNU `ar`.

use crate::{Error, Result};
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

    /// The names by which a linker finds the member. Only ELF objects have any.
    fn definitions(&self) -> Vec<&[u8]> {
        let Ok(file) = object::File::parse(self.bytes) else { return Vec::new() };
        let defined = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        defined.filter_map(|symbol| symbol.name_bytes().ok()).collect()
    }
}

pub fn read(bytes: &[u8]) -> object::Result<Vec<Member<'_>>> {
    let members = ArchiveFile::parse(bytes)?.members().map(|member| {
        let member = member?;
        Ok(Member {
            name: String::from_utf8_lossy(member.name()).into(),
            bytes: member.data(bytes)?,
        })
    });
    members.collect()
}

/// The index of symbols comes first, then the table of the members' names, then the members.
pub fn write(members: &[Member]) -> Result<Vec<u8>> {
    let definitions: Vec<_> = members.iter().map(Member::definitions).collect();
    let symbols: Vec<&[u8]> = definitions.concat();
    let symbol_names: Vec<u8> =
        symbols.iter().flat_map(|name| [*name, b"\0"]).flatten().copied().collect();
    let member_names: String = members.iter().map(|member| format!("{}/\n", member.name)).collect();

    let extent = |size: usize| HEADER_BYTES + size.next_multiple_of(2);
    let word = |number: usize| {
        u32::try_from(number).map(u32::to_be_bytes).map_err(|_| {
            Error::new("a static library may have 4 GiB at most").help("turn `debug` down")
        })
    };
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

/// The time, the owner and the group are zero, so that equal input gives equal bytes.
fn append(archive: &mut Vec<u8>, name: &str, bytes: &[u8]) {
    archive.extend(
        format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes(),
    );
    archive.extend(bytes);
    archive.resize(archive.len().next_multiple_of(2), b'\n');
}
