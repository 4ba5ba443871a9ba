//! What a profile says of a graph: how often one thing has happened beside another.

use serde::{Deserialize, Serialize};

/// A measured ratio, in steps of a quarter of a doubling: 0 is one, 4 is two and -8 is a quarter.
///
/// The scale holds both an even branch and the exit of a very long loop in one byte. It is coarse,
/// so most of a profile's noise changes no graph, and hence no key of the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ratio(i8);

impl Ratio {
    /// The first thing has never happened.
    pub const ZERO: Ratio = Ratio(-i8::MAX);
    pub const ONE: Ratio = Ratio(0);

    pub fn of(part: f64, whole: f64) -> Ratio {
        match (part > 0.0, whole > 0.0) {
            (false, _) => Ratio::ZERO,
            (true, false) => Ratio::ZERO.inverse(),
            (true, true) => Ratio::finite((4.0 * (part / whole).log2()).round() as i32),
        }
    }

    fn finite(steps: i32) -> Ratio {
        let most = i32::from(i8::MAX - 1);
        Ratio(steps.clamp(-most, most) as i8)
    }

    pub(crate) fn from_steps(steps: i8) -> Option<Ratio> {
        (steps >= Ratio::ZERO.0).then_some(Ratio(steps))
    }

    pub(crate) fn steps(self) -> i8 {
        self.0
    }

    pub fn value(self) -> f32 {
        const STEPS: [f32; 4] = [1.0, 1.189_207, std::f32::consts::SQRT_2, 1.681_793];
        match self {
            Ratio::ZERO => 0.0,
            Ratio(steps) => STEPS[(steps & 3) as usize] * 2f32.powi((steps >> 2).into()),
        }
    }

    pub fn inverse(self) -> Ratio {
        Ratio(-self.0)
    }

    /// The probability of the first thing, if just one of the two happens.
    pub fn chance(self) -> f32 {
        match self.inverse() {
            Ratio::ZERO => 1.0,
            _ => self.value() / (1.0 + self.value()),
        }
    }

    /// The share of it that falls to `part` of `whole`.
    pub fn scaled(self, part: Ratio, whole: Ratio) -> Ratio {
        match (self, part) {
            (Ratio::ZERO, _) | (_, Ratio::ZERO) => Ratio::ZERO,
            _ => Ratio::finite(i32::from(self.0) + (i32::from(part.0) - i32::from(whole.0)).min(0)),
        }
    }
}
