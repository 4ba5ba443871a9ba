//! A linker that starts together with rustc, and gets ready while a core would be idle.
//!
//! Much of a rebuild's link does not depend on the edit: reading and checking cached entries, and getting
//! memory from the system, for itself and for the new file. So each link notes the entries that it used. For
//! the next, the wrapper starts a linker early, which does that work and then waits. The linker that rustc
//! starts hands it its arguments, folder, variables and standard streams, and ends as soon as it has the outcome.
//! Usually the early linker has [foreseen](forecast) that call, and is well into the link by then.
//!
//! The early linker keeps no result of its own. If it is missing, dies or has guessed wrong, the other does
//! the link.

mod call;
mod forecast;

use crate::cache::PackStore;
use crate::session::Session;
use crate::{Error, Result, os};
use brine_compiler::Key;
use call::Call;
use forecast::LastCall;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

/// The note lies beside the crate's dep-info file.
pub const EXTENSION: &str = "brine-used";
/// The only argument of an early linker. Its standard input is the socket on which it listens.
pub const OPTION: &str = "--early";
const NOTE_VAR: &str = "BRINE_LINK_NOTE";
const SOCKET_VAR: &str = "BRINE_EARLY_LINKER";
/// The allocator would soon give back the memory that has been made ready.
const KEEP_MEMORY: (&str, &str) = ("MIMALLOC_PURGE_DELAY", "-1");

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
    pub confirmation: Confirmation,
}

/// What a link that has begun on a guess waits for, before it writes or shows anything but progress and
/// entries of the cache, or takes one of cargo's tokens. After a wrong guess the process ends instead.
#[derive(Clone, Default)]
pub struct Confirmation(Option<Arc<OnceLock<UnixStream>>>);

impl Confirmation {
    pub fn is_needed(&self) -> bool {
        self.0.is_some()
    }

    pub fn wait(&self) {
        self.0.iter().for_each(|caller| _ = caller.wait());
    }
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
        rustc.env(SOCKET_VAR, &socket);
        let mut linker = Command::new(&session.linker);
        linker.envs(rustc.get_envs().filter_map(|(name, value)| Some((name, value?))));
        linker.arg(OPTION).envs([KEEP_MEMORY]);
        linker.stdin(listener).stdout(Stdio::null()).stderr(Stdio::null());
        os::tie_to_this_thread(&mut linker);
        let child = linker.spawn().ok()?;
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
pub fn leave_note(size: u64, keys: Vec<Key>) {
    let Some(file) = std::env::var_os(NOTE_VAR) else { return };
    let words = [size.into()].into_iter().chain(keys.into_iter().map(|key| key.0));
    // If a file is cut short and written again, ext4 sends it to the disk.
    _ = std::fs::remove_file(&file);
    _ = std::fs::write(file, Vec::from_iter(words.map(u128::to_le_bytes)).as_flattened());
}

/// For a link that has succeeded and was not foreseen, if the wrapper has asked for a note.
pub fn leave_call(args: &[OsString]) {
    if let Some((note, call)) = std::env::var_os(NOTE_VAR).zip(Call::own(args)) {
        LastCall::leave(&call, note.as_ref());
    }
}

/// Has the early linker do this link. `None` if there is none, or if it gives no answer.
pub fn hand_over(args: &[OsString]) -> Option<Result<()>> {
    let mut stream = UnixStream::connect(std::env::var_os(SOCKET_VAR)?).ok()?;
    Call::own(args)?.send(&stream)?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok()?;
    let outcome: Result<(), String> = serde_json::from_slice(&answer).ok()?;
    Some(outcome.map_err(Error::new))
}

/// The early linker's life. It has no other thread until it has entered a call.
pub fn serve(
    session: Option<Session>,
    link: impl FnOnce(Vec<OsString>, Prepared) -> Result<()>,
) -> Option<()> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned().ok()?);
    let note = PathBuf::from(std::env::var_os(NOTE_VAR)?);
    let watch = os::FolderWatch::start(note.parent()?);
    os::close_standard_streams()?;
    os::decline_huge_pages();
    let settings = session?.settings;
    let store = PackStore::open(settings.cache.as_ref()?)?;

    let is_time = || !os::is_readable(&listener);
    let used = std::fs::read(&note).ok()?;
    let mut words = used.as_chunks().0.iter().copied().map(u128::from_le_bytes);
    let size = words.next()?.min(MAX_MEMORY as u128) as u64;
    prepare_memory(&store, words.map(Key), is_time);
    let file = prepare_file(note.parent()?, size, is_time);
    is_time().then(os::load_own_code);

    // A saved link is to have the real call.
    let last = LastCall::read(&note).filter(|_| settings.save_links.is_none());
    let guess = last.zip(watch.as_ref()).and_then(|(last, watch)| {
        let mut own = Call::own(&[])?;
        own.variables.remove(OsStr::new(KEEP_MEMORY.0));
        last.await_repeat(own, &note, watch, &listener)
    });
    let caller = Arc::new(OnceLock::new());
    let (args, confirmation) = match guess {
        Some(guess) => {
            guess.call.enter()?;
            let (args, caller) = (guess.call.args.clone(), caller.clone());
            let confirmation = Confirmation(Some(caller.clone()));
            std::thread::spawn(move || match accept(listener) {
                Some((stream, call)) if guess.is_confirmed_by(&call) => caller.set(stream),
                _ => os::vanish(),
            });
            (args, confirmation)
        }
        None => {
            let (stream, call) = accept(listener)?;
            call.enter()?;
            _ = caller.set(stream);
            (call.args, Confirmation(None))
        }
    };
    // Closing it takes the system several milliseconds.
    std::thread::spawn(move || drop(watch));
    let outcome = link(args, Prepared { store: Some(store), file, confirmation });
    let stream = caller.wait();
    // rustc reads them to their end.
    os::close_standard_streams();
    serde_json::to_writer(stream, &outcome.map_err(|error| error.to_string())).ok()?;
    stream.shutdown(Shutdown::Both).ok()
}

/// One run of rustc may link twice, and must then find nobody listening.
fn accept(listener: UnixListener) -> Option<(UnixStream, Call)> {
    let (stream, _) = listener.accept().ok()?;
    Call::receive(&stream).map(|call| (stream, call))
}

/// This and the next work in small steps, for as long as there `is_time`.
fn prepare_memory(store: &PackStore, keys: impl Iterator<Item = Key>, is_time: impl Fn() -> bool) {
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
fn prepare_file(folder: &Path, size: u64, is_time: impl Fn() -> bool) -> Option<File> {
    let mut file = os::create_nameless(folder, 0o777)?;
    os::reserve_blocks(&file, size);
    file.set_len(size).ok()?;
    let mut buffer = vec![0; STEP];
    while is_time() && file.read(&mut buffer).ok()? > 0 {}
    Some(file)
}
