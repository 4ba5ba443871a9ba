//! Removes branches that the builder cannot judge, because the reason lies ahead of them: an arm
//! that must not be reached, arms that do the same, and landing pads with nothing to clean up.

use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::diamonds::{Ladder, as_diamond, flatten_diamond, is_empty_arm};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct FoldBranches;

impl RWPhase for FoldBranches {
    const NAME: &'static str = "fold-branches";

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        let folder = Folder::new(graph);
        (!folder.folds.is_empty()).then(|| rebuild(graph, context, |_| folder).0)
    }
}

/// What becomes of control that enters a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    /// It reaches Unreachable before anything can be observed.
    Impossible,
    /// It reaches Resume, or else Unreachable, and does nothing on the way.
    Resumes,
    Other,
}

enum Fold {
    /// For each successor, the one that is to stand for it, or `None` if it is never taken.
    Arms(Vec<Option<u32>>),
    /// Both arms only pass values on, and choosing between those costs no Select.
    Diamond,
    /// The If that ends this arm tests the same value, and one test can do for both.
    Interval(Ladder),
    LandingPad,
}

/// The value that a condition orders against a constant.
fn bounded_value(g: &Graph, condition: NodeId) -> Option<NodeId> {
    let is_ordering = matches!(g.op(condition), Op::Cmp(cond) if !cond.is_equality());
    (is_ordering && g.as_const(g.input(condition, 1)).is_some()).then(|| g.input(condition, 0))
}

struct Folder {
    folds: FxHashMap<BlockId, Fold>,
    /// Arms that now stand for others too, so that their hints and ends of slots no longer hold.
    is_shared: Vec<bool>,
}

impl Folder {
    fn new(g: &Graph) -> Folder {
        let mut folder =
            Folder { folds: FxHashMap::default(), is_shared: vec![false; g.block_count()] };
        let mut fates = vec![Fate::Other; g.block_count()];
        for block in g.blocks().rev() {
            let (terminator, successors) = (g.terminator(block), g.successors(block));
            let onward = match g.op(terminator) {
                Op::Unreachable => Fate::Impossible,
                Op::Resume => Fate::Resumes,
                Op::Jump(_) | Op::If(_) | Op::Switch(_) => {
                    successors.iter().map(|to| fates[to.index()]).max().unwrap_or(Fate::Other)
                }
                _ => Fate::Other,
            };
            let is_unobserved = |&n: &NodeId| match g.op(n) {
                Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                    onward == Fate::Impossible
                }
                op => g.ty(n) != Type::MEMORY || op.is_marker(),
            };
            if onward != Fate::Other && g.body(block).iter().all(is_unobserved) {
                fates[block.index()] = onward;
            }
            let fold = match g.op(terminator) {
                Op::Invoke(_, handler) => {
                    let enough =
                        if handler == Handler::Cleanup { Fate::Resumes } else { Fate::Impossible };
                    (fates[successors[1].index()] <= enough).then_some(Fold::LandingPad)
                }
                Op::If(_) | Op::Switch(_) => folder.fold_arms(g, block, &fates),
                _ => None,
            };
            folder.folds.extend(fold.map(|fold| (block, fold)));
        }
        folder
    }

    fn fold_arms(&mut self, g: &Graph, block: BlockId, fates: &[Fate]) -> Option<Fold> {
        let successors = g.successors(block);
        let is_impossible = |to: &BlockId| fates[to.index()] == Fate::Impossible;
        if let Op::If(_) = g.op(g.terminator(block))
            && !successors.iter().any(is_impossible)
        {
            let condition = g.input(g.terminator(block), 0);
            if let Some(mut pairs) = as_diamond(g, block) {
                return pairs
                    .all(|(a, b)| needs_no_select(g, condition, a, b))
                    .then_some(Fold::Diamond);
            }
            let value = bounded_value(g, condition)?;
            let ladder = Ladder::at(g, block)?;
            let second = g.input(g.terminator(ladder.second(g, block)), 0);
            return (bounded_value(g, second) == Some(value)).then_some(Fold::Interval(ladder));
        }
        let mut first_alike: FxHashMap<(BlockId, Values), u32> = FxHashMap::default();
        let arms = (0..).zip(successors).map(|(number, &to)| {
            if is_impossible(&to) {
                return None;
            } else if !is_empty_arm(g, to) {
                return Some(number);
            }
            let first = *first_alike
                .entry((g.successors(to)[0], g.passed_values(to).collect()))
                .or_insert(number);
            self.is_shared[successors[first as usize].index()] |= first != number;
            Some(first)
        });
        let arms: Vec<Option<u32>> = arms.collect();
        (0..).zip(&arms).any(|(number, &arm)| arm != Some(number)).then_some(Fold::Arms(arms))
    }
}

/// A Select would hide from jump threading what each path knows, so none is made this early.
fn needs_no_select(g: &Graph, condition: NodeId, a: NodeId, b: NodeId) -> bool {
    let constants = (g.as_const(a), g.as_const(b));
    let is_min_or_max = matches!(g.op(condition), Op::Cmp(cond) if !cond.is_equality())
        && [(a, b), (b, a)].contains(&g.operands(condition));
    a == b
        || g.op(a) == Op::Undef
        || g.op(b) == Op::Undef
        || is_min_or_max
        || is_interval_test(g, condition, a, b)
        || is_interval_test(g, condition, b, a)
        || g.ty(a).is_int() && matches!(constants, (Some(0), Some(1)) | (Some(1), Some(0)))
}

/// Whether the choice is that of `low <= x && x <= high`, which is one comparison.
fn is_interval_test(g: &Graph, condition: NodeId, constant: NodeId, other: NodeId) -> bool {
    let other = if g.op(other) == Op::ZExt { g.input(other, 0) } else { other };
    matches!(g.as_const(constant), Some(0 | 1))
        && bounded_value(g, condition).is_some_and(|x| bounded_value(g, other) == Some(x))
}

impl Rewrite for Folder {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match copier.old.op(n) {
            _ if !self.is_shared[copier.old.block(n).index()] => copier.copy_node(n),
            Op::SlotEnd(_) => copier.skip_effect(n),
            op => debug_assert!(op.is_hint(), "a shared arm is empty"),
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let old = copier.old;
        let (terminator, successors) = (old.terminator(block), old.successors(block));
        match (self.folds.get(&block), old.op(terminator)) {
            (None, _) => copier.copy_terminator(block, &mut ()),
            (Some(Fold::Diamond), _) => flatten_diamond(copier, block),
            (Some(Fold::Interval(ladder)), _) => ladder.flatten(copier, block),
            (Some(Fold::LandingPad), _) => {
                let results = copier.copy_call(terminator);
                if copier.b.is_open() {
                    copier.jump(successors[0], &results);
                }
            }
            (Some(Fold::Arms(arms)), Op::Switch(table)) => {
                let table = old.switch(table);
                let cases: Vec<_> = table
                    .cases
                    .iter()
                    .filter_map(|&(case, arm)| Some((case, arms[arm as usize]?)))
                    .collect();
                copier.switch(
                    block,
                    &cases,
                    table.default.and_then(|arm| arms[arm as usize]),
                    &table.weights(|arm| arms[arm as usize]),
                    &mut (),
                );
            }
            (Some(Fold::Arms(arms)), _) => {
                let Some(taken) = arms[0].or(arms[1]) else {
                    return copier.b.exit(Op::Unreachable, &[]);
                };
                let condition = copier.value(old.input(terminator, 0));
                let holding = if taken == 0 { condition } else { copier.b.not(condition) };
                copier.b.assume(holding);
                copier.jump(successors[taken as usize], &[]);
            }
        }
    }
}
