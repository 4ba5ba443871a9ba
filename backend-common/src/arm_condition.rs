//! The conditions on the flags, which 32-bit Arm and AArch64 name and encode alike.

use brine_middle::FloatCond;

/// A condition on the flags, numbered as it is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    /// Unsigned "higher or same": the carry is set.
    Hs,
    Lo,
    /// Negative.
    Mi,
    Pl,
    /// Overflow, or unordered floats.
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
}

impl Cond {
    pub const ALL: [Cond; 14] = {
        use Cond::*;
        [Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le]
    };

    pub fn negated(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }

    /// What it adds to a mnemonic.
    pub fn suffix(cond: Option<Cond>) -> String {
        cond.map_or(String::new(), |cond| format!("{cond:?}").to_lowercase())
    }

    /// The condition that follows a comparison of floats, unless it takes two. A NaN sets the carry
    /// and overflow flags, so that each order has one condition that it passes and one that it fails.
    pub fn of_floats(cond: FloatCond) -> Option<Cond> {
        Some(match cond {
            FloatCond::OEq => Cond::Eq,
            FloatCond::OGt => Cond::Gt,
            FloatCond::OGe => Cond::Ge,
            FloatCond::OLt => Cond::Mi,
            FloatCond::OLe => Cond::Ls,
            FloatCond::Ordered => Cond::Vc,
            FloatCond::Unordered => Cond::Vs,
            FloatCond::UGt => Cond::Hi,
            FloatCond::UGe => Cond::Pl,
            FloatCond::ULt => Cond::Lt,
            FloatCond::ULe => Cond::Le,
            FloatCond::UNe => Cond::Ne,
            FloatCond::ONe | FloatCond::UEq => return None,
        })
    }
}

impl From<brine_middle::Cond> for Cond {
    /// The condition that follows `cmp`.
    fn from(cond: brine_middle::Cond) -> Cond {
        use Cond::*;
        [Eq, Ne, Lo, Ls, Hi, Hs, Lt, Le, Gt, Ge][cond as usize]
    }
}
