//! The ThinLTO summary: what each definition calls and refers to, without reading its body.

use std::ops::RangeInclusive;

use super::ParsedModule;
use super::globals::GlobalKind;
use crate::bitstream::{Block, Fields};
use crate::error::{Result, ensure, unknown};

const VERSION: u32 = 10;
const FUNCTION_WITH_PROFILE: u32 = 2;
const FUNCTION_WITH_FREQUENCIES: u32 = 19;
const VARIABLE: u32 = 3;
const VTABLE: u32 = 23;
/// The records that name no use of a global that the module does not show elsewhere: aliases, type
/// tests, hashed names, flags, counts of blocks, ranges of accesses, and heap profiles.
const IDLE: [u32; 16] = [7, 11, 12, 13, 14, 15, 16, 20, 22, 24, 25, 26, 27, 30, 31, 32];

/// The versions of the summary whose records are laid out as read here.
const VERSIONS: RangeInclusive<u64> = 9..=14;

/// With more callers, a function's users count as unknown.
const MAX_CALLERS: usize = 4;

#[derive(Clone, Copy, Default)]
struct Users {
    /// It has others than `callers`.
    has_others: bool,
    count: u8,
    callers: [u32; MAX_CALLERS],
}

#[derive(Clone, Default)]
struct Entry {
    instructions: u32,
    /// Boundaries in `Summary::edges`: references, then callees.
    bounds: [u32; 3],
    users: Users,
}

/// Facts about the module's globals, by their indices.
pub struct Summary {
    entries: Vec<Entry>,
    edges: Vec<u32>,
}

impl Summary {
    pub(super) fn read(module: &ParsedModule, block: Block) -> Result<Summary> {
        let (mut cursor, globals) = (module.enter(block), module.globals());
        let mut summary =
            Summary { entries: vec![Entry::default(); globals.len()], edges: Vec::new() };
        let mut record = Vec::new();
        while let Some(code) = cursor.next_record(&mut record)? {
            let mut fields = Fields::new(&record);
            match code {
                // Whoever tries an unknown version of LLVM tries its summary too.
                VERSION => match fields.next()? {
                    version if VERSIONS.contains(&version) || !module.producer().is_known() => {}
                    version => return Err(unknown!("version {version} of the ThinLTO summary")),
                },
                FUNCTION_WITH_PROFILE | FUNCTION_WITH_FREQUENCIES => {
                    let header = fields.take(7)?;
                    let references = fields.take(header[4])?;
                    summary.add(header[0], header[2], references, fields.rest())?;
                }
                VARIABLE => summary.add(fields.take(3)?[0], 0, fields.rest(), &[])?,
                VTABLE => {
                    let header = fields.take(4)?;
                    summary.add(header[0], 0, fields.take(header[3])?, &[])?;
                }
                _ if IDLE.contains(&code) => {}
                _ => return Err(unknown!("record {code} of the ThinLTO summary")),
            }
        }
        for (index, global) in globals.iter().enumerate() {
            if !global.linkage.is_local() || global.is_used {
                summary.entries[index].users.has_others = true;
            }
            if let GlobalKind::Alias { target, .. } = global.kind {
                summary.entries[target].users.has_others = true;
            }
        }
        Ok(summary)
    }

    /// The number of LLVM instructions in a function, debug records aside.
    pub fn instruction_count(&self, function: usize) -> u32 {
        self.entries[function].instructions
    }

    /// The globals whose address a definition uses other than to call them, each once.
    pub fn references(&self, global: usize) -> &[u32] {
        let [start, end, _] = self.entries[global].bounds;
        &self.edges[start as usize..end as usize]
    }

    /// The functions and aliases that a function calls, each once. Intrinsics are left out.
    pub fn callees(&self, function: usize) -> &[u32] {
        let [_, start, end] = self.entries[function].bounds;
        &self.edges[start as usize..end as usize]
    }

    /// The few functions that call a local function whose address is taken nowhere.
    pub fn callers(&self, function: usize) -> Option<&[u32]> {
        let users = &self.entries[function].users;
        (!users.has_others).then(|| &users.callers[..users.count.into()])
    }

    /// Whether just one of this module's functions calls a function.
    pub fn has_one_caller(&self, function: usize) -> bool {
        self.entries[function].users.count == 1
    }

    /// `calls` alternates callees with their hotness.
    fn add(
        &mut self,
        global: u64,
        instructions: u64,
        references: &[u64],
        calls: &[u64],
    ) -> Result<()> {
        let count = self.entries.len() as u64;
        let callees = calls.iter().step_by(2);
        let mut named = references.iter().chain(callees.clone()).chain([&global]);
        ensure!(named.all(|&index| index < count), "the summary names an unknown global");
        let start = self.edges.len() as u32;
        for &target in references {
            self.edges.push(target as u32);
            self.entries[target as usize].users.has_others = true;
        }
        let middle = self.edges.len() as u32;
        for &callee in callees {
            self.edges.push(callee as u32);
            let users = &mut self.entries[callee as usize].users;
            match users.callers.get_mut(usize::from(users.count)) {
                Some(place) => (*place, users.count) = (global as u32, users.count + 1),
                None => users.has_others = true,
            }
        }
        let entry = &mut self.entries[global as usize];
        entry.instructions = instructions as u32;
        entry.bounds = [start, middle, self.edges.len() as u32];
        Ok(())
    }
}
