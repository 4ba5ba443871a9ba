//! Reads what [`attributes`](super::attributes) writes.

use super::tokens::{Line, Parsed};
use crate::ir::*;
use std::sync::Arc;

/// A function's line, from its parameters to its opening brace.
pub(super) fn function(
    line: &mut Line,
    symbols: &mut dyn FnMut(&str) -> SymbolId,
) -> Parsed<Function> {
    let (inputs, pointers) = line.tuple(param)?.into_iter().unzip();
    let results = if line.eat("->") { params(line)? } else { Vec::new() };
    let mut signature = Signature { params: inputs, results, ..Signature::default() };
    let mut function = Function { pointers, ..Function::new(Arc::default(), Type::I64) };
    while !line.eat("{") {
        match line.name().map_err(|_| line.expected("`{`"))? {
            "inline" => function.inline = inline(line)?,
            "cold" => function.cold = true,
            "heat" => function.heat = Some(line.enclosed(Line::ratio)?),
            "opt" => {
                use OptLevel::*;
                function.opt_level =
                    line.enclosed(|l| l.one_of(&[O0, O1, O2, O3, Size, MinSize]))?;
            }
            "word" => function.word = line.enclosed(|l| l.one_of(&[Type::I32, Type::I64]))?,
            "features" => function.features = Features(line.enclosed(Line::integer)?),
            "no_jump_tables" => function.hardening.no_jump_tables = true,
            "marks_branch_targets" => function.hardening.marks_branch_targets = true,
            "signs_return" => function.hardening.signs_return = true,
            "signs_in_leaf" => function.hardening.signs_in_leaf = true,
            "signs_with_b_key" => function.hardening.signs_with_b_key = true,
            "frame_pointer" => function.frame_pointer = FramePointer::Always,
            "non_leaf_frame_pointer" => function.frame_pointer = FramePointer::NonLeaf,
            "no_builtins" => function.no_builtins = true,
            "no_red_zone" => function.no_red_zone = true,
            "no_probes" => function.probe_stack = false,
            "no_unwind_table" => function.no_unwind_table = true,
            "deallocates" => function.deallocates = true,
            "own_section" => function.has_own_section = true,
            "align" => function.align = line.enclosed(Line::align)?,
            "personality" => function.personality = Some(symbols(&line.enclosed(Line::symbol)?)),
            word => shared(line, word, &mut signature, &mut function.effects)?,
        }
    }
    Ok(Function { signature: Arc::new(signature), ..function })
}

pub(super) fn call(line: &mut Line, arguments: &[Type]) -> Parsed<Call> {
    let mut signature = Signature::of(arguments, &[]);
    let mut call = Call::new(Arc::default(), Effects::ANY);
    while !matches!(line.peek(), "" | "->") {
        match line.name()? {
            "params" => signature.params = params(line)?,
            "results" => signature.results = params(line)?,
            "no_alias" => call.no_alias = positions(line)?,
            "read_only" => call.read_only = positions(line)?,
            "no_capture" => call.no_capture = positions(line)?,
            "ignores_address" => call.ignores_address = positions(line)?,
            "untouched" => call.untouched = positions(line)?,
            "inline" => call.inline = inline(line)?,
            "cold" => call.cold = true,
            "heat" => call.heat = Some(line.enclosed(Line::ratio)?),
            "must_tail" => call.must_tail = true,
            "returns_twice" => call.returns_twice = true,
            "heap" => {
                let kinds = [HeapCall::Malloc, HeapCall::Calloc, HeapCall::Free];
                call.heap = Some(line.enclosed(|line| line.one_of(&kinds))?);
            }
            "sole_caller" => call.sole_caller = true,
            "sole_in_module" => call.sole_in_module = true,
            "bound" => call.bound = true,
            "all_calls" => call.all_calls = line.enclosed(Line::integer)?,
            "depth" => call.depth = line.enclosed(Line::integer)?,
            word => shared(line, word, &mut signature, &mut call.effects)?,
        }
    }
    Ok(Call { signature: Arc::new(signature), ..call })
}

pub(super) fn asm(line: &mut Line) -> Parsed<InlineAsm> {
    let mut string = |word| line.expect(word).and_then(|()| line.enclosed(Line::string));
    Ok(InlineAsm {
        template: string("template")?,
        constraints: string("constraints")?,
        results: if line.eat("results") { line.tuple(Line::ty)? } else { Vec::new() },
        intel_syntax: line.eat("intel"),
        align_stack: line.eat("align_stack"),
        may_unwind: line.eat("unwind"),
        features: if line.eat("features") { line.enclosed(Line::string)? } else { String::new() },
        scope: 0,
    })
}

/// An attribute that functions and calls both have.
fn shared(line: &mut Line, word: &str, signature: &mut Signature, effects: &mut Effects) -> Parsed {
    let access = |line: &mut Line| line.one_of(&[Access::None, Access::Read, Access::Write]);
    match word {
        "convention" => {
            use Convention::*;
            signature.convention = line.enclosed(|line| {
                line.one_of(&[
                    C,
                    PreserveMost,
                    Win64,
                    Interrupt,
                    MachineInterrupt,
                    SupervisorInterrupt,
                ])
            })?;
        }
        "variadic" => signature.fixed_params = Some(line.enclosed(Line::integer)?),
        "pure" => *effects = Effects::PURE,
        "nounwind" => effects.may_unwind = false,
        "noreturn" => effects.may_return = false,
        "nodiverge" => effects.may_diverge = false,
        "nohidden" => effects.hidden = false,
        "arguments" => effects.arguments = line.enclosed(access)?,
        "other" => effects.other = line.enclosed(access)?,
        _ => return Err(line.error(format_args!("`{word}` is no attribute here"))),
    }
    Ok(())
}

fn inline(line: &mut Line) -> Parsed<Inline> {
    line.enclosed(|line| {
        line.one_of(&[Inline::Never, Inline::Default, Inline::Hint, Inline::Always])
    })
}

fn positions(line: &mut Line) -> Parsed<ArgSet> {
    let mut set = ArgSet::default();
    line.tuple(Line::integer)?.into_iter().for_each(|position| set.insert(position));
    Ok(set)
}

fn params(line: &mut Line) -> Parsed<Vec<Param>> {
    line.tuple(|line| Ok(param(line)?.0))
}

fn param(line: &mut Line) -> Parsed<(Param, PointerFacts)> {
    let (mut param, mut facts) = (Param::plain(line.ty()?), PointerFacts::default());
    while !matches!(line.peek(), "," | ")") {
        if line.eat("no_alias") {
            facts.no_alias = true;
        } else if line.eat("writable") {
            facts.writable = true;
        } else if line.eat("read_only") {
            facts.read_only = true;
        } else if line.eat("no_capture") {
            facts.no_capture = true;
        } else if line.eat("ignores_address") {
            facts.ignores_address = true;
        } else if line.eat("no_free") {
            facts.no_free = true;
        } else if line.eat("align") {
            facts.align = line.enclosed(Line::align)?;
        } else if line.eat("dereferenceable") {
            facts.dereferenceable = line.enclosed(Line::integer)?;
        } else if line.eat("array_start") {
            param.passing = Passing::ArrayStart(line.enclosed(Line::integer)?);
        } else if line.eat("pair_array_start") {
            param.passing = Passing::PairArrayStart(line.enclosed(Line::integer)?);
        } else if line.eat("wide_start") {
            param.passing = Passing::WideStart(line.enclosed(Line::integer)?);
        } else if line.eat("by_value") {
            param.passing = line.enclosed(|line| {
                let size = line.integer()?;
                line.expect(",")?;
                Ok(Passing::ByValue { size, align: line.align()? })
            })?;
        } else {
            use Passing::*;
            let passing =
                line.one_of(&[ZeroExtended, SignExtended, PairLow, PairHigh, ResultAddress]);
            param.passing = passing.map_err(|_| line.expected("an attribute, `,` or `)`"))?;
        }
    }
    Ok((param, facts))
}
