//! Loads inputs and decides which definition each global name means.
//!
//! The rules are lld's, as far as a format's [`Conventions`] leave them. Inputs are entered in order. Objects are loaded, and archives and shared
//! libraries only offer their names. A member is extracted as soon as a name is both offered by it
//! and wanted, whichever comes first, so groups are never needed. What the member wants is then
//! extracted before anything else. A shared library's definition displaces an offer that has not
//! been taken, and of two weak definitions the one that is loaded first wins.
//!
//! In `main.o liba.a weak.o`, where `main.o` calls `f`, the archive's `f` is used. In
//! `liba.a weak.o main.o` the weak one is.

mod assign;
mod bind;
mod companions;
mod copies;
mod enter;
mod exports;
mod library_references;
mod preload;
mod table;
mod versions;
mod wrap;

pub use companions::BitcodeRules;
pub use table::{NameId, Names, Provider};

use crate::arena::Arena;
use crate::diagnosis::blame_bitcode;
use crate::error::demangle;
use crate::format::{Format, SearchOrder};
use crate::hashed::Hashed;
use crate::input::archive::{Archive, Index};
use crate::input::shared::SharedLibrary;
use crate::input::{
    FileKind, Found, InputObject, Rank, SymbolPlace, Target, not_an_object, raw,
    without_default_version,
};
use crate::script::Script;
use crate::{Binding, BitcodeSymbol, Error, Files, InputFile, Options, Result, Toolchain};
use exports::ExportRules;
use preload::Preloaded;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;
use table::{Claim, Globals};

pub struct Resolver<'a> {
    pub options: &'a Options,
    format: &'a dyn Format,
    files: &'a dyn Files,
    arena: &'a Arena,
    /// See [`BitcodeRules::prefers_embedded`].
    prefers_embedded: fn(&Path) -> bool,
    pub globals: Globals<'a>,
    pub exports: ExportRules<'a>,
    pub script: Script<'a>,
    /// For each of the script's assignments, whether it is known to take effect.
    in_effect: Vec<bool>,
    /// In the order of loading, as is `bitcode`.
    pub objects: Vec<InputObject<'a>>,
    pub bitcode: Vec<(InputFile<'a>, Rank)>,
    /// For each of `bitcode`, the number of each symbol's name, unless that has a version.
    pub bitcode_names: Vec<Vec<Option<NameId>>>,
    pub libraries: Vec<SharedLibrary<'a>>,
    /// By position on the link line.
    archives: FxHashMap<u32, Archive<'a>>,
    extracted: FxHashSet<Rank>,
    comdats: FxHashSet<&'a [u8]>,
    /// Definitions in objects of which the compiled object will have another copy.
    pub displaced: Vec<Claim>,
    /// A stack of globals that are newly wanted, and may need a member.
    pending: Vec<u32>,
    /// Whether an offer stands even if a later shared library defines the name.
    prefers_archives: bool,
    /// How many objects were loaded before the first bitcode file.
    first_bitcode: Option<u32>,
    /// The globals that have a version in their name.
    versioned: Vec<u32>,
    /// Pairs of a global and the one that references to it mean.
    redirects: Vec<(u32, u32)>,
}

/// For each of some bitcode files: whatever the caller wants to keep of it, and its symbols.
pub type BitcodeResults<'a, T> = Vec<Result<(T, Vec<BitcodeSymbol<'a>>)>>;

pub type ReadBitcode<'r, 'a, T> = &'r (dyn Fn(&[InputFile<'a>]) -> BitcodeResults<'a, T> + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Input,
    /// Made from the bitcode files, whose definitions it takes over.
    Compiled,
}

/// An object of either form, read but not yet entered.
enum Unit<'a, T> {
    Native(InputObject<'a>),
    Bitcode { file: InputFile<'a>, rank: Rank, kept: T, symbols: Vec<Listed<'a>> },
}

/// A symbol of a bitcode file.
struct Listed<'a> {
    symbol: BitcodeSymbol<'a>,
    has_version: bool,
    hash: u32,
    /// Its global, once that is known.
    id: Option<u32>,
}

impl<'a> Listed<'a> {
    /// This reads the name, which then need not be read again on the one thread that enters it.
    fn new(symbol: BitcodeSymbol<'a>, globals: &Globals<'a>) -> Self {
        let (name, has_version) = (Hashed::new(symbol.name.as_bytes()), symbol.has_version());
        let id = globals.id_of_hashed(name).filter(|_| !has_version);
        Self { symbol, has_version, hash: name.hash, id }
    }

    fn intern(&mut self, globals: &mut Globals<'a>) -> u32 {
        let bytes = self.symbol.name.as_bytes();
        *self.id.get_or_insert_with(|| match self.has_version {
            true => globals.intern(without_default_version(bytes)),
            false => globals.intern_hashed(Hashed { hash: self.hash, bytes }),
        })
    }
}

/// `ids` are the globals of the names on offer, once those are interned.
enum Opened<'a, T> {
    Units(Vec<Unit<'a, T>>),
    Archive { position: u32, index: Index<'a>, ids: Vec<u32> },
    Library { library: SharedLibrary<'a>, ids: Vec<u32> },
}

/// Where members come from, and where what is kept of their bitcode goes.
struct Loader<'r, 'a, T> {
    read_bitcode: ReadBitcode<'r, 'a, T>,
    preloaded: Preloaded<'a, T>,
    kept: Vec<T>,
    rules: Option<BitcodeRules<'r, T>>,
    /// The archives from which a member has been extracted, by position.
    used_archives: FxHashSet<u32>,
}

impl<'a> Resolver<'a> {
    /// Also returns what `read_bitcode` kept for each of `self.bitcode`.
    pub fn load<T: Send>(
        format: &'a dyn Format,
        arena: &'a Arena,
        toolchain: &Toolchain,
        files: &'a dyn Files,
        rules: Option<BitcodeRules<'_, T>>,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Result<(Self, Vec<T>)> {
        let (options, order) = (&**format, format.conventions().search_order);
        let (mut found, script) = format.find_inputs(toolchain, files)?;
        let mut resolver = Self {
            options,
            format,
            files,
            arena,
            prefers_embedded: rules.as_ref().map_or(|_| false, |rules| rules.prefers_embedded),
            globals: Globals::default(),
            exports: ExportRules::read(options, files, &script)?,
            in_effect: vec![false; script.assignments.len()],
            script,
            objects: Vec::new(),
            bitcode: Vec::new(),
            bitcode_names: Vec::new(),
            libraries: Vec::new(),
            archives: FxHashMap::default(),
            extracted: FxHashSet::default(),
            comdats: FxHashSet::default(),
            displaced: Vec::new(),
            pending: Vec::new(),
            prefers_archives: order == SearchOrder::ObjectsFirst,
            first_bitcode: None,
            versioned: Vec::new(),
            redirects: Vec::new(),
        };
        let mut seen = FxHashSet::default();
        found.retain(|input| {
            input.kind != FileKind::Archive
                || seen.insert((input.file.path.clone(), input.mode.whole_archive))
        });
        let opened = resolver.open_all(found, read_bitcode);

        let mut inputs = Vec::with_capacity(opened.len());
        for (position, input) in opened.into_iter().enumerate() {
            let (input, archive) = input?;
            resolver.archives.extend(archive.map(|archive| (position as u32, archive)));
            inputs.push(input);
        }
        if order == SearchOrder::ObjectsFirst {
            inputs.sort_by_key(|input| !matches!(input, Opened::Units(_)));
        }
        resolver.globals.reserve(inputs.iter().map(Opened::name_count).sum());
        let preloaded = resolver.preload(&mut inputs, read_bitcode);

        let (kept, used_archives) = Default::default();
        let mut loader = Loader { read_bitcode, preloaded, kept, rules, used_archives };
        resolver.enter_early_roots();
        for input in inputs {
            resolver.enter_input(input, &mut loader)?;
        }
        if let Some((entry, _)) = resolver.entry_name() {
            resolver.enter_root(entry);
        }
        resolver.extract_pending(&mut loader)?;
        resolver.enter_assignments();
        resolver.extract_rest(&mut loader)?;
        resolver.globals.settle();
        Ok((resolver, loader.kept))
    }

    /// The archive that has this member.
    pub fn archive_path(&self, member: Rank) -> &Path {
        self.archives[&member.input].path()
    }

    pub fn member_file(&self, member: Rank) -> Result<InputFile<'a>> {
        self.archives[&member.input].member(member.member, self.files)
    }

    /// Enters the object that replaces the bitcode files, and loads what more it needs.
    pub fn add_compiled(&mut self, mut object: InputObject<'a>) -> Result<()> {
        self.drop_displaced();
        // Calls that code generation adds would have stood before any library on the line.
        self.prefers_archives = true;
        object.rank = Rank { input: self.first_bitcode.unwrap_or(0), member: 0 };
        intern_object(&mut object, &mut self.globals, |_, _, _| {});
        self.enter_object(object, Origin::Compiled)?;
        self.pending.reverse();
        let refuse = |file| {
            Err(Error::new(format!("generated code needs {file}, which is bitcode"))
                .help("load it from the start, by naming one of its symbols in `-Wl,-u,SYMBOL`"))
        };
        let read_bitcode: ReadBitcode<'_, 'a, ()> =
            &|files| files.iter().cloned().map(refuse).collect();
        let (preloaded, kept, rules, used_archives) = Default::default();
        self.extract_rest(&mut Loader { read_bitcode, preloaded, kept, rules, used_archives })
    }

    fn enter_input<T: Send>(
        &mut self,
        input: Opened<'a, T>,
        loader: &mut Loader<'_, 'a, T>,
    ) -> Result<()> {
        match input {
            Opened::Units(units) => {
                for unit in units {
                    self.enter(unit, &mut loader.kept)?;
                    self.extract_pending(loader)?;
                }
            }
            Opened::Archive { position, index, ids } => {
                for ((_, member), id) in index.into_iter().zip(ids) {
                    if self.offer(id, Rank { input: position, member }) {
                        self.pending.push(id);
                        self.extract_pending(loader)?;
                    }
                }
            }
            Opened::Library { library, ids } => {
                if self.is_new_library(&library) {
                    for reference in &library.references {
                        self.enter_library_reference(reference);
                        self.extract_pending(loader)?;
                    }
                    self.enter_library(library, &ids);
                }
            }
        }
        Ok(())
    }

    /// The bitcode files among the inputs are read together.
    fn open_all<T: Send>(
        &self,
        found: Vec<Found<'a>>,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Vec<Result<(Opened<'a, T>, Option<Archive<'a>>)>> {
        let bitcode = found.iter().zip(0..).filter(|(found, _)| found.kind == FileKind::Bitcode);
        let bitcode = bitcode
            .map(|(found, input)| (Ok(found.file.clone()), Rank { input, member: 0 }))
            .collect();
        let open = |(input, found): (usize, Found<'a>)| {
            (found.kind != FileKind::Bitcode).then(|| self.open(found, input as u32, read_bitcode))
        };
        let (units, others): (_, Vec<_>) = rayon::join(
            || self.read_units(bitcode, read_bitcode),
            || found.into_par_iter().enumerate().map(open).collect(),
        );
        let mut units = units.into_iter().map(|unit| Ok((Opened::Units(vec![unit?]), None)));
        others.into_iter().filter_map(|other| other.or_else(|| units.next())).collect()
    }

    fn open<T: Send>(
        &self,
        found: Found<'a>,
        input: u32,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Result<(Opened<'a, T>, Option<Archive<'a>>)> {
        let as_library = |library| (Opened::Library { library, ids: Vec::new() }, None);
        let as_archive = |archive, index| {
            (Opened::Archive { position: input, index, ids: Vec::new() }, Some(archive))
        };
        let rank = Rank { input, member: 0 };
        let as_unit = |unit| (Opened::Units(vec![unit]), None);
        match found.kind {
            FileKind::Object | FileKind::Bitcode => {
                self.read_units(vec![(Ok(found.file), rank)], read_bitcode).remove(0).map(as_unit)
            }
            FileKind::Raw => Ok(as_unit(Unit::Native(raw::read(found.file, rank, self.arena)))),
            FileKind::Shared => {
                self.format.read_library(&found, self.files, self.arena).map(as_library)
            }
            FileKind::Archive => {
                let Found { file, mode, .. } = found;
                let in_link = |name| self.format.indexed_name(name, self.arena);
                let (archive, index) = Archive::read(&file, !mode.whole_archive, in_link)
                    .map_err(|error| error.at(&file))?;
                if let Some(index) = index {
                    return Ok(as_archive(archive, index));
                }
                let find = |member| (archive.member(member, self.files), Rank { input, member });
                let units = self
                    .read_units(archive.keys().into_par_iter().map(find).collect(), read_bitcode);
                let units = units.into_iter().collect::<Result<Vec<_>>>()?;
                if mode.whole_archive {
                    return Ok((Opened::Units(units), None));
                }
                let index = units.iter().zip(0..).flat_map(|(unit, member)| {
                    let names = unit.defined_names().into_iter().map(without_default_version);
                    names.map(move |name| (Hashed::new(name), member))
                });
                Ok(as_archive(archive, index.collect()))
            }
        }
    }

    /// Reads files in parallel. Those that are bitcode go to `read_bitcode` in one call.
    fn read_units<T: Send>(
        &self,
        files: Vec<(Result<InputFile<'a>>, Rank)>,
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Vec<Result<Unit<'a, T>>> {
        let is_bitcode = |file: &InputFile| FileKind::of(file.bytes) == Some(FileKind::Bitcode);
        let found = files.iter().filter_map(|(file, rank)| Some((file.as_ref().ok()?, *rank)));
        let (bitcode, ranks): (Vec<_>, Vec<_>) = found
            .filter(|(file, _)| is_bitcode(file))
            .map(|(file, rank)| (file.clone(), rank))
            .unzip();
        let read_other = |(file, rank): (Result<InputFile<'a>>, Rank)| match file {
            Ok(file) => match FileKind::of(file.bytes) {
                Some(FileKind::Bitcode) => None,
                Some(FileKind::Object) => {
                    Some(self.format.read_object(file, rank, self.arena).map(Unit::Native))
                }
                _ => Some(Err(not_an_object(&file))),
            },
            Err(error) => Some(Err(error)),
        };
        let (results, others): (_, Vec<_>) = rayon::join(
            || read_bitcode(&bitcode),
            || files.into_par_iter().map(read_other).collect(),
        );
        let units =
            results.into_par_iter().zip(bitcode).zip(ranks).map(|((result, file), rank)| {
                let (kept, symbols) = result.map_err(|error| blame_bitcode(&file, error))?;
                let symbols =
                    symbols.into_iter().map(|it| Listed::new(it, &self.globals)).collect();
                Ok(Unit::Bitcode { file, rank, kept, symbols })
            });
        let mut units = units.collect::<Vec<_>>().into_iter();
        let or_next =
            |other: Option<_>| other.or_else(|| units.next()).expect("a result for each file");
        others.into_iter().map(or_next).collect()
    }

    fn read_members<T: Send>(
        &self,
        ranks: &[Rank],
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Vec<Result<Unit<'a, T>>> {
        let find = |&rank: &Rank| {
            let member = self.archives[&rank.input].member(rank.member, self.files);
            (member.and_then(|member| self.or_embedded(member, rank)), rank)
        };
        self.read_units(ranks.par_iter().map(find).collect(), read_bitcode)
    }

    /// The member, or the bitcode in it if that is to be compiled in its place. That defines the same
    /// names, so each static still exists once.
    fn or_embedded(&self, member: InputFile<'a>, rank: Rank) -> Result<InputFile<'a>> {
        if !(self.prefers_embedded)(&member.path)
            || FileKind::of(member.bytes) != Some(FileKind::Object)
        {
            return Ok(member);
        }
        let embedded = self.format.embedded_bitcode(member.clone(), rank, self.arena)?;
        let embedded = embedded.filter(|bytes| FileKind::of(bytes) == Some(FileKind::Bitcode));
        Ok(InputFile { bytes: embedded.unwrap_or(member.bytes), ..member })
    }

    /// Loads the members for the pending names, and depth first those that they need.
    fn extract_pending<T: Send>(&mut self, loader: &mut Loader<'_, 'a, T>) -> Result<()> {
        while let Some(id) = self.pending.pop() {
            let Some(rank) = self.member_for(id).filter(|&rank| self.extracted.insert(rank)) else {
                continue;
            };
            let unit = match loader.preloaded.remove(&rank) {
                Some(unit) => unit?,
                None => {
                    let mut unit = self.read_members(&[rank], loader.read_bitcode).remove(0)?;
                    unit.intern(&mut self.globals, |_, _, _| {});
                    unit
                }
            };
            self.enter(unit, &mut loader.kept)?;
            if loader.used_archives.insert(rank.input) {
                self.extract_companions(rank.input, loader)?;
            }
        }
        Ok(())
    }

    /// Also loads the members that `--wrap` and `PROVIDE` need, now that all inputs are known.
    fn extract_rest<T: Send>(&mut self, loader: &mut Loader<'_, 'a, T>) -> Result<()> {
        loop {
            self.extract_pending(loader)?;
            for wrap in &self.options.symbols.wrapped {
                self.want_wrapper(wrap);
                self.extract_pending(loader)?;
                self.want_wrapped(wrap);
                self.extract_pending(loader)?;
            }
            if !self.provide_symbols() {
                return Ok(());
            }
        }
    }

    /// The member to extract for a wanted global, if nothing better defines it.
    fn member_for(&self, id: u32) -> Option<Rank> {
        let global = &self.globals[id];
        let is_imported = global.import().is_some() && !self.prefers_archives;
        global.member.filter(|_| global.claim().is_none() && !global.is_provided && !is_imported)
    }
}

fn duplicate(name: &[u8], first: &InputFile<'_>, second: &InputFile<'_>) -> Error {
    Error::new(format!("`{}` is defined twice: in {first} and in {second}", demangle(name))).help(
        "rename or remove one definition; `cargo tree --duplicates` shows crates that are linked \
         in two versions",
    )
}

/// As [`Unit::intern`].
fn intern_object<'a>(
    object: &mut InputObject<'a>,
    globals: &mut Globals<'a>,
    mut visit: impl FnMut(u32, bool, bool),
) {
    for symbol in object.symbols.iter_mut().filter(|symbol| symbol.binding != Binding::Local) {
        let id = match symbol.has_version {
            true => globals.intern(without_default_version(symbol.name)),
            false => globals.intern_hashed(Hashed { hash: symbol.hash, bytes: symbol.name }),
        };
        symbol.target = Target::Global(id);
        visit(id, symbol.place != SymbolPlace::Undefined, symbol.binding == Binding::Weak);
    }
}

impl<'a, T> Unit<'a, T> {
    /// Finds each symbol's global. `visit` gets it, with whether the symbol is defined and weak.
    fn intern(&mut self, globals: &mut Globals<'a>, mut visit: impl FnMut(u32, bool, bool)) {
        match self {
            Self::Native(object) => intern_object(object, globals, visit),
            Self::Bitcode { symbols, .. } => {
                for listed in symbols {
                    visit(listed.intern(globals), listed.symbol.defined, listed.symbol.weak);
                }
            }
        }
    }

    fn defined_names(&self) -> Vec<&'a [u8]> {
        match self {
            Self::Native(object) => (object.symbols.iter())
                .filter(|s| s.binding != Binding::Local && s.place != SymbolPlace::Undefined)
                .map(|symbol| symbol.name)
                .collect(),
            Self::Bitcode { symbols, .. } => {
                let symbols = symbols.iter().map(|listed| listed.symbol);
                symbols.filter(|s| s.defined).map(|s| s.name.as_bytes()).collect()
            }
        }
    }
}

impl<T> Opened<'_, T> {
    /// How many names it offers.
    fn name_count(&self) -> usize {
        match self {
            Self::Units(_) => 0,
            Self::Archive { index, .. } => index.len(),
            Self::Library { library, .. } => library.definitions.len(),
        }
    }
}
