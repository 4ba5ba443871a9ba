//! Random branches and loops.

use super::{CONDITIONS, Generator, Scope};
use brine_middle::Type;

/// Writes an arm of a branch, given whether the condition holds. It may yield a value.
type Arm<'a> = &'a mut dyn FnMut(&mut Generator, bool) -> Option<String>;

/// A loop whose back edge is yet to be written. What that passes has names that are replaced then.
pub struct Loop {
    header: String,
    phis: usize,
}

impl Generator {
    /// Begins the block that `ends` have jumped to, with the scope that they had in common.
    pub(super) fn join(&mut self, before: Scope, block: String, ends: &[Scope]) {
        let (from, states): (Vec<_>, Vec<_>) =
            ends.iter().map(|end| (end.block.clone(), end.memory.clone())).unzip();
        self.scope = before;
        self.begin(block, &from);
        self.effect_without_memory(format!("phi {}", states.join(", ")));
    }

    /// An `if` with an `else`. With a type, it returns the phi of what the arms yield.
    pub(super) fn either(&mut self, test: &str, ty: Option<Type>, arm: Arm) -> Option<String> {
        let [yes, no, join] = [(); 3].map(|()| self.fresh("b"));
        self.line(format!("if {test} -> {yes}, {no}"));
        let (before, mut ends, mut values) = (self.scope.clone(), Vec::new(), Vec::new());
        for (block, holds) in [(yes, true), (no, false)] {
            self.begin(block, &[]);
            values.extend(arm(self, holds));
            self.line(format!("jump -> {join}"));
            ends.push(std::mem::replace(&mut self.scope, before.clone()));
        }
        self.join(before, join, &ends);
        let (ty, phi) = (ty?, format!("phi {}", values.join(", ")));
        Some(if ty.is_vector() { self.hidden(ty, phi) } else { self.define(ty, phi) })
    }

    /// Writes a statement, sometimes under a condition.
    pub(super) fn perhaps(&mut self, statement: &mut dyn FnMut(&mut Generator)) {
        if !self.random.one_in(3) {
            return statement(self);
        }
        let test = self.test();
        self.only_if(&test, statement);
    }

    pub(super) fn only_if(&mut self, test: &str, statement: &mut dyn FnMut(&mut Generator)) {
        self.either(test, None, &mut |this, holds| holds.then(|| statement(this)).and(None));
    }

    /// Ends the block with an If, or once in `chances` times a Switch. Returns the arms.
    pub(super) fn branch(&mut self, chances: u64) -> Vec<String> {
        let mut arms = vec![self.fresh("b"), self.fresh("b")];
        if self.random.one_in(chances) {
            let ty = self.integer_type();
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
        } else {
            let condition = self.test();
            self.line(format!("if {condition} -> {}", arms.join(", ")));
        }
        arms
    }

    /// An If or a Switch, whose arms join again.
    pub(super) fn choice(&mut self, depth: u32) {
        let object = self.random.one_in(3).then(|| self.writable_pointer());
        let stored_to = object.map(|object| self.address_in(&object, 8));
        let arms = self.branch(4);
        let (before, join, types) = (self.scope.clone(), self.fresh("b"), self.phi_types());
        let (mut ends, mut passed) = (Vec::new(), vec![Vec::new(); types.len()]);
        let pointers = [(); 2].map(|()| self.pointer());
        for arm in arms {
            self.begin(arm, &[]);
            self.block_of_statements(depth);
            if let Some(address) = stored_to.as_ref().filter(|_| !self.random.one_in(6)) {
                let value = self.operand(self.main_type);
                self.store(address, &value, self.main_type);
            }
            passed.iter_mut().zip(&types).for_each(|(list, &ty)| list.push(self.operand(ty)));
            self.line(format!("jump -> {join}"));
            ends.push(std::mem::replace(&mut self.scope, before.clone()));
        }
        self.join(before, join, &ends);
        for (list, ty) in passed.iter().zip(types) {
            self.define(ty, format!("phi {}", list.join(", ")));
        }
        if self.random.one_in(6) {
            let names: Vec<_> = (0..ends.len()).map(|at| &*pointers[at % 2].name).collect();
            let name = self.hidden(self.word, format!("phi {}", names.join(", ")));
            self.scope.pointers.push(pointers[0].merged(&pointers[1], name));
        }
    }

    /// A branch on a comparison that each arm of the branch before it makes in its own way.
    pub(super) fn joined_tests(&mut self, _: u32) {
        let (test, ty) = (self.test(), self.main_type);
        let joined = self.either(&test, Some(Type::I1), &mut |this, _| {
            this.access(0);
            let (cond, a, b) =
                (this.random.pick(&super::CONDITIONS), this.value(ty), this.operand(ty));
            Some(this.hidden(Type::I1, format!("cmp.{cond} {a}, {b}")))
        });
        // Any other use would keep the join.
        self.scope.values.pop();
        self.only_if(&joined.expect("it has a type"), &mut |this| this.access(0));
    }

    fn phi_types(&mut self) -> Vec<Type> {
        let count = 1 + self.random.below(3);
        (0..count).map(|_| if self.random.one_in(4) { Type::I1 } else { self.main_type }).collect()
    }

    /// Goes on if the test has the given outcome, and otherwise ends as `leave` writes.
    pub(super) fn guard(&mut self, test: &str, stays: bool, leave: impl FnOnce(&mut Generator)) {
        let [inside, outside] = [(); 2].map(|()| self.fresh("b"));
        let arms = if stays { [&inside, &outside] } else { [&outside, &inside] };
        self.line(format!("if {test} -> {}, {}", arms[0], arms[1]));
        let before = self.scope.clone();
        self.begin(outside, &[]);
        leave(self);
        self.scope = before;
        self.begin(inside, &[]);
    }

    /// Leaves the function on one arm of a branch.
    pub(super) fn early_exit(&mut self, _: u32) {
        let (test, stays) = (self.test(), self.random.one_in(2));
        self.guard(&test, stays, |this| match this.random.below(8) {
            0 => this.end("unreachable"),
            1 => this.end("trap"),
            2 => this.stop("@throw, i1 1"),
            _ => {
                let results =
                    [this.main_type, this.main_type, this.word].map(|ty| this.operand(ty));
                this.return_values(results);
            }
        });
    }

    pub(super) fn begin_loop(&mut self) -> Loop {
        let header = self.fresh("b");
        self.line(format!("jump -> {header}"));
        self.begin(header.clone(), &[self.scope.block.clone(), format!("<{header}.block>")]);
        self.effect_without_memory(format!("phi {}, <{header}.memory>", self.scope.memory));
        Loop { header, phis: 0 }
    }

    /// The text of the loop's next phi.
    pub(super) fn loop_phi(it: &mut Loop, initial: &str) -> String {
        it.phis += 1;
        format!("phi {initial}, <{}.{}>", it.header, it.phis)
    }

    /// Leaves the loop unless the test holds. Returns the scope in which its exit is to begin.
    pub(super) fn go_on_while(&mut self, test: &str) -> Scope {
        let [body, exit] = [(); 2].map(|()| self.fresh("b"));
        self.line(format!("if {test} -> {body}, {exit}"));
        self.begin(body, &[]);
        Scope { block: exit, ..self.scope.clone() }
    }

    pub(super) fn end_loop(&mut self, it: Loop, passed: &[String], exit: Scope) {
        let states = [("block".into(), &self.scope.block), ("memory".into(), &self.scope.memory)];
        for (what, value) in (1..=it.phis).map(|at| at.to_string()).zip(passed).chain(states) {
            self.text = self.text.replace(&format!("<{}.{what}>", it.header), value);
        }
        self.line(format!("jump -> {}", it.header));
        self.scope = exit;
        self.begin(self.scope.block.clone(), &[]);
    }

    /// A loop that runs at most seven times. `part` writes the code before its test, and is then
    /// called with `true` for the code after it.
    fn loop_in_parts(&mut self, part: &mut dyn FnMut(&mut Generator, bool)) {
        let (ty, types) = (self.main_type, self.phi_types());
        let bound = self.operand(ty);
        let bound = self.define(ty, format!("and {bound}, {ty} 7"));
        let initial: Vec<String> = types.iter().map(|&ty| self.operand(ty)).collect();
        let (mut it, counts_up) = (self.begin_loop(), !self.random.one_in(3));
        let start = if counts_up { format!("{ty} 0") } else { bound.clone() };
        let counter = self.define(ty, Self::loop_phi(&mut it, &start));
        for (&ty, initial) in types.iter().zip(initial) {
            self.define(ty, Self::loop_phi(&mut it, &initial));
        }
        part(self, false);
        let test = match counts_up {
            true => format!("cmp.{} {counter}, {bound}", self.random.pick(&["ult", "slt", "ne"])),
            false => format!("cmp.{} {counter}, {ty} 0", self.random.pick(&["ugt", "sgt", "ne"])),
        };
        let mut goes_on = self.define(Type::I1, test);
        if self.random.one_in(6) {
            let also = self.value(Type::I1);
            goes_on = self.define(Type::I1, format!("and {goes_on}, {also}"));
        }
        let exit = self.go_on_while(&goes_on);
        part(self, true);
        let (op, flags) = (if counts_up { "add" } else { "sub" }, self.flags(&[" nuw", " nsw"]));
        let mut passed = vec![self.define(ty, format!("{op}{flags} {counter}, {ty} 1"))];
        passed.extend(types.iter().map(|&ty| self.operand(ty)));
        self.end_loop(it, &passed, exit);
    }

    pub(super) fn counted_loop(&mut self, body: &mut dyn FnMut(&mut Generator, bool)) {
        self.loop_in_parts(&mut |this, is_body| _ = is_body.then(|| body(this, true)));
    }

    pub(super) fn repetition(&mut self, depth: u32) {
        let was_quiet = std::mem::replace(&mut self.is_quiet, self.random.one_in(2));
        self.loop_in_parts(&mut |this, _| this.block_of_statements(depth));
        self.is_quiet = was_quiet;
    }

    /// A small loop, in which a branch guards work that mostly does not change from one iteration
    /// to the next, and may be undefined or poison where the loop does not reach it.
    pub(super) fn guarded_loop(&mut self, _: u32) {
        let (ty, outer) = (self.main_type, self.scope.values.clone());
        let (was_quiet, object) = (std::mem::replace(&mut self.is_quiet, true), self.pointer());
        let total = self.begun_slot();
        let start = self.operand(ty);
        self.store(&total, &start, ty);
        self.counted_loop(&mut |this, _| {
            let inner = this.scope.values.clone();
            if !this.random.one_in(3) {
                this.scope.values.clone_from(&outer);
            }
            let test = this.test();
            let value = this.either(&test, Some(ty), &mut |this, holds| {
                Some(match this.random.below(4) {
                    _ if !holds => this.operand(ty),
                    0 => this.expression(ty),
                    1 => {
                        this.statements(2, 1);
                        this.value(ty)
                    }
                    _ => {
                        let address = this.address_in(&object, ty.bytes().into());
                        this.load(&address, ty)
                    }
                })
            });
            let old = this.load(&total, ty);
            let sum = this.define(ty, format!("add {old}, {}", value.expect("it has a type")));
            this.store(&total, &sum, ty);
            this.scope.values = inner;
        });
        self.is_quiet = was_quiet;
        self.load(&total, ty);
    }

    /// A loop whose counter may pass its bound by, wrap, or never stop.
    pub(super) fn stepping_loop(&mut self, depth: u32) {
        let ty = self.random.pick(&[Type::I8, Type::I8, self.main_type]);
        let (start, step) = (self.operand(ty), self.random.pick(&[1, 1, 2, 3, 4, -1, -1, -2, 0]));
        let bound = match ty == Type::I8 && self.random.one_in(2) {
            true => self.operand(ty),
            false => {
                let distance = self.operand(ty);
                let distance = self.define(ty, format!("and {distance}, {ty} 15"));
                let op = if step < 0 { "sub" } else { "add" };
                self.define(ty, format!("{op} {start}, {distance}"))
            }
        };
        let (mut it, flags) = (self.begin_loop(), self.flags(&[" nuw", " nsw"]));
        let counter = self.define(ty, Self::loop_phi(&mut it, &start));
        let next = self.define(ty, format!("add{flags} {counter}, {ty} {step}"));
        let (cond, tested) =
            (self.random.pick(&CONDITIONS[1..]), self.random.pick(&[&counter, &next]));
        let goes_on = self.hidden(Type::I1, format!("cmp.{cond} {tested}, {bound}"));
        let mut exit = self.go_on_while(&goes_on);
        if self.random.one_in(3) {
            self.block_of_statements(depth.min(1));
        }
        if self.random.one_in(2) {
            exit.values.truncate(exit.values.len() - 2);
        }
        self.end_loop(it, &[next], exit);
    }
}
