//! Tells which files another process finishes in a folder. Only Linux's inotify does that cheaply.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct FolderWatch {
    folder: PathBuf,
    events: OwnedFd,
}

#[cfg(target_os = "linux")]
impl FolderWatch {
    pub fn start(folder: &Path) -> Option<Self> {
        use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
        let events = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        add_watch(&events, folder, WatchFlags::CREATE | WatchFlags::CLOSE_WRITE).ok()?;
        Some(Self { folder: folder.into(), events })
    }

    /// The names of those that seem to have been written or hard-linked since the last call, or `None` as soon as
    /// `rival` can be read. It waits for an event if it `is_patient`, and otherwise for a millisecond,
    /// which spares the writer waking this process for each file.
    pub fn finished_files(&self, rival: &impl AsFd, is_patient: bool) -> Option<Vec<String>> {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        use rustix::fs::inotify::{ReadFlags, Reader};
        let mut both =
            [PollFd::new(rival, PollFlags::IN), PollFd::new(&self.events, PollFlags::IN)];
        match is_patient {
            true => poll(&mut both, None).ok()?,
            false => {
                poll(&mut both[..1], Some(&Timespec { tv_sec: 0, tv_nsec: 1_000_000 })).ok()?
            }
        };
        both[0].revents().is_empty().then_some(())?;

        let (mut buffer, mut names) = ([std::mem::MaybeUninit::uninit(); 1 << 12], Vec::new());
        let mut reader = Reader::new(&self.events, &mut buffer);
        while let Ok(event) = reader.next() {
            // A file that is yet to be written is empty at first.
            let is_link = |name| self.folder.join(name).metadata().is_ok_and(|it| it.len() > 0);
            let is_closed = event.events().contains(ReadFlags::CLOSE_WRITE);
            let name = event.file_name().and_then(|name| name.to_str().ok());
            names.extend(name.filter(|&name| is_closed || is_link(name)).map(Into::into));
        }
        Some(names)
    }
}

#[cfg(not(target_os = "linux"))]
impl FolderWatch {
    pub fn start(_: &Path) -> Option<Self> {
        None
    }

    pub fn finished_files(&self, _: &impl AsFd, _: bool) -> Option<Vec<String>> {
        None
    }
}
