//! What the middle end and the front end need to know of a target.

use crate::VectorTarget;
use crate::ir::{Features, Type};

pub trait Target: Sync {
    /// The type of pointers, which is also the widest integer in the graph.
    fn word(&self) -> Type;

    /// The features of `cpu`, changed by a list such as `+avx2,-sse4a`.
    fn features(&self, cpu: &str, changes: &str) -> Result<Features, String>;

    /// Looks up an intrinsic such as `llvm.x86.sse2.pause`.
    fn vendor_intrinsic(&self, name: &str) -> Option<VendorIntrinsic>;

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
