//! The crates that the link's bitcode files belong to, and how each is compiled.

use crate::request::{CrateRecord, CrateRecords, DebugInfo};
use brine_linker::InputFile;
use brine_middle::OptLevel;
use std::path::{Path, PathBuf};

pub struct Crate {
    pub name: String,
    pub opt_level: OptLevel,
    /// Whether its code gets line tables.
    pub has_lines: bool,
    /// Whether it is compiled whole, even where nothing refers to it.
    pub keeps_dead_code: bool,
    /// The phases that are off in this crate, besides those that are off everywhere.
    pub disabled_phases: Vec<String>,
    /// Where rustc ran.
    pub folder: Option<PathBuf>,
    /// See [`CrateRecord::is_split`].
    pub is_split: bool,
    /// See [`CrateRecord::is_whole_program`].
    pub is_whole_program: bool,
    /// Its bitcode is what the standard library's objects embed.
    pub is_standard: bool,
}

/// The crates in link order, followed by one for the precompiled libraries; and each file's crate.
///
/// Unless `wants_lines`, debug information is left unread.
pub fn group_by_crate(
    files: &[InputFile],
    records: &CrateRecords,
    plugin_options: &[String],
    wants_lines: bool,
) -> (Vec<Crate>, Vec<usize>) {
    // The objects that stand outside archives make up the crate being linked.
    fn archive<'f>(file: &'f InputFile) -> Option<&'f Path> {
        file.member.as_ref().map(|_| file.path.as_path())
    }
    let (mut crates, mut owners) = (Vec::new(), Vec::new());
    for group in files.chunk_by(|a, b| archive(a) == archive(b)) {
        let path = &group[0].path;
        let record =
            records.get(path).cloned().unwrap_or_else(|| assumed_record(path, plugin_options));
        // The standard library has no record of its own, and is compiled as the program is.
        let is_standard = is_compilable_library(path);
        let name = if is_standard { crate_name(path) } else { record.name };
        owners.extend(group.iter().map(|_| crates.len()));
        crates.push(Crate {
            name,
            opt_level: record.opt_level,
            has_lines: wants_lines && record.debuginfo > DebugInfo::None,
            keeps_dead_code: record.keeps_dead_code,
            disabled_phases: record.disabled_phases,
            folder: record.folder.map(PathBuf::from),
            is_split: record.is_split,
            is_whole_program: record.is_whole_program,
            is_standard,
        });
    }
    crates.push(Crate {
        name: "std".into(),
        opt_level: OptLevel::O3,
        has_lines: crates.iter().any(|owner| owner.has_lines),
        keeps_dead_code: false,
        disabled_phases: Vec::new(),
        folder: None,
        is_split: false,
        is_whole_program: false,
        is_standard: true,
    });
    (crates, owners)
}

/// When rustc ran without the wrapper, the link line's level serves for every crate.
fn assumed_record(path: &Path, plugin_options: &[String]) -> CrateRecord {
    let level = plugin_options.iter().rev().find_map(|option| match option.as_str() {
        "O0" => Some(OptLevel::O0),
        "O1" => Some(OptLevel::O1),
        "O2" => Some(OptLevel::O2),
        "O3" => Some(OptLevel::O3),
        _ => None,
    });
    CrateRecord {
        name: crate_name(path),
        opt_level: level.unwrap_or(OptLevel::O0),
        debuginfo: DebugInfo::Full,
        disabled_phases: Vec::new(),
        keeps_dead_code: false,
        folder: None,
        is_split: false,
        is_whole_program: false,
        is_test: false,
    }
}

/// Whether the archive is a crate of the standard library that may be compiled with the program.
///
/// `compiler_builtins` is not, as under LLVM: calls of its helpers appear only as code is generated,
/// and one that was compiled like other code could come to call itself.
pub fn is_compilable_library(archive: &Path) -> bool {
    let folder = |levels| archive.ancestors().nth(levels).and_then(Path::file_name);
    archive.extension().is_some_and(|extension| extension == "rlib")
        && (folder(1), folder(3)) == (Some("lib".as_ref()), Some("rustlib".as_ref()))
        && crate_name(archive) != "compiler_builtins"
}

/// The crate that an rlib or an object is named after.
pub fn crate_name(path: &Path) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let file = file.strip_suffix(".rlib").and_then(|f| f.strip_prefix("lib")).unwrap_or(&file);
    file.split(['-', '.']).next().unwrap_or(file).to_owned()
}
