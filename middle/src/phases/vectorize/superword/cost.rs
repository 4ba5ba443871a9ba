//! Keeps the trees whose vectors take fewer instructions than the scalars that they make needless.
//!
//! As for loops, the operators are built and legalised to count their instructions. Each instruction
//! counts as often as it is expected to run.

use super::super::body::Leaf;
use super::super::plan::{lowered_cost, saving_per_iteration, scalar_cost};
use super::super::ranges::Ranges;
use super::emit::Vectors;
use super::packs::{Forest, Kind, Pack, PackId, Tree};
use super::seeds::Role;
use crate::builder::Builder;
use crate::ir::*;
use crate::legalize::vectors::{VectorTarget, lower_vectors};
use crate::phase_man::Context;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The instructions that moving one scalar into a lane, or out of one, takes.
const LANE_MOVE: f32 = 1.5;
/// The instructions that count and branch. A vector loop saves them, but so does unrolling.
const LOOP_COST: f32 = 2.0;
/// The instructions that could run while an iteration waits one more step for the one before it.
const WAITING: u32 = 8;
/// More than the bytes of any vector.
const SPACING: i64 = 1024;

pub fn keep_profitable(
    forest: &mut Forest,
    ranges: &Ranges,
    target: &'static dyn VectorTarget,
    context: &Context,
) {
    let mut components = BTreeMap::<usize, Vec<&Tree>>::new();
    forest.trees.iter().for_each(|tree| components.entry(tree.component).or_default().push(tree));
    components.retain(|_, trees| {
        let packs = forest.packs_of(trees.iter().copied());
        Component { forest, ranges, target, context, trees, packs }.is_profitable()
    });
    let kept: Vec<usize> = components.into_keys().collect();
    forest.trees.retain(|tree| kept.binary_search(&tree.component).is_ok());
}

struct Component<'a> {
    forest: &'a Forest<'a>,
    ranges: &'a Ranges,
    target: &'static dyn VectorTarget,
    context: &'a Context<'a>,
    trees: &'a [&'a Tree],
    packs: Vec<PackId>,
}

/// Where the value of a pack is wanted: for a store or a phi, or as the terms of a tree's total.
enum Root<'a> {
    Vector(PackId),
    Total(&'a Tree),
}

impl<'a> Component<'a> {
    fn is_profitable(&self) -> bool {
        let (g, uses) = (self.forest.g, &self.forest.uses);
        let share = self.target.worthwhile_share(g.function.features);
        let Some((saved, extractions)) = self.saved_scalars() else { return false };
        let mut spent = extractions + self.packs().map(|pack| self.leaf_cost(pack)).sum::<f32>();
        let mut roots = BTreeMap::<BlockId, Vec<Root>>::new();
        for &tree in self.trees {
            let (place, root) = (tree.seed.place(), tree.roots[0]);
            let here = roots.entry(g.block(place)).or_default();
            match tree.seed.role {
                Role::Stored(_) => {
                    spent += uses.frequency(place);
                    here.push(Root::Vector(root));
                }
                Role::Summed { .. } => here.push(Root::Total(tree)),
                Role::Carried => {}
            }
        }
        for pack in self.packs().filter(|pack| matches!(pack.kind, Kind::Phi)) {
            for (from, &operand) in g.predecessors(g.block(pack.lanes[0])).zip(&pack.operands) {
                roots.entry(from).or_default().push(Root::Vector(operand));
            }
        }
        let often = |block: &BlockId| g.frequencies().of(*block);
        let hottest = roots.keys().copied().max_by(|a, b| often(a).total_cmp(&often(b)));
        let Some(hottest) = hottest.filter(|&block| !g.frequencies().is_cold(block)) else {
            return false;
        };
        for (block, roots) in &roots {
            if spent > share * saved {
                return false;
            }
            spent += self.operator_cost(roots) * often(block);
        }
        // A vector loop may be better still, and cannot be made of one that has vectors already.
        let header = g.loops().header(hottest);
        let in_loop = || g.innermost_loops().find(|it| Some(it.header) == header);
        let to_beat = || header.and_then(|_| saving_per_iteration(&in_loop()?, self.context));
        let gain = (saved - spent) / often(&hottest);
        spent + often(&hottest) <= share * saved
            && to_beat().is_none_or(|saving| gain + LOOP_COST > saving)
    }

    fn packs(&self) -> impl Iterator<Item = &'a Pack> {
        self.packs.iter().map(|&pack| &self.forest.packs[pack])
    }

    /// The cost of the scalars that die, and that of taking those that are still needed out of their
    /// vectors. There is none if a float would be computed both ways, since the two might be different NaNs.
    fn saved_scalars(&self) -> Option<(f32, f32)> {
        let (g, uses) = (self.forest.g, &self.forest.uses);
        // Each scalar that a vector stands for, with its pack if it can be extracted from that.
        let mut replaced = BTreeMap::<NodeId, Option<&Pack>>::new();
        let mut gathered = FxHashSet::default();
        for pack in self.packs() {
            match pack.kind {
                Kind::Operator(_) | Kind::Phi => {
                    replaced.extend(pack.computed(g).map(|lane| (lane, Some(pack))))
                }
                Kind::Load { .. } => replaced.extend(pack.lanes.iter().map(|&lane| (lane, None))),
                Kind::Fields { whole, .. } => {
                    for &lane in &pack.lanes {
                        let steps =
                            std::iter::successors(Some(lane), |&n| g.inputs(n).first().copied());
                        for n in steps.take_while(|&n| n != whole && !g.is_pinned(n)) {
                            replaced.entry(n).or_insert(None);
                        }
                    }
                    gathered.insert(whole);
                }
                Kind::Splat | Kind::Gather => gathered.extend(pack.lanes.iter().copied()),
                Kind::Constants(_) => {}
            }
        }
        let (mut saved, mut extractions, mut dead) = (0.0, 0.0, FxHashSet::default());
        for tree in self.trees {
            if let Role::Stored(nodes) | Role::Summed { partial: nodes, .. } = &tree.seed.role {
                saved += uses.frequency(nodes[0]) * nodes.len() as f32;
                dead.extend(nodes.iter().copied());
            }
            if let Role::Summed { rest, .. } = &tree.seed.role {
                saved -= uses.frequency(tree.seed.place()) * rest.len() as f32;
                gathered.extend(rest.iter().copied());
            }
        }
        dead.extend(replaced.keys().filter(|&&n| g.op(n) == Op::Phi));
        for (&n, &pack) in replaced.iter().rev() {
            let others = || uses.of(n).iter().filter(|it| !dead.contains(&it.user));
            let can_extract = pack.is_some_and(|pack| {
                let (block, last) = pack.latest(g);
                let comes_later = |user: NodeId| user > last || g.op(user) == Op::Phi;
                g.op(n) == Op::Phi || g.block(n) == block && others().all(|it| comes_later(it.user))
            });
            let wanted = match gathered.contains(&n) {
                true => uses.frequency(n),
                false => others().map(|it| it.frequency).sum::<f32>().min(uses.frequency(n)),
            };
            if can_extract || wanted == 0.0 {
                saved += uses.frequency(n) * scalar_cost(g, n) as f32;
                extractions += LANE_MOVE * wanted;
                dead.insert(n);
            } else if pack.is_some() && g.ty(n).is_float() {
                return None;
            }
        }
        Some((saved, extractions))
    }

    /// What filling a leaf's vector costs.
    fn leaf_cost(&self, pack: &Pack) -> f32 {
        let (g, uses) = (self.forest.g, &self.forest.uses);
        let often = pack.lanes.iter().map(|&lane| uses.frequency(lane)).fold(0.0, f32::max);
        let each = match pack.kind {
            Kind::Load { .. } if pack.lanes.is_sorted_by(|&a, &b| offset(g, a) < offset(g, b)) => {
                1.0
            }
            Kind::Load { .. } | Kind::Fields { .. } => 1.0 + LANE_MOVE,
            Kind::Splat if pack.operands.is_empty() => LANE_MOVE,
            Kind::Gather => LANE_MOVE * pack.lanes.len() as f32,
            _ => 0.0,
        };
        each * often
    }

    /// The instructions between the leaves and these roots.
    fn operator_cost(&self, roots: &[Root]) -> f32 {
        let (forest, outer) = (self.forest, &self.forest.g.function);
        let signature = Arc::new(Signature::of(&[outer.word; 2], &[]));
        let function =
            Function { features: outer.features, ..Function::new(signature, outer.word) };
        let mut b = Builder::new(function);
        let (from, to) = (b.param(0), b.param(1));
        let mut vectors = Vectors { forest, ranges: self.ranges, target: self.target, b: &mut b };
        // Each leaf is loaded from a place of its own, by which it is known after legalisation too.
        let mut leaves = Vec::new();
        let mut leaf = |b: &mut Builder, n: NodeId, leaf: Leaf, lanes: u16| {
            let lanes = if matches!(leaf, Leaf::Linear(..)) { 1 } else { lanes };
            let number = leaves.iter().position(|&it| it == n).unwrap_or(leaves.len());
            leaves.extend((number == leaves.len()).then_some(n));
            let address = b.offset(from, SPACING * number as i64);
            match forest.scratch.ty(n) {
                Type::I1 => {
                    let bytes = b.load(Type::I8.vector(lanes), address, Align::BYTE);
                    b.cmp_const(Cond::SLt, bytes, 0)
                }
                ty => b.load(ty.vector(lanes), address, Align::BYTE),
            }
        };
        let results = roots.iter().map(|root| match *root {
            Root::Vector(pack) => vectors.of(pack, &mut leaf),
            Root::Total(tree) => vectors.total(tree, &mut leaf),
        });
        let results: Values = results.collect();
        for (at, result) in (0..).zip(results) {
            let address = b.offset(to, SPACING * at);
            let result = if b.ty(result) == Type::I1 { b.resize(result, Type::I8) } else { result };
            b.store(address, result, Align::BYTE);
        }
        b.exit(Op::Return, &[]);
        let mut graph = b.finish();
        if lower_vectors(&mut graph, self.context).is_err() {
            return f32::INFINITY;
        }
        let leaf_of = |n: NodeId| match graph.op(n) {
            Op::Load(_) => Some(leaves[(offset(&graph, n) / SPACING) as usize]),
            _ => None,
        };
        let step = |n: NodeId| {
            if graph.is_pinned(n) {
                None
            } else {
                Some(lowered_cost(&graph, n, self.target).min(1))
            }
        };
        let steps = steps_from(&graph, |n| leaf_of(n).is_some_and(|it| self.is_phi(it)), step);
        let longest = steps.into_iter().flatten().max().unwrap_or(0);
        let is_carried = matches!(roots, [Root::Vector(_), ..]) && longest > 0;
        let waits = if is_carried { longest.saturating_sub(self.scalar_steps()) } else { 0 };
        let cost = self.varying_cost(&graph, |n| leaf_of(n).is_some_and(|it| self.is_splat(it)));
        (cost + WAITING * waits) as f32
    }

    /// The cost of a legalised graph's operators, but for those on splats alone, which have been paid
    /// for as leaves.
    fn varying_cost(&self, graph: &Graph, is_splat: impl Fn(NodeId) -> bool) -> u32 {
        let (mut is_uniform, mut cost) = (vec![false; graph.node_count()], 0);
        for n in graph.nodes() {
            if graph.is_pinned(n) {
                is_uniform[n.index()] = is_splat(n);
            } else if graph.inputs(n).iter().all(|it| is_uniform[it.index()]) {
                is_uniform[n.index()] = true;
            } else {
                cost += lowered_cost(graph, n, self.target);
            }
        }
        cost
    }

    /// The most operators on a path from a phi.
    fn scalar_steps(&self) -> u32 {
        let scratch = &self.forest.scratch;
        let step = |n: NodeId| Some(u32::from(scratch.op(n) != Op::Freeze));
        let steps = steps_from(scratch, |n| self.is_phi(n), step);
        self.packs().filter_map(|pack| steps[pack.expression.index()]).max().unwrap_or(0)
    }

    fn is_phi(&self, leaf: NodeId) -> bool {
        let leaf = self.forest.leaves.get(&leaf);
        matches!(leaf, Some(&Leaf::Packed(pack)) if matches!(self.forest.packs[pack].kind, Kind::Phi))
    }

    fn is_splat(&self, leaf: NodeId) -> bool {
        matches!(self.forest.leaves.get(&leaf), Some(Leaf::Linear(..)))
    }
}

/// For each node that follows from a start, the length of the longest path from one. No path goes through
/// a node that has no `step`.
fn steps_from(
    g: &Graph,
    is_start: impl Fn(NodeId) -> bool,
    step: impl Fn(NodeId) -> Option<u32>,
) -> Vec<Option<u32>> {
    let mut steps: Vec<Option<u32>> = vec![None; g.node_count()];
    for n in g.nodes() {
        let before = g.inputs(n).iter().filter_map(|it| *steps.get(it.index())?).max();
        steps[n.index()] =
            if is_start(n) { Some(0) } else { before.and_then(|it| Some(it + step(n)?)) };
    }
    steps
}

pub fn offset(g: &Graph, load: NodeId) -> i64 {
    g.split_address(g.input(load, 1)).1
}
