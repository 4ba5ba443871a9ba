//! The functions that stand for unknown code: every symbol that is called but not defined.
//!
//! Each returns a hash of what it has been given or has read. Unless its call is `nohidden`, it is
//! an event. Some do more, within the promises of the call:
//!
//! | Name | Does |
//! |---|---|
//! | `@peek(p)`, `@poke(p)` | Reads or writes eight bytes |
//! | `@keep(p)`, `@use_kept()` | Holds on to a pointer, and later reads and writes its first byte |
//! | `@same(p, q)` | Returns whether the addresses are equal |
//! | `@free(p)` | Frees the global that `p` points into |
//! | `@throw(x)`, `@exit(x)` | Unwinds, or ends the program, unless it is given 0 |

use super::calls::Returned;
use super::memory::{State, Use, symbol_at};
use super::outcome::Action;
use super::value::{Lane, Value, from_bytes, lane_count, to_bytes};
use super::{Ending, Machine, Run, undefined};
use crate::arithmetic::{Bits, JUNK, all_bytes};
use crate::helpers::{Meaning, meaning};
use brine_middle::*;

pub fn helper_address(helper: Helper) -> u64 {
    0x100 + helper as u64
}

impl Machine<'_> {
    /// If the target is a helper that stands for an operator, applies that to the arguments' bytes.
    pub(super) fn call_arithmetic_helper(
        &mut self,
        target: u64,
        site: &Call,
        arguments: &[Value],
    ) -> Run<Option<Vec<Value>>> {
        let helper = Helper::ALL.iter().find(|&&helper| helper_address(helper) == target);
        if let Some(Helper::Powi | Helper::PowiF) = helper {
            let power = self.integer_power(site.signature.params[0].ty, arguments)?;
            return Ok(Some(vec![power.into()]));
        }
        let Some(Meaning { op, second, from, to, if_true, if_false }) =
            helper.and_then(|&it| meaning(it))
        else {
            return Ok(None);
        };
        let Signature { params, results, .. } = &*site.signature;
        let bytes = arguments.iter().zip(params).flat_map(|(it, param)| to_bytes(it, param.ty));
        let operands = from_bytes(&bytes.collect::<Vec<_>>(), from);
        let mut result = match op {
            Op::FCmp(_) => self.lane(op, Flags::NONE, Type::I1, from, &operands)?,
            _ => self.lane(op, Flags::NONE, to, from, &operands)?,
        };
        if let Op::FCmp(_) = op {
            let order = if result.bits() == 1 { if_true } else { if_false };
            result.value = Bits { bits: order as u32 as u64, poison: 0xf * result.value.poison };
        }
        let mut bytes = to_bytes(&[result], to);
        if let Some(op) = second {
            bytes.extend(to_bytes(&[self.lane(op, Flags::NONE, to, from, &operands)?], to));
        }
        let parts = from_bytes(&bytes, results[0].ty);
        assert_eq!(parts.len(), results.len(), "{helper:?} gives a {to}");
        Ok(Some(parts.into_iter().map(Value::from).collect()))
    }

    /// As the runtime's `__powidf2`.
    fn integer_power(&mut self, ty: Type, arguments: &[Value]) -> Run<Lane> {
        let one =
            Lane::defined(if ty == Type::F64 { 1f64.to_bits() } else { 1f32.to_bits().into() });
        let exponent = self.rely_on(arguments[1][0], "an exponent")? as i32;
        let (mut square, mut product) = (arguments[0][0], one);
        for bit in 0..u32::BITS - exponent.unsigned_abs().leading_zeros() {
            if bit > 0 {
                square = self.lane(Op::FMul, Flags::NONE, ty, ty, &[square, square])?;
            }
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                product = self.lane(Op::FMul, Flags::NONE, ty, ty, &[product, square])?;
            }
        }
        if exponent < 0 {
            self.lane(Op::FDiv, Flags::NONE, ty, ty, &[one, product])
        } else {
            Ok(product)
        }
    }

    pub(super) fn call_outside(
        &mut self,
        target: u64,
        site: &Call,
        mut arguments: Vec<Value>,
    ) -> Run<Returned> {
        let (word, first) = (self.word, arguments.first().map_or(Lane::default(), |it| it[0]));
        if [Helper::Memcmp, Helper::Bcmp].map(helper_address).contains(&target) {
            return Ok(Some(vec![self.compare_bytes(target, &arguments)?.into()]));
        }
        let names = &self.program.unit.names;
        let Some(symbol) = symbol_at(target).filter(|symbol| symbol.index() < names.len()) else {
            return undefined("it calls what is no function");
        };
        let name = names[symbol.index()].as_str();
        for (position, value) in arguments.iter().enumerate() {
            if !site.no_capture.contains(position) {
                value.iter().for_each(|&lane| self.memory.expose(lane));
            }
        }
        match name {
            "peek" => arguments = vec![self.read(first, Type::I64, Align::BYTE)?],
            "poke" => {
                self.write(first, &[Lane::defined(!JUNK)], Type::I64, Align::BYTE)?;
                arguments.remove(0);
            }
            "keep" => self.kept = Some(arguments.remove(0)[0]),
            "use_kept" => {
                if let Some(kept) = self.kept {
                    arguments = vec![self.read(kept, Type::I8, Align::BYTE)?];
                    let count = Lane::defined(self.events.len() as u64 & 0xff);
                    self.write(kept, &[count], Type::I8, Align::BYTE)?;
                }
            }
            "same" => {
                let both = [first, arguments[1][0]];
                let equal = self.lane(Op::Cmp(Cond::Eq), Flags::NONE, Type::I1, word, &both)?;
                arguments = vec![equal.into()];
            }
            "free" => self.free(arguments.remove(0)[0])?,
            _ => {
                for &lane in arguments.iter().flatten() {
                    let is_broken = self.observe(lane, Lane::default())?;
                    self.require(!is_broken, "an `ignores_address` argument is shown")?;
                }
            }
        }
        if site.effects.hidden {
            self.record(Action::Call(symbol), &arguments)?;
        }
        if matches!(name, "throw" | "exit") && self.rely_on(first, "an exit")? != 0 {
            return if name == "throw" { self.raise() } else { self.diverge(Ending::Exits) };
        }
        let hash = if name == "same" { arguments[0][0].value } else { self.hash(&arguments) };
        let result = |param: &Param| {
            let poison = if hash.poison == 0 { 0 } else { all_bytes(param.ty) };
            let lane = Lane::from(Bits { bits: hash.bits & param.ty.mask(), poison });
            smallvec::smallvec![lane; lane_count(param.ty)]
        };
        Ok(Some(site.signature.results.iter().map(result).collect()))
    }

    /// Leaves out the addresses of slots.
    fn hash(&self, values: &[Value]) -> Bits {
        let lanes = values.iter().flatten().filter(|&&lane| self.memory.local_bytes(lane) == 0);
        let poison = values.iter().flatten().fold(0, |all, lane| all | lane.value.poison);
        let bits = lanes.fold(7, |hash: u64, lane| hash.wrapping_mul(31).wrapping_add(lane.bits()));
        Bits { bits, poison }
    }

    fn free(&mut self, pointer: Lane) -> Run {
        let object = self.access(pointer, 1, Align::BYTE, Use::Free)?.object;
        if self.memory.is_local(object) {
            return undefined("it frees a slot");
        }
        let whole = self.memory.whole(object);
        let start = Lane { value: Bits::defined(self.memory.objects[object].base), ..pointer };
        self.access(start, whole.range.len() as u64, Align::BYTE, Use::Free)?;
        self.forget(&whole);
        self.memory.objects[object].state = State::Freed;
        Ok(())
    }

    /// `memcmp` promises only a sign, and `bcmp` only zero or not.
    fn compare_bytes(&mut self, target: u64, arguments: &[Value]) -> Run<Lane> {
        let length = self.rely_on(arguments[2][0], "a length")?;
        let mut sides = [Vec::new(), Vec::new()];
        for (side, pointer) in sides.iter_mut().zip(arguments).filter(|_| length != 0) {
            let span = self.access(pointer[0], length, Align::BYTE, Use::Read)?;
            for &lane in &from_bytes(&self.memory.read(&span), Type::I8) {
                side.push(self.rely_on(lane, "a compared byte")?);
            }
        }
        let order = sides[0].cmp(&sides[1]) as i32;
        let result = if target == helper_address(Helper::Bcmp) { order.abs() } else { order };
        Ok(Lane::defined(u64::from(result as u32)))
    }
}
