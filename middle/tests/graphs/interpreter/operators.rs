//! Constants and pure operators. `arithmetic` gives the bits and the poison of one lane. This adds
//! vectors, provenance, and what depends on the addresses of slots.

use super::control::Frame;
use super::outside::helper_address;
use super::value::{Lane, Tag, Value, from_bytes, lane_count, to_bytes};
use super::{Machine, Rules, Run, memory::State, undefined};
use crate::arithmetic::{self, Bits, JUNK, all_bytes, bytes_of};
use crate::target::Instruction;
use brine_middle::*;
use smallvec::SmallVec;

impl Machine<'_> {
    pub(super) fn compute(&mut self, frame: &Frame, n: NodeId) -> Run<Value> {
        let (graph, word) = (frame.graph, self.word);
        let (op, ty, inputs) = (graph.op(n), graph.ty(n), graph.inputs(n));
        let lane = match op {
            Op::Const(bits) if ty == Type::F128 => {
                return Ok([bits, 0].map(Lane::defined).into_iter().collect());
            }
            Op::Const(0) => Lane::defined(0),
            Op::Const(bits) => Lane::defined(bits).with_tag(Tag::EXPOSED, ty),
            Op::Undef => return Ok(smallvec::smallvec![self.poison(ty.lane()); lane_count(ty)]),
            Op::Address(symbol) | Op::WeakAddress(symbol) | Op::ThreadLocal(symbol) => {
                self.memory.address(symbol, word)
            }
            Op::Helper(helper) => Lane::defined(helper_address(helper)),
            Op::Slot(slot) => self.memory.pointer_to(frame.first_slot + slot.index(), word),
            Op::Table => self.table(frame, n)?,
            Op::Exception => Lane::defined(JUNK & word.mask()),
            _ => {
                if let Some(addresses) = self.compared_by_offset(frame, n) {
                    return Ok(self.lane(op, Flags::NONE, ty, word, &addresses)?.into());
                }
                let unsettled: SmallVec<[_; 3]> =
                    inputs.iter().map(|&input| self.undefined_register(frame, input, n)).collect();
                let each = inputs.iter().zip(&unsettled);
                let operands: SmallVec<[&[Lane]; 3]> = each
                    .map(|(&input, own)| &own.as_ref().unwrap_or(frame.value(input))[..])
                    .collect();
                return self.apply(op, graph.flags(n), ty, graph.ty(inputs[0]), &operands);
            }
        };
        Ok(self.settled(lane).into())
    }

    /// A machine keeps an `Undef` in no register, so each of its users may find other bits.
    fn undefined_register(&self, frame: &Frame, input: NodeId, user: NodeId) -> Option<Value> {
        let graph = frame.graph;
        (self.rules == Rules::Machine && graph.op(input) == Op::Undef).then(|| {
            let bits = JUNK.wrapping_mul(user.index() as u64) & graph.ty(input).lane().mask();
            smallvec::smallvec![Lane::defined(bits); frame.value(input).len()]
        })
    }

    /// For `slot - global == 0`, the two addresses. They differ wherever the slot lies, which the
    /// difference alone no longer shows.
    fn compared_by_offset(&self, frame: &Frame, n: NodeId) -> Option<[Lane; 2]> {
        let (graph, memory, word) = (frame.graph, &self.memory, self.word);
        if self.rules != Rules::Wary || !matches!(graph.op(n), Op::Cmp(it) if it.is_equality()) {
            return None;
        }
        let (rest, null) = graph.operands(n);
        let is_wrapping = graph.op(rest) == Op::Offset && graph.flags(rest) == Flags::NONE;
        if !is_wrapping || graph.as_const(null) != Some(0) {
            return None;
        }
        let (pointer, back) = (frame.input(rest, 0), frame.input(rest, 1));
        let address = back.bits().wrapping_neg() & word.mask();
        let (home, other) = (memory.home_of(pointer, word)?, memory.object_at(address)?);
        let is_known = back.value.poison == 0 && memory.local_bytes(back) == 0;
        (is_known && memory.is_local(home) && !memory.is_local(other))
            .then(|| [pointer, Lane::defined(address).with_tag(memory.global_at(address), word)])
    }

    fn apply(&mut self, op: Op, flags: Flags, ty: Type, from: Type, all: &[&[Lane]]) -> Run<Value> {
        let (first, count) = (all[0], lane_count(ty));
        let poison = self.poison(ty.lane());
        Ok(match op {
            Op::Bitcast => from_bytes(&to_bytes(first, from), ty),
            Op::LowHalf => from_bytes(&to_bytes(first, from)[..4], ty),
            Op::HighHalf => from_bytes(&to_bytes(first, from)[4..], ty),
            Op::FromHalves => from_bytes(&to_bytes(&[first[0], all[1][0]], from), ty),
            Op::Vector => all.iter().flat_map(|lanes| lanes.iter().copied()).collect(),
            Op::Splat => smallvec::smallvec![first[0]; count],
            Op::Extract => self.index(all[1][0], first.len()).map_or(poison, |at| first[at]).into(),
            Op::Insert => match self.index(all[2][0], count) {
                Some(at) => {
                    (0..count).map(|i| if i == at { all[1][0] } else { first[i] }).collect()
                }
                None => smallvec::smallvec![poison; count],
            },
            Op::Shuffle => {
                let both = [first, all[1]].concat();
                let picks = all[2].iter().map(|&index| self.index(index, both.len()));
                picks.map(|at| at.map_or(poison, |at| both[at])).collect()
            }
            Op::Reduce(reduction) => {
                let mut combine = |a, &b| self.lane(combiner(reduction), flags, ty, ty, &[a, b]);
                first[1..].iter().try_fold(first[0], &mut combine)?.into()
            }
            Op::MaskToBits => {
                let mut packed = Bits::default();
                for (at, lane) in first.iter().enumerate() {
                    packed.bits |= lane.bits() >> (from.lane_bits() - 1) << at;
                    packed.poison |= lane.value.poison >> (from.lane().bytes() - 1) << (at / 8);
                }
                Lane::from(packed).into()
            }
            Op::BitsToMask => {
                let Bits { bits, poison } = self.as_number(first[0]);
                let lane = |at| Bits { bits: bits >> at & 1, poison: poison >> (at / 8) & 1 };
                (0..count).map(|at| lane(at).into()).collect()
            }
            Op::Vendor(id) => match Instruction::numbered(id) {
                Instruction::Plain(op) => self.apply(op, flags, ty, from, all)?,
                Instruction::HighHalf => first[count..].into(),
                Instruction::Concat => all.concat().into(),
                Instruction::Resize => {
                    let mut bytes = to_bytes(first, from);
                    bytes.resize(ty.bytes() as usize, to_bytes(&[poison], Type::I8)[0]);
                    from_bytes(&bytes, ty)
                }
            },
            _ => {
                let mut result = Value::new();
                for at in 0..count {
                    // The condition of a Select may be one for all lanes.
                    let lanes: SmallVec<[Lane; 3]> =
                        all.iter().map(|lanes| lanes[at.min(lanes.len() - 1)]).collect();
                    result.push(self.lane(op, flags, ty.lane(), from.lane(), &lanes)?);
                }
                result
            }
        })
    }

    /// A value without its provenance.
    fn as_number(&mut self, lane: Lane) -> Bits {
        let local = self.memory.local_bytes(lane);
        let poison = lane.value.poison | if local != 0 && self.choose() { local } else { 0 };
        Bits { poison, ..lane.value }
    }

    fn index(&mut self, index: Lane, count: usize) -> Option<usize> {
        let Bits { bits, poison } = self.as_number(index);
        (poison == 0 && bits < count as u64).then_some(bits as usize)
    }

    pub(super) fn lane(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        from: Type,
        lanes: &[Lane],
    ) -> Run<Lane> {
        let mut operands: SmallVec<[Bits; 3]> = lanes.iter().map(|lane| lane.value).collect();
        let has_origin = lanes.iter().any(|lane| lane.has_origin());
        if has_origin && !self.is_blind_to_addresses(op, flags, ty, lanes)? {
            operands = lanes.iter().map(|&lane| self.as_number(lane)).collect();
        }
        let Ok(mut value) = arithmetic::evaluate(op, flags, ty, from, &operands) else {
            return undefined("a division may trap");
        };
        if self.rules == Rules::Machine {
            return Ok(Lane::defined(value.bits));
        }
        let first = lanes[0];
        if arithmetic::is_one_of_several(op, ty, &operands, value) && self.choose() {
            value.poison = all_bytes(ty);
        }
        let mut result = Lane::from(value);
        match op {
            Op::Freeze if first.value.poison != 0 && self.choose() => return Ok(first),
            Op::Freeze => {
                result.value.bits ^= self.input.junk & first.value.poison_bits() & ty.mask();
                result.tags = first.tags;
            }
            Op::FromExposed => {
                self.memory.expose(first);
                // A slot's address keeps its tag, which also says that the bits are arbitrary.
                result.tags = first.tags;
                if self.memory.local_bytes(first) == 0 {
                    result = result.with_tag(Tag::EXPOSED, ty);
                }
            }
            Op::Offset => {
                let home = self.memory.home_of(first, ty);
                result = result.with_tag(first.provenance(ty), ty);
                if flags.has(Flags::IN_BOUNDS)
                    && lanes[1].bits() != 0
                    && (home.is_none() || home != self.memory.home_of(result, ty))
                {
                    result.value.poison = all_bytes(ty);
                }
            }
            Op::Select => result.tags = lanes[2 - first.bits() as usize].tags,
            _ if moves_bytes(op) => result.tags = moved_tags(op, ty, from, lanes),
            _ => {}
        }
        Ok(result)
    }

    /// Whether the result would be the same wherever slots lay, but for the bytes that it takes
    /// over from their addresses.
    fn is_blind_to_addresses(&mut self, op: Op, flags: Flags, ty: Type, all: &[Lane]) -> Run<bool> {
        let (memory, word) = (&self.memory, self.word);
        let (a, b, last) = (all[0], all[1.min(all.len() - 1)], all[all.len() - 1]);
        let [home_a, home_b] = [a, b].map(|pointer| memory.home_of(pointer, word));
        let is_one_object =
            home_a.is_some() && home_a == home_b && a.has_origin() && b.has_origin();
        let is_plain = flags == Flags::NONE && ty != Type::I1;
        Ok(match op {
            Op::Select | Op::Freeze | Op::FromExposed => true,
            Op::Offset => {
                let sum = a.bits().wrapping_add(b.bits()) & ty.mask();
                let stays = home_a.is_some() && home_a == memory.object_at(sum);
                memory.local_bytes(b) == 0
                    && a.provenance(word) != Tag::NONE
                    && (stays || !flags.has(Flags::NO_UNSIGNED_WRAP))
            }
            Op::Trunc | Op::ZExt | Op::SwapBytes => is_plain,
            Op::Shl | Op::LShr | Op::RotateLeft | Op::FunnelLeft | Op::FunnelRight => {
                is_plain && memory.local_bytes(last) == 0 && last.bits().is_multiple_of(8)
            }
            Op::And | Op::Or => {
                let covers = |x: Lane, mask: Lane| {
                    let local = memory.local_bytes(x);
                    let mixed = bytes_of(mask.bits()) & bytes_of(!mask.bits());
                    local & (mixed | memory.local_bytes(mask)) == 0
                };
                covers(a, b) && covers(b, a)
            }
            Op::Cmp(cond) => {
                let is_null = |x: Lane| x.bits() == 0 && !x.has_origin();
                if is_null(a) || is_null(b) {
                    return Ok(home_a.or(home_b).is_some() && !cond.is_signed());
                }
                // Just past the end of one object may be the start of another.
                let is_inside = |pointer: Lane, home: Option<usize>| {
                    home.map(|home| &memory.objects[home]).is_some_and(|object| {
                        matches!(object.state, State::InUse | State::Constant)
                            && pointer.bits() - object.base < object.bytes.len() as u64
                    })
                };
                let are_apart = home_a != home_b && is_inside(a, home_a) && is_inside(b, home_b);
                let is_broken = self.observe(a, b)? | self.observe(b, a)?;
                let is_allowed = !is_broken || self.program.has_overlap_tests;
                self.require(is_allowed, "an `ignores_address` argument is compared")?;
                is_one_object && !cond.is_signed() || are_apart && cond.is_equality()
            }
            _ => {
                self.observe(a, b)?;
                self.observe(b, a)?;
                op == Op::Sub && is_one_object && !flags.has(Flags::NO_SIGNED_WRAP)
            }
        })
    }
}

fn combiner(reduction: Reduction) -> Op {
    match reduction {
        Reduction::Add => Op::Add,
        Reduction::Mul => Op::Mul,
        Reduction::And => Op::And,
        Reduction::Or => Op::Or,
        Reduction::Xor => Op::Xor,
        Reduction::UMin => Op::UMin,
        Reduction::UMax => Op::UMax,
        Reduction::SMin => Op::SMin,
        Reduction::SMax => Op::SMax,
    }
}

fn moves_bytes(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Trunc | ZExt | SwapBytes | And | Or | Shl | LShr | RotateLeft | FunnelLeft | FunnelRight
    )
}

/// A provenance goes to the bytes that poison in its place would go to.
fn moved_tags(op: Op, ty: Type, from: Type, lanes: &[Lane]) -> [Tag; 8] {
    let has_amount = lanes.len() > 1 && !matches!(op, Op::And | Op::Or);
    let data = &lanes[..lanes.len() - usize::from(has_amount)];
    let (mut result, mut previous) = (Lane::default(), Tag::NONE);
    if data.iter().any(|lane| lane.tags.contains(&Tag::EXPOSED)) {
        result = result.with_tag(Tag::EXPOSED, ty);
    }
    for tag in data.iter().flat_map(|lane| lane.tags).filter(|tag| tag.has_origin()) {
        if std::mem::replace(&mut previous, tag) == tag {
            continue;
        }
        let marked = lanes.iter().enumerate().map(|(position, lane)| {
            let poison = if position < data.len() { lane.bytes_where(|it| it == tag) } else { 0 };
            Bits { bits: lane.bits(), poison }
        });
        let marked: SmallVec<[Bits; 3]> = marked.collect();
        let reached =
            arithmetic::evaluate(op, Flags::NONE, ty, from, &marked).expect("no division");
        (0..8).filter(|at| reached.poison >> at & 1 == 1).for_each(|at| result.tags[at] = tag);
    }
    result.tags
}
