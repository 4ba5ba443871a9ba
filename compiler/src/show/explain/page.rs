//! The page that `cargo brine explain` writes. Each link makes the sections of its own functions, and
//! the command puts them together. It has no script, and loads nothing.

use super::source::{Line, Source};
use super::step::Step;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt::{self, Write};

pub const MAX_INSTANCES: usize = 8;
pub const MAX_SUGGESTIONS: usize = 8;
/// A longer function's source starts folded, so that its steps stay in sight.
const MAX_UNFOLDED_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 240;

/// What links have found of the function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    /// HTML, one for each instance.
    pub(super) functions: BTreeSet<String>,
    /// The same for the `async` bodies in it.
    pub(super) async_bodies: BTreeSet<String>,
    /// The names of other functions that the user may have meant.
    pub(super) similar: BTreeSet<String>,
}

impl Explanation {
    pub fn absorb(&mut self, other: &Self) {
        self.functions.extend(other.functions.iter().cloned());
        self.async_bodies.extend(other.async_bodies.iter().cloned());
        self.similar.extend(other.similar.iter().cloned());
    }

    /// The whole page, unless no link has found the function.
    pub fn page(&self, function: &str) -> Result<String> {
        if self.functions.is_empty() && self.async_bodies.is_empty() {
            return Err(self.not_found(function));
        }
        let (title, style) = (Text(function), include_str!("page.css"));
        let mut page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n\
             <p>Each phase that changed the function has a step below, with the source on the \
             left. In the drawings, edges carry \
             <b class=\"control\">control</b>, <b class=\"memory\">memory</b> or <b>data</b> \
             downwards, and dashed ones go back round a loop.</p>\n"
        );
        for sections in [&self.functions, &self.async_bodies] {
            page.extend(sections.iter().take(MAX_INSTANCES).map(String::as_str));
            if sections.len() > MAX_INSTANCES {
                _ = writeln!(page, "<p>Only {MAX_INSTANCES} of its instances are shown.</p>");
            }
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

/// One instance of a function, and its steps.
pub struct Instance<'i> {
    pub name: &'i str,
    /// The name of the linked file.
    pub output: &'i str,
    pub is_async_body: bool,
    /// Up to the form that callers inline.
    pub optimization: Vec<Step>,
    /// From there to the machine code of its inner function, and to its own.
    pub inner_code: Option<Vec<Step>>,
    pub code: Option<Vec<Step>>,
}

impl Instance<'_> {
    pub fn to_html(&self, source: &mut Source) -> String {
        let (name, output) = (Text(self.name), Text(self.output));
        let kind = if self.is_async_body { "the <code>async</code> body, " } else { "" };
        let mut html = format!("<section>\n<h2>{name} <small>{kind}in {output}</small></h2>\n");
        write_source(&mut html, source);
        let inner_code = self.inner_code.iter().flatten();
        self.optimization
            .iter()
            .chain(inner_code)
            .for_each(|step| write_step(&mut html, step, source));
        html += match (&self.inner_code, &self.code) {
            (None, None) => "<p>It is inlined everywhere, so it has no code of its own.</p>\n",
            (Some(_), Some(_)) => "<h3>The wrapper that keeps its signature</h3>\n",
            _ => "",
        };
        self.code.iter().flatten().for_each(|step| write_step(&mut html, step, source));
        html + "</section>\n"
    }
}

/// The function as it is written, or why that cannot be shown.
fn write_source(html: &mut String, source: &mut Source) {
    let Some((declaration, extent)) = source.declaration().zip(source.extent()) else {
        *html += "<p>Its crate has no line tables, so no source is shown. For a dependency, set \
                  <code>debug = \"line-tables-only\"</code> in the profile.</p>\n";
        return;
    };
    let file = Text(source.file_name(declaration.file));
    if source.text(declaration).is_none() {
        _ = writeln!(
            html,
            "<p>Its source, {file}, cannot be read, so only line numbers are shown.</p>"
        );
        return;
    }
    let open = if extent.clone().count() <= MAX_UNFOLDED_LINES { " open" } else { "" };
    _ = writeln!(html, "<details{open}><summary>source <small>{file}</small></summary>\n<table>");
    for number in extent {
        let text = source_text(source.text(Line { number, ..declaration }).unwrap_or_default());
        _ = writeln!(html, "<tr><td class=\"number\">{number}<td class=\"rust\">{text}</tr>");
    }
    *html += "</table></details>\n";
}

fn write_step(html: &mut String, step: &Step, source: &mut Source) {
    let (title, detail) = (Text(&step.title), Text(&step.detail));
    let open = if step.drawing.is_none() { " open" } else { "" };
    _ = writeln!(html, "<details{open}><summary>{title} <small>{detail}</small></summary>");
    if let Some(drawing) = &step.drawing {
        _ = writeln!(
            html,
            "<details><summary>drawing</summary>\n<figure>{drawing}</figure></details>"
        );
    }
    *html += "<table class=\"beside\">\n";
    let own_file = source.declaration().map(|line| line.file);
    for (line, code) in rows(step, source) {
        *html += "<tr>";
        if let Some(line) = line {
            _ = write!(html, "<td class=\"number\">{}<td class=\"rust\">", line.number);
            *html += &source_text(source.text(line).unwrap_or_default().trim());
            if Some(line.file) != own_file {
                _ = write!(html, " <small>in {}</small>", Text(source.file_name(line.file)));
            }
        }
        _ = writeln!(html, "<td>{}</tr>", Text(&code.join("\n")));
    }
    *html += "</table></details>\n";
}

/// Groups a step's text into runs that come from one line of source. Text from no known line stays
/// with what precedes it, but a label stays with what follows.
fn rows<'t>(step: &'t Step, source: &mut Source) -> Vec<(Option<Line>, Vec<&'t str>)> {
    let mut rows = vec![(source.declaration(), Vec::<&str>::new())];
    for (location, text) in &step.lines {
        let (current, code) = rows.last_mut().expect("there is a first");
        match source.line_of(&step.locations, *location) {
            Some(line) if Some(line) != *current => {
                let is_label = |text: &&&str| !text.starts_with(' ') && !text.ends_with('{');
                let labels = code.iter().rev().take_while(is_label).count();
                let mut next = code.split_off(code.len() - labels);
                next.push(text);
                rows.push((Some(line), next));
            }
            _ => code.push(text),
        }
    }
    rows.retain(|(_, code)| !code.is_empty());
    rows
}

/// A line of source as HTML. It is repeated at each step, so a huge one is cut short.
fn source_text(line: &str) -> String {
    match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => format!("{}…", Text(&line[..end])),
        None => Text(line).to_string(),
    }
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
