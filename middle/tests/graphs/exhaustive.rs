//! The peepholes and the range rules, checked on every value of 8 bits and on poison.
//!
//! An expression is made by the builder, and the node that comes out must refine the expression as it
//! was written. Two operators deep, every shape is tried. `CONSTANTS=all` tries every pair of
//! constants in them too, and needs an optimised build. Deeper expressions, and 16-bit ones in which
//! only one byte may be poison, are random: `EXPRESSIONS=N` says how many.

use crate::arithmetic::{self, Bits};
use crate::generator::Random;
use brine_middle::analysis::bits::{known_bits, zero_bytes};
use brine_middle::analysis::range::{Range, derive_range, range_of};
use brine_middle::*;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

/// Where signed and unsigned order wrap, where shifts end, and a few powers of two and masks.
const EDGES: [u64; 12] = [0, 1, 2, 3, 7, 8, 15, 127, 128, 240, 254, 255];
/// Stands for poison among the 8-bit values, and the next number for undefined behaviour.
const POISON: u16 = 256;
const UNDEFINED: u16 = 257;

/// An operator with two operands, and its result for every pair of bytes.
struct Operator {
    op: Op,
    flags: Flags,
    results: Vec<u16>,
}

impl Operator {
    fn new(op: Op, flags: Flags) -> Operator {
        let pairs = (0..=POISON).flat_map(|a| (0..=POISON).map(move |b| [byte(a), byte(b)]));
        let ty = result_type(op, Type::I8);
        let results =
            pairs.map(|pair| number(arithmetic::evaluate(op, flags, ty, Type::I8, &pair).ok()));
        Operator { op, flags, results: results.collect() }
    }

    fn apply(&self, a: u16, b: u16) -> u16 {
        if a.max(b) == UNDEFINED {
            UNDEFINED
        } else {
            self.results[257 * usize::from(a) + usize::from(b)]
        }
    }

    fn build(&self, b: &mut Builder, operands: [NodeId; 2]) -> NodeId {
        b.flagged(self.op, result_type(self.op, Type::I8), &operands, self.flags)
    }
}

fn byte(number: u16) -> Bits {
    if number == POISON { Bits::poison(Type::I8) } else { Bits::defined(number.into()) }
}

fn number(value: Option<Bits>) -> u16 {
    value.map_or(UNDEFINED, |it| if it.poison != 0 { POISON } else { it.bits as u16 })
}

fn result_type(op: Op, from: Type) -> Type {
    if matches!(op, Op::Cmp(_) | Op::Overflows(_)) { Type::I1 } else { from }
}

fn binary_operators() -> Vec<(Op, Flags)> {
    use {Checked::*, Cond::*, Op::*};
    let plain = [
        Add, Sub, Mul, UMulHigh, SMulHigh, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr,
        RotateLeft, UMin, UMax, SMin, SMax,
    ];
    let plain = (plain.into_iter())
        .chain([Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe].map(Cmp))
        .chain([UAdd, SAdd, SSub, UMul, SMul].map(Overflows));
    let wrapping = [Add, Sub, Mul, Shl]
        .into_iter()
        .flat_map(|op| [(op, Flags::NO_UNSIGNED_WRAP), (op, Flags::NO_SIGNED_WRAP)]);
    let exact = [UDiv, SDiv, LShr, AShr].map(|op| (op, Flags::EXACT));
    plain.map(|op| (op, Flags::NONE)).chain(wrapping).chain(exact).collect()
}

static OPERATORS: LazyLock<Vec<Operator>> = LazyLock::new(|| {
    binary_operators().into_iter().map(|(op, flags)| Operator::new(op, flags)).collect()
});

fn builder(params: &[Type]) -> Builder<'static> {
    Builder::new(Function::new(Arc::new(Signature::of(params, &[])), Type::I64))
}

/// The value of a node, or `None` for undefined behaviour.
fn value_of(g: &Graph, n: NodeId, params: &[Bits]) -> Option<Bits> {
    match g.op(n) {
        Op::Param(position) => Some(params[position as usize]),
        Op::Const(bits) => Some(Bits::defined(bits)),
        Op::Undef => Some(Bits::poison(g.ty(n))),
        op => {
            let mut operands = [Bits::default(); 3];
            for (operand, &input) in operands.iter_mut().zip(g.inputs(n)) {
                *operand = value_of(g, input, params)?;
            }
            arithmetic::evaluate(op, g.flags(n), g.ty(n), g.ty(g.input(n, 0)), &operands).ok()
        }
    }
}

fn text_of(g: &Graph, n: NodeId) -> String {
    let inputs = g.inputs(n).iter().map(|&input| format!(" {}", text_of(g, input)));
    format!("({:?} {:?} {}{})", g.op(n), g.flags(n), g.ty(n), inputs.collect::<String>())
}

/// The values of a node for each pair of values of the two parameters.
fn column_of(g: &Graph, n: NodeId, inputs: &[[u16; 2]]) -> Vec<u16> {
    let known = OPERATORS.iter().find(|it| (it.op, it.flags) == (g.op(n), g.flags(n)));
    match (g.op(n), known, g.inputs(n)) {
        (Op::Param(position), ..) => inputs.iter().map(|pair| pair[position as usize]).collect(),
        (Op::Const(bits), ..) => vec![bits as u16; inputs.len()],
        (_, Some(operator), &[a, b]) if g.ty(a) == Type::I8 => {
            let (a, b) = (column_of(g, a, inputs), column_of(g, b, inputs));
            a.into_iter().zip(b).map(|(a, b)| operator.apply(a, b)).collect()
        }
        _ => inputs.iter().map(|pair| number(value_of(g, n, &pair.map(byte)))).collect(),
    }
}

#[derive(Clone, Copy, Debug)]
enum Leaf {
    X,
    Y,
    Constant(u64),
}

/// Checks `outer(inner(x, second), third)` for every outer operator and each of `thirds`, with the
/// operands of each operator in either order.
fn check_shapes(inner: &Operator, second: Leaf, thirds: &[Leaf], inputs: &[[u16; 2]]) -> usize {
    let ordered = |is_swapped, a, b| if is_swapped { [b, a] } else { [a, b] };
    let mut rewritten = 0;
    for swaps_inner in [false, true].into_iter().take(2 - usize::from(inner.op.is_commutative())) {
        for outer in OPERATORS.iter() {
            let mut b = builder(&[Type::I8; 2]);
            let leaf = |b: &mut Builder, leaf| match leaf {
                Leaf::X => b.param(0),
                Leaf::Y => b.param(1),
                Leaf::Constant(bits) => b.constant(Type::I8, bits),
            };
            let operands = ordered(swaps_inner, b.param(0), leaf(&mut b, second));
            let [left, right] = operands.map(|n| column_of(&b, n, inputs));
            let first: Vec<u16> = left.iter().zip(right).map(|(&a, b)| inner.apply(a, b)).collect();
            let first_node = inner.build(&mut b, operands);
            let is_plain = b.op(first_node) == inner.op && b.inputs(first_node) == operands;
            let orders =
                2 - usize::from(outer.op.is_commutative() || matches!(outer.op, Op::Cmp(_)));
            for (&third, is_swapped) in
                thirds.iter().flat_map(|it| [(it, false), (it, true)].into_iter().take(orders))
            {
                let third_node = leaf(&mut b, third);
                let operands = ordered(is_swapped, first_node, third_node);
                let result = outer.build(&mut b, operands);
                if is_plain && b.op(result) == outer.op && b.inputs(result) == operands {
                    continue;
                }
                rewritten += 1;
                let (others, found) =
                    (column_of(&b, third_node, inputs), column_of(&b, result, inputs));
                for (at, input) in inputs.iter().enumerate() {
                    let expected = match is_swapped {
                        false => outer.apply(first[at], others[at]),
                        true => outer.apply(others[at], first[at]),
                    };
                    assert!(
                        expected == found[at] || expected >= POISON && found[at] <= expected,
                        "{:?} {:?} of ({:?} {:?} of x and {second:?}, swapped: {swaps_inner}) and {third:?}, \
                         swapped: {is_swapped}, is {expected} on {input:?}, but {} is {}",
                        outer.op,
                        outer.flags,
                        inner.op,
                        inner.flags,
                        text_of(&b, result),
                        found[at]
                    );
                }
            }
        }
    }
    rewritten
}

fn tries_all_constants() -> bool {
    std::env::var("CONSTANTS").is_ok_and(|which| which == "all")
}

fn byte_operators() -> impl Iterator<Item = &'static Operator> {
    OPERATORS.iter().filter(|it| result_type(it.op, Type::I8) == Type::I8)
}

#[test]
fn two_operators_on_one_variable_are_refined() {
    let constants =
        if tries_all_constants() { (0..256).collect() } else { vec![0, 1, 4, 128, 255] };
    let leaves: Vec<Leaf> = constants.into_iter().map(Leaf::Constant).chain([Leaf::X]).collect();
    let inputs: Vec<[u16; 2]> = (0..=POISON).map(|x| [x, 0]).collect();
    let shapes = byte_operators().flat_map(|inner| leaves.iter().map(move |&leaf| (inner, leaf)));
    let rewritten: usize =
        shapes.map(|(inner, leaf)| check_shapes(inner, leaf, &leaves, &inputs)).sum();
    assert!(rewritten > 10_000, "only {rewritten} expressions were rewritten");
}

#[test]
fn two_operators_on_two_variables_are_refined() {
    let ys: Vec<u16> =
        if tries_all_constants() { (0..=POISON).collect() } else { vec![0, 3, 128, 255, POISON] };
    let inputs: Vec<[u16; 2]> =
        (0..=POISON).flat_map(|x| ys.iter().map(move |&y| [x, y])).collect();
    let constants = if tries_all_constants() { &EDGES[..] } else { &EDGES[..1] };
    let thirds: Vec<Leaf> =
        constants.iter().copied().map(Leaf::Constant).chain([Leaf::X, Leaf::Y]).collect();
    let rewritten: usize =
        byte_operators().map(|inner| check_shapes(inner, Leaf::Y, &thirds, &inputs)).sum();
    assert!(rewritten > 500, "only {rewritten} expressions were rewritten");
}

/// An expression as it is written, beside the node that the builder has made of it.
#[derive(Debug)]
struct Expression {
    op: Op,
    flags: Flags,
    ty: Type,
    operands: Vec<Rc<Expression>>,
    node: NodeId,
}

impl Expression {
    fn value(&self, params: &[Bits]) -> Option<Bits> {
        match self.op {
            Op::Param(position) => Some(params[position as usize]),
            Op::Const(bits) => Some(Bits::defined(bits)),
            Op::Undef => Some(Bits::poison(self.ty)),
            op => {
                let operands = self.operands.iter().map(|operand| operand.value(params));
                let operands: Vec<Bits> = operands.collect::<Option<_>>()?;
                arithmetic::evaluate(op, self.flags, self.ty, self.operands[0].ty, &operands).ok()
            }
        }
    }

    fn text(&self) -> String {
        let operands = self.operands.iter().map(|operand| format!(" {}", operand.text()));
        format!("({:?} {:?} {}{})", self.op, self.flags, self.ty, operands.collect::<String>())
    }
}

const PARAMS: [Type; 4] = [Type::I8, Type::I8, Type::I16, Type::I1];

/// Makes expressions from those that it has made, so that operands recur.
struct Maker {
    b: Builder<'static>,
    random: Random,
    made: Vec<Rc<Expression>>,
    /// A few, which then come up together.
    operators: Vec<(Op, Flags)>,
    constants: [u64; 3],
}

impl Maker {
    fn new(seed: u64) -> Maker {
        let (b, mut random, all) = (builder(&PARAMS), Random::new(seed), binary_operators());
        let made = (0..).zip(PARAMS).map(|(position, ty)| {
            let (op, node) = (Op::Param(position), b.param(position as usize));
            Rc::new(Expression { op, flags: Flags::NONE, ty, operands: Vec::new(), node })
        });
        let made = made.collect();
        let bitwise = [Op::And, Op::Or, Op::Shl, Op::LShr].map(|op| (op, Flags::NONE));
        let operators =
            vec![random.pick(&all), random.pick(&all), random.pick(&all), random.pick(&bitwise)];
        let constants = [
            random.pick(&EDGES),
            random.pick(&[1, 4, 8, 9, 0xff, 0xff00, 0x100]),
            random.below(256),
        ];
        Maker { b, random, made, operators, constants }
    }

    fn make(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: Vec<Rc<Expression>>,
    ) -> Rc<Expression> {
        let inputs: Vec<NodeId> = operands.iter().map(|operand| operand.node).collect();
        let node = self.b.flagged(op, ty, &inputs, flags);
        Rc::new(Expression { op, flags, ty, operands, node })
    }

    fn operand(&mut self, ty: Type, constant_one_in: u64) -> Rc<Expression> {
        if self.random.one_in(constant_one_in) {
            let bits = self.random.pick(&self.constants) & ty.mask();
            let op = if self.random.one_in(16) { Op::Undef } else { Op::Const(bits) };
            return self.make(op, Flags::NONE, ty, Vec::new());
        }
        let fitting: Vec<_> = self.made.iter().filter(|it| it.ty == ty).collect();
        let age = self.random.below(3) * self.random.below(3);
        fitting[fitting.len().saturating_sub(1 + age as usize)].clone()
    }

    fn next(&mut self) -> Rc<Expression> {
        let latest = self.made.last().expect("there are parameters").ty;
        let other = self.random.pick(&PARAMS);
        let from = if self.random.one_in(3) { other } else { latest };
        let x = self.operand(from, 16);
        let made = match self.random.below(10) {
            0 | 1 if other.bits() < from.bits() => {
                let flags = self.random.pick(&[Flags::NONE, Flags::NO_UNSIGNED_WRAP]);
                self.make(Op::Trunc, flags, other, vec![x])
            }
            0 | 1 if other.bits() > from.bits() => {
                let op = self.random.pick(&[Op::ZExt, Op::ZExt, Op::SExt]);
                self.make(op, Flags::NONE, other, vec![x])
            }
            2 => {
                let operands = vec![
                    self.operand(Type::I1, 32),
                    self.operand(other, 2),
                    self.operand(other, 2),
                ];
                self.make(Op::Select, Flags::NONE, other, operands)
            }
            3 if from != Type::I1 && self.random.one_in(2) => {
                use Op::*;
                let op = self.random.pick(&[
                    Abs,
                    CountOnes,
                    LeadingZeros,
                    TrailingZeros,
                    SwapBytes,
                    FunnelLeft,
                    FunnelRight,
                ]);
                let mut operands = vec![x];
                if matches!(op, FunnelLeft | FunnelRight) {
                    operands.extend([self.operand(from, 3), self.operand(from, 2)]);
                }
                self.make(op, Flags::NONE, from, operands)
            }
            _ => {
                let logic = [Op::And, Op::Or, Op::Xor, Op::Cmp(Cond::Eq), Op::Cmp(Cond::SLt)];
                let (op, flags) = match from {
                    Type::I1 => (self.random.pick(&logic), Flags::NONE),
                    _ => self.random.pick(&self.operators),
                };
                let y = self.operand(from, if from == Type::I1 { 4 } else { 2 });
                self.make(op, flags, result_type(op, from), vec![x, y])
            }
        };
        self.made.push(made.clone());
        made
    }
}

#[test]
fn deeper_expressions_are_refined_and_keep_to_their_ranges_and_bits() {
    let count = std::env::var("EXPRESSIONS").map_or(4_000, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut maker = Maker::new(seed);
        let expressions: Vec<_> = (0..7).map(|_| maker.next()).collect();
        let (g, random) = (&*maker.b, &mut maker.random);
        for _ in 0..24 {
            let params = PARAMS.map(|ty| {
                let mut half =
                    || if random.one_in(2) { random.pick(&EDGES) } else { random.below(256) };
                let bits = (half() << 8 | half()) & ty.mask();
                let poison = if random.one_in(5) { random.below(4) as u8 } else { 0 };
                Bits { bits, poison: poison & arithmetic::all_bytes(ty) }
            });
            for expression in &expressions {
                let Some(expected) = expression.value(&params) else { break };
                let (n, found) = (expression.node, value_of(g, expression.node, &params));
                let holds = found.is_some_and(|found| {
                    let known = known_bits(g, n);
                    let wrong = known.zeros & found.bits | known.ones & !found.bits;
                    expected.allows(found)
                        && (found.poison != 0 || range_of(g, n).contains(found.bits))
                        && wrong & !found.poison_bits() == 0
                        && zero_bytes(g, n) & (found.bits | found.poison_bits()) == 0
                });
                assert!(
                    holds,
                    "seed {seed}: on {params:x?},\n{} is {expected:x?}, but\n{} is {found:x?}",
                    expression.text(),
                    text_of(g, n)
                );
            }
        }
    }
}

/// The bytes are cut into runs. Every range that is made of whole runs is tried with every other, on
/// all their values.
#[test]
fn range_rules_hold_for_every_value() {
    let mut random = Random::new(1);
    for round in 0..if tries_all_constants() { 40 } else { 1 } {
        let mut starts: Vec<u64> = vec![0, 1, 8, 128, 255];
        for _ in 0..if round == 0 { 1 } else { 8 } {
            let bound = random.pick(&[16, 256]);
            starts.push(random.below(bound));
        }
        starts.sort_unstable();
        starts.dedup();
        OPERATORS.iter().for_each(|operator| check_ranges(operator, &starts));
    }
}

fn check_ranges(operator: &Operator, starts: &[u64]) {
    let count = starts.len();
    let run =
        |at: usize| starts[at] as u16..=starts.get(at + 1).map_or(255, |&next| next as u16 - 1);
    // Each range, with the runs that it is made of.
    let ranges: Vec<(Range, Vec<usize>)> = (0..count * count)
        .map(|at| {
            let runs: Vec<usize> = (0..=at % count).map(|k| (at / count + k) % count).collect();
            let (low, high) = (*run(runs[0]).start(), *run(runs[runs.len() - 1]).end());
            (Range::new(Type::I8, low.into(), high.into()), runs)
        })
        .collect();
    // For each pair of runs, the defined results.
    let results: Vec<Vec<u64>> = (0..count * count)
        .map(|at| {
            let mut is_result = [false; 258];
            for (a, b) in run(at / count).flat_map(|a| run(at % count).map(move |b| (a, b))) {
                is_result[usize::from(operator.apply(a, b))] = true;
            }
            (0..256).filter(|&result| is_result[result as usize]).collect()
        })
        .collect();
    let sets: Vec<[u128; 2]> =
        results.iter().map(|values| set_of(values.iter().copied())).collect();

    let mut b = builder(&[Type::I8; 2]);
    b.leave_peepholes_for_later();
    let operands = [b.param(0), b.param(1)];
    let n = operator.build(&mut b, operands);
    for ((left, left_runs), (right, right_runs)) in
        ranges.iter().flat_map(|a| ranges.iter().map(move |b| (a, b)))
    {
        let decided = |holds: Option<bool>| {
            holds.map_or(Range::full(Type::I1), |it| Range::single(Type::I1, it.into()))
        };
        let claimed = match operator.op {
            Op::Cmp(cond) => decided(left.compare(cond, *right)),
            Op::Overflows(checked) => decided(left.overflows(checked, *right)),
            _ => derive_range(&b, n, |input| if input == operands[0] { *left } else { *right }),
        };
        let allowed = if claimed.is_full() {
            [u128::MAX; 2]
        } else {
            set_of((0..=claimed.span()).map(|k| claimed.plus(k).low()))
        };
        for (&i, &j) in left_runs.iter().flat_map(|i| right_runs.iter().map(move |j| (i, j))) {
            let found = sets[i * count + j];
            let (op, flags) = (operator.op, operator.flags);
            assert!(
                found[0] & !allowed[0] | found[1] & !allowed[1] == 0,
                "{op:?} {flags:?} of {left:?} and {right:?} leaves {claimed:?}"
            );
            // What a branch learns includes each run whose values all pass.
            if let (Op::Cmp(cond), [1]) = (op, &results[i * count + j][..]) {
                let passing = right.satisfying(cond).expect("some value passes");
                let whole = Range::new(Type::I8, (*run(i).start()).into(), (*run(i).end()).into());
                assert!(
                    passing.includes(whole),
                    "{whole:?} {cond:?} {right:?} is not in {passing:?}"
                );
            }
        }
    }
}

fn set_of(bytes: impl Iterator<Item = u64>) -> [u128; 2] {
    let mut set = [0; 2];
    bytes.for_each(|byte| set[byte as usize / 128] |= 1 << (byte % 128));
    set
}
