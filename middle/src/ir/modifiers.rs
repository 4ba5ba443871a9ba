//! What tells the variants of one operator apart: promises, conditions, orderings and the like.

use super::Ratio;
use serde::{Deserialize, Serialize};

/// What an operator promises. A broken promise makes its result poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flags(pub(crate) u8);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const NO_UNSIGNED_WRAP: Flags = Flags(1);
    pub const NO_SIGNED_WRAP: Flags = Flags(2);
    /// A right shift or a division drops only zeros.
    pub const EXACT: Flags = Flags(4);
    /// An Offset stays within its pointer's object, or goes just past its end.
    pub const IN_BOUNDS: Flags = Flags(8);

    /// An Offset that leads upwards within its object, as the index of an array does.
    pub const UPWARDS: Flags = Flags(Flags::NO_UNSIGNED_WRAP.0 | Flags::IN_BOUNDS.0);

    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.0 & flags.0 == flags.0
    }
}

impl std::ops::BitOr for Flags {
    type Output = Flags;
    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl std::ops::BitAnd for Flags {
    type Output = Flags;
    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

/// What the source or a profile says of an If's condition being true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Likelihood {
    Unknown,
    Likely,
    Unlikely,
    /// How often it was true, over how often it was false.
    Measured(Ratio),
}

impl Likelihood {
    pub fn negated(self) -> Likelihood {
        match self {
            Likelihood::Unknown => Likelihood::Unknown,
            Likelihood::Likely => Likelihood::Unlikely,
            Likelihood::Unlikely => Likelihood::Likely,
            Likelihood::Measured(odds) => Likelihood::Measured(odds.inverse()),
        }
    }

    /// Whether the branch goes one way so often that a processor will predict it.
    pub fn is_lopsided(self) -> bool {
        const ODDS: f32 = 32.0;
        match self {
            Likelihood::Unknown => false,
            Likelihood::Likely | Likelihood::Unlikely => true,
            Likelihood::Measured(odds) => odds.max(odds.inverse()).value() >= ODDS,
        }
    }
}

/// What a landing pad tells the personality routine that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Handler {
    Cleanup,
    /// Catches every exception.
    Catch,
    /// An empty filter: no exception may pass.
    Filter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cond {
    Eq,
    Ne,
    ULt,
    ULe,
    UGt,
    UGe,
    SLt,
    SLe,
    SGt,
    SGe,
}

impl Cond {
    /// The condition that holds when this one does not.
    pub fn negated(self) -> Cond {
        use Cond::*;
        [Ne, Eq, UGe, UGt, ULe, ULt, SGe, SGt, SLe, SLt][self as usize]
    }

    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        [Eq, Ne, UGt, UGe, ULt, ULe, SGt, SGe, SLt, SLe][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Cond::SLt | Cond::SLe | Cond::SGt | Cond::SGe)
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Cond::Eq | Cond::Ne)
    }

    /// The same test on unsigned numbers.
    pub fn unsigned(self) -> Cond {
        use Cond::*;
        [Eq, Ne, ULt, ULe, UGt, UGe, ULt, ULe, UGt, UGe][self as usize]
    }

    pub fn signed(self) -> Cond {
        use Cond::*;
        [Eq, Ne, SLt, SLe, SGt, SGe, SLt, SLe, SGt, SGe][self as usize]
    }
}

/// A floating-point comparison. With a NaN, the ordered ones (`O`) fail and the others hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatCond {
    OEq = 1,
    OGt,
    OGe,
    OLt,
    OLe,
    ONe,
    Ordered,
    Unordered,
    UEq,
    UGt,
    UGe,
    ULt,
    ULe,
    UNe,
}

impl FloatCond {
    /// From the set of outcomes that it accepts: 1 equal, 2 greater, 4 less, 8 unordered.
    pub fn from_outcomes(outcomes: u8) -> Option<FloatCond> {
        use FloatCond::*;
        let all = [OEq, OGt, OGe, OLt, OLe, ONe, Ordered, Unordered, UEq, UGt, UGe, ULt, ULe, UNe];
        all.get(usize::from(outcomes).wrapping_sub(1)).copied()
    }

    pub fn negated(self) -> FloatCond {
        Self::from_outcomes(self as u8 ^ 15).expect("neither always nor never")
    }

    pub fn swapped(self) -> FloatCond {
        let set = self as u8;
        Self::from_outcomes(set & 9 | (set & 2) << 1 | (set & 4) >> 1).expect("as many outcomes")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Checked {
    UAdd,
    SAdd,
    SSub,
    UMul,
    SMul,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    Floor,
    Ceil,
    TowardZero,
    TiesToEven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    Add,
    Mul,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// How much an atomic load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Width {
    Bytes(u8),
    /// Two words at once.
    Pair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Update {
    Swap,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
}
