//! The fixed point. Assumptions are made at loop headers, and checked on the back edges.
//!
//! A header's phi goes down a lattice: it keeps its first value; or it varies, but in a *bundle* with
//! the phis that have always been given what it was; or it is alone. Bundles only ever split.

use super::cells::Cells;
use super::symbols::{Replacement, Symbol, Symbols};
use super::{Findings, MAX_PHIS};
use crate::analysis::induction::Induction;
use crate::ir::*;
use crate::phase_man::{Analysis, Round};
use crate::summary::ProgramFacts;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What each cell holds, where that is known.
type Contents = SmallVec<[Option<Symbol>; 2]>;

#[derive(Clone, Copy, PartialEq)]
struct Guess {
    phi: NodeId,
    varies: bool,
    /// The first phi of its bundle.
    leader: NodeId,
    /// For a phi that starts undefined, the one value that it has been given since.
    adopted: Option<Symbol>,
}

struct Header {
    guesses: Vec<Guess>,
    /// For each cell, whether the loop changes it.
    changes: SmallVec<[bool; 8]>,
    on_entry: Contents,
}

pub struct Solver<'a> {
    g: &'a Graph,
    symbols: Symbols<'a>,
    cells: Cells,
    headers: FxHashMap<BlockId, Header>,
    /// For each block that has been reached, the cells at its end.
    at_end: Vec<Option<Contents>>,
}

impl Analysis for Solver<'_> {
    fn begin(&mut self, is_full: bool) {
        self.symbols.begin_round(is_full);
        if is_full {
            self.at_end.fill(None);
        }
    }

    fn visit(&mut self, block: BlockId, round: &mut Round) {
        let g = self.g;
        if self.cells.reach(g, block) {
            round.taint(BlockId::ENTRY);
        }
        let mut contents = self.arriving(block);
        let is_in_loop = g.loops().depth(block) > 0;
        if g.is_loop_header(block) {
            self.assume(block, &mut contents);
        } else if is_in_loop {
            self.join(block);
        }
        let end = g.terminator(block);
        if !contents.is_empty() {
            g.body(block).iter().chain([&end]).for_each(|&n| self.access(n, &mut contents));
        }
        let taken = match g.op(end) {
            Op::If(_) | Op::Switch(_) if is_in_loop => {
                let tested = self.symbols.of(g.input(end, 0));
                self.symbols.as_const(tested).and_then(|value| g.successor_for(end, value))
            }
            _ => None,
        };
        for (number, &successor) in (0..).zip(g.successors(block)) {
            if successor <= block {
                if self.check(block, successor, &contents) {
                    round.taint(successor);
                }
            } else if taken.is_none_or(|taken| taken == number) {
                round.reach(successor);
            }
        }
        self.at_end[block.index()] = Some(contents);
    }
}

impl<'a> Solver<'a> {
    pub fn new(g: &'a Graph, cells: Cells, program: &'a dyn ProgramFacts) -> Self {
        let (headers, at_end) = (FxHashMap::default(), vec![None; g.block_count()]);
        Solver { g, symbols: Symbols::new(g, program), cells, headers, at_end }
    }

    fn is_reached(&self, block: BlockId) -> bool {
        self.at_end[block.index()].is_some()
    }

    /// What the forward edges into a block agree on.
    fn arriving(&self, block: BlockId) -> Contents {
        let forward = self.g.predecessors(block).filter(|&from| from < block);
        let mut edges = forward.filter_map(|from| self.at_end[from.index()].as_ref());
        let unknown = || smallvec::smallvec![None; self.cells.cells.len()];
        let mut contents = edges.next().cloned().unwrap_or_else(unknown);
        for other in edges {
            let pairs = contents.iter_mut().zip(other);
            pairs.filter(|(ours, its)| *ours != *its).for_each(|(ours, _)| *ours = None);
        }
        contents
    }

    /// Gives values to the phis of a block that is no header.
    fn join(&mut self, block: BlockId) {
        let g = self.g;
        let mut distinct: Vec<(SmallVec<[Symbol; 4]>, NodeId)> = Vec::new();
        for &phi in g.phis(block).iter().filter(|&&phi| g.ty(phi).is_value()).take(MAX_PHIS) {
            let mut given = SmallVec::<[Symbol; 4]>::new();
            for (&value, from) in g.inputs(phi).iter().zip(g.predecessors(block)) {
                if self.is_reached(from) {
                    given.push(self.symbols.of(value));
                }
            }
            let symbols = &self.symbols;
            let defined = || given.iter().copied().filter(|&it| !symbols.is_undefined(it));
            let only = defined().next().filter(|&first| {
                defined().all(|other| other == first)
                    && (defined().count() == given.len() || symbols.above(first, block).is_some())
            });
            let twin = distinct.iter().find(|other| other.0 == given).map(|other| other.1);
            let value = only.or_else(|| twin.map(|twin| self.symbols.leaf(twin)));
            distinct.extend(value.is_none().then_some((given, phi)));
            self.symbols.assume(phi, value);
        }
    }

    fn assume(&mut self, block: BlockId, contents: &mut Contents) {
        let (g, symbols) = (self.g, &mut self.symbols);
        let header = self.headers.entry(block).or_insert_with(|| {
            let phis = g.phis(block).iter().filter(|&&phi| g.ty(phi).is_value()).take(MAX_PHIS);
            let guesses = phis.clone().map(|&phi| {
                // Knowing this from the start saves rounds, but would part a counter from its twin.
                let is_twin =
                    |&other: &NodeId| other != phi && g.input(other, 0) == g.input(phi, 0);
                let varies = Induction::new(g, block).step(phi).is_some_and(|step| step != 0)
                    && !phis.clone().any(is_twin);
                Guess { phi, varies, leader: NodeId::NONE, adopted: None }
            });
            let changes = smallvec::smallvec![false; contents.len()];
            Header { guesses: guesses.collect(), changes, on_entry: Contents::new() }
        });
        let first: Vec<_> =
            header.guesses.iter().map(|it| symbols.of(g.input(it.phi, 0))).collect();
        split_bundles(&mut header.guesses, &first);
        for (guess, first) in header.guesses.iter_mut().zip(first) {
            guess.adopted = guess.adopted.filter(|_| symbols.is_undefined(first));
            let value = match guess.varies {
                false => Some(guess.adopted.unwrap_or(first)),
                true => (guess.leader != guess.phi).then(|| symbols.leaf(guess.leader)),
            };
            symbols.assume(guess.phi, value);
        }
        let changed = contents.iter_mut().zip(&header.changes).filter(|(_, changes)| **changes);
        changed.for_each(|(content, _)| *content = None);
        header.on_entry = contents.clone();
    }

    /// Compares what a back edge passes with what was assumed. Returns whether that was wrong.
    fn check(&mut self, latch: BlockId, block: BlockId, contents: &Contents) -> bool {
        let (g, symbols) = (self.g, &mut self.symbols);
        let header = self.headers.get_mut(&block).expect("it dominates the latch");
        let given: Vec<_> = g.passed_values(latch).take(MAX_PHIS).map(|n| symbols.of(n)).collect();
        let before = header.guesses.clone();
        for (guess, &given) in header.guesses.iter_mut().zip(&given) {
            if guess.varies || symbols.is_undefined(given) {
                continue;
            }
            let first = symbols.of(g.input(guess.phi, 0));
            guess.varies = match symbols.is_undefined(first) {
                false => given != first,
                true => {
                    *guess.adopted.get_or_insert(given) != given
                        || symbols.above(given, block).is_none()
                }
            };
        }
        split_bundles(&mut header.guesses, &given);
        let mut was_wrong =
            header.guesses.iter().zip(before).any(|(now, before)| match now.varies {
                true => *now != before,
                false => now.adopted != before.adopted,
            });
        for ((changes, assumed), now) in
            header.changes.iter_mut().zip(&header.on_entry).zip(contents)
        {
            let differs = assumed.is_some() && assumed != now;
            (*changes, was_wrong) = (*changes || differs, was_wrong || differs);
        }
        was_wrong
    }

    fn access(&mut self, n: NodeId, contents: &mut Contents) {
        let g = self.g;
        for (&cell, content) in self.cells.cells.iter().zip(contents) {
            let is_whole = |value| g.input(n, 1) == cell.address && g.ty(value) == cell.ty;
            if !self.cells.is_tracked(g, cell) {
                *content = None;
            }
            match g.op(n) {
                Op::Load(_) if is_whole(n) => self.symbols.assume(n, *content),
                Op::Store(_) if is_whole(g.input(n, 2)) => {
                    // What is left of an undefined value in memory is not ours to choose.
                    let stored = self.symbols.of(g.input(n, 2));
                    *content = Some(stored).filter(|&stored| !self.symbols.is_undefined(stored));
                }
                _ if g.ty(n) == Type::MEMORY && self.cells.may_write(g, n, cell) => *content = None,
                _ => {}
            }
        }
    }

    /// What the certified assumptions allow, if that is anything new.
    pub fn findings(&self) -> Option<Findings> {
        let g = self.g;
        let mut findings = Findings::default();
        let mut is_new = false;
        for (n, symbol) in self.symbols.assumptions() {
            let block = g.block(n);
            let guesses = self.headers.get(&block).map_or(&[][..], |header| &header.guesses);
            let replacement = match guesses.iter().find(|guess| guess.phi == n) {
                Some(guess) if guess.varies => Some(Replacement::Node(guess.leader)),
                Some(Guess { adopted: None, .. }) => Some(Replacement::Node(g.input(n, 0))),
                _ if g.op(n) == Op::Phi => self.symbols.above(symbol, block),
                _ => self.symbols.as_const(symbol).map(Replacement::Constant),
            };
            is_new |= replacement.is_some();
            findings.values.extend(replacement.map(|replacement| (n, replacement)));
        }
        for block in g.blocks().filter(|&block| self.is_reached(block)) {
            let mut reached = g.successors(block).iter().filter(|&&to| self.is_reached(to));
            if let (2.., Some(&only), None) =
                (g.successors(block).len(), reached.next(), reached.next())
            {
                findings.taken.insert(block, only);
            }
        }
        (is_new || !findings.taken.is_empty()).then_some(findings)
    }
}

/// Keeps together only the phis that are given the same.
fn split_bundles(guesses: &mut [Guess], given: &[Symbol]) {
    for at in (0..guesses.len()).rev() {
        let key = |at: usize| (guesses[at].leader, guesses[at].varies, given[at]);
        let first = (0..at).find(|&other| key(other) == key(at)).unwrap_or(at);
        guesses[at].leader = guesses[first].phi;
    }
}
