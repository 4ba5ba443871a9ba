//! Universal files, which hold a file for each of several architectures (`mach-o/fat.h`).

use super::arch::Cpu;
use crate::{Error, Result};
use object::read::macho::{FatArch, MachHeader, MachOFatFile32, MachOFatFile64};
use object::{LittleEndian as Le, macho};

/// Slices start on a page of the largest size, 16 KiB.
const ALIGN_POWER: u32 = 14;

/// The part of a universal file that is for `cpu`, or the whole of any other file.
pub fn slice<'b>(bytes: &'b [u8], cpu: &Cpu) -> Result<&'b [u8]> {
    fn find<'a>(all: &[impl FatArch], bytes: &'a [u8], wanted: &Cpu) -> Result<&'a [u8]> {
        let matching = all.iter().filter(|slice| slice.cputype() == wanted.cpu_type);
        let slice = matching.min_by_key(|slice| slice.cpusubtype()).ok_or_else(|| {
            Error::new(format!("this universal file has no part for {}", wanted.facts().name))
                .help("rebuild it for the target")
        })?;
        Ok(slice.data(bytes)?)
    }
    match bytes.first_chunk().copied().map(u32::from_be_bytes) {
        Some(macho::FAT_MAGIC) => find(MachOFatFile32::parse(bytes)?.arches(), bytes, cpu),
        Some(macho::FAT_MAGIC_64) => find(MachOFatFile64::parse(bytes)?.arches(), bytes, cpu),
        _ => Ok(bytes),
    }
}

/// Joins Mach-O files, each for another architecture, into a universal one.
pub fn join(files: &[&[u8]]) -> Result<Vec<u8>> {
    let too_large =
        |_| Error::new("a universal file cannot exceed 4 GiB").help("lower the `debug` level");
    let mut words = vec![macho::FAT_MAGIC, files.len() as u32];
    let mut out = vec![0; 1 << ALIGN_POWER];
    for &file in files {
        let header = macho::MachHeader64::<Le>::parse(file, 0)?;
        let start = out.len().next_multiple_of(1 << ALIGN_POWER);
        let end = u32::try_from(start + file.len()).map_err(too_large)?;
        let (offset, size) = (start as u32, end - start as u32);
        words.extend([header.cputype(Le), header.cpusubtype(Le), offset, size, ALIGN_POWER]);
        out.resize(start, 0);
        out.extend_from_slice(file);
    }
    for (field, word) in out.chunks_exact_mut(4).zip(words) {
        field.copy_from_slice(&word.to_be_bytes());
    }
    Ok(out)
}
