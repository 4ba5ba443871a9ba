//! `__LINKEDIT`, and the last steps: the header, the UUID and the signature.
//!
//! Apple's `codesign`, `strip` and `install_name_tool` accept its tables only in the order that
//! `ld` writes them, with no gaps. dyld wants each to start at a multiple of eight.

use super::fixups::{Encoded, Fixup};
use super::layout::file_offset;
use super::symtab::{self, Symbols};
use super::{MachOImage, export_trie, signature};
use crate::options::Locals;
use crate::put::Put;
use crate::{Result, Strip};
use object::macho;

/// A table's place in the file.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub offset: u32,
    pub size: u32,
}

/// What load commands say about `__LINKEDIT`.
#[derive(Default)]
pub struct LinkEdit {
    pub chains: Option<Span>,
    pub rebases: Span,
    pub binds: Span,
    pub exports: Span,
    pub function_starts: Span,
    pub data_in_code: Span,
    pub symbols: Span,
    pub indirect_symbols: Span,
    pub strings: Span,
    pub signature: Span,
    /// Of local, exported and imported symbols.
    pub counts: [u32; 3],
    pub exports_weak_definitions: bool,
    pub file_size: u64,
    pub uuid: [u8; 16],
}

/// Appends a table, padded so that the next starts at a multiple of `align`.
pub fn append(file: &mut Vec<u8>, table: &[u8], align: usize) -> Span {
    let offset = file.len();
    file.bytes(table);
    file.resize(file.len().next_multiple_of(align), 0);
    Span { offset: offset as u32, size: (file.len() - offset) as u32 }
}

impl MachOImage<'_> {
    /// Completes the file whose segments are in `file`, and returns its UUID.
    pub(super) fn finish(
        &self,
        file: &mut Vec<u8>,
        fixups: Vec<Fixup>,
        symbols: &Symbols<'_>,
    ) -> Result<[u8; 16]> {
        let options = self.graph.options;
        let mut edit = LinkEdit::default();
        match self.encode_fixups(file, &fixups) {
            Encoded::Chains(table) => edit.chains = Some(append(file, &table, 8)),
            Encoded::Opcodes { rebases, binds } => {
                edit.rebases = append(file, &rebases, 8);
                edit.binds = append(file, &binds, 8);
            }
        }
        edit.exports = append(file, &export_trie::write(&symbols.exports(self)), 8);
        edit.function_starts = append(file, &self.function_starts(), 8);
        edit.data_in_code = append(file, &[], 8);

        let has_locals = options.strip != Strip::All && options.locals != Locals::None;
        let locals = if has_locals { symbols.locals.as_slice() } else { &[] };
        let lists = [locals, &symbols.exported, &symbols.imported];
        let (table, strings) = symtab::write(&lists);
        edit.counts = lists.map(|list| list.len() as u32);
        edit.exports_weak_definitions = symbols.exports_weak_definitions();
        edit.symbols = append(file, &table, 8);
        let indirect = self.indirect_symbols(edit.counts[0] + edit.counts[1]);
        edit.indirect_symbols = Span { size: indirect.len() as u32, ..append(file, &indirect, 8) };
        edit.strings = append(file, &strings, signature::ALIGNMENT);

        let name = options.output.file_name().unwrap_or_default().as_encoded_bytes();
        let signature_size = if self.is_signed() { signature::size(file.len(), name) } else { 0 };
        edit.signature = Span { offset: file.len() as u32, size: signature_size as u32 };
        edit.file_size = file_offset((file.len() + signature_size) as u64)?.into();
        file.as_mut_slice().bytes(&self.header(&edit));
        edit.uuid = uuid(file);
        file.as_mut_slice().bytes(&self.header(&edit));
        if self.is_signed() {
            let text = &self.layout.segments[usize::from(!options.is_shared())];
            signature::append(file, name, text.file_size, !options.is_shared());
        }
        Ok(edit.uuid)
    }

    pub(super) fn is_signed(&self) -> bool {
        !self.graph.options.is_unsigned
    }

    /// The distances between functions, by which debuggers find those of a stripped image.
    fn function_starts(&self) -> Vec<u8> {
        let code = self.layout.sections.iter();
        let code = code.filter(|section| section.is_code && section.kind == macho::S_REGULAR);
        let (mut out, mut previous) = (Vec::new(), self.layout.base);
        for &at in code.flat_map(|section| &section.members) {
            if self.graph.section(at).size > 0 {
                let address = self.layout.placement(at).address;
                out.uleb(address - std::mem::replace(&mut previous, address));
            }
        }
        out.push(0);
        out
    }

    /// The symbol that each stub, and then each entry of the GOT, stands for.
    fn indirect_symbols(&self, first_import: u32) -> Vec<u8> {
        let indirection = &self.indirection;
        let mut out = Vec::new();
        for target in indirection.stubs.targets.iter().chain(&indirection.got.targets) {
            let import = indirection.import_numbers.get(target);
            out.u32(import.map_or(macho::INDIRECT_SYMBOL_LOCAL, |number| first_import + number));
        }
        out
    }
}

/// A hash of the file, marked as RFC 4122 marks a UUID that is made from a name.
fn uuid(file: &[u8]) -> [u8; 16] {
    let mut uuid = xxhash_rust::xxh3::xxh3_128(file).to_be_bytes();
    uuid[6] = uuid[6] & 0x0f | 0x30;
    uuid[8] = uuid[8] & 0x3f | 0x80;
    uuid
}
