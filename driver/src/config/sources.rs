//! Cargo's configuration, read by cargo's own rules (`src/context` in its source).
//!
//! From the weakest to the strongest, the sources are the file in cargo's home, the files from the
//! root folder down to the current one, the environment, and each `--config`. A file is stronger than
//! those that it includes. The strongest source gives a single value, and lists are joined.
//!
//! Only the keys that brine asks for are looked at. A value of the wrong type counts as missing,
//! because cargo needs each of these keys too, and will report it.

use crate::args::Args;
use crate::{Error, Result};
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use toml::{Table, Value};

/// Of these, cargo reads the first that exists.
const FILE_NAMES: [&str; 2] = ["config", "config.toml"];

/// A dotted key, taken apart.
pub type Key<'k> = &'k [&'k str];

#[derive(Default)]
pub struct Sources {
    cwd: PathBuf,
    /// The weakest first.
    layers: Vec<Layer>,
    /// Where in `layers` those of `--config` start.
    first_argument: usize,
    /// Every file that was read, or would have been if it existed.
    pub files: Vec<PathBuf>,
    fault: Option<Error>,
}

/// What one file or one `--config KEY=VALUE` says.
pub struct Layer {
    pub table: Table,
    /// What its paths are relative to.
    pub base: PathBuf,
    pub file: Option<PathBuf>,
}

/// A value, and what a path in it is relative to.
type Found<'s> = (Value, &'s Path);

impl Sources {
    pub fn read(args: &Args) -> Result<Self> {
        let mut sources = Self::read_what_is_whole(args);
        sources.fault.take().map_or(Ok(sources), Err)
    }

    /// Leaves out the sources that are broken.
    pub fn read_what_is_whole(args: &Args) -> Self {
        let mut sources = Self { cwd: args.cwd.clone(), ..Self::default() };
        for folder in folders(&args.cwd).iter().rev() {
            let file = file_in(folder);
            if file.exists() {
                sources.add_file(&file, &mut BTreeSet::new());
            }
            sources.files.extend(FILE_NAMES.map(|name| folder.join(name)));
        }
        sources.first_argument = sources.layers.len();
        for value in &args.options.config {
            let (file, text) = (args.cwd.join(value), value.to_string_lossy());
            if !value.is_empty() && file.exists() {
                sources.add_file(&file, &mut BTreeSet::new());
                continue;
            }
            match text.parse() {
                Ok(table) => sources.add(table, None, &mut BTreeSet::new()),
                Err(cause) => sources.fail(&format!("--config {text}"), cause),
            }
        }
        sources
    }

    fn add_file(&mut self, file: &Path, seen: &mut BTreeSet<PathBuf>) {
        let name = file.to_string_lossy();
        self.files.push(file.into());
        if !seen.insert(file.into()) {
            return self.fail(&name, "it is included twice");
        }
        match std::fs::read_to_string(file).map(|text| text.parse()) {
            Ok(Ok(table)) => self.add(table, Some(file), seen),
            Ok(Err(cause)) => self.fail(&name, cause),
            Err(cause) => self.fail(&name, cause),
        }
    }

    /// Without a `file`, the table is that of a `--config KEY=VALUE`.
    fn add(&mut self, table: Table, file: Option<&Path>, seen: &mut BTreeSet<PathBuf>) {
        let folder = file.and_then(Path::parent).unwrap_or(&self.cwd).to_owned();
        for include in table.get("include").and_then(Value::as_array).into_iter().flatten() {
            let Some(path) = include.get("path").unwrap_or(include).as_str() else { continue };
            let file = without_dots(&folder.join(path));
            if include.get("optional") == Some(&true.into()) && !file.exists() {
                self.files.push(file);
            } else {
                self.add_file(&file, seen);
            }
        }
        let base = file.and(folder.parent()).unwrap_or(&folder).into();
        self.layers.push(Layer { table, base, file: file.map(Into::into) });
    }

    fn fail(&mut self, source: &str, cause: impl std::fmt::Display) {
        let problem = format!("cannot read cargo's configuration in `{source}`: {cause}");
        self.fault.get_or_insert(Error::new(problem.trim_end()));
    }

    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// What each source says, the weakest first, and whether that source is the environment.
    fn values(&self, key: Key) -> Vec<(Found<'_>, bool)> {
        let (files, arguments) = self.layers.split_at(self.first_argument);
        let name = format!("CARGO_{}", key.join("_").to_uppercase().replace(['-', '.'], "_"));
        let variable = std::env::var(name).ok().map(|text| ((text.into(), &*self.cwd), true));
        let written = |layers| Layer::values(layers, key).map(|found| (found, false));
        written(files).chain(variable).chain(written(arguments)).collect()
    }

    fn strongest(&self, key: Key) -> Option<Found<'_>> {
        self.values(key).pop().map(|(found, _)| found)
    }

    pub fn has(&self, key: Key) -> bool {
        self.strongest(key).is_some()
    }

    pub fn text(&self, key: Key) -> Option<String> {
        self.strongest(key)?.0.as_str().map(str::to_owned)
    }

    pub fn switch(&self, key: Key) -> Option<bool> {
        let (value, _) = self.strongest(key)?;
        value.as_bool().or_else(|| value.as_str()?.parse().ok())
    }

    pub fn path(&self, key: Key) -> Option<PathBuf> {
        let (value, base) = self.strongest(key)?;
        Some(base.join(value.as_str()?))
    }

    pub fn program(&self, key: Key) -> Option<PathBuf> {
        let (value, base) = self.strongest(key)?;
        Some(locate_program(base, value.as_str()?))
    }

    /// The program of a command line, such as a runner. These lists are not joined.
    pub fn program_of_command(&self, key: Key) -> Option<PathBuf> {
        let (value, base) = self.strongest(key)?;
        Some(locate_program(base, words(&value).first()?))
    }

    /// A list, or a string of words. Lists and the variable add up, but of the strings in files and
    /// `--config` only the strongest counts.
    pub fn words(&self, key: Key) -> Vec<String> {
        let values = self.values(key);
        let last_written = values.iter().rposition(|(_, is_variable)| !is_variable);
        let counted = values.iter().enumerate().filter(|(at, ((value, _), is_variable))| {
            *is_variable || value.is_array() || Some(*at) == last_written
        });
        counted.flat_map(|(_, ((value, _), _))| words(value)).collect()
    }

    /// `build.target`: lists that add up, or else one string.
    pub fn targets(&self) -> Vec<String> {
        let values = self.values(&["build", "target"]);
        if !values.iter().any(|((value, _), _)| value.is_array()) {
            let last = values.last().and_then(|((value, base), _)| Some((base, value.as_str()?)));
            return Vec::from_iter(last.map(|(base, name)| locate_target(base, name)));
        }
        let lists =
            values.iter().filter(|((value, _), is_variable)| *is_variable || value.is_array());
        lists
            .flat_map(|((value, base), _)| {
                words(value).into_iter().map(|name| locate_target(base, &name))
            })
            .collect()
    }

    /// The keys of a table, in the order in which cargo takes them. Variables add none.
    pub fn names(&self, key: Key) -> BTreeSet<&str> {
        let tables = self.layers.iter().filter_map(|layer| find(&layer.table, key)?.as_table());
        tables.flat_map(Table::keys).map(String::as_str).collect()
    }
}

impl Layer {
    pub fn program(&self, key: Key) -> Option<PathBuf> {
        Some(locate_program(&self.base, find(&self.table, key)?.as_str()?))
    }

    fn values<'s>(layers: &'s [Self], key: Key) -> impl Iterator<Item = Found<'s>> {
        layers.iter().filter_map(|layer| Some((find(&layer.table, key)?.clone(), &*layer.base)))
    }
}

pub fn find<'t>(table: &'t Table, key: Key) -> Option<&'t Value> {
    let (first, rest) = key.split_first()?;
    rest.iter().try_fold(table.get(*first)?, Value::get)
}

/// A bare name is left for the search of `PATH`.
pub fn locate_program(base: &Path, program: &str) -> PathBuf {
    if program.contains('/') { base.join(program) } else { program.into() }
}

/// A target as cargo gives it to rustc, which for a JSON file is its real path.
pub fn locate_target(base: &Path, name: &str) -> String {
    let name = name.trim();
    if !name.ends_with(".json") {
        return name.into();
    }
    let path = base.join(name);
    path.canonicalize().unwrap_or(path).to_string_lossy().into_owned()
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => text.split_whitespace().map(str::to_owned).collect(),
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        _ => Vec::new(),
    }
}

/// The folders that may hold a file, the strongest first.
fn folders(cwd: &Path) -> Vec<PathBuf> {
    // Cargo starts from the folder as the system names it, without links or `..`.
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let mut folders: Vec<_> = real(cwd).ancestors().map(|folder| folder.join(".cargo")).collect();
    let home = cargo_home(cwd);
    folders.extend(home.filter(|home| folders.iter().all(|folder| real(folder) != real(home))));
    folders
}

pub fn cargo_home(cwd: &Path) -> Option<PathBuf> {
    let named = std::env::var_os("CARGO_HOME").filter(|home| !home.is_empty());
    named.map(|home| cwd.join(home)).or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}

/// The file that cargo reads in a folder such as `.cargo`, or the one to create there.
pub fn file_in(folder: &Path) -> PathBuf {
    let [old, new] = FILE_NAMES.map(|name| folder.join(name));
    if old.exists() { old } else { new }
}

/// Cargo resolves the `..` of an included file's path without regard to links.
fn without_dots(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = result.pop(),
            _ => result.push(component),
        }
    }
    result
}
