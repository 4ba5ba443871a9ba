//! Argument promotion and dead argument elimination, after MimIR's Scalarize, SingleErasure and
//! EtaConv: gives a function a better signature.
//!
//! The fields that are read through a pointer parameter, such as a closure's environment, become
//! parameters, and a small result that is written through one is returned in registers. Parameters
//! that are not used go, and so do results that are always one constant or parameter.
//!
//! The body becomes an *inner* function. The symbol keeps its signature, as a wrapper that calls the
//! inner one, so it may be exported or have its address taken. Direct callers inline the wrapper,
//! where its loads and stores meet their slots and vanish.

mod plan;

pub(crate) use plan::has_fixed_signature;

use super::inline::is_often_inlined;
use crate::analysis::effects::Promises;
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::inlining::inline_calls;
use crate::rewrite::{Copier, Rewrite};
use crate::whole_program::{Argument, Callers, Narrowed};
use plan::{Fate, Field, Outcome, Plan, slot_align};
use rustc_hash::FxHashMap;

pub struct Scalarize;

impl RWPhase for Scalarize {
    const NAME: &'static str = "scalarize";
    const LOOKS_OUTWARD: bool = true;

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let symbol = context.symbol.filter(|_| context.wrapper.get().is_none())?;
        let is_recursive = || own_calls(g, symbol, &g.function.signature).next().is_some();
        if g.function.inline == Inline::Never || is_often_inlined(g) && !is_recursive() {
            return None;
        }
        let plan = Plan::new(g, context.costs(g), None)?;
        let inner_symbol = context.program.inner_symbol(symbol)?;
        let function = plan.function(&g.function);
        let wrapper = wrapper(g, &plan, &function, inner_symbol, context);
        let mut inner = inner(g, &plan, function, context);
        let recursive = own_calls(&inner, symbol, &g.function.signature);
        let recursive: FxHashMap<_, _> = recursive.map(|call| (call, &wrapper)).collect();
        if !recursive.is_empty() {
            inner = inline_calls(&inner, recursive, context);
        }
        context.wrapper.get_or_init(|| wrapper);
        Some(inner)
    }
}

/// The same for a function whose calls are all known, and will all be replaced by the wrapper. So
/// the inner function takes over the symbol.
pub(crate) fn narrowed(
    g: &Graph,
    symbol: SymbolId,
    callers: &Callers,
    context: &Context,
) -> Option<Narrowed> {
    let plan = Plan::new(g, context.costs(g), Some(callers))?;
    let function = plan.function(&g.function);
    let mut wrapper = wrapper(g, &plan, &function, symbol, context);
    for call in &mut wrapper.calls {
        Promises::declared(&function).refine(call);
        call.cold = function.cold;
    }
    Some(Narrowed { graph: inner(g, &plan, function, context), wrapper })
}

fn own_calls(g: &Graph, symbol: SymbolId, signature: &Signature) -> impl Iterator<Item = NodeId> {
    g.nodes().filter(move |&n| {
        g.op(n).as_call().map(|call| g.call(call)).is_some_and(|call| {
            call.bound && g.callee(n) == Some(symbol) && call.signature.passes_like(signature)
        })
    })
}

fn load_fields(b: &mut Builder, base: NodeId, align: Align, fields: &[Field]) -> Values {
    let loads = fields.iter().map(|field| {
        let address = b.offset(base, field.offset as i64);
        b.load(field.ty, address, align.at_offset(field.offset))
    });
    loads.collect()
}

fn store_fields(b: &mut Builder, base: NodeId, align: Align, fields: &[Field], values: &[NodeId]) {
    for (field, &value) in fields.iter().zip(values) {
        let address = b.offset(base, field.offset as i64);
        b.store(address, value, align.at_offset(field.offset));
    }
}

fn wrapper(g: &Graph, plan: &Plan, inner: &Function, symbol: SymbolId, context: &Context) -> Graph {
    let function = Function { personality: None, description: None, ..g.function.clone() };
    let mut b = Builder::in_program(function, context.program, 32);
    let mut arguments = Values::new();
    for (position, fate) in plan.params.iter().enumerate() {
        let (param, align) = (b.param(position), g.function.pointers[position].align);
        match fate {
            Fate::Kept => arguments.push(param),
            Fate::Read(fields) => arguments.extend(load_fields(&mut b, param, align, fields)),
            Fate::Dropped | Fate::Constant(_) | Fate::Written(_) => {}
        }
    }
    let call = Call {
        bound: true,
        sole_in_module: true,
        ..Call::new(inner.signature.clone(), inner.effects)
    };
    let target = b.address(Op::Address(symbol));
    let returned = b.plain_call(call, target, &arguments);
    if let Some((position, fields)) = plan.written() {
        let address = b.param(position);
        store_fields(&mut b, address, g.function.pointers[position].align, fields, &returned);
    }
    let mut returned = returned.into_iter();
    let each = plan.results.iter().zip(&g.function.signature.results);
    let results = each.map(|(&outcome, result)| match outcome {
        Outcome::Returned => returned.next().expect("one for each that is returned"),
        Outcome::Unused => b.undef(result.ty),
        Outcome::Known(n) => match g.op(n) {
            Op::Param(position) => b.param(position as usize),
            constant => b.node(constant, result.ty, &[]),
        },
    });
    let results: Values = results.collect();
    b.exit(Op::Return, &results);
    b.finish()
}

/// The old body, with a slot in place of each pointer that has gone.
fn inner(g: &Graph, plan: &Plan, function: Function, context: &Context) -> Graph {
    let mut b = Builder::in_program(function, context.program, g.node_count());
    let given: Values = (0..b.function.signature.params.len()).map(|at| b.param(at)).collect();
    let mut given = &given[..];
    let mut params = Values::new();
    let each = plan.params.iter().zip(&g.function.signature.params).zip(&g.function.pointers);
    for ((fate, param), facts) in each {
        params.push(match fate {
            Fate::Kept => *given.split_off_first().expect("one for each that is kept"),
            Fate::Constant(Argument::Number(bits)) => b.constant(param.ty, *bits),
            Fate::Constant(Argument::Address(symbol, offset)) => {
                let base = b.address(Op::Address(*symbol));
                b.offset(base, *offset)
            }
            Fate::Dropped | Fate::Constant(_) => b.undef(param.ty),
            Fate::Read(fields) | Fate::Written(fields) => {
                let size = fields.iter().map(Field::end).max().expect("it has a use");
                let align = slot_align(facts, b.word());
                let slot = b.add_slot(Slot { size, align });
                let address = b.address(Op::Slot(slot));
                if let Fate::Read(_) = fate {
                    let values = given.split_off(..fields.len()).expect("one for each field");
                    store_fields(&mut b, address, align, fields, values);
                }
                address
            }
        });
    }
    let written = plan.written().map(|(position, fields)| (params[position], fields));
    Copier::new(&mut b, g, &params, None).run(&mut Returns { plan, written });
    Graph { unsettled: true, ..b.finish() }
}

struct Returns<'p> {
    plan: &'p Plan,
    written: Option<(NodeId, &'p [Field])>,
}

impl Rewrite for Returns<'_> {
    /// Drops the hints about parameters that have gone, since what stands for those is not equal to them.
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let old = copier.old;
        let is_gone = |&input: &NodeId| match old.op(old.split_address(input).0) {
            Op::Param(position) => !matches!(self.plan.params[position as usize], Fate::Kept),
            _ => false,
        };
        if !(old.op(n).is_hint() && old.inputs(n).iter().any(is_gone)) {
            copier.copy_node(n);
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let (old, end) = (copier.old, copier.old.terminator(block));
        if old.op(end) != Op::Return {
            return copier.copy_terminator(block, self);
        }
        let results = match self.written {
            Some((slot, fields)) => load_fields(copier.b, slot, Align::BYTE, fields),
            None => {
                let all = old.inputs(end)[1..].iter().zip(&self.plan.results);
                let returned = all.filter(|it| *it.1 == Outcome::Returned);
                returned.map(|(&n, _)| copier.value(n)).collect()
            }
        };
        copier.b.exit(Op::Return, &results);
    }
}
