//! What may befall a cache costs time, and never changes the program.

use super::{SavedLink, WORDS};
use crate::harness::*;
use crate::random::Random;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

fn saved() -> (Project, SavedLink) {
    let project = Project::new(WORDS);
    project.brine("build --release --save-links saved").succeeds();
    let link = SavedLink::only_one_in(&project);
    (project, link)
}

fn files(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.path("cache")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn kills_at_random_moments() {
    let ((project, link), mut random) = (saved(), Random(1));
    let started = Instant::now();
    link.replay_agrees(&project);
    let whole_link = started.elapsed();
    let size: u64 = files(&project).iter().map(|file| file.metadata().unwrap().len()).sum();
    for round in 0..12 {
        let mut replay = link.replay(&project);
        // Every other link starts with nothing. The rest have to evict.
        match round % 2 {
            0 => fs::remove_dir_all(project.path("cache")).unwrap(),
            _ => _ = replay.env("BRINE_CACHE_SIZE", (size / 2).to_string()),
        }
        let mut child = replay.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_link * random.below(100) as u32 / [100, 400][round % 2]);
        child.kill().unwrap();
        child.wait().unwrap();
        link.replay_agrees(&project);
    }
}

#[test]
fn damaged_entries() {
    let ((project, link), mut random) = (saved(), Random(2));
    link.replay_agrees(&project);
    for flips in [1, 10, 100, 1000, 0] {
        for file in files(&project) {
            let mut bytes = fs::read(&file).unwrap();
            (0..flips).for_each(|_| *random.pick(&mut bytes) ^= 1 << random.below(8));
            if flips == 0 {
                bytes.truncate(random.below(bytes.len() as u64) as usize);
            }
            fs::write(file, bytes).unwrap();
        }
        link.replay_agrees(&project);
        assert!(link.replay_agrees(&project).compiled_nothing(), "the cache heals");
    }
}

#[test]
fn no_room_for_the_cache() {
    let (project, link) = saved();
    // The program fits within this limit on a file's size, and its cache does not.
    let blocks = link.uncached.len().div_ceil(512);
    let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
    let mut replay = project.command(project.script("limited", &limited), "");
    replay.arg(&*BRINE).arg("replay").arg(&link.folder).env("BRINE_CACHE_DIR", "cache");
    link.check(replay.succeeds().says("cannot write the cache"));
    assert!(files(&project).iter().all(|file| file.extension().unwrap() == "brine-log"));

    project.write("file", "text");
    let mut replay = link.replay(&project);
    link.check(replay.env("BRINE_CACHE_DIR", "file").succeeds().says("cannot write the cache"));
    assert_eq!(project.read("file"), "text");
}

#[test]
fn links_at_the_same_time() {
    let (project, link) = saved();
    std::thread::scope(|scope| {
        for limit in ["2G", "2G", "300k"] {
            let copy = SavedLink {
                folder: tempfile::tempdir_in(&project.root).unwrap().keep(),
                ..link.clone()
            };
            command("cp").arg("-RT").args([&link.folder, &copy.folder]).succeeds();
            let mut replay = copy.replay(&project);
            replay.env("BRINE_CACHE_SIZE", limit);
            scope.spawn(move || {
                (0..3).for_each(|_| _ = copy.check(replay.succeeds().omits("warning")))
            });
        }
    });
}
