//! What a back end and the driver exchange about inline assembly.
//!
//! A function's text exists only once its registers are chosen. The back end then hands out
//! [`Snippet`]s, gets each one's [`SnippetCode`] back, and says in a [`Placement`] where that went.
//! Relocations are the driver's business: text names symbols and labels by the stand-ins below.

pub mod constraints;
pub mod frame;
pub mod template;
mod text;

use brine_middle::{Graph, InlineAsm, Location, NodeId, Op, SymbolId};

use crate::compiled::FrameChange;
use crate::machine::Block;

pub use text::{Assembly, Piece};

/// The text of one `asm!`, with all its operands filled in.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub text: String,
    /// Whether it was written in Intel's syntax, in which LLVM also reads numbers such as `80h`.
    pub is_intel: bool,
    /// Differs between any two snippets of a link.
    pub unique: usize,
    pub location: Option<Location>,
    /// See [`InlineAsm::scope`].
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

/// What an Asm or AsmGoto stands for, and the blocks that it may go to: the next, then its labels.
pub fn parts(graph: &Graph, node: NodeId) -> (&InlineAsm, Option<Block>, Vec<Block>) {
    let (id, successors) = match graph.op(node) {
        Op::Asm(id) => (id, &[][..]),
        Op::AsmGoto(id) => (id, graph.successors(graph.block(node))),
        op => unreachable!("{op:?} is no assembly"),
    };
    let mut blocks = successors.iter().map(|block| Block(block.0));
    (graph.asm(id), blocks.next(), blocks.collect())
}

/// Whether the function's frame must exist where `asm` runs: it uses the stack, or describes it.
fn needs_frame(asm: &InlineAsm) -> bool {
    asm.align_stack || asm.template.to_ascii_lowercase().contains(".cfi_")
}

/// How text spells an operand that is a number, or a symbol with an offset.
pub fn immediate_text(graph: &Graph, node: NodeId) -> Option<String> {
    if let Some(value) = graph.as_signed_const(node) {
        return Some(value.to_string());
    }
    let (base, offset) = graph.split_address(node);
    let name = match graph.op(base) {
        Op::Address(id) | Op::WeakAddress(id) | Op::ThreadLocal(id) => symbol_name(id),
        Op::Helper(helper) => helper.name().to_owned(),
        _ => return None,
    };
    Some(if offset == 0 { name } else { format!("{name}{offset:+}") })
}

/// Whether an output of the Asm or AsmGoto `asm` has a Result.
pub fn is_output_used(graph: &Graph, asm: NodeId, output: usize) -> bool {
    let is_result = |n: &NodeId| matches!(graph.op(*n), Op::Result(_));
    let is_it = |n: NodeId| graph.op(n) == Op::Result(output as u32);
    let block = graph.block(asm);
    if graph.terminator(block) == asm {
        let opening = |&arm| graph.body(arm).iter().copied().take_while(is_result);
        return graph.successors(block).iter().flat_map(opening).any(is_it);
    }
    let body = graph.body(block);
    body[body.partition_point(|&n| n <= asm)..].iter().copied().take_while(is_result).any(is_it)
}
