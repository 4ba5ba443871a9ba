//! Loads and stores of vectors, which touch exactly the bytes that they did before.

use super::parts::Parts;
use crate::Registers;
use crate::ir::*;

/// Where a vector is.
#[derive(Clone, Copy)]
struct Place {
    address: NodeId,
    align: Align,
}

/// The scalars that make up fewer than 16 bytes, each with its offset. They are floats where they can
/// be, since those move between memory and vector registers directly.
fn pieces(bytes: u32, registers: Registers) -> impl Iterator<Item = (u32, Type)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let types = [Type::F64, Type::I64, Type::F32, Type::I32, Type::I16, Type::I8];
        let fits = |ty: &Type| end + ty.bytes() <= bytes && registers.has(ty.vector(1));
        let (start, ty) = (end, types.into_iter().find(fits)?);
        end += ty.bytes();
        Some((start, ty))
    })
}

impl Parts<'_, '_> {
    fn further(&mut self, place: Place, bytes: u32) -> Place {
        Place {
            address: self.l.b.offset(place.address, bytes.into()),
            align: place.align.at_offset(bytes.into()),
        }
    }

    /// Loads from the memory `state`, or else as a volatile access.
    pub(super) fn load(
        &mut self,
        state: Option<NodeId>,
        ty: Type,
        address: NodeId,
        align: Align,
    ) -> NodeId {
        let size = ty.lane().bytes();
        let value = self.build(ty.lane(), ty.lanes().into(), |this, ty, range| {
            let place = this.further(Place { address, align }, size * range.start as u32);
            this.load_register(state, ty, place, size * range.len() as u32)
        });
        self.bundle(value)
    }

    /// An old `ZExt` or `SExt` of a load, with a load of its own for each register.
    pub(super) fn load_extended(
        &mut self,
        state: NodeId,
        extension: NodeId,
        address: NodeId,
        align: Align,
    ) -> NodeId {
        let old = self.l.old;
        let (wide, narrow) = (old.ty(extension), old.ty(old.input(extension, 0)).lane());
        let value = self.build(wide.lane(), wide.lanes().into(), |this, ty, range| {
            let place = this.further(Place { address, align }, narrow.bytes() * range.start as u32);
            let register = narrow.filling((narrow.bytes() * u32::from(ty.lanes())).max(16));
            let bytes = narrow.bytes() * range.len() as u32;
            let loaded = this.load_register(Some(state), register, place, bytes);
            this.l.node(old.op(extension), ty, &[loaded])
        });
        self.bundle(value)
    }

    fn load_whole(
        &mut self,
        state: Option<NodeId>,
        ty: Type,
        Place { address, align }: Place,
    ) -> NodeId {
        match state {
            Some(state) => self.l.b.load_from(state, ty, address, align),
            None => self.l.b.effect(Op::VolatileLoad(align, ty), &[address], &[ty])[0],
        }
    }

    /// A register of type `ty` that starts with `bytes` from memory.
    fn load_register(
        &mut self,
        state: Option<NodeId>,
        ty: Type,
        place: Place,
        bytes: u32,
    ) -> NodeId {
        if bytes == ty.bytes() {
            return self.load_whole(state, ty, place);
        }
        if ty.bytes() > 16 {
            let half = ty.filling(ty.bytes() / 2);
            let (low_bytes, rest) = (bytes.min(half.bytes()), self.further(place, half.bytes()));
            let low = self.load_register(state, half, place, low_bytes);
            let high = self.load_register(state, half, rest, bytes - low_bytes);
            return self.l.concat(low, high);
        }
        let mut register = self.l.b.undef(ty);
        for (offset, piece) in pieces(bytes, self.machine.registers) {
            let place = self.further(place, offset);
            let (lanes, scalar) =
                (self.l.as_lanes(register, piece), self.load_whole(state, piece, place));
            register = self.l.insert(lanes, scalar, (offset / piece.bytes()) as usize);
        }
        self.l.b.bitcast(register, ty)
    }

    /// Stores what the old vector `stored` has become.
    pub(super) fn store(
        &mut self,
        is_volatile: bool,
        address: NodeId,
        stored: NodeId,
        align: Align,
    ) {
        let (total, value) = (self.l.old.ty(stored).bytes(), self.value(stored));
        let step = self.l.ty(value.parts[0]).bytes();
        for (offset, &part) in (0..total).step_by(step as usize).zip(&value.parts) {
            let place = self.further(Place { address, align }, offset);
            self.store_register(is_volatile, place, part, step.min(total - offset));
        }
    }

    fn store_whole(&mut self, is_volatile: bool, Place { address, align }: Place, value: NodeId) {
        let op = if is_volatile { Op::VolatileStore(align) } else { Op::Store(align) };
        self.l.b.effect(op, &[address, value], &[]);
    }

    /// Stores the first `bytes` of a register.
    fn store_register(&mut self, is_volatile: bool, place: Place, register: NodeId, bytes: u32) {
        let size = self.l.ty(register).bytes();
        if bytes == size {
            return self.store_whole(is_volatile, place, register);
        }
        if size > 16 {
            for offset in (0..bytes).step_by(size as usize / 2) {
                let (place, half) =
                    (self.further(place, offset), self.l.half(register, offset > 0));
                self.store_register(is_volatile, place, half, (bytes - offset).min(size / 2));
            }
            return;
        }
        for (offset, piece) in pieces(bytes, self.machine.registers) {
            let (place, lanes) = (self.further(place, offset), self.l.as_lanes(register, piece));
            let scalar = self.l.extract(lanes, (offset / piece.bytes()) as usize);
            self.store_whole(is_volatile, place, scalar);
        }
    }
}
