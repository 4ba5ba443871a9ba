//! Builds Cargo projects with brine's own optimiser, code generator and linker.
//!
//! This library gives a project's own xtask what `cargo brine build` does. No installed
//! `cargo-brine` is needed, because the xtask's executable serves as the compiler:
//!
//! ```no_run
//! fn main() -> cargo_brine::Result<()> {
//!     let brine = cargo_brine::init();
//!     let built = brine.build().args(["--release", "-p", "server"]).run()?;
//!     println!("{}", built.executables()[0].display());
//!     Ok(())
//! }
//! ```
//!
//! For the same reason, run that xtask with `--release`.

mod affected;
mod api;
mod args;
mod c_library;
mod cache;
mod cargo;
mod command;
mod config;
mod crate_record;
mod dep_info;
mod digests;
mod early_linker;
mod entry;
mod error;
mod last_build;
mod link;
mod link_inputs;
mod memo;
mod os;
mod paths;
mod pgo;
mod platforms;
mod programs;
mod report;
mod role;
mod script_output;
mod session;
mod settings;
mod stand_in;
mod test_records;
mod watch;
mod wrapper;

pub use api::{Brine, Build, Built, init};
pub use error::{Error, Result};

/// The whole of the `cargo-brine` executable. Not part of the library's interface.
#[doc(hidden)]
pub fn main() -> ! {
    entry::serve_if_called();
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    entry::exit_with(match stand_in::recognize(&args) {
        Some(tool) => stand_in::serve(tool, args),
        None => command::run(args),
    })
}
