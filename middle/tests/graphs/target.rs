//! A target for the tests, with either word. A function that has any feature has 16-byte vectors.
//!
//! It has only the vector instructions that a target must have, so that all other operations go
//! through the middle end's own expansions.

use brine_middle::*;

pub struct TestTarget {
    pub word: Type,
}

impl Target for TestTarget {
    fn word(&self) -> Type {
        self.word
    }

    fn features(&self, _: &str, _: &str) -> Result<Features, String> {
        Ok(Features::default())
    }

    fn vendor_intrinsic(&self, _: &str) -> Option<VendorIntrinsic> {
        None
    }

    fn capabilities(&self, features: Features) -> Capabilities {
        let floats = FloatSupport::Computed;
        let vector_bytes = if features == Features::default() { 0 } else { 16 };
        Capabilities {
            registers: Registers { word: self.word, f32: floats, f64: floats, vector_bytes },
            integer: IntegerOperations::ALL,
            f32: FloatOperations::ALL,
            f64: FloatOperations::ALL,
            alignment: RequiredAlignment::NONE,
            costs: Costs {
                argument_registers: 6,
                result_registers: 3,
                max_index_scale: 8,
                branch: 6,
                select: 2,
            },
        }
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
}

const INSTRUCTIONS: [Instruction; 13] = {
    use {Instruction::*, Op::*};
    [
        Resize,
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

    fn expands_effect(&self, _: u16) -> bool {
        false
    }

    fn expand_effect(&self, _: &mut Lowering, _: u16, _: &[NodeId]) -> Values {
        unreachable!("no effect is expanded")
    }
}
