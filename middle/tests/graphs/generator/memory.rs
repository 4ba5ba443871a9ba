//! Random slots, and accesses to memory.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};
use brine_middle::Type;

impl Generator {
    /// A slot that is yet to be begun.
    pub(super) fn new_slot(&mut self) -> Pointer {
        let align = self.random.pick(&[1, 8, 8, 8, 16]);
        self.aligned_slot(align)
    }

    /// A new slot that mostly has the alignment of another object.
    pub(super) fn slot_for(&mut self, other: &Pointer) -> Pointer {
        if self.random.one_in(6) { self.new_slot() } else { self.aligned_slot(other.align) }
    }

    fn aligned_slot(&mut self, align: u64) -> Pointer {
        self.slots.push(align);
        Pointer::new(&format!("${}", self.slots.len() - 1), align)
    }

    /// A slot that is in use, mostly from here on.
    pub(super) fn begun_slot(&mut self) -> Pointer {
        let slot = self.new_slot();
        if !self.random.one_in(5) {
            self.effect("slot_begin", slot.name.clone());
        }
        slot
    }

    /// Adds a slot to the scope, and mostly gives it contents.
    pub(super) fn filled_slot(&mut self) -> Pointer {
        let slot = self.begun_slot();
        if !self.random.one_in(8) {
            self.initialize(&slot);
        }
        self.scope.pointers.push(slot.clone());
        slot
    }

    pub(super) fn initialize(&mut self, object: &Pointer) {
        match self.random.below(6) {
            0 => {
                let (byte, size) = (self.operand(Type::I8), self.word(OBJECT_SIZE));
                self.effect(
                    &format!("fill.{}", object.align),
                    format!("{}, {byte}, {size}", object.name),
                );
            }
            1 | 2 => {
                let (word, end) = (self.word, self.random.pick(&[8, OBJECT_SIZE, OBJECT_SIZE]));
                for offset in (0..end).step_by(word.bytes() as usize) {
                    let (address, value) = (self.field(object, offset), self.operand(word));
                    self.store(&address, &value, word);
                }
            }
            3 if !self.is_quiet => self.call_to_fill(object),
            _ => {
                let source = self.pointer();
                self.copy(object, &source, OBJECT_SIZE);
            }
        }
    }

    pub(super) fn scoped_slot(&mut self, depth: u32) {
        let outer = self.scope.pointers.clone();
        let slot = self.filled_slot();
        self.block_of_statements(depth);
        self.scope.pointers = outer;
        if self.random.one_in(2) {
            let target = self.writable_pointer();
            self.copy(&target, &slot, OBJECT_SIZE);
        }
        self.effect("slot_end", slot.name);
    }

    /// As `scoped_slot`, on the heap.
    pub(super) fn allocation(&mut self, depth: u32) {
        let (word, size, outer) = (self.word, self.word(OBJECT_SIZE), self.scope.pointers.clone());
        let is_zeroed = self.random.one_in(3);
        let call = match is_zeroed {
            true => format!("@calloc, {word} 1, {size} heap(calloc)"),
            false => format!("@malloc, {size} heap(malloc)"),
        };
        self.effect("call", format!("{call} results({word}) nounwind arguments(none) other(none)"));
        let object = Pointer::new(&self.hidden(word, format!("result.0 {}", self.scope.memory)), 8);
        if !is_zeroed {
            self.initialize(&object);
        }
        self.scope.pointers.push(object.clone());
        if self.random.one_in(2) {
            self.block_of_statements(depth);
        }
        self.look_at(&object);
        self.scope.pointers = outer;
        self.effect("call", format!("@free, {} heap(free) nounwind", object.name));
    }

    /// What an access says of its alignment.
    fn stated_align(&mut self, address: &Pointer, ty: Type) -> u64 {
        address.align.min(self.random.pick(&[1, ty.bytes().next_power_of_two().into(), 16]))
    }

    pub(super) fn load(&mut self, address: &Pointer, ty: Type) -> String {
        let align = self.stated_align(address, ty);
        let node = format!("load.{align} {}, {}", self.scope.memory, address.name);
        if ty.is_vector() { self.hidden(ty, node) } else { self.define(ty, node) }
    }

    pub(super) fn store(&mut self, address: &Pointer, value: &str, ty: Type) {
        let align = self.stated_align(address, ty);
        self.effect(&format!("store.{align}"), format!("{}, {value}", address.name));
    }

    pub(super) fn copy(&mut self, to: &Pointer, from: &Pointer, size: u64) {
        let operands = format!("{}, {}, {}", to.name, from.name, self.word(size));
        self.effect(&format!("copy.{}", to.align.min(from.align)), operands);
    }

    /// A load or a store.
    pub(super) fn access(&mut self, _: u32) {
        let ty = match self.random.below(8) {
            0 => self.any_float(),
            1 | 2 => self.any_integer(),
            _ => self.main_type,
        };
        let is_load = self.random.one_in(2);
        let object = if is_load { self.pointer() } else { self.writable_pointer() };
        let address = self.address_in(&object, ty.bytes().into());
        if is_load {
            self.load(&address, ty);
        } else {
            let value = self.operand(ty);
            self.store(&address, &value, ty);
        }
    }

    /// Two accesses to one address, and between them something that may touch it or depend on it.
    pub(super) fn accesses_around(&mut self, depth: u32) {
        let (object, ty) = (self.writable_pointer(), self.any_integer());
        let address = self.address_in(&object, 8);
        self.scope.pointers.push(object);
        for is_first in [true, false] {
            if self.random.one_in(if is_first { 3 } else { 2 }) != is_first {
                let value = self.operand(ty);
                self.store(&address, &value, ty);
            } else {
                self.load(&address, ty);
            }
            match self.random.below(4) {
                _ if !is_first => {}
                0 | 1 => self.call(depth),
                2 => self.derived_pointer(depth),
                _ => self.statements(2, depth),
            }
        }
    }

    /// A copy, move, fill or comparison.
    pub(super) fn bulk_access(&mut self, _: u32) {
        let size = self.random.pick(&[OBJECT_SIZE, OBJECT_SIZE, 24, 16, 16, 12, 8, 3]);
        let (to, from) = (self.writable_pointer(), self.pointer());
        let (to, from) = (self.address_in(&to, size), self.address_in(&from, size));
        let is_variable = !self.no_builtins && self.random.one_in(6);
        let length = if is_variable { self.masked(size) } else { self.word(size) };
        let (align, operands) = (to.align.min(from.align), format!("{}, {}", to.name, from.name));
        match self.random.below(8) {
            0 | 1 => {
                let byte = self.operand(Type::I8);
                self.effect(
                    &format!("fill.{}", to.align),
                    format!("{}, {byte}, {length}", to.name),
                );
            }
            2 => {
                let promises = "results(i32) pure arguments(read) no_capture(0, 1)";
                let callee = if size >= 8 && self.random.one_in(2) { "@peek" } else { "&memcmp" };
                let before = self.scope.memory.clone();
                self.effect("call", format!("{callee}, {operands}, {length} {promises}"));
                // A removable call makes no state of memory.
                let call = std::mem::replace(&mut self.scope.memory, before);
                let order = self.hidden(Type::I32, format!("result.0 {call}"));
                let cond = self.random.pick(&["eq", "slt"]);
                self.define(Type::I1, format!("cmp.{cond} {order}, i32 0"));
            }
            3..=5 => self.effect(&format!("copy.{align}"), format!("{operands}, {length}")),
            _ => self.effect(&format!("move.{align}"), format!("{operands}, {length}")),
        }
    }

    /// A copy of a constant that is nearly all zeros.
    pub(super) fn sparse_copy(&mut self, _: u32) {
        let to = self.writable_pointer();
        let to = self.address_in(&to, OBJECT_SIZE);
        self.copy(&to, &Pointer::new("@sparse", 16), OBJECT_SIZE);
    }

    /// A volatile or atomic access or a fence, at which others use `@shared`.
    pub(super) fn ordered_access(&mut self, _: u32) {
        let (ty, shared) = (self.any_integer(), Pointer::new("@shared", 16));
        if !self.scope.pointers.iter().any(|pointer| pointer.name == shared.name) {
            self.scope.pointers.push(shared);
        }
        let (object, size) = (self.writable_pointer(), ty.bytes());
        let address = self.address_in(&object, size.into());
        let (name, value) = (&address.name, self.operand(ty));
        let kinds = if address.align >= size.into() { 7 } else { 3 };
        let (op, operands, has_result) = match self.random.below(kinds) {
            0 => return self.effect_without_memory(format!("fence.seq_cst {}", self.scope.memory)),
            1 => (format!("volatile_load.1.{ty}"), name.clone(), true),
            2 => ("volatile_store.1".into(), format!("{name}, {value}"), false),
            3 => (format!("atomic_load.acquire.bytes.{size}"), name.clone(), true),
            4 => ("atomic_store.release".into(), format!("{name}, {value}"), false),
            5 => {
                let update = self.random.pick(&["swap", "add", "nand", "umax"]);
                (format!("atomic_update.{update}.relaxed"), format!("{name}, {value}"), true)
            }
            _ => {
                let operands = format!("{name}, {}, {value}", self.operand(ty));
                ("compare_exchange.seq_cst.seq_cst".into(), operands, true)
            }
        };
        self.effect(&op, operands);
        if has_result {
            self.define(ty, format!("result.0 {}", self.scope.memory));
        }
        self.access(0);
    }
}
