//! PhaseMan reaches a fixed point, and runs no phase that cannot find anything new.

use crate::target::TestTarget;
use crate::unit::Unit;
use brine_middle::phase::{Context, Phase, PhaseMan};
use brine_middle::{Graph, Observer, PhaseError, UnknownProgram};
use std::cell::RefCell;
use std::sync::Mutex;
use std::time::Duration;

/// Reports a change on each run for which its script has a `+`.
struct Scripted(&'static str, Mutex<std::str::Chars<'static>>);

impl Phase for Scripted {
    fn name(&self) -> &'static str {
        self.0
    }

    fn run(&self, _: &mut Graph, _: &Context) -> Result<bool, PhaseError> {
        Ok(self.1.lock().unwrap().next() == Some('+'))
    }
}

fn scripted(name: &'static str, script: &'static str) -> Box<dyn Phase> {
    Box::new(Scripted(name, Mutex::new(script.chars())))
}

struct Log(RefCell<String>);

impl Observer for Log {
    fn is_enabled(&self, phase: &'static str) -> bool {
        phase != "off"
    }

    fn after_phase(
        &self,
        phase: &'static str,
        _: &Graph,
        _: bool,
        _: Duration,
    ) -> Result<(), String> {
        self.0.borrow_mut().push_str(phase);
        Ok(())
    }
}

/// The names of the phases in the order of their runs, and whether the manager reports a change.
fn runs(manager: PhaseMan) -> (String, bool) {
    let mut unit = Unit::parse("fn @f() {\nb:\n%m = entry_memory\nreturn %m\n}").unwrap();
    let log = Log(RefCell::default());
    let context =
        Context::new(&TestTarget { word: brine_middle::Type::I64 }, &UnknownProgram, &log);
    let changed = manager.run(&mut unit.functions[0].1, &context).unwrap();
    (log.0.into_inner(), changed)
}

#[test]
fn a_phase_that_was_quiet_after_the_last_change_is_skipped() {
    let three = |a, b, c| {
        PhaseMan::until_quiet(9, vec![scripted("a", a), scripted("b", b), scripted("c", c)])
    };
    assert_eq!(runs(three("", "", "")), ("abc".into(), false));
    assert_eq!(runs(three("+", "", "")), ("abca".into(), true));
    assert_eq!(runs(three("", "+", "")), ("abcab".into(), true));
    assert_eq!(runs(three("-+", "", "+")), ("abcabca".into(), true));
}

#[test]
fn a_nested_manager_runs_again_only_after_another_change() {
    let nested = |inner, outer| {
        let inner = Box::new(PhaseMan::until_quiet(9, vec![scripted("i", inner)]));
        PhaseMan::until_quiet(9, vec![inner, scripted("o", outer)])
    };
    assert_eq!(runs(nested("+", "")).0, "iio");
    assert_eq!(runs(nested("+", "+")).0, "iioio");
}

#[test]
fn sweeps_are_capped_and_phases_can_be_switched_off() {
    let members = vec![scripted("a", "+++++++"), scripted("off", "+")];
    assert_eq!(runs(PhaseMan::until_quiet(3, members)), ("aaa".into(), true));
}
