//! If-conversion: one iteration of a loop as expressions without branches.
//!
//! The expressions are scalar, and live in a scratch graph, whose builder simplifies them. A phi
//! becomes a Select on the conditions that lead from its block's dominator to each edge. What a
//! field of a store holds is followed through the blocks in the same way, so a store on each arm of
//! a branch becomes one store of a Select.
//!
//! A condition may be poison on a path that did not test it. It is then combined by `And` with a
//! false one, which decides the result. Arms that are not chosen cannot trap, since a division by
//! anything but a constant is refused, and [`Memory`] has accepted each load.

use super::Refusal;
use super::memory::{Layout, Memory, Stream};
use super::operators::{has_vector_form, lane_operator};
use crate::analysis::alias::Object;
use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::builder::Builder;
use crate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub const NO_VECTOR_FORM: Refusal = "an operation has no vector form";
pub const CONDITIONAL_STORE: Refusal = "it stores under a condition";
const MAX_SWITCH_CASES: usize = 32;
/// A small counter starts below this, and moves by less. So it fits a signed lane of 32 bits.
pub const MAX_SMALL: i64 = 1 << 30;

pub struct Body {
    pub scratch: Builder<'static>,
    /// What the scratch graph's opaque values stand for.
    pub leaves: FxHashMap<NodeId, Leaf>,
    pub memory: Memory,
    /// For each stream of stores, the value of each field, or of the whole step if it is packed.
    pub stored: Vec<Values>,
    /// The streams of stores that need a mask, each with its condition.
    pub masked: FxHashMap<usize, NodeId>,
    pub carried: Vec<CarriedValue>,
    /// Linear values, with their steps, that must be tested to be [small](MAX_SMALL).
    pub small_counters: Vec<(NodeId, i64)>,
    /// Whether the iteration takes an exit that is none of the tests.
    pub leaves_early: NodeId,
}

#[derive(Clone, Copy)]
pub enum Leaf {
    /// A value of the loop that changes by this much on each iteration, which may be zero.
    Linear(NodeId, i64),
    /// A field of a stream of loads. Of a packed stream, it is the whole step.
    Loaded { stream: usize, field: usize },
    /// One of [`Body::carried`], at the start of the iteration.
    Carried(usize),
    /// A pack of the [superword vectoriser](super::superword).
    Packed(usize),
}

/// One of the header's phis that is no counter.
#[derive(Clone, Copy)]
pub struct CarriedValue {
    pub phi: NodeId,
    pub leaf: NodeId,
    pub next: NodeId,
}

pub fn is_lane(ty: Type, word: Type) -> bool {
    (ty.is_int() || ty == Type::F32 || ty == Type::F64) && ty.bits() <= word.bits()
}

/// A phi's own type, or `I1` for a boolean that is kept in a wider integer.
pub fn carried_type(g: &Graph, phi: NodeId) -> Type {
    fn is_boolean(g: &Graph, n: NodeId, phi: NodeId, depth: u32) -> bool {
        let all = |inputs: &[NodeId]| {
            let is_one = |&input: &NodeId| input == phi || is_boolean(g, input, phi, depth - 1);
            depth > 0 && inputs.len() <= 8 && inputs.iter().all(is_one)
        };
        match g.op(n) {
            Op::ZExt => g.ty(g.input(n, 0)) == Type::I1,
            Op::Phi => all(g.inputs(n)),
            Op::Select => all(&g.inputs(n)[1..]),
            _ => g.as_const(n).is_some_and(|bits| bits <= 1),
        }
    }
    if g.ty(phi).is_int() && is_boolean(g, phi, phi, 3) { Type::I1 } else { g.ty(phi) }
}

impl Body {
    /// `tests` are the loop's exits, none of which is taken.
    pub fn new(it: &Loop, tests: &[Test]) -> Result<Body, Refusal> {
        let g = it.g;
        let phis: Values =
            it.variables().filter(|&phi| it.induction().step(phi).is_none()).collect();
        let memory = Memory::new(it, &accesses(it, tests, &phis)?)?;
        let function = Function::new(Arc::default(), g.function.word);
        let mut converter = Converter {
            it,
            tests,
            b: Builder::new(function),
            memory: &memory,
            leaves: FxHashMap::default(),
            copies: FxHashMap::default(),
            fields: FxHashMap::default(),
            masked: FxHashMap::default(),
            small_counters: Vec::new(),
        };
        let mut starts = Values::new();
        for (number, &phi) in phis.iter().enumerate() {
            let leaf = converter.leaf(carried_type(g, phi), Leaf::Carried(number))?;
            let value = converter.b.resize(leaf, g.ty(phi));
            converter.copies.insert(phi, value);
            starts.push(leaf);
        }
        let mut carried = Vec::new();
        for (&phi, leaf) in phis.iter().zip(starts) {
            let again = g.inputs(phi)[1..].iter().map(|&input| converter.value(input));
            let again: Values = again.collect::<Result<_, _>>()?;
            let next = converter.merge(it.header, &again)?;
            let next = converter.b.resize(next, carried_type(g, phi));
            carried.push(CarriedValue { phi, leaf, next });
        }
        let mut stored = vec![Values::new(); memory.streams.len()];
        for (number, stream) in memory.streams.iter().enumerate().filter(|it| it.1.is_store) {
            for field in 0..stream.fields.len() {
                stored[number].push(converter.stored_value(number, field)?);
            }
            if let Layout::Packed(whole) = stream.layout(g.function.word) {
                stored[number] =
                    smallvec::smallvec![converter.packed(stream, &stored[number], whole)];
            }
        }
        let (mut leaves_early, mut known) = (converter.b.bool(false), FxHashMap::default());
        for exit in it.exits().filter(|&exit| tests.iter().all(|test| test.block != g.idom(exit))) {
            let is_taken = converter.reaches(it.header, exit, &mut known)?;
            leaves_early = converter.b.binary(Op::Or, leaves_early, is_taken);
        }
        let Converter { b: scratch, leaves, masked, small_counters, .. } = converter;
        Ok(Body { scratch, leaves, memory, stored, masked, carried, small_counters, leaves_early })
    }
}

/// The stores, and the loads that a store, a carried value or a branch needs, in the loop's order.
fn accesses(it: &Loop, tests: &[Test], carried: &[NodeId]) -> Result<Vec<NodeId>, Refusal> {
    let (g, induction) = (it.g, it.induction());
    let pinned = || it.blocks.iter().flat_map(|&block| g.body(block)).copied();
    let mut pending: Vec<NodeId> = carried.to_vec();
    for n in pinned() {
        match g.op(n) {
            Op::Store(_) => pending.push(g.input(n, 2)),
            op if op.is_hint() || matches!(op, Op::Load(_)) => {}
            op if op.is_division() => return Err("it divides by a variable"),
            Op::Copy(_) | Op::Move(_) | Op::Fill(_) => return Err("it copies or fills a block"),
            _ => return Err(NO_VECTOR_FORM),
        }
    }
    for &block in it.blocks.iter().filter(|&&block| tests.iter().all(|test| test.block != block)) {
        match g.op(g.terminator(block)) {
            Op::Jump(_) => {}
            Op::If(_) | Op::Switch(_) => pending.push(g.input(g.terminator(block), 0)),
            _ => return Err(NO_VECTOR_FORM),
        }
    }
    let mut needed = FxHashSet::default();
    while let Some(n) = pending.pop() {
        if needed.insert(n) && !matches!(g.op(n), Op::Load(_)) && induction.step(n).is_none() {
            pending.extend(g.inputs(n));
        }
    }
    Ok(pinned().filter(|n| g.ty(*n) == Type::MEMORY || needed.contains(n)).collect())
}

struct Converter<'a> {
    it: &'a Loop<'a>,
    tests: &'a [Test],
    b: Builder<'static>,
    memory: &'a Memory,
    leaves: FxHashMap<NodeId, Leaf>,
    copies: FxHashMap<NodeId, NodeId>,
    /// The leaf of each field that is loaded.
    fields: FxHashMap<(usize, usize), NodeId>,
    masked: FxHashMap<usize, NodeId>,
    small_counters: Vec<(NodeId, i64)>,
}

impl Converter<'_> {
    fn leaf(&mut self, ty: Type, leaf: Leaf) -> Result<NodeId, Refusal> {
        if !is_lane(ty, self.b.word()) {
            return Err("it has values that no lane holds");
        }
        let node = self.b.opaque(ty);
        self.leaves.insert(node, leaf);
        Ok(node)
    }

    /// The loop's size bounds the depth.
    fn value(&mut self, n: NodeId) -> Result<NodeId, Refusal> {
        if let Some(&copy) = self.copies.get(&n) {
            return Ok(copy);
        }
        let g = self.it.g;
        let (op, ty) = (g.op(n), g.ty(n));
        let copy = match (op, self.it.induction().step(n)) {
            _ if !is_lane(ty, self.b.word()) => return Err("it has values that no lane holds"),
            (Op::Const(bits), _) => self.b.constant(ty, bits),
            (Op::Undef, _) => self.b.undef(ty),
            // The extension of an invariant shows how few bits it has.
            (Op::ZExt | Op::SExt, Some(0)) => self.operator(n)?,
            // Masks cannot count.
            (Op::Phi, Some(1 | -1)) if ty == Type::I1 => return Err(NO_VECTOR_FORM),
            (_, Some(1 | -1)) if ty == Type::I1 => self.operator(n)?,
            (_, Some(step)) => self.leaf(ty, Leaf::Linear(n, step))?,
            (Op::Load(_), _) => {
                let access = self.memory.accesses.iter().find(|access| access.0 == n);
                let &(_, stream, field) = access.expect("it was found to be needed");
                let loaded = self.loaded(stream, field)?;
                self.b.bitcast(loaded, ty)
            }
            (Op::Phi, _) => {
                let values = g.inputs(n).iter().map(|&input| self.value(input));
                let values: Values = values.collect::<Result<_, _>>()?;
                self.merge(g.block(n), &values)?
            }
            _ => self.operator(n)?,
        };
        self.copies.insert(n, copy);
        Ok(copy)
    }

    fn operator(&mut self, n: NodeId) -> Result<NodeId, Refusal> {
        let g = self.it.g;
        let (op, ty) = (g.op(n), g.ty(n));
        if !has_vector_form(op) {
            return Err(NO_VECTOR_FORM);
        }
        let inputs = g.inputs(n).iter().map(|&input| self.value(input));
        let inputs: Values = inputs.collect::<Result<_, _>>()?;
        // Few instruction sets convert lanes of 64 bits, and an index hardly ever needs them.
        if let Op::SignedToFloat | Op::UnsignedToFloat = op
            && let Some(&Leaf::Linear(counter, step @ 1..MAX_SMALL)) = self.leaves.get(&inputs[0])
            && g.ty(counter) == Type::I64
        {
            self.small_counters.push((counter, step));
            let low = self.b.resize(inputs[0], Type::I32);
            return Ok(self.b.verbatim(Op::SignedToFloat, ty, &[low]));
        }
        lane_operator(&mut self.b, op, ty, &inputs).ok_or(NO_VECTOR_FORM)
    }

    /// The integer whose bytes are those of a stream's fields.
    fn packed(&mut self, stream: &Stream, values: &[NodeId], whole: Type) -> NodeId {
        let b = &mut self.b;
        let mut packed = b.constant(whole, 0);
        for (field, &value) in stream.fields.iter().zip(values) {
            let bits = b.bitcast(value, field.ty.with_integer_lanes());
            let wide = b.resize(bits, whole);
            let placed = b.binary_const(Op::Shl, wide, 8 * u64::from(field.offset));
            packed = b.binary(Op::Or, packed, placed);
        }
        packed
    }

    fn loaded(&mut self, number: usize, field: usize) -> Result<NodeId, Refusal> {
        let stream = &self.memory.streams[number];
        let wanted = stream.fields[field];
        let (field, ty) = match stream.layout(self.b.word()) {
            Layout::Packed(whole) => (0, whole),
            _ => (field, wanted.ty),
        };
        let leaf = match self.fields.get(&(number, field)) {
            Some(&leaf) => leaf,
            None => self.leaf(ty, Leaf::Loaded { stream: number, field })?,
        };
        self.fields.insert((number, field), leaf);
        Ok(match ty == wanted.ty {
            true => leaf,
            false => self.b.part_of(leaf, wanted.offset.into(), wanted.ty).ok_or(NO_VECTOR_FORM)?,
        })
    }

    /// The value that is `values[i]` when `join` is entered by its edge `i`. For the header, only
    /// the back edges count.
    fn merge(&mut self, join: BlockId, values: &[NodeId]) -> Result<NodeId, Refusal> {
        let g = self.it.g;
        let sources = g.predecessors(join).skip(usize::from(join == self.it.header));
        let top = sources.clone().reduce(|a, b| g.common_dominator(a, b)).expect("it is reached");
        // One value needs no condition: that of a switch's default, or else the commonest.
        let is_default =
            |from: BlockId| match (g.op(g.head(from)), g.op(g.terminator(g.idom(from)))) {
                (Op::Proj(arm), Op::Switch(table)) => g.switch(table).default == Some(arm),
                _ => false,
            };
        let rank = |&(from, value): &(BlockId, &NodeId)| {
            (is_default(from), values.iter().filter(|&other| other == value).count())
        };
        let usual = *sources.clone().zip(values).max_by_key(rank).expect("it is reached").1;
        let mut reaches = FxHashMap::default();
        let mut merged = usual;
        for (at, &value) in values.iter().enumerate() {
            if value == usual || values[..at].contains(&value) {
                continue;
            }
            let mut condition = self.b.bool(false);
            for (from, _) in sources.clone().zip(values).filter(|edge| *edge.1 == value) {
                let taken = self.reaches(top, from, &mut reaches)?;
                condition = self.b.binary(Op::Or, condition, taken);
            }
            merged = self.b.select(condition, value, merged);
        }
        Ok(merged)
    }

    /// Whether an iteration that passes through `top` goes on to `block`, which `top` dominates.
    fn reaches(
        &mut self,
        top: BlockId,
        block: BlockId,
        known: &mut FxHashMap<BlockId, NodeId>,
    ) -> Result<NodeId, Refusal> {
        let g = self.it.g;
        if block == top || self.it.always_runs(block) {
            return Ok(self.b.bool(true));
        } else if let Some(&condition) = known.get(&block) {
            return Ok(condition);
        }
        let mut condition = self.b.bool(false);
        for from in g.predecessors(block) {
            let mut taken = self.reaches(top, from, known)?;
            if let Op::Proj(arm) = g.op(g.head(block)) {
                let chosen = self.takes_arm(from, arm)?;
                taken = self.b.binary(Op::And, taken, chosen);
            }
            condition = self.b.binary(Op::Or, condition, taken);
        }
        known.insert(block, condition);
        Ok(condition)
    }

    fn takes_arm(&mut self, block: BlockId, arm: u32) -> Result<NodeId, Refusal> {
        let g = self.it.g;
        if self.tests.iter().any(|test| test.block == block) {
            return Ok(self.b.bool(true));
        }
        let value = self.value(g.input(g.terminator(block), 0))?;
        let Op::Switch(table) = g.op(g.terminator(block)) else {
            return Ok(if arm == 0 { value } else { self.b.not(value) });
        };
        let table = g.switch(table);
        let is_default = table.default == Some(arm);
        let cases = table.cases.iter().filter(|case| (case.1 == arm) != is_default);
        let cases: Vec<u64> = cases.map(|case| case.0).collect();
        let runs = cases.chunk_by(|a, b| a.wrapping_add(1) == *b);
        if runs.clone().count() > MAX_SWITCH_CASES {
            return Err("it has a big switch");
        }
        let mut any = self.b.bool(false);
        for run in runs {
            let within = self.b.binary_const(Op::Sub, value, run[0]);
            let is_within = self.b.cmp_const(Cond::ULe, within, run.len() as u64 - 1);
            any = self.b.binary(Op::Or, any, is_within);
        }
        Ok(if is_default { self.b.not(any) } else { any })
    }

    /// What a field of a stream of stores holds when the iteration ends.
    fn stored_value(&mut self, stream: usize, field: usize) -> Result<NodeId, Refusal> {
        let g = self.it.g;
        let ty = self.memory.streams[stream].fields[field].ty;
        let loaded = self.memory.loaded_field(stream, field);
        let old = match loaded {
            Some((stream, field)) => self.loaded(stream, field)?,
            None => self.b.undef(ty),
        };
        let old = self.b.bitcast(old, ty);
        let value = self.at_end(stream, field, old, |this, store| {
            let value = this.value(g.input(store, 2))?;
            Ok(this.b.bitcast(value, ty))
        })?;
        let is_read = loaded.is_some_and(|at| self.memory.streams[at.0].fields[at.1].is_certain);
        if is_read && self.may_write_back(stream) {
            return Ok(value);
        }
        let never = self.b.bool(false);
        let is_stored = self.at_end(stream, field, never, |this, _| Ok(this.b.bool(true)))?;
        if self.b.as_const(is_stored) != Some(1) {
            if self.memory.streams[stream].step != ty.bytes().into() {
                return Err(CONDITIONAL_STORE);
            }
            self.masked.insert(stream, is_stored);
        }
        Ok(value)
    }

    /// Follows a value through an iteration. It starts as `initial`, and each store to a field sets it.
    fn at_end(
        &mut self,
        stream: usize,
        field: usize,
        initial: NodeId,
        mut set: impl FnMut(&mut Self, NodeId) -> Result<NodeId, Refusal>,
    ) -> Result<NodeId, Refusal> {
        let (it, g) = (self.it, self.it.g);
        let mut states = FxHashMap::<BlockId, NodeId>::default();
        let merged = |this: &mut Self, states: &FxHashMap<_, NodeId>, join: BlockId| {
            let sources = g.predecessors(join).skip(usize::from(join == it.header));
            this.merge(join, &sources.map(|from| states[&from]).collect::<Values>())
        };
        for &block in it.blocks {
            let mut state =
                if block == it.header { initial } else { merged(self, &states, block)? };
            for &(n, ..) in self.memory.accesses.iter().filter(|access| {
                (access.1, access.2) == (stream, field) && g.block(access.0) == block
            }) {
                state = set(self, n)?;
            }
            states.insert(block, state);
        }
        merged(self, &states, it.header)
    }

    /// Whether bytes that the loop reads may be stored again as they are, which `docs/ir.md` allows
    /// where nothing else can change them.
    fn may_write_back(&self, stream: usize) -> bool {
        let g = self.it.g;
        match self.it.object_of(self.memory.streams[stream].base) {
            object @ Object::Slot(_) => g.escapes().is_private(g, object),
            Object::Param(position) => g.function.pointers[position as usize].writable,
            _ => false,
        }
    }
}
