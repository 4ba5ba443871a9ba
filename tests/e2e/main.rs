//! End-to-end tests: an optimised `cargo-brine`, run as a user runs it, with its verifiers on.

mod assembly;
mod bad_input;
mod bitcode;
mod cache;
mod code_options;
mod commands;
mod configuration;
mod conventions;
mod crate_types;
mod cross;
mod debuggers;
mod debugging;
mod folders;
mod freshness;
mod generated;
mod harness;
mod installing;
mod link_options;
mod macos;
mod optimiser;
mod programs;
mod progress;
mod rustc_codegen;
mod symbols;
mod watch;
mod whole_program;
