//! Moves rematerialisable definitions out of loops, and merges equal ones.
//!
//! A selector can thus make each constant where it is used. If a loop has no register to spare,
//! the allocator puts the definition back.

use super::cfg::Cfg;
use super::function::Function;
use crate::machine::Block;
use crate::registers::VReg;

/// How much more often a definition must run than the place that it moves to.
pub const MIN_HOISTING_GAIN: f32 = 1.5;

/// No loop has registers for more constants than this.
const MAX_PER_BLOCK: usize = 32;

pub fn hoist_constants<I: PartialEq, L>(function: &mut Function<I, L>) {
    let mut moves = find_moves(function);
    if moves.is_empty() {
        return;
    }
    let mut is_moved = vec![false; function.body.insts.len()];
    moves.sort_unstable();
    let mut arrivals: Vec<(Block, u32)> = Vec::new();
    for to_one_block in moves.chunk_by(|a, b| a.0 == b.0) {
        let first = arrivals.len();
        for &(block, inst) in to_one_block {
            let (vreg, recipe) = definition(function, inst);
            let mut earlier =
                arrivals[first..].iter().map(|&(_, other)| definition(function, other));
            let twin =
                earlier.find(|&(v, r)| r == recipe && function.class(v) == function.class(vreg));
            if let Some((twin, _)) = twin {
                function.copy(vreg, twin);
            } else if arrivals.len() - first < MAX_PER_BLOCK {
                arrivals.push((block, inst));
            } else {
                continue;
            }
            is_moved[inst as usize] = true;
        }
    }

    let body = &mut function.body;
    let old = std::mem::take(&mut body.insts);
    let mut arrivals = arrivals.into_iter().peekable();
    for (index, block) in body.blocks.iter_mut().enumerate() {
        let (start, jump) = (body.insts.len() as u32, block.insts.end - 1);
        let staying = (block.insts.start..jump).filter(|&inst| !is_moved[inst as usize]);
        let arriving = std::iter::from_fn(|| Some(arrivals.next_if(|a| a.0.index() == index)?.1));
        body.insts.extend(staying.chain(arriving).chain([jump]).map(|i| old[i as usize].clone()));
        block.insts = start..body.insts.len() as u32;
    }
    function.propagate_copies();
}

fn definition<I, L>(function: &Function<I, L>, inst: u32) -> (VReg, &I) {
    let vreg = function.body.operands(inst)[0].vreg;
    let recipe = function.body.vregs[vreg.index()].remat.expect("it is rematerialisable");
    (vreg, &function.target_insts[recipe as usize].0)
}

/// The instructions to move, each after the block that it goes to the end of.
fn find_moves<I, L>(function: &Function<I, L>) -> Vec<(Block, u32)> {
    let body = &function.body;
    let threshold = MIN_HOISTING_GAIN * function.frequency(Block(0));
    let cfg = std::cell::LazyCell::new(|| Cfg::new(body));
    let mut moves = Vec::new();
    for block in body.block_ids().filter(|&block| function.frequency(block) > threshold) {
        let mut constants = body.insts(block).filter(|&inst| body.is_remat_def(inst)).peekable();
        if constants.peek().is_some()
            && let Some(target) = best_preheader(&cfg, block)
        {
            moves.extend(constants.map(|inst| (target, inst)));
        }
    }
    moves
}

fn best_preheader(cfg: &Cfg, block: Block) -> Option<Block> {
    let (nest, dominators) = (cfg.loops(), cfg.dominators());
    let mut best = block;
    for preheader in nest.around(block).filter_map(|id| nest.loops[id].preheader) {
        // A loop with a side entry is not dominated by its preheader.
        if dominators.subtree(preheader).contains(&dominators.subtree(block).start)
            && cfg.weight(preheader) * MIN_HOISTING_GAIN < cfg.weight(best)
        {
            best = preheader;
        }
    }
    (best != block).then_some(best)
}
