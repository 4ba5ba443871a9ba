//! The patterns of `--ignore`.

use crate::paths::normal;
use crate::{Error, Result};
use glob::{MatchOptions, Pattern};
use std::path::{Path, PathBuf};

/// As in `.gitignore`, a pattern with a `/` before its end matches a path from the current folder,
/// any other a name at any depth, and a folder is ignored with all that it holds.
#[derive(Default)]
pub struct Ignored {
    cwd: PathBuf,
    names: Vec<Pattern>,
    paths: Vec<Pattern>,
}

impl Ignored {
    pub fn new(patterns: &[String], cwd: &Path) -> Result<Self> {
        let mut ignored = Self { cwd: cwd.into(), ..Self::default() };
        // A leading `/` may start an absolute path, or mean the current folder as in `.gitignore`.
        let anchored = patterns.iter().filter(|typed| typed.starts_with('/'));
        let anchored: Vec<_> = anchored.map(|typed| format!(".{typed}")).collect();
        for typed in patterns.iter().chain(&anchored) {
            let text = typed.trim_end_matches('/');
            let (list, whole) = if text.contains('/') {
                let base = PathBuf::from(Pattern::escape(&cwd.to_string_lossy()));
                (&mut ignored.paths, normal(&base.join(text)))
            } else {
                (&mut ignored.names, text.into())
            };
            list.push(Pattern::new(&whole.to_string_lossy()).map_err(|fault| {
                Error::new(format!("`--ignore` cannot use `{typed}`: {}", fault.msg))
                    .help("for example: --ignore '*.log' --ignore assets/generated")
            })?);
        }
        Ok(ignored)
    }

    pub fn covers(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let matches = |patterns: &[Pattern], path: &Path| {
            patterns.iter().any(|pattern| pattern.matches_path_with(path, options))
        };
        // The folders above the project are not the user's subject, whatever they are called.
        path.ancestors().take_while(|step| !self.cwd.starts_with(step)).any(|step| {
            matches(&self.paths, step)
                || step.file_name().is_some_and(|name| matches(&self.names, name.as_ref()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_at_any_depth_and_paths_from_the_current_folder() {
        let patterns = ["*.log", "tmp/", "./assets/*.png", "../shared/**/gen"].map(String::from);
        let ignored = Ignored::new(&patterns, "/tmp/a[1]".as_ref()).unwrap();
        let covers = |path| ignored.covers(&Path::new("/tmp/a[1]").join(path));
        for path in ["x.log", "src/x.log", "src/tmp/x.rs", "assets/x.png", "/tmp/shared/b/gen/x"] {
            assert!(covers(path), "{path}");
        }
        for path in ["src/main.rs", "assets/deep/x.png", "src/assets/x.png", "/tmp/shared/x"] {
            assert!(!covers(path), "{path}");
        }
    }

    #[test]
    fn a_leading_slash_means_the_current_folder_or_the_root() {
        let ignored = Ignored::new(&["/assets".into(), "/p/gen".into()], "/p".as_ref()).unwrap();
        assert!(ignored.covers("/p/assets/x".as_ref()) && ignored.covers("/p/gen/x".as_ref()));
        assert!(!ignored.covers("/p/src/assets/x".as_ref()));
    }
}
