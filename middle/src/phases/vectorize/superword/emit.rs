//! Builds the vectors of the trees that are kept.

use super::super::body::Leaf;
use super::super::carried::{Term, Total, reduction_of};
use super::super::ranges::Ranges;
use super::super::sums::{Gatherer, accumulator_type, for_any_order, shuffle};
use super::super::widen::Widener;
use super::cost::offset;
use super::packs::{Forest, Kind, PackId, Tree};
use super::seeds::{Role, between, extremes};
use crate::builder::Builder;
use crate::ir::*;
use crate::legalize::vectors::VectorTarget;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};

/// Makes the operators of packs.
pub struct Vectors<'a, 'p> {
    pub forest: &'a Forest<'a>,
    pub ranges: &'a Ranges,
    pub target: &'static dyn VectorTarget,
    pub b: &'a mut Builder<'p>,
}

/// Gives the vector, of so many lanes, that a leaf of the scratch graph stands for.
pub trait Leaves: FnMut(&mut Builder, NodeId, Leaf, u16) -> NodeId {}
impl<F: FnMut(&mut Builder, NodeId, Leaf, u16) -> NodeId> Leaves for F {}

impl<'p> Vectors<'_, 'p> {
    fn widener(&mut self, pack: PackId, leaves: &mut impl Leaves) -> Widener<'_, 'p> {
        let (forest, lanes) = (self.forest, self.forest.packs[pack].lanes.len() as u16);
        let mut w =
            Widener::new(self.b, &forest.scratch, &forest.leaves, self.ranges, self.target, lanes);
        for (n, leaf) in leaves_of(forest, pack) {
            let vector = leaves(w.b, n, leaf, lanes);
            w.leaves.insert(n, vector);
        }
        w
    }

    pub fn of(&mut self, pack: PackId, leaves: &mut impl Leaves) -> NodeId {
        let expression = self.forest.packs[pack].expression;
        self.widener(pack, leaves).whole(expression)
    }

    /// The total of the terms that are in a tree's packs.
    pub fn total(&mut self, tree: &Tree, leaves: &mut impl Leaves) -> NodeId {
        let (g, target) = (self.forest.g, self.target);
        let (op, scalar) = (g.op(tree.seed.place()), g.ty(tree.seed.place()));
        let reduction = reduction_of(op, scalar).expect("its seed was found by that");
        let mut total = Total { op, reduction, terms: Vec::new() };
        let bytes = tree.seed.groups[0].len() as u32 * scalar.bytes();
        let ty =
            accumulator_type(scalar, bytes.clamp(16, target.preferred_bytes(g.function.features)));
        let mut lanes = self.b.constant(ty, total.neutral(ty.lane()));
        for &root in &tree.roots {
            let value = self.forest.packs[root].expression;
            total.terms =
                vec![Term { value, is_subtracted: false, conditions: Default::default() }];
            let w = &mut self.widener(root, leaves);
            lanes = Gatherer { w, total: &total, ty }.gather(lanes);
        }
        total.reduced(self.b, scalar, lanes)
    }
}

/// The leaves of a pack's expression.
fn leaves_of(forest: &Forest, pack: PackId) -> Vec<(NodeId, Leaf)> {
    let (mut pending, mut seen) = (vec![forest.packs[pack].expression], FxHashSet::default());
    let mut leaves = Vec::new();
    while let Some(n) = pending.pop() {
        if seen.insert(n) {
            leaves.extend(forest.leaves.get(&n).map(|&leaf| (n, leaf)));
            pending.extend(forest.scratch.inputs(n));
        }
    }
    leaves
}

/// What gives floating scalars their new values.
#[derive(Clone, Copy)]
enum Supply<'a> {
    Lanes(PackId),
    Total(&'a Tree),
}

struct Emitter<'a> {
    forest: &'a Forest<'a>,
    ranges: &'a Ranges,
    target: &'static dyn VectorTarget,
    /// The vectors of the loads and phis so far.
    pinned: FxHashMap<PackId, NodeId>,
    /// By the first of their lanes.
    loads: FxHashMap<NodeId, Vec<PackId>>,
    phis: FxHashMap<BlockId, Vec<PackId>>,
    stores: FxHashMap<NodeId, &'a Tree>,
    /// Each with the node that it must follow, in descending order.
    supplies: FxHashMap<BlockId, Vec<(NodeId, Supply<'a>)>>,
}

pub fn rebuilt(
    forest: &Forest,
    ranges: &Ranges,
    target: &'static dyn VectorTarget,
    context: &Context,
) -> Graph {
    let g = forest.g;
    let prepare = |copier: &mut Copier| {
        let (pinned, loads, phis, stores, supplies) = Default::default();
        let mut it = Emitter { forest, ranges, target, pinned, loads, phis, stores, supplies };
        for id in forest.packs_of(forest.trees.iter()) {
            let pack = &forest.packs[id];
            let (block, last) = pack.latest(g);
            match pack.kind {
                Kind::Load { .. } => it.loads.entry(extremes(&pack.lanes).0).or_default().push(id),
                Kind::Phi => it.phis.entry(block).or_default().push(id),
                Kind::Operator(_) => {
                    extracted(forest, id).for_each(|(_, lane)| copier.withhold(lane));
                    it.supplies.entry(block).or_default().push((last, Supply::Lanes(id)));
                }
                _ => {}
            }
        }
        for tree in &forest.trees {
            match tree.seed.role {
                Role::Stored(ref stores) => it.stores.extend(stores.iter().map(|&n| (n, tree))),
                Role::Summed { total, .. } => {
                    copier.withhold(total);
                    let supplies = it.supplies.entry(g.block(total)).or_default();
                    supplies.push((total, Supply::Total(tree)));
                }
                Role::Carried => {}
            }
        }
        it.supplies.values_mut().for_each(|all| all.sort_by_key(|it| std::cmp::Reverse(it.0)));
        it
    };
    rebuild(g, context, prepare).0
}

/// The lanes whose uses the pack's vector dominates. A use that comes too soon computes its scalar.
fn extracted<'f>(forest: &'f Forest, id: PackId) -> impl Iterator<Item = (usize, NodeId)> + 'f {
    let (pack, g) = (&forest.packs[id], forest.g);
    let lanes = pack.lanes.iter().copied().enumerate();
    lanes.filter(move |&(_, lane)| forest.owns(id, lane) && g.block(lane) == pack.latest(g).0)
}

impl Emitter<'_> {
    /// Calls `make` with what builds vectors from the leaves of these packs, as they are here.
    fn with_leaves(
        &self,
        copier: &mut Copier,
        packs: &[PackId],
        make: impl FnOnce(&mut Vectors, &mut dyn Leaves) -> NodeId,
    ) -> NodeId {
        let Emitter { forest, ranges, target, .. } = *self;
        let leaves = packs.iter().flat_map(|&pack| leaves_of(forest, pack));
        let made: FxHashMap<_, _> =
            leaves.map(|(n, leaf)| (n, self.leaf(copier, n, leaf))).collect();
        make(&mut Vectors { forest, ranges, target, b: copier.b }, &mut |_, n, _, _| made[&n])
    }

    fn vector(&self, copier: &mut Copier, pack: PackId) -> NodeId {
        self.with_leaves(copier, &[pack], |vectors, mut leaves| vectors.of(pack, &mut leaves))
    }

    fn leaf(&self, copier: &mut Copier, n: NodeId, leaf: Leaf) -> NodeId {
        let (id, pack) = match leaf {
            Leaf::Linear(scalar, _) => return copier.value(scalar),
            Leaf::Packed(id) => (id, &self.forest.packs[id]),
            Leaf::Loaded { .. } | Leaf::Carried(_) => unreachable!("only loops have these"),
        };
        let ty = self.forest.scratch.ty(n).vector(pack.lanes.len() as u16);
        match &pack.kind {
            Kind::Constants(bits) => copier.b.constant_lanes(ty, bits),
            Kind::Fields { whole, field, numbers } => {
                let (whole, b) = (copier.value(*whole), &mut *copier.b);
                let fields = b.bitcast(whole, field.filling(b.ty(whole).bytes()));
                let number = |lane: u64| numbers[lane as usize].expect("each lane has one");
                shuffle(b, [fields; 2], ty.lanes(), number)
            }
            Kind::Gather => {
                let scalars = copier.values(&pack.lanes);
                copier.b.node(Op::Vector, ty, &scalars)
            }
            _ => self.pinned[&id],
        }
    }

    fn load(&mut self, copier: &mut Copier, id: PackId) {
        let (g, pack) = (copier.old, &self.forest.packs[id]);
        let (Kind::Load { lowest, count }, first) = (&pack.kind, extremes(&pack.lanes).0) else {
            unreachable!("it loads")
        };
        let (ty, Op::Load(align)) = (g.ty(first), g.op(*lowest)) else { unreachable!("a load") };
        let base = copier.value(g.split_address(g.input(first, 1)).0);
        let b = &mut *copier.b;
        let address = b.offset(base, offset(g, *lowest));
        let all = b.load(ty.vector(*count), address, align);
        let distance = |lane: u64| offset(g, pack.lanes[lane as usize]) - offset(g, *lowest);
        let number = |lane| distance(lane) as u64 / u64::from(ty.bytes());
        self.pinned.insert(id, shuffle(b, [all; 2], pack.lanes.len() as u16, number));
    }

    fn store(&self, copier: &mut Copier, tree: &Tree, stores: &[NodeId]) {
        let (g, (first, last)) = (copier.old, extremes(stores));
        let Op::Store(align) = g.op(stores[0]) else { unreachable!("a store") };
        let (address, value) =
            (copier.value(g.input(stores[0], 1)), self.vector(copier, tree.roots[0]));
        copier.b.store(address, value, align);
        // The states in between lack the delayed stores, so no later load may name them.
        let effects = between(g, first, last).iter().filter(|&&n| g.ty(n) == Type::MEMORY);
        effects.for_each(|&effect| copier.skip_effect(effect));
    }

    /// Gives their values to the floating scalars of a block that precede `end`.
    fn supply(&mut self, copier: &mut Copier, block: BlockId, end: NodeId) {
        let g = copier.old;
        while let Some((_, supply)) =
            self.supplies.get_mut(&block).and_then(|all| all.pop_if(|it| it.0 < end))
        {
            let location = copier.b.current_location();
            match supply {
                Supply::Lanes(pack) => {
                    copier.locate(self.forest.packs[pack].lanes[0]);
                    let vector = self.vector(copier, pack);
                    for (at, lane) in extracted(self.forest, pack) {
                        let scalar = copier.b.extract(vector, at);
                        copier.supply(lane, scalar);
                    }
                }
                Supply::Total(tree) => {
                    let Role::Summed { total, rest, .. } = &tree.seed.role else {
                        unreachable!("it sums")
                    };
                    copier.locate(*total);
                    let packed = self.with_leaves(copier, &tree.roots, |vectors, mut leaves| {
                        vectors.total(tree, &mut leaves)
                    });
                    let (op, rest) = (g.op(*total), copier.values(rest));
                    let add = |sum, term| {
                        let term = for_any_order(copier.b, op, term);
                        copier.b.binary(op, sum, term)
                    };
                    let sum = rest.into_iter().fold(packed, add);
                    copier.supply(*total, sum);
                }
            }
            copier.b.set_location(location);
        }
    }

    /// Where each lane of a pack of phis stands among its block's values.
    fn positions(&self, pack: PackId) -> impl Iterator<Item = usize> {
        let g = self.forest.g;
        self.forest.packs[pack].lanes.iter().map(move |&lane| {
            let mut values = g.phis(g.block(lane)).iter().filter(|&&phi| g.ty(phi).is_value());
            values.position(|&phi| phi == lane).expect("it is among them")
        })
    }
}

impl Rewrite for Emitter<'_> {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        self.supply(copier, copier.old.block(n), n);
        for pack in self.loads.remove(&n).unwrap_or_default() {
            self.load(copier, pack);
        }
        match self.stores.get(&n).map(|tree| (tree, &tree.seed.role)) {
            Some((tree, Role::Stored(stores))) if extremes(stores).1 == n => {
                self.store(copier, tree, stores)
            }
            Some(_) => {}
            None => copier.copy_node(n),
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        self.supply(copier, block, NodeId::NONE);
        copier.copy_terminator(block, self);
    }

    /// Each pack of phis is one more phi. The scalar ones are left without a use.
    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let mut arguments: Values = arguments.into();
        for &pack in self.phis.get(&to).into_iter().flatten() {
            let at = copier.old.predecessors(to).position(|it| it == from).expect("an edge");
            arguments.push(self.vector(copier, self.forest.packs[pack].operands[at]));
        }
        copier.jump(to, &arguments);
    }

    fn arrive(&mut self, copier: &mut Copier, block: BlockId, mut arguments: Values) -> Values {
        for &pack in self.phis.get(&block).into_iter().flatten().rev() {
            let vector = arguments.pop().expect("one for each pack");
            self.pinned.insert(pack, vector);
            for (lane, at) in self.positions(pack).enumerate() {
                arguments[at] = copier.b.extract(vector, lane);
            }
        }
        arguments
    }
}
