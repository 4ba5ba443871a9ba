//! The names of operators. They are derived from the names in [`Op`], so the two cannot drift apart.

use crate::ir::*;
use std::fmt::Debug;

/// `AtomicUpdate(UMax, SeqCst)` is `atomic_update.umax.seq_cst`. Operators that refer to a table
/// leave their entry out.
pub(super) fn mnemonic(op: Op) -> String {
    let all = words(op);
    let base = all.split('.').next().unwrap_or_default();
    match op {
        Op::Load(align)
        | Op::Store(align)
        | Op::Copy(align)
        | Op::Move(align)
        | Op::Fill(align)
        | Op::VolatileStore(align) => format!("{base}.{}", align.bytes()),
        Op::VolatileLoad(align, ty) => format!("{base}.{}.{ty}", align.bytes()),
        Op::Invoke(_, handler) => format!("{base}.{}", words(handler)),
        Op::CompareExchange { success, failure, weak } => {
            let weak = if weak { ".weak" } else { "" };
            format!("{base}.{}.{}{weak}", words(success), words(failure))
        }
        Op::Fence { ordering, compiler_only } => {
            format!("{base}.{}{}", words(ordering), if compiler_only { ".compiler" } else { "" })
        }
        Op::Prefetch { write, locality } => {
            format!("{base}.{}.{locality}", if write { "write" } else { "read" })
        }
        Op::If(Likelihood::Unknown)
        | Op::Jump(_)
        | Op::Switch(_)
        | Op::Call(_)
        | Op::Asm(_)
        | Op::AsmGoto(_)
        | Op::SlotBegin(_)
        | Op::SlotEnd(_)
        | Op::ThreadLocal(_) => base.to_owned(),
        _ => all,
    }
}

/// A value's `Debug` form as snake-case words with dots between them.
pub(super) fn words(value: impl Debug) -> String {
    let mut text = String::new();
    let mut previous = ' ';
    for c in format!("{value:?}").chars() {
        if c.is_ascii_alphanumeric() {
            if !previous.is_ascii_alphanumeric() && !text.is_empty() {
                text.push('.');
            } else if previous.is_ascii_lowercase() && c.is_ascii_uppercase() {
                text.push('_');
            }
            text.push(c.to_ascii_lowercase());
        }
        previous = c;
    }
    text
}

pub(super) const FLAGS: [(Flags, &str); 3] =
    [(Flags::NO_UNSIGNED_WRAP, "nuw"), (Flags::NO_SIGNED_WRAP, "nsw"), (Flags::EXACT, "exact")];
