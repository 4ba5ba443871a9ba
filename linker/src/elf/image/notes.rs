//! Notes: sections that tell the loader and other tools about the image.

use crate::elf::ElfGraph;
use crate::input::InputSection;
use crate::put::Put;
use crate::section_flags::SectionFlags;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, elf};

pub fn add(graph: &mut ElfGraph<'_>) {
    let text = concat!("Linker: brine ", env!("CARGO_PKG_VERSION"), "\0");
    let flags = SectionFlags::MERGEABLE | SectionFlags::STRINGS;
    let section = InputSection::with_bytes(b".comment", flags, 1, text.into());
    graph.add_section(InputSection { entry_size: 1, ..section });

    let metadata = &graph.options.contents.package_metadata;
    if !metadata.is_empty() {
        let flags = SectionFlags::LOADED | SectionFlags::NOTE;
        graph.add_section(InputSection::with_bytes(
            b".note.package",
            flags,
            4,
            package_note(metadata),
        ));
    }
}

/// Whether every input is marked for Arm's BTI or Intel's CET, which makes lld mark the image.
/// brine's stubs and thunks have no landing pads, so it never does. Stable Rust marks nothing.
pub fn is_all_marked(graph: &ElfGraph<'_>) -> bool {
    const MODULE_FLAGS: [&[u8]; 2] = [b"branch-target-enforcement", b"cf-protection-"];
    let has_flag =
        |bytes| MODULE_FLAGS.iter().any(|flag| memchr::memmem::find(bytes, flag).is_some());
    let mut native = graph.objects.iter().map(|it| it.file.bytes).filter(|it| !it.is_empty());
    !graph.bitcode_files.is_empty()
        && native.all(|bytes| is_marked(bytes).unwrap_or(false))
        && graph.bitcode_files.iter().all(|file| has_flag(file.bytes))
}

fn is_marked(object: &[u8]) -> Option<bool> {
    const FEATURES: [u32; 2] =
        [elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, elf::GNU_PROPERTY_X86_FEATURE_1_AND];
    let sections = elf::FileHeader64::<Le>::parse(object).ok()?.sections(Le, object).ok()?;
    let (_, section) = sections.section_by_name(Le, b".note.gnu.property")?;
    let notes = section.notes(Le, object).ok()??.map_while(Result::ok);
    let mut properties =
        notes.flat_map(|note| note.gnu_properties(Le)).flat_map(|it| it.map_while(Result::ok));
    Some(
        properties.any(|it| {
            FEATURES.contains(&it.pr_type()) && it.data_u32(Le).is_ok_and(|bits| bits != 0)
        }),
    )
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
