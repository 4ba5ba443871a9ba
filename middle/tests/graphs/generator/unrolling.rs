//! Random loops of which iterations are copied, and the code that such copies leave.

use super::Generator;
use super::pointers::Pointer;
use brine_middle::Type;

impl Generator {
    /// A short loop whose counter is the bound of an inner one.
    pub(super) fn triangle(&mut self, _: u32) {
        let (word, trips) = (self.word, self.random.pick(&[2, 3, 4]));
        let start = self.operand(word);
        let total = self.totalling(&self.word(trips), &start, &mut |this, outer, total| {
            this.perhaps(&mut |this| this.access(0));
            this.totalling(outer, total, &mut |this, inner, total| {
                match this.random.below(4) {
                    0 => this.access(0),
                    1 => this.early_exit(0),
                    _ => {}
                }
                let product = this.hidden(word, format!("mul {total}, {outer}"));
                this.define(word, format!("add {product}, {inner}"))
            })
        });
        self.show(&total);
    }

    /// A loop from zero up to `bound`. `body` gets the counter and a total, and returns the next total.
    fn totalling(
        &mut self,
        bound: &str,
        start: &str,
        body: &mut dyn FnMut(&mut Generator, &str, &str) -> String,
    ) -> String {
        let (word, mut it) = (self.word, self.begin_loop());
        let counter = self.hidden(word, Self::loop_phi(&mut it, &self.word(0)));
        let total = self.define(word, Self::loop_phi(&mut it, start));
        let goes_on = self.hidden(Type::I1, format!("cmp.ult {counter}, {bound}"));
        let exit = self.go_on_while(&goes_on);
        let next_total = body(self, &counter, &total);
        let next = self.hidden(word, format!("add {counter}, {word} 1"));
        self.end_loop(it, &[next, next_total], exit);
        total
    }

    /// Keeps a pointer to the least of some fields, which may be written in between.
    pub(super) fn least_field(&mut self, _: u32) {
        let (word, object) = (self.word, self.pointer());
        let mut best = Pointer { align: 1, ..object.clone() };
        for offset in 1..4 {
            let field = self.field(&object, offset);
            let [old, new] = [best.clone(), field.clone()].map(|it| self.load(&it, Type::I8));
            if self.random.one_in(3) {
                self.access(0);
            }
            let is_less = self.hidden(Type::I1, format!("cmp.ult {new}, {old}"));
            best.name =
                self.hidden(word, format!("select {is_less}, {}, {}", field.name, best.name));
        }
        let least = self.load(&best, Type::I8);
        self.show(&least);
    }
}
