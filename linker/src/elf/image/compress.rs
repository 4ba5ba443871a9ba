//! Compresses sections that are not loaded (`SHF_COMPRESSED`). Their contents are known only once
//! the image is written, so this shrinks the written file.

use super::ElfImage;
use super::headers::SECTION_HEADER_SIZE;
use super::sections::OutputSection;
use crate::elf::options::Compression;
use crate::put::Put;
use crate::script::glob;
use object::elf;
use rayon::prelude::*;
use ruzstd::encoding::{CompressionLevel, compress};

impl ElfImage<'_> {
    pub(super) fn compress(&self, file: &mut Vec<u8>) {
        if self.graph.options.contents.compressions.is_empty() {
            return;
        }
        let sections = &self.layout.sections;
        let packed: Vec<_> = sections.par_iter().map(|it| self.compressed(it, file)).collect();
        let mut order: Vec<_> =
            (0..sections.len()).filter(|&it| sections[it].is_in_file()).collect();
        order.sort_by_key(|&index| sections[index].file_offset);

        let mut headers = file.split_off(self.layout.section_headers as usize);
        let mut end = self.layout.headers_size() as usize;
        for index in order {
            let section = &sections[index];
            let (old, size) = (section.file_offset as usize, section.size as usize);
            if section.is_loaded() {
                end = end.max(old + size);
                continue;
            }
            // Nothing grows, so a section never moves up, nor over one that is yet to move.
            let start = end.next_multiple_of(section.align as usize).min(old).max(end);
            let header = &mut headers[(index + 1) * SECTION_HEADER_SIZE as usize..];
            file[end..start].fill(0);
            end = start + packed[index].as_ref().map_or(size, Vec::len);
            (&mut header[24..]).u64(start as u64);
            (&mut header[32..]).u64((end - start) as u64);
            if let Some(bytes) = &packed[index] {
                file[start..end].copy_from_slice(bytes);
                (&mut header[8..]).u64((section.sh_flags() | elf::SHF_COMPRESSED).into());
                (&mut header[48..]).u64(1);
            } else if size != 0 {
                file.copy_within(old..old + size, start);
            }
        }
        file.truncate(end);
        file.resize(end.next_multiple_of(8), 0);
        const SECTION_HEADERS_FIELD: usize = 40;
        let offset = file.len() as u64;
        (&mut file[SECTION_HEADERS_FIELD..]).u64(offset);
        file.extend(headers);
    }

    /// The section's new contents, if an option asks for them and they are smaller.
    fn compressed(&self, section: &OutputSection<'_>, file: &[u8]) -> Option<Vec<u8>> {
        if section.is_loaded() || section.kind != elf::SHT_PROGBITS {
            return None;
        }
        let mut rules = self.graph.options.contents.compressions.iter();
        let (_, method) =
            rules.rfind(|(names, _)| glob::matches(names.as_bytes(), section.name))?;
        let plain = &file[section.file_offset as usize..][..section.size as usize];
        let mut out = Vec::new();
        out.u64(match method {
            Compression::None => return None,
            Compression::Zlib(_) => elf::ELFCOMPRESS_ZLIB.into(),
            Compression::Zstd => elf::ELFCOMPRESS_ZSTD.into(),
        });
        out.u64(section.size);
        out.u64(section.align);
        match *method {
            Compression::Zlib(level) => {
                out.extend(miniz_oxide::deflate::compress_to_vec_zlib(plain, level));
            }
            _ => compress(plain, &mut out, CompressionLevel::Fastest),
        }
        (out.len() < plain.len()).then_some(out)
    }
}
