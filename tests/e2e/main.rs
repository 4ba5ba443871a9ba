//! End-to-end tests: an optimised `cargo-brine`, run as a user runs it, with its verifiers on.

mod assembly;
mod bad_input;
mod bitcode;
mod cache;
mod code_options;
mod command_line;
mod commands;
mod configuration;
mod conventions;
mod crate_types;
mod cross;
mod cross_static_library;
mod custom_targets;
mod debuggers;
mod debugging;
mod explain;
mod folders;
mod freshness;
mod generated;
mod harness;
mod installing;
mod kernels;
mod link_options;
mod macos;
#[cfg(target_arch = "x86_64")]
mod musl;
mod optimiser;
mod programs;
mod progress;
mod rustc_codegen;
mod saved_links;
mod stand_in;
mod symbols;
mod watch;
mod whole_program;
mod wide_vectors;
