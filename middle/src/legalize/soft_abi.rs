//! Floats that a graph holds as floats, but that a call passes as integers: under a soft ABI on a CPU
//! with an FPU, and in Arm's helpers and variadic functions.
//!
//! Only casts are added, which keep every byte and its poison. Between two such calls they cancel.

use crate::Builder;
use crate::ir::{NodeId, Op, Param, Type, Values};
use brine_platform::FloatAbi;

/// The type and the number of the values that stand for a `ty` in a signature.
fn passed(abi: FloatAbi, ty: Type, word: Type) -> (Type, usize) {
    let is_soft = match abi {
        FloatAbi::Hard => false,
        FloatAbi::Single => ty == Type::F64,
        FloatAbi::Soft => ty.is_float() && !ty.is_vector(),
    };
    match is_soft {
        false => (ty, 1),
        true if ty.bits() > word.bits() => (word, 2),
        true => (ty.with_integer_lanes(), 1),
    }
}

/// The parameters for one number, which has `count` parts of the type `ty`.
pub fn params(
    abi: FloatAbi,
    word: Type,
    (ty, count): (Type, usize),
) -> impl Iterator<Item = Param> {
    let (ty, each) = passed(abi, ty, word);
    Param::parts(ty, count * each)
}

/// What is passed for these arguments or results.
pub fn pack(b: &mut Builder, abi: FloatAbi, values: &[NodeId]) -> Values {
    let mut packed = Values::new();
    for &value in values {
        match passed(abi, b.ty(value), b.word()) {
            (ty, 1) if ty == b.ty(value) => packed.push(value),
            (ty, 1) => packed.push(b.bitcast(value, ty)),
            (ty, _) => {
                packed.extend([Op::LowHalf, Op::HighHalf].map(|op| b.node(op, ty, &[value])))
            }
        }
    }
    packed
}

/// The reverse of [`pack`], for values of these types.
pub fn unpack(b: &mut Builder, abi: FloatAbi, types: &[Type], mut packed: &[NodeId]) -> Values {
    let value = |&ty: &Type| {
        let count = passed(abi, ty, b.word()).1;
        match *packed.split_off(..count).expect("the signature was made from these types") {
            [whole] if b.ty(whole) == ty => whole,
            [bits] => b.bitcast(bits, ty),
            ref halves => b.node(Op::FromHalves, ty, halves),
        }
    };
    types.iter().map(value).collect()
}
