//! What a link line for macOS asks for.

use super::arch::Cpu;
use super::version::Version;
use crate::options::{InputMode, Symbolic};
use crate::{Options, OutputKind};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct MachOOptions {
    pub cpu: &'static Cpu,
    pub common: Options,
    /// The oldest macOS that is to run the image.
    pub minimum: Version,
    pub sdk: Version,
    pub inputs: Vec<(AppleInput, InputMode)>,
    pub framework_dirs: Vec<PathBuf>,
    pub is_bundle: bool,
    pub current_version: Version,
    pub compatibility_version: Version,
    /// Names that the loader is to look for in every image (`-U`).
    pub looked_up: Vec<String>,
    pub chains: Option<bool>,
    pub header_padding: u64,
    pub is_unsigned: bool,
    /// `-sectcreate`: section specifiers with their contents.
    pub created: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub enum AppleInput {
    Path(PathBuf),
    Library(String),
    Framework(String),
}

impl std::ops::Deref for MachOOptions {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.common
    }
}

impl MachOOptions {
    /// Those of a line that only names the processor.
    pub fn new(cpu: &'static Cpu) -> Self {
        let mut common =
            Options { output: "a.out".into(), kind: OutputKind::Pie, ..Options::default() };
        // A reference names the image that is to serve it, so no other can take its place.
        common.exports.symbolic = Symbolic::All;
        Self {
            cpu,
            common,
            minimum: Version::default(),
            sdk: Version::default(),
            inputs: Vec::new(),
            framework_dirs: Vec::new(),
            is_bundle: false,
            current_version: Version::default(),
            compatibility_version: Version::default(),
            looked_up: Vec::new(),
            chains: None,
            header_padding: 0,
            is_unsigned: false,
            created: Vec::new(),
        }
    }

    pub fn install_name(&self) -> &[u8] {
        self.soname.as_ref().map_or(self.output.as_path(), Path::new).as_os_str().as_encoded_bytes()
    }
}
