//! Reads graphs back from text, exactly as written: nothing is folded or shared.

use super::mnemonic::{FLAGS, operator};
use super::parse_attributes as attributes;
use super::tokens::{Line, Parsed};

use crate::ir::*;
use crate::verify::{Fault, find_fault};
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from one.
    pub line: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}

/// Reads any number of functions, each with its name, and verifies them.
pub fn parse(
    text: &str,
    symbols: &mut dyn FnMut(&str) -> SymbolId,
) -> Result<Vec<(String, Graph)>, ParseError> {
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let mut lines = lines.map(|(text, number)| Line::new(number, text)).filter(|l| !l.is_empty());
    let mut functions = Vec::new();
    while let Some(mut header) = lines.next() {
        header.expect("fn")?;
        let name = header.symbol()?;
        let mut graph = Graph::empty(attributes::function(&mut header, symbols)?);
        header.end()?;
        let blocks = outline(header, &mut lines, &mut graph.slots)?;
        functions.push((name, Parser::new(graph, &blocks, symbols)?.run(&blocks)?));
    }
    Ok(functions)
}

struct TextBlock<'t> {
    label: Line<'t>,
    name: &'t str,
    from: Vec<&'t str>,
    lines: Vec<Line<'t>>,
}

/// Reads a function's slots, and sorts its other lines into blocks.
fn outline<'t>(
    header: Line<'t>,
    lines: &mut impl Iterator<Item = Line<'t>>,
    slots: &mut Vec<Slot>,
) -> Parsed<Vec<TextBlock<'t>>> {
    let mut blocks: Vec<TextBlock> = Vec::new();
    for line in lines {
        let mut rest = line;
        if rest.eat("}") && !blocks.is_empty() {
            return rest.end().map(|()| blocks);
        } else if blocks.is_empty() && rest.eat("$") {
            [&slots.len().to_string(), "=", "slot"]
                .iter()
                .try_for_each(|word| rest.expect(word))?;
            let size = rest.integer()?;
            [",", "align"].iter().try_for_each(|word| rest.expect(word))?;
            slots.push(Slot { size, align: rest.align()? });
            rest.end()?;
        } else if let (Ok(name), true) = (rest.name(), rest.eat(":")) {
            let from = if rest.eat("from") { rest.list(Line::name)? } else { Vec::new() };
            rest.end()?;
            blocks.push(TextBlock { label: line, name, from, lines: Vec::new() });
        } else {
            blocks.last_mut().ok_or_else(|| line.expected("a block's label"))?.lines.push(line);
        }
    }
    Err(header.error("the function has no closing brace"))
}

struct Parser<'t, 's> {
    graph: Graph,
    symbols: &'s mut dyn FnMut(&str) -> SymbolId,
    blocks: FxHashMap<&'t str, BlockId>,
    /// For a pair of blocks, the position of the first in the second's `from` list.
    jumps: FxHashMap<(BlockId, BlockId), u32>,
    /// For each block, the branch that leads to it and the number of that successor.
    arms: Vec<Option<(NodeId, u32)>>,
    values: FxHashMap<&'t str, NodeId>,
    constants: FxHashMap<(Op, Type), NodeId>,
    /// Inputs of phis that are defined further on, each with its place in `Graph::inputs`.
    later: Vec<(usize, &'t str, Line<'t>)>,
    /// The line of each node.
    lines: Vec<usize>,
}

impl<'t, 's> Parser<'t, 's> {
    fn new(
        graph: Graph,
        blocks: &[TextBlock<'t>],
        symbols: &'s mut dyn FnMut(&str) -> SymbolId,
    ) -> Parsed<Self> {
        let mut parser = Parser {
            graph,
            symbols,
            blocks: FxHashMap::default(),
            jumps: FxHashMap::default(),
            arms: vec![None; blocks.len()],
            values: FxHashMap::default(),
            constants: FxHashMap::default(),
            later: Vec::new(),
            lines: Vec::new(),
        };
        for (block, id) in blocks.iter().zip((0..).map(BlockId)) {
            if parser.blocks.insert(block.name, id).is_some() {
                return Err(block.label.error(format_args!("`{}` is defined twice", block.name)));
            }
        }
        for (block, id) in blocks.iter().zip((0..).map(BlockId)) {
            for (from, position) in block.from.iter().zip(0..) {
                parser.jumps.insert((parser.block(&block.label, from)?, id), position);
            }
        }
        Ok(parser)
    }

    fn run(mut self, blocks: &[TextBlock<'t>]) -> Parsed<Graph> {
        let mut targets = Vec::new();
        for text in blocks {
            let block = self.head(text)?;
            let mut target = None;
            for &line in &text.lines {
                if self.graph.terminator(block) != NodeId::NONE {
                    return Err(line.error("the block has already ended"));
                }
                target = self.node(block, line)?;
            }
            if self.graph.terminator(block) == NodeId::NONE {
                return Err(text.label.error(format_args!("`{}` has no terminator", text.name)));
            }
            targets.push(target);
        }
        for (text, block) in blocks.iter().zip(self.graph.blocks()) {
            let edges = self.graph.nodes[self.graph.head(block).index()].input_range();
            for (name, place) in text.from.iter().zip(edges) {
                let from = self.blocks[name];
                if targets[from.index()] != Some(block) {
                    return Err(text.label.error(format_args!("`{name}` does not jump here")));
                }
                self.graph.inputs[place] = self.graph.terminator(from);
            }
        }
        for (place, name, line) in std::mem::take(&mut self.later) {
            self.graph.inputs[place] = self.value(&line, name)?;
        }
        self.finish()
    }

    fn finish(self) -> Parsed<Graph> {
        let Parser { mut graph, lines, .. } = self;
        graph.index_blocks();
        graph.use_counts = graph.count_uses();
        graph.unsettled = true;
        match find_fault(&graph) {
            Ok(()) => Ok(graph),
            Err(Fault { node, message }) => Err(ParseError { line: lines[node.index()], message }),
        }
    }

    fn block(&self, line: &Line, name: &str) -> Parsed<BlockId> {
        let found = self.blocks.get(name).copied();
        found.ok_or_else(|| line.error(format_args!("there is no block `{name}`")))
    }

    fn value(&self, line: &Line, name: &str) -> Parsed<NodeId> {
        let found = self.values.get(name).copied();
        found.ok_or_else(|| line.error(format_args!("`%{name}` has not been defined")))
    }

    fn push(&mut self, line: &Line, mut node: Node, inputs: &[NodeId]) -> Parsed<NodeId> {
        if inputs.len() >= 1 << 24 {
            return Err(line.error("the node has too many inputs"));
        }
        node.set_inputs(self.graph.inputs.len(), inputs.len());
        self.graph.inputs.extend(inputs);
        self.graph.nodes.push(node);
        self.lines.push(line.number);
        Ok(NodeId::new(self.graph.node_count() - 1))
    }

    /// Begins a block. A Region's inputs are filled in at the end.
    fn head(&mut self, text: &TextBlock) -> Parsed<BlockId> {
        let block = BlockId::new(self.graph.block_count());
        let from = text.from.iter().map(|name| self.blocks[name]);
        let entering = from.clone().filter(|&from| from < block);
        let common = entering.reduce(|a, b| self.graph.common_dominator(a, b));
        let (op, inputs, idom) = match (self.arms[block.index()], common) {
            (None, None) if block == BlockId::ENTRY && text.from.is_empty() => {
                (Op::Start, vec![], block)
            }
            (None, Some(idom)) => (Op::Region, vec![NodeId::NONE; text.from.len()], idom),
            (Some((branch, number)), _) if text.from.is_empty() => {
                (Op::Proj(number), vec![branch], self.graph.block(branch))
            }
            _ => {
                return Err(text
                    .label
                    .error("a block follows either one branch, or jumps from above"));
            }
        };
        let is_loop = from.max() >= Some(block);
        let head = Node::new(op, Type::CONTROL, block, Flags::NONE, true);
        let head = self.push(&text.label, head, &inputs)?;
        self.graph.add_block(head, idom);
        self.graph.blocks[block.index()].is_loop = is_loop;
        Ok(block)
    }

    /// Reads one node. If it is a jump, returns its target.
    fn node(&mut self, block: BlockId, mut line: Line<'t>) -> Parsed<Option<BlockId>> {
        let line = &mut line;
        let (mut name, mut ty) = (None, Type::CONTROL);
        if line.eat("%") {
            name = Some(line.name()?);
            ty = if line.eat(":") { line.ty()? } else { Type::MEMORY };
            line.expect("=")?;
        }
        let op = line.token("an operator", operator)?;
        let is_pinned = line.eat("pinned") || !op.may_float();
        let mut flags = Flags::NONE;
        while let Some(&(flag, _)) = FLAGS.iter().find(|(_, word)| line.eat(word)) {
            flags = flags | flag;
        }
        let inputs = self.inputs(line, op)?;
        let mut op = self.with_entry(line, op, &inputs)?;
        let n = NodeId::new(self.graph.node_count());
        let mut target = None;
        if op == Op::Jump(0) {
            let to =
                line.expect("->").and_then(|()| line.name()).and_then(|to| self.block(line, to))?;
            let position = self.jumps.get(&(block, to));
            op = Op::Jump(
                *position.ok_or_else(|| line.error("the target's `from` lacks this block"))?,
            );
            target = Some(to);
        } else if op.is_terminator() && line.eat("->") {
            self.branch(line, block, n, op)?;
            match op {
                Op::If(Likelihood::Unknown) if line.eat("odds") => {
                    op = Op::If(Likelihood::Measured(line.enclosed(Line::ratio)?));
                }
                Op::Switch(id) if line.eat("shares") => {
                    self.graph.switches[id.index()].shares = line.tuple(Line::ratio)?;
                }
                _ => {}
            }
        }
        line.end()?;
        let home = if is_pinned { block } else { self.graph.earliest_block(&inputs) };
        self.push(line, Node::new(op, ty, home, flags, is_pinned), &inputs)?;
        if op.is_terminator() {
            self.graph.blocks[block.index()].terminator = n;
        }
        match name.filter(|&name| self.values.insert(name, n).is_some()) {
            Some(name) => Err(line.error(format_args!("`%{name}` is defined twice"))),
            None => Ok(target),
        }
    }

    fn inputs(&mut self, line: &mut Line<'t>, op: Op) -> Parsed<Vec<NodeId>> {
        if matches!(line.peek(), "" | "->") || matches!(op, Op::ThreadLocal(_)) {
            return Ok(Vec::new());
        } else if op.is_marker() {
            return Ok(vec![self.operand(line)?]);
        }
        let mut place = self.graph.inputs.len();
        line.list(|line| {
            place += 1;
            if op == Op::Phi && line.eat("%") {
                self.later.push((place - 1, line.name()?, *line));
                return Ok(NodeId::NONE);
            }
            self.operand(line)
        })
    }

    fn operand(&mut self, line: &mut Line<'t>) -> Parsed<NodeId> {
        let word = self.graph.function.word;
        let (op, ty) = if line.eat("%") {
            return line.name().and_then(|name| self.value(line, name));
        } else if line.peek() == "@" {
            (Op::Address((self.symbols)(&line.symbol()?)), word)
        } else if line.eat("weak") {
            (Op::WeakAddress((self.symbols)(&line.symbol()?)), word)
        } else if line.eat("&") {
            (Op::Helper(line.token("a helper", Helper::named)?), word)
        } else if line.eat("$") {
            (Op::Slot(SlotId(line.integer()?)), word)
        } else {
            let ty = line.ty().map_err(|_| line.expected("an operand"))?;
            (if line.eat("undef") { Op::Undef } else { Op::Const(line.bits(ty)?) }, ty)
        };
        if let Some(&known) = self.constants.get(&(op, ty)) {
            return Ok(known);
        }
        let n = self.push(line, Node::new(op, ty, BlockId::ENTRY, Flags::NONE, false), &[])?;
        self.constants.insert((op, ty), n);
        Ok(n)
    }

    /// Reads what an operator refers to, and adds that to the graph's tables.
    fn with_entry(&mut self, line: &mut Line, op: Op, inputs: &[NodeId]) -> Parsed<Op> {
        let graph = &mut self.graph;
        let (call, asm) = (CallId::new(graph.calls.len()), AsmId::new(graph.asms.len()));
        let mut slot = || line.expect(",").and(line.expect("$")).and(line.integer()).map(SlotId);
        let op = match op {
            Op::SlotBegin(_) => Op::SlotBegin(slot()?),
            Op::SlotEnd(_) => Op::SlotEnd(slot()?),
            Op::ThreadLocal(_) => Op::ThreadLocal((self.symbols)(&line.symbol()?)),
            Op::Call(_) => Op::Call(call),
            Op::Invoke(_, handler) => Op::Invoke(call, handler),
            Op::Asm(_) => Op::Asm(asm),
            Op::AsmGoto(_) => Op::AsmGoto(asm),
            Op::Switch(_) => Op::Switch(SwitchId::new(graph.switches.len())),
            op => op,
        };
        match op {
            Op::Call(_) | Op::Invoke(..) => {
                let arguments: Vec<Type> = inputs.iter().skip(2).map(|&n| graph.ty(n)).collect();
                graph.calls.push(attributes::call(line, &arguments)?);
            }
            Op::Asm(_) | Op::AsmGoto(_) => graph.asms.push(Arc::new(attributes::asm(line)?)),
            Op::Switch(_) => graph.switches.push(Switch::default()),
            _ => {}
        }
        Ok(op)
    }

    /// Reads the successors of a terminator other than a jump.
    fn branch(&mut self, line: &mut Line, block: BlockId, branch: NodeId, op: Op) -> Parsed {
        for number in 0.. {
            let name = line.name()?;
            let arm = self.block(line, name)?;
            if arm <= block || self.arms[arm.index()].replace((branch, number)).is_some() {
                return Err(
                    line.error(format_args!("`{name}` must come later, and follow only this"))
                );
            }
            if let Op::Switch(id) = op {
                let table = &mut self.graph.switches[id.index()];
                line.tuple(|line| {
                    if table.default.is_none() && line.eat("default") {
                        table.default = Some(number);
                    } else {
                        table.cases.push((line.integer()?, number));
                    }
                    Ok(())
                })?;
            }
            if !line.eat(",") {
                break;
            }
        }
        if let Op::Switch(id) = op {
            self.graph.switches[id.index()].cases.sort_unstable();
        }
        Ok(())
    }
}
