//! Foresees how rustc will call the linker, so that the link can begin before it does.
//!
//! Once rustc has written its objects, it still has to save its incremental state, which takes about a
//! tenth of a small rebuild. Its call is nearly always the last one again, but for random parts in the names
//! of the objects and of a temporary folder. So each link leaves its call and a copy of that folder, and
//! the next early linker watches for the objects to appear. When all are there, it links.
//!
//! That link is a guess until the real call has [confirmed](Guess::is_confirmed_by) it, and shows nothing
//! until then. The call must have the same arguments, folder and variables, its temporary files must equal
//! the copies, and the objects must be as they were when the link began.

use super::call::Call;
use crate::digests::{self, Digest};
use crate::os::FolderWatch;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

/// Of the folder beside the note, which holds the next two.
const EXTENSION: &str = "brine-call";
const CALL: &str = "call.json";
/// It is named as rustc's own folder is, so that the link has the same settings with either.
const COPIES: &str = "rustcCOPIED";
const MAX_COPIED_BYTES: u64 = 1 << 20;

const OBJECT: &str = ".rcgu.o";
/// rustc makes it in the temporary folder of every link.
const TEMPORARY_FILE: &str = "/symbols.o";
/// The variables that rustc and rustup's proxy set for the linker.
const SET_BY_RUSTC: [&str; 4] = ["LC_ALL", "PATH", "RUST_RECURSION_COUNT", "VSLANG"];

/// A link's call, with the copies in the place of its temporary folder.
#[derive(Serialize, Deserialize)]
pub struct LastCall {
    args: Vec<String>,
    set_by_rustc: BTreeMap<String, String>,
    /// A guess with other variables would only be wrong, as under a wrapper that sets some.
    lasting_variables: Digest,
}

/// A call that rustc is likely to make.
pub struct Guess {
    pub call: Call,
    copies: PathBuf,
    objects: Vec<(PathBuf, State)>,
}

/// A file's inode, size and time of modification. rustc only appends to an object, so the size tells
/// whether it had finished.
type State = Option<(u64, u64, i64, i64)>;

impl LastCall {
    /// Leaves the call beside `note`, if it is of the usual form.
    pub fn leave(call: &Call, note: &Path) -> Option<()> {
        let folder = note.with_extension(EXTENSION);
        _ = fs::remove_dir_all(&folder);
        let copies = folder.join(COPIES);
        let (temporary, args) = with_copies(&call.args, &copies)?;
        for (name, bytes) in contents(&temporary)? {
            let copy = copies.join(name);
            bytes.map_or_else(|| fs::create_dir_all(&copy), |it| fs::write(&copy, it)).ok()?;
        }
        let value = |name: &str| Some(call.variables.get(OsStr::new(name))?.to_str()?.into());
        let set_by_rustc = SET_BY_RUSTC.iter().filter_map(|&it| Some((it.into(), value(it)?)));
        let set_by_rustc = set_by_rustc.collect();
        let last = Self { args, set_by_rustc, lasting_variables: digest_of_lasting(call) };
        fs::write(folder.join(CALL), serde_json::to_vec(&last).ok()?).ok()
    }

    pub fn read(note: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(note.with_extension(EXTENSION).join(CALL)).ok()?).ok()
    }

    /// Waits until rustc has written the same units again, into the folder of `note` and `watch`.
    /// `own` has the folder and the variables that rustc was given. `None` if rustc calls first.
    pub fn await_repeat(
        self,
        mut own: Call,
        note: &Path,
        watch: &FolderWatch,
        listener: &UnixListener,
    ) -> Option<Guess> {
        own.variables.extend(self.set_by_rustc.into_iter().map(|it| (it.0.into(), it.1.into())));
        (digest_of_lasting(&own) == self.lasting_variables).then_some(())?;
        own.args = self.args.iter().map(Into::into).collect();

        let (folder, stem) = (note.parent()?, note.file_stem()?.to_str()?);
        let places = self.args.iter().enumerate().filter_map(|(at, arg)| {
            Some((unit_of(Path::new(arg).strip_prefix(folder).ok()?.to_str()?, stem)?, at))
        });
        let (places, mut objects) = (BTreeMap::from_iter(places), BTreeMap::new());
        while objects.len() < places.len() {
            for name in watch.finished_files(listener, objects.is_empty())? {
                if let Some(unit) = unit_of(&name, stem) {
                    objects.insert(*places.get(unit)?, folder.join(name));
                }
            }
        }
        objects.iter().for_each(|(&at, path)| own.args[at] = path.into());
        let objects = Vec::from_iter(objects.into_values().map(|it| (it.clone(), state_of(&it))));
        let copies = note.with_extension(EXTENSION).join(COPIES);
        (!objects.is_empty()).then_some(Guess { call: own, copies, objects })
    }
}

impl Guess {
    pub fn is_confirmed_by(&self, real: &Call) -> bool {
        let Some((temporary, args)) = with_copies(&real.args, &self.copies) else { return false };
        args.iter().map(OsStr::new).eq(&self.call.args)
            && (&real.folder, &real.variables) == (&self.call.folder, &self.call.variables)
            && contents(&temporary).is_some_and(|real| Some(real) == contents(&self.copies))
            && self.objects.iter().all(|(path, then)| then.is_some() && state_of(path) == *then)
    }
}

/// What is the same in each build of an object's name, which is `STEM.UNIT.RANDOM.rcgu.o` if that is
/// incremental.
fn unit_of<'n>(name: &'n str, stem: &str) -> Option<&'n str> {
    let rest = name.strip_prefix(stem)?.strip_prefix('.')?.strip_suffix(OBJECT)?;
    Some(rest.split_once('.').filter(|(_, random)| !random.contains('.')).map_or(rest, |it| it.0))
}

fn state_of(path: &Path) -> State {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()))
}

/// The temporary folder, and the arguments with `copies` in its place.
fn with_copies(args: &[OsString], copies: &Path) -> Option<(PathBuf, Vec<String>)> {
    let args = args.iter().map(|arg| arg.to_str()).collect::<Option<Vec<_>>>()?;
    let temporary = args.iter().find_map(|arg| arg.strip_suffix(TEMPORARY_FILE))?;
    // rustc makes it beside its objects, as the folder of the copies is.
    (Path::new(temporary).parent() == copies.parent()?.parent()).then_some(())?;
    let copies = copies.to_str()?;
    Some((temporary.into(), args.iter().map(|arg| arg.replace(temporary, copies)).collect()))
}

/// Each folder in this one, itself first, and each file with its bytes. `None` if one is large or special.
fn contents(folder: &Path) -> Option<Vec<(PathBuf, Option<Vec<u8>>)>> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| {
        let entry = entry.ok()?;
        let bytes = match entry.metadata().ok()? {
            it if it.is_dir() => None,
            it if it.is_file() && it.len() <= MAX_COPIED_BYTES => {
                Some(fs::read(entry.path()).ok()?)
            }
            _ => return None,
        };
        Some((entry.path().strip_prefix(folder).ok()?.to_owned(), bytes))
    });
    entries.collect()
}

/// brine's own variables and the jobserver's differ in each build.
fn digest_of_lasting(call: &Call) -> Digest {
    let is_lasting = |name: &str| !name.starts_with("BRINE_") && !name.ends_with("MAKEFLAGS");
    let lasting = call.variables.iter().filter(|(name, _)| is_lasting(&name.to_string_lossy()));
    digests::of(Vec::from_iter(lasting))
}
