//! PhaseMan reaches a fixed point, and runs no phase that cannot find anything new.

use crate::target::TestTarget;
use crate::unit::Unit;
use brine_middle::phase_man::Step::{self, After, Repeat, Run};
use brine_middle::phase_man::{Context, Phase, run_steps};
use brine_middle::{Graph, NoProgramFacts, Observer, OptLevel, PhaseError, Pipeline, World};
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

fn scripted(name: &'static str, script: &'static str) -> Scripted {
    Scripted(name, Mutex::new(script.chars()))
}

struct Log(RefCell<String>);

impl Observer for Log {
    fn is_enabled(&self, phase: &'static str) -> bool {
        phase != "off"
    }

    fn reached_limit(&self, phase: &'static str) {
        *self.0.borrow_mut() += &format!(" limit in {phase}");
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
fn runs(step: Step) -> (String, bool) {
    let mut unit = Unit::parse("fn @f() {\nb:\n%m = entry_memory\nreturn %m\n}").unwrap();
    let log = Log(RefCell::default());
    let target = TestTarget::complete(brine_middle::Type::I64);
    let context = Context::new(&target, &NoProgramFacts, &log);
    let changed = run_steps(&[step], &mut unit.functions[0].1, &context).unwrap();
    (log.0.into_inner(), changed)
}

#[test]
fn a_phase_that_was_quiet_after_the_last_change_is_skipped() {
    let three = |a, b, c| {
        let (a, b, c) = (scripted("a", a), scripted("b", b), scripted("c", c));
        runs(Repeat(9, vec![Run(&a), Run(&b), Run(&c)]))
    };
    assert_eq!(three("", "", ""), ("abc".into(), false));
    assert_eq!(three("+", "", ""), ("abca".into(), true));
    assert_eq!(three("", "+", ""), ("abcab".into(), true));
    assert_eq!(three("-+", "", "+"), ("abcabca".into(), true));
}

#[test]
fn a_nested_group_runs_again_only_after_another_change() {
    let nested = |inner, outer| {
        let (inner, outer) = (scripted("i", inner), scripted("o", outer));
        runs(Repeat(9, vec![Repeat(9, vec![Run(&inner)]), Run(&outer)])).0
    };
    assert_eq!(nested("+", ""), "iio");
    assert_eq!(nested("+", "+"), "iioio");
}

#[test]
fn sweeps_are_capped_and_phases_can_be_switched_off() {
    let (a, off) = (scripted("a", "+++++++"), scripted("off", "+"));
    assert_eq!(runs(Repeat(3, vec![Run(&a), Run(&off)])), ("aaa".into(), true));
}

#[test]
fn the_phase_that_keeps_a_group_from_its_fixed_point_is_named() {
    let (a, b) = (scripted("a", "+"), scripted("b", "++++++++++++++++++++"));
    let log = runs(Repeat(Step::SAFETY_LIMIT, vec![Run(&a), Run(&b)])).0;
    assert_eq!(log, "ab".repeat(Step::SAFETY_LIMIT as usize) + " limit in b");
}

#[test]
fn what_follows_a_phase_runs_only_after_a_change_and_can_be_switched_off() {
    let after = |first, name| runs(After(&scripted("a", first), vec![Run(&scripted(name, ""))]));
    assert_eq!(after("", "b"), ("a".into(), false));
    assert_eq!(after("+", "b"), ("ab".into(), true));
    assert_eq!(after("+", "off"), ("a".into(), true));
}

#[test]
fn each_level_prints_a_pipeline_that_reads_back() {
    for level in [OptLevel::O0, OptLevel::Size, OptLevel::O3] {
        let text = World::pipeline_text(level);
        assert_eq!(Pipeline::parse(&text).unwrap().to_string(), text);
    }
    assert_eq!(Pipeline::parse("inline, after(fix(seo))").err().unwrap().column, 9);
}
