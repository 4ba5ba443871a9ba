//! Masks, as vectors whose lanes are all ones or all zeros.
//!
//! A mask's lanes stay as wide as those of the comparison that made it, and change only where a
//! user needs another width.

use super::is_mask;
use super::parts::{Parts, Value};
use crate::builder::LaneBits;
use crate::ir::*;

fn integer(bits: u32) -> Type {
    Type::int(bits).expect("a lane is as wide as some integer")
}

impl Parts<'_, '_> {
    /// The lane width of a mask that nothing else gives one.
    pub(super) fn usual_width(&self, ty: Type) -> u32 {
        (128 / u32::from(ty.lanes()).next_power_of_two()).clamp(8, self.l.b.word().bits())
    }

    /// Whether an old mask is as cheap to make in one lane width as in another.
    fn has_any_width(&self, mask: NodeId) -> bool {
        self.l.old.is_constant(mask)
            || self.l.old.op(mask) == Op::BitsToMask && self.l.function.opt_level != OptLevel::O0
    }

    /// An old mask, with lanes of `width` bits.
    pub(super) fn mask(&mut self, mask: NodeId, width: u32) -> Value {
        let (old, value) = (self.l.old, self.value(mask));
        if self.lane_type(&value).bits() == width || !self.has_any_width(mask) {
            return self.with_width(value, width);
        }
        let Some(bits) = old.as_const_lanes(mask) else {
            return self.bits_to_mask(self.l.copy_of(old.input(mask, 0)), old.ty(mask), width);
        };
        self.build(integer(width), bits.len(), |this, ty, range| {
            let mut lanes: LaneBits =
                bits[range].iter().map(|bit| Some(bit.unwrap_or(0).wrapping_neg())).collect();
            lanes.resize(ty.lanes().into(), lanes[0]);
            this.l.b.constant_lanes(ty, &lanes)
        })
    }

    fn with_width(&mut self, mask: Value, width: u32) -> Value {
        match self.lane_type(&mask).bits().cmp(&width) {
            std::cmp::Ordering::Less => self.convert(Op::SExt, mask, integer(width)),
            std::cmp::Ordering::Equal => mask,
            std::cmp::Ordering::Greater => match self.packed(&mask) {
                Some(halved) => self.with_width(halved, width),
                None => self.convert(Op::Trunc, mask, integer(width)),
            },
        }
    }

    /// In lanes of half the width. Zero and all ones both survive a signed saturation.
    fn packed(&mut self, mask: &Value) -> Option<Value> {
        let (pairs, []) = mask.parts.as_chunks() else { return None };
        let target =
            Some(self.machine.target).filter(|_| self.l.ty(mask.parts[0]).bytes() == 16)?;
        let parts = pairs.iter().map(|&pair| target.pack_saturated(self.l.b, pair, true));
        Some(Value { lanes: mask.lanes, parts: parts.collect::<Option<_>>()? })
    }

    /// The registers that an edge passes for a phi of type `ty`. All edges must agree on them.
    pub(super) fn for_phi(&mut self, argument: NodeId, ty: Type) -> Values {
        let value = self.unbundle(argument, ty);
        if is_mask(ty) { self.with_width(value, self.usual_width(ty)).parts } else { value.parts }
    }

    /// Lowers a node whose result is a mask.
    pub(super) fn mask_node(&mut self, n: NodeId) -> Value {
        use Op::*;
        let old = self.l.old;
        let (op, ty, inputs) = (old.op(n), old.ty(n), old.inputs(n));
        let leading =
            inputs.iter().find(|&&input| is_mask(old.ty(input)) && !self.has_any_width(input));
        let width =
            leading.map_or(self.usual_width(ty), |&mask| self.lane_type(&self.value(mask)).bits());
        let op = match (op, inputs) {
            (BitsToMask, &[bits]) => return self.bits_to_mask(self.l.copy_of(bits), ty, width),
            (Cmp(_) | FCmp(_), &[a, b]) if !is_mask(old.ty(a)) => {
                return self.lane_wise(
                    op,
                    integer(old.ty(a).lane_bits()),
                    &[self.value(a), self.value(b)],
                );
            }
            (Trunc | FloatToSigned | FloatToUnsigned, &[x]) => {
                let mut x = self.value(x);
                let lane = self.lane_type(&x).with_integer_lanes();
                if op != Trunc {
                    x = self.convert(FloatToSigned, x, lane);
                }
                for part in &mut x.parts {
                    let lowest = self.l.binary_const(And, *part, 1);
                    *part = self.l.binary_const(Cmp(Cond::Eq), lowest, 1);
                }
                return x;
            }
            // On one bit, these leave the first operand as it is wherever they are defined.
            (Shl | LShr | AShr | RotateLeft | FunnelLeft | UDiv | SDiv | Abs | CountOnes, _) => {
                return self.value(inputs[0]);
            }
            (FunnelRight, _) => return self.value(inputs[1]),
            (URem | SRem | UMulHigh | SMulHigh, _) => {
                return self.build(integer(width), ty.lanes().into(), |this, ty, _| {
                    this.l.b.constant(ty, 0)
                });
            }
            (LeadingZeros | TrailingZeros, &[x]) => {
                let mut x = self.value(x);
                x.parts.iter_mut().for_each(|part| *part = self.l.not(*part));
                return x;
            }
            (Add | Sub, _) => Xor,
            (Mul | UMin | SMax, _) => And,
            (UAddSat | SAddSat | UMax | SMin, _) => Or,
            (SSubSat, _) => USubSat,
            _ => return self.by_operator(n, integer(width), |this, input| this.mask(input, width)),
        };
        let operands = [inputs[0], inputs[1]].map(|input| self.mask(input, width));
        self.lane_wise(op, integer(width), &operands)
    }

    /// Converts a mask to numbers.
    pub(super) fn convert_mask(&mut self, op: Op, mask: NodeId, ty: Type) -> Value {
        let mut value = self.mask(mask, ty.lane_bits());
        if matches!(op, Op::ZExt | Op::UnsignedToFloat) {
            value.parts.iter_mut().for_each(|part| *part = self.l.binary_const(Op::And, *part, 1));
        }
        if ty.lane().is_float() { self.convert(Op::SignedToFloat, value, ty.lane()) } else { value }
    }

    pub(super) fn bits_to_mask(&mut self, bits: NodeId, ty: Type, width: u32) -> Value {
        self.build(integer(width), ty.lanes().into(), |this, ty, range| {
            let bits = this.l.b.binary_const(Op::LShr, bits, range.start as u64);
            this.l.node(Op::BitsToMask, ty, &[bits])
        })
    }

    pub(super) fn mask_to_bits(&mut self, mask: NodeId, ty: Type) -> NodeId {
        let value = self.value(mask);
        self.bits_of(&value, 0, ty)
    }

    /// The bits of as many lanes from `first` on as `ty` holds. `first` starts a register.
    fn bits_of(&mut self, mask: &Value, first: usize, ty: Type) -> NodeId {
        let step = usize::from(self.l.ty(mask.parts[0]).lanes());
        let end = mask.lanes.min(first + ty.bits() as usize);
        let computed =
            if step > ty.bits() as usize || ty == Type::I1 { self.l.b.word() } else { ty };
        let mut all = self.l.b.constant(computed, 0);
        for start in (first..end).step_by(step) {
            let mut bits = self.l.node(Op::MaskToBits, computed, &[mask.parts[start / step]]);
            if end - start < step {
                bits = self.l.b.binary_const(Op::And, bits, (1 << (end - start)) - 1);
            }
            let placed = self.l.b.binary_const(Op::Shl, bits, (start - first) as u64);
            all = self.l.b.binary(Op::Or, all, placed);
        }
        self.l.b.resize(all, ty)
    }

    pub(super) fn mask_bit(&mut self, mask: &Value, lane: usize) -> NodeId {
        let (part, lane) = self.locate(mask, lane);
        let bits = self.l.node(Op::MaskToBits, self.l.b.word(), &[part]);
        let bit = self.l.b.binary_const(Op::And, bits, 1 << lane);
        self.l.b.cmp_const(Cond::Ne, bit, 0)
    }

    pub(super) fn reduce_mask(&mut self, reduction: Reduction, mask: NodeId) -> NodeId {
        use Reduction::*;
        let value = self.value(mask);
        let op = match reduction {
            And | Mul | UMin | SMax => Op::And,
            Or | UMax | SMin => Op::Or,
            Xor | Add => Op::Xor,
        };
        let mut result = self.l.b.bool(op == Op::And);
        let word = self.l.b.word();
        for first in (0..value.lanes).step_by(word.bits() as usize) {
            let bits = self.bits_of(&value, first, word);
            let partial = match op {
                Op::And => self.l.b.cmp_const(
                    Cond::Eq,
                    bits,
                    u64::MAX >> (64 - (value.lanes - first).min(64)),
                ),
                Op::Or => self.l.b.cmp_const(Cond::Ne, bits, 0),
                _ => {
                    let count = self.l.b.node(Op::CountOnes, word, &[bits]);
                    self.l.b.resize(count, Type::I1)
                }
            };
            result = self.l.b.binary(op, result, partial);
        }
        result
    }
}
