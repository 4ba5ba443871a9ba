//! What a link tells the next early linker of the same program. It is only a hint.
//!
//! The file is a list of 128-bit words: the compiler's id, the size of the image, and then three lists of
//! keys, each after its length. They are those of headers, of bodies, and of all entries that were used.

use brine_compiler::{Decodable, Key};
use std::path::Path;

pub struct Note {
    /// See [`Store::compiler_id`](brine_compiler::Store::compiler_id).
    pub compiler_id: u128,
    pub image_size: u64,
    pub decodable: Vec<Decodable>,
    pub used: Vec<Key>,
}

impl Note {
    pub(super) fn write(&self, file: &Path) {
        let (mut headers, mut bodies) = (Vec::new(), Vec::new());
        for &entry in &self.decodable {
            match entry {
                Decodable::Header(key) => headers.push(key),
                Decodable::Bodies(key) => bodies.push(key),
            }
        }
        let mut words = vec![self.compiler_id, self.image_size.into()];
        for keys in [&headers, &bodies, &self.used] {
            words.push(keys.len() as u128);
            words.extend(keys.iter().map(|key| key.0));
        }
        // If a file is cut short and written again, ext4 sends it to the disk.
        _ = std::fs::remove_file(file);
        _ = std::fs::write(
            file,
            Vec::from_iter(words.into_iter().map(u128::to_le_bytes)).as_flattened(),
        );
    }

    /// `None` if another build of brine has written it, whose entries this one cannot decode.
    pub(super) fn read(file: &Path, compiler_id: u128) -> Option<Self> {
        let bytes = std::fs::read(file).ok()?;
        let mut words = bytes.as_chunks().0.iter().copied().map(u128::from_le_bytes);
        words.next().filter(|&id| id == compiler_id)?;
        let image_size = words.next()? as u64;
        let mut keys = || {
            let count = words.next()? as usize;
            Some(Vec::from_iter(words.by_ref().take(count).map(Key)))
        };
        let mut decodable = Vec::from_iter(keys()?.into_iter().map(Decodable::Header));
        decodable.extend(keys()?.into_iter().map(Decodable::Bodies));
        Some(Self { compiler_id, image_size, decodable, used: keys()? })
    }
}
