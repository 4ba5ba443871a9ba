//! Bitcode files: their part in symbol resolution, and the crates that they belong to.

use super::Job;
use super::bitcode::{Bitcode, check_producer};
use super::module_assembly::ModuleAssembly;
use crate::cache::Cache;
use crate::crate_record::{self, CrateRecord, DebugInfo};
use brine_frontend::{ErrorKind, Global, Linkage};
use brine_linker::{BitcodeSymbol, Error, InputFile, Strip, Visibility};
use brine_middle::OptLevel;
use std::path::{Path, PathBuf};

pub const REBUILD: &str = "run `cargo brine clean` and build again";
pub const OTHER_VERSION: &str = "use a newer brine, or an older Rust toolchain";
pub const USE_CARGO: &str = "report the construct to brine's maintainers, and meanwhile leave the \
                             crate to rustc: put `rustc-codegen = [\"NAME\"]` under \
                             `[workspace.metadata.brine]` in Cargo.toml";

/// A module, and its assembly text if it has any.
pub type Parsed<'a> = (Bitcode<'a>, Option<ModuleAssembly>);

/// Reads a file's tables, and lists its symbols for the linker.
pub fn parse_module<'a>(
    file: &InputFile<'a>,
    cache: &Cache,
) -> brine_linker::Result<(Parsed<'a>, Vec<BitcodeSymbol<'a>>)> {
    let explain = |error: brine_frontend::Error| {
        Error::new(error.to_string()).help(advice(error.kind())).at(file)
    };
    let producer = brine_frontend::producer(file.bytes).map_err(explain)?;
    check_producer(&producer).map_err(|error| error.at(file))?;
    let module = Bitcode::open(file.bytes, cache).map_err(explain)?;
    if !is_supported_target(&module) {
        return Err(Error::new(format!("brine cannot compile for `{}`", module.triple()))
            .help(format!("build for one of {}", crate::target::SUPPORTED.join(", ")))
            .at(file));
    }
    let visible = module.globals().iter().filter(|g| !g.linkage.is_local() && !g.is_intrinsic());
    let symbols = visible.map(|global| BitcodeSymbol {
        name: global.name,
        defined: is_definition(global),
        weak: is_weak(global),
        visibility: visibility(global),
    });
    let mut symbols = symbols.collect();
    let assembly = ModuleAssembly::new(&module, file, cache)?;
    if let Some(assembly) = &assembly {
        assembly.add_symbols(&module, &mut symbols);
    }
    Ok(((module, assembly), symbols))
}

pub fn advice(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Damaged => REBUILD,
        ErrorKind::Unsupported => USE_CARGO,
        ErrorKind::Version => OTHER_VERSION,
    }
}

pub fn is_supported_target(module: &Bitcode) -> bool {
    crate::target::backend(module.triple()).is_some()
}

pub fn is_definition(global: &Global) -> bool {
    global.is_defined && global.linkage != Linkage::AvailableExternally
}

pub fn is_weak(global: &Global) -> bool {
    let is_shared_copy = matches!(global.linkage, Linkage::WeakOdr | Linkage::LinkOnceOdr);
    // Only one COMDAT group of a name is kept, so its members may repeat whatever their linkage.
    global.linkage.is_replaceable() || is_shared_copy || global.comdat.is_some()
}

pub fn visibility(global: &Global) -> Visibility {
    match global.visibility {
        brine_frontend::Visibility::Default => Visibility::Default,
        brine_frontend::Visibility::Protected => Visibility::Protected,
        brine_frontend::Visibility::Hidden => Visibility::Hidden,
    }
}

/// How the functions of one crate are compiled.
pub struct Crate {
    pub name: String,
    pub opt_level: OptLevel,
    /// Whether its code gets line tables.
    pub has_lines: bool,
    /// Whether it is compiled whole, even where nothing refers to it.
    pub keeps_dead_code: bool,
    /// Where rustc ran.
    pub folder: Option<PathBuf>,
}

/// The crates in link order, in which each precedes its dependencies, and each file's crate.
pub fn crates(files: &[InputFile], job: &Job) -> (Vec<Crate>, Vec<usize>) {
    // The objects that stand outside archives make up the crate being linked.
    fn archive<'f>(file: &'f InputFile) -> Option<&'f Path> {
        file.member.as_ref().map(|_| file.path.as_path())
    }
    let (mut crates, mut of_files) = (Vec::new(), Vec::new());
    for group in files.chunk_by(|a, b| archive(a) == archive(b)) {
        let path = &group[0].path;
        let record = job.records.get(path).cloned().unwrap_or_else(|| assumed_record(path, job));
        of_files.extend(group.iter().map(|_| crates.len()));
        crates.push(Crate {
            name: record.name,
            keeps_dead_code: record.keeps_dead_code,
            folder: record.folder.map(PathBuf::from),
            opt_level: opt_level(record.opt_level),
            has_lines: record.debuginfo > DebugInfo::None
                && (job.options.strip == Strip::Nothing || job.settings.remarks.is_some()),
        });
    }
    (crates, of_files)
}

/// When rustc ran without the wrapper, the link line's level serves for every crate.
fn assumed_record(path: &Path, job: &Job) -> CrateRecord {
    let level = job.options.plugin_options.iter().rev().find_map(|option| match option.as_str() {
        "O0" => Some(crate_record::OptLevel::O0),
        "O1" => Some(crate_record::OptLevel::O1),
        "O2" => Some(crate_record::OptLevel::O2),
        "O3" => Some(crate_record::OptLevel::O3),
        _ => None,
    });
    CrateRecord {
        name: crate_name(path),
        opt_level: level.unwrap_or(crate_record::OptLevel::O0),
        debuginfo: DebugInfo::Full,
        disabled_phases: Vec::new(),
        keeps_dead_code: false,
        folder: None,
    }
}

/// The crate that an rlib or an object is named after.
pub fn crate_name(path: &Path) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let file = file.strip_suffix(".rlib").and_then(|f| f.strip_prefix("lib")).unwrap_or(&file);
    file.split(['-', '.']).next().unwrap_or(file).to_owned()
}

fn opt_level(level: crate_record::OptLevel) -> OptLevel {
    match level {
        crate_record::OptLevel::O0 => OptLevel::O0,
        crate_record::OptLevel::O1 => OptLevel::O1,
        crate_record::OptLevel::O2 => OptLevel::O2,
        crate_record::OptLevel::O3 => OptLevel::O3,
        crate_record::OptLevel::Size => OptLevel::Size,
        crate_record::OptLevel::MinSize => OptLevel::MinSize,
    }
}
