//! Vectorises searches: loops that only read, and that may end on what they read, as `position`, `any`
//! and `take_while` do.
//!
//! # Method
//!
//! A [vector loop](scan) finds how many iterations would go on to the next. Such iterations do nothing
//! but step the counters, so the original loop starts after them, and takes the exit itself.
//!
//! Many searches end at once, as a lexer's do. So a few iterations are done one by one first.
//!
//! ```text
//! n = iterations that pass every test of a counter
//! if n is large {
//!     8 times { the loop's body, with its other exits }
//!     advance the counters by scan(n - 8)
//! }
//! the original loop
//! ```
//!
//! # Why it is a refinement
//!
//! A lane says whether its iteration would leave. Lanes after the first that does may be poison, so
//! they are frozen. An earlier one is defined, since the original loop would branch on it. The scan
//! reads beyond the last iteration only with `Peek`, and [`scan`] shows that this is allowed.

mod scan;

use super::Refusal;
use super::body::Body;
use super::memory::Layout;
use super::plan::{MAX_BLOCKS, MAX_NODES, body_cost, scalar_size, vector_target};
use super::ranges::Ranges;
use super::vector_loop::{Shape, Source, VectorLoop};
use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::counting::{Counting, Untested, advance, ready_to_advance};
use crate::rewrite::inlining::inline_graph;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct VectorizeSearch;

/// The iterations that are done one by one.
const FIRST_STEPS: u32 = 8;
/// A scan must take at most this share of what a vector loop may, since it is entered for less work.
const SHARE: f32 = 0.7;

pub struct Plan {
    tests: Vec<Test>,
    /// The base addresses of what it reads.
    bases: Values,
    scan: VectorLoop,
    shape: Shape,
}

impl LoopPhase for VectorizeSearch {
    type Plan = Plan;
    const NAME: &'static str = "vectorize-search";
    const DONE: &'static str = "vectorised as a search";
    const MIN_MEASURED_TRIPS: f32 = 8.0;

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        let induction = it.induction();
        let only_counts = it.variables().all(|phi| induction.step(phi).is_some());
        if it.has_effects()
            || !only_counts
            || it.nodes.len() > MAX_NODES / 4
            || it.blocks.len() > MAX_BLOCKS
        {
            return Err(Declined::Idle);
        }
        let (mut tests, mut others) = (Vec::new(), Vec::new());
        for block in it.exits().map(|exit| it.g.idom(exit)) {
            match induction.test(block).filter(|test| test.approaches() || test.recedes()) {
                Some(test) => tests.push(test),
                None => others.push(block),
            }
        }
        let is_short = |test: &Test| induction.constant_passes(test, 4 * FIRST_STEPS).is_some();
        if tests.is_empty() || others.is_empty() || tests.iter().any(is_short) || it.has_calls() {
            return Err(Declined::Idle);
        }
        Plan::new(it, tests, &others, context).map_err(Declined::Because)
    }

    fn details(plan: &Plan) -> String {
        format!(": {}", plan.shape)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            // A `Peek` is an effect, of the loops around the search too.
            copier.adds_effects_to_loops = true;
            for (it, plan) in g.blocks().filter_map(|block| plans.at(block)) {
                plan.bases.iter().for_each(|&base| copier.b.escapes.let_escape(it.object_of(base)));
            }
            Searcher(plans)
        };
        rebuild(g, context, prepare).0
    }
}

impl Plan {
    /// `others` are the blocks that may leave the loop on something other than a count.
    fn new(
        it: &Loop,
        tests: Vec<Test>,
        others: &[BlockId],
        context: &Context,
    ) -> Result<Plan, Refusal> {
        let (g, features) = (it.g, it.g.function.features);
        let target = vector_target(g, context)?;
        let page = target.page_bytes().ok_or("the target cannot read ahead safely")?;
        let body = Body::new(it, &tests)?;
        let memory = &body.memory;
        let is_read_first = |load| others.iter().all(|&exit| g.dominates(g.block(load), exit));
        let moving = || memory.streams.iter().filter(|stream| stream.step != 0);
        if !memory.accesses.iter().all(|it| memory.streams[it.1].step == 0 || is_read_first(it.0)) {
            return Err("it loads under a condition");
        } else if moving().any(|stream| stream.layout(g.function.word) != Layout::Contiguous) {
            return Err("what it reads has gaps");
        } else if !body.small_counters.is_empty() {
            return Err("it converts a counter to a float");
        }
        let narrowest = moving().map(|stream| stream.fields[0].ty.bytes()).min();
        let register_bytes = target.preferred_bytes(features);
        let lanes = (register_bytes / narrowest.ok_or("it reads no array")?) as u16;
        let shape = Shape { features, register_bytes, lanes, copies: 1, repeats: true };
        let (ranges, goes_on) = (Ranges::new(&body.scratch), it.likelihood_of_going_on());
        let source = Source { g, body: &body, roles: &[], ranges, goes_on, target };
        let scan = source.build_scan(shape, page);
        let most = SHARE * target.worthwhile_share(features) * scalar_size(it) as f32;
        match body_cost(&scan, target, context) {
            Some(size) if (size + 2) as f32 <= most * f32::from(lanes) => {
                Ok(Plan { tests, bases: moving().map(|stream| stream.base).collect(), scan, shape })
            }
            _ => Err("vectors would take no fewer instructions"),
        }
    }
}

struct Searcher<'a>(&'a Plans<'a, Plan>);

impl Rewrite for Searcher<'_> {
    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let Some((it, plan)) = self.0.at(to).filter(|_| from < to) else {
            return copier.jump(to, arguments);
        };
        let arguments = &ready_to_advance(copier.b, it, &plan.tests, arguments)[..];
        let count = Counting::new(it, arguments).sure_passes(copier, &plan.tests);
        let b = &mut *copier.b;
        let is_long = b.cmp_const(Cond::UGe, count, (FIRST_STEPS + plan.shape.iterations()).into());
        let ([long, short], rest) = (b.branch(is_long, Likelihood::Unknown), b.label());
        if let Some(arm) = short {
            b.resume_in(arm);
            b.jump(rest, arguments);
        }
        if long.is_some_and(|arm| first_steps(copier, it, plan, arm, arguments)) {
            let values = skip(copier, it, plan, count, arguments);
            copier.b.jump(rest, &values);
        }
        if let Some(values) = copier.b.enter(rest) {
            copier.jump(to, &values);
        }
    }
}

/// Does the first iterations, from the block `start` on. Returns whether the loop can outlast them.
fn first_steps(
    copier: &mut Copier,
    it: &Loop,
    plan: &Plan,
    start: BlockId,
    initial: &[NodeId],
) -> bool {
    let b = &mut *copier.b;
    let (again, zero) = (b.label(), b.constant(b.word(), 0));
    b.resume_in(start);
    b.jump(again, &[zero]);
    let done = b.enter_loop_with(again, false).expect("just jumped to")[0];
    let values = advanced(b, it, initial, done);
    copier.jump(it.header, &values);
    copier.peel(it.blocks, &mut Untested(it, &plan.tests));
    if copier.b.enter(copier.label(it.header)).is_none() {
        return false;
    }
    let b = &mut *copier.b;
    let done = b.binary_const(Op::Add, done, 1);
    let has_more = b.cmp_const(Cond::ULt, done, FIRST_STEPS.into());
    let [more, none] = b.branch(has_more, Likelihood::Unknown);
    if let Some(more) = more {
        b.resume_in(more);
        b.jump(again, &[done]);
    }
    none.map(|none| b.resume_in(none)).is_some()
}

/// Scans what is left of `count` iterations, and returns the loop's variables after those that go on.
fn skip(copier: &mut Copier, it: &Loop, plan: &Plan, count: NodeId, initial: &[NodeId]) -> Values {
    copier.locate(it.place());
    let b = &mut *copier.b;
    let done = b.constant(b.word(), FIRST_STEPS.into());
    let (values, left) = (advanced(b, it, initial, done), b.binary(Op::Sub, count, done));
    let arguments = plan.scan.arguments(copier, &Counting::new(it, &values), left);
    let passed = inline_graph(copier.b, &plan.scan.graph, &arguments)[0];
    advanced(copier.b, it, &values, passed)
}

/// The loop's variables, so many iterations after they had these values.
fn advanced(b: &mut Builder, it: &Loop, values: &[NodeId], iterations: NodeId) -> Values {
    let each = it.variables().zip(values).map(|(phi, &value)| {
        let step = it.induction().step(phi).expect("a counter");
        advance(b, it.g.op(it.g.input(phi, 1)), value, iterations, step)
    });
    each.collect()
}
