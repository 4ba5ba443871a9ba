//! Random branches, loops and calls.

use super::{Generator, Scope};
use brine_middle::Type;

impl Generator {
    /// An If, a Switch or an Invoke, whose arms join again.
    pub(super) fn choice(&mut self, depth: u32) {
        let mut arms = vec![self.fresh("b"), self.fresh("b")];
        let ty = self.integer_type();
        match self.random.below(10) {
            0 | 1 => {
                let mut cases: Vec<u64> = (0..5).map(|_| self.number(ty)).collect();
                cases.sort_unstable();
                cases.dedup();
                let size = 1 + self.random.below(2) as usize;
                let lists =
                    cases.chunks(size).map(|cases| format!("{cases:?}").replace(['[', ']'], ""));
                let lists: Vec<String> = lists.chain(["default".into()]).collect();
                arms = lists.iter().map(|_| self.fresh("b")).collect();
                let table: Vec<_> =
                    arms.iter().zip(lists).map(|(arm, list)| format!("{arm}({list})")).collect();
                let value = self.value(ty);
                self.line(format!("switch {value} -> {}", table.join(", ")));
            }
            2 => {
                let call = self.callee_and_arguments();
                self.effect("invoke.catch", format!("{call} -> {}", arms.join(", ")));
            }
            _ => {
                let condition = self.test();
                self.line(format!("if {condition} -> {}", arms.join(", ")));
            }
        }
        let (before, join) = (self.scope.clone(), self.fresh("b"));
        let types = self.phi_types();
        let mut ends = Vec::new();
        for arm in arms {
            self.scope = before.clone();
            self.begin(arm, &[]);
            self.block_of_statements(depth);
            let mut passed: Vec<String> = types.iter().map(|&ty| self.operand(ty)).collect();
            passed.push(self.random.pick(&before.pointers));
            self.line(format!("jump -> {join}"));
            ends.push((self.scope.clone(), passed));
        }
        let column = |cell: &dyn Fn(&Scope, &[String]) -> String| -> Vec<String> {
            ends.iter().map(|(scope, passed)| cell(scope, passed)).collect()
        };
        self.scope = before;
        self.begin(join, &column(&|scope, _| scope.block.clone()));
        self.effect_without_memory(format!(
            "phi {}",
            column(&|scope, _| scope.memory.clone()).join(", ")
        ));
        let phi = |position: usize| {
            format!("phi {}", column(&|_, passed| passed[position].clone()).join(", "))
        };
        types.iter().enumerate().for_each(|(position, &ty)| _ = self.define(ty, phi(position)));
        if self.random.one_in(6) {
            let pointer = self.define_pointer(phi(types.len()));
            self.scope.pointers.push(pointer);
        }
    }

    fn phi_types(&mut self) -> Vec<Type> {
        let count = 1 + self.random.below(3);
        (0..count).map(|_| if self.random.one_in(4) { Type::I1 } else { self.main_type }).collect()
    }

    /// Leaves the function on one arm of a branch.
    pub(super) fn early_exit(&mut self) {
        let condition = self.test();
        let (leave, stay) = (self.fresh("b"), self.fresh("b"));
        let arms = if self.random.one_in(2) { [&leave, &stay] } else { [&stay, &leave] };
        self.line(format!("if {condition} -> {}, {}", arms[0], arms[1]));
        let before = self.scope.clone();
        self.begin(leave, &[]);
        if self.random.one_in(4) {
            self.line(format!("unreachable {}", self.scope.memory));
        } else {
            let results = [self.main_type, self.main_type, Type::I64].map(|ty| self.operand(ty));
            self.line(format!("return {}, {}", self.scope.memory, results.join(", ")));
        }
        self.scope = before;
        self.begin(stay, &[]);
    }

    /// A loop that runs at most seven times, with code before and after its test.
    pub(super) fn repetition(&mut self, depth: u32) {
        let [header, body, latch, exit] = [(); 4].map(|()| self.fresh("b"));
        let (ty, types) = (self.main_type, self.phi_types());
        let bound = self.operand(ty);
        let bound = self.define(ty, format!("and {bound}, {ty} 7"));
        let initial: Vec<String> = types.iter().map(|&ty| self.operand(ty)).collect();
        self.line(format!("jump -> {header}"));
        self.begin(header.clone(), &[self.scope.block.clone(), latch.clone()]);
        // What the back edge passes is not known yet, so it gets names that are replaced later.
        let later = |position: usize| format!("<{latch}.{position}>");
        self.effect_without_memory(format!("phi {}, {}", self.scope.memory, later(0)));
        let counts_up = !self.random.one_in(3);
        let start = if counts_up { format!("{ty} 0") } else { bound.clone() };
        let counter = self.define(ty, format!("phi {start}, {}", later(1)));
        for (position, (&ty, initial)) in types.iter().zip(initial).enumerate() {
            self.define(ty, format!("phi {initial}, {}", later(position + 2)));
        }
        self.block_of_statements(depth);
        let test = match counts_up {
            true => format!("cmp.{} {counter}, {bound}", self.random.pick(&["ult", "slt", "ne"])),
            false => format!("cmp.{} {counter}, {ty} 0", self.random.pick(&["ugt", "sgt", "ne"])),
        };
        let mut goes_on = self.define(Type::I1, test);
        if self.random.one_in(4) {
            let also = self.value(Type::I1);
            goes_on = self.define(Type::I1, format!("and {goes_on}, {also}"));
        }
        self.line(format!("if {goes_on} -> {body}, {exit}"));
        let leaving = self.scope.clone();
        self.begin(body, &[]);
        self.block_of_statements(depth);
        let step = format!(
            "{}{} {counter}, {ty} 1",
            if counts_up { "add" } else { "sub" },
            self.flags(&[" nuw", " nsw"])
        );
        let mut passed = vec![self.scope.memory.clone(), self.define(ty, step)];
        passed.extend(types.iter().map(|&ty| self.operand(ty)));
        for (position, value) in passed.iter().enumerate() {
            self.text = self.text.replace(&later(position), value);
        }
        self.line(format!("jump -> {latch}"));
        self.begin(latch.clone(), std::slice::from_ref(&self.scope.block.clone()));
        self.line(format!("jump -> {header}"));
        self.scope = leaving;
        self.begin(exit, &[]);
    }

    /// Goes on only after `@g` has called itself up to three times, or returns what that returns.
    pub(super) fn recursion(&mut self, own_pointers: &str, depth: &str) {
        let [deeper, bottom] = [(); 2].map(|()| self.fresh("b"));
        let ty = self.main_type;
        let left = self.define(Type::I64, format!("and {depth}, i64 3"));
        let goes_on = self.define(Type::I1, format!("cmp.ne {left}, i64 0"));
        self.line(format!("if {goes_on} -> {deeper}, {bottom}"));
        let before = self.scope.clone();
        self.begin(deeper, &[]);
        let values = [ty, ty].map(|ty| self.operand(ty)).join(", ");
        let left = self.define(Type::I64, format!("sub {left}, i64 1"));
        self.effect(
            "call",
            format!("@g, {own_pointers}, {values}, {left} results({ty}, {ty}, i64)"),
        );
        let mut results = self.results_of_callee();
        if self.random.one_in(2) {
            self.block_of_statements(0);
            results[0] = self.operand(ty);
        }
        self.line(format!("return {}, {}", self.scope.memory, results.join(", ")));
        self.scope = before;
        self.begin(bottom, &[]);
    }

    fn results_of_callee(&mut self) -> Vec<String> {
        let types = [self.main_type, self.main_type, Type::I64].into_iter().enumerate();
        types
            .map(|(at, ty)| self.define(ty, format!("result.{at} {}", self.scope.memory)))
            .collect()
    }

    pub(super) fn call(&mut self) {
        let call = self.callee_and_arguments();
        let returns_values = call.starts_with("@g");
        self.effect("call", call);
        if returns_values {
            self.results_of_callee();
        }
    }

    fn callee_and_arguments(&mut self) -> String {
        let ty = self.main_type;
        let [p, q] = [(); 2].map(|()| self.pointer());
        match self.random.below(8) {
            0..=3 if self.may_call => {
                let p = if self.callee_owns_pointer { self.slot() } else { p };
                let values = [ty, ty, Type::I64].map(|ty| self.operand(ty)).join(", ");
                format!("@g, {p}, {q}, {values} results({ty}, {ty}, i64)")
            }
            4 => format!(
                "@peek, {p}{}",
                self.random.pick(&["", " no_capture(0) read_only(0) other(none)"])
            ),
            5 => format!(
                "@poke, {p}{}",
                self.random.pick(&["", " no_capture(0)", " nounwind other(none)"])
            ),
            6 => format!("@throw, {}", self.value(Type::I1)),
            _ => format!("@show, {}", self.value(ty)),
        }
    }
}
