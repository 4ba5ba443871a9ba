//! Parses expressions and assignments. The operators and their precedence are C's.

use super::{FILE_MARKS, NAME_MARKS, Parser};
use crate::Result;
use crate::script::expression::{Binary, Expression, SectionProperty, Unary};
use crate::script::tokens::{Tokens, unsupported};
use crate::script::{Action, Assignment, Location, Statement, When};

/// With their precedence. One that begins another comes after it.
const OPERATORS: [(&str, Binary, u8); 18] = [
    ("||", Binary::Either, 1),
    ("&&", Binary::Both, 2),
    ("|", Binary::Or, 3),
    ("^", Binary::Xor, 4),
    ("&", Binary::And, 5),
    ("==", Binary::Equal, 6),
    ("!=", Binary::Unequal, 6),
    ("<<", Binary::ShiftLeft, 8),
    (">>", Binary::ShiftRight, 8),
    ("<=", Binary::LessOrEqual, 7),
    (">=", Binary::GreaterOrEqual, 7),
    ("<", Binary::Less, 7),
    (">", Binary::Greater, 7),
    ("+", Binary::Add, 9),
    ("-", Binary::Subtract, 9),
    ("*", Binary::Multiply, 10),
    ("/", Binary::Divide, 10),
    ("%", Binary::Remainder, 10),
];

const PREFIXES: [(&str, Unary); 3] =
    [("-", Unary::Negate), ("~", Unary::Complement), ("!", Unary::Not)];

/// Expressions are parsed, evaluated and dropped by recursion.
const MOST_OPERANDS: usize = 200;

impl<'a> Parser<'_, 'a> {
    /// An assignment or an assertion with its semicolon, if one comes next.
    pub(super) fn statement(&mut self) -> Result<Option<Statement<'a>>> {
        let location = self.tokens.location();
        let wrappers = [
            ("PROVIDE", When::UndefinedAndUsed, false),
            ("PROVIDE_HIDDEN", When::UndefinedAndUsed, true),
            ("HIDDEN", When::Always, true),
        ];
        let wrapper = wrappers.into_iter().find(|(keyword, ..)| self.tokens.eat_call(keyword));
        let action = if let Some((_, when, is_hidden)) = wrapper {
            let action = self.assignment(when, is_hidden)?;
            let action = action.ok_or_else(|| self.tokens.unexpected("an assignment"))?;
            self.tokens.expect(")")?;
            action
        } else if self.tokens.clone().eat_call("ASSERT") {
            Action::Assert(self.lone_operand()?)
        } else {
            let Some(action) = self.assignment(When::Always, false)? else { return Ok(None) };
            self.tokens.expect(";")?;
            action
        };
        Ok(Some(Statement { action, location }))
    }

    pub(super) fn assignment(&mut self, when: When, is_hidden: bool) -> Result<Option<Action<'a>>> {
        let location = self.tokens.location();
        let plain = self.tokens.attempt(|t| t.name().zip(assignment_operator(t)));
        // A name with other characters, such as `a-b`, needs a space or quotes to end it.
        let odd = |t: &mut Tokens<'a>| t.word(FILE_MARKS).zip(assignment_operator(t));
        let Some((name, operator)) = plain.or_else(|| self.tokens.attempt(odd)) else {
            return Ok(None);
        };
        let first_read = self.script.roots.len();
        let mut value = self.expression()?;
        if let Some(operator) = operator {
            value = Expression::binary(operator, self.symbol(name), value);
        }
        if name == "." {
            return Ok(Some(Action::SetDot(value)));
        }
        let mut reads = self.script.roots.split_off(first_read);
        let (when, value) = match value {
            Expression::Choice(parts) if is_default_for(name, &parts) => {
                reads.retain(|&read| read != name);
                let [_, _, default] = *parts;
                (When::Undefined, default)
            }
            value => (when, value),
        };
        self.script.assignments.push(Assignment { name, value, reads, when, is_hidden, location });
        Ok(Some(Action::Assign(self.script.assignments.len() - 1)))
    }

    pub(super) fn expression(&mut self) -> Result<Expression<'a>> {
        self.operands = 0;
        self.choice()
    }

    /// An expression that no operator continues, such as one in parentheses.
    pub(super) fn lone_operand(&mut self) -> Result<Expression<'a>> {
        self.operands = 0;
        self.operand()
    }

    fn choice(&mut self) -> Result<Expression<'a>> {
        let condition = self.operation(1)?;
        if !self.tokens.eat("?") {
            return Ok(condition);
        }
        let then = self.choice()?;
        self.tokens.expect(":")?;
        Ok(Expression::Choice(Box::new([condition, then, self.choice()?])))
    }

    fn operation(&mut self, least: u8) -> Result<Expression<'a>> {
        let mut left = self.operand()?;
        while let Some(&(mark, operator, precedence)) =
            OPERATORS.iter().find(|(mark, ..)| self.tokens.is_at(mark))
            && precedence >= least
        {
            self.tokens.eat(mark);
            left = Expression::binary(operator, left, self.operation(precedence + 1)?);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>> {
        let location = self.tokens.location();
        self.operands += 1;
        if self.operands > MOST_OPERANDS {
            return Err(location
                .error(format!("the expression has more than {MOST_OPERANDS} operands"))
                .help("assign parts of it to symbols"));
        }
        if let Some(&(_, operator)) = PREFIXES.iter().find(|(mark, _)| self.tokens.eat(mark)) {
            return Ok(Expression::Unary(operator, Box::new(self.operand()?)));
        } else if self.tokens.eat("+") {
            return self.operand();
        } else if self.tokens.eat("(") {
            let inner = self.choice()?;
            return self.tokens.expect(")").map(|()| inner);
        } else if let Some(name) = self.tokens.quoted() {
            return Ok(self.symbol(name));
        }
        let name = self.tokens.name().ok_or_else(|| self.tokens.unexpected("an expression"))?;
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            return number(name).map(Expression::Number).ok_or_else(|| {
                let help = "write a number below 2^64 as 4096, 0x1000, 4K or 1M";
                location.error(format!("`{name}` is not a number")).help(help)
            });
        } else if name == "SIZEOF_HEADERS" {
            return Ok(Expression::HeadersSize);
        }
        // A section's address may end in a symbol, with the section's type after it.
        if self.is_at_section_type() || !self.tokens.eat("(") {
            return Ok(self.symbol(name));
        }
        let call = self.call(name, &location)?;
        self.tokens.expect(")").map(|()| call)
    }

    fn symbol(&mut self, name: &'a str) -> Expression<'a> {
        if name == "." {
            return Expression::Dot;
        }
        self.script.roots.push(name);
        Expression::Symbol(name)
    }

    /// A function's arguments.
    fn call(&mut self, function: &str, location: &Location) -> Result<Expression<'a>> {
        Ok(match function {
            "ABSOLUTE" => Expression::Unary(Unary::Absolute, Box::new(self.choice()?)),
            "LOG2CEIL" => Expression::Unary(Unary::Log2Ceil, Box::new(self.choice()?)),
            "ALIGN" => match self.choice()? {
                value if self.tokens.eat(",") => {
                    Expression::binary(Binary::Align, value, self.choice()?)
                }
                align => Expression::binary(Binary::Align, Expression::Dot, align),
            },
            "MIN" | "MAX" => {
                let first = self.choice()?;
                self.tokens.expect(",")?;
                let operator = if function == "MIN" { Binary::Min } else { Binary::Max };
                Expression::binary(operator, first, self.choice()?)
            }
            "ASSERT" => {
                let condition = self.choice()?;
                self.tokens.expect(",")?;
                let message = self.tokens.message();
                let message = message.ok_or_else(|| self.tokens.unexpected("a message"))?;
                Expression::Assert(Box::new(condition), message)
            }
            // GNU ld uses the further arguments of these to save a page. lld only aligns.
            "DATA_SEGMENT_ALIGN" => {
                let align = self.choice()?;
                self.tokens.expect(",")?;
                self.choice()?;
                self.protected = Some(Vec::new());
                Expression::binary(Binary::Align, Expression::Dot, align)
            }
            "DATA_SEGMENT_RELRO_END" => {
                self.choice()?;
                self.tokens.expect(",")?;
                self.choice()?;
                self.script.protected_sections = Some(self.protected.take().unwrap_or_default());
                Expression::binary(Binary::Align, Expression::Dot, Expression::LargestPage)
            }
            "DATA_SEGMENT_END" => self.choice()?,
            "SEGMENT_START" => {
                self.word(NAME_MARKS, "a segment's name")?;
                self.tokens.expect(",")?;
                self.choice()?
            }
            "DEFINED" => {
                let name = self.word(NAME_MARKS, "a symbol")?;
                self.script.tested_symbols.push(name);
                Expression::Defined(name, self.script.assignments.len())
            }
            "ORIGIN" => Expression::Origin(self.word(NAME_MARKS, "a region's name")?),
            "LENGTH" => Expression::Length(self.word(NAME_MARKS, "a region's name")?),
            "ADDR" => self.section_property(SectionProperty::Address)?,
            "LOADADDR" => self.section_property(SectionProperty::LoadAddress)?,
            "SIZEOF" => self.section_property(SectionProperty::Size)?,
            "ALIGNOF" => self.section_property(SectionProperty::Alignment)?,
            "CONSTANT" if self.tokens.eat_keyword("MAXPAGESIZE") => Expression::LargestPage,
            "CONSTANT" if self.tokens.eat_keyword("COMMONPAGESIZE") => Expression::CommonPage,
            _ => return Err(unsupported(location, function)),
        })
    }

    fn section_property(&mut self, property: SectionProperty) -> Result<Expression<'a>> {
        let name = self.word(FILE_MARKS, "a section's name")?;
        if property != SectionProperty::Size {
            self.script.measured_sections.push(name);
        }
        Ok(Expression::Section(property, name))
    }
}

/// `=`, or `+=` and the like.
fn assignment_operator(tokens: &mut Tokens<'_>) -> Option<Option<Binary>> {
    let operator = OPERATORS.iter().find(|(mark, ..)| tokens.eat(mark)).map(|found| found.1);
    tokens.eat("=").then_some(operator)
}

/// Whether this is `DEFINED(name) ? name : ...`.
fn is_default_for(name: &str, choice: &[Expression<'_>; 3]) -> bool {
    matches!(choice, [Expression::Defined(a, _), Expression::Symbol(b), _] if [*a, *b] == [name; 2])
}

pub(super) fn number(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let (digits, scale) = match text.split_at_checked(text.len() - 1)? {
        (digits, "h") => return u64::from_str_radix(digits, 16).ok(),
        (digits, "k") => (digits, 1 << 10),
        (digits, "m") => (digits, 1 << 20),
        _ => (text.as_str(), 1),
    };
    let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()?.checked_mul(scale)
}
