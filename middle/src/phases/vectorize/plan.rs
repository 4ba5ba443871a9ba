//! Decides whether a loop is vectorised, and with which vector loops.

use super::Refusal;
use super::body::{Body, CONDITIONAL_STORE, Leaf};
use super::carried::{self, Role};
use super::finish::Finish;
use super::memory::{Check, Layout, Stream};
use super::ranges::Ranges;
use super::vector_loop::{Shape, Source, VectorLoop};
use crate::analysis::cost::weight;
use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::legalize::vectors::{VectorTarget, lower_vectors};
use crate::phase_man::Context;
use crate::rewrite::LoopPhase;
use rustc_hash::FxHashSet;
use std::fmt;

pub const MAX_NODES: usize = 400;
pub const MAX_BLOCKS: usize = 48;
/// A loop that is known to end sooner is left to `unroll`.
const MIN_TRIPS: u32 = 8;
/// Fewer iterations of a remainder are left to the scalar loop.
const MIN_LANES: u32 = 4;
/// Constant trip counts are worked out up to this.
pub const MAX_KNOWN_TRIPS: u32 = 256;
/// A value may fill this many registers. More would leave too few for the others.
const MAX_REGISTERS: u32 = 4;
/// The instructions that a branch on data costs on average, since it is sometimes mispredicted.
const BRANCH_COST: u32 = 2;
/// The instructions that can run while one float is added to a sum. Vectors cannot hurry a shorter loop.
const FLOAT_SUM_COST: u32 = 12;
/// The instructions that calling the wide loop costs, with its setting up and its last steps.
const CALL_COST: f32 = 40.0;

pub struct Plan {
    pub tests: Vec<Test>,
    pub finish: Option<Finish>,
    /// The header's phis that are no counters.
    pub carried: Vec<(NodeId, Role)>,
    pub checks: Vec<Check>,
    /// The base addresses of the stores that need a mask.
    pub masked: Values,
    /// See [`Body::small_counters`].
    pub small_counters: Vec<(NodeId, i64)>,
    /// Whether the last iteration must be left to the scalar loop.
    pub spares_last: bool,
    pub method: Method,
}

pub enum Method {
    /// The loop only counts.
    Skip,
    /// `byte` is an invariant, or else a constant.
    Fill {
        to: Stream,
        byte: Result<NodeId, u8>,
    },
    Copy {
        to: Stream,
        from: Stream,
    },
    /// Each takes what the one before has left.
    Vectors(Vec<Stage>),
}

pub struct Stage {
    pub code: VectorLoop,
    pub shape: Shape,
    /// The fewest iterations for which it is entered.
    pub threshold: u32,
    /// See [`Candidate::cost`].
    cost: f32,
    /// It needs features that the function lacks, so it is called, and only if the CPU has them.
    pub is_wide: bool,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let stages = match self {
            Method::Skip => return f.write_str(": it only counts"),
            Method::Fill { .. } => return f.write_str(": it is a fill"),
            Method::Copy { .. } => return f.write_str(": it is a copy"),
            Method::Vectors(stages) => stages,
        };
        let [plain, wide] =
            [false, true].map(|is_wide| stages.iter().find(|it| it.is_wide == is_wide));
        plain.iter().try_for_each(|stage| write!(f, ": {}", stage.shape))?;
        let joint = if plain.is_some() { ", or" } else { ":" };
        wide.iter().try_for_each(|stage| write!(f, "{joint} {} if the CPU has them", stage.shape))
    }
}

impl Plan {
    pub fn new(it: &Loop, context: &Context) -> Result<Plan, Refusal> {
        if it.has_calls() {
            return Err("it calls a function");
        } else if it.nodes.len() > MAX_NODES || it.blocks.len() > MAX_BLOCKS {
            return Err("it is too big");
        }
        let tests = counted_exits(it)?;
        let body = Body::new(it, &tests)?;
        let roles = carried::roles(&body)?;
        let word = it.g.function.word;
        let spares_last = body.memory.streams.iter().any(|stream| stream.ends_in_gap(word));
        let finish = if spares_last { None } else { Finish::new(it, &tests) };
        let trips = tests.iter().enumerate().filter_map(|(at, test)| {
            let is_last = finish.as_ref().is_some_and(|it| it.test == at && it.is_at_bottom);
            Some(it.induction().constant_passes(test, MAX_KNOWN_TRIPS)? + u32::from(is_last))
        });
        let trips = trips.min().map(|trips| trips - u32::from(spares_last));
        let method = match as_idiom(it, &body) {
            Some(method) => method,
            None => Method::Vectors(stages(it, trips, &body, &roles, context)?),
        };
        let carried = body.carried.iter().map(|carried| carried.phi).zip(roles).collect();
        let masked = body.masked.keys().map(|&stream| body.memory.streams[stream].base).collect();
        let (checks, small_counters) = (body.memory.checks, body.small_counters);
        Ok(Plan { tests, finish, carried, spares_last, checks, masked, small_counters, method })
    }

    pub fn suits_every_cpu(&self) -> bool {
        !matches!(&self.method, Method::Vectors(stages) if stages.iter().all(|it| it.is_wide))
    }
}

fn counted_exits(it: &Loop) -> Result<Vec<Test>, Refusal> {
    let (g, induction) = (it.g, it.induction());
    let leaves = |&&block: &&BlockId| g.successors(block).iter().any(|&to| !it.contains(to));
    let tests = it
        .blocks
        .iter()
        .filter(leaves)
        .map(|&block| induction.test(block).filter(|it| it.approaches() || it.recedes()));
    let tests: Vec<Test> =
        tests.collect::<Option<_>>().ok_or("it may end on something other than a count")?;
    if tests.is_empty() {
        Err("it never ends")
    } else if it.fills_a_word()
        || tests.iter().any(|test| induction.constant_passes(test, MIN_TRIPS).is_some())
    {
        Err("it has too few iterations")
    } else {
        Ok(tests)
    }
}

fn as_idiom(it: &Loop, body: &Body) -> Option<Method> {
    let (g, streams) = (&*body.scratch, &body.memory.streams);
    let is_run = |it: &Stream| it.step > 0 && it.layout(g.function.word) == Layout::Contiguous;
    if !body.carried.is_empty() || !body.masked.is_empty() || !streams.iter().all(is_run) {
        return None;
    }
    let Some(&value) = body.stored.iter().flatten().next() else { return Some(Method::Skip) };
    let ty = g.ty(value);
    match (&streams[..], body.leaves.get(&value), g.as_const(value)) {
        // A fill or a copy may become a call of the C library.
        _ if it.g.function.no_builtins => None,
        ([to], Some(&Leaf::Linear(byte, 0)), _) if ty == Type::I8 => {
            Some(Method::Fill { to: to.clone(), byte: Ok(byte) })
        }
        ([to], _, Some(bits)) if bits == (bits & 0xff) * (ty.mask() / 0xff) => {
            Some(Method::Fill { to: to.clone(), byte: Err(bits as u8) })
        }
        // A Move reads each byte before it is overwritten, as the loop does if the target is the lower.
        ([from, to], Some(Leaf::Loaded { .. }), _)
            if from.base != to.base || to.offset < from.offset =>
        {
            Some(Method::Copy { to: to.clone(), from: from.clone() })
        }
        _ => None,
    }
}

/// A vector loop with one copy of the body.
struct Candidate {
    code: VectorLoop,
    shape: Shape,
    /// The instructions of that copy.
    size: u32,
}

impl Candidate {
    /// The instructions for each iteration of the scalar loop, with those that count and branch.
    fn cost(&self, copies: u16) -> f32 {
        (self.size as f32 + 2.0 / f32::from(copies)) / f32::from(self.shape.lanes)
    }

    /// A small body is repeated until the loop's own instructions hardly matter.
    fn copies(&self, trips: Option<u32>) -> u16 {
        let wanted = match self.size {
            0..=6 => 4,
            7..=20 => 2,
            _ => 1,
        };
        let fitting =
            trips.map_or(wanted, |trips| 1 << (trips / u32::from(self.shape.lanes)).max(1).ilog2());
        wanted.min(fitting) as u16
    }

    fn into_stage(self, source: &Source, copies: u16, trips: Option<u32>) -> Stage {
        let iterations = self.shape.iterations() * u32::from(copies);
        let repeats = trips.is_none_or(|trips| trips >= 2 * iterations);
        let shape = Shape { copies, repeats, ..self.shape };
        let cost = self.cost(copies);
        let code = if copies == 1 && repeats { Some(self.code) } else { source.build(shape) };
        let code = code.expect("copies need the instructions that the first has");
        Stage { code, shape, threshold: shape.iterations(), cost, is_wide: false }
    }
}

/// What chooses a function's vector instructions, if vectorising it is possible at all.
pub fn vector_target(g: &Graph, context: &Context) -> Result<&'static dyn VectorTarget, Refusal> {
    let capabilities = context.target.capabilities(g.function.features);
    let target = context.target.vectors().filter(|_| capabilities.registers.vector_bytes != 0);
    let target = target.ok_or("the target has no vector registers")?;
    match capabilities.alignment.vector {
        Align::BYTE => Ok(target),
        _ => Err("the target cannot load a vector from any address"),
    }
}

/// The instructions of one scalar iteration.
pub fn scalar_size(it: &Loop) -> u32 {
    let g = it.g;
    let arms = |&block: &BlockId| g.successors(block).iter().filter(|&&to| it.contains(to)).count();
    let branches = it.blocks.iter().filter(|block| arms(block) > 1).count();
    it.repeated_nodes().map(|n| scalar_cost(g, n)).sum::<u32>() + BRANCH_COST * branches as u32
}

/// The instructions that vectorising a loop would save in each of its iterations.
pub fn saving_per_iteration(it: &Loop, context: &Context) -> Option<f32> {
    let plan = context.observer.will_run(super::Vectorize::NAME).then(|| Plan::new(it, context))?;
    let cost = match plan.ok()?.method {
        Method::Vectors(stages) => stages[0].cost,
        Method::Skip | Method::Fill { .. } | Method::Copy { .. } => 0.0,
    };
    Some(scalar_size(it) as f32 - cost)
}

fn stages(
    it: &Loop,
    trips: Option<u32>,
    body: &Body,
    roles: &[Role],
    context: &Context,
) -> Result<Vec<Stage>, Refusal> {
    let (g, features) = (it.g, it.g.function.features);
    let target = vector_target(g, context)?;
    let (ranges, goes_on) = (Ranges::new(&body.scratch), it.likelihood_of_going_on());
    let source = Source { g, body, roles, ranges, goes_on, target };
    let most = trips.map_or(u16::MAX, |trips| 1 << trips.ilog2());
    let scalar = scalar_size(it);
    if scalar <= FLOAT_SUM_COST && roles.iter().any(|role| matches!(role, Role::Ordered(_))) {
        return Err(carried::ORDER_MATTERS);
    }
    let candidate = |features, most_bytes, to_beat: f32| {
        candidate(&source, features, most_bytes, most, context)
            .filter(|it| it.cost(it.copies(trips)) <= target.worthwhile_share(features) * to_beat)
    };

    let plain = candidate(features, u32::MAX, scalar as f32);
    let best = plain.as_ref().map_or(scalar as f32, |it| it.cost(it.copies(trips)));
    let may_call = context.may_outline()
        && roles.len() <= context.costs(g).result_registers.into()
        && !g.function.no_builtins;
    let wider = target.wider_features(features).filter(|_| may_call);
    let mut stages = Vec::new();
    if let Some(wide) = wider.and_then(|features| candidate(features, u32::MAX, best)) {
        let copies = wide.copies(trips);
        let repaid_after = (CALL_COST / (best - wide.cost(copies))) as u32;
        let stage = wide.into_stage(&source, copies, trips);
        let threshold = stage.threshold.max(repaid_after);
        if trips.is_none_or(|trips| trips >= threshold) {
            stages.push(Stage { threshold, is_wide: true, ..stage });
        }
    }
    if let Some(plain) = plain {
        // After a wide loop, this one mostly does remainders.
        let copies = if stages.is_empty() { plain.copies(trips) } else { 1 };
        let main = plain.into_stage(&source, copies, trips);
        let (iterations, register_bytes) = (main.shape.iterations(), main.shape.register_bytes);
        let leaves_many = iterations >= 16
            && (copies > 1 || register_bytes > 16)
            && trips.is_none_or(|trips| trips % iterations >= MIN_TRIPS);
        stages.push(main);
        let remainder = leaves_many.then(|| candidate(features, 16, scalar as f32)).flatten();
        let remainder = remainder.filter(|it| it.shape.iterations() < iterations);
        stages.extend(remainder.map(|it| it.into_stage(&source, 1, Some(iterations - 1))));
    }
    // A known remainder is done in ever smaller vectors.
    while let Some((trips, last)) = trips.zip(stages.last().filter(|it| !it.is_wide))
        && let left @ MIN_LANES.. = trips % last.shape.iterations()
        && let Some(smaller) = self::candidate(&source, features, 16, 1 << left.ilog2(), context)
        && smaller.shape.iterations() >= MIN_LANES
        && smaller.cost(1) <= target.worthwhile_share(features) * scalar as f32
    {
        stages.push(smaller.into_stage(&source, 1, Some(left)));
    }
    match (stages.is_empty(), body.masked.is_empty()) {
        (false, _) => Ok(stages),
        (true, false) => Err(CONDITIONAL_STORE),
        (true, true) => Err("vectors would take no fewer instructions"),
    }
}

/// Fills a register with the narrowest values in memory, unless the widest would then take too many.
fn candidate(
    source: &Source,
    features: Features,
    most_bytes: u32,
    most_lanes: u16,
    context: &Context,
) -> Option<Candidate> {
    let (body, word) = (source.body, source.g.function.word);
    let register_bytes = source.target.preferred_bytes(features).min(most_bytes);
    let elements = body.memory.streams.iter().filter_map(|stream| match stream.layout(word) {
        Layout::Fixed => None,
        Layout::Packed(whole) => Some(whole),
        _ => Some(stream.fields[0].ty),
    });
    let carried =
        body.carried.iter().map(|it| body.scratch.ty(it.leaf)).filter(|&ty| ty != Type::I1);
    let narrowest = elements.chain(carried).map(Type::bytes).min().unwrap_or(4);
    let lanes = ((register_bytes / narrowest) as u16).min(most_lanes).min(body.memory.max_lanes);
    let mut shape = Shape { features, register_bytes, lanes, copies: 1, repeats: true };
    let mut code = source.build(shape)?;
    let fitting = (8 * MAX_REGISTERS * register_bytes / code.widest) as u16;
    if fitting < lanes {
        shape.lanes = fitting;
        code = source.build(shape)?;
    }
    let size = body_cost(&code, source.target, context)?;
    Some(Candidate { code, shape, size })
}

/// The instructions in the body of a vector loop, if the target can do its operations.
pub fn body_cost(code: &VectorLoop, target: &dyn VectorTarget, context: &Context) -> Option<u32> {
    let mut lowered = code.graph.clone();
    lower_vectors(&mut lowered, context).ok()?;
    let it = lowered.innermost_loops().next()?;
    let each = it.repeated_nodes().map(|n| lowered_cost(&lowered, n, target));
    // The counter's step, its test and the branch are no part of the body.
    Some(each.sum::<u32>().saturating_sub(3) + spill_cost(&it, target))
}

/// The loads and stores that a lack of registers adds. All of a body's loads come first, and its
/// constants stay in registers if they can.
fn spill_cost(it: &Loop, target: &dyn VectorTarget) -> u32 {
    /// Registers for the values in between.
    const WORKING: usize = 4;
    let g = it.g;
    let vectors = || it.nodes.iter().copied().filter(|&n| g.ty(n).is_vector());
    let loads = vectors().filter(|&n| matches!(g.op(n), Op::Load(_))).count();
    let operands = vectors().flat_map(|n| g.inputs(n)).copied();
    let uses: Vec<_> = operands.filter(|&n| g.ty(n).is_vector() && g.is_constant(n)).collect();
    let constants = uses.iter().collect::<FxHashSet<_>>().len();
    let room = target.register_count() - WORKING;
    let homeless = (loads + constants).saturating_sub(room).min(constants);
    (2 * loads.saturating_sub(room) + uses.len() * homeless / constants.max(1)) as u32
}

/// In the time of a simple instruction.
pub fn scalar_cost(g: &Graph, n: NodeId) -> u32 {
    match g.op(n) {
        Op::FDiv | Op::Sqrt | Op::Round(_) | Op::CountOnes => 8,
        op if op.is_division() => 4,
        Op::FMin | Op::FMax => 4,
        Op::Select | Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Abs => 2,
        // Addressing modes do these.
        Op::Offset => 0,
        _ => weight(g, n),
    }
}

pub fn lowered_cost(g: &Graph, n: NodeId, target: &dyn VectorTarget) -> u32 {
    match g.op(n) {
        Op::Vendor(id) => target.cost(id),
        _ => scalar_cost(g, n),
    }
}
