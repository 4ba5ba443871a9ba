//! What the text of an `asm!` may rely on: the macros and constants that a `global_asm!` defines,
//! and the folder in which rustc ran.
//!
//! LLVM assembles a module's `global_asm!` and then its functions, in one stream. Here each snippet
//! is given the definitions that it names, from the module that it was read from. Under fat LTO all
//! modules are one, so those of other modules count too, but never hide an instruction or a symbol.

use super::{Assembler, Refusal, macros};
use brine_linker::{Binding, Object, Place};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;

#[derive(Default)]
pub struct Context<'a> {
    definitions: FxHashMap<String, Vec<Definition>>,
    /// Each with the scope of its module.
    labels: FxHashSet<(u64, String)>,
    folders: Vec<&'a Path>,
}

struct Definition {
    /// That of the snippets in its own module.
    scope: u64,
    /// None if it cannot be told.
    text: Option<String>,
    reach: Reach,
}

/// Which snippets see a definition.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    /// Those of its own module. To others, the name is that of a symbol.
    Module,
    /// Also those that cannot be assembled without it. To others, it may name an instruction.
    LastResort,
    Program,
}

impl<'a> Context<'a> {
    /// `folders` are those in which the program's crates were compiled.
    pub fn new(folders: impl Iterator<Item = &'a Path>) -> Self {
        let mut folders = Vec::from_iter(folders);
        folders.sort();
        folders.dedup();
        Context { folders, ..Context::default() }
    }

    /// Learns the constants and labels of a module whose assembly has become `object`.
    pub fn add_constants(&mut self, scope: u64, object: &Object, is_symbol: impl Fn(&str) -> bool) {
        for symbol in &object.symbols {
            // Mach-O's reader marks a name that had no underscore to take away.
            let name = symbol.name.trim_start_matches('\x01');
            if let (Place::Absolute(value), false) = (symbol.place, name.is_empty()) {
                let would_hide = symbol.binding == Binding::Local && is_symbol(name);
                let reach = if would_hide { Reach::Module } else { Reach::Program };
                let text = Some(format!(".set {name}, {}", value as i64));
                self.define(name.into(), Definition { scope, text, reach });
            } else if let Place::Section { .. } = symbol.place {
                self.labels.insert((scope, name.into()));
            }
        }
    }

    /// Learns the macros of a module's `text`.
    pub fn add_macros(
        &mut self,
        scope: u64,
        text: &str,
        folder: Option<&Path>,
        assembler: &Assembler,
    ) {
        for (name, text) in macros::in_force(text, folder, assembler) {
            self.define(name, Definition { scope, text, reach: Reach::LastResort });
        }
    }

    fn define(&mut self, name: String, definition: Definition) {
        self.definitions.entry(name).or_default().push(definition);
    }

    /// The definitions of `name` in `scope`, or else those of others that have this `reach`.
    fn visible(&self, name: &str, scope: u64, reach: Reach) -> Vec<&Definition> {
        let all = self.definitions.get(name).map_or(&[][..], Vec::as_slice);
        let has_own = all.iter().any(|it| it.scope == scope);
        all.iter()
            .filter(|it| if has_own { it.scope == scope } else { it.reach >= reach })
            .collect()
    }

    /// Every name that is known to have a definition in `scope`.
    fn names_in(&self, scope: u64) -> Vec<&str> {
        let is_own = |it: &Definition| it.scope == scope && it.text.is_some();
        let own = self.definitions.iter().filter(|(_, all)| all.iter().any(is_own));
        let mut names = Vec::from_iter(own.map(|(name, _)| name.as_str()));
        names.sort_unstable();
        names
    }

    /// Whether `text` names a constant of `scope` that is a symbol to other modules. No directive
    /// ends a constant's life, so their snippets must be assembled apart from this one.
    pub fn hides_symbol(&self, text: &str, scope: u64) -> bool {
        let all = words(text).filter_map(|name| self.definitions.get(name));
        all.flatten().any(|it| it.scope == scope && it.reach == Reach::Module)
    }

    /// `text` between the definitions that it needs, directly or not, and the end of their scope.
    pub fn with_definitions(
        &self,
        text: &str,
        scope: u64,
        reach: Reach,
    ) -> Result<String, Refusal> {
        let (mut before, mut after) = (String::new(), String::new());
        let (mut pending, mut seen) = (vec![(text, scope)], FxHashSet::default());
        while let Some((user, users_scope)) = pending.pop() {
            let unnamed = if builds_names(user) { self.names_in(users_scope) } else { Vec::new() };
            for name in words(user).chain(unnamed) {
                let visible = self.visible(name, users_scope, reach);
                let Some(&first) = visible.first() else { continue };
                // The text may test or read a constant of its module before it sets it again.
                let is_own_constant = first.scope == scope && first.reach != Reach::LastResort;
                if !seen.insert(name) || !is_own_constant && defines(text, name) {
                    continue;
                }
                let agree = visible.iter().all(|other| other.text == first.text);
                let Some(definition) = first.text.as_deref().filter(|_| agree) else {
                    return Err(Refusal::Text(format!(
                        "`global_asm!` defines `{name}` in more than one way, and brine cannot \
                         tell which is meant; give each definition a name of its own"
                    )));
                };
                before += &format!("{definition}\n");
                if !definition.starts_with(".set ") {
                    after += &format!("\n.purgem {name}");
                    pending.push((definition, first.scope));
                }
            }
        }
        let whole = [&before, text, &after].concat();
        self.check_conditions(&whole, scope)?;
        Ok(whole)
    }

    /// Refuses an `.ifdef` that would be false only because `text` is assembled apart from its module.
    fn check_conditions(&self, text: &str, scope: u64) -> Result<(), Refusal> {
        for statement in statements(text) {
            let mut words = words(statement);
            let (Some(directive), Some(name)) = (words.next(), words.next()) else { continue };
            if matches!(&*directive.to_ascii_lowercase(), ".ifdef" | ".ifndef" | ".ifnotdef")
                && (self.labels.contains(&(scope, name.into()))
                    || name.starts_with(".L") && !defines(text, name))
            {
                return Err(Refusal::Text(format!(
                    "`{directive}` in `asm!` cannot see `{name}`; test a constant of a `global_asm!` \
                     whose name does not start with `.L`"
                )));
            }
        }
        Ok(())
    }

    /// The folder that holds the files which `text` includes by relative paths, if there are any.
    pub fn folder_of(&self, text: &str) -> Result<Option<&'a Path>, Refusal> {
        let mut paths = operands_of(text, &[".include", ".incbin"]);
        let Some(path) = paths.find(|path| Path::new(path).is_relative()) else { return Ok(None) };
        let mut holders = self.folders.iter().filter(|folder| folder.join(path).exists());
        let Some(&first) = holders.next() else { return Ok(None) };
        let contents = |folder: &Path| std::fs::read(folder.join(path)).ok();
        match holders.find(|other| contents(other) != contents(first)) {
            None => Ok(Some(first)),
            Some(other) => Err(Refusal::Text(format!(
                "`{path}` is both in `{}` and in `{}`, and brine cannot tell which is meant; \
                 start the path with `env!(\"CARGO_MANIFEST_DIR\")`",
                first.display(),
                other.display()
            ))),
        }
    }
}

/// Each with the character that ends it.
fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(['\n', ';'])
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.')
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_name(c)).filter(|word| !word.is_empty())
}

/// Whether `text` may join an argument to a name, as `K\i` and `\op\()_twice` do.
fn builds_names(text: &str) -> bool {
    text.match_indices('\\').any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        after.starts_with("()") || before.ends_with(is_in_name) && after.starts_with(is_in_name)
    })
}

/// The quoted operand of each of these directives.
fn operands_of<'t>(text: &'t str, directives: &[&str]) -> impl Iterator<Item = &'t str> {
    statements(text).filter_map(|statement| {
        let (before, rest) = statement.split_once('"')?;
        let directive = words(before).last()?;
        directives.iter().find(|known| known.eq_ignore_ascii_case(directive))?;
        Some(rest.split_once('"')?.0)
    })
}

/// Whether `text` gives `name` a meaning of its own.
fn defines(text: &str, name: &str) -> bool {
    statements(text).any(|statement| {
        let words = Vec::from_iter(words(statement));
        let after_name = statement.trim_start().strip_prefix(name).map(str::trim_start);
        match words[..] {
            [".macro", defined, ..] => defined == name,
            [".set" | ".equ" | ".equiv", defined, ref value @ ..] => {
                defined == name && !value.contains(&name)
            }
            _ => after_name.is_some_and(|rest| rest.starts_with(':')),
        }
    })
}
