//! Reads a command line. It separates brine's options from cargo's, and notes those of cargo's that
//! brine must know.
//!
//! Cargo stays the judge of its own options: whatever is not brine's is passed on as typed.

pub mod commands;
pub mod options;
mod settings;

pub use commands::Subcommand;

use crate::{Error, Result};
use commands::CargoOptions;
use options::{Definition, Group, OPTIONS, Options, Value};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// It never changes what a command makes, so an alias or a script may give it to all of them.
pub const ALWAYS_TAKEN: &str = "--verify";

#[derive(Clone, Debug)]
pub struct Args {
    pub subcommand: Subcommand,
    /// The folder that the command acts in.
    pub cwd: PathBuf,
    pub options: Options,
    /// The words that are neither cargo's nor an option, such as the file that `image` writes.
    pub operands: Vec<OsString>,
    /// Cargo's arguments as typed, up to `trailing`, without `--target-dir`.
    pub cargo: Vec<OsString>,
    /// The arguments of the program or test harness, with their `--` if they had one.
    pub trailing: Vec<OsString>,
}

impl Args {
    /// Reads the words that follow the command's name.
    pub fn parse(subcommand: Subcommand, words: &[OsString], cwd: PathBuf) -> Result<Self> {
        Self::parse_for(subcommand, subcommand, words, cwd)
    }

    /// Reads what follows `watch`. The result is the command to repeat, which is `build` unless the
    /// first operand names another.
    pub fn parse_watched(mut words: Vec<OsString>, cwd: PathBuf) -> Result<Self> {
        let subcommand =
            take_inner_command(Subcommand::Watch, &mut words)?.unwrap_or(Subcommand::Build);
        let args = Self::parse_for(Subcommand::Watch, subcommand, &words, cwd)?;
        let runs =
            args.nextest_verb().is_some_and(|at| args.cargo[at] == "run" || args.cargo[at] == "r");
        if subcommand == Subcommand::Nextest && !runs && !args.options.help {
            return Err(Error::new("of nextest's commands, `watch` repeats only `run`")
                .help("write `cargo brine watch nextest run`"));
        }
        Ok(args)
    }

    /// Reads what follows `pgo`. The result is the command that runs the programs.
    pub fn parse_counted(mut words: Vec<OsString>, cwd: PathBuf) -> Result<Self> {
        let subcommand = take_inner_command(Subcommand::Pgo, &mut words)?;
        let mut args =
            Self::parse_for(Subcommand::Pgo, subcommand.unwrap_or(Subcommand::Run), &words, cwd)?;
        if subcommand.is_none() && !args.options.help {
            return Err(Error::new("`pgo` needs a command that runs programs")
                .help("write `cargo brine pgo run`, `pgo test` or `pgo bench`"));
        }
        args.options.counts = true;
        Ok(args)
    }

    /// `typed` is the command that the user gave, which may stand for another.
    fn parse_for(
        typed: Subcommand,
        subcommand: Subcommand,
        words: &[OsString],
        cwd: PathBuf,
    ) -> Result<Self> {
        let (operands, cargo, trailing) = Default::default();
        let mut args =
            Self { subcommand, cwd, options: Options::default(), operands, cargo, trailing };
        let mut rest = words;
        while let [word, after @ ..] = rest {
            if word == "--" || (!is_option(word) && subcommand == Subcommand::Run) {
                args.trailing = rest.to_vec();
                break;
            }
            if !is_option(word) {
                let list = if args.wants_operand() { &mut args.operands } else { &mut args.cargo };
                list.push(word.clone());
                rest = after;
                continue;
            }
            let (uses, length) = read_option(word, after.first());
            let mut is_passed_on = true;
            for (name, value) in uses {
                is_passed_on &= args.note(typed, &name, value)?;
            }
            args.cargo.extend_from_slice(if is_passed_on { &rest[..length] } else { &[] });
            rest = &rest[length..];
        }
        Ok(args)
    }

    fn wants_operand(&self) -> bool {
        match self.subcommand.description().cargo_options {
            CargoOptions::Only(_) => true,
            CargoOptions::Of(_) => {
                matches!(self.subcommand, Subcommand::Image | Subcommand::Explain)
                    && self.operands.is_empty()
            }
        }
    }

    /// Stores an option, and says whether cargo gets it.
    fn note(&mut self, typed: Subcommand, name: &str, value: Option<&OsStr>) -> Result<bool> {
        let option = Definition::named(name);
        let refusal = |problem: String| Err(Error::new(problem).help(typed.see_help()));
        if let CargoOptions::Only(taken) = typed.description().cargo_options {
            let is_taken = |option: &Definition| {
                option.group.is_some()
                    || ["--help"].iter().chain(taken).any(|t| *t == option.names[0])
            };
            if !option.is_some_and(is_taken) {
                let known = own_options(typed).chain(taken.iter().copied());
                return Err(Error::new(format!("`{}` does not take `{name}`", typed.name()))
                    .help(did_you_mean(name, known).unwrap_or_else(|| typed.see_help())));
            }
        }
        let Some(option) = option else { return Ok(true) };
        if option.group == Some(Group::Watching) && typed != Subcommand::Watch {
            return refusal(format!("`{name}` is an option of `watch`"));
        }
        let groups = self.subcommand.description().groups;
        let is_idle = |group| group != Group::Watching && !groups.contains(&group);
        if option.group.is_some_and(is_idle) && !option.is_passed_on && name != ALWAYS_TAKEN {
            return refusal(format!("`{}` does not take `{name}`", self.subcommand.name()));
        }
        match (option.value, value) {
            (Some(_), None) if !option.is_passed_on => refusal(format!("`{name}` needs a value")),
            (None, Some(_)) if !option.is_passed_on && option.optional_value.is_none() => {
                refusal(format!("`{name}` takes no value"))
            }
            _ => {
                (option.store)(&mut self.options, Value(value.unwrap_or_default(), &self.cwd));
                Ok(option.is_passed_on)
            }
        }
    }

    /// The words that name the command of cargo's that does the work.
    pub fn cargo_command(&self) -> &'static str {
        match self.subcommand {
            Subcommand::Image | Subcommand::Explain => "build",
            other => other.name(),
        }
    }

    /// The function that `explain` is asked about.
    pub fn explained(&self) -> Option<String> {
        let name = self.operands.first().filter(|_| self.subcommand == Subcommand::Explain)?;
        Some(name.to_string_lossy().trim().to_owned())
    }

    /// Where in `cargo` one of nextest's commands that build is named. Cargo's options follow it.
    pub fn nextest_verb(&self) -> Option<usize> {
        let at = first_operand(&self.cargo).filter(|_| self.subcommand == Subcommand::Nextest)?;
        let mut verbs = self.subcommand.description().choices.iter().chain(&["r"]);
        verbs.any(|verb| self.cargo[at] == *verb).then_some(at)
    }

    /// Whether the command goes on to start what it builds.
    pub fn runs_programs(&self) -> bool {
        let runs = match self.nextest_verb() {
            Some(at) => self.cargo[at] != "archive",
            None => {
                [Subcommand::Run, Subcommand::Test, Subcommand::Bench].contains(&self.subcommand)
            }
        };
        runs && !self.options.no_run
    }

    /// Chooses the release profile, unless the user has chosen one.
    pub fn default_to_release(&mut self) {
        if !self.options.release && self.options.profile.is_none() {
            self.options.release = true;
            self.cargo.push("--release".into());
        }
    }

    pub fn goes_on_after_failure(&self) -> bool {
        self.cargo.iter().any(|word| word == "--no-fail-fast")
    }

    /// The options in `cargo`, with clusters taken apart.
    pub fn cargo_options(&self) -> Vec<OptionUse<'_>> {
        let (mut all, mut rest) = (Vec::new(), &self.cargo[..]);
        while let [word, after @ ..] = rest {
            let (uses, length) =
                if is_option(word) { read_option(word, after.first()) } else { (Vec::new(), 1) };
            all.extend(uses);
            rest = &rest[length..];
        }
        all
    }

    /// Whether the user asked for cargo's JSON messages.
    pub fn wants_json(&self) -> bool {
        self.options.message_formats.iter().any(|format| format.to_lowercase().starts_with("json"))
    }

    /// Keeps a long option that takes a value from cargo.
    pub fn withhold(&mut self, option: &str) {
        let mut is_value = false;
        self.cargo.retain(|word| {
            let is_attached = word.as_bytes().starts_with(format!("{option}=").as_bytes());
            !(std::mem::replace(&mut is_value, word == option) || word == option || is_attached)
        });
    }
}

/// Takes out the first operand, which names the command that `outer` is to carry out.
fn take_inner_command(outer: Subcommand, words: &mut Vec<OsString>) -> Result<Option<Subcommand>> {
    let Some(word) = first_operand(words).map(|at| words.remove(at)) else { return Ok(None) };
    let (word, choices) = (word.to_string_lossy(), outer.description().choices);
    let named = Subcommand::named(&word).filter(|named| choices.contains(&named.name()));
    named.map(Some).ok_or_else(|| {
        let advice = misspelt_option(words).or(did_you_mean(&word, choices.iter().copied()));
        let verb = if outer == Subcommand::Watch { "repeat" } else { "count with" };
        Error::new(format!("`{}` cannot {verb} `{word}`", outer.name()))
            .help(advice.unwrap_or(format!("choose from {}", choices.join(", "))))
    })
}

/// The place of the first word that is neither an option nor its value, unless `--` comes first.
pub fn first_operand(words: &[OsString]) -> Option<usize> {
    let mut at = 0;
    while is_option(words.get(at).filter(|word| *word != "--")?) {
        at += read_option(&words[at], words.get(at + 1)).1;
    }
    Some(at)
}

pub fn takes_value(option: &str) -> bool {
    Definition::named(option).is_some_and(|option| option.value.is_some())
}

/// The names of brine's options that mean something to a command.
pub fn own_options(subcommand: Subcommand) -> impl Iterator<Item = &'static str> {
    let groups = subcommand.description().groups;
    let is_own = move |option: &&Definition| option.group.is_some_and(|g| groups.contains(&g));
    OPTIONS.iter().filter(is_own).map(|option| option.names[0])
}

/// Suggests the known word that is nearest to `word`, if a slip of the hand could explain it.
pub fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let word = word.trim_start_matches('-').to_lowercase();
    let distance = |known: &str| strsim::osa_distance(&word, known.trim_start_matches('-'));
    let nearest = known.min_by_key(|known| distance(known))?;
    (distance(nearest) <= word.len().max(3) / 3).then(|| format!("did you mean `{nearest}`?"))
}

/// A suggestion for an unknown option that resembles one of brine's. Such a slip makes the option's
/// value look like a command.
pub fn misspelt_option(words: &[OsString]) -> Option<String> {
    let options = words.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--");
    let mut unknown =
        options.filter(|word| word.starts_with("--") && Definition::named(word).is_none());
    unknown.find_map(|word| did_you_mean(word, own_options(Subcommand::Watch)))
}

fn is_option(word: &OsStr) -> bool {
    word.len() > 1 && word.as_bytes().starts_with(b"-")
}

/// An option's name, and its value if it has one.
pub type OptionUse<'a> = (String, Option<&'a OsStr>);

/// Takes apart `--name=value` or a cluster such as `-qjVALUE`. Also says how many words that spans:
/// two if `next` is the value.
fn read_option<'a>(word: &'a OsStr, next: Option<&'a OsString>) -> (Vec<OptionUse<'a>>, usize) {
    let word = word.as_bytes();
    let mut uses = Vec::new();
    if word.starts_with(b"--") {
        let mut parts = word.splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        uses.push((name.into_owned(), parts.next().map(OsStr::from_bytes)));
    } else {
        for at in 1..word.len() {
            let (name, rest) = (format!("-{}", char::from(word[at])), &word[at + 1..]);
            let has_value = takes_value(&name) && !rest.is_empty();
            let value = OsStr::from_bytes(rest.strip_prefix(b"=").unwrap_or(rest));
            uses.push((name, has_value.then_some(value)));
            if has_value {
                break;
            }
        }
    }
    let (name, value) = uses.last_mut().expect("an option has a name");
    // A negative job count is the one value that looks like an option.
    let is_value = |next: &&OsString| name == "-j" || name == "--jobs" || !is_option(next);
    let next = next.filter(|_| value.is_none() && takes_value(name)).filter(is_value);
    *value = value.or(next.map(OsString::as_os_str));
    (uses, 1 + usize::from(next.is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;
    use brine_compiler::{Bisect, Emit, EmitForm};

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
        assert!(args.options.quiet);
        assert_eq!(args.options.target_dir, Some("/here/out".into()));
        let compiler = brine_compiler::Options { verify: true, ..Default::default() };
        let expected = Settings { threads: Some(3), compiler, ..Settings::default() };
        assert_eq!(args.settings("/home".as_ref()).unwrap(), expected);
    }

    #[test]
    fn the_first_free_word_of_run_starts_the_programs_arguments() {
        let args = parse(Subcommand::Run, "--bin tool -pquux -j -1 input --verify -q");
        assert_eq!(args.cargo, words("--bin tool -pquux -j -1"));
        assert_eq!(args.trailing, words("input --verify -q"));
        assert!(!args.options.quiet && !args.options.compiler.verify);
    }

    #[test]
    fn watch_repeats_the_command_that_its_first_free_word_names() {
        let watched = |line| Args::parse_watched(words(line), "/here".into());
        let args = watched("--poll -p test run -r -- --poll").unwrap();
        assert_eq!(args.subcommand, Subcommand::Run);
        assert_eq!((&args.cargo, &args.trailing), (&words("-p test -r"), &words("-- --poll")));
        assert!(args.options.watch.poll);
        assert_eq!(watched("--bin run").unwrap().subcommand, Subcommand::Build);
        assert!(watched("clean").unwrap_err().to_string().contains("cannot repeat `clean`"));
    }

    #[test]
    fn debugging_flags_become_settings() {
        let line = "--emit graph:inline,asm --emit-fn=f --bisect 010 --disable-phase a,b";
        let settings = parse(Subcommand::Build, line).settings("/home".as_ref()).unwrap();
        let forms = vec![EmitForm::GraphAfter("inline".into()), EmitForm::Assembly];
        let emit = Emit { filter: "f".into(), forms };
        assert_eq!(settings.emit_folder, Some("/home/emit".into()));
        assert_eq!(settings.compiler.emit, Some(emit));
        assert_eq!(settings.compiler.bisect, Some(Bisect::Suffix { bits: 2, len: 3 }));
        assert_eq!(settings.compiler.disabled_phases, ["a", "b"]);
    }
}
