//! Keeps the packs few, since a look-up asks each, and their total size within the limit.
//!
//! Both are done by copying entries into a new pack and then removing the old ones, so a kill in
//! between only leaves duplicates, which the next copy drops.

use super::CacheSettings;
use super::folder::{self, Listed};
use super::pack::{Pack, Stamp};
use std::cmp::Reverse;
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

const MAX_PACKS: usize = 8;

pub fn tidy(CacheSettings { folder, limit }: &CacheSettings) -> io::Result<()> {
    let Ok(lock) = File::open(folder) else { return Ok(()) };
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        return Ok(());
    }
    folder::remove_abandoned(folder)?;
    let packs = folder::packs(folder)?;
    if packs.iter().map(|pack| pack.size).sum::<u64>() > *limit {
        // Leaving room makes this rare. If the disk has none for the copy, all entries go.
        let copied = copy_most_recent(folder, &packs, limit - limit / 4);
        folder::remove(&packs).and(copied)
    } else if packs.len() > MAX_PACKS {
        let small = smallest(&packs);
        copy_most_recent(folder, small, u64::MAX)?;
        folder::remove(small)
    } else {
        Ok(())
    }
}

/// At least two packs. A pack is taken only with others of half its size together, so an entry is
/// copied a logarithmic number of times.
fn smallest(packs: &[Listed]) -> &[Listed] {
    let mut first = packs.len() - 2;
    let mut size = packs[first].size + packs[first + 1].size;
    while first > 0 && packs[first - 1].size <= 2 * size {
        first -= 1;
        size += packs[first].size;
    }
    &packs[first..]
}

/// Makes one pack of the most recently used sound entries that fit into `budget` bytes.
fn copy_most_recent(folder: &Path, packs: &[Listed], budget: u64) -> io::Result<()> {
    let packs: Vec<Pack> = packs.iter().flat_map(|pack| Pack::open(&pack.path)).collect();
    let mut entries: Vec<(Stamp, &Pack, usize)> = Vec::new();
    for pack in &packs {
        let stamps = pack.stamps().unwrap_or_default().into_iter();
        entries.extend(stamps.enumerate().map(|(number, stamp)| (stamp, pack, number)));
    }
    entries.sort_by_key(|&(stamp, ..)| Reverse(stamp));
    let mut writer = folder::start_pack(folder)?;
    for (stamp, pack, number) in entries {
        if let Some(entry) = pack.entry(number)
            && writer.size() + entry.size() <= budget
        {
            writer.add(entry, stamp)?;
        }
    }
    folder::publish(writer)
}
