//! Brine as the runner that cargo starts each test program through.

use super::harness::{self, Arguments};
use crate::memo::replace_with_json;
use crate::programs::{answer, replace_process};
use crate::test_records::{self, History, Tests, WHOLE_PROGRAM};
use crate::{Error, Result, os};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

/// The hidden command. A [`Request`] follows it, and then the program with its arguments.
pub const REQUEST: &str = "__run-tests";

/// Names that take more bytes might not fit on a command line, so all the tests run.
const MAX_NAMES: usize = 100_000;
/// How much of the end of the output is searched for the list of failures.
const KEPT_OUTPUT: usize = 1 << 20;
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    All,
    /// And the doctests, which are built as they run.
    Affected,
    /// The affected tests without the doctests.
    First,
    /// What `First` has left out.
    Rest,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub selection: Selection,
    pub notes: PathBuf,
    pub last_build: PathBuf,
}

/// Of a run of all tests, those that a success shows to have passed. Otherwise those left out.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub program: PathBuf,
    pub tests: Tests,
}

impl Note {
    /// In the order in which they were left. Cargo runs one program at a time.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let read = |number| std::fs::read(folder.join(format!("{number}"))).ok();
        (0..).map_while(|number| serde_json::from_slice(&read(number)?).ok()).collect()
    }

    fn leave_in(&self, folder: &Path) -> Result<()> {
        let file = folder.join(folder.read_dir().map_or(0, Iterator::count).to_string());
        replace_with_json(&file, self).map_err(|cause| Error::io("write", &file, cause))
    }
}

/// Takes brine's runner out of rustdoc's arguments, so that doctests run as ever. Returns whether they
/// are to run now.
pub fn spare_doctests(args: &mut Vec<OsString>) -> bool {
    // `--test-runtool PROGRAM`, and `--test-runtool-arg` before each of three more words.
    let is_ours = |words: &[OsString]| words[0] == "--test-runtool" && words[5] == REQUEST;
    let Some(at) = args.windows(8).position(is_ours) else { return true };
    let request = args.drain(at..at + 8).next_back().and_then(|word| parse(&word));
    request.is_none_or(|request| request.selection != Selection::First)
}

fn parse(word: &OsString) -> Option<Request> {
    serde_json::from_slice(word.as_encoded_bytes()).ok()
}

pub fn serve(words: &[OsString]) -> Result<ExitStatus> {
    let (Some(request), [_, program, words @ ..]) = (words.first().and_then(parse), words) else {
        return Err(Error::new(format!("`{REQUEST}` is only for brine's own use")));
    };
    let (program, arguments) = (Path::new(program), Arguments::parse(words));
    let mut unchanged = Command::new(program);
    unchanged.args(words);
    let mut current = test_records::current(program, &request.last_build, arguments.deciding());
    let is_whole = current.contains_key(WHOLE_PROGRAM);
    if is_whole {
        // Its arguments may mean anything.
        current = test_records::current(program, &request.last_build, words);
    }
    if request.selection == Selection::All || !arguments.runs_tests() {
        let runs_all = arguments.runs_tests() && (is_whole || !arguments.has_filter());
        let is_proof = runs_all && !test_records::may_end_early(program);
        let tests = if is_proof { current } else { Tests::new() };
        // Without the note, its tests only count as affected for longer.
        _ = Note { program: program.into(), tests }.leave_in(&request.notes);
        return Err(replace_process(&mut unchanged));
    }

    let list = || answer(Command::new(program).args(arguments.for_listing()));
    let names = if is_whole {
        Some(vec![WHOLE_PROGRAM.into()])
    } else {
        list().map(|it| harness::listed(&it))
    };
    let Some(names) = names else { return Err(replace_process(&mut unchanged)) };
    let mut history = History::of(program);
    let (mut chosen, mut left_out) = choose(&request, program, names, &current, &history);
    let mut command = unchanged;
    if chosen.iter().map(String::len).sum::<usize>() > MAX_NAMES {
        chosen.extend(std::mem::take(&mut left_out).into_keys());
    } else if !left_out.is_empty() {
        command = Command::new(program);
        command.args(arguments.options()).arg("--exact").args(&chosen);
    }
    let is_idle =
        chosen.is_empty() && (!left_out.is_empty() || request.selection == Selection::Rest);
    if request.selection != Selection::Rest {
        Note { program: program.into(), tests: left_out }.leave_in(&request.notes)?;
    }
    if is_idle {
        return Ok(ExitStatus::default());
    }

    // If this process is killed, none of them has passed.
    chosen.iter().for_each(|name| _ = history.0.remove(name));
    history.save(program);
    let (status, output) = run(command, is_whole, &arguments)?;
    let failed = match status.success() {
        // A test that calls `exit(0)` keeps the rest from running.
        true => (is_whole || harness::has_run(&output, chosen.len())).then(Vec::new),
        false => harness::failed(&output),
    };
    // With that option the harness stops at the first failure.
    if let Some(failed) = failed.filter(|it| it.is_empty() || !arguments.has("--fail-fast")) {
        chosen.retain(|name| !failed.contains(&&**name));
        history.0.extend(chosen.iter().filter_map(|name| current.remove_entry(name)));
        history.save(program);
    }
    Ok(status)
}

/// The tests to run, and the others.
fn choose(
    request: &Request,
    program: &Path,
    names: Vec<String>,
    current: &Tests,
    history: &History,
) -> (Vec<String>, Tests) {
    let notes = (request.selection == Selection::Rest).then(|| Note::all_in(&request.notes));
    let earlier = notes.into_iter().flatten().find(|note| note.program == program);
    let (chosen, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| match &earlier {
        Some(Note { tests: left_out, .. }) => left_out.contains_key(name),
        None => !current.get(name).is_some_and(|&digest| history.has_passed(name, digest)),
    });
    let with_digest = |name: String| (name.clone(), current.get(&name).copied().unwrap_or(0));
    (chosen, others.into_iter().map(with_digest).collect())
}

/// Also returns the end of what Rust's own harness prints.
fn run(
    mut command: Command,
    is_whole: bool,
    arguments: &Arguments,
) -> Result<(ExitStatus, String)> {
    if !is_whole {
        let shows_colour =
            std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        if shows_colour && !arguments.has("--color") && !command.get_args().any(|it| it == "--") {
            command.arg("--color=always");
        }
        command.stdout(Stdio::piped());
    }
    os::tie_to_this_thread(&mut command);
    let program = PathBuf::from(command.get_program());
    let failed = |cause| Error::io("run", &program, cause);
    let mut child = command.spawn().map_err(failed)?;
    let _relay = os::SignalRelay::to(&child);
    let output = child.stdout.take().map(|output| pass_on(output, &mut child));
    Ok((child.wait().map_err(failed)?, output.unwrap_or_default()))
}

/// A process that a test has left behind may keep the output open, so this ends with the child.
fn pass_on(mut output: ChildStdout, child: &mut Child) -> String {
    let (mut kept, mut buffer, mut stdout) = (Vec::new(), [0; 1 << 14], std::io::stdout());
    loop {
        let has_ended = !matches!(child.try_wait(), Ok(None));
        let mut wanted = [PollFd::new(&output, PollFlags::IN)];
        match poll(&mut wanted, Some(&TICK)) {
            Ok(1..) => {}
            _ if has_ended => break,
            _ => continue,
        }
        let Ok(length @ 1..) = output.read(&mut buffer) else { break };
        _ = stdout.write_all(&buffer[..length]).and_then(|()| stdout.flush());
        if kept.len() > 2 * KEPT_OUTPUT {
            kept.drain(..KEPT_OUTPUT);
        }
        kept.extend(&buffer[..length]);
    }
    String::from_utf8_lossy(&kept).into_owned()
}
