//! The JSON lines in which rustc speaks to cargo, on standard error.
//!
//! What the wrapper says in this form, cargo counts, shows once, and repeats for a fresh crate.

use crate::Error;
use crate::role::{FAILURE, Role};
use serde::Deserialize;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// As much of a line as the wrapper looks at.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    message: String,
    children: Vec<Message>,
    /// The kind of file that a notice announces.
    emit: String,
}

const RED: &str = "\x1b[1;91m";
const YELLOW: &str = "\x1b[1;33m";

/// Ends a run that brine has refused. Unless it has seen an error in this form, cargo adds the whole
/// command line to a failure.
pub fn fail(cause: &Error) -> ExitStatus {
    error(&cause.to_string());
    ExitStatus::from_raw(FAILURE << 8)
}

fn error(text: &str) {
    say("error", RED, "error", text);
}

pub fn warning(text: &str) {
    say("warning", YELLOW, "warning", text);
}

/// A warning about the whole build, which many crates repeat. Cargo shows equal texts once, but
/// would add a line with a count for each crate if the level were that of a warning.
pub fn build_warning(text: &str) {
    say("note", YELLOW, "warning", text);
}

/// Cargo takes the colours out where they are not wanted.
fn say(level: &str, colour: &str, label: &str, text: &str) {
    let diagnostic = serde_json::json!({
        "$message_type": "diagnostic",
        "message": text,
        "code": null,
        "level": level,
        "spans": [],
        "children": [],
        "rendered": format!("{colour}{label}\x1b[0m: {text}\n\n"),
    });
    write_line(diagnostic.to_string().as_bytes());
}

/// Passes on a line of rustc's. Of a failed link only brine's own message is kept, which rustc
/// would put after pages of linker arguments.
pub fn relay(line: &[u8]) {
    match link_failure(&parse(line)) {
        Some(text) => error(&text),
        None => write_line(line),
    }
}

/// Whether the line says that a file of this kind, such as `dep-info`, is written.
pub fn announces(line: &[u8], kind: &str) -> bool {
    parse(line).emit == kind
}

fn link_failure(diagnostic: &Message) -> Option<String> {
    let Message { message, children, .. } = diagnostic;
    let linker = Role::Linker.program_name();
    if !message.starts_with("linking with") || !message.contains(linker) {
        return None;
    }
    // The last note is all that the linker printed.
    let output = children.last().map_or("", |note| note.message.trim());
    let mut starts = output.match_indices("error: ").map(|(at, _)| at);
    Some(match starts.find(|&at| at == 0 || output[..at].ends_with('\n')) {
        Some(at) => format!("{}\n{}", &output[at + "error: ".len()..], &output[..at]).trim().into(),
        None => {
            let (_, ending) = message.split_once("failed: ").unwrap_or_default();
            let advice = "help: if memory ran out, lower `-j`; otherwise this is a bug in brine, \
                          so please report it with the folder that `--save-links DIR` makes";
            format!("brine died while linking ({ending})\n{output}\n{advice}").replace("\n\n", "\n")
        }
    })
}

fn parse(line: &[u8]) -> Message {
    serde_json::from_slice(line).unwrap_or_default()
}

pub fn write_line(line: &[u8]) {
    _ = std::io::stderr().write_all(&[line, b"\n"].concat());
}
