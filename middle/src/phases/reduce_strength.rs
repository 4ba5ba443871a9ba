//! Strength reduction and linear function test replacement: makes a loop's induction variables
//! cheaper, and then removes a counter that only counts.
//!
//! | A value such as | becomes |
//! |---|---|
//! | `i * rows + j` | a variable of its own, to which each iteration adds `rows` |
//! | the address `a + (k + i) * 8` | `(a + k * 8) + i * 8`, which an addressing mode computes |
//! | the test `i < n`, if nothing else uses `i` | a comparison of a pointer with its last value |
//! | `i`, if it is used only after the loop, as by `position` | the distance that a pointer has gone |

use crate::analysis::alias::object_of;
use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::counting::{Counting, advance};
use crate::rewrite::diamonds::is_empty_arm;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct ReduceStrength;

/// Each new variable takes a register, which a big loop cannot spare.
const MAX_NODES: usize = 120;
const MAX_VARIABLES: usize = 4;

pub enum Change {
    OwnVariable(NodeId),
    /// The address moves by `scale` while `counter` moves by one.
    Indexed {
        address: NodeId,
        counter: NodeId,
        scale: i64,
    },
    /// The test is to compare `pointer`, a phi or its next value.
    Test {
        test: Test,
        pointer: NodeId,
    },
    /// The phi `counter` is to follow from the phi `leader`, which takes the same steps.
    Follower {
        counter: NodeId,
        leader: NodeId,
    },
}

impl Change {
    /// The phi that the change gives a new use, for which it must not be poison.
    fn relies_on(&self, g: &Graph) -> Option<NodeId> {
        match *self {
            Change::OwnVariable(_) => None,
            Change::Indexed { counter, .. } => Some(counter),
            Change::Follower { leader, .. } => Some(leader),
            Change::Test { pointer, .. } if g.op(pointer) == Op::Phi => Some(pointer),
            Change::Test { pointer, .. } => Some(g.input(pointer, 0)),
        }
    }
}

impl LoopPhase for ReduceStrength {
    type Plan = Vec<Change>;
    const NAME: &'static str = "reduce-strength";
    const DONE: &'static str = "given cheaper counters";

    fn plan(&self, it: &Loop, context: &Context) -> Result<Vec<Change>, Declined> {
        if it.nodes.len() > MAX_NODES || it.has_calls() {
            return Err(Declined::Idle);
        }
        let mut changes = reductions(it, context.costs(it.g).max_index_scale.into());
        if changes.is_empty() {
            changes.push(elimination(it).or_else(|| follower(it)).ok_or(Declined::Idle)?);
        }
        Ok(changes)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Vec<Change>>, context: &Context) -> Graph {
        rebuild(g, context, |_| Reducer { plans, prepared: FxHashMap::default() }).0
    }
}

fn reductions(it: &Loop, max_scale: u64) -> Vec<Change> {
    let is_scale = |scale: u64| scale.is_power_of_two() && scale <= max_scale;
    let (g, induction) = (it.g, it.induction());
    let roots = linear_roots(it);
    let is_counter = |&phi: &NodeId| g.ty(phi) == g.function.word && induction.step(phi) == Some(1);
    let counter = it.variables().find(is_counter);
    let mut changes = Vec::new();
    for &(root, is_address) in &roots {
        let is_paid_for = |n: NodeId| n != root && roots.iter().any(|other| other.0 == n);
        let mut terms: Values = smallvec::smallvec![root];
        if is_address && is_scale(1) && g.op(root) == Op::Offset {
            let (base, index) = g.operands(root);
            let scaled = g
                .as_op_const(index, Op::Shl)
                .filter(|&(_, shift)| shift <= max_scale.ilog2().into());
            terms = smallvec::smallvec![base, scaled.map_or(index, |scaled| scaled.0)];
        }
        let mut cost = 0;
        while let Some(n) = terms.pop() {
            if !induction.is_invariant(n) && !g.is_pinned(n) && !is_paid_for(n) {
                cost += match g.op(n) {
                    Op::Mul => 2,
                    Op::Trunc => 0,
                    _ => 1,
                };
                terms.extend_from_slice(g.inputs(n));
            }
        }
        let variables = changes.iter().filter(|it| matches!(it, Change::OwnVariable(_))).count();
        match (induction.step(root), counter) {
            (Some(scale), Some(counter)) if is_address && is_scale(scale as u64) && cost > 0 => {
                changes.push(Change::Indexed { address: root, counter, scale })
            }
            _ if variables == MAX_VARIABLES => {}
            _ if cost > 1 => changes.push(Change::OwnVariable(root)),
            // An index that no addressing mode scales. Several addresses may share it.
            (Some(_), _) if cost == 1 && is_address && g.op(root) == Op::Offset => {
                let index = g.input(root, 1);
                let own = if g.use_count(index) == 1 { root } else { index };
                let is_new = |it: &Change| !matches!(it, Change::OwnVariable(n) if *n == own);
                if g.op(index) == Op::Shl
                    && !induction.is_invariant(index)
                    && changes.iter().all(is_new)
                {
                    changes.push(Change::OwnVariable(own));
                }
            }
            _ => {}
        }
    }
    changes
}

/// The linear values that most iterations use for something other than a linear value, each with
/// whether that is only as an address.
fn linear_roots(it: &Loop) -> Vec<(NodeId, bool)> {
    let (g, induction) = (it.g, it.induction());
    let mut needed = FxHashSet::default();
    let mut roots: Vec<(NodeId, bool)> = Vec::new();
    let mut need = |needed: &mut FxHashSet<NodeId>, value: NodeId, is_address: bool| {
        // An addressing mode adds the constant.
        let value = if is_address { g.split_address(value).0 } else { value };
        if g.is_pinned(value) || induction.is_invariant(value) {
        } else if !induction.is_linear(value) {
            needed.insert(value);
        } else if let Some(root) = roots.iter_mut().find(|root| root.0 == value) {
            root.1 &= is_address;
        } else {
            roots.push((value, is_address));
        }
    };
    for phi in it.variables() {
        g.inputs(phi)[1..].iter().for_each(|&next| need(&mut needed, next, false));
    }
    for &n in it.nodes.iter().rev().filter(|&&n| !g.op(n).is_hint()) {
        let is_running = match g.op(n) {
            Op::Phi if g.block(n) == it.header => false,
            _ if g.is_pinned(n) => it.mostly_runs(g.block(n)),
            _ => needed.contains(&n),
        };
        for (position, &input) in g.inputs(n).iter().enumerate().filter(|_| is_running) {
            let is_address = position == 1 && matches!(g.op(n), Op::Load(_) | Op::Store(_));
            need(&mut needed, input, is_address);
        }
    }
    roots.sort_unstable();
    roots
}

/// A pointer that every iteration accesses cannot come round to a value again before the counter
/// ends the loop, provided that nothing else ends it.
fn elimination(it: &Loop) -> Option<Change> {
    let (g, induction) = (it.g, it.induction());
    let mut exits = it.exits();
    let block = g.idom(exits.next().filter(|_| exits.next().is_none())?);
    let test = induction
        .test(block)
        .filter(|test| test.is_exact_as_only_exit(g) && it.always_runs(block))?;
    let counter = it.variables().find(|&phi| [phi, g.input(phi, 1)].contains(&test.counter))?;
    let only_counts = g.use_count(counter) + g.use_count(g.input(counter, 1)) == 3
        && g.use_count(g.input(g.terminator(block), 0)) == 1
        && g.ty(counter).bits() <= g.function.word.bits();
    let accessed = it.nodes.iter().filter(|&&n| {
        only_counts && matches!(g.op(n), Op::Load(_) | Op::Store(_)) && it.always_runs(g.block(n))
    });
    let phi = accessed.map(|&n| g.split_address(g.input(n, 1)).0).find(|&base| {
        g.op(base) == Op::Phi && induction.step(base).is_some_and(|step| step != 0)
    })?;
    // At the bottom of the loop, testing the next value lets it share the old one's register.
    let is_last = |&to: &BlockId| is_empty_arm(g, to) && g.successors(to) == [it.header];
    let tests_next = test.counter != counter || g.successors(block).iter().any(is_last);
    let pointer = if tests_next { g.input(phi, 1) } else { phi };
    Some(Change::Test { test, pointer })
}

/// Finds a counter that the loop only steps, beside a variable with the same step that it needs.
/// Their difference never changes.
fn follower(it: &Loop) -> Option<Change> {
    let (g, induction) = (it.g, it.induction());
    let is_needed = |phi: NodeId| {
        let mut derived = FxHashSet::from_iter([phi]);
        let uses = |derived: &FxHashSet<_>, n| g.inputs(n).iter().any(|it| derived.contains(it));
        for &n in it.nodes.iter().filter(|&&n| !g.is_pinned(n)) {
            derived.extend(uses(&derived, n).then_some(n));
        }
        let mut others = it.nodes.iter().filter(|&&n| n != phi && g.is_pinned(n));
        others.any(|&n| !g.op(n).is_hint() && uses(&derived, n))
    };
    let steps = it.variables().filter_map(|phi| Some((phi, induction.step(phi)?)));
    steps.clone().filter(|&(phi, _)| g.op(g.input(phi, 1)) == Op::Add).find_map(
        |(counter, step)| {
            let is_alike =
                |&(phi, its): &_| phi != counter && (g.ty(phi), its) == (g.ty(counter), step);
            let (leader, _) = steps.clone().filter(is_alike).find(|&(phi, _)| is_needed(phi))?;
            (step != 0 && !is_needed(counter)).then_some(Change::Follower { counter, leader })
        },
    )
}

/// What the edge into a loop has built for a change.
enum Prepared {
    Variable {
        variable: Variable,
        step: NodeId,
    },
    /// The base of an address, the last value of a pointer, or a leader's lead.
    Invariant(NodeId),
}

struct Reducer<'a> {
    plans: &'a Plans<'a, Vec<Change>>,
    prepared: FxHashMap<BlockId, Vec<Prepared>>,
}

impl Rewrite for Reducer<'_> {
    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let mut arguments = Values::from_slice(arguments);
        if let Some((it, changes)) = self.plans.at(to).filter(|_| from < to) {
            // A variable that the loop never needed may start as poison.
            for (phi, argument) in it.variables().zip(&mut arguments) {
                if changes.iter().any(|change| change.relies_on(it.g) == Some(phi)) {
                    *argument = copier.b.freeze(*argument);
                }
            }
            let counting = Counting::new(it, &arguments);
            let prepared = changes.iter().map(|change| prepare(copier, it, &counting, change));
            self.prepared.insert(to, prepared.collect());
        }
        copier.jump(to, &arguments);
    }

    fn entered(&mut self, copier: &mut Copier, header: BlockId) {
        let Some((it, changes)) = self.plans.at(header) else { return };
        let g = it.g;
        for (change, prepared) in changes.iter().zip(&self.prepared[&header]) {
            // Its steps may break their flags where nothing used them.
            if let Some(next) = change.relies_on(g).map(|phi| g.input(phi, 1)) {
                let inputs = copier.values(g.inputs(next));
                copier.b.drop_flags(g.op(next), g.ty(next), &inputs);
            }
            match (change, prepared) {
                (&Change::OwnVariable(root), &Prepared::Variable { variable, step }) => {
                    let value = copier.b.read(variable);
                    let op = if g.op(root) == Op::Offset { Op::Offset } else { Op::Add };
                    let next = copier.b.binary(op, value, step);
                    copier.b.assign(variable, next);
                    copier.define(root, value);
                }
                (&Change::Indexed { address, counter, scale }, &Prepared::Invariant(base)) => {
                    let counter = copier.value(counter);
                    let value = advance(copier.b, Op::Offset, base, counter, scale);
                    copier.define(address, value);
                }
                (
                    &Change::Test { test: Test { block, .. }, pointer },
                    &Prepared::Invariant(last),
                ) => {
                    let cond =
                        if it.contains(g.successors(block)[0]) { Cond::Ne } else { Cond::Eq };
                    let pointer = copier.value(pointer);
                    let condition = copier.b.cmp(cond, pointer, last);
                    copier.define(g.input(g.terminator(block), 0), condition);
                }
                (&Change::Follower { counter, leader }, &Prepared::Invariant(lead)) => {
                    let leader = copier.value(leader);
                    let value = copier.b.binary(Op::Sub, leader, lead);
                    copier.define(counter, value);
                }
                _ => unreachable!("prepared for another change"),
            }
        }
    }
}

fn prepare(copier: &mut Copier, it: &Loop, counting: &Counting, change: &Change) -> Prepared {
    match *change {
        Change::OwnVariable(root) => {
            let (first, step) = (counting.first(copier, root), counting.step(copier, root));
            // As a phi, an address hides its object.
            copier.b.escapes.let_escape(object_of(it.g, root));
            let variable = copier.b.variable(it.g.ty(root));
            copier.b.assign(variable, first);
            Prepared::Variable { variable, step }
        }
        Change::Indexed { address, counter, scale } => {
            let [first, start] = [address, counter].map(|n| counting.first(copier, n));
            Prepared::Invariant(advance(copier.b, Op::Offset, first, start, -scale))
        }
        Change::Follower { counter, leader } => {
            let [behind, ahead] = [counter, leader].map(|n| counting.first(copier, n));
            // A difference spreads poison, which the counter had not done before its first step.
            let behind = copier.b.freeze(behind);
            Prepared::Invariant(copier.b.binary(Op::Sub, ahead, behind))
        }
        Change::Test { ref test, pointer } => {
            let (first, passes) = (counting.first(copier, pointer), counting.passes(copier, test));
            let step = it.induction().step(pointer).expect("planned with a step");
            Prepared::Invariant(advance(copier.b, Op::Offset, first, passes, step))
        }
    }
}
