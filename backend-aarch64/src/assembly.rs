//! The constraints of inline assembly, and how its text names registers.
//!
//! Moves and constants may use the scratch register at any time. So a value that is to be in that
//! one travels in another, and is moved by text around the template.

use brine_backend_common::assembly::{Class, Dialect};
use brine_middle::Type;

use crate::AArch64;
use crate::registers::{LINK, Reg, SCRATCH, name};

const LOW_VECTORS: [Reg; 16] = Reg::vector(0).and_following();

impl Dialect for AArch64 {
    fn class(code: &str) -> Option<Class> {
        match code {
            "r" => Some(Class::General),
            "w" => Some(Class::Vector),
            "x" => Some(Class::Among(&LOW_VECTORS)),
            _ => None,
        }
    }

    fn register(name: &str) -> Option<Reg> {
        let (letter, number) = name.split_at_checked(1)?;
        match (letter, number.parse()) {
            _ if name == "lr" => Some(LINK),
            ("x" | "w", Ok(number @ (..=28 | 30))) => Some(Reg::general(number)),
            ("v" | "z" | "q" | "d" | "s" | "h" | "b", Ok(number @ ..=31)) => {
                Some(Reg::vector(number))
            }
            _ => None,
        }
    }

    fn is_never_live(name: &str) -> bool {
        name.starts_with('p') || matches!(name, "ffr" | "nzcv")
    }

    fn is_allocatable(reg: Reg) -> bool {
        reg != SCRATCH
    }

    fn move_text(_: Type, to: Reg, from: Reg) -> String {
        format!("\nmOv {}, {}\n", name(to, 8), name(from, 8))
    }

    fn speller(
        modifier: Option<char>,
        is_general: bool,
        _: u32,
    ) -> Option<impl Fn(Reg) -> String + Send + 'static> {
        let letter = match (modifier, is_general) {
            (None, true) => 'x',
            (None, false) => 'v',
            (Some(letter @ ('w' | 'x')), true)
            | (Some(letter @ ('b' | 'h' | 's' | 'd' | 'q')), false) => letter,
            _ => return None,
        };
        Some(move |reg: Reg| format!("{letter}{}", reg.number()))
    }
}
