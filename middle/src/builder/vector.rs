//! Local rewrites of vector operations.
//!
//! Besides folding constants, they undo the detours by which `std::arch` spells single
//! instructions: masks that are extended and tested again, and arithmetic in wider lanes.

use super::Builder;
use crate::analysis::fold;
use crate::ir::*;
use smallvec::SmallVec;

/// The bits of each lane of a constant. An undefined lane has none.
pub type LaneBits = SmallVec<[Option<u64>; 16]>;

/// Where each lane of a rearrangement comes from: a vector and a lane of it, or anywhere.
pub type LaneSources = SmallVec<[Option<(NodeId, usize)>; 16]>;

impl Graph {
    pub fn as_const_lanes(&self, n: NodeId) -> Option<LaneBits> {
        let lanes = usize::from(self.ty(n).lanes());
        match self.op(n) {
            Op::Undef => Some(smallvec::smallvec![None; lanes]),
            Op::Splat => Some(smallvec::smallvec![Some(self.as_const(self.input(n, 0))?); lanes]),
            Op::Vector if self.is_constant(n) => {
                Some(self.inputs(n).iter().map(|&lane| self.as_const(lane)).collect())
            }
            _ => None,
        }
    }

    /// The constant that is in every lane.
    pub fn as_splat_const(&self, n: NodeId) -> Option<u64> {
        if self.op(n) == Op::Splat { self.as_const(self.input(n, 0)) } else { None }
    }

    /// Matches `op(x, constant)` on vectors, with the same constant in every lane.
    pub fn as_op_splat(&self, n: NodeId, op: Op) -> Option<(NodeId, u64)> {
        let (x, constant) = (self.op(n) == op).then(|| self.operands(n))?;
        Some((x, self.as_splat_const(constant)?))
    }

    /// The vector that `n` is a reinterpretation of, or else `n`.
    pub fn without_bitcast(&self, n: NodeId) -> NodeId {
        let is_cast = self.op(n) == Op::Bitcast && self.ty(self.input(n, 0)).is_vector();
        if is_cast { self.input(n, 0) } else { n }
    }

    pub fn shuffle_sources(&self, a: NodeId, b: NodeId, indices: NodeId) -> LaneSources {
        let lanes = usize::from(self.ty(a).lanes());
        let indices = self.as_const_lanes(indices).expect("a shuffle has constant indices");
        let source = |index: u64| {
            let vector = [a, b][index as usize / lanes];
            (self.op(vector) != Op::Undef).then_some((vector, index as usize % lanes))
        };
        indices.into_iter().map(|index| source(index?)).collect()
    }

    fn as_shuffle(&self, n: NodeId) -> Option<LaneSources> {
        let &[a, b, indices] = self.inputs(n) else { return None };
        (self.op(n) == Op::Shuffle).then(|| self.shuffle_sources(a, b, indices))
    }
}

impl Builder<'_> {
    pub fn constant_lanes(&mut self, ty: Type, bits: &[Option<u64>]) -> NodeId {
        let lane = |bits: &Option<u64>| match *bits {
            Some(bits) => self.constant(ty.lane(), bits),
            None => self.undef(ty.lane()),
        };
        let lanes: Values = bits.iter().map(lane).collect();
        self.node(Op::Vector, ty, &lanes)
    }

    /// A pure node just as it is given.
    pub fn verbatim(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.intern(op, ty, inputs, Flags::NONE)
    }

    /// Evaluates a lane-wise operator on constants, as far as the shortest vector reaches.
    pub(crate) fn fold_lanes(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        let is_constant = |&n: &NodeId| self.ty(n).is_vector() && self.is_constant(n);
        if !ty.is_vector() || op == Op::Bitcast || !inputs.iter().all(is_constant) {
            return None;
        }
        let from = self.ty(inputs[0]).lane();
        let operands: SmallVec<[LaneBits; 3]> =
            inputs.iter().map(|&n| self.as_const_lanes(n)).collect::<Option<_>>()?;
        let lane = |index: usize| {
            let bits = |lanes: &LaneBits| lanes.get(index).copied().flatten().unwrap_or(0);
            let mut values: SmallVec<[u64; 3]> = operands.iter().map(bits).collect();
            if op == Op::Select {
                values[0] &= 1;
            }
            let result = fold::evaluate(op, ty.lane(), from, &values)?;
            let is_test = matches!(op, Op::Cmp(_) | Op::FCmp(_));
            Some(Some(if is_test { result.wrapping_neg() } else { result }))
        };
        let lanes: LaneBits = (0..ty.lanes().into()).map(lane).collect::<Option<_>>()?;
        Some(self.constant_lanes(ty, &lanes))
    }

    pub(super) fn simplify_vector(
        &mut self,
        op: Op,
        ty: Type,
        inputs: &[NodeId],
    ) -> Option<NodeId> {
        match (op, inputs) {
            (Op::Bitcast | Op::Splat | Op::Extract, &[x, ..]) if self.op(x) == Op::Undef => {
                Some(self.undef(ty))
            }
            (Op::Splat, _) => None,
            (Op::Vector, _) => self.simplify_lanes(ty, inputs),
            (Op::Bitcast, &[x]) => self.reinterpret_constant(x, ty),
            (Op::Extract, &[vector, index]) => self.simplify_extract(vector, index),
            (Op::Insert, &[vector, scalar, index]) => self.simplify_insert(vector, scalar, index),
            (Op::Shuffle, &[a, b, indices]) => self.simplify_shuffle(ty, a, b, indices),
            (Op::MaskToBits, &[mask]) => self.simplify_mask_to_bits(ty, mask),
            (Op::BitsToMask, &[bits]) => self.simplify_bits_to_mask(ty, bits),
            _ => self.fold_lanes(op, ty, inputs).or_else(|| match (op, inputs) {
                (Op::Trunc, &[x]) => self.simplify_narrowing(ty, x),
                (Op::ZExt | Op::SExt, &[x]) => self.simplify_widening(op, ty, x),
                (Op::Cmp(cond), &[a, b]) => self.simplify_sign_test(cond, a, b),
                (Op::Select, &[mask, a, b]) => self.simplify_blend(mask, a, b),
                (_, &[a, b]) => self.simplify_identity(op, a, b),
                _ => None,
            }),
        }
    }

    fn simplify_identity(&mut self, op: Op, a: NodeId, b: NodeId) -> Option<NodeId> {
        use Op::*;
        let ty = self.ty(a);
        match (op, self.as_splat_const(b)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotateLeft, Some(0)) | (Mul, Some(1)) => {
                Some(a)
            }
            (And | Mul, Some(0)) => Some(b),
            (And, Some(ones)) if ones == ty.mask() => Some(a),
            (Or, Some(ones)) if ones == ty.mask() => Some(b),
            (UMax, Some(0)) => Some(a),
            (UMin, Some(greatest)) if greatest == ty.mask() => Some(a),
            (SMin, Some(greatest)) if greatest == ty.mask() >> 1 => Some(a),
            (SMax, Some(least)) if least == ty.sign_bit() => Some(a),
            (Mul, Some(factor)) if factor.is_power_of_two() => {
                Some(self.binary_const(Shl, a, factor.ilog2().into()))
            }
            (Xor, Some(outer)) => {
                let (x, inner) = self.as_op_splat(a, Xor)?;
                Some(self.binary_const(Xor, x, inner ^ outer))
            }
            (And | Or, _) if a == b => Some(a),
            (Xor | Sub, _) if a == b => Some(self.constant(ty, 0)),
            _ => None,
        }
    }

    /// A list of lanes that are all alike, or all taken from vectors.
    fn simplify_lanes(&mut self, ty: Type, lanes: &[NodeId]) -> Option<NodeId> {
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return Some(self.node(Op::Splat, ty, &lanes[..1]));
        }
        let source = |&lane: &NodeId| match self.op(lane) {
            Op::Undef => Some(None),
            _ => self.as_extracted(lane).map(Some),
        };
        let sources: LaneSources = lanes.iter().map(source).collect::<Option<_>>()?;
        let inputs = self.shuffle_inputs(&sources)?;
        Some(self.node(Op::Shuffle, ty, &inputs))
    }

    fn as_extracted(&self, scalar: NodeId) -> Option<(NodeId, usize)> {
        let (vector, index) = self.as_op_const(scalar, Op::Extract)?;
        (index < self.ty(vector).lanes().into()).then_some((vector, index as usize))
    }

    /// The inputs of a Shuffle, if the lanes come from one or two vectors of one type.
    fn shuffle_inputs(&mut self, sources: &LaneSources) -> Option<[NodeId; 3]> {
        let mut vectors = sources.iter().flatten().map(|source| source.0);
        let a = vectors.next()?;
        let b = vectors.find(|&vector| vector != a);
        let ty = self.ty(a);
        if b.is_some_and(|b| self.ty(b) != ty || vectors.any(|vector| vector != a && vector != b)) {
            return None;
        }
        let index = |(vector, lane)| lane as u64 + if vector == a { 0 } else { ty.lanes().into() };
        let indices: LaneBits = sources.iter().map(|source| source.map(index)).collect();
        let indices = self.constant_lanes(Type::I32.vector(sources.len() as u16), &indices);
        Some([a, b.unwrap_or_else(|| self.undef(ty)), indices])
    }

    fn reinterpret_constant(&mut self, x: NodeId, ty: Type) -> Option<NodeId> {
        let from = self.ty(x);
        let lanes = match self.as_const(x) {
            Some(bits) => smallvec::smallvec![Some(bits)],
            None => self.as_const_lanes(x)?,
        };
        if ty.lane_bits() > 64 {
            return None;
        }
        let size = from.lane().bytes() as usize;
        let bytes =
            lanes.iter().flat_map(|bits| bits.unwrap_or(0).to_le_bytes().into_iter().take(size));
        let bytes: SmallVec<[u8; 64]> = bytes.collect();
        let join =
            |lane: &[u8]| Some(lane.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        let lanes: LaneBits = bytes.chunks(ty.lane().bytes() as usize).map(join).collect();
        Some(if ty.is_vector() {
            self.constant_lanes(ty, &lanes)
        } else {
            self.constant(ty, lanes[0]?)
        })
    }

    pub fn extract(&mut self, vector: NodeId, lane: usize) -> NodeId {
        let index = self.constant(Type::I32, lane as u64);
        self.node(Op::Extract, self.ty(vector).lane(), &[vector, index])
    }

    fn simplify_extract(&mut self, vector: NodeId, index: NodeId) -> Option<NodeId> {
        let ty = self.ty(vector);
        if self.op(vector) == Op::Splat {
            return Some(self.input(vector, 0));
        }
        let lane = self.as_const(index)? as usize;
        match self.op(vector) {
            _ if lane >= ty.lanes().into() => Some(self.undef(ty.lane())),
            Op::Vector => Some(self.input(vector, lane)),
            Op::Insert if self.as_const(self.input(vector, 2))? == lane as u64 => {
                Some(self.input(vector, 1))
            }
            Op::Insert => Some(self.extract(self.input(vector, 0), lane)),
            Op::Shuffle => Some(match self.as_shuffle(vector)?[lane] {
                Some((source, lane)) => self.extract(source, lane),
                None => self.undef(ty.lane()),
            }),
            Op::Bitcast => {
                // Only a lane that is at hand as a scalar is worth following.
                let inner = self.input(vector, 0);
                let is_at_hand = matches!(self.op(inner), Op::Vector | Op::Splat);
                if !is_at_hand || self.ty(inner).lanes() != ty.lanes() {
                    return None;
                }
                let scalar = self.extract(inner, lane);
                Some(self.bitcast(scalar, ty.lane()))
            }
            _ => None,
        }
    }

    fn simplify_insert(&mut self, vector: NodeId, scalar: NodeId, index: NodeId) -> Option<NodeId> {
        let ty = self.ty(vector);
        let (lane, count) = (self.as_const(index)? as usize, usize::from(ty.lanes()));
        let mut lanes: Values = match self.op(vector) {
            _ if lane >= count => return Some(self.undef(ty)),
            Op::Undef => smallvec::smallvec![self.undef(ty.lane()); count],
            Op::Splat if self.is_constant(vector) => {
                smallvec::smallvec![self.input(vector, 0); count]
            }
            Op::Vector => self.inputs(vector).into(),
            _ => {
                let mut sources: LaneSources =
                    (0..count).map(|lane| Some((vector, lane))).collect();
                sources[lane] = Some(self.as_extracted(scalar)?);
                let inputs = self.shuffle_inputs(&sources)?;
                return Some(self.node(Op::Shuffle, ty, &inputs));
            }
        };
        lanes[lane] = scalar;
        Some(self.node(Op::Vector, ty, &lanes))
    }

    fn simplify_shuffle(
        &mut self,
        ty: Type,
        a: NodeId,
        b: NodeId,
        indices: NodeId,
    ) -> Option<NodeId> {
        let sources = self.shuffle_sources(a, b, indices);
        let Some(&(first, first_lane)) = sources.iter().flatten().next() else {
            return Some(self.undef(ty));
        };
        let stays =
            |(lane, source): (usize, &Option<_>)| source.is_none_or(|it| it == (first, lane));
        if self.ty(first) == ty && sources.iter().enumerate().all(stays) {
            return Some(first);
        }
        let is_listed = |n| matches!(self.op(n), Op::Vector | Op::Splat);
        let is_broadcast = sources.iter().flatten().all(|&source| source == (first, first_lane));
        if is_broadcast && is_listed(first) {
            let scalar = self.extract(first, first_lane);
            return Some(self.node(Op::Splat, ty, &[scalar]));
        }
        let all =
            |test: &dyn Fn(NodeId) -> bool| sources.iter().flatten().all(|source| test(source.0));
        if all(&|n| self.is_constant(n)) || all(&|n| n == first && self.op(n) == Op::Splat) {
            let lane = |source: &Option<_>| match *source {
                Some((vector, lane)) => self.extract(vector, lane),
                None => self.undef(ty.lane()),
            };
            let lanes: Values = sources.iter().map(lane).collect();
            return Some(self.node(Op::Vector, ty, &lanes));
        }
        let inputs = self.merged_shuffles(&sources).or_else(|| self.shuffle_inputs(&sources))?;
        (inputs != [a, b, indices]).then(|| self.verbatim(Op::Shuffle, ty, &inputs))
    }

    /// Looks through inner shuffles where one vector is left. Two well-chosen instructions may be
    /// better than whatever an arbitrary mix of two vectors, or of narrow lanes, takes.
    fn merged_shuffles(&mut self, sources: &LaneSources) -> Option<[NodeId; 3]> {
        let mut merged = sources.clone();
        let mut inner: SmallVec<[(NodeId, Option<LaneSources>); 2]> = SmallVec::new();
        for source in &mut merged {
            let Some((vector, lane)) = *source else { continue };
            if inner.iter().all(|known| known.0 != vector) {
                inner.push((vector, self.as_shuffle(vector)));
            }
            if let Some((_, Some(lanes))) = inner.iter().find(|known| known.0 == vector) {
                *source = lanes[lane];
            }
        }
        let (only, _) = *merged.iter().flatten().next()?;
        let ty = self.ty(only);
        let is_simple = ty.lane_bits() >= 32 || usize::from(ty.lanes()) != merged.len();
        let is_single = merged.iter().flatten().all(|source| source.0 == only);
        (is_simple && is_single).then(|| self.shuffle_inputs(&merged))?
    }

    fn simplify_mask_to_bits(&mut self, ty: Type, mask: NodeId) -> Option<NodeId> {
        let used = u64::MAX >> (64 - self.ty(mask).lanes());
        if self.op(mask) == Op::BitsToMask {
            let bits = self.resize(self.input(mask, 0), ty);
            return Some(self.binary_const(Op::And, bits, used));
        }
        let bits =
            self.as_const_lanes(mask)?.iter().rfold(0, |bits, lane| bits << 1 | lane.unwrap_or(0));
        Some(self.constant(ty, bits))
    }

    fn simplify_bits_to_mask(&mut self, ty: Type, bits: NodeId) -> Option<NodeId> {
        if self.op(bits) == Op::MaskToBits && self.ty(self.input(bits, 0)) == ty {
            return Some(self.input(bits, 0));
        }
        let bits = self.as_const(bits)?;
        let lanes: LaneBits = (0..ty.lanes()).map(|lane| Some(bits >> lane & 1)).collect();
        Some(self.constant_lanes(ty, &lanes))
    }

    /// What `n` is an extension of, if that has type `ty`.
    fn as_extension(&mut self, n: NodeId, op: Op, ty: Type) -> Option<NodeId> {
        let narrow = match self.op(n) {
            found if found == op => self.input(n, 0),
            _ if self.is_constant(n) => self.node(Op::Trunc, ty, &[n]),
            _ => return None,
        };
        let fits = self.ty(narrow) == ty
            && (self.op(n) == op || self.node(op, self.ty(n), &[narrow]) == n);
        fits.then_some(narrow)
    }

    fn simplify_narrowing(&mut self, ty: Type, x: NodeId) -> Option<NodeId> {
        let wide_bits = u64::from(self.ty(x).lane_bits());
        match self.op(x) {
            Op::Trunc | Op::ZExt => return Some(self.resize(self.input(x, 0), ty)),
            Op::SExt => return Some(self.resize_signed(self.input(x, 0), ty)),
            _ => {}
        }
        let (inner, by) =
            self.as_op_splat(x, Op::LShr).or_else(|| self.as_op_splat(x, Op::AShr))?;
        if ty.lane() == Type::I1 {
            return (by == wide_bits - 1).then(|| self.cmp_const(Cond::SLt, inner, 0));
        }
        if self.op(inner) == Op::Mul && by == ty.lane_bits().into() {
            let (a, b) = self.operands(inner);
            let high = if self.op(a) == Op::SExt { Op::SMulHigh } else { Op::UMulHigh };
            let extension = if high == Op::SMulHigh { Op::SExt } else { Op::ZExt };
            let (a, b) =
                (self.as_extension(a, extension, ty)?, self.as_extension(b, extension, ty)?);
            return Some(self.binary(high, a, b));
        }
        // `(a + b + 1) / 2` is `(a | b) - (a ^ b) / 2`, which needs no wider lanes.
        let (sum, added) = self.as_op_splat(inner, Op::Add)?;
        let (a, b) =
            (self.op(sum) == Op::Add && by == 1 && added == 1).then(|| self.operands(sum))?;
        let (a, b) = (self.as_extension(a, Op::ZExt, ty)?, self.as_extension(b, Op::ZExt, ty)?);
        let (either, differing) = (self.binary(Op::Or, a, b), self.binary(Op::Xor, a, b));
        let half = self.binary_const(Op::LShr, differing, 1);
        Some(self.binary(Op::Sub, either, half))
    }

    fn simplify_widening(&mut self, op: Op, ty: Type, x: NodeId) -> Option<NodeId> {
        let inner = *self.inputs(x).first()?;
        let dropped = u64::from(ty.lane_bits() - self.ty(x).lane_bits());
        match (op, self.op(x)) {
            (_, Op::ZExt) | (Op::SExt, Op::SExt) => Some(self.node(self.op(x), ty, &[inner])),
            (Op::ZExt, Op::Trunc) if self.ty(inner) == ty => {
                Some(self.binary_const(Op::And, inner, ty.mask() >> dropped))
            }
            (Op::SExt, Op::Trunc) if self.ty(inner) == ty => {
                let raised = self.binary_const(Op::Shl, inner, dropped);
                Some(self.binary_const(Op::AShr, raised, dropped))
            }
            _ => None,
        }
    }

    /// A test of lanes that repeat a sign or a mask is that sign or mask.
    fn simplify_sign_test(&mut self, cond: Cond, a: NodeId, b: NodeId) -> Option<NodeId> {
        if self.as_splat_const(b)? != 0 || !matches!(self.op(a), Op::SExt | Op::AShr) {
            return None;
        }
        let inner = self.input(a, 0);
        match cond {
            Cond::SLt | Cond::Ne if self.ty(inner).lane() == Type::I1 => Some(inner),
            Cond::SLt => Some(self.cmp_const(cond, inner, 0)),
            _ => None,
        }
    }

    fn simplify_blend(&mut self, mask: NodeId, a: NodeId, b: NodeId) -> Option<NodeId> {
        use Cond::*;
        let ty = self.ty(a);
        if a == b {
            return Some(a);
        }
        if let Some(lanes) = self.as_const_lanes(mask) {
            let source = |(lane, &bit): (usize, &Option<u64>)| {
                Some((if bit == Some(1) { a } else { b }, lane))
            };
            let inputs = self.shuffle_inputs(&lanes.iter().enumerate().map(source).collect())?;
            return Some(self.node(Op::Shuffle, ty, &inputs));
        }
        if let Some((inverse, 1)) = self.as_op_splat(mask, Op::Xor) {
            return Some(self.select(inverse, b, a));
        }
        let Op::Cmp(cond) = self.op(mask) else { return None };
        let (x, y) = self.operands(mask);
        let is_zero = |n| self.as_splat_const(n) == Some(0);
        let is_negation =
            self.op(a) == Op::Sub && is_zero(self.input(a, 0)) && self.input(a, 1) == b;
        if cond == SLt && x == b && is_zero(y) && is_negation {
            // Poison would spoil even the bytes in which the arms agree.
            let frozen = self.freeze(b);
            return Some(self.node(Op::Abs, ty, &[frozen]));
        }
        let cond =
            if (x, y) == (a, b) { cond } else { ((x, y) == (b, a)).then(|| cond.swapped())? };
        let op = match cond {
            ULt | ULe => Op::UMin,
            UGt | UGe => Op::UMax,
            SLt | SLe => Op::SMin,
            SGt | SGe => Op::SMax,
            Eq | Ne => return None,
        };
        Some(self.binary(op, a, b))
    }
}
