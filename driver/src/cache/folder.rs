//! The cache's files. The user chooses the folder, so only those with our endings are touched,
//! and what is in the folder of [crates].

use super::pack::{Pack, PackWriter};
use super::{crates, log};
use std::cmp::Reverse;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind::NotFound};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const PACK: &str = "brine-pack";
/// A pack that is being written. Its writer holds a lock on it.
const PARTIAL: &str = "brine-partial";

pub struct Listed {
    pub path: PathBuf,
    pub size: u64,
}

/// What `cargo brine cache` shows.
pub struct Contents {
    /// The compiler's entries.
    pub entries: usize,
    pub entry_bytes: u64,
    /// rustc's results.
    pub crates: usize,
    pub crate_bytes: u64,
}

impl Contents {
    pub fn bytes(&self) -> u64 {
        self.entry_bytes + self.crate_bytes
    }
}

pub fn contents(folder: &Path) -> io::Result<Contents> {
    let crates = crates::list(folder);
    Ok(Contents {
        entry_bytes: packs(folder)?.iter().map(|pack| pack.size).sum(),
        entries: open_packs(folder, Vec::new()).iter().map(|pack| pack.entry_count()).sum(),
        crates: crates.len(),
        crate_bytes: crates.iter().map(|stored| stored.size).sum(),
    })
}

/// Links that are running keep what they have mapped.
pub fn clear(folder: &Path) -> io::Result<()> {
    remove_abandoned(folder)?;
    remove(&packs(folder)?)?;
    remove(&list(folder, log::EXTENSION)?)?;
    crates::clear(folder)
}

/// The largest first.
pub fn packs(folder: &Path) -> io::Result<Vec<Listed>> {
    let mut packs = list(folder, PACK)?;
    packs.sort_by_key(|pack| Reverse(pack.size));
    Ok(packs)
}

/// Those that can be read, the largest first. Those that are `known` are not opened again.
pub fn open_packs(folder: &Path, mut known: Vec<Arc<Pack>>) -> Vec<Arc<Pack>> {
    let open = |known: &mut Vec<Arc<Pack>>| -> Vec<_> {
        let open = |listed: &Listed| match known.iter().position(|it| it.path() == listed.path) {
            Some(at) => Ok(known.swap_remove(at)),
            None => Pack::open(&listed.path).map(Arc::new),
        };
        packs(folder).iter().flatten().map(open).collect()
    };
    let mut opened = open(&mut known);
    // Another link has just merged it into a new one.
    if opened.iter().any(|pack| pack.as_ref().is_err_and(|cause| cause.kind() == NotFound)) {
        opened = open(&mut opened.into_iter().flatten().collect());
    }
    opened.into_iter().flatten().collect()
}

pub fn start_pack(folder: &Path) -> io::Result<PackWriter> {
    fs::create_dir_all(folder)?;
    let file = tempfile::Builder::new()
        .prefix("")
        .rand_bytes(20)
        .suffix(&format!(".{PARTIAL}"))
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    // Where there are no locks, nobody takes the file for abandoned either.
    _ = file.as_file().lock();
    PackWriter::new(file)
}

pub fn publish(writer: PackWriter) -> io::Result<()> {
    if let Some(file) = writer.finish()? {
        let path = file.path().with_extension(PACK);
        file.persist(path)?;
    }
    Ok(())
}

/// Removes what killed links were writing. An empty file may be about to get its lock.
pub fn remove_abandoned(folder: &Path) -> io::Result<()> {
    let mut partial = list(folder, PARTIAL)?;
    partial.retain(|listed| {
        let is_old = |file: &File| {
            let age = file.metadata().and_then(|facts| facts.modified()).map(|at| at.elapsed());
            matches!(age, Ok(Ok(age)) if age.as_secs() > 60)
        };
        File::open(&listed.path)
            .is_ok_and(|file| (listed.size > 0 || is_old(&file)) && file.try_lock().is_ok())
    });
    remove(&partial)
}

pub fn remove<'l>(files: impl IntoIterator<Item = &'l Listed>) -> io::Result<()> {
    files.into_iter().try_for_each(|file| match fs::remove_file(&file.path) {
        Err(cause) if cause.kind() == NotFound => Ok(()),
        outcome => outcome,
    })
}

fn list(folder: &Path, extension: &str) -> io::Result<Vec<Listed>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let paths = entries.flatten().map(|entry| entry.path());
    let ours = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    // One that has just gone is listed still, so that a reader looks again.
    let listed = |path: PathBuf| Listed { size: path.metadata().map_or(0, |m| m.len()), path };
    Ok(ours.map(listed).collect())
}
