//! Hands the selected code to the shared register allocator, and lays the frame out.

use brine_backend_common::assembly::{Placement, Snippet, SnippetCode};
use brine_backend_common::backend::{self, Compiled};
use brine_backend_common::emit::{Planned, Program};
use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::regalloc::Step;
use brine_backend_common::registers::{PReg, RegSet, RegisterFile};
use brine_backend_common::source_map::FrameMap;
use brine_middle::{Graph, Schedule};

use crate::convention::preserved_by;
use crate::emit::{self, Frame};
use crate::features::is_reserved;
use crate::inst::{Base, Inst};
use crate::registers::{KEPT_VECTORS, Reg, STACK, allocation_order};
use crate::{MachineCode, Options, Result, Symbols};

/// A function whose registers and frame are settled, and which only needs encoding.
pub struct Allocated {
    pub program: Program<Inst>,
    pub frame: Frame,
    pub options: Options,
}

impl Allocated {
    pub fn new(
        graph: &Graph,
        schedule: &Schedule,
        slots: &SlotLayout,
        code: MachineCode,
        options: &Options,
    ) -> Result<Allocated> {
        let callee_saved = preserved_by(&graph.function.signature);
        let mut order = allocation_order();
        order.retain(|&mut reg| {
            let reg = Reg::from(reg);
            !(reg.is_general() && is_reserved(graph.function.features, reg.number()))
        });
        let registers = RegisterFile { order: &order, callee_saved };
        let program = Program::allocate(graph, schedule, slots, code, &registers, options)?;
        let frame = Frame::new(&graph.function, slots, &program, written(&program) & callee_saved);
        Ok(Allocated { program, frame, options: *options })
    }
}

/// The registers that the function may change. A call counts as changing the vector registers whose
/// upper halves it loses, but what the function's own caller expects of those survives it.
fn written(program: &Program<Inst>) -> RegSet {
    let all = program.allocation.written;
    if all & KEPT_VECTORS != KEPT_VECTORS {
        return all;
    }
    let mut written = all - KEPT_VECTORS;
    for step in program.function.blocks().flat_map(|block| program.steps(block)) {
        let locs = match &step {
            Step::Inst { locs, .. } => locs,
            Step::Move(copy) => std::slice::from_ref(&copy.to),
            Step::Jump(_) => &[],
        };
        written |= locs.iter().filter_map(|loc| loc.as_reg()).collect::<RegSet>() & KEPT_VECTORS;
    }
    written
}

impl Planned for Allocated {
    type Inst = Inst;

    fn program(&self) -> &Program<Inst> {
        &self.program
    }

    fn may_defer_prologue(&self) -> bool {
        self.frame.is_deferrable() && !self.program.opt_level.is_for_size()
    }

    fn prologue_length(&self) -> usize {
        self.frame.prologue_length()
    }

    fn saves(&self, reg: PReg) -> bool {
        self.frame.saves(reg.into())
    }

    fn needs_frame(&self, inst: &Inst) -> bool {
        { *inst }.address_mut().is_some_and(|address| {
            matches!(address.base, Base::Slots | Base::Incoming | Base::Reg(STACK))
        })
    }

    fn has_short_return(&self) -> bool {
        true
    }

    fn frame_map(&self) -> FrameMap {
        self.frame.map()
    }
}

impl backend::Allocated for Allocated {
    fn snippets(&self, first_unique: usize) -> Vec<Snippet> {
        self.program.snippets(first_unique)
    }

    fn needs_assembler(&self) -> bool {
        self.program.needs_assembler()
    }

    fn emit(
        self: Box<Self>,
        code: &[SnippetCode],
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>) {
        emit::function(&self, code, symbols)
    }
}
