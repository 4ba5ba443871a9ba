//! Recognises the values that one iteration hands to the next, other than counters.

use super::Refusal;
use super::body::{Body, Leaf};
use crate::builder::Builder;
use crate::ir::*;
use smallvec::SmallVec;

pub const ORDER_MATTERS: Refusal = "it accumulates floats, whose order matters";
const MAX_TERMS: usize = 32;

pub enum Role {
    /// A reduction: it only gathers terms with one associative and commutative operator, so each
    /// lane may gather its own.
    Total(Total),
    Extreme(Extreme),
    /// A sum of floats. Its terms are computed in vectors, and added one by one in their own order.
    Ordered(NodeId),
    /// A first-order recurrence: it holds what the previous iteration computed from other values.
    Previous,
}

impl Role {
    /// Whether the vector loop goes on from the value that it is given. Otherwise it starts afresh.
    pub fn is_continued(&self) -> bool {
        matches!(self, Role::Ordered(_) | Role::Previous)
    }
}

pub struct Total {
    pub op: Op,
    pub reduction: Reduction,
    pub terms: Vec<Term>,
}

#[derive(Clone, PartialEq)]
pub struct Term {
    pub value: NodeId,
    pub is_subtracted: bool,
    /// The term counts if each of these conditions has the given value.
    pub conditions: SmallVec<[(NodeId, bool); 2]>,
}

/// The least or the greatest of floats, where a term that is a NaN is passed over.
///
/// Each lane finds its own. Only two things could show that order: which of the two zeros wins, and
/// whether there was any number at all. So a result that is zero or [neutral](Self::neutral) is
/// thrown away, and the scalar loop does those iterations again. The loop must store nothing.
pub struct Extreme {
    pub term: NodeId,
    /// `OLt` or `OGt`: how a term compares with what it replaces.
    wins: FloatCond,
    /// `FMin` or `FMax`, if a term also replaces a NaN that the loop starts with.
    pub op: Option<Op>,
}

impl Extreme {
    fn new(g: &Graph, leaf: NodeId, next: NodeId) -> Option<Extreme> {
        use FloatCond::*;
        match (g.op(next), g.inputs(next)) {
            (op @ (Op::FMin | Op::FMax), &[a, b]) if a == leaf || b == leaf => {
                let wins = if op == Op::FMin { OLt } else { OGt };
                Some(Extreme { term: if a == leaf { b } else { a }, wins, op: Some(op) })
            }
            (Op::Select, &[test, a, b]) if a == leaf || b == leaf => {
                let Op::FCmp(cond) = g.op(test) else { return None };
                let (term, cond) = if b == leaf { (a, cond) } else { (b, cond.negated()) };
                let cond = match g.operands(test) {
                    pair if pair == (term, leaf) => cond,
                    pair if pair == (leaf, term) => cond.swapped(),
                    _ => return None,
                };
                let wins = match cond {
                    OLt | OLe => OLt,
                    OGt | OGe => OGt,
                    _ => return None,
                };
                Some(Extreme { term, wins, op: None })
            }
            _ => None,
        }
    }

    /// The bits of the infinity that every number beats.
    pub fn neutral(&self, ty: Type) -> u64 {
        let infinity = if self.wins == FloatCond::OLt { f64::INFINITY } else { f64::NEG_INFINITY };
        ty.float_bits(infinity)
    }

    pub fn choose(&self, b: &mut Builder, term: NodeId, so_far: NodeId) -> NodeId {
        let wins = b.node(Op::FCmp(self.wins), b.ty(term).with_lane(Type::I1), &[term, so_far]);
        b.select(wins, term, so_far)
    }
}

impl Total {
    /// What leaves any value of this type as it is.
    pub fn neutral(&self, ty: Type) -> u64 {
        match self.op {
            Op::And | Op::UMin => ty.mask(),
            Op::SMin => ty.mask() >> 1,
            Op::SMax => ty.sign_bit(),
            Op::Mul => 1,
            _ => 0,
        }
    }

    /// The total, of type `ty`, of an accumulator's lanes.
    pub fn reduced(&self, b: &mut Builder, ty: Type, lanes: NodeId) -> NodeId {
        // One instruction gathers the signs of a register.
        let lanes = if ty == Type::I1 { b.cmp_const(Cond::SLt, lanes, 0) } else { lanes };
        b.node(Op::Reduce(self.reduction), ty, &[lanes])
    }
}

/// What combines a vector's lanes as `op` does scalars of this type.
pub fn reduction_of(op: Op, ty: Type) -> Option<Reduction> {
    Some(match op {
        Op::And => Reduction::And,
        Op::Or => Reduction::Or,
        _ if ty == Type::I1 => return None,
        Op::Add => Reduction::Add,
        Op::Mul => Reduction::Mul,
        Op::Xor => Reduction::Xor,
        Op::UMin => Reduction::UMin,
        Op::UMax => Reduction::UMax,
        Op::SMin => Reduction::SMin,
        Op::SMax => Reduction::SMax,
        _ => return None,
    })
}

/// The role of each of [`Body::carried`].
pub fn roles(body: &Body) -> Result<Vec<Role>, Refusal> {
    const RECURRENT: Refusal = "an iteration needs a result of the one before";
    let g = &*body.scratch;
    if body.carried.len() > u32::BITS as usize {
        return Err(RECURRENT);
    }
    // For each node, one bit for each carried value that it depends on.
    let mut depends = vec![0u32; g.node_count()];
    for n in g.nodes() {
        depends[n.index()] = match body.leaves.get(&n) {
            Some(Leaf::Carried(number)) => 1 << number,
            _ => g.inputs(n).iter().fold(0, |all, input| all | depends[input.index()]),
        };
    }
    let needs_itself = |&number: &usize| depends[body.carried[number].next.index()] != 0;
    let totals = (0..body.carried.len()).filter(needs_itself).fold(0, |all, it| all | 1 << it);
    let mut written = body.stored.iter().flatten().chain(body.masked.values());
    if written.any(|value| depends[value.index()] & totals != 0) {
        return Err(RECURRENT);
    }
    let roles = body.carried.iter().enumerate().map(|(number, carried)| {
        let ty = g.ty(carried.leaf);
        if !needs_itself(&number) {
            return Ok(Role::Previous);
        } else if ty.is_float() {
            if let (Op::FAdd, &[a, b]) = (g.op(carried.next), g.inputs(carried.next)) {
                let (so_far, term) = if a == carried.leaf { (a, b) } else { (b, a) };
                let is_plain = so_far == carried.leaf && depends[term.index()] & totals == 0;
                return is_plain.then_some(Role::Ordered(term)).ok_or(ORDER_MATTERS);
            }
            let extreme = Extreme::new(g, carried.leaf, carried.next).filter(|it| {
                depends[it.term.index()] & totals == 0 && body.stored.iter().all(Values::is_empty)
            });
            return extreme.map(Role::Extreme).ok_or(ORDER_MATTERS);
        }
        let mut chain =
            Chain { g, depends: &depends, totals, leaf: carried.leaf, op: None, steps: 0 };
        let terms = chain.terms(carried.next).ok_or(RECURRENT)?;
        let op = chain.op.unwrap_or(Op::Or);
        let reduction = reduction_of(op, ty).ok_or(RECURRENT)?;
        Ok(Role::Total(Total { op, reduction, terms }))
    });
    roles.collect()
}

/// The nodes that lead from a total to its next value.
struct Chain<'a> {
    g: &'a Graph,
    depends: &'a [u32],
    /// The carried values that no term may depend on.
    totals: u32,
    leaf: NodeId,
    op: Option<Op>,
    /// Selects share their arms, so the walk is cut short before it takes exponential time.
    steps: u32,
}

impl Chain<'_> {
    /// What has been gathered into the total by the time of `n`, earliest first.
    fn terms(&mut self, n: NodeId) -> Option<Vec<Term>> {
        let g = self.g;
        let is_free = |n: NodeId| self.depends[n.index()] & self.totals == 0;
        self.steps += 1;
        let terms = match (g.op(n), g.inputs(n)) {
            _ if n == self.leaf => Vec::new(),
            _ if self.steps > 8 * MAX_TERMS as u32 => return None,
            (Op::Select, &[condition, a, b]) if is_free(condition) => {
                let (mut a, mut b) = (self.terms(a)?, self.terms(b)?);
                let shared = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
                a[shared..].iter_mut().for_each(|term| term.conditions.push((condition, true)));
                b[shared..].iter_mut().for_each(|term| term.conditions.push((condition, false)));
                a.extend(b.drain(shared..));
                a
            }
            (op, &[a, b]) => {
                let (so_far, value) = if is_free(b) || op == Op::Sub { (a, b) } else { (b, a) };
                let is_subtracted = op == Op::Sub;
                let op = if is_subtracted { Op::Add } else { op };
                if !is_free(value) || *self.op.get_or_insert(op) != op {
                    return None;
                }
                let mut terms = self.terms(so_far)?;
                terms.push(Term { value, is_subtracted, conditions: SmallVec::new() });
                terms
            }
            _ => return None,
        };
        (terms.len() <= MAX_TERMS).then_some(terms)
    }
}
