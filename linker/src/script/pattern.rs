//! The patterns that choose an output section's inputs, and the order in which they choose.

use super::{Script, SectionRule, glob};
use crate::InputFile;
use std::ops::Range;

/// An index into [`Script::patterns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PatternId(pub u32);

/// Input sections that are placed together: in link order, unless they are sorted.
#[derive(Clone, Default)]
pub struct Pattern<'a> {
    pub file: &'a str,
    pub sections: Vec<SectionGlob<'a>>,
    /// `INPUT_SECTION_FLAGS`: the flags that a section must have, and those that it must not, as
    /// the format numbers them.
    pub with_flags: u32,
    pub without_flags: u32,
    /// The most significant first.
    pub order: Vec<SortKey>,
    pub keeps: bool,
    pub discards: bool,
    /// The index of the `CLASS` that it belongs to, or that it is a copy from.
    pub class: Option<usize>,
}

#[derive(Clone)]
pub struct SectionGlob<'a> {
    pub name: &'a str,
    pub excluded_files: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    File,
    Name,
    Alignment,
    InitPriority,
    /// `SORT_NONE`: link order, whatever `--sort-section` says.
    Unsorted,
    /// The opposite of the order that the less significant keys give.
    Reverse,
}

/// `CLASS(name) { patterns }`. Each output section that names it gets copies of the patterns.
pub struct Class<'a> {
    pub name: &'a str,
    pub patterns: Range<usize>,
}

impl<'a> Script<'a> {
    /// Patterns choose in the order of writing, wherever `INSERT` moves their sections. But those of
    /// `OVERWRITE_SECTIONS` come first, and a class's copies choose just before the class would.
    pub(super) fn rank_patterns(&mut self, usual_order: Option<SortKey>) {
        let replacing: Vec<_> = self.replacements.iter().flat_map(SectionRule::patterns).collect();
        let mut priority: Vec<_> = (0..self.patterns.len() as u32).map(PatternId).collect();
        priority.sort_by_cached_key(|&id| {
            let index = id.0 as usize;
            let class = self.pattern(id).class.map(|class| &self.classes[class].patterns);
            let is_original = class.is_some_and(|own| own.contains(&index));
            (!replacing.contains(&id), class.map_or(index, |own| own.start), is_original)
        });
        self.priority = priority;
        for pattern in &mut self.patterns {
            if matches!(pattern.order[..], [] | [_]) && pattern.order != [SortKey::Unsorted] {
                pattern.order.extend(usual_order);
            }
        }
    }

    /// The name of the class, if this is one of its own patterns, which place nothing.
    pub fn class_of(&self, id: PatternId) -> Option<&'a str> {
        let class = &self.classes[self.pattern(id).class?];
        class.patterns.contains(&(id.0 as usize)).then_some(class.name)
    }

    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty()
    }

    /// Whether a description would take an input section of this name from any file.
    pub fn would_take(&self, rule: &SectionRule<'a>, section: &str) -> bool {
        let patterns = rule.patterns().map(|id| self.pattern(id)).filter(|it| it.file == "*");
        let mut globs = patterns.flat_map(|pattern| &pattern.sections);
        globs.any(|glob| glob::matches(glob.name.as_bytes(), section.as_bytes()))
    }

    /// The first pattern that takes a section.
    pub fn choose(&self, file: &InputFile<'_>, section: &[u8], flags: u32) -> Option<PatternId> {
        self.priority.iter().copied().find(|&id| self.pattern(id).takes(file, section, flags))
    }

    /// Whether a section may be taken by another pattern than most of its `family` are, such as `.text`,
    /// because of its name or its file. Its name starts with the family's.
    pub fn singles_out(&self, file: &InputFile<'_>, section: &str, family: &str) -> bool {
        let any_file = InputFile { path: "\0.o".into(), member: None, bytes: &[] };
        let any_section = [family, ".\0"].concat();
        let may_match =
            |it: &SectionGlob| glob::may_start_with(it.name.as_bytes(), family.as_bytes());
        let patterns = self.priority.iter().map(|&id| self.pattern(id));
        for pattern in patterns.filter(|pattern| pattern.sections.iter().any(may_match)) {
            let matches = pattern.matches(file, section.as_bytes());
            if matches != pattern.matches(&any_file, any_section.as_bytes()) {
                return true;
            } else if matches && pattern.with_flags | pattern.without_flags == 0 {
                break;
            }
        }
        false
    }
}

impl Pattern<'_> {
    pub fn takes(&self, file: &InputFile<'_>, section: &[u8], flags: u32) -> bool {
        flags & (self.with_flags | self.without_flags) == self.with_flags
            && self.matches(file, section)
    }

    /// Whether the names fit, whatever the flags.
    pub fn matches(&self, file: &InputFile<'_>, section: &[u8]) -> bool {
        let takes = |glob: &SectionGlob<'_>| {
            glob::matches(glob.name.as_bytes(), section)
                && !glob.excluded_files.iter().any(|excluded| matches_file(excluded, file))
        };
        self.sections.iter().any(takes) && matches_file(self.file, file)
    }
}

/// A pattern is tried on a path, on a member's name, and on `archive:member`.
fn matches_file(pattern: &str, file: &InputFile<'_>) -> bool {
    let matches = |pattern: &str, name: &[u8]| glob::matches(pattern.as_bytes(), name);
    let path = file.path.as_os_str().as_encoded_bytes();
    match (pattern.split_once(':'), &file.member) {
        (None, None) => matches(pattern, path),
        (None, Some(member)) => matches(pattern, member.as_bytes()) || matches(pattern, path),
        (Some((archive, object)), None) => archive.is_empty() && matches(object, path),
        (Some((archive, object)), Some(member)) => {
            matches(archive, path) && (object.is_empty() || matches(object, member.as_bytes()))
        }
    }
}
