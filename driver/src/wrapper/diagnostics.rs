//! The JSON lines in which rustc speaks to cargo, on standard error.
//!
//! What the wrapper says in this form, cargo counts, shows once, and repeats for a fresh crate.

use crate::role::Role;
use serde::Deserialize;
use std::io::Write;

/// As much of a line as the wrapper looks at.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    message: String,
    children: Vec<Message>,
    /// The kind of file that a notice announces.
    emit: String,
}

pub fn error(text: &str) {
    say("error", "\x1b[1;91m", text);
}

pub fn warning(text: &str) {
    say("warning", "\x1b[1;33m", text);
}

/// Cargo takes the colours out where they are not wanted.
fn say(level: &str, colour: &str, text: &str) {
    let diagnostic = serde_json::json!({
        "$message_type": "diagnostic",
        "message": text,
        "code": null,
        "level": level,
        "spans": [],
        "children": [],
        "rendered": format!("{colour}{level}\x1b[0m: {text}\n\n"),
    });
    write_line(diagnostic.to_string().as_bytes());
}

/// Passes on a line of rustc's. Of a failed link only brine's own message is kept, which rustc
/// would put after pages of linker arguments.
pub fn relay(line: &[u8]) {
    match link_failure(&parse(line)) {
        Some(text) => error(text),
        None => write_line(line),
    }
}

/// Whether the line says that the dep-info file is written.
pub fn announces_dep_info(line: &[u8]) -> bool {
    parse(line).emit == "dep-info"
}

fn link_failure(diagnostic: &Message) -> Option<&str> {
    let Message { message, children, .. } = diagnostic;
    if !message.starts_with("linking with") || !message.contains(Role::Linker.program_name()) {
        return None;
    }
    children.iter().find_map(|note| note.message.strip_prefix("error: ")).map(str::trim_end)
}

fn parse(line: &[u8]) -> Message {
    serde_json::from_slice(line).unwrap_or_default()
}

fn write_line(line: &[u8]) {
    _ = std::io::stderr().write_all(&[line, b"\n"].concat());
}
