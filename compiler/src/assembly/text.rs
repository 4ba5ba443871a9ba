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

/// The directives that only emit bytes or steer the parser, which ends with the text.
const PLAIN_DIRECTIVES: &[&str] = &[
    ".byte",
    ".2byte",
    ".4byte",
    ".8byte",
    ".short",
    ".word",
    ".long",
    ".quad",
    ".inst",
    ".inst.n",
    ".inst.w",
    ".insn",
    ".nops",
    ".align",
    ".balign",
    ".p2align",
    ".arch",
    ".arch_extension",
    ".option",
    ".att_syntax",
    ".intel_syntax",
];

/// Whether an `asm!` with this template is sure to define nothing but numeric labels, and to use its
/// operands only as operands. A wrong "no" only costs a little time.
pub fn is_plain(template: &str, platform: Platform) -> bool {
    statements(template, platform).iter().all(|statement| {
        let mut rest = statement.trim();
        while let Some((label, after)) = rest.split_once(':')
            && label.bytes().all(|byte| byte.is_ascii_digit())
        {
            rest = after.trim_start();
        }
        let (first, operands) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let is_mnemonic = first.starts_with(|c: char| c.is_ascii_alphabetic())
            && first.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'));
        // Apple's AArch64 separates statements with `%%`. An operand is written as `${0}`.
        let is_odd = |pair: &[u8]| match *pair {
            [b'%', b'%'] => true,
            [b'}', other] | [other, b'$'] => other.is_ascii_alphanumeric() || other == b'_',
            _ => false,
        };
        (first.is_empty() || is_mnemonic || PLAIN_DIRECTIVES.contains(&first))
            && !operands.trim_start().starts_with([':', '='])
            && !operands.contains(['"', '\'', '\\'])
            && !operands.contains("}$")
            && !operands.as_bytes().windows(2).any(is_odd)
    })
}

/// The names to which `text` gives a value, with `.set`, its synonyms or `=`.
pub fn assigned_names(text: &str, platform: Platform) -> Vec<String> {
    let assigned = |statement: &String| {
        let words = statement.split(|c| !is_in_name(c) && c != ':' && c != '=');
        let mut words = words.filter(|word| !word.is_empty() && !word.ends_with(':'));
        let (first, second) = (words.next()?, words.next().unwrap_or_default());
        if [".set", ".equ"].iter().any(|known| known.eq_ignore_ascii_case(first)) {
            return Some(second.to_owned());
        }
        let joined = first.split_once('=').map(|(name, _)| name);
        joined.or(second.starts_with('=').then_some(first)).map(str::to_owned)
    };
    statements(text, platform).iter().filter_map(assigned).collect()
}

/// The names of the macros that `text` defines.
pub fn macro_names(text: &str, platform: Platform) -> Vec<String> {
    let defined = |statement: &String| {
        let mut words = statement.split(|c| !is_in_name(c)).filter(|word| !word.is_empty());
        words.find(|word| word.eq_ignore_ascii_case(".macro"))?;
        words.next().map(str::to_owned)
    };
    statements(text, platform).iter().filter_map(defined).collect()
}

/// `text` with `new` for each whole name `old`, outside strings.
pub fn renamed(mut rest: &str, old: &str, new: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            // In AT&T syntax, it marks an immediate.
            '$' => 1,
            _ if is_in_name(first) => rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()),
            // A quote in a comment need have no partner.
            _ => literal_length(rest)
                .filter(|&length| !rest[..length].contains('\n'))
                .unwrap_or(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        text += if token == old { new } else { token };
    }
    text
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// Everything in `text` that could be a symbol's name.
pub fn possible_symbols(text: &str) -> impl Iterator<Item = &str> {
    // In AT&T syntax, `$` also marks an immediate.
    text.split(|c| !is_in_name(c)).flat_map(|word| [word, word.trim_start_matches('$')])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_instructions_and_numeric_labels_are_plain() {
        let platform = Platform::named("aarch64-apple-darwin").unwrap();
        for plain in
            ["", "2: 3:b.ne 2b // a: \"", "add ${0}.4s, ${1:w}, #1", ".byte 1\nldr x0, =far"]
        {
            assert!(is_plain(plain, platform), "{plain:?}");
        }
        let defining =
            ["a:", "a :", "2: a: nop", "a=1", "a = 1", ".SET a, 1", "nop %% a:", "\"a\":"];
        for other in
            defining.into_iter().chain(["b ${0}_end", "b a${0}", "b ${0}${1}", ".byte 'a'"])
        {
            assert!(!is_plain(other, platform), "{other:?}");
        }
    }

    #[test]
    fn only_whole_names_outside_strings_are_renamed() {
        let text = "a: a.b a$ $a \"a\" # \"\na \"";
        assert_eq!(renamed(text, "a", "z"), "z: a.b a$ $z \"a\" # \"\nz \"");
    }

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
