//! What a target says about inline assembly: its constraints, and how its text spells operands.

use brine_middle::{InlineAsm, Type};

use crate::backend::Result;
use crate::machine::{Reg, Role};

pub trait Dialect: 'static {
    /// The class of a constraint code such as `r`.
    fn class(code: &str) -> Option<Class>;

    /// The register that a constraint names in braces.
    fn register(name: &str) -> Option<Reg>;

    /// Whether compiled code keeps nothing in the state with this name across assembly.
    fn is_never_live(name: &str) -> bool;

    /// Whether the allocator can be asked to put an operand in this register.
    fn is_allocatable(reg: Reg) -> bool;

    /// The allocatable registers that a register with this name overlaps, besides
    /// [its own](Self::register). Assembly that names it clobbers them.
    fn overlapped(_name: &str) -> impl Iterator<Item = Reg> {
        std::iter::empty()
    }

    /// The text of a move to or from a register that is not [allocatable](Self::is_allocatable).
    ///
    /// The mnemonic is in mixed case, so that a macro of the user's does not take its place.
    fn move_text(ty: Type, to: Reg, from: Reg) -> String;

    /// Refuses operands that cannot all have registers.
    fn check_operands(_operands: &[(Reg, Role)]) -> Result<()> {
        Ok(())
    }

    fn syntax(_asm: &InlineAsm) -> Syntax {
        Syntax::PLAIN
    }

    /// What names the register of an operand of `bytes`, unless there is no such modifier.
    fn speller(
        modifier: Option<char>,
        is_general: bool,
        bytes: u32,
    ) -> Option<impl Fn(Reg) -> String + Send + 'static>;
}

/// A set of registers that an operand may be in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
    /// A class that the allocator does not know.
    Among(&'static [Reg]),
    Fixed(Reg),
}

impl Class {
    pub(super) fn as_fixed(self) -> Option<Reg> {
        if let Class::Fixed(reg) = self { Some(reg) } else { None }
    }

    /// The value for a register of neither class travels in a general one.
    pub(super) fn travels_in_general(self) -> bool {
        match self {
            Class::General => true,
            Class::Vector => false,
            Class::Among(&[reg, ..]) | Class::Fixed(reg) => reg.is_general() || reg.is_special(),
            Class::Among([]) => unreachable!("a class has members"),
        }
    }
}

/// What text has around the template's own.
pub struct Syntax {
    /// Tells the assembler which syntax follows.
    pub directive: &'static str,
    /// What `$$` stands for.
    pub dollar: &'static str,
    pub register_prefix: &'static str,
    /// It is left out if the operand has a modifier.
    pub immediate_prefix: &'static str,
}

impl Syntax {
    pub const PLAIN: Syntax =
        Syntax { directive: "", dollar: "$", register_prefix: "", immediate_prefix: "" };
}
