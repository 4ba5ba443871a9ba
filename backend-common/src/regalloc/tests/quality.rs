//! Small functions whose best allocation is known, and a huge one.

use super::{Allocation, Machine, Step, Toy, allocate_body};
use crate::machine::Block;
use crate::regalloc::function::Operand;
use crate::registers::{PReg, RegClass, RegSet, VReg};

struct Builder {
    machine: Machine,
    function: Toy,
}

impl Builder {
    /// Starts the entry block.
    fn new(ints: u8, saved: u8) -> Builder {
        let mut builder = Builder { machine: Machine::new(ints, saved), function: Toy::new() };
        builder.block(1.0, &[]);
        builder
    }

    fn fresh(&mut self) -> VReg {
        self.function.new_vreg(RegClass::Int, 8)
    }

    fn block(&mut self, frequency: f32, phis: &[VReg]) -> Block {
        let params: Vec<_> = phis.iter().map(|&phi| Operand::def_any(phi)).collect();
        self.function.begin_block(frequency, frequency < 0.01, &params)
    }

    fn def(&mut self) -> VReg {
        let result = self.fresh();
        self.function.push("def", &[Operand::def_reg(result)], ());
        result
    }

    fn read(&mut self, values: &[VReg]) {
        values.iter().for_each(|&value| self.function.push("read", &[Operand::use_reg(value)], ()));
    }

    fn add(&mut self, a: VReg, b: VReg) -> VReg {
        let sum = self.fresh();
        let operands =
            [Operand::def_reuse_commutative(sum, 1, 2), Operand::use_reg(a), Operand::use_reg(b)];
        self.function.push("add", &operands, ());
        sum
    }

    fn call(&mut self) {
        self.function.push_clobbering("call", &[], self.machine.caller_saved(), ());
    }

    fn invoke(&mut self, normal: u32, pad: u32) {
        let clobbers = self.machine.caller_saved();
        self.function.terminate("invoke", &[], clobbers, &[Block(normal), Block(pad)], ());
    }

    fn jump(&mut self, target: u32, args: &[VReg]) {
        self.function.jump(Block(target), args);
    }

    fn branch(&mut self, targets: &[u32]) {
        let targets: Vec<_> = targets.iter().copied().map(Block).collect();
        self.function.terminate("branch", &[], RegSet::EMPTY, &targets, ());
    }

    fn finish(mut self) -> Outcome {
        let allocation = self.machine.allocate(&mut self.function);
        // Shown if the test fails.
        println!("{}", allocation.listing(&self.function));
        Outcome { function: self.function, allocation }
    }
}

struct Outcome {
    function: Toy,
    allocation: Allocation,
}

impl Outcome {
    fn count(&self, wanted: impl Fn(&Step<&str, ()>) -> bool) -> Vec<usize> {
        let steps = |block| self.allocation.steps(&self.function, block);
        self.function.blocks().map(|block| steps(block).filter(&wanted).count()).collect()
    }

    /// The number of moves in each block.
    fn moves(&self) -> Vec<usize> {
        self.count(|step| matches!(step, Step::Move(_)))
    }
}

#[test]
fn an_accumulator_stays_in_place() {
    let mut b = Builder::new(6, 0);
    let (start, sum) = (b.def(), b.fresh());
    b.jump(1, &[start]);
    b.block(10.0, &[sum]);
    let item = b.def();
    let next = b.add(item, sum);
    b.branch(&[2, 3]);
    b.block(9.0, &[]);
    b.jump(1, &[next]);
    b.block(1.0, &[]);
    b.function.terminate("ret", &[Operand::use_fixed(next, PReg::int(4))], RegSet::EMPTY, &[], ());
    assert_eq!(b.finish().moves(), [0, 0, 0, 0]);
}

#[test]
fn a_cold_call_leaves_the_loop_and_the_prologue_alone() {
    let mut b = Builder::new(8, 3);
    let (start, step, count) = (b.def(), b.def(), b.fresh());
    b.jump(1, &[start]);
    b.block(10.0, &[count]);
    b.branch(&[2, 6]);
    b.block(10.0, &[]);
    b.jump(3, &[]);
    b.block(10.0, &[]);
    let next = b.add(count, step);
    b.branch(&[4, 5]);
    b.block(9.0, &[]);
    b.jump(1, &[next]);
    b.block(1.0, &[]);
    b.branch(&[]);
    b.block(0.001, &[]);
    b.call();
    b.jump(3, &[]);
    let saved = b.machine.callee_saved;
    let outcome = b.finish();
    assert_eq!(outcome.moves(), [0, 0, 0, 0, 0, 0, 4]);
    assert_eq!(outcome.allocation.written & saved, RegSet::EMPTY);
}

#[test]
fn a_hot_call_earns_a_callee_saved_register() {
    let mut b = Builder::new(6, 1);
    let value = b.def();
    b.call();
    b.read(&[value]);
    b.branch(&[]);
    assert_eq!(b.finish().moves(), [0]);
}

#[test]
fn values_that_pass_through_a_loop_make_room() {
    let mut b = Builder::new(4, 0);
    let (first, second) = ([(); 4].map(|()| b.def()), [(); 4].map(|()| b.def()));
    for (header, values, frequency) in [(1, first, 100.0), (4, second, 10.0)] {
        b.jump(header, &[]);
        b.block(frequency, &[]);
        b.read(&values);
        b.branch(&[header + 1, header + 2]);
        b.block(frequency - 1.0, &[]);
        b.jump(header, &[]);
        b.block(1.0, &[]);
    }
    b.read(&first);
    b.branch(&[]);
    let moves = b.finish().moves();
    assert_eq!([1, 2, 4, 5].map(|block| moves[block]), [0; 4]);
}

#[test]
fn landing_pads_stay_empty() {
    const CALLS: u32 = 6;
    let mut b = Builder::new(6, 2);
    let values = [(); 5].map(|()| b.def());
    for call in 1..=CALLS {
        b.invoke(call, CALLS + call);
        b.block(1.0, &[]);
        b.read(&values[call as usize % 3..]);
    }
    b.branch(&[]);
    let exceptions = [(); CALLS as usize].map(|()| b.fresh());
    for exception in exceptions {
        b.function.begin_block(0.0001, true, &[Operand::def_fixed(exception, PReg::int(0))]);
        b.jump(2 * CALLS + 1, &[exception]);
    }
    let exception = b.fresh();
    b.block(0.0006, &[exception]);
    for value in values {
        b.read(&[value]);
        b.call();
    }
    b.function.terminate(
        "resume",
        &[Operand::use_fixed(exception, PReg::int(1))],
        RegSet::EMPTY,
        &[],
        (),
    );
    let outcome = b.finish();
    assert_eq!(outcome.moves()[CALLS as usize + 1..][..CALLS as usize], [0; CALLS as usize]);
    let stores = outcome.count(|step| matches!(step, Step::Move(m) if m.to.as_reg().is_none()));
    assert_eq!(stores[..=CALLS as usize].iter().sum::<usize>(), 3);
}

#[test]
fn constants_are_recomputed_and_never_spilled() {
    let mut b = Builder::new(4, 0);
    let constant = b.fresh();
    b.function.push_remat("const", constant, ());
    for _ in 0..2 {
        b.call();
        b.read(&[constant, constant]);
    }
    b.branch(&[]);
    let outcome = b.finish();
    assert_eq!(
        outcome.count(|step| matches!(step, Step::Inst { inst, .. } if **inst == "const")),
        [2]
    );
    assert_eq!((outcome.moves(), outcome.allocation.spill_size), (vec![0], 0));
}

#[test]
fn constants_leave_a_loop_that_has_room() {
    for (others, expected) in [(0, [2, 0, 0, 0]), (4, [0, 3, 0, 0])] {
        let mut b = Builder::new(4, 0);
        let values: Vec<VReg> = (0..others).map(|_| b.def()).collect();
        b.jump(1, &[]);
        b.block(10.0, &[]);
        for name in ["const 1", "const 2", "const 1"] {
            let constant = b.fresh();
            b.function.push_remat(name, constant, ());
            b.read(&[constant]);
            let operands: Vec<_> = values.iter().copied().map(Operand::use_reg).collect();
            b.function.push("read", &operands, ());
        }
        b.branch(&[2, 3]);
        b.block(9.0, &[]);
        b.jump(1, &[]);
        b.block(1.0, &[]);
        b.branch(&[]);
        let is_constant = |step: &Step<&str, ()>| matches!(step, Step::Inst { inst, .. } if inst.starts_with("const"));
        assert_eq!(b.finish().count(is_constant), expected);
    }
}

#[test]
fn spill_slots_are_shared() {
    let mut b = Builder::new(4, 0);
    for _ in 0..10 {
        let values = [b.def(), b.def()];
        b.call();
        b.read(&values);
    }
    b.branch(&[]);
    assert_eq!(b.finish().allocation.spill_size, 16);
}

/// A chain of diamonds with a call on one side, across which many values live.
#[test]
fn a_huge_function_is_allocated() {
    let diamonds = std::env::var("BRINE_DIAMONDS").map_or(1000, |count| count.parse().unwrap());
    let mut b = Builder::new(14, 6);
    let values: Vec<VReg> = (0..diamonds / 10).map(|_| b.def()).collect();
    let mut sum = b.def();
    for diamond in 0..diamonds {
        let top = diamond * 3;
        b.branch(&[top + 1, top + 2]);
        b.block(0.9, &[]);
        let next = b.add(sum, values[diamond as usize * 7 % values.len()]);
        b.jump(top + 3, &[next]);
        b.block(0.1, &[]);
        b.call();
        b.jump(top + 3, &[sum]);
        sum = b.fresh();
        b.block(1.0, &[sum]);
    }
    b.read(&values);
    b.branch(&[]);
    let allocation = allocate_body(&mut b.function.body, &b.machine.registers()).unwrap();
    assert!(allocation.spill_size as usize <= 8 * (values.len() + 1));
}

#[test]
fn the_busier_value_gets_the_register_of_short_forms() {
    let mut b = Builder::new(6, 0);
    let (idle, busy) = (b.def(), b.def());
    b.read(&[busy, busy, busy, idle]);
    b.branch(&[]);
    let short = PReg::int(0);
    b.function.seek_short_forms(RegSet::of(&[short]), |&inst| inst == "read");
    let is_short = |step: &Step<&str, ()>| matches!(step, Step::Inst { inst, locs, .. } if **inst == "read" && locs[0].reg() == short);
    assert_eq!(b.finish().count(is_short), [3]);
}
