//! Enters each input's definitions, references and offers in the table of globals.

use super::copies::is_copy;
use super::table::{Claim, Strength};
use super::{Listed, NameId, Origin, Resolver, Unit, duplicate};
use crate::input::shared::{SharedLibrary, SharedRef, SharedReference};
use crate::input::{InputObject, Rank, State, SymbolPlace, Target};
use crate::{Binding, InputFile, Result, Visibility};

impl<'a> Resolver<'a> {
    /// Records a reference.
    fn refer(&mut self, id: u32, is_weak: bool, visibility: Visibility) {
        let global = &mut self.globals[id];
        if visibility != Visibility::Default && global.import().is_some() && !self.prefers_archives
        {
            // The library's definition has displaced the offer, though it cannot serve now.
            global.member = None;
        }
        global.restrict(visibility);
        if is_weak {
            // A shared library's earlier reference no longer counts.
            global.is_awaited &= global.is_referred_to;
        } else {
            self.want(id);
        }
        self.globals[id].is_referred_to = true;
    }

    pub(super) fn want(&mut self, id: u32) {
        let global = &mut self.globals[id];
        let is_settled = self.prefers_archives && global.wanted && global.shared.is_some();
        (global.wanted, global.is_awaited) = (true, true);
        if global.member.is_some() && !is_settled {
            self.pending.push(id);
        }
    }

    /// The entry point's name, and whether the link fails without it.
    pub(super) fn entry_name(&self) -> Option<(&'a str, bool)> {
        // Firmware may start from a vector table, and never name its entry.
        let usual = (self.format.conventions().usual_entry, !self.script.has_sections);
        let usual = Some(usual).filter(|_| !self.options.is_shared());
        self.options
            .symbols
            .entry
            .as_deref()
            .or(self.script.entry)
            .map(|name| (name, true))
            .or(usual)
    }

    /// Names that the options and the scripts want before any input is read.
    fn early_roots(&self) -> Vec<&'a str> {
        let listed = self.options.symbols.undefined.iter().chain(&self.options.symbols.required);
        listed.map(String::as_str).chain(self.script.roots.iter().copied()).collect()
    }

    /// The functions that the loader calls first and last, if they are defined.
    fn init_and_fini(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let symbols = &self.options.symbols;
        symbols.init.iter().chain(&symbols.fini).map(String::as_str)
    }

    /// Names that the options and the scripts make roots of the link.
    pub(super) fn root_names(&self) -> Vec<&'a str> {
        let mut names = self.early_roots();
        names.extend(self.entry_name().map(|entry| entry.0));
        names.extend(self.init_and_fini());
        names
    }

    pub(super) fn enter_root(&mut self, name: &'a str) {
        let id = self.globals.intern(name.as_bytes());
        self.refer(id, false, Visibility::Default);
        self.globals[id].used_natively = true;
    }

    pub(super) fn enter_early_roots(&mut self) {
        self.early_roots().into_iter().for_each(|name| self.enter_root(name));
        for name in self.init_and_fini() {
            let id = self.globals.intern(name.as_bytes());
            self.globals[id].used_natively = true;
        }
    }

    /// Records that an archive's member defines a global, and says whether that is awaited.
    pub(super) fn offer(&mut self, id: u32, member: Rank) -> bool {
        self.globals[id].offers = self.globals[id].offers.saturating_add(1);
        let global = &mut self.globals[id];
        if global.member.is_some() || global.is_defined() || global.import().is_some() {
            return false;
        }
        global.member = Some(member);
        global.is_awaited
    }

    /// Says whether the library is new. Its definitions are entered next, and then it is added.
    pub(super) fn is_new_library(&mut self, new: &SharedLibrary<'a>) -> bool {
        let known = self.libraries.iter_mut().find(|known| known.soname == new.soname);
        known.map(|known| known.as_needed &= new.as_needed).is_none()
    }

    pub(super) fn enter_library_reference(&mut self, reference: &SharedReference<'a>) {
        // One with a version is meant for another library, which then makes the name known.
        if reference.version.is_some() {
            return;
        }
        let id = self.globals.intern(reference.name);
        let global = &mut self.globals[id];
        global.is_awaited |= reference.is_open() && !global.is_known();
        (global.known_to_libraries, global.used_by_libraries) = (true, true);
        if reference.is_open() {
            self.pending.push(id);
        }
    }

    /// `ids` are the globals of its definitions.
    pub(super) fn enter_library(&mut self, new: SharedLibrary<'a>, ids: &[u32]) {
        let library = self.libraries.len() as u32;
        for ((symbol, &id), index) in new.definitions.iter().zip(ids).zip(0..) {
            if symbol.is_default {
                self.globals[id].shared.get_or_insert(SharedRef { library, index });
                self.globals[id].known_to_libraries = true;
            }
        }
        self.libraries.push(new);
    }

    /// Enters a unit whose names are interned. What it wants from archives is left pending.
    pub(super) fn enter<T>(&mut self, unit: Unit<'a, T>, all_kept: &mut Vec<T>) -> Result<()> {
        let earlier = self.pending.len();
        match unit {
            Unit::Native(object) => self.enter_object(object, Origin::Input)?,
            Unit::Bitcode { file, rank, kept, symbols } => {
                all_kept.push(kept);
                self.enter_bitcode(file, rank, &symbols)?;
            }
        }
        self.pending[earlier..].reverse();
        Ok(())
    }

    /// How many objects of either form have been entered.
    fn loaded(&self) -> u32 {
        (self.objects.len() + self.bitcode.len()) as u32
    }

    fn enter_bitcode(
        &mut self,
        file: InputFile<'a>,
        rank: Rank,
        symbols: &[Listed<'a>],
    ) -> Result<()> {
        let (index, order) = (self.bitcode.len() as u32, self.loaded());
        let is_excluded = self.exports.excludes(&file);
        self.first_bitcode.get_or_insert(order);
        self.bitcode.push((file, rank));
        let numbers = symbols.iter().map(|it| it.id.filter(|_| !it.has_version).map(NameId));
        self.bitcode_names.push(numbers.collect());
        for &Listed { symbol, has_version, id, .. } in symbols {
            let id = id.expect("the names are interned");
            if has_version {
                self.note_version(id, symbol.name.as_bytes());
            }
            if !symbol.defined {
                self.refer(id, symbol.weak, symbol.visibility);
                continue;
            }
            let global = &mut self.globals[id];
            global.restrict(symbol.visibility);
            let strength = if symbol.weak { Strength::Weak } else { Strength::Strong };
            let claim = Claim { file: index, symbol: 0, strength, order, is_excluded };
            if let Some(old) = global.native.as_mut().filter(|old| claim.clashes(**old))
                && is_copy(
                    &self.objects[old.file as usize],
                    old.symbol,
                    &self.bitcode[index as usize].0,
                )
            {
                old.strength = Strength::Weak;
                self.displaced.push(*old);
            }
            let rival = match (global.bitcode, global.native) {
                // `.symver f, f@@V` defines both.
                (Some(old), _) if old.file == index && global.versioned_name.is_some() => None,
                (Some(old), _) if claim.clashes(old) => Some(&self.bitcode[old.file as usize].0),
                (_, Some(old)) if claim.clashes(old) => Some(&self.objects[old.file as usize].file),
                _ => None,
            };
            if let Some(rival) = rival.filter(|_| !self.options.symbols.allow_duplicates) {
                return Err(duplicate(global.name, rival, &self.bitcode[index as usize].0));
            }
            if global.bitcode.is_none_or(|old| claim.beats(old)) {
                global.bitcode = Some(claim);
            }
        }
        Ok(())
    }

    pub(super) fn enter_object(
        &mut self,
        mut object: InputObject<'a>,
        origin: Origin,
    ) -> Result<()> {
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
        let is_excluded = self.exports.excludes(&object.file);
        let (file, order) = (self.objects.len() as u32, self.loaded());
        // From here on the rank says where the object's sections go.
        if origin == Origin::Input {
            object.rank = Rank { input: order, member: 0 };
        }
        for (symbol, index) in object.symbols.iter().zip(0..) {
            let Target::Global(id) = symbol.target else { continue };
            if symbol.has_version {
                self.note_version(id, symbol.name);
            }
            let is_weak = symbol.binding == Binding::Weak;
            let global = &mut self.globals[id];
            global.in_objects = true;
            global.used_natively |= can_use;
            let strength = match symbol.place {
                SymbolPlace::Undefined => {
                    global.referred_kind = global.referred_kind.max(symbol.kind);
                    self.refer(id, is_weak, symbol.visibility);
                    continue;
                }
                SymbolPlace::Discarded => {
                    global.restrict(symbol.visibility);
                    continue;
                }
                SymbolPlace::Common => {
                    global.common_align = global.common_align.max(symbol.value as u32);
                    Strength::Common(symbol.size)
                }
                _ if is_weak => Strength::Weak,
                _ => Strength::Strong,
            };
            global.restrict(symbol.visibility);
            let mut claim = Claim { file, symbol: index, strength, order, is_excluded };
            if let Some(old) = global.bitcode.filter(|_| origin == Origin::Compiled) {
                (claim.order, claim.is_excluded) = (old.order, old.is_excluded);
            }
            if let Some(old) = global.bitcode.filter(|&old| claim.clashes(old))
                && is_copy(&object, index, &self.bitcode[old.file as usize].0)
            {
                claim.strength = Strength::Weak;
                self.displaced.push(claim);
            }
            let rival = match (global.native, global.bitcode) {
                (Some(old), _) if old.file == file && global.versioned_name.is_some() => None,
                (Some(old), _) if claim.clashes(old) => {
                    Some(self.objects.get(old.file as usize).map_or(&object.file, |o| &o.file))
                }
                (_, Some(old)) if origin == Origin::Input && claim.clashes(old) => {
                    Some(&self.bitcode[old.file as usize].0)
                }
                _ => None,
            };
            if let Some(rival) = rival.filter(|_| !self.options.symbols.allow_duplicates) {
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
