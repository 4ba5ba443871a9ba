//! Loads and stores. Under `strict-align`, legalisation has split those that may be misaligned,
//! except for 8 or 16 bytes of a vector register, which move as a vector of bytes.

use brine_backend_common::select::wide_load::{self, WideLoad};
use brine_backend_common::select::{BlockMoves, Select};
use brine_middle::{Align, NodeId, Op, Type};

use super::Selector;
use crate::inst::{AccessMode, Address, Inst};
use crate::registers::{Reg, ZERO};

impl Selector<'_> {
    pub(super) fn load_as(&mut self, access: AccessMode, ty: Type, address: Address) -> Reg {
        let (dst, bytes) = (self.register_for(ty), ty.bytes().next_power_of_two() as u8);
        self.emit(Inst::Load { access, bytes, dst, address });
        dst
    }

    pub(super) fn store_as(&mut self, access: AccessMode, bytes: u32, src: Reg, address: Address) {
        self.emit(Inst::Store { access, bytes: bytes as u8, src, address });
    }

    /// Whether `node` is a load that fills its register with its sign.
    pub(super) fn loads_sign(&self, node: NodeId) -> bool {
        let graph = self.graph;
        self.is_loaded_signed(node)
            && graph.ty(node).is_int()
            && matches!(graph.op(node), Op::Load(_))
    }

    /// Whether a `ty` at this address must move as a vector of bytes.
    pub(super) fn is_bytewise(&self, ty: Type, address: NodeId, align: Align) -> bool {
        !ty.is_int() && ty.bytes() >= 8 && self.widest_access(address, align) < ty.bytes()
    }

    pub(super) fn load_node(&mut self, node: NodeId, align: Align) -> Reg {
        let access = if self.loads_sign(node) { AccessMode::Signed } else { AccessMode::Plain };
        self.load_from(access, self.graph.ty(node), self.graph.input(node, 1), align)
    }

    pub(super) fn volatile_load(&mut self, node: NodeId, ty: Type, align: Align) {
        let value = self.load_from(AccessMode::Volatile, ty, self.graph.input(node, 1), align);
        self.define_result(node, 0, value);
    }

    pub(super) fn load_from(
        &mut self,
        access: AccessMode,
        ty: Type,
        source: NodeId,
        align: Align,
    ) -> Reg {
        if self.is_bytewise(ty, source, align) {
            let address = Address::at(self.reg(source), 0);
            return self.load_as(access.bytewise(), ty, address);
        }
        let address = self.address(source, ty.bytes());
        self.load_as(access, ty, address)
    }

    /// The value of the Or `node`, if one load can stand in for the loads of its pieces.
    pub(super) fn wide_load(&mut self, node: NodeId) -> Option<Reg> {
        let WideLoad { address, bytes, is_big_endian } = wide_load::find(self, node)?;
        let ty =
            Type::int(8 * bytes).filter(|_| self.widest_access(address, Align::BYTE) >= bytes)?;
        let mut value = self.load_from(AccessMode::Plain, ty, address, Align::BYTE);
        if is_big_endian {
            value = self.swap_bytes(bytes, value);
            self.limit_bits(value, 8 * bytes);
        }
        Some(value)
    }

    pub(super) fn store_node(&mut self, node: NodeId, align: Align) {
        let graph = self.graph;
        let (target, value) = (graph.input(node, 1), graph.input(node, 2));
        let access = if graph.op(node) == Op::Store(align) {
            AccessMode::Plain
        } else {
            AccessMode::Volatile
        };
        if access == AccessMode::Plain && graph.op(value) == Op::Undef {
            return;
        }
        let bytes = graph.ty(value).bytes();
        let src = match (graph.as_const(value), graph.op(value)) {
            (Some(0), _) if bytes <= 8 => ZERO,
            (Some(bits), _) if bytes <= 8 => self.constant(bits),
            (_, Op::Bitcast) => self.reg(graph.input(value, 0)),
            _ => self.reg(value),
        };
        if self.is_bytewise(graph.ty(value), target, align) {
            let (src, address) =
                (self.in_class(false, bytes, src), Address::at(self.reg(target), 0));
            return self.store_as(access.bytewise(), bytes, src, address);
        }
        let address = self.address(target, bytes);
        self.store_as(access, bytes, src, address);
    }

    /// Locality runs from 0 (none) to 3 (keep in every cache).
    pub fn prefetch(&mut self, target: NodeId, write: bool, locality: u8) {
        const STREAM: u8 = 1;
        let policy = if locality == 0 { STREAM } else { (3 - locality.min(3)) << 1 };
        let address = self.reg(target);
        self.emit(Inst::Prefetch { operation: u8::from(write) << 4 | policy, address });
    }
}
