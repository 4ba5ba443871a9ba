//! What every stage is given.

use crate::cache::Cache;
use crate::profile::Profiling;
use crate::request::Options;
use crate::services::Services;
use crate::show::{Observers, Stage};
use brine_linker::Link;
use brine_middle::Pipeline;

/// `'a` is the lifetime of the link's inputs and of the compiler, from which results may borrow.
pub struct Context<'c, 'a> {
    pub options: &'a Options,
    pub pipeline: Option<&'a Pipeline>,
    pub services: Services<'a>,
    pub cache: &'a Cache<'a>,
    pub link: &'c Link<'a>,
    pub profiling: Option<Profiling<'c>>,
    pub observers: &'c Observers<'a>,
}

impl<'a> Context<'_, 'a> {
    pub fn is_counting(&self) -> bool {
        matches!(self.profiling, Some(Profiling::Count { .. }))
    }

    pub fn stage(&self, name: &'static str, total: u64) -> Stage<'a> {
        Stage::start(self.services.progress, name, total)
    }
}

/// The stages' working data, which is no longer needed. Dropping it frees it. That takes a while for
/// a large program, so the caller decides when, and whether.
#[derive(Default)]
pub struct Garbage<'a>(Vec<Box<dyn Erased + 'a>>);

trait Erased {}

impl<T> Erased for T {}

impl<'a> Garbage<'a> {
    pub(super) fn add(&mut self, value: impl Sized + 'a) {
        self.0.push(Box::new(value));
    }
}
