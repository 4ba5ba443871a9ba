//! The forms of jumps and jump tables. None of them changes the flags, unless it compares with zero.

use brine_backend_common::emit::Label;

use super::Mode;
use crate::features::Feature;
use crate::inst::Cond;
use crate::registers::Reg;

#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub cond: Option<Cond>,
    pub target: Label,
    /// The low register that it compares with zero first, if the flags are dead after it.
    pub tested: Option<Reg>,
    /// Whether it may overwrite `lr`.
    pub may_link: bool,
    pub form: Form,
}

/// From the shortest to the longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// `cbz` or `cbnz`, up to 126 bytes forwards.
    OnZero,
    /// `b<cond>`, within 256 bytes.
    Conditional,
    /// `b<cond>.w`, within 1 MiB.
    WideConditional,
    /// `b`, within 2 KiB. From here on, a condition takes the opposite branch around the jump.
    Short,
    /// `b.w`, or `bl` on Armv6-M.
    Wide,
    /// Armv6-M's last resort: it computes the address, and pops that.
    ThroughStack,
}

impl Jump {
    pub fn new(cond: Option<Cond>, target: Label, may_link: bool) -> Jump {
        let form = if cond.is_some() { Form::Conditional } else { Form::Short };
        Jump { cond, target, tested: None, may_link, form }
    }

    /// The bytes of the comparison and of the opposite branch, as far as it has those.
    fn lead(self) -> u32 {
        let compares = self.tested.is_some() && self.form > Form::OnZero;
        2 * u32::from(compares) + 2 * u32::from(self.cond.is_some() && self.form >= Form::Short)
    }

    pub fn size(self) -> u32 {
        self.lead()
            + match self.form {
                Form::OnZero | Form::Conditional | Form::Short => 2,
                Form::WideConditional | Form::Wide => 4,
                Form::ThroughStack => 16,
            }
    }

    /// Lengthens it until it reaches a target that is `distance` bytes from its start.
    pub fn grow(&mut self, distance: i64, mode: Mode) {
        loop {
            let from_pc = distance - i64::from(self.lead()) - 4;
            let within = |reach: i64| (-reach..reach).contains(&from_pc);
            self.form = match self.form {
                Form::OnZero if !(0..=126).contains(&from_pc) => Form::Conditional,
                Form::Conditional if !within(256) && mode.has(Feature::Thumb2) => {
                    Form::WideConditional
                }
                Form::Conditional if !within(256) => Form::Short,
                Form::WideConditional if !within(1 << 20) => Form::Wide,
                Form::Short if !within(2048) && (self.may_link || mode.has(Feature::Baseline)) => {
                    Form::Wide
                }
                Form::Short if !within(2048) => Form::ThroughStack,
                _ => return,
            };
        }
    }
}

/// A jump through the table that follows it, whose entries count halfwords. Thumb-2 has `tbb` and
/// `tbh` for that.
#[derive(Clone, Debug)]
pub struct Table {
    pub index: Reg,
    pub targets: Vec<Label>,
    pub entry_bytes: u32,
}

impl Table {
    /// The bytes of its instructions.
    pub fn lead(&self, mode: Mode) -> u32 {
        if mode.has(Feature::Thumb2) { 4 } else { 6 + 2 * self.entry_bytes }
    }

    /// The place that entries count from, in bytes from its start.
    pub fn origin(&self, mode: Mode) -> u32 {
        self.lead(mode) + if mode.has(Feature::Thumb2) { 0 } else { 2 }
    }

    pub fn size(&self, mode: Mode) -> u32 {
        self.lead(mode) + (self.targets.len() as u32 * self.entry_bytes).next_multiple_of(2)
    }
}
