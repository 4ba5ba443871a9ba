//! Turns assembly text into sections and symbols.
//!
//! The [`Host`] runs the assembler, which reads exactly the dialect that the text was written for.
//! Its unit of work is a [`Source`]: the texts that become one object file, and so share symbols,
//! macros and sections. No text sees another source. A run takes some tens of milliseconds, so it is
//! given all the sources that the cache lacks, and none that the [`built_in`] assembler takes.

pub mod batch;
mod built_in;
mod frames;
pub mod syntax;
pub mod text;

use crate::cache::Cache;
use crate::services::{AssemblyError, AssemblyText, HOST_SECTION, Host};
use brine_backend_common::assembly::{as_label, as_symbol};
use brine_linker::{Binding, Object, Symbol, SymbolValue, read_assembled};
use brine_platform::{Cpu, Platform};
use serde_bytes::{ByteBuf, Bytes};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Copy)]
pub struct Assembler<'a> {
    pub platform: Platform,
    pub cpu: Cpu<'a>,
    /// The producer of the bitcode that the text came from, whose assembler the host will run.
    pub version: &'a str,
    pub host: &'a dyn Host,
    pub cache: &'a Cache<'a>,
}

/// What becomes one object file.
pub struct Source<'a> {
    texts: Vec<AssemblyText>,
    /// What the paths of included files are relative to.
    folder: Option<&'a Path>,
}

impl<'a> Source<'a> {
    /// Starts with the `global_asm!` of these modules.
    pub fn new(modules: &[String], folder: Option<&'a Path>, platform: Platform) -> Self {
        // The way back is a text of its own, since the assembler skips what follows an `.end`.
        let (leave, resume) = syntax::host_unwind_directives(platform);
        let back = syntax::host_section(platform) + resume;
        let texts = modules.iter().flat_map(|text| [format!("{leave}.text\n{text}"), back.clone()]);
        let texts =
            texts.map(|text| AssemblyText { pieces: vec![text], ..AssemblyText::default() });
        Self { texts: texts.collect(), folder }
    }

    fn reads_files(&self) -> bool {
        self.texts.iter().flat_map(|text| &text.pieces).any(|piece| includes_files(piece))
    }
}

/// Whether the text may have an `.include` or an `.incbin`.
pub fn includes_files(text: &str) -> bool {
    text.to_ascii_lowercase().contains(".inc")
}

impl Assembler<'_> {
    /// Returns an object for each source.
    pub fn assemble(&self, sources: &[Source]) -> Vec<Result<Object<'static>, AssemblyError>> {
        let built_in = |it: &Source| built_in::assemble(&it.texts, self.platform, self.cpu);
        let objects: Vec<_> = sources.iter().map(built_in).collect();
        let declined = sources.iter().zip(&objects).filter(|(_, object)| object.is_none());
        let mut others = self.by_host(&Vec::from_iter(declined.map(|it| it.0))).into_iter();
        let complete = |object: Option<_>| {
            let object = object.map_or_else(|| others.next().expect("one for each source"), Ok);
            object.map(|object| self.without_host(object))
        };
        objects.into_iter().map(complete).collect()
    }

    fn by_host(&self, sources: &[&Source]) -> Vec<Result<Object<'static>, AssemblyError>> {
        // A key covers all that a source can see, which it could not if that reads files.
        let key = |source: &&Source| {
            let subject = ("assembled", self.platform, self.cpu, self.version, &source.texts);
            (!source.reads_files()).then(|| self.cache.key(subject))
        };
        let keys: Vec<_> = sources.iter().map(key).collect();
        let mut files: Vec<_> =
            keys.iter().map(|&key| Some(Ok(self.cache.get::<ByteBuf>(key?)?.into_vec()))).collect();

        let mut runs = BTreeMap::<_, Vec<usize>>::new();
        for index in (0..sources.len()).filter(|&index| files[index].is_none()) {
            runs.entry(sources[index].folder.filter(|_| keys[index].is_none()))
                .or_default()
                .push(index);
        }
        for (folder, indices) in runs {
            let texts: Vec<_> = indices.iter().map(|&index| &sources[index].texts[..]).collect();
            for (index, file) in indices.into_iter().zip(self.run(&texts, folder)) {
                if let (Some(key), Ok(bytes)) = (keys[index], &file) {
                    self.cache.put(key, &Bytes::new(bytes));
                }
                files[index] = Some(file);
            }
        }
        files
            .into_iter()
            .map(|file| self.read(&file.expect("each is cached or in a run")?))
            .collect()
    }

    /// A run that fails is repeated in halves, until each faulty source is alone.
    fn run(
        &self,
        sources: &[&[AssemblyText]],
        folder: Option<&Path>,
    ) -> Vec<Result<Vec<u8>, AssemblyError>> {
        match self.host.assemble(sources, self.platform, self.cpu, folder) {
            Ok(files) => files.into_iter().map(Ok).collect(),
            Err(AssemblyError::Text(_)) if sources.len() > 1 => {
                let (first, second) = sources.split_at(sources.len() / 2);
                [first, second].into_iter().flat_map(|half| self.run(half, folder)).collect()
            }
            Err(error) => vec![Err(error); sources.len()],
        }
    }

    fn read(&self, file: &[u8]) -> Result<Object<'static>, AssemblyError> {
        read_assembled(file, self.platform)
            .map_err(|cause| AssemblyError::unsupported(cause.to_string(), None))
    }

    /// Takes out the section that the texts started in.
    fn without_host(&self, mut object: Object<'static>) -> Object<'static> {
        // On Arm, it has an unwind index that is named after it.
        while let Some(section) =
            object.sections.iter().position(|it| it.name.contains(HOST_SECTION))
        {
            remove_section(&mut object, section as u32);
        }
        // The placeholders for operands are recognised by their names as the text has them.
        for symbol in &mut object.symbols {
            let written = syntax::written_name(&symbol.name, self.platform);
            if as_symbol(&written).is_some() || as_label(&written).is_some() {
                symbol.name = written.into_owned().into();
            }
        }
        object
    }
}

/// Nothing may refer to the section.
fn remove_section(object: &mut Object, removed: u32) {
    object.sections.remove(removed as usize);
    for member in &mut object.group_members {
        member.section -= u32::from(member.section > removed);
    }
    for symbol in &mut object.symbols {
        match &mut symbol.value {
            SymbolValue::Section { section, .. } if *section == removed => erase(symbol),
            SymbolValue::Section { section, .. } if *section > removed => *section -= 1,
            _ => {}
        }
    }
}

/// Makes a symbol stand for nothing. It stays, so that the others keep their numbers.
pub fn erase(symbol: &mut Symbol) {
    (symbol.name, symbol.binding, symbol.value) =
        ("".into(), Binding::Local, SymbolValue::Absolute(0));
}
