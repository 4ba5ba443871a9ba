//! Moves lanes between registers of any sizes, by shuffles of two registers of one size.

use super::{Lowering, Pick};
use crate::builder::{LaneBits, LaneSources};
use crate::ir::*;
use smallvec::SmallVec;

impl Lowering<'_, '_> {
    /// The low lanes of `x` in a register of `bytes`. Any further lanes are undefined.
    pub fn resize(&mut self, x: NodeId, bytes: u32) -> NodeId {
        let ty = self.ty(x).filling(bytes);
        match self.as_const_lanes(x) {
            _ if self.ty(x) == ty => x,
            Some(mut lanes) => {
                lanes.resize(ty.lanes().into(), lanes[0]);
                self.b.constant_lanes(ty, &lanes)
            }
            None => self.target.resize(self, x, ty),
        }
    }

    /// The low or the high half of a register of 32 bytes or more.
    pub fn half(&mut self, x: NodeId, is_high: bool) -> NodeId {
        let half = self.ty(x).filling(self.ty(x).bytes() / 2);
        match self.as_const_lanes(x) {
            _ if !is_high => self.resize(x, half.bytes()),
            Some(lanes) => self.b.constant_lanes(half, &lanes[half.lanes().into()..]),
            None => self.target.high_half(self, x),
        }
    }

    pub fn concat(&mut self, low: NodeId, high: NodeId) -> NodeId {
        let ty = self.ty(low).filling(2 * self.ty(low).bytes());
        match (self.as_const_lanes(low), self.as_const_lanes(high)) {
            (Some(mut lanes), Some(more)) => {
                lanes.extend(more);
                self.b.constant_lanes(ty, &lanes)
            }
            _ if self.op(high) == Op::Undef => self.resize(low, ty.bytes()),
            _ => self.target.concat(self, low, high),
        }
    }

    /// The register whose lane `i` is lane `pick(i)` of `a` followed by `b`.
    pub fn shuffle(
        &mut self,
        a: NodeId,
        b: NodeId,
        pick: impl Fn(usize) -> Option<usize>,
    ) -> NodeId {
        let lanes = usize::from(self.ty(a).lanes());
        let source = |lane| pick(lane).map(|index| ([a, b][index / lanes], index % lanes));
        self.collect(self.ty(a), (0..lanes).map(source).collect())
    }

    /// `count` lanes of `x` from `start` on, at the bottom of the smallest register that holds them.
    pub(super) fn slice(&mut self, x: NodeId, start: usize, count: usize) -> NodeId {
        let ty = self.ty(x).filling((self.ty(x).lane().bytes() * count as u32).max(16));
        self.collect(ty, (start..start + count).map(|lane| Some((x, lane))).collect())
    }

    /// A register of type `ty` that starts with these lanes of other registers.
    pub fn collect(&mut self, ty: Type, mut sources: LaneSources) -> NodeId {
        let lanes = usize::from(ty.lanes());
        sources.resize(lanes, None);
        self.merge_constants(ty, &mut sources);
        let Some(&first) = sources.iter().flatten().next() else { return self.b.undef(ty) };
        let is_narrow = |&(x, _): &(NodeId, usize)| self.ty(x).bytes() < ty.bytes();
        let is_broadcast = sources.iter().all(|&source| source == Some(first));
        let mut computed =
            sources.iter().flatten().filter(|source| !self.is_constant(source.0)).peekable();
        if !is_broadcast && computed.peek().is_some() && computed.all(is_narrow) {
            return self.collect_halves(ty, &sources);
        }
        let mut registers = Values::new();
        for (x, lane) in sources.iter_mut().flatten() {
            while self.ty(*x).bytes() > ty.bytes() {
                let half = usize::from(self.ty(*x).lanes() / 2);
                (*x, *lane) =
                    (self.remembered_half(*x, *lane >= half, &mut registers), *lane % half);
            }
        }
        registers.clear();
        for &(x, _) in sources.iter().flatten() {
            if !registers.contains(&x) {
                registers.push(x);
            }
        }
        // Each step leaves the lanes that it has dealt with in their final places.
        let mut result = registers[0];
        for &next in &registers[usize::from(registers.len() > 1)..] {
            let pick = |source: &Option<(NodeId, usize)>| match (*source)? {
                (x, lane) if x == result => Some(lane as u8),
                (x, lane) => (x == next).then_some((lanes + lane) as u8),
            };
            let picks: SmallVec<[Pick; 64]> = sources.iter().map(pick).collect();
            let (a, b) = (self.resize(result, ty.bytes()), self.resize(next, ty.bytes()));
            let (b, is_last) =
                (if next == result { a } else { b }, Some(&next) == registers.last());
            result = self.shuffle_pair(a, b, &picks);
            // A shuffle may return one of the inputs that are still to come, whose lanes are then in place too.
            for (lane, source) in sources.iter_mut().enumerate().filter(|_| !is_last) {
                if picks[lane].is_some() {
                    *source = Some((result, lane));
                }
            }
        }
        result
    }

    /// As [`Self::half`], but made once even where the builder shares nothing. `known` holds pairs
    /// of a register and its low half, each followed by its high half.
    fn remembered_half(&mut self, x: NodeId, is_high: bool, known: &mut Values) -> NodeId {
        if let Some(entry) = known.chunks(3).find(|entry| entry[0] == x) {
            return entry[1 + usize::from(is_high)];
        }
        let halves = [false, true].map(|is_high| self.half(x, is_high));
        known.extend([x, halves[0], halves[1]]);
        halves[usize::from(is_high)]
    }

    /// Moves all constant lanes into one constant, each in its final place.
    fn merge_constants(&mut self, ty: Type, sources: &mut LaneSources) {
        let mut bits: LaneBits = smallvec::smallvec![None; sources.len()];
        for (position, source) in sources.iter_mut().enumerate() {
            if let Some((x, lane)) = *source
                && self.is_constant(x)
            {
                let scalar = self.b.extract(x, lane);
                (bits[position], *source) = (self.as_const(scalar), None);
            }
        }
        let Some(&filler) = bits.iter().flatten().next() else { return };
        let filled: LaneBits = bits.iter().map(|bits| bits.or(Some(filler))).collect();
        let constant = self.b.constant_lanes(ty, &filled);
        for (position, source) in
            sources.iter_mut().enumerate().filter(|&(at, _)| bits[at].is_some())
        {
            *source = Some((constant, position));
        }
    }

    fn collect_halves(&mut self, ty: Type, sources: &[Option<(NodeId, usize)>]) -> NodeId {
        let (low, high) = sources.split_at(sources.len() / 2);
        let [low, high] =
            [low, high].map(|half| self.collect(ty.filling(ty.bytes() / 2), half.into()));
        self.concat(low, high)
    }

    fn shuffle_pair(&mut self, a: NodeId, b: NodeId, picks: &[Pick]) -> NodeId {
        let (ty, lanes) = (self.ty(a), picks.len());
        if picks
            .iter()
            .enumerate()
            .all(|(lane, pick)| pick.is_none_or(|index| usize::from(index) == lane))
        {
            return a;
        }
        if let Some(shuffled) = self.target.shuffle(self, a, b, picks) {
            return shuffled;
        }
        let source = |index: u8| ([a, b][usize::from(index) / lanes], usize::from(index) % lanes);
        let sources: LaneSources = picks.iter().map(|pick| pick.map(source)).collect();
        if ty.bytes() > 16 {
            return self.collect_halves(ty, &sources);
        }
        let scalar = |source: &Option<_>| match *source {
            Some((x, lane)) => self.extract(x, lane),
            None => self.b.undef(ty.lane()),
        };
        let scalars: Values = sources.iter().map(scalar).collect();
        self.vector(ty, &scalars)
    }
}
