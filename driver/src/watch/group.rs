//! A process with all that it starts, which ends when it is dropped.

use crate::os::{self, Signal, TerminalModes};
use crate::{Error, Result};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// How long killed processes have to give up their ports and locks.
const DYING: Duration = Duration::from_millis(500);

pub struct Group {
    leader: Child,
    /// How long the group has to end by itself once it is asked to.
    grace: Duration,
    has_ended: bool,
    is_released: bool,
    terminal: Option<TerminalModes>,
}

impl Group {
    /// The command is used up, which closes this process's copies of its pipes.
    pub fn start(mut command: Command, grace: Duration) -> Result<Self> {
        os::lead_new_session(&mut command);
        os::tie_to_this_thread(&mut command);
        let terminal = TerminalModes::save();
        let leader = command
            .spawn()
            .map_err(|cause| Error::io("run", command.get_program().as_ref(), cause))?;
        Ok(Self { leader, grace, has_ended: false, is_released: false, terminal })
    }

    /// The leader's status, the first time that it is found to have ended.
    pub fn just_ended(&mut self) -> Option<ExitStatus> {
        let status = self.leader.try_wait().ok()?.filter(|_| !self.has_ended)?;
        self.has_ended = true;
        Some(status)
    }

    /// Once this holds, the group must be dropped: the system may give its number to another.
    pub fn is_gone(&self) -> bool {
        self.has_ended && !os::group_exists(&self.leader)
    }

    /// Lets what is left of the group live on.
    pub fn release(mut self) {
        self.is_released = true;
    }

    fn stops_for(&mut self, signal: Signal, patience: Duration) -> bool {
        os::signal_group(&self.leader, signal);
        let asked = Instant::now();
        loop {
            self.just_ended();
            if self.is_gone() || asked.elapsed() > patience {
                return self.is_gone();
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let request = os::interruption().unwrap_or(Signal::TERM);
        if !self.is_released && !self.is_gone() && !self.stops_for(request, self.grace) {
            self.stops_for(Signal::KILL, DYING);
        }
        if let Some(terminal) = &self.terminal {
            terminal.restore();
        }
    }
}
