//! What the optimiser may know of the program: its constants, and the functions that are done.

use super::Round;
use super::optimized::Optimized;
use super::order::is_bound;
use crate::cache::{Answer, Answers, Question, Recording};
use crate::program::{
    Bodies, Body, CloneIds, LocalSymbol, Program, Variant, is_location, reachable,
};
use brine_middle::{Data, OptLevel, ProgramFacts, Summary, SymbolId};
use rayon::prelude::*;
use std::sync::OnceLock;

/// The tables are indexed by the symbols of the bitcode. A clone is found through its original.
pub struct Facts<'a> {
    /// Of what the roots lead to.
    pub bodies: Bodies,
    pub properties: Vec<Properties>,
    /// See [`Order::may_bind`](super::order::Order::may_bind).
    pub may_bind: Vec<bool>,
    pub functions: Vec<OnceLock<Box<Optimized<'a>>>>,
    pub clone_ids: CloneIds,
    /// Whether constructors run, so that one can test the CPU.
    pub is_hosted: bool,
    /// Whether a crate may learn from those that use it, as in a [whole program](Program::is_whole).
    pub looks_up: bool,
    pub makes_clones: bool,
    /// By symbol: the statics that count as constant. Only a whole program has any entries.
    pub never_written: Vec<bool>,
}

/// What is asked of a symbol at every mention, kept small so that all of them fit the CPU's cache.
/// The default is that of a symbol without a body.
#[derive(Clone, Copy, Default)]
pub struct Properties {
    /// Its crate's position.
    pub owner: u32,
    /// An estimate of the time that it takes to compile.
    pub work: u32,
    pub is_function: bool,
    /// It is a function whose body says what it will be when the program runs.
    pub is_final: bool,
    /// Its body comes from a precompiled library, which also has its machine code.
    pub is_external: bool,
    /// See [`Program::is_placed`].
    pub is_placed: bool,
    /// It is a function at opt-level 0.
    pub is_unoptimized: bool,
    /// See [`Round::deferred`].
    pub is_deferred: bool,
    /// It is data that the optimiser may look at.
    pub is_constant: bool,
    pub has_references: bool,
    /// The logarithm of [`Program::alignment`].
    pub align_bits: u8,
}

/// The properties of each symbol.
pub fn properties(program: &Program, bodies: &Bodies, round: &Round) -> Vec<Properties> {
    let of = |symbol: SymbolId| {
        let align_bits = program.alignment(symbol).trailing_zeros() as u8;
        let Some(body) = &bodies[symbol.index()] else {
            return Properties { align_bits, ..Properties::default() };
        };
        let function = body.as_function();
        Properties {
            owner: program.owner(symbol) as u32,
            work: function.map_or(0, |function| function.work as u32),
            is_function: function.is_some(),
            is_final: function.is_some() && program.is_final(symbol),
            is_external: program.symbol(symbol).is_external,
            is_placed: program.is_placed(symbol),
            is_unoptimized: function.is_some_and(|function| function.opt_level == OptLevel::O0),
            is_deferred: round.deferred.get(symbol.index()) == Some(&true),
            is_constant: is_visible_constant(program, bodies, symbol)
                || round.never_written.get(symbol.index()) == Some(&true),
            has_references: !body.references.is_empty(),
            align_bits,
        }
    };
    (0..bodies.len()).into_par_iter().map(SymbolId::new).map(of).collect()
}

/// Whether the symbol's contents are known, and the optimiser may look at them.
///
/// A panic's `Location` is kept from it: one inserted line changes all those after it, and as mere
/// addresses they are bound at link time. What only looks like one is merely not folded.
fn is_visible_constant(program: &Program, bodies: &Bodies, symbol: SymbolId) -> bool {
    bodies[symbol.index()].as_deref().and_then(Body::as_data).is_some_and(|data| {
        program.definition(symbol).is_constant
            && program.is_final(symbol)
            && !is_location(program, bodies, data)
    })
}

impl<'a> Facts<'a> {
    /// A clone has none.
    pub fn body(&self, symbol: SymbolId) -> Option<&Body> {
        self.bodies.get(symbol.index())?.as_deref()
    }

    /// The function that the symbol is a variant of, if that is done.
    pub fn function(&self, symbol: SymbolId) -> Option<(&Optimized<'a>, Variant)> {
        let (original, variant) = self.clone_ids.split(symbol);
        Some((self.functions[original.index()].get()?, variant))
    }

    /// Whether a direct call in `user` may rely on the summary of `callee`.
    pub(super) fn is_bound(&self, user: SymbolId, callee: SymbolId) -> bool {
        let may_look_up = self.looks_up && self.may_bind[callee.index()];
        is_bound(self.properties[user.index()], self.properties[callee.index()], may_look_up)
    }

    /// For every id, those of clones too: whether the roots still lead to it after optimisation.
    pub fn live_symbols(&self, program: &Program, roots: &[SymbolId]) -> Vec<bool> {
        reachable(self.clone_ids.id_count(), roots, |symbol| {
            let function = self.function(symbol).filter(|_| !program.symbol(symbol).is_external);
            let data = self.body(symbol).filter(|body| body.as_data().is_some());
            let in_code =
                function.into_iter().flat_map(|(function, variant)| function.references(variant));
            in_code.chain(data.into_iter().flat_map(|body| body.references.iter().copied()))
        })
    }

    /// The number of nodes in the functions that are done and live.
    pub fn size(&self, is_live: &[bool]) -> u64 {
        let live = self.functions.iter().zip(is_live).filter(|(_, is_live)| **is_live);
        live.filter_map(|(function, _)| Some(function.get()?.variants[0].work)).sum()
    }

    fn constant_body(&self, symbol: SymbolId) -> Option<&Body> {
        self.properties.get(symbol.index()).filter(|properties| properties.is_constant)?;
        self.body(symbol)
    }

    /// Nothing is said of a clone.
    fn alignment(&self, symbol: SymbolId) -> u32 {
        self.properties.get(symbol.index()).map_or(1, |it| 1 << it.align_bits)
    }

    fn may_bind(&self, symbol: SymbolId) -> bool {
        self.may_bind[self.clone_ids.original(symbol).index()]
    }
}

impl ProgramFacts for Recording<'_, Facts<'_>> {
    fn constant(&self, symbol: SymbolId) -> Option<&Data> {
        self.ask(Question::Constant, symbol).constant_body(symbol)?.as_data()
    }

    fn summary(&self, symbol: SymbolId) -> Option<&Summary> {
        let (function, variant) = self.ask(Question::Summary, symbol).function(symbol)?;
        function.summary(variant)
    }

    fn may_bind(&self, symbol: SymbolId) -> bool {
        self.ask(Question::MayBind, symbol).may_bind(symbol)
    }

    fn alignment(&self, symbol: SymbolId) -> u32 {
        self.ask(Question::Alignment, symbol).alignment(symbol)
    }

    fn wide_vectors_flag(&self) -> Option<SymbolId> {
        self.unlogged().is_hosted.then(|| LocalSymbol::WideVectorsFlag.id())
    }

    fn outlined_symbol(&self, number: usize) -> SymbolId {
        LocalSymbol::Outlined(number).id()
    }

    fn inner_symbol(&self, of: SymbolId) -> Option<SymbolId> {
        let &Facts { clone_ids, makes_clones, .. } = self.unlogged();
        (makes_clones && clone_ids.original(of) == of).then(|| clone_ids.id(of, Variant::Inner))
    }
}

impl Answers for Facts<'_> {
    fn answer(&self, question: Question, symbol: SymbolId) -> Answer<'_> {
        let answer = match question {
            Question::Constant => self
                .constant_body(symbol)
                .map(|body| Answer { digest: body.digest, symbols: &body.references }),
            Question::Summary => self.function(symbol).map(|(function, variant)| Answer {
                digest: function.digest ^ variant as u128,
                symbols: &function.symbols,
            }),
            Question::MayBind => Some(self.may_bind(symbol).into()),
            Question::Alignment => {
                Some(Answer { digest: self.alignment(symbol).into(), symbols: &[] })
            }
            Question::IsNear => unreachable!("only a back end asks that"),
        };
        answer.unwrap_or_default()
    }
}
