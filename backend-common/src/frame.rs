//! The layout of a stack frame. The stack grows downwards.
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! saved registers         <- the frame pointer, if there is one, points among these
//! padding
//! slots
//! spills
//! outgoing arguments      <- the stack pointer
//! ```
//!
//! The stack pointer does not move between prologue and epilogue. A target decides which registers
//! are saved where, and how large the frame is. Addresses in the frame, its description for
//! debuggers, and the unwind rules between blocks all follow from that.

use crate::compiled::FrameRule;
use crate::emit::AllocatedCode;
use crate::isa::IsaInfo;
use crate::machine::Reg;
use crate::source_map::FrameMap;

#[derive(Clone)]
pub struct Frame {
    pub isa: &'static IsaInfo,
    /// Each saved register with its offset from the CFA, in the order in which they are saved.
    pub saved: Vec<(Reg, i32)>,
    /// The bytes between the CFA and the lowest saved register.
    pub saved_size: u32,
    /// The bytes between the CFA and where the frame pointer points, if there is one.
    pub pointer_depth: Option<u32>,
    /// How far the stack pointer moves after the registers are saved.
    pub size: u64,
    /// How much further it moves, for slots that no displacement reaches.
    pub far_size: u64,
    /// What the stack pointer is rounded down to, if the ABI's alignment is not enough.
    pub realign: Option<u64>,
    /// Whether the prologue touches each page, so that an overflow cannot skip the guard page.
    pub probes: bool,
    /// Where the two areas start, relative to the stack pointer.
    pub spills_start: i64,
    pub slots_start: i64,
    /// Roughly, in instructions.
    pub prologue_length: usize,
    /// Whether the prologue may be put off until a block needs it (shrink-wrapping). It must then be
    /// short, and keep every allocated register.
    pub is_deferrable: bool,
    /// Whether a return from where there is no frame is one instruction.
    pub has_short_return: bool,
}

impl Frame {
    /// A frame that saves nothing and has no size yet, with its areas placed at these alignments.
    pub fn with_areas<I>(code: &AllocatedCode<I>, spill_align: u64, slots_align: u64) -> Frame {
        let spills_start = u64::from(code.data.outgoing_size).next_multiple_of(spill_align);
        let spills_end = spills_start + u64::from(code.allocation.spill_size);
        Frame {
            isa: code.isa,
            saved: Vec::new(),
            saved_size: 0,
            pointer_depth: None,
            size: 0,
            far_size: 0,
            realign: None,
            probes: code.probes_stack,
            spills_start: spills_start as i64,
            slots_start: spills_end.next_multiple_of(slots_align) as i64,
            prologue_length: 0,
            is_deferrable: false,
            has_short_return: true,
        }
    }

    pub fn has_pointer(&self) -> bool {
        self.pointer_depth.is_some()
    }

    #[inline]
    pub fn saves(&self, reg: Reg) -> bool {
        self.saved.iter().any(|&(saved, _)| saved == reg)
    }

    /// The bytes between the CFA and the stack pointer, if [`Frame::has_fixed_depth`].
    pub fn depth(&self) -> i64 {
        i64::from(self.saved_size) + self.size as i64
    }

    /// The most bytes that can lie between the CFA and the stack pointer.
    pub(crate) fn most_bytes(&self) -> u64 {
        self.depth() as u64 + self.far_size + self.realign.unwrap_or(0)
    }

    /// If not, only the frame pointer leads back to the caller's frame.
    pub fn has_fixed_depth(&self) -> bool {
        self.realign.is_none() && self.far_size == 0
    }

    /// The CFA, where the incoming arguments start, as a register and an offset.
    pub fn cfa(&self) -> (Reg, i64) {
        match self.pointer_depth {
            Some(depth) => (self.isa.frame_pointer, depth.into()),
            None => (self.isa.stack_pointer, self.depth()),
        }
    }

    /// The unwind rule that finds the CFA while the frame exists, given that without it.
    pub(crate) fn cfa_rule(&self) -> FrameRule {
        match self.pointer_depth {
            Some(depth) => FrameRule::Cfa((self.isa.dwarf_number)(self.isa.frame_pointer), depth),
            None => FrameRule::CfaOffset(self.depth() as u32),
        }
    }

    pub(crate) fn map(&self) -> FrameMap {
        let IsaInfo { dwarf_number, stack_pointer, .. } = *self.isa;
        let (base, depth) = match self.has_fixed_depth() {
            true => (None, self.depth()),
            false => (Some(dwarf_number(stack_pointer)), 0),
        };
        let (slots, spills) = (self.slots_start - depth, self.spills_start - depth);
        FrameMap { base, slots, spills, dwarf_number }
    }
}
