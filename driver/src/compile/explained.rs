//! Chooses the functions that `cargo brine explain` names, and gathers their steps.

use super::body::Bodies;
use super::program::Program;
use crate::explain::{self, Explanation, MAX_INSTANCES, MAX_SUGGESTIONS};
use brine_middle::SymbolId;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

#[derive(Default)]
pub struct Explained {
    choice: OnceLock<Choice>,
    steps: Mutex<BTreeMap<Chapter, String>>,
}

struct Choice {
    functions: Vec<SymbolId>,
    similar: BTreeSet<String>,
}

/// Steps that one thread takes in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chapter(SymbolId, Part);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Optimisation,
    InnerCode,
    Code,
}

impl Explained {
    pub fn choose(&self, program: &Program, bodies: &Bodies, wanted: Option<&str>) {
        let Some(wanted) = wanted else { return };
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
    pub fn chapter(&self, program: &Program, symbol: SymbolId, is_early: bool) -> Option<Chapter> {
        let (choice, outer) = (self.choice.get()?, program.outer(symbol));
        let part = match is_early {
            true => Part::Optimisation,
            false if outer != symbol => Part::InnerCode,
            false => Part::Code,
        };
        choice.functions.contains(&outer).then_some(Chapter(outer, part))
    }

    pub fn add(&self, chapter: Chapter, step: String) {
        *self.steps.lock().expect("no holder panics").entry(chapter).or_default() += &step;
    }

    pub fn take(&self, program: &Program, output: &Path) -> Explanation {
        let Some(choice) = self.choice.get() else { return Explanation::default() };
        let mut steps = self.steps.lock().expect("no holder panics");
        let output = output.file_name().unwrap_or_default().to_string_lossy();
        let sections = choice.functions.iter().filter_map(|&symbol| {
            let mut part = |part| steps.remove(&Chapter(symbol, part));
            let (early, inner, own) =
                (part(Part::Optimisation)?, part(Part::InnerCode), part(Part::Code));
            Some(explain::section(&program.demangled(symbol), &output, &early, inner, own))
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
