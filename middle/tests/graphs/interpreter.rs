//! Runs scalar graphs, as they are or in the order of their schedules.
//!
//! A value that the IR leaves unspecified gets junk bits and a mark, which spreads to whatever is
//! computed from it. A run of the original program shows what is specified; a transformed program
//! must then do the same, junk or not.
//!
//! Every symbol is also the address of [`GLOBAL_SIZE`] writable bytes. A call of one that is no
//! function of the unit is logged and returns a hash of its arguments, except that `@peek` logs
//! the word that its argument points to, `@poke` changes it, and `@throw` unwinds unless given 0.

use crate::arithmetic::{self, Bits, JUNK};
use crate::unit::Unit;
use brine_middle::*;

const GLOBAL_SIZE: usize = 32;
/// Objects lie this far apart, so that an address names its object.
const STRIDE: u64 = 1 << 16;
const MAX_STEPS: u32 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub bits: u64,
    pub is_specified: bool,
}

impl Value {
    fn new(bits: u64) -> Value {
        Value { bits, is_specified: true }
    }

    fn junk(ty: Type) -> Value {
        Value { bits: JUNK & ty.mask(), is_specified: false }
    }
}

/// All that can be seen of a run.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if it unwound.
    pub results: Option<Vec<Value>>,
    pub calls: Vec<(SymbolId, Vec<Value>)>,
    globals: Vec<Value>,
    /// No branch, address or promise depended on an unspecified value.
    pub is_determined: bool,
}

impl Outcome {
    /// Whether a transformed program may do `other` where the original does this.
    pub fn allows(&self, other: &Outcome) -> bool {
        let agree = |a: &[Value], b: &[Value]| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| !a.is_specified || a.bits == b.bits)
        };
        let results = self.results.as_ref().zip(other.results.as_ref());
        results.map_or(self.results == other.results, |(a, b)| agree(a, b))
            && self.calls.len() == other.calls.len()
            && self.calls.iter().zip(&other.calls).all(|(a, b)| a.0 == b.0 && agree(&a.1, &b.1))
            // Inner functions add symbols.
            && agree(&self.globals, &other.globals[..self.globals.len()])
    }
}

/// Why a run has no outcome: undefined behaviour, a trap, or no end in sight.
pub type Stopped = String;

pub fn address_of(symbol: SymbolId) -> u64 {
    (u64::from(symbol.0) + 1) * STRIDE
}

pub struct Interpreter<'a> {
    unit: &'a Unit,
    /// For each function and each of its blocks, what to execute between the phis and the end.
    bodies: Vec<Vec<Vec<NodeId>>>,
}

impl<'a> Interpreter<'a> {
    /// Computes each floating node as early as it can be, and checks hints.
    pub fn new(unit: &'a Unit) -> Self {
        let bodies = unit.functions.iter().map(|(_, graph)| {
            let mut bodies = vec![Vec::new(); graph.block_count()];
            for n in graph.nodes().filter(|&n| !graph.is_constant(n)) {
                let op = graph.op(n);
                if !op.is_head() && !op.is_terminator() && op != Op::Phi {
                    bodies[graph.block(n).index()].push(n);
                }
            }
            bodies
        });
        Interpreter { unit, bodies: bodies.collect() }
    }

    pub fn scheduled(unit: &'a Unit) -> Self {
        let bodies = unit.functions.iter().map(|(_, graph)| {
            let schedule = Schedule::new(graph);
            graph.blocks().map(|block| schedule.nodes(block).to_vec()).collect()
        });
        Interpreter { unit, bodies: bodies.collect() }
    }

    pub fn run(&self, function: SymbolId, arguments: &[u64]) -> Result<Outcome, Stopped> {
        let global = |symbol: usize| {
            (0..GLOBAL_SIZE).map(|at| Value::new((37 * at + 101 * symbol) as u64 & 0xff)).collect()
        };
        let objects = (0..self.unit.names.len()).map(global).collect();
        let mut machine =
            Machine { code: self, objects, calls: Vec::new(), steps: 0, is_determined: true };
        let results =
            machine.call(function, arguments.iter().copied().map(Value::new).collect())?;
        let Machine { objects, calls, is_determined, .. } = machine;
        Ok(Outcome {
            results,
            calls,
            globals: objects[..self.unit.names.len()].concat(),
            is_determined,
        })
    }
}

struct Machine<'a> {
    code: &'a Interpreter<'a>,
    /// The bytes of the globals, and then of every slot so far.
    objects: Vec<Vec<Value>>,
    calls: Vec<(SymbolId, Vec<Value>)>,
    steps: u32,
    is_determined: bool,
}

struct Frame<'a> {
    graph: &'a Graph,
    first_slot: usize,
    values: Vec<Option<Value>>,
    /// The parameters, and later the results of the latest effect.
    received: Vec<Value>,
}

impl Frame<'_> {
    fn value(&self, n: NodeId) -> Value {
        let graph = self.graph;
        match graph.op(n) {
            Op::Const(bits) => Value::new(bits),
            Op::Undef => Value::junk(graph.ty(n)),
            Op::Address(symbol) => Value::new(address_of(symbol)),
            Op::Slot(slot) => Value::new((self.first_slot + slot.index() + 1) as u64 * STRIDE),
            Op::Offset if graph.is_constant(n) => {
                let (base, offset) = graph.split_address(n);
                let base = self.value(base);
                Value { bits: base.bits.wrapping_add_signed(offset), ..base }
            }
            op => {
                self.values[n.index()].unwrap_or_else(|| panic!("{op:?} is used before it is run"))
            }
        }
    }

    /// The inputs of `n`, other than memory.
    fn operands(&self, n: NodeId) -> Vec<Value> {
        let inputs = self.graph.inputs(n).iter().filter(|&&input| self.graph.ty(input).is_value());
        inputs.map(|&input| self.value(input)).collect()
    }
}

impl Machine<'_> {
    /// The results, or `None` if the function unwinds.
    fn call(
        &mut self,
        callee: SymbolId,
        arguments: Vec<Value>,
    ) -> Result<Option<Vec<Value>>, Stopped> {
        let Interpreter { unit, bodies } = self.code;
        let Some(number) = unit.functions.iter().position(|function| function.0 == callee) else {
            return self.call_outside(callee, arguments);
        };
        let graph = &unit.functions[number].1;
        let (first_slot, values) = (self.objects.len(), vec![None; graph.node_count()]);
        let slots =
            graph.slots().iter().map(|slot| vec![Value::junk(Type::I8); slot.size as usize]);
        self.objects.extend(slots);
        let mut frame = Frame { graph, first_slot, values, received: arguments };
        let mut block = BlockId::ENTRY;
        loop {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err("it does not end".into());
            }
            for &n in &bodies[number][block.index()] {
                if !self.execute(&mut frame, n)? {
                    return Ok(None);
                }
            }
            let end = graph.terminator(block);
            let successor = match graph.op(end) {
                Op::Jump(_) => {
                    let passed: Vec<_> =
                        graph.passed_values(block).map(|n| frame.value(n)).collect();
                    let phis = graph.phis(graph.successors(block)[0]).iter();
                    let phis = phis.filter(|&&phi| graph.ty(phi).is_value());
                    phis.zip(passed)
                        .for_each(|(phi, value)| frame.values[phi.index()] = Some(value));
                    0
                }
                Op::If(_) | Op::Switch(_) => {
                    let value = self.rely_on(frame.operands(end)[0]);
                    graph.successor_for(end, value).ok_or("a switch has no such case")?
                }
                Op::Invoke(..) => u32::from(!self.execute(&mut frame, end)?),
                Op::Return => return Ok(Some(frame.operands(end))),
                Op::Resume => return Ok(None),
                op => return Err(format!("it reaches {op:?}")),
            };
            block = graph.successors(block)[successor as usize];
        }
    }

    fn call_outside(
        &mut self,
        callee: SymbolId,
        mut arguments: Vec<Value>,
    ) -> Result<Option<Vec<Value>>, Stopped> {
        let name = self.code.unit.names.get(callee.index()).ok_or("it calls data")?.as_str();
        match name {
            "peek" => arguments = vec![self.load(arguments[0], Type::I64)?],
            "poke" => self.store(arguments.remove(0), Type::I64, Value::new(!JUNK))?,
            _ => {}
        }
        let hash = arguments.iter().fold(Value::new(7), |hash, argument| Value {
            bits: hash.bits.wrapping_mul(31).wrapping_add(argument.bits),
            is_specified: hash.is_specified && argument.is_specified,
        });
        let unwinds = name == "throw" && self.rely_on(arguments[0]) != 0;
        self.calls.push((callee, arguments));
        Ok((!unwinds).then(|| vec![hash]))
    }

    /// Returns false if the node is a call that unwinds.
    fn execute(&mut self, frame: &mut Frame, n: NodeId) -> Result<bool, Stopped> {
        let graph = frame.graph;
        let (op, ty, operands) = (graph.op(n), graph.ty(n), frame.operands(n));
        let from = graph.inputs(n).first().map_or(ty, |&first| graph.ty(first));
        let value = match (op, &operands[..]) {
            (Op::Call(_) | Op::Invoke(..), &[target, ref arguments @ ..]) => {
                let callee = SymbolId((self.rely_on(target) / STRIDE).wrapping_sub(1) as u32);
                let Some(results) = self.call(callee, arguments.into())? else { return Ok(false) };
                frame.received = results;
                return Ok(true);
            }
            _ if !ty.is_value() => return self.perform(frame, n, &operands).map(|()| true),
            (Op::Param(position) | Op::Result(position), _) => {
                let value = frame.received[position as usize];
                Value { bits: value.bits & ty.mask(), ..value }
            }
            (Op::Exception, _) => Value::new(JUNK),
            (Op::Load(_), &[address]) => self.load(address, ty)?,
            (Op::Select, &[condition, if_true, if_false]) => {
                let chosen = if condition.bits == 1 { if_true } else { if_false };
                Value { is_specified: chosen.is_specified && condition.is_specified, ..chosen }
            }
            _ => {
                let bits: Vec<_> = operands.iter().map(|it| Bits::defined(it.bits)).collect();
                if op.is_division() && graph.is_pinned(n) {
                    operands.iter().for_each(|&operand| _ = self.rely_on(operand));
                }
                let result = arithmetic::evaluate(op, graph.flags(n), ty, from, &bits);
                let result = result.map_err(|_| "a division traps")?;
                let is_specified = operands.iter().all(|operand| operand.is_specified)
                    && Bits::defined(result.bits).allows(result)
                    && !arithmetic::is_one_of_several(op, ty, &bits, result);
                Value { bits: result.bits, is_specified }
            }
        };
        frame.values[n.index()] = Some(value);
        Ok(true)
    }

    /// An effect or a hint.
    fn perform(&mut self, frame: &mut Frame, n: NodeId, operands: &[Value]) -> Result<(), Stopped> {
        let graph = frame.graph;
        let input_type = |position| graph.ty(graph.input(n, position));
        match (graph.op(n), operands) {
            (Op::EntryMemory, _) => {}
            (Op::SlotBegin(slot) | Op::SlotEnd(slot), _) => {
                self.objects[frame.first_slot + slot.index()].fill(Value::junk(Type::I8));
            }
            (Op::Store(_), &[address, value]) => self.store(address, input_type(2), value)?,
            (Op::VolatileStore(_), &[address, value]) => {
                self.store(address, input_type(2), value)?
            }
            (Op::VolatileLoad(_, ty), &[address]) => frame.received = vec![self.load(address, ty)?],
            (Op::Fill(_), &[to, byte, length]) => {
                let length = self.rely_on(length);
                self.bytes(to, length)?.fill(byte);
            }
            (op @ (Op::Copy(_) | Op::Move(_)), &[to, from, length]) => {
                let length = self.rely_on(length);
                if matches!(op, Op::Copy(_)) && (1..length).contains(&to.bits.abs_diff(from.bits)) {
                    return Err("a copy overlaps".into());
                }
                let bytes = self.bytes(from, length)?.to_vec();
                self.bytes(to, length)?.copy_from_slice(&bytes);
            }
            (Op::InRange, &[x, low, high]) => {
                let above_low =
                    |value: Value| value.bits.wrapping_sub(low.bits) & input_type(0).mask();
                self.promise(above_low(x) <= above_low(high), operands)?;
            }
            (Op::Assume(cond), &[a, b]) => {
                self.promise(
                    arithmetic::holds(cond, input_type(0).bits(), a.bits, b.bits),
                    operands,
                )?;
            }
            (op, _) => panic!("{op:?} cannot be interpreted"),
        }
        Ok(())
    }

    fn promise(&mut self, holds: bool, about: &[Value]) -> Result<(), Stopped> {
        let is_specified = about.iter().all(|value| value.is_specified);
        self.is_determined &= is_specified;
        if holds || !is_specified { Ok(()) } else { Err("a hint is false".into()) }
    }

    fn rely_on(&mut self, value: Value) -> u64 {
        self.is_determined &= value.is_specified;
        value.bits
    }

    fn bytes(&mut self, address: Value, length: u64) -> Result<&mut [Value], Stopped> {
        let address = self.rely_on(address);
        let (object, start) =
            ((address / STRIDE).wrapping_sub(1) as usize, (address % STRIDE) as usize);
        let bytes = self.objects.get_mut(object).and_then(|bytes| bytes.get_mut(start..));
        let bytes = bytes.and_then(|bytes| bytes.get_mut(..length as usize));
        bytes.ok_or_else(|| format!("{length} bytes at {address:#x} are out of bounds"))
    }

    fn load(&mut self, address: Value, ty: Type) -> Result<Value, Stopped> {
        let bytes = self.bytes(address, ty.bytes().into())?;
        Ok(bytes.iter().rev().fold(Value::new(0), |high, low| Value {
            bits: high.bits << 8 | low.bits,
            is_specified: high.is_specified && low.is_specified,
        }))
    }

    fn store(&mut self, address: Value, ty: Type, value: Value) -> Result<(), Stopped> {
        for (byte, bits) in
            self.bytes(address, ty.bytes().into())?.iter_mut().zip(value.bits.to_le_bytes())
        {
            *byte = Value { bits: bits.into(), ..value };
        }
        Ok(())
    }
}
