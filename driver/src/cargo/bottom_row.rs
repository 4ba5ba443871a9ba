//! The terminal's last row, borrowed for a progress bar.
//!
//! Cargo writes straight to the terminal, with a bar of its own on the cursor's line, and so does
//! the program that it runs. While brine has something to show it narrows the scrolling region to
//! the rows above the last, so that neither side can overwrite the other.

use crate::os;
use indicatif::TermLike;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down and up again: scrolls if the cursor is on the last row, and otherwise changes nothing.
const MAKE_ROOM: &str = "\x1bD\x1bM";

#[derive(Debug, Default)]
pub struct BottomRow(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    text: String,
    /// The number of the row that is borrowed, counted from 1.
    borrowed: Option<u16>,
}

impl BottomRow {
    pub fn is_available() -> bool {
        // Cargo draws no bars in these cases either.
        let is_plain = std::env::var_os("TERM").is_some_and(|name| name == "dumb")
            || std::env::var_os("CI").is_some();
        !is_plain && os::terminal_size().is_some_and(|size| size.rows > 2)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl State {
    /// The escape sequences that show the text on `row`, or give the row back if there is none.
    fn show(&mut self, row: Option<u16>) -> String {
        let text = std::mem::take(&mut self.text);
        let text = text.trim_end();
        let row = row.filter(|&row| row > 2 && !text.is_empty());
        let mut out = String::new();
        if row != self.borrowed {
            if let Some(old) = self.borrowed {
                out += &format!("{SAVE_CURSOR}\x1b[r\x1b[{old};1H\x1b[K{RESTORE_CURSOR}");
            }
            if let Some(row) = row {
                out += &format!("{MAKE_ROOM}{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}", row - 1);
            }
            self.borrowed = row;
        }
        if let Some(row) = row {
            out += &format!("{SAVE_CURSOR}\x1b[{row};1H\x1b[m{text}\x1b[K{RESTORE_CURSOR}");
        }
        out
    }
}

/// A terminal of one line, which each flush replaces.
impl TermLike for BottomRow {
    fn width(&self) -> u16 {
        // Writing to the last column could wrap.
        os::terminal_size().map_or(80, |size| size.columns).max(2) - 1
    }

    fn height(&self) -> u16 {
        1
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.state().text.extend(text.chars().filter(|c| !c.is_control()));
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn flush(&self) -> io::Result<()> {
        let out = self.state().show(os::terminal_size().map(|size| size.rows));
        io::stderr().write_all(out.as_bytes())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }
}
