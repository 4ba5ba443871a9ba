//! Loads inputs and decides which definition each global name means.
//!
//! Objects on the link line are loaded, and archives and shared libraries only offer their names.
//! A name that is wanted and undefined takes the earliest offer, wherever the reference stands, so
//! groups are never needed. Members are extracted in waves: a wave is read in parallel and then
//! entered in order, skipping members that an earlier one has made unnecessary.

mod assign;
mod bind;
mod enter;
mod exports;
mod table;

pub use table::Provider;

use crate::hashed::Hashed;
use crate::input::archive::{Archive, Index};
use crate::input::search::{Format, Found, find_inputs, not_an_object};
use crate::input::shared::{self, SharedLibrary};
use crate::input::{InputObject, Rank, SymbolPlace, elf_object};
use crate::macho;
use crate::script::Script;
use crate::{
    Binding, BitcodeSymbol, Error, Files, InputFile, LinkLine, Options, Result, Toolchain,
};
use exports::ExportRules;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use table::Globals;

pub struct Resolver<'a> {
    pub options: &'a Options,
    files: &'a dyn Files,
    pub globals: Globals<'a>,
    pub exports: ExportRules<'a>,
    pub script: Script<'a>,
    /// For each of the script's assignments, whether it is known to take effect.
    in_effect: Vec<bool>,
    /// In the order of loading, as is `bitcode`.
    pub objects: Vec<InputObject<'a>>,
    pub bitcode: Vec<(InputFile<'a>, Rank)>,
    libraries: Vec<SharedLibrary<'a>>,
    /// By position on the link line.
    archives: FxHashMap<u32, Archive<'a>>,
    extracted: FxHashSet<Rank>,
    comdats: FxHashSet<&'a [u8]>,
    /// Globals that are newly wanted, and may need a member.
    pending: Vec<u32>,
}

/// Reads a bitcode file's symbols, and returns with them whatever the caller wants to keep.
pub type ReadBitcode<'r, 'a, T> =
    &'r (dyn Fn(&InputFile<'a>) -> Result<(T, Vec<BitcodeSymbol<'a>>)> + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Input,
    /// Made from the bitcode files, whose definitions it takes over.
    Compiled,
}

/// An object of either form, read but not yet entered.
enum Unit<'a, T> {
    Native(InputObject<'a>),
    Bitcode { file: InputFile<'a>, rank: Rank, kept: T, symbols: Vec<BitcodeSymbol<'a>> },
}

enum Opened<'a, T> {
    Units(Vec<Unit<'a, T>>),
    Archive(Archive<'a>, Index<'a>),
    Library(SharedLibrary<'a>),
}

impl<'a> Resolver<'a> {
    /// Also returns what `read_bitcode` kept for each of `self.bitcode`.
    pub fn load<T: Send>(
        line: &'a LinkLine,
        toolchain: &Toolchain,
        files: &'a dyn Files,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Result<(Self, Vec<T>)> {
        let options = &line.options;
        let (mut found, script) = find_inputs(line, toolchain, files)?;
        let mut resolver = Self {
            options,
            files,
            globals: Globals::default(),
            exports: ExportRules::read(options, files)?,
            in_effect: vec![false; script.assignments.len()],
            script,
            objects: Vec::new(),
            bitcode: Vec::new(),
            libraries: Vec::new(),
            archives: FxHashMap::default(),
            extracted: FxHashSet::default(),
            comdats: FxHashSet::default(),
            pending: Vec::new(),
        };
        let mut seen = FxHashSet::default();
        found.retain(|input| {
            input.format != Format::Archive
                || seen.insert((input.file.path.clone(), input.mode.whole_archive))
        });
        let open = |(position, input)| resolver.open(input, position as u32, read_bitcode);
        let opened: Vec<_> = found.into_par_iter().enumerate().map(open).collect();

        resolver.globals.reserve(opened.iter().flatten().map(Opened::name_count).sum());
        resolver.enter_options();
        let mut kept = Vec::new();
        for (position, input) in opened.into_iter().enumerate() {
            match input? {
                Opened::Units(units) => {
                    units.into_iter().try_for_each(|unit| resolver.enter(unit, &mut kept))?;
                }
                Opened::Archive(archive, index) => {
                    resolver.enter_archive(archive, &index, position as u32);
                }
                Opened::Library(library) => resolver.enter_library(library),
            }
        }
        kept.extend(resolver.extract_members(read_bitcode)?);
        Ok((resolver, kept))
    }

    fn open<T: Send>(
        &self,
        found: Found<'a>,
        input: u32,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Result<Opened<'a, T>> {
        if found.format == Format::Shared && self.options.is_for_macos() {
            let library = macho::input::read_library(&found, input, self.options, self.files);
            return library.map(Opened::Library);
        }
        let Found { file, format, mode, searched } = found;
        match format {
            Format::Object | Format::Bitcode => {
                let unit = self.read_unit(file, Rank { input, member: 0 }, read_bitcode)?;
                Ok(Opened::Units(vec![unit]))
            }
            Format::Shared if mode.only_static => {
                Err(Error::new(format!("{file} is a shared library, and the link is static"))
                    .help("link the library's `.a` file, or put `-Bdynamic` before it"))
            }
            Format::Shared => {
                let short = file.path.file_name().filter(|_| searched);
                let name = short.unwrap_or(file.path.as_os_str()).as_encoded_bytes();
                let library =
                    shared::read(&file, name, input, mode.as_needed, self.options.architecture);
                library.map(Opened::Library).map_err(|error| error.at(&file))
            }
            Format::Archive => {
                let (archive, index) = Archive::read(&file, !mode.whole_archive, self.options)
                    .map_err(|error| error.at(&file))?;
                if let Some(index) = index {
                    return Ok(Opened::Archive(archive, index));
                }
                let read = |member| {
                    let file = archive.member(member, self.files)?;
                    self.read_unit(file, Rank { input, member }, read_bitcode)
                };
                let units: Vec<_> = archive.keys().into_par_iter().map(read).collect();
                let units = units.into_iter().collect::<Result<Vec<_>>>()?;
                if mode.whole_archive {
                    return Ok(Opened::Units(units));
                }
                let index = units.iter().zip(0..).flat_map(|(unit, member)| {
                    unit.defined_names().into_iter().map(move |name| (Hashed::new(name), member))
                });
                Ok(Opened::Archive(archive, index.collect()))
            }
        }
    }

    fn read_unit<T>(
        &self,
        file: InputFile<'a>,
        rank: Rank,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Result<Unit<'a, T>> {
        match Format::of(file.bytes) {
            Some(Format::Object) if self.options.is_for_macos() => {
                macho::input::read_input(file, rank, self.options).map(Unit::Native)
            }
            Some(Format::Object) => elf_object::read(file, rank, self.options).map(Unit::Native),
            Some(Format::Bitcode) => {
                let (kept, symbols) = read_bitcode(&file)?;
                Ok(Unit::Bitcode { file, rank, kept, symbols })
            }
            _ => Err(not_an_object(&file)),
        }
    }

    /// Loads members until no wanted name is left that an archive could define.
    pub fn extract_members<T: Send>(
        &mut self,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        while !self.pending.is_empty() || self.provide_symbols() {
            let pending = std::mem::take(&mut self.pending);
            let mut wave: Vec<(Rank, u32)> =
                pending.into_iter().filter_map(|id| Some((self.member_for(id)?, id))).collect();
            wave.sort_unstable();
            let members: Vec<_> = wave.chunk_by(|a, b| a.0 == b.0).collect();
            let read = |reasons: &&[(Rank, u32)]| {
                let rank = reasons[0].0;
                let file = self.archives[&rank.input].member(rank.member, self.files)?;
                self.read_unit(file, rank, read_bitcode)
            };
            let units: Vec<_> = members.par_iter().map(read).collect();
            for (reasons, unit) in members.into_iter().zip(units) {
                if reasons.iter().any(|&(_, id)| self.member_for(id).is_some()) {
                    self.extracted.insert(reasons[0].0);
                    self.enter(unit?, &mut kept)?;
                }
            }
        }
        Ok(kept)
    }

    /// The member to extract for a wanted global, if nothing better defines it.
    fn member_for(&self, id: u32) -> Option<Rank> {
        let global = &self.globals[id];
        let member = global.member.filter(|member| !self.extracted.contains(member))?;
        match global.provider() {
            Provider::Nothing => Some(member),
            Provider::Shared(symbol) => {
                (member.input < self.libraries[symbol.library as usize].input).then_some(member)
            }
            _ => None,
        }
    }
}

impl<'a, T> Unit<'a, T> {
    fn defined_names(&self) -> Vec<&'a [u8]> {
        match self {
            Self::Native(object) => (object.symbols.iter())
                .filter(|s| s.binding != Binding::Local && s.place != SymbolPlace::Undefined)
                .map(|symbol| symbol.name)
                .collect(),
            Self::Bitcode { symbols, .. } => {
                symbols.iter().filter(|s| s.defined).map(|s| s.name.as_bytes()).collect()
            }
        }
    }
}

impl<T> Opened<'_, T> {
    /// How many names it offers.
    fn name_count(&self) -> usize {
        match self {
            Self::Units(_) => 0,
            Self::Archive(_, index) => index.len(),
            Self::Library(library) => library.definitions.len(),
        }
    }
}
