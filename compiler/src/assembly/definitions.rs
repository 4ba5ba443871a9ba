//! What the text of an `asm!` may rely on: the macros and constants that a `global_asm!` defines,
//! and the folder in which rustc ran.
//!
//! LLVM assembles a module's `global_asm!` and then its functions, in one stream. Here each snippet
//! is given the definitions that it names, from the module that it was read from. Under fat LTO all
//! modules are one, so those of other modules count too, but never hide an instruction or a symbol.

use super::syntax::written_name;
use super::text::{is_in_word, quoted_operand, statements, words};
use super::{Assembler, macros};
use crate::services::AssemblyError;
use brine_linker::{Binding, Object, SymbolValue};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;

pub struct Definitions<'a> {
    pub assembler: Assembler<'a>,
    by_name: FxHashMap<String, Vec<Definition>>,
    /// Each with the scope of its module.
    labels: FxHashSet<(u64, String)>,
    folders: Vec<&'a Path>,
}

struct Definition {
    /// That of the snippets in its own module.
    scope: u64,
    /// None if it cannot be told.
    text: Option<String>,
    visibility: Visibility,
}

/// Which snippets see a definition.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Visibility {
    /// Those of its own module. To others, the name is that of a symbol.
    Module,
    /// Also those that cannot be assembled without it. To others, it may name an instruction.
    LastResort,
    Program,
}

impl<'a> Definitions<'a> {
    /// `folders` are those in which the program's crates were compiled.
    pub fn new(assembler: Assembler<'a>, folders: impl Iterator<Item = &'a Path>) -> Self {
        let mut folders = Vec::from_iter(folders);
        folders.sort();
        folders.dedup();
        Definitions {
            assembler,
            folders,
            by_name: FxHashMap::default(),
            labels: FxHashSet::default(),
        }
    }

    /// Learns the constants and labels of a module whose assembly has become `object`.
    pub fn add_constants(&mut self, scope: u64, object: &Object, is_symbol: impl Fn(&str) -> bool) {
        for symbol in &object.symbols {
            let name = written_name(&symbol.name, self.assembler.platform);
            if let (SymbolValue::Absolute(value), false) = (symbol.value, name.is_empty()) {
                let would_hide = symbol.binding == Binding::Local && is_symbol(&symbol.name);
                let visibility = if would_hide { Visibility::Module } else { Visibility::Program };
                let text = Some(format!(".set {name}, {}", value as i64));
                self.define(name.into(), Definition { scope, text, visibility });
            } else if let SymbolValue::Section { .. } = symbol.value {
                self.labels.insert((scope, name.into()));
            }
        }
    }

    /// Learns the macros of a module's `text`.
    pub fn add_macros(&mut self, scope: u64, text: &str, folder: Option<&Path>) {
        for (name, text) in macros::in_force(text, folder, &self.assembler) {
            self.define(name, Definition { scope, text, visibility: Visibility::LastResort });
        }
    }

    fn define(&mut self, name: String, definition: Definition) {
        self.by_name.entry(name).or_default().push(definition);
    }

    /// The definitions of `name` in `scope`, or else those of others that have this `visibility`.
    fn visible(&self, name: &str, scope: u64, visibility: Visibility) -> Vec<&Definition> {
        let all = self.by_name.get(name).map_or(&[][..], Vec::as_slice);
        let has_own = all.iter().any(|it| it.scope == scope);
        all.iter()
            .filter(|it| if has_own { it.scope == scope } else { it.visibility >= visibility })
            .collect()
    }

    /// Every name that is known to have a definition in `scope`.
    fn names_in(&self, scope: u64) -> Vec<&str> {
        let is_own = |it: &Definition| it.scope == scope && it.text.is_some();
        let own = self.by_name.iter().filter(|(_, all)| all.iter().any(is_own));
        let mut names = Vec::from_iter(own.map(|(name, _)| name.as_str()));
        names.sort_unstable();
        names
    }

    /// Whether `text` names a constant of `scope` that is a symbol to other modules. No directive
    /// ends a constant's life, so their snippets must be assembled apart from this one.
    pub fn hides_symbol(&self, text: &str, scope: u64) -> bool {
        let all = words(text).filter_map(|name| self.by_name.get(name));
        all.flatten().any(|it| it.scope == scope && it.visibility == Visibility::Module)
    }

    /// `text` between the definitions that it needs, directly or not, and the end of their scope.
    pub fn with_definitions(
        &self,
        text: &str,
        scope: u64,
        visibility: Visibility,
    ) -> Result<String, AssemblyError> {
        let own_statements = statements(text, self.assembler.platform);
        let (mut before, mut after) = (String::new(), String::new());
        let (mut pending, mut seen) = (vec![(text, scope)], FxHashSet::default());
        while let Some((user, users_scope)) = pending.pop() {
            let unnamed = if builds_names(user) { self.names_in(users_scope) } else { Vec::new() };
            for name in words(user).chain(unnamed) {
                let visible = self.visible(name, users_scope, visibility);
                let Some(&first) = visible.first() else { continue };
                // The text may test or read a constant of its module before it sets it again.
                let is_own_constant =
                    first.scope == scope && first.visibility != Visibility::LastResort;
                if !seen.insert(name) || !is_own_constant && defines(&own_statements, name) {
                    continue;
                }
                let agree = visible.iter().all(|other| other.text == first.text);
                let Some(definition) = first.text.as_deref().filter(|_| agree) else {
                    return Err(AssemblyError::Text(format!(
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
    fn check_conditions(&self, text: &str, scope: u64) -> Result<(), AssemblyError> {
        let statements = statements(text, self.assembler.platform);
        for statement in &statements {
            let mut words = words(statement);
            let (Some(directive), Some(name)) = (words.next(), words.next()) else { continue };
            if matches!(&*directive.to_ascii_lowercase(), ".ifdef" | ".ifndef" | ".ifnotdef")
                && (self.labels.contains(&(scope, name.into()))
                    || name.starts_with(".L") && !defines(&statements, name))
            {
                return Err(AssemblyError::Text(format!(
                    "`{directive}` in `asm!` cannot see `{name}`; test a constant of a `global_asm!` \
                     whose name does not start with `.L`"
                )));
            }
        }
        Ok(())
    }

    /// The folder that holds the files which `text` includes by relative paths, if there are any.
    pub fn folder_of(&self, text: &str) -> Result<Option<&'a Path>, AssemblyError> {
        let statements = statements(text, self.assembler.platform);
        let mut paths = statements.iter().filter_map(|statement| {
            quoted_operand(statement, ".include").or_else(|| quoted_operand(statement, ".incbin"))
        });
        let Some(path) = paths.find(|path| Path::new(path).is_relative()) else { return Ok(None) };
        let read =
            |&folder: &&'a Path| Some((folder, self.assembler.host.read_file(&folder.join(path))?));
        let mut holders = self.folders.iter().filter_map(read);
        let Some((first, contents)) = holders.next() else { return Ok(None) };
        match holders.find(|(_, other)| *other != contents) {
            None => Ok(Some(first)),
            Some((other, _)) => Err(AssemblyError::Text(format!(
                "`{path}` is both in `{}` and in `{}`, and brine cannot tell which is meant; \
                 start the path with `env!(\"CARGO_MANIFEST_DIR\")`",
                first.display(),
                other.display()
            ))),
        }
    }
}

/// Whether `text` may join an argument to a name, as `K\i` and `\op\()_twice` do.
fn builds_names(text: &str) -> bool {
    text.match_indices('\\').any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        after.starts_with("()") || before.ends_with(is_in_word) && after.starts_with(is_in_word)
    })
}

/// Whether one of the statements defines `name`.
fn defines(statements: &[String], name: &str) -> bool {
    statements.iter().any(|statement| {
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
