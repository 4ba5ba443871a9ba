//! Shell-style patterns, with `*`, `?`, `[a-z]`, and `\` before a character that is to mean itself.

/// Only the latest `*` is ever retried, so the time is at most quadratic.
pub fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name) {
            ([b'*'], _) | ([], []) => return true,
            ([b'*', rest @ ..], _) => {
                pattern = rest;
                retry = Some((pattern, name));
                continue;
            }
            (_, [byte, rest @ ..]) => {
                if let Some(after) = match_one(pattern, *byte) {
                    (pattern, name) = (after, rest);
                    continue;
                }
            }
            _ => {}
        }
        let Some((after_star, [_, shorter @ ..])) = retry else { return false };
        (pattern, name) = (after_star, shorter);
        retry = Some((pattern, name));
    }
}

/// A quick test, which is false only if the pattern matches no name with this start.
pub fn may_start_with(pattern: &[u8], start: &[u8]) -> bool {
    let is_special = |byte: &u8| matches!(byte, b'*' | b'?' | b'[' | b'\\');
    pattern.iter().zip(start).find(|(a, b)| a != b).is_none_or(|(first, _)| is_special(first))
}

/// What follows the pattern's first element, if that element matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (&first, rest) = pattern.split_first()?;
    if let (b'\\', [plain, after @ ..]) = (first, rest) {
        return (*plain == byte).then_some(after);
    } else if first != b'[' {
        return (first == b'?' || first == byte).then_some(rest);
    }
    // The first character of a class may be `]`.
    let end = 1 + rest.iter().skip(1).position(|&c| c == b']')?;
    let negated = matches!(rest[0], b'!' | b'^');
    let mut class = &rest[usize::from(negated)..end];
    let mut found = false;
    loop {
        class = match class {
            [low, b'-', high, more @ ..] => {
                found |= (*low..=*high).contains(&byte);
                more
            }
            [one, more @ ..] => {
                found |= *one == byte;
                more
            }
            [] => return (found != negated).then_some(&rest[end + 1..]),
        };
    }
}
