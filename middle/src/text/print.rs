//! Writes a graph, or a schedule of one, as text.

use super::attributes::{Attributes, list, params};
use super::mnemonic::{FLAGS, mnemonic};
use crate::Schedule;
use crate::ir::*;
use std::fmt;

/// Displays a graph with its nodes numbered in the order of the text. The `{:#}` form shows their
/// [`NodeId`]s instead, with source lines as comments.
#[derive(Clone, Copy)]
pub struct Printer<'a> {
    graph: &'a Graph,
    symbols: &'a dyn Fn(SymbolId) -> String,
    name: &'a str,
    schedule: Option<&'a Schedule>,
}

impl<'a> Printer<'a> {
    pub fn new(graph: &'a Graph, symbols: &'a dyn Fn(SymbolId) -> String) -> Self {
        Printer { graph, symbols, name: "function", schedule: None }
    }

    pub fn named(self, name: &'a str) -> Self {
        Printer { name, ..self }
    }

    /// Shows blocks and nodes in the order that a back end sees.
    pub fn scheduled(self, schedule: &'a Schedule) -> Self {
        Printer { schedule: Some(schedule), ..self }
    }

    /// One node's line, with [`NodeId`]s as names.
    pub fn node(&self, n: NodeId) -> String {
        self.line(n, &|n| n.0)
    }

    /// The lines of the text, without comments, each with the node that it defines.
    pub fn lines(&self, with_node_ids: bool) -> Vec<(Option<NodeId>, String)> {
        let (graph, blocks) = (self.graph, self.arrange());
        let mut numbers: Vec<u32> = graph.nodes().map(|n| n.0).collect();
        if !with_node_ids {
            let named = blocks.iter().flat_map(|block| &block.1).filter(|&&n| self.is_named(n));
            named.zip(0..).for_each(|(n, number)| numbers[n.index()] = number);
        }
        let mut lines = vec![(None, format!("{} {{", self.header()))];
        for (number, slot) in graph.slots().iter().enumerate() {
            let (size, align) = (slot.size, slot.align.bytes());
            lines.push((None, format!("  ${number} = slot {size}, align {align}")));
        }
        for (block, nodes) in blocks {
            let mut label = format!("b{}:", block.0);
            if graph.op(graph.head(block)) == Op::Region {
                label += &format!(" from {}", block_list(graph.predecessors(block)));
            }
            lines.push((None, label));
            let line = |n| (Some(n), format!("  {}", self.line(n, &|n| numbers[n.index()])));
            lines.extend(nodes.into_iter().map(line));
        }
        lines.push((None, "}".into()));
        lines
    }

    /// The blocks in order, each with the nodes that have a line in it.
    fn arrange(&self) -> Vec<(BlockId, Vec<NodeId>)> {
        let graph = self.graph;
        let mut lines: Vec<Vec<NodeId>> = graph.blocks().map(|b| graph.phis(b).to_vec()).collect();
        for n in graph.nodes() {
            let op = graph.op(n);
            let has_line = match self.schedule {
                Some(_) => op == Op::EntryMemory || graph.is_constant(n),
                None => !op.is_head() && !op.is_terminator() && op != Op::Phi,
            };
            if has_line && !op.is_constant() {
                lines[graph.block(n).index()].push(n);
            }
        }
        let order = self.schedule.map_or_else(|| graph.blocks().collect(), |s| s.order().to_vec());
        let complete = |block: BlockId| {
            let mut nodes = std::mem::take(&mut lines[block.index()]);
            nodes.extend(self.schedule.map_or(&[][..], |schedule| schedule.nodes(block)));
            nodes.push(graph.terminator(block));
            (block, nodes)
        };
        order.into_iter().map(complete).collect()
    }

    fn is_named(&self, n: NodeId) -> bool {
        self.graph.ty(n) != Type::CONTROL && !self.graph.op(n).is_hint()
    }

    fn line(&self, n: NodeId, number: &dyn Fn(NodeId) -> u32) -> String {
        let graph = self.graph;
        let (op, ty) = (graph.op(n), graph.ty(n));
        let mut text = Attributes(match ty {
            _ if !self.is_named(n) => String::new(),
            Type::MEMORY => format!("%{} = ", number(n)),
            _ => format!("%{}: {ty} = ", number(n)),
        });
        text.0 += &mnemonic(op);
        text.flag(graph.is_pinned(n) && op.may_float(), "pinned");
        FLAGS.iter().for_each(|&(flag, word)| text.flag(graph.flags(n).has(flag), word));
        let named = match op {
            Op::SlotBegin(slot) | Op::SlotEnd(slot) => Some(format!("${}", slot.0)),
            Op::ThreadLocal(symbol) => Some(self.symbol(symbol)),
            _ => None,
        };
        let operands =
            list(graph.inputs(n).iter().map(|&input| self.operand(input, number)).chain(named));
        text.flag(!operands.is_empty(), &operands);
        match op {
            Op::Call(id) | Op::Invoke(id, _) => {
                let signature = &graph.call(id).signature;
                if signature.params.iter().any(|param| param.passing != Passing::Plain) {
                    text.0 += &format!(" params{}", params(&signature.params, &[]));
                }
                if !signature.results.is_empty() {
                    text.0 += &format!(" results{}", params(&signature.results, &[]));
                }
                text.call(graph.call(id));
            }
            Op::Asm(id) | Op::AsmGoto(id) => text.asm(graph.asm(id)),
            _ => {}
        }
        if op.is_terminator() && !graph.successors(graph.block(n)).is_empty() {
            text.0 += &format!(" -> {}", self.successors(n));
        }
        match op {
            Op::If(Likelihood::Measured(odds)) => text.ratios("odds", &[odds]),
            Op::Switch(id) => text.ratios("shares", &graph.switch(id).shares),
            _ => {}
        }
        text.0
    }

    fn successors(&self, terminator: NodeId) -> String {
        let successors = self.graph.successors(self.graph.block(terminator));
        let Op::Switch(id) = self.graph.op(terminator) else {
            return block_list(successors.iter().copied());
        };
        let table = self.graph.switch(id);
        let mut values = vec![Vec::new(); successors.len()];
        table.cases.iter().for_each(|&(value, arm)| values[arm as usize].push(value.to_string()));
        table.default.iter().for_each(|&arm| values[arm as usize].push("default".to_owned()));
        list(
            successors
                .iter()
                .zip(values)
                .map(|(block, values)| format!("b{}({})", block.0, list(values))),
        )
    }

    fn operand(&self, n: NodeId, number: &dyn Fn(NodeId) -> u32) -> String {
        let ty = self.graph.ty(n);
        match self.graph.op(n) {
            Op::Const(bits) if ty == Type::I1 => format!("{ty} {bits}"),
            Op::Const(bits) if ty.is_int() && ty.signed(bits).unsigned_abs() < 1 << 20 => {
                format!("{ty} {}", ty.signed(bits))
            }
            Op::Const(bits) => format!("{ty} {bits:#x}"),
            Op::Undef => format!("{ty} undef"),
            Op::Address(symbol) => self.symbol(symbol),
            Op::WeakAddress(symbol) => format!("weak {}", self.symbol(symbol)),
            Op::Helper(helper) => format!("&{}", helper.name()),
            Op::Slot(slot) => format!("${}", slot.0),
            _ => format!("%{}", number(n)),
        }
    }

    fn symbol(&self, symbol: SymbolId) -> String {
        match (self.symbols)(symbol) {
            name if name.is_empty() => format!("@unnamed.{}", symbol.0),
            name => symbol_text(&name),
        }
    }

    fn header(&self) -> String {
        let function = &self.graph.function;
        let Signature { params: inputs, results, .. } = &*function.signature;
        let mut text = Attributes(format!("fn {}", symbol_text(self.name)));
        text.0 += &params(inputs, &function.pointers);
        text.flag(!results.is_empty(), &format!("-> {}", params(results, &[])));
        text.function(function);
        if let Some(personality) = function.personality {
            text.valued(true, "personality", self.symbol(personality));
        }
        text.0
    }
}

impl fmt::Display for Printer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (graph, with_node_ids) = (self.graph, f.alternate());
        for (node, line) in self.lines(with_node_ids) {
            match node.and_then(|n| graph.locations.get(graph.location(n).index())) {
                Some(at) if with_node_ids => writeln!(f, "{line} ; point {}", at.point)?,
                _ => writeln!(f, "{line}")?,
            }
        }
        Ok(())
    }
}

fn block_list(blocks: impl Iterator<Item = BlockId>) -> String {
    list(blocks.map(|block| format!("b{}", block.0)))
}

pub(super) fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.')
}

fn symbol_text(name: &str) -> String {
    let is_word = !name.is_empty() && name.chars().all(is_word_character);
    if is_word { format!("@{name}") } else { format!("@{name:?}") }
}
