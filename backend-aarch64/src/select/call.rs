//! What is particular to AArch64 in calls.

use brine_backend_common::convention::{CallingConvention, SignatureLayout};
use brine_backend_common::registers::RegSet;
use brine_backend_common::select::{Calls, Select};
use brine_middle::{Helper, NodeId, Op, Signature};

use super::Selector;
use crate::inst::Callee;
use crate::registers::{CALLER_SAVED, KEPT_VECTORS, Reg};
use crate::{Result, Symbol, convention};

impl<'a> Calls<'a> for Selector<'a> {
    const HELPERS: &'static CallingConvention = &convention::AAPCS;

    fn layout_of(&self, signature: &Signature) -> Result<SignatureLayout> {
        convention::lay_out(signature, self.abi)
    }

    fn call_clobbers(&self) -> RegSet {
        if self.keeps_floats { CALLER_SAVED } else { CALLER_SAVED | KEPT_VECTORS }
    }

    fn callee(&mut self, target: NodeId, _: bool) -> Callee {
        match self.graph.op(target) {
            Op::Address(id) => Callee::Direct(Symbol::Symbol(id)),
            Op::Helper(helper) => Self::helper_callee(helper),
            _ => Callee::Indirect(self.reg(target)),
        }
    }

    fn helper_callee(helper: Helper) -> Callee {
        Callee::Direct(Symbol::Helper(helper))
    }

    fn passed_boolean(&mut self, node: NodeId) -> Reg {
        self.zero_extended(node)
    }
}
