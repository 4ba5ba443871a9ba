//! `cargo brine explain`: a page that shows a function after each phase, beside its source.
//!
//! The [`Explainer`] is told which functions are meant ([`choice`]), and keeps each [`Step`] that they
//! take. At the end it finds each line's [`source`], and makes a section of the [`page`] for each.

mod choice;
mod drawing;
mod page;
mod source;
mod step;

pub use page::Explanation;
pub use step::Step;

use crate::program::{Bodies, Catalogs, Program, Variant};
use crate::services::Host;
use brine_middle::SymbolId;
use choice::Choice;
use page::Instance;
use source::Source;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

pub struct Explainer<'s> {
    wanted: Option<&'s str>,
    choice: OnceLock<Choice>,
    steps: Mutex<BTreeMap<Trail, Vec<Step>>>,
}

/// The steps that one thread takes in order: a function's optimisation, or else the way of one of its
/// variants to machine code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trail(SymbolId, Option<Variant>);

impl<'s> Explainer<'s> {
    pub fn new(wanted: Option<&'s str>) -> Self {
        Self { wanted, choice: OnceLock::new(), steps: Mutex::default() }
    }

    pub fn choose(&self, program: &Program, bodies: &Bodies, catalogs: &Catalogs) {
        if let Some(wanted) = self.wanted {
            self.choice.get_or_init(|| choice::choose(program, bodies, catalogs, wanted));
        }
    }

    /// Where the symbol's steps go, if it has been chosen.
    #[inline]
    pub fn trail(&self, program: &Program, symbol: SymbolId, is_optimizing: bool) -> Option<Trail> {
        let (choice, (original, variant)) = (self.choice.get()?, program.clone_ids().split(symbol));
        let is_chosen =
            choice.functions.contains(&original) || choice.async_bodies.contains(&original);
        is_chosen.then_some(Trail(original, Some(variant).filter(|_| !is_optimizing)))
    }

    pub fn add(&self, trail: Trail, step: Step) {
        self.steps.lock().expect("no holder panics").entry(trail).or_default().push(step);
    }

    /// `output` is the file that is being linked.
    pub fn take(
        &self,
        program: &Program,
        catalogs: &Catalogs,
        host: &dyn Host,
        output: &Path,
    ) -> Explanation {
        let Some(choice) = self.choice.get() else { return Explanation::default() };
        let mut steps = self.steps.lock().expect("no holder panics");
        let output = output.file_name().unwrap_or_default().to_string_lossy();
        let mut section = |symbol: SymbolId, is_async_body| {
            let mut take = |variant| steps.remove(&Trail(symbol, variant));
            let instance = Instance {
                name: &program.demangled(symbol),
                output: &output,
                is_async_body,
                optimization: take(None)?,
                inner_code: take(Some(Variant::Inner)),
                code: take(Some(Variant::Original)),
            };
            let (lookup, folder) = (catalogs.lookup_from(symbol), &program.crate_of(symbol).folder);
            let description = instance.optimization.first()?.description;
            Some(instance.to_html(&mut Source::new(description, &lookup, folder.as_deref(), host)))
        };
        Explanation {
            functions: choice.functions.iter().filter_map(|&it| section(it, false)).collect(),
            async_bodies: choice.async_bodies.iter().filter_map(|&it| section(it, true)).collect(),
            similar: choice.similar.clone(),
        }
    }
}
