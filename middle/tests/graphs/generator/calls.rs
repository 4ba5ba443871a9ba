//! Random calls, with their promises and landing pads. `outside` has the unknown callees.

use super::Generator;
use super::functions::Interface;
use super::pointers::Pointer;
use brine_middle::Type;

impl Generator {
    /// `@g`, unless that is being written.
    fn callee(&self) -> Option<Interface> {
        self.interfaces.split_last().and_then(|(_, earlier)| earlier.first().cloned())
    }

    /// What follows the memory in a call of one of the program's functions.
    fn call_of(&mut self, callee: &Interface, arguments: [String; 5]) -> String {
        let (ty, word, [p, q]) = (self.main_type, self.word, &callee.pointers);
        let params =
            format!("params({word}{}, {word}{}, {ty}, {ty}, {word})", p.passing, q.passing);
        let results = if callee.returns_nothing {
            "".into()
        } else {
            format!(" results({ty}, {ty}, {word})")
        };
        let is_own = callee.name == self.own_interface().name;
        let target = match self.random.one_in(12) && !is_own {
            true => self.listed(3),
            false => format!("@{}", callee.name),
        };
        let privacy = if is_own { "" } else { " sole_caller" };
        format!("{target}, {} {params}{results}{privacy}", arguments.join(", "))
    }

    fn results_of(&mut self, callee: &Interface) -> Option<[String; 3]> {
        let results = [(0, self.main_type), (1, self.main_type), (2, self.word)];
        (!callee.returns_nothing).then(|| {
            results.map(|(at, ty)| self.define(ty, format!("result.{at} {}", self.scope.memory)))
        })
    }

    /// Arguments that mostly keep the callee's promises.
    fn arguments_for(&mut self, callee: &Interface, first: Option<&Pointer>) -> [String; 5] {
        let must_differ = callee.pointers.iter().any(|promise| promise.is_exclusive);
        let mut taken = first.cloned().into_iter().collect::<Vec<_>>();
        for promise in &callee.pointers[taken.len()..] {
            let fits = |it: &Pointer| {
                it.align >= promise.align
                    && (it.is_writable || promise.is_read_only)
                    && !(must_differ && taken.iter().any(|other| other.name == it.name))
                    && !(promise.is_exclusive && it.name.starts_with('@') && it.is_writable)
            };
            let pointer = self.pointer_where(fits).unwrap_or_else(|| {
                let slot = self.filled_slot();
                *self.slots.last_mut().expect("it is new") = 16;
                slot
            });
            taken.push(pointer);
        }
        let [a, b, c] = [self.main_type, self.main_type, self.word].map(|ty| self.operand(ty));
        [taken[0].name.clone(), taken[1].name.clone(), a, b, c]
    }

    /// The operands of a call, and the interface if it is of `@g`.
    fn any_call(&mut self) -> (String, Option<Interface>) {
        if let Some(callee) = self.callee().filter(|_| !self.random.one_in(3)) {
            let arguments = self.arguments_for(&callee, None);
            return (self.call_of(&callee, arguments), Some(callee));
        }
        let borrows =
            self.random.pick(&["", " no_capture(0)", " no_capture(0) ignores_address(0)"]);
        let effects = self.random.pick(&["", " other(none)", " nounwind other(none)"]);
        let call = match self.random.below(10) {
            0 | 1 => {
                let reads = self.random.pick(&["", " read_only(0)", " arguments(read)"]);
                format!("@peek, {}{borrows}{effects}{reads}", self.pointer().name)
            }
            2 | 3 => format!("@poke, {}{borrows}{effects}", self.writable_pointer().name),
            4 => format!("@keep, {}{effects}", self.writable_pointer().name),
            5 => "@use_kept".into(),
            6 | 7 => format!("@throw, {}", self.test()),
            8 => format!("@exit, {}{effects}", self.test()),
            _ => format!("@show, {}", self.value(self.main_type)),
        };
        (call, None)
    }

    pub(super) fn call(&mut self, _: u32) {
        let (call, callee) = self.any_call();
        self.effect("call", call);
        callee.and_then(|callee| self.results_of(&callee));
    }

    pub(super) fn call_of_callee(&mut self) {
        let callee = self.callee().expect("it has been written");
        let arguments = self.arguments_for(&callee, None);
        let (call, inline) =
            (self.call_of(&callee, arguments), self.random.pick(&["", " inline(never)"]));
        self.effect("call", call + inline);
        self.results_of(&callee);
    }

    /// A call that writes to the object, and keeps no pointer to it.
    pub(super) fn call_to_fill(&mut self, object: &Pointer) {
        let fits =
            |it: &Interface| !it.pointers[0].is_read_only && it.pointers[0].align <= object.align;
        let call = match self.callee().filter(fits) {
            Some(callee) => {
                let arguments = self.arguments_for(&callee, Some(object));
                self.call_of(&callee, arguments)
            }
            None => format!("@poke, {} no_capture(0) ignores_address(0)", object.name),
        };
        self.effect("call", call);
    }

    /// A call with a landing pad, which catches, resumes, or ends the program.
    pub(super) fn invoke(&mut self, depth: u32) {
        let [normal, pad, join] = [(); 3].map(|()| self.fresh("b"));
        let (call, callee) = match self.callee() {
            None if self.random.one_in(2) => (format!("@throw, {}", self.test()), None),
            _ => self.any_call(),
        };
        let handler =
            self.random.pick(&["catch", "catch", "cleanup", "cleanup", "cleanup", "filter"]);
        self.effect(&format!("invoke.{handler}"), format!("{call} -> {normal}, {pad}"));
        let before = self.scope.clone();
        self.begin(normal, &[]);
        let first = self.scope.values.len();
        callee.and_then(|callee| self.results_of(&callee));
        self.show_from(first, 4);
        self.line(format!("jump -> {join}"));
        let mut ends = vec![std::mem::replace(&mut self.scope, before.clone())];

        self.begin(pad, &[]);
        let exception = self.hidden(self.word, format!("exception {}", self.scope.memory));
        self.block_of_statements(depth);
        match (handler, self.random.below(4)) {
            ("catch", _) => {
                self.line(format!("jump -> {join}"));
                ends.push(self.scope.clone());
            }
            ("cleanup", 0 | 1) => self.line(format!("resume {}, {exception}", self.scope.memory)),
            (_, 2) => self.end("trap"),
            _ => self.stop("@exit, i1 1 nounwind"),
        }
        self.join(before, join, &ends);
    }

    /// A call that never returns.
    pub(super) fn stop(&mut self, call: &str) {
        self.effect("call", format!("{call} cold noreturn"));
        self.end("unreachable");
    }

    /// Both arms of a branch end in a call of `@g`.
    pub(super) fn twin_calls(&mut self, depth: u32) {
        let Some(callee) = self.callee() else { return self.access(depth) };
        let (test, pointers) = (self.test(), self.arguments_for(&callee, None));
        let ty = (!callee.returns_nothing).then_some(self.main_type);
        self.either(&test, ty, &mut |this, _| {
            this.block_of_statements(0);
            let mut arguments = this.arguments_for(&callee, None);
            if !this.random.one_in(3) {
                arguments[..2].clone_from_slice(&pointers[..2]);
            }
            let call = this.call_of(&callee, arguments);
            this.effect("call", call);
            this.results_of(&callee).map(|[first, ..]| first)
        });
    }

    /// Frees what a parameter points to, perhaps on one path. The code after it may not use it then.
    pub(super) fn release(&mut self, depth: u32) {
        let Some(pointer) = self.pointer_where(|it| it.is_writable && it.name.starts_with('%'))
        else {
            return;
        };
        let promises = self.random.pick(&["", " no_capture(0) nounwind other(none)"]);
        self.perhaps(&mut |this| this.effect("call", format!("@free, {}{promises}", pointer.name)));
        self.scope.pointers.push(pointer.clone());
        self.guarded_loop(depth);
        self.scope.pointers.retain(|other| other.name != pointer.name);
    }

    /// Goes on only after `@g` has called itself up to three times, or returns what that returns.
    pub(super) fn recursion(&mut self, params: &[String]) {
        let [deeper, bottom] = [(); 2].map(|()| self.fresh("b"));
        let (ty, word, own) = (self.main_type, self.word, self.own_interface());
        let left = self.define(word, format!("and {}, {word} 3", params[4]));
        let goes_on = self.define(Type::I1, format!("cmp.ne {left}, {word} 0"));
        self.line(format!("if {goes_on} -> {deeper}, {bottom}"));
        let before = self.scope.clone();
        self.begin(deeper, &[]);
        let mut arguments = self.arguments_for(&own, None);
        if !self.random.one_in(3) {
            arguments[..2].clone_from_slice(&params[..2]);
        }
        arguments[4] = self.define(word, format!("sub {left}, {word} 1"));
        let call = self.call_of(&own, arguments);
        self.effect("call", call);
        let mut results = self.results_of(&own).unwrap_or_default();
        if self.random.one_in(2) {
            self.block_of_statements(0);
            results[0] = self.operand(ty);
        }
        self.return_values(results);
        self.scope = before;
        self.begin(bottom, &[]);
    }
}
