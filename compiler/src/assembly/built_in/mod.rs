//! An assembler for the text that nearly all firmware has: the start-up code of Cortex-M and RV32, and
//! `asm!` of a few plain instructions. Starting rustc for those takes a third of such a link's time.
//!
//! It has no macros, conditions or included files, and reports no errors. It *declines* a source that
//! has anything which it does not know, and rustc then assembles that source. What it accepts, it
//! turns into the sections, symbols and relocations that LLVM would make; `tests.rs` holds it to that.
//!
//! A pass reads the statements in order, gives each jump its shortest form, and at the end fills in
//! the distances. If some jumps do not reach their targets, the next pass gives those their long forms.
//!
//! | File | Job |
//! |---|---|
//! | `mod.rs` | Splits statements, and runs the passes |
//! | `directives.rs`, `expression.rs` | The language that the architectures share |
//! | `builder.rs`, `frames.rs` | The object, and its unwind records |
//! | `parse.rs` of a back end | Instructions |

mod builder;
mod directives;
mod expression;
mod frames;
#[cfg(test)]
mod tests;

use super::text::statements;
use crate::services::AssemblyText;
use brine_backend_common::assembly::InstructionParser;
use brine_linker::Object;
use brine_platform::{Architecture, Cpu, Platform, System};
use builder::Builder;
use expression::split_name;
use rustc_hash::FxHashSet;

/// Jumps that grow may put others out of reach. Text in which that goes on for long is declined.
const MAX_PASSES: usize = 4;

/// Returns what rustc's object file would be read as, or `None` if it declines.
pub fn assemble(texts: &[AssemblyText], platform: Platform, cpu: Cpu) -> Option<Object<'static>> {
    parser(platform, cpu)?;
    let texts = texts.iter().map(|text| Some(statements(&joined(text)?, platform)));
    let texts: Vec<_> = texts.collect::<Option<_>>()?;
    let mut far = FxHashSet::default();
    for _ in 0..MAX_PASSES {
        let mut builder = Builder::new(platform, &far);
        for text in &texts {
            let parser = &mut *parser(platform, cpu)?;
            text.iter().try_for_each(|it| statement(it.trim(), parser, &mut builder))?;
        }
        match builder.finish()? {
            Ok(object) => return Some(object),
            Err(unreached) if unreached.iter().any(|it| far.contains(it)) => return None,
            Err(unreached) => far.extend(unreached),
        }
    }
    None
}

fn parser(platform: Platform, cpu: Cpu) -> Option<Box<dyn InstructionParser>> {
    match platform.system {
        System::BareMetal => {}
        System::Linux(_) | System::MacOs => return None,
    }
    match platform.architecture {
        Architecture::Arm => {
            Some(Box::new(brine_backend_arm::Parser::new(platform.arm_profile?, cpu)?))
        }
        Architecture::RiscV32 => Some(Box::new(brine_backend_riscv::Parser::new(cpu)?)),
        Architecture::X86_64 | Architecture::AArch64 | Architecture::RiscV64 => None,
    }
}

/// The text with the names of its symbols in it, if each is read as one name.
fn joined(AssemblyText { pieces, symbols, .. }: &AssemblyText) -> Option<String> {
    let mut text = pieces[0].clone();
    for (symbol, piece) in symbols.iter().zip(&pieces[1..]) {
        split_name(symbol).filter(|(name, _)| name == symbol)?;
        text.extend([symbol, piece].map(String::as_str));
    }
    Some(text)
}

fn statement(
    mut text: &str,
    parser: &mut dyn InstructionParser,
    builder: &mut Builder,
) -> Option<()> {
    builder.statement += 1;
    while let Some((name, rest)) = split_name(text)
        && let Some(rest) = rest.strip_prefix(':')
    {
        builder.define_label(name)?;
        text = rest.trim_start();
    }
    if text.is_empty() {
        return Some(());
    }
    let (first, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    let operands = operands(rest.trim_start())?;
    match first.starts_with('.') {
        true => directives::run(first, &operands, parser, builder),
        false => parser.instruction(&first.to_ascii_lowercase(), &operands, builder),
    }
}

/// Splits at the commas outside brackets and quotes.
fn operands(text: &str) -> Option<Vec<&str>> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_separator = |c| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' if !is_quoted => depth += 1,
            ')' | ']' | '}' if !is_quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !is_quoted
    };
    let operands = Vec::from_iter(text.split(is_separator).map(str::trim));
    match text {
        "" => Some(Vec::new()),
        _ => (text.is_ascii() && !operands.contains(&"")).then_some(operands),
    }
}
