//! Which definitions enter the dynamic symbol table, and which of those the loader may replace.

use super::table::{Global, Globals};
use crate::error::demangle;
use crate::files::read;
use crate::options::Symbolic;
use crate::script::Script;
use crate::script::versions::{Scope, VersionScript};
use crate::{Error, Files, InputFile, Options, Result, Visibility};

pub struct ExportRules<'a> {
    options: &'a Options,
    pub script: VersionScript<'a>,
    /// What an executable exports on request, and a shared library never binds to itself.
    listed: VersionScript<'a>,
}

impl<'a> ExportRules<'a> {
    pub fn read(options: &'a Options, files: &'a dyn Files, scripts: &Script<'a>) -> Result<Self> {
        let read = |paths: &[std::path::PathBuf]| {
            let mut script = VersionScript::default();
            for path in paths {
                script.add_script(path, read(files, path)?)?;
            }
            Ok::<_, Error>(script)
        };
        let mut listed =
            read(&[&options.exports.dynamic_lists[..], &options.exports.export_lists].concat())?;
        for pattern in &options.exports.export_patterns {
            listed.add_pattern(pattern, Scope::Global(None));
        }
        let mut script = read(&options.exports.version_scripts)?;
        for &(ref name, text) in &scripts.version_scripts {
            script.add_script(name, text)?;
        }
        options.exports.never.iter().for_each(|pattern| script.add_pattern(pattern, Scope::Local));
        if let Some(only) = &options.exports.only {
            only.iter().for_each(|pattern| script.add_pattern(pattern, Scope::Global(None)));
            script.add_pattern("*", Scope::Local);
        }
        Ok(Self { options, script, listed })
    }

    /// Whether a definition of `global` is exported, and under what version.
    pub fn scope(&self, global: &Global<'_>) -> Scope {
        if self.is_candidate(global) { self.scope_in_script(global) } else { Scope::Local }
    }

    /// Whether it is exported, unless the version script or `--exclude-libs` hides it.
    pub fn is_candidate(&self, global: &Global<'_>) -> bool {
        global.visibility != Visibility::Hidden
            && (self.options.is_shared()
                || self.options.exports.export_all
                || global.known_to_libraries
                || self.is_listed(global))
    }

    /// [`Self::scope`], as far as the version script and `--exclude-libs` decide it.
    pub fn scope_in_script(&self, global: &Global<'_>) -> Scope {
        match global.version() {
            _ if !global.is_assigned && global.claim().is_some_and(|claim| claim.is_excluded) => {
                Scope::Local
            }
            Some(name) => self.script.scope_of_version(name.stem, name.version, name.is_default),
            None => self.script.scope(global.name).unwrap_or(Scope::Global(None)),
        }
    }

    fn is_listed(&self, global: &Global<'_>) -> bool {
        self.listed.scope(global.name).is_some_and(|scope| scope != Scope::Local)
    }

    /// Whether the loader may bind the output's own references to an export of `global` to another
    /// image's definition.
    pub fn is_preemptible(&self, global: &Global<'_>, is_function: bool, is_weak: bool) -> bool {
        let options = self.options;
        let binds_locally = match options.exports.symbolic {
            _ if !options.exports.dynamic_lists.is_empty() => true,
            Symbolic::Nothing => false,
            Symbolic::NonWeakFunctions => is_function && !is_weak,
            Symbolic::Functions => is_function,
            Symbolic::NonWeak => !is_weak,
            Symbolic::All => true,
        };
        options.is_shared()
            && global.visibility == Visibility::Default
            && (!binds_locally || self.is_listed(global))
    }

    /// Whether `--exclude-libs` hides what this file defines.
    pub fn excludes(&self, file: &InputFile<'_>) -> bool {
        let matches = |name: &String| name == "ALL" || file.path.ends_with(name);
        file.member.is_some() && self.options.exports.unexported_archives.iter().any(matches)
    }

    /// `--no-undefined-version`.
    pub fn check_defined(&self, globals: &Globals<'_>) -> Result<()> {
        if !self.options.exports.check_version_script {
            return Ok(());
        }
        let exists = |name: &[u8]| {
            globals.get(name).is_some_and(|it| it.is_defined() || it.member.is_some())
        };
        let missing = self.script.exported_names().filter(|&(name, version)| {
            !exists(name) && !exists(&[name, b"@", version.as_bytes()].concat())
        });
        match missing.min() {
            Some((name, _)) => Err(Error::new(format!(
                "the version script exports `{}`, which nothing defines",
                demangle(name)
            ))
            .help("define it, remove it from the script, or pass `-Wl,--undefined-version`")),
            None => Ok(()),
        }
    }
}
