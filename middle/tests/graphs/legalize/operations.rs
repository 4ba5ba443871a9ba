//! Each expansion of an operation refines it: on every byte and on poison, and on edge values with
//! and without poison bytes at the other widths.

use super::{legalized, unit_returning};
use crate::arithmetic::{Bits, all_bytes, evaluate, is_one_of_several};
use crate::helpers::meaning;
use crate::target::TestTarget;
use brine_middle::Op::*;
use brine_middle::*;

const UNARY: [Op; 5] = [Abs, CountOnes, LeadingZeros, TrailingZeros, SwapBytes];
const BINARY: [Op; 17] = [
    Mul,
    UMulHigh,
    SMulHigh,
    UDiv,
    SDiv,
    URem,
    SRem,
    RotateLeft,
    UMin,
    UMax,
    SMin,
    SMax,
    Overflows(Checked::UAdd),
    Overflows(Checked::SAdd),
    Overflows(Checked::SSub),
    Overflows(Checked::UMul),
    Overflows(Checked::SMul),
];

/// One operation, and what has become of it.
struct Expansion {
    op: Op,
    ty: Type,
    from: Type,
    graph: Graph,
}

impl Expansion {
    /// The operands are parameters, but for the last if it is given.
    fn new(target: TestTarget, op: Op, [ty, from]: [Type; 2], last: Option<u64>) -> Expansion {
        let count = match op {
            FunnelLeft | FunnelRight | MulAdd => 3,
            _ if BINARY.contains(&op) || matches!(op, FMin | FMax | CopySign) => 2,
            _ => 1,
        };
        let signature = Signature::of(&vec![from; count], &[ty]);
        let mut b = Builder::new(Function::new(signature.into(), target.word()));
        let mut inputs: Vec<NodeId> = (0..count).map(|position| b.param(position)).collect();
        if let Some(bits) = last {
            inputs[count - 1] = b.constant(from, bits);
        }
        let result = b.node(op, ty, &inputs);
        Expansion { op, ty, from, graph: legalized(&unit_returning(b, &[result]), target) }
    }

    fn of_integers(target: TestTarget, op: Op, from: Type, last: Option<u64>) -> Expansion {
        let ty = if let Overflows(_) = op { Type::I1 } else { from };
        Expansion::new(target, op, [ty, from], last)
    }

    fn check(&self, operands: &[Bits]) {
        let Expansion { op, ty, from, .. } = *self;
        let Ok(expected) = evaluate(op, Flags::NONE, ty, from, operands) else { return };
        let found = self.run(operands);
        let is_right = match ty.is_float() && is_one_of_several(op, ty, operands, expected) {
            true => is_one_of_several(op, ty, operands, found),
            // Their `Freeze` is gone by now, so only the bits beneath the poison can be judged.
            false if matches!(op, FunnelLeft | FunnelRight) => {
                expected.allows(Bits::defined(found.bits))
            }
            false => expected.allows(found),
        };
        assert!(is_right, "{op:?} of {from} {operands:x?} is {expected:x?}, not {found:x?}");
    }

    /// The graph is one block, so its nodes run in order.
    fn run(&self, arguments: &[Bits]) -> Bits {
        let g = &self.graph;
        let mut values = vec![Bits::default(); g.node_count()];
        for n in g.nodes() {
            let apply = |op, ty, inputs: &[NodeId]| {
                let mut operands = [Bits::default(); 3];
                (0..inputs.len()).for_each(|at| operands[at] = values[inputs[at].index()]);
                evaluate(op, g.flags(n), ty, g.ty(inputs[0]), &operands).expect("no new trap")
            };
            values[n.index()] = match g.op(n) {
                Start | EntryMemory | Helper(_) => continue,
                Param(position) => arguments[position as usize],
                Const(bits) => Bits::defined(bits),
                Call(_) => {
                    let Helper(helper) = g.op(g.input(n, 1)) else { panic!("no helper") };
                    let meaning = meaning(helper).expect("an arithmetic helper");
                    if g.ty(g.arguments(n)[0]) == meaning.from {
                        apply(meaning.op, meaning.to, g.arguments(n))
                    } else {
                        let (a, b) = g.arguments(n).split_at(2);
                        let pairs = [a, b].map(|pair| apply(FromHalves, Type::F64, pair));
                        let operands = [pairs[0], pairs[1], Bits::default()];
                        evaluate(meaning.op, Flags::NONE, meaning.to, meaning.from, &operands)
                            .unwrap()
                    }
                }
                Result(0) => values[g.input(n, 0).index()],
                Result(_) => {
                    let pair = values[g.input(n, 0).index()];
                    Bits { bits: pair.bits >> 32, poison: pair.poison >> 4 }
                }
                Return => return values[g.input(n, 1).index()],
                op => apply(op, g.ty(n), g.inputs(n)),
            };
        }
        unreachable!("it returns")
    }
}

/// Between them, they take each way through each expansion.
fn targets() -> Vec<TestTarget> {
    let none = IntegerOperations::NONE;
    let sets = [
        none,
        IntegerOperations { multiply: true, divide: true, leading_zeros: true, ..none },
        IntegerOperations { high_product: true, count_ones: true, ..none },
    ];
    let with = |word, integer| TestTarget(Capabilities { integer, ..TestTarget::minimal(word).0 });
    [Type::I32, Type::I64].into_iter().flat_map(|word| sets.map(|set| with(word, set))).collect()
}

fn integers(word: Type) -> impl Iterator<Item = Type> {
    [Type::I8, Type::I16, Type::I32, Type::I64]
        .into_iter()
        .filter(move |it| it.bits() <= word.bits())
}

fn edges(ty: Type) -> Vec<Bits> {
    let (half, sign) = (1 << (ty.bits() / 2), ty.sign_bit());
    let numbers = [0, 1, 2, 7, 8, 10, half - 1, half, sign - 1, sign, 0x0123_4567_89ab_cdef];
    let defined = numbers.into_iter().flat_map(|it| [it, !it]).map(|it| it & ty.mask());
    let poison = [1, 2, 8, 0x80, 0xff].map(|bytes| Bits {
        bits: 0x8796_a5b4_c3d2_e1f0 & ty.mask(),
        poison: bytes & all_bytes(ty),
    });
    defined.map(Bits::defined).chain(poison).collect()
}

#[test]
fn every_pair_of_bytes() {
    let bytes = || (0..256).map(Bits::defined).chain([Bits::poison(Type::I8)]);
    let target = TestTarget::minimal(Type::I32);
    for op in UNARY {
        let expansion = Expansion::of_integers(target, op, Type::I8, None);
        bytes().for_each(|a| expansion.check(&[a]));
    }
    for op in BINARY {
        let expansion = Expansion::of_integers(target, op, Type::I8, None);
        bytes().for_each(|a| bytes().for_each(|b| expansion.check(&[a, b])));
    }
    for (op, b) in [Mul, SDiv, SRem].into_iter().flat_map(|op| (1..256).map(move |b| (op, b))) {
        let expansion = Expansion::of_integers(target, op, Type::I8, Some(b));
        bytes().for_each(|a| expansion.check(&[a, Bits::defined(b)]));
    }
}

#[test]
fn edges_of_integers() {
    for target in targets() {
        for ty in integers(target.word()) {
            let edges = edges(ty);
            for op in UNARY {
                let expansion = Expansion::of_integers(target, op, ty, None);
                let single_bits = (0..ty.bits()).map(|place| Bits::defined(1 << place));
                edges.iter().copied().chain(single_bits).for_each(|a| expansion.check(&[a]));
            }
            for op in BINARY {
                let expansion = Expansion::of_integers(target, op, ty, None);
                edges.iter().for_each(|&a| edges.iter().for_each(|&b| expansion.check(&[a, b])));
            }
        }
    }
}

#[test]
fn constant_operands() {
    for word in [Type::I32, Type::I64] {
        let (target, edges) = (TestTarget::minimal(word), edges(word));
        for op in [Mul, UMulHigh, UDiv, SDiv, URem, SRem, RotateLeft] {
            for &b in edges.iter().filter(|b| b.poison == 0 && b.bits != 0) {
                let expansion = Expansion::of_integers(target, op, word, Some(b.bits));
                edges.iter().for_each(|&a| expansion.check(&[a, b]));
            }
        }
    }
}

#[test]
fn funnel_shifts_by_every_amount() {
    let target = TestTarget::minimal(Type::I64);
    for (ty, op) in integers(Type::I64).flat_map(|ty| [(ty, FunnelLeft), (ty, FunnelRight)]) {
        let (edges, variable) = (edges(ty), Expansion::of_integers(target, op, ty, None));
        for by in 0..=u64::from(ty.bits()) + 1 {
            let constant = Expansion::of_integers(target, op, ty, Some(by));
            for (&high, &low) in edges.iter().zip(edges.iter().cycle().skip(by as usize)) {
                variable.check(&[high, low, Bits::defined(by)]);
                constant.check(&[high, low, Bits::defined(by)]);
            }
        }
    }
}

#[test]
fn edges_of_floats() {
    let [last_of_f32, last_of_f64] = [23, 52].map(|digits| (1u64 << digits) as f64 - 0.5);
    let small = [0.0, 0.3, 0.5, 0.7, 1.5, 2.5, 127.9, 255.0];
    let large = [last_of_f32, 3e9, last_of_f64, 1e19, f64::INFINITY, f64::NAN];
    let numbers = [&small[..], &large].concat();
    let roundings = [Rounding::Floor, Rounding::Ceil, Rounding::TowardZero, Rounding::TiesToEven];
    for (word, has_signed) in
        [Type::I32, Type::I64].into_iter().flat_map(|w| [(w, false), (w, true)])
    {
        let mut target = TestTarget::minimal(word);
        (target.0.f32.signed_conversions, target.0.f64.signed_conversions) =
            (has_signed, has_signed);
        for ty in [Type::F32, Type::F64] {
            let bits =
                |x: f64| if ty == Type::F32 { (x as f32).to_bits().into() } else { x.to_bits() };
            let floats = numbers.iter().flat_map(|&x| [x, -x].map(|x| Bits::defined(bits(x))));
            let floats: Vec<_> = floats.collect();
            for op in [Sqrt, MulAdd, FMin, FMax, CopySign].into_iter().chain(roundings.map(Round)) {
                let expansion = Expansion::new(target, op, [ty; 2], None);
                let count = expansion.graph.function.signature.params.len();
                for (&a, &b) in floats.iter().flat_map(|a| floats.iter().map(move |b| (a, b))) {
                    expansion.check(&[a, b, floats[4]][..count]);
                }
            }
            for integer in integers(word) {
                for op in [FloatToSigned, FloatToUnsigned] {
                    let expansion = Expansion::new(target, op, [integer, ty], None);
                    floats.iter().for_each(|&x| expansion.check(&[x]));
                }
                for op in [SignedToFloat, UnsignedToFloat] {
                    let expansion = Expansion::new(target, op, [ty, integer], None);
                    edges(integer).into_iter().for_each(|x| expansion.check(&[x]));
                }
            }
        }
    }
}
