//! Hands the selected code to the shared register allocator, and reads its choices back.

use brine_backend_common::emit::{Planned, Program};
use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::machine::Entry;
use brine_backend_common::regalloc::Loc;
use brine_backend_common::registers::{PReg, RegisterFile};
use brine_backend_common::source_map::FrameMap;
use brine_middle::{Graph, Schedule};

use crate::convention::preserved_by;
use crate::emit::{Frame, FrameNeeds};
use crate::features::{Feature, Features};
use crate::inst::{Address, Base, Inst, Length, Role, Visitor};
use crate::registers::{Reg, X86Reg, allocation_order};
use crate::{MachineCode, Options, Result};

/// A function whose registers and frame are settled, and which only needs encoding.
pub struct Allocated {
    pub(crate) program: Program<Inst>,
    pub(crate) frame: Frame,
    pub(crate) has_avx: bool,
    /// Whether the upper halves of vector registers may be in use, which slows legacy SSE code.
    pub(crate) uses_wide_vectors: bool,
}

impl Allocated {
    pub(crate) fn new(
        graph: &Graph,
        schedule: &Schedule,
        slots: &SlotLayout,
        code: MachineCode,
        options: &Options,
    ) -> Result<Allocated> {
        let attributes = &graph.function;
        let has_avx = Features::from(attributes.features).has(Feature::Avx);
        let uses_wide_vectors = has_avx && code.entries.iter().any(|(entry, _)| is_wide(entry));
        let mut needs = FrameNeeds {
            slots_size: slots.size,
            slots_align: slots.align,
            outgoing_size: code.data.outgoing_size,
            outgoing_align: code.data.outgoing_align,
            makes_calls: false,
            preserved: preserved_by(&attributes.signature)?,
        };
        // Rust promises assembly that no operand is in `rbp`.
        let reserves_rbp = needs.has_frame_pointer(attributes) || !code.data.assemblies.is_empty();
        let order = allocation_order(!reserves_rbp);
        let registers = RegisterFile { order: &order, callee_saved: needs.preserved };
        let program = Program::allocate(graph, schedule, slots, code, &registers, options)?;
        needs.makes_calls = program.data.makes_calls;
        let frame = Frame::new(attributes, needs, &program.allocation)?;
        Ok(Allocated { program, frame, has_avx, uses_wide_vectors })
    }

    /// `inst` with the registers and spill slots in `locs`.
    pub(crate) fn resolve(&self, mut inst: Inst, locs: &[Loc]) -> Inst {
        inst.walk(&mut Rewriter(locs.iter()));
        inst
    }
}

fn is_wide(entry: &Entry<Inst>) -> bool {
    match *entry {
        Entry::Operand(reg, _) => reg.bytes() > 16,
        Entry::Inst(Inst::Table(table) | Inst::OrderedTable(table)) => table.length > Length::L128,
        Entry::Inst(Inst::ZeroVector { dst } | Inst::SelectVector { dst, .. }) => dst.bytes() > 16,
        _ => false,
    }
}

impl Planned for Allocated {
    type Inst = Inst;

    fn program(&self) -> &Program<Inst> {
        &self.program
    }

    fn may_defer_prologue(&self) -> bool {
        self.frame.is_deferrable()
    }

    fn prologue_length(&self) -> usize {
        self.frame.prologue_length()
    }

    fn saves(&self, reg: PReg) -> bool {
        self.frame.saves(reg.into())
    }

    fn needs_frame(&self, inst: &Inst) -> bool {
        { *inst }.address_mut().is_some_and(|address| {
            matches!(address.base, Base::Slots | Base::Incoming | Base::Reg(Reg::RSP))
        })
    }

    fn has_short_return(&self) -> bool {
        !self.uses_wide_vectors && !self.frame.is_interrupt
    }

    fn frame_map(&self) -> FrameMap {
        self.frame.map()
    }
}

/// The address of a spill slot.
pub(crate) fn spill_address(offset: u32) -> Address {
    Address::new(Base::Spills).plus(offset as i32)
}

struct Rewriter<'a>(std::slice::Iter<'a, Loc>);

impl Visitor for Rewriter<'_> {
    fn register(&mut self, reg: &mut Reg, _: Role) {
        *reg = self.0.next().expect("each operand has a location").reg().into();
    }

    fn spillable(&mut self, reg: &mut Reg) -> Option<Address> {
        match *self.0.next().expect("each operand has a location") {
            Loc::Spill(offset) => return Some(spill_address(offset)),
            Loc::Reg(physical) => *reg = physical.into(),
        }
        None
    }
}
