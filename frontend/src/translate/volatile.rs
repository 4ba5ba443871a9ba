//! Volatile accesses of more than a scalar, with the widths that a device sees from LLVM's code.
//!
//! - A load of an aggregate reads each member on its own, so `[u32; 100]` is a hundred reads of
//!   32 bits. rustc makes `read_volatile` such a load, or a load of one integer of the same size.
//! - A copy or a fill of a known size uses the widest accesses that fit, so a struct of four bytes
//!   is one write. On a 32-bit target, a longer one has no misaligned access. rustc makes
//!   `write_volatile` such a copy.
//!
//! Each byte is accessed once, in ascending order. Long runs are loops, and a *bulky* value, which
//! would be too many nodes, waits in a slot until it is stored. Only a copy or a fill of an unknown
//! size, and a long copy that may overlap, is left to the C library, as it is by LLVM.

use brine_middle::ir::{
    Align, Call, Cond, Effects, Helper, Likelihood, NodeId, Op, Signature, Type,
};
use brine_middle::legalize::types::{Mode, Place};

use super::Translator;
use super::memory::NOT_ATOMIC;
use crate::body::{Access, Instruction};
use crate::error::Result;
use crate::module::types::{TypeId, TypeKind};

/// A longer run of like accesses is a loop.
const MAX_UNROLLED: u64 = 8;
/// A value with more members, or an integer with more words, is bulky.
const MAX_PARTS: u64 = 32;
/// How many members of one type are told apart. Nested structs can have exponentially many.
const MAX_DISTINCT_MEMBERS: u32 = 1 << 12;

/// The destination and the source.
type Places = [Place; 2];

impl Translator<'_, '_> {
    #[inline]
    pub(super) fn is_bulky(&self, access: Access, ty: TypeId) -> bool {
        access.is_volatile && access.ordering == NOT_ATOMIC && {
            let info = &self.module.types[ty];
            match info.kind {
                TypeKind::Integer(bits) => u64::from(bits / self.layout.word().bits()) > MAX_PARTS,
                _ => info.member_count > MAX_PARTS,
            }
        }
    }

    /// Reads a value into a slot of its own. The load dominates the value's uses, so at each of
    /// them the slot holds what the latest run of the load has read.
    pub(super) fn load_bulky(&mut self, access: Access, load: &Instruction) -> Result<()> {
        let source = self.place(access)?;
        let address = self.new_slot(self.module.types.stored_size(load.ty), source.align);
        let copy = Place { address, mode: Mode::Plain, ..source };
        self.copy_members([copy, source], load.ty, &mut { MAX_DISTINCT_MEMBERS })?;
        self.definitions.define_in_memory(load.result, copy);
        Ok(())
    }

    pub(super) fn store_bulky(&mut self, to: Place, from: Place, ty: TypeId) -> Result<()> {
        if to.mode == Mode::Volatile {
            return self.copy_members([to, from], ty, &mut { MAX_DISTINCT_MEMBERS });
        }
        let builder = &mut self.emit.builder;
        let size = builder.constant(self.layout.word(), self.module.types.stored_size(ty));
        builder.effect(Op::Copy(to.align.min(from.align)), &[to.address, from.address, size], &[]);
        Ok(())
    }

    /// Recursion ends because each member has a less deeply nested type.
    fn copy_members(&mut self, places: Places, ty: TypeId, budget: &mut u32) -> Result<()> {
        let types = self.layout.types;
        let size = types.stored_size(ty);
        *budget = budget.saturating_sub(1);
        match &types[ty].kind {
            _ if size == 0 => {}
            TypeKind::Struct(members) if *budget > 0 => {
                for member in members {
                    let places = self.places_at(places, member.offset);
                    self.copy_members(places, member.ty, budget)?;
                }
            }
            &TypeKind::Array { len, element } if *budget > 0 => {
                self.repeat(places, len, types[element].size, &mut |this, places| {
                    this.copy_members(places, element, budget)
                })?
            }
            TypeKind::Struct(_) | TypeKind::Array { .. } | TypeKind::Integer(_) => {
                self.each_piece(places, size, self.layout.word(), &mut Self::copy_piece)?
            }
            _ => {
                let value = self.emit.load(places[1], self.layout.shape(ty)?)?;
                self.emit.store(places[0], &value)?;
            }
        }
        Ok(())
    }

    /// A Copy, Move or Fill that may be neither dropped nor merged.
    pub(super) fn volatile_block_operation(
        &mut self,
        op: Op,
        [to_align, source_align]: [Align; 2],
        [to, source, length]: [NodeId; 3],
    ) -> Result<()> {
        let to = Place { address: to, align: to_align, mode: Mode::Volatile };
        let from = Place { address: source, align: source_align, ..to };
        let widest = match self.layout.registers.vector_bytes {
            0 => self.layout.word(),
            _ => Type::I8.vector(16),
        };
        match (op, self.emit.builder.as_const(length)) {
            (Op::Copy(_), Some(size)) => {
                self.each_piece([to, from], size, widest, &mut Self::copy_piece)
            }
            (Op::Fill(_), Some(size)) => {
                self.each_piece([to, to], size, widest, &mut |this, [to, _], ty| {
                    let value = this.repeated_byte(source, ty);
                    this.emit.store_node(to, value);
                })
            }
            (Op::Move(_), Some(size)) if size <= MAX_UNROLLED * u64::from(widest.bytes()) => {
                // The two may overlap, so everything is read before anything is written.
                let mut read = Vec::new();
                self.each_piece([to, from], size, widest, &mut |this, [to, from], ty| {
                    read.push((to, this.emit.load_node(from, ty)))
                })?;
                read.into_iter().for_each(|(to, value)| self.emit.store_node(to, value));
                Ok(())
            }
            _ => {
                self.call_library(op, [to.address, source, length]);
                Ok(())
            }
        }
    }

    fn repeated_byte(&mut self, byte: NodeId, ty: Type) -> NodeId {
        let builder = &mut self.emit.builder;
        if ty.is_vector() {
            return builder.node(Op::Splat, ty, &[byte]);
        }
        let wide = builder.resize(byte, ty);
        builder.binary_const(Op::Mul, wide, u64::MAX / 0xff)
    }

    /// The call claims every effect, so that the optimiser leaves it alone.
    fn call_library(&mut self, op: Op, [to, source, length]: [NodeId; 3]) {
        let (builder, word) = (&mut self.emit.builder, self.layout.word());
        let (helper, source) = match op {
            Op::Fill(_) => (Helper::Memset, builder.resize(source, Type::I32)),
            _ => (Helper::Memmove, source),
        };
        let signature = Signature::of(&[word, builder.ty(source), word], &[]);
        let call = Call::new(signature.into(), Effects { may_unwind: false, ..Effects::ANY });
        let target = builder.address(Op::Helper(helper));
        builder.plain_call(call, target, &[to, source, length]);
    }

    fn copy_piece(&mut self, [to, from]: Places, ty: Type) {
        let value = self.emit.load_node(from, ty);
        self.emit.store_node(to, value);
    }

    /// Covers `size` bytes with pieces of the type `widest`, and what is left with narrower ones.
    fn each_piece(
        &mut self,
        places: Places,
        size: u64,
        widest: Type,
        access: &mut dyn FnMut(&mut Self, Places, Type),
    ) -> Result<()> {
        let narrower = [Type::I64, Type::I32, Type::I16, Type::I8];
        let word = self.layout.word().bits();
        let mut done = 0;
        // A microcontroller faults on a misaligned access to a device. LLVM mostly copies a long value
        // member by member, so it makes none.
        let align = places[0].align.min(places[1].align).bytes();
        let most = if word == 32 && size > 4 { align } else { u64::MAX };
        let types = [widest].into_iter().chain(narrower.into_iter().filter(|ty| ty.bits() <= word));
        for ty in types.filter(|ty| u64::from(ty.bytes()) <= most) {
            let stride = u64::from(ty.bytes());
            let count @ 1.. = (size - done) / stride else { continue };
            let start = self.places_at(places, done);
            self.repeat(start, count, stride, &mut |this, places| {
                access(this, places, ty);
                Ok(())
            })?;
            done += count * stride;
        }
        Ok(())
    }

    /// Runs `step` for `count` pairs of places that lie `stride` bytes apart.
    fn repeat(
        &mut self,
        places: Places,
        count: u64,
        stride: u64,
        step: &mut dyn FnMut(&mut Self, Places) -> Result<()>,
    ) -> Result<()> {
        if count <= MAX_UNROLLED {
            return (0..count).try_for_each(|index| {
                let places = self.places_at(places, index * stride);
                step(self, places)
            });
        }
        let builder = &mut self.emit.builder;
        let (again, zero) = (builder.label(), builder.constant(self.layout.word(), 0));
        builder.jump(again, &[zero]);
        let offset = builder.enter_loop(again).expect("just jumped to")[0];
        let places = places.map(|place| Place {
            address: builder.binary(Op::Offset, place.address, offset),
            align: place.align.at_offset(stride),
            ..place
        });
        step(self, places)?;
        let builder = &mut self.emit.builder;
        let next = builder.binary_const(Op::Add, offset, stride);
        let goes_on = builder.cmp_const(Cond::Ne, next, count * stride);
        let arms = builder.branch(goes_on, Likelihood::Likely);
        let [more, done] = arms.map(|arm| arm.expect("nothing is known of an open loop's phi"));
        builder.resume_in(more);
        builder.jump(again, &[next]);
        builder.resume_in(done);
        Ok(())
    }

    fn places_at(&mut self, places: Places, offset: u64) -> Places {
        places.map(|place| self.emit.place_at(place, offset))
    }
}
