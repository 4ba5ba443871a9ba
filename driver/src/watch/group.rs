//! A process with all that it starts, which ends when it is dropped.

use crate::os::{self, TerminalModes};
use crate::{Error, Result};
use std::process::{Child, ChildStdout, Command, ExitStatus};
use std::time::{Duration, Instant};

/// How long a group has to end by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(2);
/// How long killed processes have to give up their ports and locks.
const DYING: Duration = Duration::from_millis(500);

pub struct Group {
    leader: Child,
    has_ended: bool,
    is_released: bool,
    terminal: Option<TerminalModes>,
}

impl Group {
    pub fn start(command: &mut Command) -> Result<Self> {
        os::lead_new_session(command);
        os::tie_to_this_thread(command);
        let terminal = TerminalModes::save();
        let leader = command
            .spawn()
            .map_err(|cause| Error::io("run", command.get_program().as_ref(), cause))?;
        Ok(Self { leader, has_ended: false, is_released: false, terminal })
    }

    pub fn take_output(&mut self) -> Option<ChildStdout> {
        self.leader.stdout.take()
    }

    /// The leader's status, the first time that it is found to have ended.
    pub fn just_ended(&mut self) -> Option<ExitStatus> {
        let status = self.leader.try_wait().ok()?.filter(|_| !self.has_ended)?;
        self.has_ended = true;
        Some(status)
    }

    /// Once this holds, the group must be dropped: the system may give its number to another.
    pub fn is_gone(&self) -> bool {
        self.has_ended && !os::signal_group(&self.leader, 0)
    }

    /// Lets what is left of the group live on.
    pub fn release(mut self) {
        self.is_released = true;
    }

    fn stops_for(&mut self, signal: i32, patience: Duration) -> bool {
        os::signal_group(&self.leader, signal);
        let deadline = Instant::now() + patience;
        loop {
            self.just_ended();
            if self.is_gone() || Instant::now() > deadline {
                return self.is_gone();
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let request = os::interruption().unwrap_or(libc::SIGTERM);
        if !self.is_released && !self.is_gone() && !self.stops_for(request, GRACE) {
            self.stops_for(libc::SIGKILL, DYING);
        }
        if let Some(terminal) = &self.terminal {
            terminal.restore();
        }
    }
}
