//! Parses linker scripts, by recursive descent. This file has the outermost commands.

mod expressions;
mod sections;

use super::expression::Expression;
use super::tokens::{Tokens, unsupported};
use super::{Command, Memory, Script, SegmentRule, Statement, When};
use crate::link_line::{Input, InputMode, InputName};
use crate::{OutputFormat, Result};
use object::elf;
use std::path::{Path, PathBuf};

/// Finds the files that `INCLUDE` names.
pub trait Includes<'a> {
    /// The path and the text of `name`, which the script `from` includes.
    fn open(&self, name: &str, from: &Path) -> Result<(PathBuf, &'a str)>;

    fn add_directory(&mut self, directory: &str);
}

struct Parser<'p, 'a> {
    script: &'p mut Script<'a>,
    includes: &'p mut dyn Includes<'a>,
    tokens: Tokens<'a>,
    /// The file being read, after those that include it.
    open_files: Vec<PathBuf>,
    files_included: usize,
    inputs: Vec<Input>,
    /// In the expression being read.
    operands: usize,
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
        text: &'a str,
        mode: InputMode,
        includes: &mut dyn Includes<'a>,
    ) -> Result<Vec<Input>> {
        let mut parser = Parser::new(self, includes, Tokens::of_file(text, path.display()));
        parser.open_files.push(path.into());
        while !parser.tokens.is_at_end() {
            parser.item(&mut |parser| parser.command(mode))?;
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
        let (open_files, inputs) = (Vec::new(), Vec::new());
        Self { script, includes, tokens, open_files, files_included: 0, inputs, operands: 0 }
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

    /// One item, or those of an included file.
    fn item(&mut self, read: ReadItem<'_, 'p, 'a>) -> Result<()> {
        let location = self.tokens.location();
        if self.tokens.eat(";") {
            return Ok(());
        } else if !self.tokens.eat_keyword("INCLUDE") {
            return read(self);
        }
        let name = self.word(FILE_MARKS, "a file's name")?;
        let from = self.open_files.last().expect("only files include others");
        let (path, text) = self.includes.open(name, from).map_err(|error| error.at(&location))?;
        self.files_included += 1;
        if self.open_files.contains(&path) {
            return Err(location.error(format!("{name} includes itself")).help("remove the line"));
        } else if self.files_included > MOST_INCLUDES {
            let message = format!("the script includes more than {MOST_INCLUDES} files");
            return Err(location.error(message).help("join some of them"));
        }
        let outer = std::mem::replace(&mut self.tokens, Tokens::of_file(text, path.display()));
        self.open_files.push(path);
        while !self.tokens.is_at_end() {
            self.item(read)?;
        }
        self.open_files.pop();
        self.tokens = outer;
        Ok(())
    }

    fn command(&mut self, mode: InputMode) -> Result<()> {
        if let Some(statement) = self.statement()? {
            self.script.commands.push(Command::Statement(statement));
            return Ok(());
        }
        let start = self.tokens.clone();
        let location = start.location();
        match self.tokens.name() {
            Some("SECTIONS") => self.sections(),
            Some("MEMORY") => self.block(&mut Self::memory),
            Some("PHDRS") => self.block(&mut Self::segment),
            Some(keyword) if self.tokens.is_at("{") => Err(unsupported(&location, keyword)),
            Some(keyword) if self.tokens.eat("(") => match keyword {
                "ENTRY" => self.entry(),
                "GROUP" | "INPUT" => self.input_list(mode),
                "EXTERN" => self.list("a symbol").map(|names| self.script.roots.extend(names)),
                "OUTPUT_ARCH" => self.list("an architecture").map(drop),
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
        self.script.format = Some(OutputFormat::named(name).map_err(|error| error.at(location))?);
        Ok(())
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
            has_headers: self.tokens.eat_keyword("FILEHDR") | self.tokens.eat_keyword("PHDRS"),
            flags: self.attribute("FLAGS")?,
            load_address: self.attribute("AT")?,
            location,
        };
        rule.flags = self.attribute("FLAGS")?.or(rule.flags);
        self.script.segments.push(rule);
        self.tokens.expect(";")
    }
}

fn segment_type(name: &str) -> Option<u32> {
    Some(match name {
        "PT_NULL" => elf::PT_NULL,
        "PT_LOAD" => elf::PT_LOAD,
        "PT_DYNAMIC" => elf::PT_DYNAMIC,
        "PT_INTERP" => elf::PT_INTERP,
        "PT_NOTE" => elf::PT_NOTE,
        "PT_PHDR" => elf::PT_PHDR,
        "PT_TLS" => elf::PT_TLS,
        "PT_GNU_EH_FRAME" => elf::PT_GNU_EH_FRAME,
        "PT_GNU_STACK" => elf::PT_GNU_STACK,
        "PT_GNU_RELRO" => elf::PT_GNU_RELRO,
        _ => expressions::number(name)?.try_into().ok()?,
    })
}
