//! Versions in symbols' names, as `.symver` writes them.
//!
//! `f@@V2` defines `f` itself, and `f@V1` is a name of its own, which only a reference that spells
//! it so can reach. Both lose the suffix in the output.

use super::table::{Claim, Global, Strength};
use super::{Resolver, duplicate};
use crate::Result;
use crate::input::shared::{SharedLibrary, SharedRef};
use crate::script::versions::Scope;

#[derive(Clone, Copy)]
pub struct Versioned<'a> {
    pub stem: &'a [u8],
    pub version: &'a [u8],
    /// Whether a reference without a version means this one.
    pub is_default: bool,
}

impl<'a> Versioned<'a> {
    pub fn parse(name: &'a [u8]) -> Option<Self> {
        let at = memchr::memchr(b'@', name)?;
        let (stem, rest) = (&name[..at], &name[at + 1..]);
        let default = rest.strip_prefix(b"@");
        Some(Self { stem, version: default.unwrap_or(rest), is_default: default.is_some() })
    }

    /// The first library's definition of this very version.
    pub fn import(self, libraries: &[SharedLibrary<'_>]) -> Option<SharedRef> {
        let wanted = (self.stem, Some(self.version));
        libraries.iter().zip(0..).find_map(|(contents, library)| {
            let index = contents.definitions.iter().position(|s| (s.name, s.version) == wanted)?;
            Some(SharedRef { library, index: index as u32 })
        })
    }
}

impl<'a> Resolver<'a> {
    /// Notes that an input has called this global `name`, which holds an `@`.
    pub(super) fn note_version(&mut self, id: u32, name: &'a [u8]) {
        if !self.format.conventions().has_symbol_versions {
            return;
        }
        let global = &mut self.globals[id];
        if global.versioned_name.replace(name).is_none() {
            self.versioned.push(id);
        }
        // Compiled code may reach it under a name that the compiler takes for another symbol's.
        global.used_natively = true;
    }

    /// Joins each `f@V` with an `f` that is the same symbol.
    pub(super) fn join_versions(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.versioned) {
            let Some(name) = self.globals[id].version().filter(|name| !name.is_default) else {
                continue;
            };
            self.globals[id].known_to_libraries |= name.import(&self.libraries).is_some();
            let plain = self.globals.id(name.stem).filter(|&id| self.globals[id].native.is_some());
            let Some(plain) = plain.filter(|_| !self.exports.script.versions.is_empty()) else {
                continue;
            };
            let default = self.globals[plain].version();
            if default.is_some_and(|default| default.version == name.version)
                && self.exports.scope_in_script(&self.globals[plain]) != Scope::Local
            {
                self.join_with_default(id, plain)?;
            } else if self.is_left_over(&self.globals[plain], &self.globals[id], name.version) {
                self.replace(plain, id);
            }
        }
        Ok(())
    }

    /// `f@V` and `f@@V` are one symbol.
    fn join_with_default(&mut self, id: u32, plain: u32) -> Result<()> {
        if let (Some(new), Some(old)) = (self.globals[id].native, self.globals[plain].native) {
            if new.clashes(old) && !self.options.symbols.allow_duplicates {
                let [first, second] = [old, new].map(|it| &self.objects[it.file as usize].file);
                return Err(duplicate(self.globals[id].name, first, second));
            }
            if new.strength == Strength::Strong && old.strength != Strength::Strong {
                self.globals[plain].native = Some(new);
            }
        }
        let visibility = self.globals[id].visibility;
        self.globals[plain].restrict(visibility);
        self.replace(id, plain);
        Ok(())
    }

    /// The assembler turns `.symver f, f@V` into two symbols, of which only `f@V` is meant, unless
    /// `f` is given another version.
    fn is_left_over(&self, plain: &Global<'_>, versioned: &Global<'_>, version: &[u8]) -> bool {
        let (Some(a), Some(b)) = (plain.native, versioned.native) else { return false };
        let position = |claim: Claim| {
            let symbol = &self.objects[claim.file as usize].symbols[claim.symbol as usize];
            (claim.file, symbol.place, symbol.value)
        };
        match self.exports.scope_in_script(plain) {
            Scope::Global(Some(own)) => self.exports.script.version(version) == Some(own),
            _ => position(a) == position(b),
        }
    }

    /// Has all that means `old` mean `new`.
    fn replace(&mut self, old: u32, new: u32) {
        self.globals[old] = Global { name: self.globals[old].name, ..Global::default() };
        self.redirects.iter_mut().filter(|(_, to)| *to == old).for_each(|(_, to)| *to = new);
        if self.redirects.iter().all(|&(from, _)| from != old) {
            self.redirects.push((old, new));
        }
    }
}
