//! Which registers are taken at each point, and by what.
//!
//! One word for each point answers for all registers at once. Two levels of summaries let a query
//! skip along a long range.

use super::bundles::BundleId;
use super::cfg::{early, late};
use super::function::{Operand, OperandKind, Timing};
use crate::registers::{PReg, RegSet};
use crate::spans::{Point, Span};

/// How many entries of one level an entry of the next sums up.
const FAN_OUT: usize = 16;
const SMALL: usize = FAN_OUT;
const LARGE: usize = FAN_OUT * FAN_OUT;

pub struct Occupancy {
    points: Vec<RegSet>,
    small: Vec<RegSet>,
    large: Vec<RegSet>,
    /// For each register that has been assigned, its bundle at each point.
    owners: [Vec<Option<BundleId>>; PReg::COUNT],
    /// Every register that is or was taken anywhere.
    pub touched: RegSet,
}

impl Occupancy {
    pub fn new(points: usize) -> Occupancy {
        let (small, large) = (points.div_ceil(SMALL), points.div_ceil(LARGE));
        Occupancy {
            points: vec![RegSet::EMPTY; small * SMALL],
            small: vec![RegSet::EMPTY; large * FAN_OUT],
            large: vec![RegSet::EMPTY; large],
            owners: [const { Vec::new() }; PReg::COUNT],
            touched: RegSet::EMPTY,
        }
    }

    /// Takes registers for an instruction's own purposes.
    pub fn reserve(&mut self, point: Point, regs: RegSet) {
        let point = point as usize;
        self.points[point] |= regs;
        self.small[point / SMALL] |= regs;
        self.large[point / LARGE] |= regs;
        self.touched |= regs;
    }

    pub fn reserve_operand(&mut self, inst: u32, operand: &Operand, reg: PReg) {
        let regs = RegSet::EMPTY.with(reg);
        if operand.kind == OperandKind::Use || operand.timing == Timing::Early {
            self.reserve(early(inst), regs);
        }
        if operand.kind == OperandKind::Def || operand.timing == Timing::Late {
            self.reserve(late(inst), regs);
        }
    }

    pub fn take(&mut self, reg: PReg, spans: &[Span], owner: BundleId) {
        let owners = &mut self.owners[reg.index()];
        owners.resize(self.points.len(), None);
        self.touched.insert(reg);
        for span in spans {
            let (start, last) = (span.start as usize, span.end as usize - 1);
            owners[start..=last].fill(Some(owner));
            self.points[start..=last].iter_mut().for_each(|set| set.insert(reg));
            self.small[start / SMALL..=last / SMALL].iter_mut().for_each(|set| set.insert(reg));
            self.large[start / LARGE..=last / LARGE].iter_mut().for_each(|set| set.insert(reg));
        }
    }

    pub fn release(&mut self, reg: PReg, spans: &[Span]) {
        let summary = |level: &[RegSet], index: usize| {
            level[index * FAN_OUT..][..FAN_OUT].iter().fold(RegSet::EMPTY, |all, &set| all | set)
        };
        for span in spans {
            let (start, last) = (span.start as usize, span.end as usize - 1);
            self.owners[reg.index()][start..=last].fill(None);
            self.points[start..=last].iter_mut().for_each(|set| set.remove(reg));
            (start / SMALL..=last / SMALL).for_each(|i| self.small[i] = summary(&self.points, i));
            (start / LARGE..=last / LARGE).for_each(|i| self.large[i] = summary(&self.small, i));
        }
    }

    pub fn at(&self, point: Point) -> RegSet {
        self.points[point as usize]
    }

    /// The bundle in `reg` at `point`. None if the register is free there, or reserved.
    pub fn owner(&self, reg: PReg, point: Point) -> Option<BundleId> {
        self.owners[reg.index()].get(point as usize).copied().flatten()
    }

    /// Those of `regs` that are free throughout `spans`.
    pub fn free(&self, mut regs: RegSet, spans: impl IntoIterator<Item = Span>) -> RegSet {
        for span in spans {
            let (mut point, end) = (span.start as usize, span.end as usize);
            while point < end {
                let (taken, step) = if point % SMALL != 0 || point + SMALL > end {
                    let run = &self.points[point..end.min((point + 1).next_multiple_of(SMALL))];
                    (run.iter().fold(RegSet::EMPTY, |all, &set| all | set), run.len())
                } else if point % LARGE != 0 || point + LARGE > end {
                    (self.small[point / SMALL], SMALL)
                } else {
                    (self.large[point / LARGE], LARGE)
                };
                regs = regs - taken;
                if regs.is_empty() {
                    return regs;
                }
                point += step;
            }
        }
        regs
    }

    /// The first point of `span` at which `reg` is taken.
    pub fn first_taken(&self, reg: PReg, span: Span) -> Option<Point> {
        let mut point = span.start as usize;
        while point < span.end as usize {
            if !self.large[point / LARGE].contains(reg) {
                point = (point / LARGE + 1) * LARGE;
            } else if !self.small[point / SMALL].contains(reg) {
                point = (point / SMALL + 1) * SMALL;
            } else if !self.points[point].contains(reg) {
                point += 1;
            } else {
                return Some(point as Point);
            }
        }
        None
    }
}
