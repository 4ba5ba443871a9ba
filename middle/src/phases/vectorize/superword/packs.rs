//! Grows trees of *packs*: lists of scalars, each of which becomes one vector.

use super::super::body::{Leaf, is_lane};
use super::super::operators::{has_vector_form, lane_operator};
use super::seeds::{MAX_DISTANCE, Role, Seed, between, extremes};
use crate::analysis::alias::MemoryRange;
use crate::analysis::uses::Uses;
use crate::builder::{Builder, LaneBits};
use crate::ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

const MAX_DEPTH: u32 = 32;
const MAX_PACKS: usize = 1024;
/// Scalars that are computed this much less often than they are used are simply gathered.
const RARE: f32 = 0.25;

pub type PackId = usize;

pub struct Pack {
    pub lanes: Values,
    pub kind: Kind,
    /// What any one lane is, in the scratch graph.
    pub expression: NodeId,
    pub operands: SmallVec<[PackId; 3]>,
    /// The tree that it was made for.
    tree: usize,
}

pub enum Kind {
    /// Each lane has this operator, or else is passed through it unchanged.
    Operator(Op),
    /// Its operands are those for each predecessor.
    Phi,
    /// The lanes, in any order, are all of `count` neighbours, of which `lowest` is one.
    Load {
        lowest: NodeId,
        count: u16,
    },
    /// The lanes are the fields with these numbers of one integer.
    Fields {
        whole: NodeId,
        field: Type,
        numbers: LaneBits,
    },
    Constants(LaneBits),
    Splat,
    Gather,
}

pub struct Tree {
    pub seed: Seed,
    /// One for each of the seed's groups.
    pub roots: SmallVec<[PackId; 1]>,
    /// Trees that share a pack have the same number here.
    pub component: usize,
}

pub struct Forest<'g> {
    pub g: &'g Graph,
    pub uses: Uses,
    pub packs: Vec<Pack>,
    pub trees: Vec<Tree>,
    pub scratch: Builder<'static>,
    pub leaves: FxHashMap<NodeId, Leaf>,
    by_lanes: FxHashMap<Values, PackId>,
    /// The one pack that computes a scalar.
    owners: FxHashMap<NodeId, PackId>,
    /// Each store that a seed may delay, and the one that it waits for, in ascending order.
    delayed: Vec<(NodeId, NodeId)>,
    /// The earlier trees whose packs the current one uses.
    borrowed: Vec<usize>,
}

impl Pack {
    /// The last of its lanes to become available.
    pub fn latest(&self, g: &Graph) -> (BlockId, NodeId) {
        let block = self.lanes.iter().map(|&lane| g.block(lane)).max().expect("it has lanes");
        (block, extremes(&self.lanes).1)
    }

    /// The lanes that it computes, which need not be computed as scalars.
    pub fn computed(&self, g: &Graph) -> impl Iterator<Item = NodeId> {
        self.lanes.iter().copied().filter(move |&lane| match self.kind {
            Kind::Operator(op) => g.op(lane) == op || op == Op::Mul && g.op(lane) == Op::Shl,
            Kind::Phi => true,
            _ => false,
        })
    }
}

impl<'g> Forest<'g> {
    pub fn grow(g: &'g Graph, seeds: Vec<Seed>) -> Forest<'g> {
        let mut delayed = Vec::new();
        for seed in &seeds {
            if let Role::Stored(stores) = &seed.role {
                delayed.extend(stores.iter().map(|&store| (store, extremes(stores).1)));
            }
        }
        delayed.sort_unstable();
        let mut forest = Forest {
            g,
            uses: Uses::new(g),
            packs: Vec::new(),
            trees: Vec::new(),
            scratch: Builder::new(Function::new(Arc::default(), g.function.word)),
            leaves: FxHashMap::default(),
            by_lanes: FxHashMap::default(),
            owners: FxHashMap::default(),
            delayed,
            borrowed: Vec::new(),
        };
        seeds.into_iter().for_each(|seed| forest.plant(seed));
        forest
    }

    /// Keeps a tree that looks worth weighing, or else tries its halves.
    fn plant(&mut self, seed: Seed) {
        let (g, start) = (self.g, self.packs.len());
        let replaced = match &seed.role {
            Role::Stored(_) => &[][..],
            Role::Carried => &seed.groups[0],
            Role::Summed { partial, .. } => partial,
        };
        if start >= MAX_PACKS || replaced.iter().any(|n| self.owners.contains_key(n)) {
            return;
        }
        self.borrowed.clear();
        let heat = self.uses.frequency(seed.place());
        let roots: SmallVec<_> = seed.groups.iter().map(|it| self.pack(it, heat, 0)).collect();
        let lanes = seed.groups[0].len();
        let mut gain = if matches!(seed.role, Role::Carried) { 0.0 } else { heat };
        let mut gathers = false;
        for pack in &self.packs[start..] {
            let often = self.uses.frequency(pack.lanes[0]);
            match pack.kind {
                Kind::Operator(_) | Kind::Load { .. } | Kind::Fields { .. } => gain += often,
                Kind::Gather if g.ty(pack.lanes[0]) == Type::I1 => gain = f32::NEG_INFINITY,
                Kind::Gather => {
                    gain -= 1.5 * often;
                    gathers |= often >= RARE * heat;
                }
                Kind::Phi | Kind::Constants(_) | Kind::Splat => {}
            }
        }
        // Two short rows of a matrix have little in common.
        let is_too_wide = gathers && lanes as u32 * g.ty(seed.groups[0][0]).bytes() > 16;
        if gain <= 0.0 || is_too_wide {
            self.forget_from(start);
            return seed.halves(g).into_iter().for_each(|half| self.plant(half));
        }
        let component = self.trees.len();
        let joined: Vec<_> = self.borrowed.iter().map(|&it| self.trees[it].component).collect();
        let trees = self.trees.iter_mut().filter(|tree| joined.contains(&tree.component));
        trees.for_each(|tree| tree.component = component);
        self.trees.push(Tree { seed, roots, component });
    }

    fn forget_from(&mut self, start: PackId) {
        for pack in self.packs.drain(start..) {
            if !matches!(pack.kind, Kind::Constants(_)) {
                self.by_lanes.remove(&pack.lanes);
            }
            pack.computed(self.g).for_each(|lane| _ = self.owners.remove(&lane));
        }
        self.leaves.retain(|_, leaf| !matches!(*leaf, Leaf::Packed(pack) if pack >= start));
    }

    /// Whether a pack is the one that computes this scalar.
    pub fn owns(&self, pack: PackId, lane: NodeId) -> bool {
        self.owners.get(&lane) == Some(&pack)
    }

    /// The packs that some trees are made of, in ascending order.
    pub fn packs_of<'t>(&self, trees: impl Iterator<Item = &'t Tree>) -> Vec<PackId> {
        let mut pending: Vec<PackId> = trees.flat_map(|tree| tree.roots.clone()).collect();
        let mut found = std::collections::BTreeSet::new();
        while let Some(pack) = pending.pop() {
            if found.insert(pack) {
                pending.extend(&self.packs[pack].operands);
            }
        }
        found.into_iter().collect()
    }

    /// `heat` is how often its user runs.
    fn pack(&mut self, lanes: &[NodeId], heat: f32, depth: u32) -> PackId {
        if let Some(&known) = self.by_lanes.get(lanes) {
            let pack = &self.packs[known];
            if pack.tree < self.trees.len() && matches!(pack.kind, Kind::Operator(_) | Kind::Phi) {
                self.borrowed.push(pack.tree);
            }
            return known;
        }
        let (g, first) = (self.g, lanes[0]);
        let ty = g.ty(first);
        if lanes.iter().all(|&lane| matches!(g.op(lane), Op::Const(_) | Op::Undef)) {
            return self.constants(lanes, ty, lanes.iter().map(|&lane| g.as_const(lane)).collect());
        }
        // The extension of a scalar shows how few bits it has.
        let is_uniform = lanes.iter().all(|&lane| lane == first);
        let leaf = match is_uniform {
            true if matches!(g.op(first), Op::ZExt | Op::SExt) && ty != Type::I1 => {
                let operand =
                    self.pack(&Values::from_elem(g.input(first, 0), lanes.len()), heat, 0);
                let narrow = self.packs[operand].expression;
                let expression = self.scratch.node(g.op(first), ty, &[narrow]);
                return self.add(lanes, Kind::Splat, expression, &[operand]);
            }
            true => Some(Kind::Splat),
            false => self.as_loads(lanes).or_else(|| as_fields(g, lanes)),
        };
        let is_free = |(at, lane): (usize, &NodeId)| {
            !self.owners.contains_key(lane) && !lanes[..at].contains(lane)
        };
        let often = self.uses.frequency(first);
        let may_compute = leaf.is_none()
            && depth < MAX_DEPTH
            && self.packs.len() < MAX_PACKS
            && often >= RARE * heat
            && lanes.iter().enumerate().all(is_free);
        let is_phi = |&lane: &NodeId| g.op(lane) == Op::Phi && g.block(lane) == g.block(first);
        if may_compute && ty != Type::I1 && lanes.iter().all(is_phi) && g.inputs(first).len() <= 8 {
            let pack = self.add_leaf(lanes, Kind::Phi, ty);
            for (at, from) in g.predecessors(g.block(first)).enumerate() {
                let inputs: Values = lanes.iter().map(|&phi| g.input(phi, at)).collect();
                let operand = self.pack(&inputs, g.frequencies().of(from), depth + 1);
                self.packs[pack].operands.push(operand);
            }
            return pack;
        }
        let computed = may_compute.then(|| self.operator(lanes, often, depth + 1)).flatten();
        computed.unwrap_or_else(|| self.add_leaf(lanes, leaf.unwrap_or(Kind::Gather), ty))
    }

    fn add(&mut self, lanes: &[NodeId], kind: Kind, value: NodeId, operands: &[PackId]) -> PackId {
        let (id, tree) = (self.packs.len(), self.trees.len());
        let pack =
            Pack { lanes: lanes.into(), kind, expression: value, operands: operands.into(), tree };
        if !matches!(pack.kind, Kind::Constants(_)) {
            self.by_lanes.insert(lanes.into(), id);
        }
        self.owners.extend(pack.computed(self.g).map(|lane| (lane, id)));
        self.packs.push(pack);
        id
    }

    fn add_leaf(&mut self, lanes: &[NodeId], kind: Kind, ty: Type) -> PackId {
        let (held, leaf) = match kind {
            Kind::Splat => (ty, Leaf::Linear(lanes[0], 0)),
            Kind::Fields { field, .. } => (field, Leaf::Packed(self.packs.len())),
            _ => (ty, Leaf::Packed(self.packs.len())),
        };
        let opaque = self.scratch.opaque(held);
        self.leaves.insert(opaque, leaf);
        let expression = if held == ty { opaque } else { self.scratch.resize(opaque, ty) };
        self.add(lanes, kind, expression, &[])
    }

    /// `lanes` only say how many there are.
    fn constants(&mut self, lanes: &[NodeId], ty: Type, bits: LaneBits) -> PackId {
        let mut defined = bits.iter().flatten();
        let first = defined.next().copied().unwrap_or(0);
        if defined.any(|&other| other != first) {
            return self.add_leaf(lanes, Kind::Constants(bits), ty);
        }
        let expression = self.scratch.constant(ty, first);
        self.add(lanes, Kind::Constants(bits), expression, &[])
    }

    fn operator(&mut self, lanes: &[NodeId], heat: f32, depth: u32) -> Option<PackId> {
        let g = self.g;
        let count = |op: Op| lanes.iter().filter(|&&lane| g.op(lane) == op).count();
        let model = *lanes.iter().filter(|&&n| !g.is_pinned(n)).max_by_key(|&&n| count(g.op(n)))?;
        let (op, ty, word) = (g.op(model), g.ty(model), g.function.word);
        let suits = |&n: &NodeId| is_lane(g.ty(n), word);
        if op == Op::Offset || !has_vector_form(op) || !g.inputs(model).iter().all(suits) {
            return None;
        }
        let types = |n: NodeId| g.inputs(n).iter().map(|&input| g.ty(input));
        let is_like_model =
            |&n: &NodeId| g.op(n) == op && !g.is_pinned(n) && types(n).eq(types(model));
        let (columns, constants) = match lanes.iter().all(is_like_model) {
            true => (columns(g, lanes), None),
            false => {
                let (operands, constants): (Values, LaneBits) = (2 * count(op) >= lanes.len())
                    .then(|| lanes.iter().map(|&lane| as_with_constant(g, lane, op)))?
                    .collect::<Option<_>>()?;
                (smallvec::smallvec![operands], Some(constants))
            }
        };
        // A division's own vector form is a product.
        let divisor = columns.get(1).filter(|it| it.iter().all(|&n| n == it[0]));
        if op.is_division() && divisor.and_then(|it| g.as_signed_const(it[0])) <= Some(0) {
            return None;
        }
        // It is listed first, since a phi among its operands may lead back to it.
        let pack = self.add(lanes, Kind::Operator(op), NodeId::NONE, &[]);
        let mut operands: SmallVec<[PackId; 3]> =
            columns.iter().map(|column| self.pack(column, heat, depth)).collect();
        operands.extend(constants.map(|bits| self.constants(lanes, ty, bits)));
        self.packs[pack].operands = operands;
        self.express(pack);
        Some(pack)
    }

    /// Gives an expression to an operator and to those that have waited for it. One whose operand
    /// is still being grown, further up, gets its own when that does.
    fn express(&mut self, from: PackId) {
        let mut progress = true;
        while std::mem::take(&mut progress) {
            for id in (from..self.packs.len()).rev() {
                let pack = &self.packs[id];
                let Kind::Operator(op) = pack.kind else { continue };
                if pack.expression != NodeId::NONE || pack.operands.is_empty() {
                    continue;
                }
                let mut inputs: Values =
                    pack.operands.iter().map(|&it| self.packs[it].expression).collect();
                if !inputs.contains(&NodeId::NONE) {
                    // Even `+ 0` and `* 1` carry poison into the bytes above it.
                    let is_padded = pack.lanes.iter().any(|&lane| self.g.op(lane) != op);
                    if is_padded && matches!(op, Op::Add | Op::Mul) {
                        inputs[0] = self.scratch.freeze(inputs[0]);
                    }
                    let ty = self.g.ty(pack.lanes[0]);
                    self.packs[id].expression = lane_operator(&mut self.scratch, op, ty, &inputs)
                        .expect("only divisions are refused");
                    progress = true;
                }
            }
        }
    }

    fn as_loads(&self, lanes: &[NodeId]) -> Option<Kind> {
        let g = self.g;
        let (block, ty) = (g.block(lanes[0]), g.ty(lanes[0]));
        let is_here = |&n: &NodeId| matches!(g.op(n), Op::Load(_)) && g.block(n) == block;
        let place = |n: NodeId| MemoryRange::read_by(g, n).expect("a load");
        let mut sorted: Values = lanes.iter().all(is_here).then(|| lanes.into())?;
        sorted.sort_unstable_by_key(|&n| (place(n).offset, n));
        sorted.dedup();
        let follows = |pair: &[NodeId]| {
            let [a, b] = [place(pair[0]), place(pair[1])];
            a.base == b.base && a.offset.checked_add(ty.bytes().into()) == Some(b.offset)
        };
        let (first, last) = extremes(lanes);
        let span = between(g, first, last);
        let is_unchanged = |&load: &NodeId| {
            let mut earlier = between(g, first, load).iter();
            earlier.all(|&n| g.escapes().access(g, n, &place(load)) != Access::Write)
        };
        let all = MemoryRange {
            size: Some(sorted.len() as u64 * u64::from(ty.bytes())),
            ..place(sorted[0])
        };
        let before = &self.delayed[..self.delayed.partition_point(|it| it.0 < first)];
        let mut pending = before.iter().rev().take(MAX_DISTANCE).filter(|it| it.1 > first);
        (sorted.len().is_power_of_two()
            && sorted.windows(2).all(follows)
            && span.len() <= MAX_DISTANCE
            && span.iter().all(|&n| g.always_continues(n))
            && sorted.iter().all(is_unchanged)
            && pending.all(|it| g.escapes().access(g, it.0, &all) == Access::None))
        .then_some(Kind::Load { lowest: sorted[0], count: sorted.len() as u16 })
    }
}

/// The lanes of each operand. Those of a commutative operator are swapped to match the lane before.
fn columns(g: &Graph, lanes: &[NodeId]) -> SmallVec<[Values; 3]> {
    let mut columns: SmallVec<[Values; 3]> =
        g.inputs(lanes[0]).iter().map(|&input| smallvec::smallvec![input]).collect();
    for (before, &lane) in lanes[1..].iter().enumerate() {
        let mut inputs: Values = g.inputs(lane).into();
        if g.op(lane).is_commutative() {
            let fit = |a, b| {
                likeness(g, columns[0][before], a, 2) + likeness(g, columns[1][before], b, 2)
            };
            if fit(inputs[1], inputs[0]) > fit(inputs[0], inputs[1]) {
                inputs.swap(0, 1);
            }
        }
        columns.iter_mut().zip(inputs).for_each(|(column, input)| column.push(input));
    }
    columns
}

/// How well `b` would suit the lane after `a`, looking so many operators ahead.
fn likeness(g: &Graph, a: NodeId, b: NodeId, depth: u32) -> u32 {
    match (g.op(a), g.op(b)) {
        _ if a == b => 4,
        (Op::Const(_), Op::Const(_)) => 4,
        (Op::Load(_), Op::Load(_)) => {
            let [x, y] = [a, b].map(|load| g.split_address(g.input(load, 1)));
            let follows = x.1.wrapping_add(g.ty(a).bytes().into()) == y.1;
            if x.0 != y.0 {
                1
            } else if follows {
                5
            } else {
                2
            }
        }
        (x, y) if x != y => 0,
        _ if depth == 0 || g.is_pinned(a) || g.inputs(a).len() > 3 => 2,
        _ => {
            let best =
                |&x: &NodeId| g.inputs(b).iter().map(|&y| likeness(g, x, y, depth - 1)).max();
            2 + g.inputs(a).iter().filter_map(best).sum::<u32>() / g.inputs(a).len().max(1) as u32
        }
    }
}

/// An integer as `op(x, constant)`, if need be with a constant that changes nothing.
fn as_with_constant(g: &Graph, n: NodeId, op: Op) -> Option<(NodeId, Option<u64>)> {
    let neutral = match op {
        Op::Add | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::RotateLeft => 0,
        Op::Mul => 1,
        Op::And => g.ty(n).mask(),
        _ => return None,
    };
    let (x, bits) = match g.op(n) {
        own if own == op => g.as_op_const(n, op)?,
        Op::Shl if op == Op::Mul => {
            let (x, by) = g.as_op_const(n, Op::Shl).filter(|it| it.1 < g.ty(n).bits().into())?;
            (x, 1 << by)
        }
        _ => (n, neutral),
    };
    Some((x, Some(bits)))
}

/// Matches lanes that are bytes or pairs of bytes of one integer, extended with zeros.
fn as_fields(g: &Graph, lanes: &[NodeId]) -> Option<Kind> {
    // The integer, how far up in it the field starts, and its bits.
    let field_of = |mut n: NodeId| {
        let (mut start, mut bits) = (0, g.ty(n).bits());
        for _ in 0..4 {
            match (g.op(n), g.as_op_const(n, Op::And), g.as_op_const(n, Op::LShr)) {
                (Op::Trunc | Op::ZExt, ..) => n = g.input(n, 0),
                (_, Some((x, mask)), _) if mask.checked_add(1)?.is_power_of_two() => {
                    (n, bits) = (x, bits.min(mask.count_ones().checked_sub(start)?));
                }
                (_, _, Some((x, by @ ..64))) => (n, start) = (x, start + by as u32),
                _ => break,
            }
            bits = bits.min(g.ty(n).bits().checked_sub(start)?);
        }
        Some((n, start, bits))
    };
    let (whole, _, bits) = g.ty(lanes[0]).is_int().then(|| field_of(lanes[0]))??;
    let field = Type::int(bits).filter(|_| (8..g.ty(whole).bits()).contains(&bits))?;
    let number = |&lane: &NodeId| {
        let (of, start, size) = field_of(lane)?;
        (of == whole && size == bits && start % bits == 0).then_some(Some((start / bits).into()))
    };
    Some(Kind::Fields { whole, field, numbers: lanes.iter().map(number).collect::<Option<_>>()? })
}
