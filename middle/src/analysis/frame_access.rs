//! Finds the calls that cannot tell whether the caller's stack frame still exists, which may
//! therefore be made as jumps.
//!
//! Unlike escape analysis, this follows the paths. A callee can know of a slot if it is given the
//! address, or if the slot is still in use and its address was exposed on some path to the call. So
//! a `format!` of a local in one arm does not matter to a call in another arm, nor to a call that
//! follows the local's `SlotEnd`.
//!
//! It is a forward data-flow problem over two sets of slots, the exposed ones and those in use.
//! Exposure is never undone, since an old pointer works again once its slot begins anew.

use super::alias::{Exposure, exposure_by};
use crate::ir::*;

/// One bit for each slot whose address is exposed anywhere.
type Slots = u64;
/// All slots after the 63rd share this bit, and never end.
const OTHERS: Slots = 1 << 63;

#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    exposed: Slots,
    in_use: Slots,
}

/// What a floating value has to do with the addresses of slots.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// It visibly derives from a slot.
    is_address: bool,
    /// The slot that it derives from.
    points_into: Slots,
    /// The slots whose addresses it is computed from in any other way.
    reveals: Slots,
}

pub struct FrameAccess<'g> {
    g: &'g Graph,
    bits: Vec<Slots>,
    /// The slots that have a `SlotBegin`.
    marked: Slots,
    origins: Vec<Origin>,
    on_entry: Vec<State>,
}

impl<'g> FrameAccess<'g> {
    pub fn new(g: &'g Graph) -> Self {
        let mut fresh = (0..63).map(|bit| 1 << bit);
        let bit_for = |slot| match g.escapes().is_unobserved(SlotId::new(slot)) {
            true => 0,
            false => fresh.next().unwrap_or(OTHERS),
        };
        let mut this = FrameAccess {
            g,
            bits: (0..g.slots().len()).map(bit_for).collect(),
            marked: 0,
            origins: vec![Origin::default(); g.node_count()],
            on_entry: vec![State::default(); g.block_count()],
        };
        for n in g.nodes() {
            match g.op(n) {
                Op::SlotBegin(slot) => this.marked |= this.bits[slot.index()] & !OTHERS,
                _ if !g.is_pinned(n) => this.origins[n.index()] = this.origin(n),
                _ => {}
            }
        }
        this.on_entry[BlockId::ENTRY.index()].in_use = !this.marked;
        if this.bits.iter().any(|&bit| bit != 0) {
            while this.sweep() {}
        }
        this
    }

    /// Whether a Call may reach a slot, or depend on the address of one.
    pub fn is_open_to(&self, call: NodeId) -> bool {
        let state = self.state_before(call);
        state.exposed & state.in_use != 0
            || self.g.inputs(call).iter().any(|&input| self.depends_on_slot(input))
    }

    /// Whether floating nodes compute the value from the address of a slot.
    pub fn depends_on_slot(&self, value: NodeId) -> bool {
        let origin = self.origins[value.index()];
        origin.is_address || origin.reveals != 0
    }

    fn origin(&self, n: NodeId) -> Origin {
        let derived = match self.g.op(n) {
            Op::Slot(slot) => {
                Origin { is_address: true, points_into: self.bits[slot.index()], reveals: 0 }
            }
            Op::Offset => self.origins[self.g.input(n, 0).index()],
            _ => Origin::default(),
        };
        Origin { reveals: self.exposed_by(n), ..derived }
    }

    fn exposed_by(&self, user: NodeId) -> Slots {
        let mut exposed = 0;
        for (position, input) in self.g.inputs(user).iter().enumerate() {
            let Origin { points_into, reveals, .. } = self.origins[input.index()];
            exposed |= reveals;
            if points_into != 0 && exposure_by(self.g, user, position) != Exposure::Unobserved {
                exposed |= points_into;
            }
        }
        exposed
    }

    /// Passes each block's state on to its successors. Returns whether a loop has to be done again.
    fn sweep(&mut self) -> bool {
        let (g, mut is_stale) = (self.g, false);
        for block in g.blocks() {
            let mut state = self.state_before(g.terminator(block));
            state.exposed |= self.exposed_by(g.terminator(block));
            for &next in g.successors(block) {
                let old = self.on_entry[next.index()];
                let (exposed, in_use) = (old.exposed | state.exposed, old.in_use | state.in_use);
                self.on_entry[next.index()] = State { exposed, in_use };
                is_stale |= next <= block && self.on_entry[next.index()] != old;
            }
        }
        is_stale
    }

    fn state_before(&self, end: NodeId) -> State {
        let (g, block) = (self.g, self.g.block(end));
        let mut state = self.on_entry[block.index()];
        for &n in g.phis(block).iter().chain(g.body(block)).take_while(|&&n| n != end) {
            match g.op(n) {
                Op::SlotBegin(slot) => state.in_use |= self.bits[slot.index()],
                Op::SlotEnd(slot) => state.in_use &= !(self.bits[slot.index()] & self.marked),
                _ => state.exposed |= self.exposed_by(n),
            }
        }
        state
    }
}
