//! The files that programs count in, and their merging into the profile.
//!
//! A link leaves a file of zeros, which the program maps over its counters, and beside it the
//! [`Counters`] that explain it. A count is taken out of that file only once the profile holds it. So
//! a merge that fails loses nothing: the next one finds the same counts.

use crate::{Error, Result, link};
use brine_compiler::{Counters, Profile};
use memmap2::MmapRaw;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const LAYOUT_EXTENSION: &str = "json";

/// Readies `folder` for the runs of one program.
pub fn install(counters: &Counters, folder: &Path) -> Result<()> {
    if counters.bytes == 0 {
        return Ok(());
    }
    let cells = folder.join(&counters.file_name);
    // An equal program may have counted there, or be doing so.
    let create = || {
        fs::create_dir_all(folder)?;
        File::options().create(true).append(true).open(&cells)?.set_len(counters.bytes)
    };
    create().map_err(|cause| Error::io("create", &cells, cause))?;
    let layout = serde_json::to_vec(counters).expect("it is plain data");
    link::write_data(&layout, &cells.with_extension(LAYOUT_EXTENSION))
}

/// Moves all counts from `folder` into the profile at `path`, which it returns unless there were none.
pub fn merge(folder: &Path, path: &Path) -> Result<Option<Profile>> {
    // Two merges take turns, where the file system has locks.
    let _lock = path.parent().and_then(|root| File::open(root).ok()).inspect(|it| _ = it.lock());
    let mut profile = if path.exists() { super::read(path)? } else { Profile::default() };
    let files = folder.read_dir().map_err(|cause| Error::io("read", folder, cause))?;
    let layouts = files.flatten().map(|entry| entry.path());
    let mut merged = Vec::new();
    for layout in layouts.filter(|it| it.extension().is_some_and(|it| it == LAYOUT_EXTENSION)) {
        let taken = add(&mut profile, &layout).map_err(|cause| {
            Error::io("read the counts of", &layout, cause)
                .help(format!("delete `{}`, and run the command again", folder.display()))
        })?;
        merged.extend(taken);
    }
    if merged.is_empty() {
        return Ok(None);
    }
    super::write(&profile, path).map_err(|cause| {
        Error::io("write", path, cause)
            .help("the counts are kept, and the next `cargo brine pgo` adds them")
    })?;
    for Taken { path, cells } in merged {
        // A program may still be running, so what it has counted since then must stay.
        let file = Cells::map(&path).map_err(|cause| Error::io("clear", &path, cause))?;
        let all = file.get();
        cells
            .iter()
            .for_each(|&(at, count)| _ = all.get(at).map(|it| it.fetch_sub(count, Relaxed)));
    }
    Ok(Some(profile))
}

/// What has been added to the profile from one file.
struct Taken {
    path: PathBuf,
    /// The position and the value of each that was not zero.
    cells: Vec<(usize, u64)>,
}

/// A program that has not run says nothing, not even that its functions are idle.
fn add(profile: &mut Profile, layout: &Path) -> io::Result<Option<Taken>> {
    let path = layout.with_extension("");
    let cells: Vec<u64> = Cells::map(&path)?.get().iter().map(|cell| cell.load(Relaxed)).collect();
    if cells.iter().all(|&cell| cell == 0) {
        return Ok(None);
    }
    if !profile.add_run(&serde_json::from_slice(&fs::read(layout)?)?, &cells) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Some(Taken { path, cells: cells.into_iter().enumerate().filter(|it| it.1 != 0).collect() }))
}

struct Cells(MmapRaw);

impl Cells {
    fn map(path: &Path) -> io::Result<Self> {
        MmapRaw::map_raw(&File::options().read(true).write(true).open(path)?).map(Self)
    }

    #[allow(unsafe_code)]
    fn get(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is writable, starts at a page and lasts as long as `self`. Other processes
        // change it only by atomic operations, and brine never shortens the file.
        unsafe {
            std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<u64>())
        }
    }
}
