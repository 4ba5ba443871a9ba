//! The cargo above this process: where it was started, with which options, and so which
//! configuration it has read.
//!
//! Cargo tells a wrapper none of that, and starts it in the folder of a dependency, whose own
//! `.cargo` must not count. Linux shows it in `/proc`. Elsewhere the shell's `PWD` has to do.

use crate::Result;
use crate::args::{Args, Subcommand, first_operand};
use crate::config::{Sources, aliases, cargo_home};
use crate::paths::current_dir;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Between cargo and this process there may be another wrapper, or a build script and a shell.
const MAX_ANCESTORS: usize = 8;
/// Cargo's commands that build, whose names no alias can take.
const BUILT_IN: [&str; 10] =
    ["bench", "build", "check", "doc", "fix", "install", "package", "run", "rustc", "test"];

pub struct Caller {
    /// Their `cwd` is where cargo looks for its configuration and its workspace.
    pub args: Args,
    pub sources: Sources,
    /// Whether it installs a package that it has downloaded, and so has no workspace of the user's.
    pub is_downloading: bool,
}

impl Caller {
    pub fn find() -> Result<Self> {
        let (mut cwd, words) = match cargo_process() {
            Some(found) => found,
            None => {
                (std::env::var_os("PWD").map_or_else(current_dir, |pwd| Ok(pwd.into()))?, vec![])
            }
        };
        let configuration = |leading: &[OsString]| {
            Ok(Sources::read_what_is_whole(&Args::parse(Subcommand::Build, leading, cwd.clone())?))
        };
        let is_fixed = |name: &str| BUILT_IN.contains(&name);
        let mut words = aliases::expand(words.clone(), is_fixed, configuration).unwrap_or(words);
        let name = first_operand(&words).map(|at| words.remove(at)).unwrap_or_default();
        // Paths among the options start from there, even under `install`.
        let (started_in, mut is_downloading) = (cwd.clone(), false);
        if name == "install" {
            let package = value_of("--path", &words);
            is_downloading = package.is_none();
            cwd = package.map(|path| cwd.join(path)).or_else(|| cargo_home(&cwd)).unwrap_or(cwd);
        }
        let subcommand = match name.to_str().and_then(Subcommand::named) {
            Some(subcommand @ (Subcommand::Run | Subcommand::Bench)) => subcommand,
            _ => Subcommand::Build,
        };
        let parse = |words| Args::parse(subcommand, words, started_in.clone());
        let args = Args { cwd, ..parse(&words).or_else(|_| parse(&[]))? };
        // Cargo has read the same files without complaint.
        Ok(Self { sources: Sources::read_what_is_whole(&args), args, is_downloading })
    }
}

fn value_of<'w>(option: &str, words: &'w [OsString]) -> Option<&'w OsStr> {
    let separate = words.windows(2).find(|pair| pair[0] == option).map(|pair| &*pair[1]);
    let prefix = format!("{option}=");
    let attached = words.iter().find_map(|word| word.as_bytes().strip_prefix(prefix.as_bytes()));
    separate.or(attached.map(OsStr::from_bytes))
}

/// The folder and the arguments of the nearest cargo among this process's ancestors.
fn cargo_process() -> Option<(PathBuf, Vec<OsString>)> {
    let named = std::env::var_os("CARGO").map(PathBuf::from);
    let is_cargo =
        |program: PathBuf| program.ends_with("cargo") || Some(&program) == named.as_ref();
    let folder = |id: &str| Path::new("/proc").join(id);
    let parent = |process: &PathBuf| {
        let status = std::fs::read(process.join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        Some(folder(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim()))
    };
    let first = folder(&std::os::unix::process::parent_id().to_string());
    let mut ancestors = std::iter::successors(Some(first), parent).take(MAX_ANCESTORS);
    let cargo = ancestors.find(|process| process.join("exe").read_link().is_ok_and(is_cargo))?;

    let line = std::fs::read(cargo.join("cmdline")).ok()?;
    let words = line.strip_suffix(b"\0")?.split(|&byte| byte == 0).skip(1);
    let words = words.map(|word| OsStr::from_bytes(word).to_owned()).collect();
    Some((cargo.join("cwd").read_link().ok()?, words))
}
