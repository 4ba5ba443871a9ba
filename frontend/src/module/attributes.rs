//! Attributes of functions, calls, parameters and results.
//!
//! [`table`] says what becomes of each. One that is refused is remembered, and stops the reading of
//! the first function that uses it.

pub(super) mod table;

use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

use brine_middle::ir::Features;
use brine_platform::Cpu;
use rustc_hash::FxHashMap;

use super::types::{TypeId, Types};
use crate::bitstream::{Cursor, Fields, signed};
use crate::error::{Result, damaged, ensure};

/// An attribute without a value, numbered as in bitcode.
#[derive(Clone, Copy)]
pub enum Flag {
    AlwaysInline = 2,
    InlineHint = 4,
    MinSize = 6,

    NoAlias = 9,
    NoBuiltin = 10,

    /// LLVM 20's form of `captures(none)`.
    NoCapture = 11,
    NoInline = 14,
    NoRedZone = 16,
    NoReturn = 17,
    NoUnwind = 18,
    OptimizeForSize = 19,
    ReadNone = 20,
    ReadOnly = 21,

    ReturnsTwice = 23,
    SignExtend = 24,
    StructReturn = 29,

    UnwindTable = 33,
    ZeroExtend = 34,
    Cold = 36,
    OptimizeNone = 37,
    NonNull = 39,

    WillReturn = 61,
    NoFree = 62,
    NoSync = 63,
    NoUndef = 68,
    Writable = 89,
    NoFreeObject = 110,
}

/// Whether some kind of memory may be read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
}

/// The `memory(..)` attribute.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAttribute {
    pub arguments: Access,
    pub inaccessible: Access,
    pub other: Access,
}

/// The attributes of one parameter, of the result, or of the function as a whole.
#[derive(Clone, Debug, Default)]
pub struct AttributeSet {
    flags: u128,
    pub align: Option<u32>,
    pub dereferenceable: u64,
    pub by_value: Option<TypeId>,
    /// The half-open, wrapping range of an integer of at most 64 bits.
    pub range: Option<(u64, u64)>,
    pub memory: Option<MemoryAttribute>,
    /// The bits of `captures(..)`: four for the result, and above them four for everything else.
    pub captures: Option<u8>,
    pub strings: Vec<(String, String)>,
    /// Describes the first attribute that brine refuses.
    pub refusal: Option<String>,
    /// What the target makes of the strings, once it has been asked.
    pub features: OnceLock<std::result::Result<Features, String>>,
}

impl AttributeSet {
    pub fn has(&self, flag: Flag) -> bool {
        self.flags >> flag as u32 & 1 != 0
    }

    pub fn string(&self, key: &str) -> Option<&str> {
        self.strings.iter().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
    }

    pub fn cpu(&self) -> Cpu<'_> {
        let text = |key| self.string(key).unwrap_or_default();
        Cpu { name: text("target-cpu"), features: text("target-features") }
    }

    fn read(mut fields: Fields, types: &Types) -> Result<AttributeSet> {
        let mut set = AttributeSet::default();
        while let Some(form) = fields.optional() {
            if let 3 | 4 = form {
                let key = fields.c_string()?;
                let value = if form == 4 { fields.c_string()? } else { String::new() };
                set.refusal = set.refusal.or_else(|| table::refusal_of_string(&key));
                set.strings.push((key, value));
                continue;
            }
            let key = fields.next()?;
            set.flags |= if key < 128 { 1 << key } else { 0 };
            set.refusal = set.refusal.or_else(|| table::refusal_of_kind(key));
            match form {
                0 | 5 => {}
                1 => set.add_number(key, fields.next()?)?,
                6 => {
                    let ty = types.id(fields.next()?)?;
                    set.by_value = if key == 3 { Some(ty) } else { set.by_value };
                }
                7 => {
                    let bits = fields.next()?;
                    let range = read_range(&mut fields, bits)?;
                    set.range = if key == 92 { range } else { set.range };
                }
                8 => {
                    let (count, bits) = (fields.next()?, fields.next()?);
                    for _ in 0..count {
                        read_range(&mut fields, bits)?;
                    }
                }
                _ => return Err(damaged!("an attribute has the unknown form {form}")),
            }
        }
        Ok(set)
    }

    fn add_number(&mut self, key: u64, value: u64) -> Result<()> {
        match key {
            1 => {
                ensure!(value.is_power_of_two() && value <= 1 << 31, "an alignment is wrong");
                self.align = Some(value as u32);
            }
            41 => self.dereferenceable = value,
            86 => {
                // Two bits to a kind of memory. The kinds after the first two differ by version.
                let access = |bits: u32| Access {
                    reads: bits & 0x5555_5555 != 0,
                    writes: bits & 0xaaaa_aaaa != 0,
                };
                let bits = value as u32;
                self.memory = Some(MemoryAttribute {
                    arguments: access(bits & 3),
                    inaccessible: access(bits >> 2 & 3),
                    other: access(bits >> 4),
                });
            }
            102 => self.captures = u8::try_from(value).ok(),
            _ => {}
        }
        Ok(())
    }
}

/// Reads the bounds of a range, and returns them if they fit a word.
pub fn read_range(fields: &mut Fields, bits: u64) -> Result<Option<(u64, u64)>> {
    if bits > 64 {
        let words = fields.next()?;
        fields.take((words >> 32) + (words & 0xffff_ffff))?;
        return Ok(None);
    }
    Ok(Some((signed(fields.next()?) as u64, signed(fields.next()?) as u64)))
}

/// The attributes of a function or a call. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AttributeListId(u32);

/// The module's attributes.
pub struct Attributes {
    /// The first is empty.
    sets: Vec<AttributeSet>,
    /// Indices into `sets`: the function's, the result's, then each parameter's.
    lists: Vec<Box<[u32]>>,
}

impl Attributes {
    /// Reads the PARAMATTR_GROUP and PARAMATTR blocks.
    pub fn read(groups: Option<Cursor>, lists: Option<Cursor>, types: &Types) -> Result<Self> {
        const MAX_PARAMETERS: u32 = 1 << 16;
        let mut all =
            Attributes { sets: vec![AttributeSet::default()], lists: vec![Box::default()] };
        let (Some(mut groups), Some(mut lists)) = (groups, lists) else { return Ok(all) };
        let mut record = Vec::new();
        let mut places = FxHashMap::default();
        while groups.next_record(&mut record)?.is_some() {
            let mut fields = Fields::new(&record);
            let (group, place) = (fields.next()?, (fields.next()? as u32).wrapping_add(1));
            ensure!(place <= MAX_PARAMETERS, "an attribute belongs to no parameter");
            places.insert(group, (place as usize, all.sets.len() as u32));
            all.sets.push(AttributeSet::read(fields, types)?);
        }
        let mut list = Vec::new();
        // Lists are dense, so a wrong place could make many of them long.
        let mut room = 16 * MAX_PARAMETERS as usize;
        while lists.next_record(&mut record)?.is_some() {
            list.clear();
            for group in &record {
                let &(place, set) =
                    places.get(group).ok_or_else(|| damaged!("an attribute group is missing"))?;
                list.resize(list.len().max(place + 1), 0);
                list[place] = set;
            }
            room += 256;
            room = room
                .checked_sub(list.len())
                .ok_or_else(|| damaged!("attribute lists are too sparse"))?;
            all.lists.push(list.as_slice().into());
        }
        Ok(all)
    }

    /// See [`ParsedModule::cpu`](super::ParsedModule::cpu).
    pub fn least_cpu(&self) -> Option<Cpu<'_>> {
        let stated = self.sets.iter().map(AttributeSet::cpu).filter(|cpu| !cpu.name.is_empty());
        stated.min_by_key(|cpu| cpu.features.len())
    }

    pub fn id(&self, field: u64) -> Result<AttributeListId> {
        ensure!(field < self.lists.len() as u64, "attribute list {field} is not defined");
        Ok(AttributeListId(field as u32))
    }

    pub fn function(&self, list: AttributeListId) -> &AttributeSet {
        self.at(list, 0)
    }

    pub fn result(&self, list: AttributeListId) -> &AttributeSet {
        self.at(list, 1)
    }

    pub fn parameter(&self, list: AttributeListId, index: usize) -> &AttributeSet {
        self.at(list, index + 2)
    }

    fn at(&self, list: AttributeListId, place: usize) -> &AttributeSet {
        &self.sets[self.lists[list.0 as usize].get(place).map_or(0, |&set| set as usize)]
    }
}
