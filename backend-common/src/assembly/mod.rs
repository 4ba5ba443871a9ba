//! Inline assembly: its selection, and what a back end and the driver exchange about it.
//!
//! A function's text exists only once its registers are chosen. The back end then hands out
//! [`Snippet`]s, gets each one's [`SnippetCode`] back, and says in a [`Placement`] where that went.
//! Relocations are the driver's business: text names symbols and labels by the stand-ins below.

mod constraints;
mod dialect;
pub mod frame;
mod parser;
mod select;
pub mod template;
mod text;

use brine_middle::{Location, SymbolId};

use crate::compiled::FrameChange;

pub use dialect::{Class, Dialect, Syntax};
pub use parser::{InstructionParser, Output, Reach, Value};
pub(crate) use select::select;
pub use text::{Assembly, Piece};

/// The text of one `asm!`, with all its operands filled in.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub text: String,
    /// Whether it was written in Intel's syntax, in which LLVM also reads numbers such as `80h`.
    pub is_intel: bool,
    /// Whether its function's frame is sure to exist around it, as unwind rules need.
    pub uses_stack: bool,
    /// Differs between any two snippets of a link.
    pub unique: usize,
    pub location: Option<Location>,
    /// See [`brine_middle::InlineAsm::features`].
    pub features: String,
    /// See [`brine_middle::InlineAsm::scope`].
    pub scope: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct SnippetCode<'a> {
    pub bytes: &'a [u8],
    /// In bytes: a power of two.
    pub align: u32,
    /// What its `.cfi_` directives say, at offsets from its start.
    pub frame: &'a [FrameChange],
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

/// What a `sym` operand is called in text. The last underscore keeps the number apart from any
/// digits that follow in the template.
pub fn symbol_name(symbol: SymbolId) -> String {
    format!("{SYMBOL_PREFIX}{}_", symbol.0)
}

pub fn as_symbol(name: &str) -> Option<SymbolId> {
    name.strip_prefix(SYMBOL_PREFIX)?.strip_suffix('_')?.parse().ok().map(SymbolId)
}

/// The first `sym` operand in `text`, with what comes before it and after it.
pub fn split_at_symbol(text: &str) -> Option<(&str, SymbolId, &str)> {
    let (before, rest) = text.split_once(SYMBOL_PREFIX)?;
    let (number, after) = rest.split_once('_')?;
    Some((before, SymbolId(number.parse().ok()?), after))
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
