//! What may befall the store costs time, and never changes the program.

use super::{Home, PUBLISHED_CRATES, USUAL};
use crate::harness::*;
use crate::random::Random;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Instant;

const CRATES: &str = "caches/brine/brine-crates";

impl Home {
    #[track_caller]
    fn clean_run_is_right(&self) {
        self.check_out("clean");
        self.brine("clean", "run -q").succeeds().prints(USUAL);
    }
}

#[test]
fn kills_at_random_moments() {
    let (home, mut random, started) = (Home::new(), Random(1), Instant::now());
    home.clean_run_is_right();
    let whole_build = started.elapsed();
    home.brine("clean", "cache clear").succeeds();
    // Each build goes on from what the killed ones have stored.
    for _ in 0..5 {
        home.check_out("killed");
        let mut build = home.brine("killed", "build");
        let mut child = build.process_group(0).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_build * random.below(100) as u32 / 250);
        command("sh").arg("-c").arg(format!("kill -KILL -{}", child.id())).finishes();
        child.wait().unwrap();
    }
    home.clean_run_is_right();
    home.brine("killed", "run -q").succeeds().prints(USUAL);
}

#[test]
fn damage_and_writes_to_restored_files() {
    let (home, mut random) = (Home::new(), Random(2));
    home.clean_run_is_right();
    home.clean_run_is_right();
    home.last_build_had(PUBLISHED_CRATES, 0);
    // These are hard links into the store.
    for file in home.files_under("clean/target") {
        if file.extension().is_some_and(|it| it == "rlib" || it == "so") {
            fs::write(file, "overwritten").unwrap();
        }
    }
    home.clean_run_is_right();
    home.report().says("the stored files could not be restored");

    for file in home.files_under(CRATES) {
        let mut bytes = fs::read(&file).unwrap();
        match random.below(4) {
            0 => fs::remove_file(&file).unwrap(),
            1 => fs::write(&file, &bytes[..bytes.len() / 2]).unwrap(),
            _ => {
                *random.pick(&mut bytes) ^= 1;
                fs::write(&file, bytes).unwrap();
            }
        }
    }
    home.clean_run_is_right();
    home.clean_run_is_right();
    home.last_build_had(PUBLISHED_CRATES, 0);
}

#[test]
fn eviction_during_a_build() {
    let home = Home::new();
    home.clean_run_is_right();
    let size = |file: &std::path::PathBuf| file.metadata().map_or(0, |file| file.len());
    let limit = home.files_under(CRATES).iter().map(size).sum::<u64>() / 2;
    std::thread::scope(|scope| {
        for mut run in ["first", "second"].map(|checkout| home.brine(checkout, "run -q")) {
            run.env("BRINE_CACHE_SIZE", limit.to_string()).env("LEVEL", "");
            scope.spawn(move || run.succeeds().prints(USUAL));
        }
    });
    // Only one build evicts at a time, so another may have added to it meanwhile.
    let mut relink = home.brine("first", "build");
    relink.env("BRINE_CACHE_SIZE", (limit - 1).to_string()).env("LEVEL", "").succeeds();
    assert!(home.files_under("caches").iter().map(size).sum::<u64>() <= limit + limit / 50);
}

#[test]
fn a_cache_that_cannot_be_written() {
    let home = Home::new();
    home.0.write(CRATES, "in the way");
    home.clean_run_is_right();
    home.last_build_had(0, PUBLISHED_CRATES).says("not stored");
    assert_eq!(home.0.read(CRATES), "in the way");
}
