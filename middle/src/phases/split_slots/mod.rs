//! Scalar replacement of aggregates (SROA): turns stack slots into SSA values.
//!
//! A slot can be split if it is only loaded, stored, copied and filled, at constant offsets. Its
//! bytes are divided into *parts* (see [`plan`]): most become variables, and long runs that are only
//! ever copied stay in smaller slots. Every access is then put together from the parts that it
//! overlaps, so enum payloads of different shapes can share them.

mod plan;
mod residents;
mod spread;

use crate::builder::{Builder, Variable};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use plan::{Span, Storage};
use residents::Residents;

pub struct SplitSlots;

impl RWPhase for SplitSlots {
    const NAME: &'static str = "split-slots";

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        let plans = plan::plan(graph)?;
        let prepare = |copier: &mut Copier| {
            let mut parts_of = |slot: &Slot, parts: Vec<(Span, Storage)>| -> Vec<Part> {
                parts
                    .into_iter()
                    .map(|(span, storage)| Part::new(copier.b, slot, span, storage))
                    .collect()
            };
            let slots =
                graph.slots().iter().zip(plans).map(|(slot, plan)| Some(parts_of(slot, plan?)));
            let slots: Vec<_> = slots.collect();
            Splitter { residents: Residents::new(copier, &slots), slots }
        };
        Some(rebuild(graph, context, prepare).0)
    }
}

/// The slot and offset that an address names directly.
#[inline]
fn as_slot_address(g: &Graph, address: NodeId) -> Option<(SlotId, u64)> {
    let (base, offset) = g.split_address(address);
    match g.op(base) {
        Op::Slot(slot) => Some((slot, offset as u64)),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Part {
    span: Span,
    home: Home,
}

#[derive(Clone, Copy)]
enum Home {
    /// In the low bytes of a variable.
    Variable(Variable, Type),
    /// From this address on.
    Memory(NodeId, Align),
    /// Never read, so not kept.
    Nowhere,
}

impl Part {
    fn new(b: &mut Builder, whole: &Slot, span: Span, storage: Storage) -> Part {
        let home = match storage {
            Storage::Value(ty) => Home::Variable(b.variable(ty), ty),
            Storage::Unread => Home::Nowhere,
            Storage::Memory => {
                let align = whole.align.at_offset(span.start);
                let slot = b.add_slot(Slot { size: span.size(), align });
                b.escapes.contain(slot);
                Home::Memory(b.address(Op::Slot(slot)), align)
            }
        };
        Part { span, home }
    }

    /// The address of byte `at` of the whole, for a part that is in memory.
    fn address(&self, b: &mut Builder, at: u64) -> Option<(NodeId, Align)> {
        let Home::Memory(base, align) = self.home else { return None };
        let offset = at - self.span.start;
        Some((b.offset(base, offset as i64), align.at_offset(offset)))
    }
}

struct Splitter {
    /// Ascending parts for each slot that is split.
    slots: Vec<Option<Vec<Part>>>,
    residents: Residents,
}

impl Splitter {
    fn parts_at(&self, g: &Graph, address: NodeId) -> Option<(&[Part], u64)> {
        let (slot, offset) = as_slot_address(g, address)?;
        Some((self.slots[slot.index()].as_deref()?, offset))
    }

    /// A Copy or Fill that touches a split slot.
    fn bulk(&self, copier: &mut Copier, n: NodeId, align: Align) {
        let old = copier.old;
        let size = old.as_const(old.input(n, 3)).expect("planned with a constant length");
        let is_fill = matches!(old.op(n), Op::Fill(_));
        let [to, from] = [1, 2].map(|position| old.input(n, position));
        let mut outside = [to, from].map(|address| {
            let home = match self.parts_at(old, address) {
                Some(_) => Home::Nowhere,
                None => Home::Memory(copier.value(address), align),
            };
            [Part { span: Span::new(0, size), home }]
        });
        let residents = self.residents.of(old, to);
        let [outside_to, outside_from] = &mut outside;
        let (targets, to) = self.parts_at(old, to).unwrap_or((outside_to, 0));
        let (sources, from) = self.parts_at(old, from).unwrap_or((outside_from, 0));
        let byte = is_fill.then(|| copier.value(old.input(n, 2)));
        let b = &mut *copier.b;
        residents::overwritten(b, residents, targets, Span::new(to, size));
        for (target, span) in overlapping(targets, Span::new(to, size)) {
            let source_span = Span::new(span.start - to + from, span.size());
            match (target.address(b, span.start), byte) {
                _ if matches!(target.home, Home::Nowhere) => {
                    residents::copied_unread(b, residents, span, sources, source_span)
                }
                (Some((address, align)), Some(byte)) => {
                    let length = b.constant(b.word(), span.size());
                    b.effect(Op::Fill(align), &[address, byte, length], &[]);
                }
                (None, _) => {
                    for (at, ty) in units(b, target, span) {
                        let value = match byte {
                            Some(byte) => b
                                .repeated_byte(byte, ty)
                                .expect("parts have lanes of a word at most"),
                            None => read(b, sources, at - to + from, ty),
                        };
                        write(b, targets, at, value);
                        residents::stored(b, residents, targets, at, value);
                    }
                }
                (Some(_), None) => {
                    for (source, span) in overlapping(sources, source_span) {
                        if let Some((origin, origin_align)) = source.address(b, span.start) {
                            let (address, align) =
                                target.address(b, span.start - from + to).expect("in memory");
                            let length = b.constant(b.word(), span.size());
                            b.effect(
                                Op::Copy(align.min(origin_align)),
                                &[address, origin, length],
                                &[],
                            );
                            continue;
                        }
                        for (at, ty) in units(b, source, span) {
                            let value = read(b, sources, at, ty);
                            write(b, targets, at - from + to, value);
                        }
                    }
                }
            }
        }
    }
}

impl Rewrite for Splitter {
    const KEEPS_WRITES: bool = true;

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let old = copier.old;
        let parts_at = |position| self.parts_at(old, old.input(n, position));
        match old.op(n) {
            Op::Load(_) => {
                let Some((parts, at)) = parts_at(1) else { return copier.copy_node(n) };
                let value = read(copier.b, parts, at, old.ty(n));
                return copier.define(n, value);
            }
            Op::Store(_) => {
                let Some((parts, at)) = parts_at(1) else { return copier.copy_node(n) };
                let value = copier.value(old.input(n, 2));
                write(copier.b, parts, at, value);
                let residents = self.residents.of(old, old.input(n, 1));
                residents::stored(copier.b, residents, parts, at, value);
            }
            Op::Copy(align) | Op::Fill(align) if parts_at(1).or(parts_at(2)).is_some() => {
                self.bulk(copier, n, align)
            }
            op @ (Op::SlotBegin(slot) | Op::SlotEnd(slot)) => {
                let Some(parts) = &self.slots[slot.index()] else { return copier.copy_node(n) };
                let (b, begins) = (&mut *copier.b, op == Op::SlotBegin(slot));
                for part in parts {
                    match part.home {
                        Home::Variable(variable, ty) if begins => {
                            let nothing = b.undef(ty);
                            b.assign(variable, nothing);
                        }
                        Home::Memory(address, _) => {
                            let Op::Slot(slot) = b.op(address) else {
                                unreachable!("a part's own slot")
                            };
                            b.effect(
                                if begins { Op::SlotBegin(slot) } else { Op::SlotEnd(slot) },
                                &[],
                                &[],
                            );
                        }
                        _ => {}
                    }
                }
            }
            _ => return copier.copy_node(n),
        }
        copier.skip_effect(n);
    }
}

/// The parts that share bytes with `span`, each with those bytes.
fn overlapping(parts: &[Part], span: Span) -> impl Iterator<Item = (&Part, Span)> {
    let first = parts.partition_point(|part| part.span.end <= span.start);
    parts[first..].iter().map_while(move |part| Some((part, part.span.intersect(span)?)))
}

/// Values that together are `span` of a part: the part's own, or else aligned integers.
fn units(b: &Builder, part: &Part, span: Span) -> smallvec::SmallVec<[(u64, Type); 4]> {
    match part.home {
        Home::Variable(_, ty) if span == Span::new(part.span.start, ty.bytes().into()) => {
            smallvec::smallvec![(span.start, ty)]
        }
        _ => span.integers(part.span.start, b.word()).collect(),
    }
}

/// How to take a wide value apart, or put it together: by the lanes that the parts suggest.
fn lanes_for(b: &Builder, first: &Part, ty: Type) -> Type {
    let (word, lane) = (b.word(), ty.lane());
    let by_words = ty.bits().is_multiple_of(word.bits())
        && (!ty.is_vector() || first.span.size() != lane.bytes().into());
    if by_words { word.vector((ty.bits() / word.bits()) as u16) } else { ty }
}

fn read(b: &mut Builder, parts: &[Part], at: u64, ty: Type) -> NodeId {
    let span = Span::new(at, ty.bytes().into());
    let Some((first, within)) = overlapping(parts, span).next() else { return b.undef(ty) };
    if within == span {
        let value = match (first.home, first.address(b, at)) {
            (_, Some((address, align))) => Some(b.load(ty, address, align)),
            (Home::Variable(variable, _), _) => {
                let whole = b.read(variable);
                b.part_of(whole, at - first.span.start, ty)
            }
            _ => Some(b.undef(ty)),
        };
        if let Some(value) = value {
            return value;
        }
    }
    if ty == Type::F64 && b.word() == Type::I32 {
        let halves = [0, 4].map(|offset| read(b, parts, at + offset, Type::I32));
        return b.node(Op::FromHalves, ty, &halves);
    }
    let Some(integer) = Type::int(ty.bits()).filter(|_| !ty.is_vector()) else {
        let vector = lanes_for(b, first, ty);
        let (lane, step) = (vector.lane(), u64::from(vector.lane().bytes()));
        let lanes: Values = (0..vector.lanes().into())
            .map(|number: u64| read(b, parts, at + number * step, lane))
            .collect();
        let value = b.node(Op::Vector, vector, &lanes);
        return b.bitcast(value, ty);
    };
    let mut value = b.undef(integer);
    for (part, within) in overlapping(parts, span) {
        for (start, piece) in within.integers(part.span.start, b.word()) {
            let piece = read(b, parts, start, piece);
            if b.op(piece) != Op::Undef {
                let wide = b.resize(piece, integer);
                let placed = b.binary_const(Op::Shl, wide, 8 * (start - at));
                value = b.binary(Op::Or, value, placed);
            }
        }
    }
    b.bitcast(value, ty)
}

fn write(b: &mut Builder, parts: &[Part], at: u64, value: NodeId) {
    let ty = b.ty(value);
    let span = Span::new(at, ty.bytes().into());
    let Some((first, within)) = overlapping(parts, span).next() else { return };
    if within == span {
        match (first.home, first.address(b, at)) {
            (_, Some((address, align))) => return b.store(address, value, align),
            (Home::Variable(variable, whole), _) => {
                if let Some(updated) =
                    updated(b, variable, whole, first.span.size(), at - first.span.start, value)
                {
                    return b.assign(variable, updated);
                }
            }
            _ => return,
        }
    }
    if ty == Type::F64 && b.word() == Type::I32 {
        let [low, high] = b.halves(value);
        write(b, parts, at, low);
        return write(b, parts, at + 4, high);
    }
    if ty.is_vector() || ty.bits() > b.word().bits() {
        let vector = lanes_for(b, first, ty);
        let (value, lane) = (b.bitcast(value, vector), vector.lane());
        for number in 0..vector.lanes().into() {
            let index = b.constant(Type::I32, number);
            let piece = b.node(Op::Extract, lane, &[value, index]);
            write(b, parts, at + number * u64::from(lane.bytes()), piece);
        }
        return;
    }
    for (part, within) in overlapping(parts, span) {
        for (start, piece) in within.integers(part.span.start, b.word()) {
            let piece = b.part_of(value, start - at, piece).expect("a scalar has integer parts");
            write(b, parts, start, piece);
        }
    }
}

/// The variable's value with `value` put `offset` bytes into its `size` bytes, if one step does that.
fn updated(
    b: &mut Builder,
    variable: Variable,
    whole: Type,
    size: u64,
    offset: u64,
    value: NodeId,
) -> Option<NodeId> {
    let ty = b.ty(value);
    if ty.bits() == whole.bits() {
        return Some(b.bitcast(value, whole));
    }
    let integer = Type::int(ty.bits()).filter(|_| !ty.is_vector())?;
    let old = b.read(variable);
    if b.op(value) == Op::Undef {
        return Some(old);
    }
    if whole.is_vector() {
        let lane = u64::from(ty.bytes());
        let vector = ty.vector((whole.bits() / ty.bits()) as u16);
        let (old, index) = (b.bitcast(old, vector), b.constant(Type::I32, offset / lane));
        let inserted = offset
            .is_multiple_of(lane)
            .then(|| b.node(Op::Insert, vector, &[old, value, index]))?;
        return Some(b.bitcast(inserted, whole));
    }
    let wide = Type::int(whole.bits())?;
    let (old, value) = (b.bitcast(old, wide), b.bitcast(value, integer));
    let others = b.binary_const(
        Op::And,
        old,
        u64::MAX >> (64 - 8 * size) & !(integer.mask() << (8 * offset)),
    );
    let value = b.resize(value, wide);
    let placed = b.binary_const(Op::Shl, value, 8 * offset);
    let combined = b.binary(Op::Or, others, placed);
    Some(b.bitcast(combined, whole))
}
