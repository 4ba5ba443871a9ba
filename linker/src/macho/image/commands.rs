//! The header and the load commands (`mach-o/loader.h`).

use super::MachOImage;
use super::layout::{DATA_CONST, LINK_EDIT, OutputSection, Segment};
use super::link_edit::{LinkEdit, Span};
use crate::input::shared::LibraryVersions;
use crate::macho::names;
use crate::macho::options::MachOOptions;
use crate::macho::version::Version;
use crate::options::Loading;
use crate::put::Put;
use object::macho::*;

const HEADER_SIZE: usize = 32;

/// Room for the load command that `codesign` adds, as Apple's linker leaves it.
const LEAST_PADDING: u64 = 32;

#[derive(Default)]
pub struct Commands {
    bytes: Vec<u8>,
    count: u32,
}

impl Commands {
    /// Adds a command of `words` and then `rest`.
    fn add(&mut self, kind: u32, words: &[u32], rest: &[u8]) {
        let size = (8 + 4 * words.len() + rest.len()).next_multiple_of(8);
        let end = self.bytes.len() + size;
        [kind, size as u32].iter().chain(words).for_each(|&word| self.bytes.u32(word));
        self.bytes.bytes(rest);
        self.bytes.resize(end, 0);
        self.count += 1;
    }

    /// Adds a command that starts with the offset of a string and ends with the string.
    fn add_named(&mut self, kind: u32, words: &[u32], name: &[u8]) {
        let offset = 12 + 4 * words.len() as u32;
        self.add(kind, &[&[offset], words].concat(), &[name, b"\0"].concat());
    }

    fn add_table(&mut self, kind: u32, table: Span) {
        self.add(kind, &[table.offset, table.size], &[]);
    }

    fn add_dylib(&mut self, kind: u32, name: &[u8], versions: LibraryVersions) {
        self.add_named(kind, &[0, versions.current, versions.compatibility], name);
    }

    pub fn add_symbols(&mut self, symbols: Span, strings: Span) {
        self.add(
            LC_SYMTAB,
            &[symbols.offset, symbols.size / 16, strings.offset, strings.size],
            &[],
        );
    }

    /// The UUID, and the systems that the file is for.
    pub fn add_identity(&mut self, uuid: [u8; 16], options: &MachOOptions) {
        let (minimum, sdk) = (options.minimum, options.sdk);
        self.add(LC_UUID, &[], &uuid);
        if minimum >= Version::new(10, 14) {
            self.add(LC_BUILD_VERSION, &[PLATFORM_MACOS, minimum.0, sdk.0, 0], &[]);
        } else {
            self.add(LC_VERSION_MIN_MACOSX, &[minimum.0, sdk.0], &[]);
        }
    }

    /// `tables` gives a section's first indirect symbol and the size of its stubs.
    pub fn add_segment(
        &mut self,
        segment: &Segment<'_>,
        sections: &[OutputSection<'_>],
        tables: impl Fn(&OutputSection<'_>) -> [u32; 2],
    ) {
        let put_name = |out: &mut Vec<u8>, name: &str| {
            out.extend(name.bytes().chain(std::iter::repeat(0)).take(names::LONGEST));
        };
        let mut out = Vec::new();
        put_name(&mut out, segment.name);
        let Segment { address, size, offset, file_size, protection, .. } = *segment;
        [address, size, offset, file_size].into_iter().for_each(|field| out.u64(field));
        let flags = if segment.name == DATA_CONST { SG_READ_ONLY } else { 0 };
        [protection, protection, sections.len() as u32, flags].into_iter().for_each(|f| out.u32(f));
        for section in sections {
            put_name(&mut out, &section.name);
            put_name(&mut out, section.segment);
            out.u64(section.address);
            out.u64(section.size);
            let attributes = match section.is_code {
                true => S_ATTR_PURE_INSTRUCTIONS | S_ATTR_SOME_INSTRUCTIONS,
                false => 0,
            };
            let (align, [first, stride]) = (section.align.max(1).ilog2(), tables(section));
            let flags = section.kind | attributes;
            let fields = [section.offset as u32, align, 0, 0, flags, first, stride, 0];
            fields.into_iter().for_each(|field| out.u32(field));
        }
        self.add(LC_SEGMENT_64, &[], &out);
    }

    /// The header, followed by the commands.
    pub fn finish(self, options: &MachOOptions, file_type: u32, flags: u32) -> Vec<u8> {
        let (cpu, subtype) = (options.cpu.cpu_type, options.cpu.cpu_subtype);
        let size = self.bytes.len() as u32;
        let mut out = Vec::with_capacity(HEADER_SIZE + self.bytes.len());
        let fields = [MH_MAGIC_64, cpu, subtype, file_type, self.count, size, flags, 0];
        fields.into_iter().for_each(|field| out.u32(field));
        out.bytes(&self.bytes);
        out
    }
}

impl MachOImage<'_> {
    /// The room that the header needs. Opcodes take more commands than chains.
    pub(super) fn header_size(&self) -> u64 {
        let padding = self.graph.options.header_padding.max(LEAST_PADDING);
        self.commands(&LinkEdit::default(), 0).bytes.len() as u64 + HEADER_SIZE as u64 + padding
    }

    pub(super) fn header(&self, edit: &LinkEdit) -> Vec<u8> {
        let (graph, options) = (&self.graph, self.graph.options);
        let mut libraries = self.indirection.libraries.iter().map(|&at| &graph.libraries[at]);
        let reexports = libraries.any(|library| library.loading == Loading::Reexported);
        let (file_type, mut flags) = match options.is_shared() {
            false => (MH_EXECUTE, MH_PIE),
            true if options.is_bundle => (MH_BUNDLE, 0),
            true => (MH_DYLIB, if reexports { 0 } else { MH_NO_REEXPORTED_DYLIBS }),
        };
        flags |= MH_DYLDLINK | MH_TWOLEVEL;
        if self.indirection.imports.iter().all(|import| import.ordinal > 0) {
            flags |= MH_NOUNDEFS;
        }
        if self.layout.sections.iter().any(|section| section.kind == S_THREAD_LOCAL_VARIABLES) {
            flags |= MH_HAS_TLV_DESCRIPTORS;
        }
        if edit.exports_weak_definitions {
            flags |= MH_WEAK_DEFINES;
        }
        let entry = graph.entry.map_or(0, |entry| self.address(entry, 0) - self.layout.base);
        self.commands(edit, entry).finish(options, file_type, flags)
    }

    /// A read-only segment for the tables that end a file.
    pub(super) fn link_edit_segment(&self, offset: u64, end: u64) -> Segment<'static> {
        let file_size = end.saturating_sub(offset);
        Segment {
            name: LINK_EDIT,
            address: self.layout.end().0,
            size: file_size.next_multiple_of(self.graph.options.cpu.page_size),
            offset,
            file_size,
            protection: VM_PROT_READ,
            sections: 0..0,
        }
    }

    fn commands(&self, edit: &LinkEdit, entry: u64) -> Commands {
        let (options, stubs) = (self.graph.options, &self.indirection.stubs);
        let mut commands = Commands::default();
        let tables = |section: &OutputSection<'_>| match section.kind {
            S_SYMBOL_STUBS => [0, stubs.entry_size as u32],
            S_NON_LAZY_SYMBOL_POINTERS => [stubs.targets.len() as u32, 0],
            _ => [0, 0],
        };
        for segment in &self.layout.segments {
            commands.add_segment(segment, &self.layout.sections[segment.sections.clone()], tables);
        }
        commands.add_segment(
            &self.link_edit_segment(self.layout.end().1, edit.file_size),
            &[],
            tables,
        );
        if options.is_shared() && !options.is_bundle {
            let (current, compatibility) =
                (options.current_version.0, options.compatibility_version.0);
            let own = LibraryVersions { current, compatibility };
            commands.add_dylib(LC_ID_DYLIB, options.install_name(), own);
        }
        add_tables(&mut commands, edit);
        if !options.is_shared() {
            commands.add_named(LC_LOAD_DYLINKER, &[], b"/usr/lib/dyld");
        }
        commands.add_identity(edit.uuid, options);
        if !options.is_shared() {
            let stack = options.stack_size.next_multiple_of(options.cpu.page_size);
            commands.add(LC_MAIN, &[], [entry, stack].map(u64::to_le_bytes).as_flattened());
        }
        for library in self.indirection.libraries.iter().map(|&at| &self.graph.libraries[at]) {
            let kind = match library.loading {
                Loading::Required => LC_LOAD_DYLIB,
                Loading::Weak => LC_LOAD_WEAK_DYLIB,
                Loading::Reexported => LC_REEXPORT_DYLIB,
            };
            commands.add_dylib(kind, &library.soname, library.versions);
        }
        options
            .run_paths
            .iter()
            .for_each(|path| commands.add_named(LC_RPATH, &[], path.as_bytes()));
        commands.add_table(LC_FUNCTION_STARTS, edit.function_starts);
        commands.add_table(LC_DATA_IN_CODE, edit.data_in_code);
        if self.is_signed() {
            commands.add_table(LC_CODE_SIGNATURE, edit.signature);
        }
        commands
    }
}

/// The commands for fixups, exports and symbols.
fn add_tables(commands: &mut Commands, edit: &LinkEdit) {
    // An absent table has no offset either.
    let place = |table: Span| if table.size == 0 { [0, 0] } else { [table.offset, table.size] };
    if let Some(chains) = edit.chains {
        commands.add_table(LC_DYLD_CHAINED_FIXUPS, chains);
        commands.add_table(LC_DYLD_EXPORTS_TRIE, edit.exports);
    } else {
        let (weak, lazy) = Default::default();
        let tables = [edit.rebases, edit.binds, weak, lazy, edit.exports].map(place);
        commands.add(LC_DYLD_INFO_ONLY, tables.as_flattened(), &[]);
    }
    commands.add_symbols(edit.symbols, edit.strings);
    let ([locals, exported, imported], [offset, size]) =
        (edit.counts, place(edit.indirect_symbols));
    let groups = [0, locals, locals, exported, locals + exported, imported];
    let words = [groups, [0; 6], [offset, size / 4, 0, 0, 0, 0]];
    commands.add(LC_DYSYMTAB, words.as_flattened(), &[]);
}
