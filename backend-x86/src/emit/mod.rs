//! Turns an allocated function into bytes, with its relocations, unwind rules and lines.

mod assembly;
mod frame;
mod instructions;
mod plan;

use std::fmt::Write;

use brine_backend_common::assembly::{Placement, SnippetCode};
use brine_backend_common::compiled::{
    Blob, CallSite, CompiledFunction, FrameChange, FrameRule, LineRow, RelocKind, Relocation,
};
use brine_backend_common::mir::Block;
use brine_backend_common::regalloc::Step;
use brine_middle::LocationId;

pub use frame::{Frame, FrameNeeds, NEAR_SLOTS};

use crate::encode::{Assembler, Code, Fixup, Label, Reference, SYMBOL_PLACEHOLDER};
use crate::inst::{Cond, Inst};
use crate::{Allocated, Compiled, Symbol, Symbols};

impl Allocated {
    /// Emits the function with the code of each of its [`snippets`](Self::snippets), and says
    /// where that went.
    pub fn emit_with(
        self,
        assembled: &[SnippetCode],
        symbols: &dyn Symbols,
    ) -> (Compiled, Vec<Placement>) {
        let mut emitter = Emitter::new(&self, assembled);
        emitter.blocks();
        let Emitter { assembler, plan, mut function, mut placements, .. } = emitter;
        let code = assembler.finish();
        function
            .frame
            .iter_mut()
            .for_each(|change| change.offset = code.final_offset(change.offset));
        function.lines.iter_mut().for_each(|row| row.offset = code.final_offset(row.offset));
        for site in &mut function.call_sites {
            (site.start, site.end) = (code.final_offset(site.start), code.final_offset(site.end));
            site.landing_pad = code.label_offset(Label(site.landing_pad));
        }
        for Placement { offset, labels } in &mut placements {
            *offset = code.final_offset(*offset);
            labels.iter_mut().for_each(|label| *label = code.label_offset(Label(*label)));
        }
        function.read_only = self.data.read_only;
        for table in &self.data.jump_tables {
            for (entry, &target) in (0..).step_by(4).zip(&table.targets) {
                let target = code.label_offset(Label(plan.destination(target).0));
                function.read_only.relocations.push(Relocation {
                    offset: table.offset + entry,
                    kind: RelocKind::Relative32,
                    target: Symbol::Code,
                    addend: (target + entry).into(),
                });
            }
        }
        function.personality = self.personality.filter(|_| !function.call_sites.is_empty());
        function.locations = self.locations;
        let listing = listing(&code, &function, symbols);
        let relocations = code.fixups.into_iter().map(relocation).collect();
        let align = assembled.iter().map(|snippet| snippet.align).fold(self.align, u32::max);
        function.code = Blob { bytes: code.bytes, align, relocations };
        (Compiled { function, listing }, placements)
    }
}

struct Emitter<'a> {
    source: &'a Allocated,
    plan: plan::Plan,
    /// A block's label has the block's number.
    assembler: Assembler,
    /// Until the end, offsets are the assembler's positions and landing pads are labels.
    function: CompiledFunction,
    assembled: &'a [SnippetCode<'a>],
    placements: Vec<Placement>,
    described: frame::Described,
    /// Whether the frame exists at the current position.
    is_framed: bool,
    /// The block that follows the current one.
    next: Option<Block>,
    /// For each step of the current block, last first, whether the flags are read after it.
    flags_are_live: Vec<bool>,
}

impl<'a> Emitter<'a> {
    fn new(source: &'a Allocated, assembled: &'a [SnippetCode<'a>]) -> Emitter<'a> {
        let mut assembler = Assembler::new(source.with_listing);
        for _ in source.function.blocks() {
            assembler.new_label();
        }
        Emitter {
            source,
            plan: plan::Plan::new(source),
            assembler,
            function: CompiledFunction::default(),
            assembled,
            placements: Vec::new(),
            described: frame::Described::default(),
            is_framed: false,
            next: None,
            flags_are_live: Vec::new(),
        }
    }

    fn blocks(&mut self) {
        let blocks = self.source.function.blocks();
        let emitted: Vec<Block> = blocks.filter(|&block| self.plan.is_emitted(block)).collect();
        for (position, &block) in emitted.iter().enumerate() {
            let plan = self.plan.blocks[block.index()];
            self.next = emitted.get(position + 1).copied();
            if plan.is_aligned {
                self.assembler.align(16);
            }
            self.assembler.bind(Label(block.0));
            self.describe_frame(plan.enters_framed);
            self.is_framed = plan.is_framed;
            if plan.is_framed && !plan.enters_framed {
                self.prologue();
            }
            self.steps(block);
        }
    }

    fn steps(&mut self, block: Block) {
        let source = self.source;
        self.find_live_flags(block);
        for step in source.allocation.steps(&source.function, block) {
            let flags_are_live = self.flags_are_live.pop().expect("there is one for each step");
            match step {
                Step::Inst { inst, locs, location } => {
                    self.locate(*location);
                    self.instruction(inst, locs, flags_are_live);
                }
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

    fn find_live_flags(&mut self, block: Block) {
        let mut are_live = false;
        for step in self.source.allocation.steps(&self.source.function, block).rev() {
            self.flags_are_live.push(are_live);
            if let Step::Inst { inst, .. } = step {
                are_live = inst.inst.reads_flags() || (are_live && !inst.inst.writes_flags());
            }
        }
    }

    fn label(&self, block: Block) -> Label {
        Label(self.plan.destination(block).0)
    }

    fn is_next(&self, block: Block) -> bool {
        self.next == Some(self.plan.destination(block))
    }

    fn jump(&mut self, target: Block) {
        let destination = self.plan.destination(target);
        if self.is_next(target) {
            return;
        }
        if self.plan.blocks[destination.index()].is_bare_return {
            self.assembler.ret();
        } else {
            self.assembler.jump(self.label(target));
        }
    }

    fn branch(&mut self, cond: Cond, or: Option<Cond>, taken: Block, otherwise: Block) {
        let frequency = |block| self.source.function.frequency(block);
        let is_reversed = self.is_next(taken)
            || (!self.is_next(otherwise) && frequency(otherwise) > frequency(taken));
        if let Some(or) = or {
            self.assembler.jump_if(or, self.label(taken));
        }
        let (cond, taken, otherwise) =
            if is_reversed { (cond.negated(), otherwise, taken) } else { (cond, taken, otherwise) };
        self.assembler.jump_if(cond, self.label(taken));
        self.jump(otherwise);
    }

    fn call_site(&mut self, start: u32, invoke: Inst) {
        if let Inst::Invoke { pad, handler, normal, .. } = invoke {
            let (end, landing_pad) = (self.assembler.position(), self.label(pad).0);
            self.function.call_sites.push(CallSite { start, end, landing_pad, handler });
            self.jump(normal);
        }
    }

    /// Adds an unwind rule that holds from the current position on.
    fn rule(&mut self, rule: FrameRule) {
        self.function.frame.push(FrameChange { offset: self.assembler.position(), rule });
    }

    /// Code without a location of its own continues the line before it.
    fn locate(&mut self, location: LocationId) {
        let lines = &mut self.function.lines;
        if location == LocationId::NONE
            || lines.last().is_some_and(|row| row.location == Some(location))
        {
            return;
        }
        let offset = if lines.is_empty() { 0 } else { self.assembler.position() };
        lines.pop_if(|row| row.offset == offset);
        lines.push(LineRow { offset, location: Some(location) });
    }
}

fn relocation(fixup: Fixup) -> Relocation {
    let (kind, target) = match fixup.reference {
        Reference::Symbol(symbol) => (RelocKind::Relative32, symbol),
        Reference::Call(symbol) => (RelocKind::Call, symbol),
        Reference::Got { symbol, has_rex: true } => (RelocKind::GotLoad, symbol),
        Reference::Got { symbol, has_rex: false } => (RelocKind::Got, symbol),
        Reference::GotThreadOffset(symbol) => (RelocKind::TlsInitialExec, symbol),
        Reference::ThreadOffset(symbol) => (RelocKind::TlsLocalExec, symbol),
        Reference::ThreadDescriptor(symbol) => (RelocKind::TlsGeneralDynamic, symbol),
    };
    Relocation { offset: fixup.offset, kind, target, addend: fixup.addend }
}

fn listing(code: &Code, function: &CompiledFunction, symbols: &dyn Symbols) -> Option<String> {
    let mut text = String::new();
    for (offset, line) in code.listing.as_ref()? {
        let mut line = line.clone();
        if line.contains(SYMBOL_PLACEHOLDER) {
            let fixup = code.fixups[code.fixups.partition_point(|fixup| fixup.offset < *offset)];
            let name = match relocation(fixup).target {
                Symbol::Symbol(symbol) => symbols.name(symbol),
                Symbol::Helper(helper) => helper.name().to_owned(),
                Symbol::Code => ".Lcode".to_owned(),
                Symbol::ReadOnly => ".Ldata".to_owned(),
            };
            line = line.replace(SYMBOL_PLACEHOLDER, &name);
        }
        let _ = match line.ends_with(':') {
            true => writeln!(text, "{line}"),
            false => writeln!(text, "  {offset:5x}  {line}"),
        };
    }
    for CallSite { start, landing_pad, handler, .. } in &function.call_sites {
        let _ = writeln!(text, "# the call at {start:x} unwinds to {landing_pad:x} ({handler:?})");
    }
    Some(text)
}
