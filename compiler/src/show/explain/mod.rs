//! Chooses the functions that `cargo brine explain` names, and gathers their steps.

mod drawing;
mod page;

pub use page::Explanation;

use crate::program::{Bodies, Program, Variant};
use brine_middle::{Graph, SymbolId};
use page::{MAX_INSTANCES, MAX_SUGGESTIONS};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

pub struct Explainer<'s> {
    wanted: Option<&'s str>,
    choice: OnceLock<Choice>,
    steps: Mutex<BTreeMap<Trail, String>>,
}

struct Choice {
    functions: Vec<SymbolId>,
    similar: BTreeSet<String>,
}

/// The steps that one thread takes in order: a function's optimisation, or else the way of one of its
/// variants to machine code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trail(SymbolId, Option<Variant>);

impl<'s> Explainer<'s> {
    pub fn new(wanted: Option<&'s str>) -> Self {
        Self { wanted, choice: OnceLock::new(), steps: Mutex::default() }
    }

    pub fn choose(&self, program: &Program, bodies: &Bodies) {
        let Some(wanted) = self.wanted else { return };
        let mut choice = Choice { functions: Vec::new(), similar: BTreeSet::new() };
        let last_word = wanted.rsplit("::").next().unwrap_or(wanted).to_lowercase();
        for (body, symbol) in bodies.iter().zip((0..).map(SymbolId)) {
            if body.as_ref().is_none_or(|body| body.as_function().is_none()) {
                continue;
            }
            let name = program.demangled(symbol);
            if is_called(&name, wanted) || program.symbol(symbol).name == wanted {
                choice.functions.push(symbol);
            } else if name.to_lowercase().contains(&last_word) {
                choice.similar.insert(name);
            }
        }
        // One more than the page shows tells it that there are more.
        choice.functions.truncate(MAX_INSTANCES + 1);
        self.choice.get_or_init(|| choice);
    }

    #[inline]
    pub fn trail(&self, program: &Program, symbol: SymbolId, is_optimizing: bool) -> Option<Trail> {
        let (choice, (original, variant)) = (self.choice.get()?, program.clone_ids().split(symbol));
        let trail = Trail(original, Some(variant).filter(|_| !is_optimizing));
        choice.functions.contains(&original).then_some(trail)
    }

    pub fn add_graph(
        &self,
        trail: Trail,
        program: &Program,
        symbol: SymbolId,
        title: &str,
        graph: &Graph,
    ) {
        let name = |symbol| program.demangled(symbol);
        self.add(trail, page::graph_step(title, graph, &name(symbol), &name));
    }

    pub fn add_code(&self, trail: Trail, listing: &str) {
        self.add(trail, page::assembly_step(listing));
    }

    fn add(&self, trail: Trail, step: String) {
        *self.steps.lock().expect("no holder panics").entry(trail).or_default() += &step;
    }

    pub fn take(&self, program: &Program, output: &Path) -> Explanation {
        let Some(choice) = self.choice.get() else { return Explanation::default() };
        let mut steps = self.steps.lock().expect("no holder panics");
        let output = output.file_name().unwrap_or_default().to_string_lossy();
        let sections = choice.functions.iter().filter_map(|&symbol| {
            let mut part = |variant| steps.remove(&Trail(symbol, variant));
            let (early, inner, own) =
                (part(None)?, part(Some(Variant::Inner)), part(Some(Variant::Original)));
            Some(page::section(&program.demangled(symbol), &output, &early, inner, own))
        });
        let similar = choice.similar.iter().take(MAX_SUGGESTIONS).cloned().collect();
        Explanation { sections: sections.collect(), similar }
    }
}

/// Whether `wanted` is the whole path or its end, with or without the generic arguments.
fn is_called(path: &str, wanted: &str) -> bool {
    let (mut plain, mut depth) = (String::new(), 0_usize);
    // `<a::T as b::Trait>::f` is also `a::T::f`.
    let qualified = path.strip_prefix('<').and_then(|rest| {
        let (ty, method) = rest.rsplit_once(">::")?;
        Some(format!("{}::{method}", ty.split(" as ").next()?))
    });
    for c in qualified.as_deref().unwrap_or(path).chars() {
        depth += usize::from(c == '<');
        plain.extend((depth == 0).then_some(c));
        depth = depth.saturating_sub(usize::from(c == '>'));
    }
    [path, plain.trim_end_matches("::")].iter().any(|name| {
        name.strip_suffix(wanted).is_some_and(|start| start.is_empty() || start.ends_with("::"))
    })
}

#[cfg(test)]
mod tests {
    use super::is_called;

    #[test]
    fn a_function_is_named_by_any_end_of_its_path() {
        assert!(is_called("app::text::parse", "parse"));
        assert!(is_called("app::text::parse::<u8>", "text::parse"));
        assert!(is_called("app::Stack<T>::push", "Stack::push"));
        assert!(is_called("<app::Point<T> as core::fmt::Display>::fmt", "Point::fmt"));
        assert!(!is_called("app::reparse", "parse"));
        assert!(!is_called("app::parse::{{closure}}", "parse"));
    }
}
