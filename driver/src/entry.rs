//! How a process of brine's starts and ends: it takes the [role](Role) that it was called in.

use crate::affected::runner;
use crate::early_linker::Prepared;
use crate::pgo::Pgo;
use crate::report::Reporter;
use crate::role::{FAILURE, Role, STATIC_LIBRARY};
use crate::session::Session;
use crate::{Result, crate_record, early_linker, link, link_inputs, os, wrapper};
use std::ffi::OsString;

/// If this process was started as one of the tools, does that tool's work and exits.
pub fn serve_if_called() {
    let mut args = std::env::args_os();
    let Some(role) = args.next().and_then(|name| Role::of_program(name.as_ref())) else { return };
    let mut args: Vec<_> = args.collect();
    let outcome = Session::inherited().and_then(|session| match role {
        Role::Rustc => wrapper::rustc(args, session),
        Role::Rustdoc if !runner::spare_doctests(&mut args) => Ok(Default::default()),
        Role::Rustdoc => wrapper::rustdoc(args, session),
        Role::Check => wrapper::check(args),
        Role::Linker if args == [early_linker::OPTION] => {
            early_linker::serve(session, |args, ready| linker(args, Session::inherited()?, ready));
            Ok(Default::default())
        }
        Role::Linker => early_linker::hand_over(&args)
            .unwrap_or_else(|| linker(args, session, Prepared::default()))
            .map(|()| Default::default()),
    });
    exit_with(outcome)
}

/// Ends this process as its child ended, or with the error.
pub fn exit_with(outcome: Result<std::process::ExitStatus>) -> ! {
    match outcome {
        Ok(status) => os::exit_like(status),
        Err(error) => {
            eprintln!("error: {error}");
            std::process::exit(FAILURE)
        }
    }
}

fn linker(args: Vec<OsString>, session: Option<Session>, prepared: Prepared) -> Result<()> {
    os::decline_huge_pages();
    let name = crate_record::of_final_crate()?.map(|record| record.name);
    // Doctests are linked while tests report their results, which progress lines would break up.
    let shown_name = name.filter(|name| name != wrapper::DOCTEST).unwrap_or_default();
    let reporter = Reporter::new(session.as_ref().map(|s| s.socket.as_path()), &shown_name);
    let mut settings = session.map(|session| session.settings).unwrap_or_default();
    settings.pgo = Pgo::of_this_link()?;
    let confirmation = prepared.confirmation.clone();
    let outcome = match &*args {
        [option, archive, folders @ ..] if option == STATIC_LIBRARY => {
            link::finish_static_library(archive.as_ref(), folders, &settings, &reporter)
        }
        _ => link::run(&args, &settings, prepared, &reporter),
    };
    confirmation.wait();
    match confirmation.is_needed() {
        true => reporter.count("links foreseen"),
        false => outcome.iter().for_each(|_| early_linker::leave_call(&args)),
    }
    let outcome = outcome.and_then(|inputs| link_inputs::note(&inputs));
    reporter.finish(outcome.is_ok());
    outcome
}
