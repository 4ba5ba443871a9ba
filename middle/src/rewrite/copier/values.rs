//! What each old value and location has become. Floating nodes are copied when they are needed.

use super::{Copier, EVERYWHERE};
use crate::analysis::alias::MemoryRange;
use crate::builder::{Builder, Variable};
use crate::ir::*;

impl<'p> Copier<'_, 'p> {
    /// Says what a pinned node has become.
    #[inline]
    pub fn define(&mut self, old: NodeId, new: NodeId) {
        self.new[old.index()] = new;
        if self.made_in[old.index()] != EVERYWHERE {
            self.made_in[old.index()] = self.visit;
            let ty = self.old.ty(old);
            if ty.is_value() {
                let variable = *self.variables.entry(old).or_insert_with(|| self.b.variable(ty));
                self.b.assign(variable, new);
            }
        }
    }

    /// Keeps a floating node and its users from being copied until it is [supplied](Self::supply).
    /// To be called before anything is copied.
    pub fn withhold(&mut self, old: NodeId) {
        self.made_in[old.index()] = 0;
    }

    /// Says what a withheld node has become, at a place that dominates all its uses.
    pub fn supply(&mut self, old: NodeId, new: NodeId) {
        (self.new[old.index()], self.made_in[old.index()]) = (new, EVERYWHERE);
    }

    /// Says what a floating node is in this visit. See [`Self::allow_redefinitions`].
    pub fn redefine(&mut self, old: NodeId, new: NodeId) {
        (self.new[old.index()], self.made_in[old.index()]) = (new, self.visit);
    }

    /// Says that a value of a repeatable block, even a floating one, is from now on in a variable.
    pub fn take_from(&mut self, old: NodeId, variable: Variable) {
        self.variables.insert(old, variable);
        (self.new[old.index()], self.made_in[old.index()]) = (NodeId::NONE, 0);
    }

    /// Changes the copy of a value that has one.
    pub fn replace_copy(&mut self, old: NodeId, new: NodeId) {
        self.new[old.index()] = new;
    }

    /// The builder, and the latest copy of each old node.
    pub fn builder_and_copies(&mut self) -> (&mut Builder<'p>, &[NodeId]) {
        (self.b, &self.new)
    }

    /// Notes that an effect has been replaced by whatever the builder has made since.
    pub fn skip_effect(&mut self, effect: NodeId) {
        self.define(effect, self.b.memory());
    }

    #[inline]
    pub(super) fn copy_of(&self, n: NodeId) -> NodeId {
        if self.made_in[n.index()] >= self.visit { self.new[n.index()] } else { NodeId::NONE }
    }

    /// The copy of a value, if it has one. Outside a visit, only a sole copy counts.
    pub(super) fn existing_copy(&self, n: NodeId, is_in_visit: bool) -> Option<NodeId> {
        match self.copy_of(n) {
            _ if !is_in_visit && self.made_in[n.index()] != EVERYWHERE => None,
            NodeId::NONE => self.b.peek(*self.variables.get(&n)?),
            copy => Some(copy),
        }
    }

    /// The copy of a value, for use in the current block.
    #[inline]
    pub fn value(&mut self, n: NodeId) -> NodeId {
        let copy = match self.copy_of(n) {
            NodeId::NONE => self.copy_on_demand(n),
            copy => copy,
        };
        self.b.as_known_here(copy)
    }

    /// The address of a place whose base is a constant or a parameter, before anything is copied.
    pub fn fixed_address(&mut self, place: &MemoryRange) -> NodeId {
        let base = match self.old.op(place.base) {
            Op::Param(position) => self.received[position as usize],
            _ => self.value(place.base),
        };
        self.b.offset(base, place.offset)
    }

    pub fn values(&mut self, nodes: &[NodeId]) -> Values {
        let mut values = Values::new();
        nodes.iter().for_each(|&n| values.push(self.value(n)));
        values
    }

    /// The copy of a memory state that a load names, or the current state, which is always right.
    pub fn state(&self, memory: NodeId) -> NodeId {
        match self.copy_of(memory) {
            NodeId::NONE => self.b.memory(),
            copy => copy,
        }
    }

    fn copy_on_demand(&mut self, root: NodeId) -> NodeId {
        let location = self.b.current_location();
        self.pending.push(root);
        while let Some(&n) = self.pending.last() {
            if self.copy_of(n) != NodeId::NONE {
                self.pending.pop();
            } else if self.old.is_pinned(n)
                || self.made_in[n.index()] != EVERYWHERE && self.variables.contains_key(&n)
            {
                let variable = self
                    .variables
                    .get(&n)
                    .unwrap_or_else(|| panic!("{n:?} is used before it is defined"));
                self.new[n.index()] = self.b.read(*variable);
                self.made_in[n.index()] = self.visit;
            } else if !self.copy_floating(n) {
                self.pending.extend(self.old.inputs(n).iter().rev());
            }
        }
        self.b.set_location(location);
        self.new[root.index()]
    }

    #[inline]
    pub(super) fn copy_floating_before(&mut self, end: NodeId) {
        while self.cursor < end.0 {
            let n = NodeId(self.cursor);
            self.cursor += 1;
            let old = self.old;
            if !old.is_pinned(n)
                && !old.inputs(n).is_empty()
                && self.made_in[n.index()] == EVERYWHERE
                && self.new[n.index()] == NodeId::NONE
                && self.b.is_open()
            {
                for &input in old.inputs(n) {
                    if self.new[input.index()] == NodeId::NONE && old.op(input).is_constant() {
                        self.copy_floating(input);
                    }
                }
                self.copy_floating(n);
            }
        }
    }

    /// Copies a floating node if its inputs have copies.
    #[inline]
    fn copy_floating(&mut self, n: NodeId) -> bool {
        let old = self.old;
        let mut inputs = Values::new();
        for &input in old.inputs(n) {
            match self.copy_of(input) {
                NodeId::NONE => return false,
                copy => inputs.push(copy),
            }
        }
        self.locate(n);
        let rewritten = self.floating.as_ref().and_then(|hook| hook(self.b, old, &self.new, n));
        self.new[n.index()] = match (rewritten, old.op(n)) {
            (Some(rewritten), _) => rewritten,
            (None, Op::Slot(slot)) => self.b.address(Op::Slot(self.slot(slot))),
            (None, Op::Const(bits)) => self.b.constant(old.ty(n), bits),
            (None, op) => self.b.flagged(op, old.ty(n), &inputs, old.flags(n)),
        };
        if self.made_in[n.index()] != EVERYWHERE {
            self.made_in[n.index()] = self.visit;
        }
        true
    }

    pub fn slot(&self, old: SlotId) -> SlotId {
        SlotId(self.first_slot + old.0)
    }

    /// Gives the builder the location of an old node.
    #[inline]
    pub fn locate(&mut self, n: NodeId) {
        let location = self.location(self.old.location(n));
        self.b.set_location(location);
    }

    #[inline]
    pub(super) fn location(&mut self, old: LocationId) -> LocationId {
        match self.locations.get(old.index()) {
            None => self.exits.map_or(LocationId::NONE, |exits| exits.call_site),
            Some(&LocationId::NONE) => self.copy_location(old),
            Some(&copied) => copied,
        }
    }

    fn copy_location(&mut self, innermost: LocationId) -> LocationId {
        let mut chain = smallvec::SmallVec::<[LocationId; 8]>::new();
        let mut next = innermost;
        while self.locations.get(next.index()) == Some(&LocationId::NONE) {
            chain.push(next);
            next = self.old.locations[next.index()].inlined_at;
        }
        let mut inlined_at = self.location(next);
        for old in chain.into_iter().rev() {
            inlined_at =
                self.b.add_location(Location { inlined_at, ..self.old.locations[old.index()] });
            self.locations[old.index()] = inlined_at;
        }
        inlined_at
    }
}
