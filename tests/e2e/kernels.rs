//! The everyday loops of `tests/kernels` give the same results as in cargo's build.

use crate::harness::*;

#[test]
fn kernels_print_the_checksums_of_cargos_build() {
    let project = Project::copy_of(&checkout("tests/kernels"), "kernels");
    let expected = project.cargo("run --all-features -- --quick").succeeds().says("unseen/").stdout;
    let run = "run --release --all-features -- --quick";
    project.brine(run).succeeds().prints(&expected);

    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        project.brine(run).env("RUSTFLAGS", "-Ctarget-cpu=x86-64-v3").succeeds().prints(&expected);
    }
    if has_aarch64_linux() {
        let run = format!("run --target {AARCH64_LINUX} --release --all-features -- --quick");
        project.brine(&run).succeeds().prints(&expected);
    }
}
