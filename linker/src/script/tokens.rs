//! Reads a script's text. What makes a word depends on where it stands: `a*b` is one pattern, or
//! a product. So the parser says which characters end the word that it expects.

use crate::{Error, Result};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Location {
    file: Arc<str>,
    /// `None` in a command-line option.
    line: Option<u32>,
}

impl Location {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// Always stands at the start of a token, or at the end.
#[derive(Clone)]
pub struct Tokens<'a> {
    rest: &'a str,
    location: Location,
    /// The line on which the last token ended.
    last_line: Option<u32>,
}

const WHAT_SCRIPTS_HOLD: &str = "docs/linker-scripts.md lists what scripts may hold";

impl<'a> Tokens<'a> {
    pub fn of_file(text: &'a str, file: impl fmt::Display) -> Self {
        Self::new(text, Location { file: file.to_string().into(), line: Some(1) })
    }

    pub fn of_option(text: &'a str, option: &str) -> Self {
        Self::new(text, Location { file: format!("`{option}={text}`").into(), line: None })
    }

    fn new(text: &'a str, location: Location) -> Self {
        let mut tokens = Self { rest: text, last_line: location.line, location };
        tokens.take(0);
        tokens
    }

    /// Moves past `length` bytes, and the spaces and comments after them.
    fn take(&mut self, length: usize) -> &'a str {
        let (token, mut rest) = self.rest.split_at(length);
        loop {
            rest = rest.trim_start();
            let after_comment = match rest.strip_prefix("/*") {
                Some(comment) => comment.split_once("*/").map(|(_, after)| after),
                None => rest
                    .strip_prefix('#')
                    .map(|line| &line[line.find('\n').unwrap_or(line.len())..]),
            };
            let Some(after) = after_comment else { break };
            rest = after;
        }
        let lines = self.rest[..self.rest.len() - rest.len()].matches('\n').count();
        self.last_line = self.location.line;
        self.location.line = self.location.line.map(|line| line + lines as u32);
        self.rest = rest;
        token
    }

    pub fn location(&self) -> Location {
        self.location.clone()
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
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
            earlier.location.line = self.last_line;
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
