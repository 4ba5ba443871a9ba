//! A loop's loads and stores, as streams through memory, and the dependences between them.
//!
//! A *stream* is the loads, or the stores, that share a base address and lie within one step of it:
//! the elements of a slice, or the fields of those. The vector loop reads and writes each stream as
//! one run of bytes.
//!
//! It does the loads of several iterations before their stores. That changes nothing unless a store
//! reaches a load that followed it, or two streams of stores meet. For addresses with one base this
//! is decided here. For others it is tested before the loop.
//!
//! A run of loads includes the gaps between its fields. Those lie between two bytes that the loop
//! reads, and so in the same object, provided that another iteration follows the last gap. They may
//! be poison, and nothing uses them. A store never writes a gap. No access states an alignment.

use super::Refusal;
use crate::analysis::alias::{Object, is_frozen};
use crate::analysis::loops::Loop;
use crate::ir::*;
use smallvec::SmallVec;

const MAX_OVERLAP_CHECKS: usize = 12;
/// The longest step of a stream that is read as a run. Fields that lie further apart are read singly.
const MAX_DENSE_STEP: u64 = 64;

pub struct Memory {
    pub streams: Vec<Stream>,
    /// Each load and store in the order of the loop, with its stream and its field in that.
    pub accesses: Vec<(NodeId, usize, usize)>,
    pub checks: Vec<Check>,
    /// The most iterations that may be done at once.
    pub max_lanes: u16,
}

#[derive(Clone)]
pub struct Stream {
    pub is_store: bool,
    /// In the first iteration, the stream starts `offset` bytes after `base`.
    pub base: NodeId,
    pub offset: i64,
    /// What each iteration adds to the address. Zero for a load from a fixed address.
    pub step: i64,
    /// Ascending and disjoint. The first is at offset zero.
    pub fields: SmallVec<[Field; 4]>,
    /// It stores fields that are computed in narrow lanes, and shuffles can zip them in pairs.
    is_zipped: bool,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub ty: Type,
    /// Whether every iteration accesses it, or else could.
    pub is_certain: bool,
}

/// How a stream's fields get into vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// One scalar load serves all iterations.
    Fixed,
    /// One field fills the step.
    Contiguous,
    /// The step is one integer of this type, in which the fields are found by shifts.
    Packed(Type),
    /// The step is an array of the fields' size, and shuffles sort its elements.
    Interleaved,
    /// Each lane is a scalar access.
    Scattered,
}

impl Field {
    fn end(&self) -> u32 {
        self.offset + self.ty.bytes()
    }
}

impl Stream {
    pub fn layout(&self, word: Type) -> Layout {
        let (step, size) = (self.step.unsigned_abs(), self.fields[0].ty.bytes());
        let used: u64 = self.fields.iter().map(|field| u64::from(field.ty.bytes())).sum();
        let is_array = self.fields.iter().all(|it| it.ty.bytes() == size && it.offset % size == 0)
            && step.is_multiple_of(size.into());
        // Going backwards, the gap after the last field lies before the first iteration.
        let may_touch_gaps = !self.is_store && self.step > 0;
        match step {
            0 => Layout::Fixed,
            _ if step == size.into() => Layout::Contiguous,
            _ if step > MAX_DENSE_STEP || used < step && !may_touch_gaps => Layout::Scattered,
            _ if self.is_zipped && is_array => Layout::Interleaved,
            // Shuffles of whole 32-bit lanes are cheap everywhere.
            2 | 4 | 8 if step <= word.bytes().into() && (size < 4 || !is_array) => {
                Layout::Packed(Type::int(8 * step as u32).expect("one of the three"))
            }
            _ if is_array && step <= 4 * used => Layout::Interleaved,
            _ => Layout::Scattered,
        }
    }

    /// Whether reading it as a run reads past the last byte that an iteration is sure to read.
    pub fn ends_in_gap(&self, word: Type) -> bool {
        let certain = self.fields.iter().filter(|field| field.is_certain).map(Field::end).max();
        !self.is_store
            && matches!(self.layout(word), Layout::Packed(_) | Layout::Interleaved)
            && certain.is_none_or(|end| u64::from(end) < self.step.unsigned_abs())
    }

    /// Whether every byte that the vector loop reads lies between two that the scalar loop is sure to.
    fn is_safe_to_load(&self, word: Type) -> bool {
        match self.layout(word) {
            Layout::Packed(_) | Layout::Interleaved if self.step > 0 => self.fields[0].is_certain,
            _ => self.fields.iter().all(|field| field.is_certain),
        }
    }
}

/// The bytes that one iteration loads, or stores, from one base: `base + start..base + end`.
#[derive(Clone, Copy)]
pub struct Extent {
    pub base: NodeId,
    pub start: i64,
    pub end: i64,
    pub step: i64,
    pub is_store: bool,
    /// The first and the last of its accesses, by their places in the loop.
    order: (usize, usize),
    /// Its loads name a state from before the loop, so they read nothing that the loop has written.
    reads_old_bytes: bool,
}

/// Two extents that may or may not overlap.
pub struct Check {
    pub store: Extent,
    pub other: Extent,
}

impl Check {
    /// For extents with one step: the open interval in which the distance from `other`'s start to
    /// `store`'s must not lie, if `lanes` iterations are done at once.
    pub fn forbidden_distances(&self, lanes: u16) -> (i64, i64) {
        let Check { store, other } = self;
        // By how many iterations the other access may follow the store, and have to wait for it.
        let most = i64::from(lanes) - 1;
        let least = match other.is_store {
            true => -most,
            false => (other.order.1 < store.order.0).into(),
        };
        let (a, b) = (least * store.step, most * store.step);
        (a.min(b) - (store.end - store.start), a.max(b) + (other.end - other.start))
    }
}

impl Memory {
    /// `nodes` are the stores, and the loads that matter, in the order of the loop.
    pub fn new(it: &Loop, nodes: &[NodeId]) -> Result<Memory, Refusal> {
        let singles = nodes.iter().enumerate().map(|(order, &n)| extent_of(it, n, order));
        let singles: Vec<Extent> = singles.collect::<Result<_, _>>()?;
        let mut memory = Memory {
            streams: Vec::new(),
            accesses: nodes.iter().map(|&n| (n, 0, 0)).collect(),
            checks: Vec::new(),
            max_lanes: u16::MAX,
        };
        let mut by_address: Vec<usize> = (0..nodes.len()).collect();
        by_address.sort_by_key(|&at| (singles[at].is_store, singles[at].base, singles[at].start));
        for at in by_address {
            let (stream, field) = memory.add(it, nodes[at], singles[at]);
            memory.accesses[at] = (nodes[at], stream, field);
        }
        // A store that is sure to run shows that its bytes can be read.
        for (&(n, ..), store) in memory.accesses.iter().zip(&singles) {
            for (&(_, stream, field), load) in memory.accesses.iter().zip(&singles) {
                if (load.base, load.start, load.end) == (store.base, store.start, store.end) {
                    memory.streams[stream].fields[field].is_certain |=
                        it.always_runs(it.g.block(n));
                }
            }
        }
        if memory.streams.iter().any(|s| !s.is_store && !s.is_safe_to_load(it.g.function.word)) {
            return Err("it loads under a condition");
        }
        let loads = memory.streams.iter().filter(|stream| !stream.is_store);
        let widest_load = loads.map(|stream| stream.step.unsigned_abs()).max().unwrap_or(0);
        for stream in memory.streams.iter_mut().filter(|stream| stream.is_store) {
            stream.is_zipped = stream.fields.len().is_power_of_two()
                && widest_load <= stream.fields[0].ty.bytes().into();
        }
        memory.order_within_bases(&singles)?;
        memory.checks = checks_between_bases(it, &singles)?;
        Ok(memory)
    }

    /// Adds an access that starts no earlier than those before it with its base.
    fn add(&mut self, it: &Loop, n: NodeId, extent: Extent) -> (usize, usize) {
        let g = it.g;
        let ty = g.ty(if extent.is_store { g.input(n, 2) } else { n });
        let is_certain = it.always_runs(g.block(n)) || is_always_readable(g, extent);
        for (number, stream) in self.streams.iter_mut().enumerate().rev() {
            if (stream.is_store, stream.base) != (extent.is_store, extent.base) {
                break;
            }
            let (start, end) = (extent.start - stream.offset, extent.end - stream.offset);
            let count = stream.fields.len();
            let last = &mut stream.fields[count - 1];
            if start == last.offset.into() && last.ty.bytes() == ty.bytes() {
                last.is_certain |= is_certain;
                return (number, count - 1);
            } else if start >= last.end().into() && end <= stream.step.abs() {
                stream.fields.push(Field { offset: start as u32, ty, is_certain });
                return (number, count);
            }
        }
        let Extent { is_store, base, start: offset, step, .. } = extent;
        let fields = smallvec::smallvec![Field { offset: 0, ty, is_certain }];
        self.streams.push(Stream { is_store, base, offset, step, fields, is_zipped: false });
        (self.streams.len() - 1, 0)
    }

    /// Lowers `max_lanes` until no two accesses with one base are in each other's way.
    fn order_within_bases(&mut self, singles: &[Extent]) -> Result<(), Refusal> {
        let place = |at: usize| (self.accesses[at].1, self.accesses[at].2);
        for (at, &store) in singles.iter().enumerate().filter(|it| it.1.is_store) {
            for (other_at, &other) in singles.iter().enumerate() {
                if other.base != store.base || place(at) == place(other_at) {
                    continue;
                }
                let distance = store.start - other.start;
                let collide = |lanes: i64| {
                    let least = match other.is_store {
                        true => 1 - lanes,
                        false => (other_at < at).into(),
                    };
                    (least..lanes).map(|later| later * store.step).any(|moved| {
                        moved - (store.end - store.start) < distance
                            && distance < moved + (other.end - other.start)
                    })
                };
                let safe = (1..=6).rev().map(|log| 1 << log).find(|&lanes| !collide(lanes));
                let safe =
                    safe.ok_or("an iteration reads or overwrites what an earlier one wrote")?;
                self.max_lanes = self.max_lanes.min(safe as u16);
            }
        }
        Ok(())
    }

    /// The stream of loads, and its field, that has the bytes of a field of stores.
    pub fn loaded_field(&self, stream: usize, field: usize) -> Option<(usize, usize)> {
        let (store, wanted) = (&self.streams[stream], self.streams[stream].fields[field]);
        let loads = self.streams.iter().enumerate().filter(|it| !it.1.is_store);
        loads.filter(|it| it.1.base == store.base).find_map(|(number, loads)| {
            let is_same = |field: &Field| {
                loads.offset + i64::from(field.offset) == store.offset + i64::from(wanted.offset)
                    && field.ty.bytes() == wanted.ty.bytes()
            };
            Some((number, loads.fields.iter().position(is_same)?))
        })
    }
}

fn extent_of(it: &Loop, n: NodeId, order: usize) -> Result<Extent, Refusal> {
    /// Keeps the sums of offsets and steps far from the ends of a 32-bit word.
    const FAR: u64 = 1 << 20;
    let g = it.g;
    let is_store = g.ty(n) == Type::MEMORY;
    let ty = g.ty(if is_store { g.input(n, 2) } else { n });
    let (base, start) = g.split_address(g.input(n, 1));
    let step = it.induction().step(base).ok_or("an address does not move by a constant step")?;
    if !super::body::is_lane(ty, g.function.word) {
        return Err("it has values that no lane holds");
    } else if step.unsigned_abs() > FAR || start.unsigned_abs() > FAR {
        return Err("its accesses lie far apart");
    } else if step.unsigned_abs() < ty.bytes().into() && (is_store || step != 0) {
        return Err("each iteration accesses bytes of the one before");
    }
    let (end, order) = (start + i64::from(ty.bytes()), (order, order));
    let reads_old_bytes = !is_store && g.block(g.input(n, 0)) < it.header;
    Ok(Extent { base, start, end, step, is_store, order, reads_old_bytes })
}

/// Whether a load is of bytes that can be read for the whole call.
fn is_always_readable(g: &Graph, load: Extent) -> bool {
    let Op::Param(position) = g.op(load.base) else { return false };
    let facts = g.function.pointers[position as usize];
    is_frozen(g, Object::Param(position))
        && !load.is_store
        && load.start >= 0
        && load.end <= facts.dereferenceable.into()
}

fn checks_between_bases(it: &Loop, singles: &[Extent]) -> Result<Vec<Check>, Refusal> {
    let mut extents: Vec<Extent> = Vec::new();
    for single in singles {
        match extents.iter_mut().find(|it| (it.base, it.is_store) == (single.base, single.is_store))
        {
            None => extents.push(*single),
            Some(extent) => {
                extent.start = extent.start.min(single.start);
                extent.end = extent.end.max(single.end);
                extent.order.1 = single.order.1;
                extent.reads_old_bytes &= single.reads_old_bytes;
            }
        }
    }
    let mut checks = Vec::new();
    for (at, &store) in extents.iter().enumerate().filter(|it| it.1.is_store) {
        for (other_at, &other) in extents.iter().enumerate() {
            let objects = [store, other].map(|extent| it.object_of(extent.base));
            if other.base != store.base
                && !other.reads_old_bytes
                && (!other.is_store || other_at > at)
                && it.g.escapes().objects_may_overlap(it.g, objects[0], objects[1])
            {
                checks.push(Check { store, other });
            }
        }
    }
    (checks.len() <= MAX_OVERLAP_CHECKS)
        .then_some(checks)
        .ok_or("too many of its arrays may overlap")
}
