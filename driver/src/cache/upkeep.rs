//! Keeps the packs few, since a look-up asks each, and packs and crates together within the limit.
//!
//! A pack is changed by copying entries into a new one and then removing it, so a kill in between
//! only leaves duplicates, which the next copy drops.

use super::CacheSettings;
use super::crates::{self, Stored};
use super::folder::{self, Listed};
use super::pack::{Pack, Stamp};
use std::cmp::Reverse;
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

const MAX_PACKS: usize = 8;

/// What is left after an eviction. Leaving room makes that rare.
pub fn budget(settings: &CacheSettings) -> u64 {
    settings.limit - settings.limit / 4
}

pub fn tidy(settings @ CacheSettings { folder, limit }: &CacheSettings) -> io::Result<()> {
    let Ok(lock) = File::open(folder) else { return Ok(()) };
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        return Ok(());
    }
    folder::remove_abandoned(folder)?;
    let mut packs = folder::packs(folder)?;
    let room = limit.checked_sub(packs.iter().map(|pack| pack.size).sum());
    let fits = |crate_bytes| room.is_some_and(|room| crate_bytes <= room);
    if !crates::total(folder).is_some_and(fits) {
        let mut outcome = Ok(());
        crates::recount(folder, || {
            let mut crates = crates::list(folder);
            let bytes = |crates: &[Stored]| crates.iter().map(|stored| stored.size).sum();
            if !fits(bytes(&crates)) {
                outcome = evict(folder, &packs, &mut crates, budget(settings));
            }
            bytes(&crates)
        });
        outcome?;
        packs = folder::packs(folder)?;
    }
    if packs.len() > MAX_PACKS {
        let small = smallest(&packs);
        let opened: Vec<_> = small.iter().flat_map(Thinned::open).collect();
        copy(folder, &opened)?;
        folder::remove(small)?;
    }
    Ok(())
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

/// A pack, and the stamps of those of its entries that are to stay.
struct Thinned<'l> {
    listed: &'l Listed,
    pack: Pack,
    stamps: Vec<Option<Stamp>>,
}

impl<'l> Thinned<'l> {
    fn open(listed: &'l Listed) -> io::Result<Self> {
        let pack = Pack::open(&listed.path)?;
        Ok(Self { listed, stamps: pack.stamps()?.into_iter().map(Some).collect(), pack })
    }
}

enum Item {
    Entry { pack: u32, number: u32 },
    Crate(u32),
}

/// Keeps the most recently used entries and crates that fit into `budget` bytes.
fn evict(
    folder: &Path,
    packs: &[Listed],
    crates: &mut Vec<Stored>,
    mut budget: u64,
) -> io::Result<()> {
    let mut opened: Vec<_> = packs.iter().flat_map(Thinned::open).collect();
    let mut items: Vec<_> =
        crates.iter().zip(0..).map(|(it, at)| (it.used, it.size, Item::Crate(at))).collect();
    for (thinned, pack) in opened.iter().zip(0..) {
        let entries = thinned.stamps.iter().flatten().zip(thinned.pack.sizes()).zip(0..);
        items.extend(
            entries.map(|((&used, size), number)| (used, size, Item::Entry { pack, number })),
        );
    }
    items.sort_by_key(|&(used, ..)| Reverse(used));
    let mut is_evicted = vec![false; crates.len()];
    for (_, size, item) in items {
        match (budget.checked_sub(size), item) {
            (Some(rest), _) => budget = rest,
            (None, Item::Crate(at)) => is_evicted[at as usize] = true,
            (None, Item::Entry { pack, number }) => {
                opened[pack as usize].stamps[number as usize] = None;
            }
        }
    }
    let mut is_evicted = is_evicted.into_iter();
    crates
        .extract_if(.., |_| is_evicted.next() == Some(true))
        .for_each(|it| crates::remove(&it.path));

    let (whole, thinned): (Vec<_>, Vec<_>) =
        opened.into_iter().partition(|pack| pack.stamps.iter().all(Option::is_some));
    // If the disk has no room for the copy, all the entries of those packs go.
    let copied = copy(folder, &thinned);
    let gone = packs.iter().filter(|pack| whole.iter().all(|kept| kept.listed.path != pack.path));
    folder::remove(gone).and(copied)
}

/// Makes one pack of the sound entries that are to stay.
fn copy(folder: &Path, packs: &[Thinned]) -> io::Result<()> {
    let mut entries = Vec::new();
    for Thinned { pack, stamps, .. } in packs {
        let numbered = stamps.iter().enumerate();
        entries.extend(numbered.filter_map(|(number, &stamp)| Some((stamp?, pack, number))));
    }
    // Of duplicates the first is kept, and what is used together comes to lie together.
    entries.sort_by_key(|&(stamp, ..)| Reverse(stamp));
    let mut writer = folder::start_pack(folder)?;
    for (stamp, pack, number) in entries {
        pack.entry(number).map_or(Ok(()), |entry| writer.add(entry, stamp))?;
    }
    folder::publish(writer)
}
