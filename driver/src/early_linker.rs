//! A linker that starts together with rustc, and gets ready while a core would be idle.
//!
//! Much of a rebuild's link does not depend on the edit: reading and checking cached entries, and getting
//! memory from the system, for itself and for the new file. So each link notes the entries that it used. For
//! the next, the wrapper starts a linker early, which does that work and then waits. The linker that rustc
//! starts hands it its arguments, folder, variables and standard streams, and ends as soon as it has the outcome.
//!
//! The early linker keeps no result of its own. If it is missing or dies, the other does the link.

use crate::cache::PackStore;
use crate::session::Session;
use crate::{Error, Result, os};
use brine_compiler::Key;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// The note lies beside the crate's dep-info file.
pub const EXTENSION: &str = "brine-used";
/// The only argument of an early linker. Its standard input is the socket on which it listens.
pub const OPTION: &str = "--early";
const NOTE_VAR: &str = "BRINE_LINK_NOTE";
const SOCKET_VAR: &str = "BRINE_EARLY_LINKER";

/// A link needs about this much memory for each byte that it takes from the cache.
const MEMORY_PER_BYTE: usize = 2;
const MAX_MEMORY: usize = 1 << 30;
const STEP: usize = 1 << 20;

/// What an early linker has ready for its link.
#[derive(Default)]
pub struct Prepared {
    pub store: Option<PackStore>,
    /// For the output. It has no name, and holds only zeros.
    pub file: Option<File>,
}

/// The wrapper's hold on the process, which ends when this is dropped.
pub struct EarlyLinker {
    child: Child,
    socket: PathBuf,
}

impl EarlyLinker {
    /// Has the link of `rustc` leave a `note`. Starts a linker if there is one already and a core is free.
    pub fn start(rustc: &mut Command, note: &Path, session: &Session) -> Option<Self> {
        rustc.env(NOTE_VAR, note).env_remove(SOCKET_VAR);
        let is_useful = note.exists()
            && session.socket.is_absolute()
            && os::inherited_jobserver()?.available().is_ok_and(|tokens| tokens > 0);
        // Only this user can enter the command's folder.
        let socket =
            is_useful.then(|| session.socket.with_file_name(std::process::id().to_string()))?;
        let listener = OwnedFd::from(UnixListener::bind(&socket).ok()?);
        let mut linker = Command::new(&session.linker);
        linker.envs(rustc.get_envs().filter_map(|(name, value)| Some((name, value?))));
        // The allocator would soon give back the memory that has been made ready.
        linker.arg(OPTION).env("MIMALLOC_PURGE_DELAY", "-1");
        linker.stdin(listener).stdout(Stdio::null()).stderr(Stdio::null());
        os::tie_to_this_thread(&mut linker);
        let child = linker.spawn().ok()?;
        rustc.env(SOCKET_VAR, &socket);
        Some(Self { child, socket })
    }
}

impl Drop for EarlyLinker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        _ = std::fs::remove_file(&self.socket);
    }
}

/// For a link that has written this many bytes, if the wrapper has asked for a note. That has the size
/// and then the keys, each as 128 bits. It is only a hint.
pub fn leave_note(size: u64, store: &PackStore) {
    let Some(file) = std::env::var_os(NOTE_VAR) else { return };
    let words = [size.into()].into_iter().chain(store.used_keys().into_iter().map(|key| key.0));
    // If a file is cut short and written again, ext4 sends it to the disk.
    _ = std::fs::remove_file(&file);
    _ = std::fs::write(file, Vec::from_iter(words.map(u128::to_le_bytes)).as_flattened());
}

/// Has the early linker do this link. `None` if there is none, or if it gives no answer.
pub fn hand_over(args: &[OsString]) -> Option<Result<()>> {
    let mut stream = UnixStream::connect(std::env::var_os(SOCKET_VAR)?).ok()?;
    os::lend_standard_streams(&stream)?;
    // Zeros part the words: the folder, each variable's name and value, an empty name, the arguments.
    let mut words = vec![std::env::current_dir().ok()?.into_os_string()];
    words.extend(std::env::vars_os().flat_map(|(name, value)| [name, value]));
    words.push(OsString::new());
    words.extend_from_slice(args);
    stream.write_all(words.join(OsStr::new("\0")).as_bytes()).ok()?;
    stream.shutdown(Shutdown::Write).ok()?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok()?;
    let outcome: Result<(), String> = serde_json::from_slice(&answer).ok()?;
    Some(outcome.map_err(Error::new))
}

/// The early linker's life. It has no other thread until it calls `link`.
pub fn serve(
    session: Option<Session>,
    link: impl FnOnce(Vec<OsString>, Prepared) -> Result<()>,
) -> Option<()> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned().ok()?);
    os::close_standard_streams()?;
    os::decline_huge_pages();
    let store = PackStore::open(&session?.settings.cache?)?;
    listener.set_nonblocking(true).ok()?;
    let mut caller = None;
    let mut is_time = || {
        caller = caller.take().or_else(|| Some(listener.accept().ok()?.0));
        caller.is_none()
    };
    let path = PathBuf::from(std::env::var_os(NOTE_VAR)?);
    let note = std::fs::read(&path).ok()?;
    let mut words = note.as_chunks().0.iter().copied().map(u128::from_le_bytes);
    let size = words.next()?.min(MAX_MEMORY as u128) as u64;
    prepare_memory(&store, words.map(Key), &mut is_time);
    let file = prepare_file(path.parent()?, size, is_time);
    listener.set_nonblocking(false).ok()?;
    let mut stream = caller.or_else(|| Some(listener.accept().ok()?.0))?;
    // One run of rustc may link twice.
    drop(listener);

    let mut request = Vec::new();
    stream.set_nonblocking(false).ok()?;
    os::adopt_standard_streams(&stream)?;
    stream.read_to_end(&mut request).ok()?;
    let mut words = request.split(|&byte| byte == 0).map(OsStr::from_bytes);
    std::env::set_current_dir(words.next()?).ok()?;
    let variable = || {
        words.next().filter(|name| !name.is_empty()).and_then(|name| Some((name, words.next()?)))
    };
    os::replace_environment(std::iter::from_fn(variable));
    let outcome = link(words.map(Into::into).collect(), Prepared { store: Some(store), file });
    // rustc reads them to their end.
    os::close_standard_streams();
    serde_json::to_writer(&stream, &outcome.map_err(|error| error.to_string())).ok()?;
    stream.shutdown(Shutdown::Both).ok()
}

/// This and the next work in small steps, for as long as there `is_time`.
fn prepare_memory(
    store: &PackStore,
    keys: impl Iterator<Item = Key>,
    mut is_time: impl FnMut() -> bool,
) {
    const PAGE: usize = 1 << 12;
    let (mut bytes, mut memory) = (0, Vec::new());
    for key in keys {
        bytes += store.check(key);
        while memory.len() * STEP < MAX_MEMORY.min(bytes * MEMORY_PER_BYTE) {
            let mut block = Vec::<u8>::with_capacity(STEP);
            block.spare_capacity_mut().iter_mut().step_by(PAGE).for_each(|byte| _ = byte.write(1));
            memory.push(std::hint::black_box(block));
            if !is_time() {
                return;
            }
        }
        if memory.len() * STEP >= MAX_MEMORY && !is_time() {
            return;
        }
    }
}

/// Reading a new file gives it its pages in memory, and nothing has to go to the disk.
fn prepare_file(folder: &Path, size: u64, mut is_time: impl FnMut() -> bool) -> Option<File> {
    let mut file = os::create_nameless(folder, 0o777)?;
    os::reserve_blocks(&file, size);
    file.set_len(size).ok()?;
    let mut buffer = vec![0; STEP];
    while is_time() && file.read(&mut buffer).ok()? > 0 {}
    Some(file)
}
