//! Splits Rust source into tokens, just well enough to look for a few phrases in it.

use memchr::memmem::Finder;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The text of those of a crate's files that may be code and hold one of `words`.
pub fn texts_with(files: &[PathBuf], words: &[&str]) -> impl Iterator<Item = String> {
    let finders: Vec<_> = words.iter().map(|word| Finder::new(word).into_owned()).collect();
    let is_code =
        |file: &&PathBuf| !words.is_empty() && file.extension().is_none_or(|it| it != "md");
    let texts = files.iter().filter(is_code).flat_map(std::fs::read_to_string);
    texts.filter(move |text| finders.iter().any(|word| word.find(text.as_bytes()).is_some()))
}

/// Those of `names` that the code has as a word, even within a string, other than in the path of an included file, as in
/// `include!(concat!(env!("OUT_DIR"), "/tables.rs"))`.
pub fn variables_used_as_values<'n>(files: &[PathBuf], names: &[&'n str]) -> BTreeSet<&'n str> {
    let mut used = BTreeSet::new();
    for text in texts_with(files, names) {
        let mut tokens = split(&text);
        tokens.retain(|token| !["core", "std", "::", "!", "concat", "(", "{"].contains(token));
        for (at, &token) in tokens.iter().enumerate() {
            if !matches!(tokens[..at], [.., "include" | "include_bytes" | "include_str", "env"]) {
                let words = token.split(|c| !is_in_word(c));
                used.extend(words.filter_map(|word| names.iter().find(|name| **name == word)));
            }
        }
    }
    used
}

/// The value of a string that has no escape.
pub fn as_literal(token: &str) -> Option<&str> {
    token.strip_prefix('"')?.strip_suffix('"').filter(|value| !value.contains('\\'))
}

/// Words, strings with their quotes, characters, `::`, and each other mark. Comments and
/// `#[cfg(test)]` modules are left out.
pub fn split(text: &str) -> Vec<&str> {
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    // How many braces are open in a module of tests.
    let mut depth = 0usize;
    while !rest.is_empty() {
        let (token, after) = first_token(rest);
        rest = after.trim_start();
        match (token, &tokens[..]) {
            (None, _) => {}
            (Some("{"), _) if depth > 0 => depth += 1,
            (Some("}"), _) if depth > 0 => depth -= 1,
            (Some(_), _) if depth > 0 => {}
            (Some("{"), [.., "#", "[", "cfg", "(", "test", ")", "]", "mod", _]) => depth = 1,
            (Some(token), _) => tokens.push(token),
        }
    }
    tokens
}

/// The token that a text starts with, unless that is a comment, and the rest.
fn first_token(text: &str) -> (Option<&str>, &str) {
    let first = text.chars().next().unwrap_or_default();
    let length = match text.as_bytes() {
        [b'/', b'/', ..] => return (None, text.split_once('\n').map_or("", |(_, rest)| rest)),
        [b'/', b'*', ..] => return (None, &text[block_comment_length(text.as_bytes())..]),
        [b':', b':', ..] => 2,
        [b'"', ..] | [b'\'', b'\\', ..] => quoted_length(text.as_bytes()),
        // A lifetime has no second quote.
        [b'\'', ..] => match text.char_indices().nth(2) {
            Some((at, '\'')) => at + 1,
            _ => 1,
        },
        _ if is_in_word(first) => {
            let (word, rest) = text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()));
            let string = rest.trim_start_matches('#');
            if !(["r", "br", "cr"].contains(&word) && string.starts_with('"')) {
                return (Some(word), rest);
            }
            let hashes = &rest[..rest.len() - string.len()];
            let Some(end) = string[1..].find(&format!("\"{hashes}")) else { return (None, "") };
            return (Some(&string[..end + 2]), &string[end + 2 + hashes.len()..]);
        }
        _ => first.len_utf8(),
    };
    (Some(&text[..length]), &text[length..])
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

fn block_comment_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_only_leads_to_a_file_is_no_value() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let code = r#"core::include!(concat!(env!("A"), "/a.rs")); include_str!(env!("B")); // "A"
                      const N: usize = env!("B").len(); concat!(env!("C"), "/a.rs")"#;
        std::fs::write(&file, code).unwrap();
        let used = variables_used_as_values(&[file.path().into()], &["A", "B", "C", "D"]);
        assert_eq!(used, ["B", "C"].into());
    }

    #[test]
    fn any_start_of_a_text_can_be_split() {
        let text = "é'é' '\\é' \"\\é\" r#\"é\"# /*é*/ r#fn // é";
        assert_eq!(split(text), ["é", "'é'", "'\\é'", "\"\\é\"", "\"é\"", "r", "#", "fn"]);
        for (end, _) in text.char_indices() {
            assert!(split(&text[..end]).len() <= 9);
        }
    }
}
