//! What macOS requires of an image, from Apple's published sources: xnu's `mach_loader.c` and
//! `ubc_subr.c`, dyld's `mach_o/Header.cpp` and `Image.cpp`, and cctools' `checkout.c`.
//!
//! Some rules apply only to images built with a recent SDK. All are asserted here.

use crate::file::*;
use crate::fixups::{self, Target};

const DYNAMIC: u32 = 0x4;
const PIE: u32 = 0x20_0000;
const HAS_DESCRIPTORS: u32 = 0x80_0000;

const READ: u32 = 1;
const WRITE: u32 = 2;
const EXECUTE: u32 = 4;

pub fn check(file: &File) {
    commands(file);
    segments(file);
    file.segments.iter().for_each(|segment| sections(file, segment));
    link_edit(file);
    pointers(file);
    thread_locals(file);
    match file.command(CODE_SIGNATURE) {
        Some(command) => signature(file, command.u32(8), command.u32(12)),
        None => assert_ne!(file.cpu(), ARM64, "the kernel runs only signed arm64 code"),
    }
}

/// dyld's `validSemantics` functions, and xnu's `parse_machfile`.
fn commands(file: &File) {
    let count = |kinds: &[u32]| file.all(kinds).count();
    let is_distinct = |names: &[&str]| (1..names.len()).all(|at| !names[..at].contains(&names[at]));
    assert!(file.commands.iter().all(|c| c.0.len() % 8 == 0), "commands are aligned");
    assert_eq!(count(&[UUID]), 1, "one UUID");
    assert_eq!(count(&[BUILD_VERSION, VERSION_MIN]), 1, "one platform");
    assert!(file.cpu() != ARM64 || count(&[BUILD_VERSION]) == 1, "arm64 has a build version");
    assert_eq!(count(&[DYLD_INFO, CHAINED_FIXUPS]), 1, "one encoding of fixups");
    assert_eq!(count(&[ID_DYLIB]), usize::from(file.bytes.u32(12) == 6), "a dylib has a name");
    assert!(file.libraries().contains(&"/usr/lib/libSystem.B.dylib"), "libSystem is loaded");
    assert!(is_distinct(&file.libraries()), "no library is loaded twice");
    assert!(is_distinct(&file.names(&[RPATH])), "no run path is repeated");
    assert_ne!(file.flags() & DYNAMIC, 0, "the image is for dyld");
    assert_eq!(count(&[MAIN]), usize::from(file.is_executable()), "a program has one entry");
    if let Some(main) = file.command(MAIN) {
        assert!(main.u64(8) < file.text().file_size, "the entry is in `__TEXT`");
        assert_eq!(file.names(&[LOAD_DYLINKER]), ["/usr/lib/dyld"]);
        assert_ne!(file.flags() & PIE, 0, "a program can be moved");
    }
}

/// dyld's `validSemanticsSegments`, and xnu's `load_segment` and `load_machfile`.
fn segments(file: &File) {
    let page = if file.cpu() == ARM64 { 0x4000 } else { 0x1000 };
    let (first, last) = (&file.segments[0], file.segments.last().unwrap());
    if file.is_executable() {
        let guard = (first.address, first.size, first.file_size, first.protection);
        assert_eq!(guard, (0, 1 << 32, 0, 0), "the first 4 GiB are inaccessible");
    }
    let text = file.text();
    assert_eq!((text.offset, text.protection), (0, READ | EXECUTE), "`__TEXT` starts the file");
    assert_eq!(text.size, text.file_size, "`__TEXT` has no zeros to fill");
    assert_eq!((last.name, last.protection), ("__LINKEDIT", READ), "`__LINKEDIT` is last");
    assert_eq!(last.offset + last.file_size, file.bytes.0.len() as u64, "and ends the file");
    let (mut end, mut file_end) = (0, 0);
    for segment in &file.segments {
        assert!(segment.address % page == 0 && segment.offset % page == 0, "segments start pages");
        assert!(segment.address >= end, "segments ascend in memory");
        assert!(segment.file_size == 0 || segment.offset == file_end, "and fill the file in order");
        assert!(segment.file_size <= segment.size, "a segment holds its contents");
        assert_ne!(segment.protection & (WRITE | EXECUTE), WRITE | EXECUTE, "no code is writable");
        if segment.name.starts_with("__DATA") {
            assert_eq!(segment.protection, READ | WRITE, "data starts out writable");
        }
        let is_marked = segment.flags & READ_ONLY_AFTER_FIXUPS != 0;
        assert_eq!(is_marked, segment.name == "__DATA_CONST", "`__DATA_CONST` is marked");
        (end, file_end) = (segment.address + segment.size, file_end + segment.file_size);
    }
}

fn sections(file: &File, segment: &Segment) {
    let header = if segment.name == "__TEXT" { 32 + file.bytes.u32(20) } else { 0 };
    let (mut end, mut has_zeros) = (segment.address + u64::from(header), false);
    for section in &segment.sections {
        assert!(section.address >= end, "sections ascend, after the commands");
        assert_eq!(section.address % section.align, 0, "a section is aligned");
        end = section.address + section.size;
        if matches!(section.kind, Kind::Zeros | Kind::ThreadZeros) {
            has_zeros = true;
        } else {
            assert!(!has_zeros && end <= segment.address + segment.file_size, "zeros come last");
            assert_eq!(section.offset - segment.offset, section.address - segment.address);
        }
    }
    assert!(end <= segment.address + segment.size, "sections lie in their segment");
}

/// dyld's `validStructureLinkedit`, and the order that `codesign` and `strip` insist on.
fn link_edit(file: &File) {
    let (symbols, groups) = (file.command(SYMTAB).unwrap(), file.command(DYSYMTAB).unwrap());
    let mut next = 0;
    for field in [8, 16, 24] {
        assert_eq!(groups.u32(field), next, "local, exported and imported symbols are in order");
        next += groups.u32(field + 4);
    }
    assert_eq!(next, symbols.u32(12), "and are all the symbols");
    assert_eq!((groups.u32(68), groups.u32(76)), (0, 0), "there are no relocations");

    // Each table's command, the field of its offset, the size of an entry, and its alignment.
    let fixups = [8, 16, 24, 32, 40].map(|field| (DYLD_INFO, field, 1, 8));
    let plain = [CHAINED_FIXUPS, EXPORTS_TRIE, FUNCTION_STARTS, DATA_IN_CODE].map(|c| (c, 8, 1, 8));
    let rest =
        [(SYMTAB, 8, 16, 8), (DYSYMTAB, 56, 4, 4), (SYMTAB, 16, 1, 1), (CODE_SIGNATURE, 8, 1, 16)];
    let mut end = file.segments.last().unwrap().offset as u32;
    for (kind, field, entry_size, align) in fixups.into_iter().chain(plain).chain(rest) {
        let Some(command) = file.command(kind).filter(|c| c.u32(field + 4) != 0) else { continue };
        let offset = command.u32(field);
        assert_eq!(offset % align, 0, "a table of command {kind:#x} is aligned");
        let padded = end.next_multiple_of(align.max(8));
        assert!(offset == end || offset == padded, "a table of command {kind:#x} is in its place");
        end = offset + entry_size * command.u32(field + 4);
    }
    assert_eq!(end as usize, file.bytes.0.len(), "the tables fill `__LINKEDIT`");
}

/// dyld's checks of each fixup.
fn pointers(file: &File) {
    let libraries = file.libraries().len() as i64;
    for fixup in fixups::read(file) {
        let segment = &file.segments[fixup.segment];
        assert_eq!(segment.protection, READ | WRITE, "a pointer is in a writable segment");
        assert!(fixup.offset + 8 <= segment.file_size, "and within it");
        if let Target::Import(import) = fixup.target {
            assert!((-3..=libraries).contains(&import.ordinal), "an import names a library");
        }
    }
}

/// dyld's `forEachThreadLocalVariable`, which copies the first values as one block.
fn thread_locals(file: &File) {
    let sections: Vec<_> = file.sections().collect();
    let is_value =
        |section: &&&Section| matches!(section.kind, Kind::ThreadData | Kind::ThreadZeros);
    let block: Vec<_> = sections.iter().skip_while(|s| !is_value(s)).take_while(is_value).collect();
    assert_eq!(block.len(), sections.iter().filter(is_value).count(), "the values are adjacent");
    let size = block.last().map_or(0, |last| last.address + last.size - block[0].address);
    for section in sections.iter().filter(|section| section.kind == Kind::Descriptors) {
        assert_ne!(file.flags() & HAS_DESCRIPTORS, 0, "the header announces descriptors");
        assert!(section.size % 24 == 0 && section.address % 8 == 0, "descriptors are three words");
        for at in (section.offset..section.offset + section.size).step_by(24) {
            assert!(file.bytes.from(at).u64(16) <= size, "a descriptor's offset is in the block");
        }
    }
}

/// xnu's `cs_validate_csblob` and `cs_validate_codedirectory`.
fn signature(file: &File, offset: u32, size: u32) {
    let blob = file.bytes.part(offset, size);
    assert_eq!(blob.big_endian(0), 0xfade_0cc0, "an embedded signature");
    assert!(
        blob.big_endian(4) <= size && blob.big_endian(12) == 0,
        "which starts with a directory"
    );
    let directory = blob.from(blob.big_endian(16));
    let field = |offset| directory.big_endian(offset);
    assert_eq!((field(0), field(12) & 2), (0xfade_0c02, 2), "an ad-hoc directory");
    assert_eq!(directory.part(36, 4).0, [32, 2, 0, 12], "of SHA-256 for every 4 KiB");
    assert_eq!((field(32), field(28)), (offset, offset.div_ceil(4096)), "of all that precedes it");
    assert!(field(16) + 32 * field(28) <= field(4), "it holds its hashes");
    assert!(field(4) as usize <= directory.0.len(), "and lies in the file");
    assert!(!directory.part(field(20), field(16) - field(20)).text().is_empty(), "it has a name");
    let executable = [64, 72, 80].map(|offset| directory.u64(offset).swap_bytes());
    assert_eq!(executable, [0, file.text().file_size, file.is_executable().into()]);
}
