//! Operations on whole registers, and what a target contributes to them.

use crate::builder::Builder;
use crate::ir::*;

/// A lane of a shuffle: an index into its two inputs, or `None` if any value will do.
pub type Pick = Option<u8>;

/// How lanes are best extended, where the result takes several registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    /// From either half of a register.
    OfHalves,
    /// By an instruction that loads just the lanes that it needs.
    FromMemory,
    /// By interleaving with zeros or signs, which doubles their width each time.
    Interleaved,
}

/// Builds vector operations from `Vendor` nodes. A register has 16 bytes or a power of two above.
pub trait VectorTarget: Sync {
    /// One or a few instructions for a node of [`Lowering::old`] together with some of its inputs.
    fn combine(&self, l: &mut Lowering, node: NodeId) -> Option<NodeId>;

    /// An operation as [`Lowering::node`] describes it, or `None` to have it expanded.
    ///
    /// On 16 bytes, these cannot be declined: `Vector`, `Insert`, `Extract`, `MaskToBits`, `And`,
    /// `Or`, `Xor`, `Add`, `Sub`, and shifts by one amount of lanes of 16 bits or more, `AShr` apart.
    fn lower(&self, l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId>;

    /// A shuffle whose inputs and result have one type.
    fn shuffle(&self, l: &mut Lowering, a: NodeId, b: NodeId, picks: &[Pick]) -> Option<NodeId>;

    /// The low bytes of `x` as a vector of another size. Any further bytes are undefined.
    fn resize(&self, l: &mut Lowering, x: NodeId, ty: Type) -> NodeId;

    /// This and [`Self::concat`] are only for targets with registers of more than 16 bytes.
    fn high_half(&self, _: &mut Lowering, _x: NodeId) -> NodeId {
        unreachable!("no register has halves that are registers")
    }

    fn concat(&self, _: &mut Lowering, _low: NodeId, _high: NodeId) -> NodeId {
        unreachable!("no register holds two others")
    }

    fn extension(&self, _features: Features) -> Extension {
        Extension::OfHalves
    }

    /// For the front end: loads the lanes that `mask` enables, if that needs no access for each.
    fn masked_load(
        &self,
        _: &mut Builder,
        _address: NodeId,
        _mask: NodeId,
        _others: NodeId,
    ) -> Option<NodeId> {
        None
    }

    /// As [`Self::masked_load`]. Returns whether it has stored.
    fn masked_store(
        &self,
        _: &mut Builder,
        _address: NodeId,
        _mask: NodeId,
        _value: NodeId,
    ) -> bool {
        false
    }

    /// For the front end: converts a vector of `F16` to `F32`, if that needs no helper.
    fn widen_halves(&self, _: &mut Builder, _halves: NodeId) -> Option<NodeId> {
        None
    }

    /// For the vectoriser: the size of the registers that loops should use.
    fn preferred_bytes(&self, _features: Features) -> u32 {
        16
    }

    /// For the vectoriser: the size of the aligned blocks of memory that can be read as a whole if one
    /// of their bytes can. With it, the target must select `Peek`.
    fn page_bytes(&self) -> Option<u32> {
        None
    }

    /// For the vectoriser.
    fn register_count(&self) -> usize {
        32
    }

    /// For the vectoriser: these features with those of wider vectors, if most CPUs have them and the
    /// user has not ruled them out.
    fn wider_features(&self, _features: Features) -> Option<Features> {
        None
    }

    /// For the vectoriser: the time that a `Vendor` node takes, in that of a simple instruction.
    fn cost(&self, _id: u16) -> u32 {
        1
    }

    /// For the vectoriser: a vector loop must take at most this share of the time of what it replaces.
    fn worthwhile_share(&self, _features: Features) -> f32 {
        0.8
    }

    /// For the vectoriser: 64-bit lanes, each with the sum of the distances between its bytes in two
    /// registers, if one instruction does that.
    fn sum_distances(&self, _: &mut Builder, _bytes: [NodeId; 2]) -> Option<NodeId> {
        None
    }

    /// For the vectoriser: 32-bit lanes, each with the sum of the two products of its signed halves
    /// in two registers, if few instructions do that.
    fn multiply_pairs(&self, _: &mut Builder, _a: NodeId, _b: NodeId) -> Option<NodeId> {
        None
    }

    /// For the vectoriser: one register with the signed lanes of two, each clamped to a signed or an
    /// unsigned lane of half the width, if that is no slower than truncating them.
    fn pack_saturated(&self, _: &mut Builder, _: [NodeId; 2], _is_signed: bool) -> Option<NodeId> {
        None
    }

    /// Whether the `VendorEffect` of this number is to be replaced by [`Self::expand_effect`].
    fn expands_effect(&self, id: u16) -> bool;

    /// Builds what does the work of an effect, and returns its results.
    fn expand_effect(&self, l: &mut Lowering, id: u16, arguments: &[NodeId]) -> Values;
}

/// Makes operations on registers, each of which is lowered as it is made.
pub struct Lowering<'a, 'p> {
    pub b: &'a mut Builder<'p>,
    /// The graph that is being lowered.
    pub old: &'a Graph,
    pub(super) copies: &'a [NodeId],
    pub(super) target: &'static dyn VectorTarget,
}

/// The new graph so far.
impl std::ops::Deref for Lowering<'_, '_> {
    type Target = Graph;
    fn deref(&self) -> &Graph {
        self.b
    }
}

impl Lowering<'_, '_> {
    /// What an old scalar, or an old vector that fills one register, has become.
    pub fn copy_of(&self, old: NodeId) -> NodeId {
        self.copies[old.index()]
    }

    /// An operation on registers. It differs from the same one in a graph as follows:
    ///
    /// - A mask has integer lanes of all ones or zeros, as wide as those that it belongs to.
    /// - `MaskToBits` reads the sign of each lane.
    /// - A conversion takes or yields the low lanes, if input and result differ in their number.
    /// - The index of `Extract` and `Insert` is constant, and `Shuffle` is [`Self::shuffle`].
    pub fn node(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let is_list = matches!(op, Op::Vector | Op::Splat);
        if is_list && inputs.iter().all(|&n| matches!(self.op(n), Op::Const(_) | Op::Undef)) {
            return self.b.node(op, ty, inputs);
        }
        if let Some(folded) = self.b.fold_lanes(op, ty, inputs) {
            return folded;
        }
        let target = self.target;
        target.lower(self, op, ty, inputs).unwrap_or_else(|| self.expand(op, ty, inputs))
    }

    pub fn binary(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.node(op, self.ty(a), &[a, b])
    }

    pub fn binary_const(&mut self, op: Op, a: NodeId, bits: u64) -> NodeId {
        let b = self.like(a, bits);
        self.binary(op, a, b)
    }

    /// A constant with the type of `x` and these bits in every lane.
    pub fn like(&mut self, x: NodeId, bits: u64) -> NodeId {
        self.b.constant(self.ty(x), bits)
    }

    pub fn not(&mut self, x: NodeId) -> NodeId {
        self.binary_const(Op::Xor, x, u64::MAX)
    }

    pub fn cmp(&mut self, cond: Cond, a: NodeId, b: NodeId) -> NodeId {
        self.binary(Op::Cmp(cond), a, b)
    }

    pub fn is_negative(&mut self, x: NodeId) -> NodeId {
        self.binary_const(Op::Cmp(Cond::SLt), x, 0)
    }

    pub fn select(&mut self, mask: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        self.node(Op::Select, self.ty(if_true), &[mask, if_true, if_false])
    }

    /// The same register, divided into lanes of type `lane`.
    pub fn as_lanes(&mut self, x: NodeId, lane: Type) -> NodeId {
        self.b.bitcast(x, lane.filling(self.ty(x).bytes()))
    }

    /// The same register, with integer lanes.
    pub fn as_integers(&mut self, x: NodeId) -> NodeId {
        self.b.bitcast(x, self.ty(x).with_integer_lanes())
    }

    pub fn extract(&mut self, x: NodeId, lane: usize) -> NodeId {
        if self.is_constant(x) {
            return self.b.extract(x, lane);
        }
        let index = self.b.constant(Type::I32, lane as u64);
        self.node(Op::Extract, self.ty(x).lane(), &[x, index])
    }

    pub fn insert(&mut self, x: NodeId, scalar: NodeId, lane: usize) -> NodeId {
        let index = self.b.constant(Type::I32, lane as u64);
        self.node(Op::Insert, self.ty(x), &[x, scalar, index])
    }

    /// A register of type `ty` that starts with these lanes.
    pub fn vector(&mut self, ty: Type, lanes: &[NodeId]) -> NodeId {
        let mut lanes = Values::from(lanes);
        lanes.resize(ty.lanes().into(), self.b.undef(ty.lane()));
        self.node(Op::Vector, ty, &lanes)
    }
}

impl Type {
    /// The vector of this type's lanes that has `bytes`.
    pub fn filling(self, bytes: u32) -> Type {
        self.vector((8 * bytes / self.lane_bits()) as u16)
    }

    pub fn with_integer_lanes(self) -> Type {
        self.with_lane(Type::int(self.lane_bits()).expect("a lane is as wide as some integer"))
    }
}
