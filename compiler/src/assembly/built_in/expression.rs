//! Names and expressions, with the precedence of GNU's assembler: `|`, `&` and `^` bind more tightly
//! than `+` and `-`, and shifts as tightly as `*`.

use super::builder::Builder;
use brine_backend_common::assembly::Value;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["+", "-"], &["|", "&", "^"], &["*", "/", "<<", ">>"]];

/// Bounds the recursion.
const MAX_DEPTH: usize = 32;

/// The name or the number that `text` starts with, without its quotes, and the rest.
pub fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && !name.contains('\\')
        };
        return quoted.split_once('"').filter(|(name, _)| is_plain(name));
    }
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$');
    let length = text.find(|c| !is_in_name(c)).unwrap_or(text.len());
    (length > 0 && !text.starts_with('$')).then(|| text.split_at(length))
}

pub fn evaluate(text: &str, builder: &mut Builder) -> Option<Value> {
    let mut reader = Reader { rest: text.trim_start(), builder, depth: 0 };
    reader.binary(0).filter(|_| reader.rest.is_empty())
}

struct Reader<'r, 'b> {
    rest: &'r str,
    builder: &'r mut Builder<'b>,
    depth: usize,
}

impl Reader<'_, '_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    /// Operands that are joined by the operators of `level` or tighter ones.
    fn binary(&mut self, level: usize) -> Option<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut lhs = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|it| self.take(it)) {
            let rhs = self.binary(level + 1)?;
            lhs = self.combine(lhs, operator, rhs)?;
        }
        Some(lhs)
    }

    fn combine(&mut self, lhs: Value, operator: &str, rhs: Value) -> Option<Value> {
        let (a, b) = (lhs.addend, rhs.addend);
        let count = u32::try_from(b).ok();
        let (symbol, addend) = match (lhs.symbol, operator, rhs.symbol) {
            (symbol, "+", None) | (None, "+", symbol) => (symbol, a.checked_add(b)?),
            (symbol, "-", None) => (symbol, a.checked_sub(b)?),
            (Some(end), "-", Some(start)) => {
                (None, self.builder.distance(start, end)?.checked_add(a.checked_sub(b)?)?)
            }
            (None, "|", None) => (None, a | b),
            (None, "&", None) => (None, a & b),
            (None, "^", None) => (None, a ^ b),
            (None, "*", None) => (None, a.checked_mul(b)?),
            (None, "/", None) => (None, a.checked_div(b)?),
            (None, "<<", None) => (None, a.checked_shl(count?)?),
            (None, ">>", None) => (None, (a as u64).checked_shr(count?)? as i64),
            _ => return None,
        };
        Some(Value { symbol, addend })
    }

    fn operand(&mut self) -> Option<Value> {
        self.depth += 1;
        let value = if self.depth > MAX_DEPTH {
            None
        } else if self.take("(") {
            self.binary(0).filter(|_| self.take(")"))
        } else if self.take("-") {
            self.operand()?.as_constant()?.checked_neg().map(Value::constant)
        } else if self.take("~") {
            Some(Value::constant(!self.operand()?.as_constant()?))
        } else {
            let (word, rest) = split_name(self.rest)?;
            self.rest = rest.trim_start();
            number(word).map(Value::constant).or_else(|| self.builder.value_of(word))
        };
        self.depth -= 1;
        value
    }
}

/// It declines octal numbers.
pub fn number(word: &str) -> Option<i64> {
    match word.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => i64::from_str_radix(digits, 2).ok(),
        Some(_) if word.starts_with('0') => None,
        _ => word.parse().ok(),
    }
}
