//! Finds what the keys of debug information stand for, in the catalogs of the modules.

use super::body::Bodies;
use super::program::Program;
use brine_middle::SymbolId;
use brine_middle::debug::{Catalog, Descriptions, Key, Record, SourceFunction};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::OnceLock;

/// The descriptions of the definitions that have been read.
#[derive(Default)]
pub struct Sources {
    /// A unit whose catalog has each function.
    units: FxHashMap<Key, u32>,
    /// For a definition that others have been merged into, those with other descriptions.
    twins: FxHashMap<Key, Vec<Key>>,
    statics: FxHashMap<SymbolId, Key>,
}

impl Sources {
    /// `representative` says what each symbol is about to be replaced by.
    pub fn new(
        program: &Program,
        bodies: &Bodies,
        representative: impl Fn(SymbolId) -> SymbolId,
    ) -> Self {
        let mut sources = Sources::default();
        let description = |symbol: SymbolId| bodies[symbol.index()].as_ref()?.description;
        for (body, symbol) in bodies.iter().zip((0..).map(SymbolId)) {
            let Some((body, key)) = body.as_ref().zip(description(symbol)) else { continue };
            match body.as_function() {
                Some(_) => _ = sources.units.insert(key, program.home(symbol).unit),
                None => _ = sources.statics.insert(symbol, key),
            }
            if let Some(kept) = description(representative(symbol)).filter(|&kept| kept != key) {
                sources.twins.entry(kept).or_default().push(key);
            }
        }
        sources.statics.retain(|_, key| !sources.twins.contains_key(key));
        sources
    }

    pub fn twins(&self, function: Key) -> &[Key] {
        self.twins.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn of_static(&self, symbol: SymbolId) -> Option<Key> {
        self.statics.get(&symbol).copied()
    }
}

/// The catalogs of a program's units, each indexed when it is first needed.
pub struct Catalogs<'p, 'a> {
    program: &'p Program<'a>,
    indexed: Vec<OnceLock<Option<Catalog<'p>>>>,
}

impl<'p, 'a> Catalogs<'p, 'a> {
    pub fn new(program: &'p Program<'a>) -> Self {
        Self { program, indexed: program.units.iter().map(|_| OnceLock::new()).collect() }
    }

    /// Starts with the unit of a symbol that has been read.
    pub fn consult(&self, symbol: SymbolId) -> Consultation<'_, 'p, 'a> {
        let (program, units) = (self.program, vec![self.program.home(symbol).unit]);
        Consultation { program, catalogs: self, units: units.into(), functions: RefCell::default() }
    }
}

/// Looks keys up, and notes what it has needed for that.
pub struct Consultation<'c, 'p, 'a> {
    program: &'p Program<'a>,
    catalogs: &'c Catalogs<'p, 'a>,
    /// A function's types and files are in the catalog in which it was found.
    pub units: RefCell<Vec<u32>>,
    pub functions: RefCell<Vec<Key>>,
}

impl<'p> Consultation<'_, 'p, '_> {
    fn look_in(&self, unit: u32, key: Key) -> Option<Record<'p>> {
        let index = || Some(self.program.units[unit as usize].readings.get()?.catalog());
        self.catalogs.indexed[unit as usize].get_or_init(index).as_ref()?.record(key)
    }

    fn unmerged(&self, key: Key) -> Option<SourceFunction<'p>> {
        let own = self.units.borrow()[0];
        let record = self.look_in(own, key).or_else(|| {
            let (unit, mut units) =
                (*self.program.sources.units.get(&key)?, self.units.borrow_mut());
            if !units.contains(&unit) {
                units.push(unit);
            }
            self.look_in(unit, key)
        });
        let Record::Function(function) = record? else { return None };
        Some(function)
    }
}

impl<'p> Descriptions<'p> for Consultation<'_, 'p, '_> {
    fn record(&self, key: Key) -> Option<Record<'p>> {
        self.units.borrow().iter().find_map(|&unit| self.look_in(unit, key))
    }

    fn function(&self, key: Key) -> Option<SourceFunction<'p>> {
        self.functions.borrow_mut().push(key);
        let mut function = self.unmerged(key)?;
        for &twin in self.program.sources.twins(key) {
            function.keep_shared(&self.unmerged(twin).unwrap_or_default());
        }
        Some(function)
    }
}
