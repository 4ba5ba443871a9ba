//! The arguments that every call of a private function agrees on: constant propagation from callers
//! to callees.
//!
//! The module's summary names all of a function's callers, reachable or not, so the answer is the same
//! in every program. Only numbers and the addresses of globals cross a call, since nothing else is
//! available on both sides. The parameter is then unused, and `scalarize` drops it.
//!
//! Naming a variable is not the same as being handed a pointer to it. A function on the way may have
//! promised that only its parameter leads to the variable (`noalias`), or that it touches nothing but
//! what its parameters lead to (`memory(argmem: ..)`). Such a promise stops the address of anything
//! that can be written.

use crate::Module;
use crate::body::{self, BlockId, Op};
use crate::error::Result;
use crate::module::attributes::{Access, Flag};
use crate::module::constants::{Constant, ValueId};
use crate::module::evaluate::Evaluator;
use crate::module::summary::Summary;

/// A smaller function is likely to be inlined, which tells it its arguments for nothing.
const MIN_INSTRUCTIONS: u32 = 64;
/// How many callers up a parameter is followed that is only handed on.
const MAX_DEPTH: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Argument {
    Number(i64),
    Global(usize),
    /// The caller's own, by position.
    Parameter(usize),
    Varying,
}

/// A function's calls of the functions whose callers are all known, by callee.
pub type Calls = Vec<(usize, Box<[Argument]>)>;

/// What a parameter always is. Never a [`Argument::Parameter`].
pub fn agreed(module: &Module, function: usize, position: usize) -> Result<Argument> {
    match module.summary()? {
        Some(summary) if summary.instruction_count(function) >= MIN_INSTRUCTIONS => {
            follow(module, summary, (function, position), MAX_DEPTH)
        }
        _ => Ok(Argument::Varying),
    }
}

fn follow(
    module: &Module,
    summary: &Summary,
    (function, position): (usize, usize),
    depth: u32,
) -> Result<Argument> {
    let mut agreed = None;
    for caller in summary.callers(function).into_iter().flatten().map(|&it| it as usize) {
        let calls =
            module.callees[caller].calls.get_or_init(|| read_calls(module, summary, caller));
        let calls = calls.as_ref().map_err(Clone::clone)?;
        let first = calls.partition_point(|call| call.0 < function);
        for (_, arguments) in calls[first..].iter().take_while(|call| call.0 == function) {
            let argument = match arguments.get(position).copied().unwrap_or(Argument::Varying) {
                Argument::Parameter(own) if (caller, own) == (function, position) => continue,
                Argument::Parameter(own) if depth > 0 => {
                    follow(module, summary, (caller, own), depth - 1)?
                }
                Argument::Parameter(_) => Argument::Varying,
                argument => argument,
            };
            if argument == Argument::Varying || *agreed.get_or_insert(argument) != argument {
                return Ok(Argument::Varying);
            }
        }
    }
    Ok(match agreed {
        Some(Argument::Global(global))
            if !module.globals()[global].is_constant && is_confined(module, function, position) =>
        {
            Argument::Varying
        }
        agreed => agreed.unwrap_or(Argument::Varying),
    })
}

/// Whether a function promises to reach memory through this parameter rather than in other ways.
fn is_confined(module: &Module, function: usize, position: usize) -> bool {
    let (attributes, list) = (&module.attributes, module.globals()[function].attributes);
    attributes.parameter(list, position).has(Flag::NoAlias)
        || attributes.function(list).memory.is_some_and(|memory| {
            let Access { reads, writes } = memory.arguments;
            (reads && !memory.other.reads) || (writes && !memory.other.writes)
        })
}

fn read_calls(module: &Module, summary: &Summary, caller: usize) -> Result<Calls> {
    let globals = module.globals();
    let Some(block) = globals[caller].body else { return Ok(Calls::new()) };
    let body = body::decode(module, block, module.types.function(globals[caller].ty)?, false)?;
    let constants = Evaluator::with_local(module, &body.constants, body.first_constant);
    let attributes = globals[caller].attributes;
    let is_copied = |position| module.attributes.parameter(attributes, position).by_value.is_some();
    let argument = |&value: &ValueId| match constants.get(value) {
        Some((_, Constant::Integer(number))) => Argument::Number(number),
        Some((_, Constant::Zero)) => Argument::Number(0),
        Some((_, Constant::Global(index))) => Argument::Global(index),
        _ if (body.first_value.0..body.first_constant.0).contains(&value.0) => {
            let position = (value.0 - body.first_value.0) as usize;
            if is_copied(position) { Argument::Varying } else { Argument::Parameter(position) }
        }
        _ => Argument::Varying,
    };
    let mut calls = Calls::new();
    for instruction in (0..body.blocks.len() as u32).flat_map(|at| body.instructions(BlockId(at))) {
        if let Op::Call(call) | Op::Invoke(call) = instruction.op
            && let Some((_, Constant::Global(callee))) = constants.get(call.callee)
            && summary.callers(callee).is_some()
        {
            let fits = call.function_type == globals[callee].ty;
            let arguments = body.values(call.arguments).iter().filter(|_| fits).map(argument);
            calls.push((callee, arguments.collect()));
        }
    }
    calls.sort_by_key(|call| call.0);
    Ok(calls)
}
