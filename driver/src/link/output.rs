//! Replaces the output file only once the new one is written, so that a failed link leaves the previous one whole.

use crate::report::Reporter;
use crate::{Error, Result, os};
use brine_linker::{ElfImage, Options, Report};
use memmap2::MmapMut;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tempfile::NamedTempFile;

/// Writes the image, and the reports about it that the options ask for. `blank` may be a nameless
/// file that has been made ready for the image.
pub fn write(
    image: &ElfImage,
    options: &Options,
    blank: Option<&File>,
    reporter: &Reporter,
) -> Result<()> {
    let path = &options.output;
    // A device or a pipe takes its bytes only in order.
    let staged = match is_special(path) {
        true => Staged::Bytes(image.to_bytes()?),
        false => Staged::File(stage(image, path, blank)?),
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
fn stage(image: &ElfImage, path: &Path, blank: Option<&File>) -> Result<NamedTempFile> {
    let file = blank.and_then(|blank| adopt(blank, path).ok());
    let file = file.map_or_else(|| create_beside(path, 0o777), Ok);
    let file = file.map_err(|cause| unwritable(path, cause))?;
    // The allocator might give memory that it has to clear, where pages that stay untouched cost nothing.
    let mut buffer = MmapMut::map_anon(image.size()).map_err(|cause| unwritable(path, cause))?;
    let (failure, end) = (OnceLock::new(), AtomicU64::new(0));
    os::reserve_blocks(file.as_file(), image.size() as u64);
    image.write_to(&mut buffer, &|offset, bytes| {
        end.fetch_max(offset + bytes.len() as u64, Relaxed);
        _ = file.as_file().write_all_at(bytes, offset).map_err(|cause| failure.set(cause));
    })?;
    let written =
        failure.into_inner().map_or_else(|| file.as_file().set_len(end.into_inner()), Err);
    written.map(|()| file).map_err(|cause| unwritable(path, cause))
}

/// Gives a nameless file a temporary name beside `path`.
fn adopt(blank: &File, path: &Path) -> io::Result<NamedTempFile> {
    let name = |name: &Path| os::give_name(blank, name).and_then(|()| blank.try_clone());
    tempfile::Builder::new().prefix(".brine").make_in(path.parent().unwrap_or(".".as_ref()), name)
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
