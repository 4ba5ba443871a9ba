//! NEON and the vendor intrinsics.
//!
//! Instructions are chosen while the middle end lowers vectors ([`lower`], [`shuffle`]), where the
//! builder shares equal ones and the scheduler can still move them out of loops. Each becomes a
//! `Vendor` node, as the [`intrinsics`] of the source do. What is left for [`select`] is to give
//! these their registers.
//!
//! No instruction that needs consecutive registers is used: [`structures`] are moved by plain
//! accesses and shuffles, and a table of several registers is searched one register at a time.

mod intrinsics;
mod lower;
mod select;
mod shuffle;
mod structures;

use brine_middle::{Lowering, NodeId, Op, Pick, Type, Values, VectorTarget};

use crate::AArch64;
use crate::inst::{Opcode, opcodes};
use structures::Structure;

pub use intrinsics::{extreme_number, vendor_intrinsic};
pub use select::select;

/// What the number of a `Vendor` or `VendorEffect` node stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Vendor {
    /// The low bytes of a vector register as another type, which may be a scalar float. Any
    /// further bytes are undefined.
    Cast,
    /// Looks bytes up in a table of several registers. With `keeps`, the first argument supplies
    /// those whose index is out of range.
    LookUp {
        keeps: bool,
    },
    /// The node's inputs are the instruction's, and then its number. Their types give its shape.
    Instruction(&'static Opcode),
    /// The same, on the low half of the register that gives the shape.
    Low(&'static Opcode),
    /// Combines all lanes by repeating a pairwise instruction.
    Across(&'static Opcode),
    Structure(Structure),
}

impl Vendor {
    /// The low bits of a number tell the variant.
    const VARIANT_BITS: u16 = 3;

    fn id(self) -> u16 {
        let row =
            |opcode| opcodes::ALL.iter().position(|&row| row == opcode).expect("all are listed");
        let (variant, rest) = match self {
            Vendor::Cast => (0, 0),
            Vendor::LookUp { keeps } => (1, keeps.into()),
            Vendor::Instruction(opcode) => (2, row(opcode)),
            Vendor::Low(opcode) => (3, row(opcode)),
            Vendor::Across(opcode) => (4, row(opcode)),
            Vendor::Structure(structure) => (5, structure.number()),
        };
        (rest as u16) << Vendor::VARIANT_BITS | variant
    }

    fn from_id(id: u16) -> Vendor {
        let rest = usize::from(id >> Vendor::VARIANT_BITS);
        match id % (1 << Vendor::VARIANT_BITS) {
            0 => Vendor::Cast,
            1 => Vendor::LookUp { keeps: rest == 1 },
            2 => Vendor::Instruction(opcodes::ALL[rest]),
            3 => Vendor::Low(opcodes::ALL[rest]),
            4 => Vendor::Across(opcodes::ALL[rest]),
            _ => Vendor::Structure(Structure::numbered(rest)),
        }
    }

    fn of(op: Op) -> Option<Vendor> {
        if let Op::Vendor(id) = op { Some(Vendor::from_id(id)) } else { None }
    }
}

impl From<&'static Opcode> for Vendor {
    fn from(opcode: &'static Opcode) -> Vendor {
        Vendor::Instruction(opcode)
    }
}

/// Makes the nodes of single instructions.
trait Neon {
    fn emit(&mut self, what: impl Into<Vendor>, ty: Type, inputs: &[NodeId]) -> NodeId;

    fn emit_with(
        &mut self,
        what: impl Into<Vendor>,
        ty: Type,
        inputs: &[NodeId],
        number: usize,
    ) -> NodeId;

    fn cast(&mut self, x: NodeId, ty: Type) -> NodeId;

    /// The inputs of `node`, whatever its lanes are taken as, if it is this instruction.
    fn inputs_of(&self, node: NodeId, what: impl Into<Vendor>) -> Option<&[NodeId]>;
}

impl Neon for Lowering<'_, '_> {
    fn emit(&mut self, what: impl Into<Vendor>, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.b.verbatim(Op::Vendor(what.into().id()), ty, inputs)
    }

    fn emit_with(
        &mut self,
        what: impl Into<Vendor>,
        ty: Type,
        inputs: &[NodeId],
        number: usize,
    ) -> NodeId {
        let number = self.b.constant(Type::I8, number as u64);
        self.emit(what, ty, &inputs.iter().copied().chain([number]).collect::<Values>())
    }

    fn cast(&mut self, x: NodeId, ty: Type) -> NodeId {
        // What an earlier cast dropped must not matter, and what it added is undefined.
        let x = self.inputs_of(x, Vendor::Cast).map_or(x, |inputs| inputs[0]);
        // Lowered code has a Bitcast only between vectors that fill a register.
        let fills = |ty: Type| ty.is_vector() && ty.bytes() == 16;
        let is_alike = self.ty(x) == ty || fills(self.ty(x)) && fills(ty);
        if is_alike { self.b.bitcast(x, ty) } else { self.emit(Vendor::Cast, ty, &[x]) }
    }

    fn inputs_of(&self, node: NodeId, what: impl Into<Vendor>) -> Option<&[NodeId]> {
        let node = self.without_bitcast(node);
        (Vendor::of(self.op(node)) == Some(what.into())).then(|| self.inputs(node))
    }
}

impl VectorTarget for AArch64 {
    fn combine(&self, l: &mut Lowering, node: NodeId) -> Option<NodeId> {
        lower::combine(l, node)
    }

    fn lower(&self, l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        lower::lower(l, op, ty, inputs)
    }

    fn shuffle(&self, l: &mut Lowering, a: NodeId, b: NodeId, picks: &[Pick]) -> Option<NodeId> {
        Some(shuffle::shuffle(l, [a, b], picks))
    }

    fn resize(&self, l: &mut Lowering, x: NodeId, ty: Type) -> NodeId {
        l.cast(x, ty)
    }

    fn expands_effect(&self, id: u16) -> bool {
        matches!(Vendor::from_id(id), Vendor::Structure(_))
    }

    fn expand_effect(&self, l: &mut Lowering, id: u16, arguments: &[NodeId]) -> Values {
        match Vendor::from_id(id) {
            Vendor::Structure(structure) => structure.expand(l, arguments),
            other => unreachable!("{other:?} is not expanded"),
        }
    }
}
