//! Where the calls are: the instructions that clobber most caller-saved registers.

use std::ops::Range;

use super::cfg::{Cfg, late};
use crate::registers::RegSet;
use crate::spans::{Point, Span};

pub struct Calls {
    points: Vec<Point>,
    /// The total weight of the calls before each, and lastly of all.
    weight_before: Vec<f64>,
}

impl Calls {
    pub fn new(cfg: &Cfg, caller_saved: RegSet) -> Calls {
        let mut calls = Calls { points: Vec::new(), weight_before: vec![0.0] };
        let mut total = 0.0;
        for (index, inst) in cfg.body.insts.iter().enumerate() {
            if !inst.clobbers.is_empty()
                && (inst.clobbers & caller_saved).len() * 2 > caller_saved.len()
            {
                let point = late(index as u32);
                total += f64::from(cfg.weight_at(point));
                calls.points.push(point);
                calls.weight_before.push(total);
            }
        }
        calls
    }

    fn within(&self, span: Span) -> Range<usize> {
        let first = self.points.partition_point(|&point| point < span.start);
        match self.points.get(first) {
            Some(&point) if point < span.end => {
                first..self.points.partition_point(|&p| p < span.end)
            }
            _ => first..first,
        }
    }

    pub fn any_within(&self, span: Span) -> bool {
        !self.within(span).is_empty()
    }

    /// The total weight of the calls within `spans`.
    pub fn weight(&self, spans: &[Span]) -> f32 {
        let weight =
            |calls: Range<usize>| self.weight_before[calls.end] - self.weight_before[calls.start];
        spans.iter().map(|&span| weight(self.within(span))).sum::<f64>() as f32
    }
}
