//! Jump threading: where the way into a join already decides the branch that ends it, the join is
//! copied into that edge, and the branch folds there.
//!
//! This is what removes the `Option` or `Result` between an inlined callee that builds it and the
//! caller that matches on it. Loop headers are left alone, so loops keep their one entry.
//!
//! [`ThreadTests`] does the same where each way into a join brings a comparison of its own, as in
//! `is_char_boundary`. Each copy then branches on the flags, and no boolean is made.

use crate::analysis::bits::known_bits;
use crate::analysis::cost::weight;
use crate::analysis::range::{Range, derive_range, range_of};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};

pub struct ThreadJumps;
pub struct ThreadTests;

/// The most instructions in a block that is copied, and in all its copies together.
const MAX_SIZE: u32 = 10;
const MAX_GROWTH: u32 = 120;
const MAX_GROWTH_FOR_SIZE: u32 = 8;
/// The most blocks that are copied into one edge at a time.
const MAX_CHAIN: u32 = 8;
const MAX_CONDITION_DEPTH: u32 = 6;
/// The most ways into a join whose test is copied into all of them.
const MAX_TESTS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    None,
    /// Ends in a branch that some edges decide.
    Branch,
    /// Only stands between such edges and their branch.
    Passage,
    /// Only tests a boolean that its edges bring, and is copied into each.
    Test,
}

impl RWPhase for ThreadJumps {
    const NAME: &'static str = "thread-jumps";

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        thread(graph, find_roles(graph)?, context)
    }
}

impl RWPhase for ThreadTests {
    const NAME: &'static str = "thread-tests";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.blocks().find(|&block| joins_tests(g, block))?;
        let role = |block| if joins_tests(g, block) { Role::Test } else { Role::None };
        thread(g, g.blocks().map(role).collect(), context)
    }
}

fn thread(graph: &Graph, roles: Vec<Role>, context: &Context) -> Option<Graph> {
    let (rebuilt, threader) = rebuild(graph, context, |copier| {
        copier.allow_repeats(|block| roles[block.index()] != Role::None);
        Threader { roles, chain: 0, threaded: false }
    });
    threader.threaded.then_some(rebuilt)
}

/// Whether a block does nothing but branch on a phi of comparisons, which has no other use.
fn joins_tests(g: &Graph, block: BlockId) -> bool {
    let branch = g.terminator(block);
    if !matches!(g.op(branch), Op::If(_)) || g.phis(block).is_empty() {
        return false;
    }
    // A boolean that has been in a slot is a byte.
    let tested = g.input(branch, 0);
    let phi = match (g.op(tested), g.inputs(tested)) {
        (Op::Trunc, &[byte]) => byte,
        (Op::Cmp(cond), &[byte, zero]) if cond.is_equality() && g.as_const(zero) == Some(0) => byte,
        _ => tested,
    };
    let is_comparison = |&n: &NodeId| {
        let n = if g.op(n) == Op::ZExt { g.input(n, 0) } else { n };
        matches!(g.op(n), Op::Cmp(_) | Op::FCmp(_))
    };
    (g.op(phi), g.block(phi), g.use_count(phi), g.use_count(tested)) == (Op::Phi, block, 1, 1)
        && g.inputs(phi).len() <= MAX_TESTS
        && g.inputs(phi).iter().any(is_comparison)
        && is_small_join(g, block, 0)
        && !g.frequencies().is_cold(block)
}

fn find_roles(g: &Graph) -> Option<Vec<Role>> {
    let mut roles = vec![Role::None; g.block_count()];
    for block in g.blocks() {
        let branch = g.terminator(block);
        if !matches!(g.op(branch), Op::If(_) | Op::Switch(_)) || !is_small_join(g, block, MAX_SIZE)
        {
            continue;
        }
        let tested = g.input(branch, 0);
        if !depends_only_on_phis(g, block, tested, MAX_CONDITION_DEPTH) {
            continue;
        }
        let mut path = vec![];
        let is_decided = if g.block(tested) == block {
            some_edge_decides(g, branch, block, &mut path, &mut roles)
        } else {
            repeats_test(g, block)
        };
        if is_decided {
            roles[block.index()] = Role::Branch;
        }
    }
    roles.contains(&Role::Branch).then_some(roles)
}

fn is_small_join(g: &Graph, block: BlockId, limit: u32) -> bool {
    if g.op(g.head(block)) != Op::Region || g.is_loop_header(block) || g.body(block).len() > 32 {
        return false;
    }
    let size: u32 = g.body(block).iter().map(|&n| weight(g, n)).sum();
    let growth = if g.function.opt_level.is_for_size() { MAX_GROWTH_FOR_SIZE } else { MAX_GROWTH };
    size <= limit && size * g.predecessors(block).len() as u32 <= growth
}

/// Whether a value can be computed before the block's body.
fn depends_only_on_phis(g: &Graph, block: BlockId, n: NodeId, depth: u32) -> bool {
    g.block(n) != block
        || g.op(n) == Op::Phi
        || !g.is_pinned(n)
            && depth > 0
            && g.inputs(n).len() <= 3
            && g.inputs(n).iter().all(|&input| depends_only_on_phis(g, block, input, depth - 1))
}

/// Tries each edge into `join`, and into the passages before it, which it marks. `path` holds the
/// joins passed so far, each with the input by which it is entered.
fn some_edge_decides(
    g: &Graph,
    branch: NodeId,
    join: BlockId,
    path: &mut Vec<(BlockId, usize)>,
    roles: &mut [Role],
) -> bool {
    let mut found = false;
    for (position, from) in g.predecessors(join).enumerate() {
        path.push((join, position));
        let range = range_on_path(g, g.input(branch, 0), path, MAX_CONDITION_DEPTH);
        if takes_one_arm(g, branch, range) {
            found = true;
        } else if path.len() < 3
            && !g.phis(from).is_empty()
            && is_small_join(g, from, 4)
            && some_edge_decides(g, branch, from, path, roles)
        {
            roles[from.index()] = Role::Passage;
            found = true;
        }
        path.pop();
    }
    found
}

fn takes_one_arm(g: &Graph, branch: NodeId, range: Range) -> bool {
    range.as_single().is_some()
        || matches!(g.op(branch), Op::Switch(table) if !range.is_full() && g.switch(table).cases.len() <= 16 && !g.switch(table).cases.iter().any(|case| range.contains(case.0)))
}

fn value_on_path(g: &Graph, mut n: NodeId, path: &[(BlockId, usize)]) -> NodeId {
    for &(join, position) in path {
        if g.op(n) == Op::Phi && g.block(n) == join {
            n = g.input(n, position);
        }
    }
    n
}

fn range_on_path(g: &Graph, n: NodeId, path: &[(BlockId, usize)], depth: u32) -> Range {
    let n = value_on_path(g, n, path);
    let ty = g.ty(n);
    let of = |input| range_on_path(g, input, path, depth - 1);
    match g.op(n) {
        Op::Undef => Range::single(ty, 0),
        _ if depth == 0 || g.is_pinned(n) || !path.iter().any(|step| step.0 == g.block(n)) => {
            range_of(g, n)
        }
        Op::Cmp(cond) => {
            let (a, b) = g.operands(n);
            match of(a).compare(cond, of(b)) {
                Some(holds) => Range::single(ty, holds.into()),
                None if value_on_path(g, a, path) == value_on_path(g, b, path) => {
                    Range::single(ty, crate::analysis::fold::compare(cond, ty, 0, 0).into())
                }
                None => Range::full(ty),
            }
        }
        op => {
            let constant = |input| {
                Some(input)
                    .filter(|&input| g.ty(input).is_int())
                    .and_then(|input| of(input).as_single())
            };
            // A tag in the low bits of a word is known even when the payload above it is not.
            let needed = match op {
                Op::Trunc => Some(ty.mask()),
                _ => g.as_op_const(n, Op::And).map(|(_, mask)| mask),
            };
            let tag = needed.and_then(|needed| {
                let known = known_bits(g, value_on_path(g, g.input(n, 0), path));
                ((known.zeros | known.ones) & needed == needed).then_some(known.ones & needed)
            });
            match tag.or_else(|| crate::analysis::fold::evaluate_node(g, n, constant)) {
                Some(bits) => Range::single(ty, bits),
                None => derive_range(g, n, of),
            }
        }
    }
}

/// Whether the join's branch tests what the branch that split its paths has tested.
fn repeats_test(g: &Graph, join: BlockId) -> bool {
    let subject = |block| {
        let branch = g.terminator(block);
        let tested = *g
            .inputs(branch)
            .first()
            .filter(|_| matches!(g.op(branch), Op::If(_) | Op::Switch(_)))?;
        Some(match g.op(tested) {
            Op::Cmp(cond) if cond.is_equality() && g.as_const(g.input(tested, 1)).is_some() => {
                (g.input(tested, 0), NodeId::NONE)
            }
            Op::Cmp(_) => g.operands(tested),
            _ => (tested, NodeId::NONE),
        })
    };
    subject(join) == subject(g.idom(join))
}

struct Threader {
    roles: Vec<Role>,
    chain: u32,
    threaded: bool,
}

impl Rewrite for Threader {
    fn edge(&mut self, copier: &mut Copier, _: BlockId, to: BlockId, arguments: &[NodeId]) {
        let role = self.roles[to.index()];
        if role == Role::None || self.chain == MAX_CHAIN {
            return copier.jump(to, arguments);
        }
        copier.bind(to, arguments);
        if role == Role::Branch {
            let branch = copier.old.terminator(to);
            let tested = copier.value(copier.old.input(branch, 0));
            let is_decided = match copier.old.op(branch) {
                Op::If(_) => copier.b.decide(tested).is_some(),
                _ => {
                    copier.b.op(tested) == Op::Undef
                        || takes_one_arm(copier.old, branch, copier.b.range_here(tested))
                }
            };
            if !is_decided {
                return copier.jump(to, arguments);
            }
        }
        self.threaded |= role != Role::Passage;
        self.chain += 1;
        copier.repeat(to, self);
        self.chain -= 1;
    }
}
