//! Finds the functions that the user has named, and the `async` bodies within them.

use super::page::{MAX_INSTANCES, MAX_SUGGESTIONS};
use crate::program::{Bodies, Body, Catalogs, Program};
use brine_middle::SymbolId;
use brine_middle::debug::Descriptions;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Choice {
    pub functions: Vec<SymbolId>,
    /// An `async fn` only makes a future. Its body is another function, named like a closure in it.
    pub async_bodies: Vec<SymbolId>,
    /// The names of other functions that the user may have meant.
    pub similar: BTreeSet<String>,
}

pub fn choose(program: &Program, bodies: &Bodies, catalogs: &Catalogs, wanted: &str) -> Choice {
    let mut choice = Choice::default();
    let last_word = wanted.rsplit("::").next().unwrap_or(wanted).to_lowercase();
    // A symbol's own closures are found by the path that it stands for.
    let wanted_path = format!("{:#}", rustc_demangle::demangle(wanted));
    for (body, symbol) in bodies.iter().zip((0..).map(SymbolId)) {
        let Some(body) = body.as_ref().filter(|body| body.as_function().is_some()) else {
            continue;
        };
        let name = program.demangled(symbol);
        if is_called(&name, wanted) || program.symbol(symbol).name == wanted {
            choice.functions.push(symbol);
        } else if enclosing_functions(&name).any(|outer| is_called(outer, &wanted_path))
            && is_async_body(program, catalogs, symbol, body)
        {
            choice.async_bodies.push(symbol);
        } else if name.to_lowercase().contains(&last_word) {
            choice.similar.insert(name);
        }
    }
    // One more than the page shows tells it that there are more.
    choice.functions.truncate(MAX_INSTANCES + 1);
    choice.async_bodies.truncate(MAX_INSTANCES + 1);
    choice.similar = choice.similar.into_iter().take(MAX_SUGGESTIONS).collect();
    choice
}

/// The paths around a closure's, innermost first, in either of rustc's ways to mangle them.
fn enclosing_functions(path: &str) -> impl Iterator<Item = &str> {
    fn outer(path: &str) -> Option<&str> {
        let (outer, last) = path.rsplit_once("::")?;
        let is_numbered = last.starts_with("{closure#") && last.ends_with('}');
        (last == "{{closure}}" || is_numbered).then_some(outer)
    }
    std::iter::successors(outer(path), |path| outer(path))
}

/// Debug information says so. Without any, the panic for a future that is polled too often does.
fn is_async_body(program: &Program, catalogs: &Catalogs, symbol: SymbolId, body: &Body) -> bool {
    match body.description.and_then(|key| catalogs.lookup_from(symbol).function(key)) {
        Some(source) => source.routines.first().is_some_and(|own| own.name.starts_with("{async_")),
        None => body.callees().any(|it| program.symbol(it).name.contains("async_fn_resumed")),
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
    use super::*;

    #[test]
    fn a_function_is_named_by_any_end_of_its_path() {
        assert!(is_called("app::text::parse", "parse"));
        assert!(is_called("app::text::parse::<u8>", "text::parse"));
        assert!(is_called("app::Stack<T>::push", "Stack::push"));
        assert!(is_called("<app::Point<T> as core::fmt::Display>::fmt", "Point::fmt"));
        assert!(!is_called("app::reparse", "parse"));
        assert!(!is_called("app::parse::{{closure}}", "parse"));
    }

    #[test]
    fn a_closure_leads_to_the_functions_around_it() {
        let around = |path| enclosing_functions(path).collect::<Vec<_>>();
        assert_eq!(around("a::f::{{closure}}::{{closure}}"), ["a::f::{{closure}}", "a::f"]);
        assert_eq!(around("<a::T>::f::<u8>::{closure#1}"), ["<a::T>::f::<u8>"]);
        assert_eq!(around("core::ptr::drop_in_place::<a::f::{closure#0}>"), [""; 0]);
    }
}
