//! Reads a script's text. What makes a word depends on where it stands: `a*b` is one pattern, or
//! a product. So the parser says which characters end the word that it expects.
//!
//! Words are UTF-8, and comments may hold any bytes. An included file's tokens simply come before
//! the rest, so a command may begin in one file and end in another.

use crate::{Error, Result};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Location {
    source: Arc<Source>,
    /// `None` in a command-line option.
    line: Option<u32>,
}

#[derive(Debug)]
struct Source {
    path: PathBuf,
    includer: Option<Arc<Source>>,
}

impl Location {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self)
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Whether this is in the file at `path`, or in one that it includes.
    pub fn is_within(&self, path: &Path) -> bool {
        std::iter::successors(Some(&self.source), |source| source.includer.as_ref())
            .any(|source| source.path == path)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.path().display()),
            None => self.path().display().fmt(f),
        }
    }
}

/// Always stands at the start of a token, or at the end.
#[derive(Clone)]
pub struct Tokens<'a> {
    /// What is left of the file.
    bytes: &'a [u8],
    /// The start of `bytes`, as far as it is UTF-8.
    rest: &'a str,
    location: Location,
    /// Where the last token ended.
    last: Location,
    /// What follows the end of an included file.
    outer: Option<Arc<Self>>,
}

const WHAT_SCRIPTS_HOLD: &str = "docs/linker-scripts.md lists what scripts may hold";

impl<'a> Tokens<'a> {
    pub fn of_file(text: &'a (impl AsRef<[u8]> + ?Sized), file: impl fmt::Display) -> Self {
        let source = Source { path: file.to_string().into(), includer: None };
        Self::new(text.as_ref(), source, Some(1), None)
    }

    pub fn of_option(text: &'a str, option: &str) -> Self {
        let source = Source { path: format!("`{option}={text}`").into(), includer: None };
        Self::new(text.as_bytes(), source, None, None)
    }

    /// Goes on with the file that the `INCLUDE` at `from` names, and then with the rest.
    pub fn include(&mut self, text: &'a [u8], path: PathBuf, from: &Location) {
        let source = Source { path, includer: Some(from.source.clone()) };
        *self = Self::new(text, source, Some(1), Some(self.clone().into()));
    }

    fn new(text: &'a [u8], source: Source, line: Option<u32>, outer: Option<Arc<Self>>) -> Self {
        let location = Location { source: source.into(), line };
        let bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let mut tokens = Self { bytes, rest: "", last: location.clone(), location, outer };
        tokens.skip(0);
        tokens
    }

    fn take(&mut self, length: usize) -> &'a str {
        let token = &self.rest[..length];
        self.skip(length);
        token
    }

    /// Moves past `length` bytes, and the spaces and comments after them.
    fn skip(&mut self, mut length: usize) {
        let last = self.location.clone();
        loop {
            self.advance(length);
            length = match self.bytes {
                [b'/', b'*', comment @ ..] => {
                    memchr::memmem::find(comment, b"*/").map_or(0, |end| end + 4)
                }
                [b'#', ..] => memchr::memchr(b'\n', self.bytes).unwrap_or(self.bytes.len()),
                _ => self.rest.len() - self.rest.trim_start().len(),
            };
            if length == 0 {
                break;
            }
        }
        if let Some(outer) = self.outer.take_if(|_| self.bytes.is_empty()) {
            *self = Arc::unwrap_or_clone(outer);
        }
        self.last = last;
    }

    fn advance(&mut self, length: usize) {
        let (passed, bytes) = self.bytes.split_at(length);
        let lines = memchr::memchr_iter(b'\n', passed).count() as u32;
        self.location.line = self.location.line.map(|line| line + lines);
        self.bytes = bytes;
        self.rest = match self.rest.get(length..) {
            None | Some("") => bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()),
            Some(rest) => rest,
        };
    }

    pub fn location(&self) -> Location {
        self.location.clone()
    }

    /// What is left of the current file.
    pub fn remainder(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn is_at_end(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn is_at(&self, mark: &str) -> bool {
        self.rest.starts_with(mark) && !self.is_in_open_comment()
    }

    fn is_in_open_comment(&self) -> bool {
        self.rest.starts_with("/*")
    }

    /// Takes `mark` if it comes next.
    pub fn eat(&mut self, mark: &str) -> bool {
        let found = self.is_at(mark);
        if found {
            self.take(mark.len());
        }
        found
    }

    /// A missing mark belongs to the line of what it should follow.
    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) {
            return Ok(());
        }
        let mut earlier = self.clone();
        if !self.is_in_open_comment() {
            earlier.location = self.last.clone();
        }
        Err(earlier.unexpected(&format!("`{mark}`")))
    }

    /// Takes a word that a space or one of `marks` ends. It has no quotes.
    pub fn bare_word(&mut self, marks: &str) -> Option<&'a str> {
        self.run(|c| !(c.is_whitespace() || c == '"' || marks.contains(c)))
    }

    /// Takes the text between quotes.
    pub fn quoted(&mut self) -> Option<&'a str> {
        let length = self.rest.strip_prefix('"')?.find('"')?;
        Some(&self.take(length + 2)[1..=length])
    }

    /// Takes a message, which between quotes may be in any encoding.
    pub fn message(&mut self) -> Option<&'a [u8]> {
        let Some(inside) = self.bytes.strip_prefix(b"\"") else {
            return self.bare_word(")").map(str::as_bytes);
        };
        let length = memchr::memchr(b'"', inside)?;
        self.skip(length + 2);
        Some(&inside[..length])
    }

    pub fn word(&mut self, marks: &str) -> Option<&'a str> {
        self.quoted().or_else(|| self.bare_word(marks))
    }

    pub fn text_before(&mut self, end: char) -> Option<&'a str> {
        self.run(|c| c != end)
    }

    /// Takes a keyword, a symbol or a number.
    pub fn name(&mut self) -> Option<&'a str> {
        self.run(|c| c.is_alphanumeric() || "_.$".contains(c))
    }

    fn run(&mut self, is_part: impl Fn(char) -> bool) -> Option<&'a str> {
        let length = self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len());
        (length > 0 && !self.is_in_open_comment()).then(|| self.take(length))
    }

    /// Runs `read`, and goes back if it finds nothing.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = self.clone();
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.is_at(keyword) && self.attempt(|t| t.name().filter(|&name| name == keyword)).is_some()
    }

    /// Takes `keyword (`.
    pub fn eat_call(&mut self, keyword: &str) -> bool {
        self.is_at(keyword)
            && self.attempt(|t| (t.eat_keyword(keyword) && t.eat("(")).then_some(())).is_some()
    }

    pub fn unexpected(&self, expected: &str) -> Error {
        const MOST_SHOWN: usize = 30;
        let next = self.rest.split_whitespace().next().unwrap_or_default();
        if next.len() == self.rest.len() && self.rest.len() < self.bytes.len() {
            let message = format!("expected {expected}, found bytes that are not UTF-8");
            return self.location.error(message).help("save the file as UTF-8");
        }
        let found = match next {
            "" => "the end".into(),
            _ if self.is_in_open_comment() => "a comment that is never closed".into(),
            _ => {
                let shown = next.chars().take(MOST_SHOWN);
                format!(
                    "`{}`",
                    shown.map(|c| if c.is_control() { '?' } else { c }).collect::<String>()
                )
            }
        };
        self.location.error(format!("expected {expected}, found {found}")).help(WHAT_SCRIPTS_HOLD)
    }
}

pub fn unsupported(location: &Location, what: &str) -> Error {
    let help = if what.contains(char::is_lowercase) {
        format!("keywords are in capitals; {WHAT_SCRIPTS_HOLD}")
    } else {
        WHAT_SCRIPTS_HOLD.into()
    };
    location.error(format!("brine's linker does not know `{what}` here")).help(help)
}
