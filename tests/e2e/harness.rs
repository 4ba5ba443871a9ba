//! Scratch projects, and assertions about the commands run in them.

use brine_machines::Machine;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use tempfile::TempDir;

pub const TARGET: &str = "x86_64-unknown-linux-gnu";
pub const AARCH64_LINUX: &str = "aarch64-unknown-linux-gnu";
pub const ARM_LINUX: &str = "armv7-unknown-linux-gnueabihf";
pub const RISCV_LINUX: &str = "riscv64gc-unknown-linux-gnu";
pub const HELLO: &str = r#"fn main() { println!("hello"); }"#;

/// Variables of the surrounding build or terminal that would change what a test sees.
const UNSET: &[&str] = &[
    "BRINE_CACHE_DIR",
    "BRINE_CACHE_SIZE",
    "BRINE_NO_PGO",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_INCREMENTAL",
    "CARGO_PROFILE_DEV_BUILD_OVERRIDE_DEBUG",
    "CARGO_PROFILE_RELEASE_BUILD_OVERRIDE_DEBUG",
    "CARGO_PROFILE_RELEASE_INCREMENTAL",
    "CARGO_TARGET_DIR",
    "CARGO_TERM_COLOR",
    "CARGO_TERM_QUIET",
    "CI",
    "RUSTC_WRAPPER",
    "RUSTDOCFLAGS",
    "RUSTFLAGS",
];

/// `BRINE_UNDER_TEST`, or else a release build of this checkout.
pub static BRINE: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("BRINE_UNDER_TEST").map(PathBuf::from).unwrap_or_else(|| {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--release", "--package", "cargo-brine", "--message-format=json"]);
        build.current_dir(checkout(".")).succeeds().executables().remove(0)
    })
});

pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A command with none of the [`UNSET`] variables. The user's cache folder is out of its reach, so each
/// project has a cache of its own, in its target folder.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in UNSET {
        command.env_remove(name);
    }
    command.env("XDG_CACHE_HOME", "/dev/null");
    command
}

/// The value of `PATH` under which the programs in `folder` are found first.
pub fn path_after(folder: &Path) -> std::ffi::OsString {
    let path = std::env::var_os("PATH").unwrap();
    std::env::join_paths([folder.into()].into_iter().chain(std::env::split_paths(&path))).unwrap()
}

/// Runs a built program, which is stopped if a miscompile keeps it from ending.
pub fn program(path: impl AsRef<OsStr>) -> Command {
    let mut command = command("timeout");
    command.arg("120").arg(path);
    command
}

/// Whether a tool can be run. If not, the test is skipped, which CI does not allow.
pub fn has_tool(name: &str) -> bool {
    is_present(Command::new(name).arg("--version").output().is_ok(), name)
}

/// Whether a target's standard library is installed. If not, it is as with [`has_tool`].
pub fn has_target(target: &str) -> bool {
    let folder = command("rustc").args(["--print=target-libdir", "--target", target]).succeeds();
    is_present(Path::new(folder.stdout.trim_end()).exists(), target)
}

/// Whether programs for this target can be built, linked with C, and run in QEMU.
pub fn has_machine(target: &str) -> bool {
    let machine = Machine::of(target).expect("the target has a machine");
    let is_unpacked = brine_machines::unpacked_programs().join(machine.qemu_name()).exists();
    has_target(target)
        && (is_unpacked || has_tool(machine.qemu_name()))
        && has_tool(machine.gcc_name())
}

pub fn has_aarch64_linux() -> bool {
    has_machine(AARCH64_LINUX)
}

pub const MUSL: &str = "x86_64-unknown-linux-musl";

pub fn has_musl() -> bool {
    has_target(MUSL) && has_tool("x86_64-linux-musl-gcc")
}

fn is_present(found: bool, name: &str) -> bool {
    if !found {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs `{name}`");
        eprintln!("skipped: `{name}` is not installed");
    }
    found
}

/// What the file's `.comment` section says about the tools that made it.
pub fn is_linked_by_brine(file: &Path) -> bool {
    command("readelf").args(["-p", ".comment"]).arg(file).succeeds().stdout.contains("brine")
}

/// A Cargo project in a temporary folder.
pub struct Project {
    pub root: PathBuf,
    _folder: TempDir,
}

impl Project {
    /// A package `app` with this `main.rs`.
    pub fn new(main: &str) -> Self {
        let project = Self::empty("app");
        project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n");
        project.write("src/main.rs", main);
        project
    }

    /// A package `app` that depends on a package `helper`.
    pub fn with_helper(main: &str, helper: &str) -> Self {
        let project = Self::new(main);
        project.append("Cargo.toml", "[dependencies]\nhelper.path = 'helper'\n");
        project.write("helper/Cargo.toml", "[package]\nname = 'helper'\nedition = '2024'\n");
        project.write("helper/src/lib.rs", helper);
        project
    }

    /// A copy of one of `tests/projects`.
    pub fn copy(name: &str) -> Self {
        Self::copy_as(name, name)
    }

    pub fn copy_as(name: &str, folder_name: &str) -> Self {
        Self::copy_of(&checkout("tests/projects").join(name), folder_name)
    }

    pub fn copy_of(source: &Path, folder_name: &str) -> Self {
        let project = Self::empty(folder_name);
        command("cp").arg("-R").arg(source).arg(&project.root).succeeds();
        project
    }

    fn empty(folder_name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap().join(folder_name), _folder: folder }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// A path in brine's output, such as `debug/app`.
    pub fn built(&self, path: &str) -> PathBuf {
        self.path(&format!("target/brine/{TARGET}/{path}"))
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub fn append(&self, path: &str, text: &str) {
        self.write(path, &(self.read(path) + text));
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: &str, body: &str) -> PathBuf {
        self.write(path, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self.path(path)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = command(program);
        command.args(line.split_whitespace()).current_dir(&self.root);
        command
    }

    /// `cargo brine LINE`, with the verifiers on.
    pub fn brine(&self, line: &str) -> Command {
        self.command(&*BRINE, &format!("brine --verify {line}"))
    }

    pub fn cargo(&self, line: &str) -> Command {
        self.command(env!("CARGO"), line)
    }
}

pub trait Run {
    fn finishes(&mut self) -> Ran;

    #[track_caller]
    fn succeeds(&mut self) -> Ran {
        self.exits_with(0)
    }

    /// Fails as cargo does.
    #[track_caller]
    fn fails(&mut self) -> Ran {
        self.exits_with(101)
    }

    #[track_caller]
    fn exits_with(&mut self, code: i32) -> Ran {
        let ran = self.finishes();
        assert_eq!(ran.status.code(), Some(code), "{ran}");
        ran
    }
}

impl Run for Command {
    fn finishes(&mut self) -> Ran {
        let output = self.output().unwrap_or_else(|cause| panic!("cannot run {self:?}: {cause}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.stdout, stdout, "{self}");
        self
    }

    /// Standard output or standard error has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no `{text}`: {self}");
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "`{text}`: {self}");
        self
    }

    /// Cargo's JSON messages, which must be all of standard output.
    pub fn messages(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    pub fn executables(&self) -> Vec<PathBuf> {
        self.messages().iter().filter_map(|m| m["executable"].as_str().map(PathBuf::from)).collect()
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n--- stdout\n{}\n--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}
