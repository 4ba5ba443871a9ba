//! Says when a new snapshot may differ from the last.

use super::snapshot::Snapshot;
use crate::{Error, Result};
use notify::{ErrorKind, Event, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub enum Alarm {
    Timer { last: Instant },
    Events(Events),
}

pub struct Events {
    watcher: RecommendedWatcher,
    watched: BTreeSet<PathBuf>,
    interest: Arc<Mutex<Interest>>,
    /// Holds one ring at most, however many events come.
    bell: Receiver<()>,
}

/// The folders above a project are watched too, in case it is moved, and they can be busy.
#[derive(Default)]
struct Interest {
    paths: BTreeSet<PathBuf>,
    listed: BTreeSet<PathBuf>,
}

impl Alarm {
    pub fn new(polls: bool) -> Result<Self> {
        if polls {
            return Ok(Self::Timer { last: Instant::now() });
        }
        let (ring, bell) = mpsc::sync_channel(1);
        let interest = Arc::<Mutex<Interest>>::default();
        let shared = interest.clone();
        let on_event = move |event: notify::Result<Event>| {
            let interest = shared.lock().expect("no holder panics");
            if !event.is_ok_and(|event| !interest.covers(&event)) {
                _ = ring.try_send(());
            }
        };
        let watcher = notify::recommended_watcher(on_event).map_err(unable)?;
        Ok(Self::Events(Events { watcher, watched: BTreeSet::new(), interest, bell }))
    }

    /// Waits for at most `limit`.
    pub fn rings_within(&mut self, limit: Duration) -> bool {
        match self {
            Self::Events(events) => events.bell.recv_timeout(limit).is_ok(),
            Self::Timer { last } => {
                std::thread::sleep(limit);
                let is_due = last.elapsed() >= POLL_INTERVAL;
                if is_due {
                    *last = Instant::now();
                }
                is_due
            }
        }
    }

    /// From now on, rings for whatever would change this snapshot. What happened since it was
    /// taken shows only in another.
    pub fn guard(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Self::Events(Events { watcher, watched, interest, .. }) = self else { return Ok(()) };
        let named = snapshot.files.keys().chain(&snapshot.awaited).chain(&snapshot.listed);
        let mut paths: BTreeSet<_> = named.flat_map(|path| path.ancestors()).collect();
        let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
        let mut wanted = parents;
        wanted.extend(snapshot.listed.iter().map(PathBuf::as_path));
        // Only inotify reports writes to a folder's files.
        if !cfg!(target_os = "linux") {
            wanted.append(&mut paths.clone());
        }
        // A folder has one watch, and so one name in events, however many links lead to it.
        let wanted: BTreeSet<_> = wanted.iter().filter_map(|p| p.canonicalize().ok()).collect();
        paths.remove(Path::new("/"));
        *interest.lock().expect("no holder panics") = Interest {
            paths: paths.into_iter().filter_map(real_name).collect(),
            listed: snapshot.listed.iter().filter_map(|path| path.canonicalize().ok()).collect(),
        };

        for stale in watched.difference(&wanted) {
            _ = watcher.unwatch(stale);
        }
        // Even a known folder is watched again, since another may have taken its name.
        for path in &wanted {
            match watcher.watch(path, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => {
                    return Err(unable(error));
                }
                // It has just gone, or it is an ancestor that the user may not list.
                _ => {}
            }
        }
        *watched = wanted;
        Ok(())
    }
}

impl Interest {
    fn covers(&self, event: &Event) -> bool {
        let matters = |path: &PathBuf| {
            self.paths.contains(path) || path.parent().is_some_and(|up| self.listed.contains(up))
        };
        event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(matters))
    }
}

/// The name that an event about this entry of a folder would have.
fn real_name(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn unable(error: notify::Error) -> Error {
    Error::new(format!("cannot watch for changes: {error}"))
        .help("add `--poll`, or raise the limits in /proc/sys/fs/inotify")
}
