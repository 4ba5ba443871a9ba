//! Values that are too large to be split: arrays that are filled and then moved, structs that are
//! changed as they are moved, and copies of parameters.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};
use brine_middle::Type;

pub const LARGE_SIZE: u64 = 192;

impl Generator {
    /// Fills a temporary, perhaps by rows that come from another, and copies it out.
    pub(super) fn repeated_elements(&mut self, depth: u32) {
        let mut source = self.large_slot();
        for _ in 0..=self.random.below(2) {
            self.write_to_large(&source);
        }
        if self.random.one_in(2) {
            let (row, grid) = (source, self.large_slot());
            let (stride, count) = self.random.pick(&[(96, 2), (64, 3), (48, 4)]);
            let size = self.random.pick(&[stride, stride, stride, stride - 8]);
            self.array_loop(&grid, stride, count, &mut |this, element, _| {
                this.copy(element, &row, size)
            });
            source = grid;
        }
        if self.random.one_in(3) {
            self.block_of_statements(depth.min(1));
        }
        for _ in 0..self.random.pick(&[1, 1, 1, 2]) {
            let (target, start) = (self.large_slot(), self.random.pick(&[0, 0, 0, 8, 3]));
            self.effect("call", format!("@poke, {} no_capture(0)", target.name));
            let from = self.field(&source, start);
            self.copy(&target, &from, LARGE_SIZE - start);
            self.look_at_large(&target);
            if self.random.one_in(6) {
                self.write_to_large(&source);
            }
        }
    }

    /// Moves the first words of a struct one by one, and copies the rest.
    pub(super) fn changed_on_the_move(&mut self, _: u32) {
        let (temporary, target) = (self.large_slot(), self.large_slot());
        self.write_to_large(&temporary);
        self.call_to_fill(&temporary);
        let mut steps = [0, 1, 2, 3, 4];
        self.random.shuffle(&mut steps);
        for step in steps {
            let at = self.random.pick(&[0, 0, 4, 8, 16, 32]);
            let [from, to] = [&temporary, &target].map(|it| self.field(it, at));
            match step {
                0 => {
                    let start = self.random.pick(&[16, 16, 16, 16, 8]);
                    let (from, to) = (self.field(&temporary, 16), self.field(&target, start));
                    self.copy(&to, &from, LARGE_SIZE - 16);
                }
                1 => {
                    let value = self.load(&from, self.word);
                    self.store(&to, &value, self.word);
                }
                2 if self.random.one_in(2) => {
                    let (address, value) = (self.random.pick(&[from, to]), self.operand(self.word));
                    self.store(&address, &value, self.word);
                }
                3 if self.random.one_in(2) => {
                    let object = self.random.pick(&[from, to]);
                    self.look_at(&object);
                }
                _ => {}
            }
        }
        self.look_at_large(&target);
    }

    /// Copies a parameter to one slot in both arms of a branch, and perhaps changes it afterwards.
    pub(super) fn copied_parameter(&mut self, depth: u32) {
        let Some(source) = self.pointer_where(|it| it.name.starts_with('%')) else { return };
        let (slot, test) = (self.slot_for(&source), self.test());
        self.either(&test, None, &mut |this, _| {
            let source = if this.random.one_in(8) { this.pointer() } else { source.clone() };
            if !this.random.one_in(8) {
                this.copy(&slot, &source, OBJECT_SIZE);
            }
            None
        });
        if source.is_writable && self.random.one_in(4) {
            self.initialize(&source);
        }
        self.block_of_statements(depth);
        self.look_at(&slot);
    }

    fn large_slot(&mut self) -> Pointer {
        let slot = self.begun_slot();
        self.large_slots.push(slot.name.clone());
        slot
    }

    fn write_to_large(&mut self, slot: &Pointer) {
        let ty = self.any_integer();
        let size = u64::from(ty.bytes());
        let value = if self.random.one_in(3) { format!("{ty} 0") } else { self.operand(ty) };
        let start = self.random.pick(&[0, 0, 0, 8, 96]);
        let first = self.field(slot, start);
        match self.random.below(8) {
            0 => self.store(&first, &value, ty),
            1 => self.perhaps(&mut |this| this.store(&first, &value, ty)),
            2 => {
                let (byte, length) = (self.operand(Type::I8), self.word(LARGE_SIZE - start));
                self.effect("fill.1", format!("{}, {byte}, {length}", first.name));
            }
            _ => {
                let stride = self.random.pick(&[size, size, 2 * size, 12, 16]);
                let count = self.random.pick(&[2, 5, 96 / stride.max(8) - 1]).min(80 / stride);
                self.array_loop(&first, stride, count, &mut |this, element, index| {
                    match this.random.below(12) {
                        0 => this.store(element, index, this.word),
                        1 => this.perhaps(&mut |this| this.store(element, &value, ty)),
                        _ => this.store(element, &value, ty),
                    }
                    if this.random.one_in(3) {
                        let at = this.random.pick(&[size, size, 1]);
                        let (field, other) = (this.field(element, at), this.constant(ty));
                        this.store(&field, &other, ty);
                    }
                });
            }
        }
    }

    /// The loop that rustc writes for `[x; N]`. `body` gets an element and its index.
    fn array_loop(
        &mut self,
        array: &Pointer,
        stride: u64,
        count: u64,
        body: &mut dyn FnMut(&mut Generator, &Pointer, &str),
    ) {
        let (word, mut it) = (self.word, self.begin_loop());
        let first = self.random.pick(&[0, 0, 0, 0, 1]);
        let index = self.hidden(word, Self::loop_phi(&mut it, &self.word(first)));
        let cond = self.random.pick(&["ult", "ult", "ne"]);
        let goes_on = self.hidden(Type::I1, format!("cmp.{cond} {index}, {}", self.word(count)));
        let exit = self.go_on_while(&goes_on);
        let distance = self.hidden(word, format!("mul {index}, {}", self.word(stride)));
        let element = self.advanced(array, &distance, stride);
        body(self, &element, &index);
        let next = self.hidden(word, format!("add {index}, {}", self.word(1)));
        self.end_loop(it, &[next], exit);
    }

    fn look_at_large(&mut self, slot: &Pointer) {
        for at in [0, 8, 16, 32, self.random.pick(&[48, 64, 96]), 8 * self.random.below(24)] {
            let part = self.field(slot, at);
            self.effect("call", format!("@peek, {} no_capture(0) read_only(0)", part.name));
        }
    }
}
