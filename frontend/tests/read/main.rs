//! Reads the bitcode that rustc makes of the files in `sources`, and that of the standard library.

mod damage;
mod functions;
mod globals;
mod support;
mod versions;
