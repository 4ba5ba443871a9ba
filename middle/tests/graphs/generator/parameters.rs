//! What a function may do first with its parameters, while nothing else has used them.

use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE};
use brine_middle::Type;

impl Generator {
    /// Builds a value, and returns it on one path. The other writes at most a tag to the result.
    pub(super) fn fallible_result(&mut self, result: &Pointer) {
        let temporary = self.slot_for(result);
        self.effect("slot_begin", temporary.name.clone());
        self.initialize(&temporary);
        if self.random.one_in(2) {
            self.look_at(&temporary);
        }
        let (test, stays) = (self.test(), self.random.one_in(2));
        self.guard(&test, stays, |this| {
            if this.random.one_in(2) {
                let tag = this.operand(Type::I8);
                this.store(&Pointer::new(&result.name, 1), &tag, Type::I8);
            }
            let results = [this.main_type, this.main_type, this.word].map(|ty| this.operand(ty));
            this.return_values(results);
        });
        self.copy(result, &temporary, OBJECT_SIZE);
    }

    /// Uses a parameter as a struct of a few words, and then no more. A result is written.
    pub(super) fn small_struct(&mut self, param: &Pointer, is_result: bool) {
        self.scope.pointers.retain(|it| it.name != param.name);
        let width = u64::from(self.word.bytes());
        if !is_result && self.random.one_in(2) {
            let (cond, other) = (self.random.pick(&["ne", "ult", "ule", "ugt"]), self.pointer());
            self.line(format!("assume.{cond} {}, {}", param.name, other.name));
        }
        for _ in 0..=self.random.below(3) {
            self.perhaps(&mut |this| {
                let offset = this.random.pick(&[0, 0, 0, 1, width, 2 * width]);
                let field = this.field(param, offset);
                if this.random.one_in(2) {
                    let size = (3 * width - offset).min(this.random.pick(&[3, 8, 12, 16, 24]));
                    let other = this.writable_pointer();
                    let (to, from) = if is_result { (&field, &other) } else { (&other, &field) };
                    return this.copy(to, from, size);
                }
                let ty = if this.random.one_in(4) { this.any_float() } else { this.any_integer() };
                if is_result {
                    let value = this.operand(ty);
                    this.store(&field, &value, ty);
                } else {
                    let value = this.load(&field, ty);
                    this.show(&value);
                }
            });
        }
    }
}
