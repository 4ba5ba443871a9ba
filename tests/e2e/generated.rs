//! Brief runs of the generators. `cargo xtask generate` runs more.

use crate::harness::{
    AARCH64_LINUX, ARM_LINUX, BRINE, RISCV_LINUX, has_aarch64_linux, has_machine, has_tool,
};
use brine_generator::{Case, Chain, Loop, Program, Project, Signature, compare};

fn agree<C: Case>(target: Option<&str>, cases: u64, levels: &[&str]) {
    agree_with_flags::<C>(target, "", cases, levels);
}

fn agree_with_flags<C: Case>(target: Option<&str>, flags: &str, cases: u64, levels: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let project = Project::new(&BRINE, folder.path(), target).unwrap().with_rustflags(flags);
    if let Err(difference) = compare::<C>(&project, 0..cases, levels) {
        panic!("for {target:?} with `{flags}`: {difference}");
    }
}

#[test]
fn programs_agree_with_rustc() {
    agree::<Program>(None, 40, &["0", "3", "3i", "s"]);
}

#[test]
fn loops_agree_with_rustc_on_each_cpu() {
    let mut cpus = vec![(None, "")];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        cpus.extend([(None, "-Ctarget-feature=-avx2"), (None, "-Ctarget-cpu=x86-64-v3")]);
    }
    cpus.extend(has_aarch64_linux().then_some((Some(AARCH64_LINUX), "")));
    let folder = tempfile::tempdir().unwrap();
    for (target, flags) in cpus {
        let project = Project::new(&BRINE, folder.path(), target).unwrap().with_rustflags(flags);
        if let Err(difference) = compare::<Loop>(&project, 0..60, &["3"]) {
            panic!("for {target:?} with `{flags}`: {difference}");
        }
    }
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

#[test]
fn both_agree_on_arm_and_risc_v() {
    for (target, flags, levels) in [
        ("thumbv6m-none-eabi", "", &["3", "z"][..]),
        ("thumbv7em-none-eabihf", "", &["z", "0"]),
        (ARM_LINUX, "", &["3"]),
        ("riscv32i-unknown-none-elf", "", &["0", "z"]),
        ("riscv32imac-unknown-none-elf", "", &["3", "z"]),
        (RISCV_LINUX, "-Ctarget-feature=+zba,+zbb,+zbs", &["3"]),
    ] {
        if has_machine(target) {
            agree_with_flags::<Program>(Some(target), flags, 12, levels);
            agree_with_flags::<Signature>(Some(target), flags, 20, &levels[..1]);
        }
    }
}
