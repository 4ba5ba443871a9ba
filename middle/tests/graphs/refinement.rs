//! Checks that each step of an optimisation only refines the program that it was given.
//!
//! After a step, its function is run on each of its inputs. It must be defined, and do what the
//! original and the step before it did, wherever those were defined. At the end the schedules are
//! run as a machine would run them.

use crate::interpreter::{Ending, Input, Interpreter, Outcome, Rules};
use crate::unit::{Step, Unit};

/// An input, and what is known of the behaviour on it.
#[derive(Clone)]
pub struct Trial {
    input: Input,
    /// The first defined outcome and the latest. A phase may give an undefined program a meaning,
    /// which the next must keep.
    expected: Vec<Outcome>,
    max_steps: u32,
}

/// Runs the original program, and gives up on any run of more than `max_steps`.
pub fn trials(unit: &Unit, inputs: Vec<Input>, max_steps: u32) -> Vec<Trial> {
    let interpreter = Interpreter::new(unit);
    let trial = |input| {
        let mut trial = Trial { input, expected: Vec::new(), max_steps };
        trial.expect(interpreter.run(&trial.input, Rules::Wary, max_steps).ok());
        trial
    };
    inputs.into_iter().map(trial).collect()
}

impl Trial {
    pub fn is_defined(&self) -> bool {
        !self.expected.is_empty()
    }

    fn expect(&mut self, outcome: Option<Outcome>) {
        if let Some(outcome) = outcome.filter(|it| it.ending != Ending::TooLong) {
            self.expected.truncate(1);
            self.expected.push(outcome);
        }
    }

    fn run(&self, interpreter: &Interpreter, rules: Rules) -> Result<Outcome, String> {
        let enough = self.expected.iter().map(|it| 8 * it.steps + 1000).max().unwrap_or(0);
        let found = interpreter.run(&self.input, rules, enough);
        let found = found.map_err(|why| format!("it has become undefined: {why}"));
        let checked = found.and_then(|found| {
            self.expected.iter().try_for_each(|expected| expected.allows(&found)).map(|()| found)
        });
        checked.map_err(|why| format!("{why}\non {:x?}", self.input))
    }

    fn advance(&mut self, interpreter: &Interpreter) -> Result<(), String> {
        let found = self.is_defined().then(|| self.run(interpreter, Rules::Strict)).transpose()?;
        let certain = found.filter(|found| !found.has_chosen);
        let wary = || interpreter.run(&self.input, Rules::Wary, self.max_steps).ok();
        self.expect(certain.or_else(wary));
        Ok(())
    }
}

/// `steps` lead from `before` to `after`.
pub fn check(
    before: &Unit,
    steps: &[Step],
    after: &Unit,
    mut trials: Vec<Trial>,
) -> Result<(), String> {
    let mut interpreter = Interpreter::new(before);
    // Vector instructions do not keep poison to its lanes, so only a machine can run them.
    let has_vector_instructions = |number: usize| {
        let function = steps[number].function;
        // An outlined loop has them from the start.
        let outlines = |step: &Step| step.phase == "vectorize" && step.graphs.len() > 1;
        let mut own = steps[..=number].iter().filter(|step| step.function == function);
        own.any(|step| step.phase == "vectors" || outlines(step))
    };
    for (number, step) in steps.iter().enumerate().filter(|it| !has_vector_instructions(it.0)) {
        step.graphs.iter().for_each(|(symbol, graph)| interpreter.define(*symbol, graph));
        interpreter.has_overlap_tests |= step.phase == "vectorize";
        for trial in trials.iter_mut().filter(|trial| trial.input.function == step.function) {
            trial.advance(&interpreter).map_err(|why| {
                let mut old = Interpreter::new(before);
                let earlier = steps[..number].iter().flat_map(|step| &step.graphs);
                earlier.for_each(|(symbol, graph)| old.define(*symbol, graph));
                let [old, new] =
                    [&old.functions(), &step.graphs].map(|it| before.text_of(it, false));
                format!("after `{}`, {why}\n{old}\nbecame\n{new}", step.phase)
            })?;
        }
    }
    let scheduled = Interpreter::scheduled(after);
    for trial in trials.iter().filter(|trial| trial.is_defined()) {
        trial.run(&scheduled, Rules::Machine).map_err(|why| {
            let old = before.text_of(&interpreter.functions(), false);
            let new = before.text_of(&scheduled.functions(), true);
            format!("after `vectors` and scheduling, {why}\n{old}\nbecame\n{new}")
        })?;
    }
    Ok(())
}
