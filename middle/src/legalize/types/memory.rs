//! Loads and stores that touch exactly the bytes of their type.
//!
//! No phase may split a volatile access. So one that the source leaves less aligned than the target
//! requires enters the graph as several narrower ones, which is also what LLVM makes of it.

use crate::ir::{Align, NodeId, Op, Type, Values};
use crate::legalize::alignment::{load_in_pieces, piece_type, store_in_pieces};
use crate::{Builder, RequiredAlignment};

use super::error::Result;
use super::{Legalizer, Shape, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    /// The bytes never change while they can be read.
    Invariant,
    Volatile,
}

/// Where and how memory is accessed.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: NodeId,
    pub align: Align,
    pub mode: Mode,
}

impl Legalizer {
    pub fn place_at(&mut self, place: Place, offset: u64) -> Place {
        let address = self.builder.offset(place.address, offset as i64);
        Place { address, align: place.align.at_offset(offset), ..place }
    }

    #[inline]
    pub fn load_node(&mut self, place: Place, ty: Type) -> NodeId {
        match place.mode {
            Mode::Plain => self.builder.load(ty, place.address, place.align),
            Mode::Invariant => self.builder.load_invariant(ty, place.address, place.align),
            Mode::Volatile => self.load_volatile(place, ty),
        }
    }

    #[inline]
    pub fn store_node(&mut self, place: Place, value: NodeId) {
        if place.mode == Mode::Volatile {
            self.store_volatile(place, value);
        } else {
            self.builder.store(place.address, value, place.align);
        }
    }

    fn load_volatile(&mut self, place: Place, ty: Type) -> NodeId {
        let load = |b: &mut Builder, offset: u64, ty| {
            let address = b.offset(place.address, offset as i64);
            b.effect(Op::VolatileLoad(place.align.at_offset(offset), ty), &[address], &[ty])[0]
        };
        match self.volatile_piece(ty, place.align) {
            None => load(&mut self.builder, 0, ty),
            Some(piece) => load_in_pieces(&mut self.builder, ty, piece, |b, at| load(b, at, piece)),
        }
    }

    fn store_volatile(&mut self, place: Place, value: NodeId) {
        let store = |b: &mut Builder, offset: u64, value| {
            let address = b.offset(place.address, offset as i64);
            b.effect(Op::VolatileStore(place.align.at_offset(offset)), &[address, value], &[]);
        };
        match self.volatile_piece(self.builder.ty(value), place.align) {
            None => store(&mut self.builder, 0, value),
            Some(piece) => store_in_pieces(&mut self.builder, value, piece, store),
        }
    }

    fn volatile_piece(&self, ty: Type, align: Align) -> Option<Type> {
        let RequiredAlignment { integer, f32, f64, vector } = self.alignment;
        if !ty.is_vector() || ty.bytes().is_multiple_of(16) {
            return piece_type(self.alignment, self.word(), ty, align);
        }
        // What does not fill a vector register will be accessed as scalars of any class.
        let strictest = integer.max(f32).max(f64).max(vector).at_offset(1 << ty.bytes().ilog2());
        let piece = align.at_offset(ty.bytes().into()).at_offset(self.word().bytes().into());
        Type::int(8 * piece.bytes() as u32).filter(|_| align < strictest)
    }

    pub fn load(&mut self, place: Place, shape: Shape) -> Result<Value> {
        if let Some(ty) = self.native_bytes(shape) {
            return Ok(Value::new(shape, self.load_node(place, ty)));
        }
        let stored = Shape::int(shape.bits().next_multiple_of(8));
        let (ty, _) = stored.parts(self.registers);
        let mut parts = Values::new();
        for (offset, piece) in pieces(stored, ty) {
            let place = self.place_at(place, offset.into());
            let loaded = self.load_node(place, piece);
            let loaded = self.builder.resize(loaded, ty);
            match (offset % ty.bytes(), parts.last_mut()) {
                (within @ 1.., Some(part)) => {
                    let raised = self.builder.binary_const(Op::Shl, loaded, (8 * within).into());
                    *part = self.builder.binary(Op::Or, *part, raised);
                }
                _ => parts.push(loaded),
            }
        }
        let integer = self.resize(&Value { shape: stored, parts }, shape.bits(), false)?;
        self.bitcast(&integer, shape)
    }

    pub fn store(&mut self, place: Place, value: &Value) -> Result<()> {
        if self.native_bytes(value.shape).is_some() {
            self.store_node(place, value.node());
            return Ok(());
        }
        let bits = value.shape.bits();
        let integer = self.bitcast(value, Shape::int(bits))?;
        let stored = self.resize(&integer, bits.next_multiple_of(8), false)?;
        let ty = self.builder.ty(stored.node());
        for (offset, piece) in pieces(stored.shape, ty) {
            let mut part = stored.parts[(offset / ty.bytes()) as usize];
            if let within @ 1.. = offset % ty.bytes() {
                part = self.builder.binary_const(Op::LShr, part, (8 * within).into());
            }
            let (place, part) =
                (self.place_at(place, offset.into()), self.builder.resize(part, piece));
            self.store_node(place, part);
        }
        Ok(())
    }
}

/// Cuts an integer's bytes into the largest accesses that are no wider than `part`.
fn pieces(integer: Shape, part: Type) -> impl Iterator<Item = (u32, Type)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, left) = (end, integer.bits() / 8 - end);
        let bytes = 1 << left.min(part.bytes()).checked_ilog2()?;
        end += bytes;
        Some((start, Type::int(8 * bytes)?))
    })
}
