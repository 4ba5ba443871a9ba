//! Replaces calls by the optimised bodies of their callees.
//!
//! A call is inlined if the callee, less what this call's arguments would remove from it, is within
//! a limit. The limit follows the opt-level, the source's hints and how often the call runs. The
//! levels `s` and `z` weigh [by size](by_size). A call that a profile has found hot may also go
//! [by its heat](by_heat), and one on a local value [by what that holds](by_state).

mod by_heat;
mod by_size;
mod by_state;
mod iterators;

use crate::analysis::alias::{Object, object_of};
use crate::analysis::cost::{call_weight, constant_argument, fits_with_constants, weight};
use crate::ir::{Inline as Hint, *};
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::inlining::{inline_calls, is_only_call};
use crate::summary::Summary;
use iterators::{deserves_another_look, frees_slot_in_loop, steers_loop};
use rustc_hash::FxHashMap;

pub struct Inline;

/// The size of a callee that is inlined, without and with `#[inline]`. A hot call takes twice that.
const LIMIT: u32 = 50;
const HINTED_LIMIT: u32 = 80;
/// A caller of this many nodes takes only callees that are no bigger than their calls.
const MAX_CALLER_NODES: usize = 40_000;
/// The limit for the only call of a function, whose body then needs no code of its own. A body is
/// optimised again in each caller up the chain, which a bigger one repays only if the call is hot.
const SOLE_CALL_LIMIT: u32 = 120;
const HOT_SOLE_CALL_LIMIT: u32 = 400;
/// A call is hot if it runs this often in each run of its caller. A rare arm of a loop is not.
const HOT: f32 = 2.0;
/// Beyond this, no argument is hoped to fold enough of a callee.
const MAX_CALLEE_SIZE: u32 = 1000;
/// Calls that came with an inlined body are looked at again only this often, which ends recursion.
/// Further up, inlining them makes programs bigger and no faster.
const MAX_DEPTH: u8 = 1;
/// A bigger frame would burden every call of the caller, and every level of its recursion.
const MAX_FRAME: u64 = 2048;
/// The limit for a callee that is the only reader of a slot bigger than that, such as the element of
/// a `vec!`. Once it is inlined the slot is often not needed.
const BIG_ARGUMENT_LIMIT: u32 = 400;

impl RWPhase for Inline {
    const NAME: &'static str = "inline";
    const LOOKS_OUTWARD: bool = true;

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        let chosen = choose(graph, context);
        (!chosen.is_empty()).then(|| inline_calls(graph, chosen, context))
    }
}

/// Whether most callers take a function of this size whole.
pub(crate) fn is_often_inlined(g: &Graph) -> bool {
    let limit = match g.function.inline {
        Hint::Always => return true,
        Hint::Hint => 2 * HINTED_LIMIT,
        _ => 2 * LIMIT,
    };
    g.node_count() <= limit as usize || g.nodes().map(|n| weight(g, n)).sum::<u32>() <= limit
}

/// Whether a function is too big to be inlined at several calls, but not at its only one.
pub(super) fn fits_its_only_call(callee: &Summary) -> bool {
    let body = callee.inner.as_deref().unwrap_or(callee);
    (LIMIT..=SOLE_CALL_LIMIT).contains(&body.cost.size)
        && matches!(body.graph.function.inline, Hint::Default | Hint::Hint)
}

fn choose<'p>(g: &Graph, context: &Context<'p>) -> FxHashMap<NodeId, &'p Graph> {
    let mut nodes = g.node_count();
    let mut chosen = FxHashMap::default();
    for n in g.nodes().filter(|&n| g.op(n).as_call().is_some()) {
        let Some(callee) = g.callee_summary(n, context.program) else {
            let why = match g.callee(n) {
                Some(_) => "it is machine code, or calls its caller, or is in a later crate",
                None => "the call is indirect",
            };
            context.remark(g, n, false, format_args!("not inlined: {why}"));
            continue;
        };
        match judge(g, n, callee, nodes) {
            Ok(()) => {
                let done =
                    if callee.inner.is_some() { "given scalar arguments" } else { "inlined" };
                context.remark(g, n, true, format_args!("{done}"));
                nodes += callee.graph.node_count();
                chosen.insert(n, &callee.graph);
            }
            Err(Refusal::Because(why)) => {
                context.remark(g, n, false, format_args!("not inlined: {why}"))
            }
            Err(Refusal::TooBig { allowed }) => {
                let size = callee.cost.size;
                let why = format_args!("not inlined: its size is {size}, and {allowed} is allowed");
                context.remark(g, n, false, why)
            }
        }
    }
    chosen
}

enum Refusal {
    Because(&'static str),
    TooBig { allowed: u32 },
}

/// `nodes` is what the caller has grown to.
fn judge(g: &Graph, n: NodeId, callee: &Summary, nodes: usize) -> Result<(), Refusal> {
    let call = g.call(g.op(n).as_call().expect("a call"));
    let (function, cost) = (&callee.graph.function, &callee.cost);
    let hint =
        if let Hint::Always | Hint::Never = call.inline { call.inline } else { function.inline };
    let personalities = function.personality.zip(g.function.personality);
    let why = match hint {
        Hint::Never => "it is marked `#[inline(never)]`",
        _ if !g.function.features.contains(function.features) => "it needs other target features",
        _ if !g.function.hardening.covers(function.hardening) => "it is hardened in more ways",
        _ if personalities.is_some_and(|(its, ours)| its != ours) => "it unwinds in another way",
        Hint::Always if call.depth == 0 => return Ok(()),
        Hint::Always => "it is recursive",
        _ if g.function.opt_level == OptLevel::O0 || function.opt_level == OptLevel::O0 => {
            "it or its caller is not optimised"
        }
        _ if callee.inner.is_some() => return Ok(()),
        Hint::Default if function.has_own_section && !g.function.has_own_section => {
            "it has a place of its own in memory"
        }
        _ if by_heat::is_wanted(g, call, is_only_call(g, n, call), callee, nodes) => return Ok(()),
        _ if by_state::is_wanted(g, n, call, callee, nodes) => return Ok(()),
        _ if frees_slot_in_loop(g, n, call, callee) && nodes <= MAX_CALLER_NODES => return Ok(()),
        _ if call.depth > MAX_DEPTH && !deserves_another_look(g, n, call, callee) => {
            "callers further down have refused it"
        }
        _ if g.function.opt_level.is_for_size() => {
            // Code in RAM counts on inlining to stay out of the flash, and LLVM inlines more at `s`.
            let is_wanted = g.function.has_own_section
                && nodes <= MAX_CALLER_NODES
                && cost.frame <= MAX_FRAME
                && weigh(g, n, call, callee).is_ok();
            return if is_wanted { Ok(()) } else { by_size::weigh(g, n, call, callee, nodes) };
        }
        _ if cost.size <= call_weight(g.arguments(n).len()) => return Ok(()),
        _ if nodes > MAX_CALLER_NODES => "its caller is huge",
        _ if cost.size > MAX_CALLEE_SIZE => "it is huge",
        _ if cost.frame > MAX_FRAME => "its stack frame is big",
        _ => return weigh(g, n, call, callee),
    };
    Err(Refusal::Because(why))
}

fn weigh(g: &Graph, n: NodeId, call: &Call, callee: &Summary) -> Result<(), Refusal> {
    let (function, cost) = (&callee.graph.function, &callee.cost);
    let arguments = g.arguments(n);
    let is_cold = g.frequencies().is_cold(g.block(n))
        || call.cold
        || call.heat == Some(Ratio::ZERO)
        || function.cold
        || !callee.promises.effects.may_return;
    let is_hot = g.frequencies().of(g.block(n)) >= HOT;
    let heat = if is_hot { 2 } else { 1 };
    let reads_big_slot = arguments.iter().enumerate().any(|(position, &argument)| {
        matches!(g.op(argument), Op::Slot(slot) if g.slots()[slot.index()].size > MAX_FRAME)
            // Its other use writes it.
            && g.use_count(argument) <= 2
            && call.read_only.contains(position)
            && call.ignores_address.contains(position)
    });
    let limit = match g.function.opt_level {
        OptLevel::O2 | OptLevel::O3 if reads_big_slot && !is_cold => BIG_ARGUMENT_LIMIT,
        _ if !is_cold && steers_loop(g, n, call, callee) => HOT_SOLE_CALL_LIMIT,
        _ if is_only_call(g, n, call) && !is_cold => match is_hot {
            true => HOT_SOLE_CALL_LIMIT,
            false => SOLE_CALL_LIMIT,
        },
        _ if is_cold => 6,
        OptLevel::O1 => 12,
        _ if function.inline == Hint::Hint => HINTED_LIMIT * heat,
        _ => LIMIT * heat,
    };
    let into_slots = arguments
        .iter()
        .zip(&cost.accesses)
        .filter(|&(&argument, _)| matches!(object_of(g, argument), Object::Slot(_)));
    let allowed = limit
        + call_weight(arguments.len())
        + into_slots.map(|(_, accesses)| accesses).sum::<u32>().min(2 * limit);
    let fits = cost.size <= allowed
        || cost.size <= 8 * allowed
            && arguments.iter().any(|&argument| g.as_const(argument).is_some())
            && fits_with_constants(&callee.graph, allowed, weight, |node| {
                constant_argument(g, n, &callee.graph, node)
            });
    if fits { Ok(()) } else { Err(Refusal::TooBig { allowed }) }
}
