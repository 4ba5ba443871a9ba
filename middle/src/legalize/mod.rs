//! Legalisation: expands what the target lacks into what it has, as its [`Capabilities`] say.
//!
//! | Step | When | Expands |
//! |---|---|---|
//! | [`types`] | as a function is read | wide and odd integers, soft floats, vectors without registers |
//! | `vectors` | after the last optimisation | vector operations, into the target's instructions |
//! | `operations` | last | absent scalar operations, and misaligned accesses |
//!
//! Types go first, so that every rule of the optimiser handles one case and known halves fold away.
//! No phase may then bring in a type that the target lacks. Operations go last, since a product or a
//! rotation is easier to reason about than its expansion.
//!
//! [`Capabilities`]: crate::Capabilities

mod alignment;
mod helpers;
pub(crate) mod operations;
mod rounding;
pub mod soft_abi;
pub mod types;
pub(crate) mod vectors;

use crate::ir::{Graph, NodeId, Op};
use crate::{FloatSupport, Registers, Target};

/// Checks that a lowered graph has only types, operations and accesses that the target has.
pub fn verify(graph: &Graph, target: &dyn Target) -> Result<(), String> {
    let capabilities = target.capabilities(graph.function.features);
    let registers = capabilities.registers;
    let vectors = target.vectors().map(|target| vectors::Machine { target, registers });
    for n in graph.nodes() {
        let ty = graph.ty(n);
        let lacking = match vectors {
            _ if !ty.is_vector() && !registers.has(ty) => "its type",
            _ if ty.is_vector() && registers.vector_bytes == 0 => "vector registers",
            _ if computes_with_held_floats(graph, n, registers) => "arithmetic on this type",
            Some(vectors) if !vectors.is_lowered(graph, n) => "this vector operation",
            _ if !operations::is_legal(&capabilities, graph, n) => "this operation",
            _ => continue,
        };
        return Err(format!("%{} ({:?}, {ty}): the target lacks {lacking}", n.0, graph.op(n)));
    }
    Ok(())
}

/// Whether a pure operator does more than move a float that the target only holds.
fn computes_with_held_floats(g: &Graph, n: NodeId, registers: Registers) -> bool {
    use Op::*;
    let is_held =
        |&n: &NodeId| g.ty(n).is_float() && registers.float(g.ty(n)) == FloatSupport::Held;
    let moves = matches!(
        g.op(n),
        Select | Bitcast | LowHalf | HighHalf | FromHalves | Vector | Splat | Vendor(_)
    );
    let computes = g.op(n).may_float() && !g.op(n).is_constant() && !moves;
    computes && g.inputs(n).iter().chain([&n]).any(is_held)
}
