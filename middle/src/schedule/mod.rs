//! Turns a graph into a list of blocks, each a list of nodes, for a back end.

mod layout;
mod placement;

use crate::analysis::frequency::Frequencies;
use crate::analysis::loops::Loops;
use crate::ir::*;

/// How much it counts for a back end that a block runs often, in percent. See [`Frequencies::flatten`].
const SPEED_AT_S: u32 = 50;
const SPEED_AT_Z: u32 = 5;

pub struct Schedule {
    pub loops: Loops,
    pub frequencies: Frequencies,
    order: Vec<BlockId>,
    placement: placement::Placement,
}

impl Schedule {
    pub fn new(graph: &Graph) -> Schedule {
        Schedule::with(graph, matches!(graph.function.opt_level, OptLevel::O2 | OptLevel::O3))
    }

    /// For a rebuild, which copies each load where it is pinned.
    pub(crate) fn with_pinned_loads(graph: &Graph) -> Schedule {
        Schedule::with(graph, false)
    }

    fn with(graph: &Graph, sinks_loads: bool) -> Schedule {
        let loops = Loops::new(graph);
        let mut frequencies = Frequencies::new(graph, &loops);
        let order = layout::order_blocks(graph, &loops, &frequencies);
        let placement = placement::place(graph, &loops, &frequencies, sinks_loads);
        match graph.function.opt_level {
            OptLevel::Size => frequencies.flatten(SPEED_AT_S),
            OptLevel::MinSize => frequencies.flatten(SPEED_AT_Z),
            OptLevel::O0 | OptLevel::O1 | OptLevel::O2 | OptLevel::O3 => {}
        }
        Schedule { loops, frequencies, order, placement }
    }

    /// Every block, in the order for the machine code: the entry first and cold blocks last.
    /// Unlike `Graph::blocks`, it may put a block before its dominators.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// What a block does between its phis and its terminator, in order. Params, Results and slot
    /// markers are among them. Hints, the entry's memory and constants (see
    /// [`Graph::is_constant`]) are not.
    #[inline]
    pub fn nodes(&self, block: BlockId) -> &[NodeId] {
        let starts = &self.placement.starts;
        &self.placement.nodes[starts[block.index()] as usize..starts[block.index() + 1] as usize]
    }

    /// Where a node other than a constant was placed.
    #[inline]
    pub fn block(&self, n: NodeId) -> BlockId {
        self.placement.blocks[n.index()]
    }
}
