//! Programs for macOS, judged by LLVM's tools and run by `tests/loader`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod building;
mod judges;
mod large;
mod linking;
mod sdk;
mod static_libraries;

use crate::harness::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mac {
    Intel,
    Arm,
}

const ARM_ROOT: &str = "/usr/aarch64-linux-gnu";

impl Mac {
    /// Those that this machine has the tools for.
    pub fn all() -> Vec<Self> {
        let tools = ["llvm-objdump-22", "lldb-22", "qemu-aarch64"];
        let targets = [Self::Intel.target(), Self::Arm.target(), "aarch64-unknown-linux-gnu"];
        let is_ready = tools.into_iter().all(has_tool) && targets.into_iter().all(has_target);
        if is_ready { vec![Self::Intel, Self::Arm] } else { Vec::new() }
    }

    pub fn target(self) -> &'static str {
        ["x86_64-apple-darwin", "aarch64-apple-darwin"][self as usize]
    }

    /// As Apple's tools spell it.
    pub fn name(self) -> &'static str {
        ["x86_64", "arm64"][self as usize]
    }

    pub fn built(self, project: &Project, path: &str) -> PathBuf {
        project.path(&format!("target/brine/{}/{path}", self.target()))
    }

    /// `cargo brine LINE --target ...`, with no SDK.
    pub fn brine(self, project: &Project, line: &str) -> Command {
        let mut brine = project.brine(&format!("{line} --target {}", self.target()));
        brine.env_remove("SDKROOT").env_remove("MACOSX_DEPLOYMENT_TARGET");
        brine
    }

    pub fn run(self, image: &Path) -> Command {
        static INTEL: LazyLock<PathBuf> = LazyLock::new(|| build_loader(Mac::Intel));
        static ARM: LazyLock<PathBuf> = LazyLock::new(|| build_loader(Mac::Arm));
        let mut loader =
            program(if self == Self::Intel { &*INTEL } else { Path::new("qemu-aarch64") });
        if self == Self::Arm {
            loader.args(["-L", ARM_ROOT]).arg(&*ARM);
        }
        loader.arg(image);
        loader
    }
}

/// The loader judges brine, so brine has no part in building it.
fn build_loader(mac: Mac) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("loader-{}", mac.name()));
    let mut rustc = command("rustc");
    rustc.arg("--edition=2024").arg(checkout("tests/loader/src/main.rs")).arg("-o").arg(&path);
    if mac == Mac::Arm {
        let mut versions = Path::new("/usr/lib/gcc-cross/aarch64-linux-gnu").read_dir().unwrap();
        rustc.args(["--target=aarch64-unknown-linux-gnu", "-Clinker=rust-lld"]);
        rustc
            .arg(format!("-L{ARM_ROOT}/lib"))
            .arg("-L")
            .arg(versions.next().unwrap().unwrap().path());
        rustc.arg(format!(
            "-Clink-args={ARM_ROOT}/lib/Scrt1.o --dynamic-linker /lib/ld-linux-aarch64.so.1"
        ));
    }
    rustc.succeeds();
    path
}

/// Writes an SDK that has what brine knows of libSystem, and returns its folder.
fn write_sdk(project: &Project) -> PathBuf {
    let stub = checkout("linker/src/macho/input/built_in/libSystem.tbd");
    let stub = std::fs::read_to_string(stub).unwrap();
    let iconv = checkout("linker/src/macho/input/built_in/libiconv.tbd");
    project.write("sdk/usr/lib/libiconv.tbd", &std::fs::read_to_string(iconv).unwrap());
    for name in ["System", "c", "m"] {
        project.write(&format!("sdk/usr/lib/lib{name}.tbd"), &stub);
    }
    project.path("sdk")
}
