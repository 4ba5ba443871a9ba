//! Reading files and directories, with macOS's flags and structures.

use super::Functions;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::fs::{self, File, Metadata, ReadDir};
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};

pub const OWN: Functions = functions!(closedir dirfd fstat lstat open opendir readdir_r stat);

unsafe fn path<'a>(name: *const c_char) -> &'a OsStr {
    OsStr::from_bytes(CStr::from_ptr(name).to_bytes())
}

fn put(out: &mut [u8], offset: usize, bytes: &[u8]) {
    out[offset..][..bytes.len()].copy_from_slice(bytes);
}

/// The host's call leaves `errno` set, and the common values agree.
unsafe extern "C" fn open(name: *const c_char, flags: u32) -> c_int {
    let mut options = File::options();
    options.read(flags & 3 != 1).write(flags & 3 != 0).append(flags & 0x8 != 0);
    options.create(flags & 0x200 != 0).truncate(flags & 0x400 != 0).create_new(flags & 0x800 != 0);
    options.open(path(name)).map_or(-1, IntoRawFd::into_raw_fd)
}

type Status = [u8; 144];

fn describe(metadata: io::Result<Metadata>, out: &mut Status) -> c_int {
    let Ok(metadata) = metadata else { return -1 };
    out.fill(0);
    put(out, 0, &(metadata.dev() as u32).to_le_bytes());
    put(out, 4, &(metadata.mode() as u16).to_le_bytes());
    put(out, 8, &metadata.ino().to_le_bytes());
    put(out, 48, &metadata.mtime().to_le_bytes());
    put(out, 96, &metadata.size().to_le_bytes());
    0
}

unsafe extern "C" fn stat(name: *const c_char, out: &mut Status) -> c_int {
    describe(fs::metadata(path(name)), out)
}

unsafe extern "C" fn lstat(name: *const c_char, out: &mut Status) -> c_int {
    describe(fs::symlink_metadata(path(name)), out)
}

unsafe extern "C" fn fstat(file: c_int, out: &mut Status) -> c_int {
    describe(ManuallyDrop::new(File::from_raw_fd(file)).metadata(), out)
}

unsafe extern "C" fn opendir(name: *const c_char) -> Option<Box<ReadDir>> {
    fs::read_dir(path(name)).ok().map(Box::new)
}

/// The standard library only checks that this is open, before it closes the directory.
extern "C" fn dirfd(_: &ReadDir) -> c_int {
    io::stderr().as_raw_fd()
}

extern "C" fn closedir(_: Box<ReadDir>) -> c_int {
    0
}

/// The entry's type is left unknown, so that the program asks for it.
extern "C" fn readdir_r(
    directory: &mut ReadDir,
    out: &mut [u8; 1048],
    result: &mut *const u8,
) -> c_int {
    *result = std::ptr::null();
    if let Some(Ok(entry)) = directory.next() {
        out.fill(0);
        put(out, 0, &entry.ino().to_le_bytes());
        put(out, 18, &(entry.file_name().len() as u16).to_le_bytes());
        put(out, 21, entry.file_name().as_bytes());
        *result = out.as_ptr();
    }
    0
}
