//! What the dialects of link lines share: response files, and the errors for bad options.

use crate::files::read_text;
use crate::{Error, Files, Result};
use std::path::Path;

pub fn expand_response_files(mut pending: Vec<String>, files: &dyn Files) -> Result<Vec<String>> {
    const MOST_FILES: usize = 256;
    let mut expanded = Vec::with_capacity(pending.len());
    let mut opened = 0;
    pending.reverse();
    while let Some(arg) = pending.pop() {
        let Some(path) = arg.strip_prefix('@') else {
            expanded.push(arg);
            continue;
        };
        opened += 1;
        if opened > MOST_FILES {
            return Err(Error::new(format!("{path}: more than {MOST_FILES} response files"))
                .help("check whether the file includes itself"));
        }
        pending.extend(split_words(read_text(files, Path::new(path))?).into_iter().rev());
    }
    Ok(expanded)
}

/// Splits a response file as gcc does. rustc leaves quotes unescaped, so a quote with no partner
/// on its line is an ordinary character.
fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for line in text.lines() {
        let mut word: Option<String> = None;
        let mut quote = None;
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => word.get_or_insert_default().extend(chars.next()),
                _ if quote == Some(c) => quote = None,
                '"' | '\'' if quote.is_none() && chars.as_str().contains(c) => {
                    quote = Some(c);
                    word.get_or_insert_default();
                }
                _ if quote.is_none() && c.is_ascii_whitespace() => words.extend(word.take()),
                _ => word.get_or_insert_default().push(c),
            }
        }
        words.extend(word);
    }
    words
}

pub fn unknown_option(option: &str) -> Error {
    Error::new(format!("brine's linker does not know the option `{option}`")).help(
        "remove it from rustflags or from the build script's `cargo:rustc-link-arg`, \
         or build this project with plain cargo; docs/linker.md lists the options",
    )
}

pub fn missing_value(option: &str) -> Error {
    Error::new(format!("the linker option `{option}` lacks its value"))
        .help("give the value as the next argument")
}
