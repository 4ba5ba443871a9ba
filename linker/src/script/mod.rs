//! The small languages that share `ld`'s script syntax, and their tokens.

pub mod inputs;
pub mod versions;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Mark(char),
    End,
}

#[derive(Clone)]
struct Tokens<'a> {
    text: &'a str,
    rest: &'a str,
    /// The characters that are tokens by themselves.
    marks: &'static str,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a str, marks: &'static str) -> Self {
        Self { text, rest: text, marks }
    }

    fn next(&mut self) -> Result<Token<'a>> {
        self.skip_comments()?;
        let Some(first) = self.rest.chars().next() else { return Ok(Token::End) };
        if self.marks.contains(first) {
            self.rest = &self.rest[1..];
            return Ok(Token::Mark(first));
        }
        if first == '"' {
            let (quoted, rest) =
                self.rest[1..].split_once('"').ok_or_else(|| self.error("a closing quote"))?;
            self.rest = rest;
            return Ok(Token::Quoted(quoted));
        }
        let end = self.rest.find(|c: char| c.is_whitespace() || self.marks.contains(c));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        Ok(Token::Word(word))
    }

    fn skip_comments(&mut self) -> Result<()> {
        loop {
            self.rest = self.rest.trim_start();
            if let Some(comment) = self.rest.strip_prefix("/*") {
                self.rest = comment.split_once("*/").ok_or_else(|| self.error("`*/`"))?.1;
            } else if self.rest.starts_with('#') {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
            } else {
                return Ok(());
            }
        }
    }

    /// Takes the next token if it is `mark`.
    fn eat(&mut self, mark: char) -> Result<bool> {
        let mut ahead = self.clone();
        let found = ahead.next()? == Token::Mark(mark);
        if found {
            *self = ahead;
        }
        Ok(found)
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark)? { Ok(()) } else { Err(self.error(&format!("`{mark}`"))) }
    }

    fn error(&self, expected: &str) -> Error {
        let line = 1 + self.text[..self.text.len() - self.rest.len()].matches('\n').count();
        Error::new(format!("line {line}: expected {expected}"))
            .help("docs/linker.md lists what scripts may hold")
    }
}
