//! Compresses sections that are not loaded (`SHF_COMPRESSED`). Their contents are known only once
//! the image is written, so this shrinks the written file.

use super::ElfImage;
use super::sections::OutputSection;
use crate::elf::options::Compression;
use crate::script::glob;
use object::elf;
use rayon::prelude::*;
use ruzstd::encoding::{CompressionLevel, compress};

impl ElfImage<'_> {
    pub(super) fn compress(&self, file: &mut Vec<u8>) {
        if self.graph.options.contents.compressions.is_empty() {
            return;
        }
        let (sections, class) = (&self.layout.sections, self.class());
        let word = class.word() as usize;
        let set = |header: &mut [u8], offset: usize, value| {
            class.put_word(&mut &mut header[offset..], value);
        };
        // Where a section header holds these.
        let [sh_flags, sh_offset, sh_size, sh_addralign] =
            [8, 8 + 2 * word, 8 + 3 * word, 16 + 4 * word];
        let packed: Vec<_> = sections.par_iter().map(|it| self.compressed(it, file)).collect();
        let mut order: Vec<_> =
            (0..sections.len()).filter(|&it| sections[it].is_in_file()).collect();
        order.sort_by_key(|&index| sections[index].file_offset);

        let mut headers = file.split_off(self.layout.section_headers as usize);
        let mut end = self.layout.headers_size() as usize;
        for index in order {
            let section = &sections[index];
            let (old, size) = (section.file_offset as usize, section.size as usize);
            if section.flags.is_loaded() {
                end = end.max(old + size);
                continue;
            }
            // Nothing grows, so a section never moves up, nor over one that is yet to move.
            let start = end.next_multiple_of(section.align as usize).min(old).max(end);
            let header = &mut headers[(index + 1) * class.section_header_size() as usize..];
            file[end..start].fill(0);
            end = start + packed[index].as_ref().map_or(size, Vec::len);
            set(header, sh_offset, start as u64);
            set(header, sh_size, (end - start) as u64);
            if let Some(bytes) = &packed[index] {
                file[start..end].copy_from_slice(bytes);
                set(header, sh_flags, (section.sh_flags() | elf::SHF_COMPRESSED).into());
                set(header, sh_addralign, 1);
            } else if size != 0 {
                file.copy_within(old..old + size, start);
            }
        }
        file.truncate(end);
        file.resize(end.next_multiple_of(8), 0);
        let (e_shoff, offset) = (24 + 2 * word, file.len() as u64);
        set(file, e_shoff, offset);
        file.extend(headers);
    }

    /// The section's new contents, if an option asks for them and they are smaller.
    fn compressed(&self, section: &OutputSection<'_>, file: &[u8]) -> Option<Vec<u8>> {
        if section.flags.is_loaded() || section.kind != elf::SHT_PROGBITS {
            return None;
        }
        let mut rules = self.graph.options.contents.compressions.iter();
        let (_, method) =
            rules.rfind(|(names, _)| glob::matches(names.as_bytes(), section.name))?;
        let plain = &file[section.file_offset as usize..][..section.size as usize];
        let mut out = Vec::new();
        let format = match method {
            Compression::None => return None,
            Compression::Zlib(_) => elf::ELFCOMPRESS_ZLIB.into(),
            Compression::Zstd => elf::ELFCOMPRESS_ZSTD.into(),
        };
        for word in [format, section.size, section.align] {
            self.class().put_word(&mut out, word);
        }
        match *method {
            Compression::Zlib(level) => {
                out.extend(miniz_oxide::deflate::compress_to_vec_zlib(plain, level));
            }
            _ => compress(plain, &mut out, CompressionLevel::Fastest),
        }
        (out.len() < plain.len()).then_some(out)
    }
}
