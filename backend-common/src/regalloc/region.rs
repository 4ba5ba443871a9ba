//! Finds the region of the control-flow graph in which a bundle should hold a register that is
//! free only in places.
//!
//! All edges that leave one branch, or enter one merge, form a *junction*, at which the value is
//! either in the register or in its slot. A block that uses the value pulls its junctions towards
//! the register; one with an obstacle pushes them away; any other links its two junctions, at the
//! price of a load or store if they differ. The best choice is a minimum cut. It is approximated by
//! contracting links from the heaviest down, and cutting one only where both sides pull apart
//! harder than it holds. A loop is thus decided as a whole before the code around it.

use std::ops::Range;

use super::assign::SAVE_COST;
use super::bundles::{BundleId, Bundles};
use super::calls::Calls;
use super::cfg::{Cfg, early};
use super::function::OperandKind;
use super::occupancy::Occupancy;
use super::uses::{Need, REMAT, Use};
use super::webs::Webs;
use crate::machine::Block;
use crate::registers::{PReg, RegSet};
use crate::spans::{Span, clip, covers, push_joined};
use crate::union_find::UnionFind;

/// The search looks at this many blocks, and some more for each use. Beyond them the value is
/// spilled.
const BASE_BUDGET: usize = 128;
const BUDGET_PER_USE: usize = 16;

/// How many of the most promising registers are worked out in full.
const FINALISTS: usize = 3;

/// A pull that nothing outweighs.
const FORBIDDEN: f32 = -1e30;

/// The bundle to split.
pub struct Subject<'a> {
    cfg: &'a Cfg<'a>,
    spans: &'a [Span],
    uses: &'a [Use],
    /// The cost of a reload for each unit of weight.
    reload: f32,
    /// No store costs more than one at the definition.
    store_limit: f32,
}

impl<'a> Subject<'a> {
    pub fn new(cfg: &'a Cfg, webs: &Webs, bundles: &'a Bundles, id: BundleId) -> Subject<'a> {
        let web = &webs[bundles[id].web];
        let (reload, store_limit) = if web.is_remat { (REMAT, 0.0) } else { (1.0, web.def_weight) };
        Subject { cfg, spans: bundles.spans(id), uses: bundles.uses(id), reload, store_limit }
    }
}

/// What a region must avoid.
pub enum Obstacles<'a> {
    /// Calls, for an imaginary register that nothing else wants.
    Calls(&'a Calls),
    /// Whatever is in one of `regs`.
    Registers { occupancy: &'a Occupancy, regs: RegSet, unsaved: RegSet, hinted: Option<PReg> },
}

impl Obstacles<'_> {
    fn regs(&self) -> RegSet {
        match self {
            Obstacles::Calls(_) => RegSet::EMPTY.with(PReg::int(0)),
            Obstacles::Registers { regs, .. } => *regs,
        }
    }

    /// Those of `regs` that are free wherever the subject is live in `window`.
    fn free(&self, regs: RegSet, subject: &Subject, window: Span) -> RegSet {
        let mut spans = clip(subject.spans, window);
        match self {
            Obstacles::Calls(calls) if spans.any(|span| calls.any_within(span)) => RegSet::EMPTY,
            Obstacles::Calls(_) => regs,
            Obstacles::Registers { occupancy, .. } => occupancy.free(regs, spans),
        }
    }

    /// What choosing `reg` is worth, if its region gains `gain`.
    fn worth(&self, reg: PReg, gain: f32) -> f32 {
        match self {
            Obstacles::Registers { unsaved, .. } if unsaved.contains(reg) => gain - SAVE_COST,
            Obstacles::Registers { hinted, .. } if *hinted == Some(reg) => gain * 1.1,
            _ => gain,
        }
    }
}

/// The subject's stay in one block.
struct Part {
    block: Block,
    uses: Range<usize>,
    /// The nodes of the junctions through which the value enters and leaves.
    entry: Option<usize>,
    exit: Option<usize>,
    /// The registers that are free throughout.
    free: RegSet,
    /// The pulls on the two junctions.
    pulls: [Pull; 2],
}

/// A block's pull on one junction, which depends on the register.
#[derive(Clone, Copy, Default)]
struct Pull {
    /// The registers that are free from the junction to the nearest use, and what they gain.
    reaching: RegSet,
    gain: f32,
    /// What others lose.
    loss: f32,
    /// Registers that the terminator itself takes. Reloading on its edges would fill landing pads.
    forbidden: RegSet,
}

impl Pull {
    fn on(&self, reg: PReg) -> f32 {
        match (self.reaching.contains(reg), self.forbidden.contains(reg)) {
            (true, _) => self.gain,
            (false, false) => -self.loss,
            (false, true) => FORBIDDEN,
        }
    }
}

/// Scratch space, kept from one search to the next.
#[derive(Default)]
pub struct RegionFinder {
    parts: Vec<Part>,
    /// The junction of each node. The first `explored` have all their blocks among the parts.
    junctions: Vec<usize>,
    explored: usize,
    node_of_junction: Vec<Option<u32>>,
    has_part: Vec<bool>,
    /// The parts without uses that the value passes through, the heaviest first.
    links: Vec<usize>,
    clusters: UnionFind,
    /// For each cluster of nodes, what it gains by being in the register.
    pulls: Vec<f32>,
}

impl RegionFinder {
    /// The best register and the windows of its region, if any region gains anything.
    pub fn find(&mut self, subject: &Subject, obstacles: &Obstacles) -> Option<(PReg, Vec<Span>)> {
        self.explore(subject, obstacles);
        let mut best = None;
        let mut best_worth = 0.0;
        let mut solved = None;
        for reg in self.finalists(obstacles) {
            let worth = obstacles.worth(reg, self.solve(subject, reg));
            solved = Some(reg);
            if worth > best_worth {
                (best, best_worth) = (Some(reg), worth);
            }
        }
        let reg = best?;
        if solved != best {
            self.solve(subject, reg);
        }
        Some((reg, self.windows(subject, obstacles, reg)))
            .filter(|(_, windows)| !windows.is_empty())
    }

    /// Gathers the parts, breadth first from the uses.
    fn explore(&mut self, subject: &Subject, obstacles: &Obstacles) {
        let cfg = subject.cfg;
        let count = cfg.body.blocks.len();
        self.parts.drain(..).for_each(|part| self.has_part[part.block.index()] = false);
        self.junctions.drain(..).for_each(|junction| self.node_of_junction[junction] = None);
        self.has_part.resize(count, false);
        self.node_of_junction.resize(count * 2, None);

        let mut first = 0;
        for uses in subject.uses.chunk_by(|a, b| cfg.block_at(a.point) == cfg.block_at(b.point)) {
            self.add_part(
                subject,
                obstacles,
                cfg.block_at(uses[0].point),
                first..first + uses.len(),
            );
            first += uses.len();
        }
        let mut budget = BASE_BUDGET + BUDGET_PER_USE * self.parts.len();
        self.explored = 0;
        while let Some(&junction) = self.junctions.get(self.explored) {
            let centre = [Block((junction / 2) as u32)];
            let (before, after) = match junction % 2 {
                0 => (cfg.predecessors(centre[0]), &centre[..]),
                _ => (&centre[..], cfg.body.successors(centre[0])),
            };
            let Some(left) = budget.checked_sub(before.len() + after.len() - 1) else { break };
            budget = left;
            let leaving = before.iter().map(|&block| (block, cfg.span(block).end - 1));
            let entering = after.iter().map(|&block| (block, cfg.span(block).start));
            for (block, point) in leaving.chain(entering) {
                if !self.has_part[block.index()] && covers(subject.spans, point) {
                    self.add_part(subject, obstacles, block, 0..0);
                }
            }
            self.explored += 1;
        }

        let is_link =
            |part: &Part| part.uses.is_empty() && part.entry.is_some() && part.exit.is_some();
        self.links.clear();
        self.links.extend((0..self.parts.len()).filter(|&index| is_link(&self.parts[index])));
        let weight =
            |&index: &usize| std::cmp::Reverse(cfg.weight(self.parts[index].block).to_bits());
        self.links.sort_by_key(weight);
    }

    fn node(&mut self, junction: usize) -> usize {
        *self.node_of_junction[junction].get_or_insert_with(|| {
            self.junctions.push(junction);
            self.junctions.len() as u32 - 1
        }) as usize
    }

    fn add_part(
        &mut self,
        subject: &Subject,
        obstacles: &Obstacles,
        block: Block,
        uses: Range<usize>,
    ) {
        let cfg = subject.cfg;
        let span = cfg.span(block);
        let entry = cfg.predecessors(block).first().and_then(|&from| exit_junction(cfg, from));
        let entry = entry.filter(|_| covers(subject.spans, span.start)).map(|j| self.node(j));
        let exit = exit_junction(cfg, block).filter(|_| covers(subject.spans, span.end - 1));
        let exit = exit.map(|junction| self.node(junction));

        let all = obstacles.regs();
        let free = obstacles.free(all, subject, span);
        let free_in =
            |start, end| free | obstacles.free(all - free, subject, Span::new(start, end));
        let weight = cfg.weight(block);
        let (reload, store) = (weight * subject.reload, weight.min(subject.store_limit) / 2.0);
        let mut pulls =
            [store, reload].map(|loss| Pull { reaching: free, loss, ..Pull::default() });
        if exit.is_some() && free != all {
            pulls[1].forbidden = all - free_in(span.end - 2, span.end);
        }
        let here = &subject.uses[uses.clone()];
        if let (Some(first), Some(last)) = (here.first(), here.last()) {
            let defines = here.iter().any(|u| u.kind == OperandKind::Def);
            pulls[0].reaching = free_in(span.start, first.cut_after());
            pulls[0].gain = reload.min(here.iter().map(|u| u.cost).sum());
            pulls[1].reaching = free_in(last.cut_before(), span.end);
            pulls[1].gain = if defines { weight } else { store };
        }
        self.has_part[block.index()] = true;
        self.parts.push(Part { block, uses, entry, exit, free, pulls });
    }

    /// The registers with the best rough balance of gains and losses.
    fn finalists(&self, obstacles: &Obstacles) -> impl Iterator<Item = PReg> + use<> {
        let mut scores = [(0.0, 0.0); 32];
        for part in &self.parts {
            for (pull, _) in
                part.pulls.iter().zip([part.entry, part.exit]).filter(|p| p.1.is_some())
            {
                if pull.gain > 0.0 {
                    pull.reaching
                        .iter()
                        .for_each(|reg| scores[reg.number() as usize].0 += pull.gain);
                }
                // A hot obstacle far from the uses is simply avoided, so only a share counts.
                let others = obstacles.regs() - pull.reaching;
                others.iter().for_each(|reg| scores[reg.number() as usize].1 += pull.loss);
            }
        }
        let mut ranked: smallvec::SmallVec<[(f32, PReg); 32]> = (obstacles.regs().iter())
            .map(|reg| (scores[reg.number() as usize], reg))
            .map(|((gain, loss), reg)| {
                (obstacles.worth(reg, gain * (1.0 - 0.5 * loss / (gain + loss))), reg)
            })
            .filter(|&(score, _)| score > 0.0)
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().take(FINALISTS).map(|(_, reg)| reg)
    }

    /// Decides every junction for `reg`, and returns the gain.
    fn solve(&mut self, subject: &Subject, reg: PReg) -> f32 {
        self.clusters.reset(self.junctions.len());
        self.pulls.clear();
        self.pulls.resize(self.explored, 0.0);
        self.pulls.resize(self.junctions.len(), FORBIDDEN);
        for part in &self.parts {
            for (pull, node) in part.pulls.iter().zip([part.entry, part.exit]) {
                node.into_iter().for_each(|node| self.pulls[node] += pull.on(reg));
            }
        }
        for part in self.links.iter().map(|&index| &self.parts[index]) {
            let (Some(entry), Some(exit), true) = (part.entry, part.exit, part.free.contains(reg))
            else {
                continue;
            };
            let (a, b) = (self.clusters.find(entry), self.clusters.find(exit));
            let (high, low) = if self.pulls[a] > self.pulls[b] { (a, b) } else { (b, a) };
            let strength = subject.cfg.weight(part.block) * subject.reload;
            if self.pulls[high] > strength && self.pulls[low] < -strength {
                self.pulls[high] -= strength;
                self.pulls[low] += strength;
            } else if a != b {
                self.clusters.attach(low, high);
                self.pulls[high] += std::mem::take(&mut self.pulls[low]);
            }
        }
        self.pulls.iter().filter(|&&pull| pull > 0.0).sum()
    }

    /// The stretches of each block that the solved region holds, in order.
    fn windows(&mut self, subject: &Subject, obstacles: &Obstacles, reg: PReg) -> Vec<Span> {
        let cfg = subject.cfg;
        let only = RegSet::EMPTY.with(reg);
        let is_free = |start, end| !obstacles.free(only, subject, Span::new(start, end)).is_empty();
        let mut windows = Vec::new();
        for part in &self.parts {
            let [enters, leaves] = [part.entry, part.exit]
                .map(|node| node.is_some_and(|node| self.pulls[self.clusters.find(node)] > 0.0));
            let (span, uses) = (cfg.span(part.block), &subject.uses[part.uses.clone()]);
            // A block that the value ends in, or starts in, without a use costs nothing to hold.
            let passes = (enters || part.entry.is_none()) && (leaves || part.exit.is_none());
            if passes
                && (enters || leaves)
                && part.free.contains(reg)
                && (enters && leaves || uses.is_empty())
            {
                windows.push(span);
                continue;
            }
            let mut head = span.start;
            // One store after a merge serves all its edges.
            if enters && cfg.predecessors(part.block).len() > 1 && is_free(head, head + 2) {
                head += 2;
            }
            for u in uses.iter().take_while(|_| enters) {
                if !is_free(head, u.cut_after()) {
                    break;
                }
                head = u.cut_after();
            }
            windows.push(Span::new(span.start, head));
            if leaves {
                let before_terminator = early(cfg.body.terminator(part.block));
                let mut tail =
                    if cfg.ends_in_jump(part.block) { span.end } else { before_terminator };
                let mut reached = span.end;
                for u in uses.iter().rev().take_while(|u| u.cut_before() >= head) {
                    if !is_free(u.cut_before(), reached) {
                        break;
                    }
                    reached = u.cut_before();
                    // A load before a move that could itself load is wasted.
                    if u.need != Need::Any || u.kind == OperandKind::Def || u.point % 2 == 0 {
                        tail = reached;
                    }
                }
                windows.push(Span::new(tail, span.end));
            }
        }
        windows.sort_unstable();
        let mut joined = Vec::with_capacity(windows.len());
        windows.into_iter().for_each(|window| push_joined(&mut joined, window));
        joined
    }
}

/// Junction `2b` is the merge at the top of block `b`, and `2b + 1` the branch at its end.
fn exit_junction(cfg: &Cfg, block: Block) -> Option<usize> {
    match cfg.body.successors(block) {
        [] => None,
        [only] => Some(only.index() * 2),
        _ => Some(block.index() * 2 + 1),
    }
}
