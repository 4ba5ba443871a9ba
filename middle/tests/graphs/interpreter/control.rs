//! Runs the body of one function, block by block.

use super::calls::Returned;
use super::memory::State;
use super::value::{Lane, Value};
use super::{Code, Ending, Machine, Run, Stop, undefined};
use brine_middle::*;
use smallvec::SmallVec;

pub struct Frame<'a> {
    pub graph: &'a Graph,
    /// The object of the first slot. The others follow.
    pub first_slot: usize,
    /// Slots without a `SlotBegin` are always in use.
    pub has_begin: Vec<bool>,
    /// By node. A state of memory is a number: see [`Memory::now`](super::Memory::now).
    values: Vec<Value>,
    pub params: Vec<Value>,
    /// Those of the latest effect.
    pub results: Vec<Value>,
}

impl Frame<'_> {
    pub fn value(&self, n: NodeId) -> &Value {
        let value = &self.values[n.index()];
        assert!(!value.is_empty(), "{:?} is used before it is run", self.graph.op(n));
        value
    }

    /// A scalar input of `n`.
    pub fn input(&self, n: NodeId, position: usize) -> Lane {
        self.value(self.graph.input(n, position))[0]
    }

    /// The inputs of `n` from a position on.
    pub fn inputs(&self, n: NodeId, first: usize) -> Vec<Value> {
        self.graph.inputs(n)[first..].iter().map(|&input| self.value(input).clone()).collect()
    }

    fn phis(&self, block: BlockId) -> impl Iterator<Item = &Value> {
        let phis = self.graph.phis(block).iter().filter(|&&phi| self.graph.ty(phi).is_value());
        phis.map(|&phi| self.value(phi))
    }
}

/// Finds out that a loop never ends, by Brent's method: the state at the header is saved in each
/// iteration whose number is a power of two, and the later ones are compared with it.
#[derive(Clone, Default)]
struct Cycle {
    iterations: u32,
    phis: Vec<Value>,
    /// The state of memory, and the number of events.
    world: (usize, usize),
}

impl Machine<'_> {
    pub(super) fn run_body(&mut self, code: &Code, params: Vec<Value>) -> Run<Returned> {
        let graph = &code.graph;
        let mut frame = self.frame(code, params)?;
        let mut cycles = vec![Cycle::default(); graph.block_count()];
        let mut block = BlockId::ENTRY;
        loop {
            self.steps_left = self.steps_left.checked_sub(1).ok_or(Stop::Ended(Ending::TooLong))?;
            for &n in &code.bodies[block.index()] {
                if !self.execute(&mut frame, n)? {
                    return Ok(None);
                }
            }
            let end = graph.terminator(block);
            let successor = match graph.op(end) {
                Op::Jump(position) => {
                    let next = graph.successors(block)[0];
                    self.pass_to_phis(&mut frame, next, position as usize);
                    if graph.is_loop_header(next) {
                        self.watch(&frame, next, next > block, &mut cycles[next.index()])?;
                    }
                    0
                }
                Op::If(_) | Op::Switch(_) => {
                    let value = self.rely_on(frame.input(end, 0), "the condition of a branch")?;
                    let successor = graph.successor_for(end, value);
                    successor.map_or_else(|| undefined("a switch has no such case"), Ok)?
                }
                Op::Invoke(..) => u32::from(!self.execute(&mut frame, end)?),
                Op::Return => return Ok(Some(frame.inputs(end, 1))),
                Op::Resume => return self.raise(),
                Op::Trap => return self.diverge(Ending::Traps),
                Op::Unreachable => return undefined("it reaches `unreachable`"),
                op => panic!("{op:?} cannot be interpreted"),
            };
            block = graph.successors(block)[successor as usize];
        }
    }

    fn frame<'g>(&mut self, code: &'g Code, params: Vec<Value>) -> Run<Frame<'g>> {
        let (graph, first_slot) = (&code.graph, self.memory.objects.len());
        let mut has_begin = vec![false; graph.slots().len()];
        for n in graph.nodes() {
            if let Op::SlotBegin(slot) = graph.op(n) {
                has_begin[slot.index()] = true;
            }
        }
        for (slot, &has_begin) in graph.slots().iter().zip(&has_begin) {
            self.allocate(
                slot.size,
                slot.align,
                if has_begin { State::Idle } else { State::InUse },
            )?;
        }
        let values = vec![Value::new(); graph.node_count()];
        let mut frame = Frame { graph, first_slot, has_begin, values, params, results: Vec::new() };
        for &n in &code.constants {
            self.execute(&mut frame, n)?;
        }
        Ok(frame)
    }

    /// Returns false if the node is a call that unwinds.
    fn execute(&mut self, frame: &mut Frame, n: NodeId) -> Run<bool> {
        let (op, ty) = (frame.graph.op(n), frame.graph.ty(n));
        let mut goes_on = true;
        frame.values[n.index()] = match op {
            Op::Param(position) => frame.params[position as usize].clone(),
            Op::Result(position) => frame.results[position as usize].clone(),
            Op::Load(align) => self.load(frame, n, align)?,
            _ if op.is_hint() => return self.check_hint(frame, n).map(|()| true),
            _ if ty.is_value() => self.compute(frame, n)?,
            _ => {
                goes_on = self.perform(frame, n)?;
                self.state()
            }
        };
        Ok(goes_on)
    }

    fn state(&self) -> Value {
        Lane::defined(self.memory.now() as u64).into()
    }

    fn pass_to_phis(&self, frame: &mut Frame, block: BlockId, position: usize) {
        let (graph, phis) = (frame.graph, frame.graph.phis(block));
        // A schedule leaves out the entry's memory.
        let passed = phis.iter().map(|&phi| match graph.input(phi, position) {
            input if graph.ty(phi).is_value() => frame.value(input).clone(),
            state => frame.values[state.index()].clone(),
        });
        let passed: SmallVec<[Value; 8]> = passed.collect();
        phis.iter().zip(passed).for_each(|(phi, value)| frame.values[phi.index()] = value);
    }

    fn watch(&self, frame: &Frame, header: BlockId, enters: bool, cycle: &mut Cycle) -> Run {
        let world = (self.memory.now(), self.events.len());
        cycle.iterations = if enters { 0 } else { cycle.iterations + 1 };
        if cycle.iterations > 4 && cycle.world == world && frame.phis(header).eq(&cycle.phis) {
            return self.diverge(Ending::Never);
        } else if cycle.iterations >= 4 && cycle.iterations.is_power_of_two() {
            (cycle.world, cycle.phis) = (world, frame.phis(header).cloned().collect());
        }
        Ok(())
    }
}
