//! Common code sinking, for size: where the paths into a join end by storing to the same places, they
//! pass their values to one set of stores.
//!
//! ```text
//! match x { 0 => *p = 7, 1 => *p = 9, _ => *p = 4 }   =>   *p = match x { 0 => 7, 1 => 9, _ => 4 }
//! ```
//!
//! The arms are then often empty, and become a lookup table.
//!
//! Each path makes the same stores in the same order, and nothing but a jump lay after them.

use crate::Label;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct SinkStores;

/// Each value that a path passes on takes a register.
const MAX_STORES: usize = 3;
/// Fewer paths would not repay a jump more, unless they are all that the join has.
const MIN_PATHS: usize = 3;

impl RWPhase for SinkStores {
    const NAME: &'static str = "sink-stores";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let groups: Vec<_> = g.blocks().filter_map(|join| Group::before(g, join)).collect();
        groups.first()?;
        let prepare = |copier: &mut Copier| {
            let mut sinker = Sinker::default();
            for group in &groups {
                let label = copier.b.label();
                sinker.joins.insert(group.join, (&group.paths[0].1, label));
                for (block, stores) in &group.paths {
                    sinker.paths.insert(*block, (stores, label));
                    sinker.sunk.extend(stores);
                }
            }
            sinker
        };
        Some(rebuild(g, context, prepare).0)
    }
}

/// Predecessors of one join that end alike.
struct Group {
    join: BlockId,
    /// Each with the stores that it gives up, the last first.
    paths: Vec<(BlockId, Values)>,
}

impl Group {
    /// The largest one.
    fn before(g: &Graph, join: BlockId) -> Option<Group> {
        if g.op(g.head(join)) != Op::Region || g.is_loop_header(join) {
            return None;
        }
        let last_stores = |block: BlockId| {
            let body = g.body(block).iter().rev().copied().filter(|&n| !g.op(n).is_hint());
            let stores = body.take_while(|&n| matches!(g.op(n), Op::Store(_))).take(MAX_STORES);
            Some((block, stores.collect::<Values>())).filter(|path| !path.1.is_empty())
        };
        let place = |store: NodeId| (g.op(store), g.input(store, 1), g.ty(g.input(store, 2)));
        let mut paths: Vec<_> = g.predecessors(join).filter_map(last_stores).collect();
        paths.sort_by_key(|path| g.input(path.1[0], 1));
        let alike = paths.chunk_by(|a, b| place(a.1[0]) == place(b.1[0]));
        let mut paths = alike.max_by_key(|paths| paths.len())?.to_vec();
        let in_common = |path: &(BlockId, Values)| {
            path.1.iter().zip(&paths[0].1).take_while(|(a, b)| place(**a) == place(**b)).count()
        };
        let count = paths.iter().map(in_common).min()?;
        paths.iter_mut().for_each(|path| path.1.truncate(count));
        (paths.len() >= MIN_PATHS.min(g.predecessors(join).count()).max(2))
            .then_some(Group { join, paths })
    }
}

/// A group's label takes the values to store, and then those for its join.
#[derive(Default)]
struct Sinker<'g> {
    /// For each join, the stores of its group's first path.
    joins: FxHashMap<BlockId, (&'g Values, Label)>,
    paths: FxHashMap<BlockId, (&'g Values, Label)>,
    sunk: FxHashSet<NodeId>,
}

impl Rewrite for Sinker<'_> {
    const KEEPS_WRITES: bool = true;

    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        let old = copier.old;
        if let Some(&(stores, label)) = self.joins.get(&block)
            && let Some(values) = copier.b.enter(label)
        {
            for (&store, &value) in stores.iter().zip(&values).rev() {
                copier.locate(store);
                let address = copier.value(old.input(store, 1));
                copier.b.effect(old.op(store), &[address, value], &[]);
            }
            copier.jump(block, &values[stores.len()..]);
        }
        copier.copy_block(block, old.is_loop_header(block), self);
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        if self.sunk.contains(&n) { copier.skip_effect(n) } else { copier.copy_node(n) }
    }

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let Some(&(stores, label)) = self.paths.get(&from) else {
            return copier.jump(to, arguments);
        };
        let stored = stores.iter().map(|&store| copier.value(copier.old.input(store, 2)));
        let values: Values = stored.chain(arguments.iter().copied()).collect();
        copier.b.jump(label, &values);
    }
}
