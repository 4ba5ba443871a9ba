//! `.eh_frame` (Linux Standard Base, "Exception Frames").
//!
//! The section is a list of records: descriptions of one function each (FDEs), and the common
//! parts that they point back to (CIEs). A description lives if its function does, and then keeps
//! its landing-pad table and personality routine alive. Once that is known, each input section is
//! rewritten without its dead records, and is from then on a section like any other.

use crate::format::Format;
use crate::graph::LinkGraph;
use crate::input::{
    InputObject, InputSection, Relocations, SectionRef, State, SymbolPlace, SymbolRef, Target,
};
use crate::put::Put;
use crate::section_flags::SectionFlags;
use crate::{Error, Relocation, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// By object.
pub struct Frames(Vec<ObjectFrames>);

#[derive(Default)]
struct ObjectFrames {
    /// By section and offset, as are `relocations`.
    records: Vec<Record>,
    relocations: Vec<Relocation>,
    /// For each section of the object, the last record that describes it.
    last_record: Vec<Option<u32>>,
}

struct Record {
    section: u32,
    bytes: Range<usize>,
    relocations: Range<usize>,
    /// For a description, the record of its common part.
    common: Option<usize>,
    /// The section that it describes, and the previous record that describes the same.
    function: Option<u32>,
    previous: Option<u32>,
}

/// A live description and the function that it covers.
pub struct Description {
    section: SectionRef,
    offset: u64,
    symbol: u32,
    addend: i64,
}

impl Description {
    /// A symbol and an addend.
    pub fn function(&self) -> (SymbolRef, i64) {
        (SymbolRef { object: self.section.object, index: self.symbol }, self.addend)
    }

    /// The record's section, and its offset there.
    pub fn place(&self) -> (SectionRef, u64) {
        (self.section, self.offset)
    }
}

/// Where a description holds its function's address.
const FUNCTION_FIELD: usize = 8;

impl Frames {
    pub fn read(graph: &LinkGraph<'_, impl Format>) -> Result<Self> {
        let read = |object| ObjectFrames::read(object).map_err(|error| error.at(object));
        let objects: Vec<_> = graph.objects.par_iter().map(read).collect();
        objects.into_iter().collect::<Result<_>>().map(Self)
    }

    /// The relocations that `section`'s descriptions depend on.
    pub fn references(&self, section: SectionRef) -> impl Iterator<Item = &Relocation> {
        let frames = &self.0[section.object as usize];
        let record = |index: Option<u32>| Some(&frames.records[index? as usize]);
        let last = frames.last_record.get(section.index as usize).copied().flatten();
        std::iter::successors(record(last), move |known| record(known.previous)).flat_map(|own| {
            let common = own.common.map_or(&[][..], |at| frames.relocations(&frames.records[at]));
            frames.relocations(own)[1..].iter().chain(common)
        })
    }

    pub fn prune(self, graph: &mut LinkGraph<'_, impl Format>) -> Vec<Description> {
        let objects = graph.objects.par_iter_mut().zip(self.0).enumerate();
        let descriptions: Vec<_> = objects
            .flat_map_iter(|(index, (object, frames))| frames.prune(object, index as u32))
            .collect();
        if !descriptions.is_empty() {
            let last = descriptions.iter().map(|d| graph.section(d.section).pattern).next_back();
            let terminator = InputSection::with_bytes(NAME, SectionFlags::LOADED, 1, vec![0; 4]);
            graph.add_section_at(terminator, last.flatten());
        }
        descriptions
    }
}

pub const NAME: &[u8] = b".eh_frame";

impl ObjectFrames {
    fn read(object: &InputObject<'_>) -> Result<Self> {
        let mut frames = Self::default();
        for (section, index) in object.sections.iter().zip(0..).filter(|(s, _)| s.is_frames()) {
            frames.last_record.resize(object.sections.len(), None);
            frames.split(section, index).ok_or_else(|| Error::damaged("bad `.eh_frame`"))?;
        }
        for index in 0..frames.records.len() {
            let function = frames.function(&frames.records[index], object)?;
            let last = |section: u32| frames.last_record[section as usize].replace(index as u32);
            frames.records[index].previous = function.and_then(last);
            frames.records[index].function = function;
        }
        Ok(frames)
    }

    fn split(&mut self, section: &InputSection<'_>, index: u32) -> Option<()> {
        let word = |at: usize| Some(u32::from_le_bytes(*section.data.get(at..)?.first_chunk()?));
        let first_record = self.records.len();
        let mut next = self.relocations.len();
        self.relocations.extend(section.relocations.iter());
        self.relocations[next..].sort_by_key(|relocation| relocation.offset);
        let mut start = 0;
        while start < section.data.len() {
            let length = word(start)? as usize;
            let end = start + 4 + length;
            let inside = self.relocations[next..].iter().take_while(|r| r.offset < end as u64);
            let relocations = next..next + inside.count();
            next = relocations.end;
            if length != 0 {
                section.data.get(start + 8..end)?;
                let common = match word(start + 4)? as usize {
                    0 => None,
                    distance => {
                        let offset = (start + 4).checked_sub(distance)?;
                        let earlier = &self.records[first_record..];
                        let at = earlier.binary_search_by_key(&offset, |r| r.bytes.start).ok();
                        Some(first_record + at.filter(|&at| earlier[at].common.is_none())?)
                    }
                };
                let (section, bytes, function, previous) = (index, start..end, None, None);
                let record = Record { section, bytes, relocations, common, function, previous };
                self.records.push(record);
            }
            start = end;
        }
        Some(())
    }

    fn relocations(&self, record: &Record) -> &[Relocation] {
        &self.relocations[record.relocations.clone()]
    }

    /// The section that `record` describes, unless another object's definition has replaced it.
    fn function(&self, record: &Record, object: &InputObject<'_>) -> Result<Option<u32>> {
        let field = (record.bytes.start + FUNCTION_FIELD) as u64;
        let relocation = self.relocations(record).first().filter(|r| r.offset == field);
        // A partial link leaves descriptions of nothing behind.
        let (Some(_), Some(relocation)) = (record.common, relocation) else { return Ok(None) };
        match object.symbols.get(relocation.symbol as usize).map(|s| (s.place, s.target)) {
            Some((SymbolPlace::Section(section), Target::Itself)) => Ok(Some(section)),
            None | Some((SymbolPlace::Undefined, _)) => {
                Err(Error::damaged("`.eh_frame` describes a function that the object lacks"))
            }
            _ => Ok(None),
        }
    }

    fn prune(&self, object: &mut InputObject<'_>, object_index: u32) -> Vec<Description> {
        let mut descriptions = Vec::new();
        let mut pruned = FxHashMap::default();
        for records in self.records.chunk_by(|a, b| a.section == b.section) {
            let section = SectionRef { object: object_index, index: records[0].section };
            let contents = self.live_records(records, object, section, &mut descriptions);
            pruned.insert(section.index, contents);
        }
        if self.last_record.is_empty() {
            return descriptions;
        }
        for (section, index) in object.sections.iter_mut().zip(0..).filter(|(s, _)| s.is_frames()) {
            let Pruned { bytes, relocations } = pruned.remove(&index).unwrap_or_default();
            // Padding between two sections would read as the end of the list.
            let live = InputSection::with_bytes(NAME, SectionFlags::LOADED, 1, bytes);
            *section = InputSection { pattern: section.pattern, ..live };
            section.relocations = Relocations::Decoded(relocations.into());
        }
        descriptions
    }

    fn live_records(
        &self,
        records: &[Record],
        object: &InputObject<'_>,
        section: SectionRef,
        descriptions: &mut Vec<Description>,
    ) -> Pruned {
        let data = &object.sections[section.index as usize].data;
        let mut pruned = Pruned::default();
        let mut commons = FxHashMap::default();
        for record in records {
            let (Some(common), Some(function)) = (record.common, record.function) else { continue };
            if object.sections[function as usize].state != State::Live {
                continue;
            }
            let common_offset = *commons.entry(common).or_insert_with(|| {
                let common = &self.records[common];
                pruned.append(data, common, self.relocations(common))
            });
            let offset = pruned.append(data, record, self.relocations(record));
            (&mut pruned.bytes[offset + 4..]).u32((offset + 4 - common_offset) as u32);
            let Relocation { symbol, addend, .. } = self.relocations(record)[0];
            descriptions.push(Description { section, offset: offset as u64, symbol, addend });
        }
        pruned
    }
}

#[derive(Default)]
struct Pruned {
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
}

impl Pruned {
    fn append(&mut self, data: &[u8], record: &Record, relocations: &[Relocation]) -> usize {
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(&data[record.bytes.clone()]);
        let moved = |old: u64| old - record.bytes.start as u64 + offset as u64;
        let relocations = relocations.iter().map(|r| Relocation { offset: moved(r.offset), ..*r });
        self.relocations.extend(relocations);
        offset
    }
}
