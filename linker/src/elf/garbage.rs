//! Garbage collection: marks the sections that the roots reach through relocations.
//!
//! Debug sections and unwind records describe code without keeping it alive. A reference to
//! `__start_NAME` or `__stop_NAME` keeps every section called `NAME`.

use super::boundary::Boundary;
use super::frames::Frames;
use crate::input::elf_object::SHF_GNU_RETAIN;
use crate::input::{InputSection, SectionRef, State, SymbolPlace, SymbolRef};
use crate::program::Program;
use object::elf;
use rustc_hash::FxHashMap;

pub fn mark_live(program: &mut Program<'_>, frames: &Frames) {
    let live = Marker::new(program, frames).run();
    for (object, live) in program.objects.iter_mut().zip(live) {
        for (section, is_live) in object.sections.iter_mut().zip(live) {
            if is_live && section.state == State::Unreached {
                section.state = State::Live;
            }
        }
    }
}

struct Marker<'p> {
    program: &'p Program<'p>,
    frames: &'p Frames,
    /// By object and section.
    marked: Vec<Vec<bool>>,
    worklist: Vec<SectionRef>,
    /// Sections that `__start_` symbols could name, until one does.
    by_name: FxHashMap<&'p [u8], Vec<SectionRef>>,
    dependents: FxHashMap<SectionRef, Vec<u32>>,
}

impl<'p> Marker<'p> {
    fn new(program: &'p Program<'p>, frames: &'p Frames) -> Self {
        let marked = program.objects.iter().map(|object| vec![false; object.sections.len()]);
        let mut marker = Self {
            program,
            frames,
            marked: marked.collect(),
            worklist: Vec::new(),
            by_name: FxHashMap::default(),
            dependents: FxHashMap::default(),
        };
        for (contents, object) in program.objects.iter().zip(0..) {
            for &(index, dependent) in &contents.dependents {
                marker.dependents.entry(SectionRef { object, index }).or_default().push(dependent);
            }
            for (section, index) in contents.sections.iter().zip(0..) {
                let at = SectionRef { object, index };
                if section.state == State::Discarded || section.has(elf::SHF_LINK_ORDER) {
                    continue;
                }
                if !program.options.collect_garbage || is_root(section) {
                    marker.mark(at);
                } else if !section.name.starts_with(b".") {
                    marker.by_name.entry(section.name).or_default().push(at);
                }
            }
        }
        marker
    }

    fn run(mut self) -> Vec<Vec<bool>> {
        let program = self.program;
        let exports = program.exports.iter().map(|export| &export.symbol);
        exports.chain(&program.roots).for_each(|&symbol| self.mark_symbol(symbol));
        while let Some(at) = self.worklist.pop() {
            let section = program.section(at);
            if section.state == State::Discarded
                || !section.has(elf::SHF_ALLOC)
                || section.is_frames()
            {
                continue;
            }
            for relocation in section.relocations.iter() {
                self.follow(at.object, relocation.symbol);
            }
            for relocation in self.frames.references(at) {
                self.follow(at.object, relocation.symbol);
            }
            for index in self.dependents.remove(&at).unwrap_or_default() {
                self.mark(SectionRef { index, ..at });
            }
        }
        self.marked
    }

    #[inline]
    fn follow(&mut self, object: u32, symbol: u32) {
        if let Some(target) = self.program.target(object, symbol) {
            self.mark_symbol(target);
        }
    }

    #[inline]
    fn mark_symbol(&mut self, at: SymbolRef) {
        let symbol = self.program.symbol(at);
        match symbol.place {
            SymbolPlace::Section(index) => self.mark(SectionRef { object: at.object, index }),
            SymbolPlace::Boundary => {
                if let Some(Boundary::Start(name) | Boundary::End(name)) =
                    Boundary::named(symbol.name)
                {
                    self.by_name.remove(name).into_iter().flatten().for_each(|at| self.mark(at));
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn mark(&mut self, at: SectionRef) {
        if !std::mem::replace(&mut self.marked[at.object as usize][at.index as usize], true) {
            self.worklist.push(at);
        }
    }
}

fn is_root(section: &InputSection<'_>) -> bool {
    const RUN_BY_THE_LOADER: &[&[u8]] =
        &[b".init", b".fini", b".preinit_array", b".ctors", b".dtors"];
    !section.has(elf::SHF_ALLOC)
        || section.has(SHF_GNU_RETAIN)
        || section.kind == elf::SHT_NOTE
        || RUN_BY_THE_LOADER.iter().any(|prefix| section.name.starts_with(prefix))
}
