//! Caches work on one function that has dynamic dependencies: it asks about other symbols as it goes.
//!
//! The method is that of the "constructive traces" in Mokhov, Mitchell and Peyton Jones, "Build
//! Systems à la Carte" (2018). What will be asked is not known beforehand, so there are two entries:
//!
//! ```text
//! hash(function, options)                    ->  the questions that the work asked
//! hash(that key, the answers to them today)  ->  the result
//! ```
//!
//! Neither holds a name or a [`SymbolId`]. Symbols are numbered as they are met: first those that
//! the function refers to, then those that each answer refers to. So a result serves whichever
//! symbols take those places, provided that the same ones among them are equal.

use super::{Cache, Digest};
use crate::program::LocalSymbol;
use crate::services::Key;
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
    /// A hash of the answer that ignores symbol ids.
    pub digest: u128,
    /// The symbols that it refers to.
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

/// The questions that the work on one function has asked, in order.
#[derive(Default)]
pub struct QuestionLog(RefCell<Vec<(Question, SymbolId)>>);

impl QuestionLog {
    pub(super) fn clear(&mut self) {
        self.0.get_mut().clear();
    }

    pub fn recording<'r, T>(&'r self, source: &'r T) -> Recording<'r, T> {
        Recording { log: self, source }
    }
}

/// A view of `T` that logs each question. Cached work sees the program only through these.
pub struct Recording<'r, T> {
    log: &'r QuestionLog,
    source: &'r T,
}

impl<'r, T> Recording<'r, T> {
    /// Logs the question, and returns what can answer it.
    #[inline]
    pub fn ask(&self, question: Question, symbol: SymbolId) -> &'r T {
        let mut asked = self.log.0.borrow_mut();
        // The answers about a local symbol never change.
        if asked.last() != Some(&(question, symbol)) && LocalSymbol::of(symbol).is_none() {
            asked.push((question, symbol));
        }
        self.source
    }

    /// For an answer that the key covers already, or that cannot reach the result.
    pub fn unlogged(&self) -> &'r T {
        self.source
    }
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

    fn truncate(&mut self, count: usize) {
        self.symbols.drain(count..).for_each(|symbol| _ = self.numbers.remove(&symbol));
    }
}

/// Add all inputs that are known beforehand, then [`look_up`](Self::look_up) the result. On a miss,
/// do the work with a [`QuestionLog`] and [`store`](Self::store) the result.
pub struct Query<'q, 's> {
    cache: &'q Cache<'s>,
    answers: &'q dyn Answers,
    met: Numbering,
    inputs: Digest,
}

/// Each with the number of the symbol that it is about.
type Questions = Vec<(Question, u32)>;

/// A cached result, and the symbols that it refers to by their positions in this list.
pub struct Hit<T> {
    pub value: T,
    pub symbols: Vec<SymbolId>,
}

impl<'q, 's> Query<'q, 's> {
    pub fn new(cache: &'q Cache<'s>, answers: &'q dyn Answers, input: impl Hash) -> Self {
        let mut query = Self { cache, answers, met: Numbering::new(), inputs: Digest::default() };
        query.add_input(input);
        query
    }

    pub fn add_input(&mut self, input: impl Hash) {
        input.hash(&mut self.inputs);
    }

    /// Adds a symbol that the function refers to.
    pub fn add_symbol(&mut self, symbol: SymbolId) {
        self.inputs.write_u32(self.met.number(symbol));
    }

    /// Adds the answer to a likely question, so that fewer lists of questions share a key.
    pub fn add_answer(&mut self, question: Question, symbol: SymbolId) {
        self.inputs.write_u128(self.answers.answer(question, symbol).digest);
    }

    pub fn look_up<T: Deserialize<'s>>(&mut self) -> Option<Hit<T>> {
        let (cache, key, own_symbols) = (self.cache, self.key(), self.met.symbols.len());
        cache.find_map(key, |questions: Questions| {
            let hit = self.replay(key, &questions);
            if hit.is_none() {
                self.met.truncate(own_symbols);
            }
            hit
        })
    }

    /// `value` refers to `symbols` by their positions.
    pub fn store(mut self, log: &QuestionLog, value: &impl Serialize, symbols: &[SymbolId]) {
        let (key, mut answers) = (self.key(), Digest::default());
        let (mut questions, mut seen) = (Questions::new(), FxHashSet::default());
        let unmet = "a symbol is known only from the function or from an answer";
        for &(question, symbol) in log.0.borrow().iter().filter(|&&asked| seen.insert(asked)) {
            let number = *self.met.numbers.get(&symbol).expect(unmet);
            questions.push((question, number));
            self.hash_answer(question, number, &mut answers);
        }
        let number = |symbol| *self.met.numbers.get(symbol).expect(unmet);
        let numbers: Vec<u32> = symbols.iter().map(number).collect();
        self.cache.put(self.result_key(key, &answers), &(numbers, value));
        self.cache.put(key, &questions);
    }

    /// Asks the questions again, and looks for a result that was computed from the same answers.
    fn replay<T: Deserialize<'s>>(&mut self, key: Key, questions: &Questions) -> Option<Hit<T>> {
        let mut answers = Digest::default();
        for &(question, number) in questions {
            // If the symbol has not been met, an earlier answer has changed.
            self.met.symbols.get(number as usize)?;
            self.hash_answer(question, number, &mut answers);
        }
        let (numbers, value): (Vec<u32>, T) = self.cache.get(self.result_key(key, &answers))?;
        let symbols = numbers.into_iter().map(|number| self.met.symbols[number as usize]);
        Some(Hit { value, symbols: symbols.collect() })
    }

    fn hash_answer(&mut self, question: Question, number: u32, answers: &mut Digest) {
        let answer = self.answers.answer(question, self.met.symbols[number as usize]);
        (question as u8, number, answer.digest, answer.symbols.len() as u32).hash(answers);
        answer.symbols.iter().for_each(|&symbol| answers.write_u32(self.met.number(symbol)));
    }

    fn key(&self) -> Key {
        self.cache.key(("questions", self.inputs.finish128()))
    }

    fn result_key(&self, key: Key, answers: &Digest) -> Key {
        self.cache.key(("result", key, answers.finish128()))
    }
}
