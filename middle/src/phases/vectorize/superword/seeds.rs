//! Finds the groups of scalars that trees of packs grow from. Most functions have none, and pay only
//! for this search.

use super::super::body::is_lane;
use super::super::carried::reduction_of;
use crate::analysis::alias::MemoryRange;
use crate::ir::*;
use smallvec::{SmallVec, smallvec};

/// The most pinned nodes that an access is moved past.
pub const MAX_DISTANCE: usize = 256;
const MAX_TERMS: usize = 128;
/// How far below a scalar a load is looked for, whose address gives the scalar its lane.
const MAX_DEPTH: u32 = 6;

#[derive(Clone)]
pub struct Seed {
    /// Each becomes one vector. Only a total has more than one.
    pub groups: SmallVec<[Values; 1]>,
    pub role: Role,
}

#[derive(Clone)]
pub enum Role {
    /// The stores, one for each lane.
    Stored(Values),
    /// The lanes are phis of a loop's header.
    Carried,
    /// The lanes and the `rest` are the terms of `total`, which the `partial` results lead up to.
    Summed { total: NodeId, partial: Values, rest: Values },
}

impl Seed {
    /// Whether it is more than a copy or a fill.
    pub fn computes(&self, g: &Graph) -> bool {
        let is_moved = |&n: &NodeId| matches!(g.op(n), Op::Load(_)) || g.is_constant(n);
        !matches!(self.role, Role::Stored(_)) || !self.groups[0].iter().all(is_moved)
    }

    /// The node whose source line stands for it.
    pub fn place(&self) -> NodeId {
        match &self.role {
            Role::Stored(stores) => stores[0],
            Role::Carried => self.groups[0][0],
            Role::Summed { total, .. } => *total,
        }
    }

    /// The same with half as many lanes, if those are still enough.
    pub fn halves(&self, g: &Graph) -> Vec<Seed> {
        let half = self.groups[0].len() / 2;
        let groups = self.groups.iter().flat_map(|group| group.chunks(half).map(Values::from));
        let alone = |group, role| Seed { groups: smallvec![group], role };
        match &self.role {
            _ if half < fewest_lanes(g.ty(self.groups[0][0])) => Vec::new(),
            Role::Stored(stores) => {
                let stores = stores.chunks(half).map(|stores| Role::Stored(stores.into()));
                groups.zip(stores).map(|(group, role)| alone(group, role)).collect()
            }
            Role::Carried => groups.map(|group| alone(group, Role::Carried)).collect(),
            role => vec![Seed { groups: groups.collect(), role: role.clone() }],
        }
    }
}

/// Floats are in vector registers anyway. Integers must repay their moves.
fn fewest_lanes(ty: Type) -> usize {
    if ty.is_float() { 2 } else { 4 }
}

/// Those of stores come first, since they dictate the order of their lanes.
pub fn find(g: &Graph, register_bytes: u32) -> Vec<Seed> {
    let mut finder = Finder { g, register_bytes, seeds: Vec::new() };
    g.blocks().for_each(|block| finder.stores(block));
    finder.totals();
    g.blocks().filter(|&block| g.is_loop_header(block)).for_each(|header| finder.phis(header));
    finder.seeds
}

/// The nodes of a block's body from one to another, both included.
pub fn between(g: &Graph, first: NodeId, last: NodeId) -> &[NodeId] {
    let body = g.body(g.block(first));
    &body[body.partition_point(|&n| n < first)..body.partition_point(|&n| n <= last)]
}

/// The first and the last of some accesses of one block.
pub fn extremes(accesses: &[NodeId]) -> (NodeId, NodeId) {
    accesses
        .iter()
        .fold((accesses[0], accesses[0]), |(first, last), &n| (first.min(n), last.max(n)))
}

struct Finder<'g> {
    g: &'g Graph,
    register_bytes: u32,
    seeds: Vec<Seed>,
}

/// A scalar or a store, with what it has in common with its neighbours and its place among them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    base: NodeId,
    size: u32,
    offset: i64,
    node: NodeId,
}

impl Member {
    fn is_just_before(&self, next: &Member) -> bool {
        (self.base, self.size) == (next.base, next.size)
            && self.offset.checked_add(self.size.into()) == Some(next.offset)
    }
}

impl Finder<'_> {
    /// Whether a register holds enough values of this type.
    fn suits(&self, ty: Type) -> bool {
        is_lane(ty, self.g.function.word)
            && fewest_lanes(ty) as u32 * ty.bytes() <= self.register_bytes
    }

    /// Cuts a run into pieces of a power of two that a register holds, the longest first.
    fn pieces<'r>(&self, mut run: &'r [Member], ty: Type) -> SmallVec<[&'r [Member]; 4]> {
        let mut pieces = SmallVec::new();
        while run.len() >= fewest_lanes(ty) {
            let most = (self.register_bytes / run[0].size).max(fewest_lanes(ty) as u32) as usize;
            pieces.extend(run.split_off(..most.min(1 << run.len().ilog2())));
        }
        pieces
    }

    fn stores(&mut self, block: BlockId) {
        let g = self.g;
        let mut members = SmallVec::<[Member; 16]>::new();
        for &n in g.body(block) {
            if matches!(g.op(n), Op::Store(_)) && self.suits(g.ty(g.input(n, 2))) {
                let (base, offset) = g.split_address(g.input(n, 1));
                members.push(Member { base, size: g.ty(g.input(n, 2)).bytes(), offset, node: n });
            }
        }
        if members.len() < 2 {
            return;
        }
        members.sort_unstable();
        let type_of = |member: &Member| g.ty(g.input(member.node, 2));
        for run in members.chunk_by(|a, b| a.is_just_before(b) && type_of(a) == type_of(b)) {
            for piece in self.pieces(run, type_of(&run[0])) {
                let stores: Values = piece.iter().map(|member| member.node).collect();
                let values = stores.iter().map(|&store| g.input(store, 2)).collect();
                self.add_stores(Seed { groups: smallvec![values], role: Role::Stored(stores) });
            }
        }
    }

    fn add_stores(&mut self, seed: Seed) {
        let (g, Role::Stored(stores)) = (self.g, &seed.role) else { unreachable!("it stores") };
        let values = &seed.groups[0];
        let alike = values.iter().filter(|&&n| is_alike(g, n, values[values.len() / 2])).count();
        if 2 * alike > values.len() && can_wait_for_last(g, stores) {
            self.seeds.push(seed);
        } else {
            seed.halves(g).into_iter().for_each(|half| self.add_stores(half));
        }
    }

    fn phis(&mut self, header: BlockId) {
        let g = self.g;
        let phis = g.phis(header).iter().copied().filter(|&phi| self.suits(g.ty(phi)));
        let phis: Values = phis.collect();
        let mut members = SmallVec::<[Member; 8]>::new();
        for &phi in phis.iter().filter(|_| phis.len() >= 2) {
            let next = g.input(phi, 1);
            let source = Some(next).filter(|&next| !g.is_pinned(next) || g.op(next) == Op::Phi);
            let source = source.and_then(|next| source_of(g, next, header, MAX_DEPTH));
            members.extend(source.map(|source| Member { node: phi, ..source }));
        }
        members.sort_unstable();
        let are_alike = |a: NodeId, b: NodeId| is_alike(g, g.input(a, 1), g.input(b, 1));
        for run in members.chunk_by(|a, b| a.is_just_before(b) && are_alike(a.node, b.node)) {
            for piece in self.pieces(run, g.ty(run[0].node)) {
                let phis = piece.iter().map(|member| member.node).collect();
                self.seeds.push(Seed { groups: smallvec![phis], role: Role::Carried });
            }
        }
    }

    /// From the end, so that a whole sum is met before its parts.
    fn totals(&mut self) {
        let g = self.g;
        let mut seen = rustc_hash::FxHashSet::default();
        for total in g.nodes().rev() {
            let op @ (Op::Add | Op::And | Op::Or | Op::Xor) = g.op(total) else { continue };
            let is_partial = |n: NodeId| {
                std::mem::discriminant(&g.op(n)) == std::mem::discriminant(&op)
                    && g.use_count(n) == 1
            };
            if !g.inputs(total).iter().any(|&n| is_partial(n)) || seen.contains(&total) {
                continue;
            }
            let (mut partial, mut terms): (Values, Values) = (smallvec![total], Values::new());
            let mut at = 0;
            while let Some(&sum) = partial.get(at) {
                for &n in g.inputs(sum) {
                    let goes_on = is_partial(n) && partial.len() < MAX_TERMS;
                    if goes_on { partial.push(n) } else { terms.push(n) }
                }
                at += 1;
            }
            let ty = g.ty(total);
            if terms.len() >= 4 && !ty.is_vector() && reduction_of(op, ty).is_some() {
                seen.extend(partial.iter().copied());
                self.add_total(total, partial, terms);
            }
        }
    }

    fn add_total(&mut self, total: NodeId, partial: Values, mut rest: Values) {
        let g = self.g;
        let members = rest.iter().filter_map(|&term| {
            Some(Member { node: term, ..source_of(g, term, BlockId::ENTRY, MAX_DEPTH)? })
        });
        let mut members: SmallVec<[Member; 16]> = members.collect();
        members.sort_unstable();
        let runs = members.chunk_by(|a, b| a.is_just_before(b) && is_alike(g, a.node, b.node));
        let pieces: Vec<_> = runs.flat_map(|run| self.pieces(run, g.ty(total))).collect();
        let Some(lanes) = pieces.iter().map(|piece| piece.len()).max() else { return };
        let longest = pieces.iter().filter(|piece| piece.len() == lanes);
        let groups: SmallVec<[Values; 1]> =
            longest.map(|piece| piece.iter().map(|member| member.node).collect()).collect();
        for lane in groups.iter().flatten() {
            rest.remove(rest.iter().position(|term| term == lane).expect("it is a term"));
        }
        self.seeds.push(Seed { groups, role: Role::Summed { total, partial, rest } });
    }
}

fn is_alike(g: &Graph, a: NodeId, b: NodeId) -> bool {
    g.ty(a) == g.ty(b) && std::mem::discriminant(&g.op(a)) == std::mem::discriminant(&g.op(b))
}

/// A load, in `from` or a later block, that `n` is computed from and nothing else is.
fn source_of(g: &Graph, n: NodeId, from: BlockId, depth: u32) -> Option<Member> {
    match g.op(n) {
        _ if g.block(n) < from => None,
        Op::Load(_) => {
            let (base, offset) = g.split_address(g.input(n, 1));
            Some(Member { base, size: g.ty(n).bytes(), offset, node: n })
        }
        Op::Phi if g.is_loop_header(g.block(n)) => None,
        op if depth == 0 || g.is_pinned(n) && op != Op::Phi || g.inputs(n).len() > 3 => None,
        // What all lanes share has many uses, and cannot tell them apart.
        _ => {
            let mut inputs: Values = g.inputs(n).into();
            inputs.sort_by_key(|&input| g.use_count(input));
            inputs.into_iter().find_map(|input| source_of(g, input, from, depth - 1))
        }
    }
}

/// Whether each store may be delayed until the last.
fn can_wait_for_last(g: &Graph, stores: &[NodeId]) -> bool {
    let (first, last) = extremes(stores);
    let span = between(g, first, last);
    span.len() <= MAX_DISTANCE
        && span.iter().all(|&n| g.always_continues(n))
        && stores.iter().all(|&store| {
            let place = MemoryRange::written_by(g, store).expect("a store");
            let mut later = between(g, store, last)[1..].iter();
            later.all(|&n| g.escapes().access(g, n, &place) == Access::None)
        })
}
