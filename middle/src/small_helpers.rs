//! Small versions of `memcpy` and its like, for firmware that is to be small.
//!
//! Those of `compiler_builtins` are unrolled for speed and take up to two kilobytes together. These
//! move words where all addresses are aligned, and else bytes, so they suit any core.

use crate::builder::Builder;
use crate::ir::*;
use crate::small_divisions::Division;
use std::sync::Arc;

/// The helper's body, compiled as `like` is, if there is a small one.
pub fn small_helper(helper: Helper, like: &Function) -> Option<Graph> {
    if let Some(division) = Division::of(helper) {
        let mut b = helper_builder(like, OptLevel::MinSize, division.signature());
        division.build(&mut b);
        return Some(b.finish());
    }
    let word = like.word;
    let (second, result, body): (_, _, fn(&mut Builder, [NodeId; 3])) = match helper {
        Helper::Memcpy => (word, word, copy),
        Helper::Memmove => (word, word, copy_overlapping),
        Helper::Memset => (Type::I32, word, fill),
        Helper::Memcmp | Helper::Bcmp => (word, Type::I32, compare),
        _ => return None,
    };
    let mut signature = Signature::of(&[word, second, word], &[result]);
    // RV64 wants an `int` extended, and no other target minds.
    signature.results[0].passing =
        if result == word { Passing::Plain } else { Passing::SignExtended };
    let mut b = helper_builder(like, OptLevel::MinSize, signature);
    let params = [0, 1, 2].map(|position| b.param(position));
    body(&mut b, params);
    Some(b.finish())
}

/// Starts a helper that is compiled as `like` is.
pub(crate) fn helper_builder(
    like: &Function,
    opt_level: OptLevel,
    signature: Signature,
) -> Builder<'static> {
    Builder::new(Function {
        effects: Effects { may_unwind: false, ..Effects::ANY },
        opt_level,
        features: like.features,
        hardening: like.hardening,
        no_builtins: true,
        no_red_zone: like.no_red_zone,
        no_unwind_table: like.no_unwind_table,
        ..Function::new(Arc::new(signature), like.word)
    })
}

/// Copies upwards. Each word or byte is read before it is written, so `to` may lie below `from`.
fn copy(b: &mut Builder, [to, from, length]: [NodeId; 3]) {
    let both = b.binary(Op::Or, to, from);
    upwards(b, both, length, |b, ty, at| {
        let [to, from] = [to, from].map(|base| b.binary(Op::Offset, base, at));
        let value = b.load(ty, from, Align::new(ty.bytes().into()));
        b.store(to, value, Align::new(ty.bytes().into()));
    });
    b.exit(Op::Return, &[to]);
}

fn copy_overlapping(b: &mut Builder, [to, from, length]: [NodeId; 3]) {
    let distance = b.binary(Op::Sub, to, from);
    let is_clear = b.cmp(Cond::UGe, distance, length);
    let [clear, overlapping] = arms(b, is_clear);
    b.resume_in(clear);
    copy(b, [to, from, length]);
    b.resume_in(overlapping);
    let is_left = |b: &mut Builder, left| b.cmp_const(Cond::Ne, left, 0);
    repeat(b, length, is_left, |b, left| {
        let at = b.binary_const(Op::Sub, left, 1);
        let [to, from] = [to, from].map(|base| b.binary(Op::Offset, base, at));
        let byte = b.load(Type::I8, from, Align::BYTE);
        b.store(to, byte, Align::BYTE);
        at
    });
    b.exit(Op::Return, &[to]);
}

/// Only zeros are stored by words. They are most fills, and need no product.
fn fill(b: &mut Builder, [to, value, length]: [NodeId; 3]) {
    let (word, byte) = (b.word(), b.resize(value, Type::I8));
    let is_other = b.cmp_const(Cond::Ne, byte, 0);
    let is_other = b.resize(is_other, word);
    let hindrance = b.binary(Op::Or, to, is_other);
    upwards(b, hindrance, length, |b, ty, at| {
        let value = if ty == word { b.constant(word, 0) } else { byte };
        let to = b.binary(Op::Offset, to, at);
        b.store(to, value, Align::new(ty.bytes().into()));
    });
    b.exit(Op::Return, &[to]);
}

fn compare(b: &mut Builder, [left, right, length]: [NodeId; 3]) {
    let start = b.constant(b.word(), 0);
    let is_left = |b: &mut Builder, at| b.cmp(Cond::Ne, at, length);
    repeat(b, start, is_left, |b, at| {
        let [left, right] = [left, right].map(|base| {
            let address = b.binary(Op::Offset, base, at);
            let byte = b.load(Type::I8, address, Align::BYTE);
            b.resize(byte, Type::I32)
        });
        let differs = b.cmp(Cond::Ne, left, right);
        let [differing, equal] = arms(b, differs);
        b.resume_in(differing);
        let difference = b.binary(Op::Sub, left, right);
        b.exit(Op::Return, &[difference]);
        b.resume_in(equal);
        b.binary_const(Op::Add, at, 1)
    });
    let equal = b.constant(Type::I32, 0);
    b.exit(Op::Return, &[equal]);
}

/// Calls `access` with a type and an offset, until those cover `length` bytes. The type is the word
/// for as long as one is left, if `addresses` is a multiple of its size.
fn upwards(
    b: &mut Builder,
    addresses: NodeId,
    length: NodeId,
    access: impl Fn(&mut Builder, Type, NodeId),
) {
    let (word, bytes) = (b.word(), b.label());
    let (mask, start) = (u64::from(word.bytes()) - 1, b.constant(word, 0));
    let up_to = |b: &mut Builder, ty: Type, start, end| {
        let is_left = |b: &mut Builder, at| b.cmp(Cond::Ne, at, end);
        repeat(b, start, is_left, |b, at| {
            access(b, ty, at);
            b.binary_const(Op::Add, at, ty.bytes().into())
        })
    };
    let excess = b.binary_const(Op::And, addresses, mask);
    let is_aligned = b.cmp_const(Cond::Eq, excess, 0);
    let [aligned, misaligned] = arms(b, is_aligned);
    b.resume_in(aligned);
    let whole = b.binary_const(Op::And, length, !mask & word.mask());
    let reached = up_to(b, word, start, whole);
    b.jump(bytes, &[reached]);
    b.resume_in(misaligned);
    b.jump(bytes, &[start]);
    let start = b.enter(bytes).expect("both arms lead here")[0];
    up_to(b, Type::I8, start, length);
}

/// `while goes_on(x) { x = step(x) }`, which gives the last `x`.
fn repeat(
    b: &mut Builder,
    first: NodeId,
    goes_on: impl FnOnce(&mut Builder, NodeId) -> NodeId,
    step: impl FnOnce(&mut Builder, NodeId) -> NodeId,
) -> NodeId {
    let header = b.label();
    b.jump(header, &[first]);
    let x = b.enter_loop(header).expect("it has been jumped to")[0];
    let condition = goes_on(b, x);
    let [body, done] = arms(b, condition);
    b.resume_in(body);
    let next = step(b, x);
    b.jump(header, &[next]);
    b.resume_in(done);
    x
}

pub(crate) fn arms(b: &mut Builder, condition: NodeId) -> [BlockId; 2] {
    b.branch(condition, Likelihood::Unknown).map(|arm| arm.expect("the parameters decide it"))
}
