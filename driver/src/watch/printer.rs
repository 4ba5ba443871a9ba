//! Shows the output of the run of cargo that only builds.
//!
//! If the user's own command follows it, that repeats the warnings and the `Finished` line, so they
//! are left out here.

use crate::args::Args;
use rustc_hash::FxHashSet;
use std::io::{IsTerminal, Write};

/// With this cargo erases its bar before it prints a line.
pub const ERASE_LINE: &[u8] = b"\x1b[K";

/// Cargo's status lines have a word that ends in this column.
const STATUS_WIDTH: usize = 12;

pub struct Printer {
    /// The user asked for cargo's JSON messages in place of diagnostics.
    wants_json: bool,
    /// Whether the user's own command follows.
    is_repeated: bool,
    /// Whether the last of cargo's lines belonged to a warning.
    is_in_warning: bool,
    shown: FxHashSet<String>,
}

impl Printer {
    pub fn new(args: &Args, is_repeated: bool) -> Self {
        let shown = FxHashSet::default();
        Self { wants_json: args.wants_json(), is_repeated, is_in_warning: false, shown }
    }

    pub fn message(&self, line: &[u8]) {
        if self.wants_json {
            _ = std::io::stdout().write_all(line);
        }
    }

    /// Shows one of rustc's diagnostics as cargo would.
    pub fn diagnostic(&mut self, text: String, is_warning: bool) {
        if self.wants_json || (is_warning && self.is_repeated) || self.shown.contains(&text) {
            return;
        }
        // The cursor's line may hold cargo's bar.
        let clear = if std::io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
        super::print(format!("{clear}{text}").as_bytes());
        self.shown.insert(text);
    }

    /// A line that is no message: one that a proc macro printed, or with `is_repeated` cargo's own.
    pub fn other(&mut self, line: &[u8]) {
        if !self.is_repeated {
            _ = std::io::stdout().write_all(line);
        } else if !self.will_come_again(&without_escapes(&String::from_utf8_lossy(line))) {
            super::print(line);
        } else if line.starts_with(ERASE_LINE) {
            super::print(ERASE_LINE);
        }
    }

    fn will_come_again(&mut self, line: &str) -> bool {
        let status = line.split_at_checked(STATUS_WIDTH).filter(|(_, rest)| rest.starts_with(' '));
        let status = status.map(|(word, _)| word.trim_start());
        let status =
            status.filter(|word| word.starts_with(char::is_uppercase) && !word.contains(' '));
        if status.is_some() || line.starts_with("error") || line.starts_with("warning:") {
            self.is_in_warning = line.starts_with("warning:");
        }
        self.is_in_warning || status == Some("Finished")
    }
}

/// Drops the sequences that set colours or erase, each of which ends with a letter.
fn without_escapes(line: &str) -> String {
    let mut parts = line.split('\x1b');
    let first = parts.next();
    let rest = parts.filter_map(|part| Some(part.split_once(|c: char| c.is_ascii_alphabetic())?.1));
    first.into_iter().chain(rest).collect()
}
