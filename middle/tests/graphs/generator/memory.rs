//! Random accesses to slots, a global and the parameters' objects.

use super::{Generator, INTEGERS, OBJECT_SIZE};
use brine_middle::Type;

impl Generator {
    /// Adds a slot to the scope, and mostly gives it contents.
    pub(super) fn slot(&mut self) -> String {
        let slot = format!("${}", self.slots.len());
        self.slots.push(slot.clone());
        self.effect("slot_begin", slot.clone());
        match self.random.below(5) {
            0 => {}
            1 => {
                let byte = self.operand(Type::I8);
                self.effect("fill.8", format!("{slot}, {byte}, i64 {OBJECT_SIZE}"));
            }
            2 => {
                for offset in (0..OBJECT_SIZE).step_by(8) {
                    let address = self.define_pointer(format!("offset {slot}, i64 {offset}"));
                    let value = self.operand(Type::I64);
                    self.effect("store.8", format!("{address}, {value}"));
                }
            }
            _ => {
                let source = self.pointer();
                self.effect("copy.1", format!("{slot}, {source}, i64 {OBJECT_SIZE}"));
            }
        }
        self.scope.pointers.push(slot.clone());
        slot
    }

    pub(super) fn pointer(&mut self) -> String {
        let pointers = &self.scope.pointers;
        let reach = self.random.pick(&[1, 2, usize::MAX, usize::MAX, usize::MAX]);
        self.random.pick(&pointers[pointers.len().saturating_sub(reach)..])
    }

    /// The address of `size` bytes.
    fn address(&mut self, size: u64) -> String {
        let (mut pointer, mut room) = (self.pointer(), OBJECT_SIZE - size);
        if room >= 7 && self.random.one_in(10) {
            let index = self.value(Type::I64);
            let index = self.define(Type::I64, format!("and {index}, i64 7"));
            (pointer, room) = (self.define_pointer(format!("offset {pointer}, {index}")), room - 7);
        }
        match self.random.pick(&[0, 0, 0, 8, 8, 16, 4, 1, 24, 6]).min(room) {
            0 => pointer,
            offset => self.define_pointer(format!("offset {pointer}, i64 {offset}")),
        }
    }

    pub(super) fn memory_statement(&mut self, depth: u32) {
        let ty = match self.random.below(8) {
            0 => self.random.pick(&[Type::F32, Type::F64]),
            1 | 2 => self.random.pick(&INTEGERS),
            _ => self.main_type,
        };
        let size = self.random.pick(&[OBJECT_SIZE, OBJECT_SIZE, 24, 16, 16, 12, 8, 3]);
        match self.random.below(20) {
            0..=5 => {
                let address = self.address(ty.bytes().into());
                self.define(ty, format!("load.1 {}, {address}", self.scope.memory));
            }
            6..=11 => {
                let (address, value) = (self.address(ty.bytes().into()), self.operand(ty));
                let op = if self.random.one_in(20) { "volatile_store.1" } else { "store.1" };
                self.effect(op, format!("{address}, {value}"));
            }
            12..=14 => {
                let (to, from) = (self.address(size), self.address(size));
                let op = self.random.pick(&["copy.1", "move.1"]);
                self.effect(op, format!("{to}, {from}, i64 {size}"));
            }
            15 => {
                let (to, byte) = (self.address(size), self.operand(Type::I8));
                self.effect("fill.1", format!("{to}, {byte}, i64 {size}"));
            }
            16 | 17 if depth > 0 => {
                let outer = self.scope.pointers.clone();
                let slot = self.slot();
                self.block_of_statements(depth - 1);
                if self.random.one_in(2) {
                    let target = self.random.pick(&outer);
                    self.effect("copy.1", format!("{target}, {slot}, i64 {OBJECT_SIZE}"));
                }
                self.effect("slot_end", slot);
                self.scope.pointers = outer;
            }
            18 => {
                let choice = format!(
                    "select {}, {}, {}",
                    self.value(Type::I1),
                    self.pointer(),
                    self.pointer()
                );
                let pointer = self.define_pointer(choice);
                self.scope.pointers.push(pointer);
            }
            _ => self.call(),
        }
    }
}
