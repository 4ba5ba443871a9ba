//! The worker threads of one link.
//!
//! The pool has a place for every core. The first worker runs on the token that cargo gave to
//! rustc, and each other one starts when the jobserver has a token free, which may be never.

use crate::early_linker::Confirmation;
use crate::{Error, Result, os};
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use std::sync::mpsc;
use std::thread;

/// Only address space, until it is used.
const STACK_BYTES: usize = 256 << 20;

/// Runs `work` in a pool of exactly `threads`, or of as many as the jobserver allows.
pub fn run<T: Send>(
    threads: Option<usize>,
    confirmation: &Confirmation,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let fail = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot start threads: {cause}")).help("try `--threads 1`")
    };
    let jobserver = if threads.is_none() { os::inherited_jobserver() } else { None };
    let count = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));

    let mut waiting = Vec::new();
    let start_or_defer = |worker: ThreadBuilder| {
        if worker.index() == 0 || jobserver.is_none() {
            return start(worker);
        }
        waiting.push(worker);
        Ok(())
    };
    let pool = ThreadPoolBuilder::new().num_threads(count).spawn_handler(start_or_defer).build();
    let pool = pool.map_err(|cause| fail(&cause))?;

    // The tokens wait in this channel, and go back when it is dropped.
    let (hold, _held) = mpsc::channel();
    let wanted = waiting.len();
    let on_token = move |token: std::io::Result<jobserver::Acquired>| {
        // Without another worker the link is only slower.
        if let (Ok(token), Some(worker)) = (token, waiting.pop())
            && start(worker).is_ok()
        {
            _ = hold.send(token);
        }
    };
    let helper = jobserver.map(|client| client.into_helper_thread(on_token)).transpose();
    let helper = helper.map_err(|cause| fail(&cause))?;
    let mut outcome = None;
    pool.in_place_scope(|scope| {
        scope.spawn(|_| outcome = Some(work()));
        // A process that ends after a wrong guess could not give its tokens back.
        confirmation.wait();
        helper.iter().for_each(|helper| (0..wanted).for_each(|_| helper.request_token()));
    });
    outcome.expect("the scope has waited for it")
}

fn start(worker: ThreadBuilder) -> std::io::Result<()> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(|| worker.run()).map(drop)
}
