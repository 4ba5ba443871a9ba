//! The arguments and the output of Rust's own test harness.

use std::ffi::OsString;

const TAKE_VALUES: &[&str] =
    &["--color", "--format", "--logfile", "--shuffle-seed", "--skip", "--test-threads", "-Z"];
const CHOOSE_TESTS: &[&str] = &["--exact", "--skip"];
const CHANGE_NO_OUTCOME: &[&str] = &[
    "--color",
    "--format",
    "--logfile",
    "--no-capture",
    "--nocapture",
    "--quiet",
    "--show-output",
    "--test-threads",
    "-q",
];
const RUN_NOTHING: &[&str] = &["--help", "--list", "-h"];

/// Each option with its name and its words. A filter has no name.
pub struct Arguments<'a>(Vec<(String, &'a [OsString])>);

impl<'a> Arguments<'a> {
    pub fn parse(mut words: &'a [OsString]) -> Self {
        let mut all = Vec::new();
        while let Some(word) = words.first().map(|word| word.to_string_lossy()) {
            let (name, length) = match &*word {
                "--" => ("", words.len()),
                _ if !word.starts_with('-') => ("", 1),
                _ if TAKE_VALUES.contains(&&*word) => (&*word, words.len().min(2)),
                _ => (word.split_once('=').map_or(&*word, |(name, _)| name), 1),
            };
            all.push((name.to_owned(), &words[..length]));
            words = &words[length..];
        }
        Self(all)
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|(name, _)| name == option)
    }

    pub fn runs_tests(&self) -> bool {
        !RUN_NOTHING.iter().any(|option| self.has(option))
    }

    pub fn has_filter(&self) -> bool {
        self.has("") || self.has("--skip")
    }

    /// All but those that choose tests by name.
    pub fn options(&self) -> Vec<&'a OsString> {
        self.words(|name| !name.is_empty() && !CHOOSE_TESTS.contains(&name))
    }

    /// Those of the [options](Self::options) that can change a test's outcome, such as `--ignored`.
    pub fn deciding(&self) -> Vec<&'a OsString> {
        let lists = [&[""], CHOOSE_TESTS, CHANGE_NO_OUTCOME];
        self.words(|name| !lists.iter().any(|list| list.contains(&name)))
    }

    /// With these the harness lists the tests that it would run.
    pub fn for_listing(&self) -> Vec<OsString> {
        let chosen = self.words(|name| !CHANGE_NO_OUTCOME.contains(&name)).into_iter().cloned();
        ["--list", "--format=terse"].map(OsString::from).into_iter().chain(chosen).collect()
    }

    fn words(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a OsString> {
        self.0.iter().filter(|(name, _)| is_wanted(name)).flat_map(|(_, words)| *words).collect()
    }
}

pub fn listed(output: &str) -> Vec<String> {
    let name =
        |line: &str| Some(line.strip_suffix(": test").or(line.strip_suffix(": benchmark"))?.into());
    output.lines().filter_map(name).collect()
}

/// The tests that failed, if the output ends as that of a harness which has run them all.
pub fn failed(output: &str) -> Option<Vec<&str>> {
    let (_, ending) = output.trim_end().rsplit_once("\nfailures:\n")?;
    let (list, result) = ending.split_once("\n\n")?;
    let names: Vec<_> =
        list.lines().map(|line| line.strip_prefix("    ")).collect::<Option<_>>()?;
    let is_whole = result.starts_with("test result: ")
        && result.contains(&format!("; {} failed;", names.len()))
        && !result.contains('\n');
    is_whole.then_some(names)
}

/// Whether the last summary in the output accounts for this many tests.
pub fn has_run(output: &str, count: usize) -> bool {
    let Some((_, summary)) = output.rsplit_once("\ntest result: ") else { return false };
    // Those that passed, failed, were ignored and were measured.
    let counts = summary.split(' ').flat_map(str::parse::<usize>).take(4);
    counts.sum::<usize>() == count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_are_told_from_the_values_of_options() {
        let line = "a --skip b --test-threads 2 --exact --ignored --color=never -- --c";
        let words: Vec<_> = line.split(' ').map(OsString::from).collect();
        let arguments = Arguments::parse(&words);
        assert_eq!(arguments.options(), ["--test-threads", "2", "--ignored", "--color=never"]);
        assert_eq!(arguments.deciding(), ["--ignored"]);
        assert!(arguments.has_filter() && !Arguments::parse(&words[3..8]).has_filter());
    }

    #[test]
    fn only_the_harnesses_last_words_name_the_failures() {
        let ending = "\nfailures:\n    a\n    b::c\n\ntest result: FAILED. 1 passed; 2 failed; 0 ignored\n\n";
        assert_eq!(
            failed(&format!("\nfailures:\n\n---- a ----\n{ending}")),
            Some(vec!["a", "b::c"])
        );
        assert_eq!(failed(&ending.replace("2 failed", "3 failed")), None);
        assert_eq!(failed(&format!("{ending}test d ... ")), None);
    }
}
