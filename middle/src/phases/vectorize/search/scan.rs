//! Builds a function that counts the iterations of a search before the first that leaves it.
//!
//! Its parameters are those of a [vector loop](super::super::vector_loop). Its count may be any number
//! that fills a vector, and it returns at most that.
//!
//! A count does not show that so many elements exist: `strnlen` may be given more than its string has.
//! What is known is that the loop reads the element after those that have passed. So the scan goes page
//! by page, up to the end of that element's page. The last vector in a page ends there, and so overlaps
//! the one before, whose elements have been read already.
//!
//! ```text
//! passed = 0
//! loop {
//!     end = min(count, the first iteration from `passed` on that reads another page)
//!     if end < lanes { return passed }
//!     for at in (min(passed, end - lanes)..=end - lanes).step_by(lanes) {
//!         if a lane of the vector at `at` leaves { return at + that lane }
//!         passed = at + lanes
//!     }
//!     if passed == count { return count }
//! }
//! ```

use super::super::memory::Stream;
use super::super::sums::shuffle;
use super::super::vector_loop::{Shape, Source, VectorLoop};
use crate::builder::Builder;
use crate::ir::*;
use crate::rewrite::counting::advance;

impl Source<'_> {
    pub(super) fn build_scan(&self, shape: Shape, page: u32) -> VectorLoop {
        let (mut b, entry) = self.begin(shape, &[self.g.function.word]);
        let (word, count, lanes) = (b.word(), b.param(0), u64::from(shape.lanes));
        let [pages, vectors, finished] = [b.label(), b.label(), b.label()];
        // Jumps to the label if the condition holds, and goes on otherwise.
        let jump_if = |b: &mut Builder, condition: NodeId, label, value: NodeId| {
            let [taken, other] = b.branch(condition, Likelihood::Unknown);
            if let Some(taken) = taken {
                b.resume_in(taken);
                b.jump(label, &[value]);
            }
            other.map(|other| b.resume_in(other))
        };
        let zero = b.constant(word, 0);
        b.jump(pages, &[zero]);
        let passed = b.enter_loop(pages).expect("just jumped to")[0];
        let mut end = count;
        for (stream, &start) in self.body.memory.streams.iter().zip(&entry.starts) {
            if stream.step != 0 {
                let address = advance(&mut b, Op::Offset, start, passed, stream.step);
                let readable = elements_in_page(&mut b, stream, address, page);
                let limit = b.binary(Op::Add, passed, readable);
                end = b.binary(Op::UMin, end, limit);
            }
        }
        let is_short = b.cmp_const(Cond::ULt, end, lanes);
        jump_if(&mut b, is_short, finished, passed).expect("the count is unknown");
        let last = b.binary_const(Op::Sub, end, lanes);
        let first = b.binary(Op::UMin, passed, last);
        b.jump(vectors, &[first]);

        let at = b.enter_loop(vectors).expect("just jumped to")[0];
        let load = |b: &mut Builder, stream: &Stream, _, address| peek(b, stream, address, shape);
        let mut w = self.widener(&mut b, &entry, shape.lanes, (at, 0), load);
        let (leaves, widest) = (w.whole(self.body.leaves_early), w.widest);
        let leaves = b.freeze(leaves);
        let bits = b.node(Op::MaskToBits, Type::I32, &[leaves]);
        let is_found = b.cmp_const(Cond::Ne, bits, 0);
        let lane = b.node(Op::TrailingZeros, Type::I32, &[bits]);
        let lane = b.resize(lane, word);
        let found = b.binary(Op::Add, at, lane);
        if jump_if(&mut b, is_found, finished, found).is_some() {
            let next = b.binary_const(Op::Add, at, lanes);
            let fits = b.cmp(Cond::ULe, next, last);
            jump_if(&mut b, fits, vectors, next).expect("the count is unknown");
            let has_more = b.cmp(Cond::ULt, next, count);
            jump_if(&mut b, has_more, pages, next).expect("the count is unknown");
            b.jump(finished, &[count]);
        }
        let result = b.enter(finished).expect("a short count leads there");
        b.exit(Op::Return, &result);
        VectorLoop { graph: b.finish(), inputs: entry.inputs, widest }
    }
}

/// How many elements of a stream, from the one at `address` on, reach into no further page than it does.
fn elements_in_page(b: &mut Builder, stream: &Stream, address: NodeId, page: u32) -> NodeId {
    let mut edge = address;
    if stream.step > 0 {
        let (zero, end) = (b.constant(b.word(), 0), b.offset(address, stream.step));
        edge = b.binary(Op::Sub, zero, end);
    }
    let beyond = b.binary_const(Op::And, edge, u64::from(page - 1));
    let others = b.binary_const(Op::UDiv, beyond, stream.step.unsigned_abs());
    b.binary_const(Op::Add, others, 1)
}

/// The elements of a stream, from the one at `address` on, in the order of their iterations.
fn peek(b: &mut Builder, stream: &Stream, address: NodeId, shape: Shape) -> NodeId {
    let (register, lanes) = (stream.fields[0].ty.filling(shape.register_bytes), shape.lanes);
    let lowest = stream.step.min(0) * (i64::from(lanes) - 1);
    let parts = (0..lanes / register.lanes()).map(|part| {
        let address = b.offset(address, lowest + i64::from(u32::from(part) * register.bytes()));
        b.effect(Op::Peek(register), &[address], &[register])[0]
    });
    let mut parts: Values = parts.collect();
    while let [first, _, ..] = parts[..] {
        let doubled = 2 * b.ty(first).lanes();
        parts = parts.chunks(2).map(|it| shuffle(b, [it[0], it[1]], doubled, |at| at)).collect();
    }
    let place = |at: u64| if stream.step < 0 { u64::from(lanes) - 1 - at } else { at };
    shuffle(b, [parts[0]; 2], lanes, place)
}
