//! Spreads vectors of any length over registers.
//!
//! A vector takes the smallest register that holds it, or else as many of the widest as it needs.
//! The lanes that are left over in the last one hold arbitrary values.

use super::{Extension, Lowering, Machine, is_mask};
use crate::builder::{Builder, LaneBits, LaneSources};
use crate::ir::*;
use std::ops::Range;

/// Stands for several registers where the copier keeps one node. Nothing in the new graph uses it.
const BUNDLE: Op = Op::Vendor(u16::MAX);

/// A vector, as registers of one type.
#[derive(Clone)]
pub(super) struct Value {
    pub lanes: usize,
    pub parts: Values,
}

pub(super) struct Parts<'a, 'p> {
    pub l: Lowering<'a, 'p>,
    pub machine: Machine,
}

impl<'a, 'p> Parts<'a, 'p> {
    pub fn new(
        machine: Machine,
        b: &'a mut Builder<'p>,
        old: &'a Graph,
        copies: &'a [NodeId],
    ) -> Self {
        Parts { l: Lowering { b, old, copies, target: machine.target }, machine }
    }

    /// Lowers a node without effects, whose inputs have been lowered.
    pub fn pure_node(&mut self, n: NodeId) -> NodeId {
        let old = self.l.old;
        let (op, ty, inputs) = (old.op(n), old.ty(n), old.inputs(n));
        if let Some(combined) = self.combine(n) {
            return combined;
        }
        let value = match (op, inputs) {
            (Op::Vendor(_), _) => {
                let arguments: Values =
                    inputs.iter().map(|&input| self.as_declared(input)).collect();
                let declared = self.declared_type(ty);
                let result = self.l.b.verbatim(op, declared, &arguments);
                return self.in_registers(result, ty);
            }
            (Op::Extract, &[vector, index]) => return self.extract(vector, self.l.copy_of(index)),
            (Op::MaskToBits, &[mask]) => return self.mask_to_bits(mask, ty),
            (Op::Reduce(reduction), &[x]) => return self.reduce(reduction, x),
            // No rule concludes anything from the poison of a target's instructions.
            (Op::Freeze, &[x]) => return self.l.copy_of(x),
            (Op::Bitcast, &[x]) => return self.bitcast(x, ty),
            _ if is_mask(ty) => self.mask_node(n),
            (Op::Select, &[mask, a, b]) if old.ty(mask).is_vector() => {
                let values = [self.mask(mask, ty.lane_bits()), self.value(a), self.value(b)];
                self.lane_wise(op, ty.lane(), &values)
            }
            (_, &[x]) if is_mask(old.ty(x)) => self.convert_mask(op, x, ty),
            _ => self.by_operator(n, ty.lane(), |this, input| this.value(input)),
        };
        self.bundle(value)
    }

    /// Offers the target a node, if it and its inputs are masks or need no spreading.
    pub fn combine(&mut self, n: NodeId) -> Option<NodeId> {
        let old = self.l.old;
        let is_whole =
            |&n: &NodeId| !old.ty(n).is_vector() || self.machine.fills_register(old.ty(n));
        let inputs =
            &old.inputs(n)[..if old.op(n) == Op::Shuffle { 2 } else { old.inputs(n).len() }];
        let is_offered = old.function.opt_level != OptLevel::O0
            && is_whole(&n)
            && inputs.iter().all(|input| is_whole(input) || is_mask(old.ty(*input)));
        is_offered.then(|| self.machine.target.combine(&mut self.l, n))?
    }

    /// Lowers a node whose result has lanes of type `lane`. `operand` yields its vector inputs.
    pub fn by_operator(
        &mut self,
        n: NodeId,
        lane: Type,
        operand: impl Fn(&mut Self, NodeId) -> Value,
    ) -> Value {
        use Op::*;
        let old = self.l.old;
        let (op, lanes, inputs) = (old.op(n), usize::from(old.ty(n).lanes()), old.inputs(n));
        let scalar = |this: &mut Self, input| {
            let scalar = this.l.copy_of(input);
            if this.l.ty(scalar) == Type::I1 {
                this.l.b.resize_signed(scalar, lane)
            } else {
                scalar
            }
        };
        match (op, inputs) {
            (Undef, _) => self.build(lane, lanes, |this, ty, _| this.l.b.undef(ty)),
            (Splat, &[x]) => {
                let x = scalar(self, x);
                self.build(lane, lanes, |this, ty, _| this.l.node(op, ty, &[x]))
            }
            (Vector, _) => {
                let scalars: Values = inputs.iter().map(|&input| scalar(self, input)).collect();
                self.build(lane, lanes, |this, ty, range| this.l.vector(ty, &scalars[range]))
            }
            (Insert, &[vector, x, index]) => {
                let (vector, x) = (operand(self, vector), scalar(self, x));
                self.insert(vector, x, self.l.copy_of(index))
            }
            (Shuffle, &[a, b, indices]) => {
                let values = [operand(self, a), operand(self, b)];
                let locate = |(vector, lane)| self.locate(&values[usize::from(vector != a)], lane);
                let sources = old.shuffle_sources(a, b, indices);
                let sources: LaneSources =
                    sources.into_iter().map(|source| source.map(locate)).collect();
                self.build(lane, lanes, |this, ty, range| this.l.collect(ty, sources[range].into()))
            }
            (Select, &[condition, a, b]) if !old.ty(condition).is_vector() => {
                let (condition, a, b) =
                    (self.l.copy_of(condition), operand(self, a), operand(self, b));
                let choose = |(&a, &b)| self.l.b.verbatim(Select, self.l.ty(a), &[condition, a, b]);
                Value { lanes, parts: a.parts.iter().zip(&b.parts).map(choose).collect() }
            }
            (
                Trunc | ZExt | SExt | FloatToFloat | FloatToSigned | FloatToUnsigned
                | SignedToFloat | UnsignedToFloat,
                &[x],
            ) => {
                let x = operand(self, x);
                self.convert(op, x, lane)
            }
            _ => {
                let values: smallvec::SmallVec<[Value; 3]> =
                    inputs.iter().map(|&input| operand(self, input)).collect();
                self.lane_wise(if op == Offset { Add } else { op }, lane, &values)
            }
        }
    }

    /// What an old vector has become.
    pub fn value(&self, old: NodeId) -> Value {
        self.unbundle(self.l.copy_of(old), self.l.old.ty(old))
    }

    pub fn unbundle(&self, n: NodeId, ty: Type) -> Value {
        let parts =
            if self.l.op(n) == BUNDLE { self.l.inputs(n).into() } else { smallvec::smallvec![n] };
        Value { lanes: ty.lanes().into(), parts }
    }

    pub fn bundle(&mut self, value: Value) -> NodeId {
        match value.parts[..] {
            [only] => only,
            _ => self.l.b.verbatim(BUNDLE, self.l.ty(value.parts[0]), &value.parts),
        }
    }

    /// The type of the registers that hold `lanes` lanes of type `lane`.
    fn part_type(&self, lane: Type, lanes: usize) -> Type {
        let bytes = (lane.bytes() * lanes as u32).next_power_of_two();
        lane.filling(bytes.min(self.machine.register_bytes()).max(16))
    }

    pub fn lane_type(&self, value: &Value) -> Type {
        self.l.ty(value.parts[0]).lane()
    }

    /// A vector whose registers `part` makes, given their type and the lanes that they hold.
    pub fn build(
        &mut self,
        lane: Type,
        lanes: usize,
        mut part: impl FnMut(&mut Self, Type, Range<usize>) -> NodeId,
    ) -> Value {
        let ty = self.part_type(lane, lanes);
        let step = usize::from(ty.lanes());
        let parts =
            (0..lanes).step_by(step).map(|start| part(self, ty, start..lanes.min(start + step)));
        Value { lanes, parts: parts.collect() }
    }

    /// The register that holds a lane, and the lane's place in it.
    pub fn locate(&self, value: &Value, lane: usize) -> (NodeId, usize) {
        let step = usize::from(self.l.ty(value.parts[0]).lanes());
        (value.parts[lane / step], lane % step)
    }

    pub fn lane_wise(&mut self, op: Op, lane: Type, values: &[Value]) -> Value {
        self.build(lane, values[0].lanes, |this, ty, range| {
            let inputs: Values =
                values.iter().map(|value| this.locate(value, range.start).0).collect();
            // A spare lane of a divisor may be zero.
            if op.is_division() {
                this.l.by_lanes(op, ty, &inputs, range.len())
            } else {
                this.l.node(op, ty, &inputs)
            }
        })
    }

    /// Converts each lane to type `lane`.
    pub fn convert(&mut self, op: Op, x: Value, lane: Type) -> Value {
        use Op::*;
        let from = self.lane_type(&x);
        let (first, second) = match op {
            SignedToFloat if from.bits() < 32 => (SExt, SignedToFloat),
            UnsignedToFloat if from.bits() < 32 => (ZExt, SignedToFloat),
            FloatToSigned | FloatToUnsigned if lane.bits() < 32 => (FloatToSigned, Trunc),
            _ if from.bits() == lane.bits() => return self.lane_wise(op, lane, &[x]),
            ZExt | SExt
                if lane.bytes() * x.lanes as u32 > 16
                    && self.machine.target.extension(self.l.function.features)
                        == Extension::Interleaved =>
            {
                let doubled = self.doubled(op, x);
                let is_done = self.lane_type(&doubled) == lane;
                return if is_done { doubled } else { self.convert(op, doubled, lane) };
            }
            _ if from.bits() < lane.bits() => {
                return self.build(lane, x.lanes, |this, ty, range| {
                    let (part, start) = this.locate(&x, range.start);
                    let source = this.l.slice(part, start, ty.lanes().into());
                    this.l.node(op, ty, &[source])
                });
            }
            // Wider registers have instructions that truncate.
            Trunc if x.parts.len().is_multiple_of(2) && self.l.ty(x.parts[0]).bytes() <= 32 => {
                let parts =
                    x.parts.chunks(2).map(|pair| self.low_halves(pair[0], pair[1])).collect();
                let halved = Value { lanes: x.lanes, parts };
                let is_done = self.lane_type(&halved) == lane;
                return if is_done { halved } else { self.convert(op, halved, lane) };
            }
            _ => {
                let step = usize::from(self.l.ty(x.parts[0]).lanes());
                let ty = self.part_type(lane, step);
                let narrowed: Values =
                    x.parts.iter().map(|&part| self.l.node(op, ty, &[part])).collect();
                return self.build(lane, x.lanes, |this, ty, range| {
                    this.l.collect(
                        ty,
                        range.map(|lane| Some((narrowed[lane / step], lane % step))).collect(),
                    )
                });
            }
        };
        let words = self.convert(first, x, Type::I32);
        self.convert(second, words, lane)
    }

    /// Extends lanes to twice their width, in registers of 16 bytes.
    fn doubled(&mut self, op: Op, x: Value) -> Value {
        let wide = Type::int(2 * self.lane_type(&x).bits()).expect("it is being extended");
        self.build(wide, x.lanes, |this, _, range| {
            let ((part, start), l) = (this.locate(&x, range.start), &mut this.l);
            let upper = if op == Op::ZExt { l.like(part, 0) } else { l.is_negative(part) };
            let lanes = usize::from(l.ty(part).lanes());
            let pairs = l.shuffle(part, upper, |at| Some(start + at / 2 + at % 2 * lanes));
            l.as_lanes(pairs, wide)
        })
    }

    /// One register with the low half of each lane of two. Instructions do that within each 16 bytes,
    /// so a second shuffle puts the pieces of a wider register in order.
    fn low_halves(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let half = Type::int(self.l.ty(a).lane_bits() / 2).expect("it is being truncated");
        let [a, b] = [a, b].map(|x| self.l.as_lanes(x, half));
        let (lanes, piece) = (usize::from(self.l.ty(a).lanes()), 8 / half.bytes() as usize);
        let packed = self.l.shuffle(a, b, |at| {
            let (number, within) = (at / piece, at % piece);
            Some(number % 2 * lanes + 2 * (number / 2 * piece + within))
        });
        if lanes == 2 * piece {
            return packed;
        }
        self.l.shuffle(packed, packed, |at| Some([0, 2, 1, 3][at / piece] * piece + at % piece))
    }

    fn bitcast(&mut self, x: NodeId, ty: Type) -> NodeId {
        let (from, copy) = (self.l.old.ty(x), self.l.copy_of(x));
        if ty == Type::F128 || from == Type::F128 {
            return self.l.b.bitcast(copy, ty);
        }
        if !ty.is_vector() {
            let lanes = self.l.as_lanes(copy, ty);
            return self.l.extract(lanes, 0);
        }
        let mut value = self.unbundle(copy, ty);
        if !from.is_vector() {
            value.parts[0] = self.l.vector(from.filling(16), &[copy]);
        }
        value.parts.iter_mut().for_each(|part| *part = self.l.as_lanes(*part, ty.lane()));
        self.bundle(value)
    }

    pub fn lane(&mut self, value: &Value, lane: usize) -> NodeId {
        let (part, lane) = self.locate(value, lane);
        self.l.extract(part, lane)
    }

    /// A variable index chooses among all lanes: a floating node cannot go through memory.
    fn extract(&mut self, vector: NodeId, index: NodeId) -> NodeId {
        let (ty, value) = (self.l.old.ty(vector), self.value(vector));
        if let Some(lane) = self.l.as_const(index) {
            let lane = lane as usize % value.lanes;
            return if is_mask(ty) { self.mask_bit(&value, lane) } else { self.lane(&value, lane) };
        }
        let mut result = self.lane(&value, 0);
        for lane in 1..value.lanes {
            let (is_chosen, scalar) =
                (self.l.b.cmp_const(Cond::Eq, index, lane as u64), self.lane(&value, lane));
            result = self.l.b.select(is_chosen, scalar, result);
        }
        if is_mask(ty) { self.l.b.resize(result, Type::I1) } else { result }
    }

    fn insert(&mut self, vector: Value, scalar: NodeId, index: NodeId) -> Value {
        self.build(self.lane_type(&vector), vector.lanes, |this, ty, range| {
            let part = this.locate(&vector, range.start).0;
            match this.l.as_const(index).map(|lane| lane as usize) {
                Some(lane) if range.contains(&lane) => {
                    this.l.insert(part, scalar, lane - range.start)
                }
                Some(_) => part,
                None => {
                    let integers = ty.with_integer_lanes();
                    let relative = this.l.b.binary_const(Op::Sub, index, range.start as u64);
                    let relative = this.l.b.binary_const(Op::UMin, relative, ty.lanes().into());
                    let relative = this.l.b.resize(relative, integers.lane());
                    let wanted = this.l.node(Op::Splat, integers, &[relative]);
                    let numbers: LaneBits = (0..ty.lanes().into()).map(Some).collect();
                    let numbers = this.l.b.constant_lanes(integers, &numbers);
                    let (is_chosen, everywhere) = (
                        this.l.cmp(Cond::Eq, wanted, numbers),
                        this.l.node(Op::Splat, ty, &[scalar]),
                    );
                    this.l.select(is_chosen, everywhere, part)
                }
            }
        })
    }

    /// Combines the registers, and then halves the one that is left until it has one lane.
    fn reduce(&mut self, reduction: Reduction, x: NodeId) -> NodeId {
        use Reduction as R;
        if is_mask(self.l.old.ty(x)) {
            return self.reduce_mask(reduction, x);
        }
        let mut value = self.value(x);
        let lane = self.lane_type(&value);
        let (op, neutral) = match reduction {
            R::Add => (Op::Add, 0),
            R::Mul => (Op::Mul, 1),
            R::And => (Op::And, u64::MAX),
            R::Or => (Op::Or, 0),
            R::Xor => (Op::Xor, 0),
            R::UMin => (Op::UMin, u64::MAX),
            R::UMax => (Op::UMax, 0),
            R::SMin => (Op::SMin, !lane.sign_bit()),
            R::SMax => (Op::SMax, lane.sign_bit()),
        };
        let (last, last_lane) = self.locate(&value, value.lanes - 1);
        let step = usize::from(self.l.ty(last).lanes());
        let mut lanes = value.lanes.next_power_of_two().min(step);
        let padding = self.l.like(last, neutral);
        let padded = self.l.shuffle(last, padding, |at| {
            (at < lanes).then_some(if at <= last_lane { at } else { step })
        });
        value.parts.pop();
        let mut rest = value.parts.iter().fold(padded, |rest, &part| self.l.binary(op, rest, part));
        while lanes > 1 {
            lanes /= 2;
            let [low, high] = [0, lanes].map(|start| self.l.slice(rest, start, lanes));
            rest = self.l.binary(op, low, high);
        }
        self.l.extract(rest, 0)
    }

    /// An old input as a call or an intrinsic expects it.
    pub fn as_declared(&mut self, input: NodeId) -> NodeId {
        let (ty, copy) = (self.l.old.ty(input), self.l.copy_of(input));
        match ty {
            _ if is_mask(ty) => self.mask_to_bits(input, self.declared_type(ty)),
            _ if self.l.ty(copy) == ty => copy,
            _ => self.machine.target.resize(&mut self.l, copy, ty),
        }
    }

    /// What a call or an intrinsic has yielded for an old value of type `ty`, in registers.
    pub fn in_registers(&mut self, declared: NodeId, ty: Type) -> NodeId {
        if is_mask(ty) {
            let mask = self.bits_to_mask(declared, ty, self.usual_width(ty));
            return self.bundle(mask);
        }
        if !ty.is_vector() || self.machine.fills_register(ty) {
            return declared;
        }
        let register = self.part_type(ty.lane(), ty.lanes().into());
        self.machine.target.resize(&mut self.l, declared, register)
    }

    /// An intrinsic takes and yields a mask as the bits of a word.
    fn declared_type(&self, ty: Type) -> Type {
        if is_mask(ty) { self.l.b.word() } else { ty }
    }
}
