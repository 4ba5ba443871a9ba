//! Decides what becomes of each parameter and result.

use crate::Costs;
use crate::ir::*;
use crate::whole_program::{Argument, Callers};
use std::sync::Arc;

const MAX_FIELDS: usize = 3;

pub struct Plan {
    pub params: Vec<Fate>,
    pub results: Vec<Outcome>,
}

/// What becomes of a result.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Returned,
    /// It is always this constant or parameter.
    Known(NodeId),
    /// No call takes it.
    Unused,
}

pub enum Fate {
    Kept,
    Dropped,
    /// Every call passes this.
    Constant(Argument),
    /// The fields are passed in its place.
    Read(Vec<Field>),
    /// The address of the result, whose fields are returned.
    Written(Vec<Field>),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u64,
    pub ty: Type,
}

impl Field {
    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.ty.bytes())
    }
}

#[derive(Clone, Default)]
struct Uses {
    /// It is used other than as the base of an access at a constant offset.
    is_whole: bool,
    is_written: bool,
    /// Start and end, with the type unless it is a copy.
    accesses: Vec<(u64, u64, Option<Type>)>,
}

impl Plan {
    /// `None` if the signature is as good as it can be, or is not ours to change.
    /// `callers` is given if all the calls are known.
    pub fn new(g: &Graph, costs: Costs, callers: Option<&Callers>) -> Option<Plan> {
        let signature = &g.function.signature;
        if has_fixed_signature(g) {
            return None;
        }
        let [max_params, max_results] =
            [costs.argument_registers, costs.result_registers].map(usize::from);
        let results = outcomes(g, callers)?;
        let uses = find_uses(g, &results);
        let is_used = |uses: &Uses| uses.is_whole || !uses.accesses.is_empty();
        let mut count = uses.iter().filter(|uses| is_used(uses)).count();
        let each = uses.iter().zip(&signature.params).zip(&g.function.pointers);
        let fates = each.enumerate().map(|(position, ((uses, param), facts))| {
            let argument = callers.map_or(Argument::Varies, |it| it.arguments[position]);
            // Only these promises allow its bytes to be read earlier, or written later.
            let fields = (facts.no_alias && !uses.is_whole)
                .then(|| fields(uses, facts.dereferenceable.into(), g.function.word));
            match (fields.flatten(), param.passing) {
                _ if !is_used(uses) => Fate::Dropped,
                _ if argument != Argument::Varies => {
                    count -= 1;
                    Fate::Constant(argument)
                }
                (Some(fields), Passing::ResultAddress)
                    if signature.results.is_empty() && fields.len() <= max_results =>
                {
                    count -= 1;
                    Fate::Written(fields)
                }
                (Some(fields), Passing::Plain)
                    if !uses.is_written && count + fields.len() <= count.max(max_params) + 1 =>
                {
                    count += fields.len() - 1;
                    Fate::Read(fields)
                }
                _ => Fate::Kept,
            }
        });
        let plan = Plan { params: fates.collect(), results };
        let changes = plan.params.iter().any(|fate| !matches!(fate, Fate::Kept));
        (changes || plan.results.iter().any(|&it| it != Outcome::Returned)).then_some(plan)
    }

    /// The position of the result's address, if its fields are returned.
    pub fn written(&self) -> Option<(usize, &[Field])> {
        self.params.iter().enumerate().find_map(|(position, fate)| match fate {
            Fate::Written(fields) => Some((position, &fields[..])),
            _ => None,
        })
    }

    /// The inner function's interface.
    pub fn function(&self, outer: &Function) -> Function {
        // Part of a pair or of an array may have gone.
        let unpaired = |param: &Param| match param.passing {
            Passing::PairLow
            | Passing::PairHigh
            | Passing::ArrayStart(_)
            | Passing::PairArrayStart(_)
            | Passing::WideStart(_) => Param::plain(param.ty),
            _ => *param,
        };
        let plain = |field: &Field| Param::plain(field.ty);
        let (mut signature, mut pointers) = (Signature::default(), Vec::new());
        let each = self.params.iter().zip(&outer.signature.params).zip(&outer.pointers);
        for ((fate, param), facts) in each {
            match fate {
                Fate::Kept => {
                    signature.params.push(unpaired(param));
                    pointers.push(*facts);
                }
                Fate::Dropped | Fate::Constant(_) => {}
                Fate::Read(fields) => signature.params.extend(fields.iter().map(plain)),
                Fate::Written(fields) => signature.results.extend(fields.iter().map(plain)),
            }
            pointers.resize(signature.params.len(), PointerFacts::default());
        }
        let results = outer.signature.results.iter().zip(&self.results);
        let returned = results.filter(|it| *it.1 == Outcome::Returned);
        signature.results.extend(returned.map(|it| unpaired(it.0)));
        // What was reached through a loaded pointer may now be reached through an argument.
        let arguments = outer.effects.arguments.max(outer.effects.other);
        // And what was reached through an argument may now be reached by a constant address.
        let has_constants = self.params.iter().any(|fate| matches!(fate, Fate::Constant(_)));
        let other = if has_constants { arguments } else { outer.effects.other };
        let effects = Effects { arguments, other, ..outer.effects };
        Function { signature: Arc::new(signature), pointers, effects, ..outer.clone() }
    }
}

/// Whether the function's signature is not ours to change, whoever calls it.
pub fn has_fixed_signature(g: &Graph) -> bool {
    let signature = &g.function.signature;
    signature.convention != Convention::C
        || signature.fixed_params.is_some()
        || g.has_call(|call| call.must_tail)
        || signature.params.iter().any(|it| matches!(it.passing, Passing::ByValue { .. }))
}

/// The alignment of the slot that stands for a pointer parameter in the inner function.
pub fn slot_align(facts: &PointerFacts, word: Type) -> Align {
    facts.align.max(Align::new(word.bytes().into()))
}

/// `None` if the function never returns, unless all its calls are known.
fn outcomes(g: &Graph, callers: Option<&Callers>) -> Option<Vec<Outcome>> {
    let Some(known) = known_results(g) else {
        return callers.map(|it| vec![Outcome::Unused; it.take_results.len()]);
    };
    let outcome = |(position, known): (usize, Option<NodeId>)| match callers {
        Some(callers) if !callers.take_results[position] => Outcome::Unused,
        _ => known.map_or(Outcome::Returned, Outcome::Known),
    };
    Some(known.into_iter().enumerate().map(outcome).collect())
}

/// For each result, the constant or parameter that it always is. `None` if the function never returns.
fn known_results(g: &Graph) -> Option<Vec<Option<NodeId>>> {
    let ends = g.blocks().map(|block| g.terminator(block));
    let mut returns = ends.filter(|&end| g.op(end) == Op::Return).map(|end| &g.inputs(end)[1..]);
    let crosses = |n: &NodeId| matches!(g.op(*n), Op::Const(_) | Op::Address(_) | Op::Param(_));
    let mut known: Vec<_> = returns.next()?.iter().map(|&n| Some(n).filter(crosses)).collect();
    for (position, &other) in returns.flat_map(|values| values.iter().enumerate()) {
        known[position].take_if(|first| *first != other);
    }
    Some(known)
}

fn find_uses(g: &Graph, results: &[Outcome]) -> Vec<Uses> {
    let mut all = vec![Uses::default(); g.function.signature.params.len()];
    for n in g.nodes().filter(|&n| !g.op(n).is_hint()) {
        let inputs = g.inputs(n);
        for (position, &input) in inputs.iter().enumerate() {
            let (base, offset) = g.split_address(input);
            let Op::Param(param) = g.op(base) else { continue };
            let value = |ty: Type| Some((u64::from(ty.bytes()), Some(ty)));
            let (access, writes) = match (g.op(n), position) {
                (Op::Offset, 0) if input == base && g.as_const(inputs[1]).is_some() => continue,
                (Op::Return, _) if results[position - 1] != Outcome::Returned => continue,
                (Op::Load(_), 1) => (value(g.ty(n)), false),
                (Op::Store(_), 1) => (value(g.ty(inputs[2])), true),
                (Op::Copy(_), 1 | 2) | (Op::Fill(_), 1) => {
                    (g.as_const(inputs[3]).map(|size| (size, None)), position == 1)
                }
                _ => (None, false),
            };
            // The slot that stands for the parameter must be as aligned as each access says.
            let facts = &g.function.pointers[param as usize];
            let offered = slot_align(facts, g.function.word).at_offset(offset as u64);
            let access = access.filter(|_| matches!(g.op(n), Op::Load(align) | Op::Store(align) | Op::Copy(align) | Op::Fill(align) if align <= offered));
            let uses = &mut all[param as usize];
            match access.zip(u64::try_from(offset).ok()) {
                Some(((size, ty), at)) => uses.accesses.push((at, at.saturating_add(size), ty)),
                None => uses.is_whole = true,
            }
            uses.is_written |= writes;
        }
    }
    all
}

/// Covers the accesses with a scalar for each word that they touch, within `size` bytes.
fn fields(uses: &Uses, size: u64, word: Type) -> Option<Vec<Field>> {
    let width = u64::from(word.bytes());
    let mut words = Vec::new();
    for &(start, end, ty) in &uses.accesses {
        let is_wide = ty.is_some_and(|ty| ty.is_vector() || ty.bits() > word.bits());
        if is_wide || end > size || end - start > MAX_FIELDS as u64 * width {
            return None;
        }
        for number in start / width..end.div_ceil(width) {
            words.push((number, start.max(number * width), end.min((number + 1) * width), ty));
        }
    }
    words.sort_unstable_by_key(|access| access.0);
    let fields = words.chunk_by(|a, b| a.0 == b.0).map(|accesses| {
        let offset = accesses.iter().map(|access| access.1).min()?;
        let bytes = (accesses.iter().map(|access| access.2).max()? - offset).next_power_of_two();
        let mut types = accesses.iter().filter_map(|access| access.3);
        let float = types.find(|ty| ty.is_float() && u64::from(ty.bytes()) == bytes);
        let field = Field { offset, ty: float.or(Type::int(8 * bytes as u32))? };
        (field.end() <= size.min((accesses[0].0 + 1) * width)).then_some(field)
    });
    fields.collect::<Option<Vec<_>>>().filter(|fields| fields.len() <= MAX_FIELDS)
}
