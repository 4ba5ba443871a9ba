//! Chained fixups (`mach-o/fixup-chains.h`). Each pointer holds its target and the distance to the
//! next pointer of its page. A table gives each page's first, and lists the imports.

use super::{Fixup, MachOImage, Pointee};
use crate::macho::version::Version;
use crate::put::Put;

/// Formats of pointers, whose targets are addresses or, from macOS 12 on, offsets in the image.
const POINTER_64: u16 = 2;
const POINTER_64_OFFSET: u16 = 6;

/// Formats of imports.
const IMPORT: u32 = 1;
const IMPORT_ADDEND_64: u32 = 3;

const EMPTY_PAGE: u16 = 0xffff;
const HEADER_SIZE: usize = 32;
/// The unit of the distance to the next pointer.
const STRIDE: u64 = 4;

/// An import's number, and the part of an addend that does not fit in a pointer.
type Binding = (u32, i64);

fn split_addend(import: u32, addend: i64) -> (Binding, u8) {
    u8::try_from(addend).map_or(((import, addend), 0), |small| ((import, 0), small))
}

impl MachOImage<'_> {
    /// Returns the table. If some pointer cannot be in a chain, as in a packed structure, `bytes`
    /// are left as they are.
    pub(super) fn chains(&self, bytes: &mut [u8], fixups: &[Fixup]) -> Option<Vec<u8>> {
        let options = self.graph.options;
        let page = options.cpu.page_size;
        let (format, origin) = match options.minimum >= Version::new(12, 0) {
            true => (POINTER_64_OFFSET, self.layout.base),
            false => (POINTER_64, 0),
        };
        let bindings = fixups.iter().filter_map(|fixup| match fixup.pointee {
            Pointee::Import(import, addend) => Some(split_addend(import, addend).0),
            Pointee::Own(_) => None,
        });
        let mut bindings: Vec<_> = bindings.collect();
        bindings.sort_unstable();
        bindings.dedup();

        let word = |(index, fixup): (usize, &Fixup)| {
            let next =
                fixups.get(index + 1).filter(|next| next.address / page == fixup.address / page);
            let next = next.map_or(0, |next| (next.address - fixup.address) / STRIDE);
            let target = match fixup.pointee {
                Pointee::Own(address) => address.checked_sub(origin).filter(|t| t >> 36 == 0)?,
                Pointee::Import(import, addend) => {
                    let (binding, small) = split_addend(import, addend);
                    1 << 63 | u64::from(small) << 24 | bindings.binary_search(&binding).ok()? as u64
                }
            };
            let is_placed =
                fixup.address.is_multiple_of(STRIDE) && fixup.address % page + 8 <= page;
            is_placed.then_some(target | next << 51)
        };
        let words: Vec<u64> = fixups.iter().enumerate().map(word).collect::<Option<_>>()?;
        let starts = self.chain_starts(fixups, format, page)?;
        for (fixup, word) in fixups.iter().zip(words) {
            let (_, segment) = self.segment_at(fixup.address);
            (&mut bytes[(segment.offset + fixup.address - segment.address) as usize..]).u64(word);
        }

        let (import_format, imports, names) = self.chain_imports(&bindings);
        let imports_offset = HEADER_SIZE + starts.len();
        let mut out = Vec::new();
        let offsets =
            [0, HEADER_SIZE, imports_offset, imports_offset + imports.len(), bindings.len()];
        offsets.into_iter().for_each(|field| out.u32(field as u32));
        out.u32(import_format);
        out.resize(HEADER_SIZE, 0);
        [starts, imports, names].iter().for_each(|part| out.bytes(part));
        Some(out)
    }

    /// For each segment, `__LINKEDIT` included, where the chain of each of its pages starts.
    fn chain_starts(&self, fixups: &[Fixup], format: u16, page: u64) -> Option<Vec<u8>> {
        let count = self.layout.segments.len() + 1;
        let mut out = Vec::new();
        out.u32(count as u32);
        out.resize((4 + 4 * count).next_multiple_of(8), 0);
        let number = |fixup: &Fixup| self.segment_at(fixup.address).0;
        for run in fixups.chunk_by(|a, b| number(a) == number(b)) {
            let (number, segment) = self.segment_at(run[0].address);
            let offset = |fixup: &Fixup| fixup.address - segment.address;
            let pages = u16::try_from(offset(&run[run.len() - 1]) / page + 1).ok()?;
            let mut firsts = vec![EMPTY_PAGE; pages.into()];
            for offset in run.iter().rev().map(offset) {
                firsts[(offset / page) as usize] = (offset % page) as u16;
            }
            let (start, size) = (out.len(), (22 + 2 * firsts.len()).next_multiple_of(8));
            (&mut out[4 + 4 * usize::from(number)..]).u32(start as u32);
            out.u32(size as u32);
            out.u16(page as u16);
            out.u16(format);
            out.u64(segment.address - self.layout.base);
            out.u32(0);
            out.u16(pages);
            firsts.into_iter().for_each(|first| out.u16(first));
            out.resize(start + size, 0);
        }
        Some(out)
    }

    /// The format, the entries and their names.
    fn chain_imports(&self, bindings: &[Binding]) -> (u32, Vec<u8>, Vec<u8>) {
        let mut names = Vec::new();
        let name = |&(import, addend): &Binding| {
            let (import, offset) = (self.indirection.imports[import as usize], names.len() as u32);
            self.put_name(&mut names, import);
            (import, offset, addend)
        };
        let named: Vec<_> = bindings.iter().map(name).collect();
        let is_small = named.iter().all(|&(import, name, addend)| {
            import.ordinal <= 0xf0 && name >> 23 == 0 && addend == 0
        });
        let mut entries = Vec::new();
        for (import, name, addend) in named {
            let (ordinal, weak) = (import.ordinal as u32, u32::from(import.is_weak));
            if is_small {
                entries.u32(ordinal & 0xff | weak << 8 | name << 9);
            } else {
                entries.u32(ordinal & 0xffff | weak << 16);
                entries.u32(name);
                entries.u64(addend as u64);
            }
        }
        (if is_small { IMPORT } else { IMPORT_ADDEND_64 }, entries, names)
    }
}
