//! Replaces a copy of constant data that is nearly all zeros by a fill and a few stores.
//!
//! rustc makes such a constant of a struct that starts with an empty buffer. Once it is no longer
//! copied, it takes no room in the image.
//!
//! The fill and the stores write the bytes that the copy did, and no other.

use crate::analysis::alias::MemoryRange;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct SparseCopies;

/// The bytes of data that a store must spare, and the fill too. It is twice what one takes, since
/// other functions may copy the same constant.
const BYTES_PER_STORE: u64 = 16;
const MAX_STORES: usize = 64;

impl RWPhase for SparseCopies {
    const NAME: &'static str = "sparse-copies";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let plans = g.nodes().filter_map(|n| Some((n, Stores::of(g, n, context)?)));
        let plans: FxHashMap<_, _> = plans.collect();
        (!plans.is_empty()).then(|| rebuild(g, context, |_| Filler(plans)).0)
    }
}

/// What is left of a copy after a fill with zeros.
struct Stores {
    ty: Type,
    /// From the start of the copy.
    offsets: Vec<u64>,
}

impl Stores {
    fn of(g: &Graph, n: NodeId, context: &Context) -> Option<Stores> {
        let Op::Copy(align) = g.op(n) else { return None };
        let source = MemoryRange::read_by(g, n).filter(|_| !g.function.no_builtins)?;
        let Op::Address(symbol) = g.op(source.base) else { return None };
        let (start, size) = (u64::try_from(source.offset).ok()?, source.size?);
        let data = context.program.constant(symbol).filter(|_| size >= 2 * BYTES_PER_STORE)?;
        let word = u64::from(g.function.word.bytes());
        let unit = word.min(align.bytes()).min(1 << size.trailing_zeros());

        let bytes = data.bytes.iter().zip(0..).skip(start as usize).take(size as usize);
        let nonzero = bytes.filter(|it| *it.0 != 0).map(|it| it.1);
        let in_pointers = data.pointers.iter().flat_map(|it| it.offset..it.offset + word);
        let within = nonzero.chain(in_pointers).filter(|at| (start..start + size).contains(at));
        let mut offsets = Vec::new();
        for offset in within.map(|at| (at - start) / unit * unit) {
            if offsets.len() == MAX_STORES {
                return None;
            }
            offsets.extend((!offsets.contains(&offset)).then_some(offset));
        }
        let is_sparse = (offsets.len() as u64 + 1) * BYTES_PER_STORE <= size;
        is_sparse.then_some(Stores { ty: Type::int(8 * unit as u32)?, offsets })
    }
}

struct Filler(FxHashMap<NodeId, Stores>);

impl Rewrite for Filler {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let (Op::Copy(align), Some(stores)) = (copier.old.op(n), self.0.get(&n)) else {
            return copier.copy_node(n);
        };
        let [to, from, size] = [1, 2, 3].map(|at| copier.value(copier.old.input(n, at)));
        let zero = copier.b.constant(Type::I8, 0);
        copier.b.effect(Op::Fill(align), &[to, zero, size], &[]);
        for &offset in &stores.offsets {
            let [to, from] = [to, from].map(|base| copier.b.offset(base, offset as i64));
            let value = copier.b.load(stores.ty, from, align.at_offset(offset));
            copier.b.store(to, value, align.at_offset(offset));
        }
        copier.skip_effect(n);
    }
}
