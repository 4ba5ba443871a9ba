//! What this machine does for the compiler.

use super::{assembler, panics};
use crate::early_linker::Confirmation;
use brine_compiler::{AssemblyError, AssemblyText, Host};
use brine_platform::{Cpu, Platform};
use std::path::Path;

pub struct Machine<'m>(pub &'m Confirmation);

impl Host for Machine<'_> {
    fn assemble(
        &self,
        sources: &[&[AssemblyText]],
        platform: Platform,
        cpu: Cpu,
        folder: Option<&Path>,
    ) -> Result<Vec<Vec<u8>>, AssemblyError> {
        self.0.wait();
        // A saved link may be replayed where the folder is not.
        assembler::assemble(sources, platform, cpu, folder.filter(|folder| folder.is_dir()))
    }

    fn read_file(&self, path: &Path) -> Option<Vec<u8>> {
        std::fs::read(path).ok()
    }

    fn catch_panic(&self, work: &mut dyn FnMut()) -> Result<(), String> {
        panics::catch(work)
    }
}
