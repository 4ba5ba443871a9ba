//! Loads, stores, calls and the other effects.
//!
//! A load looks back along the chain of effects for the last one that may have written its bytes.
//! It takes its value from there if it can, and otherwise names that state, so that two loads with
//! nothing relevant between them become one node.

use super::{Builder, ENTRY_MEMORY};
use crate::analysis::alias::{MemoryRange, Object, is_frozen};
use crate::ir::*;
use smallvec::SmallVec;
use std::ops::Range;

/// How many effects one access looks past.
const LOOK_BACK: u32 = 48;
/// The longest chain of Selects between addresses that a load looks through.
const MAX_CHOICES: u32 = 32;

impl Builder<'_> {
    pub(crate) fn memory(&self) -> NodeId {
        self.memory
    }

    pub(super) fn after_memory(&self, inputs: &[NodeId]) -> SmallVec<[NodeId; 8]> {
        let mut all = SmallVec::new();
        all.push(self.memory);
        inputs.iter().for_each(|&input| all.push(input));
        all
    }

    pub(super) fn results(&mut self, block: BlockId, effect: NodeId, types: &[Type]) -> Values {
        let mut results = Values::new();
        for (number, &ty) in (0..).zip(types) {
            results.push(self.pin_in(block, Op::Result(number), ty, &[effect]));
        }
        results
    }

    pub fn load(&mut self, ty: Type, address: NodeId, align: Align) -> NodeId {
        self.load_from(self.memory, ty, address, align)
    }

    /// A load from bytes that never change.
    pub fn load_invariant(&mut self, ty: Type, address: NodeId, align: Align) -> NodeId {
        self.load_from(ENTRY_MEMORY, ty, address, align)
    }

    /// A load of bytes that are the same in `memory` as they are now.
    pub(crate) fn load_from(
        &mut self,
        mut memory: NodeId,
        ty: Type,
        mut address: NodeId,
        mut align: Align,
    ) -> NodeId {
        if let Some(chosen) = self.loaded_already(memory, ty, address, align, MAX_CHOICES) {
            return chosen;
        }
        let mut budget = LOOK_BACK;
        while !self.in_source_order {
            let place = MemoryRange::of_value(self, address, ty);
            if self.never_changes(place.object) {
                if let Some(value) = self.read_constant(&place, ty) {
                    return value;
                }
                memory = ENTRY_MEMORY;
                break;
            }
            memory = self.escapes.last_write(self, memory, &place, &mut budget);
            if self.is_fresh(memory, &place) {
                return self.undef(ty);
            }
            let Some(start) =
                MemoryRange::written_by(self, memory).and_then(|written| place.within(&written))
            else {
                break;
            };
            let source = self.input(memory, 2);
            let forwarded = match self.op(memory) {
                Op::Store(_) => self.part_of(source, start, ty),
                Op::Fill(_) => self.repeated_byte(source, ty),
                Op::Copy(copied) if budget > 0 => {
                    let original = self.offset(source, start as i64);
                    if self.is_unchanged_since(memory, MemoryRange::of_value(self, original, ty)) {
                        (memory, address, align) =
                            (self.input(memory, 0), original, copied.at_offset(start));
                        budget -= 1;
                        continue;
                    }
                    None
                }
                _ => None,
            };
            match forwarded {
                Some(value) => return value,
                None => break,
            }
        }
        self.intern(Op::Load(align), ty, &[memory, address], Flags::NONE)
    }

    /// A load from one of several places that have all been loaded is a choice among their values. That
    /// is how `min` compares an array's elements. A poison condition would have made the load undefined.
    fn loaded_already(
        &mut self,
        memory: NodeId,
        ty: Type,
        address: NodeId,
        align: Align,
        choices: u32,
    ) -> Option<NodeId> {
        let (Op::Select, &[condition, a, b]) = (self.op(address), self.inputs(address)) else {
            return None;
        };
        let is_chain = [a, b].iter().any(|&arm| self.op(arm) != Op::Select);
        if self.in_source_order || choices == 0 || !is_chain || !ty.is_int() {
            return None;
        }
        let mut value_at = |arm: NodeId| {
            if self.op(arm) == Op::Select {
                return self.loaded_already(memory, ty, arm, align, choices - 1);
            }
            let place = MemoryRange::of_value(self, arm, ty);
            let state = match self.never_changes(place.object) {
                true => ENTRY_MEMORY,
                false => self.escapes.last_write(self, memory, &place, &mut { LOOK_BACK }),
            };
            self.existing(Op::Load(align), ty, &[state, arm])
        };
        let (a, b) = (value_at(a)?, value_at(b)?);
        Some(self.select(condition, a, b))
    }

    fn never_changes(&self, object: Object) -> bool {
        match object {
            Object::Global(symbol) => self.program.constant(symbol).is_some(),
            _ => is_frozen(self, object),
        }
    }

    /// Whether the place is in a slot that nothing has written since it came into use.
    fn is_fresh(&self, last_write: NodeId, place: &MemoryRange) -> bool {
        matches!(place.object, Object::Slot(slot) if last_write == ENTRY_MEMORY || self.op(last_write) == Op::SlotBegin(slot))
    }

    /// Whether a place still holds what it did in an earlier state, such as just after a copy from
    /// it. If its slot has ended meanwhile, the slot's life is extended.
    fn is_unchanged_since(&mut self, earlier: NodeId, source: MemoryRange) -> bool {
        if self.never_changes(source.object) {
            return true;
        }
        let mut ended = None;
        let mut state = self.memory;
        for _ in 0..LOOK_BACK {
            if state == earlier {
                self.outliving.extend(ended);
                return true;
            }
            match self.op(state) {
                Op::Phi | Op::EntryMemory => break,
                Op::SlotEnd(slot) if source.object == Object::Slot(slot) => ended = Some(slot),
                _ if self.escapes.access(self, state, &source) == Access::Write => break,
                _ => {}
            }
            state = self.input(state, 0);
        }
        false
    }

    fn read_constant(&mut self, place: &MemoryRange, ty: Type) -> Option<NodeId> {
        let Op::Address(symbol) = self.op(place.base) else { return None };
        self.read_data(self.program.constant(symbol)?, u64::try_from(place.offset).ok()?, ty)
    }

    fn read_data(&mut self, data: &Data, start: u64, ty: Type) -> Option<NodeId> {
        let end = start.checked_add(ty.bytes().into()).filter(|&end| end <= data.size)?;
        let word = u64::from(self.word().bytes());
        let next = data.pointers.partition_point(|pointer| pointer.offset + word <= start);
        if let Some(pointer) = data.pointers.get(next).filter(|pointer| pointer.offset < end) {
            let op = if pointer.weak {
                Op::WeakAddress(pointer.symbol)
            } else {
                Op::Address(pointer.symbol)
            };
            let is_address = pointer.offset == start && ty == self.word() && !pointer.is_relative;
            let base = is_address.then(|| self.address(op))?;
            return Some(self.offset(base, pointer.addend));
        }
        let mut lanes = (start..end).step_by(ty.lane().bytes() as usize).map(|at| {
            let bytes = (at..at + u64::from(ty.lane().bytes())).rev();
            let bits = bytes.fold(0, |bits, at| {
                bits << 8 | u64::from(data.bytes.get(at as usize).copied().unwrap_or(0))
            });
            self.constant(ty.lane(), bits)
        });
        match ty {
            _ if ty.lane_bits() > 64 => None,
            _ if !ty.is_vector() => lanes.next(),
            _ => {
                let lanes: Values = lanes.collect();
                Some(self.node(Op::Vector, ty, &lanes))
            }
        }
    }

    /// The `ty` that lies `start` bytes into `value`, if that is cheaper than going through memory.
    pub(crate) fn part_of(&mut self, value: NodeId, start: u64, ty: Type) -> Option<NodeId> {
        let whole = self.ty(value);
        if whole.bits() == ty.bits() {
            return Some(self.bitcast(value, ty));
        }
        let part_bits = Type::int(ty.bits())?;
        if whole.is_vector() {
            let size = u64::from(ty.bytes());
            if ty.is_vector()
                || !start.is_multiple_of(size)
                || !whole.bits().is_multiple_of(ty.bits())
            {
                return None;
            }
            let lanes = self.bitcast(value, ty.vector((whole.bits() / ty.bits()) as u16));
            let index = self.constant(Type::I32, start / size);
            return Some(self.node(Op::Extract, ty, &[lanes, index]));
        }
        if whole == Type::F64 && self.word() == Type::I32 {
            let half = self.halves(value)[start as usize / 4];
            let is_within = start % 4 + u64::from(ty.bytes()) <= 4;
            return is_within.then(|| self.part_of(half, start % 4, ty))?;
        }
        let bits = self.bitcast(value, Type::int(whole.bits())?);
        let shifted = self.binary_const(Op::LShr, bits, 8 * start);
        let part = self.resize(shifted, part_bits);
        Some(self.bitcast(part, ty))
    }

    /// The low and the high word of an `F64`, where a word has 32 bits.
    pub(crate) fn halves(&mut self, double: NodeId) -> [NodeId; 2] {
        [Op::LowHalf, Op::HighHalf].map(|op| self.node(op, Type::I32, &[double]))
    }

    /// A `ty` whose every byte is `byte`.
    pub(crate) fn repeated_byte(&mut self, byte: NodeId, ty: Type) -> Option<NodeId> {
        if self.op(byte) == Op::Undef {
            return Some(self.undef(ty));
        }
        if ty == Type::F64 && self.word() == Type::I32 {
            let half = self.repeated_byte(byte, Type::I32)?;
            return Some(self.node(Op::FromHalves, ty, &[half, half]));
        }
        let wide = self.resize(byte, Type::int(ty.lane_bits())?);
        let bits = self.binary_const(Op::Mul, wide, u64::MAX / 0xff);
        let lane = self.bitcast(bits, ty.lane());
        Some(if ty.is_vector() { self.node(Op::Splat, ty, &[lane]) } else { lane })
    }

    pub fn store(&mut self, address: NodeId, mut value: NodeId, align: Align) {
        if !self.in_source_order {
            match self.op(value) {
                Op::Undef => return,
                // Memory is untyped, so the value can stay in the registers that it is in.
                Op::Bitcast => value = self.input(value, 0),
                _ => {}
            }
            // The bytes still hold what was loaded. A slot's marker counts as a write here, although
            // a load may look past it.
            if matches!(self.op(value), Op::Load(_)) && self.input(value, 1) == address {
                let place = MemoryRange::of_value(self, address, self.ty(value));
                if self.is_unchanged_since(self.input(value, 0), place) {
                    return;
                }
            }
        }
        self.store_verbatim(address, value, align);
    }

    /// A store of exactly this value, which no rule simplifies.
    #[inline]
    pub(crate) fn store_verbatim(&mut self, address: NodeId, value: NodeId, align: Align) {
        self.memory = self.pin(Op::Store(align), Type::MEMORY, &[self.memory, address, value]);
    }

    /// Any effect other than a call. `inputs` leaves out the memory. Returns its Results.
    pub fn effect(&mut self, op: Op, inputs: &[NodeId], results: &[Type]) -> Values {
        match (op, inputs) {
            (Op::Store(align), &[address, value]) => self.store(address, value, align),
            (Op::Copy(_) | Op::Move(_) | Op::Fill(_), &[to, from, length]) => {
                self.bulk(op, to, from, length)
            }
            (Op::SlotBegin(_) | Op::SlotEnd(_), _) if self.op(self.memory) == op => {}
            _ => {
                let inputs = self.after_memory(inputs);
                self.memory = self.pin(op, Type::MEMORY, &inputs);
                return self.results(self.current_block(), self.memory, results);
            }
        }
        Values::new()
    }

    /// A Copy, Move or Fill.
    fn bulk(&mut self, mut op: Op, to: NodeId, mut from: NodeId, length: NodeId) {
        let (Op::Copy(align) | Op::Move(align) | Op::Fill(align)) = op else {
            unreachable!("{op:?}")
        };
        let is_fill = op == Op::Fill(align);
        let length = self.resize(length, self.word());
        let length = self.length_here(length);
        let size = self.as_const(length);
        if size == Some(0) || to == from || self.op(from) == Op::Undef {
            return;
        }
        if let Some(ty) = size
            .filter(|&size| size <= self.word().bytes().into())
            .and_then(|size| Type::int(8 * size as u32))
        {
            let value = if is_fill {
                self.repeated_byte(from, ty).expect("an integer")
            } else {
                self.load(ty, from, align)
            };
            return self.store(to, value, align);
        }
        // Whatever the target holds is a refinement of poison, as in an empty `ArrayVec`.
        if !is_fill && let Some(part) = size.and_then(|size| self.defined_part(from, size)) {
            let [to, from] = [to, from].map(|base| self.offset(base, part.start as i64));
            let length = self.constant(self.word(), part.end - part.start);
            return self.bulk(Op::Copy(align.at_offset(part.start)), to, from, length);
        }
        if !is_fill && !self.in_source_order {
            let (target, source) =
                (MemoryRange::new(self, to, size), MemoryRange::new(self, from, size));
            if !self.escapes.may_overlap(self, &target, &source) {
                op = Op::Copy(align);
            }
            let written = self.escapes.last_write(self, self.memory, &source, &mut { LOOK_BACK });
            if self.is_fresh(written, &source) {
                return;
            }
            match (
                self.op(written),
                MemoryRange::written_by(self, written).and_then(|outer| source.within(&outer)),
            ) {
                (Op::Store(_), Some(0))
                    if size == Some(self.ty(self.input(written, 2)).bytes().into()) =>
                {
                    return self.store(to, self.input(written, 2), align);
                }
                (Op::Fill(_), Some(_)) => (op, from) = (Op::Fill(align), self.input(written, 2)),
                (Op::Copy(earlier), Some(start)) => {
                    let original = self.offset(self.input(written, 2), start as i64);
                    let place = MemoryRange::new(self, original, size);
                    let is_disjoint = !self.escapes.may_overlap(self, &target, &place)
                        || self.never_changes(place.object);
                    if (original == to || is_disjoint) && self.is_unchanged_since(written, place) {
                        if original == to {
                            return;
                        }
                        (op, from) = (Op::Copy(align.min(earlier.at_offset(start))), original);
                    }
                }
                _ => {}
            }
        }
        self.memory = self.pin(op, Type::MEMORY, &[self.memory, to, from, length]);
    }

    /// The part of `size` bytes that is worth copying, if they are constant and have poison at an end.
    fn defined_part(&self, address: NodeId, size: u64) -> Option<Range<u64>> {
        let (base, offset) = self.split_address(address);
        let Op::Address(symbol) = self.op(base) else { return None };
        let start = u64::try_from(offset).ok().filter(|_| !self.in_source_order)?;
        let part = self.program.constant(symbol)?.defined_part(start..start.checked_add(size)?);
        (part.end - part.start < size).then(|| part.start - start..part.end - start)
    }

    /// A call without a landing pad. Returns its Results.
    pub fn plain_call(&mut self, call: Call, target: NodeId, arguments: &[NodeId]) -> Values {
        if let Op::Helper(helper) = self.op(target) {
            if let (Helper::Memcmp | Helper::Bcmp, &[a, b, length]) = (helper, arguments) {
                let length = self.length_here(length);
                return match self.compare_bytes(a, b, length) {
                    Some(order) => smallvec::smallvec![order],
                    None => self.pin_call(call, target, &[a, b, length]),
                };
            }
            if let Some(meaning) = super::helpers::meaning(helper) {
                return self.call_for(meaning, call, target, arguments);
            }
        }
        self.pin_call(call, target, arguments)
    }

    #[inline]
    pub(super) fn pin_call(&mut self, call: Call, target: NodeId, arguments: &[NodeId]) -> Values {
        let types: SmallVec<[Type; 4]> =
            call.signature.results.iter().map(|result| result.ty).collect();
        let changes_memory = !call.effects.is_removable();
        let (id, inputs) = self.add_call(call, target, arguments);
        let node = self.pin(Op::Call(id), Type::MEMORY, &inputs);
        if changes_memory {
            self.memory = node;
        } else {
            self.graph.nodes[node.index()].let_go_if_unused();
        }
        self.results(self.current_block(), node, &types)
    }

    /// A length as a constant, where a branch has shown it to be one, as a `match` on a string does.
    fn length_here(&mut self, length: NodeId) -> NodeId {
        let known = (!self.in_source_order).then(|| self.range_here(length).as_single());
        known.flatten().map_or(length, |bytes| self.constant(self.ty(length), bytes))
    }

    /// `memcmp` of at most two words, as one or two loads from each side, which may overlap.
    fn compare_bytes(&mut self, a: NodeId, b: NodeId, length: NodeId) -> Option<NodeId> {
        let word = u64::from(self.word().bytes());
        let length = self.as_const(length).filter(|&length| length <= 2 * word)?;
        if length == 0 {
            return Some(self.constant(Type::I32, 0));
        }
        let size = word.min(1 << length.ilog2());
        let ty = Type::int(8 * size as u32)?;
        let mut order_at = |offset: u64| {
            let [x, y] = [a, b].map(|pointer| {
                let address = self.offset(pointer, offset as i64);
                let bytes = self.load(ty, address, Align::BYTE);
                if size == 1 { bytes } else { self.node(Op::SwapBytes, ty, &[bytes]) }
            });
            let [greater, less] = [Cond::UGt, Cond::ULt].map(|cond| {
                let holds = self.cmp(cond, x, y);
                self.resize(holds, Type::I32)
            });
            (self.cmp(Cond::Ne, x, y), self.binary(Op::Sub, greater, less))
        };
        let ((differs, first), (_, last)) = (order_at(0), order_at(length - size));
        Some(self.select(differs, first, last))
    }

    pub(super) fn add_call(
        &mut self,
        call: Call,
        target: NodeId,
        arguments: &[NodeId],
    ) -> (CallId, SmallVec<[NodeId; 8]>) {
        debug_assert_eq!(call.signature.params.len(), arguments.len());
        self.graph.calls.push(call);
        let mut inputs = self.after_memory(&[target]);
        arguments.iter().for_each(|&argument| inputs.push(argument));
        (CallId::new(self.graph.calls.len() - 1), inputs)
    }
}
