//! Builds a function that does a loop's iterations in vectors.
//!
//! It takes a count, which is a multiple of [`Shape::iterations`] other than zero, and the values of
//! [`VectorLoop::inputs`] in the first iteration. It returns one value for each carried one: the
//! total or the extreme of the terms that it has seen, or the value after the last iteration.

use super::body::{Body, Leaf, carried_type};
use super::carried::Role;
use super::memory::{Layout, Stream};
use super::ranges::Ranges;
use super::sums::{Gatherer, accumulator_type, shuffle};
use super::widen::Widener;
use crate::builder::Builder;
use crate::ir::*;
use crate::legalize::vectors::VectorTarget;
use crate::rewrite::Copier;
use crate::rewrite::counting::{Counting, advance};
use std::fmt;
use std::sync::Arc;

pub struct VectorLoop {
    pub graph: Graph,
    /// Linear values and phis of the scalar loop.
    pub inputs: Vec<NodeId>,
    /// The most bits in any lane.
    pub widest: u32,
}

impl VectorLoop {
    /// What it is given for `count` iterations, of which the first is that of `counting`.
    pub fn arguments(&self, copier: &mut Copier, counting: &Counting, count: NodeId) -> Values {
        let inputs = self.inputs.iter().map(|&input| {
            let (value, ty) = (counting.first(copier, input), copier.old.ty(input));
            if ty == Type::I1 { copier.b.resize(value, passed_type(ty)) } else { value }
        });
        std::iter::once(count).chain(inputs).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub features: Features,
    pub register_bytes: u32,
    pub lanes: u16,
    /// How many vectors follow each other in the body. It is the loop's unroll factor.
    pub copies: u16,
    /// If not, the count is `iterations`, and there is no loop.
    pub repeats: bool,
}

impl Shape {
    pub fn iterations(self) -> u32 {
        u32::from(self.lanes) * u32::from(self.copies)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} lanes in {}-bit registers", self.lanes, 8 * self.register_bytes)
    }
}

/// What a vector loop has made of its parameters before it starts.
pub struct Entry {
    pub inputs: Vec<NodeId>,
    /// The address of each stream in the first iteration.
    pub starts: Values,
    /// Each leaf of the body, with its first value, or with none if that comes later.
    leaves: Vec<(NodeId, Leaf, Option<NodeId>)>,
}

impl Entry {
    /// The parameter that stands for one of the inputs, in its own type.
    fn input(&self, b: &mut Builder, old: &Graph, n: NodeId) -> NodeId {
        let param = b.param(1 + self.inputs.iter().position(|&it| it == n).expect("it is listed"));
        if old.ty(n) == Type::I1 { b.resize(param, Type::I1) } else { param }
    }
}

/// What all the vector loops for one scalar loop are made from.
pub struct Source<'a> {
    pub g: &'a Graph,
    pub body: &'a Body,
    pub roles: &'a [Role],
    pub ranges: Ranges,
    pub goes_on: Likelihood,
    pub target: &'static dyn VectorTarget,
}

/// The type in which a value is passed and returned.
pub fn passed_type(ty: Type) -> Type {
    if ty == Type::I1 { Type::I8 } else { ty }
}

impl Source<'_> {
    /// Starts a function with these results.
    pub fn begin(&self, shape: Shape, results: &[Type]) -> (Builder<'static>, Entry) {
        let (g, body, streams) = (self.g, self.body, &self.body.memory.streams);
        let mut entry = Entry { inputs: self.inputs(), starts: Values::new(), leaves: Vec::new() };
        let mut b = Builder::new(self.function(&entry.inputs, results, shape.features));
        for stream in streams {
            let base = entry.input(&mut b, g, stream.base);
            entry.starts.push(b.offset(base, stream.offset));
        }
        let mut leaves: Vec<(NodeId, Leaf)> = body.leaves.iter().map(|(&n, &it)| (n, it)).collect();
        leaves.sort_unstable_by_key(|leaf| leaf.0);
        for (n, leaf) in leaves {
            let first = match leaf {
                Leaf::Linear(old, _) => Some(entry.input(&mut b, g, old)),
                Leaf::Loaded { stream, .. } if streams[stream].step == 0 => {
                    let ty = body.scratch.ty(n);
                    let scalar = b.load(ty, entry.starts[stream], Align::BYTE);
                    Some(b.node(Op::Splat, ty.vector(shape.lanes), &[scalar]))
                }
                _ => None,
            };
            entry.leaves.push((n, leaf, first));
        }
        (b, entry)
    }

    /// Readies the `lanes` iterations that follow the first `done + skipped`. `load` gives the vector of
    /// a stream's field from the first one's address.
    pub fn widener<'w, 'p>(
        &'w self,
        b: &'w mut Builder<'p>,
        entry: &Entry,
        lanes: u16,
        (done, skipped): (NodeId, u16),
        load: impl Fn(&mut Builder, &Stream, usize, NodeId) -> NodeId,
    ) -> Widener<'w, 'p> {
        let body = self.body;
        let mut w = Widener::new(b, &body.scratch, &body.leaves, &self.ranges, self.target, lanes);
        w.skipped = skipped;
        for &(n, leaf, first) in &entry.leaves {
            let value = match (leaf, first) {
                (Leaf::Linear(_, step), Some(first)) if step != 0 => {
                    let op = if w.g.ty(n) == w.b.word() { Op::Offset } else { Op::Add };
                    advance(w.b, op, first, done, step)
                }
                (Leaf::Loaded { stream, field }, None) => {
                    let (start, stream) = (entry.starts[stream], &body.memory.streams[stream]);
                    let address = address_after(w.b, start, stream, (done, skipped));
                    load(w.b, stream, field, address)
                }
                _ => first.unwrap_or(NodeId::NONE),
            };
            w.leaves.insert(n, value);
        }
        w
    }

    /// Fails if the target lacks a masked store that the loop needs.
    pub fn build(&self, shape: Shape) -> Option<VectorLoop> {
        let (g, body, streams) = (self.g, self.body, &self.body.memory.streams);
        let results = body.carried.iter().map(|carried| passed_type(carried_type(g, carried.phi)));
        let (mut b, entry) = self.begin(shape, &results.collect::<Vec<_>>());
        let mut state: Values = smallvec::smallvec![b.constant(b.word(), 0)];
        for (carried, role) in body.carried.iter().zip(self.roles) {
            let ty = body.scratch.ty(carried.leaf);
            state.push(match role {
                Role::Total(total) => {
                    let accumulator = accumulator_type(ty, shape.register_bytes);
                    b.constant(accumulator, total.neutral(accumulator.lane()))
                }
                Role::Extreme(extreme) => b.constant(ty.vector(shape.lanes), extreme.neutral(ty)),
                Role::Ordered(_) => entry.input(&mut b, g, carried.phi),
                Role::Previous => {
                    let first = entry.input(&mut b, g, carried.phi);
                    let first = b.resize(first, ty);
                    b.node(Op::Splat, ty.vector(shape.lanes), &[first])
                }
            });
        }
        let neutral = state.clone();
        let header = b.label();
        if shape.repeats {
            b.jump(header, &state);
            state = b.enter_loop(header).expect("just jumped to");
        }
        let (done, mut widest) = (state[0], 8);
        // The copies' terms meet each other first, so that the next iteration waits for one step only.
        let before = state.clone();
        let gathering = || (1..).zip(self.roles).filter(|it| !it.1.is_continued());
        if shape.copies > 1 {
            gathering().for_each(|(at, _)| state[at] = neutral[at]);
        }
        for copy in 0..shape.copies {
            let place = (done, copy * shape.lanes);
            let load = |b: &mut Builder, stream: &Stream, field, address| {
                load(b, stream, field, address, shape.lanes)
            };
            let mut w = self.widener(&mut b, &entry, shape.lanes, place, load);
            self.carry(&mut w, &mut state[1..]);
            let stored: Vec<Values> = { body.stored.iter() }
                .map(|values| values.iter().map(|&value| w.whole(value)).collect())
                .collect();
            let masks: Vec<_> =
                (0..streams.len()).map(|at| body.masked.get(&at).map(|&it| w.whole(it))).collect();
            widest = w.widest;
            for (number, stream) in streams.iter().enumerate().filter(|it| it.1.is_store) {
                let address = address_after(&mut b, entry.starts[number], stream, place);
                match masks[number] {
                    Some(mask) => {
                        self.store_masked(&mut b, address, mask, stored[number][0], shape)?
                    }
                    None => store(&mut b, stream, &stored[number], address, shape.lanes),
                }
            }
        }
        for (at, role) in gathering().filter(|_| shape.copies > 1) {
            state[at] = match role {
                Role::Total(total) => b.binary(total.op, before[at], state[at]),
                Role::Extreme(extreme) => extreme.choose(&mut b, state[at], before[at]),
                Role::Ordered(_) | Role::Previous => state[at],
            };
        }
        if shape.repeats {
            state[0] = b.binary_const(Op::Add, done, shape.iterations().into());
            let has_more = b.cmp(Cond::Ne, state[0], b.param(0));
            let arms = b.branch(has_more, self.goes_on);
            let [again, exit] = arms.map(|arm| arm.expect("a fresh counter decides nothing"));
            b.resume_in(again);
            b.jump(header, &state);
            b.resume_in(exit);
        }
        let results = self.results(&mut b, &state[1..], shape);
        b.exit(Op::Return, &results);
        Some(VectorLoop { graph: b.finish(), inputs: entry.inputs, widest })
    }

    fn store_masked(
        &self,
        b: &mut Builder,
        address: NodeId,
        mask: NodeId,
        value: NodeId,
        shape: Shape,
    ) -> Option<()> {
        let lane = b.ty(value).lane();
        let each = lane.filling(shape.register_bytes).lanes().min(shape.lanes);
        (0..u64::from(shape.lanes)).step_by(each.into()).try_for_each(|start| {
            let [mask, value] = [mask, value].map(|x| shuffle(b, [x; 2], each, |at| start + at));
            let address = b.offset(address, start as i64 * i64::from(lane.bytes()));
            self.target.masked_store(b, address, mask, value).then_some(())
        })
    }

    fn inputs(&self) -> Vec<NodeId> {
        let body = self.body;
        let mut inputs: Vec<NodeId> = body.memory.streams.iter().map(|it| it.base).collect();
        inputs.extend(body.leaves.values().filter_map(|leaf| match leaf {
            Leaf::Linear(old, _) => Some(old),
            _ => None,
        }));
        let roles = body.carried.iter().zip(self.roles);
        inputs.extend(roles.filter(|it| it.1.is_continued()).map(|it| it.0.phi));
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    fn function(&self, inputs: &[NodeId], results: &[Type], features: Features) -> Function {
        let (g, outer) = (self.g, &self.g.function);
        let inputs = inputs.iter().map(|&input| passed_type(g.ty(input)));
        let params: Vec<Type> = std::iter::once(outer.word).chain(inputs).collect();
        let signature = Arc::new(Signature::of(&params, results));
        let stores = self.body.memory.streams.iter().any(|stream| stream.is_store);
        let arguments = if stores { Access::Write } else { Access::Read };
        Function {
            pointers: vec![PointerFacts::default(); params.len()],
            signature,
            effects: Effects { arguments, ..Effects::PURE },
            inline: Inline::Never,
            cold: false,
            features,
            align: Align::BYTE,
            personality: None,
            description: None,
            ..outer.clone()
        }
    }

    /// Brings the carried values up to date. Totals may use the previous values, so those go first.
    fn carry(&self, w: &mut Widener, state: &mut [NodeId]) {
        let carried = || self.body.carried.iter().zip(self.roles).enumerate();
        for (at, (carried, _)) in carried().filter(|it| matches!(it.1.1, Role::Previous)) {
            let (current, lanes) = (w.whole(carried.next), w.lanes);
            let previous =
                shuffle(w.b, [state[at], current], lanes, |it| it + u64::from(lanes) - 1);
            w.leaves.insert(carried.leaf, previous);
            state[at] = current;
        }
        for (at, (_, role)) in carried() {
            let ty = w.b.ty(state[at]);
            state[at] = match role {
                Role::Total(total) => Gatherer { w, total, ty }.gather(state[at]),
                Role::Extreme(extreme) => {
                    let term = w.whole(extreme.term);
                    extreme.choose(w.b, term, state[at])
                }
                &Role::Ordered(term) => {
                    let terms = w.whole(term);
                    (0..w.lanes.into()).fold(state[at], |sum, lane| {
                        let term = w.b.extract(terms, lane);
                        w.b.binary(Op::FAdd, sum, term)
                    })
                }
                Role::Previous => state[at],
            };
        }
    }

    fn results(&self, b: &mut Builder, state: &[NodeId], shape: Shape) -> Values {
        let roles = self.roles.iter().zip(&self.body.carried).zip(state);
        let results = roles.map(|((role, carried), &lanes)| match role {
            Role::Total(total) => {
                let ty = self.body.scratch.ty(carried.leaf);
                let reduced = total.reduced(b, ty, lanes);
                b.resize(reduced, passed_type(ty))
            }
            Role::Extreme(extreme) => {
                let halves = (0..shape.lanes.ilog2()).rev().map(|log| 1 << log);
                let one = halves.fold(lanes, |lanes, half: u16| {
                    let [low, high] = [0, half.into()]
                        .map(|start: u64| shuffle(b, [lanes; 2], half, |it| start + it));
                    extreme.choose(b, high, low)
                });
                b.extract(one, 0)
            }
            Role::Ordered(_) => lanes,
            Role::Previous => {
                let last = b.extract(lanes, usize::from(shape.lanes) - 1);
                if b.ty(last) == Type::I1 { b.resize(last, Type::I8) } else { last }
            }
        });
        results.collect()
    }
}

/// The address of a stream after `done + skipped` iterations.
fn address_after(
    b: &mut Builder,
    start: NodeId,
    stream: &Stream,
    (done, skipped): (NodeId, u16),
) -> NodeId {
    let current = advance(b, Op::Offset, start, done, stream.step);
    b.binary_const(Op::Offset, current, i64::from(skipped).wrapping_mul(stream.step) as u64)
}

/// The bytes of `lanes` iterations of a stream, as an array of elements.
struct Run {
    /// From the first iteration's address to the lowest.
    offset: i64,
    element: Type,
    /// How many elements each iteration has.
    count: u64,
    lanes: u64,
    is_backwards: bool,
}

impl Run {
    fn new(stream: &Stream, layout: Layout, lanes: u16) -> Run {
        let element = if let Layout::Packed(whole) = layout { whole } else { stream.fields[0].ty };
        Run {
            offset: stream.step.min(0) * (i64::from(lanes) - 1),
            element,
            count: stream.step.unsigned_abs() / u64::from(element.bytes()),
            lanes: lanes.into(),
            is_backwards: stream.step < 0,
        }
    }

    fn ty(&self) -> Type {
        self.element.vector((self.count * self.lanes) as u16)
    }

    /// Where an iteration's elements stand among the iterations, and the other way round.
    fn place(&self, lane: u64) -> u64 {
        if self.is_backwards { self.lanes - 1 - lane } else { lane }
    }
}

fn load(b: &mut Builder, stream: &Stream, field: usize, address: NodeId, lanes: u16) -> NodeId {
    let (layout, field) = (stream.layout(b.word()), stream.fields[field]);
    if layout == Layout::Scattered {
        let scalars = (0..i64::from(lanes)).map(|lane| {
            let address = b.offset(address, lane * stream.step + i64::from(field.offset));
            b.load(field.ty, address, Align::BYTE)
        });
        let scalars: Values = scalars.collect();
        return b.node(Op::Vector, field.ty.vector(lanes), &scalars);
    }
    let run = Run::new(stream, layout, lanes);
    let address = b.offset(address, run.offset);
    let mut all = b.load(run.ty(), address, Align::BYTE);
    let (mut count, mut within) = (run.count, u64::from(field.offset / run.element.bytes()));
    // Of four fields, first the pair is taken that holds this one. Its neighbour shares that step.
    if count == 4 && run.element.bytes() == 4 && b.word() == Type::I64 {
        let pairs = b.bitcast(all, Type::I64.vector(2 * lanes));
        let wanted = shuffle(b, [pairs; 2], lanes, |lane| 2 * lane + within / 2);
        (all, count, within) = (b.bitcast(wanted, run.element.vector(2 * lanes)), 2, within % 2);
    }
    let none = b.undef(b.ty(all));
    let chosen = shuffle(b, [all, none], lanes, |lane| run.place(lane) * count + within);
    if layout == Layout::Interleaved { b.bitcast(chosen, field.ty.vector(lanes)) } else { chosen }
}

/// `values` has a vector for each field, or one for all if the stream is packed.
fn store(b: &mut Builder, stream: &Stream, values: &[NodeId], address: NodeId, lanes: u16) {
    let layout = stream.layout(b.word());
    if layout == Layout::Scattered {
        for lane in 0..lanes {
            for (field, &value) in stream.fields.iter().zip(values) {
                let offset = i64::from(lane) * stream.step + i64::from(field.offset);
                let (address, scalar) = (b.offset(address, offset), b.extract(value, lane.into()));
                b.store(address, scalar, Align::BYTE);
            }
        }
        return;
    }
    let mut run = Run::new(stream, layout, lanes);
    let mut joined: Values =
        values.iter().map(|&value| b.bitcast(value, run.element.vector(lanes))).collect();
    // Neighbouring fields are zipped into lanes of twice the width, as every target can do.
    while run.count >= 4 && run.count.is_power_of_two() && run.element.bits() < b.word().bits() {
        run.element = Type::int(2 * run.element.bits()).expect("it is at most a word");
        run.count /= 2;
        let zip = |pair: &[NodeId]| {
            let zipped =
                shuffle(b, [pair[0], pair[1]], 2 * lanes, |at| at / 2 + at % 2 * run.lanes);
            b.bitcast(zipped, run.element.vector(lanes))
        };
        joined = joined.chunks(2).map(zip).collect();
    }
    while joined.len() > 2 {
        let (ty, none) = (b.ty(joined[0]), b.undef(b.ty(joined[0])));
        let pairs = joined.chunks(2).map(|pair| [pair[0], pair.get(1).copied().unwrap_or(none)]);
        joined = pairs.map(|pair| shuffle(b, pair, 2 * ty.lanes(), |lane| lane)).collect();
    }
    let second = joined.get(1).copied().unwrap_or_else(|| b.undef(b.ty(joined[0])));
    let pick = |at: u64| at % run.count * run.lanes + run.place(at / run.count);
    let all = shuffle(b, [joined[0], second], run.ty().lanes(), pick);
    let address = b.offset(address, run.offset);
    b.store(address, all, Align::BYTE);
}
