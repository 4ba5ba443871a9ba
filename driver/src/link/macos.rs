//! The files of a link for macOS: the image, and beside it the bundle with its debug information.

use super::output::{write_data, write_program};
use crate::session::PROGRAM_NAME_VAR;
use crate::{Error, Result};
use brine_linker::{MachOFiles, join_universal};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

const DWARF_FOLDER: &str = "Contents/Resources/DWARF";

/// What makes a folder a debug bundle to Spotlight and Xcode.
const PROPERTIES: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
  <key>CFBundleIdentifier</key><string>com.apple.xcode.dsym.brine</string>
  <key>CFBundleInfoDictionaryVersion</key><string>6.0</string>
  <key>CFBundlePackageType</key><string>dSYM</string>
  <key>CFBundleVersion</key><string>1</string>
</dict></plist>
"#;

pub fn write(files: &MachOFiles, path: &Path) -> Result<()> {
    // Debuggers look in the bundle for the program's name, which cargo is about to change.
    let name = std::env::var_os(PROGRAM_NAME_VAR);
    write_named(files, path, name.as_deref().or(path.file_name()).unwrap_or_default())
}

fn write_named(files: &MachOFiles, path: &Path, name: &OsStr) -> Result<()> {
    let (bundle, folder) = (bundle(path), bundle(path).join(DWARF_FOLDER));
    match &files.debug {
        Some(debug) => {
            fs::create_dir_all(&folder).map_err(|cause| Error::io("create", &folder, cause))?;
            write_data(PROPERTIES.as_bytes(), &bundle.join("Contents/Info.plist"))?;
            write_data(debug, &folder.join(name))?;
        }
        // It would describe an earlier program.
        None => _ = fs::remove_file(folder.join(name)),
    }
    write_program(&files.image, path)
}

fn bundle(image: &Path) -> PathBuf {
    let mut path = image.as_os_str().to_owned();
    path.push(".dSYM");
    path.into()
}

/// Joins images for different architectures into the universal file `path`, and their bundles too.
pub fn join(images: &[PathBuf], path: &Path) -> Result<()> {
    let join = |parts: &[PathBuf]| {
        let read = |part: &PathBuf| fs::read(part).map_err(|cause| Error::io("read", part, cause));
        let parts = parts.iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok::<_, Error>(join_universal(&parts.iter().map(Vec::as_slice).collect::<Vec<_>>())?)
    };
    let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
    fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
    let debug: Vec<_> =
        images.iter().map(|image| bundle(image).join(DWARF_FOLDER).join(name)).collect();
    let debug = debug.iter().all(|file| file.exists()).then(|| join(&debug)).transpose()?;
    write_named(&MachOFiles { image: join(images)?, debug }, path, name)
}
