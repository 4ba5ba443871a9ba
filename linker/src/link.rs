//! The two steps of a link, between which the caller compiles the bitcode.

use crate::diagnosis::blame_gcc_lto;
use crate::elf::image::ElfImage;
use crate::elf::input::object::GCC_LTO_MARKER;
use crate::format::Format;
use crate::graph::{BIG_ZEROS, LinkGraph};
use crate::input::{Family, Rank, SymbolPlace, memory, without_default_version};
use crate::link_line::FormatOptions;
use crate::macho;
use crate::macho::image::MachOFiles;
use crate::resolve::{NameId, Names, Provider, Resolver};
use crate::script::versions::Scope;
use crate::{BitcodeSymbol, Files, InputFile, LinkLine, Object, Result, Toolchain};

/// A link whose inputs are loaded and whose symbols are resolved.
pub struct Link<'a> {
    line: &'a LinkLine,
    resolver: Resolver<'a>,
    /// In link order.
    bitcode_files: Vec<InputFile<'a>>,
    /// Where each bitcode file, numbered in the order of loading, stands in `bitcode_files`.
    bitcode_positions: Vec<usize>,
    /// For each of `bitcode_files`.
    bitcode_names: Vec<Vec<Option<NameId>>>,
}

/// A loaded native object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NativeId(u32);

/// Where a name's winning definition is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// An index into [`Link::bitcode_files`].
    Bitcode(usize),
    Native(NativeId),
    Shared,
    /// A script or `--defsym`. Symbols such as `__start_NAME` count as undefined until [`Link::finish`].
    Linker,
    /// Another name's, under `--wrap`.
    Wrapper,
    Undefined,
}

/// A native object's `.llvmbc` section.
#[derive(Clone, Debug)]
pub struct EmbeddedBitcode<'a> {
    pub object: NativeId,
    pub file: InputFile<'a>,
    pub bitcode: &'a [u8],
}

/// What a link makes.
pub enum Image<'a> {
    Elf(Box<ElfImage<'a>>),
    MachO(MachOFiles),
}

impl<'a> Link<'a> {
    /// `read_bitcode` gets as many files at once as are known to be wanted, and returns a result for
    /// each. It is called from several threads, and now and then for a file that is not loaded after
    /// all. The second result holds what it returned for each of [`Link::bitcode_files`].
    pub fn resolve<T: Send>(
        line: &'a LinkLine,
        toolchain: &Toolchain,
        files: &'a dyn Files,
        rules: Option<crate::BitcodeRules<'_, T>>,
        read_bitcode: impl Fn(&[InputFile<'a>]) -> Vec<Result<(T, Vec<BitcodeSymbol<'a>>)>> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let (mut resolver, kept) =
            Resolver::load(line.format(), &line.arena, toolchain, files, rules, &read_bitcode)?;
        let mut loaded: Vec<_> = kept.into_iter().enumerate().collect();
        loaded.sort_by_key(|&(index, _)| resolver.bitcode[index].1);
        let mut bitcode_positions = vec![0; loaded.len()];
        let mut bitcode_files = Vec::with_capacity(loaded.len());
        let mut bitcode_names = Vec::with_capacity(loaded.len());
        for (position, &(index, _)) in loaded.iter().enumerate() {
            bitcode_positions[index] = position;
            bitcode_files.push(resolver.bitcode[index].0.clone());
            bitcode_names.push(std::mem::take(&mut resolver.bitcode_names[index]));
        }
        let kept = loaded.into_iter().map(|(_, kept)| kept).collect();
        Ok((Self { line, resolver, bitcode_files, bitcode_positions, bitcode_names }, kept))
    }

    pub fn line(&self) -> &'a LinkLine {
        self.line
    }

    /// The bitcode files that were loaded, in link order.
    pub fn bitcode_files(&self) -> &[InputFile<'a>] {
        &self.bitcode_files
    }

    pub fn names(&self) -> Names<'a> {
        self.resolver.globals.names()
    }

    /// For each symbol that was listed for a bitcode file, its name's number, unless that has a version.
    pub fn names_in_bitcode(&self, file: usize) -> &[Option<NameId>] {
        &self.bitcode_names[file]
    }

    /// The loaded native objects that hold bitcode too, in link order.
    pub fn embedded_bitcode(&self) -> Vec<EmbeddedBitcode<'a>> {
        let mut objects: Vec<_> = self.resolver.objects.iter().zip(0..).collect();
        objects.sort_by_key(|(object, _)| object.rank);
        let embedded = objects.into_iter().filter_map(|(object, id)| {
            let bitcode = object.embedded_bitcode?;
            Some(EmbeddedBitcode { object: NativeId(id), file: object.file.clone(), bitcode })
        });
        embedded.collect()
    }

    /// Those that have been loaded.
    pub fn native_objects(&self) -> impl Iterator<Item = &InputFile<'a>> {
        self.resolver.objects.iter().map(|object| &object.file)
    }

    /// The names of the global symbols that loaded native objects define or refer to, if their file is chosen.
    pub fn native_names(
        &self,
        is_chosen: impl Fn(&InputFile) -> bool,
    ) -> impl Iterator<Item = &'a [u8]> {
        let objects = self.resolver.objects.iter().filter(move |object| is_chosen(&object.file));
        let symbols = objects.flat_map(|object| &object.symbols);
        symbols.filter(|symbol| symbol.binding != crate::Binding::Local).map(|symbol| symbol.name)
    }

    /// The name by which the loader knows the shared library that supplies `name`, if one does.
    pub fn shared_supplier(&self, name: &[u8]) -> Option<&[u8]> {
        let global = self.resolver.globals.get(name)?;
        let import = global.import().filter(|_| matches!(global.provider(), Provider::Shared))?;
        Some(&self.resolver.libraries[import.library as usize].soname)
    }

    /// What a reference to `name` means.
    pub fn definition(&self, name: &str) -> Definition {
        if self.is_wrapped(name) { Definition::Wrapper } else { self.own_definition(name) }
    }

    /// The symbol for which a script makes `name` just another name, or else `name`.
    pub fn original_name<'n>(&self, name: &'n str) -> &'n str
    where
        'a: 'n,
    {
        self.resolver.original_name(name).unwrap_or(name)
    }

    pub fn is_wrapped(&self, name: &str) -> bool {
        self.resolver
            .options
            .symbols
            .wrapped
            .iter()
            .any(|wrap| wrap.plain == name || wrap.real == name)
    }

    /// Whether the loader may give the image's own references to `name`, which bitcode defines, to
    /// another image's definition.
    pub fn is_preemptible(&self, name: &str, is_function: bool, is_weak: bool) -> bool {
        let (exports, name) = (&self.resolver.exports, without_default_version(name.as_bytes()));
        self.resolver.globals.get(name).is_some_and(|global| {
            exports.is_preemptible(global, is_function, is_weak)
                && exports.scope(global) != Scope::Local
        })
    }

    /// Where `name` itself is defined, whatever references to it mean.
    pub fn own_definition(&self, name: &str) -> Definition {
        let name = without_default_version(name.as_bytes());
        let id = self.resolver.globals.id(name);
        id.map_or(Definition::Undefined, |id| self.definition_of_numbered(NameId(id)))
    }

    /// As [`Self::own_definition`].
    pub fn definition_of_numbered(&self, name: NameId) -> Definition {
        match self.resolver.globals[name.0].provider() {
            Provider::Assignment => Definition::Linker,
            Provider::Native(claim) => Definition::Native(NativeId(claim.file)),
            Provider::Bitcode(claim) => {
                Definition::Bitcode(self.bitcode_positions[claim.file as usize])
            }
            Provider::Shared => Definition::Shared,
            Provider::Nothing => Definition::Undefined,
        }
    }

    /// The archive or the object whose machine code defines `name`, or would if something needed it.
    pub fn native_supplier(&self, name: &str) -> Option<&std::path::Path> {
        let global =
            self.resolver.globals.get(name.as_bytes()).filter(|_| !self.is_wrapped(name))?;
        match global.provider() {
            Provider::Native(claim) => Some(&self.resolver.objects[claim.file as usize].file.path),
            Provider::Nothing => Some(self.resolver.archive_path(global.member?)),
            Provider::Assignment | Provider::Bitcode(_) | Provider::Shared => None,
        }
    }

    /// Whether a native object's definition of `name` may be out of the code's reach: it is large
    /// data, zeros that may go after all else, or a plain number in an image that moves.
    pub fn is_far(&self, name: &str) -> bool {
        let global = self.resolver.globals.get(without_default_version(name.as_bytes()));
        global.and_then(|global| global.native).is_some_and(|claim| {
            let object = &self.resolver.objects[claim.file as usize];
            let symbol = &object.symbols[claim.symbol as usize];
            let may_go_last = |size| size > BIG_ZEROS && !self.resolver.script.has_sections;
            match symbol.place {
                SymbolPlace::Common => may_go_last(symbol.size),
                SymbolPlace::Absolute => self.resolver.options.is_position_independent(),
                SymbolPlace::Section(index) => {
                    let section = &object.sections[index as usize];
                    section.family.is_large_data()
                        || section.family == Family::Zeros && may_go_last(section.size)
                }
                _ => false,
            }
        })
    }

    /// Names whose winning definition is in bitcode, and that machine code, a shared library, an
    /// option or the dynamic symbol table needs.
    pub fn needed_from_bitcode(&self) -> Vec<&'a str> {
        let needed = self.resolver.globals.iter().filter(|global| {
            matches!(global.provider(), Provider::Bitcode(_))
                && (global.used_natively || self.resolver.exports.scope(global) != Scope::Local)
        });
        let names = needed.flat_map(|global| [Some(global.name), global.versioned_name]).flatten();
        names.filter_map(|name| std::str::from_utf8(name).ok()).collect()
    }

    /// Names, other than Rust's mangled ones, that bitcode defines in place of an archive's member.
    /// The archive's other members may call those, and may be loaded only once the bitcode is compiled.
    pub fn overriding_archives(&self) -> Vec<&'a str> {
        let overriding = self.resolver.globals.iter().filter(|global| {
            let Provider::Bitcode(claim) = global.provider() else { return false };
            let file = &self.bitcode_files[self.bitcode_positions[claim.file as usize]];
            global.offers > u8::from(file.member.is_some())
        });
        let names = overriding.filter_map(|global| std::str::from_utf8(global.name).ok());
        names.filter(|name| !crate::is_mangled(name)).collect()
    }

    /// Names whose winning definition is in a native object.
    pub fn native_definitions(&self) -> Vec<&'a str> {
        let globals = self.resolver.globals.iter();
        let native = globals.filter(|global| matches!(global.provider(), Provider::Native(_)));
        native.filter_map(|global| std::str::from_utf8(global.name).ok()).collect()
    }

    /// Drops the section in which a native object weakly defines the variable `name`. The compiled
    /// object must define the name in its place.
    pub fn displace(&mut self, name: &str) {
        let claim = self.resolver.globals.get(name.as_bytes()).and_then(|global| global.native);
        self.resolver.displaced.extend(claim);
    }

    /// Whether a script's `KEEP` may want sections that nothing refers to.
    pub fn has_keep_patterns(&self) -> bool {
        self.resolver.script.patterns.iter().any(|pattern| pattern.keeps)
    }

    /// Whether `KEEP` would keep a section of this name, compiled from this bitcode file.
    pub fn keeps(&self, bitcode_file: usize, section: &str) -> bool {
        let mut kept = self.resolver.script.patterns.iter().filter(|pattern| pattern.keeps);
        kept.any(|pattern| pattern.matches(&self.bitcode_files[bitcode_file], section.as_bytes()))
    }

    /// Whether any script chooses sections by patterns.
    pub fn has_patterns(&self) -> bool {
        !self.resolver.script.patterns.is_empty()
    }

    /// Whether a script places a section of this name, compiled from this bitcode file, apart from the
    /// ordinary ones of its `family`, such as `.text`.
    pub fn places_apart(&self, bitcode_file: usize, section: &str, family: &str) -> bool {
        self.resolver.script.singles_out(&self.bitcode_files[bitcode_file], section, family)
    }

    /// Whether a script places any function of this archive apart from ordinary code, loaded or not.
    pub fn places_code_apart(&self, archive: &std::path::Path) -> bool {
        let resolver = &self.resolver;
        self.has_patterns()
            && resolver.globals.iter().any(|global| {
                let member = global.member.filter(|&it| resolver.archive_path(it) == archive);
                // A member that cannot be read is reported if it is ever needed.
                member.and_then(|it| resolver.member_file(it).ok()).is_some_and(|file| {
                    let section = format!(".text.{}", String::from_utf8_lossy(global.name));
                    resolver.script.singles_out(&file, &section, ".text")
                })
            })
    }

    /// Whether the compiled object may hold several definitions in one section, and have
    /// [rebases](Object::rebases). That is so for a program in ELF, unless something asks to place or to
    /// list its sections one by one.
    pub fn takes_joined_sections(&self) -> bool {
        let FormatOptions::Elf(options) = &self.line.options else { return false };
        let (layout, reports) = (&options.layout, &options.reports);
        let places_them = self.has_patterns()
            || self.resolver.script.has_sections
            || layout.sort_order.is_some()
            || !layout.symbol_order.is_empty();
        let lists_them = reports.map_file.is_some()
            || reports.print_map
            || reports.garbage_file.is_some()
            || reports.print_garbage
            || options.contents.emit_relocations;
        !(options.is_shared()
            || options.symbols.entry.is_some()
            || places_them
            || lists_them
            || crate::static_library::is_linked(self))
    }

    /// Links with `compiled` in the place of the first bitcode file.
    pub fn finish(self, compiled: &'a Object<'a>) -> Result<Image<'a>> {
        match &self.line.options {
            FormatOptions::Elf(options) => {
                let marker = self.resolver.globals.get(GCC_LTO_MARKER);
                let has_gcc_lto = marker.is_some_and(|marker| marker.member.is_some());
                let number = self.resolver.objects.len() as u32;
                let frames = compiled.stack_frames.as_ref().map(|frames| (number, frames));
                let image = ElfImage::plan(self.into_graph(&**options, compiled)?, frames);
                let blame = |error| if has_gcc_lto { blame_gcc_lto(error) } else { error };
                Ok(Image::Elf(image.map_err(blame)?.into()))
            }
            FormatOptions::MachO(options) => {
                macho::image::link(self.into_graph(&**options, compiled)?).map(Image::MachO)
            }
        }
    }

    fn into_graph<F: Format>(
        self,
        options: &'a F,
        compiled: &'a Object<'a>,
    ) -> Result<LinkGraph<'a, F>> {
        let mut resolver = self.resolver;
        resolver.add_compiled(memory::borrow(compiled, Rank::default(), options.strip)?)?;
        let mut graph = resolver.bind(options)?;
        graph.bitcode_files = self.bitcode_files;
        Ok(graph)
    }
}
