//! A piece of assembly between selection and emission, and what the driver sees of it.

use std::fmt::Write;

use brine_backend_common::assembly::{Snippet, label_name};
use brine_backend_common::mir::Block;
use brine_backend_common::regalloc::{Loc, Step};
use brine_middle::LocationId;

use super::template::View;
use crate::Allocated;
use crate::inst::Inst;

/// Text that waits for its registers.
pub struct Assembly {
    pub pieces: Vec<Piece>,
    /// It may call or push, so the stack must be aligned and the red zone empty.
    pub uses_stack: bool,
    /// Where it may jump.
    pub labels: Vec<Block>,
}

pub enum Piece {
    Text(String),
    /// The instruction's operand with this position.
    Register(usize, View),
    Label(usize),
    Unique,
}

impl Assembly {
    pub fn text(&self, locs: &[Loc], unique: usize) -> String {
        let mut text = String::new();
        for piece in &self.pieces {
            match *piece {
                Piece::Text(ref plain) => text += plain,
                Piece::Register(position, view) => text += &view.name(locs[position].reg().into()),
                Piece::Label(number) => text += &label_name(unique, number),
                Piece::Unique => _ = write!(text, "{unique}"),
            }
        }
        text
    }
}

impl Allocated {
    /// Whether the function has [`snippets`](Self::snippets), without which it can be emitted at once.
    pub fn needs_assembler(&self) -> bool {
        !self.data.assemblies.is_empty() && self.assemblies().next().is_some()
    }

    /// The text to be assembled, in the order of the code. Numbers that count up from
    /// `first_unique` keep each snippet's names apart from those of all others.
    pub fn snippets(&self, first_unique: usize) -> Vec<Snippet> {
        let snippets =
            self.assemblies().zip(first_unique..).map(|((assembly, locs, at), unique)| {
                let location = self.locations.get(at.index()).copied();
                Snippet { text: assembly.text(locs, unique), unique, location }
            });
        snippets.collect()
    }

    fn assemblies(&self) -> impl Iterator<Item = (&Assembly, &[Loc], LocationId)> {
        let blocks = self.function.blocks();
        let steps = blocks.flat_map(|block| self.allocation.steps(&self.function, block));
        steps.filter_map(|step| {
            let Step::Inst { inst, locs, location } = step else { return None };
            let Inst::Assembly { index, .. } = inst.inst else { return None };
            Some((&self.data.assemblies[index as usize], locs, *location))
        })
    }
}
