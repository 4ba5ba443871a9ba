//! The page that `cargo brine explain` writes. Each link makes the sections of its own functions, and
//! the command puts them together. It has no script, and loads nothing.

use super::drawing;
use crate::{Error, Result};
use brine_middle::text::Printer;
use brine_middle::{Graph, SymbolId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt::{self, Write};

pub const MAX_INSTANCES: usize = 8;
pub const MAX_SUGGESTIONS: usize = 8;

/// What links have found of the function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    /// HTML, one for each instance.
    pub sections: BTreeSet<String>,
    /// The names of other functions that the user may have meant.
    pub similar: BTreeSet<String>,
}

impl Explanation {
    pub fn absorb(&mut self, other: &Self) {
        self.sections.extend(other.sections.iter().cloned());
        self.similar.extend(other.similar.iter().cloned());
    }

    /// The whole page, unless no link has found the function.
    pub fn page(&self, function: &str) -> Result<String> {
        if self.sections.is_empty() {
            return Err(self.not_found(function));
        }
        let (title, style) = (Text(function), include_str!("page.css"));
        let mut page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n\
             <p>Each phase that changed the function has a step below. In the drawings, edges carry \
             <b class=\"control\">control</b>, <b class=\"memory\">memory</b> or <b>data</b> \
             downwards, and dashed ones go back round a loop.</p>\n"
        );
        page.extend(self.sections.iter().take(MAX_INSTANCES).map(String::as_str));
        if self.sections.len() > MAX_INSTANCES {
            _ = writeln!(page, "<p>Only {MAX_INSTANCES} of its instances are shown.</p>");
        }
        Ok(page)
    }

    fn not_found(&self, function: &str) -> Error {
        let similar: Vec<_> =
            self.similar.iter().take(MAX_SUGGESTIONS).map(String::as_str).collect();
        Error::new(format!("no program of this build has a function called `{function}`")).help(
            match similar.is_empty() {
                false => format!("these have similar names:\n  {}", similar.join("\n  ")),
                true => "rustc inlines the smallest functions itself, unless they are \
                         `#[inline(never)]`; for a library, add `--tests` or `--examples`"
                    .into(),
            },
        )
    }
}

/// One instance: its steps up to the form that callers inline, and those to its machine code.
pub fn section(
    name: &str,
    program: &str,
    optimisation: &str,
    inner_code: Option<String>,
    code: Option<String>,
) -> String {
    let rest = match (inner_code, code) {
        (None, None) => "<p>It is inlined everywhere, so it has no code of its own.</p>\n".into(),
        (None, Some(code)) | (Some(code), None) => code,
        (Some(inner), Some(code)) => {
            format!("{inner}<h3>The wrapper that keeps its signature</h3>\n{code}")
        }
    };
    let (name, program) = (Text(name), Text(program));
    format!(
        "<section>\n<h2>{name} <small>in {program}</small></h2>\n{optimisation}{rest}</section>\n"
    )
}

pub fn graph_step(
    title: &str,
    g: &Graph,
    name: &str,
    names: &dyn Fn(SymbolId) -> String,
) -> String {
    let printer = Printer::new(g, names).named(name);
    format!(
        "<details><summary>{} <small>{} nodes, {} blocks</small></summary>\n\
         <div class=\"step\"><pre>{}</pre>\n<figure>{}</figure></div></details>\n",
        Text(title),
        g.node_count(),
        g.block_count(),
        Text(&format!("{printer:#}")),
        drawing::draw(g, &printer),
    )
}

pub fn assembly_step(listing: &str) -> String {
    format!("<details open><summary>assembly</summary>\n<pre>{}</pre></details>\n", Text(listing))
}

/// Displays as the content of an element, whatever it holds.
pub struct Text<'t>(pub &'t str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '&' => f.write_str("&amp;"),
            c => f.write_char(c),
        })
    }
}
