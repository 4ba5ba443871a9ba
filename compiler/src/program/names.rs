//! The symbol of each name that is not local. The linker has numbered nearly all such names, so a
//! module's globals are entered and found without hashing them again.

use super::GlobalId;
use brine_linker::{NameId, Names};
use brine_middle::SymbolId;
use rustc_hash::FxHashMap;

/// A symbol, with its winning definition if that is in the bitcode.
pub type Meaning = (SymbolId, Option<GlobalId>);

pub struct NameTable<'a> {
    numbers: Names<'a>,
    numbered: Vec<Option<Meaning>>,
    others: FxHashMap<&'a str, Option<Meaning>>,
}

/// In each method, `number` is the name's if the caller has that at hand.
impl<'a> NameTable<'a> {
    pub fn new(numbers: Names<'a>) -> Self {
        Self { numbered: vec![None; numbers.count()], numbers, others: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, name: &str, number: Option<NameId>) -> Option<Meaning> {
        match number.or_else(|| self.numbers.find(name)) {
            Some(number) => self.numbered[number.index()],
            None => *self.others.get(name)?,
        }
    }

    #[inline]
    pub fn entry(&mut self, name: &'a str, number: Option<NameId>) -> &mut Option<Meaning> {
        match number.or_else(|| self.numbers.find(name)) {
            Some(number) => &mut self.numbered[number.index()],
            None => self.others.entry(name).or_default(),
        }
    }
}
