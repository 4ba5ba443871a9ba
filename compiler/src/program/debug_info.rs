//! Finds the debug record that a key names, in the catalogs of the modules.

use super::{Bodies, Program};
use crate::cache::BodyCache;
use brine_middle::SymbolId;
use brine_middle::debug::{Catalog, Descriptions, Key, Record, SourceFunction};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::OnceLock;

/// Where to find the description of each definition that has been read.
#[derive(Default)]
pub struct DebugIndex {
    /// A unit whose catalog has each function.
    units: FxHashMap<Key, u32>,
    /// For a definition that others have been merged into, those with other descriptions.
    merged: FxHashMap<Key, Vec<Key>>,
    statics: FxHashMap<SymbolId, Key>,
}

impl DebugIndex {
    /// `representative` says what each symbol is about to be replaced by.
    pub fn new(
        program: &Program,
        bodies: &Bodies,
        representative: impl Fn(SymbolId) -> SymbolId,
    ) -> Self {
        let mut index = DebugIndex::default();
        let description = |symbol: SymbolId| bodies[symbol.index()].as_ref()?.description;
        for (body, symbol) in bodies.iter().zip((0..).map(SymbolId)) {
            let Some((body, key)) = body.as_ref().zip(description(symbol)) else { continue };
            match body.as_function() {
                Some(_) => _ = index.units.insert(key, program.defined_at(symbol).unit),
                None => _ = index.statics.insert(symbol, key),
            }
            if let Some(kept) = description(representative(symbol)).filter(|&kept| kept != key) {
                index.merged.entry(kept).or_default().push(key);
            }
        }
        index.statics.retain(|_, key| !index.merged.contains_key(key));
        index
    }

    pub fn merged_into(&self, function: Key) -> &[Key] {
        self.merged.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn of_static(&self, symbol: SymbolId) -> Option<Key> {
        self.statics.get(&symbol).copied()
    }
}

/// The catalogs of a program's units, each indexed when it is first needed.
pub struct Catalogs<'p, 'a> {
    program: &'p Program<'a>,
    pub index: &'p DebugIndex,
    body_cache: &'p BodyCache<'a>,
    opened: Vec<OnceLock<Option<Catalog<'p>>>>,
}

impl<'p, 'a> Catalogs<'p, 'a> {
    pub fn new(
        program: &'p Program<'a>,
        index: &'p DebugIndex,
        body_cache: &'p BodyCache<'a>,
    ) -> Self {
        Self {
            program,
            index,
            body_cache,
            opened: body_cache.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// A look-up that starts in the unit of a symbol that has been read.
    pub fn lookup_from(&self, symbol: SymbolId) -> Lookup<'_, 'p, 'a> {
        let units = vec![self.program.defined_at(symbol).unit];
        Lookup { catalogs: self, units: units.into(), functions: RefCell::default() }
    }
}

/// Looks keys up, and records the units and functions that it has needed, for the cache.
pub struct Lookup<'c, 'p, 'a> {
    catalogs: &'c Catalogs<'p, 'a>,
    /// A function's types and files are in the catalog in which it was found.
    pub units: RefCell<Vec<u32>>,
    pub functions: RefCell<Vec<Key>>,
}

impl<'p> Lookup<'_, 'p, '_> {
    fn look_in(&self, unit: u32, key: Key) -> Option<Record<'p>> {
        let open = || Some(self.catalogs.body_cache[unit as usize].get()?.catalog());
        self.catalogs.opened[unit as usize].get_or_init(open).as_ref()?.record(key)
    }

    fn unmerged(&self, key: Key) -> Option<SourceFunction<'p>> {
        let own = self.units.borrow()[0];
        let record = self.look_in(own, key).or_else(|| {
            let (unit, mut units) =
                (*self.catalogs.index.units.get(&key)?, self.units.borrow_mut());
            if !units.contains(&unit) {
                units.push(unit);
            }
            self.look_in(unit, key)
        });
        let Record::Function(function) = record? else { return None };
        Some(function)
    }
}

impl<'d, 'p: 'd> Descriptions<'d> for Lookup<'_, 'p, '_> {
    fn record(&self, key: Key) -> Option<Record<'d>> {
        self.units.borrow().iter().find_map(|&unit| self.look_in(unit, key))
    }

    fn function(&self, key: Key) -> Option<SourceFunction<'d>> {
        self.functions.borrow_mut().push(key);
        let mut function = self.unmerged(key)?;
        for &merged in self.catalogs.index.merged_into(key) {
            function.keep_shared(&self.unmerged(merged).unwrap_or_default());
        }
        Some(function)
    }
}
