//! A crate that is both bitcode of the program and machine code in one of brine's static libraries.
//!
//! The library has each `#[no_mangle]` definition in a COMDAT group named `SYMBOL.CRATE`. That
//! definition gives way to the bitcode of the same crate, and still clashes with any other.

use super::Resolver;
use crate::InputFile;
use crate::input::{InputObject, State, SymbolPlace};
use rustc_hash::FxHashSet;

/// Whether a symbol of `object` was compiled from the crate that `bitcode` is a member of.
pub fn is_copy(object: &InputObject<'_>, symbol: u32, bitcode: &InputFile<'_>) -> bool {
    let (SymbolPlace::Section(section), Some(member)) =
        (object.symbols[symbol as usize].place, bitcode.member.as_deref())
    else {
        return false;
    };
    let ending = format!(".{}", member.split(['-', '.']).next().unwrap_or_default());
    let group = object.comdats.iter().find(|group| group.sections.contains(&section));
    group.is_some_and(|group| group.signature.ends_with(ending.as_bytes()))
}

impl Resolver<'_> {
    /// Data may take effect by its section alone, as a constructor does. Code is left to garbage
    /// collection.
    pub(super) fn drop_displaced(&mut self) {
        let mut changed = FxHashSet::default();
        for claim in &self.displaced {
            let object = &mut self.objects[claim.file as usize];
            if let SymbolPlace::Section(index) = object.symbols[claim.symbol as usize].place
                && !object.sections[index as usize].flags.is_code()
            {
                object.sections[index as usize].state = State::Discarded;
                changed.insert(claim.file);
            }
        }
        changed.into_iter().for_each(|file| self.objects[file as usize].forget_discarded());
    }
}
