//! The command's end of the channel that linker processes report through.

use super::display::Display;
use crate::report::{Event, LinkReport};
use crate::{Error, Result};
use std::io::{BufRead, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use tempfile::TempDir;

const SOCKET_NAME: &str = "reports";

pub struct Monitor {
    folder: TempDir,
    shared: Arc<Shared>,
}

/// Empty once the monitor has stopped.
struct Shared(Mutex<Option<State>>);

struct State {
    display: Display,
    reports: Vec<LinkReport>,
}

impl Monitor {
    pub fn start(display: Display) -> Result<Self> {
        // A socket's path may have only about 100 bytes, which `TMPDIR` alone can exceed.
        let (folder, listener) = listen(&std::env::temp_dir())
            .or_else(|_| listen("/tmp".as_ref()))
            .map_err(|cause| Error::io("listen in", &std::env::temp_dir(), cause))?;
        let shared = Arc::new(Shared(Mutex::new(Some(State { display, reports: Vec::new() }))));
        let monitor = Self { folder, shared: shared.clone() };
        std::thread::spawn(move || {
            let streams = listener.incoming().map_while(|stream| stream.ok());
            for (link, stream) in streams.take_while(|_| shared.lock().is_some()).enumerate() {
                let shared = shared.clone();
                std::thread::spawn(move || shared.follow(link, stream));
            }
        });
        Ok(monitor)
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET_NAME)
    }

    /// The reports of the links that have ended. None is missing, since a linker waits until its
    /// own has arrived.
    pub fn take_reports(&self) -> Vec<LinkReport> {
        let mut state = self.shared.lock();
        state.as_mut().map(|state| std::mem::take(&mut state.reports)).unwrap_or_default()
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.shared.lock().take();
        // Wakes the listening thread, which then sees that it should end.
        _ = UnixStream::connect(self.socket());
    }
}

fn listen(parent: &Path) -> std::io::Result<(TempDir, UnixListener)> {
    let folder = tempfile::Builder::new().prefix("brine").tempdir_in(parent)?;
    let listener = UnixListener::bind(folder.path().join(SOCKET_NAME))?;
    Ok((folder, listener))
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Option<State>> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Serves one linker until it finishes or dies.
    fn follow(&self, link: usize, stream: UnixStream) {
        let lines = BufReader::new(&stream).lines().map_while(|line| line.ok());
        let mut report = None;
        for event in lines.map_while(|line| serde_json::from_str(&line).ok()) {
            let Some(State { display, .. }) = &mut *self.lock() else { return };
            match event {
                Event::Started { name } => display.start(link, name),
                Event::Progress { stage, done, total } => display.update(link, stage, done, total),
                Event::Warning(message) => display.warn(&message),
                Event::Note(verb, text) => display.note(&format!("{verb:>12} {text}")),
                Event::Text(text) => display.show(&text),
                Event::Remarks(lines) => display.remark(lines),
                Event::Finished(finished) => {
                    report = Some(finished);
                    break;
                }
            }
        }
        if let Some(state) = &mut *self.lock() {
            state.display.finish(link, report.as_ref());
            state.reports.extend(report);
        }
    }
}
