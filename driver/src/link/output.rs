//! Replaces the output file in one step, so that a failed link leaves the previous one whole.

use crate::report::Reporter;
use crate::{Error, Result};
use brine_linker::{ElfImage, Options, Report};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes the image, and the reports about it that the options ask for.
pub fn write(image: &ElfImage, options: &Options, reporter: &Reporter) -> Result<()> {
    // A mapped file would turn a full disk into a signal.
    let bytes = image.to_bytes()?;
    image.warnings().iter().for_each(|warning| reporter.warn(warning.to_string()));
    for Report { path, text } in image.reports() {
        match path {
            Some(path) => write_data(text.as_bytes(), path)?,
            None => reporter.show(text),
        }
    }
    write_program(&bytes, &options.output)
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
    // A device or a pipe is to be written to, not replaced.
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let folder = path.parent().unwrap_or(".".as_ref());
    let mut file = tempfile::Builder::new()
        .prefix(".brine")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
