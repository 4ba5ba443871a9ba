//! Version scripts and dynamic lists, which say what a library exports:
//!
//! ```text
//! V1 { global: open_*; close; local: *; };
//! ```

use super::glob::matches;
use super::tokens::Tokens;
use crate::Result;
use rustc_hash::FxHashMap;
use std::path::Path;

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

const MARKS: &str = "{};:";

impl<'a> VersionScript<'a> {
    pub fn add_script(&mut self, path: &Path, text: &'a str) -> Result<()> {
        let mut tokens = Tokens::of_file(text, path.display());
        while !tokens.is_at_end() {
            let mut version = None;
            if self.versions.len() < MOST_VERSIONS
                && let Some(name) = tokens.bare_word(MARKS)
            {
                version = Some(self.versions.len() as u16);
                self.versions.push(name);
            }
            tokens.expect("{")?;
            self.add_block(&mut tokens, Scope::Global(version))?;
            // The names of parent versions mean nothing to the loader.
            while tokens.bare_word(MARKS).is_some() {}
            tokens.expect(";")?;
        }
        Ok(())
    }

    fn add_block(&mut self, tokens: &mut Tokens<'a>, global: Scope) -> Result<()> {
        let mut scope = global;
        let mut in_extern = false;
        loop {
            if let Some(name) = tokens.quoted() {
                self.add_name(name, scope);
                continue;
            }
            match tokens.bare_word(MARKS) {
                Some("global") if tokens.eat(":") => scope = global,
                Some("local") if tokens.eat(":") => scope = Scope::Local,
                Some("extern") if !tokens.is_at(";") => {
                    if !tokens.eat("\"C\"") {
                        return Err(tokens
                            .unexpected("\"C\"")
                            .help("give C++ symbols by their mangled names"));
                    }
                    tokens.expect("{")?;
                    in_extern = true;
                }
                Some(pattern) => self.add_pattern(pattern, scope),
                None if tokens.eat(";") => {}
                None if !tokens.eat("}") => return Err(tokens.unexpected("a symbol or `}`")),
                None if in_extern => in_extern = false,
                None => return Ok(()),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_rule_wins() {
        let mut script = VersionScript::default();
        let text =
            "/* c */ V1 {\r\n global: a*z; x[0-3]?; \"q*\"; local: *; abz; } ; V2 { b; } V1;";
        script.add_script("map".as_ref(), text).unwrap();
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
        let error = VersionScript::default().add_script("map".as_ref(), "{\n a;\n").unwrap_err();
        assert!(error.to_string().starts_with("map:3: expected a symbol"), "{error}");
    }
}
