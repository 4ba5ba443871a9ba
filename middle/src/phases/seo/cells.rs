//! The slots that are optimistically taken to be variables.
//!
//! These are the ones that splitting has had to leave, because their address escapes. As long as no
//! block in which it does so has been reached, only their visible accesses can change them.

use crate::analysis::alias::{Escapes, Exposure, MemoryRange, Object, exposure_by, object_of};
use crate::ir::*;

const MAX_CELLS: usize = 8;

/// The bytes of a slot that are given a constant somewhere, and loaded in a loop.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    pub slot: SlotId,
    pub address: NodeId,
    pub ty: Type,
}

#[derive(Default)]
pub struct Cells {
    pub cells: Vec<Cell>,
    /// The blocks that let a slot escape, in order.
    leaks: Vec<(BlockId, SlotId)>,
    /// Holds the slots that have not been seen to escape.
    assumed: Escapes,
}

impl Cells {
    pub fn new(g: &Graph) -> Cells {
        let cell = |address: NodeId, ty: Type| match g.op(g.split_address(address).0) {
            Op::Slot(slot) if !g.escapes().is_private(g, Object::Slot(slot)) => {
                Some(Cell { slot, address, ty })
            }
            _ => None,
        };
        let in_loops = g.blocks().filter(|&block| g.loops().depth(block) > 0);
        let loads = in_loops
            .flat_map(|block| g.body(block))
            .filter(|&&n| matches!(g.op(n), Op::Load(_)) && g.op(g.input(n, 0)) == Op::Phi);
        let loaded = loads.filter_map(|&n| cell(g.input(n, 1), g.ty(n)));
        let loaded: Vec<Cell> = loaded.take(4 * MAX_CELLS).collect();
        let mut found = Cells::default();
        for n in g.nodes().take_while(|_| !loaded.is_empty()) {
            if let (Op::Store(_), &[_, address, value]) = (g.op(n), g.inputs(n))
                && g.as_const(value).is_some()
                && let Some(cell) = cell(address, g.ty(value))
                && loaded.contains(&cell)
                && !found.cells.contains(&cell)
                && found.cells.len() < MAX_CELLS
            {
                found.cells.push(cell);
                found.assumed.contain(cell.slot);
            }
        }
        found.find_leaks(g);
        found
    }

    fn find_leaks(&mut self, g: &Graph) {
        for n in g.nodes().take_while(|_| !self.cells.is_empty()) {
            for (position, &input) in g.inputs(n).iter().enumerate() {
                let object = object_of(g, input);
                if object == Object::Any {
                    self.assumed.let_escape(object);
                } else if let Object::Slot(slot) = object
                    && self.assumed.is_private(g, object)
                    && exposure_by(g, n, position) == Exposure::Escaped
                {
                    let edge = || g.block(g.input(g.head(g.block(n)), position));
                    let block = if g.op(n) == Op::Phi { edge() } else { g.block(n) };
                    self.leaks.push((block, slot));
                }
            }
        }
        // Only optimism about a loop can find a block to be unreached.
        for &(block, slot) in &self.leaks {
            if g.loops().depth(block) == 0 && g.loops().depth(g.idom(block)) == 0 {
                self.assumed.let_escape(Object::Slot(slot));
            }
        }
        self.cells.retain(|cell| self.assumed.is_private(g, Object::Slot(cell.slot)));
        self.leaks.sort_unstable();
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// Notes that a block has been reached. Returns whether a slot has thereby escaped.
    pub fn reach(&mut self, g: &Graph, block: BlockId) -> bool {
        let leaks = &self.leaks[self.leaks.partition_point(|leak| leak.0 < block)..];
        let mut has_escaped = false;
        for &(_, slot) in leaks.iter().take_while(|leak| leak.0 == block) {
            has_escaped |= self.assumed.is_private(g, Object::Slot(slot));
            self.assumed.let_escape(Object::Slot(slot));
        }
        has_escaped
    }

    pub fn is_tracked(&self, g: &Graph, cell: Cell) -> bool {
        self.assumed.is_private(g, Object::Slot(cell.slot))
    }

    pub fn may_write(&self, g: &Graph, effect: NodeId, cell: Cell) -> bool {
        self.assumed.access(g, effect, &MemoryRange::of_value(g, cell.address, cell.ty))
            == Access::Write
    }
}
