//! Reads the parts of a rustc or rustdoc command line that matter to brine.

use crate::{Error, Result};
use brine_compiler::{DebugInfo, OptLevel};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Options whose value may be the next argument, among those that are read here.
const VALUED: &[&str] = &[
    "--cap-lints",
    "--crate-name",
    "--crate-type",
    "--emit",
    "--out-dir",
    "--print",
    "--target",
    "--codegen",
    "--extern",
    "-L",
];

#[derive(Debug, Default)]
pub struct RustcArgs {
    /// Long options with their values, in order. `-C` and `-Z` options are `("-C", "key=value")`.
    options: Vec<(&'static str, String)>,
    pub is_test: bool,
    /// The crate's root file.
    pub source: Option<PathBuf>,
}

impl RustcArgs {
    /// Reads a command line, looking inside each `@file`.
    pub fn read(args: &[OsString]) -> Result<Self> {
        Ok(Self::parse(&expand(args)?))
    }

    pub fn parse(args: &[impl AsRef<str>]) -> Self {
        let mut parsed = Self::default();
        let mut args = args.iter().map(AsRef::as_ref);
        while let Some(arg) = args.next() {
            let (name, attached) = match arg {
                "-O" => ("-C", Some("opt-level=3")),
                "-g" => ("-C", Some("debuginfo=2")),
                _ if ["-C", "-L", "-Z"].iter().any(|short| arg.starts_with(short)) => {
                    (&arg[..2], Some(&arg[2..]).filter(|rest| !rest.is_empty()))
                }
                _ => arg.split_once('=').map_or((arg, None), |(name, value)| (name, Some(value))),
            };
            parsed.is_test |= arg == "--test";
            let Some(&name) = VALUED.iter().chain(&["-C", "-Z"]).find(|known| **known == name)
            else {
                if arg.ends_with(".rs") && !arg.starts_with('-') {
                    parsed.source.get_or_insert_with(|| arg.into());
                }
                continue;
            };
            let value = attached.or_else(|| args.next()).unwrap_or_default();
            parsed.options.push((if name == "--codegen" { "-C" } else { name }, value.to_owned()));
        }
        parsed
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| *name == option).map(|(_, value)| &**value)
    }

    fn list(&self, option: &str) -> impl Iterator<Item = &str> {
        self.values(option).flat_map(|value| value.split(','))
    }

    /// Each `-C` or `-Z` option, as that prefix and its key.
    pub fn keys(&self) -> impl Iterator<Item = (&'static str, String)> {
        let keyed = self.options.iter().filter(|(name, _)| ["-C", "-Z"].contains(name));
        keyed.map(|(name, pair)| (*name, pair.split('=').next().unwrap_or(pair).replace('_', "-")))
    }

    /// The last value of a `-C` or `-Z` option. rustc reads `_` in a key as `-`.
    pub fn keyed(&self, option: &str, key: &str) -> Option<&str> {
        self.all_keyed(option, key).last()
    }

    pub fn all_keyed<'a>(&'a self, option: &str, key: &str) -> impl Iterator<Item = &'a str> {
        let pairs = self.values(option).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.filter(move |(name, _)| name.replace('_', "-") == key).map(|(_, value)| value)
    }

    pub fn link_args(&self) -> impl Iterator<Item = &str> {
        let several = self.all_keyed("-C", "link-args").flat_map(str::split_whitespace);
        self.all_keyed("-C", "link-arg").chain(several)
    }

    /// The folder that a linker argument names with `--sysroot`.
    pub fn linker_sysroot(&self) -> Option<PathBuf> {
        let words: Vec<_> = self.link_args().collect();
        let at = words.iter().rposition(|word| word.contains("--sysroot"))?;
        let (_, attached) = words[at].split_once("--sysroot")?;
        attached.strip_prefix(['=', ',']).or(words.get(at + 1).copied()).map(PathBuf::from)
    }

    pub fn codegen(&self, key: &str) -> Option<&str> {
        self.keyed("-C", key)
    }

    /// Whether the project's linker is `flip-link`, which puts the stack below the statics.
    pub fn names_flip_link(&self) -> bool {
        let linker = self.codegen("linker").map(std::path::Path::new);
        linker.and_then(|path| path.file_stem()).is_some_and(|name| name == "flip-link")
    }

    /// The project's linker, if rustc would take it for a C compiler.
    pub fn linking_compiler(&self) -> Option<&str> {
        self.codegen("linker").filter(|path| match self.codegen("linker-flavor") {
            Some(flavor) => flavor == "gcc" || flavor.ends_with("-cc"),
            None => {
                let stem = std::path::Path::new(path).file_stem().unwrap_or_default();
                let stem = stem.to_string_lossy();
                // A version may follow the name.
                let name = stem.rsplit('-').find(|word| word.parse::<u32>().is_err());
                matches!(name, Some("gcc" | "g++" | "clang" | "clang++"))
            }
        })
    }

    /// Whether a `-C` or `-Z` option is given, and not switched off.
    pub fn is_on(&self, option: &str, key: &str) -> bool {
        self.keyed(option, key).is_some_and(|value| !["n", "no", "off", "false"].contains(&value))
    }

    pub fn crate_name(&self) -> Option<&str> {
        self.values("--crate-name").last()
    }

    pub fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.list("--crate-type")
    }

    /// The path of the rlib, if the crate is built as one.
    pub fn rlib(&self) -> Option<PathBuf> {
        self.output("lib", "rlib").filter(|_| self.crate_types().any(is_rlib))
    }

    /// Whether the run makes more than an rlib.
    pub fn makes_machine_code(&self) -> bool {
        self.calls_linker() || self.makes("staticlib")
    }

    /// With no crate type the run makes a program, which is how cargo builds a test or a benchmark
    /// that has `harness = false`.
    pub fn calls_linker(&self) -> bool {
        let is_archive = |kind| is_rlib(kind) || kind == "staticlib";
        self.is_test || self.crate_types().next().is_none() || !self.crate_types().all(is_archive)
    }

    pub fn makes(&self, crate_type: &str) -> bool {
        self.crate_types().any(|kind| kind == crate_type)
    }

    /// The folders in which cargo keeps the crates that this one depends on, directly or not.
    pub fn crate_folders(&self) -> impl Iterator<Item = &Path> {
        let searched = self.values("-L").filter_map(|value| value.strip_prefix("dependency="));
        searched.map(Path::new).chain(self.externs().filter_map(Path::parent))
    }

    /// The files of the crates that this one names.
    pub fn externs(&self) -> impl Iterator<Item = &Path> {
        self.values("--extern").filter_map(|value| Some(value.split_once('=')?.1.as_ref()))
    }

    /// Whether the crate is a workspace member or a path dependency. Cargo names a member's source
    /// from the workspace's root, and caps the lints of what it has downloaded.
    pub fn is_local(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.is_relative())
            || self.values("--cap-lints").next().is_none()
    }

    pub fn target(&self) -> Option<&str> {
        self.values("--target").last()
    }

    pub fn out_dir(&self) -> Option<&Path> {
        self.values("--out-dir").last().map(Path::new)
    }

    /// Whether this run generates code, unlike a version query, `--print` or a check.
    pub fn emits_link(&self) -> bool {
        self.values("--print").all(|what| matches!(kind(what), "link-args" | "native-static-libs"))
            && self.emits("link")
    }

    pub fn emits(&self, wanted: &str) -> bool {
        self.list("--emit").any(|what| kind(what) == wanted)
    }

    /// The path of one of this crate's outputs, as cargo has rustc name them.
    pub fn output(&self, prefix: &str, extension: &str) -> Option<PathBuf> {
        let (name, extra) = (self.crate_name()?, self.codegen("extra-filename").unwrap_or(""));
        Some(self.out_dir()?.join(format!("{prefix}{name}{extra}.{extension}")))
    }

    /// A value that rustc does not know counts as the default; rustc will refuse it itself.
    pub fn opt_level(&self) -> OptLevel {
        match self.codegen("opt-level") {
            Some("1") => OptLevel::O1,
            Some("2") => OptLevel::O2,
            Some("3") => OptLevel::O3,
            Some("s") => OptLevel::Size,
            Some("z") => OptLevel::MinSize,
            _ => OptLevel::O0,
        }
    }

    pub fn debuginfo(&self) -> DebugInfo {
        match self.codegen("debuginfo") {
            Some("line-directives-only" | "line-tables-only") => DebugInfo::LineTables,
            Some("1" | "limited") => DebugInfo::Limited,
            Some("2" | "full") => DebugInfo::Full,
            _ => DebugInfo::None,
        }
    }
}

/// The compiler among a wrapper's arguments. A workspace's wrapper, such as clippy, may stand before it.
pub fn compiler_of(args: &[OsString]) -> &Path {
    programs_of(args).last().map_or("rustc".as_ref(), Path::new)
}

/// The compiler, after any wrappers that stand before it.
pub fn programs_of(args: &[OsString]) -> &[OsString] {
    let is_program = |arg: &&OsString| !matches!(arg.as_encoded_bytes(), [b'-' | b'@', ..]);
    &args[..args.iter().take_while(is_program).count()]
}

/// The arguments, with the lines of each `@file` in its place.
pub fn expand(args: &[OsString]) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    for arg in args.iter().map(|arg| arg.to_string_lossy()) {
        match arg.strip_prefix('@').map(Path::new) {
            Some(path) => {
                let text = std::fs::read_to_string(path)
                    .map_err(|cause| Error::io("read", path, cause))?;
                expanded.extend(text.lines().map(str::to_owned));
            }
            None => expanded.push(arg.into_owned()),
        }
    }
    Ok(expanded)
}

fn is_rlib(crate_type: &str) -> bool {
    matches!(crate_type, "lib" | "rlib")
}

/// What a `--print` or `--emit` asks for, without the file that it may name.
fn kind(request: &str) -> &str {
    request.split_once('=').map_or(request, |(kind, _)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> RustcArgs {
        RustcArgs::parse(&line.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn every_spelling_of_a_codegen_option_is_read_and_the_last_wins() {
        for spelling in
            ["-Copt-level=s", "-C opt-level=s", "--codegen opt_level=s", "--codegen=opt-level=s"]
        {
            assert_eq!(parse(&format!("-O {spelling}")).opt_level(), OptLevel::Size);
            assert_eq!(parse(&format!("{spelling} -O")).opt_level(), OptLevel::O3);
        }
        assert_eq!(parse("-Cdebuginfo=0 -g").debuginfo(), DebugInfo::Full);
    }

    #[test]
    fn every_spelling_of_the_linkers_sysroot_is_read() {
        for flags in [
            &["-Clink-arg=--sysroot=/sdk"][..],
            &["-C", "link-arg=--sysroot", "-C", "link-arg=/sdk"],
            &["-Clink-args=-s --sysroot /sdk"],
            &["-Clink-arg=-Wl,--sysroot=/sdk", "--sysroot=/rust"],
        ] {
            assert_eq!(RustcArgs::parse(flags).linker_sysroot(), Some("/sdk".into()), "{flags:?}");
        }
        assert_eq!(parse("--sysroot /rust").linker_sysroot(), None);
    }

    #[test]
    fn only_a_run_that_generates_code_emits_link() {
        assert!(parse("--emit=dep-info,metadata,link").emits_link());
        assert!(parse("--emit link --print link-args").emits_link());
        assert!(parse("--emit link --print=native-static-libs=libs.txt").emits_link());
        assert!(!parse("--emit=dep-info,metadata").emits_link());
        assert!(!parse("- --crate-name ___ --print=file-names --emit=link").emits_link());
        assert!(!parse("-vV").emits_link());
    }

    #[test]
    fn all_but_a_lone_rlib_is_machine_code() {
        for line in ["--cfg test", "--test", "--crate-type lib --crate-type cdylib"] {
            assert!(parse(line).makes_machine_code(), "{line}");
        }
        assert!(!parse("--crate-type lib").makes_machine_code());
    }

    #[test]
    fn an_argument_file_is_read_with_either_line_ending() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "--crate-name\r\nx\n--out-dir\na b\r\n-Cextra-filename=-1\n")
            .unwrap();
        let args = RustcArgs::read(&[format!("@{}", file.path().display()).into()]).unwrap();
        assert_eq!(args.output("lib", "rlib"), Some("a b/libx-1.rlib".into()));
    }
}
