//! Turns a function's calls of itself, with nothing left to do after them, into a loop.
//!
//! One associative and commutative operator may follow the call, as in `n * factorial(n - 1)`. Its
//! other operands are then gathered on the way down, and applied at each return.

use crate::analysis::frame_access::FrameAccess;
use crate::analysis::tail_calls::{as_result_of, final_call, precedes, returned_after};
use crate::builder::{Builder, Label};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite};

pub struct TailRecursion;

impl RWPhase for TailRecursion {
    const NAME: &'static str = "tail-recursion";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let own = context.own_symbol()?;
        let calls = g.blocks().filter_map(|block| final_call(g, block));
        let calls = calls.filter(|&call| g.callee(call) == Some(own));
        let mut sites: Vec<Site> = calls.filter_map(|call| Site::new(g, call)).collect();
        let op = sites.iter().find_map(|site| site.gathers).map(|(op, _)| op);
        sites.retain(|site| site.gathers.is_none_or(|gathers| Some(gathers.0) == op));
        sites.first()?;
        // Nothing can be gathered after a guaranteed tail call, and a second return needs its frame.
        if g.has_call(|call| call.returns_twice || call.must_tail && op.is_some()) {
            return None;
        }
        // Every level will use the same slots, so none may be able to see another's, or its address.
        let frame = FrameAccess::new(g);
        sites.retain(|site| {
            let needs_frame = frame.is_open_to(site.call)
                || site.gathers.is_some_and(|(_, operand)| frame.depends_on_slot(operand));
            if needs_frame {
                let why = format_args!("recursion not made a loop: a local's address is in use");
                context.remark(g, site.call, false, why);
            }
            !needs_frame
        });
        sites.first()?;
        for site in &sites {
            context.remark(g, site.call, true, format_args!("recursion made a loop"));
        }

        let mut b = Builder::in_program(g.function.clone(), context.program, g.node_count());
        let signature = &g.function.signature;
        let mut initial: Values = (0..signature.params.len()).map(|at| b.param(at)).collect();
        if let Some(op) = op {
            let neutral = if op == Op::And { u64::MAX } else { u64::from(op == Op::Mul) };
            initial.push(b.constant(signature.results[0].ty, neutral));
        }
        let top = b.label();
        b.jump(top, &initial);
        let params = b.enter_loop(top).expect("just jumped to");
        let total = op.map(|op| (op, params[signature.params.len()]));
        Copier::new(&mut b, g, &params, None).run(&mut Looper { sites, top, total });
        Some(Graph { unsettled: true, ..b.finish() })
    }
}

struct Site {
    call: NodeId,
    /// The operator that is applied to the result, with its other operand.
    gathers: Option<(Op, NodeId)>,
}

impl Site {
    fn new(g: &Graph, call: NodeId) -> Option<Site> {
        let signature = &g.function.signature;
        let is_plain = |param: &Param| !matches!(param.passing, Passing::ByValue { .. });
        if !g.call(g.op(call).as_call()?).signature.passes_like(signature)
            || !signature.params.iter().all(is_plain)
        {
            return None;
        }
        let returned = returned_after(g, g.block(call))?;
        if returned.iter().zip(0..).all(|(&n, position)| as_result_of(g, n, call) == Some(position))
        {
            return Some(Site { call, gathers: None });
        }
        let &[only] = &returned[..] else { return None };
        let op @ (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor) = g.op(only) else { return None };
        let (a, b) = g.operands(only);
        let (_, other) = [(a, b), (b, a)].into_iter().find(|&(result, other)| {
            as_result_of(g, result, call).is_some() && precedes(g, other, call)
        })?;
        Some(Site { call, gathers: Some((op, other)) })
    }
}

struct Looper {
    sites: Vec<Site>,
    top: Label,
    /// The operator that gathers, and what it has gathered so far.
    total: Option<(Op, NodeId)>,
}

impl Rewrite for Looper {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let Some(site) = self.sites.iter().find(|site| site.call == n) else {
            return copier.copy_node(n);
        };
        let mut arguments = copier.values(copier.old.arguments(n));
        arguments.extend(self.total.map(|(op, total)| match site.gathers {
            None => total,
            Some((_, operand)) => {
                let operand = copier.value(operand);
                copier.b.binary(op, total, operand)
            }
        }));
        copier.b.jump(self.top, &arguments);
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let end = copier.old.terminator(block);
        let (Op::Return, Some((op, total))) = (copier.old.op(end), self.total) else {
            return copier.copy_terminator(block, self);
        };
        let last = copier.value(copier.old.input(end, 1));
        let result = copier.b.binary(op, total, last);
        copier.b.exit(Op::Return, &[result]);
    }
}
