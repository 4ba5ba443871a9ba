//! Recognises branches whose arms only pass values on, and replaces them by Selects.

use super::Copier;
use crate::ir::*;

/// Whether the block does nothing but pass values to its successor. Ends of slots may be dropped.
pub fn is_empty_arm(g: &Graph, block: BlockId) -> bool {
    matches!(g.op(g.terminator(block)), Op::Jump(_))
        && g.body(block).iter().all(|&n| g.op(n).is_hint() || matches!(g.op(n), Op::SlotEnd(_)))
}

/// The pairs of values that an If chooses between, if both its arms are empty and meet at once.
pub fn as_diamond(
    g: &Graph,
    block: BlockId,
) -> Option<impl Iterator<Item = (NodeId, NodeId)> + Clone> {
    let (Op::If(_), &[left, right]) = (g.op(g.terminator(block)), g.successors(block)) else {
        return None;
    };
    let is_diamond = is_empty_arm(g, left)
        && is_empty_arm(g, right)
        && g.successors(left) == g.successors(right);
    is_diamond.then(|| g.passed_values(left).zip(g.passed_values(right)))
}

/// Replaces a diamond by Selects.
pub fn flatten_diamond(copier: &mut Copier, block: BlockId) {
    let old = copier.old;
    let condition = copier.value(old.input(old.terminator(block), 0));
    let chosen = as_diamond(old, block).expect("a diamond").map(|(a, b)| {
        let (a, b) = (copier.value(a), copier.value(b));
        copier.b.select(condition, a, b)
    });
    let arguments: Values = chosen.collect();
    copier.jump(old.successors(old.successors(block)[0])[0], &arguments);
}

/// Two Ifs in a row, each with an empty arm that leads to one place with the same values.
#[derive(Clone, Copy)]
pub struct Ladder {
    /// The number of the first If's arm that holds the second, and of the second's arm that goes on.
    onward: [usize; 2],
}

impl Ladder {
    pub fn at(g: &Graph, block: BlockId) -> Option<Ladder> {
        let is_if = |block| matches!(g.op(g.terminator(block)), Op::If(_));
        let choices = [[0, 0], [0, 1], [1, 0], [1, 1]].into_iter().filter(|_| is_if(block));
        choices.map(|onward| Ladder { onward }).find(|ladder| {
            let (second, out) =
                (ladder.second(g, block), g.successors(block)[1 - ladder.onward[0]]);
            is_if(second) && g.body(second).is_empty() && {
                let other = g.successors(second)[1 - ladder.onward[1]];
                is_empty_arm(g, out)
                    && is_empty_arm(g, other)
                    && g.successors(out) == g.successors(other)
                    && g.passed_values(out).eq(g.passed_values(other))
            }
        })
    }

    pub fn second(self, g: &Graph, block: BlockId) -> BlockId {
        g.successors(block)[self.onward[0]]
    }

    /// Ends the current block with one If for both.
    pub fn flatten(self, copier: &mut Copier, block: BlockId) {
        let old = copier.old;
        let second = self.second(old, block);
        let [a, b] = [(block, self.onward[0]), (second, self.onward[1])].map(|(block, arm)| {
            let condition = copier.value(old.input(old.terminator(block), 0));
            if arm == 0 { condition } else { copier.b.not(condition) }
        });
        let both = copier.b.binary(Op::And, a, b);
        let odds = [(block, self.onward[0]), (second, self.onward[1])].map(|(block, arm)| {
            let Op::If(Likelihood::Measured(odds)) = old.op(old.terminator(block)) else {
                return None;
            };
            Some(if arm == 0 { odds } else { odds.inverse() })
        });
        let likelihood = match odds {
            [Some(a), Some(b)] => {
                let leaving = a.inverse().chance() + a.chance() * b.inverse().chance();
                Likelihood::Measured(Ratio::of((a.chance() * b.chance()).into(), leaving.into()))
            }
            [Some(Ratio::ZERO), None] => Likelihood::Measured(Ratio::ZERO),
            _ => Likelihood::Unknown,
        };
        let [goes_on, leaves] = copier.b.branch(both, likelihood);
        copier.follow(goes_on, second, old.successors(second)[self.onward[1]], &[], &mut ());
        if let Some(leaves) = leaves {
            // The arm itself is passed by, since its hints hold for only one of the two tests.
            let out = old.successors(block)[1 - self.onward[0]];
            copier.b.resume_in(leaves);
            let arguments = copier.jump_arguments(out);
            copier.jump(old.successors(out)[0], &arguments);
        }
    }
}
