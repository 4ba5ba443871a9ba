//! The things on which rustc's results depend, each with a digest of its state.

use super::call::Call;
use super::{Miss, native};
use crate::digests::{self, Digest};
use crate::memo::Stamp;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

/// Files of this size together are hashed once for a build folder, and not for each crate.
const WORTH_REMEMBERING: u64 = 1 << 20;
/// A build script may watch any folder. Past this, compiling is quicker than looking.
const MAX_FILES: usize = 50_000;

/// The starts of the names of variables that tell one shell, terminal or run from the next. Those
/// without `*` are whole names.
const OF_SESSION: &str = "
    _ ALACRITTY_* BRINE_* CARGO_BUILD_BUILD_DIR CARGO_BUILD_TARGET_DIR CARGO_MAKEFLAGS
    CARGO_TARGET_DIR CARGO_TERM_* COLUMNS DBUS_SESSION_BUS_ADDRESS GNOME_TERMINAL_* GPG_TTY
    INVOCATION_ID ITERM_* JOURNAL_STREAM KITTY_* KONSOLE_* LINES MAKEFLAGS MFLAGS OLDPWD PWD SHLVL
    SSH_AGENT_PID SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY STY TERM_SESSION_ID TMUX* VSCODE_* WEZTERM_* WINDOW WINDOWID XDG_SESSION_* ZELLIJ*";

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Input {
    Brine,
    /// The compiler, its libraries and any wrappers.
    Toolchain,
    Options,
    /// The linker and the C library.
    Linker,
    /// The [outlines](super::native) of the libraries in the folders that `-L` names.
    NativeLibraries,
    /// All of their bytes.
    NativeContents,
    /// The files that make cargo run the build script again.
    Watched,
    Variable(String),
    /// All variables but [those of the session](is_of_session).
    Environment,
    Dependency(String),
    /// With a [portable](Call::portable) path.
    File(String),
    /// Its path, which ties an entry to one checkout.
    BuildFolder,
}

impl Input {
    pub fn describe_change(&self) -> Miss {
        match self {
            Self::Brine => "it was stored by another build of brine".into(),
            Self::Toolchain => "the toolchain or the wrapper differs".into(),
            Self::Options => "rustc's options or the package's folder differ".into(),
            Self::Linker => "the linker or the C library differs".into(),
            Self::NativeLibraries | Self::NativeContents => "a native library differs".into(),
            Self::Watched => "a file that the build script watches differs".into(),
            Self::Variable(name) => format!("the variable `{name}` differs"),
            Self::Environment => {
                "a proc macro or a wrapper may read any variable, and one differs".into()
            }
            Self::Dependency(name) => format!("the dependency `{name}` differs"),
            Self::File(path) => format!("`{path}` differs"),
            Self::BuildFolder => "it holds the path of another target folder".into(),
        }
    }

    /// `None` if that cannot be told, or takes more than the input's name.
    fn state(&self, call: &Call) -> Option<Digest> {
        let portable = |value: &OsStr| match value.to_str() {
            Some(text) => call.portable(text).into(),
            None => value.to_owned(),
        };
        match self {
            Self::Variable(name) => Some(digests::of(call.variable(name).map(|it| portable(it)))),
            Self::Environment => {
                let lasting = call
                    .variables
                    .iter()
                    .filter(|(name, _)| !is_of_session(&name.to_string_lossy()));
                Some(digests::of(Vec::from_iter(
                    lasting.map(|(name, value)| (name, portable(value))),
                )))
            }
            Self::File(path) => digests::of_file(call.local(path).as_ref()).ok(),
            Self::BuildFolder => Some(digests::of(&call.build_dir)),
            Self::NativeContents => native::digest_of_contents(call).ok(),
            Self::Brine
            | Self::Toolchain
            | Self::Options
            | Self::Linker
            | Self::NativeLibraries
            | Self::Watched
            | Self::Dependency(_) => None,
        }
    }
}

/// Sorted, with the likelier causes of a difference before their effects.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs(Vec<(Input, Digest)>);

impl Inputs {
    pub fn insert(&mut self, input: Input, state: Digest) {
        let item = (input, state);
        if let Err(at) = self.0.binary_search(&item) {
            self.0.insert(at, item);
        }
    }

    /// Adds an input as it is now.
    pub fn add(&mut self, input: Input, call: &Call) -> Result<(), Miss> {
        let state =
            input.state(call).ok_or_else(|| input.describe_change() + " and cannot be read")?;
        self.insert(input, state);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Input, Digest)> {
        self.0.iter()
    }

    pub fn first_difference<'i>(&'i self, other: &'i Self) -> Option<&'i Input> {
        let missing =
            |from: &'i Self, to: &Self| from.iter().find(|it| to.0.binary_search(it).is_err());
        missing(self, other).into_iter().chain(missing(other, self)).map(|(input, _)| input).min()
    }

    /// For inputs that were [added](Self::add).
    pub fn first_changed(&self, call: &Call) -> Option<&Input> {
        self.iter().find(|(input, then)| input.state(call) != Some(*then)).map(|(input, _)| input)
    }

    /// Whether the path of the build folder can have reached the crate through one of these.
    pub fn name_build_dir(&self, call: &Call) -> bool {
        self.iter().any(|(input, _)| match input {
            Input::Variable(name) => holds_build_dir(name, call),
            Input::File(path) => call.local(path) != *path,
            other => *other == Input::Environment,
        })
    }
}

pub fn holds_build_dir(variable: &str, call: &Call) -> bool {
    call.variable(variable).is_some_and(|value| value.to_string_lossy().contains(&call.build_dir))
}

pub fn is_of_session(variable: &str) -> bool {
    OF_SESSION.split_ascii_whitespace().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => variable.starts_with(start),
        None => variable == pattern,
    })
}

/// Of a file, or of the names and contents of those in a folder. It need not exist.
pub fn digest_of_tree(root: &Path, call: &Call) -> io::Result<Digest> {
    let mut files = Vec::new();
    let walk = walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name();
    for (count, entry) in walk.into_iter().enumerate() {
        match entry {
            _ if count == MAX_FILES => return Err(io::Error::other("it has too many files")),
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(cause)
                if cause.io_error().is_none_or(|it| it.kind() == io::ErrorKind::NotFound) => {}
            Err(cause) => return Err(cause.into()),
        }
    }
    let names: Vec<_> = files.iter().map(|file| file.strip_prefix(root).ok()).collect();
    Ok(digests::of((
        root.exists(),
        names,
        digest_of_files(&files, call, "whole", digests::of_file)?,
    )))
}

/// Of the contents alone, as `each` sees them. `kind` tells that function from the others.
pub fn digest_of_files(
    files: &[PathBuf],
    call: &Call,
    kind: &str,
    each: fn(&Path) -> io::Result<Digest>,
) -> io::Result<Digest> {
    let hash =
        || Ok(digests::of(files.iter().map(|file| each(file)).collect::<io::Result<Vec<_>>>()?));
    let stamps: Vec<_> = files.iter().map(|file| Stamp::of(file)).collect();
    match stamps.iter().flatten().map(|stamp| stamp.size).sum::<u64>() < WORTH_REMEMBERING {
        true => hash(),
        false => call.memo.remember((kind, files), stamps, hash),
    }
}
