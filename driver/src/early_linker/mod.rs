//! A linker that starts together with rustc, and gets ready while a core would be idle.
//!
//! Much of a rebuild's link does not depend on the edit: checking and decoding cached entries, and getting
//! memory from the system, for itself and for the new file. So each link notes the entries that it used. For
//! the next, the wrapper starts a linker early, which does that work and then waits. The linker that rustc
//! starts hands it its arguments, folder, variables and standard streams, and ends as soon as it has the outcome.
//! Usually the early linker has [foreseen](forecast) that call, and is well into the link by then.
//!
//! The early linker keeps no result of its own. If it is missing, dies or has guessed wrong, the other does
//! the link.

mod call;
mod forecast;
mod note;

pub use note::Note;

use crate::cache::PackStore;
use crate::session::Session;
use crate::{Error, Result, os};
use brine_compiler::{Decoded, Key, Store};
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

const MAX_MEMORY: usize = 1 << 30;
const STEP: usize = 1 << 20;

/// What an early linker has ready for its link.
#[derive(Default)]
pub struct Prepared {
    pub store: Option<PackStore>,
    pub decoded: Decoded,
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

/// For a link that has written its image, if the wrapper has asked for a note.
pub fn leave_note(note: &Note) {
    if let Some(file) = std::env::var_os(NOTE_VAR) {
        note.write(file.as_ref());
    }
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
    let last = Note::read(&note, store.compiler_id())?;
    let (mut decoded, view) = (Decoded::default(), store.lasting_view());
    last.decodable.into_iter().take_while(|_| is_time()).for_each(|it| decoded.add(view, it));
    prepare_memory(&store, last.used, is_time);
    let file = prepare_file(note.parent()?, last.image_size.min(MAX_MEMORY as u64), is_time);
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
    let outcome = link(args, Prepared { store: Some(store), decoded, file, confirmation });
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
fn prepare_memory(store: &PackStore, keys: Vec<Key>, is_time: impl Fn() -> bool) {
    const PAGE: usize = 1 << 12;
    let (mut bytes, mut memory) = (0, Vec::new());
    for key in keys {
        bytes += store.check(key);
        // A link needs about half as much again as it takes from the cache.
        while memory.len() * STEP < MAX_MEMORY.min(bytes + bytes / 2) {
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
