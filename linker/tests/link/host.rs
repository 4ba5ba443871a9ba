//! The little that a driver does for the linker: files, and the C toolchain's directories.

use brine_linker::{
    Dialect, Error, Files, Image, Link, LinkLine, Object, Report, Result, Toolchain,
};
use brine_platform::Architecture;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

/// Files stay mapped until the process ends.
pub struct Disk;

impl Files for Disk {
    fn exists(&self, path: &Path) -> bool {
        path.is_file()
    }

    #[allow(unsafe_code)]
    fn map(&self, path: &Path) -> io::Result<&[u8]> {
        // SAFETY: nothing writes to a link's inputs while it runs.
        let map = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
        Ok(Box::leak(Box::new(map)))
    }
}

pub static TOOLCHAIN: LazyLock<Toolchain> = LazyLock::new(|| {
    let output = Command::new("cc").arg("-print-search-dirs").output().expect("cc runs");
    let text = String::from_utf8_lossy(&output.stdout);
    let dirs = text.lines().find_map(|line| line.strip_prefix("libraries: =")).unwrap_or_default();
    Toolchain { library_dirs: std::env::split_paths(dirs).filter(|dir| dir.is_dir()).collect() }
});

/// Debian's packages for cross-compiling.
fn cross_toolchain(triple: &str) -> Toolchain {
    let versions = fs::read_dir(format!("/usr/lib/gcc-cross/{triple}")).into_iter().flatten();
    let gcc = versions.flatten().map(|version| version.path());
    Toolchain { library_dirs: gcc.chain([format!("/usr/{triple}/lib").into()]).collect() }
}

/// What the line asks to be shown, and the warnings.
#[derive(Default)]
pub struct Reports {
    pub shown: String,
    pub warnings: String,
}

pub fn link(args: &[OsString], dialect: Dialect) -> Result<Reports> {
    let line = LinkLine::parse(args, dialect, &Disk)?;
    let options = line.options();
    let toolchain = match line.architecture() {
        Architecture::X86_64 => &TOOLCHAIN,
        Architecture::AArch64 => &cross_toolchain("aarch64-linux-gnu"),
        Architecture::Arm => &cross_toolchain("arm-linux-gnueabihf"),
        Architecture::RiscV32 | Architecture::RiscV64 => &cross_toolchain("riscv64-linux-gnu"),
    };
    let (link, _) = Link::resolve::<()>(&line, toolchain, &Disk, None, |files| {
        files.iter().map(|file| Err(Error::new(format!("{file} is bitcode")))).collect()
    })?;
    let nothing = Object::default();
    let image = link.finish(&nothing)?;
    save(&image, &options.output)?;
    let Image::Elf(image) = image else { return Ok(Reports::default()) };
    let mut shown = String::new();
    for Report { path, text } in image.reports() {
        match path {
            Some(path) => fs::write(path, text).map_err(|error| Error::new(error.to_string()))?,
            None => shown += &text,
        }
    }
    let warnings = image.warnings().iter().map(|warning| format!("{warning}\n")).collect();
    Ok(Reports { shown, warnings })
}

pub fn save(image: &Image<'_>, path: &Path) -> Result<()> {
    match image {
        Image::Elf(image) => write_program(&image.to_bytes()?, path),
        Image::MachO(files) => write_program(&files.image, path),
    }
}

fn write_program(bytes: &[u8], path: &Path) -> Result<()> {
    _ = fs::remove_file(path);
    let file = File::options().write(true).create(true).truncate(true).mode(0o755).open(path);
    file.and_then(|mut file| io::Write::write_all(&mut file, bytes))
        .map_err(|error| Error::new(format!("{}: {error}", path.display())))
}
