//! The constraints and the two syntaxes of inline assembly.
//!
//! The mask registers and `zmm16` to `zmm31` are never allocated, so text moves values to and from
//! those.

use brine_backend_common::assembly::{Class, Dialect, Syntax};
use brine_middle::{InlineAsm, Type};

use crate::inst::Role;
use crate::registers::{Reg, X86Reg};
use crate::{Error, Result, X86};

const ALLOCATED_VECTORS: usize = 16;

/// The registers that have a high byte, and the masks other than `k0`.
const HIGH_BYTES: [Reg; 4] = Reg::RAX.and_following();
const MASKS: [Reg; 7] = Reg::special(1).and_following();

/// LLVM drops a `$` in Intel syntax, and programs that write `add rax, $1` rely on that.
const INTEL: Syntax =
    Syntax { directive: "\n.intel_syntax noprefix\n", dollar: "", ..Syntax::PLAIN };
const ATT: Syntax = Syntax {
    directive: "\n.att_syntax\n",
    dollar: "$",
    register_prefix: "%",
    immediate_prefix: "$",
};

impl Dialect for X86 {
    fn class(code: &str) -> Option<Class> {
        Some(match code {
            "r" | "q" => Class::General,
            "Q" => Class::Among(&HIGH_BYTES),
            "x" | "v" => Class::Vector,
            "^Yk" => Class::Among(&MASKS),
            _ => return None,
        })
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

    fn is_never_live(name: &str) -> bool {
        matches!(name, "dirflag" | "fpsr" | "flags")
            || ["st", "mm", "tmm"].iter().any(|bank| name.starts_with(bank))
    }

    fn is_allocatable(reg: Reg) -> bool {
        !reg.is_special() && usize::from(reg.number()) < ALLOCATED_VECTORS
    }

    /// These forms need no more than the type itself does: AVX-512F, or BW for wider masks.
    fn move_text(ty: Type, to: Reg, from: Reg) -> String {
        let (mnemonic, bytes) = match (to.is_special() || from.is_special(), ty.bytes()) {
            (true, 8) => ("kMovq", 8),
            (true, 4) => ("kMovd", 4),
            (true, _) => ("kMovw", 4),
            (false, _) => ("vMovaps", 64),
        };
        format!("{}{mnemonic} {}, {}", INTEL.directive, to.name(bytes), from.name(bytes))
    }

    /// Each vector that is live on entry, or on exit, needs one of the allocator's registers.
    fn check_operands(operands: &[(Reg, Role)]) -> Result<()> {
        let count = |is_counted: fn(Role) -> bool| {
            operands.iter().filter(|(reg, role)| !reg.is_general() && is_counted(*role)).count()
        };
        let is_early = |role| matches!(role, Role::WriteEarly | Role::WriteFixedEarly(_));
        let on_entry = count(Role::is_read) + count(is_early);
        if on_entry.max(count(|role| !role.is_read())) > ALLOCATED_VECTORS {
            return Err(Error::unsupported("more than sixteen vector operands in one `asm!`"));
        }
        Ok(())
    }

    fn syntax(asm: &InlineAsm) -> Syntax {
        if asm.intel_syntax { INTEL } else { ATT }
    }

    fn speller(
        modifier: Option<char>,
        is_general: bool,
        bytes: u32,
    ) -> Option<impl Fn(Reg) -> String + Send + 'static> {
        let bytes = match (modifier, is_general) {
            (None, _) => bytes,
            (Some('b'), true) => 1,
            (Some('w' | 'h'), true) => 2,
            (Some('k'), true) => 4,
            (Some('q'), true) => 8,
            (Some('x'), false) => 16,
            (Some('t'), false) => 32,
            (Some('g'), false) => 64,
            _ => return None,
        };
        Some(move |reg: Reg| match modifier {
            Some('h') => reg.name(bytes).replace('x', "h"),
            _ => reg.name(bytes),
        })
    }
}
