//! Addresses, stack slots, loads, stores and atomics.

use brine_middle::ir::{
    Align, Flags, Likelihood, NodeId, Op, Ordering, Slot, Type, Update, Values, Width,
};
use brine_middle::legalize::types::{Mode, Place, Shape, Value};
use smallvec::smallvec;

use super::Translator;
use super::arithmetic::flag_if;
use crate::body::{Access, Exchange, Instruction};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::ValueId;
use crate::module::evaluate::{IndexWalk, Step};
use crate::module::types::TypeId;

/// Bitcode's number for an access that is not atomic.
pub const NOT_ATOMIC: u8 = 0;

fn ordering(code: u8) -> Result<Ordering> {
    Ok(match code {
        1 | 2 => Ordering::Relaxed,
        3 => Ordering::Acquire,
        4 => Ordering::Release,
        5 => Ordering::AcqRel,
        6 => Ordering::SeqCst,
        _ => return Err(damaged!("the memory ordering {code} does not exist")),
    })
}

impl Translator<'_, '_> {
    /// `getelementptr`. Neighbouring constant indices are added up first.
    pub(super) fn address(
        &mut self,
        flags: u8,
        element: TypeId,
        operands: &[ValueId],
        ty: TypeId,
    ) -> Result<Values> {
        const IN_BOUNDS: u8 = 1;
        const IN_BOUNDS_OR_NO_SIGNED_WRAP: u8 = 3;
        const NO_UNSIGNED_WRAP: u8 = 4;
        if ty != self.module.types.pointer {
            let operands =
                operands.iter().map(|&operand| self.value(operand)).collect::<Result<Vec<_>>>()?;
            return self.address_per_lane(element, &operands, self.layout.shape(ty)?);
        }
        let offset_flags = flag_if(flags & NO_UNSIGNED_WRAP != 0, Flags::NO_UNSIGNED_WRAP);
        let scale_flags =
            offset_flags | flag_if(flags & IN_BOUNDS_OR_NO_SIGNED_WRAP != 0, Flags::NO_SIGNED_WRAP);
        // With several indices, the order of the additions is not the source's.
        let offset_flags =
            offset_flags | flag_if(flags & IN_BOUNDS != 0 && operands.len() == 2, Flags::IN_BOUNDS);
        let word = self.layout.word();
        let mut address = self.node(operands[0])?;
        let mut known = 0i64;
        let mut walk = IndexWalk::new(element);
        for &operand in &operands[1..] {
            let constant = self.constants.integer(operand);
            match (walk.step(self.module, constant)?, constant) {
                (Step::Field(offset), _) => known = known.wrapping_add(offset),
                (Step::Scale(size), Some(index)) => {
                    known = known.wrapping_add(size.wrapping_mul(index))
                }
                (Step::Scale(size), None) => {
                    let index = self.value(operand)?;
                    let mut bytes = self.emit.resize_to_word(&index, true)?;
                    let builder = &mut self.emit.builder;
                    if size != 1 {
                        let size = builder.constant(word, size as u64);
                        bytes = builder.flagged(Op::Mul, word, &[bytes, size], scale_flags);
                    }
                    address = builder.flagged(Op::Offset, word, &[address, bytes], offset_flags);
                }
            }
        }
        if known != 0 {
            let bytes = self.emit.builder.constant(word, known as u64);
            address = self.emit.builder.flagged(Op::Offset, word, &[address, bytes], offset_flags);
        }
        Ok(smallvec![address])
    }

    fn address_per_lane(
        &mut self,
        element: TypeId,
        operands: &[Value],
        shape: Shape,
    ) -> Result<Values> {
        let fits =
            |operand: &Value| !operand.shape.is_vector() || operand.shape.lanes == shape.lanes;
        ensure!(operands.iter().all(fits), "two vectors differ in length");
        let (module, emit) = (self.module, &mut self.emit);
        let mut addresses = Values::new();
        for lane in 0..shape.lanes {
            let mut address = emit.lane(&operands[0], lane).node();
            let mut walk = IndexWalk::new(element);
            for operand in &operands[1..] {
                let index = emit.lane(operand, lane);
                let index = emit.resize_to_word(&index, true)?;
                address = match walk.step(module, emit.builder.as_signed_const(index))? {
                    Step::Field(offset) => emit.builder.offset(address, offset),
                    Step::Scale(size) => {
                        let bytes = emit.builder.binary_const(Op::Mul, index, size as u64);
                        emit.builder.binary(Op::Offset, address, bytes)
                    }
                };
            }
            addresses.push(address);
        }
        let lane = |lane| Value::new(shape.scalar(), addresses[usize::from(lane)]);
        Ok(emit.vector(shape, |_, index| Ok(lane(index)))?.parts)
    }

    pub(super) fn alloca(&mut self, element: TypeId, count: ValueId, align: u32) -> Result<Values> {
        let count = self.constants.integer(count).filter(|_| self.block.0 == 0);
        let count = count
            .ok_or_else(|| unsupported!("`alloca` of a size that is unknown until run time"))?;
        let size = self.module.types[element]
            .size
            .checked_mul(count as u64)
            .filter(|&size| size <= 1 << 62);
        let size = size.ok_or_else(|| damaged!("a stack slot is too large"))?;
        Ok(smallvec![self.new_slot(size, Align::new(align.into()))])
    }

    pub(super) fn new_slot(&mut self, size: u64, align: Align) -> NodeId {
        let slot = self.emit.builder.add_slot(Slot { size, align });
        self.emit.builder.address(Op::Slot(slot))
    }

    #[inline]
    pub(super) fn place(&mut self, access: Access) -> Result<Place> {
        let mode = if access.is_volatile { Mode::Volatile } else { Mode::Plain };
        Ok(Place {
            address: self.node(access.address)?,
            align: Align::new(access.align.into()),
            mode,
        })
    }

    pub(super) fn load(&mut self, access: Access, instruction: &Instruction) -> Result<Values> {
        if access.ordering != NOT_ATOMIC {
            return self.atomic_load(access, self.layout.shape(instruction.ty)?);
        }
        let annotations = self.body.annotations(instruction);
        let mut place = self.place(access)?;
        if annotations.is_invariant && place.mode == Mode::Plain {
            place.mode = Mode::Invariant;
        }
        if let Some(ty) = self.layout.as_plain_integer(instruction.ty) {
            let node = self.emit.load_node(place, ty);
            if annotations.is_defined {
                self.hint_range(node, annotations.range, annotations.is_non_null);
            }
            return Ok(smallvec![node]);
        }
        self.load_members(place, instruction.ty)
    }

    pub(super) fn load_members(&mut self, place: Place, ty: TypeId) -> Result<Values> {
        let mut parts = Values::new();
        for (shape, offset) in self.layout.leaves(ty)? {
            let place = self.emit.place_at(place, offset);
            parts.extend(self.emit.load(place, shape)?.parts);
        }
        Ok(parts)
    }

    /// Says that a plain integer lies in a half-open range, or else that it is not zero.
    ///
    /// Only for values that are also `noundef`. For others a broken promise merely makes poison,
    /// and LLVM does leave such promises on code that it has moved to where they fail.
    pub(super) fn hint_range(
        &mut self,
        node: NodeId,
        range: Option<(u64, u64)>,
        is_non_null: bool,
    ) {
        let mask = self.emit.builder.ty(node).mask();
        if let Some((start, end)) = range.or(is_non_null.then_some((1, 0))) {
            self.emit.builder.assume_range(node, start & mask, end.wrapping_sub(1) & mask);
        }
    }

    pub(super) fn store(&mut self, access: Access, value: ValueId) -> Result<()> {
        let (place, ty) = (self.place(access)?, self.type_of(value));
        if access.ordering != NOT_ATOMIC {
            let inputs = self.atomic_inputs(access, &[value])?;
            self.emit.builder.effect(Op::AtomicStore(ordering(access.ordering)?), &inputs, &[]);
        } else if self.layout.as_plain_integer(ty).is_some() {
            let node = self.node(value)?;
            self.emit.store_node(place, node);
        } else if let Some(source) = self.definitions.place(value) {
            self.store_bulky(place, source, ty)?;
        } else {
            let mut parts = self.parts(value)?.into_iter();
            for (shape, offset) in self.layout.leaves(ty)? {
                let parts = parts.by_ref().take(shape.parts(self.layout.registers).1).collect();
                let place = self.emit.place_at(place, offset);
                self.emit.store(place, &Value { shape, parts })?;
            }
        }
        Ok(())
    }

    /// The types of the one or two integers that an atomic access of this shape moves.
    fn atomic_parts(&self, access: Access, shape: Shape) -> Result<Vec<Type>> {
        let bits = shape.bits();
        if !bits.is_power_of_two()
            || !(8..=2 * self.layout.word().bits()).contains(&bits)
            || access.align < bits / 8
        {
            return Err(unsupported!(
                "an atomic access of {bits} bits at an alignment of {}",
                access.align
            ));
        }
        let (ty, count) = Shape::int(bits).parts(self.layout.registers);
        Ok(vec![ty; count])
    }

    /// The address, and then the operands as integers.
    fn atomic_inputs(&mut self, access: Access, operands: &[ValueId]) -> Result<Values> {
        let mut inputs: Values = smallvec![self.node(access.address)?];
        for &operand in operands {
            let value = self.value(operand)?;
            self.atomic_parts(access, value.shape)?;
            inputs.extend(self.emit.bitcast(&value, Shape::int(value.shape.bits()))?.parts);
        }
        Ok(inputs)
    }

    fn atomic_result(&mut self, parts: Values, shape: Shape) -> Result<Values> {
        Ok(self.emit.bitcast(&Value { shape: Shape::int(shape.bits()), parts }, shape)?.parts)
    }

    fn atomic_load(&mut self, access: Access, shape: Shape) -> Result<Values> {
        let types = self.atomic_parts(access, shape)?;
        let width =
            if types.len() == 2 { Width::Pair } else { Width::Bytes(types[0].bytes() as u8) };
        let address = self.node(access.address)?;
        let parts = self.emit.builder.effect(
            Op::AtomicLoad(ordering(access.ordering)?, width),
            &[address],
            &types,
        );
        self.atomic_result(parts, shape)
    }

    pub(super) fn compare_exchange(&mut self, exchange: Exchange) -> Result<Values> {
        let Exchange { access, expected, new, failure_ordering, is_weak } = exchange;
        let shape = self.layout.shape(self.type_of(new))?;
        shape.int_bits()?;
        let inputs = self.atomic_inputs(access, &[expected, new])?;
        let mut types = self.atomic_parts(access, shape)?;
        types.push(Type::I1);
        let (success, failure) = (ordering(access.ordering)?, ordering(failure_ordering)?);
        ensure!(!shape.is_vector(), "a vector is exchanged");
        Ok(self.emit.builder.effect(
            Op::CompareExchange { success, failure, weak: is_weak },
            &inputs,
            &types,
        ))
    }

    pub(super) fn read_modify_write(
        &mut self,
        access: Access,
        opcode: u8,
        value: ValueId,
    ) -> Result<Values> {
        use Update::*;
        let updates = [Swap, Add, Sub, And, Nand, Or, Xor, SMax, SMin, UMax, UMin];
        let update = updates.get(usize::from(opcode));
        let update = *update.ok_or_else(|| unsupported!("`atomicrmw` with operation {opcode}"))?;
        let shape = self.layout.shape(self.type_of(value))?;
        let (inputs, ordering) =
            (self.atomic_inputs(access, &[value])?, ordering(access.ordering)?);
        let old = match inputs[..] {
            [address, low, high] => {
                let operand =
                    Value { shape: Shape::int(shape.bits()), parts: smallvec![low, high] };
                self.update_pair(address, update, ordering, &operand)?
            }
            _ => {
                let ty = self.emit.builder.ty(inputs[1]);
                self.emit.builder.effect(Op::AtomicUpdate(update, ordering), &inputs, &[ty])
            }
        };
        self.atomic_result(old, shape)
    }

    /// Updates two words by exchanging them until that succeeds. The first guess is zero.
    fn update_pair(
        &mut self,
        address: NodeId,
        update: Update,
        success: Ordering,
        operand: &Value,
    ) -> Result<Values> {
        let emit = &mut self.emit;
        let (retry, guess) = (emit.builder.label(), emit.constant(operand.shape, 0));
        emit.builder.jump(retry, &guess.parts);
        let parts = emit.builder.enter_loop(retry).expect("just jumped to");
        let old = Value { shape: operand.shape, parts };
        let new = match update {
            Update::Swap => operand.clone(),
            Update::Nand => {
                let both = emit.binary(Op::And, &old, operand)?;
                emit.binary_const(Op::Xor, &both, -1)?
            }
            Update::Add => emit.binary(Op::Add, &old, operand)?,
            Update::Sub => emit.binary(Op::Sub, &old, operand)?,
            Update::And => emit.binary(Op::And, &old, operand)?,
            Update::Or => emit.binary(Op::Or, &old, operand)?,
            Update::Xor => emit.binary(Op::Xor, &old, operand)?,
            Update::UMin => emit.binary(Op::UMin, &old, operand)?,
            Update::UMax => emit.binary(Op::UMax, &old, operand)?,
            Update::SMin => emit.binary(Op::SMin, &old, operand)?,
            Update::SMax => emit.binary(Op::SMax, &old, operand)?,
        };
        let inputs = [&[address], &old.parts[..], &new.parts[..]].concat();
        let op = Op::CompareExchange { success, failure: Ordering::Relaxed, weak: true };
        let word = emit.word();
        let results = emit.builder.effect(op, &inputs, &[word, word, Type::I1]);
        let arms = emit.builder.branch(results[2], Likelihood::Likely);
        let [done, failed] = arms.map(|arm| arm.expect("nothing is known of an exchange"));
        emit.builder.resume_in(failed);
        emit.builder.jump(retry, &results[..2]);
        emit.builder.resume_in(done);
        Ok(old.parts)
    }

    pub(super) fn fence(&mut self, code: u8, compiler_only: bool) -> Result<()> {
        self.emit.builder.effect(Op::Fence { ordering: ordering(code)?, compiler_only }, &[], &[]);
        Ok(())
    }
}
