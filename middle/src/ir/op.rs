//! What nodes do. Each operator lists its inputs in brackets.
//!
//! Arithmetic, comparisons, conversions and `Select` work lane by lane on vectors.

use super::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    // Heads of blocks.
    Start,
    /// `[jump...]`. A loop's header has its one entry first, then its back edges.
    Region,
    /// `[terminator]`: the given successor of an If, Switch, Invoke or AsmGoto. Since each is a
    /// block of its own, no edge is critical.
    Proj(u32),

    // Terminators.
    /// Enters a Region as its input of the given number.
    Jump(u32),
    /// `[i1]`. Successor 0 is taken on true, and 1 on false.
    If(Likelihood),
    /// `[integer]`
    Switch(SwitchId),
    /// `[memory, target, argument...]`. Successor 0 starts with the Results, and successor 1 is
    /// the landing pad, which starts with the Exception if that is used.
    Invoke(CallId, Handler),
    /// `[memory, input...]`. Successor 0 is the fall-through, and the labels follow in order.
    /// Each successor starts with Results of its own.
    AsmGoto(AsmId),
    /// `[memory, value...]`
    Return,
    /// `[memory, exception]`: goes on unwinding.
    Resume,
    /// `[memory]`: stops the program with an illegal instruction.
    Trap,
    /// `[memory]`
    Unreachable,

    // Pinned values.
    EntryMemory,
    Param(u32),
    /// One input for each input of its Region.
    Phi,
    /// `[effect]`: a value that an effect yields. Results follow their effect; unused ones are absent.
    Result(u32),
    /// `[invoke]`: the exception that reaches a landing pad.
    Exception,
    /// `[memory, address]`. The memory may be older than the last effect, where those in between
    /// cannot write to the address. An `I1` or a mask is never loaded or stored.
    Load(Align),
    /// `[dividend, divisor]`. These four may trap, so they float only with a safe constant divisor.
    UDiv,
    SDiv,
    URem,
    SRem,
    /// `[value]`: the same, with arbitrary bytes in place of poison. It is pinned so that it is never
    /// computed twice, since all its uses must see the same bytes.
    Freeze,

    // Hints. They keep nothing alive, count as no use, and are left out of schedules.
    /// `[x, low, high]`: from here on, `x` lies in this inclusive range, which may wrap.
    InRange,
    /// `[x, y]`: from here on, the comparison holds.
    Assume(Cond),

    // Effects. Each is the memory state that follows it.
    /// `[memory, address, value]`
    Store(Align),
    /// `[memory, destination, source, length]`, where the two are equal or disjoint.
    Copy(Align),
    /// As `Copy`, but the two may overlap.
    Move(Align),
    /// `[memory, destination, i8, length]`
    Fill(Align),
    /// `[memory]`: the slot is in use from here on, and its contents are poison.
    SlotBegin(SlotId),
    /// `[memory]`
    SlotEnd(SlotId),
    /// `[memory, target, argument...]`
    Call(CallId),
    /// `[memory, input...]`
    Asm(AsmId),
    /// `[memory, argument...]`: a vendor intrinsic that is not pure, numbered by the target.
    VendorEffect(u16),
    /// `[memory, address]`, with one Result of the given type.
    VolatileLoad(Align, Type),
    /// `[memory, address]`, with one Result: a vector that fills a register, and may lie partly outside
    /// its object. Each of its pages has a byte of the object, and the bytes outside are poison.
    Peek(Type),
    /// `[memory, address, value]`
    VolatileStore(Align),
    /// `[memory, address]`, with one Result, or with the low and the high word of a pair.
    AtomicLoad(Ordering, Width),
    /// `[memory, address, value]` or `[memory, address, low, high]`
    AtomicStore(Ordering),
    /// `[memory, address, value]`. The Result is the old value.
    AtomicUpdate(Update, Ordering),
    /// `[memory, address, expected, new]`, with the old value and an `I1` for success as Results.
    /// On a pair, each of the three values is a low and a high word.
    CompareExchange {
        success: Ordering,
        failure: Ordering,
        weak: bool,
    },
    /// `[memory]`. With `compiler_only` it needs no instruction.
    Fence {
        ordering: Ordering,
        compiler_only: bool,
    },
    /// `[memory, address]`. Locality runs from 0 (none) to 3 (keep in every cache).
    Prefetch {
        write: bool,
        locality: u8,
    },

    // Constants. Schedules leave them unplaced.
    /// The bits of a scalar of at most 64 bits, zero-extended.
    Const(u64),
    /// Poison in every byte.
    Undef,
    Address(SymbolId),
    /// The address of a symbol that may be absent, and is then null.
    WeakAddress(SymbolId),
    Helper(Helper),
    Slot(SlotId),

    // Pure operators, which float.
    /// The address of the running thread's instance.
    ThreadLocal(SymbolId),
    /// `[pointer, bytes]`: an addition whose result points into the same object as `pointer`.
    Offset,
    /// `[integer]`: a pointer to whichever exposed object lies at this address.
    FromExposed,
    Add,
    Sub,
    Mul,
    /// The high half of the double-width product.
    UMulHigh,
    SMulHigh,
    And,
    Or,
    /// A complement is an Xor with all ones.
    Xor,
    /// `[x, amount]`, both of one type. An amount of the width or more gives poison.
    Shl,
    LShr,
    AShr,
    /// `[x, amount]`, with the amount taken modulo the width.
    RotateLeft,
    /// `[high, low, amount]`: the high half of the pair shifted left, modulo the width.
    FunnelLeft,
    /// `[high, low, amount]`: the low half of the pair shifted right, modulo the width.
    FunnelRight,
    UMin,
    UMax,
    SMin,
    SMax,
    /// The saturating operators are for vectors only.
    UAddSat,
    SAddSat,
    USubSat,
    SSubSat,
    /// `[a, b]`: an `I1`. The wrapped result is a separate Add, Sub or Mul of the same inputs.
    /// An unsigned subtraction overflows when `Cmp(ULt)` holds.
    Overflows(Checked),
    /// The least value maps to itself.
    Abs,
    CountOnes,
    /// Zero gives the width.
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    Cmp(Cond),
    /// `[condition, if true, if false]`. The condition is an `I1`, or a mask for vectors.
    Select,
    Trunc,
    ZExt,
    SExt,
    /// Between types of one size, neither of which is `I1` or a mask.
    Bitcast,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// A NaN loses against a number.
    FMin,
    FMax,
    /// `[magnitude, sign]`
    CopySign,
    /// `[a, b, c]`: `a * b + c`, rounded once.
    MulAdd,
    FNeg,
    FAbs,
    Sqrt,
    Round(Rounding),
    FCmp(FloatCond),
    /// Between `F32` and `F64`.
    FloatToFloat,
    /// Out of range, these two give poison.
    FloatToSigned,
    FloatToUnsigned,
    SignedToFloat,
    UnsignedToFloat,
    /// `[lane...]`. A vector constant is this with constant or undefined lanes.
    Vector,
    /// `[scalar]`
    Splat,
    /// `[vector, index]`
    Extract,
    /// `[vector, scalar, index]`
    Insert,
    /// `[a, b, indices]`. The indices are a constant vector of `I32` into the lanes of `a`, then `b`.
    Shuffle,
    /// `[vector]`: combines integer or mask lanes into a scalar.
    Reduce(Reduction),
    /// `[mask]`: an integer with lane `i` in bit `i`, and zeros above.
    MaskToBits,
    /// `[integer]`
    BitsToMask,
    /// `[argument...]`: a pure vendor intrinsic, numbered by the target.
    Vendor(u16),
    /// `[f64]`: half of its bits, as an `I32`. These three stand in for `Bitcast` where a word has
    /// 32 bits.
    LowHalf,
    HighHalf,
    /// `[low, high]`: the `F64` with these bits.
    FromHalves,
    /// `[entry...]`: the address of a constant array. The entries are constants of one type: numbers,
    /// or addresses of symbols with constant offsets. Like a constant, it is left unplaced.
    Table,
}

impl Op {
    #[inline]
    pub fn is_head(self) -> bool {
        matches!(self, Op::Start | Op::Region | Op::Proj(_))
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(
            self,
            Jump(_)
                | If(_)
                | Switch(_)
                | Invoke(..)
                | AsmGoto(_)
                | Return
                | Resume
                | Trap
                | Unreachable
        )
    }

    #[inline]
    pub fn is_hint(self) -> bool {
        matches!(self, Op::InRange | Op::Assume(_))
    }

    /// Whether this only marks where a slot is in use, and needs no instruction.
    #[inline]
    pub fn is_marker(self) -> bool {
        matches!(self, Op::SlotBegin(_) | Op::SlotEnd(_))
    }

    /// Whether this only limits what the optimiser may conclude about its input, and needs no instruction.
    #[inline]
    pub fn is_barrier(self) -> bool {
        matches!(self, Op::Freeze | Op::FromExposed)
    }

    #[inline]
    pub fn is_constant(self) -> bool {
        use Op::*;
        matches!(self, Const(_) | Undef | Address(_) | WeakAddress(_) | Helper(_) | Slot(_))
    }

    #[inline]
    pub fn is_division(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        use Op::*;
        match self {
            Overflows(checked) => checked != Checked::SSub,
            Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | UMin | UMax | SMin | SMax
            | UAddSat | SAddSat | FAdd | FMul => true,
            _ => false,
        }
    }

    /// Whether a node may be left for the scheduler to place.
    pub fn may_float(self) -> bool {
        use Op::*;
        let is_anchored = matches!(
            self,
            EntryMemory
                | Param(_)
                | Phi
                | Result(_)
                | Exception
                | Freeze
                | Load(_)
                | Store(_)
                | Copy(_)
                | Move(_)
                | Fill(_)
                | Call(_)
                | Asm(_)
                | VendorEffect(_)
                | VolatileLoad(..)
                | Peek(_)
                | VolatileStore(_)
                | AtomicLoad(..)
                | AtomicStore(_)
                | AtomicUpdate(..)
                | CompareExchange { .. }
                | Fence { .. }
                | Prefetch { .. }
        );
        !(is_anchored
            || self.is_head()
            || self.is_terminator()
            || self.is_hint()
            || self.is_marker())
    }

    pub fn as_call(self) -> Option<CallId> {
        match self {
            Op::Call(call) | Op::Invoke(call, _) => Some(call),
            _ => None,
        }
    }
}
