//! Gathers and scatters, as one scalar access for each lane. That is about as fast as the
//! instructions are on most processors.

use brine_middle::{Align, Cond, Lowering, NodeId, Op, Slot, Type, Values};

/// The lanes of one gather or scatter.
struct Lanes {
    base: NodeId,
    indices: NodeId,
    scale: NodeId,
    /// An integer with a bit for each lane that takes part.
    enabled: NodeId,
    /// Where the other lanes go, since their addresses may be invalid.
    scratch: NodeId,
    count: usize,
}

impl Lanes {
    fn new(l: &mut Lowering, [base, indices, scale, mask]: [NodeId; 4], data: Type) -> Lanes {
        let enabled = if l.ty(mask).is_vector() {
            let signs = l.as_integers(mask);
            match l.as_const_lanes(signs) {
                Some(lanes) => {
                    let sign =
                        |bits: &Option<u64>| bits.unwrap_or(0) >> (l.ty(signs).lane_bits() - 1);
                    let bits = lanes.iter().rfold(0, |all, bits| all << 1 | sign(bits));
                    l.b.constant(Type::I64, bits)
                }
                None => l.node(Op::MaskToBits, Type::I64, &[signs]),
            }
        } else {
            mask
        };
        let slot = l.b.add_slot(Slot { size: 8, align: Align::new(8) });
        let (scale, scratch) = (l.b.resize(scale, Type::I64), l.b.address(Op::Slot(slot)));
        Lanes {
            base,
            indices,
            scale,
            enabled,
            scratch,
            count: data.lanes().min(l.ty(indices).lanes()).into(),
        }
    }

    /// Whether a lane takes part, and the address to use for it.
    fn locate(&self, l: &mut Lowering, lane: usize) -> (NodeId, NodeId) {
        let bit = l.b.binary_const(Op::And, self.enabled, 1 << lane);
        let is_enabled = l.b.cmp_const(Cond::Ne, bit, 0);
        let index = l.extract(self.indices, lane);
        let index = l.b.resize_signed(index, Type::I64);
        let offset = l.b.binary(Op::Mul, index, self.scale);
        // The base may be null, with whole addresses for indices, so it says nothing of the object.
        let address = l.b.binary(Op::Add, self.base, offset);
        (is_enabled, l.b.select(is_enabled, address, self.scratch))
    }
}

pub fn gather(l: &mut Lowering, arguments: &[NodeId]) -> NodeId {
    let &[others, base, indices, mask, scale] = arguments else {
        panic!("a gather has five arguments")
    };
    let (ty, others) = (l.ty(others), l.as_integers(others));
    let (integers, lanes) = (l.ty(others), Lanes::new(l, [base, indices, scale, mask], ty));
    let lane = |lane| {
        if lane >= lanes.count {
            return l.b.constant(integers.lane(), 0);
        }
        let (is_enabled, address) = lanes.locate(l, lane);
        let (loaded, other) =
            (l.b.load(integers.lane(), address, Align::BYTE), l.extract(others, lane));
        l.b.select(is_enabled, loaded, other)
    };
    let scalars: Values = (0..ty.lanes().into()).map(lane).collect();
    let result = l.vector(integers, &scalars);
    l.b.bitcast(result, ty)
}

pub fn scatter(l: &mut Lowering, arguments: &[NodeId]) {
    let &[base, mask, indices, values, scale] = arguments else {
        panic!("a scatter has five arguments")
    };
    let lanes = Lanes::new(l, [base, indices, scale, mask], l.ty(values));
    for lane in 0..lanes.count {
        let ((_, address), value) = (lanes.locate(l, lane), l.extract(values, lane));
        l.b.store(address, value, Align::BYTE);
    }
}
