//! Guaranteed tail calls, variadic definitions, second returns and interrupt handlers, which the
//! project `conventions` checks from within.

use crate::harness::*;

fn passes(project: &Project, target: &str, profile: &str, flags: &str) {
    let mut run = project.brine(&format!("run --profile {profile} --target {target}"));
    // The emulator then checks signatures on return addresses.
    run.env("QEMU_CPU", "max,pauth-impdef=on");
    run.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", flags).succeeds().prints("ok\n");
}

#[test]
fn unstable_calls_work() {
    let project = Project::copy("conventions");
    passes(&project, TARGET, "dev", "");
    passes(&project, TARGET, "release", "");
    passes(&project, TARGET, "release", "-Zcf-protection=full -Cforce-frame-pointers");
}

#[test]
fn unstable_calls_work_on_aarch64() {
    if has_aarch64_linux() {
        let project = Project::copy("conventions");
        passes(&project, AARCH64_LINUX, "dev", "");
        passes(&project, AARCH64_LINUX, "release", "-Zbranch-protection=bti,pac-ret");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn unstable_calls_work_in_apples_convention() {
    use crate::macos::Mac;
    if Mac::all().contains(&Mac::Arm) {
        let project = Project::copy("conventions");
        Mac::Arm.brine(&project, "build --release").env("RUSTC_BOOTSTRAP", "1").succeeds();
        Mac::Arm.run(&Mac::Arm.built(&project, "release/conventions")).succeeds().prints("ok\n");
    }
}
