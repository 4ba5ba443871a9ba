//! The types of generated values, and their constants.

use crate::random::Random;
use std::fmt;

pub const INTEGERS: &[&str] =
    &["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "u128", "i128"];
pub const FLOATS: &[&str] = &["f32", "f64"];
pub const OTHERS: &[&str] = &["bool", "char", "Level", "NonZero<u32>", "Noisy"];

#[derive(Clone, PartialEq)]
pub enum Type {
    Named(&'static str),
    Array(Box<Type>, usize),
    /// A generic type and its arguments. A pair has the empty name.
    Generic(&'static str, Vec<Type>),
}

impl Type {
    /// A type of at most `depth` layers around the `leaves`.
    pub fn random(random: &mut Random, leaves: &[Type], depth: usize) -> Self {
        if depth == 0 || random.one_in(5) {
            return if random.one_in(3) {
                Self::Named(random.pick(OTHERS))
            } else {
                random.pick(leaves)
            };
        }
        if random.one_in(5) {
            return Self::Array(
                Self::random(random, leaves, depth - 1).into(),
                1 + random.below(5),
            );
        }
        let common = [("", 2), ("Record", 3), ("Choice", 2), ("Option", 1)];
        let heap = [("Box", 1), ("Vec", 1)];
        let (name, count) =
            if random.one_in(6) { random.pick(&heap) } else { random.pick(&common) };
        Self::Generic(name, (0..count).map(|_| Self::random(random, leaves, depth - 1)).collect())
    }

    /// An array of 24 to 400 bytes, alone or beside a number.
    pub fn large(random: &mut Random, integers: &[Type], word_bits: usize) -> Self {
        let element = random.pick(integers);
        let bytes = random.pick(&[24, 48, 64, 64, 128, 400]);
        let length = (bytes * 8 / element.width(word_bits)).max(2);
        let array = Self::Array(element.into(), length);
        if random.one_in(4) { Self::Generic("", vec![array, random.pick(integers)]) } else { array }
    }

    /// The bits of an integer type.
    fn width(&self, word_bits: usize) -> usize {
        self.to_string()[1..].parse().unwrap_or(word_bits)
    }

    pub fn is_among(&self, names: &[&str]) -> bool {
        matches!(self, Self::Named(name) if names.contains(name))
    }

    pub fn is_copy(&self) -> bool {
        match self {
            Self::Named(name) => *name != "Noisy",
            Self::Array(element, _) => element.is_copy(),
            Self::Generic(name, parts) => {
                !matches!(*name, "Box" | "Vec") && parts.iter().all(Self::is_copy)
            }
        }
    }

    /// The types of the places directly inside a value.
    pub fn fields(&self) -> &[Type] {
        match self {
            Self::Array(element, _) => std::slice::from_ref(element),
            Self::Generic("" | "Record" | "Box", parts) => parts,
            _ => &[],
        }
    }

    pub fn contains(&self, wanted: &Type) -> bool {
        self == wanted || self.fields().iter().any(|field| field.contains(wanted))
    }

    pub fn simplest(&self) -> String {
        match self {
            Self::Named("bool") => "true".into(),
            Self::Named("char") => "'a'".into(),
            Self::Named("Level") => "Level::Low".into(),
            Self::Named("NonZero<u32>") => "NonZero::<u32>::MIN".into(),
            Self::Named("Noisy") => "Noisy(1)".into(),
            Self::Named(number) => format!("1{number}"),
            Self::Array(element, length) if element.is_copy() => {
                format!("[{}; {length}]", element.simplest())
            }
            Self::Array(element, length) => {
                format!("[{}]", vec![element.simplest(); *length].join(", "))
            }
            Self::Generic("Option", _) => format!("<{self}>::None"),
            Self::Generic("Choice", _) => format!("<{self}>::Empty"),
            Self::Generic("Vec", _) => format!("<{self}>::new()"),
            Self::Generic("Box", parts) => format!("Box::new({})", parts[0].simplest()),
            Self::Generic(name, parts) => {
                format!(
                    "{name}({})",
                    parts.iter().map(Self::simplest).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }

    /// A literal, often at the edge of a range, if this is a number or `bool`.
    pub fn literal(&self, random: &mut Random, word_bits: usize) -> Option<String> {
        let Self::Named(name) = self else { return None };
        if self.is_among(FLOATS) {
            let edges = [0.0, -0.0, 0.5, 255.5, 2147483648.0, -9.3e18, 1.9e19, 3e38, 1e-40];
            let plain = random.below(4000) as f64 / 7.0 - 200.0;
            let value = if random.one_in(3) { random.pick(&edges) } else { plain };
            return Some(format!("({value:?}{name})"));
        }
        if !self.is_among(INTEGERS) {
            return (*name == "bool").then(|| random.one_in(2).to_string());
        }
        let width = self.width(word_bits);
        let bits = match random.below(7) {
            0 | 1 => random.below(12) as u128,
            2 => (random.below(4) as u128).wrapping_neg(),
            3 => (1 << random.below(width)) - random.below(2) as u128,
            4 => (1 << (width - 1)) - random.below(2) as u128,
            5 => random.wide_bits() >> (128 - width + random.below(width)),
            _ => random.wide_bits(),
        } << (128 - width);
        Some(if name.starts_with('i') {
            format!("({}{name})", bits as i128 >> (128 - width))
        } else {
            format!("{}{name}", bits >> (128 - width))
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Generic(name, parts) => {
                let parts = parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
                if name.is_empty() { write!(f, "({parts})") } else { write!(f, "{name}<{parts}>") }
            }
        }
    }
}
