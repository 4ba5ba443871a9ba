//! Each value's uses, and how often each is expected to run. Few phases need them, so they are not
//! kept with the graph.

use crate::ir::*;

#[derive(Clone, Copy)]
pub struct Use {
    pub user: NodeId,
    pub frequency: f32,
}

pub struct Uses {
    /// Where each node's uses start in `all`, and where the last one's end.
    starts: Vec<u32>,
    all: Vec<Use>,
    frequencies: Vec<f32>,
}

impl Uses {
    /// A hint is no use.
    pub fn new(g: &Graph) -> Uses {
        let mut ends = Vec::with_capacity(g.node_count() + 1);
        let total = g.nodes().fold(0, |total, n| {
            ends.push(total + g.use_count(n));
            total + g.use_count(n)
        });
        ends.push(total);
        let mut all = vec![Use { user: NodeId::NONE, frequency: 0.0 }; total as usize];
        let (mut frequencies, often) = (vec![0.0f32; g.node_count()], g.frequencies());
        // Phis come first, since only they may precede their inputs.
        let phis = g.blocks().flat_map(|block| g.phis(block)).copied();
        for user in phis.chain(g.nodes().rev().filter(|&n| g.op(n) != Op::Phi)) {
            // The schedule puts a floating node where it runs least often.
            let (here, wanted) = (often.of(g.block(user)), frequencies[user.index()]);
            let own = if g.is_pinned(user) { here } else { here.min(wanted) };
            frequencies[user.index()] = own;
            for (at, &input) in g.inputs(user).iter().enumerate().filter(|_| !g.op(user).is_hint())
            {
                let frequency = match g.op(user) {
                    Op::Phi => often.of(g.block(g.input(g.head(g.block(user)), at))),
                    _ => own,
                };
                ends[input.index()] -= 1;
                all[ends[input.index()] as usize] = Use { user, frequency };
                if !g.is_pinned(input) {
                    frequencies[input.index()] += frequency;
                }
            }
        }
        Uses { starts: ends, all, frequencies }
    }

    pub fn of(&self, n: NodeId) -> &[Use] {
        &self.all[self.starts[n.index()] as usize..self.starts[n.index() + 1] as usize]
    }

    /// How often a node is computed in each run of the function.
    pub fn frequency(&self, n: NodeId) -> f32 {
        self.frequencies[n.index()]
    }
}
