//! The dominator tree, by the Semi-NCA algorithm of Georgiadis's "Linear-Time Algorithms for
//! Dominators and Related Problems". Blocks are numbered here in depth-first preorder.

use std::ops::Range;

use super::cfg::Cfg;
use crate::machine::Block;

pub struct Dominators {
    /// For each block, the positions of its subtree in a preorder of the dominator tree.
    subtrees: Vec<Range<u32>>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let idom = immediate_dominators(cfg);
        let mut sizes = vec![1; idom.len()];
        (1..idom.len()).rev().for_each(|node| sizes[idom[node]] += sizes[node]);
        let mut subtrees = vec![0..0; cfg.body.blocks.len()];
        let mut next_child = vec![0; idom.len()];
        for (node, block) in cfg.preorder.iter().enumerate() {
            let start = next_child[idom[node]];
            next_child[idom[node]] += sizes[node];
            next_child[node] = start + 1;
            subtrees[block.index()] = start..start + sizes[node];
        }
        Dominators { subtrees }
    }

    /// A range that starts with the block's own position and holds those of all that it dominates.
    pub fn subtree(&self, block: Block) -> Range<u32> {
        self.subtrees[block.index()].clone()
    }
}

fn immediate_dominators(cfg: &Cfg) -> Vec<usize> {
    let count = cfg.preorder.len();
    let mut number = vec![None; cfg.body.blocks.len()];
    cfg.preorder.iter().enumerate().for_each(|(node, block)| number[block.index()] = Some(node));
    let predecessors =
        |node: usize| cfg.predecessors(cfg.preorder[node]).iter().filter_map(|p| number[p.index()]);
    // The search entered a block from the latest of its earlier predecessors.
    let parent = |node| predecessors(node).filter(|&p| p < node).max().unwrap_or(0);
    let mut idom: Vec<usize> = (0..count).map(parent).collect();

    let mut ancestor = idom.clone();
    let mut semi: Vec<usize> = (0..count).collect();
    // The least semidominator on the way from a node to its `ancestor`.
    let mut least = semi.clone();
    let mut path = Vec::new();
    for node in (1..count).rev() {
        for predecessor in predecessors(node) {
            let mut top = predecessor;
            while top > node && ancestor[top] > node {
                path.push(top);
                top = ancestor[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[ancestor[below]]);
                ancestor[below] = ancestor[top];
            }
            semi[node] = semi[node].min(least[predecessor]);
        }
        least[node] = semi[node];
    }
    for node in 1..count {
        while idom[node] > semi[node] {
            idom[node] = idom[idom[node]];
        }
    }
    idom
}
