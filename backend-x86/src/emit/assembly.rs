//! Splices assembled text into the code.

use brine_backend_common::assembly::Placement;
use brine_backend_common::mir::Block;
use brine_backend_common::regalloc::Loc;

use super::Emitter;

impl Emitter<'_> {
    /// Snippets are met in the order in which [`Allocated::snippets`](crate::Allocated::snippets)
    /// lists them, since no block that holds one is copied or skipped.
    pub(super) fn assembly(&mut self, index: u32, next: Option<Block>, locs: &[Loc]) {
        let assembly = &self.source.data.assemblies[index as usize];
        let number = self.placements.len();
        let code = self.assembled.get(number).expect("each snippet has been assembled");
        if code.align > 1 {
            self.assembler.align(code.align);
        }
        let labels = assembly.labels.iter().map(|&block| self.label(block).0).collect();
        self.placements.push(Placement { offset: self.assembler.position(), labels });
        if self.source.with_listing {
            let text = assembly.text(locs, number);
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
                self.assembler.list(|| line.to_owned());
            }
        }
        self.assembler.raw("# end of assembly", code.bytes);
        if let Some(next) = next {
            self.jump(next);
        }
    }
}
