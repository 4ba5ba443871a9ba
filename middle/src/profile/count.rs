//! Instrumentation: makes a function count its calls, its branches and the targets of its indirect calls.
//!
//! Counters are *cells* of eight bytes in one array. Additions are atomic, so no count of another
//! thread or process is lost. A function's cells are:
//!
//! | Cells | Hold |
//! |---|---|
//! | 1 | How often it was called |
//! | 1 | Its own address, if that is taken and it has run |
//! | 1 for each arm of a branch | How often that was taken |
//! | 2 for each bucket of an indirect call | The last target whose address hashed to it, and how often any did |
//!
//! An address is stored as its distance from the array, which is the same in every run. Where two
//! targets share a bucket, the more frequent is likely to have been the last.
//!
//! No code of the program can name the array, so apart from it the function does what it did.

use super::{SiteKind, Sites};
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Rewrite, rebuild};
use crate::{NoProgramFacts, Target};
use rustc_hash::FxHashMap;

pub const CELL_BYTES: usize = 8;
/// Among a function's cells.
pub const FIRST_SITE_CELL: usize = 2;
const BUCKET_BITS: u32 = 5;
/// Fibonacci hashing: 2^32 over the golden ratio.
const SPREAD: u64 = 0x9e37_79b9;

impl SiteKind {
    pub fn cells(self) -> usize {
        match self {
            SiteKind::Branch { arms } => arms as usize,
            SiteKind::IndirectCall => 2 << BUCKET_BITS,
        }
    }
}

impl Sites {
    /// The function with counters, whose cells start at `first_cell` of `array`. `own` is its symbol,
    /// if an indirect call may reach it.
    pub fn count(
        &self,
        g: &Graph,
        (array, first_cell): (SymbolId, usize),
        own: Option<SymbolId>,
        target: &dyn Target,
    ) -> Graph {
        let (mut cells, mut next) = (FxHashMap::default(), first_cell + FIRST_SITE_CELL);
        for &(n, kind) in &self.0 {
            cells.insert(n, next);
            next += kind.cells();
        }
        let prepare = |copier: &mut Copier| {
            copier.adds_effects_to_loops = true;
            Counter { array, first_cell, own, cells }
        };
        rebuild(g, &Context::new(target, &NoProgramFacts, &()), prepare).0
    }
}

struct Counter {
    array: SymbolId,
    first_cell: usize,
    own: Option<SymbolId>,
    /// The first of each site.
    cells: FxHashMap<NodeId, usize>,
}

impl Counter {
    fn cell(&self, b: &mut Builder, number: usize) -> NodeId {
        let array = b.address(Op::Address(self.array));
        b.offset(array, (number * CELL_BYTES) as i64)
    }

    fn distance(&self, b: &mut Builder, function: NodeId) -> NodeId {
        let array = b.address(Op::Address(self.array));
        b.binary(Op::Sub, function, array)
    }

    fn count_target(&self, copier: &mut Copier, n: NodeId) {
        let Some(&first) = copier.old.op(n).as_call().and(self.cells.get(&n)) else { return };
        let (callee, b) = (copier.value(copier.old.input(n, 1)), &mut *copier.b);
        let distance = self.distance(b, callee);
        let low = b.resize(distance, Type::I32);
        let spread = b.binary_const(Op::Mul, low, SPREAD);
        let number = b.binary_const(Op::LShr, spread, (32 - BUCKET_BITS).into());
        let number = b.resize(number, b.word());
        let (first, bytes) =
            (self.cell(b, first), b.binary_const(Op::Mul, number, 2 * CELL_BYTES as u64));
        let bucket = b.binary(Op::Offset, first, bytes);
        b.effect(Op::AtomicStore(Ordering::Relaxed), &[bucket, distance], &[]);
        let count = b.offset(bucket, CELL_BYTES as i64);
        increment(b, count);
    }
}

fn increment(b: &mut Builder, cell: NodeId) {
    let (add, word) = (Op::AtomicUpdate(Update::Add, Ordering::Relaxed), b.word());
    let one = b.constant(word, 1);
    let before = b.effect(add, &[cell, one], &[word])[0];
    if word == Type::I32 {
        let wraps = b.cmp_const(Cond::Eq, before, word.mask());
        let (high, carry) = (b.offset(cell, 4), b.resize(wraps, word));
        b.effect(add, &[high, carry], &[word]);
    }
}

impl Rewrite for Counter {
    const KEEPS_WRITES: bool = true;

    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if block == BlockId::ENTRY {
            let b = &mut *copier.b;
            let calls = self.cell(b, self.first_cell);
            increment(b, calls);
            if let Some(own) = self.own {
                let (cell, own) = (self.cell(b, self.first_cell + 1), b.address(Op::Address(own)));
                let distance = self.distance(b, own);
                b.effect(Op::AtomicStore(Ordering::Relaxed), &[cell, distance], &[]);
            }
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        let (old, head) = (copier.old, copier.old.head(block));
        if let Op::Proj(arm) = old.op(head)
            && matches!(old.op(old.input(head, 0)), Op::If(_) | Op::Switch(_))
            && let Some(first) = self.cells.get(&old.input(head, 0))
        {
            let cell = self.cell(copier.b, first + arm as usize);
            increment(copier.b, cell);
        }
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        self.count_target(copier, n);
        copier.copy_node(n);
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        self.count_target(copier, copier.old.terminator(block));
        copier.copy_terminator(block, self);
    }
}
