//! Separates brine's flags from cargo's, and notes those of cargo's that brine must know.
//!
//! Cargo stays the judge of its own flags: whatever is not brine's is passed on as typed.

mod settings;

use crate::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const BRINE_VALUED: &[&str] = &[
    "--bisect",
    "--disable-phase",
    "--emit",
    "--emit-dir",
    "--emit-fn",
    "--pipeline",
    "--save-links",
    "--threads",
];

/// Holds the function to explain among the options, none of which can have this name.
const EXPLAINED: &str = "explain";

/// Cargo's and nextest's options that take a value, which must not be mistaken for a program's argument.
const CARGO_VALUED: &[&str] = &[
    "--artifact-dir",
    "--bench",
    "--bin",
    "--cargo-profile",
    "--color",
    "--config",
    "--example",
    "--exclude",
    "--features",
    "--jobs",
    "--lockfile-path",
    "--manifest-path",
    "--message-format",
    "--package",
    "--profile",
    "--target",
    "--target-dir",
    "--test",
    "-E",
    "-F",
    "-P",
    "-Z",
    "-j",
    "-m",
    "-p",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Build,
    Run,
    Test,
    Bench,
    Nextest,
    Image,
    Watch,
    Clean,
    Replay,
    Explain,
    Doctor,
    Completions,
    Cache,
}

impl Subcommand {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "build" | "b" => Self::Build,
            "run" | "r" => Self::Run,
            "test" | "t" => Self::Test,
            "bench" => Self::Bench,
            "nextest" => Self::Nextest,
            "image" => Self::Image,
            "watch" => Self::Watch,
            "clean" => Self::Clean,
            "replay" => Self::Replay,
            "explain" => Self::Explain,
            "doctor" => Self::Doctor,
            "completions" => Self::Completions,
            "cache" => Self::Cache,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Run => "run",
            Self::Test => "test",
            Self::Bench => "bench",
            Self::Nextest => "nextest",
            Self::Image => "image",
            Self::Watch => "watch",
            Self::Clean => "clean",
            Self::Replay => "replay",
            Self::Explain => "explain",
            Self::Doctor => "doctor",
            Self::Completions => "completions",
            Self::Cache => "cache",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Args {
    pub subcommand: Subcommand,
    /// The folder that the command acts in.
    pub cwd: PathBuf,
    /// Cargo's arguments as typed, up to `trailing`, without `--target-dir`.
    pub cargo: Vec<OsString>,
    /// The arguments of the program or test harness, with their `--` if they had one.
    pub trailing: Vec<OsString>,
    /// Every option, brine's too, with short clusters taken apart. A switch has an empty value.
    options: Vec<(String, OsString)>,
}

impl Args {
    pub fn parse(subcommand: Subcommand, words: &[OsString], cwd: PathBuf) -> Result<Self> {
        let mut args = Self { subcommand, cwd, cargo: vec![], trailing: vec![], options: vec![] };
        let mut rest = words;
        while let [word, after @ ..] = rest {
            let is_option = is_option(word);
            if word == "--" || (!is_option && subcommand == Subcommand::Run) {
                args.trailing = rest.to_vec();
                break;
            }
            let (taken, is_cargos) = match is_option {
                true => args.read_option(word, after.first())?,
                false => (1, true),
            };
            if is_cargos {
                args.cargo.extend_from_slice(&rest[..taken]);
            }
            rest = &rest[taken..];
        }
        Ok(args)
    }

    /// Reads what follows `watch`: the command to repeat, which is `build` unless the first free
    /// word names another.
    pub fn parse_watched(mut words: Vec<OsString>, cwd: PathBuf) -> Result<Self> {
        let free = Self::parse(Subcommand::Run, &words, cwd.clone())?.trailing;
        let subcommand = match free.first().filter(|word| *word != "--") {
            None => Subcommand::Build,
            Some(word) => {
                words.remove(words.len() - free.len());
                let watchable = [Subcommand::Build, Subcommand::Run, Subcommand::Test];
                let named = word.to_str().and_then(Subcommand::named);
                named.filter(|named| watchable.contains(named)).ok_or_else(|| {
                    Error::new(format!("`watch` cannot repeat `{}`", word.display()))
                        .help("choose `build`, `run` or `test`")
                })?
            }
        };
        let mut args = Self::parse(subcommand, &words, cwd)?;
        args.cargo.retain(|word| word != "--poll");
        Ok(args)
    }

    /// Reads what follows `explain`: a build, in release unless it says otherwise, whose first free
    /// word names a function.
    pub fn parse_explained(mut words: Vec<OsString>, cwd: PathBuf) -> Result<Self> {
        let free = Self::parse(Subcommand::Run, &words, cwd.clone())?.trailing;
        let function = (!free.is_empty()).then(|| words.remove(words.len() - free.len()));
        let mut args = Self::parse(Subcommand::Build, &words, cwd)?;
        args.options.extend(function.map(|name| (EXPLAINED.into(), name)));
        args.cargo.extend((!args.has(&["-r", "--release", "--profile"])).then(|| "-r".into()));
        Ok(args)
    }

    pub fn explained(&self) -> Option<String> {
        self.text(EXPLAINED).map(|name| name.trim().to_owned())
    }

    /// Where in `cargo` one of nextest's commands that build is named. Cargo's options follow it.
    pub fn nextest_verb(&self) -> Option<usize> {
        let builds = |word: &OsString| ["run", "r", "list", "archive"].iter().any(|w| word == w);
        self.cargo.iter().position(builds).filter(|_| self.subcommand == Subcommand::Nextest)
    }

    /// Whether the command goes on to start what it builds.
    pub fn runs_programs(&self) -> bool {
        let runs = match self.nextest_verb() {
            Some(at) => self.cargo[at] != "archive",
            None => {
                [Subcommand::Run, Subcommand::Test, Subcommand::Bench].contains(&self.subcommand)
            }
        };
        runs && !self.has(&["--no-run"])
    }

    /// Keeps a long option that takes a value from cargo.
    pub fn withhold(&mut self, option: &str) {
        let mut is_value = false;
        self.cargo.retain(|word| {
            let is_attached = word.as_bytes().starts_with(format!("{option}=").as_bytes());
            !(std::mem::replace(&mut is_value, word == option) || word == option || is_attached)
        });
    }

    pub fn takes_value(option: &str) -> bool {
        BRINE_VALUED.contains(&option) || CARGO_VALUED.contains(&option)
    }

    /// Notes an option. Says how many words it spans and whether cargo gets them.
    fn read_option(&mut self, word: &OsStr, next: Option<&OsString>) -> Result<(usize, bool)> {
        let (name, attached) = self.split_option(word.as_bytes());
        let is_brines = BRINE_VALUED.contains(&&*name) || name == "--target-dir";
        let wants_next = attached.is_none() && (is_brines || CARGO_VALUED.contains(&&*name));
        // A negative job count is the one value that looks like an option.
        let is_jobs = name == "-j" || name == "--jobs";
        let next = next.filter(|next| wants_next && (is_jobs || !is_option(next)));
        let value = attached.or(next.map(OsString::as_os_str));
        if is_brines && value.is_none() {
            return Err(Error::new(format!("`{name}` needs a value")).help(SEE_HELP));
        }
        let is_cargos = !is_brines && word != "--verify" && word != "--remarks";
        self.options.push((name, value.unwrap_or_default().to_owned()));
        Ok((1 + usize::from(next.is_some()), is_cargos))
    }

    /// Splits `--name=value` or `-qjVALUE`, noting the switches that lead a cluster.
    fn split_option<'a>(&mut self, word: &'a [u8]) -> (String, Option<&'a OsStr>) {
        if word.starts_with(b"--") {
            let mut parts = word.splitn(2, |&byte| byte == b'=');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
            return (name.into_owned(), parts.next().map(OsStr::from_bytes));
        }
        let mut at = 1;
        loop {
            let (name, rest) = (format!("-{}", char::from(word[at])), &word[at + 1..]);
            if rest.is_empty() {
                return (name, None);
            } else if CARGO_VALUED.contains(&&*name) {
                return (name, Some(OsStr::from_bytes(rest.strip_prefix(b"=").unwrap_or(rest))));
            }
            self.options.push((name, OsString::new()));
            at += 1;
        }
    }

    pub fn values<'a>(&'a self, option: &str) -> impl Iterator<Item = &'a OsStr> {
        self.options.iter().filter(move |(name, _)| name == option).map(|(_, value)| &**value)
    }

    pub fn has(&self, spellings: &[&str]) -> bool {
        self.options.iter().any(|(name, _)| spellings.contains(&&**name))
    }

    pub fn path(&self, option: &str) -> Option<PathBuf> {
        self.values(option).last().map(|path| self.cwd.join(path))
    }

    pub fn text(&self, option: &str) -> Option<String> {
        self.values(option).last().map(|value| value.to_string_lossy().into_owned())
    }

    /// The items of an option that may be repeated or separated by commas.
    pub fn list(&self, option: &str) -> Vec<String> {
        let lists: Vec<_> = self.values(option).map(OsStr::to_string_lossy).collect();
        lists.iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect()
    }
}

pub const SEE_HELP: &str = "see `cargo brine --help`";

fn is_option(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Bisect, Emit, EmitForm, Settings};

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    fn parse(subcommand: Subcommand, line: &str) -> Args {
        Args::parse(subcommand, &words(line), "/here".into()).unwrap()
    }

    #[test]
    fn brines_flags_are_taken_out_and_cargos_kept_as_typed() {
        let line = "-rqj 2 --verify --target-dir=out name --threads 3 -F a -- --verify";
        let args = parse(Subcommand::Test, line);
        assert_eq!(args.cargo, words("-rqj 2 name -F a"));
        assert_eq!(args.trailing, words("-- --verify"));
        assert!(args.has(&["-q"]));
        assert_eq!(args.path("--target-dir"), Some("/here/out".into()));
        let expected = Settings { threads: Some(3), verify: true, ..Settings::default() };
        assert_eq!(args.settings("/home".as_ref()).unwrap(), expected);
    }

    #[test]
    fn the_first_free_word_of_run_starts_the_programs_arguments() {
        let args = parse(Subcommand::Run, "--bin tool -pquux -j -1 input --verify -q");
        assert_eq!(args.cargo, words("--bin tool -pquux -j -1"));
        assert_eq!(args.trailing, words("input --verify -q"));
        assert!(!args.has(&["-q", "--verify"]));
    }

    #[test]
    fn watch_repeats_the_command_that_its_first_free_word_names() {
        let watched = |line| Args::parse_watched(words(line), "/here".into());
        let args = watched("--poll -p test run -r -- --poll").unwrap();
        assert_eq!(args.subcommand, Subcommand::Run);
        assert_eq!((&args.cargo, &args.trailing), (&words("-p test -r"), &words("-- --poll")));
        assert!(args.has(&["--poll"]));
        assert_eq!(watched("--bin run").unwrap().subcommand, Subcommand::Build);
        assert!(watched("clean").unwrap_err().to_string().contains("cannot repeat `clean`"));
    }

    #[test]
    fn debugging_flags_become_settings() {
        let line = "--emit graph:inline,asm --emit-fn=f --bisect 010 --disable-phase a,b";
        let settings = parse(Subcommand::Build, line).settings("/home".as_ref()).unwrap();
        let forms = vec![EmitForm::GraphAfter("inline".into()), EmitForm::Assembly];
        let emit = Emit { filter: "f".into(), forms, folder: "/home/emit".into() };
        assert_eq!(settings.emit, Some(emit));
        assert_eq!(settings.bisect, Some(Bisect::Suffix { bits: 2, len: 3 }));
        assert_eq!(settings.disabled_phases, ["a", "b"]);
    }
}
