//! Slots whose markers do not simply enclose their uses: they begin again, end on only some paths,
//! or keep a value from one iteration to the next.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};

impl Generator {
    /// Takes a value out of a slot, and puts it back when the slot may have begun again.
    pub(super) fn revived_slot(&mut self, depth: u32) {
        let (slot, ty) = (self.filled_slot(), self.any_integer());
        let alias = if self.random.one_in(5) { slot.clone() } else { self.disguised(&slot) };
        let address = self.address_in(&alias, ty.bytes().into());
        if !self.random.one_in(3) {
            self.call_to_fill(&alias);
        }
        let value = self.load(&address, ty);
        for marker in ["slot_end", "slot_begin"] {
            if !self.random.one_in(6) {
                self.effect(marker, slot.name.clone());
            }
            if self.random.one_in(6) {
                self.block_of_statements(depth);
            }
        }
        self.store(&address, &value, ty);
        let object = self.random.pick(&[slot, alias]);
        self.look_at(&object);
    }

    /// A pointer to the object that does not visibly derive from it.
    fn disguised(&mut self, object: &Pointer) -> Pointer {
        let (word, name) = (self.word, &object.name);
        if self.random.one_in(2) {
            let name = self.hidden(word, format!("from_exposed {name}"));
            return Pointer { name, ..object.clone() };
        }
        let other = self.writable_pointer();
        let node = format!("select {}, {name}, {}", self.test(), other.name);
        object.merged(&other, self.hidden(word, node))
    }

    /// A branch whose arms do little but end slots, which the other paths go on using.
    pub(super) fn partly_ended_slots(&mut self, depth: u32) {
        let slots = [(); 2].map(|()| self.filled_slot());
        let (arms, ty) = (self.branch(2), self.main_type);
        let (before, join) = (self.scope.clone(), self.fresh("b"));
        let choices = [(); 2].map(|()| self.constant(ty));
        let (mut ends, mut passed) = (Vec::new(), Vec::new());
        for arm in arms {
            self.begin(arm, &[]);
            match self.random.next() % 8 {
                0 => self.block_of_statements(depth),
                at @ 1..=3 => self.effect("slot_end", slots[at as usize % 2].name.clone()),
                _ => {}
            }
            passed.push(self.random.pick(&choices));
            self.line(format!("jump -> {join}"));
            ends.push(std::mem::replace(&mut self.scope, before.clone()));
        }
        self.join(before, join, &ends);
        self.define(ty, format!("phi {}", passed.join(", ")));
        slots.iter().for_each(|slot| self.look_at(slot));
        self.scope.pointers.retain(|it| slots.iter().all(|slot| slot.name != it.name));
    }

    /// A loop that moves a temporary to its target. The one that begins later is read before that,
    /// while it holds what the last iteration left.
    pub(super) fn carried_slot(&mut self, depth: u32) {
        let target = self.new_slot();
        let temporary = self.slot_for(&target);
        let mut order = [&temporary, &target];
        self.random.shuffle(&mut order);
        self.counted_loop(&mut |this, _| {
            for (slot, is_later) in order.into_iter().zip([false, true]) {
                if is_later && !this.random.one_in(6) {
                    this.look_at(slot);
                }
                this.effect("slot_begin", slot.name.clone());
                if slot.name == temporary.name {
                    this.initialize(slot);
                }
            }
            this.copy(&target, &temporary, OBJECT_SIZE);
            match this.random.below(4) {
                0 => this.block_of_statements(depth),
                1 => this.look_at(&target),
                _ => this.call_to_fill(&target),
            }
            for (slot, chances) in order.into_iter().zip([2, 6]) {
                if this.random.one_in(chances) {
                    this.effect("slot_end", slot.name.clone());
                }
            }
        });
    }
}
