//! Brief runs of the generators. `cargo xtask generate` runs more.

use crate::harness::{BRINE, has_tool};
use brine_generator::{Case, Program, Project, Signature, compare};

fn agree<C: Case>(cases: u64, levels: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let project = Project::new(&BRINE, folder.path(), None).unwrap();
    if let Err(difference) = compare::<C>(&project, 0..cases, levels) {
        panic!("{difference}");
    }
}

#[test]
fn programs_agree_with_rustc() {
    agree::<Program>(40, &["0", "3", "s"]);
}

#[test]
fn signatures_agree_with_c_and_rustc() {
    if has_tool("cc") {
        agree::<Signature>(30, &["0", "3"]);
    }
}
