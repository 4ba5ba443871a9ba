//! A `memcpy` for firmware that is to be fast.
//!
//! That of `compiler_builtins` moves one word in each turn of its loops, and has a long way to them.
//! This one moves four. It copies bytes until the destination is aligned, then words, then bytes again.
//!
//! No access is misaligned, since a device's memory may mind that even where the CPU does not. Where
//! the source is then misaligned, it loads the aligned words around it and shifts each two together.
//! Those words may reach past the source, but each holds one of its bytes, so no load can fault. The
//! graph is never inlined, so no phase learns the source's bounds.

use crate::builder::Builder;
use crate::ir::*;
use crate::small_helpers::{arms, helper_builder};

/// The words that one turn of the main loops moves.
const BLOCK: u64 = 4;
/// A copy of fewer words than this goes by bytes.
const SHORT_WORDS: u64 = 3;

/// The destination, the source, and the bytes that are loaded but not yet stored.
type Cursor = [NodeId; 3];

/// Makes what to store of a loaded value and the waiting bytes, and the bytes that wait then.
type Merge<'m> = &'m dyn Fn(&mut Builder, NodeId, NodeId) -> (NodeId, NodeId);

/// The body, compiled as `like` is.
pub fn fast_memcpy(like: &Function) -> Graph {
    let (word, bytes) = (like.word, u64::from(like.word.bytes()));
    // A higher level would unroll the loops that do the few odd bytes.
    let mut builder = helper_builder(like, OptLevel::O1, Signature::of(&[word; 3], &[word]));
    let b = &mut builder;
    let [to, from, length] = [0, 1, 2].map(|position| b.param(position));
    let (end, none, tail) = (b.binary(Op::Offset, to, length), b.constant(word, 0), b.label());
    let plain: Merge = &|_, value, waiting| (value, waiting);
    let byte = |b: &mut Builder, at| copy(b, at, Type::I8, 1, plain);
    let words = |b: &mut Builder, at: Cursor, merge: Merge| {
        [BLOCK, 1].into_iter().fold(at, |at, count| {
            let left = b.binary(Op::Sub, end, at[0]);
            let whole = b.binary_const(Op::And, left, !(count * bytes - 1) & word.mask());
            let last = b.binary(Op::Offset, at[0], whole);
            let is_left = |b: &mut Builder, to| b.cmp(Cond::Ne, to, last);
            repeat(b, at, is_left, |b, at| copy(b, at, word, count, merge))
        })
    };

    let is_long = b.cmp_const(Cond::UGe, length, SHORT_WORDS * bytes);
    let [long, short] = arms(b, is_long);
    b.resume_in(short);
    copy_short(b, to, from, length);
    b.resume_in(long);
    let is_misaligned = |b: &mut Builder, address| {
        let excess = b.binary_const(Op::And, address, bytes - 1);
        b.cmp_const(Cond::Ne, excess, 0)
    };
    let at = repeat(b, [to, from, none], is_misaligned, byte);
    let needs_shifts = is_misaligned(b, at[1]);
    let [misaligned, aligned] = arms(b, needs_shifts);
    b.resume_in(misaligned);
    let excess = b.binary_const(Op::And, at[1], bytes - 1);
    let down = b.binary_const(Op::Shl, excess, 3);
    let (bits, back) = (b.constant(word, 8 * bytes), b.binary(Op::Sub, none, excess));
    let (up, first) = (b.binary(Op::Sub, bits, down), b.binary(Op::Offset, at[1], back));
    let loaded = b.load(word, first, Align::new(bytes));
    let start = [at[0], b.binary_const(Op::Offset, first, bytes), b.binary(Op::LShr, loaded, down)];
    let reached = words(b, start, &|b, value, waiting| {
        let raised = b.binary(Op::Shl, value, up);
        (b.binary(Op::Or, waiting, raised), b.binary(Op::LShr, value, down))
    });
    let done = b.binary(Op::Sub, reached[0], to);
    let source = b.binary(Op::Offset, from, done);
    b.jump(tail, &[reached[0], source]);
    b.resume_in(aligned);
    let reached = words(b, at, plain);
    b.jump(tail, &reached[..2]);

    let rest = b.enter(tail).expect("both arms lead here");
    repeat(b, [rest[0], rest[1], none], |b, to| b.cmp(Cond::Ne, to, end), byte);
    b.exit(Op::Return, &[to]);
    builder.finish()
}

/// Copies bytes downwards and returns. That takes so few registers that it needs no frame.
fn copy_short(b: &mut Builder, to: NodeId, from: NodeId, length: NodeId) {
    let is_left = |b: &mut Builder, index| b.cmp_const(Cond::SGe, index, 0);
    let last = b.binary_const(Op::Sub, length, 1);
    repeat(b, [last; 3], is_left, |b, [index, ..]| {
        let [to, from] = [to, from].map(|base| b.binary(Op::Offset, base, index));
        let byte = b.load(Type::I8, from, Align::BYTE);
        b.store(to, byte, Align::BYTE);
        [b.binary_const(Op::Sub, index, 1); 3]
    });
    b.exit(Op::Return, &[to]);
}

/// Copies `count` aligned values.
fn copy(b: &mut Builder, at: Cursor, ty: Type, count: u64, merge: Merge) -> Cursor {
    let ([to, from, mut waiting], size) = (at, u64::from(ty.bytes()));
    for offset in (0..count).map(|number| number * size) {
        let [to, from] = [to, from].map(|base| b.binary_const(Op::Offset, base, offset));
        let loaded = b.load(ty, from, Align::new(size));
        let (stored, left) = merge(b, loaded, waiting);
        waiting = left;
        b.store(to, stored, Align::new(size));
    }
    let [to, from] = [to, from].map(|base| b.binary_const(Op::Offset, base, count * size));
    [to, from, waiting]
}

/// `while goes_on(destination) { step }`, as a rotated loop.
fn repeat(
    b: &mut Builder,
    first: Cursor,
    goes_on: impl Fn(&mut Builder, NodeId) -> NodeId,
    step: impl FnOnce(&mut Builder, Cursor) -> Cursor,
) -> Cursor {
    let (header, done) = (b.label(), b.label());
    let test = |b: &mut Builder, at: Cursor| {
        let condition = goes_on(b, at[0]);
        for (arm, label) in arms(b, condition).into_iter().zip([header, done]) {
            b.resume_in(arm);
            b.jump(label, &at);
        }
    };
    test(b, first);
    let at = b.enter_loop(header).expect("it has been jumped to");
    let next = step(b, [at[0], at[1], at[2]]);
    test(b, next);
    let last = b.enter(done).expect("both tests lead here");
    [last[0], last[1], last[2]]
}
