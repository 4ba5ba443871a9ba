//! What the middle end and the front end need to know of a target.

use crate::ir::{Features, NodeId, Signature, Type, Values};
use crate::{Builder, VectorTarget};

pub trait Target: Sync {
    /// The type of pointers, which is also the widest integer in the graph.
    fn word(&self) -> Type;

    /// The features of `cpu`, changed by a list such as `+avx2,-sse4a`.
    fn features(&self, cpu: &str, changes: &str) -> Result<Features, String>;

    /// Looks up an intrinsic such as `llvm.x86.sse2.pause`.
    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic>;

    /// Builds an intrinsic that [`Target::vendor_intrinsic`] does not know from other nodes, such as
    /// inline assembly, and returns values of the types `results`.
    fn expand_intrinsic(
        &self,
        _builder: &mut Builder,
        _name: &str,
        _arguments: &[NodeId],
        _results: &[Type],
    ) -> Option<Values> {
        None
    }

    /// Gives the definition of a variadic function further parameters, which receive whatever may
    /// hold its unnamed arguments. `llvm.va_start` is then expanded in terms of those.
    fn receive_unnamed_arguments(&self, _signature: &mut Signature, _features: Features) {}

    /// If not, floats are soft: they live in integers, and the runtime computes with them.
    fn has_float_registers(&self, _features: Features) -> bool {
        true
    }

    /// The size of the widest vector register, or zero if there is none.
    fn vector_bytes(&self, features: Features) -> u32;

    /// How vector operations become instructions. Without it they stay as they are.
    fn vectors(&self) -> Option<&'static dyn VectorTarget> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VendorIntrinsic {
    pub id: u16,
    /// It becomes an `Op::Vendor` with one result, rather than an `Op::VendorEffect`.
    pub pure: bool,
}
