//! The constraints of inline assembly, and how its text names registers.
//!
//! A function whose assembly [names floats](names_floats) is given only even registers. So a value
//! that is to be in an odd one, or past `d15`, travels in another, and is moved by text around the template.

use brine_backend_common::assembly::{Class, Dialect, Syntax};
use brine_middle::{InlineAsm, Type};

use crate::Arm;
use crate::registers::{LINK, Reg, name};

/// Rust's `sreg_low16` and `dreg_low8`.
const LOW_FLOATS: [Reg; 8] = {
    let (mut all, mut index) = ([Reg::vector(0); 8], 0);
    while index < all.len() {
        all[index] = Reg::vector(2 * index as u8);
        index += 1;
    }
    all
};

/// Whether any operand or clobber of `asm` is a floating-point register.
pub fn names_floats(asm: &InlineAsm) -> bool {
    asm.constraints.split(',').map(|item| item.trim_start_matches(['=', '&', '~'])).any(|code| {
        matches!(code, "t" | "w" | "x") || singles(code.trim_matches(['{', '}'])).is_some()
    })
}

/// The numbers of the singles that a register such as `d1` consists of, as if all had such parts.
fn singles(name: &str) -> Option<std::ops::Range<u8>> {
    let (letter, number) = name.split_at_checked(1)?;
    let count = match letter {
        "s" => 1,
        "d" => 2,
        "q" => 4,
        _ => return None,
    };
    let number = number.parse::<u8>().ok().filter(|&number| number < 32.min(64 / count))?;
    Some(number * count..(number + 1) * count)
}

impl Dialect for Arm {
    fn class(code: &str) -> Option<Class> {
        match code {
            "r" => Some(Class::General),
            "t" | "w" => Some(Class::Vector),
            "x" => Some(Class::Among(&LOW_FLOATS)),
            _ => None,
        }
    }

    fn register(name: &str) -> Option<Reg> {
        match name.strip_prefix('r').map(str::parse) {
            _ if name == "lr" => Some(LINK),
            Some(Ok(number @ (..=12 | 14))) => Some(Reg::general(number)),
            _ => singles(name).map(|it| Reg::vector(it.start)),
        }
    }

    /// Compiled code uses no register past `d15`.
    fn is_never_live(name: &str) -> bool {
        singles(name).is_some_and(|singles| singles.start >= 32)
    }

    fn is_allocatable(reg: Reg) -> bool {
        reg.is_general() || reg.number() < 32 && reg.number().is_multiple_of(2)
    }

    fn overlapped(name: &str) -> impl Iterator<Item = Reg> {
        let last = singles(name).filter(|it| it.start < 32).map(|it| (it.start, (it.end - 1) & !1));
        last.filter(|(own, even)| own != even).map(|(_, even)| Reg::vector(even)).into_iter()
    }

    fn move_text(ty: Type, to: Reg, from: Reg) -> String {
        let bytes = ty.bytes().max(4);
        format!("\nvMov.f{} {}, {}\n", 8 * bytes, name(to, bytes), name(from, bytes))
    }

    fn syntax(_: &InlineAsm) -> Syntax {
        Syntax { immediate_prefix: "#", ..Syntax::PLAIN }
    }

    fn speller(
        modifier: Option<char>,
        is_general: bool,
        _: u32,
    ) -> Option<impl Fn(Reg) -> String + Send + 'static> {
        let bytes = match (modifier, is_general) {
            (None, _) => 4,
            (Some('P'), false) => 8,
            _ => return None,
        };
        Some(move |reg| name(reg, bytes))
    }
}
