//! The linker by itself, for native objects only: `rustc -Clinker=.../examples/native_linker main.rs`.
//! Under a name that ends in `-ld` it takes `ld`'s arguments, and otherwise a C compiler's.

#[path = "../tests/link/host.rs"]
mod host;

use brine_linker::Dialect;
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    let is_ld = args[0].to_string_lossy().ends_with("-ld");
    match host::link(&args[1..], if is_ld { Dialect::Ld } else { Dialect::Cc }) {
        Ok(host::Reports { shown, warnings }) => {
            print!("{shown}");
            eprint!("{warnings}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
