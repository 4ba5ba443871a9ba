//! Templates: text with `$0`, `${1:k}`, `${:uid}` and `$$` in it.

use crate::backend::{Error, Result};

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Text(&'a str),
    /// `$$`
    Dollar,
    Operand {
        number: usize,
        modifier: Option<char>,
    },
    /// A number that differs between any two pieces of assembly, even copies of one.
    Unique,
}

pub fn tokens(mut rest: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    while let Some((text, escape)) = rest.split_once('$') {
        let refusal = || {
            let line = escape.lines().next().unwrap_or_default();
            Error::unsupported(format!("`${line}` in an assembly template"))
        };
        let (token, after) = placeholder(escape).ok_or_else(refusal)?;
        tokens.extend([Token::Text(text), token]);
        rest = after;
    }
    tokens.push(Token::Text(rest));
    Ok(tokens)
}

/// Reads what follows a `$`.
fn placeholder(text: &str) -> Option<(Token<'static>, &str)> {
    if let Some(rest) = text.strip_prefix('$') {
        return Some((Token::Dollar, rest));
    }
    let (inside, rest) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())),
    };
    let token = match inside.split_once(':') {
        Some(("", "uid")) => Token::Unique,
        Some((number, modifier)) => {
            Token::Operand { number: number.parse().ok()?, modifier: Some(modifier.parse().ok()?) }
        }
        None => Token::Operand { number: inside.parse().ok()?, modifier: None },
    };
    Some((token, rest))
}

/// The error for an operand that does not exist, or that has no such modifier.
pub fn bad_operand(template: &str, number: usize) -> Error {
    Error::unsupported(format!("operand {number} of the assembly `{template}`"))
}

/// Whether a template holds nothing but comments and space.
pub fn is_blank(mut rest: &str) -> bool {
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ';');
        if rest.starts_with('#') || rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
        } else if let Some((_, after)) = rest.strip_prefix("/*").and_then(|c| c.split_once("*/")) {
            rest = after;
        } else {
            return rest.is_empty();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_are_blank() {
        for blank in ["", " \n\t", "/* ${0:q} */", "# a; nop\n// b", "/* a\nnop */ ; /**/"] {
            assert!(is_blank(blank), "{blank:?}");
        }
        for code in ["nop", "/* a */ nop", "# a\nnop", "# a\rnop", "/* open", "/*/", "2:"] {
            assert!(!is_blank(code), "{code:?}");
        }
    }

    #[test]
    fn placeholders_are_found() {
        let found = tokens("$$1 $12,${3:k}${:uid}").unwrap();
        let expected = [
            Token::Dollar,
            Token::Text("1 "),
            Token::Operand { number: 12, modifier: None },
            Token::Text(","),
            Token::Operand { number: 3, modifier: Some('k') },
            Token::Unique,
        ];
        assert!(found.iter().filter(|token| **token != Token::Text("")).eq(&expected));
        for damaged in ["$", "${0", "${0:kk}", "${:other}", "$x"] {
            assert!(tokens(damaged).is_err(), "{damaged:?}");
        }
    }
}
