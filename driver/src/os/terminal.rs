//! The terminal's size and modes.

use rustix::stdio::{stderr, stdin};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// The size of the terminal on standard error, if there is one.
pub fn terminal_size() -> Option<TerminalSize> {
    let size = termios::tcgetwinsize(stderr()).ok()?;
    Some(TerminalSize { rows: size.ws_row, columns: size.ws_col })
}

/// The modes of the terminal on standard input, which a program that is stopped may leave raw.
pub struct TerminalModes(Termios);

impl TerminalModes {
    /// There are none to keep unless this process is in the terminal's foreground.
    pub fn save() -> Option<Self> {
        termios::tcgetattr(stdin()).ok().filter(|_| owns_terminal()).map(Self)
    }

    pub fn restore(&self) {
        if owns_terminal() {
            _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
        }
    }

    /// Returns the keys that have been pressed, without waiting. Until [`Self::restore`], the
    /// terminal neither echoes keys nor collects them into lines, but Ctrl-C still sends its signal.
    pub fn read_keys(&self) -> Vec<u8> {
        // A shell sets its own modes while this process is suspended, so they are checked each time.
        let Some(Self(current)) = Self::save() else { return Vec::new() };
        if current.local_modes.contains(LocalModes::ICANON)
            || current.special_codes[SpecialCodeIndex::VMIN] != 0
        {
            let mut modes = self.0.clone();
            modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            modes.special_codes[SpecialCodeIndex::VMIN] = 0;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            // What was typed until now was meant for another program.
            _ = termios::tcsetattr(stdin(), OptionalActions::Flush, &modes);
            return Vec::new();
        }
        let mut keys = [0; 64];
        let count = rustix::io::read(stdin(), &mut keys).unwrap_or(0);
        keys[..count].into()
    }
}

fn owns_terminal() -> bool {
    termios::tcgetpgrp(stdin()) == Ok(rustix::process::getpgrp())
}
