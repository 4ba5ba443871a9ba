//! Reads archive members in parallel, before it is certain that they are needed.
//!
//! Which members are extracted depends on the order of the inputs, and so is decided on one thread.
//! Reading them is most of the work. So a guess goes first that ignores the order: a name that
//! something wants and nothing defines takes its earliest offer. The members that this gives are
//! read as one wave, and what they want makes the next. A wrong guess costs only time.

use super::table::Globals;
use super::{Opened, ReadBitcode, Resolver, Unit};
use crate::Result;
use crate::input::Rank;
use rustc_hash::FxHashMap;

/// Members that have been read, with their names interned. An error counts only on extraction.
pub type Preloaded<'a, T> = FxHashMap<Rank, Result<Unit<'a, T>>>;

#[derive(Default)]
struct Guess {
    /// By global.
    sources: Vec<Source>,
    wanted: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
enum Source {
    #[default]
    Unknown,
    Member {
        input: u32,
        member: u64,
    },
    /// An object or a shared library defines it.
    Found,
}

impl<'a> Resolver<'a> {
    /// Interns every name in `inputs`, and reads the members that they are likely to need.
    pub(super) fn preload<T: Send>(
        &mut self,
        inputs: &mut [Opened<'a, T>],
        read_bitcode: ReadBitcode<'_, 'a, T>,
    ) -> Preloaded<'a, T> {
        let mut guess = Guess::default();
        for name in self.root_names() {
            guess.wanted.push(self.globals.intern(name.as_bytes()));
        }
        for input in inputs {
            guess.add_input(input, &mut self.globals);
        }
        let mut preloaded = Preloaded::default();
        loop {
            let mut wave = guess.take_wave();
            wave.retain(|rank| !preloaded.contains_key(rank));
            if wave.is_empty() {
                return preloaded;
            }
            let units = self.read_members(&wave, read_bitcode);
            for (rank, mut unit) in wave.into_iter().zip(units) {
                if let Ok(unit) = &mut unit {
                    guess.add_unit(unit, &mut self.globals);
                }
                preloaded.insert(rank, unit);
            }
        }
    }
}

impl Guess {
    fn source(&mut self, id: u32) -> &mut Source {
        if id as usize >= self.sources.len() {
            self.sources.resize(2 * id as usize + 1, Source::Unknown);
        }
        &mut self.sources[id as usize]
    }

    fn offer(&mut self, id: u32, source: Source) {
        if let known @ Source::Unknown = self.source(id) {
            *known = source;
        }
    }

    fn add_input<'a, T>(&mut self, input: &mut Opened<'a, T>, globals: &mut Globals<'a>) {
        match input {
            Opened::Units(units) => units.iter_mut().for_each(|unit| self.add_unit(unit, globals)),
            Opened::Archive { position, index, ids } => {
                ids.extend(index.iter().map(|&(name, _)| globals.intern_hashed(name)));
                for (&id, &(_, member)) in ids.iter().zip(&*index) {
                    self.offer(id, Source::Member { input: *position, member });
                }
            }
            Opened::Library { library, ids } => {
                ids.extend(library.definitions.iter().map(|symbol| globals.intern(symbol.name)));
                ids.iter().for_each(|&id| self.offer(id, Source::Found));
                let open = library.references.iter().filter(|it| it.is_open());
                self.wanted.extend(open.map(|reference| globals.intern(reference.name)));
            }
        }
    }

    fn add_unit<'a, T>(&mut self, unit: &mut Unit<'a, T>, globals: &mut Globals<'a>) {
        unit.intern(globals, |id, is_defined, is_weak| {
            if is_defined {
                *self.source(id) = Source::Found;
            } else if !is_weak {
                self.wanted.push(id);
            }
        });
    }

    fn take_wave(&mut self) -> Vec<Rank> {
        let mut wave = Vec::new();
        for id in std::mem::take(&mut self.wanted) {
            if let Source::Member { input, member } = *self.source(id) {
                wave.push(Rank { input, member });
            }
        }
        wave.sort_unstable();
        wave.dedup();
        wave
    }
}
