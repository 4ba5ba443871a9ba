//! The values of a task's options.

use crate::Result;

/// The argument that follows `option`.
pub fn value_of<'a>(option: &str, args: &mut impl Iterator<Item = &'a String>) -> Result<&'a str> {
    Ok(args.next().ok_or_else(|| format!("`{option}` needs a value; see `cargo xtask help`"))?)
}

pub fn number(option: &str, value: &str) -> Result<u64> {
    Ok(value.parse().map_err(|_| format!("`{option}` needs a whole number, not `{value}`"))?)
}
