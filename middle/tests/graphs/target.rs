//! Made-up targets for the tests. A function has vector registers only if it has some feature.
//!
//! They have only the vector instructions that a target must have, so that all other operations go
//! through the middle end's own expansions.

use brine_middle::*;

/// A feature: every loop that can be vectorised is, whatever that costs.
pub const EAGER: u128 = 2;
/// A feature: vector registers have 32 bytes.
pub const WIDE: u128 = 4;

/// Small, so that short loops cross pages.
pub const PAGE_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug)]
pub struct TestTarget(pub Capabilities);

impl TestTarget {
    /// It has every type and scalar operation, and allows misaligned accesses.
    pub fn complete(word: Type) -> TestTarget {
        let floats = FloatSupport::Computed;
        TestTarget(Capabilities {
            registers: Registers { word, f32: floats, f64: floats, vector_bytes: 16 },
            integer: IntegerOperations::ALL,
            f32: FloatOperations::ALL,
            f64: FloatOperations::ALL,
            alignment: RequiredAlignment::NONE,
            costs: Costs {
                argument_registers: 6,
                result_registers: 3,
                max_index_scale: 8,
                branch: 6,
                speculates: true,
                select: 2,
            },
        })
    }

    /// It has no optional operation, and every access must be aligned.
    pub fn minimal(word: Type) -> TestTarget {
        TestTarget(Capabilities {
            integer: IntegerOperations::NONE,
            f32: FloatOperations::NONE,
            f64: FloatOperations::NONE,
            alignment: RequiredAlignment::up_to(Align::new(16)),
            costs: Costs {
                argument_registers: 4,
                result_registers: 2,
                max_index_scale: 0,
                branch: 3,
                speculates: false,
                select: 3,
            },
            ..TestTarget::complete(word).0
        })
    }
}

impl Target for TestTarget {
    fn word(&self) -> Type {
        self.0.registers.word
    }

    fn features(&self, _: &str, _: &str) -> Result<Features, String> {
        Ok(Features::default())
    }

    fn vendor_intrinsic(&self, _: &str) -> Option<VendorIntrinsic> {
        None
    }

    fn capabilities(&self, features: Features) -> Capabilities {
        let mut capabilities = self.0;
        if features == Features::default() {
            capabilities.registers.vector_bytes = 0;
        } else if features.0 & WIDE != 0 {
            capabilities.registers.vector_bytes = 32;
        }
        capabilities
    }

    fn vectors(&self) -> Option<&'static dyn VectorTarget> {
        Some(&Vectors)
    }
}

/// What a `Vendor` node does.
#[derive(Clone, Copy, PartialEq)]
pub enum Instruction {
    /// The same as this operator, except that `MaskToBits` reads the signs of integer lanes.
    Plain(Op),
    /// Gives the low bytes of a vector as one of another size.
    Resize,
    HighHalf,
    Concat,
}

const INSTRUCTIONS: [Instruction; 15] = {
    use {Instruction::Plain, Op::*};
    [
        Instruction::Resize,
        Instruction::HighHalf,
        Instruction::Concat,
        Plain(Vector),
        Plain(Insert),
        Plain(Extract),
        Plain(MaskToBits),
        Plain(And),
        Plain(Or),
        Plain(Xor),
        Plain(Add),
        Plain(Sub),
        Plain(Shl),
        Plain(LShr),
        Plain(AShr),
    ]
};

impl Instruction {
    pub fn numbered(id: u16) -> Instruction {
        INSTRUCTIONS[usize::from(id)]
    }

    fn build(self, l: &mut Lowering, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        let id = INSTRUCTIONS.iter().position(|&it| it == self)?;
        Some(l.b.node(Op::Vendor(id as u16), ty, inputs))
    }
}

struct Vectors;

impl VectorTarget for Vectors {
    fn combine(&self, _: &mut Lowering, _: NodeId) -> Option<NodeId> {
        None
    }

    fn lower(&self, l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        match (op, ty.lane_bits()) {
            (Op::Shl | Op::LShr, 8) | (Op::AShr, 8 | 64) => None,
            _ => Instruction::Plain(op).build(l, ty, inputs),
        }
    }

    fn shuffle(&self, _: &mut Lowering, _: NodeId, _: NodeId, _: &[Pick]) -> Option<NodeId> {
        None
    }

    fn resize(&self, l: &mut Lowering, x: NodeId, ty: Type) -> NodeId {
        Instruction::Resize.build(l, ty, &[x]).expect("it is listed")
    }

    fn high_half(&self, l: &mut Lowering, x: NodeId) -> NodeId {
        Instruction::HighHalf.build(l, l.b.ty(x).filling(16), &[x]).expect("it is listed")
    }

    fn concat(&self, l: &mut Lowering, low: NodeId, high: NodeId) -> NodeId {
        Instruction::Concat.build(l, l.b.ty(low).filling(32), &[low, high]).expect("it is listed")
    }

    fn extension(&self, features: Features) -> Extension {
        match (features.0 & WIDE != 0, features.0 & EAGER != 0) {
            (true, _) => Extension::FromMemory,
            (_, true) => Extension::Interleaved,
            _ => Extension::OfHalves,
        }
    }

    fn preferred_bytes(&self, features: Features) -> u32 {
        if features.0 & WIDE != 0 { 32 } else { 16 }
    }

    fn page_bytes(&self) -> Option<u32> {
        Some(PAGE_BYTES as u32)
    }

    fn wider_features(&self, features: Features) -> Option<Features> {
        (features.0 & WIDE == 0).then_some(Features(features.0 | WIDE))
    }

    fn worthwhile_share(&self, features: Features) -> f32 {
        if features.0 & EAGER != 0 { f32::INFINITY } else { 0.8 }
    }

    fn expands_effect(&self, _: u16) -> bool {
        false
    }

    fn expand_effect(&self, _: &mut Lowering, _: u16, _: &[NodeId]) -> Values {
        unreachable!("no effect is expanded")
    }
}
