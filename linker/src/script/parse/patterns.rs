//! Parses the descriptions of input sections, such as `KEEP(*crt.o(SORT(.a .a.*) .b))`.

use super::expressions::number;
use super::{FILE_MARKS, Parser};
use crate::Result;
use crate::script::pattern::{Class, SectionGlob};
use crate::script::tokens::unsupported;
use crate::script::{Pattern, SortKey};
use object::elf;

const SORTS: [(&str, SortKey); 6] = [
    ("SORT", SortKey::Name),
    ("SORT_BY_NAME", SortKey::Name),
    ("SORT_BY_ALIGNMENT", SortKey::Alignment),
    ("SORT_BY_INIT_PRIORITY", SortKey::InitPriority),
    ("SORT_NONE", SortKey::Unsorted),
    ("REVERSE", SortKey::Reverse),
];

/// Words that would pass for the names of files, and so drop what they ask for: keywords in small
/// letters, and those that only GNU ld knows.
#[rustfmt::skip]
const NO_FILES: &[&str] = &[
    "KEEP", "PROVIDE", "PROVIDE_HIDDEN", "HIDDEN", "BYTE", "SHORT", "LONG", "QUAD", "FILL", "ALIGN",
    "ASSERT", "INCLUDE", "SORT", "ASCIZ", "LINKER_VERSION",
];

impl<'a> Parser<'_, 'a> {
    /// What follows `CLASS(` among the output sections.
    pub(super) fn class(&mut self) -> Result<()> {
        let location = self.tokens.location();
        let name = self.word(FILE_MARKS, "a class's name")?;
        if self.script.classes.iter().any(|class| class.name == name) {
            let message = format!("the class `{name}` is defined twice");
            return Err(location.error(message).help("rename one of them"));
        }
        self.tokens.expect(")")?;
        let (class, start) = (Some(self.script.classes.len()), self.script.patterns.len());
        self.block(&mut |parser| {
            let patterns = parser.input_description()?.into_iter();
            parser.script.patterns.extend(patterns.map(|pattern| Pattern { class, ..pattern }));
            Ok(())
        })?;
        self.script.classes.push(Class { name, patterns: start..self.script.patterns.len() });
        Ok(())
    }

    /// `KEEP(INPUT_SECTION_FLAGS(flags) file(sections))`, of which only the file is needed.
    pub(super) fn input_description(&mut self) -> Result<Vec<Pattern<'a>>> {
        let keeps = self.tokens.eat_call("KEEP");
        let (with_flags, without_flags) = self.section_flags()?;
        let mut patterns =
            if self.tokens.eat_call("CLASS") { self.class_copies()? } else { self.of_files()? };
        for pattern in &mut patterns {
            pattern.keeps |= keeps;
            pattern.with_flags |= with_flags;
            pattern.without_flags |= without_flags;
        }
        if keeps {
            self.tokens.expect(")")?;
        }
        Ok(patterns)
    }

    fn class_copies(&mut self) -> Result<Vec<Pattern<'a>>> {
        let location = self.tokens.location();
        let name = self.word(FILE_MARKS, "a class's name")?;
        self.tokens.expect(")")?;
        let class =
            self.script.classes.iter().find(|class| class.name == name).ok_or_else(|| {
                location.error(format!("there is no class `{name}`")).help(format!(
                    "define it earlier in `SECTIONS`, with `CLASS({name}) {{ ... }}`"
                ))
            })?;
        Ok(self.script.patterns[class.patterns.clone()].to_vec())
    }

    /// `INPUT_SECTION_FLAGS(SHF_ALLOC & !SHF_WRITE)`, if it comes next.
    fn section_flags(&mut self) -> Result<(u32, u32)> {
        let (mut with, mut without) = (0, 0);
        if self.tokens.eat_call("INPUT_SECTION_FLAGS") {
            loop {
                let set = if self.tokens.eat("!") { &mut without } else { &mut with };
                let flag = self.tokens.attempt(|tokens| section_flag(tokens.word("&()")?));
                *set |= flag.ok_or_else(|| self.tokens.unexpected("a flag such as `SHF_WRITE`"))?;
                if !self.tokens.eat("&") {
                    break;
                }
            }
            self.tokens.expect(")")?;
        }
        Ok((with, without))
    }

    /// `file(sections)`. Each `SORT` makes a pattern of its own, and so do the globs between them.
    fn of_files(&mut self) -> Result<Vec<Pattern<'a>>> {
        let location = self.tokens.location();
        let mut excluded = self.excluded_files()?;
        let file_sorts = self.open_sorts();
        excluded.extend(self.excluded_files()?);
        let file = self.word(FILE_MARKS, "an input's pattern, an assignment or `}`")?;
        self.close(&file_sorts)?;
        let is_call = self.tokens.is_at("(");
        if NO_FILES.iter().any(|&it| it == file || is_call && it.eq_ignore_ascii_case(file)) {
            return Err(unsupported(&location, file));
        }
        let new = |sections, sorts: &[SortKey]| {
            let by_file = file_sorts.iter().map(|&key| match key {
                SortKey::Reverse | SortKey::Unsorted => key,
                _ => SortKey::File,
            });
            let order = by_file.chain(sorts.iter().copied()).collect();
            Pattern { file, sections, order, ..Pattern::default() }
        };
        if !self.tokens.eat("(") {
            return Ok(vec![new(vec![SectionGlob { name: "*", excluded_files: excluded }], &[])]);
        }
        let (mut patterns, mut unsorted) = (Vec::new(), Vec::new());
        while !self.tokens.eat(")") {
            let sorts = self.open_sorts();
            if sorts.is_empty() {
                unsorted.extend(self.globs(&excluded)?);
                continue;
            } else if !unsorted.is_empty() {
                patterns.push(new(std::mem::take(&mut unsorted), &[]));
            }
            while !self.tokens.is_at(")") {
                patterns.push(new(self.globs(&excluded)?, &sorts));
            }
            self.close(&sorts)?;
            self.tokens.eat(",");
        }
        patterns.extend((!unsorted.is_empty()).then(|| new(unsorted, &[])));
        Ok(patterns)
    }

    /// `EXCLUDE_FILE(files) glob glob ...`. As in lld, the exclusion holds for all of the globs.
    fn globs(&mut self, excluded_for_all: &[&'a str]) -> Result<Vec<SectionGlob<'a>>> {
        let mut excluded_files = self.excluded_files()?;
        excluded_files.extend(excluded_for_all);
        let mut globs = Vec::new();
        loop {
            let name = self.word(FILE_MARKS, "a section's pattern or `)`")?;
            globs.push(SectionGlob { name, excluded_files: excluded_files.clone() });
            self.tokens.eat(",");
            let mut ahead = self.tokens.clone();
            if ahead.is_at(")") || ahead.name().is_some() && ahead.is_at("(") {
                return Ok(globs);
            }
        }
    }

    fn excluded_files(&mut self) -> Result<Vec<&'a str>> {
        if self.tokens.eat_call("EXCLUDE_FILE") {
            self.list("a file's pattern")
        } else {
            Ok(vec![])
        }
    }

    /// `SORT(` and the like, the outermost first.
    fn open_sorts(&mut self) -> Vec<SortKey> {
        let next = || SORTS.iter().find(|(sort, _)| self.tokens.eat_call(sort)).map(|sort| sort.1);
        std::iter::from_fn(next).collect()
    }

    fn close(&mut self, sorts: &[SortKey]) -> Result<()> {
        sorts.iter().try_for_each(|_| self.tokens.expect(")"))
    }
}

fn section_flag(name: &str) -> Option<u32> {
    Some(match name {
        "SHF_WRITE" => elf::SHF_WRITE,
        "SHF_ALLOC" => elf::SHF_ALLOC,
        "SHF_EXECINSTR" => elf::SHF_EXECINSTR,
        "SHF_MERGE" => elf::SHF_MERGE,
        "SHF_STRINGS" => elf::SHF_STRINGS,
        "SHF_INFO_LINK" => elf::SHF_INFO_LINK,
        "SHF_LINK_ORDER" => elf::SHF_LINK_ORDER,
        "SHF_OS_NONCONFORMING" => elf::SHF_OS_NONCONFORMING,
        "SHF_GROUP" => elf::SHF_GROUP,
        "SHF_TLS" => elf::SHF_TLS,
        "SHF_COMPRESSED" => elf::SHF_COMPRESSED,
        "SHF_EXCLUDE" => elf::SHF_EXCLUDE,
        "SHF_ARM_PURECODE" | "SHF_AARCH64_PURECODE" => 0x2000_0000,
        "" => return None,
        _ => number(name)?.try_into().ok()?,
    })
}
