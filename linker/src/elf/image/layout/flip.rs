//! `--flip-stack`: the layout of the `flip-link` tool, in which the stack lies below the statics.
//!
//! A stack that overflows then runs off the bottom of RAM and faults, where it would have
//! overwritten them. The image is laid out once to measure what is in the region `RAM`. The region
//! then shrinks to that size at its top, and the image is laid out again.
//!
//! ```text
//! usual     | .data .bss |            <- stack |
//! flipped   |            <- stack | .data .bss |
//!           ^ _stack_end          ^ _stack_start
//! ```

use super::Layout;
use super::memory::Extent;
use crate::elf::ElfGraph;
use crate::script::expression::Expression;
use crate::{Error, Result};

/// What Arm's calling convention asks of the stack pointer.
const STACK_ALIGN: u64 = 8;

impl<'a> Layout<'a> {
    /// Moves the region with this index, given a layout in which it has its usual place.
    pub fn flip(&self, graph: &mut ElfGraph<'a>, ram: usize) -> Result<()> {
        self.check_memories(graph)?;
        let Extent { origin, length } = self.memories[ram];
        let top = origin.saturating_add(length);
        let inside = self.sections.iter().filter(|section| {
            section.flags.is_loaded()
                && origin <= section.address
                && section.address.saturating_add(section.size) <= top
        });
        let start = inside.clone().map(|section| section.address).min().unwrap_or(0);
        let end = inside.clone().map(|section| section.address + section.size).max().unwrap_or(0);
        let align = inside.map(|section| section.align).fold(STACK_ALIGN, u64::max);
        let new_origin = (top - (end - start)) / align * align;

        let memory = &mut graph.script.memories[ram];
        if new_origin <= origin {
            let message = format!("the statics leave no room for a stack in `{}`", memory.name);
            return Err(Error::new(message)
                .at(&memory.location)
                .help("make them smaller, or raise the region's `LENGTH` if the device has more"));
        }
        memory.origin = Expression::Number(new_origin);
        memory.length = Expression::Number(top - new_origin);
        Ok(())
    }
}
