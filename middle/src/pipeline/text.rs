//! Pipelines as text, for `--pipeline`.
//!
//! ```text
//! inline,fix(split-slots,thread-jumps),cleanup/after(rotate,reuse-loads)
//! ```
//!
//! Phases run in order. `fix(..)` repeats its members until all are quiet, and `fix:N(..)` at most N
//! times. `after(..)` runs its first phase, and the rest if that changed the graph. What precedes the
//! `/` makes the form that callers inline, and what follows it readies a function for the back end.

use crate::phase_man::{Pipeline, Step};
use crate::phases;
use std::fmt;

const DEFAULT_SWEEPS: u32 = 8;
const MAX_SWEEPS: u32 = 64;
const MAX_MEMBERS: usize = Step::MAX_IN_GROUP;
const MAX_NESTING: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct PipelineError {
    /// Counted in characters, from 1.
    pub column: usize,
    pub message: String,
}

impl fmt::Display for PipelineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at column {}: {}", self.column, self.message)
    }
}

impl std::error::Error for PipelineError {}

impl Pipeline {
    pub fn parse(text: &str) -> Result<Pipeline, PipelineError> {
        let mut parser = Parser { text, rest: text };
        let optimization = parser.list(0)?;
        let lowering = if parser.eat('/') { Some(parser.list(0)?) } else { None };
        match parser.rest.chars().next() {
            None => Ok(Pipeline { optimization, lowering }),
            Some(found) => Err(parser.error(format!("expected `,` or the end, not `{found}`"))),
        }
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&list_text(&self.optimization))?;
        self.lowering.iter().try_for_each(|steps| write!(f, "/{}", list_text(steps)))
    }
}

fn list_text(steps: &[Step]) -> String {
    let members = steps.iter().map(|step| match step {
        Step::Run(phase) => phase.name().into(),
        Step::Repeat(sweeps, steps) => format!("fix:{sweeps}({})", list_text(steps)),
        Step::After(phase, steps) => format!("after({},{})", phase.name(), list_text(steps)),
    });
    members.collect::<Vec<_>>().join(",")
}

struct Parser<'t> {
    text: &'t str,
    rest: &'t str,
}

impl<'t> Parser<'t> {
    /// Members between commas. There may be none, and a comma may follow the last.
    fn list(&mut self, nesting: usize) -> Result<Vec<Step<'static>>, PipelineError> {
        let mut members = Vec::new();
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.is_empty() || self.rest.starts_with([')', '/']) {
                return Ok(members);
            } else if members.len() == MAX_MEMBERS {
                return Err(self.error(format!("a group holds at most {MAX_MEMBERS} members")));
            }
            members.push(self.member(nesting)?);
            if !self.eat(',') {
                return Ok(members);
            }
        }
    }

    fn member(&mut self, nesting: usize) -> Result<Step<'static>, PipelineError> {
        let start = Parser { ..*self };
        let name = self.word().to_ascii_lowercase();
        if name != "fix" && name != "after" {
            let phase = phases::ALL.iter().find(|phase| phase.name() == name);
            return phase.map(|&phase| Step::Run(phase)).ok_or_else(|| {
                let problem = match &*name {
                    "" => "expected the name of a phase".into(),
                    _ => format!("there is no phase called `{name}`"),
                };
                let names: Vec<_> = phases::ALL.iter().map(|phase| phase.name()).collect();
                start.error(format!("{problem}; the phases are {}", names.join(", ")))
            });
        } else if nesting == MAX_NESTING {
            return Err(start.error(format!("groups nest at most {MAX_NESTING} deep")));
        }
        let mut sweeps = DEFAULT_SWEEPS;
        if name == "fix" && self.eat(':') {
            let start = Parser { ..*self };
            let number = self.word().parse().ok().filter(|n| (1..=MAX_SWEEPS).contains(n));
            let expected = || start.error(format!("expected a number from 1 to {MAX_SWEEPS}"));
            sweeps = number.ok_or_else(expected)?;
        }
        self.expect('(')?;
        let members = self.list(nesting + 1)?;
        self.expect(')')?;
        match &members[..] {
            _ if name == "fix" => Ok(Step::Repeat(sweeps, members)),
            [Step::Run(phase), rest @ ..] => Ok(Step::After(*phase, rest.to_vec())),
            _ => Err(start.error("`after` needs a phase as its first member".into())),
        }
    }

    fn word(&mut self) -> &'t str {
        let rest = self.rest.trim_start();
        self.rest = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "-_".contains(c));
        &rest[..rest.len() - self.rest.len()]
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: char) -> Result<(), PipelineError> {
        if self.eat(sign) { Ok(()) } else { Err(self.error(format!("expected `{sign}`"))) }
    }

    fn error(&self, message: String) -> PipelineError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        PipelineError { column: read.chars().count() + 1, message }
    }
}
