//! Fills the holes of one template.

use super::tree::Tree;
use super::types::{INTEGERS, OTHERS, Type};
use super::{Generator, Variable};
use std::collections::BTreeMap;

const INLINING: &[&str] =
    &["", "#[inline]", "#[inline(always)]", "#[inline(never)]", "#[inline(never)]"];

/// The choices that the holes of a template share.
#[derive(Default)]
pub struct Instance {
    types: BTreeMap<String, Type>,
    length: Option<usize>,
    /// Makes its names unique.
    id: usize,
    /// Its page at a fixed address, once it has asked for one.
    page: Option<usize>,
    /// A random number, which decides `$op` and `$cmp`.
    draw: usize,
}

impl Instance {
    /// For an expression of this type.
    pub fn of(ty: &Type) -> Self {
        let (parts, length) = match ty {
            Type::Named(_) => (&[][..], None),
            Type::Array(_, length) => (ty.fields(), Some(*length)),
            Type::Generic(_, parts) => (&parts[..], None),
        };
        let names = ["T", "P", "Q", "R"].map(String::from);
        let types = names.into_iter().zip(std::iter::once(ty).chain(parts).cloned()).collect();
        Self { types, length, ..Self::default() }
    }
}

impl Generator {
    pub(super) fn fill_one_of(&mut self, templates: &[&str], mut instance: Instance) -> Tree {
        instance.id = self.fresh();
        instance.draw = self.random.below(15);
        let template = self.random.pick(templates);
        self.fill(template, &mut instance)
    }

    fn fill(&mut self, mut rest: &str, instance: &mut Instance) -> Tree {
        let (bound, borrowed) = (self.scope.bound.len(), self.scope.borrowed.len());
        let (labels, may_panic) = (self.scope.labels.clone(), self.may_panic);
        let mut tree = Tree::default();
        while let Some((text, hole)) = rest.split_once('$') {
            let (name, argument);
            (name, argument, rest) = split_hole(hole);
            let filling = match name {
                "fn" => {
                    let body;
                    (body, rest) = rest.split_once("$end").expect("a function ends");
                    let outer = std::mem::take(&mut self.scope);
                    let body = self.fill(body, instance);
                    std::mem::replace(&mut self.scope, outer).enclose(body)
                }
                "unbind" => {
                    self.scope.bound.truncate(bound);
                    Tree::default()
                }
                _ => self.hole(name, argument, instance),
            };
            tree = tree.text(text).child(filling);
        }
        self.scope.bound.truncate(bound);
        self.scope.borrowed.truncate(borrowed);
        (self.scope.labels, self.may_panic) = (labels, may_panic);
        tree.text(rest)
    }

    fn hole(&mut self, name: &str, argument: &str, instance: &mut Instance) -> Tree {
        match name {
            "inline" => Tree::of(self.random.pick(INLINING)),
            "N" => Tree::of(instance.length.unwrap_or(self.length).to_string()),
            "apart" if self.random.one_in(3) => Tree::of(self.random.pick(INLINING)),
            "apart" => Tree::of("#[inline(never)]"),
            "cmp" => Tree::of(["<", "<=", ">", ">=", "=="][instance.draw % 5]),
            "op" => Tree::of(["add", "sub", "mul"][instance.draw % 3]),
            "at" => {
                let page = *instance.page.get_or_insert(self.pages);
                self.pages = self.pages.max(page + 1);
                Tree::of(format!("(RAM + {page} * 4096)"))
            }
            "const" => Tree::of(self.resolve(argument, instance).simplest()),
            "n" => Tree::of((1 + self.random.below(5)).to_string()),
            "one" => {
                let choice = self.random.pick(&alternatives(argument));
                self.fill(choice, instance)
            }
            "e" => {
                let ty = self.resolve(argument, instance);
                self.expression(&ty)
            }
            "l" => {
                let ty = self.resolve(argument, instance);
                self.lane(&ty)
            }
            "k" => {
                let ty = self.resolve(argument, instance);
                Tree::of(ty.literal(&mut self.random, self.word_bits).expect("a number"))
                    .or(ty.simplest())
            }
            "p" | "m" => {
                let ty = self.resolve(argument, instance);
                let (place, owner) = self.place(&ty);
                self.scope.borrowed.extend((name == "m").then_some(owner));
                place
            }
            "bind" | "read" | "alias" => {
                let (variable, ty) = argument.split_once(':').expect("a name and a type");
                let variable = Variable {
                    place: format!("({})", self.fill(variable, instance).source()),
                    ty: self.resolve(ty, instance),
                    owner: if name == "alias" { instance.id } else { self.fresh() },
                    is_writable: name != "read",
                };
                self.scope.bound.push(variable);
                Tree::default()
            }
            "block" => self.block(),
            "loop" => {
                self.scope.labels.push(format!("'w_{}", instance.id));
                self.block()
            }
            "closure" | "catch" => {
                self.scope.labels.clear();
                self.may_panic |= name == "catch";
                Tree::default()
            }
            "label" => Tree::of(self.random.pick(&self.scope.labels)),
            _ if name.chars().all(|c| c.is_lowercase()) => {
                Tree::of(format!("{name}_{}", instance.id))
            }
            _ => Tree::of(self.resolve(name, instance).to_string()),
        }
    }

    fn resolve(&mut self, text: &str, instance: &mut Instance) -> Type {
        if let Some(name) = INTEGERS.iter().chain(OTHERS).find(|name| **name == text) {
            return Type::Named(name);
        }
        if let Some(element) = text.strip_prefix('[') {
            let element = self.resolve(element.trim_end_matches(']'), instance);
            return Type::Array(element.into(), self.length);
        }
        for name in ["Option", "Choice", "Vec"] {
            if let Some(parts) = text.strip_prefix(name) {
                let parts = parts.trim_matches(['<', '>']).split(',');
                return Type::Generic(
                    name,
                    parts.map(|part| self.resolve(part, instance)).collect(),
                );
            }
        }
        let choose = || match text {
            "A" | "B" => self.random.pick(&self.types),
            "C" => self
                .random
                .pick(&Vec::from_iter(self.types.iter().filter(|ty| ty.is_copy())))
                .clone(),
            "I" | "J" => self.random.pick(&self.integers),
            "L" => self.large.clone(),
            "U" if self.random.one_in(3) => self.random.pick(&self.integers),
            "U" => Type::Named("usize"),
            "F" if self.random.one_in(4) => Type::Named("f64"),
            "F" => self.float.clone(),
            _ => unreachable!("`{text}` is no hole or type"),
        };
        instance.types.entry(text.into()).or_insert_with(choose).clone()
    }
}

/// Splits at each `|` that is outside parentheses.
fn alternatives(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == '|' && depth == 0
    };
    text.split(is_separator).collect()
}

/// Splits what follows a `$` into the hole's name, its argument and the rest.
fn split_hole(text: &str) -> (&str, &str, &str) {
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
    if !matches!(name, "one" | "const" | "e" | "k" | "l" | "p" | "m" | "bind" | "read" | "alias") {
        return (name, "", rest);
    }
    let mut depth = 0;
    let end = rest.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    });
    let end = end.expect("parentheses are balanced");
    (name, &rest[1..end], &rest[end + 1..])
}
