//! A file of many entries, in which one is found without reading the others.
//!
//! | Part | Contents, as little-endian 64-bit words |
//! |---|---|
//! | header | [`MAGIC`], the number of entries, the end of the values |
//! | values | bytes |
//! | records | for each entry: two words of key, the end of its value, its checksum |
//! | buckets | a hash table with linear probing: part of a key above the entry's number plus one |
//! | stamps | for each entry: when it was last used, in milliseconds since 1970 |
//!
//! Only stamps change once the file is written. A checksum covers key and value, so damage to any
//! part can hide an entry but never alter one.

use brine_compiler::Key;
use memmap2::{Mmap, MmapOptions};
use rustc_hash::FxHashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;
use tempfile::NamedTempFile;

/// Ends in the version of this layout. That of the values is brine's own, and part of every key.
const MAGIC: u64 = u64::from_le_bytes(*b"brine\0\0\x01");
const WORD: usize = 8;
const HEADER: usize = 3 * WORD;
const RECORD: usize = 4 * WORD;
/// Beside its value an entry has a record, up to four buckets, and a stamp.
const OVERHEAD: u64 = (RECORD + 5 * WORD) as u64;
/// How many stamps are read and written back at once.
const STAMP_RUN: usize = 4096;

pub type Stamp = u64;

pub fn now() -> Stamp {
    stamp_of(SystemTime::now())
}

pub fn stamp_of(time: SystemTime) -> Stamp {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

#[derive(Clone, Copy)]
pub struct Entry<'e> {
    key: Key,
    value: &'e [u8],
    checksum: u64,
}

impl<'e> Entry<'e> {
    pub fn new(key: Key, value: &'e [u8]) -> Self {
        let checksum = xxhash_rust::xxh3::xxh3_64(value) ^ key.0 as u64 ^ (key.0 >> 64) as u64;
        Self { key, value, checksum }
    }

    /// The most that it adds to a pack.
    pub fn size(&self) -> u64 {
        self.value.len() as u64 + OVERHEAD
    }
}

pub struct Pack {
    path: PathBuf,
    /// All but the stamps.
    bytes: Mmap,
    /// Where the records start, and where the buckets do.
    records: usize,
    buckets: usize,
    /// A bit for each entry whose checksum is right, and one for each that has been found.
    sound: Vec<AtomicU64>,
    used: Vec<AtomicU64>,
}

impl Pack {
    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let (mut header, size) = ([0; HEADER], file.metadata()?.len());
        file.read_exact_at(&mut header, 0)?;
        let [magic, count, values_end] = [0, 1, 2].map(|index| word(&header, index));
        if magic != MAGIC || count.max(values_end) > size {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let (count, values_end) = (count as usize, values_end as usize);
        let stamps = values_end + count * RECORD + bucket_count(count) * WORD;
        if (stamps + count * WORD) as u64 != size {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // SAFETY: brine never shortens a pack, and writes to nothing but its stamps.
        let bytes = unsafe { MmapOptions::new().len(stamps).map(&file)? };
        let (records, buckets) = (values_end, values_end + count * RECORD);
        let [sound, used] =
            [(); 2].map(|()| (0..count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect());
        Ok(Self { path: path.to_owned(), bytes, records, buckets, sound, used })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn entry_count(&self) -> usize {
        (self.buckets - self.records) / RECORD
    }

    /// How many entries have been found to be sound.
    pub fn checked_count(&self) -> u32 {
        self.sound.iter().map(|bits| bits.load(Relaxed).count_ones()).sum()
    }

    /// The sound values under a key.
    pub fn find(&self, key: Key) -> impl Iterator<Item = &[u8]> {
        self.peek(key).map(|(number, value)| {
            set_bit(&self.used, number);
            value
        })
    }

    /// The same with their numbers, but they do not count as used.
    pub fn peek(&self, key: Key) -> impl Iterator<Item = (usize, &[u8])> {
        let table = &self.bytes[self.buckets..];
        let buckets = probes(key, table.len() / WORD).map(|index| word(table, index));
        let alike =
            buckets.take_while(|&bucket| bucket != 0).filter(move |&b| b >> 32 == tag(key) >> 32);
        alike.filter_map(move |bucket| {
            let number = (bucket as u32).wrapping_sub(1) as usize;
            let entry = self.entry(number).filter(|entry| entry.key == key)?;
            Some((number, entry.value))
        })
    }

    pub fn used_keys(&self) -> impl Iterator<Item = Key> {
        let words = self.used.iter().zip((0..).step_by(64)).filter(|it| it.0.load(Relaxed) != 0);
        let numbers = words.flat_map(|(_, first)| first..first + 64);
        numbers.filter(|&it| has_bit(&self.used, it)).filter_map(|it| Some(self.entry(it)?.key))
    }

    /// The entry of this number, unless it is damaged.
    pub fn entry(&self, number: usize) -> Option<Entry<'_>> {
        let records = &self.bytes[self.records..self.buckets];
        let record = records.get(number * RECORD..(number + 1) * RECORD)?;
        let [low, high, end, checksum] = [0, 1, 2, 3].map(|index| word(record, index));
        let start = if number == 0 { HEADER as u64 } else { word(records, 4 * number - 2) };
        let key = Key(u128::from(high) << 64 | u128::from(low));
        let value = self.bytes.get(start as usize..end as usize)?;
        if !has_bit(&self.sound, number) {
            (Entry::new(key, value).checksum == checksum).then(|| set_bit(&self.sound, number))?;
        }
        Some(Entry { key, value, checksum })
    }

    /// The [size](Entry::size) of each entry, without reading its value.
    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        let records = self.bytes[self.records..self.buckets].chunks_exact(RECORD);
        records.scan(HEADER as u64, |start, record| {
            let end = word(record, 2).min(self.records as u64);
            Some(end.saturating_sub(std::mem::replace(start, end)) + OVERHEAD)
        })
    }

    pub fn stamps(&self) -> io::Result<Vec<Stamp>> {
        let mut bytes = vec![0; self.entry_count() * WORD];
        File::open(&self.path)?.read_exact_at(&mut bytes, self.bytes.len() as u64)?;
        Ok((0..self.entry_count()).map(|number| word(&bytes, number)).collect())
    }

    /// Another link may be doing the same, and then an entry at worst looks older than it is.
    pub fn stamp_used(&self, now: Stamp) -> io::Result<()> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        for (used, first) in self.used.chunks(STAMP_RUN / 64).zip((0..).step_by(STAMP_RUN)) {
            if used.iter().all(|bits| bits.load(Relaxed) == 0) {
                continue;
            }
            let position = (self.bytes.len() + first * WORD) as u64;
            let mut stamps = vec![0; STAMP_RUN.min(self.entry_count() - first) * WORD];
            file.read_exact_at(&mut stamps, position)?;
            for (index, stamp) in stamps.chunks_exact_mut(WORD).enumerate() {
                if has_bit(used, index) {
                    stamp.copy_from_slice(&now.to_le_bytes());
                }
            }
            file.write_all_at(&stamps, position)?;
        }
        Ok(())
    }
}

/// Writes values as they come, and the rest at the end.
pub struct PackWriter {
    file: BufWriter<NamedTempFile>,
    values_end: u64,
    size: u64,
    /// Each entry's key, the end of its value, its checksum and its stamp.
    records: Vec<(Key, u64, u64, Stamp)>,
    present: FxHashSet<(Key, u64)>,
}

impl PackWriter {
    pub fn new(file: NamedTempFile) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 18, file);
        file.write_all(&[0; HEADER])?;
        let start = HEADER as u64;
        Ok(Self { file, values_end: start, size: start, records: vec![], present: <_>::default() })
    }

    /// No less than the size of the finished file, once it has an entry.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.records.iter().map(|&(key, ..)| key)
    }

    /// Does nothing if the pack has the same key with the same value.
    pub fn add(&mut self, entry: Entry, stamp: Stamp) -> io::Result<()> {
        if self.present.insert((entry.key, entry.checksum)) {
            self.file.write_all(entry.value)?;
            self.values_end += entry.value.len() as u64;
            self.size += entry.size();
            self.records.push((entry.key, self.values_end, entry.checksum, stamp));
        }
        Ok(())
    }

    /// The file, unless it would have no entry.
    pub fn finish(mut self) -> io::Result<Option<NamedTempFile>> {
        if self.records.is_empty() {
            return Ok(None);
        }
        let mut buckets = vec![0; bucket_count(self.records.len())];
        for (&(key, ..), number) in self.records.iter().zip(1..) {
            let free = probes(key, buckets.len()).find(|&index| buckets[index] == 0);
            buckets[free.expect("half the buckets stay free")] = tag(key) | number;
        }
        let records = self.records.iter();
        let records =
            records.flat_map(|&(Key(key), end, sum, _)| [key as u64, (key >> 64) as u64, end, sum]);
        let stamps = self.records.iter().map(|&(.., stamp)| stamp);
        for word in records.chain(buckets).chain(stamps) {
            self.file.write_all(&word.to_le_bytes())?;
        }
        let file = self.file.into_inner()?;
        let header = [MAGIC, self.records.len() as u64, self.values_end].map(u64::to_le_bytes);
        file.as_file().write_all_at(header.as_flattened(), 0)?;
        Ok(Some(file))
    }
}

fn has_bit(bits: &[AtomicU64], index: usize) -> bool {
    bits[index / 64].load(Relaxed) >> (index % 64) & 1 == 1
}

fn set_bit(bits: &[AtomicU64], index: usize) {
    // A write would take the cache line from the other cores.
    if !has_bit(bits, index) {
        bits[index / 64].fetch_or(1 << (index % 64), Relaxed);
    }
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(*bytes[index * WORD..].first_chunk().expect("a whole word"))
}

fn bucket_count(entries: usize) -> usize {
    (2 * entries).next_power_of_two()
}

fn tag(key: Key) -> u64 {
    ((key.0 >> 96) as u64) << 32
}

/// The buckets in which a key may be, in order.
fn probes(key: Key, buckets: usize) -> impl Iterator<Item = usize> {
    (0..buckets).map(move |step| (key.0 as usize).wrapping_add(step) & (buckets - 1))
}
