//! Checks everything that phases and back ends may assume of a [`Graph`].
//!
//! Each pass relies on those before it: indices are in range, the control skeleton and its
//! dominators are right, operators are well typed, definitions dominate uses, and effects form one
//! chain. Time is linear, but for the logarithm in a dominance query.

mod control;
mod types;

use crate::ir::*;
use crate::text::Printer;

/// What is wrong, and at which node.
pub(crate) struct Fault {
    pub node: NodeId,
    pub message: String,
}

type Checked<T = ()> = Result<T, Fault>;

macro_rules! require {
    ($node:expr, $holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::verify::Fault { node: $node, message: format!($($message)*) });
        }
    };
}
use require;

/// The message names nodes by their ids, as the `{:#}` form of a [`Printer`] does.
pub fn verify(graph: &Graph) -> Result<(), String> {
    if graph.block_count() == 0 {
        return Err("the function has no blocks".to_owned());
    }
    let bare = |Fault { node, message }| format!("%{} ({:?}): {message}", node.0, graph.op(node));
    check_indices(graph).and_then(|()| control::check(graph)).map_err(bare)?;
    check_nodes(graph).map_err(|Fault { node, message }| {
        let line = Printer::new(graph, &|symbol| symbol.0.to_string()).node(node);
        format!("`{line}` in b{}: {message}", graph.block(node).0)
    })
}

/// For a graph that has a block.
pub(crate) fn find_fault(graph: &Graph) -> Checked {
    check_indices(graph)?;
    control::check(graph)?;
    check_nodes(graph)
}

fn check_nodes(graph: &Graph) -> Checked {
    for n in graph.nodes() {
        types::check(graph, n)?;
        check_definitions(graph, n)?;
    }
    check_results(graph)?;
    check_memory(graph)?;
    check_use_counts(graph)
}

fn check_indices(graph: &Graph) -> Checked {
    for n in graph.nodes() {
        let in_table = match graph.op(n) {
            Op::Slot(id) | Op::SlotBegin(id) | Op::SlotEnd(id) => id.index() < graph.slots.len(),
            Op::Call(id) | Op::Invoke(id, _) => id.index() < graph.calls.len(),
            Op::Asm(id) | Op::AsmGoto(id) => id.index() < graph.asms.len(),
            Op::Switch(id) => id.index() < graph.switches.len(),
            Op::Param(position) => (position as usize) < graph.function.signature.params.len(),
            _ => true,
        };
        require!(n, in_table, "it names an entry that its function lacks");
        let inputs_exist = graph.inputs(n).iter().all(|input| input.index() < graph.node_count());
        require!(n, inputs_exist, "an input does not exist");
        require!(n, graph.block(n).index() < graph.block_count(), "its block does not exist");
        let location = graph.location(n);
        let is_known = location == LocationId::NONE || location.index() < graph.locations.len();
        require!(n, is_known, "its location does not exist");
    }
    Ok(())
}

/// Every input is computed before its user: for a phi, by the end of the matching predecessor.
fn check_definitions(graph: &Graph, n: NodeId) -> Checked {
    let (op, block) = (graph.op(n), graph.block(n));
    require!(n, graph.is_pinned(n) || op.may_float(), "it must be pinned");
    if op == Op::Phi {
        require!(n, graph.op(graph.head(block)) == Op::Region, "a phi needs a region");
        let edges = graph.predecessors(block);
        require!(n, edges.len() == graph.inputs(n).len(), "its region has {} inputs", edges.len());
        for (from, &input) in edges.zip(graph.inputs(n)) {
            let reaches = graph.dominates(graph.block(input), from);
            require!(n, reaches, "%{} does not dominate the edge from b{}", input.0, from.0);
            require!(n, input < n || from >= block, "%{} is numbered after its user", input.0);
        }
    } else if !op.is_head() {
        for &input in graph.inputs(n) {
            let home = graph.block(input);
            require!(
                n,
                graph.dominates(home, block),
                "%{} in b{} does not dominate it",
                input.0,
                home.0
            );
            require!(n, input < n, "%{} is numbered after its user", input.0);
        }
        let earliest = graph.earliest_block(graph.inputs(n));
        require!(n, graph.is_pinned(n) || block == earliest, "it floats from b{}", earliest.0);
    }
    Ok(())
}

/// Results come straight after their effect, in order, or else open a successor of it.
fn check_results(graph: &Graph) -> Checked {
    for block in graph.blocks() {
        let mut previous = graph.head(block);
        for &n in graph.body(block) {
            let before = (graph.op(previous), graph.inputs(previous).first());
            match graph.op(n) {
                Op::Result(number) => {
                    let effect = graph.input(n, 0);
                    let follows = match before {
                        (Op::Result(earlier), Some(&of)) => of == effect && earlier < number,
                        (Op::Proj(arm), Some(&of)) => {
                            of == effect && (arm == 0 || matches!(graph.op(of), Op::AsmGoto(_)))
                        }
                        _ => previous == effect,
                    };
                    require!(n, follows, "it does not follow its effect");
                }
                Op::Exception => {
                    let opens = before == (Op::Proj(1), Some(&graph.input(n, 0)));
                    require!(n, opens, "it does not open its landing pad");
                }
                Op::Param(_) | Op::EntryMemory => {
                    let is_early = matches!(before.0, Op::Start | Op::EntryMemory | Op::Param(_));
                    require!(n, is_early, "it does not open the function");
                }
                _ => {}
            }
            previous = n;
        }
    }
    Ok(())
}

/// Whether later nodes may name this one as their memory.
fn is_state(graph: &Graph, n: NodeId) -> bool {
    let is_removable = matches!(graph.op(n), Op::Call(id) if graph.call(id).effects.is_removable());
    graph.ty(n) == Type::MEMORY && !is_removable
}

/// Follows the state of memory through the blocks. It is `NONE` after a join whose phi was dropped
/// as unused, which happens before an endless loop.
fn check_memory(graph: &Graph) -> Checked {
    let phis = |block| graph.phis(block).iter().copied().filter(|&n| graph.ty(n) == Type::MEMORY);
    let mut at_end = vec![NodeId::NONE; graph.block_count()];
    for block in graph.blocks() {
        let entering = graph.predecessors(block).filter(|&from| from < block);
        let common = entering
            .map(|from| at_end[from.index()])
            .reduce(|a, b| if a == b { a } else { NodeId::NONE });
        let mut state = phis(block).next().or(common).unwrap_or(NodeId::NONE);
        if let Some(second) = phis(block).nth(1) {
            require!(second, false, "its block already has a phi for memory");
        }
        for &n in graph.body(block).iter().chain([&graph.terminator(block)]) {
            let memory = graph.inputs(n).first().copied().filter(|&m| graph.ty(m) == Type::MEMORY);
            match (graph.op(n), memory) {
                (Op::Result(_) | Op::Exception, _) | (_, None) => {}
                (Op::Load(_), Some(memory)) => {
                    require!(n, is_state(graph, memory), "%{} is no state of memory", memory.0);
                }
                (_, Some(memory)) => {
                    require!(
                        n,
                        state != NodeId::NONE,
                        "the paths to it leave different states of memory"
                    );
                    require!(n, memory == state, "the state of memory here is %{}", state.0);
                }
            }
            if is_state(graph, n) {
                state = n;
            }
        }
        at_end[block.index()] = state;
    }
    for block in graph.blocks() {
        let leaving = graph.predecessors(block).map(|from| (from, at_end[from.index()]));
        if let Some(phi) = phis(block).next() {
            for ((from, state), &input) in leaving.zip(graph.inputs(phi)) {
                require!(phi, input == state, "b{} does not end in the state %{}", from.0, input.0);
            }
        } else if graph.is_loop_header(block) {
            let entering = at_end[graph.idom(block).index()];
            let is_steady = leaving.into_iter().all(|(_, state)| state == entering);
            require!(graph.head(block), is_steady, "the loop changes memory but has no phi for it");
        }
    }
    Ok(())
}

fn check_use_counts(graph: &Graph) -> Checked {
    for (n, count) in graph.nodes().zip(graph.count_uses()) {
        require!(n, graph.use_count(n) == count, "it has {count} uses, not {}", graph.use_count(n));
    }
    Ok(())
}
