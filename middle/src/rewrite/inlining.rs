//! Copies callees in place of their calls. Which calls is for a phase to choose.
//!
//! The call's block is split. The callee's parameters become the arguments, its Returns jump to the
//! rest of the block, and what unwinds out of it goes to the call's landing pad.

use super::{Copier, Exits, Rewrite, rebuild_with_room};
use crate::analysis::alias::object_of;
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use rustc_hash::FxHashMap;

/// Replaces each of the chosen calls by its body.
pub fn inline_calls(graph: &Graph, chosen: FxHashMap<NodeId, &Graph>, context: &Context) -> Graph {
    let added_nodes = chosen.values().map(|callee| callee.node_count()).sum();
    let prepare = |copier: &mut Copier| {
        // A callee may keep a pointer in memory for a while without capturing it.
        if graph.function.opt_level != OptLevel::O0 {
            for &argument in chosen.keys().flat_map(|&call| graph.arguments(call)) {
                copier.b.escapes.let_escape(object_of(graph, argument));
            }
        }
        copier.adds_effects_to_loops =
            chosen.iter().any(|(&call, callee)| hides_effects_in_loop(graph, call, callee));
        Inliner { chosen }
    };
    let mut rebuilt = rebuild_with_room(graph, added_nodes, context, prepare).0;
    // The next rebuild knows again which of the arguments' objects are private.
    rebuilt.unsettled |=
        !rebuilt.slots().is_empty() || graph.function.pointers.iter().any(|facts| facts.no_alias);
    rebuilt
}

/// Copies a function that has no slots and makes no calls to the builder's place, and returns its
/// results.
pub fn inline_graph(b: &mut Builder, callee: &Graph, arguments: &[NodeId]) -> Values {
    let (returned, call_site) = (b.label(), b.current_location());
    let exits = Exits {
        returned,
        unwound: None,
        may_unwind: false,
        call_site,
        depth: 0,
        heat: None,
        hands_on_sole_call: false,
        is_sole_in_module: false,
        must_tail: false,
    };
    Copier::new(b, callee, arguments, Some(exits)).run(&mut ());
    b.enter(returned).expect("it returns")
}

/// A call that leaves memory as it was may still use its own slots, which inlining makes ours.
fn hides_effects_in_loop(g: &Graph, call: NodeId, callee: &Graph) -> bool {
    let mut params = callee.function.signature.params.iter();
    matches!(g.op(call), Op::Call(id) if g.call(id).effects.is_removable())
        && g.loops().depth(g.block(call)) > 0
        && (params.any(|param| matches!(param.passing, Passing::ByValue { .. }))
            || callee
                .nodes()
                .any(|n| callee.ty(n) == Type::MEMORY && callee.op(n) != Op::EntryMemory))
}

/// The callee's address is one node, so its uses are this function's calls of it.
pub fn is_only_call(g: &Graph, n: NodeId, call: &Call) -> bool {
    call.sole_caller && g.use_count(g.input(n, 1)) == 1
}

/// Other modules may have calls too. But an iterator's method with a closure in its type seldom has.
pub fn is_only_call_in_module(g: &Graph, n: NodeId, call: &Call) -> bool {
    (call.sole_caller || call.sole_in_module) && g.use_count(g.input(n, 1)) == 1
}

struct Inliner<'p> {
    chosen: FxHashMap<NodeId, &'p Graph>,
}

impl Rewrite for Inliner<'_> {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match copier.old.op(n).as_call().and_then(|_| self.chosen.get(&n)) {
            None => copier.copy_node(n),
            Some(callee) => {
                if let Some(results) = splice(copier, n, callee, None) {
                    copier.set_results(n, results);
                }
            }
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let n = copier.old.terminator(block);
        let (Op::Invoke(_, handler), Some(callee)) = (copier.old.op(n), self.chosen.get(&n)) else {
            return copier.copy_terminator(block, self);
        };
        let &[normal, pad] = copier.old.successors(block) else {
            unreachable!("an Invoke has two successors")
        };
        if let Some(results) = splice(copier, n, callee, Some((copier.label(pad), handler))) {
            copier.jump(normal, &results);
        }
    }
}

/// Copies the callee in place of a call. Returns its results, unless it never returns.
fn splice(
    copier: &mut Copier,
    n: NodeId,
    callee: &Graph,
    unwound: Option<(crate::Label, Handler)>,
) -> Option<Values> {
    let call = copier.old.call(copier.old.op(n).as_call().expect("a call"));
    let summary = copier.old.callee_summary(n, copier.program());
    let hands_on_sole_call =
        summary.is_some_and(|it| it.inner.is_some()) && is_only_call(copier.old, n, call);
    let is_sole_in_module = is_only_call_in_module(copier.old, n, call);
    let mut arguments = copier.values(copier.old.arguments(n));
    let b = &mut *copier.b;
    if let Some(personality) = callee.function.personality {
        b.set_personality(personality);
    }
    let first_new_slot = b.slots().len();
    for (argument, param) in arguments.iter_mut().zip(&callee.function.signature.params) {
        if let Passing::ByValue { size, align } = param.passing {
            let slot = b.add_slot(Slot { size: size.into(), align });
            let (copy, size) = (b.address(Op::Slot(slot)), b.constant(b.word(), size.into()));
            b.effect(Op::SlotBegin(slot), &[], &[]);
            b.effect(Op::Copy(Align::BYTE), &[copy, *argument, size], &[]);
            *argument = copy;
        }
    }
    // The callee's slots live only during the call, whether or not they say so.
    let mut has_markers = vec![[false; 2]; callee.slots().len()];
    if !has_markers.is_empty() {
        for n in callee.nodes() {
            match callee.op(n) {
                Op::SlotBegin(slot) => has_markers[slot.index()][0] = true,
                Op::SlotEnd(slot) => has_markers[slot.index()][1] = true,
                _ => {}
            }
        }
    }
    let mut to_end: Vec<SlotId> = (first_new_slot..b.slots().len()).map(SlotId::new).collect();
    let (returned, here) = (b.label(), b.current_location());
    // Two calls at one place are still two frames, each with its own variables.
    let call_site = b.locations.get(here.index()).copied().map_or(here, |at| b.add_location(at));
    let exits = Exits {
        returned,
        unwound,
        may_unwind: call.effects.may_unwind,
        call_site,
        depth: call.depth,
        heat: call.heat,
        hands_on_sole_call,
        is_sole_in_module,
        must_tail: call.must_tail,
    };
    let mut inner = Copier::new(b, callee, &arguments, Some(exits));
    for (slot, [begins, ends]) in has_markers.into_iter().enumerate() {
        let slot = inner.slot(SlotId::new(slot));
        // With a beginning, one that only has ends would no longer be in use after them.
        if !begins && !ends {
            inner.b.effect(Op::SlotBegin(slot), &[], &[]);
        }
        if !ends {
            to_end.push(slot);
        }
    }
    inner.run(&mut ());
    b.set_location(here);
    let results = b.enter(returned)?;
    for slot in to_end {
        b.effect(Op::SlotEnd(slot), &[], &[]);
    }
    Some(results)
}
