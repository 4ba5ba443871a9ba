//! The directives that the architectures share: sections, symbols, data and alignment.

use super::builder::Builder;
use super::expression::split_name;
use super::frames;
use brine_backend_common::assembly::{InstructionParser, Output, Value};
use brine_linker::{Binding, SectionKind, SymbolKind, Visibility};

/// The most bytes that one directive may add.
const MAX_FILL: usize = 1 << 12;

/// How the names start of sections that have a meaning or a type of their own.
#[rustfmt::skip]
const SPECIAL_SECTIONS: &[&str] = &[
    ".text", ".rodata", ".data", ".bss", ".tdata", ".tbss", ".note", ".init_array", ".fini",
    ".preinit_array", ".eh_frame", ".debug", ".comment", ".llvm", ".gcc", ".ARM", ".riscv",
    ".sbss",
];

pub fn run(
    directive: &str,
    operands: &[&str],
    parser: &mut dyn InstructionParser,
    builder: &mut Builder,
) -> Option<()> {
    match (directive, operands) {
        (".text", []) => builder.enter(".text", SectionKind::Code),
        (".section", _) => section(operands, builder),
        (".pushsection", _) => {
            builder.push_section();
            section(operands, builder)
        }
        (".popsection", []) => builder.pop_section(),
        (".subsection", [number]) => {
            builder.constant(number).filter(|it| (1..8192).contains(it))?;
            builder.enter_last_subsection()
        }

        (".globl" | ".global", [symbol]) => builder.bind(name(symbol)?, Binding::Global),
        (".weak", [symbol]) => builder.bind(name(symbol)?, Binding::Weak),
        (".hidden", [symbol]) => {
            builder.symbol_mut(name(symbol)?).map(|it| it.visibility = Visibility::Hidden)
        }
        (".type", [symbol, kind]) => {
            let kind = match kind.strip_prefix(['%', '@'])? {
                "function" => SymbolKind::Function,
                "object" => SymbolKind::Data,
                _ => return None,
            };
            builder.set_kind(name(symbol)?, kind)
        }
        (".size", [symbol, size]) => {
            let size = builder.constant(size)?.try_into().ok()?;
            builder.symbol_mut(name(symbol)?).map(|it| it.size = size)
        }
        (".set" | ".equ", [symbol, "."]) => builder.assign_here(name(symbol)?),
        (".set" | ".equ", [symbol, value]) => {
            let value = builder.constant(value)?;
            builder.define_constant(name(symbol)?, value)
        }

        (".byte", _) => data(1, operands, builder),
        (".2byte" | ".short", _) => data(2, operands, builder),
        (".4byte" | ".word" | ".long", _) => data(4, operands, builder),
        (".space" | ".zero", [size]) => {
            let size =
                usize::try_from(builder.constant(size)?).ok().filter(|&it| it <= MAX_FILL)?;
            (0..size).try_for_each(|_| builder.data(1, Value::constant(0)))
        }
        (".balign" | ".p2align" | ".align", [amount]) => {
            let amount = u32::try_from(builder.constant(amount)?).ok()?;
            let bytes = if directive == ".balign" { amount } else { 1u32.checked_shl(amount)? };
            let bytes = Some(bytes as usize).filter(|&it| it.is_power_of_two() && it <= MAX_FILL);
            builder.pad(bytes?, parser)
        }

        (".ltorg", []) if builder.is_thumb() => builder.flush_literals(),
        (".thumb_func", []) if builder.is_thumb() => {
            builder.expects_function = true;
            parser.directive(".thumb", &[], builder)
        }
        // These describe the function that rustc would put around the texts.
        (".fnstart" | ".cantunwind" | ".fnend", []) if builder.is_thumb() => {
            builder.is_in_host_section().then_some(())
        }
        _ => match directive.strip_prefix(".cfi_") {
            Some(rule) => frames::directive(rule, operands, parser, builder),
            None => parser.directive(directive, operands, builder),
        },
    }
}

/// An operand that is one name.
fn name(operand: &str) -> Option<&str> {
    split_name(operand).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| name)
}

fn data(size: usize, values: &[&str], builder: &mut Builder) -> Option<()> {
    values.iter().try_for_each(|text| {
        let value = builder.evaluate(text)?;
        builder.data(size, value)
    })
}

fn section(operands: &[&str], builder: &mut Builder) -> Option<()> {
    let (name, flags) = match operands {
        [only] => (name(only)?, None),
        [first, flags] | [first, flags, "%progbits" | "@progbits"] => (name(first)?, Some(*flags)),
        _ => return None,
    };
    let stated = match flags {
        None => None,
        Some("\"ax\"") => Some(SectionKind::Code),
        Some("\"a\"") => Some(SectionKind::ReadOnly),
        Some("\"aw\"") => Some(SectionKind::Data),
        Some(_) => return None,
    };
    let is_in = |family| name.strip_prefix(family).is_some_and(|it: &str| it.starts_with('.'));
    let implied = match name {
        ".text" | ".init" => Some(SectionKind::Code),
        _ if is_in(".text") => Some(SectionKind::Code),
        _ if is_in(".rodata") && !name.starts_with(".rodata.str") && !name.contains(".cst") => {
            Some(SectionKind::ReadOnly)
        }
        _ if is_in(".data") => Some(SectionKind::Data),
        _ if SPECIAL_SECTIONS.iter().any(|start| name.starts_with(start)) => return None,
        _ => builder.kind_of_section(name),
    };
    builder.enter(name, stated.or(implied).filter(|&kind| implied.is_none_or(|it| it == kind))?)
}
