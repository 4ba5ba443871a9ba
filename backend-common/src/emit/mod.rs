//! The part of emission that is the same for every target: the walk over the allocated blocks, and
//! the unwind rules, lines, call sites and jump tables that go with their code.
//!
//! Until the end, offsets are positions in the target's assembler, which may yet resize its jumps.

mod listing;
mod plan;
mod program;
mod second_return;

use std::ops::DerefMut;

use brine_middle::{Handler, NodeId};

pub use listing::SYMBOL_PLACEHOLDER;
pub use plan::{BlockPlan, Planned};
pub use program::Program;

use crate::assembly::{Placement, SnippetCode};
use crate::backend::{Compiled, Symbols};
use crate::compiled::{
    Blob, CallSite, CompiledFunction, FrameChange, FrameRule, RelocKind, RelocTarget, Relocation,
};
use crate::machine::{Block, Instruction};
use crate::regalloc::{Loc, Move, Step};
use crate::source_map::{Emitted, FrameMap, Mark};
use plan::Plan;

/// What hot code and the heads of its loops are aligned to, in bytes.
pub const FETCH_ALIGN: u32 = 16;

/// The kind of indirect branch that may reach a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Call,
    Jump,
}

/// A target's emitter, as the shared walk sees it.
pub trait Emit<'a>: DerefMut<Target = Emission<'a, Self::Inst>> {
    type Inst: Instruction + 'a;

    fn position(&self) -> u32;

    /// Pads to a multiple of `bytes`.
    fn align(&mut self, bytes: u32);

    /// Binds the block's label, and brings the unwind rules in line with its state.
    fn begin(&mut self, block: Block, has_frame: bool);

    fn prologue(&mut self);

    /// Emits the instruction that allows an indirect branch to arrive here.
    fn mark_branch_target(&mut self, arrival: Arrival);

    /// Is told which block's steps come next.
    fn preview(&mut self, _block: Block) {}

    fn instruction(&mut self, inst: &Self::Inst, locs: &[Loc]);

    /// A move that the allocator added. It leaves the flags alone.
    fn copy(&mut self, copy: Move);

    /// Jumps to an emitted block, or with none returns from a function that has no frame here.
    fn transfer(&mut self, to: Option<Block>);

    /// Appends bytes that were encoded elsewhere, with these lines in the listing.
    fn splice(&mut self, lines: &[&str], bytes: &[u8]);

    /// Emits the whole function.
    fn blocks(&mut self) {
        let blocks = self.program.function.blocks();
        let emitted: Vec<Block> = blocks.filter(|&block| self.plan.is_emitted(block)).collect();
        let arrivals = self.arrivals();
        for (position, &block) in emitted.iter().enumerate() {
            let plan = self.plan.blocks[block.index()];
            self.next = emitted.get(position + 1).copied();
            if plan.is_aligned {
                self.align(FETCH_ALIGN);
            }
            self.begin(block, plan.enters_framed);
            if let Some(&Some(arrival)) = arrivals.get(block.index()) {
                self.mark_branch_target(arrival);
            }
            self.is_framed = plan.is_framed;
            if plan.is_framed && !plan.enters_framed {
                self.prologue();
            }
            self.steps(block);
        }
    }

    fn steps(&mut self, block: Block) {
        self.preview(block);
        for (step, number) in self.program.steps(block).zip(0..) {
            if self.program.source.is_some() {
                let offset = self.position();
                self.marks.push(Mark { block, step: number, offset });
            }
            match step {
                Step::Inst { inst, locs, location } if inst.is_call() => {
                    self.call(inst, locs, *location)
                }
                Step::Inst { inst, locs, .. } => self.instruction(inst, locs),
                Step::Move(copy) => self.copy(copy),
                Step::Jump(target) => {
                    let plan = self.plan.blocks[target.index()];
                    if !self.is_framed && plan.enters_framed {
                        if plan.is_short_exit {
                            return self.steps(target);
                        }
                        self.prologue();
                    }
                    self.jump(target);
                }
            }
        }
    }

    fn call(&mut self, inst: &Self::Inst, locs: &[Loc], node: NodeId) {
        let second_returns = self.program.second_returns.as_ref();
        let moves = second_returns.and_then(|calls| calls.moves(node, inst.clobbers(), locs));
        let Some([before, after]) = moves else { return self.instruction(inst, locs) };
        before.into_iter().for_each(|copy| self.copy(copy));
        self.instruction(inst, locs);
        if self.program.hardening.marks_branch_targets {
            self.mark_branch_target(Arrival::Jump);
        }
        after.into_iter().for_each(|copy| self.copy(copy));
    }

    fn jump(&mut self, target: Block) {
        if !self.is_next(target) {
            let target = self.destination(target);
            self.transfer(
                Some(target).filter(|_| !self.plan.blocks[target.index()].is_bare_return),
            );
        }
    }

    /// Adds an unwind rule that holds from the current position on.
    fn rule(&mut self, rule: FrameRule) {
        let offset = self.position();
        self.function.frame.push(FrameChange { offset, rule });
    }

    /// Says that the call from `start` to here unwinds to `pad`.
    fn call_site(&mut self, start: u32, pad: Block, handler: Handler) {
        let (end, landing_pad) = (self.position(), self.destination(pad).0);
        self.function.call_sites.push(CallSite { start, end, landing_pad, handler });
    }

    /// Splices in the code of a piece of assembly. Those are met in the order in which
    /// [`Program::snippets`] lists them, since no block that holds one is copied or skipped.
    fn assembly(&mut self, index: u32, next: Option<Block>, locs: &[Loc]) {
        let (program, number) = (self.program, self.placements.len());
        let assembly = &program.data.assemblies[index as usize];
        let code = *self.assembled.get(number).expect("each snippet has been assembled");
        if code.align > 1 {
            self.align(code.align);
        }
        let labels = assembly.labels.iter().map(|&block| self.destination(block).0).collect();
        let offset = self.position();
        self.placements.push(Placement { offset, labels });
        let text = if program.with_listing { assembly.text(locs, number) } else { String::new() };
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        self.splice(&lines, code.bytes);
        // Positions within spliced bytes keep their distances when jumps are resized.
        let moved =
            |change: &FrameChange| FrameChange { offset: offset + change.offset, ..*change };
        self.function.frame.extend(code.frame.iter().map(moved));
        if let Some(next) = next {
            self.jump(next);
        }
    }
}

/// The state of emission within one function.
pub struct Emission<'a, I> {
    pub program: &'a Program<I>,
    plan: Plan,
    /// Until the end, landing pads and the labels of assembly are numbers of blocks.
    function: CompiledFunction,
    assembled: &'a [SnippetCode<'a>],
    placements: Vec<Placement>,
    marks: Vec<Mark>,
    frame_map: FrameMap,
    /// Whether the frame exists at the current position.
    pub is_framed: bool,
    /// The block that follows the current one.
    pub next: Option<Block>,
}

/// Where things ended up in the finished code.
pub trait Offsets {
    fn of_position(&self, position: u32) -> u32;

    fn of_block(&self, block: Block) -> u32;

    /// Each line of the listing with its offset, if there is one.
    fn listing(&self) -> Option<&[(u32, String)]>;
}

impl<'a, I: Instruction> Emission<'a, I> {
    pub fn new(source: &'a impl Planned<Inst = I>, assembled: &'a [SnippetCode<'a>]) -> Self {
        Emission {
            program: source.program(),
            plan: Plan::new(source),
            function: CompiledFunction::default(),
            assembled,
            placements: Vec::new(),
            marks: Vec::new(),
            frame_map: source.frame_map(),
            is_framed: false,
            next: None,
        }
    }

    /// The emitted block that a jump to `block` leads to.
    pub fn destination(&self, block: Block) -> Block {
        self.plan.destination(block)
    }

    /// For each block, how an indirect branch may reach it. Empty unless such places are marked, and
    /// then there are no jump tables.
    fn arrivals(&self) -> Vec<Option<Arrival>> {
        let Program { function, hardening, .. } = self.program;
        if !hardening.marks_branch_targets {
            return Vec::new();
        }
        let mut arrivals = vec![None; self.plan.blocks.len()];
        arrivals[0] = Some(Arrival::Call);
        for block in function.blocks() {
            // A call that ends its block has a landing pad, to which the unwinder jumps.
            if let Some(Step::Inst { inst, .. }) = self.program.steps(block).next_back()
                && inst.is_call()
            {
                arrivals[self.destination(function.successors(block)[1]).index()] =
                    Some(Arrival::Jump);
            }
        }
        arrivals
    }

    fn is_next(&self, block: Block) -> bool {
        self.next == Some(self.destination(block))
    }

    /// Whether a branch had better go to `otherwise` on the opposite condition.
    pub fn prefers_reversal(&self, taken: Block, otherwise: Block) -> bool {
        let frequency = |block| self.program.function.frequency(block);
        self.is_next(taken) || (!self.is_next(otherwise) && frequency(otherwise) > frequency(taken))
    }

    /// Completes the function with its `code`, whose alignment is the least that the target needs.
    pub fn finish(
        self,
        mut code: Blob,
        offsets: &impl Offsets,
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>) {
        let Emission { program, plan, mut function, assembled, mut placements, mut marks, .. } =
            self;
        let settle = |position: &mut u32| *position = offsets.of_position(*position);
        let locate = |block: &mut u32| *block = offsets.of_block(Block(*block));
        function.frame.iter_mut().for_each(|change| settle(&mut change.offset));
        marks.iter_mut().for_each(|mark| settle(&mut mark.offset));
        for site in &mut function.call_sites {
            settle(&mut site.start);
            settle(&mut site.end);
            locate(&mut site.landing_pad);
        }
        for Placement { offset, labels } in &mut placements {
            settle(offset);
            labels.iter_mut().for_each(locate);
        }
        function.read_only = program.data.read_only.clone();
        for table in &program.data.jump_tables {
            for (entry, &target) in (0..).step_by(4).zip(&table.targets) {
                function.read_only.relocations.push(Relocation {
                    offset: table.offset + entry,
                    kind: RelocKind::Relative32,
                    target: RelocTarget::Code,
                    addend: (offsets.of_block(plan.destination(target)) + entry).into(),
                });
            }
        }
        function.personality = program.personality.filter(|_| !function.call_sites.is_empty());
        function.signs_with_b_key = program.hardening.signs_with_b_key;
        // A debugger walks the stack by the same table.
        function.no_unwind_table =
            program.no_unwind_table && function.call_sites.is_empty() && program.source.is_none();
        let emitted = Emitted {
            function: &program.function,
            allocation: &program.allocation,
            frame: self.frame_map,
            marks: &marks,
            length: code.bytes.len() as u32,
        };
        function.source = program.source.as_ref().map(|source| source.map(&emitted));
        let wishes = [program.align, if program.is_for_speed { FETCH_ALIGN } else { 1 }];
        let needs = assembled.iter().map(|snippet| snippet.align);
        code.align = needs.chain(wishes).fold(code.align, u32::max);
        function.code = code;
        let listing = offsets.listing().map(|lines| listing::text(lines, &function, symbols));
        (Compiled { function, listing }, placements)
    }
}
