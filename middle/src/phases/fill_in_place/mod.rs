//! Rematerialises a large temporary: writes its contents where it is copied to, and drops its slot.
//!
//! `Box::new([[0.0; N]; M])` fills a row, copies that to each row of a second slot, allocates, and
//! copies again. `build-in-place` cannot help, since the target does not exist yet when the slots are
//! written. But their [`Contents`] follow from a few values, so the writing can be put off:
//!
//! ```text
//! for i in 0..N { row[i] = 0.0 }
//! for j in 0..M { copy(grid[j], row) }      =>     p = allocate()
//! p = allocate(); copy(p, grid)                    fill(p, 0, 4 * N * M)
//! ```
//!
//! This is a refinement because the slot is private and unobserved, so only its copies can tell what
//! it holds. Each is replaced, at its own place, by writes of the same bytes to the same target. Where
//! the slot held poison the target keeps its bytes.

mod contents;

use crate::analysis::alias::{Object, object_of};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use contents::{Byte, Contents, Describer, Piece, Source};
use rustc_hash::FxHashMap;

pub struct FillInPlace;

/// A smaller slot costs little, and is mostly split once its loops are unrolled.
const MIN_SIZE: u64 = 128;
/// The most writes, and the most copies, that a slot may have.
const MAX_USES: usize = 16;

impl RWPhase for FillInPlace {
    const NAME: &'static str = "fill-in-place";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.slots().iter().find(|slot| slot.size >= MIN_SIZE)?;
        // A fill may become a call of the C library, and a second return is a path of its own.
        if g.function.no_builtins || g.has_call(|call| call.returns_twice) {
            return None;
        }
        let temporaries = find_temporaries(g)?;
        let mut order: Vec<(SlotId, &Temporary)> =
            temporaries.iter().map(|(&slot, temporary)| (slot, temporary)).collect();
        // A slot is decided after those that it is copied to.
        order.sort_by_key(|&(slot, it)| std::cmp::Reverse((it.copies.first(), slot.index())));
        let mut describer = Describer::new(g, &temporaries);
        let mut filler = Filler::default();
        for (_, temporary) in order {
            let needed = temporary.copies.iter().filter(|copy| !filler.is_dropped(**copy));
            let described: Option<Vec<_>> =
                needed.map(|&copy| Some((copy, describer.read_by(copy)?))).collect();
            if let Some(copies) = described.filter(|copies| is_profitable(g, temporary, copies)) {
                let dropped = temporary.writes.iter().map(|&write| (write, Contents::new()));
                filler.replaced.extend(copies.into_iter().chain(dropped));
            }
        }
        (!filler.replaced.is_empty()).then(|| rebuild(g, context, |_| filler).0)
    }
}

/// A slot that is only written and copied from.
#[derive(Default)]
struct Temporary {
    writes: Vec<NodeId>,
    copies: Vec<NodeId>,
}

fn find_temporaries(g: &Graph) -> Option<FxHashMap<SlotId, Temporary>> {
    let is_candidate = |slot: usize| {
        g.slots()[slot].size >= MIN_SIZE && g.escapes().is_unobserved(SlotId::new(slot))
    };
    let mut all: FxHashMap<SlotId, Temporary> = (0..g.slots().len())
        .filter(|&slot| is_candidate(slot))
        .map(|slot| (SlotId::new(slot), Temporary::default()))
        .collect();
    let is_address = |n| matches!(g.op(n), Op::Slot(_) | Op::Offset);
    for (user, position) in g.uses_of(is_address) {
        if all.is_empty() {
            break;
        }
        let slot = match object_of(g, g.input(user, position)) {
            Object::Slot(slot) => slot,
            Object::Any => return None,
            _ => continue,
        };
        let Some(temporary) = all.get_mut(&slot) else { continue };
        match (g.op(user), position) {
            (op, _) if op.is_hint() || !g.is_pinned(user) => {}
            (Op::Store(_) | Op::Fill(_) | Op::Copy(_), 1) => temporary.writes.push(user),
            (Op::Copy(_), 2) => temporary.copies.push(user),
            _ => _ = all.remove(&slot),
        }
    }
    all.retain(|_, it| (1..=MAX_USES).contains(&it.writes.len()) && it.copies.len() <= MAX_USES);
    (!all.is_empty()).then_some(all)
}

/// A fill is no slower than a copy. Stores may be, so they are not to run more often than before.
fn is_profitable(g: &Graph, temporary: &Temporary, copies: &[(NodeId, Contents)]) -> bool {
    let has_stores = |contents: &Contents| {
        contents.iter().any(|piece| !matches!(piece.source, Source::Bytes(_)))
    };
    let mut slow = copies.iter().filter(|(_, contents)| has_stores(contents));
    match (slow.next(), slow.next()) {
        (None, _) => true,
        (Some(&(copy, _)), None) => {
            let around = g.loops().header(g.block(copy));
            let is_inside = |&write: &NodeId| {
                around.is_none_or(|header| g.loops().contains(header, g.block(write)))
            };
            temporary.writes.iter().all(is_inside)
        }
        (Some(_), Some(_)) => false,
    }
}

#[derive(Default)]
struct Filler {
    /// What takes the place of each write. That of a dropped slot is nothing.
    replaced: FxHashMap<NodeId, Contents>,
}

impl Filler {
    fn is_dropped(&self, write: NodeId) -> bool {
        self.replaced.get(&write).is_some_and(Contents::is_empty)
    }
}

impl Rewrite for Filler {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let Some(contents) = self.replaced.get(&n) else { return copier.copy_node(n) };
        if let (Op::Copy(align), false) = (copier.old.op(n), contents.is_empty()) {
            let target = copier.value(copier.old.input(n, 1));
            write(copier, contents, target, align);
        }
        copier.skip_effect(n);
    }
}

fn write(copier: &mut Copier, contents: &[Piece], target: NodeId, align: Align) {
    for &Piece { start, size, ref source } in contents {
        let (address, align) = (copier.b.offset(target, start as i64), align.at_offset(start));
        let word = copier.b.word();
        match *source {
            Source::Value(value) => {
                let value = copier.value(value);
                copier.b.store(address, value, align);
            }
            Source::Bytes(byte) => {
                let byte = match byte {
                    Byte::Constant(bits) => copier.b.constant(Type::I8, bits.into()),
                    Byte::Value(value) => copier.value(value),
                };
                let length = copier.b.constant(word, size);
                copier.b.effect(Op::Fill(align), &[address, byte, length], &[]);
            }
            Source::Repeated { stride, count, ref element } => {
                let b = &mut *copier.b;
                let (header, zero) = (b.label(), b.constant(word, 0));
                b.jump(header, &[zero]);
                let index = b.enter_loop(header).expect("just jumped to")[0];
                let goes_on = b.cmp_const(Cond::ULt, index, count);
                let [body, exit] = b.branch(goes_on, Likelihood::Unknown);
                b.resume_in(body.expect("the count is not zero"));
                let distance = b.binary_const(Op::Mul, index, stride);
                let address = b.binary(Op::Offset, address, distance);
                write(copier, element, address, align.at_offset(stride));
                let next = copier.b.binary_const(Op::Add, index, 1);
                copier.b.jump(header, &[next]);
                copier.b.resume_in(exit.expect("nothing is known of the index"));
            }
        }
    }
}
