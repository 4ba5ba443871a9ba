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
//!
//! Markers follow the source's scopes, which outlast most values. Where size is the aim, a slot whose
//! address is unobserved is therefore *trimmed*: it needs its bytes only on the paths from one access
//! to another, and each access counts as a beginning. All its accesses are visible, and nothing can
//! tell that another slot has the same address.
//!
//! ```text
//! begin $0; write $0; read $0; begin $1; write $1; read $1; end $1; end $0
//!           |---- $0 -------|            |---- $1 -------|
//! ```

mod flow;
mod pack;

use brine_middle::analysis::alias::{Object, object_of};
use brine_middle::{BlockId, Graph, NodeId, Op, Schedule, SlotId};

use crate::spans::{Point, Span, clip, covers};
use flow::{Flow, Marker};
use pack::{ALWAYS, Request, pack};

/// Where the slots are, within an area of the frame.
#[derive(Clone, Debug)]
pub struct SlotLayout {
    /// In bytes: a multiple of `align`.
    pub size: u64,
    /// The alignment that the area needs, in bytes.
    pub align: u64,
    offsets: Vec<u64>,
    /// Where trimmed slots give up their bytes. It is filled only for debug information.
    pub(crate) releases: Vec<Release>,
}

/// A place from which a slot's bytes may be another's, although the slot has not ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Release {
    pub slot: SlotId,
    pub block: BlockId,
    pub before: NodeId,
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
        return pack(&[], false);
    }
    let survey = Survey::new(graph, schedule);
    let may_share = graph.slots().len() > 1 && !graph.has_call(|call| call.returns_twice);
    let mut requests = survey.requests(graph, may_share);
    let by_markers = pack(&requests, false);
    if !may_share || !graph.function.opt_level.is_for_size() {
        return by_markers;
    }
    let uses = trim(graph, schedule, &survey, &mut requests);
    let mut trimmed = pack(&requests, true);
    // A debugger loses sight of a trimmed slot early, which must gain something.
    if trimmed.size >= by_markers.size {
        return by_markers;
    }
    if !graph.bindings.is_empty() {
        trimmed.releases = releases(graph, schedule, &survey, &uses, &requests);
    }
    trimmed
}

/// What one walk over the schedule finds. Each node is one point.
struct Survey {
    /// In order of point.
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
            for node in nodes_of(graph, schedule, block) {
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

    /// What each slot needs, going by its markers.
    fn requests(&self, graph: &Graph, may_share: bool) -> Vec<Request> {
        let markers = if may_share { self.markers.clone() } else { Vec::new() };
        let in_use = Flow::forwards(graph, &self.block_spans, markers);
        let mut requests: Vec<Request> = (graph.slots().iter().zip(&self.heat).zip(in_use))
            .map(|((slot, &heat), spans)| Request {
                size: slot.size,
                align: slot.align.bytes(),
                heat,
                spans,
                begins: Vec::new(),
            })
            .collect();
        for marker in self.markers.iter().filter(|marker| marker.begins) {
            requests[marker.slot].begins.push(marker.span());
        }
        for &(slot, point) in &self.accesses {
            if !covers(&requests[slot].spans, point) {
                requests[slot].spans = vec![ALWAYS];
            }
        }
        for request in requests.iter_mut().filter(|request| request.spans.is_empty()) {
            request.spans.push(ALWAYS);
        }
        requests
    }
}

fn nodes_of<'a>(
    graph: &'a Graph,
    schedule: &'a Schedule,
    block: BlockId,
) -> impl Iterator<Item = NodeId> + 'a {
    let body = graph.phis(block).iter().chain(schedule.nodes(block));
    body.copied().chain([graph.terminator(block)])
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

/// Trims the requests of the unobserved slots. Returns their accesses, each with its node.
fn trim(
    graph: &Graph,
    schedule: &Schedule,
    survey: &Survey,
    requests: &mut [Request],
) -> Vec<(Marker, NodeId)> {
    let mut uses: Vec<(Marker, NodeId)> = Vec::new();
    for &block in schedule.order() {
        let points = survey.block_spans[block.index()].start..;
        let nodes = nodes_of(graph, schedule, block).zip(points);
        for (node, point) in nodes.filter(|&(node, _)| graph.is_pinned(node)) {
            for &input in graph.inputs(node) {
                match object_of(graph, input) {
                    Object::Slot(slot) if graph.escapes().is_unobserved(slot) => {
                        uses.push((Marker { slot: slot.index(), begins: true, point, block }, node))
                    }
                    Object::Any => return Vec::new(),
                    _ => {}
                }
            }
        }
    }
    let mut accesses = vec![Vec::new(); requests.len()];
    uses.iter().for_each(|(access, _)| accesses[access.slot].push(access.span()));
    // The bytes are poison after either marker, so no path through one counts.
    let barriers = survey
        .markers
        .iter()
        .filter(|it| !accesses[it.slot].is_empty() && requests[it.slot].spans != [ALWAYS])
        .map(|&marker| Marker { begins: false, ..marker });
    let markers: Vec<Marker> = uses.iter().map(|&(access, _)| access).chain(barriers).collect();
    let after_one = Flow::forwards(graph, &survey.block_spans, markers.clone());
    let before_one = Flow::backwards(graph, &survey.block_spans, markers);
    for (slot, mut begins) in accesses.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
        let between = after_one[slot].iter().flat_map(|&span| clip(&before_one[slot], span));
        begins.dedup();
        (requests[slot].spans, requests[slot].begins) = (between.collect(), begins);
    }
    uses
}

/// A trimmed slot gives up its bytes after a last access, and on the edges that lead to no more.
fn releases(
    graph: &Graph,
    schedule: &Schedule,
    survey: &Survey,
    uses: &[(Marker, NodeId)],
    requests: &[Request],
) -> Vec<Release> {
    let (mut releases, mut is_trimmed) = (Vec::new(), vec![false; requests.len()]);
    for &(Marker { slot, point, block, .. }, node) in uses {
        is_trimmed[slot] = true;
        if !graph.op(node).is_terminator() && !covers(&requests[slot].spans, point + 1) {
            releases.push(Release { slot: SlotId::new(slot), block, before: NodeId(node.0 + 1) });
        }
    }
    let span_of = |block: BlockId| survey.block_spans[block.index()];
    let ended_by = |point| schedule.order().partition_point(|&it| span_of(it).end <= point);
    for (slot, request) in requests.iter().enumerate().filter(|&(slot, _)| is_trimmed[slot]) {
        let left = |span: &Span| &schedule.order()[ended_by(span.start)..ended_by(span.end)];
        for &block in request.spans.iter().flat_map(left).flat_map(|&it| graph.successors(it)) {
            if !covers(&request.spans, span_of(block).start) {
                releases.push(Release { slot: SlotId::new(slot), block, before: NodeId(0) });
            }
        }
    }
    releases
}
