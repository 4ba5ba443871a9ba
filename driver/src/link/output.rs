//! Replaces the output file only once the new one is written, so that a failed link leaves the previous one whole.

use crate::report::Reporter;
use crate::{Error, Result};
use brine_linker::{ElfImage, Options, Report};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::sync::OnceLock;
use tempfile::NamedTempFile;

/// Writes the image, and the reports about it that the options ask for.
pub fn write(image: &ElfImage, options: &Options, reporter: &Reporter) -> Result<()> {
    let path = &options.output;
    // A device or a pipe takes its bytes only in order.
    let staged = match is_special(path) {
        true => Staged::Bytes(image.to_bytes()?),
        false => Staged::File(stage(image, path)?),
    };
    image.warnings().iter().for_each(|warning| reporter.warn(warning.to_string()));
    for Report { path, text } in image.reports() {
        match path {
            Some(path) => write_data(text.as_bytes(), path)?,
            None => reporter.show(text),
        }
    }
    match staged {
        Staged::Bytes(bytes) => write_program(&bytes, path),
        Staged::File(file) => put_in_place(file, path).map_err(|cause| unwritable(path, cause)),
    }
}

enum Staged {
    Bytes(Vec<u8>),
    File(NamedTempFile),
}

/// A mapped file would turn a full disk into a signal, so the parts are written.
fn stage(image: &ElfImage, path: &Path) -> Result<NamedTempFile> {
    let file = create_beside(path, 0o777).map_err(|cause| unwritable(path, cause))?;
    // Writing takes a third less time if the file has its blocks already. Any fault shows again there.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fallocate(
        file.as_file(),
        rustix::fs::FallocateFlags::KEEP_SIZE,
        0,
        image.size() as u64,
    );
    let failure = OnceLock::new();
    image.write_to(&|offset, bytes| {
        _ = file.as_file().write_all_at(bytes, offset).map_err(|cause| failure.set(cause));
    })?;
    failure.into_inner().map_or(Ok(file), |cause| Err(unwritable(path, cause)))
}

pub fn write_program(bytes: &[u8], path: &Path) -> Result<()> {
    replace(path, bytes, 0o777).map_err(|cause| unwritable(path, cause))
}

pub fn write_data(bytes: &[u8], path: &Path) -> Result<()> {
    replace(path, bytes, 0o666).map_err(|cause| unwritable(path, cause))
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::io("write", path, cause).help("check the folder's permissions and free space")
}

fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    if is_special(path) {
        return fs::write(path, bytes);
    }
    let mut file = create_beside(path, mode)?;
    file.write_all(bytes)?;
    put_in_place(file, path)
}

/// A device or a pipe is to be written to, not replaced.
fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}

fn create_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(".".as_ref());
    tempfile::Builder::new()
        .prefix(".brine")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
}

fn put_in_place(file: NamedTempFile, path: &Path) -> io::Result<()> {
    // If a file is renamed over another, ext4 first sends it to the disk.
    _ = fs::remove_file(path);
    Ok(file.persist(path).map(drop)?)
}
