//! Garbage collection: marks the sections that the roots reach through relocations.
//!
//! Debug sections and unwind records describe code without keeping it alive. A reference to
//! `__start_NAME` or `__stop_NAME` keeps every section called `NAME`. Threads share the work as it
//! appears; what ends up marked does not depend on who marks it.

use super::frames::Frames;
use crate::format::{BoundaryRule, Format, ImagePart};
use crate::graph::LinkGraph;
use crate::input::{Family, InputSection, SectionRef, State, SymbolPlace, SymbolRef};
use crate::section_flags::SectionFlags;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub fn mark_live(graph: &mut LinkGraph<'_, impl Format>, frames: &Frames) {
    let marked = Marker::run(graph, frames);
    graph.objects.par_iter_mut().zip(marked).for_each(|(object, marked)| {
        for (section, is_marked) in object.sections.iter_mut().zip(marked) {
            if is_marked.into_inner() && section.state == State::Unreached {
                section.state = State::Live;
            }
        }
    });
}

struct Marker<'p, F> {
    graph: &'p LinkGraph<'p, F>,
    frames: &'p Frames,
    /// By object and section.
    marked: Vec<Vec<AtomicBool>>,
    /// Sections that `__start_` symbols could name, and whether one has.
    by_name: FxHashMap<&'p [u8], (Vec<SectionRef>, AtomicBool)>,
    dependents: FxHashMap<SectionRef, Vec<u32>>,
}

/// Sections that are marked, and whose references are yet to be followed.
type Worklist = Vec<SectionRef>;

impl<'p, F: Format> Marker<'p, F> {
    fn run(graph: &'p LinkGraph<'p, F>, frames: &'p Frames) -> Vec<Vec<AtomicBool>> {
        let unmarked = |count| std::iter::repeat_with(AtomicBool::default).take(count).collect();
        let mut marker = Self {
            graph,
            frames,
            marked: graph.objects.iter().map(|object| unmarked(object.sections.len())).collect(),
            by_name: FxHashMap::default(),
            dependents: FxHashMap::default(),
        };
        let roots = marker.mark_roots();
        rayon::scope(|scope| marker.drain(roots, scope));
        marker.marked
    }

    fn mark_roots(&mut self) -> Worklist {
        let graph = self.graph;
        let mut work = Worklist::new();
        for (contents, object) in graph.objects.iter().zip(0..) {
            for &(index, dependent) in &contents.dependents {
                self.dependents.entry(SectionRef { object, index }).or_default().push(dependent);
            }
            for (section, index) in contents.sections.iter().zip(0..) {
                let at = SectionRef { object, index };
                if section.state == State::Discarded
                    || section.flags.intersects(SectionFlags::DEPENDENT)
                {
                    continue;
                }
                if !graph.options.collect_garbage || is_root(section) {
                    self.mark(at, &mut work);
                } else if section.can_have_boundaries()
                    // glibc relies on this whatever the options say.
                    && (!graph.options.collect_bounded || section.name.starts_with(b"__libc_"))
                {
                    self.by_name.entry(section.name).or_default().0.push(at);
                }
            }
        }
        let exports = graph.exports.iter().map(|export| &export.symbol);
        exports.chain(&graph.roots).for_each(|&symbol| self.mark_symbol(symbol, &mut work));
        work
    }

    fn drain<'s>(&'s self, mut work: Worklist, scope: &rayon::Scope<'s>) {
        const SHARE: usize = 32;
        while let Some(at) = work.pop() {
            self.follow(at, &mut work);
            while work.len() >= 2 * SHARE {
                let share = work.split_off(work.len() - SHARE);
                scope.spawn(move |scope| self.drain(share, scope));
            }
        }
    }

    fn follow(&self, at: SectionRef, work: &mut Worklist) {
        let section = self.graph.section(at);
        if !section.flags.is_loaded() || section.is_frames() || section.state == State::Discarded {
            return;
        }
        for relocation in section.relocations.iter().chain(self.frames.references(at).copied()) {
            if let Some(target) = self.graph.target(at.object, relocation.symbol) {
                self.mark_symbol(target, work);
            }
        }
        for &index in self.dependents.get(&at).into_iter().flatten() {
            self.mark(SectionRef { index, ..at }, work);
        }
    }

    #[inline]
    fn mark_symbol(&self, at: SymbolRef, work: &mut Worklist) {
        let symbol = self.graph.symbol(at);
        match symbol.place {
            SymbolPlace::Section(index) => self.mark(SectionRef { object: at.object, index }, work),
            SymbolPlace::Boundary => {
                if let Some(BoundaryRule { part: ImagePart::Sections(name), .. }) =
                    self.graph.options.boundary(symbol.name)
                    && let Some((sections, is_named)) = self.by_name.get(name)
                    && !is_named.swap(true, Relaxed)
                {
                    sections.iter().for_each(|&at| self.mark(at, work));
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn mark(&self, at: SectionRef, work: &mut Worklist) {
        let marked = &self.marked[at.object as usize][at.index as usize];
        if !marked.load(Relaxed) && !marked.swap(true, Relaxed) {
            work.push(at);
        }
    }
}

/// Whether all of a live section is in use, and not only what relocations name.
pub fn is_kept_whole(graph: &LinkGraph<'_, impl Format>, section: &InputSection<'_>) -> bool {
    is_root(section)
        || section.can_have_boundaries()
        || !graph.options.conventions().collects_pieces
}

fn is_root(section: &InputSection<'_>) -> bool {
    let is_run_by_the_loader = match section.family {
        Family::Constructors | Family::Destructors => true,
        Family::Other => {
            matches!(section.name, b".init" | b".fini" | b".preinit_array" | b".jcr")
                || section.flags.intersects(SectionFlags::CALLED_BY_LOADER)
        }
        _ => false,
    };
    is_run_by_the_loader
        || !section.flags.is_loaded()
        || section.flags.intersects(SectionFlags::RETAINED | SectionFlags::NOTE)
}
