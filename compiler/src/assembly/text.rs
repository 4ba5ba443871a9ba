//! Splits assembly text into statements and words, without understanding them.

use super::syntax::line_comment;
use brine_platform::Platform;

/// The statements of `text`, without comments.
pub fn statements(text: &str, platform: Platform) -> Vec<String> {
    let (mut statements, mut statement, mut rest) = (Vec::new(), String::new(), text);
    let line_comment = line_comment(platform);
    while let Some(first) = rest.chars().next() {
        let starts_comment = Some(first) == line_comment
            || rest.starts_with("//")
            || first == '#' && statement.trim().is_empty();
        let length = if starts_comment {
            rest.find(['\n', '\r']).unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            statement.push(' ');
            comment.find("*/").map_or(rest.len(), |end| end + 4)
        } else if matches!(first, '\n' | '\r' | ';') {
            statements.push(std::mem::take(&mut statement));
            1
        } else {
            let length = literal_length(rest).unwrap_or(first.len_utf8());
            statement += &rest[..length];
            length
        };
        rest = &rest[length..];
    }
    statements.push(statement);
    statements
}

/// The length of the string or the character that `text` starts with.
fn literal_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'\'', b'\\', _, b'\'', ..] => Some(4),
        [b'\'', _, b'\'', ..] => Some(3),
        [b'"', rest @ ..] => {
            let mut is_escaped = false;
            let end = rest.iter().position(|&byte| {
                let ends = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                ends
            });
            Some(end? + 2)
        }
        _ => None,
    }
}

/// The string that follows `directive`, if the statement is one of those.
pub fn quoted_operand<'t>(statement: &'t str, directive: &str) -> Option<&'t str> {
    let (before, rest) = statement.split_once('"')?;
    words(before).last().filter(|word| word.eq_ignore_ascii_case(directive))?;
    Some(rest.split_once('"')?.0)
}

pub fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.')
}

/// The directives, mnemonics and names of macros and constants in `text`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

/// Everything in `text` that could be a symbol's name. Unlike a word, that may hold `$` or any letter.
pub fn possible_symbols(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.' | '$'));
    // In AT&T syntax, `$` also marks an immediate.
    text.split(is_separator).flat_map(|word| [word, word.trim_start_matches('$')])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_separators_are_the_platforms_own() {
        let split = |platform| {
            let text = "a #1; b // c; d\r\n# e\n.ascii \"f;#\\\"\" /* g;\n */ h";
            let all = statements(text, Platform::named(platform).unwrap());
            let all = all.iter().map(|statement| statement.trim()).filter(|it| !it.is_empty());
            all.collect::<Vec<_>>().join("|")
        };
        assert_eq!(split("x86_64-unknown-linux-gnu"), r#"a|.ascii "f;#\""   h"#);
        assert_eq!(split("aarch64-unknown-linux-gnu"), r#"a #1|b|.ascii "f;#\""   h"#);
        assert_eq!(split("aarch64-apple-darwin"), r#"a #1|.ascii "f;#\""   h"#);
    }
}
