//! Loads, hints, and the nodes that make a state of memory.

use super::control::Frame;
use super::memory::{State, Use};
use super::outcome::Action;
use super::value::{Lane, Tag, Value, from_bytes, to_bytes};
use super::{Machine, Rules, Run, undefined};
use crate::arithmetic::{self, Bits};
use brine_middle::*;

impl Machine<'_> {
    /// Bytes that have changed since the state that the load names are poison.
    pub(super) fn load(&mut self, frame: &Frame, n: NodeId, align: Align) -> Run<Value> {
        let ty = frame.graph.ty(n);
        let span = self.access(frame.input(n, 1), ty.bytes().into(), align, Use::Read)?;
        let bytes = match self.rules {
            Rules::Machine => self.memory.read(&span),
            _ => self.memory.read_unchanged(&span, frame.input(n, 0).bits() as usize),
        };
        Ok(from_bytes(&bytes, ty))
    }

    pub(super) fn read(&mut self, address: Lane, ty: Type, align: Align) -> Run<Value> {
        let span = self.access(address, ty.bytes().into(), align, Use::Read)?;
        Ok(from_bytes(&self.memory.read(&span), ty))
    }

    pub(super) fn write(&mut self, address: Lane, value: &[Lane], ty: Type, align: Align) -> Run {
        let span = self.access(address, ty.bytes().into(), align, Use::Write)?;
        self.memory.write(&span, to_bytes(value, ty));
        Ok(())
    }

    /// Makes the constant object of a Table, and returns its address.
    pub(super) fn table(&mut self, frame: &Frame, n: NodeId) -> Run<Lane> {
        let ty = frame.graph.ty(frame.graph.input(n, 0));
        let bytes: Vec<_> = frame.inputs(n, 0).iter().flat_map(|it| to_bytes(it, ty)).collect();
        let object =
            self.allocate(bytes.len() as u64, Align::new(ty.bytes().into()), State::Constant)?;
        self.memory.objects[object].bytes = bytes;
        Ok(self.memory.pointer_to(object, self.word))
    }

    pub(super) fn check_hint(&mut self, frame: &Frame, n: NodeId) -> Run {
        let ty = frame.graph.ty(frame.graph.input(n, 0));
        let (x, y) = (frame.input(n, 0), frame.input(n, 1));
        let holds = match frame.graph.op(n) {
            Op::Assume(cond) => self.lane(Op::Cmp(cond), Flags::NONE, Type::I1, ty, &[x, y])?,
            _ if (y.bits(), frame.input(n, 2).bits()) == (1, ty.mask()) => {
                self.lane(Op::Cmp(Cond::Ne), Flags::NONE, Type::I1, ty, &[x, Lane::defined(0)])?
            }
            _ => {
                self.observe(x, Lane::default())?;
                let above_low = |bits: u64| bits.wrapping_sub(y.bits()) & ty.mask();
                let x = self.rely_on(x, "a hint")?;
                Lane::defined((above_low(x) <= above_low(frame.input(n, 2).bits())).into())
            }
        };
        let holds = self.rely_on(holds, "a hint")? == 1;
        self.require(holds, "a hint is false")
    }

    /// Returns false if the node is a call that unwinds.
    pub(super) fn perform(&mut self, frame: &mut Frame, n: NodeId) -> Run<bool> {
        let graph = frame.graph;
        match graph.op(n) {
            Op::EntryMemory | Op::Prefetch { .. } => {}
            op @ (Op::Call(site) | Op::Invoke(site, _)) => {
                let handler = if let Op::Invoke(_, handler) = op { Some(handler) } else { None };
                let (site, target) = (graph.call(site), frame.input(n, 1));
                let Some(results) = self.call(site, handler, target, frame.inputs(n, 2))? else {
                    return Ok(false);
                };
                frame.results = results;
            }
            op @ (Op::SlotBegin(slot) | Op::SlotEnd(slot)) => {
                let object = frame.first_slot + slot.index();
                let is_idle = op == Op::SlotEnd(slot) && frame.has_begin[slot.index()];
                self.memory.objects[object].state =
                    if is_idle { State::Idle } else { State::InUse };
                self.forget(&self.memory.whole(object));
            }
            Op::Store(align) => {
                let value = graph.input(n, 2);
                self.write(frame.input(n, 1), frame.value(value), graph.ty(value), align)?;
            }
            op @ (Op::Copy(align) | Op::Move(align) | Op::Fill(align)) => {
                // In a function that is part of `memmove`, a call of that might never return.
                let is_call = graph.as_const(graph.input(n, 3)).is_none();
                self.require(!is_call || !graph.function.no_builtins, "it calls the C library")?;
                self.write_many(op, align, [1, 2, 3].map(|position| frame.input(n, position)))?;
            }
            Op::Peek(ty) => frame.results = vec![self.peek(frame.input(n, 1), ty)?],
            _ => frame.results = self.perform_in_order(frame, n)?,
        }
        Ok(true)
    }

    fn write_many(&mut self, op: Op, align: Align, [to, from, length]: [Lane; 3]) -> Run {
        let length = self.rely_on(length, "a length")?;
        if length == 0 {
            return Ok(());
        }
        let target = self.access(to, length, align, Use::Write)?;
        if let Op::Fill(_) = op {
            self.memory.write(&target, std::iter::repeat(to_bytes(&[from], Type::I8)[0]));
            return Ok(());
        } else if op == Op::Copy(align) && (1..length).contains(&to.bits().abs_diff(from.bits())) {
            return undefined("the sides of a copy overlap");
        }
        let source = self.access(from, length, align, Use::Read)?;
        self.memory.write(&target, self.memory.read(&source));
        Ok(())
    }

    /// A volatile or atomic access, or a fence. Returns its results.
    fn perform_in_order(&mut self, frame: &Frame, n: NodeId) -> Run<Vec<Value>> {
        let (graph, op, operands) = (frame.graph, frame.graph.op(n), frame.inputs(n, 1));
        for &lane in operands.iter().flatten() {
            self.observe(lane, Lane::default())?;
            self.memory.expose(lane);
        }
        self.record(Action::Effect(op), &operands)?;
        self.let_others_run()?;
        let Some((address, values)) = operands.split_first() else { return Ok(Vec::new()) };
        let mut address = address[0];
        let is_volatile = matches!(op, Op::VolatileLoad(..) | Op::VolatileStore(_));
        if is_volatile && address.provenance(self.word) == Tag::NONE {
            address = address.with_tag(Tag::EXPOSED, self.word);
        }
        // A pair is treated as a vector of two words.
        let lanes: Value = values.iter().flatten().copied().collect();
        let ty = match op {
            Op::VolatileLoad(_, ty) => ty,
            Op::AtomicLoad(_, Width::Bytes(size)) => {
                Type::int(8 * u32::from(size)).expect("an integer")
            }
            Op::AtomicLoad(..) => self.word.vector(2),
            Op::AtomicStore(_) if values.len() == 2 => self.word.vector(2),
            Op::CompareExchange { .. } if values.len() == 4 => self.word.vector(2),
            _ => graph.ty(graph.input(n, 2)),
        };
        let natural = Align::new(ty.bytes().into());
        let apart = |value: Value| value.into_iter().map(Value::from);
        Ok(match op {
            Op::VolatileLoad(align, _) => vec![self.read(address, ty, align)?],
            Op::VolatileStore(align) => self.write(address, &lanes, ty, align).map(|()| vec![])?,
            Op::AtomicLoad(..) => apart(self.read(address, ty, natural)?).collect(),
            Op::AtomicStore(_) => self.write(address, &lanes, ty, natural).map(|()| vec![])?,
            Op::AtomicUpdate(update, _) => {
                let old = self.read(address, ty, natural)?;
                let new = self.updated(update, ty, old[0], lanes[0])?;
                self.write(address, &[new], ty, natural)?;
                vec![old]
            }
            Op::CompareExchange { .. } => {
                let (old, mut is_equal) = (self.read(address, ty, natural)?, true);
                let (expected, new) = lanes.split_at(old.len());
                for (&old, &expected) in old.iter().zip(expected) {
                    let [a, b] = [old, expected].map(|it| self.rely_on(it, "a compared value"));
                    is_equal &= a? == b?;
                }
                self.write(address, if is_equal { new } else { &old }, ty, natural)?;
                apart(old).chain([Lane::defined(is_equal.into()).into()]).collect()
            }
            _ => panic!("{op:?} cannot be interpreted"),
        })
    }

    fn updated(&mut self, update: Update, ty: Type, old: Lane, operand: Lane) -> Run<Lane> {
        let op = match update {
            Update::Swap => return Ok(operand),
            Update::Add => Op::Add,
            Update::Sub => Op::Sub,
            Update::And | Update::Nand => Op::And,
            Update::Or => Op::Or,
            Update::Xor => Op::Xor,
            Update::UMin => Op::UMin,
            Update::UMax => Op::UMax,
            Update::SMin => Op::SMin,
            Update::SMax => Op::SMax,
        };
        let mut new = self.lane(op, Flags::NONE, ty, ty, &[old, operand])?;
        new.value.bits ^= if update == Update::Nand { ty.mask() } else { 0 };
        Ok(new)
    }

    /// Another thread, or a device, looks at the first word of `@shared` and changes it.
    fn let_others_run(&mut self) -> Run {
        let Some(symbol) = self.program.unit.find("shared") else { return Ok(()) };
        let address = self.memory.address(symbol, self.word);
        let old = self.read(address, Type::I64, Align::BYTE)?;
        let count = Bits::defined(arithmetic::JUNK.wrapping_mul(self.events.len() as u64));
        self.write(address, &[count.into()], Type::I64, Align::BYTE)?;
        self.record(Action::Call(symbol), &[old])
    }
}
