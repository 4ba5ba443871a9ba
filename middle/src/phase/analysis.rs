//! Optimistic analysis of one function: every value starts unknown and every block unreached, and
//! they only ever rise.

use crate::ir::*;

/// What is known of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lattice<T> {
    /// Nothing has reached it yet.
    Bottom,
    Known(T),
    Top,
}

impl<T: PartialEq> Lattice<T> {
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Lattice::Bottom, value) | (value, Lattice::Bottom) => value,
            (a, b) if a == b => a,
            _ => Lattice::Top,
        }
    }
}

pub trait Analysis {
    /// Recomputes what is known of a node from its inputs. Returns whether that changed.
    fn visit(&mut self, graph: &Graph, node: NodeId) -> bool;

    /// Sweeps the nodes, inputs before users, until a whole round is quiet: only that certifies an
    /// optimistic result. Returns false if `max_rounds` were not enough.
    fn solve(&mut self, graph: &Graph, max_rounds: u32) -> bool {
        (0..max_rounds)
            .any(|_| !graph.nodes().fold(false, |changed, node| self.visit(graph, node) | changed))
    }
}
