//! Link lines: arguments become options and an ordered list of inputs.
use crate::{Error, Files, Result};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Cc,
    Ld,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    Executable,
    Pie,
    Shared,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strip {
    Nothing,
    Debug,
    All,
}
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub output: PathBuf,
    pub kind: OutputKind,
    pub strip: Strip,
    /// The values of `-plugin-opt`, such as `O3` and `mcpu=x86-64`.
    pub plugin_options: Vec<String>,
}
#[derive(Clone, Debug)]
pub struct LinkLine {
    pub options: Options,
}
impl LinkLine {
    /// `args` leaves out the program's name. A leading `-flavor gnu` overrides `dialect`.
    pub fn parse(_args: &[OsString], _dialect: Dialect, _files: &dyn Files) -> Result<Self> {
        Err(Error::new("link lines cannot be read yet"))
    }
}
