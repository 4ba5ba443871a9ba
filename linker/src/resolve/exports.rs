//! Which definitions enter the dynamic symbol table.

use super::table::{Global, Globals};
use crate::error::demangle;
use crate::files::read_text;
use crate::script::versions::{Scope, VersionScript};
use crate::{Error, Files, InputFile, Options, Result, Visibility};

pub struct ExportRules<'a> {
    options: &'a Options,
    pub script: VersionScript<'a>,
    /// What an executable exports on request.
    listed: VersionScript<'a>,
}

impl<'a> ExportRules<'a> {
    pub fn read(options: &'a Options, files: &'a dyn Files) -> Result<Self> {
        let read = |paths: &[std::path::PathBuf]| {
            let mut script = VersionScript::default();
            for path in paths {
                script.add_script(path, read_text(files, path)?)?;
            }
            Ok::<_, Error>(script)
        };
        let mut listed = read(&[&options.dynamic_lists[..], &options.export_lists].concat())?;
        for pattern in &options.export_patterns {
            listed.add_pattern(pattern, Scope::Global(None));
        }
        let mut script = read(&options.version_scripts)?;
        if let Some(apple) = &options.apple {
            apple.unexported.iter().for_each(|pattern| script.add_pattern(pattern, Scope::Local));
            if let Some(exported) = &apple.exported {
                exported
                    .iter()
                    .for_each(|pattern| script.add_pattern(pattern, Scope::Global(None)));
                script.add_pattern("*", Scope::Local);
            }
        }
        Ok(Self { options, script, listed })
    }

    /// Whether a definition of `global` is exported, and under what version.
    pub fn scope(&self, global: &Global<'_>) -> Scope {
        let is_candidate = global.visibility != Visibility::Hidden
            && (self.options.is_shared()
                || self.options.export_all
                || global.known_to_libraries
                || self.listed.scope(global.name).is_some_and(|scope| scope != Scope::Local));
        if !is_candidate {
            return Scope::Local;
        }
        self.script.scope(global.name).unwrap_or(Scope::Global(None))
    }

    /// Whether `--exclude-libs` hides what this file defines.
    pub fn excludes(&self, file: &InputFile<'_>) -> bool {
        let matches = |name: &String| name == "ALL" || file.path.ends_with(name);
        file.member.is_some() && self.options.unexported_archives.iter().any(matches)
    }

    /// `--no-undefined-version`.
    pub fn check_defined(&self, globals: &Globals<'_>) -> Result<()> {
        let is_missing = |name: &&[u8]| !globals.get(name).is_some_and(Global::is_defined);
        match self.script.exported_names().filter(is_missing).min() {
            Some(name) if self.options.check_version_script => Err(Error::new(format!(
                "the version script exports `{}`, which nothing defines",
                demangle(name)
            ))
            .help("define it, remove it from the script, or pass `-Wl,--undefined-version`")),
            _ => Ok(()),
        }
    }
}
