//! The keys that control watch mode while no program of the user's has the terminal.

use crate::os::TerminalModes;

pub const HINT: &str = "for a change; press r to run again, or q to quit";

#[derive(Default)]
pub struct Keys {
    /// The modes to put back, while keys are being read.
    saved: Option<TerminalModes>,
    pub wants_rerun: bool,
    pub wants_quit: bool,
}

impl Keys {
    /// Takes the terminal, if there is one, and notes the keys that have been pressed.
    pub fn read(&mut self) {
        self.saved = self.saved.take().or_else(TerminalModes::save);
        for key in self.saved.iter().flat_map(TerminalModes::read_keys) {
            self.wants_rerun |= b"rR\n".contains(&key);
            self.wants_quit |= b"qQ".contains(&key);
        }
    }

    pub fn has_terminal(&self) -> bool {
        self.saved.is_some()
    }

    /// Leaves the terminal as it was, for a program to use.
    pub fn release(&mut self) {
        self.saved.take().inspect(TerminalModes::restore);
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        self.release();
    }
}
