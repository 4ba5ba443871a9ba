//! Version scripts and dynamic lists, which say what a library exports:
//!
//! ```text
//! V1 { global: open_*; close; local: *; };
//! ```

use super::{Token, Tokens};
use crate::Result;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Local,
    /// Exported, under this one of [`VersionScript::versions`] if any.
    Global(Option<u16>),
}

#[derive(Default)]
pub struct VersionScript<'a> {
    pub versions: Vec<&'a str>,
    names: FxHashMap<&'a [u8], Scope>,
    patterns: Vec<(&'a [u8], Scope)>,
}

/// Version indices have 15 bits, shared with the versions that libraries provide.
const MOST_VERSIONS: usize = 0x4000;

impl<'a> VersionScript<'a> {
    pub fn add_script(&mut self, text: &'a str) -> Result<()> {
        let mut tokens = Tokens::new(text, "{};:");
        loop {
            let version = match tokens.next()? {
                Token::End => return Ok(()),
                Token::Mark('{') => None,
                Token::Word(name) if self.versions.len() < MOST_VERSIONS => {
                    tokens.expect('{')?;
                    self.versions.push(name);
                    Some(self.versions.len() as u16 - 1)
                }
                _ => return Err(tokens.error("a version's name or `{`")),
            };
            self.add_block(&mut tokens, Scope::Global(version))?;
            // The names of parent versions mean nothing to the loader.
            while !tokens.eat(';')? {
                if !matches!(tokens.next()?, Token::Word(_)) {
                    return Err(tokens.error("`;`"));
                }
            }
        }
    }

    fn add_block(&mut self, tokens: &mut Tokens<'a>, global: Scope) -> Result<()> {
        let mut scope = global;
        let mut in_extern = false;
        loop {
            match tokens.next()? {
                Token::Mark('}') if in_extern => in_extern = false,
                Token::Mark('}') => return Ok(()),
                Token::Mark(';') => {}
                Token::Word("global") if tokens.eat(':')? => scope = global,
                Token::Word("local") if tokens.eat(':')? => scope = Scope::Local,
                Token::Word("extern") if tokens.eat(';')? => self.add_name("extern", scope),
                Token::Word("extern") => {
                    if tokens.next()? != Token::Quoted("C") {
                        return Err(tokens.error("\"C\"; give C++ symbols by their mangled names"));
                    }
                    tokens.expect('{')?;
                    in_extern = true;
                }
                Token::Word(pattern) => self.add_pattern(pattern, scope),
                Token::Quoted(name) => self.add_name(name, scope),
                _ => return Err(tokens.error("a symbol or `}`")),
            }
        }
    }

    pub fn add_pattern(&mut self, pattern: &'a str, scope: Scope) {
        if pattern.contains(['*', '?', '[']) {
            self.patterns.push((pattern.as_bytes(), scope));
        } else {
            self.add_name(pattern, scope);
        }
    }

    fn add_name(&mut self, name: &'a str, scope: Scope) {
        let known = self.names.entry(name.as_bytes()).or_insert(scope);
        if matches!((*known, scope), (Scope::Local, _) | (_, Scope::Global(Some(_)))) {
            *known = scope;
        }
    }

    /// A name beats a pattern, and a pattern beats `*`. Among equals, global beats local.
    pub fn scope(&self, name: &[u8]) -> Option<Scope> {
        self.names.get(name).copied().or_else(|| {
            let matching = self.patterns.iter().filter(|(pattern, _)| matches(pattern, name));
            let best = matching.min_by_key(|(text, scope)| (*text == b"*", *scope == Scope::Local));
            best.map(|&(_, scope)| scope)
        })
    }

    /// The symbols exported by name, in no order.
    pub fn exported_names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.names.iter().filter(|(_, scope)| **scope != Scope::Local).map(|(name, _)| *name)
    }
}

/// Shell-style matching. Only the latest `*` is ever retried, so the time is at most quadratic.
fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name) {
            ([b'*'], _) | ([], []) => return true,
            ([b'*', rest @ ..], _) => {
                pattern = rest;
                retry = Some((pattern, name));
                continue;
            }
            (_, [byte, rest @ ..]) => {
                if let Some(after) = match_one(pattern, *byte) {
                    (pattern, name) = (after, rest);
                    continue;
                }
            }
            _ => {}
        }
        let Some((after_star, [_, shorter @ ..])) = retry else { return false };
        (pattern, name) = (after_star, shorter);
        retry = Some((pattern, name));
    }
}

/// What follows the pattern's first element, if that element matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (&first, rest) = pattern.split_first()?;
    if first != b'[' {
        return (first == b'?' || first == byte).then_some(rest);
    }
    let end = rest.iter().position(|&c| c == b']')?;
    let negated = matches!(rest[0], b'!' | b'^');
    let mut class = &rest[usize::from(negated)..end];
    let mut found = false;
    loop {
        class = match class {
            [low, b'-', high, more @ ..] => {
                found |= (*low..=*high).contains(&byte);
                more
            }
            [one, more @ ..] => {
                found |= *one == byte;
                more
            }
            [] => return (found != negated).then_some(&rest[end + 1..]),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_rule_wins() {
        let mut script = VersionScript::default();
        let text =
            "/* c */ V1 {\r\n global: a*z; x[0-3]?; \"q*\"; local: *; abz; } ; V2 { b; } V1;";
        script.add_script(text).unwrap();
        let scope = |name: &str| script.scope(name.as_bytes()).unwrap();
        for name in ["az", "azaz", "x3y", "q*"] {
            assert_eq!(scope(name), Scope::Global(Some(0)), "{name}");
        }
        for name in ["abz", "aza", "x4y", "x3", "qq"] {
            assert_eq!(scope(name), Scope::Local, "{name}");
        }
        assert_eq!(scope("b"), Scope::Global(Some(1)));
    }

    #[test]
    fn errors_give_the_line() {
        let error = VersionScript::default().add_script("{\n a;\n").unwrap_err();
        assert!(error.to_string().starts_with("line 3: expected a symbol"), "{error}");
    }
}
