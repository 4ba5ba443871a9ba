//! Makes sure that a program's deallocator uses the address that it is given.
//!
//! An arena may take a block back by moving a cursor. Once that is inlined, nothing ties the block's
//! last accesses to the moment at which it is freed, and alias analysis holds a `Box` parameter to be
//! apart from the next block that the arena hands out. So such a deallocator starts with blank assembly
//! that takes the address. No access of the block can then move past it, and it costs no instruction.

use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::rebuild;
use std::sync::Arc;

/// Whether all that an optimised deallocator does is to give the address to the C library's `free`. That
/// is as good as the assembly, and leaves `heap-to-stack` its chance.
pub fn only_calls_free(g: &Graph) -> bool {
    let mut effects = g.nodes().filter(|&n| g.ty(n) == Type::MEMORY);
    effects.all(|n| match g.op(n) {
        Op::EntryMemory | Op::Phi => true,
        op => op.as_call().is_some_and(|call| {
            g.call(call).heap == Some(HeapCall::Free) && g.op(g.arguments(n)[0]) == Op::Param(0)
        }),
    })
}

pub fn with_address_used(g: &Graph, context: &Context) -> Graph {
    let mut rebuilt = rebuild(g, context, |copier| {
        let asm = copier.b.add_asm(Arc::new(InlineAsm {
            template: String::new(),
            constraints: "r,~{memory}".into(),
            results: Vec::new(),
            intel_syntax: false,
            align_stack: false,
            may_unwind: false,
            features: String::new(),
            scope: 0,
        }));
        let address = copier.b.param(0);
        copier.b.effect(Op::Asm(asm), &[address], &[]);
    })
    .0;
    rebuilt.function.deallocates = false;
    rebuilt
}
