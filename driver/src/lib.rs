//! Builds Cargo projects with brine's own optimiser, code generator and linker.

mod crate_record;
mod error;
mod link;
mod os;
mod report;
mod settings;

pub use error::{Error, Result};

/// Links as the arguments ask.
#[doc(hidden)]
pub fn main() -> Result<()> {
    let reporter = report::Reporter::new(None, "");
    link::run(std::env::args_os().skip(1).collect(), &settings::Settings::default(), &reporter)
}
