//! Which stack slots share memory.

use std::sync::Arc;

use brine_backend_common::frame_slots::{SlotLayout, assign};
use brine_middle::*;

/// A function of one `i1` parameter, with slots that are told apart by their sizes.
struct Frame {
    builder: Builder<'static>,
}

impl Frame {
    fn new() -> Frame {
        let signature = Arc::new(Signature::of(&[Type::I1], &[]));
        Frame { builder: Builder::new(Function::new(signature, Type::I64)) }
    }

    fn slot(&mut self, size: u64, align: u64) -> SlotId {
        self.builder.add_slot(Slot { size, align: Align::new(align) })
    }

    fn begin(&mut self, slot: SlotId) {
        self.builder.effect(Op::SlotBegin(slot), &[], &[]);
        self.touch(slot);
    }

    fn end(&mut self, slot: SlotId) {
        self.builder.effect(Op::SlotEnd(slot), &[], &[]);
    }

    fn touch(&mut self, slot: SlotId) {
        let inputs = [self.builder.address(Op::Slot(slot)), self.builder.constant(Type::I8, 1)];
        self.builder.effect(Op::VolatileStore(Align::BYTE), &inputs, &[]);
    }

    /// Runs `body` on one arm of a branch.
    fn sometimes(&mut self, body: impl FnOnce(&mut Frame)) {
        let arms = self.builder.branch(self.builder.param(0), Likelihood::Unknown);
        let join = self.builder.label();
        self.builder.resume_in(arms[0].unwrap());
        body(self);
        self.builder.jump(join, &[]);
        self.builder.resume_in(arms[1].unwrap());
        self.builder.jump(join, &[]);
        self.builder.enter(join);
    }

    /// The layout, and the offsets of the slots of these sizes.
    fn finish<const N: usize>(mut self, sizes: [u64; N]) -> (SlotLayout, [u64; N]) {
        self.builder.exit(Op::Return, &[]);
        let graph = self.builder.finish();
        let layout = assign(&graph, &Schedule::new(&graph));
        let find = |size| graph.slots().iter().position(|slot| slot.size == size).unwrap();
        let offsets = sizes.map(|size| layout.offset(SlotId::new(find(size))));
        (layout, offsets)
    }
}

#[test]
fn slots_that_take_turns_share() {
    let mut frame = Frame::new();
    for size in 1..=200 {
        let slot = frame.slot(size, if size == 7 { 64 } else { 1 });
        frame.begin(slot);
        frame.end(slot);
    }
    let (layout, _) = frame.finish([]);
    assert_eq!((layout.size, layout.align), (256, 64));
}

#[test]
fn a_slot_is_in_use_if_any_path_leaves_it_so() {
    let mut frame = Frame::new();
    let [first, second] = [16, 8].map(|size| frame.slot(size, 8));
    frame.begin(first);
    frame.sometimes(|frame| frame.end(first));
    frame.begin(second);
    assert_eq!(frame.finish([16, 8]).1, [8, 0]);
}

#[test]
fn a_slot_is_in_use_around_a_loop() {
    let mut frame = Frame::new();
    let [carried, brief] = [16, 8].map(|size| frame.slot(size, 8));
    let header = frame.builder.label();
    frame.builder.jump(header, &[]);
    frame.builder.enter_loop(header);
    frame.begin(brief);
    frame.end(brief);
    frame.begin(carried);
    let arms = frame.builder.branch(frame.builder.param(0), Likelihood::Unknown);
    frame.builder.resume_in(arms[0].unwrap());
    frame.builder.jump(header, &[]);
    frame.builder.resume_in(arms[1].unwrap());
    assert_eq!(frame.finish([]).0.size, 24);
}

#[test]
fn a_slot_without_a_beginning_is_never_shared() {
    let mut frame = Frame::new();
    let [unmarked, marked] = [4096, 8].map(|size| frame.slot(size, 8));
    frame.touch(unmarked);
    frame.end(unmarked);
    frame.begin(marked);
    assert_eq!(frame.finish([4096, 8]).1, [8, 0]);
}

#[test]
fn a_slot_that_is_written_outside_its_markers_is_never_shared() {
    let mut frame = Frame::new();
    let [stray, other] = [16, 8].map(|size| frame.slot(size, 8));
    frame.begin(stray);
    frame.end(stray);
    frame.begin(other);
    frame.touch(stray);
    assert_eq!(frame.finish([]).0.size, 24);
}
