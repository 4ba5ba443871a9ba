//! Enters each input's definitions, references and offers in the table of globals.

use super::table::{Claim, Strength};
use super::{Origin, Resolver, Unit};
use crate::error::demangle;
use crate::hashed::Hashed;
use crate::input::archive::{Archive, Index};
use crate::input::shared::{SharedLibrary, SharedRef};
use crate::input::{InputObject, Rank, State, SymbolPlace, Target};
use crate::{Binding, BitcodeSymbol, Error, InputFile, Result, Visibility};

impl<'a> Resolver<'a> {
    /// Records a reference, and returns the global that it means.
    pub(super) fn refer(&mut self, name: Hashed<'a>, weak: bool, visibility: Visibility) -> u32 {
        let id = self.globals.intern_hashed(name);
        let id = self.globals[id].redirect.unwrap_or(id);
        self.globals[id].restrict(visibility);
        self.globals[id].is_referred_to = true;
        if !weak {
            self.want(id);
        }
        id
    }

    fn want(&mut self, id: u32) {
        if !std::mem::replace(&mut self.globals[id].wanted, true) {
            self.pending.push(id);
        }
    }

    /// The entry point's name, and whether the link fails without it.
    pub(super) fn entry_name(&self) -> Option<(&'a str, bool)> {
        // Firmware may start from a vector table, and never name its entry.
        let usual = (!self.options.is_shared()).then_some(("_start", !self.script.has_sections));
        self.options.entry.as_deref().or(self.script.entry).map(|name| (name, true)).or(usual)
    }

    /// Names that the options and the scripts make roots of the link.
    pub(super) fn root_names(&self) -> Vec<&'a str> {
        let options = self.options;
        let listed = options.undefined.iter().chain(&options.required).map(String::as_str);
        let loader = [options.init_symbol(), options.fini_symbol()];
        let mut names: Vec<_> = listed.chain(self.entry_name().map(|entry| entry.0)).collect();
        names.extend(loader.iter().chain(&self.script.roots));
        names
    }

    pub(super) fn enter_root(&mut self, name: &'a str) {
        let id = self.refer(Hashed::new(name.as_bytes()), false, Visibility::Default);
        self.globals[id].used_natively = true;
    }

    pub(super) fn enter_options(&mut self) {
        let options = self.options;
        self.root_names().into_iter().for_each(|name| self.enter_root(name));
        self.enter_assignments();
        for wrap in &options.wrapped {
            let [plain, wrapper, real] = [&wrap.plain, &wrap.wrapper, &wrap.real]
                .map(|name| self.globals.intern(name.as_bytes()));
            self.globals[plain].redirect = Some(wrapper);
            self.globals[real].redirect = Some(plain);
            // The compiler cannot see that these are reached under other names.
            self.globals[plain].used_natively = true;
            self.globals[wrapper].used_natively = true;
        }
    }

    pub(super) fn enter_archive(&mut self, archive: Archive<'a>, index: &Index<'a>, input: u32) {
        for &(name, member) in index {
            let id = self.globals.intern_hashed(name);
            self.globals[id].member.get_or_insert(Rank { input, member });
        }
        self.archives.insert(input, archive);
    }

    pub(super) fn enter_library(&mut self, new: SharedLibrary<'a>) {
        if let Some(known) = self.libraries.iter_mut().find(|known| known.soname == new.soname) {
            known.as_needed &= new.as_needed;
            return;
        }
        let library = self.libraries.len() as u32;
        for (symbol, index) in new.definitions.iter().zip(0..).filter(|(s, _)| s.is_default) {
            let id = self.globals.intern(symbol.name);
            self.globals[id].shared.get_or_insert(SharedRef { library, index });
            self.globals[id].known_to_libraries = true;
        }
        for reference in &new.references {
            let id = self.globals.intern(reference.name);
            self.globals[id].known_to_libraries = true;
            if reference.is_open {
                self.want(id);
            }
        }
        self.libraries.push(new);
    }

    pub(super) fn enter<T>(&mut self, unit: Unit<'a, T>, all_kept: &mut Vec<T>) -> Result<()> {
        match unit {
            Unit::Native(object) => self.enter_object(object, Origin::Input),
            Unit::Bitcode { file, rank, kept, symbols } => {
                all_kept.push(kept);
                self.enter_bitcode(file, rank, &symbols)
            }
        }
    }

    fn enter_bitcode(
        &mut self,
        file: InputFile<'a>,
        rank: Rank,
        symbols: &[BitcodeSymbol<'a>],
    ) -> Result<()> {
        let index = self.bitcode.len() as u32;
        let unexported = self.exports.excludes(&file);
        self.bitcode.push((file, rank));
        for symbol in symbols {
            if !symbol.defined {
                self.refer(Hashed::new(symbol.name.as_bytes()), symbol.weak, symbol.visibility);
                continue;
            }
            let id = self.globals.intern(symbol.name.as_bytes());
            let global = &mut self.globals[id];
            global.restrict(if unexported { Visibility::Hidden } else { symbol.visibility });
            let strength = if symbol.weak { Strength::Weak } else { Strength::Strong };
            let claim = Claim { file: index, symbol: 0, strength, rank };
            let rival = match (global.bitcode, global.native) {
                (Some(old), _) if claim.clashes(old) => Some(&self.bitcode[old.file as usize].0),
                (_, Some(old)) if claim.clashes(old) => Some(&self.objects[old.file as usize].file),
                _ => None,
            };
            if let Some(rival) = rival.filter(|_| !self.options.allow_duplicates) {
                return Err(duplicate(global.name, rival, &self.bitcode[index as usize].0));
            }
            if global.bitcode.is_none_or(|old| claim.beats(old)) {
                global.bitcode = Some(claim);
            }
        }
        Ok(())
    }

    pub fn enter_object(&mut self, mut object: InputObject<'a>, origin: Origin) -> Result<()> {
        let repeated = object.comdats.iter().filter(|group| !self.comdats.insert(group.signature));
        let discarded: Vec<_> = repeated.flat_map(|group| &group.sections).copied().collect();
        for &section in &discarded {
            object.sections[section as usize].state = State::Discarded;
        }
        if !discarded.is_empty() {
            object.forget_discarded();
        }
        // rustc's `symbols.o` names symbols only to pull in members: it has no relocations.
        let can_use = object.sections.iter().any(|section| !section.relocations.is_empty());
        let unexported = self.exports.excludes(&object.file);
        let file = self.objects.len() as u32;
        for (symbol, index) in object.symbols.iter_mut().zip(0..) {
            if symbol.binding == Binding::Local {
                continue;
            }
            let weak = symbol.binding == Binding::Weak;
            let strength = match symbol.place {
                SymbolPlace::Undefined | SymbolPlace::Discarded => None,
                SymbolPlace::Common => Some(Strength::Common(symbol.size)),
                _ => Some(if weak { Strength::Weak } else { Strength::Strong }),
            };
            let name = Hashed { hash: symbol.hash, bytes: symbol.name };
            let id = match symbol.place {
                SymbolPlace::Undefined => self.refer(name, weak, symbol.visibility),
                _ => self.globals.intern_hashed(name),
            };
            symbol.target = Target::Global(id);
            let global = &mut self.globals[id];
            global.in_objects = true;
            global.used_natively |= can_use;
            let Some(strength) = strength else { continue };

            global.restrict(if unexported { Visibility::Hidden } else { symbol.visibility });
            if symbol.place == SymbolPlace::Common {
                global.common_align = global.common_align.max(symbol.value);
            }
            let mut claim = Claim { file, symbol: index, strength, rank: object.rank };
            let rival = match (global.native, global.bitcode) {
                (Some(old), _) if claim.clashes(old) => {
                    Some(self.objects.get(old.file as usize).map_or(&object.file, |o| &o.file))
                }
                (_, Some(old)) if origin == Origin::Compiled => {
                    claim.rank = old.rank;
                    None
                }
                (_, Some(old)) if claim.clashes(old) => Some(&self.bitcode[old.file as usize].0),
                _ => None,
            };
            if let Some(rival) = rival.filter(|_| !self.options.allow_duplicates) {
                return Err(duplicate(global.name, rival, &object.file));
            }
            if global.native.is_none_or(|old| claim.beats(old)) {
                global.native = Some(claim);
            }
        }
        self.objects.push(object);
        Ok(())
    }
}

fn duplicate(name: &[u8], first: &InputFile<'_>, second: &InputFile<'_>) -> Error {
    Error::new(format!("`{}` is defined twice: in {first} and in {second}", demangle(name))).help(
        "rename or remove one definition; `cargo tree --duplicates` shows crates that are linked \
         in two versions",
    )
}
