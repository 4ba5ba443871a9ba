//! The ThinLTO summary: what each definition calls and refers to, without reading its body.

use std::ops::Range;

use super::globals::{Global, GlobalKind};
use crate::bitstream::{Cursor, Fields};
use crate::error::{Result, ensure};

const VERSION: u32 = 10;
const FUNCTION_WITH_PROFILE: u32 = 2;
const FUNCTION_WITH_FREQUENCIES: u32 = 19;
const VARIABLE: u32 = 3;
const VTABLE: u32 = 23;

/// The versions of the summary whose records are laid out as read here.
const VERSIONS: Range<u64> = 9..13;

#[derive(Clone, Copy, Default, PartialEq)]
enum Users {
    #[default]
    None,
    OneCaller(u32),
    Others,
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
    /// Reads a summary block, unless it has an unknown version.
    pub(super) fn read(mut cursor: Cursor, globals: &[Global]) -> Result<Option<Summary>> {
        let mut summary =
            Summary { entries: vec![Entry::default(); globals.len()], edges: Vec::new() };
        let mut record = Vec::new();
        while let Some(code) = cursor.next_record(&mut record)? {
            let mut fields = Fields::new(&record);
            match code {
                VERSION if !VERSIONS.contains(&fields.next()?) => return Ok(None),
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
                _ => {}
            }
        }
        for (index, global) in globals.iter().enumerate() {
            if !global.linkage.is_local() || global.is_used {
                summary.entries[index].users = Users::Others;
            }
            if let GlobalKind::Alias { target, .. } = global.kind {
                summary.entries[target].users = Users::Others;
            }
        }
        Ok(Some(summary))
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

    /// The one function that calls a local function whose address is taken nowhere.
    pub fn only_caller(&self, function: usize) -> Option<usize> {
        match self.entries[function].users {
            Users::OneCaller(caller) => Some(caller as usize),
            Users::None | Users::Others => None,
        }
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
            self.entries[target as usize].users = Users::Others;
        }
        let middle = self.edges.len() as u32;
        for &callee in callees {
            self.edges.push(callee as u32);
            let users = &mut self.entries[callee as usize].users;
            *users =
                if *users == Users::None { Users::OneCaller(global as u32) } else { Users::Others };
        }
        let entry = &mut self.entries[global as usize];
        entry.instructions = instructions as u32;
        entry.bounds = [start, middle, self.edges.len() as u32];
        Ok(())
    }
}
