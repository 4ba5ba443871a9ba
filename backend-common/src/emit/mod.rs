//! The part of emission that is the same for every target: the walk over the allocated blocks, and
//! the unwind rules, lines, call sites and jump tables that go with their code.
//!
//! Until the end, offsets are positions in the [`CodeBuffer`], whose jumps may yet be resized.

mod allocated;
mod buffer;
mod listing;
mod plan;
mod relax;
mod relays;
mod second_return;
mod shared_steps;
mod tails;
mod written_out;

use std::ops::DerefMut;

use brine_middle::NodeId;
use brine_platform::relocation::RelocationKind;

pub use allocated::AllocatedCode;
pub use buffer::{Assemble, CodeBuffer, Label};
pub use listing::SYMBOL_PLACEHOLDER;
pub(crate) use plan::Plan;
pub use relax::{Elastic, Elastics, Settled};
pub(crate) use shared_steps::Detour;
pub(crate) use written_out::{WrittenOut, flags_live_before};

use crate::assembly::{Placement, SnippetCode};
use crate::backend::{Compiled, Symbols};
use crate::compiled::{
    Blob, CallSite, CompiledFunction, FrameChange, FrameRule, RelocTarget, Relocation,
};
use crate::frame::Frame;
use crate::machine::{Block, Control, ControlOf, Instruction, Unwind};
use crate::regalloc::{Loc, Move, Step};
use crate::source_map::{Emitted, Mark};
use relays::Relays;

/// The kind of indirect branch that may reach a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Call,
    Jump,
}

/// A target's emitter, as the shared walk sees it.
pub trait Emit<'a>: DerefMut<Target = Emission<'a, Self::Inst>> + Sized {
    type Inst: Instruction + 'a;

    fn assembler(&mut self) -> &mut impl Assemble<Test = <Self::Inst as Instruction>::Test>;

    /// Makes the frame, with the unwind rules for each step.
    fn prologue(&mut self);

    /// Removes the frame, with the unwind rules for each step.
    fn epilogue(&mut self);

    /// Removes the frame and returns, for a target that can do both at once.
    fn epilogue_and_return(&mut self) {
        self.epilogue();
        self.assembler().ret();
    }

    /// Is told that a block starts, once its label is bound.
    fn enter_block(&mut self, _has_frame: bool) {}

    /// Is told which block's steps come next.
    fn preview(&mut self, _block: Block) {}

    /// Emits the instruction that allows an indirect branch to arrive here.
    fn mark_branch_target(&mut self, arrival: Arrival);

    /// Puts the registers of `locs` into `inst`, and encodes it or passes it to [`Emit::control`].
    fn instruction(&mut self, inst: &Self::Inst, locs: &[Loc]);

    /// A move that the allocator added. It leaves the flags alone.
    fn copy(&mut self, copy: Move);

    /// A call if `links`, and else a jump.
    fn go_to(&mut self, links: bool, callee: <Self::Inst as Instruction>::Callee);

    /// A jump through the table with this number, given the operands that the target's selector
    /// added for it.
    fn jump_through_table(&mut self, table: u32, added: &[Loc]);

    /// Emits the whole function.
    fn blocks(&mut self) {
        let blocks = self.code.function.blocks();
        let emitted: Vec<Block> = blocks.filter(|&block| self.plan.has_code(block)).collect();
        let (arrivals, fetch_align) = (self.arrivals(), self.code.isa.fetch_align);
        for (position, &block) in emitted.iter().enumerate() {
            let plan = self.plan.blocks[block.index()];
            self.next = emitted.get(position + 1).copied();
            if plan.is_aligned {
                self.assembler().align(fetch_align);
            }
            self.assembler().bind(Label::of(block));
            self.describe_frame(plan.enters_framed);
            self.enter_block(plan.enters_framed);
            if let Some(&Some(arrival)) = arrivals.get(block.index()) {
                self.mark_branch_target(arrival);
            }
            self.is_framed = plan.is_framed;
            if plan.is_framed && !plan.enters_framed {
                make_frame(self);
            }
            steps(self, block);
        }
    }

    /// Emits a shared instruction that has its registers. `added` are its added operands.
    fn control(&mut self, control: ControlOf<Self::Inst>, added: &[Loc]) {
        match control {
            Control::Opaque => self.assembler().raw("# opaque", &[]),
            Control::Assembly { index, next } => {
                splice(self, index, added);
                next.into_iter().for_each(|next| jump(self, next));
            }
            Control::Call { callee, unwind, .. } => {
                let (start, follows_plain_call) =
                    (self.assembler().position(), self.has_made_plain_call);
                transfer(self, true, callee);
                if let Some(Unwind { normal, pad, handler }) = unwind {
                    let (end, landing_pad) = (self.assembler().position(), self.destination(pad).0);
                    self.function.call_sites.push(CallSite { start, end, landing_pad, handler });
                    self.follows_plain_call.push(follows_plain_call);
                    self.has_made_plain_call = false;
                    jump(self, normal);
                }
            }
            Control::TailCall(callee) => {
                if self.is_framed {
                    self.epilogue();
                }
                transfer(self, false, callee)
            }
            Control::Return if self.is_framed => self.epilogue_and_return(),
            Control::Return => self.assembler().ret(),
            // Tail merging has made one block of its arms.
            Control::Branch { taken, otherwise, .. }
                if self.destination(taken) == self.destination(otherwise) =>
            {
                jump(self, taken)
            }
            Control::Branch { test, or, mut taken, mut otherwise } => {
                if let Some(or) = or {
                    let label = Label::of(self.destination(taken));
                    self.assembler().jump_if(or, label);
                }
                let is_reversed = self.prefers_reversal(taken, otherwise);
                if is_reversed {
                    (taken, otherwise) = (otherwise, taken);
                }
                let label = Label::of(self.destination(taken));
                let test = if is_reversed { negated(self.assembler(), test) } else { test };
                relays::jump(self, Some(test), label);
                jump(self, otherwise);
            }
            Control::JumpTable(table) => self.jump_through_table(table, added),
            // A return address or a label at the very end would belong to the next function.
            Control::Unreachable if self.next.is_some() => {}
            Control::Unreachable | Control::Trap => self.assembler().trap(),
        }
    }

    /// Adds an unwind rule that holds from the current position on.
    fn rule(&mut self, rule: FrameRule) {
        let offset = self.assembler().position();
        self.function.frame.push(FrameChange { offset, rule });
    }

    /// A rule that follows the stack pointer, which is of no interest if there is a frame pointer.
    fn rule_without_pointer(&mut self, rule: FrameRule) {
        if !self.frame.has_pointer() {
            self.rule(rule);
        }
    }

    /// Makes the unwind rules, which run on from the code before, say whether the frame exists.
    fn describe_frame(&mut self, is_present: bool) {
        let frame = self.frame;
        if std::mem::replace(&mut self.describes_cfa, is_present) != is_present
            && frame.prologue_length > 0
        {
            self.rule(if is_present { frame.cfa_rule() } else { frame.isa.frameless_cfa });
        }
        self.describe_saves(is_present);
    }

    /// Makes the unwind rules say whether the saved registers are in the frame.
    fn describe_saves(&mut self, are_saved: bool) {
        let frame = self.frame;
        if std::mem::replace(&mut self.describes_saves, are_saved) == are_saved {
            return;
        }
        for &(reg, offset) in &frame.saved {
            let reg = (frame.isa.dwarf_number)(reg);
            self.rule(if are_saved {
                FrameRule::Saved(reg, offset)
            } else {
                FrameRule::Restored(reg)
            });
        }
    }
}

fn make_frame<'a>(e: &mut impl Emit<'a>) {
    e.prologue();
    (e.describes_cfa, e.describes_saves) = (true, true);
}

fn steps<'a>(e: &mut impl Emit<'a>, block: Block) {
    if !e.plan.joins.is_empty() {
        return shared_steps::emit(e, block);
    }
    e.preview(block);
    for (step, number) in e.code.steps(block).zip(0..) {
        if e.code.source.is_some() {
            let offset = e.assembler().position();
            e.marks.push(Mark { block, step: number, offset });
        }
        if let Step::Jump(target) = step
            && e.plan.blocks[block.index()].copies_successor
            && !e.is_next(target)
        {
            return steps(e, e.destination(target));
        }
        if let Some(exit) = one_step(e, step) {
            return steps(e, exit);
        }
    }
}

/// Returns the block that is to be copied here, if the step is a jump to such a one.
#[inline]
fn one_step<'a, E: Emit<'a>>(e: &mut E, step: Step<E::Inst, NodeId>) -> Option<Block> {
    match step {
        Step::Inst { inst, locs, location } if inst.is_call() => call(e, inst, locs, *location),
        Step::Inst { inst, locs, .. } => e.instruction(inst, locs),
        Step::Move(copy) => e.copy(copy),
        Step::Jump(target) => {
            let plan = e.plan.blocks[target.index()];
            if !e.is_framed && plan.enters_framed {
                if plan.is_short_exit {
                    return Some(target);
                }
                make_frame(e);
            }
            jump(e, target);
        }
    }
    None
}

/// Emits a call, with the moves that it needs if it may return twice.
fn call<'a, E: Emit<'a>>(e: &mut E, inst: &E::Inst, locs: &[Loc], node: NodeId) {
    let second_returns = e.code.second_returns.as_ref();
    let moves = second_returns.and_then(|calls| calls.moves(node, inst.clobbers(), locs));
    let Some([before, after]) = moves else { return e.instruction(inst, locs) };
    before.into_iter().for_each(|copy| e.copy(copy));
    e.instruction(inst, locs);
    if e.code.hardening.marks_branch_targets {
        e.mark_branch_target(Arrival::Jump);
    }
    after.into_iter().for_each(|copy| e.copy(copy));
}

/// A call if `links`, and else a jump out of the function.
fn transfer<'a, E: Emit<'a>>(e: &mut E, links: bool, callee: <E::Inst as Instruction>::Callee) {
    let start = e.assembler().position();
    e.go_to(links, callee);
    e.has_made_plain_call |= links;
    let code = start..e.assembler().position();
    if let Some(stack) = &mut e.function.stack {
        (if links { &mut stack.calls } else { &mut stack.tail_calls }).push(code);
    }
}

fn jump<'a>(e: &mut impl Emit<'a>, target: Block) {
    if e.is_next(target) {
        return;
    }
    let target = e.destination(target);
    match e.plan.blocks[target.index()].is_bare_return {
        true => e.assembler().ret(),
        false => relays::jump(e, None, Label::of(target)),
    }
}

/// The assembler only says whose test it is.
fn negated<A: Assemble>(_: &A, test: A::Test) -> A::Test {
    A::negated(test)
}

/// Splices in the code of a piece of assembly. Those are met in the order in which
/// [`AllocatedCode::snippets`] lists them, since no block that holds one is copied or skipped.
fn splice<'a>(e: &mut impl Emit<'a>, index: u32, locs: &[Loc]) {
    let (code, number) = (e.code, e.placements.len());
    let assembly = &code.data.assemblies[index as usize];
    let snippet = *e.assembled.get(number).expect("each snippet has been assembled");
    let assembler = e.assembler();
    if snippet.align > 1 {
        assembler.align(snippet.align);
    }
    let offset = assembler.position();
    if code.options.listing {
        let text = assembly.text(locs, number);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.for_each(|line| assembler.raw(line, &[]));
    }
    assembler.raw("# end of assembly", snippet.bytes);
    // The text may end in data, after which instructions must be aligned again.
    let length = snippet.bytes.len().next_multiple_of(code.isa.dwarf.code_alignment.into());
    assembler.bytes.resize(offset as usize + length, 0);
    assembler.end_spliced();

    if let Some(stack) = &mut e.function.stack {
        stack.assembly.push(offset..offset + snippet.bytes.len() as u32);
    }
    let labels = assembly.labels.iter().map(|&block| e.destination(block).0).collect();
    e.placements.push(Placement { offset, labels });
    // Positions within spliced bytes keep their distances when jumps are resized.
    let moved = |change: &FrameChange| FrameChange { offset: offset + change.offset, ..*change };
    e.function.frame.extend(snippet.frame.iter().map(moved));
}

/// The state of emission within one function.
pub struct Emission<'a, I> {
    pub code: &'a AllocatedCode<I>,
    pub frame: &'a Frame,
    plan: Plan,
    /// Until the end, landing pads and the labels of assembly are numbers of blocks.
    function: CompiledFunction,
    assembled: &'a [SnippetCode<'a>],
    placements: Vec<Placement>,
    marks: Vec<Mark>,
    relays: Relays,
    /// For each call site, whether a call without a landing pad lies between it and the one before.
    follows_plain_call: Vec<bool>,
    /// The same for the current position.
    has_made_plain_call: bool,
    /// Whether the frame exists at the current position.
    is_framed: bool,
    /// Whether the unwind rules there find the CFA, and the saved registers, as in the complete frame.
    pub describes_cfa: bool,
    describes_saves: bool,
    /// The block that follows the current one.
    next: Option<Block>,
}

impl<'a, I: Instruction> Emission<'a, I> {
    pub(crate) fn new(
        code: &'a AllocatedCode<I>,
        frame: &'a Frame,
        assembled: &'a [SnippetCode<'a>],
    ) -> Self {
        Emission {
            code,
            frame,
            plan: Plan::new(code, frame),
            function: CompiledFunction {
                stack: code.options.notes_stack.then(Box::default),
                ..CompiledFunction::default()
            },
            assembled,
            placements: Vec::new(),
            marks: Vec::new(),
            relays: Relays::default(),
            follows_plain_call: Vec::new(),
            has_made_plain_call: false,
            is_framed: false,
            describes_cfa: false,
            describes_saves: false,
            next: None,
        }
    }

    /// Forgets what was emitted, for a target that must encode the function again.
    pub fn restarted(self) -> Self {
        let relays = self.relays.restarted();
        Emission { relays, ..Emission::new(self.code, self.frame, self.assembled) }
    }

    /// Whether the function, whose code `buffer` holds, would be smaller if it were encoded again.
    pub(crate) fn plan_relays(&mut self, buffer: &CodeBuffer) -> bool {
        !self.plan.joins.is_empty() && self.relays.plan(buffer)
    }

    /// Says that some instructions push this many bytes below the frame for a moment.
    pub fn borrow_stack(&mut self, bytes: u64) {
        if let Some(stack) = &mut self.function.stack {
            stack.bytes = stack.bytes.max(bytes);
        }
    }

    /// An empty buffer for the function's code.
    pub fn new_buffer(&self) -> CodeBuffer {
        CodeBuffer::new(
            self.plan.label_count() + self.relays.label_count(),
            self.code.options.listing,
        )
    }

    /// The emitted block that a jump to `block` leads to.
    fn destination(&self, block: Block) -> Block {
        self.plan.destination(block)
    }

    /// Where a jump to `block` leads.
    pub fn label_of(&self, block: Block) -> Label {
        Label::of(self.destination(block))
    }

    /// Where each entry of the jump table with this number leads.
    pub fn table_labels(&self, table: u32) -> Vec<Label> {
        let targets = &self.code.data.jump_tables[table as usize].targets;
        targets.iter().map(|&block| self.label_of(block)).collect()
    }

    /// For each block, how an indirect branch may reach it. Empty unless such places are marked, and
    /// then there are no jump tables.
    fn arrivals(&self) -> Vec<Option<Arrival>> {
        let AllocatedCode { function, hardening, .. } = self.code;
        if !hardening.marks_branch_targets {
            return Vec::new();
        }
        let mut arrivals = vec![None; self.plan.blocks.len()];
        arrivals[0] = Some(Arrival::Call);
        for block in function.blocks() {
            // A call that ends its block has a landing pad, to which the unwinder jumps.
            if let Some(Step::Inst { inst, .. }) = self.code.steps(block).next_back()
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
    fn prefers_reversal(&self, taken: Block, otherwise: Block) -> bool {
        let frequency = |block| self.code.function.frequency(block);
        self.is_next(taken) || (!self.is_next(otherwise) && frequency(otherwise) > frequency(taken))
    }

    /// The plan, and each step that it emits with the bytes from there to the next. The function
    /// shares its tails, and `buffer` holds its code, with the jumps resolved.
    pub(crate) fn into_sizes(self, buffer: &CodeBuffer) -> (Plan, Vec<(Mark, u32)>) {
        let starts = self.marks.iter().map(|mark| buffer.final_offset(mark.offset));
        let ends = starts.clone().skip(1).chain([buffer.bytes.len() as u32]);
        let sizes = starts.zip(ends).map(|(start, end)| end.saturating_sub(start));
        let sizes = self.marks.iter().copied().zip(sizes).collect();
        (self.plan, sizes)
    }

    /// Completes the function with the bytes in `buffer`, whose jumps are resolved.
    pub(crate) fn finish(
        self,
        mut buffer: CodeBuffer,
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>) {
        let Emission {
            code,
            frame,
            plan,
            mut function,
            assembled,
            mut placements,
            mut marks,
            follows_plain_call,
            ..
        } = self;
        let (bytes, mut lines) = (std::mem::take(&mut buffer.bytes), buffer.listing.take());
        let mut relocations = std::mem::take(&mut buffer.relocations);
        let settled_lines = buffer.settled_listing.take();
        function.data_in_code = std::mem::take(&mut buffer.data_in_code);
        let offset_of = |block: Block| buffer.offset_of(Label::of(block));
        let settle = |position: &mut u32| *position = buffer.final_offset(*position);
        let locate = |block: &mut u32| *block = offset_of(Block(*block));
        for relocation in &mut relocations {
            settle(&mut relocation.offset);
            if relocation.is_to_own_code() {
                relocation.addend = buffer.final_offset(relocation.addend as u32).into();
            }
        }
        if !buffer.settled_relocations.is_empty() {
            relocations.extend_from_slice(&buffer.settled_relocations);
            relocations.sort_by_key(|relocation| relocation.offset);
        }
        lines.iter_mut().flatten().for_each(|(position, _)| settle(position));
        function.frame.iter_mut().for_each(|change| settle(&mut change.offset));
        marks.iter_mut().for_each(|mark| settle(&mut mark.offset));
        for site in &mut function.call_sites {
            settle(&mut site.start);
            settle(&mut site.end);
            locate(&mut site.landing_pad);
        }
        if let Some(stack) = &mut function.stack {
            stack.bytes += frame.most_bytes();
            stack.has_return = code.function.blocks().flat_map(|block| code.steps(block)).any(|step| {
                matches!(step, Step::Inst { inst, .. } if matches!(inst.as_control(), Some(Control::Return)))
            });
            stack.is_handler = code.convention.is_interrupt();
            for range in stack.calls.iter_mut().chain(&mut stack.tail_calls) {
                settle(&mut range.start);
                settle(&mut range.end);
            }
            for range in &mut stack.assembly {
                let start = buffer.final_offset(range.start);
                *range = start..start + range.len() as u32;
            }
        }
        for Placement { offset, labels } in &mut placements {
            settle(offset);
            labels.iter_mut().for_each(locate);
        }
        function.read_only = code.data.read_only.clone();
        function.lookup_tables = code.data.lookup_tables.clone();
        for table in &code.data.jump_tables {
            let Some(start) = table.offset else { continue };
            for (entry, &target) in (0..).step_by(4).zip(&table.targets) {
                function.read_only.relocations.push(Relocation {
                    offset: start + entry,
                    kind: RelocationKind::RELATIVE_32,
                    target: RelocTarget::Code,
                    addend: (offset_of(plan.destination(target)) + entry).into(),
                });
            }
        }
        function.personality = code.personality.filter(|_| !function.call_sites.is_empty());
        function.signs_with_b_key = code.hardening.signs_with_b_key;
        function.no_unwind_table = code.no_unwind_table && function.call_sites.is_empty();
        let emitted = Emitted {
            function: &code.function,
            allocation: &code.allocation,
            frame: frame.map(),
            marks: &marks,
            shared_from: &|block| plan.first_shared_step(block),
            length: bytes.len() as u32,
        };
        function.source = code.source.as_ref().map(|source| source.map(&emitted));
        let wishes = [code.align, if code.is_for_speed { code.isa.fetch_align } else { 1 }];
        let needs = assembled.iter().map(|snippet| snippet.align).chain([buffer.align]);
        let align = needs.chain(wishes).fold(code.isa.dwarf.code_alignment.into(), u32::max);
        function.code = Blob { bytes, align, relocations };
        let listing =
            settled_lines.or(lines).map(|lines| listing::text(&lines, &function, symbols));
        // Only a call unwinds, so a site may take in the code before it. The table then has fewer rows.
        let mut covered = 0;
        for (site, follows_plain_call) in function.call_sites.iter_mut().zip(follows_plain_call) {
            site.start = if follows_plain_call { site.start } else { covered };
            covered = site.end;
        }
        (Compiled { function, listing }, placements)
    }
}
