//! Calls of intrinsics, which become nodes or are expanded.

use brine_middle::ir::{Align, NodeId, Op, SlotId, Type, Values};
use brine_middle::legalize::types::{Extreme, Legalizer, Mode, Place, Shape, Value};
use smallvec::{SmallVec, smallvec};

use super::Translator;
use super::intrinsic_names::{Intrinsic, Lanes, classify};
use crate::body::{Call, Instruction};
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::ValueId;

impl Translator<'_, '_> {
    pub(super) fn intrinsic(
        &mut self,
        index: usize,
        call: Call,
        instruction: &Instruction,
    ) -> Result<()> {
        let name = self.module.globals()[index].name;
        let intrinsic = *self.module.callees[index].intrinsic.get_or_init(|| classify(name));
        let intrinsic = match intrinsic {
            // This is `f32::min` in newer versions of Rust.
            Intrinsic::Extreme { extreme, nan_wins: false } if call.ignores_sign_of_zero => {
                Intrinsic::FloatBinary(if extreme == Extreme::Least { Op::FMin } else { Op::FMax })
            }
            _ => intrinsic,
        };
        let parts = match (intrinsic, self.body.values(call.arguments)) {
            (Intrinsic::Ignored, _) => Values::new(),
            // Before LLVM 22, a size comes first.
            (Intrinsic::LifetimeStart, &[.., slot]) => self.mark_lifetime(slot, Op::SlotBegin)?,
            (Intrinsic::LifetimeEnd, &[.., slot]) => self.mark_lifetime(slot, Op::SlotEnd)?,
            (
                Intrinsic::Copy | Intrinsic::Move | Intrinsic::Fill,
                &[to, source, length, volatile],
            ) => self.block_operation(intrinsic, call, [to, source, length, volatile])?,
            (Intrinsic::Assume, &[condition]) => {
                let condition = self.scalar(condition, Type::I1)?;
                // This is how rustc writes `unreachable_unchecked`, with a call of a panic after it.
                if self.emit.builder.as_const(condition) == Some(0) {
                    self.emit.builder.exit(Op::Unreachable, &[]);
                    return Ok(());
                }
                self.emit.builder.assume(condition);
                Values::new()
            }
            (Intrinsic::Expect, &[value, expected, ..]) => {
                self.expectation = self
                    .constants
                    .integer(expected)
                    .map(|number| (instruction.result, number != 0));
                self.parts(value)?
            }
            (Intrinsic::Identity, &[value]) => self.parts(value)?,
            (Intrinsic::IsConstant, &[value]) => {
                let is_constant = self
                    .parts(value)?
                    .iter()
                    .all(|&part| self.emit.builder.as_const(part).is_some());
                smallvec![self.emit.builder.bool(is_constant)]
            }
            (Intrinsic::Trap, _) => {
                self.emit.builder.exit(Op::Trap, &[]);
                return Ok(());
            }
            (Intrinsic::Prefetch, &[address, write, locality, _cache]) => {
                let op = Op::Prefetch {
                    write: self.immediate(write)? != 0,
                    locality: self.immediate(locality)? as u8 & 3,
                };
                let address = self.scalar(address, self.layout.word())?;
                self.emit.builder.effect(op, &[address], &[])
            }
            // Before LLVM 22, an alignment precedes the mask.
            (Intrinsic::MaskedLoad(lanes), &[address, .., mask, fallback]) => {
                self.masked_access(lanes, [address, mask, fallback], false)?
            }
            (Intrinsic::MaskedStore(lanes), &[value, address, .., mask]) => {
                self.masked_access(lanes, [address, mask, value], true)?
            }
            (Intrinsic::Vendor, _) => self.vendor_intrinsic(name, call, instruction)?,
            (_, arguments) => {
                let arguments = arguments.iter().map(|&argument| self.value(argument));
                let arguments = arguments.collect::<Result<SmallVec<[Value; 3]>>>()?;
                let result = self.layout.as_shape(instruction.ty);
                match self.offer_to_target(name, intrinsic, &arguments, result) {
                    Some(parts) => parts,
                    None => {
                        let bits = result.map_or(1, Shape::lane_bits);
                        compute(&mut self.emit, intrinsic, &arguments, bits)?
                    }
                }
            }
        };
        if instruction.ty != self.module.types.void {
            let types = parts.iter().map(|&part| self.emit.builder.ty(part));
            ensure!(
                types.eq(self.layout.part_types(instruction.ty)?),
                "`{name}` has the wrong type"
            );
            self.definitions.define(instruction.result, &parts);
        }
        Ok(())
    }

    /// Lets the target build one of the few intrinsics for which it may know better than [`compute`].
    fn offer_to_target(
        &mut self,
        name: &str,
        intrinsic: Intrinsic,
        arguments: &[Value],
        result: Option<Shape>,
    ) -> Option<Values> {
        let is_offered = match (intrinsic, arguments) {
            (Intrinsic::MoveBits(_), [value, mask]) => value.shape == mask.shape,
            // These leave open what becomes of a signalling NaN, but `std::arch` means one instruction.
            (Intrinsic::FloatBinary(Op::FMin | Op::FMax) | Intrinsic::ReduceFloats(_), _) => {
                arguments.iter().all(|argument| argument.shape.is_vector())
            }
            _ => false,
        };
        let ty = self.emit.native(result.filter(|_| is_offered)?)?;
        let node = |argument: &Value| self.emit.native(argument.shape).map(|_| argument.node());
        let inputs = arguments.iter().map(node).collect::<Option<Values>>()?;
        self.context.target.expand_intrinsic(&mut self.emit.builder, name, &inputs, &[ty])
    }

    /// An argument that must have the given type.
    #[inline]
    fn scalar(&mut self, argument: ValueId, ty: Type) -> Result<NodeId> {
        let actual =
            self.layout.as_shape(self.type_of(argument)).and_then(|shape| self.emit.native(shape));
        ensure!(actual == Some(ty), "an intrinsic's argument has the wrong type");
        self.node(argument)
    }

    fn immediate(&self, argument: ValueId) -> Result<i64> {
        self.constants
            .integer(argument)
            .ok_or_else(|| damaged!("an intrinsic's argument is no constant"))
    }

    fn mark_lifetime(&mut self, slot: ValueId, marker: fn(SlotId) -> Op) -> Result<Values> {
        let address = self.scalar(slot, self.layout.word())?;
        match self.emit.builder.op(address) {
            Op::Slot(slot) => Ok(self.emit.builder.effect(marker(slot), &[], &[])),
            // This may be some slot, which its other markers would then misdescribe.
            Op::Phi | Op::Select => Err(unsupported!("a lifetime marker on a computed address")),
            _ => Ok(Values::new()),
        }
    }

    fn block_operation(
        &mut self,
        intrinsic: Intrinsic,
        call: Call,
        [to, source, length, volatile]: [ValueId; 4],
    ) -> Result<Values> {
        let word = self.layout.word();
        let align = |index| {
            Align::new(
                self.module.attributes.parameter(call.attributes, index).align.unwrap_or(1).into(),
            )
        };
        let (op, source_type) = match intrinsic {
            Intrinsic::Copy => (Op::Copy(align(0).min(align(1))), word),
            Intrinsic::Move => (Op::Move(align(0).min(align(1))), word),
            _ => (Op::Fill(align(0)), Type::I8),
        };
        let length = self.value(length)?;
        let inputs = [
            self.scalar(to, word)?,
            self.scalar(source, source_type)?,
            self.emit.resize_to_word(&length, false)?,
        ];
        if self.immediate(volatile)? == 0 {
            return Ok(self.emit.builder.effect(op, &inputs, &[]));
        }
        self.volatile_block_operation(op, [align(0), align(1)], inputs)?;
        Ok(Values::new())
    }

    /// Unless the target has a better way, accesses each lane on its own. A disabled lane goes to a
    /// scratch slot, so nothing branches.
    fn masked_access(
        &mut self,
        lanes: Lanes,
        operands: [ValueId; 3],
        is_store: bool,
    ) -> Result<Values> {
        let [base, mask, vector] = self.values(operands)?;
        let (shape, pointer) = (vector.shape, Shape::int(self.layout.word().bits()));
        let addresses =
            if lanes == Lanes::Scattered { shape.with_int(pointer.bits()) } else { pointer };
        ensure!(
            base.shape == addresses && mask.shape == shape.with_int(1),
            "a masked access has the wrong types"
        );
        if !shape.lane_bits().is_multiple_of(8) {
            return Err(unsupported!("masked access to lanes of {} bits", shape.lane_bits()));
        }
        if let Some(target) = self.context.target.vectors()
            && lanes == Lanes::Adjacent
            && self.emit.native(shape).is_some()
        {
            let (builder, address) = (&mut self.emit.builder, base.node());
            if is_store && target.masked_store(builder, address, mask.node(), vector.node()) {
                return Ok(Values::new());
            }
            if !is_store
                && let Some(loaded) =
                    target.masked_load(builder, address, mask.node(), vector.node())
            {
                return Ok(smallvec![loaded]);
            }
        }
        let size = u64::from(shape.lane_bits() / 8);
        let scratch = self.new_slot(size, Align::new(size.next_power_of_two()));
        let mut next = base.node();
        let result =
            self.emit.per_lane(shape, [&base, &mask, &vector], |emit, [own, enabled, lane]| {
                let address = if lanes == Lanes::Scattered { own.node() } else { next };
                let following = emit.builder.offset(address, size as i64);
                next = if lanes == Lanes::Compressed {
                    emit.builder.select(enabled.node(), following, address)
                } else {
                    following
                };
                let address = emit.builder.select(enabled.node(), address, scratch);
                let place = Place { address, align: Align::BYTE, mode: Mode::Plain };
                if is_store {
                    emit.store(place, lane)?;
                    return Ok(lane.clone());
                }
                let loaded = emit.load(place, lane.shape)?;
                emit.select(enabled, &loaded, lane)
            })?;
        Ok(if is_store { Values::new() } else { result.parts })
    }

    fn vendor_intrinsic(
        &mut self,
        name: &str,
        call: Call,
        instruction: &Instruction,
    ) -> Result<Values> {
        let (arguments, types) = (self.arguments(call)?, self.layout.part_types(instruction.ty)?);
        let target = self.context.target;
        let Some(vendor) = target.vendor_intrinsic(name) else {
            let parts = target.expand_intrinsic(&mut self.emit.builder, name, &arguments, &types);
            return parts.ok_or_else(|| unsupported!("the intrinsic `{name}`"));
        };
        Ok(match types[..] {
            [ty] if vendor.pure => {
                smallvec![self.emit.builder.node(Op::Vendor(vendor.id), ty, &arguments)]
            }
            _ => self.emit.builder.effect(Op::VendorEffect(vendor.id), &arguments, &types),
        })
    }
}

/// Expands an intrinsic that is a function of its arguments. `bits` is the result's lane width.
fn compute(
    emit: &mut Legalizer,
    intrinsic: Intrinsic,
    arguments: &[Value],
    bits: u32,
) -> Result<Values> {
    use Intrinsic as I;
    let result = match (intrinsic, arguments) {
        (I::MaskPointer, [pointer, mask]) if emit.native(pointer.shape) == Some(emit.word()) => {
            // As an offset, the result is still known to point into the same object.
            let masked = emit.binary(Op::And, pointer, mask)?;
            let distance = emit.binary(Op::Sub, &masked, pointer)?;
            emit.binary(Op::Offset, pointer, &distance)
        }
        (I::MaskPointer, [pointers, masks]) => emit.binary(Op::And, pointers, masks),
        (I::IntegerBinary(op), [a, b]) => emit.binary(op, a, b),
        (I::Absolute, [value, _]) => emit.absolute(value),
        (I::ThreeWay(is_signed), [a, b]) => emit.three_way(a, b, is_signed, bits),
        (I::WithOverflow(op, is_signed), [a, b]) => {
            let (result, overflows) = emit.with_overflow(op, is_signed, a, b)?;
            return Ok(result.parts.into_iter().chain(overflows.parts).collect());
        }
        (I::Saturating(op, is_signed), [a, b]) => emit.saturating(op, is_signed, a, b),
        (I::CountBits(op), [value, ..]) => emit.count_bits(op, value),
        (I::SwapBytes, [value]) => emit.swap_bytes(value),
        (I::ReverseBits, [value]) => emit.reverse_bits(value),
        (I::Funnel(direction), [high, low, amount]) => {
            emit.funnel_shift(direction, high, low, amount)
        }
        (I::MoveBits(direction), [value, mask]) => emit.move_bits(direction, value, mask),
        (I::CarrylessProduct, [a, b]) => emit.carryless_product(a, b),
        (I::Reduce(reduction, op), [vector]) => emit.reduce(reduction, op, vector),

        (I::FloatUnary(op), [a]) => emit.float(op, [a]),
        (I::FloatBinary(op), [a, b]) => emit.float(op, [a, b]),
        (I::FusedMultiplyAdd, [a, b, c]) => emit.float(Op::MulAdd, [a, b, c]),
        (I::MultiplyAdd, [a, b, c]) => {
            let product = emit.float(Op::FMul, [a, b])?;
            emit.float(Op::FAdd, [&product, c])
        }
        (I::Extreme { extreme, nan_wins }, [a, b]) => emit.extreme(extreme, nan_wins, a, b),
        (I::MathUnary(name), [a]) => emit.math(name, [a]),
        (I::MathBinary(name), [a, b]) => emit.math(name, [a, b]),
        (I::IntegerPower, [base, exponent]) => emit.integer_power(base, exponent),
        (I::SaturatingConversion(is_signed), [value]) => {
            emit.float_to_integer_saturating(value, bits, is_signed)
        }
        (I::IsInClass, [value, classes]) => {
            let classes = emit.builder.as_const(classes.node());
            emit.is_in_class(
                value,
                classes.ok_or_else(|| damaged!("a set of classes is no constant"))?,
            )
        }
        (I::AccumulateFloats(op), [start, vector]) => {
            emit.fold_lanes(Some(start), vector, |emit, a, b| emit.float(op, [a, b]))
        }
        (I::ReduceFloats(op), [vector]) => {
            emit.fold_lanes(None, vector, |emit, a, b| emit.float(op, [a, b]))
        }
        (I::ReduceExtreme(extreme), [vector]) => {
            emit.fold_lanes(None, vector, |emit, a, b| emit.extreme(extreme, true, a, b))
        }
        _ => return Err(damaged!("an intrinsic has the wrong number of arguments")),
    };
    Ok(result?.parts)
}
