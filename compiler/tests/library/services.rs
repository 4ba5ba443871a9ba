//! Services that keep everything in memory.

use brine_compiler::{AssemblyError, AssemblyText, HOST_SECTION, Host, Key, Store};
use brine_platform::Platform;
use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

/// Compiles a library without `std` to an object file.
pub fn rustc(source: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.rs"), source).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=obj", "-Cpanic=abort"]).args(flags);
    rustc.args(["--cap-lints=allow", "-Ccodegen-units=1"]).arg(folder.path().join("app.rs"));
    assert!(rustc.arg("--out-dir").arg(folder.path()).status().unwrap().success());
    std::fs::read(folder.path().join("app.o")).unwrap()
}

/// The linker's only input.
pub struct OneFile<'b>(pub &'b [u8]);

impl brine_linker::Files for OneFile<'_> {
    fn exists(&self, path: &Path) -> bool {
        path == Path::new("app.o")
    }

    fn map(&self, path: &Path) -> io::Result<&[u8]> {
        self.exists(path).then_some(self.0).ok_or(io::ErrorKind::NotFound.into())
    }
}

/// Has rustc assemble each source once.
#[derive(Default)]
pub struct MemoryHost(Mutex<BTreeMap<String, Vec<u8>>>);

impl Host for MemoryHost {
    fn assemble(
        &self,
        sources: &[&[AssemblyText]],
        _: Platform,
        _: brine_platform::Cpu,
        _: Option<&Path>,
    ) -> Result<Vec<Vec<u8>>, AssemblyError> {
        let statement = |text: &AssemblyText| {
            let [whole] = &text.pieces[..] else { panic!("no test has a `sym` operand in `asm!`") };
            let syntax = if text.is_intel { "" } else { "att_syntax" };
            format!("core::arch::asm!({whole:?}, options(raw, nostack, {syntax}));")
        };
        let mut objects = self.0.lock().unwrap();
        let objects = sources.iter().map(|texts| {
            let body: String = texts.iter().map(statement).collect();
            let attributes =
                format!("#[unsafe(no_mangle)] #[unsafe(link_section = {HOST_SECTION:?})]");
            let source = format!("#![no_std] {attributes} unsafe fn host() {{ {body} }}");
            let flags = ["-Cforce-unwind-tables=no"];
            objects.entry(source).or_insert_with_key(|source| rustc(source, &flags)).clone()
        });
        Ok(objects.collect())
    }

    fn read_file(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }
}

#[derive(Default)]
pub struct MemoryStore(boxcar::Vec<(Key, Vec<u8>)>);

impl Store for MemoryStore {
    fn compiler_id(&self) -> u128 {
        0
    }

    fn find<'s>(&'s self, key: Key, visit: &mut dyn FnMut(&'s [u8]) -> ControlFlow<()>) {
        let mut entries = self.0.iter().map(|(_, entry)| entry).filter(|entry| entry.0 == key);
        _ = entries.try_for_each(|(_, value)| visit(value));
    }

    fn put(&self, key: Key, value: &[u8]) {
        self.0.push((key, value.into()));
    }
}
