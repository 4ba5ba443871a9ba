//! Sections that say where the image comes from.

use crate::input::InputSection;
use crate::program::Program;
use crate::put::Put;
use object::elf;

pub fn add(program: &mut Program<'_>) {
    let text = concat!("Linker: brine ", env!("CARGO_PKG_VERSION"), "\0");
    let flags = elf::SHF_MERGE | elf::SHF_STRINGS;
    let section = InputSection::with_bytes(b".comment", flags, 1, text.into());
    program.add_section(InputSection { entry_size: 1, ..section });

    let metadata = &program.options.package_metadata;
    if !metadata.is_empty() {
        let section =
            InputSection::with_bytes(b".note.package", elf::SHF_ALLOC, 4, package_note(metadata));
        program.add_section(InputSection { kind: elf::SHT_NOTE, ..section });
    }
}

/// systemd's "Package Metadata for Executable Files".
fn package_note(text: &[u8]) -> Vec<u8> {
    const NT_FDO_PACKAGING_METADATA: u32 = 0xcafe_1a7e;
    let mut note = Vec::new();
    note.u32(4);
    note.u32(text.len() as u32 + 1);
    note.u32(NT_FDO_PACKAGING_METADATA);
    note.bytes(b"FDO\0");
    note.bytes(text);
    note.resize((note.len() + 1).next_multiple_of(4), 0);
    note
}
