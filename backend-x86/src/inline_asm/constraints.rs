//! The classes and registers that constraints name.

use brine_backend_common::assembly::constraints;

use crate::registers::{Reg, X86Reg};

pub type Constraints = constraints::Constraints<Class>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    General,
    /// One of the four registers that have a high byte.
    HighByte,
    /// One of the first sixteen vector registers.
    Vector,
    /// A mask register other than `k0`.
    Mask,
    Fixed(Reg),
}

impl Class {
    pub fn as_fixed(self) -> Option<Reg> {
        match self {
            Class::Fixed(reg) => Some(reg),
            _ => None,
        }
    }
}

impl constraints::Class for Class {
    fn of_code(code: &str) -> Option<Class> {
        Some(match code {
            "r" | "q" => Class::General,
            "Q" => Class::HighByte,
            "x" | "v" => Class::Vector,
            "^Yk" => Class::Mask,
            _ => return None,
        })
    }

    fn fixed(reg: Reg) -> Class {
        Class::Fixed(reg)
    }

    fn is_never_live(name: &str) -> bool {
        matches!(name, "dirflag" | "fpsr" | "flags")
            || ["st", "mm", "tmm"].iter().any(|bank| name.starts_with(bank))
    }

    fn register(name: &str) -> Option<Reg> {
        let numbered = |prefix: &str, count: u8| {
            name.strip_prefix(prefix)?.parse().ok().filter(|&number: &u8| number < count)
        };
        let vector = ["xmm", "ymm", "zmm"].iter().find_map(|prefix| numbered(prefix, 32));
        vector.map(Reg::vector).or(numbered("k", 8).map(Reg::mask)).or_else(|| {
            // The frame's two registers cannot be operands.
            let usable =
                (0..16).map(Reg::general).filter(|reg| ![Reg::RSP, Reg::RBP].contains(reg));
            usable.into_iter().find(|reg| [2, 8, 1, 4].iter().any(|&bytes| reg.name(bytes) == name))
        })
    }
}
