//! Brief runs of the generators. `cargo xtask generate` runs more.

use crate::harness::{AARCH64_LINUX, BRINE, has_aarch64_linux, has_tool};
use brine_generator::{Case, Chain, Program, Project, Signature, compare};

fn agree<C: Case>(target: Option<&str>, cases: u64, levels: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let project = Project::new(&BRINE, folder.path(), target).unwrap();
    if let Err(difference) = compare::<C>(&project, 0..cases, levels) {
        panic!("{difference}");
    }
}

#[test]
fn programs_agree_with_rustc() {
    agree::<Program>(None, 40, &["0", "3", "3i", "s"]);
}

#[test]
fn signatures_agree_with_c_and_rustc() {
    if has_tool("cc") {
        agree::<Signature>(None, 30, &["0", "3"]);
    }
}

#[test]
fn chains_of_intrinsics_agree_with_rustc() {
    agree::<Chain>(None, 16, &["3"]);
    if has_aarch64_linux() {
        agree::<Chain>(Some(AARCH64_LINUX), 16, &["3"]);
    }
}

#[test]
fn both_agree_on_aarch64() {
    if has_aarch64_linux() {
        agree::<Program>(Some(AARCH64_LINUX), 20, &["0", "3"]);
        agree::<Signature>(Some(AARCH64_LINUX), 30, &["3"]);
    }
}
