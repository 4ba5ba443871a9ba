//! Operations on the source's types give what Rust gives, on every mix of word, floats and vectors.
//! They go through the whole pipeline, which must bring in no type that the target lacks.

use super::unit_returning;
use crate::arithmetic::Bits;
use crate::interpreter::{Argument, Ending, Input, Interpreter, Rules};
use crate::target::TestTarget;
use crate::unit::{Phases, Unit};
use brine_middle::FloatSupport::{Computed, Held, Soft};
use brine_middle::legalize::types::{
    FloatKind, Lane, Legalizer, Mode, Place, Result, Shape, Value,
};
use brine_middle::*;
use brine_platform::{FloatAbi, Platform};

const I64: Shape = Shape::int(64);
const F32: Shape = Shape { lane: Lane::Float(FloatKind::Single), lanes: 0 };
const F64: Shape = Shape { lane: Lane::Float(FloatKind::Double), lanes: 0 };
const F32X2: Shape = Shape { lanes: 2, ..F32 };
const F64X1: Shape = Shape { lanes: 1, ..F64 };
const I8X4: Shape = Shape { lanes: 4, ..Shape::int(8) };
const I16X4: Shape = Shape { lanes: 4, ..Shape::int(16) };

/// The operands' shape, how to build the operation, and the bits of its result.
type Case = (Shape, fn(&mut Legalizer, &Value, &Value) -> Result<Value>, fn(u64, u64) -> u64);

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

fn per_lane(bits: u32, a: u64, b: u64, lane: fn(u64, u64) -> u64) -> u64 {
    let (mask, starts) = (u64::MAX >> (64 - bits), (0..64).step_by(bits as usize));
    starts.map(|at| (lane(a >> at & mask, b >> at & mask) & mask) << at).sum()
}

fn product(a: u64, b: u64) -> u64 {
    (single(a) * single(b)).to_bits().into()
}

/// Stores a value one byte into a slot, and loads it again as another shape.
fn through_memory(l: &mut Legalizer, value: &Value, shape: Shape, mode: Mode) -> Result<Value> {
    let slot = l.builder.add_slot(Slot { size: 9, align: Align::new(8) });
    let start = Place { address: l.builder.address(Op::Slot(slot)), align: Align::new(8), mode };
    let place = l.place_at(start, 1);
    l.store(place, value)?;
    l.load(place, shape)
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    (I64, |l, a, b| l.binary(Op::Mul, a, b), u64::wrapping_mul),
    (I64, |l, a, b| l.binary(Op::URem, a, b), |a, b| a % b),
    (I64, |l, a, b| l.binary(Op::SDiv, a, b), |a, b| (a as i64 / b as i64) as u64),
    (I64, |l, a, b| l.binary(Op::SRem, a, b), |a, b| (a as i64 % b as i64) as u64),
    (I64, |l, a, _| l.binary_const(Op::UDiv, a, 1 << 7), |a, _| a >> 7),
    (I64, |l, a, _| l.binary_const(Op::UDiv, a, 1 << 39), |a, _| a >> 39),
    (I64, |l, a, _| l.binary_const(Op::URem, a, 1 << 39), |a, _| a % (1 << 39)),
    (I64, |l, a, _| l.binary_const(Op::SDiv, a, 1 << 7), |a, _| (a as i64 / 128) as u64),
    (I64, |l, a, _| { let low = l.binary_const(Op::And, a, 0xffff_ffff)?; l.binary_const(Op::SRem, &low, 1000) }, |a, _| (a & 0xffff_ffff) % 1000),
    (F32, |l, a, b| l.float_compare(FloatCond::OGt as u8, a, b), |a, b| (single(a) > single(b)).into()),
    (F32, |l, a, b| l.float_compare(FloatCond::ONe as u8, a, b), |a, b| (single(a) != single(b)).into()),
    (I64, |l, a, _| l.integer_to_float(a, FloatKind::Single, false), |a, _| (a as f32).to_bits().into()),
    (I64, |l, a, _| l.integer_to_float(a, FloatKind::Double, true), |a, _| (a as i64 as f64).to_bits()),
    (F32, |l, a, b| l.float(Op::FMul, [a, b]), product),
    (F32, |l, a, b| l.float(Op::FMin, [a, b]), |a, b| single(a).min(single(b)).to_bits().into()),
    (F32, |l, a, _| l.float_to_float(a, FloatKind::Double), |a, _| f64::from(single(a)).to_bits()),
    (F32, |l, a, _| l.float_to_integer_saturating(a, 64, true), |a, _| single(a) as i64 as u64),
    (F32, |l, a, _| l.bitcast(a, I8X4), |a, _| a & 0xffff_ffff),
    (F64, |l, a, b| l.float(Op::FSub, [a, b]), |a, b| (double(a) - double(b)).to_bits()),
    (F64, |l, a, _| l.float(Op::FNeg, [a]), |a, _| (-double(a)).to_bits()),
    (F64, |l, a, b| l.float(Op::CopySign, [a, b]), |a, b| double(a).copysign(double(b)).to_bits()),
    (F64, |l, a, _| l.float(Op::Round(Rounding::Floor), [a]), |a, _| double(a).floor().to_bits()),
    (F64, |l, a, b| l.float_compare(FloatCond::ULe as u8, a, b), |a, b| (double(a) <= double(b)).into()),
    (F64, |l, a, _| l.float_to_float(a, FloatKind::Single), |a, _| (double(a) as f32).to_bits().into()),
    (F64, |l, a, _| l.float_to_integer_saturating(a, 16, false), |a, _| (double(a) as u16).into()),
    (F64, |l, a, _| l.bitcast(a, F32X2), |a, _| a),
    (F64X1, |l, a, b| l.float(Op::FAdd, [a, b]), |a, b| (double(a) + double(b)).to_bits()),
    (F32X2, |l, a, b| l.float(Op::FMul, [a, b]), |a, b| per_lane(32, a, b, product)),
    (I16X4, |l, a, b| l.binary(Op::UMax, a, b), |a, b| per_lane(16, a, b, u64::max)),
    (I16X4, |l, a, _| through_memory(l, a, F64, Mode::Plain), |a, _| a),
    (F64, |l, a, _| through_memory(l, a, F32X2, Mode::Plain), |a, _| a),
    (I16X4, |l, a, _| through_memory(l, a, F64, Mode::Volatile), |a, _| a),
    (F64, |l, a, _| through_memory(l, a, F32X2, Mode::Volatile), |a, _| a),
];

/// No half of them is a NaN, whose bits would be unspecified.
const OPERANDS: [[u64; 2]; 3] = [
    [0x4059_1234_4120_0001, 0xc00c_0000_c060_0000],
    [0xc3e1_0f0f_5f00_0000, 0x3fe0_0000_3f00_0003],
    [0x3ff8_0000_bfc0_0000, 0x4000_0001_4000_0000],
];

#[test]
fn every_mix_of_types_computes_the_same() {
    let floats =
        [(Soft, Soft), (Computed, Soft), (Computed, Held), (Soft, Computed), (Computed, Computed)];
    for word in [Type::I32, Type::I64] {
        for ((f32, f64), vector_bytes) in floats.into_iter().flat_map(|it| [(it, 0), (it, 16)]) {
            let registers = Registers { word, f32, f64, vector_bytes };
            let target = TestTarget(Capabilities { registers, ..TestTarget::minimal(word).0 });
            (0..).zip(CASES).for_each(|(number, case)| check(target, Runtime::PLAIN, number, case));
        }
    }
}

/// A Cortex-M0, a Cortex-M4F, and RISC-V with more floats than its ABI passes.
fn small_targets() -> [(TestTarget, Runtime); 4] {
    let target = |f32, f64| {
        let registers = Registers { word: Type::I32, f32, f64, vector_bytes: 0 };
        TestTarget(Capabilities { registers, ..TestTarget::minimal(Type::I32).0 })
    };
    let runtime = |name| Runtime::of(Platform::named(name).unwrap());
    [
        (target(Soft, Soft), runtime("thumbv6m-none-eabi")),
        (target(Computed, Held), runtime("thumbv7em-none-eabihf")),
        (target(Computed, Soft), runtime("riscv32imac-unknown-none-elf")),
        (target(Computed, Held), runtime("riscv32imafc-unknown-none-elf")),
    ]
}

#[test]
fn each_runtime_computes_the_same() {
    for (target, runtime) in small_targets() {
        for (number, case) in (0..).zip(CASES) {
            check(target, runtime, number, case);
            let unit = function(target, runtime, case, None).unwrap();
            let passes_float =
                |call: &Call| call.signature.params.iter().any(|it| it.ty.is_float());
            assert!(
                runtime.float_abi != FloatAbi::Soft || !unit.functions[0].1.has_call(passes_float)
            );
        }
    }
}

#[test]
fn helpers_are_not_called_on_constants() {
    for ((target, runtime), known) in
        small_targets().into_iter().flat_map(|it| OPERANDS.map(|known| (it, known)))
    {
        for (number, case) in CASES.iter().enumerate() {
            let unit = function(target, runtime, case, Some(known)).unwrap();
            let g = &unit.functions[0].1;
            // The C library's functions are left alone, and so are volatile accesses.
            if !g.nodes().any(|n| matches!(g.op(n), Op::Helper(Helper::Floor) | Op::Slot(_))) {
                let results = &g.inputs(g.terminator(BlockId::ENTRY))[1..];
                let bits = results
                    .iter()
                    .rev()
                    .try_fold(0, |high, &it| Some(high << 32 | g.as_const(it)?));
                assert_eq!(
                    bits,
                    Some(case.2(known[0], known[1])),
                    "case {number} with {runtime:?}"
                );
            }
        }
    }
}

/// A function of two 64-bit integers, which it casts to the case's shape, and whose result is one.
/// It ignores them if the operands are `known`.
fn function(
    TestTarget(has): TestTarget,
    runtime: Runtime,
    &(shape, build, _): &Case,
    known: Option<[u64; 2]>,
) -> Result<Unit> {
    let (word, count) = I64.parts(has.registers);
    let signature = Signature::of(&vec![word; 2 * count], &vec![word; count]);
    let function = Function { features: Features(1), ..Function::new(signature.into(), word) };
    let mut l = Legalizer {
        builder: Builder::new(function),
        registers: has.registers,
        alignment: has.alignment,
        runtime,
        passes_half_as_bits: false,
    };
    let mut operand = |first: usize| {
        let parts = (first..first + count).map(|at| l.builder.param(at)).collect();
        let whole = known.map(|known| l.constant(I64, known[first / count] as i64));
        let bits = l.resize(&whole.unwrap_or(Value { shape: I64, parts }), shape.bits(), false)?;
        l.bitcast(&bits, shape)
    };
    let (a, b) = (operand(0)?, operand(count)?);
    let result = build(&mut l, &a, &b)?;
    let bits = l.bitcast(&result, Shape::int(result.shape.bits()))?;
    let bits = l.resize(&bits, 64, false)?;
    Ok(unit_returning(l.builder, &bits.parts))
}

fn check(target: TestTarget, runtime: Runtime, number: usize, case: &Case) {
    let (word, context) = (target.word(), format!("case {number} with {:?}", target.0.registers));
    let compiled = function(target, runtime, case, None)
        .unwrap()
        .optimized_for(target, Phases::Enabled(&|_| true));
    let (unit, _) = compiled.unwrap_or_else(|why| panic!("{context}: {why}"));
    let g = &unit.functions[0].1;
    for n in g.nodes() {
        let (align, ty) = match g.op(n) {
            Op::VolatileLoad(align, ty) => (align, ty),
            Op::VolatileStore(align) => (align, g.ty(g.input(n, 2))),
            _ => continue,
        };
        assert!(align >= target.0.alignment.of(ty), "{context}: a volatile access is misaligned");
    }
    let words =
        |bits: u64| (0..64).step_by(word.bits() as usize).map(move |at| bits >> at & word.mask());
    for [a, b] in OPERANDS {
        let arguments = words(a).chain(words(b)).map(|it| Argument::Number(Bits::defined(it)));
        let input = Input {
            function: unit.functions[0].0,
            arguments: arguments.collect(),
            catches: true,
            junk: 0,
        };
        let outcome = Interpreter::scheduled(&unit).run(&input, Rules::Machine, 100).unwrap();
        let Ending::Returns(results) = outcome.ending else { panic!("{context} does not return") };
        let found: Vec<u64> = results.iter().map(|result| result.value.bits).collect();
        assert_eq!(
            found,
            words(case.2(a, b)).collect::<Vec<_>>(),
            "{context}, on {a:#x} and {b:#x}"
        );
    }
}
