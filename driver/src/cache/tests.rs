use super::*;
use std::fs;
use std::path::{Path, PathBuf};

/// Unlike [`PackStore::open`], it does not hash the executable.
fn open(folder: &Path, limit: u64) -> PackStore {
    PackStore::open_as(0, CacheSettings { folder: folder.to_owned(), limit })
}

/// One link's use of the cache.
fn link<T>(folder: &Path, limit: u64, work: impl FnOnce(&PackStore) -> T) -> T {
    let cache = open(folder, limit);
    let result = work(&cache);
    cache.close().unwrap();
    // Stamps count milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(2));
    result
}

fn key(number: u32) -> Key {
    Key(xxhash_rust::xxh3::xxh3_128(&number.to_le_bytes()))
}

fn value(number: u32) -> Vec<u8> {
    format!("{number:101}").into()
}

fn put(cache: &PackStore, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| cache.put(key(number), &value(number)));
}

fn values(cache: &PackStore, number: u32) -> Vec<&[u8]> {
    let mut values = Vec::new();
    cache.find(key(number), &mut |value| {
        values.push(value);
        ControlFlow::Continue(())
    });
    values
}

/// How many are found. Each must be right.
fn found(cache: &PackStore, numbers: std::ops::Range<u32>) -> usize {
    let found = numbers.filter_map(|number| Some((number, *values(cache, number).first()?)));
    found.inspect(|&(number, bytes)| assert_eq!(bytes, value(number))).count()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn many_links_leave_few_packs_and_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for round in 0..60 {
        link(folder.path(), u64::MAX, |cache| {
            assert_eq!(found(cache, 0..1000), round as usize * 10);
            put(cache, round * 10..round * 10 + 10);
        });
        assert!(files(folder.path()).len() <= 8);
    }
}

#[test]
fn a_key_may_have_several_values() {
    let folder = tempfile::tempdir().unwrap();
    link(folder.path(), u64::MAX, |cache| [1u8, 2, 1].map(|n| cache.put(key(0), &[n])));
    let all = link(folder.path(), u64::MAX, |cache| values(cache, 0).concat());
    assert_eq!(all, [1, 2]);
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let (folder, limit) = (tempfile::tempdir().unwrap(), 20_000);
    link(folder.path(), limit, |cache| put(cache, 0..100));
    link(folder.path(), limit, |cache| assert_eq!(found(cache, 40..60), 20));
    link(folder.path(), limit, |cache| put(cache, 100..160));
    assert!(contents(folder.path()).unwrap().bytes() <= limit);
    link(folder.path(), limit, |cache| {
        assert_eq!(found(cache, 40..60) + found(cache, 100..160), 80);
        assert!(found(cache, 0..40) + found(cache, 60..100) < 10);
    });
    link(folder.path(), limit, |cache| put(cache, 1000..2000));
    assert!(contents(folder.path()).unwrap().bytes() <= limit);
}

#[test]
fn damage_to_any_byte_is_at_worst_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    link(folder.path(), u64::MAX, |cache| put(cache, 0..3));
    let path = files(folder.path()).remove(0);
    let whole = fs::read(&path).unwrap();
    let found_in = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        found(&open(folder.path(), u64::MAX), 0..3)
    };
    assert_eq!(found_in(&whole), 3);
    for at in 0..whole.len() {
        assert_eq!(found_in(&whole[..at]), 0);
        for flipped in [0x01, 0xff] {
            let mut bytes = whole.clone();
            bytes[at] ^= flipped;
            let found = found_in(&bytes);
            assert!(found == 2 || !(24..24 + 3 * 101).contains(&at));
        }
    }
}

#[test]
fn only_abandoned_files_of_ours_are_removed() {
    let folder = tempfile::tempdir().unwrap();
    let [notes, abandoned] = ["notes.txt", "x.brine-partial"].map(|name| folder.path().join(name));
    [&notes, &abandoned].iter().for_each(|path| fs::write(path, "text").unwrap());
    link(folder.path(), u64::MAX, |running| {
        put(running, 0..5000);
        clear(folder.path()).unwrap();
    });
    assert!(notes.exists() && !abandoned.exists());
    assert_eq!(link(folder.path(), u64::MAX, |cache| found(cache, 0..5000)), 5000);
    clear(folder.path()).unwrap();
    assert_eq!(files(folder.path()), [notes]);
}
