//! Removes moves into registers that nothing reads.
//!
//! A piece of a split web may get a register only to find its neighbours spilled, and a constant
//! may be reloaded before every use. Liveness of physical registers is one word for each block.

use super::allocation::{Allocation, Item, Loc};
use super::cfg::Cfg;
use super::function::{Body, Constraint, InstKind, Operand, OperandKind};
use crate::machine::Block;
use crate::registers::RegSet;

pub fn remove(cfg: &Cfg, operands: &[Operand], allocation: &mut Allocation) {
    let body = cfg.body;
    let mut live_in = vec![RegSet::EMPTY; body.blocks.len()];
    let mut is_dead = vec![false; allocation.items.len()];
    let mut queued = vec![true; body.blocks.len()];
    let mut work = cfg.preorder.clone();
    while let Some(block) = work.pop() {
        queued[block.index()] = false;
        let successors = body.successors(block).iter();
        let mut live = successors.fold(RegSet::EMPTY, |all, next| all | live_in[next.index()]);
        let first = allocation.block_starts[block.index()] as usize;
        for (index, item) in allocation.items(block).iter().enumerate().rev() {
            is_dead[first + index] = !step_back(body, operands, &allocation.locs, item, &mut live);
        }
        live = live - arriving(body, block);
        if std::mem::replace(&mut live_in[block.index()], live) != live {
            let predecessors = cfg.predecessors(block).iter();
            work.extend(predecessors.filter(|p| !std::mem::replace(&mut queued[p.index()], true)));
        }
    }

    let (mut removed, mut counted) = (0, 0);
    for start in &mut allocation.block_starts {
        removed += is_dead[counted..*start as usize].iter().filter(|&&dead| dead).count() as u32;
        counted = *start as usize;
        *start -= removed;
    }
    let mut is_dead = is_dead.into_iter();
    allocation.items.retain(|_| is_dead.next() == Some(false));
}

/// The registers in which the block's fixed parameters arrive.
fn arriving(body: &Body, block: Block) -> RegSet {
    let fixed = |param: &Operand| match param.constraint {
        Constraint::Fixed(reg) => Some(reg),
        _ => None,
    };
    body.operands(body.label(block)).iter().filter_map(fixed).collect()
}

/// Turns the registers that are live after `item` into those live before. Returns whether the
/// item is needed.
fn step_back(
    body: &Body,
    operands: &[Operand],
    locs: &[Loc],
    item: &Item,
    live: &mut RegSet,
) -> bool {
    let (from, to) = match *item {
        Item::Move(copy) => (copy.from.as_reg(), copy.to),
        Item::Remat { to, .. } => (None, to),
        Item::Inst(inst) => {
            let (data, range) = (&body.insts[inst as usize], body.operand_range(inst));
            if data.kind == InstKind::Jump {
                return true;
            }
            let regs = |kind| {
                let accessed = range.clone().filter(|&index| operands[index].kind == kind);
                accessed.filter_map(|index| locs[index].as_reg()).collect::<RegSet>()
            };
            if !body.is_remat_def(inst) {
                *live = (*live - data.clobbers - regs(OperandKind::Def)) | regs(OperandKind::Use);
                return true;
            }
            (None, locs[range.start])
        }
    };
    if let Loc::Reg(reg) = to {
        if !live.contains(reg) {
            return false;
        }
        live.remove(reg);
    }
    from.into_iter().for_each(|reg| live.insert(reg));
    true
}
