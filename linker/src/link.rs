//! The two steps of a link, between which the caller compiles the bitcode.

use crate::elf::Image;
use crate::input::{Rank, elf_object, memory};
use crate::macho::{self, MachO};
use crate::program::Program;
use crate::resolve::{Origin, Provider, Resolver};
use crate::script::versions::Scope;
use crate::{Error, Files, InputFile, LinkLine, Object, Result, Toolchain, Visibility};
use rayon::prelude::*;

/// A link whose inputs are loaded and whose symbols are resolved.
pub struct Link<'a> {
    resolver: Resolver<'a>,
    /// In link order.
    bitcode_files: Vec<InputFile<'a>>,
    /// Where each bitcode file, numbered in the order of loading, stands in `bitcode_files`.
    bitcode_positions: Vec<usize>,
}

/// A symbol that a bitcode file defines or uses. Internal ones are left out.
#[derive(Clone, Copy, Debug)]
pub struct BitcodeSymbol<'a> {
    pub name: &'a str,
    pub defined: bool,
    pub weak: bool,
    pub visibility: Visibility,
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
    Undefined,
}

/// A native object's `.llvmbc` section.
#[derive(Clone, Debug)]
pub struct EmbeddedBitcode<'a> {
    pub object: NativeId,
    pub file: InputFile<'a>,
    pub bitcode: &'a [u8],
}

/// What replaces the bitcode files.
pub enum Compiled<'a> {
    Object(Object<'a>),
    Elf { name: String, bytes: Vec<u8> },
}

impl<'a> Link<'a> {
    /// `read_bitcode` is called from several threads, and now and then for a file that is not
    /// loaded after all. The second result holds what it returned for each of
    /// [`Link::bitcode_files`].
    pub fn resolve<T: Send>(
        line: &'a LinkLine,
        toolchain: &Toolchain,
        files: &'a dyn Files,
        read_bitcode: impl Fn(&InputFile<'a>) -> Result<(T, Vec<BitcodeSymbol<'a>>)> + Sync,
    ) -> Result<(Self, Vec<T>)> {
        let (resolver, kept) = Resolver::load(line, toolchain, files, &read_bitcode)?;
        let mut loaded: Vec<_> = kept.into_iter().enumerate().collect();
        loaded.sort_by_key(|&(index, _)| resolver.bitcode[index].1);
        let mut bitcode_positions = vec![0; loaded.len()];
        let mut bitcode_files = Vec::with_capacity(loaded.len());
        for (position, &(index, _)) in loaded.iter().enumerate() {
            bitcode_positions[index] = position;
            bitcode_files.push(resolver.bitcode[index].0.clone());
        }
        let kept = loaded.into_iter().map(|(_, kept)| kept).collect();
        Ok((Self { resolver, bitcode_files, bitcode_positions }, kept))
    }

    /// The bitcode files that were loaded, in link order.
    pub fn bitcode_files(&self) -> &[InputFile<'a>] {
        &self.bitcode_files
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

    pub fn definition(&self, name: &str) -> Definition {
        let Some(global) = self.resolver.globals.get(name.as_bytes()) else {
            return Definition::Undefined;
        };
        match global.provider() {
            Provider::Assignment => Definition::Linker,
            Provider::Native(claim) => Definition::Native(NativeId(claim.file)),
            Provider::Bitcode(claim) => {
                Definition::Bitcode(self.bitcode_positions[claim.file as usize])
            }
            Provider::Shared(_) => Definition::Shared,
            Provider::Nothing => Definition::Undefined,
        }
    }

    /// Names whose winning definition is in bitcode, and that machine code, a shared library, an
    /// option or the dynamic symbol table needs.
    pub fn needed_from_bitcode(&self) -> Vec<&'a str> {
        let needed = self.resolver.globals.iter().filter(|global| {
            matches!(global.provider(), Provider::Bitcode(_))
                && (global.used_natively || self.resolver.exports.scope(global) != Scope::Local)
        });
        needed.filter_map(|global| std::str::from_utf8(global.name).ok()).collect()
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

    /// Links with `compiled` in the place of the first bitcode file.
    pub fn finish(self, compiled: &'a [Compiled<'a>]) -> Result<Image<'a>> {
        Image::plan(self.into_program(compiled)?)
    }

    /// As [`Link::finish`], for a link line whose [`crate::Options::is_for_macos`].
    pub fn finish_for_macos(self, compiled: &'a [Compiled<'a>]) -> Result<MachO> {
        macho::link(self.into_program(compiled)?)
    }

    fn into_program(self, compiled: &'a [Compiled<'a>]) -> Result<Program<'a>> {
        let mut resolver = self.resolver;
        let input = resolver.bitcode.iter().map(|(_, rank)| rank.input).min().unwrap_or(0);
        let options = resolver.options;
        let read = |(position, compiled): (usize, &'a Compiled<'a>)| {
            let rank = Rank { input, member: position as u64 };
            match compiled {
                Compiled::Object(object) => memory::read(object, rank, options.strip),
                Compiled::Elf { name, bytes } => {
                    let file = InputFile { path: name.into(), member: None, bytes };
                    elf_object::read(file, rank, options)
                }
            }
        };
        let objects: Vec<_> = compiled.par_iter().enumerate().map(read).collect();

        for object in objects {
            resolver.enter_object(object?, Origin::Compiled)?;
        }
        resolver.extract_members::<()>(&|file| {
            Err(Error::new(format!("generated code needs {file}, which is bitcode"))
                .help("load it from the start, by naming one of its symbols in `-Wl,-u,SYMBOL`"))
        })?;
        Ok(Program { bitcode_files: self.bitcode_files, ..resolver.bind()? })
    }
}
