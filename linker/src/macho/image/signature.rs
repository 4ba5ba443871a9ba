//! The ad-hoc code signature, without which the kernel runs no arm64 code (xnu's `cs_blobs.h`).
//!
//! It ends the file, and is a directory of the SHA-256 of every 4 KiB before it. Numbers are
//! big-endian. It is marked as a linker's, so that Apple's tools replace it without being forced.

use rayon::prelude::*;
use sha2::{Digest, Sha256};

pub const ALIGNMENT: usize = 16;

const EMBEDDED_SIGNATURE: u32 = 0xfade_0cc0;
const CODE_DIRECTORY: u32 = 0xfade_0c02;
/// The first version that describes the executable segment.
const VERSION: u32 = 0x2_0400;
const AD_HOC: u32 = 0x2;
const LINKER_SIGNED: u32 = 0x2_0000;
const SHA_256: u8 = 2;
const HASH_SIZE: usize = 32;
const PAGE_POWER: u8 = 12;

/// The outer blob's header and its one entry, padded.
const DIRECTORY_OFFSET: usize = 24;
const DIRECTORY_HEADER_SIZE: usize = 88;

fn hashes_offset(name: &[u8]) -> usize {
    (DIRECTORY_OFFSET + DIRECTORY_HEADER_SIZE + name.len() + 1).next_multiple_of(ALIGNMENT)
}

/// The size of the signature that follows `signed` bytes.
pub fn size(signed: usize, name: &[u8]) -> usize {
    hashes_offset(name) + HASH_SIZE * signed.div_ceil(1 << PAGE_POWER)
}

pub fn append(file: &mut Vec<u8>, name: &[u8], text_size: u64, is_executable: bool) {
    let hashes: Vec<_> = file.par_chunks(1 << PAGE_POWER).map(Sha256::digest).collect();
    let (signed, size) = (file.len(), size(file.len(), name));
    let words: &[&[u32]] = &[
        &[EMBEDDED_SIGNATURE, size as u32, 1],
        // The directory's slot, its offset, and padding.
        &[0, DIRECTORY_OFFSET as u32, 0],
        &[CODE_DIRECTORY, (size - DIRECTORY_OFFSET) as u32, VERSION, AD_HOC | LINKER_SIGNED],
        &[(hashes_offset(name) - DIRECTORY_OFFSET) as u32, DIRECTORY_HEADER_SIZE as u32],
        // No hashes of entitlements or the like, and then the pages.
        &[0, hashes.len() as u32, signed as u32],
        &[u32::from_be_bytes([HASH_SIZE as u8, SHA_256, 0, PAGE_POWER])],
        // No scatter list, team or 64-bit limit.
        &[0; 6],
    ];
    file.extend(words.concat().into_iter().flat_map(u32::to_be_bytes));
    file.extend([0, text_size, is_executable.into()].into_iter().flat_map(u64::to_be_bytes));
    file.extend(name);
    file.resize(signed + hashes_offset(name), 0);
    file.extend(hashes.into_iter().flatten());
}
