use super::*;
use std::fs;
use std::path::{Path, PathBuf};

/// One link's use of the cache. Unlike [`Cache::open`], it does not hash the executable.
fn link<T>(folder: &Path, limit: u64, work: impl FnOnce(&Cache) -> T) -> T {
    let settings = Some(CacheSettings { folder: folder.to_owned(), limit });
    let cache = Cache { settings, packs: folder::open_packs(folder), ..Cache::default() };
    let result = work(&cache);
    cache.close().unwrap();
    // Stamps count milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(2));
    result
}

fn value(number: u32) -> String {
    format!("{number:100}")
}

fn put(cache: &Cache, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| cache.put(cache.key(number), &value(number)));
}

/// How many are found. Each must be right.
fn found(cache: &Cache, numbers: std::ops::Range<u32>) -> usize {
    let found = numbers.filter_map(|number| Some((number, cache.get(cache.key(number))?)));
    found.inspect(|(number, text): &(u32, String)| assert_eq!(*text, value(*number))).count()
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
    link(folder.path(), u64::MAX, |cache| [1u8, 2, 1].map(|n| cache.put(cache.key("k"), &n)));
    let all = link(folder.path(), u64::MAX, |cache| cache.all(cache.key("k")).collect::<Vec<u8>>());
    assert_eq!(all, [1, 2]);
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let (folder, limit) = (tempfile::tempdir().unwrap(), 20_000);
    link(folder.path(), limit, |cache| put(cache, 0..100));
    link(folder.path(), limit, |cache| assert_eq!(found(cache, 40..60), 20));
    link(folder.path(), limit, |cache| put(cache, 100..160));
    assert!(contents(folder.path()).unwrap().bytes <= limit);
    link(folder.path(), limit, |cache| {
        assert_eq!(found(cache, 40..60) + found(cache, 100..160), 80);
        assert!(found(cache, 0..40) + found(cache, 60..100) < 10);
    });
    link(folder.path(), limit, |cache| put(cache, 1000..2000));
    assert!(contents(folder.path()).unwrap().bytes <= limit);
}

#[test]
fn damage_to_any_byte_is_at_worst_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    link(folder.path(), u64::MAX, |cache| put(cache, 0..3));
    let path = files(folder.path()).remove(0);
    let whole = fs::read(&path).unwrap();
    let found_in = |bytes: &[u8]| {
        // A new file, since the old one is still mapped.
        fs::remove_file(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        found(&Cache { packs: folder::open_packs(folder.path()), ..Cache::default() }, 0..3)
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
