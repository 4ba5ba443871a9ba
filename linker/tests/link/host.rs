//! The little that a driver does for the linker: files, and the C toolchain's directories.

use brine_linker::{Dialect, Error, Files, Image, Link, LinkLine, Result, Toolchain};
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

pub fn link(args: &[OsString], dialect: Dialect) -> Result<()> {
    let line = LinkLine::parse(args, dialect, &Disk)?;
    let (link, _) = Link::resolve::<()>(&line, &TOOLCHAIN, &Disk, |file| {
        Err(Error::new(format!("{file} is bitcode")))
    })?;
    save(&link.finish(&[])?, &line.options.output)
}

pub fn save(image: &Image<'_>, path: &Path) -> Result<()> {
    let mut bytes = vec![0; image.size()];
    image.write(&mut bytes)?;
    _ = fs::remove_file(path);
    let file = File::options().write(true).create(true).truncate(true).mode(0o755).open(path);
    file.and_then(|mut file| io::Write::write_all(&mut file, &bytes))
        .map_err(|error| Error::new(format!("{}: {error}", path.display())))
}
