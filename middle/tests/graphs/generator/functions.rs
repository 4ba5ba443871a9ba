//! Whole programs, the promises of their functions, and inputs for them.

use super::large_values::LARGE_SIZE;
use super::pointers::Pointer;
use super::{Generator, OBJECT_SIZE, Scope};
use crate::arithmetic::Bits;
use crate::interpreter::{Argument, FIXED_ADDRESS, Input, address_of};
use crate::unit::Unit;
use brine_middle::Type;

/// A function takes two pointers, two numbers of the main type, and a word.
#[derive(Clone)]
pub struct Interface {
    pub name: &'static str,
    pub pointers: [Promise; 2],
    /// Otherwise it returns two numbers of the main type, and a word.
    pub returns_nothing: bool,
}

/// What a pointer parameter is in Rust.
#[derive(Clone, Copy)]
pub enum Kind {
    Raw,
    /// `&Cell<T>`
    Readable,
    /// `&T`
    Shared,
    /// `Option<&T>`
    Optional,
    /// `&mut [T]`
    Exclusive,
    /// `&mut T` or `Box<T>`
    Owned,
    Result,
    ByValue,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [Raw, Raw, Raw, Readable, Shared, Optional, Exclusive, Owned, Result, ByValue]
};

/// What is promised of a pointer parameter.
#[derive(Clone, Default)]
pub struct Promise {
    /// How it is passed, which a call repeats.
    pub passing: &'static str,
    pub is_exclusive: bool,
    pub is_read_only: bool,
    pub is_dereferenceable: bool,
    /// What the function's accesses take for granted.
    pub align: u64,
    states_align: bool,
    no_free: bool,
}

impl Promise {
    fn text(&self) -> String {
        let words = [
            (true, self.passing.into()),
            (self.is_exclusive, " no_alias".into()),
            (self.is_read_only, " read_only".into()),
            (self.states_align, format!(" align({})", self.align)),
            (self.is_dereferenceable, format!(" dereferenceable({OBJECT_SIZE})")),
            (self.no_free, " no_free".into()),
        ];
        words.into_iter().filter(|word| word.0).map(|word| word.1).collect()
    }
}

impl Generator {
    /// `@f`, and `@g`, which that may call.
    pub fn program(&mut self) -> String {
        self.random.taste = (!self.random.one_in(4)).then(|| self.random.next());
        let mut common = String::new();
        let level = self.random.next() % 16;
        for (holds, attribute) in [
            (level == 0, " opt(o0)"),
            (level == 1, " opt(size)"),
            (level == 2, " opt(min_size)"),
            (self.word == Type::I32, " word(i32)"),
            (self.has_vectors, " features(1)"),
            (self.no_builtins, " no_builtins"),
        ] {
            common += if holds { attribute } else { "" };
        }
        let inline = self.random.pick(&["", "", "", " inline(always)", " inline(never)"]);
        let size = self.random.next() % 6;
        let callee = self.function("g", &format!("{common}{inline}"), size);
        let size = 1 + self.random.next() % self.random.pick(&[2, 4, 8, 14]);
        let caller = self.function("f", &common, size);
        self.random.taste = None;
        let table: Vec<_> = (0..OBJECT_SIZE).map(|_| self.number(Type::I8).to_string()).collect();
        let table = table.join(" ");
        let sparse = format!("{}9{}", "0 ".repeat(13), " 0".repeat(18));
        format!(
            "; constant: table {table}\n; constant: sparse {sparse}\n\
             ; constant: list @data @table @table @g\n{callee}{caller}"
        )
    }

    fn promise(&mut self, may_be_result: bool) -> Promise {
        let (align, states_align) = (self.random.pick(&[1, 8, 8, 16]), self.random.one_in(2));
        let plain = Promise { align, states_align, ..Promise::default() };
        let readable = Promise { is_dereferenceable: true, ..plain.clone() };
        let owned = Promise { is_exclusive: true, ..readable.clone() };
        let liked: Vec<Kind> = self.shapes.iter().flat_map(|shape| shape.1).copied().collect();
        let kinds = if liked.is_empty() || self.random.one_in(3) { &KINDS } else { &liked[..] };
        match kinds[self.random.next() as usize % kinds.len()] {
            Kind::Result if may_be_result => Promise { passing: " result_address", ..owned },
            Kind::ByValue => Promise { passing: " by_value(32, 16)", ..readable },
            Kind::Shared => Promise { is_read_only: true, ..owned },
            Kind::Optional => Promise { is_read_only: true, is_exclusive: true, ..plain },
            Kind::Exclusive => Promise { is_exclusive: true, ..plain },
            Kind::Owned => Promise { no_free: self.random.one_in(2), ..owned },
            Kind::Readable => readable,
            Kind::Raw | Kind::Result => plain,
        }
    }

    fn function(&mut self, name: &'static str, attributes: &str, size: u64) -> String {
        let (ty, word) = (self.main_type, self.word);
        let pointers = [self.promise(true), self.promise(false)];
        let returns_nothing = pointers[0].passing == " result_address" && !self.random.one_in(4);
        self.interfaces.push(Interface { name, pointers: pointers.clone(), returns_nothing });
        (self.scope, self.spare_params) = (Scope::default(), Vec::new());
        self.begin("entry".into(), &[]);
        self.effect_without_memory("entry_memory".into());
        let types = [word, word, ty, ty, word].into_iter().enumerate();
        let params: Vec<_> = types.map(|(at, ty)| self.hidden(ty, format!("param.{at}"))).collect();
        let has_spare = self.random.one_in(8);
        for (param, ty) in params[2..].iter().zip([ty, ty, word]) {
            let is_spare = has_spare && !self.scope.values.is_empty() && !self.random.one_in(3);
            let list = if is_spare { &mut self.spare_params } else { &mut self.scope.values };
            list.push((param.clone(), ty));
        }
        self.add_global_pointers();
        for (name, promise) in params.iter().zip(&pointers) {
            let is_writable = !promise.is_read_only;
            self.scope.pointers.push(Pointer { is_writable, ..Pointer::new(name, promise.align) });
        }
        (0..self.spare_params.len()).for_each(|_| self.hint());
        for (name, promise) in params.iter().zip(&pointers).filter(|it| it.1.is_exclusive) {
            let param = Pointer::new(name, promise.align);
            let is_result = promise.passing == " result_address";
            match self.random.next() % 4 {
                0 if promise.is_dereferenceable => self.small_struct(&param, is_result),
                1 if is_result => self.fallible_result(&param),
                _ => {}
            }
        }
        (0..self.random.next() % 4 / 2).for_each(|_| _ = self.filled_slot());
        // What is inferred of `@g` shows only where that is called.
        match self.random.next() % 5 {
            0 if name == "f" => self.call_of_callee(),
            1 if name == "f" => self.twin_calls(0),
            _ => {}
        }
        self.statements(size, 3);
        if returns_nothing && self.random.one_in(2) {
            self.temporary(1);
        }
        self.show_from(self.scope.values.len().min(3), 4);
        self.pad();
        if name == "g" && self.random.one_in(4) {
            self.recursion(&params);
        }
        let results = [ty, ty, word].map(|ty| self.latest(ty));
        self.return_values(results);

        let large = std::mem::take(&mut self.large_slots);
        let slots = self.slots.drain(..).enumerate().map(|(at, align)| {
            let size = if large.contains(&format!("${at}")) { LARGE_SIZE } else { OBJECT_SIZE };
            format!("  ${at} = slot {size}, align {align}\n")
        });
        let (slots, body) = (slots.collect::<String>(), std::mem::take(&mut self.text));
        let [p, q] = pointers.map(|promise| promise.text());
        let results = if returns_nothing { "".into() } else { format!(" -> ({ty}, {ty}, {word})") };
        let signature = format!("({word}{p}, {word}{q}, {ty}, {ty}, {word}){results}");
        format!("fn @{name}{signature}{attributes} {{\n{slots}{body}}}\n")
    }

    /// Some phases are only for functions that are too big to be inlined everywhere.
    fn pad(&mut self) {
        let sizes =
            if self.spare_params.is_empty() { [0, 50, 50, 100] } else { [0, 100, 100, 100] };
        let count = sizes[self.random.next() as usize % sizes.len()];
        let filler: Vec<_> = (0..count).map(|number| format!("i8 {number}")).collect();
        if !filler.is_empty() {
            self.show(&filler.join(", "));
        }
    }

    pub(super) fn own_interface(&self) -> Interface {
        self.interfaces.last().expect("a function has been begun").clone()
    }

    pub(super) fn return_values(&mut self, mut results: [String; 3]) {
        if self.own_interface().returns_nothing {
            return self.end("return");
        }
        let mut spare = self.spare_params.clone();
        for (result, ty) in results.iter_mut().zip([self.main_type, self.main_type, self.word]) {
            if let Some(at) = spare.iter().position(|it| it.1 == ty) {
                *result = spare.remove(at).0;
            }
        }
        self.line(format!("return {}, {}", self.scope.memory, results.join(", ")));
    }

    /// Adds the objects that the pointers lead to. Most inputs keep the functions' promises.
    pub fn inputs(&mut self, unit: &mut Unit, count: usize) -> Vec<Input> {
        unit.names.extend(["first".into(), "second".into()]);
        let [first, second, data] =
            ["first", "second", "data"].map(|it| address_of(unit.symbol(it)));
        let mut inputs = Vec::new();
        for Interface { name, pointers, .. } in self.interfaces.clone() {
            for _ in 0..count {
                let may_alias = !pointers.iter().any(|promise| promise.is_exclusive);
                let shared = if may_alias { [first, data] } else { [second; 2] };
                let other = self.random.pick(&[second, second, shared[0], shared[1]]);
                let p = self.pointer_argument(first, &pointers[0]);
                let q = self.pointer_argument(other, &pointers[1]);
                let types = [self.main_type, self.main_type, self.word];
                let mut numbers = types.map(|ty| Bits::defined(self.number(ty)));
                match self.random.below(8) {
                    0 => numbers[2].bits = self.random.pick(&[p, q, FIXED_ADDRESS]),
                    1 | 2 => {
                        let poison = self.random.pick(&[1, 2, 0xfe, 0xf0, 0xff, 0xff]);
                        numbers[self.random.below(3) as usize].poison = poison;
                    }
                    _ => {}
                }
                let pointers = [p, q].map(Argument::Pointer);
                inputs.push(Input {
                    function: unit.symbol(name),
                    arguments: pointers.into_iter().chain(numbers.map(Argument::Number)).collect(),
                    catches: !self.random.one_in(8),
                    junk: self.random.next() * self.random.below(2),
                });
            }
        }
        inputs
    }

    /// A pointer need not be aligned, or lead anywhere, on the paths that do not use it.
    fn pointer_argument(&mut self, object: u64, promise: &Promise) -> u64 {
        match self.random.below(12) {
            0 | 5 if !promise.is_dereferenceable && promise.passing.is_empty() => 0,
            1 | 2 | 6 if !promise.states_align => object + self.random.pick(&[1, 4, 8]),
            3 | 4 => object + promise.align,
            _ => object,
        }
    }
}
