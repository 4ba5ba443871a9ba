//! The entries of `corpus.txt`.

use super::library::{SUITES, Suite};
use crate::Result;
use crate::published::Published;

const LIST: &str = include_str!("../../corpus.txt");

#[derive(Clone, Debug)]
pub enum Subject {
    /// A crate's own tests.
    Tests {
        krate: Published,
        /// For `cargo test`.
        flags: Vec<&'static str>,
        /// The version of itself that its dev-dependencies use.
        replaces: Option<&'static str>,
    },
    /// A program that serves a folder, and takes miniserve's arguments.
    Server(Published),
    Library(&'static Suite),
}

impl Subject {
    pub fn quick_set() -> Vec<Subject> {
        listed(|line| line.split_whitespace().any(|word| word == "quick"))
    }

    pub fn all() -> Vec<Subject> {
        listed(|_| true)
    }

    /// One of the list by its name, or any crate as `NAME@VERSION`.
    pub fn named(name: &str) -> Result<Subject> {
        let in_list = listed(|line| line.split(['@', ' ']).next() == Some(name)).pop();
        let unlisted = |krate| Subject::Tests { krate, flags: Vec::new(), replaces: None };
        let subject = in_list.or_else(|| Published::parse(name).map(unlisted));
        Ok(subject.ok_or(format!("`{name}` is neither in corpus.txt nor NAME@VERSION"))?)
    }

    pub fn folder_name(&self) -> String {
        match self {
            Subject::Tests { krate, .. } | Subject::Server(krate) => krate.folder_name(),
            Subject::Library(suite) => suite.name.into(),
        }
    }
}

fn listed(is_wanted: impl Fn(&str) -> bool) -> Vec<Subject> {
    let lines = LIST.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.filter(|line| is_wanted(line)).map(parse).collect()
}

fn parse(line: &'static str) -> Subject {
    if let Some(suite) = SUITES.iter().find(|suite| suite.name == line) {
        return Subject::Library(suite);
    }
    let words: Vec<_> = line.split_whitespace().collect();
    let krate = Published::parse(words[0]).expect("corpus.txt has NAME@VERSION");
    let (marks, flags) = words.split_at(words.iter().take_while(|w| !w.starts_with('-')).count());
    if marks.contains(&"server") {
        return Subject::Server(krate);
    }
    let without_doctests = (!marks.contains(&"doctests")).then_some("--tests");
    let flags = flags.iter().copied().chain(without_doctests).collect();
    let replaces = marks.iter().find_map(|mark| mark.strip_prefix("replaces="));
    Subject::Tests { krate, flags, replaces }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_well_formed() {
        let has_doctests = |subject: &Subject| matches!(subject, Subject::Tests { flags, .. } if !flags.contains(&"--tests"));
        assert!(Subject::all().len() >= 40);
        assert_eq!(Subject::all().into_iter().filter(has_doctests).count(), 9);
        assert_eq!(Subject::quick_set().len(), 10);
        assert_eq!(Subject::named("aes").unwrap().folder_name(), "aes-0.8.4");
        assert!(Subject::named("ae").is_err());
    }
}
