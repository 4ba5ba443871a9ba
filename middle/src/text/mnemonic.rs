//! The names of operators. They are derived from the names in [`Op`], so the two cannot drift apart.

use super::tokens;
use crate::ir::*;
use rustc_hash::FxHashMap;
use std::fmt::Debug;
use std::sync::OnceLock;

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
        Op::Peek(ty) => format!("{base}.{ty}"),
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
        Op::If(Likelihood::Unknown | Likelihood::Measured(_))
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

pub(super) const FLAGS: [(Flags, &str); 4] = [
    (Flags::NO_UNSIGNED_WRAP, "nuw"),
    (Flags::NO_SIGNED_WRAP, "nsw"),
    (Flags::EXACT, "exact"),
    (Flags::IN_BOUNDS, "in_bounds"),
];

/// The operator with this mnemonic. An entry of a table comes out as the first one.
pub(super) fn operator(name: &str) -> Option<Op> {
    static LISTED: OnceLock<FxHashMap<String, Op>> = OnceLock::new();
    let listed = LISTED.get_or_init(|| listed().into_iter().map(|op| (mnemonic(op), op)).collect());
    if let Some(&op) = listed.get(name) {
        return Some(op);
    }
    let (base, detail) = name.split_once('.')?;
    Some(match base {
        "param" => Op::Param(detail.parse().ok()?),
        "result" => Op::Result(detail.parse().ok()?),
        "vendor" => Op::Vendor(detail.parse().ok()?),
        "vendor_effect" => Op::VendorEffect(detail.parse().ok()?),
        "load" => Op::Load(tokens::align(detail)?),
        "store" => Op::Store(tokens::align(detail)?),
        "copy" => Op::Copy(tokens::align(detail)?),
        "move" => Op::Move(tokens::align(detail)?),
        "fill" => Op::Fill(tokens::align(detail)?),
        "volatile_store" => Op::VolatileStore(tokens::align(detail)?),
        "peek" => Op::Peek(tokens::ty(detail)?),
        "volatile_load" => {
            let (align, ty) = detail.split_once('.')?;
            Op::VolatileLoad(tokens::align(align)?, tokens::ty(ty)?)
        }
        _ => return None,
    })
}

/// Every operator that has a line of its own, and few enough forms to list them.
#[rustfmt::skip]
fn listed() -> Vec<Op> {
    use Op::*;
    let mut ops = vec![
        Jump(0), Switch(SwitchId(0)), AsmGoto(AsmId(0)), Return, Resume, Trap, Unreachable,
        EntryMemory, Phi, Exception, UDiv, SDiv, URem, SRem, InRange, SlotBegin(SlotId(0)),
        SlotEnd(SlotId(0)), Call(CallId(0)), Asm(AsmId(0)), ThreadLocal(SymbolId(0)), Offset, Add,
        Sub, Mul, UMulHigh, SMulHigh, And, Or, Xor, Shl, LShr, AShr, RotateLeft, FunnelLeft,
        FunnelRight, UMin, UMax, SMin, SMax, UAddSat, SAddSat, USubSat, SSubSat, Abs, CountOnes,
        LeadingZeros, TrailingZeros, SwapBytes, Select, Trunc, ZExt, SExt, Bitcast, FAdd, FSub,
        FMul, FDiv, FMin, FMax, CopySign, MulAdd, FNeg, FAbs, Sqrt, FloatToFloat, FloatToSigned,
        FloatToUnsigned, SignedToFloat, UnsignedToFloat, Vector, Splat, Extract, Insert, Shuffle,
        MaskToBits, BitsToMask, Freeze, FromExposed, Table, LowHalf, HighHalf, FromHalves,
    ];
    ops.extend([Likelihood::Unknown, Likelihood::Likely, Likelihood::Unlikely].map(If));
    ops.extend([Handler::Cleanup, Handler::Catch, Handler::Filter].map(|h| Invoke(CallId(0), h)));
    ops.extend({ use Checked::*; [UAdd, SAdd, SSub, UMul, SMul] }.map(Overflows));
    ops.extend({ use Rounding::*; [Floor, Ceil, TowardZero, TiesToEven] }.map(Round));
    ops.extend({ use Reduction::*; [Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax] }.map(Reduce));
    ops.extend((0..16).filter_map(FloatCond::from_outcomes).map(FCmp));
    for cond in { use Cond::*; [Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe] } {
        ops.extend([Cmp(cond), Assume(cond)]);
    }
    let orderings = { use Ordering::*; [Relaxed, Acquire, Release, AcqRel, SeqCst] };
    let updates = { use Update::*; [Swap, Add, Sub, And, Nand, Or, Xor, UMin, UMax, SMin, SMax] };
    for ordering in orderings {
        ops.extend([AtomicStore(ordering), AtomicLoad(ordering, Width::Pair)]);
        ops.extend([1, 2, 4, 8].map(|size| AtomicLoad(ordering, Width::Bytes(size))));
        ops.extend(updates.map(|update| AtomicUpdate(update, ordering)));
        for yes in [false, true] {
            ops.push(Fence { ordering, compiler_only: yes });
            ops.extend(orderings.map(|failure| CompareExchange { success: ordering, failure, weak: yes }));
        }
    }
    for locality in 0..4 {
        ops.extend([false, true].map(|write| Prefetch { write, locality }));
    }
    ops
}
