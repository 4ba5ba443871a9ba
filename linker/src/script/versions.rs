//! Version scripts and dynamic lists, which say what a library exports:
//!
//! ```text
//! V1 { global: open_*; close; local: *; };
//! ```
//!
//! Where rules overlap, the choice is lld's. A name beats a pattern, and a pattern beats `*`. Of
//! names the first wins, and of patterns the one in the last version; within a version, global
//! beats local. A block without a version counts as standing before all others, and there a local
//! name beats a global one.

use super::glob::matches;
use super::tokens::Tokens;
use crate::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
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
    /// The winning rule for each name.
    names: FxHashMap<&'a [u8], Rule>,
    /// The names that lose, or would. A symbol with a version in its name may still need them.
    in_versions: FxHashMap<(&'a [u8], u16), Rule>,
    local_names: FxHashSet<&'a [u8]>,
    patterns: Vec<(&'a [u8], Rule)>,
}

/// Where a name or a pattern stands.
#[derive(Clone, Copy)]
struct Rule {
    version: Option<u16>,
    is_local: bool,
}

impl Rule {
    fn scope(self) -> Scope {
        if self.is_local { Scope::Local } else { Scope::Global(self.version) }
    }

    /// The least wins among rules for one name.
    fn order(self) -> (Option<u16>, bool) {
        (self.version, self.is_local == self.version.is_some())
    }
}

/// Version indices have 15 bits, shared with the versions that libraries provide.
const MOST_VERSIONS: usize = 0x4000;

const MARKS: &str = "{};:";

impl<'a> VersionScript<'a> {
    pub fn add_script(&mut self, path: &Path, text: &'a (impl AsRef<[u8]> + ?Sized)) -> Result<()> {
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
            self.add_block(&mut tokens, version)?;
            // The names of parent versions mean nothing to the loader.
            while tokens.bare_word(MARKS).is_some() {}
            tokens.expect(";")?;
        }
        Ok(())
    }

    fn add_block(&mut self, tokens: &mut Tokens<'a>, version: Option<u16>) -> Result<()> {
        let mut rule = Rule { version, is_local: false };
        let mut in_extern = false;
        loop {
            if let Some(name) = tokens.quoted() {
                // As in lld, quotes turn wildcards off only within `extern`.
                if in_extern {
                    self.add_name(name, rule)
                } else {
                    self.add_rule(name, rule)
                }
                continue;
            }
            match tokens.bare_word(MARKS) {
                Some("global") if tokens.eat(":") => rule.is_local = false,
                Some("local") if tokens.eat(":") => rule.is_local = true,
                Some("extern") if !tokens.is_at(";") => {
                    if !tokens.eat("\"C\"") {
                        return Err(tokens
                            .unexpected("\"C\"")
                            .help("give C++ symbols by their mangled names"));
                    }
                    tokens.expect("{")?;
                    in_extern = true;
                }
                Some(pattern) => self.add_rule(pattern, rule),
                None if tokens.eat(";") => {}
                None if !tokens.eat("}") => return Err(tokens.unexpected("a symbol or `}`")),
                None if in_extern => in_extern = false,
                None => return Ok(()),
            }
        }
    }

    pub fn add_pattern(&mut self, pattern: &'a str, scope: Scope) {
        let version = if let Scope::Global(version) = scope { version } else { None };
        self.add_rule(pattern, Rule { version, is_local: scope == Scope::Local });
    }

    fn add_rule(&mut self, pattern: &'a str, rule: Rule) {
        if pattern.contains(['*', '?', '[']) {
            self.patterns.push((pattern.as_bytes(), rule));
        } else {
            self.add_name(pattern, rule);
        }
    }

    fn add_name(&mut self, name: &'a str, rule: Rule) {
        let name = name.as_bytes();
        let keep_better =
            |known: &mut Rule| *known = std::cmp::min_by_key(*known, rule, |r| r.order());
        keep_better(self.names.entry(name).or_insert(rule));
        if let Some(version) = rule.version {
            keep_better(self.in_versions.entry((name, version)).or_insert(rule));
        }
        if rule.is_local {
            self.local_names.insert(name);
        }
    }

    /// The index of a version.
    pub fn version(&self, name: &[u8]) -> Option<u16> {
        self.versions.iter().position(|known| known.as_bytes() == name).map(|index| index as u16)
    }

    pub fn scope(&self, name: &[u8]) -> Option<Scope> {
        self.names.get(name).copied().or_else(|| self.best_pattern(name, |_| true)).map(Rule::scope)
    }

    /// For a symbol whose name gives its version, which the script can only hide: a default version
    /// by name, and any other by the rules of that version.
    pub fn scope_of_version(&self, name: &[u8], version: &[u8], is_default: bool) -> Scope {
        let version = self.version(version);
        let is_local = match version {
            _ if is_default => self.local_names.contains(name),
            Some(index) => (self.in_versions.get(&(name, index)).copied())
                .or_else(|| self.best_pattern(name, |rule| rule.version == version))
                .is_some_and(|rule| rule.is_local),
            None => false,
        };
        Rule { version, is_local }.scope()
    }

    fn best_pattern(&self, name: &[u8], counts: impl Fn(Rule) -> bool) -> Option<Rule> {
        let matching =
            self.patterns.iter().filter(|(text, rule)| counts(*rule) && matches(text, name));
        let best = matching.min_by_key(|(text, r)| (*text == b"*", Reverse(r.version), r.is_local));
        best.map(|&(_, rule)| rule)
    }

    /// The symbols exported by name, in no order, each with its version or an empty one.
    pub fn exported_names(&self) -> impl Iterator<Item = (&'a [u8], &'a str)> {
        let version = |rule: &Rule| rule.version.map_or("", |index| self.versions[index as usize]);
        let exported = self.names.iter().filter(|(_, rule)| !rule.is_local);
        exported.map(move |(name, rule)| (*name, version(rule)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_rule_wins() {
        let mut script = VersionScript::default();
        let text = "/* c */ V1 {\r\n global: a*z; x[0-3]?; \"r*\"; extern \"C\" { \"q*\"; }; local: *; abz; } ; V2 { b; } V1;";
        script.add_script("map".as_ref(), text).unwrap();
        let scope = |name: &str| script.scope(name.as_bytes()).unwrap();
        for name in ["az", "azaz", "x3y", "q*", "rr"] {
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
