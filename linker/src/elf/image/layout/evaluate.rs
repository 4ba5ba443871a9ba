//! Computes a script's expressions, from the addresses as they stand.

use super::addresses::Pass;
use crate::Result;
use crate::input::SymbolPlace;
use crate::script::Location;
use crate::script::expression::{Expression, SectionProperty};
use object::elf::SHN_ABS;
use std::cell::RefCell;

impl<'a> Pass<'_, 'a> {
    /// Fails at once on an unknown name, which no later pass could mend.
    pub fn evaluate(&mut self, expression: &Expression<'a>, at: &Location) -> Result<u64> {
        let graph = self.graph;
        Ok(match expression {
            Expression::Number(number) => *number,
            Expression::Dot => self.dot,
            Expression::Symbol(name) => self.symbol(name, at)?,
            Expression::Defined(name, assignments) => {
                graph.script_symbols.is_defined(name, *assignments).into()
            }
            Expression::Section(property, name) => self.section_property(*property, name, at)?,
            Expression::Origin(name) => self.layout.memories[graph.script.memory(name, at)?].origin,
            Expression::Length(name) => self.layout.memories[graph.script.memory(name, at)?].length,
            Expression::HeadersSize => self.layout.headers_size(),
            Expression::LargestPage | Expression::CommonPage if graph.options.layout.is_unpaged => {
                1
            }
            Expression::LargestPage => graph.options.page_size(),
            Expression::CommonPage => graph.options.common_page_size(),
            Expression::Unary(operator, operand) => operator.apply(self.evaluate(operand, at)?),
            Expression::Binary(operator, operands) => {
                let left = self.evaluate(&operands[0], at)?;
                if let Some(value) = operator.decided_by(left) {
                    return Ok(value);
                }
                operator.apply(left, self.evaluate(&operands[1], at)?).unwrap_or_else(|| {
                    self.fail(at.error("division by zero").help("check the divisor"));
                    0
                })
            }
            Expression::Choice(parts) => {
                let chosen = if self.evaluate(&parts[0], at)? != 0 { 1 } else { 2 };
                self.evaluate(&parts[chosen], at)?
            }
            Expression::Assert(condition, message) => {
                if self.evaluate(condition, at)? == 0 {
                    let message = String::from_utf8_lossy(message);
                    self.fail(at.error(format!("assertion failed: {}", message.trim())));
                }
                self.dot
            }
        })
    }

    /// Whether an expression that has been evaluated gave an address, rather than a plain number.
    pub fn gives_address(&mut self, expression: &Expression<'a>, at: &Location) -> bool {
        let (graph, pass) = (self.graph, RefCell::new(self));
        let symbol_moves = |name: &str| {
            graph.symbol_moves(name).or_else(|| {
                let symbol = graph.script_symbols.read[name];
                Some(pass.borrow().layout.symbol(graph, symbol, 0).section != SHN_ABS)
            })
        };
        expression.moves(&symbol_moves, &|it| pass.borrow_mut().evaluate(it, at).ok()) == Some(true)
    }

    fn symbol(&self, name: &str, at: &Location) -> Result<u64> {
        let graph = self.graph;
        let (what, help) = match graph.script_symbols.read.get(name) {
            Some(&symbol) if graph.is_dropped(symbol) => {
                ("lies in a discarded section", "keep that section")
            }
            Some(&symbol)
                if graph.is_defined_here(symbol)
                    || graph.symbol(symbol).place == SymbolPlace::Boundary =>
            {
                return Ok(self.layout.symbol(graph, symbol, 0).address);
            }
            _ => (
                "is not defined",
                "assign it in the script, or define it with `#[unsafe(no_mangle)]`",
            ),
        };
        Err(at.error(format!("the symbol `{name}` {what}")).help(help))
    }

    fn section_property(
        &self,
        property: SectionProperty,
        name: &str,
        at: &Location,
    ) -> Result<u64> {
        let section = self.layout.named(name.as_bytes()).map(|index| &self.layout.sections[index]);
        Ok(match (property, section) {
            (SectionProperty::Size, None) => 0,
            (SectionProperty::Size, Some(section)) => section.size,
            (SectionProperty::Address, Some(section)) => section.address,
            (SectionProperty::LoadAddress, Some(section)) => section.load_address,
            (SectionProperty::Alignment, Some(section)) => section.align,
            (_, None) => {
                return Err(at
                    .error(format!("there is no section `{name}`"))
                    .help("name an output section that `SECTIONS` describes"));
            }
        })
    }
}
