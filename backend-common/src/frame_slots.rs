//! Lays out a function's stack slots, so that those never in use together share memory.
//!
//! A slot may be in use wherever some path has passed its `SlotBegin` and no later `SlotEnd`. That
//! tolerates markers that are repeated or unbalanced. A slot that has no `SlotBegin`, or that is
//! addressed where it seems unused, is in use everywhere. So is every slot of a function that calls
//! `setjmp`, since the graph does not show the paths that lead to its second return.
//!
//! Two slots are in use together only if one of them begins while the other is in use, so that is
//! what is tested. It is not enough that both may be in use at one place: the arms of a `match` often
//! unwind to a common clean-up without ending their slots.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use brine_middle::{BlockId, Graph, NodeId, Op, Schedule, SlotId};

use crate::bits::ones;
use crate::spans::{Point, Span, SpanSet, covers, push_joined};

/// How many areas a slot tries before it opens a new one.
const MAX_PROBES: usize = 64;

/// Where the slots are, within an area of the frame.
#[derive(Clone, Debug)]
pub struct SlotLayout {
    /// In bytes: a multiple of `align`.
    pub size: u64,
    /// The alignment that the area needs, in bytes.
    pub align: u64,
    offsets: Vec<u64>,
}

impl SlotLayout {
    /// Offsets are smallest for the slots that are used most for their size.
    pub fn offset(&self, slot: SlotId) -> u64 {
        self.offsets[slot.index()]
    }
}

/// Gives an offset to every slot whose address the schedule uses.
pub fn assign(graph: &Graph, schedule: &Schedule) -> SlotLayout {
    if graph.slots().is_empty() {
        return pack(&[]);
    }
    let survey = Survey::new(graph, schedule);
    let mut requests: Vec<Request> = (graph.slots().iter().zip(&survey.heat))
        .map(|(slot, &heat)| Request {
            size: slot.size,
            align: slot.align.bytes(),
            heat,
            spans: Vec::new(),
            begins: Vec::new(),
        })
        .collect();
    if !graph.has_call(|call| call.returns_twice) {
        survey.find_spans(graph, &mut requests);
    }
    for marker in survey.markers.iter().filter(|marker| marker.begins) {
        requests[marker.slot].begins.push(Span::new(marker.point, marker.point + 1));
    }
    for &(slot, point) in &survey.accesses {
        if !covers(&requests[slot].spans, point) {
            requests[slot].spans = vec![ALWAYS];
        }
    }
    for request in requests.iter_mut().filter(|request| request.spans.is_empty()) {
        request.spans.push(ALWAYS);
    }
    pack(&requests)
}

const ALWAYS: Span = Span { start: 0, end: Point::MAX };

struct Marker {
    slot: usize,
    begins: bool,
    point: Point,
    block: BlockId,
}

/// What one walk over the schedule finds. Each node is one point.
struct Survey {
    /// In order of batch of 64 slots, and then of point.
    markers: Vec<Marker>,
    /// The points at which memory operations name a slot directly.
    accesses: Vec<(usize, Point)>,
    /// For each slot, how often its address is used. `None` if never.
    heat: Vec<Option<f32>>,
    block_spans: Vec<Span>,
}

impl Survey {
    fn new(graph: &Graph, schedule: &Schedule) -> Survey {
        let mut survey = Survey {
            markers: Vec::new(),
            accesses: Vec::new(),
            heat: vec![None; graph.slots().len()],
            block_spans: vec![Span::new(0, 0); graph.block_count()],
        };
        let mut point = 0;
        for &block in schedule.order() {
            let (start, frequency) = (point, schedule.frequencies.of(block));
            let terminator = graph.terminator(block);
            for &node in graph.phis(block).iter().chain(schedule.nodes(block)).chain([&terminator])
            {
                match graph.op(node) {
                    op @ (Op::SlotBegin(slot) | Op::SlotEnd(slot)) => {
                        let begins = matches!(op, Op::SlotBegin(_));
                        survey.markers.push(Marker { slot: slot.index(), begins, point, block });
                    }
                    _ => survey.note_addresses(graph, node, point, frequency),
                }
                point += 1;
            }
            survey.block_spans[block.index()] = Span::new(start, point);
        }
        survey.markers.sort_by_key(|marker| marker.slot / 64);
        survey
    }

    fn note_addresses(&mut self, graph: &Graph, node: NodeId, point: Point, frequency: f32) {
        let op = graph.op(node);
        for (position, &input) in graph.inputs(node).iter().enumerate() {
            if let Op::Slot(slot) = graph.op(graph.split_address(input).0) {
                *self.heat[slot.index()].get_or_insert(0.0) += frequency;
                if is_accessed(op, position) {
                    self.accesses.push((slot.index(), point));
                }
            }
        }
    }

    /// Finds where each slot may be in use, 64 slots at a time, visiting only blocks where any is.
    fn find_spans(&self, graph: &Graph, requests: &mut [Request]) {
        let mut on_entry: Vec<Option<u64>> = vec![None; graph.block_count()];
        for markers in self.markers.chunk_by(|a, b| a.slot / 64 == b.slot / 64) {
            let requests = &mut requests[markers[0].slot / 64 * 64..];
            let mut touched = self.propagate(graph, markers, &mut on_entry);
            touched.sort_unstable_by_key(|block| self.block_spans[block.index()].start);
            let mut starts = [0; 64];
            let (mut open, mut previous_end) = (0, 0);
            let mut change = |open: &mut u64, new: u64, point: Point| {
                for bit in ones(*open ^ new) {
                    if new >> bit & 1 != 0 {
                        starts[bit] = point;
                    } else {
                        push_joined(&mut requests[bit].spans, Span::new(starts[bit], point));
                    }
                }
                *open = new;
            };
            for block in touched {
                let span = self.block_spans[block.index()];
                if previous_end != span.start {
                    change(&mut open, 0, previous_end);
                }
                change(&mut open, on_entry[block.index()].take().unwrap_or(0), span.start);
                for marker in self.markers_in(markers, block) {
                    let new = marker.apply(open);
                    change(&mut open, new, marker.point);
                }
                previous_end = span.end;
            }
            change(&mut open, 0, previous_end);
        }
    }

    /// Fills `on_entry` for the blocks that matter to `markers`, and returns those blocks.
    fn propagate(
        &self,
        graph: &Graph,
        markers: &[Marker],
        on_entry: &mut [Option<u64>],
    ) -> Vec<BlockId> {
        let mut touched: Vec<BlockId> = markers.iter().map(|marker| marker.block).collect();
        touched.dedup();
        touched.iter().for_each(|block| on_entry[block.index()] = Some(0));
        // Blocks are numbered in reverse postorder, so each mostly waits for its predecessors.
        let mut queue: BinaryHeap<_> = touched.iter().copied().map(Reverse).collect();
        while let Some(Reverse(block)) = queue.pop() {
            if queue.peek() == Some(&Reverse(block)) {
                continue;
            }
            let entering = on_entry[block.index()].unwrap_or(0);
            let leaving = self.markers_in(markers, block).fold(entering, |bits, m| m.apply(bits));
            for &next in graph.successors(block) {
                let known = on_entry[next.index()];
                if leaving & !known.unwrap_or(0) != 0 {
                    touched.extend(known.is_none().then_some(next));
                    on_entry[next.index()] = Some(known.unwrap_or(0) | leaving);
                    queue.push(Reverse(next));
                }
            }
        }
        touched
    }

    fn markers_in<'a>(
        &self,
        markers: &'a [Marker],
        block: BlockId,
    ) -> impl Iterator<Item = &'a Marker> + use<'a> {
        let start = self.block_spans[block.index()].start;
        let first = markers.partition_point(|marker| marker.point < start);
        markers[first..].iter().take_while(move |marker| marker.block == block)
    }
}

/// Whether `op` reads or writes through its input at `position`.
fn is_accessed(op: Op, position: usize) -> bool {
    match op {
        Op::Load(_) | Op::Store(_) | Op::VolatileLoad(..) | Op::VolatileStore(_) | Op::Fill(_) => {
            position == 1
        }
        Op::Copy(_) | Op::Move(_) | Op::Call(_) | Op::Invoke(..) => true,
        _ => false,
    }
}

impl Marker {
    fn apply(&self, in_use: u64) -> u64 {
        let bit = 1 << (self.slot % 64);
        if self.begins { in_use | bit } else { in_use & !bit }
    }
}

/// A slot that wants memory.
struct Request {
    size: u64,
    align: u64,
    heat: Option<f32>,
    spans: Vec<Span>,
    /// The points of its `SlotBegin`s.
    begins: Vec<Span>,
}

/// Memory for slots that take turns. It is as large as the first, which is the largest.
struct SharedArea {
    size: u64,
    align: u64,
    heat: f32,
    taken: SpanSet,
    begins: SpanSet,
    slots: Vec<usize>,
}

fn pack(requests: &[Request]) -> SlotLayout {
    let mut order: Vec<usize> =
        (0..requests.len()).filter(|&i| requests[i].heat.is_some()).collect();
    order.sort_by_key(|&slot| (Reverse(requests[slot].size), requests[slot].spans[0].start));
    let (mut shared, mut private) = (Vec::<SharedArea>::new(), Vec::new());
    for slot in order {
        let request = &requests[slot];
        let spans = request.spans.iter().copied();
        let areas = if request.spans == [ALWAYS] { &mut private } else { &mut shared };
        // The latest areas are the closest in size.
        let mut probes =
            (0..areas.len()).rev().take(if request.spans == [ALWAYS] { 0 } else { MAX_PROBES });
        let begins = request.begins.iter().copied();
        let is_free = |area: &SharedArea| {
            !area.taken.overlaps(begins.clone()) && !area.begins.overlaps(spans.clone())
        };
        let index = probes.find(|&i| is_free(&areas[i])).unwrap_or(areas.len());
        if index == areas.len() {
            areas.push(SharedArea {
                size: request.size,
                align: 1,
                heat: 0.0,
                taken: SpanSet::default(),
                begins: SpanSet::default(),
                slots: Vec::new(),
            });
        }
        let area = &mut areas[index];
        area.align = area.align.max(request.align);
        area.heat += request.heat.unwrap_or(0.0);
        spans.for_each(|span| area.taken.cover(span));
        area.begins.extend(begins);
        area.slots.push(slot);
    }

    shared.append(&mut private);
    let density = |area: &SharedArea| area.heat / area.size.max(1) as f32;
    shared.sort_by(|a, b| density(b).total_cmp(&density(a)));
    let mut layout = SlotLayout { size: 0, align: 1, offsets: vec![0; requests.len()] };
    for area in shared {
        let offset = layout.size.next_multiple_of(area.align);
        area.slots.iter().for_each(|&slot| layout.offsets[slot] = offset);
        layout.size = offset + area.size;
        layout.align = layout.align.max(area.align);
    }
    layout.size = layout.size.next_multiple_of(layout.align);
    layout
}
