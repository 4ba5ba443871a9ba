//! What a back end and the driver exchange about inline assembly.
//!
//! A function's text exists only once its registers are chosen. The back end then hands out
//! [`Snippet`]s, gets each one's [`SnippetCode`] back, and says in a [`Placement`] where that went.
//! Relocations are the driver's business: text names symbols and labels by the stand-ins below.

use brine_middle::{Location, SymbolId};

/// The text of one `asm!`, with all its operands filled in.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub text: String,
    /// Differs between any two snippets of a link.
    pub unique: usize,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug)]
pub struct SnippetCode<'a> {
    pub bytes: &'a [u8],
    /// In bytes: a power of two.
    pub align: u32,
}

/// Offsets in the function's code.
#[derive(Clone, Debug)]
pub struct Placement {
    pub offset: u32,
    /// Where each of the snippet's labels leads.
    pub labels: Vec<u32>,
}

const SYMBOL_PREFIX: &str = "__brine_symbol_";
const LABEL_PREFIX: &str = "__brine_label_";

/// What a `sym` operand is called in text.
pub fn symbol_name(symbol: SymbolId) -> String {
    format!("{SYMBOL_PREFIX}{}", symbol.0)
}

pub fn as_symbol(name: &str) -> Option<SymbolId> {
    name.strip_prefix(SYMBOL_PREFIX)?.parse().ok().map(SymbolId)
}

/// What a `label` operand is called in text.
pub fn label_name(unique: usize, label: usize) -> String {
    format!("{LABEL_PREFIX}{unique}_{label}")
}

/// The arguments of [`label_name`].
pub fn as_label(name: &str) -> Option<(usize, usize)> {
    let (unique, label) = name.strip_prefix(LABEL_PREFIX)?.split_once('_')?;
    Some((unique.parse().ok()?, label.parse().ok()?))
}
