//! Caches work on one function that depends on what it asks about other symbols.
//!
//! What will be asked is not known beforehand, so there are two entries, as with the "verifying
//! traces" of Mokhov, Mitchell and Peyton Jones, "Build Systems à la Carte" (2018). The subject's
//! key leads to the questions that were asked. Today's answers to those make the key of the result.
//!
//! Neither holds a name or a [`SymbolId`]. Symbols are numbered as they are met: first those that
//! the subject names, then those that each answer names. So a result serves whichever symbols take
//! those places, provided that the same ones among them are equal.

use crate::cache::{Cache, Digest, Key};
use brine_middle::SymbolId;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::hash::{Hash, Hasher};

/// The methods of the same names, through which the optimiser and the back end see the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    Constant,
    Summary,
    MayBind,
    IsNear,
    Alignment,
}

#[derive(Default)]
pub struct Answer<'a> {
    /// Stands for all but the identity of the symbols.
    pub digest: u128,
    pub symbols: &'a [SymbolId],
}

impl From<bool> for Answer<'_> {
    fn from(yes: bool) -> Self {
        Self { digest: yes.into(), symbols: &[] }
    }
}

pub trait Answers {
    fn answer(&self, question: Question, symbol: SymbolId) -> Answer<'_>;
}

thread_local! {
    /// A world serves all threads at once, and only the thread tells whose question it is.
    static ASKED: RefCell<Vec<(Question, SymbolId)>> = const { RefCell::new(Vec::new()) };
}

/// Notes that the work that this thread is doing depends on an answer.
pub fn note(question: Question, symbol: SymbolId) {
    ASKED.with_borrow_mut(|asked| {
        if asked.last() != Some(&(question, symbol)) {
            asked.push((question, symbol));
        }
    });
}

/// Gives each distinct symbol the next number.
pub struct Numbering {
    pub symbols: Vec<SymbolId>,
    numbers: FxHashMap<SymbolId, u32>,
}

impl Numbering {
    pub fn new() -> Self {
        let numbers = FxHashMap::with_capacity_and_hasher(56, Default::default());
        Self { symbols: Vec::with_capacity(56), numbers }
    }

    pub fn number(&mut self, symbol: SymbolId) -> u32 {
        *self.numbers.entry(symbol).or_insert_with(|| {
            self.symbols.push(symbol);
            self.symbols.len() as u32 - 1
        })
    }
}

/// Describe the subject, then [`recall`](Self::recall). Failing that, do the work on this thread
/// and [`keep`](Self::keep) its result.
pub struct Inquiry<'i> {
    cache: &'i Cache,
    answers: &'i dyn Answers,
    met: Numbering,
    subject: Digest,
}

type Questions = Vec<(Question, u32)>;

/// A result, and the symbols that it refers to by their positions in this list.
pub struct Outcome<T> {
    pub value: T,
    pub symbols: Vec<SymbolId>,
}

impl<'i> Inquiry<'i> {
    pub fn new(cache: &'i Cache, answers: &'i dyn Answers, subject: impl Hash) -> Self {
        let mut inquiry = Self { cache, answers, met: Numbering::new(), subject: <_>::default() };
        inquiry.describe(subject);
        inquiry
    }

    pub fn describe(&mut self, part: impl Hash) {
        part.hash(&mut self.subject);
    }

    /// Adds a symbol that the subject names.
    pub fn name(&mut self, symbol: SymbolId) {
        self.subject.write_u32(self.met.number(symbol));
    }

    /// Makes an answer part of the subject, so that few lists of questions share a key.
    pub fn glance(&mut self, question: Question, symbol: SymbolId) {
        self.subject.write_u128(self.answers.answer(question, symbol).digest);
    }

    pub fn recall<'d, T: Deserialize<'d>>(&mut self) -> Option<Outcome<T>> {
        ASKED.with_borrow_mut(Vec::clear);
        let (cache, key, named) = (self.cache, self.key(), self.met.symbols.len());
        cache.all(key).find_map(|questions: Questions| {
            let outcome = self.replay(key, &questions);
            if outcome.is_none() {
                self.met.symbols.drain(named..).for_each(|met| _ = self.met.numbers.remove(&met));
            }
            outcome
        })
    }

    /// `value` refers to `symbols` by their positions.
    pub fn keep(mut self, value: &impl Serialize, symbols: &[SymbolId]) {
        let (key, mut evidence) = (self.key(), Digest::default());
        let (mut questions, mut seen) = (Questions::new(), FxHashSet::default());
        let unmet = "a symbol is known only from the function or from an answer";
        ASKED.with_borrow(|asked| {
            for &(question, symbol) in asked.iter().filter(|&&asked| seen.insert(asked)) {
                let number = *self.met.numbers.get(&symbol).expect(unmet);
                questions.push((question, number));
                self.ask(question, number, &mut evidence);
            }
        });
        let number = |symbol| *self.met.numbers.get(symbol).expect(unmet);
        let numbers: Vec<u32> = symbols.iter().map(number).collect();
        self.cache.put(self.result_key(key, &evidence), &(numbers, value));
        self.cache.put(key, &questions);
    }

    fn replay<'d, T: Deserialize<'d>>(
        &mut self,
        key: Key,
        questions: &Questions,
    ) -> Option<Outcome<T>> {
        let mut evidence = Digest::default();
        for &(question, number) in questions {
            // An earlier answer was a different one.
            self.met.symbols.get(number as usize)?;
            self.ask(question, number, &mut evidence);
        }
        let (numbers, value): (Vec<u32>, T) = self.cache.get(self.result_key(key, &evidence))?;
        let symbols = numbers.into_iter().map(|number| self.met.symbols[number as usize]);
        Some(Outcome { value, symbols: symbols.collect() })
    }

    fn ask(&mut self, question: Question, number: u32, evidence: &mut Digest) {
        let answer = self.answers.answer(question, self.met.symbols[number as usize]);
        (question as u8, number, answer.digest, answer.symbols.len() as u32).hash(evidence);
        answer.symbols.iter().for_each(|&symbol| evidence.write_u32(self.met.number(symbol)));
    }

    fn key(&self) -> Key {
        self.cache.key(("questions", self.subject.finish128()))
    }

    fn result_key(&self, key: Key, evidence: &Digest) -> Key {
        self.cache.key(("result", key, evidence.finish128()))
    }
}
