//! `--format=binary`: any file becomes an object whose `.data` holds its bytes, between the symbols
//! `_binary_PATH_start` and `_binary_PATH_end`. `_binary_PATH_size` is their distance.

use crate::put::Put;
use crate::{InputFile, Options};
use object::elf;

const HEADER_SIZE: u64 = 64;
const SECTION_NAMES: &str = "\0.data\0.symtab\0.strtab\0";

pub fn wrap<'a>(file: InputFile<'a>, options: &Options) -> InputFile<'a> {
    let path = file.path.as_os_str().as_encoded_bytes().iter();
    let stem: String =
        path.map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' }).collect();
    let size = file.bytes.len() as u64;
    let (mut names, mut symbols) = (SECTION_NAMES.to_owned(), vec![0; 24]);
    for (suffix, section, value) in
        [("start", 1, 0), ("end", 1, size), ("size", elf::SHN_ABS, size)]
    {
        symbols.u32(names.len() as u32);
        symbols.bytes(&[elf::STB_GLOBAL << 4 | elf::STT_OBJECT, elf::STV_DEFAULT]);
        symbols.u16(section);
        symbols.u64(value);
        symbols.u64(0);
        names += &format!("_binary_{stem}_{suffix}\0");
    }

    let mut out = Vec::new();
    out.bytes(&elf::ELFMAG);
    out.bytes(&[elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EV_CURRENT, elf::ELFOSABI_NONE]);
    out.u64(0);
    out.u16(elf::ET_REL);
    out.u16(options.architecture.facts().machine);
    out.u32(elf::EV_CURRENT.into());
    // No entry point and no segments. The null section and three more come right after this header.
    [0, 0, HEADER_SIZE].into_iter().for_each(|word| out.u64(word));
    out.u32(0);
    [HEADER_SIZE as u16, 0, 0, HEADER_SIZE as u16, 4, 3].into_iter().for_each(|half| out.u16(half));
    out.bytes(&[0; HEADER_SIZE as usize]);

    let sections = [
        (1, elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE, file.bytes),
        (7, elf::SHT_SYMTAB, 0, &symbols),
        (15, elf::SHT_STRTAB, 0, names.as_bytes()),
    ];
    let mut offset = 5 * HEADER_SIZE;
    for (name, kind, flags, contents) in sections {
        let (link, info, entry_size) = if kind == elf::SHT_SYMTAB { (3, 1, 24) } else { (0, 0, 0) };
        out.u32(name);
        out.u32(kind);
        [flags.into(), 0, offset, contents.len() as u64].into_iter().for_each(|word| out.u64(word));
        out.u32(link);
        out.u32(info);
        out.u64(8);
        out.u64(entry_size);
        offset = (offset + contents.len() as u64).next_multiple_of(8);
    }
    for (.., contents) in sections {
        out.bytes(contents);
        out.resize(out.len().next_multiple_of(8), 0);
    }
    // Like a mapped file, it stays until the link's process ends.
    InputFile { bytes: out.leak(), ..file }
}
