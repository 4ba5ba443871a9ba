//! Gathers a run's inputs: those that are known before it, and those that it turns out to have read.

use super::call::{Call, lists};
use super::inputs::{
    Input, Inputs, digest_of_files, digest_of_tree, holds_build_dir, is_of_session,
};
use super::macros::{self, Reach};
use super::note::{self, Note, Offer};
use super::toolchain::{self, Toolchain, files_in};
use super::{Miss, tokens};
use crate::dep_info;
use crate::digests::{self, Digest};
use crate::memo::Stamp;
use crate::script_output::ScriptOutput;
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The starts of link arguments that name no input.
const HARMLESS_LINK_ARGUMENTS: &[&str] =
    &["--sysroot=", "-fuse-ld=", "-Wl,--no-rosegment", "-Wl,-S", "-Wl,-s", "-Wl,-x", "-Wl,-z"];

/// Those of the C toolchain, which [`Input::Linker`] stands for.
const STANDARD_LIBRARIES: &str = "System c dl gcc gcc_eh gcc_s iconv m pthread rt unwind util";
const LINKS_MORE: &str = "it is linked with native libraries or further arguments";

pub struct Key {
    pub inputs: Inputs,
    /// Why the crate must be compiled all the same. Those above it can still be stored, since their
    /// keys hold what came out.
    pub obstacle: Option<Miss>,
    /// What the proc macros that the crate can call may read.
    reach: Reach,
}

impl Key {
    pub fn of(call: &Call) -> Result<Self, Miss> {
        call.check_options()?;
        let (mut inputs, mut reach) = (Inputs::default(), Reach::default());
        for (name, file) in call.externs() {
            let Note { offer, .. } = Note::of(file).ok_or_else(|| {
                format!("the dependency `{name}` is local, or was built without the cache")
            })?;
            inputs.insert(Input::Dependency(name.into()), offer.identity);
            reach.join(offer.reach);
        }
        let toolchain = Toolchain::of(call)?;
        inputs.insert(Input::Brine, toolchain::digest_of_brine(call)?);
        inputs.insert(Input::Toolchain, toolchain.digest);
        inputs.insert(Input::Options, digest_of_options(call));
        let libraries = digest_of_libraries(call);
        let libraries =
            libraries.map_err(|cause| format!("a native library cannot be read: {cause}"))?;
        inputs.insert(Input::NativeLibraries, libraries);
        if call.links() {
            note::linked_with(call).ok_or("a dependency's file has changed since it was built")?;
            inputs.insert(Input::Linker, toolchain::digest_of_linker(call)?);
        }
        if toolchain.is_wrapped || reach.reads_any_variable {
            inputs.add(Input::Environment, call)?;
        }
        let names = call.variables.keys().filter_map(|name| name.to_str());
        for name in
            names.filter(|name| steers_rustc(name)).chain(reach.variables.iter().map(|it| &**it))
        {
            inputs.add(Input::Variable(name.into()), call)?;
        }
        if let Some(generated) = &call.generated {
            add_script(&mut inputs, generated, call)?;
        }
        Ok(Self { inputs, obstacle: obstacle(call, &reach), reach })
    }

    /// Once rustc has written the dep-info and the first output: the further inputs, and what the
    /// crates above need to know. rustc began at `started`.
    pub fn complete(&self, call: &Call, started: SystemTime) -> Result<(Inputs, Offer), Miss> {
        let path = call.beside("d");
        let text = std::fs::read_to_string(&path).map_err(|cause| cause.to_string())?;
        let (sources, mut found) = (dep_info::sources(&path), Inputs::default());
        if !sources.iter().any(|source| Some(source) == call.unit.source.as_ref()) {
            return Err("its dep-info file cannot be read".into());
        }
        let started = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let started = (started.as_secs() as i64, i64::from(started.subsec_nanos()));
        for source in &sources {
            found.add(Input::File(call.portable(&source.to_string_lossy())), call)?;
            if Stamp::of(source).is_none_or(|stamp| stamp.touched > started) {
                return Err(format!("`{}` changed while it was compiled", source.display()));
            }
        }
        self.add_variables(&mut found, dep_info::variables(&text).collect(), &sources, call)?;

        let mut reach = match call.unit.makes("proc-macro") {
            true => {
                macros::reach_of(call, &sources).ok_or("a dependency's sources cannot be found")?
            }
            false => self.reach.clone(),
        };
        if macros::includes_in_assembly(&sources) {
            let name = call.describe();
            reach.obstacle = Some(format!("the assembly of `{name}` may include any file"));
        }
        if call.renames_build_dir() && found.name_build_dir(call) {
            found.add(Input::BuildFolder, call)?;
        }
        // The output itself tells two runs apart that differed for no reason in the key. So the
        // environment, which would make all above miss whenever this crate does, can be left out.
        let output = digests::of_file(&call.outputs[0]).map_err(|cause| cause.to_string())?;
        let inputs = self.inputs.iter().chain(found.iter()).filter(|it| it.0 != Input::Environment);
        let identity = digests::of((Vec::from_iter(inputs), output));
        Ok((found, Offer { identity, interface: output, reach }))
    }

    /// A variable that holds the build folder counts as equal in all checkouts, as long as it only
    /// leads `include!` to a file. Any other use may depend on the very path.
    fn add_variables(
        &self,
        found: &mut Inputs,
        asked: BTreeSet<&str>,
        sources: &[PathBuf],
        call: &Call,
    ) -> Result<(), Miss> {
        let mut doubtful: Vec<_> =
            asked.iter().copied().filter(|it| holds_build_dir(it, call)).collect();
        if self.reach.reads_any_variable {
            // The crate may hand a macro the name of one that the environment's digest leaves out.
            let names = call.variables.keys().filter_map(|name| name.to_str());
            doubtful.extend(
                names.filter(|&it| it != "_" && is_of_session(it) || holds_build_dir(it, call)),
            );
        }
        let used = tokens::variables_used_as_values(sources, &doubtful);
        for name in asked.iter().chain(&used) {
            found.add(Input::Variable((*name).into()), call)?;
        }
        let mut values = used.iter().copied().chain(self.reach.variables.iter().map(|it| &**it));
        if values.any(|name| holds_build_dir(name, call)) {
            found.add(Input::BuildFolder, call)?;
        }
        Ok(())
    }
}

fn obstacle(call: &Call, reach: &Reach) -> Option<Miss> {
    if reach.obstacle.is_some() {
        return reach.obstacle.clone();
    }
    if !call.links() {
        return None;
    }
    if !(call.is_build_script() || call.unit.crate_types().eq(["proc-macro"])) {
        return Some("programs and libraries for other languages are not stored".into());
    }
    let several = call.unit.all_keyed("-C", "link-args").flat_map(str::split_whitespace);
    let mut arguments = call.unit.all_keyed("-C", "link-arg").chain(several);
    let is_harmless = |word: &str| HARMLESS_LINK_ARGUMENTS.iter().any(|it| word.starts_with(it));
    let links_more = call.values("-l").next().is_some()
        || library_folders(call).next().is_some()
        || !arguments.all(is_harmless);
    links_more.then(|| LINKS_MORE.into())
}

/// A dependency may have named a library, which the linker then found in a folder of its own.
/// `line` is what `--print=link-args` wrote.
pub fn check_link_line(line: &str) -> Result<(), Miss> {
    let mut libraries = line.split("\" \"").filter_map(|word| word.strip_prefix("-l"));
    let is_usual = |name: &str| lists(STANDARD_LIBRARIES, name.trim_end().trim_end_matches('"'));
    libraries.all(is_usual).then_some(()).ok_or(LINKS_MORE.into())
}

/// The variables that rustc reads for itself, and that can change its results.
fn steers_rustc(name: &str) -> bool {
    (name.starts_with("RUSTC_") && !name.ends_with("_WRAPPER"))
        || name.ends_with("_DEPLOYMENT_TARGET")
        || ["LD_PRELOAD", "SDKROOT", "SOURCE_DATE_EPOCH"].contains(&name)
}

/// Cargo too shows old warnings at the width that they had.
fn digest_of_options(call: &Call) -> Digest {
    let options = call.options.iter().filter(|(name, _)| name != "--diagnostic-width");
    let options: Vec<_> = options.map(|(name, value)| (name, call.portable(value))).collect();
    let remapping = call.remapping.as_ref().map(|option| call.portable(option));
    digests::of((options, remapping, std::env::current_dir().ok()))
}

/// The folders that `-L` names, but for cargo's own.
fn library_folders(call: &Call) -> impl Iterator<Item = &Path> {
    const KINDS: [&str; 5] = ["all", "crate", "dependency", "framework", "native"];
    call.values("-L").filter_map(|value| match value.split_once('=') {
        Some(("dependency", folder)) if Path::new(folder).starts_with(&call.build_dir) => None,
        Some((kind, folder)) if KINDS.contains(&kind) => Some(folder.as_ref()),
        _ => Some(value.as_ref()),
    })
}

/// rustc copies static libraries into an rlib. An attribute in the source may name any of them, and
/// a verbatim name may be anything, so all that could be one count.
fn digest_of_libraries(call: &Call) -> io::Result<Digest> {
    let is_candidate = |name: &str| {
        ![".o", ".so", ".dylib"].iter().any(|end| name.ends_with(end)) && !name.contains(".so.")
    };
    let folders = library_folders(call).map(|folder| {
        let files = files_in(folder, is_candidate);
        let names = digests::of(Vec::from_iter(files.iter().map(|file| file.file_name())));
        Ok((names, digest_of_files(&files, call, digest_if_library)?))
    });
    Ok(digests::of(folders.collect::<io::Result<Vec<_>>>()?))
}

fn digest_if_library(path: &Path) -> io::Result<Digest> {
    let mut magic = Vec::new();
    std::fs::File::open(path)?.take(7).read_to_end(&mut magic)?;
    match &*magic {
        b"!<thin>" => Err(io::Error::other("a thin archive's members lie elsewhere")),
        // The others are a universal archive for macOS, and a crate's metadata.
        b"!<arch>" | [0xca, 0xfe, 0xba, ..] | [b'r', b'u', b's', b't', 0, ..] => {
            digests::of_file(path)
        }
        _ => Ok(0),
    }
}

/// Whatever makes cargo run the script again also makes it compile the crate again, and all above
/// it. So a script can declare what a proc macro reads. What the script made is among the options,
/// the variables, the native libraries and the files that rustc reads.
fn add_script(inputs: &mut Inputs, generated: &Path, call: &Call) -> Result<(), Miss> {
    let output =
        ScriptOutput::read(generated).ok_or("the build script's output cannot be found")?;
    let set = output.after("rustc-env=").filter_map(|pair| pair.split('=').next());
    for name in output.after("rerun-if-env-changed=").chain(set) {
        inputs.add(Input::Variable(name.into()), call)?;
    }
    let mut states = Vec::new();
    for path in BTreeSet::from_iter(output.after("rerun-if-changed=")) {
        let state = digest_of_tree(path.as_ref(), call);
        states.push(state.map_err(|cause| format!("the build script watches `{path}`: {cause}"))?);
    }
    inputs.insert(Input::Watched, digests::of(states));
    Ok(())
}
