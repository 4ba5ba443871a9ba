//! Gathers a run's inputs: those that are known before it, and those that it turns out to have read.

use super::call::{Call, lists};
use super::inputs::{Input, Inputs, digest_of_tree, holds_build_dir, is_of_session};
use super::macros::{self, Reach};
use super::note::{self, Note, Offer};
use super::toolchain::{self, Toolchain};
use super::{Miss, native, tokens};
use crate::dep_info;
use crate::digests::{self, Digest};
use crate::memo::Stamp;
use crate::script_output::ScriptOutput;
use std::collections::BTreeSet;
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
    /// Whether rustc is started with nothing in between, which might hide from a [probe](super::clock)
    /// what a macro does.
    pub is_direct: bool,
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
        let libraries = native::digest_of_outlines(call);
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
        let is_direct = call.programs.len() == 1 && !toolchain.is_wrapped;
        if !is_direct {
            reach.give_up_on_clock();
        }
        Ok(Self { inputs, obstacle: obstacle(call, &reach), reach, is_direct })
    }

    /// A proc macro that the crate can call, and that has a probe because it may read the clock.
    pub fn clock_reader(&self) -> Option<&str> {
        self.reach.clock_reader.as_deref()
    }

    /// Once rustc has written the dep-info and the first output: the further inputs, and what the
    /// crates above need to know. rustc began at `started`. A proc macro may have a probe for the clock.
    pub fn complete(
        &self,
        call: &Call,
        started: SystemTime,
        has_probe: bool,
    ) -> Result<(Inputs, Offer), Miss> {
        let path = call.beside("d");
        let text = std::fs::read_to_string(&path).map_err(|cause| cause.to_string())?;
        let (sources, mut found) = (dep_info::sources(&path), Inputs::default());
        if !sources.iter().any(|source| Some(source) == call.unit.source.as_ref()) {
            return Err("its dep-info file cannot be read".into());
        }
        for source in &sources {
            found.add(Input::File(call.portable(&source.to_string_lossy())), call)?;
            check_unchanged(source, started)?;
        }
        self.add_variables(&mut found, dep_info::variables(&text).collect(), &sources, call)?;

        let mut reach = match call.unit.makes("proc-macro") {
            true => {
                macros::reach_of(call, &sources).ok_or("a dependency's sources cannot be found")?
            }
            false => self.reach.clone(),
        };
        if call.unit.makes("proc-macro") && !has_probe {
            reach.give_up_on_clock();
        }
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

pub fn check_unchanged(file: &Path, since: SystemTime) -> Result<(), Miss> {
    let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let since = (since.as_secs() as i64, i64::from(since.subsec_nanos()));
    match Stamp::of(file).is_some_and(|stamp| stamp.touched <= since) {
        true => Ok(()),
        false => Err(format!("`{}` changed while it was compiled", file.display())),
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
        || native::folders(call).next().is_some()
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
