//! The control skeleton: heads match terminators, blocks are numbered along forward edges, loops
//! have one entry, and the dominator tree is right.

use super::{Checked, require};
use crate::ir::*;

pub(super) fn check(graph: &Graph) -> Checked {
    for n in graph.nodes() {
        let (op, block) = (graph.op(n), graph.block(n));
        require!(
            n,
            op.is_head() == (graph.head(block) == n),
            "b{} needs exactly one head",
            block.0
        );
        let ends = graph.terminator(block) == n;
        require!(n, op.is_terminator() == ends, "b{} needs exactly one terminator", block.0);
    }
    for block in graph.blocks() {
        check_entries(graph, block)?;
        check_exits(graph, block)?;
        check_dominator(graph, block)?;
    }
    for block in graph.blocks() {
        for from in graph.predecessors(block).filter(|&from| from >= block) {
            let head = graph.head(block);
            require!(
                head,
                graph.dominates(block, from),
                "b{} is a second entry to the loop",
                from.0
            );
        }
    }
    Ok(())
}

fn check_entries(graph: &Graph, block: BlockId) -> Checked {
    let head = graph.head(block);
    let edges = graph.inputs(head);
    require!(head, graph.block(head) == block, "it heads b{} from outside", block.0);
    match graph.op(head) {
        Op::Start => {
            require!(head, block == BlockId::ENTRY && edges.is_empty(), "only the entry starts");
        }
        Op::Proj(number) => {
            let is_arm = matches!(*edges, [branch] if graph.op(branch).is_terminator()
                && !matches!(graph.op(branch), Op::Jump(_))
                && graph.successors(graph.block(branch)).get(number as usize) == Some(&block));
            require!(head, is_arm, "b{} is not that successor of one branch", block.0);
        }
        _ => {
            require!(head, !edges.is_empty(), "nothing leads to b{}", block.0);
            for (number, &edge) in (0..).zip(edges) {
                let leads_here = graph.successors(graph.block(edge)) == [block];
                let is_jump = graph.op(edge) == Op::Jump(number);
                require!(head, is_jump && leads_here, "input {number} is not the matching jump");
            }
        }
    }
    let is_loop = graph.is_loop_header(block);
    require!(head, !is_loop || edges.len() > 1, "the loop has no back edge");
    for (number, from) in graph.predecessors(block).enumerate() {
        let is_back_edge = is_loop && number > 0;
        require!(
            head,
            (from >= block) == is_back_edge,
            "the edge from b{} to b{} runs the wrong way",
            from.0,
            block.0
        );
    }
    Ok(())
}

fn check_exits(graph: &Graph, block: BlockId) -> Checked {
    let (end, successors) = (graph.terminator(block), graph.successors(block));
    require!(end, graph.block(end) == block, "it ends b{} from outside", block.0);
    let expected = match graph.op(end) {
        Op::Jump(_) => 1,
        Op::If(_) | Op::Invoke(..) => 2,
        Op::AsmGoto(_) => successors.len().max(1),
        Op::Switch(id) => {
            let Switch { cases, default, shares } = graph.switch(id);
            require!(end, cases.is_sorted_by(|a, b| a.0 < b.0), "its cases do not ascend");
            let mut arms: Vec<u32> = cases.iter().map(|case| case.1).chain(*default).collect();
            arms.sort_unstable();
            arms.dedup();
            let is_dense = arms.last().is_some_and(|&last| last as usize + 1 == arms.len());
            require!(end, is_dense, "a successor is never taken");
            require!(end, [0, arms.len()].contains(&shares.len()), "each successor needs a share");
            arms.len()
        }
        _ => 0,
    };
    require!(end, successors.len() == expected, "it needs {expected} successors");
    for (number, &successor) in (0..).zip(successors) {
        let head = graph.head(successor);
        let (kind, position) = match graph.op(end) {
            Op::Jump(position) => (Op::Region, position as usize),
            _ => (Op::Proj(number), 0),
        };
        let agrees = graph.op(head) == kind && graph.inputs(head).get(position) == Some(&end);
        require!(end, agrees, "b{} does not name it as its predecessor", successor.0);
    }
    Ok(())
}

/// Earlier blocks have been checked, so their dominators may be used.
fn check_dominator(graph: &Graph, block: BlockId) -> Checked {
    let head = graph.head(block);
    let entering = graph.predecessors(block).filter(|&from| from < block);
    let idom = entering.reduce(|a, b| graph.common_dominator(a, b)).unwrap_or(BlockId::ENTRY);
    require!(head, graph.idom(block) == idom, "the dominator of b{} is b{}", block.0, idom.0);
    let skip = graph.blocks[block.index()].skip;
    require!(
        head,
        graph.dominates(skip, idom),
        "b{} skips to a block that is no dominator",
        block.0
    );
    Ok(())
}
