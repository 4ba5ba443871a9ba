//! Chooses instructions for a shuffle of one or two registers.
//!
//! A shuffle is described byte by byte, so that its own lane type does not hide a cheaper way.
//! Single instructions are tried first, and then sequences that reduce it to simpler shuffles.
//! Most instructions do the same in each *chunk* of 16 bytes, and cannot cross between chunks.

use brine_middle::builder::LaneBits;
use brine_middle::{Lowering, NodeId, Op, Pick, Type};
use smallvec::SmallVec;

use super::Emit;
use super::instructions::Instruction::{self, *};
use crate::features::Feature;

/// Where one unit of the result comes from. A unit is a byte, or a run of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Any,
    Zero,
    From(NodeId, usize),
}

type Units = SmallVec<[Unit; 32]>;

pub fn shuffle(l: &mut Lowering, a: NodeId, b: NodeId, picks: &[Pick]) -> Option<NodeId> {
    let ty = l.ty(a);
    let (size, lanes) = (ty.lane().bytes() as usize, picks.len());
    let byte = |at: usize| match picks[at / size].map(usize::from) {
        None => Unit::Any,
        Some(index) if l.as_splat_const([a, b][index / lanes]) == Some(0) => Unit::Zero,
        Some(index) => Unit::From([a, b][index / lanes], index % lanes * size + at % size),
    };
    let bytes: Units = (0..size * lanes).map(byte).collect();
    Shuffle { l, ty, bytes }.lower()
}

struct Shuffle<'l, 'a, 'p> {
    l: &'l mut Lowering<'a, 'p>,
    /// The type of the result, and of every register on the way.
    ty: Type,
    bytes: Units,
}

/// Two descriptions of one unit as one, if they agree.
fn unify(a: Unit, b: Unit) -> Option<Unit> {
    if a == Unit::Any { Some(b) } else { (b == Unit::Any || a == b).then_some(a) }
}

/// An immediate with two bits for each of four units.
fn selector(units: &[Unit]) -> usize {
    let index = |(position, unit): (usize, &Unit)| match *unit {
        Unit::From(_, index) => (index % 4) << (2 * position),
        _ => position << (2 * position),
    };
    units.iter().enumerate().map(index).sum()
}

fn sources(units: &[Unit]) -> SmallVec<[NodeId; 2]> {
    let mut sources = SmallVec::new();
    for unit in units {
        if let Unit::From(source, _) = *unit
            && !sources.contains(&source)
        {
            sources.push(source);
        }
    }
    sources
}

impl Shuffle<'_, '_, '_> {
    fn lower(&mut self) -> Option<NodeId> {
        if sources(&self.bytes).is_empty() {
            return Some(self.zero());
        }
        if let Some([x, _]) = self.operands(|at| (0, at)) {
            return Some(x);
        }
        let stays_in_chunk = |(at, unit): (usize, &Unit)| !matches!(*unit, Unit::From(_, from) if from / 16 != at / 16);
        let steps: &[fn(&mut Self) -> Option<NodeId>] =
            if self.bytes.iter().enumerate().all(stays_in_chunk) {
                &[
                    Self::broadcast,
                    Self::permute_dwords,
                    Self::blend,
                    Self::unpack,
                    Self::permute_words,
                    Self::shift,
                    Self::mix_floats,
                    Self::align,
                    Self::pack,
                    Self::look_up_bytes,
                    Self::mix_dwords,
                    Self::permute_in_steps,
                    Self::look_up_units,
                    Self::permute_and_blend,
                ]
            } else {
                &[
                    Self::broadcast,
                    Self::move_chunks,
                    Self::permute_qwords,
                    Self::look_up_units,
                    Self::move_chunks_last,
                    Self::move_chunks_first,
                ]
            };
        steps.iter().find_map(|step| step(self))
    }

    /// Lowers another shuffle of the same size, given in units of any one size.
    fn then(&mut self, units: &[Unit]) -> Option<NodeId> {
        let size = self.bytes.len() / units.len();
        let byte = |at: usize| match units[at / size] {
            Unit::From(source, index) => Unit::From(source, index * size + at % size),
            other => other,
        };
        let bytes = (0..self.bytes.len()).map(byte).collect();
        Shuffle { l: self.l, ty: self.ty, bytes }.lower()
    }

    fn zero(&mut self) -> NodeId {
        self.l.b.constant(self.ty, 0)
    }

    fn emit(&mut self, instruction: Instruction, inputs: &[NodeId]) -> Option<NodeId> {
        self.l.emit(instruction, self.ty, inputs)
    }

    fn emit_with(
        &mut self,
        instruction: Instruction,
        inputs: &[NodeId],
        immediate: usize,
    ) -> Option<NodeId> {
        self.l.emit_with(instruction, self.ty, inputs, immediate)
    }

    fn in_domain(&self, pair: [Instruction; 2]) -> Instruction {
        self.l.in_domain(self.ty.lane().is_float(), self.ty, pair)
    }

    /// A constant with one lane of `size` bytes for each value.
    fn constant(&mut self, size: usize, values: impl Iterator<Item = usize>) -> NodeId {
        let lanes: LaneBits = values.map(|value| Some(value as u64)).collect();
        let lane = Type::int(8 * size as u32).expect("the size of an integer");
        self.l.b.constant_lanes(lane.vector(lanes.len() as u16), &lanes)
    }

    /// The shuffle in units of `size` bytes, if it moves those whole.
    fn units(&self, size: usize) -> Option<Units> {
        let whole = |bytes: &[Unit]| {
            bytes.iter().enumerate().try_fold(Unit::Any, |unit, (offset, &byte)| match byte {
                Unit::From(source, at) => {
                    unify(unit, (at % size == offset).then_some(Unit::From(source, at / size))?)
                }
                other => unify(unit, other),
            })
        };
        self.bytes.chunks(size).map(whole).collect()
    }

    /// The units of one chunk, if every chunk does the same within itself.
    fn chunk_units(&self, size: usize) -> Option<Units> {
        let count = 16 / size;
        let mut common: Units = smallvec::smallvec![Unit::Any; count];
        for (at, unit) in self.units(size)?.into_iter().enumerate() {
            let local = if let Unit::From(source, index) = unit {
                Unit::From(source, index % count)
            } else {
                unit
            };
            common[at % count] = unify(common[at % count], local)?;
        }
        Some(common)
    }

    /// The one register that these units come from, where none is zero.
    fn only_source(units: &[Unit]) -> Option<NodeId> {
        let [only] = sources(units)[..] else { return None };
        (!units.contains(&Unit::Zero)).then_some(only)
    }

    /// The operands for an instruction that gives each byte the operand and place that `origin` says.
    fn operands(&mut self, origin: impl Fn(usize) -> (usize, usize)) -> Option<[NodeId; 2]> {
        let mut operands = [Unit::Any; 2];
        for (at, &byte) in self.bytes.iter().enumerate() {
            let (operand, place) = origin(at);
            let needed = match byte {
                Unit::From(source, from) => (from == place).then_some(Unit::From(source, 0))?,
                other => other,
            };
            operands[operand] = unify(operands[operand], needed)?;
        }
        let [a, b] = operands;
        Some([(a, b), (b, a)].map(|pair| match pair {
            (Unit::From(source, _), _) | (Unit::Any, Unit::From(source, _)) => source,
            _ => self.zero(),
        }))
    }

    /// As [`Self::operands`], with places within each chunk.
    fn chunk_operands(&mut self, origin: impl Fn(usize) -> (usize, usize)) -> Option<[NodeId; 2]> {
        self.operands(|at| {
            let (operand, place) = origin(at % 16);
            (operand, at / 16 * 16 + place)
        })
    }

    fn broadcast(&mut self) -> Option<NodeId> {
        if !self.l.has(Feature::Avx2)
            || self.bytes.len() == 16
                && self.units(4).is_some_and(|units| units.contains(&Unit::Any))
        {
            return None;
        }
        [(8, vpbroadcastq), (4, vpbroadcastd), (2, vpbroadcastw), (1, vpbroadcastb)]
            .into_iter()
            .find_map(|(size, instruction)| {
                let [x, _] = self.operands(|at| (0, at % size))?;
                let low = self.l.resize(x, 16);
                self.emit(instruction, &[low])
            })
    }

    fn permute_dwords(&mut self) -> Option<NodeId> {
        let units = self.chunk_units(4)?;
        let (x, order) = (Self::only_source(&units)?, selector(&units));
        if self.in_domain([pshufd, shufps]) == pshufd {
            return self.emit_with(pshufd, &[x], order);
        }
        let duplicated =
            [(0, movsldup), (4, movshdup)].into_iter().find_map(|(start, instruction)| {
                self.operands(|at| (0, at / 8 * 8 + start + at % 4))?;
                self.emit(instruction, &[x])
            });
        duplicated
            .or_else(|| self.emit_with(vpermilps_by, &[x], order))
            .or_else(|| self.emit_with(shufps, &[x, x], order))
    }

    /// Every byte stays in its place.
    fn blend(&mut self) -> Option<NodeId> {
        let a = sources(&self.bytes)[0];
        let is_other = |unit: &Unit| {
            !matches!(*unit, Unit::From(source, _) if source == a) && *unit != Unit::Any
        };
        let bytes = self.bytes.clone();
        let [a, b] = self.operands(|at| (is_other(&bytes[at]).into(), at))?;
        let bits = |units: Units| {
            units.iter().rfold(0, |bits, unit| bits << 1 | usize::from(is_other(unit)))
        };
        let has_zero = bytes.contains(&Unit::Zero);
        if bytes.len() == 16 && has_zero && self.units(8).is_some_and(|units| bits(units) == 2) {
            return self.emit(movq_low, &[a]);
        }
        let dwords = self.units(4).map(bits);
        let immediate = dwords
            .filter(|_| self.ty.lane().is_float() || self.l.has(Feature::Avx))
            .and_then(|bits| self.emit_with(self.in_domain([vpblendd, blendps]), &[a, b], bits))
            .or_else(|| self.emit_with(pblendw, &[a, b], bits(self.chunk_units(2)?)));
        match dwords.filter(|_| bytes.len() == 16) {
            _ if immediate.is_some() => immediate,
            Some(0b0001) => self.emit(movss, &[a, b]),
            Some(0b1110) => self.emit(movss, &[b, a]),
            Some(0b0011) => self.emit(movsd, &[a, b]),
            Some(0b1100) => self.emit(movsd, &[b, a]),
            Some(_) if !has_zero => None,
            _ => {
                let mask = self
                    .constant(1, bytes.iter().map(|byte| if is_other(byte) { 0 } else { 0xff }));
                let [a, b] = [a, b].map(|x| self.l.as_lanes(x, Type::I8));
                let blended = self.l.select(mask, a, b);
                Some(self.l.b.bitcast(blended, self.ty))
            }
        }
    }

    fn unpack(&mut self) -> Option<NodeId> {
        let forms = [
            (8, 0, [punpcklqdq, unpcklpd]),
            (8, 8, [punpckhqdq, unpckhpd]),
            (4, 0, [punpckldq, unpcklps]),
            (4, 8, [punpckhdq, unpckhps]),
            (2, 0, [punpcklwd; 2]),
            (2, 8, [punpckhwd; 2]),
            (1, 0, [punpcklbw; 2]),
            (1, 8, [punpckhbw; 2]),
        ];
        forms.into_iter().find_map(|(size, start, pair)| {
            let operands = self
                .chunk_operands(|at| (at / size % 2, start + at / (2 * size) * size + at % size))?;
            self.emit(self.in_domain(pair), &operands)
        })
    }

    /// Words move within one half of each chunk. Without `pshufb`, within both.
    fn permute_words(&mut self) -> Option<NodeId> {
        let units = self.chunk_units(2)?;
        let mut x = Self::only_source(&units)?;
        if units
            .iter()
            .enumerate()
            .any(|(at, unit)| matches!(*unit, Unit::From(_, from) if from / 4 != at / 4))
        {
            return None;
        }
        let orders = [(pshuflw, selector(&units[..4])), (pshufhw, selector(&units[4..]))];
        let needed: SmallVec<[_; 2]> =
            orders.into_iter().filter(|step| step.1 != selector(&[Unit::Any; 4])).collect();
        if needed.len() == 2 && self.l.has(Feature::Ssse3) {
            return None;
        }
        for (instruction, order) in needed {
            x = self.emit_with(instruction, &[x], order)?;
        }
        Some(x)
    }

    /// Bytes move within runs of some size, and zeros come in.
    fn shift(&mut self) -> Option<NodeId> {
        let [x] = sources(&self.bytes)[..] else { return None };
        let distance = |(at, byte): (usize, &Unit)| {
            if let Unit::From(_, from) = *byte { Some(from as isize - at as isize) } else { None }
        };
        let distance = self.bytes.iter().enumerate().find_map(distance)?;
        let forms = [
            (8, 8, [psllq_by, psrlq_by]),
            (4, 8, [pslld_by, psrld_by]),
            (2, 8, [psllw_by, psrlw_by]),
            (16, 1, [pslldq, psrldq]),
        ];
        forms.into_iter().find_map(|(size, scale, pair)| {
            let fits = |(at, &byte): (usize, &Unit)| {
                let from = at.checked_add_signed(distance).filter(|from| from / size == at / size);
                unify(byte, from.map_or(Unit::Zero, |from| Unit::From(x, from))).is_some()
            };
            self.bytes.iter().enumerate().all(fits).then(|| {
                self.emit_with(
                    pair[usize::from(distance > 0)],
                    &[x],
                    distance.unsigned_abs() * scale,
                )
            })?
        })
    }

    /// The one register, or the zeros, that these units come from.
    fn common_source(&mut self, units: &[Unit]) -> Option<NodeId> {
        if sources(units).is_empty() { Some(self.zero()) } else { Self::only_source(units) }
    }

    /// `shufps`, `shufpd` and `insertps`.
    fn mix_floats(&mut self) -> Option<NodeId> {
        if !self.ty.lane().is_float()
            && self.l.has(Feature::Ssse3)
            && let Some(aligned) = self.align()
        {
            return Some(aligned);
        }
        if let Some(units) = self.chunk_units(4)
            && let (Some(a), Some(b)) =
                (self.common_source(&units[..2]), self.common_source(&units[2..]))
        {
            return self.emit_with(shufps, &[a, b], selector(&units));
        }
        if let Some(units) = self.units(8) {
            let side = |parity| units.iter().skip(parity).step_by(2).copied().collect::<Units>();
            let (a, b) = (self.common_source(&side(0))?, self.common_source(&side(1))?);
            let is_high = |unit: &Unit| matches!(*unit, Unit::From(_, index) if index % 2 == 1);
            return self.emit_with(
                shufpd,
                &[a, b],
                units.iter().rfold(0, |bits, unit| bits << 1 | usize::from(is_high(unit))),
            );
        }
        let units = self.units(4).filter(|units| units.len() == 4)?;
        let zeroed =
            units.iter().rfold(0, |bits, &unit| bits << 1 | usize::from(unit == Unit::Zero));
        sources(&units).into_iter().find_map(|kept| {
            let mut moved = units.iter().enumerate().filter_map(|(at, unit)| match *unit {
                Unit::From(source, from) if (source, from) != (kept, at) => {
                    Some((at, source, from))
                }
                _ => None,
            });
            let (at, source, from) = moved.next().filter(|_| moved.next().is_none())?;
            self.emit_with(insertps, &[kept, source], from << 6 | at << 4 | zeroed)
        })
    }

    /// Each chunk is cut out of two that are laid end to end.
    fn align(&mut self) -> Option<NodeId> {
        let start = |(at, byte): (usize, &Unit)| {
            if let Unit::From(_, from) = *byte { Some(from.wrapping_sub(at) % 16) } else { None }
        };
        let start = self.bytes.iter().enumerate().find_map(start).filter(|&start| start > 0)?;
        let [low, high] = self.chunk_operands(|at| ((at + start) / 16, (at + start) % 16))?;
        self.emit_with(palignr, &[high, low], start).or_else(|| {
            let pieces = [
                self.emit_with(psrldq, &[low], start)?,
                self.emit_with(pslldq, &[high], 16 - start)?,
            ];
            self.emit(por, &pieces)
        })
    }

    /// Every other byte or word, by a saturating pack of lanes that cannot saturate.
    fn pack(&mut self) -> Option<NodeId> {
        if self.l.has(Feature::Ssse3) && sources(&self.bytes).len() == 1 {
            return None;
        }
        [(1, 0), (1, 1), (2, 0), (2, 2)].into_iter().find_map(|(size, start)| {
            let operands =
                self.chunk_operands(|at| (at / 8, at % 8 / size * 2 * size + start + at % size))?;
            let operands = operands.map(|x| {
                let x = self.l.as_lanes(x, if size == 1 { Type::I16 } else { Type::I32 });
                match (size, start) {
                    (1, 0) => self.l.binary_const(Op::And, x, 0xff),
                    (1, _) => self.l.binary_const(Op::LShr, x, 8),
                    _ => {
                        let raised = self.l.binary_const(Op::Shl, x, 16 - 8 * start as u64);
                        self.l.binary_const(Op::AShr, raised, 16)
                    }
                }
            });
            self.emit(if size == 1 { packuswb } else { packssdw }, &operands)
        })
    }

    /// `pshufb` for each source, unless two are mixed in whole dwords.
    fn look_up_bytes(&mut self) -> Option<NodeId> {
        let sources = sources(&self.bytes);
        if sources.len() > 1 && self.units(4).is_some() {
            return None;
        }
        let mut result = None;
        for x in sources {
            let index = |byte: Unit| match byte {
                Unit::From(source, from) if source == x => from % 16,
                _ => 0x80,
            };
            let table = self.constant(1, self.bytes.clone().into_iter().map(index));
            let found = self.emit(pshufb, &[x, table])?;
            result = Some(result.map_or(Some(found), |others| self.emit(por, &[others, found]))?);
        }
        result
    }

    /// Any mix of the dwords of two registers, by two `shufps`.
    fn mix_dwords(&mut self) -> Option<NodeId> {
        let mut units = self.chunk_units(4).filter(|units| !units.contains(&Unit::Zero))?;
        let [a, b] = sources(&units)[..] else { return None };
        let is_mixed = |half: &[Unit]| sources(half).len() == 2;
        let from = |half: &[Unit], wanted| {
            half.iter()
                .copied()
                .find(|unit| matches!(*unit, Unit::From(source, _) if source == wanted))
                .unwrap_or(Unit::Any)
        };
        // The first step collects what each mixed half needs: from `a` below, and from `b` above.
        let (low, high) = units.split_at(2);
        let collected = self.emit_with(
            shufps,
            &[a, b],
            selector(&[from(low, a), from(high, a), from(low, b), from(high, b)]),
        )?;
        for (half, units) in units.chunks_mut(2).enumerate().filter(|(_, units)| is_mixed(units)) {
            for unit in units {
                *unit = Unit::From(
                    collected,
                    half + if matches!(*unit, Unit::From(source, _) if source == a) {
                        0
                    } else {
                        2
                    },
                );
            }
        }
        let halves = [self.common_source(&units[..2])?, self.common_source(&units[2..])?];
        self.emit_with(shufps, &halves, selector(&units))
    }

    /// Narrow units of one register, with what SSE2 has.
    fn permute_in_steps(&mut self) -> Option<NodeId> {
        let x = Self::only_source(&self.bytes).filter(|_| self.bytes.len() == 16)?;
        match self.units(2) {
            Some(words) => {
                self.words_then_dwords(x, &words).or_else(|| self.dwords_then_words(x, &words))
            }
            None => self.bytes_then_words(x),
        }
    }

    /// Forms each pair of words that the result needs, and then places the pairs.
    fn words_then_dwords(&mut self, x: NodeId, words: &[Unit]) -> Option<NodeId> {
        let mut pairs = [Unit::Any; 8];
        let mut places = [None; 4];
        for (place, pair) in places.iter_mut().zip(words.chunks(2)) {
            let mut halves = pair.iter().filter_map(|word| {
                if let Unit::From(_, from) = *word { Some(from / 4) } else { None }
            });
            let Some(half) = halves.next() else { continue };
            let merged = |slot: usize| {
                Some((
                    slot,
                    [unify(pairs[2 * slot], pair[0])?, unify(pairs[2 * slot + 1], pair[1])?],
                ))
            };
            let (slot, merged) = (2 * half..2 * half + 2)
                .find_map(merged)
                .filter(|_| halves.all(|other| other == half))?;
            pairs[2 * slot..][..2].copy_from_slice(&merged);
            *place = Some(slot);
        }
        let paired = if sources(&pairs).is_empty() { x } else { self.then(&pairs)? };
        self.then(&places.map(|place| place.map_or(Unit::Any, |slot| Unit::From(paired, slot))))
    }

    /// Brings the dwords that each half of the result needs into that half, and then orders it.
    fn dwords_then_words(&mut self, x: NodeId, words: &[Unit]) -> Option<NodeId> {
        let mut dwords = [Unit::Any; 4];
        let mut places = [None; 8];
        for (at, word) in words.iter().enumerate() {
            let Unit::From(_, from) = *word else { continue };
            let needed = Unit::From(x, from / 2);
            let slot =
                (at / 4 * 2..at / 4 * 2 + 2).find(|&slot| unify(dwords[slot], needed).is_some())?;
            (dwords[slot], places[at]) = (needed, Some(2 * slot + from % 2));
        }
        let brought = self.then(&dwords)?;
        self.then(&places.map(|place| place.map_or(Unit::Any, |word| Unit::From(brought, word))))
    }

    /// Each word of the result is a byte twice over, or a word with its bytes exchanged.
    fn bytes_then_words(&mut self, x: NodeId) -> Option<NodeId> {
        let words = self.l.as_lanes(x, Type::I16);
        let exchanged = self.l.binary_const(Op::LShr, words, 8);
        let raised = self.l.binary_const(Op::Shl, words, 8);
        let exchanged = self.emit(por, &[exchanged, raised])?;
        let doubled = [self.emit(punpcklbw, &[x, x])?, self.emit(punpckhbw, &[x, x])?];
        let origins: [&dyn Fn(usize, usize) -> Option<Unit>; 2] =
            [&|_, from| Some(Unit::From(doubled[from / 8], from % 8)), &|offset, from| {
                (from % 2 != offset).then_some(Unit::From(exchanged, from / 2))
            }];
        origins.into_iter().find_map(|origin| {
            let word = |bytes: &[Unit]| {
                bytes.iter().enumerate().try_fold(Unit::Any, |word, (offset, byte)| match *byte {
                    Unit::From(_, from) => unify(word, origin(offset, from)?),
                    _ => Some(word),
                })
            };
            let words: Units = self.bytes.chunks(2).map(word).collect::<Option<_>>()?;
            self.then(&words)
        })
    }

    /// Shuffles each source by itself, and blends the results.
    fn permute_and_blend(&mut self) -> Option<NodeId> {
        let sources = sources(&self.bytes);
        let mut blend = self.bytes.clone();
        let moves = |(at, byte): (usize, &Unit)| matches!(*byte, Unit::From(_, from) if from != at);
        if Self::only_source(&blend).is_some() || !blend.iter().enumerate().any(moves) {
            return None;
        }
        for x in sources {
            let is_own = |byte: &Unit| matches!(*byte, Unit::From(source, _) if source == x);
            let own: Units = self
                .bytes
                .iter()
                .map(|byte| if is_own(byte) { *byte } else { Unit::Any })
                .collect();
            let placed = self.then(&own)?;
            (0..own.len())
                .filter(|&at| is_own(&own[at]))
                .for_each(|at| blend[at] = Unit::From(placed, at));
        }
        self.then(&blend)
    }

    /// Whole chunks change places.
    fn move_chunks(&mut self) -> Option<NodeId> {
        let chunks = self.units(16)?;
        let [low, high] = chunks[..] else {
            let halves = [self.common_source(&chunks[..2])?, self.common_source(&chunks[2..])?];
            return self.emit_with(vshufi64x2, &halves, selector(&chunks));
        };
        match (low, high) {
            (Unit::From(a, 1), Unit::Any) => {
                let half = self.l.half(a, true);
                Some(self.l.resize(half, 32))
            }
            (Unit::From(a, 0), Unit::From(b, 0)) => {
                let [low, high] = [a, b].map(|x| self.l.half(x, false));
                Some(self.l.concat(low, high))
            }
            _ => {
                let operands = [self.common_source(&[low])?, self.common_source(&[high])?];
                let index = |chunk| if let Unit::From(_, index) = chunk { index } else { 0 };
                self.emit_with(
                    self.in_domain([vperm2i128, vperm2f128]),
                    &operands,
                    index(low) | (2 + index(high)) << 4,
                )
            }
        }
    }

    fn permute_qwords(&mut self) -> Option<NodeId> {
        let units = self.units(8).filter(|units| units.len() == 4)?;
        self.emit_with(vpermq_by, &[Self::only_source(&units)?], selector(&units))
    }

    /// The instructions that take an index for each unit.
    fn look_up_units(&mut self) -> Option<NodeId> {
        let sources = sources(&self.bytes);
        let is_single = Self::only_source(&self.bytes).is_some();
        if self.bytes.len() == 16 || sources.len() == 2 && self.bytes.contains(&Unit::Zero) {
            return None;
        }
        let forms = [
            (8, vpermq, vpermt2q),
            (4, vpermd, vpermt2d),
            (2, vpermw, vpermt2w),
            (1, vpermb, vpermt2b),
        ];
        forms.into_iter().find_map(|(size, single, double)| {
            let units = self.units(size)?;
            let index = |unit: &Unit| match *unit {
                Unit::From(source, index) => {
                    index + if source == sources[0] { 0 } else { units.len() }
                }
                _ => units.len(),
            };
            let table = self.constant(size, units.iter().map(index));
            if is_single {
                return self.emit(single, &[table, sources[0]]);
            }
            let second = sources.get(1).copied().unwrap_or_else(|| self.zero());
            self.emit(double, &[sources[0], table, second])
        })
    }

    /// Both chunks come from one chunk of each source, as when two registers are zipped. Each is made
    /// in that chunk, and the same is made in the other, which the other half of a zip then shares.
    fn move_chunks_last(&mut self) -> Option<NodeId> {
        let chunk_of =
            |byte: &Unit| if let Unit::From(_, from) = byte { Some(from / 16) } else { None };
        let chunk = chunk_of(&self.bytes[0])?;
        if self.bytes.len() != 32
            || !self.l.has(Feature::Avx2)
            || sources(&self.bytes).len() != 2
            || self.bytes.iter().any(|byte| chunk_of(byte) != Some(chunk))
        {
            return None;
        }
        let [low, high] = [0, 16].map(|start| {
            let in_both = |at: usize| match self.bytes[start + at % 16] {
                Unit::From(source, from) => Unit::From(source, at / 16 * 16 + from % 16),
                other => other,
            };
            let bytes: Units = (0..32).map(in_both).collect();
            self.then(&bytes)
        });
        self.then(&[Unit::From(low?, chunk), Unit::From(high?, chunk)])
    }

    /// Brings the one or two chunks that each chunk of the result needs into line with it.
    fn move_chunks_first(&mut self) -> Option<NodeId> {
        let is_half = self.bytes[16..].iter().all(|&byte| byte == Unit::Any);
        if self.bytes.len() != 32 || is_half || !self.l.has(Feature::Avx2) {
            return None;
        }
        let mut lined_up = [[Unit::Any; 2]; 2];
        let mut places: SmallVec<[Option<(usize, usize)>; 32]> = SmallVec::new();
        for (at, byte) in self.bytes.iter().enumerate() {
            let Unit::From(source, from) = *byte else {
                places.push(None);
                continue;
            };
            let needed = Unit::From(source, from / 16);
            let register =
                (0..2).find(|&register| unify(lined_up[register][at / 16], needed).is_some())?;
            lined_up[register][at / 16] = needed;
            places.push(Some((register, at / 16 * 16 + from % 16)));
        }
        let registers = [self.then(&lined_up[0])?, self.then(&lined_up[1])?];
        let byte = |(&byte, place): (&Unit, Option<(usize, usize)>)| {
            place.map_or(byte, |(register, from)| Unit::From(registers[register], from))
        };
        let bytes: Units = self.bytes.iter().zip(places).map(byte).collect();
        self.then(&bytes)
    }
}
