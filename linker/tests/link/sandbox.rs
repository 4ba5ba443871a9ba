//! A temporary directory in which a test compiles, links and runs.

use crate::host;
use brine_linker::{Dialect, Result};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub struct Sandbox(TempDir);

/// Whether `tool` runs. A missing one skips the test, except in CI.
pub fn has_tool(tool: &str) -> bool {
    let found = Command::new(tool).arg("--version").output().is_ok();
    if !found {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{tool} is missing");
        eprintln!("skipped: {tool} is missing");
    }
    found
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Splits a line at spaces. `%` stands for the directory.
    pub fn words(&self, line: &str) -> Vec<OsString> {
        let dir = self.0.path().to_str().unwrap();
        line.split_whitespace().map(|word| word.replace('%', dir).into()).collect()
    }

    /// Runs a command that must succeed, and returns its output and its error output.
    pub fn run_with_errors(&self, line: &str) -> (String, String) {
        let words = self.words(line);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.0);
        // Another test's child may briefly hold a file that was just written.
        let output = loop {
            match command.output() {
                Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy => {}
                other => break other.unwrap(),
            }
        };
        let [out, errors] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        assert!(output.status.success(), "{line}: {}\n{out}{errors}", output.status);
        (out, errors)
    }

    pub fn run(&self, line: &str) -> String {
        self.run_with_errors(line).0
    }

    /// Compiles `NAME.EXTENSION` to `NAME.o`.
    pub fn compile(&self, name: &str, flags: &str, source: &str) {
        self.write(name, source);
        self.run(&format!("cc -c {flags} {name}"));
    }

    /// Assembles `NAME.s` to `NAME.o`.
    pub fn assemble_aarch64(&self, name: &str) {
        self.run(&format!(
            "llvm-mc-22 -triple=aarch64-linux-gnu -filetype=obj {name}.s -o {name}.o"
        ));
    }

    pub fn try_link(&self, line: &str) -> Result<()> {
        host::link(&self.words(line), Dialect::Cc).map(drop)
    }

    /// Links with `ld`'s own arguments.
    pub fn ld(&self, line: &str) -> Result<host::Reports> {
        host::link(&self.words(line), Dialect::Ld)
    }

    pub fn link(&self, line: &str) {
        self.try_link(line).unwrap_or_else(|error| panic!("{line}: {error}"));
    }

    pub fn link_error(&self, line: &str) -> String {
        self.try_link(line).expect_err(line).to_string()
    }

    /// Links an executable, has readelf check it, and returns what it prints.
    pub fn link_and_run(&self, line: &str) -> String {
        self.link(&format!("{line} -o %/a.out"));
        self.readelf("--all --lint --debug-dump=frames a.out");
        self.run("%/a.out")
    }

    /// readelf must have no complaint.
    pub fn readelf(&self, args: &str) -> String {
        let (out, errors) = self.run_with_errors(&format!("readelf -W {args}"));
        let is_harmless = |line: &&str| line.contains("has a size of zero");
        assert_eq!(errors.lines().find(|line| !is_harmless(line)), None, "readelf {args}");
        out
    }
}
