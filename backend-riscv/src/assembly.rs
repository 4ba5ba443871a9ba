//! The constraints of inline assembly, and how its text names registers.
//!
//! Moves may use the scratch register at any time. So a value that is to be in that one travels in
//! another, and is moved by text around the template.

use brine_backend_common::assembly::{Class, Dialect};
use brine_middle::Type;

use crate::registers::{Reg, SCRATCH, name};

pub struct RiscVDialect;

impl Dialect for RiscVDialect {
    fn class(code: &str) -> Option<Class> {
        match code {
            "r" => Some(Class::General),
            "f" => Some(Class::Vector),
            _ => None,
        }
    }

    fn register(name: &str) -> Option<Reg> {
        let (letter, number) = name.split_at_checked(1)?;
        match (letter, number.parse().ok()?) {
            ("x", number @ (1 | 5..=7 | 9..=31)) => Some(Reg::general(number)),
            ("f", number @ ..=31) => Some(Reg::vector(number)),
            _ => None,
        }
    }

    /// The registers of the vector extension, and the floats' status.
    fn is_never_live(name: &str) -> bool {
        name.starts_with('v') || matches!(name, "fflags" | "frm")
    }

    fn is_allocatable(reg: Reg) -> bool {
        reg != SCRATCH
    }

    fn move_text(_: Type, to: Reg, from: Reg) -> String {
        format!("\nmV {}, {}\n", name(to), name(from))
    }

    fn speller(
        modifier: Option<char>,
        _: bool,
        _: u32,
    ) -> Option<impl Fn(Reg) -> String + Send + 'static> {
        modifier.is_none().then_some(name)
    }
}
