//! A `staticlib` for macOS, in a program that lld links and in one that brine links.

use super::judges::llvm;
use super::linking::linker;
use super::{Mac, write_sdk};
use crate::harness::*;

#[test]
fn a_static_library_works_with_either_linker() {
    let project = Project::copy("macos");
    let sdk = write_sdk(&project);
    project.append("Cargo.toml", "\n[lib]\npath = 'src/library.rs'\ncrate-type = ['staticlib']\n");
    let entry = "#[unsafe(no_mangle)] extern \"C\" fn run() { main() }";
    project.write("src/library.rs", &(project.read("src/main.rs") + entry));
    project.write("host.rs", "unsafe extern \"C\" { safe fn run(); } fn main() { run() }");
    let profiles = [("dev", "debug"), ("release", "release")];
    for (mac, (profile, folder)) in Mac::all().into_iter().zip(profiles) {
        mac.brine(&project, &format!("build --lib --profile {profile}")).succeeds();
        let library = mac.built(&project, folder).join("libmacos.a");
        for linker in [linker(&project), "rust-lld".into()] {
            let line = format!("--edition=2024 host.rs -lstatic=macos --target {}", mac.target());
            let mut rustc = project.command("rustc", &line);
            rustc.arg(format!("-Clinker={}", linker.display())).arg("-L");
            rustc.arg(mac.built(&project, folder)).env("SDKROOT", &sdk).succeeds().omits("warning");
            mac.run(&project.path("host")).succeeds().prints(&project.read("expected.txt"));
        }

        let members = llvm("ar t", &library);
        let ours = members.lines().find(|name| name.contains(".brine.")).unwrap();
        project.command("llvm-ar-22", "x").arg(&library).arg(ours).succeeds();
        llvm("objdump --macho --private-headers -r --dwarf=frames", &project.path(ours));
        let lines = llvm("dwarfdump --name=run", &project.path(ours));
        assert_eq!(lines.contains("library.rs"), profile == "dev");
    }
}

#[test]
fn static_libraries_share_a_crate_with_constructors() {
    let (project, in_all) = crate::symbols::with_shared_helper();
    let sdk = write_sdk(&project);
    let host = "unsafe extern \"C\" { safe fn a(); safe fn b(); } fn main() { a(); b(); a(); b() }";
    project.write("host.rs", host);
    let profiles = [("dev", "debug"), ("release", "release")];
    for (mac, (profile, folder)) in Mac::all().into_iter().zip(profiles) {
        let built = mac.built(&project, folder);
        mac.brine(&project, &format!("build -p a -p b --profile {profile}")).succeeds();
        for linker in [linker(&project), "rust-lld".into()] {
            let line = format!("--edition=2024 host.rs -la -lb --target {}", mac.target());
            let mut rustc = project.command("rustc", &line);
            rustc.arg(format!("-Clinker={}", linker.display())).arg("-L").arg(&built);
            rustc.env("SDKROOT", &sdk).succeeds().omits("warning");
            mac.run(&project.path("host")).succeeds().prints(in_all);
        }
        let mut build = mac.brine(&project, &format!("build -p app --profile {profile}"));
        build.env("LIBRARIES", &built).succeeds().omits("warning");
        mac.run(&built.join("app")).succeeds().prints(in_all);
    }
}
