//! Splits one line into tokens, and reads the small things that are made of them.

use super::ParseError;
use super::mnemonic::words;
use super::print::is_word_character;
use crate::ir::*;
use std::fmt::{Debug, Display};

pub(super) type Parsed<T = ()> = Result<T, ParseError>;

/// What is left of a line. A token is a word, a number, a quoted string, `->` or one character.
#[derive(Clone, Copy)]
pub(super) struct Line<'t> {
    pub number: usize,
    rest: &'t str,
}

impl<'t> Line<'t> {
    pub fn new(number: usize, text: &'t str) -> Self {
        Line { number, rest: text.trim_start() }
    }

    pub fn error(&self, message: impl Display) -> ParseError {
        ParseError { line: self.number, message: message.to_string() }
    }

    pub fn expected(&self, wanted: &str) -> ParseError {
        match self.peek() {
            "" => self.error(format_args!("expected {wanted} before the end of the line")),
            found => self.error(format_args!("expected {wanted}, found `{found}`")),
        }
    }

    /// The next token, which is empty at the end of the line.
    pub fn peek(&self) -> &'t str {
        let rest = self.rest;
        let length = match rest.chars().next() {
            None | Some(';') => 0,
            Some('-') if rest.starts_with("->") => 2,
            Some(c) if c == '-' || is_word_character(c) => {
                rest[1..].find(|c| !is_word_character(c)).map_or(rest.len(), |end| end + 1)
            }
            Some(c) => c.len_utf8(),
        };
        &rest[..length]
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.rest = self.rest[token.len()..].trim_start();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn is_empty(&self) -> bool {
        self.peek().is_empty()
    }

    pub fn end(&self) -> Parsed {
        if self.is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// The next token, if `read` makes sense of it.
    pub fn token<T>(&mut self, wanted: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let token = self.peek();
        let value = read(token).ok_or_else(|| self.expected(wanted))?;
        self.eat(token);
        Ok(value)
    }

    pub fn name(&mut self) -> Parsed<&'t str> {
        self.token("a name", |token| token.starts_with(is_word_character).then_some(token))
    }

    pub fn integer<T: TryFrom<u128>>(&mut self) -> Parsed<T> {
        self.token("a number in range", |token| unsigned(token)?.try_into().ok())
    }

    /// The bits of a constant, which may be written as a negative number.
    pub fn bits(&mut self, ty: Type) -> Parsed<u64> {
        self.token(&format!("a constant of type {ty}"), |token| {
            let magnitude =
                u64::try_from(unsigned(token.strip_prefix('-').unwrap_or(token))?).ok()?;
            match token.starts_with('-') {
                true => {
                    (magnitude <= ty.sign_bit()).then_some(magnitude.wrapping_neg() & ty.mask())
                }
                false => (magnitude <= ty.mask()).then_some(magnitude),
            }
        })
    }

    pub fn ratio(&mut self) -> Parsed<Ratio> {
        self.token("a ratio", |token| match token {
            "never" => Some(Ratio::ZERO),
            "always" => Some(Ratio::ZERO.inverse()),
            _ => Ratio::from_steps(token.parse().ok()?),
        })
    }

    pub fn align(&mut self) -> Parsed<Align> {
        self.token("a power of two", align)
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.token("a type", ty)
    }

    pub fn one_of<T: Debug + Copy>(&mut self, choices: &[T]) -> Parsed<T> {
        let names: Vec<String> = choices.iter().map(words).collect();
        self.token(&names.join(" or "), |token| {
            names.iter().position(|name| name == token).map(|found| choices[found])
        })
    }

    /// A string with Rust's escapes.
    pub fn string(&mut self) -> Parsed<String> {
        let quoted = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a string"))?;
        let (text, rest) = unquote(quoted).ok_or_else(|| self.error("the string is malformed"))?;
        self.rest = rest.trim_start();
        Ok(text)
    }

    /// `@name` or `@"name"`.
    pub fn symbol(&mut self) -> Parsed<String> {
        self.expect("@")?;
        if self.peek() == "\"" { self.string() } else { self.name().map(str::to_owned) }
    }

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn enclosed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let value = inside(self)?;
        self.expect(")")?;
        Ok(value)
    }

    /// Any number of items in parentheses.
    pub fn tuple<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.enclosed(|line| if line.peek() == ")" { Ok(Vec::new()) } else { line.list(item) })
    }
}

fn unsigned(token: &str) -> Option<u128> {
    match token.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).ok(),
        None => token.parse().ok(),
    }
}

pub(super) fn align(token: &str) -> Option<Align> {
    token.parse().ok().filter(|bytes: &u64| bytes.is_power_of_two()).map(Align::new)
}

pub(super) fn ty(token: &str) -> Option<Type> {
    use Scalar::*;
    let (lane, lanes) = match token.split_once('x') {
        Some((lane, lanes)) => (lane, lanes.parse().ok().filter(|&lanes| lanes > 0)?),
        None => (token, 0),
    };
    let scalars = [I64, I32, I1, I8, I16, F16, BF16, F32, F64, F128].map(Type::scalar);
    scalars.into_iter().find(|ty| ty.to_string() == lane).map(|ty| ty.vector(lanes))
}

/// Reads up to a closing quote. Returns the text and what follows.
fn unquote(quoted: &str) -> Option<(String, &str)> {
    let (mut text, mut chars) = (String::new(), quoted.chars());
    loop {
        text.push(match chars.next()? {
            '"' => return Some((text, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '0' => '\0',
                'u' => {
                    let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                    chars = rest.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                c @ ('\\' | '"' | '\'') => c,
                _ => return None,
            },
            c => c,
        });
    }
}
