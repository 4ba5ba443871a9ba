//! Parses linker scripts, by recursive descent. This file has the outermost commands.

mod expressions;
mod patterns;
mod sections;

use super::expression::Expression;
use super::tokens::{Tokens, unsupported};
use super::{Command, CrossReferenceBan, Memory, Script, SegmentRule, Statement, When};
use crate::options::{Input, InputMode, InputName};
use crate::{OutputFormat, Result};
use object::elf;
use std::path::{Path, PathBuf};

/// Finds the files that `INCLUDE` names.
pub trait Includes<'a> {
    /// The path and the text of `name`, which the script `from` includes.
    fn open(&self, name: &str, from: &Path) -> Result<(PathBuf, &'a [u8])>;

    fn add_directory(&mut self, directory: &str);
}

struct Parser<'p, 'a> {
    script: &'p mut Script<'a>,
    includes: &'p mut dyn Includes<'a>,
    tokens: Tokens<'a>,
    files_included: usize,
    inputs: Vec<Input>,
    /// In the expression being read.
    operands: usize,
    /// The sections since `DATA_SEGMENT_ALIGN`.
    protected: Option<Vec<&'a str>>,
}

/// What ends the name of a section, a region or a segment, and what ends that of a file.
const NAME_MARKS: &str = "(){}:;,=<>";
const FILE_MARKS: &str = "(){};,";

const MOST_INCLUDES: usize = 256;

type ReadItem<'r, 'p, 'a> = &'r mut dyn FnMut(&mut Parser<'p, 'a>) -> Result<()>;

impl<'a> Script<'a> {
    /// Reads a script, and returns the inputs that it names. `mode` is that of the script itself.
    pub fn add_file(
        &mut self,
        path: &Path,
        text: &'a [u8],
        mut mode: InputMode,
        includes: &mut dyn Includes<'a>,
    ) -> Result<Vec<Input>> {
        let mut parser = Parser::new(self, includes, Tokens::of_file(text, path.display()));
        while !parser.tokens.is_at_end() {
            parser.item(&mut |parser| parser.command(&mut mode))?;
        }
        Ok(parser.inputs)
    }

    /// Reads the value of `--defsym`.
    pub fn add_definition(&mut self, text: &'a str, includes: &mut dyn Includes<'a>) -> Result<()> {
        let mut parser = Parser::new(self, includes, Tokens::of_option(text, "--defsym"));
        let location = parser.tokens.location();
        match parser.assignment(When::Always, false)? {
            Some(action) if parser.tokens.is_at_end() => {
                self.commands.push(Command::Statement(Statement { action, location }));
                Ok(())
            }
            _ => Err(parser.tokens.unexpected("NAME=EXPRESSION")),
        }
    }
}

impl<'p, 'a> Parser<'p, 'a> {
    fn new(
        script: &'p mut Script<'a>,
        includes: &'p mut dyn Includes<'a>,
        tokens: Tokens<'a>,
    ) -> Self {
        let inputs = Vec::new();
        Self { script, includes, tokens, files_included: 0, inputs, operands: 0, protected: None }
    }

    fn word(&mut self, marks: &str, expected: &str) -> Result<&'a str> {
        self.tokens.word(marks).ok_or_else(|| self.tokens.unexpected(expected))
    }

    /// Words up to a closing parenthesis.
    fn list(&mut self, expected: &str) -> Result<Vec<&'a str>> {
        let mut words = Vec::new();
        while !self.tokens.eat(")") {
            words.push(self.word(FILE_MARKS, &format!("{expected} or `)`"))?);
            self.tokens.eat(",");
        }
        Ok(words)
    }

    /// Items between braces.
    fn block(&mut self, read: ReadItem<'_, 'p, 'a>) -> Result<()> {
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            self.item(read)?;
        }
        Ok(())
    }

    /// One item, or an `INCLUDE` in its place.
    fn item(&mut self, read: ReadItem<'_, 'p, 'a>) -> Result<()> {
        let location = self.tokens.location();
        if self.tokens.eat(";") {
            return Ok(());
        } else if !self.tokens.eat_keyword("INCLUDE") {
            return read(self);
        }
        let name = self.word(FILE_MARKS, "a file's name")?;
        let opened = self.includes.open(name, location.path());
        let (path, text) = opened.map_err(|error| error.at(&location))?;
        self.files_included += 1;
        if location.is_within(&path) {
            return Err(location.error(format!("{name} includes itself")).help("remove the line"));
        } else if self.files_included > MOST_INCLUDES {
            let message = format!("the script includes more than {MOST_INCLUDES} files");
            return Err(location.error(message).help("join some of them"));
        }
        self.tokens.include(text, path, &location);
        Ok(())
    }

    fn command(&mut self, mode: &mut InputMode) -> Result<()> {
        if let Some(statement) = self.statement()? {
            self.script.commands.push(Command::Statement(statement));
            return Ok(());
        }
        let start = self.tokens.clone();
        let location = start.location();
        match self.tokens.name() {
            Some("SECTIONS") => self.sections(),
            Some("OVERWRITE_SECTIONS") => self.block(&mut Self::replacement),
            Some("VERSION") => self.versions(),
            Some("MEMORY") => self.block(&mut Self::memory),
            Some("PHDRS") => self.block(&mut Self::segment),
            Some(keyword) if self.tokens.is_at("{") => Err(unsupported(&location, keyword)),
            Some(keyword) if self.tokens.eat("(") => match keyword {
                "ENTRY" => self.entry(),
                "GROUP" | "INPUT" => self.input_list(*mode),
                "EXTERN" => self.list("a symbol").map(|names| self.script.roots.extend(names)),
                "NOCROSSREFS" | "NOCROSSREFS_TO" => {
                    let sections = self.list("a section's name")?;
                    let only_to_first = keyword == "NOCROSSREFS_TO";
                    self.script.bans.push(CrossReferenceBan { sections, only_to_first, location });
                    Ok(())
                }
                // `-o` overrules it, and rustc always gives that.
                "OUTPUT" => self.list("a file's name").map(drop),
                "OUTPUT_ARCH" => self.list("an architecture").map(drop),
                "TARGET" => {
                    let format = self.list("a format")?.first().copied().unwrap_or_default();
                    mode.set_format(format).map_err(|error| error.at(location))
                }
                "OUTPUT_FORMAT" => self.output_format(),
                "REGION_ALIAS" => match self.list("a region's name")?[..] {
                    [alias, name] => {
                        self.script.aliases.push((alias, name));
                        Ok(())
                    }
                    _ => Err(start.unexpected("`REGION_ALIAS(\"ALIAS\", REGION)`")),
                },
                "SEARCH_DIR" => {
                    let directories = self.list("a directory")?;
                    directories.into_iter().for_each(|name| self.includes.add_directory(name));
                    Ok(())
                }
                _ => Err(unsupported(&location, keyword)),
            },
            _ => Err(start.unexpected("a command of a linker script")),
        }
    }

    fn entry(&mut self) -> Result<()> {
        self.script.entry = Some(self.word(FILE_MARKS, "a symbol")?);
        self.tokens.expect(")")
    }

    fn output_format(&mut self) -> Result<()> {
        let location = self.tokens.location();
        let name = self.list("a format")?.first().copied().unwrap_or_default();
        if self.script.format.is_none() {
            self.script.format = Some(OutputFormat::named(name).map_err(|e| e.at(location))?);
        }
        Ok(())
    }

    /// `VERSION { ... }` holds a version script, which is read along with the others.
    fn versions(&mut self) -> Result<()> {
        self.tokens.expect("{")?;
        let name = format!("the `VERSION` at {}", self.tokens.location());
        let (text, mut depth) = (self.tokens.remainder(), 0);
        while depth > 0 || !self.tokens.is_at("}") {
            if self.tokens.eat("{") {
                depth += 1;
            } else if self.tokens.eat("}") {
                depth -= 1;
            } else if !self.tokens.eat(";") {
                self.word("{};", "`}`")?;
            }
        }
        let text = text.strip_suffix(self.tokens.remainder()).unwrap_or(text);
        self.script.version_scripts.push((name.into(), text));
        self.tokens.expect("}")
    }

    /// `GROUP ( /lib/libc.so.6 libc_nonshared.a AS_NEEDED ( /lib64/ld-linux-x86-64.so.2 ) )`
    fn input_list(&mut self, mode: InputMode) -> Result<()> {
        while !self.tokens.eat(")") {
            let (words, mode) = if self.tokens.eat_call("AS_NEEDED") {
                (self.list("a file's name")?, InputMode { as_needed: true, ..mode })
            } else {
                (vec![self.word(FILE_MARKS, "a file's name or `)`")?], mode)
            };
            self.inputs.extend(words.into_iter().map(|word| match word.strip_prefix("-l") {
                Some(library) => Input { name: InputName::Library(library.into()), mode },
                None => Input { name: InputName::Path(word.into()), mode },
            }));
            self.tokens.eat(",");
        }
        Ok(())
    }

    /// `NAME (rx) : ORIGIN = 0, LENGTH = 64K`
    fn memory(&mut self) -> Result<()> {
        let location = self.tokens.location();
        let name = self.word(NAME_MARKS, "a region's name or `}`")?;
        if let Some(rival) = self.script.memories.iter().find(|memory| memory.name == name) {
            let help = format!("remove it here or at {}", rival.location);
            return Err(location
                .error(format!("the region `{name}` is declared twice"))
                .help(help));
        }
        let mut attributes = "";
        if self.tokens.eat("(") {
            let is_valid = |word: &&str| word.chars().all(|c| "rwxailRWXAIL! ".contains(c));
            attributes = self.tokens.attempt(|t| t.text_before(')').filter(is_valid)).unwrap_or("");
            if !self.tokens.eat(")") {
                return Err(self.tokens.unexpected("attributes such as `rx`"));
            }
        }
        self.tokens.expect(":")?;
        let origin = self.memory_field(["ORIGIN", "org", "o"])?;
        let length = self.memory_field(["LENGTH", "len", "l"])?;
        self.script.memories.push(Memory { name, attributes, origin, length, location });
        Ok(())
    }

    fn memory_field(&mut self, spellings: [&str; 3]) -> Result<Expression<'a>> {
        if !spellings.iter().any(|keyword| self.tokens.eat_keyword(keyword)) {
            return Err(self.tokens.unexpected(&format!("`{}`", spellings[0])));
        }
        self.tokens.expect("=")?;
        let value = self.expression();
        self.tokens.eat(",");
        value
    }

    /// `NAME PT_LOAD FILEHDR PHDRS AT(0) FLAGS(5);`
    fn segment(&mut self) -> Result<()> {
        let location = self.tokens.location();
        let name = self.word(NAME_MARKS, "a segment's name or `}`")?;
        let kind = self.tokens.attempt(|tokens| segment_type(tokens.name()?));
        let mut rule = SegmentRule {
            name,
            kind: kind.ok_or_else(|| self.tokens.unexpected("a type such as `PT_LOAD`"))?,
            has_headers: false,
            flags: None,
            load_address: None,
            location,
        };
        loop {
            if self.tokens.eat_keyword("FILEHDR") || self.tokens.eat_keyword("PHDRS") {
                rule.has_headers = true;
            } else if let Some(flags) = self.attribute("FLAGS")? {
                rule.flags = Some(flags);
            } else if let Some(address) = self.attribute("AT")? {
                rule.load_address = Some(address);
            } else {
                self.script.segments.push(rule);
                return self.tokens.expect(";");
            }
        }
    }
}

fn segment_type(name: &str) -> Option<u32> {
    Some(match name {
        "PT_NULL" => elf::PT_NULL,
        "PT_LOAD" => elf::PT_LOAD,
        "PT_DYNAMIC" => elf::PT_DYNAMIC,
        "PT_INTERP" => elf::PT_INTERP,
        "PT_NOTE" => elf::PT_NOTE,
        "PT_SHLIB" => elf::PT_SHLIB,
        "PT_PHDR" => elf::PT_PHDR,
        "PT_TLS" => elf::PT_TLS,
        "PT_GNU_EH_FRAME" => elf::PT_GNU_EH_FRAME,
        "PT_GNU_STACK" => elf::PT_GNU_STACK,
        "PT_GNU_RELRO" => elf::PT_GNU_RELRO,
        "PT_ARM_EXIDX" => elf::PT_ARM_EXIDX,
        "PT_GNU_PROPERTY" => elf::PT_GNU_PROPERTY,
        "PT_OPENBSD_MUTABLE" => 0x65a3_dbe5,
        "PT_OPENBSD_RANDOMIZE" => 0x65a3_dbe6,
        "PT_OPENBSD_WXNEEDED" => 0x65a3_dbe7,
        "PT_OPENBSD_NOBTCFI" => 0x65a3_dbe8,
        "PT_OPENBSD_SYSCALLS" => 0x65a3_dbe9,
        "PT_OPENBSD_BOOTDATA" => 0x65a4_1be6,
        _ => expressions::number(name)?.try_into().ok()?,
    })
}
