//! Decides whether a loop can be vectorised, and how.

use crate::analysis::alias::{Object, object_of};
use crate::analysis::induction::{Induction, Test};
use crate::analysis::loops::Loop;
use crate::ir::*;
use rustc_hash::FxHashSet;

const MAX_NODES: usize = 96;
const MAX_OVERLAP_CHECKS: usize = 8;
const NO_INSTRUCTION: &str = "an operation has no cheap vector form";

pub struct Plan {
    pub header: BlockId,
    pub tests: Vec<Test>,
    /// For each of the header's phis, the one for memory apart.
    pub roles: Vec<(NodeId, Role)>,
    /// The loads and stores that matter, in order.
    pub accesses: Vec<Access>,
    /// Pairs of `accesses` that may or may not overlap.
    pub checks: Vec<(usize, usize)>,
    pub method: Method,
}

#[derive(Clone, Copy)]
pub enum Role {
    Counter(i64),
    /// Only gathers values with this operator, so that each lane may gather its own.
    Total(Op, Reduction),
}

#[derive(Clone, Copy)]
pub struct Access {
    pub node: NodeId,
    pub address: NodeId,
    pub ty: Type,
    /// It moves on by its own size. Otherwise it is a load from a fixed address.
    pub advances: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The loop only counts.
    Skip,
    Fill,
    Copy,
    Lanes(u16),
}

impl Plan {
    /// Fails with the reason.
    pub fn new(it: &Loop, vector_bytes: u32) -> Result<Plan, &'static str> {
        let Loop { g, header, blocks, .. } = *it;
        let induction = it.induction();
        let pinned = || blocks.iter().flat_map(|&block| g.body(block)).copied();
        let (&latch, testing) = blocks.split_last().expect("it has a header");
        if it.has_calls() {
            return Err("it calls a function");
        } else if pinned().count() > MAX_NODES {
            return Err("it is too big");
        }
        let tests = testing.iter().map(|&block| induction.test(block).filter(Test::approaches));
        let tests = tests.collect::<Option<Vec<Test>>>().filter(|tests| !tests.is_empty());
        let tests = tests
            .filter(|_| g.successors(latch) == [header])
            .ok_or("it branches on something other than a counter")?;
        // A loop that ends sooner would never fill a vector.
        if tests.iter().any(|test| induction.constant_passes(test, 8).is_some()) {
            return Err("it has too few iterations");
        }

        let mut body =
            Body { g, induction, needed: FxHashSet::default(), sizes: (u32::MAX, 0), work: 0 };
        let mut roles = Vec::new();
        for phi in it.variables() {
            let role = induction.step(phi).map(Role::Counter).or_else(|| body.total(phi));
            roles.push((phi, role.ok_or("an iteration needs a result of the one before")?));
        }
        for n in pinned() {
            match g.op(n) {
                Op::Store(_) => body.need(g.input(n, 2)).ok_or(NO_INSTRUCTION)?,
                op if op.is_hint() || matches!(op, Op::Load(_)) => {}
                _ => return Err(NO_INSTRUCTION),
            }
        }
        let mut accesses = Vec::new();
        for node in pinned().filter(|n| g.ty(*n) == Type::MEMORY || body.needed.contains(n)) {
            let is_store = g.ty(node) == Type::MEMORY;
            let (address, ty) =
                (g.input(node, 1), g.ty(if is_store { g.input(node, 2) } else { node }));
            let step = induction.step(address);
            let advances = step == Some(ty.bytes().into());
            if !advances && (is_store || step != Some(0)) {
                return Err("its accesses are not contiguous");
            }
            accesses.push(Access { node, address, ty, advances });
        }

        let has_totals = roles.iter().any(|role| matches!(role.1, Role::Total(..)));
        // A fill or a copy may become a call of the C library.
        let may_be_bulk = !has_totals && !g.function.no_builtins;
        let method = match accesses[..] {
            [] if !has_totals => Method::Skip,
            [store]
                if may_be_bulk && is_one_byte_repeated(g, induction, g.input(store.node, 2)) =>
            {
                Method::Fill
            }
            [load, store]
                if may_be_bulk
                    && load.advances
                    && g.inputs(store.node).get(2) == Some(&load.node) =>
            {
                Method::Copy
            }
            _ => Method::Lanes(body.lanes(vector_bytes).ok_or("too few values fit a vector")?),
        };
        let checks =
            overlap_checks(g, header, &accesses).ok_or("too many of its arrays may overlap")?;
        Ok(Plan { header, tests, roles, accesses, checks, method })
    }
}

fn is_one_byte_repeated(g: &Graph, induction: Induction, value: NodeId) -> bool {
    let ty = g.ty(value);
    ty == Type::I8 && induction.is_invariant(value)
        || g.as_const(value).is_some_and(|bits| bits == (bits & 0xff) * (ty.mask() / 0xff))
}

fn overlap_checks(g: &Graph, header: BlockId, accesses: &[Access]) -> Option<Vec<(usize, usize)>> {
    let object = |access: &Access| {
        let mut root = access.address;
        while g.op(root) == Op::Offset && g.block(root) >= header {
            root = g.input(root, 0);
        }
        // A pointer that is only stepped by Offsets stays in its first object.
        match g.op(root) {
            Op::Phi if g.block(root) == header && g.op(g.input(root, 1)) == Op::Offset => {
                object_of(g, g.input(root, 0))
            }
            _ if g.block(root) >= header => Object::Any,
            _ => object_of(g, root),
        }
    };
    let writes = |access: &Access| g.ty(access.node) == Type::MEMORY;
    let mut checks = Vec::new();
    for (second, b) in accesses.iter().enumerate() {
        for (first, a) in accesses[..second].iter().enumerate() {
            // A load that names a state from before the loop reads nothing that the loop has written.
            let reads_old_bytes = !writes(a) && g.block(g.input(a.node, 0)) < header;
            let in_step = a.address == b.address && a.ty.bytes() == b.ty.bytes();
            if (writes(a) || writes(b))
                && !reads_old_bytes
                && !in_step
                && g.escapes().objects_may_overlap(g, object(a), object(b))
            {
                checks.push((first, second));
            }
        }
    }
    (checks.len() <= MAX_OVERLAP_CHECKS).then_some(checks)
}

/// The values that need a lane for each iteration.
struct Body<'g> {
    g: &'g Graph,
    induction: Induction<'g>,
    needed: FxHashSet<NodeId>,
    /// The least and the greatest size of a lane, in bytes.
    sizes: (u32, u32),
    work: usize,
}

impl Body<'_> {
    /// Matches `phi op x op y ...` as the phi's next value, where `x` and `y` do not depend on it.
    fn total(&mut self, phi: NodeId) -> Option<Role> {
        let g = self.g;
        let op = g.op(g.input(phi, 1));
        let reduction = match op {
            Op::Add => Reduction::Add,
            Op::And => Reduction::And,
            Op::Or => Reduction::Or,
            Op::Xor => Reduction::Xor,
            Op::UMin => Reduction::UMin,
            Op::UMax => Reduction::UMax,
            Op::SMin => Reduction::SMin,
            Op::SMax => Reduction::SMax,
            _ => return None,
        };
        let mut terms = vec![g.input(phi, 1)];
        let mut phi_terms = 0;
        while let Some(term) = terms.pop() {
            if term == phi {
                phi_terms += 1;
            } else if g.op(term) == op && !self.induction.is_invariant(term) {
                self.add_operator(term)?;
                terms.extend(g.inputs(term));
            } else {
                self.need(term)?;
            }
        }
        (phi_terms == 1 && g.ty(phi) != Type::I1).then_some(Role::Total(op, reduction))
    }

    fn need(&mut self, root: NodeId) -> Option<()> {
        let g = self.g;
        let mut pending = vec![root];
        while let Some(n) = pending.pop() {
            if !self.needed.insert(n) {
                continue;
            }
            self.add_type(g.ty(n))?;
            if !self.induction.is_invariant(n)
                && !matches!(g.op(n), Op::Load(_))
                && self.induction.step(n).is_none()
            {
                self.add_operator(n)?;
                pending.extend(g.inputs(n));
            }
        }
        Some(())
    }

    fn add_type(&mut self, ty: Type) -> Option<()> {
        if ty != Type::I1 {
            self.sizes = (self.sizes.0.min(ty.bytes()), self.sizes.1.max(ty.bytes()));
        }
        let fits_lane = ty.bits() <= self.g.function.word.bits();
        (ty.is_int() || ty == Type::F32 || ty == Type::F64 && fits_lane).then_some(())
    }

    /// Accepts the operators that the plainest vector units do well.
    fn add_operator(&mut self, n: NodeId) -> Option<()> {
        let g = self.g;
        self.work += 1;
        self.add_type(g.ty(n))?;
        let from = g.ty(*g.inputs(n).first()?);
        let is_narrow = from.bits() < 64;
        let is_cheap = match g.op(n) {
            Op::Add
            | Op::Sub
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Select
            | Op::ZExt
            | Op::SExt
            | Op::Bitcast => true,
            Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::FNeg
            | Op::FAbs
            | Op::Sqrt
            | Op::FCmp(_) => true,
            Op::Trunc => g.ty(n) != Type::I1,
            Op::Mul | Op::Cmp(_) | Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Abs => is_narrow,
            Op::Shl | Op::LShr | Op::RotateLeft => g.as_const(g.input(n, 1)).is_some(),
            Op::AShr => is_narrow && g.as_const(g.input(n, 1)).is_some(),
            Op::SignedToFloat => from == Type::I32,
            _ => false,
        };
        (is_cheap && self.work <= MAX_NODES).then_some(())
    }

    /// Fills two registers with the widest values, or one with the narrowest if that takes no more than four.
    fn lanes(&self, vector_bytes: u32) -> Option<u16> {
        let (narrowest, widest) = self.sizes;
        let registers = if self.work > 16 { 1 } else { 2 };
        let lanes = (registers * vector_bytes)
            .checked_div(widest)?
            .max((vector_bytes / narrowest).min(4 * vector_bytes / widest));
        // Two lanes do not pay for more than the simplest work.
        (lanes >= 4).then_some(lanes as u16)
    }
}
