//! Vectors and vendor intrinsics.
//!
//! Instructions are chosen while the middle end lowers vectors, where the builder shares equal
//! ones and the scheduler can still move them out of loops:
//!
//! - [`combine`] finds the trees of nodes that `std::arch` uses to spell one instruction.
//! - [`lower`], [`lanes`] and [`shuffle`] choose instructions for single operations.
//!
//! Each becomes a `Vendor` node, as the [`intrinsics`] of the source do. What is left for [`select`]
//! is to give these their operands.

mod bit_moves;
mod combine;
mod evex;
mod gather;
mod instructions;
mod intrinsics;
mod lanes;
mod lower;
mod select;
mod shortcuts;
mod shuffle;
mod special;

use brine_middle::{
    Align, Builder, Extension, Graph, Lowering, NodeId, Op, Pick, Type, Values, VectorTarget,
};

use crate::X86;
use crate::features::{Feature, Features};
use crate::inst::Length;
use instructions::Instruction;
use intrinsics::Intrinsic;

pub use intrinsics::vendor_intrinsic;
pub use select::select;
pub use special::flags;

/// How much of a register a vector occupies.
pub fn register_bytes(ty: Type) -> u32 {
    ty.bytes().next_power_of_two().max(4)
}

/// What the number of a `Vendor` or `VendorEffect` node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Vendor {
    /// The low bytes of a vector register as another type, which may be a scalar float. Any
    /// further bytes are undefined.
    Cast,
    /// A vector with zeros above it.
    ZeroUpper,
    Instruction(Instruction),
    /// A row of the table of intrinsics.
    Intrinsic(usize),
}

impl Vendor {
    const FIRST_INSTRUCTION: usize = 2;
    const FIRST_INTRINSIC: usize = Vendor::FIRST_INSTRUCTION + instructions::ALL.len();

    fn id(self) -> u16 {
        (match self {
            Vendor::Cast => 0,
            Vendor::ZeroUpper => 1,
            Vendor::Instruction(instruction) => Vendor::FIRST_INSTRUCTION + instruction as usize,
            Vendor::Intrinsic(row) => Vendor::FIRST_INTRINSIC + row,
        }) as u16
    }

    fn from_id(id: u16) -> Vendor {
        match usize::from(id) {
            0 => Vendor::Cast,
            1 => Vendor::ZeroUpper,
            id @ ..Vendor::FIRST_INTRINSIC => {
                Vendor::Instruction(instructions::ALL[id - Vendor::FIRST_INSTRUCTION])
            }
            id => Vendor::Intrinsic(id - Vendor::FIRST_INTRINSIC),
        }
    }

    fn op(self) -> Op {
        Op::Vendor(self.id())
    }
}

/// The inputs of `node`, whatever its lanes are taken as, if it is one of these instructions.
fn inputs_of<'g>(graph: &'g Graph, node: NodeId, among: &[Instruction]) -> Option<&'g [NodeId]> {
    let node = graph.without_bitcast(node);
    among
        .iter()
        .any(|&it| graph.op(node) == Vendor::Instruction(it).op())
        .then(|| graph.inputs(node))
}

fn length_of(graph: &Graph, ty: Type, inputs: &[NodeId]) -> Length {
    Length::holding(inputs.iter().map(|&input| graph.ty(input).bytes()).fold(ty.bytes(), u32::max))
}

/// Makes the nodes of single instructions. Each method declines what the function's features lack.
trait Emit {
    fn has(&self, feature: Feature) -> bool;

    fn emit(&mut self, instruction: Instruction, ty: Type, inputs: &[NodeId]) -> Option<NodeId>;

    /// With an immediate operand.
    fn emit_with(
        &mut self,
        instruction: Instruction,
        ty: Type,
        inputs: &[NodeId],
        immediate: usize,
    ) -> Option<NodeId>;

    /// The one for integers or the one for floats: each works on both, but crossing over is slower.
    fn in_domain(&self, is_float: bool, ty: Type, pair: [Instruction; 2]) -> Instruction;

    fn cast(&mut self, x: NodeId, ty: Type) -> NodeId;
}

impl Emit for Lowering<'_, '_> {
    fn has(&self, feature: Feature) -> bool {
        Features::from(self.function.features).has(feature)
    }

    fn emit(&mut self, instruction: Instruction, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        let exists = instruction.exists(length_of(self, ty, inputs), self.function.features.into());
        exists.then(|| self.b.verbatim(Vendor::Instruction(instruction).op(), ty, inputs))
    }

    fn emit_with(
        &mut self,
        instruction: Instruction,
        ty: Type,
        inputs: &[NodeId],
        immediate: usize,
    ) -> Option<NodeId> {
        let mut inputs = Values::from(inputs);
        inputs.push(self.b.constant(Type::I8, immediate as u64));
        self.emit(instruction, ty, &inputs)
    }

    fn in_domain(&self, is_float: bool, ty: Type, pair: [Instruction; 2]) -> Instruction {
        let preferred = pair[usize::from(is_float)];
        let exists = preferred.exists(Length::holding(ty.bytes()), self.function.features.into());
        if exists { preferred } else { pair[usize::from(!is_float)] }
    }

    fn cast(&mut self, x: NodeId, ty: Type) -> NodeId {
        let inner = self.without_bitcast(x);
        match self.op(inner) {
            _ if self.ty(x).bytes() == ty.bytes() && ty.is_vector() == self.ty(x).is_vector() => {
                self.b.bitcast(x, ty)
            }
            // What an earlier cast dropped must not matter, and what it added is undefined.
            op if op == Vendor::Cast.op() => self.cast(self.input(inner, 0), ty),
            _ => self.b.verbatim(Vendor::Cast.op(), ty, &[inner]),
        }
    }
}

impl VectorTarget for X86 {
    fn combine(&self, l: &mut Lowering, node: NodeId) -> Option<NodeId> {
        combine::combine(l, node)
    }

    fn lower(&self, l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        lower::lower(l, op, ty, inputs)
    }

    fn shuffle(&self, l: &mut Lowering, a: NodeId, b: NodeId, picks: &[Pick]) -> Option<NodeId> {
        shuffle::shuffle(l, a, b, picks)
    }

    fn resize(&self, l: &mut Lowering, x: NodeId, ty: Type) -> NodeId {
        lanes::resize(l, x, ty)
    }

    fn high_half(&self, l: &mut Lowering, x: NodeId) -> NodeId {
        lanes::high_half(l, x)
    }

    fn concat(&self, l: &mut Lowering, low: NodeId, high: NodeId) -> NodeId {
        lanes::concat(l, low, high)
    }

    fn extension(&self, features: brine_middle::Features) -> Extension {
        match Features::from(features).has(Feature::Sse41) {
            true => Extension::FromMemory,
            false => Extension::Interleaved,
        }
    }

    fn masked_load(
        &self,
        b: &mut Builder,
        address: NodeId,
        mask: NodeId,
        others: NodeId,
    ) -> Option<NodeId> {
        shortcuts::masked_load(b, address, mask, others)
    }

    fn masked_store(&self, b: &mut Builder, address: NodeId, mask: NodeId, value: NodeId) -> bool {
        shortcuts::masked_store(b, address, mask, value).is_some()
    }

    fn widen_halves(&self, b: &mut Builder, halves: NodeId) -> Option<NodeId> {
        shortcuts::widen_halves(b, halves)
    }

    /// Many processors slow their clocks for 512-bit instructions.
    fn preferred_bytes(&self, features: brine_middle::Features) -> u32 {
        Features::from(features).vector_bytes().min(32)
    }

    fn page_bytes(&self) -> Option<u32> {
        Some(4096)
    }

    fn register_count(&self) -> usize {
        16
    }

    fn wider_features(&self, features: brine_middle::Features) -> Option<brine_middle::Features> {
        let features = Features::from(features);
        let is_open = !features.has(Feature::Avx2) && !features.has(Feature::NeverAvx2);
        is_open.then(|| features.with(Feature::Avx2).into())
    }

    fn cost(&self, id: u16) -> u32 {
        use Instruction::*;
        match Vendor::from_id(id) {
            Vendor::Cast => 0,
            Vendor::Instruction(divps | divpd | sqrtps | sqrtpd) => 10,
            Vendor::Instruction(pmulld | roundps | roundpd) => 2,
            // Moving one lane to or from a general register takes two steps.
            Vendor::Instruction(
                pextrb | pextrw | pextrd | pextrq | pinsrb | pinsrw | pinsrd | pinsrq,
            ) => 2,
            _ => 1,
        }
    }

    fn sum_distances(&self, b: &mut Builder, bytes: [NodeId; 2]) -> Option<NodeId> {
        shortcuts::on_registers(b, Instruction::psadbw, Type::I64, bytes)
    }

    fn multiply_pairs(&self, b: &mut Builder, x: NodeId, y: NodeId) -> Option<NodeId> {
        shortcuts::on_registers(b, Instruction::pmaddwd, Type::I32, [x, y])
    }

    fn pack_saturated(
        &self,
        b: &mut Builder,
        pair: [NodeId; 2],
        is_signed: bool,
    ) -> Option<NodeId> {
        shortcuts::pack_saturated(b, pair, is_signed)
    }

    fn expands_effect(&self, id: u16) -> bool {
        matches!(
            Intrinsic::from_id(id),
            Some(Intrinsic::Gather | Intrinsic::Scatter | Intrinsic::Load(_))
        )
    }

    fn expand_effect(&self, l: &mut Lowering, id: u16, arguments: &[NodeId]) -> Values {
        let result = match Intrinsic::from_id(id) {
            Some(Intrinsic::Load(bytes)) => {
                l.b.load(Type::I8.vector(bytes), arguments[0], Align::BYTE)
            }
            Some(Intrinsic::Gather) => gather::gather(l, arguments),
            _ => {
                gather::scatter(l, arguments);
                return Values::new();
            }
        };
        smallvec::smallvec![result]
    }
}
