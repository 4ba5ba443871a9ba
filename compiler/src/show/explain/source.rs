//! The Rust source of one explained function.

use crate::services::Host;
use brine_middle::debug::{Descriptions, Key, Scope, SourceFunction};
use brine_middle::{Location, LocationId};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// A line of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Line {
    pub file: Key,
    /// From 1.
    pub number: u32,
}

pub struct Source<'s> {
    description: Option<Key>,
    records: &'s dyn Descriptions<'s>,
    /// Where rustc ran for the function's crate.
    folder: Option<&'s Path>,
    host: &'s dyn Host,
    functions: FxHashMap<Key, Option<SourceFunction<'s>>>,
    /// The lines of each file, if it can be read.
    texts: FxHashMap<Key, Option<Vec<String>>>,
}

impl<'s> Source<'s> {
    pub fn new(
        description: Option<Key>,
        records: &'s dyn Descriptions<'s>,
        folder: Option<&'s Path>,
        host: &'s dyn Host,
    ) -> Self {
        let (functions, texts) = Default::default();
        Self { description, records, folder, host, functions, texts }
    }

    /// The line that declares the function, unless its crate has no line tables.
    pub fn declaration(&mut self) -> Option<Line> {
        let own = self.function(self.description?)?.routines.first()?;
        Some(Line { file: own.file, number: own.line })
    }

    /// From the declaration to the last line of the function that has code. Line tables do not say
    /// where a function ends.
    pub fn extent(&mut self) -> Option<RangeInclusive<u32>> {
        let Line { file, number: first } = self.declaration()?;
        let SourceFunction { scopes, points, .. } = self.function(self.description?)?;
        let mut is_own = Vec::with_capacity(scopes.len());
        for scope in scopes {
            is_own.push(match *scope {
                Scope::Routine(number) => number == 0,
                Scope::Within(parent) => is_own[parent as usize],
            });
        }
        let own = points.iter().filter(|point| point.file == file && is_own[point.scope as usize]);
        Some(first..=own.map(|point| point.line).fold(first, u32::max))
    }

    /// The line to show for a location. Inlined code of the same project is shown at its own line, and
    /// that of other crates at the line that calls it.
    pub fn line_of(&mut self, locations: &[Location], id: LocationId) -> Option<Line> {
        let own_file = self.declaration()?.file;
        let at = |id: LocationId| locations.get(id.index());
        for location in std::iter::successors(at(id), |inner| at(inner.inlined_at)) {
            let function = self.function(location.function);
            let point = function.and_then(|it| it.points.get(location.point as usize).copied());
            if let Some(point) = point.filter(|point| point.line != 0)
                && (point.file == own_file || self.is_in_project(point.file))
            {
                return Some(Line { file: point.file, number: point.line });
            }
        }
        None
    }

    /// The file's name as rustc was given it.
    pub fn file_name(&self, file: Key) -> &'s str {
        self.records.file(file).map_or("", |file| file.name)
    }

    pub fn text(&mut self, line: Line) -> Option<&str> {
        if !self.texts.contains_key(&line.file) {
            let bytes = self.path(line.file).and_then(|path| self.host.read_file(&path));
            let lines = bytes.map(|bytes| {
                let text = String::from_utf8_lossy(&bytes);
                text.trim_start_matches('\u{feff}').lines().map(String::from).collect()
            });
            self.texts.insert(line.file, lines);
        }
        Some(self.texts[&line.file].as_ref()?.get((line.number as usize).checked_sub(1)?)?)
    }

    fn function(&mut self, key: Key) -> Option<&SourceFunction<'s>> {
        self.functions.entry(key).or_insert_with(|| self.records.function(key)).as_ref()
    }

    /// `--remap-path-prefix` may have made the folder in the record a relative one.
    fn path(&self, file: Key) -> Option<PathBuf> {
        let file = self.records.file(file)?;
        Some(self.folder.unwrap_or(Path::new("")).join(file.directory).join(file.name))
    }

    fn is_in_project(&self, file: Key) -> bool {
        self.path(file).zip(self.folder).is_some_and(|(path, folder)| path.starts_with(folder))
    }
}
