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
        Frame::at(OptLevel::O3)
    }

    fn at(opt_level: OptLevel) -> Frame {
        let signature = Arc::new(Signature::of(&[Type::I1], &[]));
        let function = Function { opt_level, ..Function::new(signature, Type::I64) };
        Frame { builder: Builder::new(function) }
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

    /// An access that does not give the address away.
    fn write(&mut self, slot: SlotId) {
        let address = self.builder.address(Op::Slot(slot));
        let byte = self.builder.constant(Type::I8, 1);
        self.builder.store(address, byte, Align::BYTE);
    }

    /// Slots whose scopes all last to the function's end.
    fn lasting<const N: usize>(&mut self, sizes: [u64; N]) -> [SlotId; N] {
        sizes.map(|size| {
            let slot = self.slot(size, 8);
            self.builder.effect(Op::SlotBegin(slot), &[], &[]);
            slot
        })
    }

    /// Runs `body` until the parameter is false.
    fn repeatedly(&mut self, body: impl FnOnce(&mut Frame)) {
        let header = self.builder.label();
        self.builder.jump(header, &[]);
        self.builder.enter_loop(header);
        body(self);
        let arms = self.builder.branch(self.builder.param(0), Likelihood::Unknown);
        self.builder.resume_in(arms[0].unwrap());
        self.builder.jump(header, &[]);
        self.builder.resume_in(arms[1].unwrap());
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
    frame.repeatedly(|frame| {
        frame.begin(brief);
        frame.end(brief);
        frame.begin(carried);
    });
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

#[test]
fn for_size_a_slot_is_free_after_its_last_access() {
    let mut frame = Frame::at(OptLevel::MinSize);
    let [first, second] = frame.lasting([32, 16]);
    [first, first, second, second].into_iter().for_each(|slot| frame.write(slot));
    assert_eq!(frame.finish([]).0.size, 32);
}

#[test]
fn a_slot_keeps_its_bytes_if_any_path_comes_to_another_access() {
    let mut frame = Frame::at(OptLevel::MinSize);
    let [first, second] = frame.lasting([32, 16]);
    frame.write(first);
    frame.write(second);
    frame.sometimes(|frame| frame.write(first));
    assert_eq!(frame.finish([]).0.size, 48);

    let mut frame = Frame::at(OptLevel::MinSize);
    let slots = frame.lasting([32, 16]);
    frame.repeatedly(|frame| slots.into_iter().for_each(|slot| frame.write(slot)));
    assert_eq!(frame.finish([]).0.size, 48);
}

#[test]
fn a_slot_that_has_escaped_keeps_its_bytes_to_its_end() {
    let mut frame = Frame::at(OptLevel::MinSize);
    let [escaped, private] = frame.lasting([32, 16]);
    frame.touch(escaped);
    frame.write(private);
    assert_eq!(frame.finish([]).0.size, 48);
}

#[test]
fn for_size_small_slots_lie_side_by_side_in_the_place_of_a_large_one() {
    let mut frame = Frame::at(OptLevel::MinSize);
    let [large, a, b, c] = [64, 32, 24, 16].map(|size| frame.slot(size, 8));
    frame.begin(large);
    frame.end(large);
    [a, b, c].into_iter().for_each(|slot| frame.begin(slot));
    let (layout, offsets) = frame.finish([64, 32, 24, 16]);
    assert_eq!((layout.size, offsets), (80, [16, 16, 48, 0]));
}
