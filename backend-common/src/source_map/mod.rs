//! Relates a function's machine code to its source: which location each instruction has come from,
//! and where each variable is at each instruction.
//!
//! Nothing here has any say in the code. A back end gives each instruction the node that it was
//! selected for, and leaves a [`Mark`] before each step that it encodes. The rest is found
//! afterwards: `assignments` says which value a variable has, `contents` which registers and spill
//! slots hold that value, and `residences` joins the two along the marks.

mod assignments;
mod contents;
mod residences;

use brine_middle::debug::{Key, Path, Piece};
use brine_middle::{Graph, Location, LocationId, NodeId, Schedule};
use serde::{Deserialize, Serialize};

use crate::compiled::DwarfRegister;
use crate::frame_slots::SlotLayout;
use crate::machine::{Block, Reg};
use crate::regalloc::function::{Function, InstKind};
use crate::regalloc::{Allocation, Item};
use assignments::Assignments;

/// Offsets count bytes from the start of the function's code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceMap {
    pub description: Key,
    /// What the rows, the variables and the locations' own inlined-at links index.
    pub locations: Vec<Location>,
    /// In order of offset. A row holds until the next, and the first ends the prologue.
    pub lines: Vec<LineRow>,
    /// See [`FrameMap::base`].
    pub frame_base: Option<DwarfRegister>,
    /// By variable, and then by start.
    pub residences: Vec<Residence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineRow {
    pub offset: u32,
    pub location: LocationId,
}

/// Where a piece of a variable is while the code from `start` to `end` runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Residence {
    pub piece: Piece,
    pub start: u32,
    pub end: u32,
    pub origin: Origin,
    pub path: Path,
}

/// The value that a path starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Constant(u64),
    Register(DwarfRegister),
    /// The frame's base plus this.
    FrameAddress(i64),
    /// What lies at that address.
    Spilled(i64),
}

/// A [`SourceMap`] as bytes, which is all that a link needs of it if its DWARF is cached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EncodedMap(#[serde(with = "serde_bytes")] Vec<u8>);

impl SourceMap {
    pub fn encode(&self) -> EncodedMap {
        let mut bytes = Vec::with_capacity(128);
        brine_middle::encoding::append(self, &mut bytes);
        EncodedMap(bytes)
    }
}

impl EncodedMap {
    pub fn decode(&self) -> SourceMap {
        postcard::from_bytes(&self.0).expect("a map is read as it was written")
    }
}

/// How a debugger finds a function's storage.
#[derive(Clone, Copy)]
pub struct FrameMap {
    /// The register that the offsets count from. Without one it is the canonical frame address.
    pub base: Option<DwarfRegister>,
    pub slots: i64,
    pub spills: i64,
    pub dwarf_number: fn(Reg) -> DwarfRegister,
}

/// The start of the code of one of a block's [steps](Allocation::steps).
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub block: Block,
    pub step: u32,
    pub offset: u32,
}

/// What a back end keeps of a graph that has a description.
pub struct Source {
    description: Key,
    locations: Vec<Location>,
    node_locations: Vec<LocationId>,
    assignments: Assignments,
}

/// A function that has been encoded.
pub struct Emitted<'e, I> {
    pub function: &'e Function<I, NodeId>,
    pub allocation: &'e Allocation,
    pub frame: FrameMap,
    /// In the order of the code, with all steps of each block that was emitted, from its first on.
    pub marks: &'e [Mark],
    /// The step from which a block's code also runs for others, whose variables are elsewhere.
    pub shared_from: &'e dyn Fn(Block) -> Option<u32>,
    pub length: u32,
}

impl Source {
    pub fn new(graph: &Graph, schedule: &Schedule, slots: &SlotLayout) -> Option<Source> {
        Some(Source {
            description: graph.function.description?,
            locations: graph.locations.clone(),
            node_locations: graph.nodes().map(|n| graph.location(n)).collect(),
            assignments: Assignments::new(graph, schedule, slots),
        })
    }

    pub fn location(&self, node: NodeId) -> Option<Location> {
        self.locations.get(self.node_locations.get(node.index())?.index()).copied()
    }

    pub fn map<I>(&self, emitted: &Emitted<I>) -> EncodedMap {
        let lines = self.lines(emitted);
        let residences = residences::find(&self.assignments, emitted);
        let (description, locations) = (self.description, self.locations.clone());
        SourceMap { description, locations, lines, frame_base: emitted.frame.base, residences }
            .encode()
    }

    /// Code without a location of its own continues the line before it in its block, and otherwise
    /// begins the line after it.
    fn lines<I>(&self, emitted: &Emitted<I>) -> Vec<LineRow> {
        let mut lines: Vec<LineRow> = Vec::new();
        let mut block_start = None;
        for mark in emitted.marks {
            if mark.step == 0 && !lines.is_empty() {
                block_start = Some(mark.offset);
            }
            let location = emitted.node(mark).and_then(|n| self.node_locations.get(n.index()));
            let Some(&location) = location.filter(|&&at| at != LocationId::NONE) else { continue };
            let offset = block_start.take().unwrap_or(mark.offset);
            lines.pop_if(|row| row.offset == offset);
            if offset < emitted.length && lines.last().is_none_or(|row| row.location != location) {
                lines.push(LineRow { offset, location });
            }
        }
        lines
    }
}

impl<I> Emitted<'_, I> {
    fn item(&self, mark: &Mark) -> Item {
        self.allocation.items(mark.block)[mark.step as usize]
    }

    /// The node that a step was selected for. A constant has none, since it may have been moved.
    fn node(&self, mark: &Mark) -> Option<NodeId> {
        let (Item::Inst(inst), body) = (self.item(mark), &self.function.body) else { return None };
        match body.insts[inst as usize].kind {
            InstKind::Target(_) if body.is_remat_def(inst) => None,
            InstKind::Target(index) => Some(self.function.target_insts[index as usize].1),
            _ => self.function.jump_location(mark.block).copied(),
        }
    }
}
