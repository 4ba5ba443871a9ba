//! Makes sure that a program's deallocator uses the address that it is given.
//!
//! An arena may take a block back by moving a cursor, or by doing nothing until it is reset. Once that is
//! inlined, nothing ties the block's last accesses to the moment at which it is freed, and alias analysis
//! holds a `Box` parameter to be apart from the next block that the arena hands out. So a deallocator
//! starts and ends with blank assembly that takes the address. Neither its caller's accesses of the block
//! nor its own can move past that, and it costs no instruction.

use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Rewrite, rebuild};
use std::sync::Arc;

/// Whether all that an optimised deallocator does is to give the address to the C library's `free`. That
/// is as good as the assembly, and leaves `heap-to-stack` its chance.
pub fn only_calls_free(g: &Graph) -> bool {
    let is_free =
        |n: NodeId| g.op(n).as_call().is_some_and(|it| g.call(it).heap == Some(HeapCall::Free));
    let effects = g.nodes().filter(|&n| g.ty(n) == Type::MEMORY && g.op(n) != Op::EntryMemory);
    g.block_count() == 1
        && matches!(effects.collect::<Values>()[..], [n] if is_free(n) && g.op(g.arguments(n)[0]) == Op::Param(0))
}

pub fn with_address_used(g: &Graph, context: &Context) -> Graph {
    let prepare = |copier: &mut Copier| {
        let user = AddressUser(copier.b.param(0));
        user.add_assembly(copier);
        user
    };
    let mut rebuilt = rebuild(g, context, prepare).0;
    rebuilt.function.deallocates = false;
    rebuilt
}

struct AddressUser(NodeId);

impl AddressUser {
    fn add_assembly(&self, copier: &mut Copier) {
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
        copier.b.effect(Op::Asm(asm), &[self.0], &[]);
    }
}

impl Rewrite for AddressUser {
    const KEEPS_WRITES: bool = true;

    /// An allocator may not unwind, so a Return is its only way out.
    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        if copier.old.op(copier.old.terminator(block)) == Op::Return {
            self.add_assembly(copier);
        }
        copier.copy_terminator(block, self);
    }
}
