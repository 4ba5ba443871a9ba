//! Cargo's `[alias]` table.

use super::Sources;
use crate::Result;
use crate::args::first_operand;
use std::ffi::OsString;

/// Replaces the command by what its alias says, unless its name `is_fixed`. `configuration` is given the
/// options that stand before it.
pub fn expand(
    mut words: Vec<OsString>,
    is_fixed: impl Fn(&str) -> bool,
    configuration: impl Fn(&[OsString]) -> Result<Sources>,
) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    while let Some(at) = first_operand(&words) {
        let name = words[at].to_string_lossy().into_owned();
        // Cargo reports an alias that leads back to itself.
        if is_fixed(&name) || expanded.contains(&name) {
            break;
        }
        let meaning = configuration(&words[..at])?.words(&["alias", &name]);
        let meaning = meaning.strip_prefix(&["brine".to_owned()]).unwrap_or(&meaning);
        if meaning.is_empty() {
            break;
        }
        words.splice(at..=at, meaning.iter().map(OsString::from));
        expanded.push(name);
    }
    Ok(words)
}
